"""JSON to a table of nodes. A value's text is kept as JSON, without white space."""

import json
from collections.abc import Sequence

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT_SECTION, Events
from bsp.formats.format import Format
from bsp.formats.json.escapes import (
    BACKSLASH,
    GROWTH,
    QUOTE,
    REPLACEMENT,
    append_text,
    decode,
    find_escape,
    first_fault,
    flaw_at,
)
from bsp.formats.json.masks import Masks, check_run, find_scalar_end
from bsp.formats.json.scalars import JsonScanner, find_string_end, find_string_stop
from bsp.formats.json.scan import IN_STRING, scan, skip_white
from bsp.formats.reader import Reader
from bsp.formats.scanner import GO_ON, Scanner
from bsp.native.primitives import byte_class, inline
from bsp.native.structs import Array, Ints, Struct
from bsp.native.together import Together
from bsp.query.records.projection import Ancestors, Label, Projection
from bsp.query.records.table import (
    BEGIN,
    END,
    FIRST_BYTE_SHIFT,
    IN_LEAVES,
    NAME_BEGIN,
    NO_NODE,
    Guide,
    Table,
    add_node,
    close_node,
    end_node,
    move_to,
    note_fault,
    set_span,
)
from bsp.text.lists import ByteList, append, append_bytes, make_room
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import WHITE, finder
from homs.query.automaton import Automaton
from homs.query.form import Kind, Test
from homs.query.plan import KEPT, MARKUP, NAME, NUMBER, TEXT, Plan

OTHER_KEY, ITEM, FIRST_KEY = range(3)  # the symbols
FEW_TOKENS = 256  # bytes that the token scanner takes before the masks are tried again

find_white_or_string = finder(byte_class(b'"\0' + WHITE))


class JsonProjector(Struct):
    table: Table
    events: Events
    masks: Masks
    keeps_events: int  # for the reader's observer
    keeps_spaces: int  # between tokens, as it may if containers are only copied to be shredded
    keys: Names
    symbols: Ints  # of the open nodes, by level
    unescaped: ByteList
    readers: int  # open nodes whose text is kept
    copied: int  # how far their text has been
    is_in_string: int  # at that place


@inline
def _symbol_of(projector: JsonProjector, name: int, name_end: int) -> int:
    data, text = projector.events.window, projector.unescaped
    if find_escape(data, name, name_end) == name_end and not projector.events.mends_bytes:
        return look_up(projector.keys, data, name + 1, name_end - 1)
    make_room(text, GROWTH * (name_end - name))
    return look_up(projector.keys, text.items, 0, decode(projector.events, name + 1, name_end - 1, text.items, 0))


@inline
def _check_text(projector: JsonProjector, begin: int, end: int) -> None:
    flaw = first_fault(projector.events, begin, end)
    if flaw < end:
        note_fault(projector.table, flaw_at(projector.events.window, flaw), projector.events.origin + flaw)


def _copy_up_to(projector: JsonProjector, end: int) -> None:
    data, begin = projector.events.window, projector.copied
    _check_text(projector, begin, end)
    at = end if projector.keeps_spaces else begin
    while at < end:
        if projector.is_in_string:
            at = find_string_end(data, at) + 1
            projector.is_in_string = at > end
        at = at if at >= end else find_white_or_string(data, at)
        if at < end and data[at] == QUOTE:
            at, projector.is_in_string = at + 1, 1
        elif at < end:
            append_text(projector.table.text, projector.events, begin, at)
            begin = max(skip_white(data, at), at + 1)
            if projector.table.notes_spaces:
                append(projector.table.spaces, projector.events.origin + min(begin, end))
                append(projector.table.spaces, min(begin, end) - at)
            at = begin
    append_text(projector.table.text, projector.events, min(begin, end), end)
    projector.copied = end


@inline
def _begin_text(projector: JsonProjector, node: int, at: int) -> None:
    if projector.readers:
        _copy_up_to(projector, at)
    projector.readers, projector.copied = projector.readers + 1, at
    projector.table.nodes.items[node + BEGIN] = projector.table.text.size


@inline
def _end_text(projector: JsonProjector, node: int, end: int) -> None:
    _copy_up_to(projector, end)
    projector.readers -= 1
    projector.table.nodes.items[node + END] = projector.table.text.size


@inline
def _add_value(projector: JsonProjector, move: int, parent_level: int, name: int, name_end: int, at: int) -> int:
    table, events = projector.table, projector.events
    node = add_node(table, move | events.window[at] << FIRST_BYTE_SHIFT, events.origin + at, parent_level)
    if move & NAME:
        _check_text(projector, name, name_end)
        size = table.leaves.size
        append_text(table.leaves, events, name, name_end)
        set_span(table, node, NAME_BEGIN, IN_LEAVES + size, IN_LEAVES + table.leaves.size)
    return node


@inline
def _keep_scalar(
    projector: JsonProjector, move: int, level: int, name: int, name_end: int, begin: int, end: int
) -> None:
    table, data = projector.table, projector.events.window
    node = _add_value(projector, move, level, name, name_end, begin)
    if move & (TEXT if data[begin] == QUOTE else TEXT | NUMBER):
        if projector.readers or (projector.events.mends_bytes and data[begin] == QUOTE):
            _begin_text(projector, node, begin)
            _end_text(projector, node, end)
        else:
            if data[begin] == QUOTE:
                _check_text(projector, begin, end)
            set_span(table, node, BEGIN, table.text.size, table.text.size + end - begin)
            append_bytes(table.text, data, begin, end + 1)  # with a delimiter, which is quicker to read
    end_node(table)


@inline
def _open(projector: JsonProjector, level: int, symbol: int, name: int, name_end: int, at: int) -> None:
    table = projector.table
    move = table.stack[level] = move_to(table, table.stack[level - 1], symbol)
    projector.symbols[level], table.places[level] = symbol, projector.events.origin + at
    if move & KEPT:
        table.innermost = _add_value(projector, move, level - 1, name, name_end, at)
        if move & (TEXT if projector.events.window[at] == QUOTE else MARKUP):
            _begin_text(projector, table.innermost, at)


@inline
def _close(projector: JsonProjector, level: int, end: int, read: int) -> int:
    """Return the parent's level. Below the ancestors that were guessed, all is dead."""
    table = projector.table
    if table.stack[level] & KEPT:
        if table.stack[level] & read:
            _end_text(projector, table.innermost, end)
        close_node(table)
    return max(level - 1, 0)


@inline
def _scalar_end(data: Array, at: int) -> int:
    if data[at] != QUOTE:
        return find_scalar_end(data, at)
    end = find_string_stop(data, at + 1)
    return 1 + (find_string_end(data, end) if data[end] == BACKSLASH else end)


def _project_marks(projector: JsonProjector) -> None:
    table, masks, data = projector.table, projector.masks, projector.events.window
    level, kinds, index = table.level, masks.kinds, 0
    while index < masks.count:
        name = name_end = at = masks.marks[index]
        index += 1
        symbol = ITEM - (kinds & 1)
        if data[at] | 32 == ord("}"):
            level, kinds = _close(projector, level, at + 1, MARKUP), kinds >> 1
            continue
        if data[at] == QUOTE and symbol == OTHER_KEY:
            name_end = find_string_stop(data, at + 1) + 1
            if data[name_end - 1] == QUOTE and not projector.events.mends_bytes:
                symbol = look_up(projector.keys, data, name + 1, name_end - 1)
            else:
                name_end = find_string_end(data, name_end - 1) + 1
                symbol = _symbol_of(projector, name, name_end)
            at = skip_white(data, skip_white(data, name_end) + 1)
            index += data[at] | 32 == ord("{")
        if data[at] | 32 == ord("{"):
            level, kinds = level + 1, kinds << 1 | data[at] >> 5 & 1
            _open(projector, level, symbol, name, name_end, at)
        else:
            move = move_to(table, table.stack[level], symbol)
            if move & KEPT:
                _keep_scalar(projector, move, level, name, name_end, at, _scalar_end(data, at))
    table.level = level


def _project_events(projector: JsonProjector) -> None:
    table, events = projector.table, projector.events
    for index in range(events.count):
        kind, name, name_end = events.kind[index], events.name_begin[index], events.name_end[index]
        if kind == CLOSE or kind == SECTION_END:
            table.level = _close(projector, table.level, events.end[index], MARKUP if kind == CLOSE else TEXT)
            if table.is_past_end and table.innermost == NO_NODE:
                return
        elif kind == OPEN or kind == TEXT_SECTION or kind == LEAF:
            symbol = _symbol_of(projector, name, name_end) if name < name_end else ITEM
            if kind != LEAF:
                table.level += 1
                _open(projector, table.level, symbol, name, name_end, events.begin[index])
            elif move_to(table, table.stack[table.level], symbol) & KEPT:
                move = move_to(table, table.stack[table.level], symbol)
                _keep_scalar(projector, move, table.level, name, name_end, events.begin[index], events.end[index])


def skim(projector: JsonProjector, scanner: JsonScanner) -> int:
    """Scan a block and project it: by masks where they can, and token by token between."""
    table, until, step, status = (
        projector.table,
        scanner.until,
        scanner.size + 1 if projector.keeps_events else FEW_TOKENS,
        GO_ON,
    )
    projector.copied, scanner.wants_text = scanner.position, 1
    while status == GO_ON:
        while not (table.is_past_end or projector.keeps_events) and check_run(projector.masks, scanner):
            _project_marks(projector)
            step = FEW_TOKENS
        scanner.until, scanner.events.count, step = min(until, scanner.position + step), 0, 2 * step
        status = scan(scanner)
        _project_events(projector)
        is_waiting = scanner.position < scanner.until or scanner.state == IN_STRING
        if is_waiting or scanner.position >= until or (table.is_past_end and table.innermost == NO_NODE):
            break
    scanner.until = until
    if projector.readers:
        _copy_up_to(projector, scanner.position)
    return status


def open_document(projector: JsonProjector) -> int:
    projector.table.innermost = add_node(projector.table, projector.table.stack[1], 0, 0)
    return 0


def close_document(projector: JsonProjector) -> int:
    close_node(projector.table)
    return 0


class JsonProjection(Projection):
    KERNELS = Together(skim, open_document, close_document)

    def __init__(self, plan: Plan, namespaces: object, encoding: str) -> None:
        tests = {test for site in plan.sites for test in site.tests}
        self._names = sorted({test.name for test in tests if test.name is not None})
        member = Test(Kind.ELEMENT)
        symbols = [{member}, {Test(Kind.ITEM)}, *({member, Test(Kind.ELEMENT, name)} for name in self._names)]
        automaton = Automaton(plan, symbols, {Test(Kind.DOCUMENT)})
        self.guide = Guide(automaton, len(symbols), {})
        self._symbols = {name.encode(): FIRST_KEY + index for index, name in enumerate(self._names)}
        self._keys = Names(self._symbols)
        keeps = [any(automaton.needs[moves.get(symbol, 0)] & KEPT for moves in automaton.moves) for symbol in (0, 1)]
        may_be_mended = any(chr(REPLACEMENT) in name for name in self._names)  # and so have another length as written
        self._masks = Masks(None if keeps[OTHER_KEY] or may_be_mended else self._symbols, keeps[ITEM])

    def _label_of(self, name: bytes) -> Label:
        if not name:
            return ITEM
        try:
            return self._symbols.get(json.loads(name).encode() if b"\\" in name else name[1:-1], OTHER_KEY)
        except ValueError:
            return OTHER_KEY

    def guessed(self, names: Sequence[bytes], format: Format) -> Ancestors:
        return Ancestors(tuple(map(self._label_of, names)))

    def symbols_of(self, ancestors: Ancestors) -> Sequence[int]:
        return [int(label) for label in ancestors.labels]

    def begin(self, table: Table, reader: Reader, ancestors: Ancestors) -> None:
        self._projector = JsonProjector(table=table, masks=self._masks, keys=self._keys, unescaped=ByteList())
        self._projector.keeps_spaces = not self.guide.automaton.plan.spells_containers
        self._projector.symbols = np.zeros(len(table.stack), np.int64)

    def open_document(self) -> None:
        self.KERNELS[open_document](self._projector)

    def close_document(self) -> None:
        if self._projector.table.innermost == 0:
            self.KERNELS[close_document](self._projector)

    def follow(self, reader: Reader) -> None:
        self._projector.events, reader.scan = reader.events, self._skim
        self._projector.keeps_events = reader.observer is not None

    def _skim(self, scanner: Scanner) -> int:
        table, room = self._projector.table, scanner.until - scanner.position + 2
        table.make_room_for_levels(room)
        self._projector.reserve("symbols", table.level + 1, room)
        return self.KERNELS[skim](self._projector, scanner)

    def opened(self, reader: Reader) -> tuple[Label, ...]:
        top = self._projector.table.level + 1
        return tuple(self._projector.symbols[top - reader.scanner.opens : top].tolist())

    def give_up(self) -> None:
        self._projector.readers = 0
