"""One walk over the shredder's tape, for XML and JSON alike. It lists the nodes, and each value with its field."""

from collections.abc import Callable

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.formats.registry import format_class
from bsp.inputs.sources import Source, open_source
from bsp.native.cache import kernel
from bsp.native.primitives import call_python, inline
from bsp.native.structs import Array, Bytes, Struct
from bsp.shred import nodes as forms
from bsp.shred import shredder
from bsp.shred.paths import ATTRIBUTE, DEPTH, ITEM, NAME, NAME_END, PARENT, ROW, SORT, Paths, child
from bsp.shred.tape import Tape, start_roll
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.trees.markup.dialects import IN_NODE, KEY, NODE, SKIPPED, TREE, Dialect, Field

MOST_FIELDS, DEEPEST_FIELD = 1 << 16, 64
# A cell is one word: its owner, its field and its kind. So is a level of the stack, less the kind.
FIELD_SHIFT, OWNER_SHIFT = 8, 24
ROW_SHIFT, FIELD_BITS = 4, (MOST_FIELDS - 1) * ROW
TEXT, NUMBER, TRUTH, UNTYPED = range(4)
NOBODY = -1  # as an owner. The trees are -2, -3 and so on
NODE_ROW = ROW


class Walk(Struct):
    """Cell i has the text `text[bounds[i]:bounds[i + 1]]`."""

    trie: Paths  # of the fields
    roles: Bytes
    stack: IntList  # by depth
    base: int  # the depth at which the tape's roll began
    place: int
    trees: int
    parents: IntList
    places: IntList  # of the nodes
    cells: IntList
    bounds: IntList
    text: ByteList
    first_attribute: int  # the cell, of the latest element
    newest: int  # the field that `ask` is called for; 0 if there is no room, or -1 if a node is no object
    ask: int

    def __init__(self, source: Source, dialect: Dialect) -> None:
        super().__init__(trie=Paths(MOST_FIELDS, False), roles=np.zeros(MOST_FIELDS, np.uint8), text=ByteList())
        self.stack, self.parents, self.places, self.cells, self.bounds = (IntList() for _ in range(5))
        self.source, self._dialect, self.ask = source, dialect, self.callback(Walk._ask)
        self.fields, self.roles[0] = [dialect.top, Field((IN_NODE,), column=("#text",))], dialect.top.role
        self.trie.rows[NODE_ROW : NODE_ROW + ROW], self.trie.size = 0, NODE_ROW + ROW
        self.stack.assign([NOBODY << OWNER_SHIFT])
        self.bounds.assign([0])

    def error(self, cause: str, place: int) -> InputError:
        return InputError(self.source.path, cause, place, self.source.line_at(place))

    def _ask(self) -> None:
        if self.newest < 0:
            raise self.error("expected a node, which is an object, or a list of nodes", self.place)
        row = self.trie.rows[self.newest : self.newest + ROW]
        if not self.newest or row[DEPTH] > DEEPEST_FIELD:
            limits = f"{MOST_FIELDS:,} kinds of field, or {DEEPEST_FIELD} levels within one"
            raise self.error(f"the nodes' attributes pass the limit of {limits}", self.place)
        name = self.trie.names.slice(row[NAME], row[NAME_END]).decode()
        self.fields.append(self._dialect.field(self.fields[row[PARENT] // ROW].path, name, row[SORT]))
        self.roles[self.newest // ROW] = self.fields[-1].role


@inline
def _word(owner: int, field: int) -> int:
    return owner << OWNER_SHIFT | field << ROW_SHIFT


@inline
def _field_of(word: int) -> int:
    return word >> ROW_SHIFT & FIELD_BITS


@inline
def _role(walk: Walk, field: int) -> int:
    return walk.roles[field >> ROW_SHIFT]


def _below(walk: Walk, parent: int, sort: int, data: Array, begin: int, end: int) -> int:
    known = walk.trie.size
    field = child(walk.trie, parent, sort, data, begin, end)
    if field >= known or not field:
        walk.newest = field
        call_python(walk.ask)
    return field


def _take_key(walk: Walk, depth: int, text: Array, begin: int, end: int) -> None:
    """Move an element to the field that its attribute names, with the attributes before that one."""
    owner, rows, cells = walk.stack.items[depth] >> OWNER_SHIFT, walk.trie.rows, walk.cells.items
    keyed = _below(walk, _field_of(walk.stack.items[depth]), ITEM, text, begin, end)
    walk.stack.items[depth] = _word(owner, keyed)
    for cell in range(walk.first_attribute, walk.cells.size):
        old, size = _field_of(cells[cell]), walk.text.size
        append_bytes(walk.text, walk.trie.names.items, rows[old + NAME], rows[old + NAME_END])  # the names may move
        cells[cell] = _word(owner, _below(walk, keyed, ATTRIBUTE, walk.text.items, size, walk.text.size)) | UNTYPED
        walk.text.size = size


@inline
def _take_value(walk: Walk, word: int, form: int, text: Array, begin: int, end: int) -> None:
    kind = TEXT if form == forms.QUOTED else TRUTH if form == forms.TRUTH else NUMBER
    if form >= forms.ASSIGNED:
        while begin < end and text[begin] <= 32:
            begin += 1
        while begin < end and text[end - 1] <= 32:
            end -= 1
        kind = UNTYPED
    if (begin < end or kind == TEXT) and word >> OWNER_SHIFT != NOBODY:
        append(walk.cells, word | kind)
        append_bytes(walk.text, text, begin, end)
        append(walk.bounds, walk.text.size)


@inline
def _open(walk: Walk, depth: int, owner: int, field: int, form: int) -> None:
    if _role(walk, field) == NODE and form != forms.BRACKETS:
        append(walk.parents, owner)
        append(walk.places, walk.place)
        owner, field = walk.parents.size - 1, NODE_ROW
    elif _role(walk, field) == TREE:
        walk.trees += 1
        owner = NOBODY - walk.trees
    walk.stack.size, walk.first_attribute = depth, walk.cells.size
    append(walk.stack, _word(owner, field))


def walk_page(walk: Walk, tape: Tape) -> int:
    nodes, text, rows, names = tape.nodes, tape.text.items, tape.paths.rows, tape.paths.names.items
    index = at = 0
    while index < tape.count:
        row, form, walk.place = nodes[index] & forms.PATH_BITS, nodes[index] & forms.FORM_BITS, tape.places[index]
        length, index = forms.length_at(nodes, index)
        begin, at = at, at + length
        if form == forms.SPACE:
            continue
        depth, is_child = walk.base + rows[row + DEPTH], form <= forms.ASSIGNED
        above = walk.stack.items[depth - is_child]
        owner, field = above >> OWNER_SHIFT, _field_of(above)
        if is_child and rows[row + SORT] != ITEM and _role(walk, field) != SKIPPED:
            field = _below(walk, field, rows[row + SORT], names, rows[row + NAME], rows[row + NAME_END])
        role = _role(walk, field)
        if form == forms.ELEMENT or form == forms.BRACES or form == forms.BRACKETS:
            _open(walk, depth, owner, field, form)
        elif form == forms.NULL or role == SKIPPED:
            continue
        elif role == KEY:
            _take_key(walk, depth - 1, text, begin, at - 1)
        elif role == NODE:
            walk.newest = -1
            call_python(walk.ask)
        else:
            _take_value(walk, _word(owner, field), form, text, begin, at - 1)
    return 0


class _Feeder(shredder.Shredder):
    """Hands each page to the walk, and writes none."""

    def __init__(self, walk: Walk) -> None:
        super().__init__(walk.source.format, has_places=True)
        self._walk, self._size, self.tape.paths.has_maps = walk, 0, 0

    def end_page(self) -> None:
        kernel(walk_page)(self._walk, self.tape)
        self.tape.count = 0
        super().end_page()

    def end_roll(self) -> None:
        self._walk.base += int(self.tape.paths.rows[self.tape.row + DEPTH])
        shredder.KERNELS[start_roll](self.tape)
        self.tape.paths.clear()


def read(source: Source, dialect: Dialect, warn: Callable[[str], None]) -> Walk:
    feeder = _Feeder(walk := Walk(source, dialect))
    try:
        with open_source(source) as opened:
            format = format_class(source.format)(opened, Wants(text=True))
            for _ in feeder.blocks(Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)):
                pass
            feeder.end_page()
    except InputError as error:
        if error.offset is None or error.line is not None:
            raise
        raise walk.error(error.cause, error.offset) from None
    for warning in sorted(format.warnings | opened.warnings):
        warn(warning)
    if not walk.parents.size:
        raise InputError(source.path, dialect.no_tree, 0)
    return walk
