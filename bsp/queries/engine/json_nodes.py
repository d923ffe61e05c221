"""Keep the JSON values that a query wants. A value's text is kept as JSON, without white space."""

from bsp.formats.events import Events
from bsp.formats.json.escapes import (
    GROWTH,
    QUOTE,
    append_text,
    decode,
    find_escape,
    first_fault,
    flaw_at,
)
from bsp.formats.json.scalars import find_string_end
from bsp.formats.json.scan import skip_white
from bsp.native.primitives import byte_class, inline
from bsp.native.structs import Ints, Struct
from bsp.queries.engine.table import (
    BEGIN,
    END,
    FIRST_BYTE_SHIFT,
    IN_LEAVES,
    NAME_BEGIN,
    Table,
    add_node,
    close_if_shallow,
    close_node,
    end_node,
    mark_at,
    move_to,
    note_fault,
    set_span,
)
from bsp.queries.language.plan import KEPT, MARKUP, NAME, NUMBER, TEXT
from bsp.text.lists import ByteList, append, append_bytes, make_room
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import WHITE, finder

OTHER_KEY, ITEM, FIRST_KEY = range(3)  # the symbols

find_white_or_string = finder(byte_class(b'"\0' + WHITE))


class JsonProjector(Struct):
    table: Table
    events: Events
    keeps_events: int  # for the reader's observer
    keeps_spaces: int  # between tokens, as it may if containers are only copied to be shredded
    keys: Names
    symbols: Ints  # of the open nodes, by level
    unescaped: ByteList
    readers: int  # open nodes whose text is kept
    copied: int  # how far their text has been
    is_in_string: int  # at that place


@inline
def symbol_of(projector: JsonProjector, name: int, name_end: int) -> int:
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


def copy_up_to(projector: JsonProjector, end: int) -> None:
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
        copy_up_to(projector, at)
    projector.readers, projector.copied = projector.readers + 1, at
    projector.table.nodes.items[node + BEGIN] = projector.table.text.size


@inline
def _end_text(projector: JsonProjector, node: int, end: int) -> None:
    copy_up_to(projector, end)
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
def keep_scalar(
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
def move_under(projector: JsonProjector, level: int, symbol: int, at: int) -> int:
    """Most parents are dead, and a branch on that spares the wait for a look-up."""
    table, parent = projector.table, projector.table.stack[level]
    return parent and move_to(table, parent, symbol + mark_at(table, projector.events.origin + at))


@inline
def open_value(projector: JsonProjector, level: int, symbol: int, name: int, name_end: int, at: int) -> None:
    table = projector.table
    move = table.stack[level] = move_under(projector, level - 1, symbol, at)
    projector.symbols[level], table.places[level] = symbol, projector.events.origin + at
    if move & KEPT:
        table.innermost = _add_value(projector, move, level - 1, name, name_end, at)
        if move & (TEXT if projector.events.window[at] == QUOTE else MARKUP):
            _begin_text(projector, table.innermost, at)
        else:
            close_if_shallow(table, level)


@inline
def close_value(projector: JsonProjector, level: int, end: int, read: int) -> int:
    """Return the parent's level. Below the ancestors that were guessed, all is dead."""
    table = projector.table
    if table.stack[level] & KEPT:
        if table.stack[level] & read:
            _end_text(projector, table.innermost, end)
        close_node(table)
    return max(level - 1, 0)
