"""What a step reaches from one context is a range of its sorted candidates, whatever the axis.

So counts, first matches and positions take no more time than there are contexts, however many siblings they share.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bsp.native.primitives import inline
from bsp.native.structs import Array, Ints, Struct
from bsp.native.together import Together
from bsp.queries.engine.table import FIRST_BYTE_SHIFT, NO_NODE, OF_ATTRIBUTE, PARENT, PAST, STATE, STATE_SHIFT, Table

AXES = ("child", "following-sibling", "preceding-sibling", "descendant", "descendant-or-self", "self", "parent")
CHILD, FOLLOWING, PRECEDING, DESCENDANT, DESCENDANT_OR_SELF, SELF, UP = range(7)
NODE_BITS = 32  # a key is a node, below its parent, its owner or its depth
NODE_MASK = (1 << NODE_BITS) - 1


class Relation(NamedTuple):
    """What a path selects from each of some contexts: pairs, sorted by context and then in document order."""

    owners: Array  # the index of each pair's context
    nodes: Array

    @property
    def is_single(self) -> bool:
        """Whether no owner has two nodes."""
        return bool((self.owners[1:] != self.owners[:-1]).all())

    def firsts(self, count: int) -> Array:
        if len(self.owners) == count and self.is_single:
            return self.nodes
        firsts = np.full(count, NO_NODE)
        firsts[self.owners[::-1]] = self.nodes[::-1]
        return firsts

    def in_order(self, repeats: bool = False) -> "Relation":
        pairs = self.owners << NODE_BITS | self.nodes
        if (pairs[1:] > pairs[:-1]).all():
            return self
        pairs.sort(kind="stable")
        pairs = pairs if repeats else pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return Relation(pairs >> NODE_BITS, pairs & NODE_MASK)


class Ranges(NamedTuple):
    """Row i reaches `at(i, j)` for j from `starts[i]` up to `stops[i]`, which is in document order."""

    starts: Array
    stops: Array
    at: Callable[[Array, Array], Array]
    pool_size: int

    @classmethod
    def within(cls, pool: Array, starts: Array, stops: Array) -> "Ranges":
        return cls(starts, stops, lambda _, indices: pool[indices], len(pool))

    @classmethod
    def of_owners(cls, owners: Array, pool: Array, count: int) -> "Ranges":
        bounds = np.append(0, np.cumsum(np.bincount(owners, minlength=count)))
        return cls.within(pool, bounds[:-1], bounds[1:])

    @property
    def sizes(self) -> Array:
        return self.stops - self.starts

    def firsts(self) -> Array:
        is_filled = self.starts < self.stops
        if is_filled.all():
            return self.at(np.arange(len(is_filled)), self.starts)
        firsts, rows = np.full(len(is_filled), NO_NODE), np.flatnonzero(is_filled)
        firsts[rows] = self.at(rows, self.starts[rows])
        return firsts

    def listed(self) -> tuple[Array, Array]:
        """Return the row and the index of every pair."""
        sizes = self.sizes
        if sizes.max(initial=0) <= 1:
            return (rows := np.flatnonzero(sizes)), self.starts[rows]
        rows = np.repeat(np.arange(len(sizes)), sizes)
        return rows, np.arange(len(rows)) + (self.stops - np.cumsum(sizes))[rows]

    def disjoint(self, owners: Array) -> "Ranges":
        """Take from each range what an earlier one of the same owner has. They must share one pool."""
        order, base = np.argsort(owners << NODE_BITS | self.starts, kind="stable"), owners << NODE_BITS
        covered = np.maximum.accumulate((base + self.stops)[order])
        starts = self.starts.copy()
        starts[order[1:]] = np.clip(covered[:-1] - base[order[1:]], starts[order[1:]], self.stops[order[1:]])
        return self._replace(starts=starts)


class Sorting(Struct):
    table: Table
    ends: Ints  # of each state's nodes
    nodes: Ints


@inline
def _state_of(words: Array, node: int) -> int:
    return (words[node + STATE] & (1 << FIRST_BYTE_SHIFT) - 1) >> STATE_SHIFT


def sort_by_state(sorting: Sorting) -> int:
    table, ends, total = sorting.table, sorting.ends, 0
    words = table.nodes.items
    for node in range(0, table.nodes.size, table.width):
        ends[_state_of(words, node)] += 1
    for state in range(len(ends)):
        ends[state], total = total, total + ends[state]
    for node in range(0, table.nodes.size, table.width):
        state = _state_of(words, node)
        sorting.nodes[ends[state]] = node
        ends[state] += 1
    return 0


class Runs(Struct):
    keys: Ints
    places: Ints
    sizes: Ints


def number_runs(runs: Runs) -> int:
    keys, places, sizes, place, size = runs.keys, runs.places, runs.sizes, 0, 0
    for index in range(len(keys)):
        place = places[index] = place + 1 if index and keys[index] == keys[index - 1] else 1
    for index in range(len(keys) - 1, -1, -1):
        size = sizes[index] = size if size and places[index + 1] > 1 else places[index]
    return 0


def places_in_runs(keys: Array) -> tuple[Array, Array]:
    """Number the keys from 1 in each run of equal ones, and tell how long that run is."""
    places, sizes = np.empty((2, len(keys)), np.int64)
    KERNELS[number_runs](Runs(keys=np.ascontiguousarray(keys, np.int64), places=places, sizes=sizes))
    return places, sizes


class Search(Struct):
    words: Ints
    contexts: Ints
    keys: Ints  # of the candidates
    starts: Ints
    stops: Ints


@inline
def _seek(keys: Array, at: int, least: int) -> int:
    """Return the index of the first key from `least` on. It is nearly always a little after `at`."""
    low, high = 0 if at and keys[at - 1] >= least else at, len(keys)
    for _ in range(4):
        if low == high or keys[low] >= least:
            return low
        low += 1
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if keys[middle] < least else (low, middle)
    return low


@inline
def _bounds(words: Array, context: int, axis: int) -> tuple[int, int]:
    """Return the least key that an axis reaches, and the least beyond it."""
    if axis == CHILD:
        return context << NODE_BITS, context + 1 << NODE_BITS
    if axis == SELF:
        return context, context + 1
    if axis == DESCENDANT or axis == DESCENDANT_OR_SELF:
        return context + (axis == DESCENDANT), words[context + PAST]
    parent = words[context + PARENT]
    if axis == UP:
        return parent, parent + 1
    if words[context + STATE] >> FIRST_BYTE_SHIFT == OF_ATTRIBUTE:
        return 0, 0
    own = (parent << NODE_BITS) + context
    return (own + 1, parent + 1 << NODE_BITS) if axis == FOLLOWING else (parent << NODE_BITS, own)


def find_ranges(search: Search, axis: int) -> int:
    start = stop = 0
    for row in range(len(search.contexts)):
        least, beyond = _bounds(search.words, search.contexts[row], axis)
        start = _seek(search.keys, start, least)
        stop = _seek(search.keys, max(start, stop), beyond)
        search.starts[row], search.stops[row] = start, stop
    return 0


KERNELS = Together(sort_by_state, number_runs, find_ranges)


def nodes_by_state(table: Table) -> tuple[Array, Array]:
    """Return the nodes sorted by state, and where each state's end."""
    guide = table.guide
    sorting = Sorting(table=table)
    sorting.ends, sorting.nodes = (
        np.zeros(len(guide.by_state), np.int64),
        np.empty(table.nodes.size // table.width, np.int64),
    )
    KERNELS[sort_by_state](sorting)
    return sorting.nodes, sorting.ends


def by_parent(words: Array, nodes: Array) -> Relation:
    """Sort some nodes so that siblings lie together. Their parents are the owners."""
    return Relation(words[nodes + PARENT], nodes).in_order()


def ranges_along(words: Array, axis: str, contexts: Array, candidates: Array) -> Ranges:
    keys = pool = candidates
    if AXES.index(axis) <= PRECEDING:
        parents, pool = by_parent(words, candidates)
        keys = parents << NODE_BITS | pool
    search = Search(words=words, contexts=contexts, keys=keys)
    search.starts, search.stops = np.empty((2, len(contexts)), np.int64)
    KERNELS[find_ranges](search, AXES.index(axis))
    return Ranges.within(pool, search.starts, search.stops)


def ancestor_ranges(words: Array, contexts: Array, candidates: Array, or_self: bool) -> Ranges:
    """Here an index is a depth among the candidates. The ancestor at a depth is the latest node to open at it."""
    pasts = np.sort(words[candidates + PAST])

    def depths(nodes: Array, or_self: bool) -> Array:
        return np.searchsorted(candidates, nodes + or_self) - np.searchsorted(pasts, nodes, "right")

    keys = np.sort(depths(candidates, False) << NODE_BITS | candidates)

    def at(rows: Array, indices: Array) -> Array:
        return keys[np.searchsorted(keys, indices << NODE_BITS | contexts[rows], "right") - 1] & NODE_MASK

    return Ranges(np.zeros_like(contexts), depths(contexts, or_self), at, len(keys))


def unshared_ancestors(ranges: Ranges, contexts: Relation, or_self: bool) -> Ranges:
    """An ancestor that opened before the owner's last context is that one's too. Find by bisection where those end."""
    low, high = ranges.starts.copy(), ranges.stops.copy()
    rows = 1 + np.flatnonzero(contexts.owners[1:] == contexts.owners[:-1])
    while len(rows := rows[low[rows] < high[rows]]):
        middle = low[rows] + high[rows] >> 1
        is_shared = ranges.at(rows, middle) < contexts.nodes[rows - 1] + or_self
        low[rows[is_shared]], high[rows[~is_shared]] = middle[is_shared] + 1, middle[~is_shared]
    return ranges._replace(starts=low)
