"""Take a step from many nodes at once."""

from typing import NamedTuple

import numpy as np

from bsp.native.primitives import inline
from bsp.native.structs import Array, Ints, Struct
from bsp.native.together import Together
from bsp.query.records.table import FIRST_BYTE_SHIFT, NO_NODE, PARENT, PAST, STATE, STATE_SHIFT, Table

AXES = ("child", "descendant", "descendant-or-self", "self")
CHILD, DESCENDANT, DESCENDANT_OR_SELF, SELF = range(4)


class Relation(NamedTuple):
    """What a path selects from each of some contexts: pairs, sorted by context and then in document order."""

    owners: Array  # the index of each pair's context
    nodes: Array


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


class Join(Struct):
    words: Ints
    owners: Ints
    contexts: Ints
    candidates: Ints
    found_owners: Ints
    found: Ints
    is_unsorted: int


@inline
def _seek(nodes: Array, at: int, least: int) -> int:
    """Return the index of the first node from `least` on. It is nearly always a little after `at`."""
    low, high = 0 if at and nodes[at - 1] >= least else at, len(nodes)
    for _ in range(4):
        if low == high or nodes[low] >= least:
            return low
        low += 1
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if nodes[middle] < least else (low, middle)
    return low


def follow_axis(join: Join, axis: int) -> int:
    """Return how many pairs there are, even if there was no room for them all."""
    words, candidates = join.words, join.candidates
    count = at = covered = 0
    for pair in range(len(join.contexts)):
        owner, context = join.owners[pair], join.contexts[pair]
        if pair and owner != join.owners[pair - 1]:
            covered = 0
        if context == NO_NODE or (context < covered and axis != CHILD and axis != SELF):
            continue  # an earlier context has given all its descendants
        join.is_unsorted |= context < covered
        past = context + 1 if axis == SELF else words[context + PAST]
        covered, at = max(covered, past), _seek(candidates, at, context + (axis <= DESCENDANT))
        while at < len(candidates) and candidates[at] < past:
            if axis != CHILD or words[candidates[at] + PARENT] == context:
                if count < len(join.found):
                    join.found_owners[count], join.found[count] = owner, candidates[at]
                count += 1
            at += 1
    return count


KERNELS = Together(sort_by_state, follow_axis)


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


def in_order(owners: Array, nodes: Array) -> Relation:
    pairs = np.unique(owners << 32 | nodes)
    return Relation(pairs >> 32, pairs & 0xFFFFFFFF)


def follow(words: Array, start: Relation, axis: str, candidates: Array, limit: int) -> Relation:
    """Relate each context to the candidates that lie along an axis from its nodes."""
    join = Join(words=words, owners=start.owners, contexts=start.nodes, candidates=candidates)
    count, room = len(candidates), -1
    while count > room:
        if count > max(limit, len(candidates)):
            raise OverflowError
        room, (join.found_owners, join.found) = count, np.empty((2, count), np.int64)
        count = KERNELS[follow_axis](join, AXES.index(axis))
    return (in_order if join.is_unsorted else Relation)(join.found_owners[:count], join.found[:count])
