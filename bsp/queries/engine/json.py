"""JSON to a table of nodes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT_SECTION
from bsp.formats.format import Format
from bsp.formats.json.scalars import JsonScanner
from bsp.formats.json.scan import IN_STRING, scan
from bsp.formats.reader import Reader
from bsp.formats.scanner import GO_ON, Scanner
from bsp.native.primitives import inline
from bsp.native.structs import Array
from bsp.native.together import Together
from bsp.queries.engine.json_gaps import MOST_STEPS, QueryGaps, begin_block, follow_gaps, learn_gap, next_stretch
from bsp.queries.engine.json_nodes import (
    FIRST_KEY,
    ITEM,
    OTHER_KEY,
    JsonProjector,
    close_value,
    copy_up_to,
    keep_scalar,
    move_under,
    open_value,
    symbol_of,
)
from bsp.queries.engine.projection import Ancestors, Projection
from bsp.queries.engine.table import (
    Guide,
    Table,
    add_node,
    close_node,
)
from bsp.queries.language.automaton import Automaton
from bsp.queries.language.form import Kind, Test
from bsp.queries.language.plan import KEPT, MARKUP, TEXT, Plan
from bsp.text.lists import ByteList
from bsp.text.name_table import Names

FEW_TOKENS = 256  # bytes, the first stretch past a chunk's end


def _project_events(projector: JsonProjector) -> None:
    table, events = projector.table, projector.events
    for index in range(events.count):
        kind, name, name_end = events.kind[index], events.name_begin[index], events.name_end[index]
        if kind == CLOSE or kind == SECTION_END:
            table.level = close_value(projector, table.level, events.end[index], MARKUP if kind == CLOSE else TEXT)
            if table.is_past_end and table.innermost == table.outside:
                return
        elif kind == OPEN or kind == TEXT_SECTION or kind == LEAF:
            symbol = symbol_of(projector, name, name_end) if name < name_end else ITEM
            if kind != LEAF:
                table.level += 1
                open_value(projector, table.level, symbol, name, name_end, events.begin[index])
                continue
            move = move_under(projector, table.level, symbol, events.begin[index])
            if move & KEPT:
                keep_scalar(projector, move, table.level, name, name_end, events.begin[index], events.end[index])


@inline
def _scan_to_scalar(scanner: JsonScanner, step: int, until: int) -> int:
    """Scan so many bytes, and then a few tokens more if that ends a gap."""
    events, status = scanner.events, GO_ON
    for _ in range(MOST_STEPS):
        scanner.until, step = min(until, scanner.position + step), 1
        status = scan(scanner)
        if status != GO_ON or scanner.state == IN_STRING or not scanner.until <= scanner.position < until:
            break
        if events.count and events.kind[events.count - 1] == LEAF:
            break
    return status


def skim(projector: JsonProjector, gaps: QueryGaps, scanner: JsonScanner) -> int:
    """Scan a block and project it: by gaps while they fit, and token by token between."""
    table, until, status, step = projector.table, scanner.until, GO_ON, FEW_TOKENS
    has_gaps = not (table.is_past_end or projector.keeps_events)
    projector.copied, scanner.wants_text = scanner.position, 1
    begin_block(gaps, scanner)
    while status == GO_ON:
        if has_gaps:
            step = next_stretch(gaps, follow_gaps(projector, gaps, scanner, until))
        start, scanner.events.count = scanner.position, 0
        status = _scan_to_scalar(scanner, scanner.size + 1 if projector.keeps_events else step, until)
        if has_gaps:
            learn_gap(projector, gaps, scanner, start)
        _project_events(projector)
        is_waiting, step = scanner.position < scanner.until or scanner.state == IN_STRING, 2 * step
        if is_waiting or scanner.position >= until or (table.is_past_end and table.innermost == table.outside):
            break
    scanner.until = until
    if projector.readers:
        copy_up_to(projector, scanner.position)
    return status


def open_document(projector: JsonProjector) -> int:
    projector.table.innermost = add_node(projector.table, projector.table.stack[1], 0, 0)
    return 0


def close_document(projector: JsonProjector) -> int:
    close_node(projector.table)
    return 0


class JsonProjection(Projection):
    KERNELS = Together(skim, open_document, close_document)
    TEXT_NEEDS = MARKUP

    def __init__(self, plan: Plan, namespaces: object, encoding: str) -> None:
        tests = {test for site in plan.sites for test in site.tests}
        self._names = sorted({test.name for test in tests if test.name is not None})
        member = Test(Kind.ELEMENT)
        symbols = [{member}, {Test(Kind.ITEM)}, *({member, Test(Kind.ELEMENT, name)} for name in self._names)]
        automaton = Automaton(plan, symbols, {Test(Kind.DOCUMENT)})
        self.guide = Guide(automaton, {}, MARKUP)
        self._symbols = {name.encode(): FIRST_KEY + index for index, name in enumerate(self._names)}
        self._keys = Names(self._symbols)
        self._gaps = QueryGaps()

    def _symbol_named(self, name: bytes) -> int:
        if not name:
            return ITEM
        try:
            return self._symbols.get(json.loads(name).encode() if b"\\" in name else name[1:-1], OTHER_KEY)
        except ValueError:
            return OTHER_KEY

    @property
    def is_reading(self) -> bool:
        return bool(self._projector.readers)

    def guessed(self, names: Sequence[bytes], format: Format) -> tuple[Array, Any]:
        return np.array([*map(self._symbol_named, names)], np.int32), ()

    def begin(self, table: Table, reader: Reader, ancestors: Ancestors) -> None:
        self._projector = JsonProjector(table=table, keys=self._keys, unescaped=ByteList())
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
        return self.KERNELS[skim](self._projector, self._gaps, scanner)

    def opened(self, reader: Reader) -> Array:
        top = self._projector.table.level + 1
        return self._projector.symbols[top - reader.scanner.opens : top]

    def give_up(self) -> None:
        self._projector.readers = 0
