"""A node's attributes: the cells of its row in the user's table, and XML's attributes or Newick's annotations."""

import re
from functools import cache

import numpy as np

from bsp.formats.events import CLOSE, OPEN, Events
from bsp.formats.newick.annotations import MISSING, annotation_of, find_annotation
from bsp.formats.newick.escapes import escaped_key
from bsp.formats.newick.nodes import read_nan_or_inf
from bsp.formats.reader import Reader
from bsp.formats.xml.attributes import next_attribute
from bsp.formats.xml.decoder import LITERALLY, SEMICOLON, Decoder, decode
from bsp.formats.xml.entities import IN_ATTRIBUTE, Entities
from bsp.formats.xml.tags import BAD_DEFAULT, NOT_A_NUMBER
from bsp.inputs.repairs import LENIENT
from bsp.native.primitives import LANES, call_python, inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.native.together import Together
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.name_table import Names, look_up
from bsp.text.numbers import SCRATCH, read_number
from bsp.text.vectors import same_bytes, skip_white
from bsp.trees.fold.node_table import NO_ROW, Matches, NodeTable

NONE, XML, ANNOTATIONS = range(3)  # what a format has
NOWHERE, IN_WINDOW, IN_HEADING, IN_TABLE = range(4)  # where a value was found
WITH_COMMA = re.compile(r"[-+]?[\d.]*\d,\d[\d,.]*(?:[eE][-+]?\d+)?")


@cache
def _no_entities() -> Entities:
    return Entities({}, "utf-8")


class Attributes(Struct):
    """`find` looks for `key`. What it finds in the window is `begin:end`; what it finds elsewhere is in `text`."""

    events: Events
    syntax: int
    mode: int  # of decoding
    decoder: Decoder
    key: ByteList
    text: ByteList
    where: int
    begin: int
    end: int
    digits: Bytes
    parsed: float
    refuse: int
    has_table: int
    matches: Matches
    columns: Names  # each leads to 1 + where its bounds begin
    bounds: Ints
    cells: Bytes
    has_headings: int
    headings: Bytes
    heading_bounds: Ints
    heading_of: Ints  # each event

    def __init__(self, reader: Reader, table: NodeTable | None) -> None:
        super().__init__(events=reader.events, key=ByteList(), text=ByteList(), digits=np.empty(SCRATCH, np.uint8))
        self.reader, self.refuse, self._table, format = reader, self.callback(Attributes._refuse), table, reader.format
        self.syntax = ANNOTATIONS if format.labels_at_close else XML if format.has_attributes else NONE
        self._is_staged, is_lenient = bool(reader.opened.source.table), reader.opened.source.mode == LENIENT
        self.mode = IN_ATTRIBUTE if self.syntax == XML or self._is_staged else LITERALLY
        self.decoder = (
            reader.new_decoder(self.text)
            if self.syntax == XML
            else Decoder(_no_entities(), "utf-8", is_lenient, reader.opened.warnings.add, self.text)
        )
        if table:
            self.has_table, self.matches, self.bounds, self.cells = (
                1,
                table.new_matches(),
                table.bounds.ravel(),
                table.cells,
            )
            starts = enumerate(map(self._spelled, table.columns))
            self.columns = Names({name: 1 + column * table.bounds.shape[1] for column, name in starts})

    def _spelled(self, name: str) -> bytes:
        name = escaped_key(name) if self._is_staged else name
        return name.encode(self.reader.format.encoding, "xmlcharrefreplace")

    def ask(self, name: str) -> None:
        self.key.assign(np.frombuffer(self._spelled(name), np.uint8))

    def take_headings(self, headings: list[bytes], heading_of: Array) -> None:
        self.has_headings, self.headings = 1, np.frombuffer(b"".join(headings) + bytes(LANES), np.uint8)
        self.heading_bounds, self.heading_of = np.cumsum([0, *map(len, headings)]), heading_of

    def _refuse(self) -> None:
        if self.decoder.error != NOT_A_NUMBER or (self.where == IN_WINDOW and self.syntax == XML):
            raise self.reader.failure(self.decoder.error, self.decoder.error_at)
        key, value = (each.slice()[:60].decode(errors="replace") for each in (self.key, self.text))
        origin = f" in {self._table.origin}" if self._table and self.where == IN_TABLE else ""
        cure = "; write a decimal comma as a point, and no commas between thousands" * bool(WITH_COMMA.fullmatch(value))
        raise self.reader.error(f"the value {value!r} of @{key}{origin} is not a number{cure}", self.decoder.error_at)


def _find_cell(node: Attributes, index: int) -> bool:
    column = look_up(node.columns, node.key.items, 0, node.key.size)
    if column:
        at = column - 1 + node.matches.rows[index]
        node.text.size = 0
        append_bytes(node.text, node.cells, node.bounds[at], node.bounds[at + 1])
    return column != 0 and node.text.size > 0


def _fetch_cells(node: Attributes) -> int:
    """Load a block's cells side by side, so that their cache misses overlap."""
    column, seen = look_up(node.columns, node.key.items, 0, node.key.size), 0
    for index in range(node.events.count if column else 0):
        seen += node.cells[node.bounds[column - 1 + max(node.matches.rows[index], 0)]]
    return seen


def _find_in_tag(node: Attributes, index: int) -> bool:
    events, at = node.events, node.events.name_end[index]
    while True:
        name, name_end, node.begin, node.end = next_attribute(events, index, at)
        if not name or (
            name_end - name == node.key.size and same_bytes(events.window, name, node.key.items, 0, node.key.size)
        ):
            return name != 0
        at = node.end + 1


def _decode(node: Attributes, data: Array, begin: int, end: int) -> None:
    node.text.size, node.decoder.origin = 0, node.events.origin
    if not decode(node.decoder, data, begin, end, node.mode):
        node.decoder.error_at = node.decoder.error_at if node.where == IN_WINDOW else node.begin
        call_python(node.refuse)


def _find_in_heading(node: Attributes, index: int) -> bool:
    bounds, own = node.heading_bounds, node.heading_of[index]
    begin, end = find_annotation(node.headings, bounds[own], bounds[own + 1], node.key.items, node.key.size)
    if begin != MISSING:
        node.where, node.begin = IN_HEADING, node.events.begin[index]
        _decode(node, node.headings, begin, end)
    return begin != MISSING


def find(node: Attributes, index: int) -> int:
    events, node.where = node.events, NOWHERE
    if node.has_table and node.matches.rows[index] != NO_ROW and _find_cell(node, index):
        node.where, node.begin = IN_TABLE, events.name_begin[index]
    elif node.syntax == XML:
        node.where = IN_WINDOW * _find_in_tag(node, index)
    elif node.syntax == ANNOTATIONS:
        node.begin, node.end = annotation_of(events, index, node.key.items, node.key.size)
        node.where = IN_WINDOW * (node.begin != MISSING)
        if not node.where and node.has_headings and events.window[events.end[index]] == SEMICOLON:
            _find_in_heading(node, index)
    return node.where


def load_text(node: Attributes) -> int:
    if node.where == IN_WINDOW:
        _decode(node, node.events.window, node.begin, node.end)
    return 0


def parse_text(node: Attributes, index: int) -> int:
    load_text(node)
    text = node.text.items
    text[node.text.size] = 0
    start = skip_white(text, 0)
    end, node.parsed = read_number(text, start, 1, node.digits)
    if end == start and node.syntax != XML:
        end, node.parsed = read_nan_or_inf(text, start)
    if end == start or skip_white(text, end) < node.text.size:
        is_default = node.begin > node.events.end[index]
        node.decoder.error = BAD_DEFAULT if is_default else NOT_A_NUMBER
        node.decoder.error_at = node.events.begin[index] if is_default else node.begin
        call_python(node.refuse)
    return 0


@inline
def number_found(node: Attributes, index: int) -> float:
    if node.where == IN_WINDOW:
        end, number = read_number(node.events.window, node.begin, 1, node.digits)
        if node.begin < end == node.end:
            return number
    parse_text(node, index)
    return node.parsed


@inline
def _unlabelled(events: Events) -> int:
    return OPEN if events.labels_at_close else CLOSE


def read_values(node: Attributes) -> int:
    """Give each node its attribute as its value, or 0. Return whether any had it."""
    events, has_any = node.events, 0
    for index in range(events.count):
        events.value[index] = 0.0
        if events.kind[index] != _unlabelled(events) and find(node, index):
            events.value[index], has_any = number_found(node, index), 1
            events.value_begin[index] = node.begin if node.where == IN_WINDOW else len(events.window) - 1
    return has_any


def spell_values(node: Attributes, text: ByteList, bounds: IntList, skipped: int) -> int:
    """Lay the events' attributes end to end. One that is missing is empty, as are those of a `skipped` kind."""
    events, fetched = node.events, _fetch_cells(node) if node.has_table else 0
    append(bounds, 0)
    for index in range(events.count):
        if events.kind[index] != _unlabelled(events) and events.kind[index] != skipped and find(node, index):
            load_text(node)
            append_bytes(text, node.text.items, 0, node.text.size)
        append(bounds, text.size)
    return fetched


KERNELS = Together(find, load_text, parse_text, read_values, spell_values)
