"""What the chunks made of the rows of a table, put together on the root."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bsp.native.structs import Array
from bsp.trees.fold.node_table import BY_LEAF, IN_FIRST_TREE, TWICE_IN_A_TREE, USE_BITS, Matches, NodeTable


class Uses(NamedTuple):
    """The rows that one chunk matched, each with its entry of `Matches.uses`."""

    rows: Array
    flags: Array
    last_tree: int

    @classmethod
    def of(cls, matches: Matches) -> "Uses":
        rows = np.flatnonzero(matches.uses).astype(np.int32)
        return cls(rows, matches.uses[rows], matches.tree)


def joined(table: NodeTable, chunks: Sequence[Uses]) -> Array:
    """Return each row's flags for the whole input. A tree that a chunk leaves open is the first of the next."""
    whole, latest, tree = np.zeros(len(table.begins), np.int32), np.full(len(table.begins), -1), 0
    for rows, flags, last_tree in chunks:
        is_again = (flags & IN_FIRST_TREE != 0) & (latest[rows] == tree)
        whole[rows] |= flags & (1 << USE_BITS) - 1 | TWICE_IN_A_TREE * is_again
        by_leaf = flags & BY_LEAF != 0
        latest[rows[by_leaf]] = tree + (flags[by_leaf] >> USE_BITS)
        tree += last_tree
    return whole


def _some(table: NodeTable, is_meant: Array, fault: str) -> Iterator[str]:
    if len(rows := np.flatnonzero(is_meant)):
        count, such = np.count_nonzero(table.index.repeats == 0), ", ".join(repr(table.name(row)) for row in rows[:3])
        yield f"{len(rows):,} of the {count:,} names in {table.origin} {fault}, such as {such}"


def unmatched(table: NodeTable, flags: Array, what: str) -> Iterator[str]:
    if not len(flags):
        yield f"{table.origin} holds no name"
    yield from _some(table, (flags == 0) & (table.index.repeats == 0), f"match no {what}")


def ambiguous(table: NodeTable, flags: Array) -> Iterator[str]:
    return _some(table, flags & TWICE_IN_A_TREE != 0, "match several leaves of one tree, and mark them all")
