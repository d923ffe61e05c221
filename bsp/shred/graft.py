"""Graft the rolls' paths into one trie, in file order. It is the trie that one reader of everything would make."""

from typing import NamedTuple

import numpy as np

from bsp.native.cache import kernel
from bsp.native.primitives import LANES, inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.shred.paths import (
    ATTRIBUTE,
    BELOW,
    BYTES,
    COUNT,
    DEPTH,
    INCOMPLETE,
    IS_OPEN,
    KIN,
    KINDRED,
    KINDS,
    LATE_KEY,
    MOST,
    NAME,
    NAME_END,
    NAMED,
    PARENT,
    ROOT,
    ROW,
    RUN,
    RUN_OF,
    SORT,
    Paths,
    child,
    is_map,
)

DEEPEST = 64  # deeper nodes are only counted
MOST_PATHS = 1 << 18


class Trie(NamedTuple):
    """A roll's paths."""

    rows: Array
    names: Array  # with padding
    innermost: int  # the path of the node that is open at its end
    examples: Array


class Joint(NamedTuple):
    """How a roll fits the whole."""

    paths: Array  # for each of its own: the whole's, or else the complement of the nearest ancestor that has one
    depth: int
    above: Array  # the paths of the nodes that are open at its start
    documents: int  # that began before it
    lasting: int  # how many of those above are still open at its end


class Graft(Struct):
    """The first path stands for the inputs. `lost` counts the nodes that found no room for a path."""

    paths: Paths
    stack: Ints  # the paths of the open nodes, by depth
    depth: int
    documents: int
    lost: int
    rows: Ints  # the roll's
    names: Bytes
    innermost: int
    lasting: int
    places: Ints  # of its paths among ours

    def __init__(self, format: str) -> None:
        super().__init__(paths=Paths(MOST_PATHS, format == "json"), stack=np.zeros(DEEPEST + 1, np.int64))
        self.format, self._rolls = format, 0
        self.examples: dict[int, tuple[int, int, bytes]] = {}

    def begin_input(self) -> None:
        self.paths.rows[COUNT] += 1
        self.depth = 0

    @property
    def above(self) -> Array:
        return self.stack[1 : self.depth + 1].copy()

    def add(self, trie: Trie) -> Joint:
        paths, before = np.empty(len(trie.rows) // ROW, np.int64), (self.depth, self.above, self.documents)
        self.rows, self.names, self.innermost, self.places = trie.rows, trie.names, trie.innermost, paths
        kernel(graft_roll)(self)
        for row, order, begin, end in trie.examples.reshape(-1, 4).tolist():
            if (path := int(paths[row // ROW])) not in self.examples:
                self.examples[path] = self._rolls, order, trie.names[begin:end].tobytes()
        self._rolls += 1
        return Joint(paths, *before, self.lasting)

    def __getstate__(self) -> tuple[str, Array, Array]:
        paths = self.paths
        return self.format, paths.rows[: paths.size].copy(), paths.names.items[: paths.names.size + LANES].copy()

    def __setstate__(self, state: tuple[str, Array, Array]) -> None:
        """Only the paths come back."""
        Graft.__init__(self, state[0])
        self.rows, self.names = state[1:]
        kernel(restore)(self)


def restore(graft: Graft) -> int:
    rows, paths = graft.rows, graft.paths
    has_maps, paths.has_maps = paths.has_maps, 0
    for row in range(ROW, len(rows), ROW):
        child(paths, rows[row + PARENT], rows[row + SORT], graft.names, rows[row + NAME], rows[row + NAME_END])
    for word in range(len(rows)):
        paths.rows[word] = rows[word]
    paths.has_maps = has_maps
    return 0


@inline
def _bytes_of(graft: Graft, row: int) -> int:
    """Reckon what a path's nodes would take in the input, without white space."""
    rows, sort = graft.rows, graft.rows[row + SORT]
    name = rows[row + NAME_END] - rows[row + NAME]
    markup = (name + 1) * (sort == NAMED) + 2 if graft.paths.has_maps else name + 3 + (name + 1) * (sort == NAMED)
    return rows[row + BYTES] + rows[row + COUNT] * markup


def _place_of(graft: Graft, row: int) -> int:
    rows, sort, depth = graft.rows, graft.rows[row + SORT], graft.depth + graft.rows[row + DEPTH]
    if sort == ROOT:
        nearest = graft.stack[min(depth, DEEPEST)]
        return ~nearest if depth > DEEPEST and nearest >= 0 else nearest
    parent = graft.places[rows[row + PARENT] // ROW]
    if parent < 0:
        return parent
    if depth > DEEPEST and sort != ATTRIBUTE:
        return ~parent
    begin, end = rows[row + NAME], rows[row + NAME_END]
    if sort == NAMED and is_map(graft.paths, parent):
        sort, end = LATE_KEY, begin
    place = child(graft.paths, parent, sort, graft.names, begin, end)
    if not place:
        graft.paths.rows[parent + KINDS] |= INCOMPLETE
    return place or ~parent


@inline
def _add_figures(graft: Graft, row: int, place: int) -> None:
    rows, whole = graft.rows, graft.paths.rows
    whole[place + COUNT] += rows[row + COUNT]
    whole[place + KINDS] |= rows[row + KINDS]
    whole[place + MOST] = max(whole[place + MOST], rows[row + MOST])
    if rows[row + SORT] != ROOT and rows[rows[row + PARENT] + SORT] == ROOT:  # its parent spans a cut
        parent = whole[whole[place + PARENT] + COUNT]
        run = rows[row + RUN] + (whole[place + RUN] if whole[place + RUN_OF] == parent else 0)
        whole[place + RUN], whole[place + RUN_OF], whole[place + MOST] = run, parent, max(whole[place + MOST], run)


def _note_open_nodes(graft: Graft) -> None:
    """Keep their paths, and how many children of each name they have so far."""
    rows, whole, row = graft.rows, graft.paths.rows, graft.innermost
    while rows[row + SORT] != ROOT:
        if graft.depth + rows[row + DEPTH] <= DEEPEST:
            graft.stack[graft.depth + rows[row + DEPTH]] = graft.places[row // ROW]
        rows[row + IS_OPEN], row = 1, rows[row + PARENT]
    graft.lasting = graft.depth + rows[row + DEPTH]
    for row in range(0, len(rows), ROW):
        place, parent = graft.places[row // ROW], rows[row + PARENT]
        if place > 0 and rows[row + SORT] != ROOT:
            if rows[row + KINDRED]:
                whole[place + KINDRED] = max(graft.places[rows[row + KINDRED] // ROW], 0)
            if rows[parent + IS_OPEN] and rows[row + RUN_OF] == rows[parent + COUNT]:
                whole[place + RUN], whole[place + RUN_OF] = rows[row + RUN], whole[whole[place + PARENT] + COUNT]
    graft.depth += rows[graft.innermost + DEPTH]


def graft_roll(graft: Graft) -> int:
    rows, whole = graft.rows, graft.paths.rows
    for row in range(0, len(rows), ROW):
        place, sort = _place_of(graft, row), rows[row + SORT]
        graft.places[row // ROW], nearest = place, max(place, ~place)
        if place >= 0:
            _add_figures(graft, row, place)
        if sort >= KIN:
            continue
        whole[nearest + BYTES] += _bytes_of(graft, row)
        graft.documents += rows[row + COUNT] * (graft.depth + rows[row + DEPTH] == 1)
        if place < 0 and whole[nearest + DEPTH] < DEEPEST:
            graft.lost += rows[row + COUNT]
        elif place < 0 and sort != ATTRIBUTE:
            whole[nearest + BELOW] += rows[row + COUNT]
    _note_open_nodes(graft)
    return 0
