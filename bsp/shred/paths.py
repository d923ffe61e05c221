"""A trie of the paths that some nodes lie on, with what has been counted of each."""

import numpy as np

from bsp.native.primitives import inline
from bsp.native.structs import Array, Int32s, Ints, Struct
from bsp.text.kinds import ARRAY
from bsp.text.lists import ByteList, append_bytes
from bsp.text.name_table import hash_of
from bsp.text.vectors import same_bytes

# Sorts of step. A ROOT stands for a node that was opened before the trie began. ANY_KEY is every member of a map.
# A KIN row has no nodes of its own: it counts the siblings that may later prove to be one field.
# LATE_KEY is the graft's path for the members that a roll named, since it did not know that their parent is a map.
ROOT, NAMED, ATTRIBUTE, ITEM, ANY_KEY, LATE_KEY, KIN, ATTRIBUTE_KIN = range(8)
# A path is a row of words, and is known by the place of its first. RUN counts its nodes under one parent, which is
# the RUN_OF-th node of the parent's path. BELOW counts the descendants that lie too deep to have paths.
PARENT, KINDRED, COUNT, RUN, RUN_OF, MOST, KINDS, BYTES = range(8)
SORT, NAME, NAME_END, DEPTH, KEYS, WEIGHT, BELOW, IS_OPEN, ROW = range(8, 17)

# More kinds: an element of indentation alone, one with words beside its children, and a node with unlisted children.
BLANK, MIXED, INCOMPLETE, HAS_EXAMPLE, HAS_NULL = (ARRAY << bit for bit in range(1, 6))

# An object is a map, whatever its members hold, once it has too many keys and too much below them for a struct.
# Its weight is the number of paths below it, of which one child adds at most HEAVIEST.
MOST_KEYS, MOST_WEIGHT, HEAVIEST = 200, 10_000, 50


class Paths(Struct):
    rows: Ints
    size: int
    names: ByteList
    buckets: Int32s
    has_maps: int

    def __init__(self, most_rows: int, has_maps: bool) -> None:
        super().__init__(rows=np.empty(ROW * most_rows, np.int64), names=ByteList(), has_maps=has_maps)
        self.buckets = np.empty(2 * most_rows, np.int32)
        self.clear()

    def clear(self) -> None:
        """Leave one root."""
        if self.size != ROW:
            self.buckets.fill(0)
        self.rows[:ROW], self.size, self.names.size = 0, ROW, 0


def add_row(paths: Paths, parent: int, sort: int, depth: int) -> int:
    rows, row = paths.rows, paths.size
    for word in range(ROW):
        rows[row + word] = 0
    rows[row + PARENT], rows[row + SORT], rows[row + DEPTH], paths.size = parent, sort, depth, row + ROW
    return row


def _add_child(paths: Paths, parent: int, sort: int, data: Array, begin: int, end: int) -> int:
    rows = paths.rows
    row = add_row(paths, parent, sort, rows[parent + DEPTH] + 1)
    rows[row + NAME] = paths.names.size
    append_bytes(paths.names, data, begin, end)
    rows[row + NAME_END] = paths.names.size
    rows[parent + KEYS] += sort == NAMED
    while sort < KIN and paths.has_maps:
        rows[parent + WEIGHT] += 1
        if rows[parent + WEIGHT] >= HEAVIEST or rows[parent + SORT] == ROOT:
            break
        parent = rows[parent + PARENT]
    return row


@inline
def is_map(paths: Paths, row: int) -> bool:
    return paths.rows[row + WEIGHT] > MOST_WEIGHT and paths.rows[row + KEYS] > MOST_KEYS


@inline
def child(paths: Paths, parent: int, sort: int, data: Array, begin: int, end: int) -> int:
    """Return the path of a child with this name, which is added if it is new; or 0 if there is no room."""
    rows = paths.rows
    if sort == NAMED and is_map(paths, parent):
        sort, end = ANY_KEY, begin
    slot, length = (hash_of(data, begin, end) + (parent + sort) * 0x2545F4914F6CDD1D) >> 40, end - begin
    while True:
        slot &= len(paths.buckets) - 1
        row = paths.buckets[slot]
        if not row:
            if paths.size < len(rows):
                row = paths.buckets[slot] = _add_child(paths, parent, sort, data, begin, end)
            return row
        is_like = (rows[row + PARENT] == parent) & (rows[row + SORT] == sort)
        is_like &= rows[row + NAME_END] - rows[row + NAME] == length
        if is_like and same_bytes(data, begin, paths.names.items, rows[row + NAME], length):
            return row
        slot += 1
