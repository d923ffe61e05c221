"""Find named nodes, and where any two of them meet.

Between two nodes in preorder, the shallowest is a child of their nearest common ancestor. So it is enough to know the
shallowest node in each gap between neighbours among those that were found.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers
from bsp.outputs.casts import as_mask
from bsp.trees.columns import along
from bsp.trees.columns.column import IS_LEAF, Column, Computed, floats_of
from bsp.trees.columns.forest import Forest, View
from bsp.trees.fold.node_table import NO_ROW, NodeTable

NOWHERE = -1


class Found(NamedTuple):
    """The nodes that have one of the names, in preorder."""

    numbers: Array
    rows: Array  # of the names
    ranks: Array  # the lower, the better a node's claim to its name
    # Of the shallowest node after each one's predecessor, up to and with itself:
    depths: Array
    parents: Array
    roots: int  # in the whole forest


def _found_in(
    listed: Callable[[Any], NodeTable], names: Sequence[Column], takes_inner: bool, view: View
) -> tuple[Found, Array]:
    """A part's gaps end at the nodes that it finds, and at its own end. Return the last node of each too."""
    is_leaf, found = as_mask(view[IS_LEAF]), []
    for rank, column in enumerate(names):
        rows = listed(view.host.job).rows_of(view[column])
        places = np.flatnonzero((rows != NO_ROW) & (is_leaf | takes_inner))
        found.append((places, rows[places], 2 * rank + ~is_leaf[places]))
    places, rows, ranks = map(np.concatenate, zip(*found, strict=True))
    is_end = np.zeros(view.count, bool)
    is_end[places] = is_end[-1] = True
    ends = np.flatnonzero(is_end)
    least = np.minimum.reduceat(view.depths << 32 | view.parents, np.append(0, ends[:-1] + 1))
    roots = int(np.count_nonzero(view.depths == 0))
    return Found(
        view.first + places, rows, ranks, least >> 32, view.families[least & 0xFFFFFFFF], roots
    ), view.first + ends


def _least(depths: Array, starts: Array, stops: Array) -> Array:
    """Return the place of the least depth in each range, none of which is empty."""
    table, found = depths << 32 | np.arange(len(depths)), np.empty(len(starts), np.int64)
    levels = np.frexp(stops - starts)[1] - 1
    for level in range(levels.max(initial=-1) + 1):
        own = np.flatnonzero(levels == level)
        found[own] = np.minimum(table[starts[own]], table[stops[own] - (1 << level)])
        table = np.minimum(table[: -(1 << level)], table[1 << level :])
    return found & 0xFFFFFFFF


def _places_of(numbers: Array) -> Array:
    """Return a table from each of some ascending numbers to its place, which is many times as fast as a search."""
    places = np.zeros(numbers.max(initial=0) + 1, np.int32)
    places[numbers] = np.arange(len(numbers))
    return places


class Meetings:
    """The names that are `listed` in the job are looked for in some columns, of which the first is preferred."""

    def __init__(
        self, forest: Forest, listed: Callable[[Any], NodeTable], names: Sequence[Column], takes_inner: bool
    ) -> None:
        nothing = Found(*np.empty((5, 0), np.int64), 0), np.empty(0, np.int64)  # type: ignore[call-arg]
        parts, ends = zip(nothing, *forest.each(partial(_found_in, listed, names, takes_inner), names), strict=True)
        numbers, rows, ranks, depths, parents = (np.concatenate(each) for each in list(zip(*parts, strict=True))[:-1])
        self.found = Found(numbers, rows, ranks, depths, parents, sum(part.roots for part in parts))
        self._ends = np.concatenate(ends)

    def ancestors(self, one: Array, other: Array) -> Array:
        """Return the nearest common ancestors of some nodes that were found, or NOWHERE if their trees differ."""
        gaps = _places_of(self._ends)
        first, last = gaps[np.minimum(one, other)], gaps[np.maximum(one, other)]
        ancestors, apart = one.copy(), np.flatnonzero(first < last)
        ancestors[apart] = self.found.parents[_least(self.found.depths, first[apart] + 1, last[apart] + 1)]
        return ancestors


def _at(columns: Sequence[Column], saved: str, view: View) -> list[Any]:
    numbers = view.mapped(saved)
    own = numbers[slice(*np.searchsorted(numbers, [view.first, view.first + view.count]))] - view.first
    return [view[column].take(from_numbers(own)) for column in columns]


def values_at(forest: Forest, columns: Sequence[Column], numbers: Array) -> list[Any]:
    """Return some columns' values at these nodes, with null for NOWHERE."""
    is_wanted = np.zeros(forest.count + 1, bool)
    is_wanted[numbers], is_wanted[NOWHERE] = True, False
    distinct = np.flatnonzero(is_wanted)
    parts = forest.each(partial(_at, columns, forest.save(distinct)), columns)
    rows = from_numbers(_places_of(distinct)[numbers], numbers == NOWHERE)
    return [
        pa.concat_arrays([pa.nulls(0, column.type), *(part[place] for part in parts)]).take(rows)
        for place, column in enumerate(columns)
    ]


def _finite(lengths: Any) -> Any:
    return from_numbers(np.where(np.isfinite(values := floats_of(lengths)), values, 0))


def _is_like(lengths: Any, odd: float) -> Any:
    values = floats_of(lengths, 0)
    return from_numbers(values == odd if odd == odd else np.isnan(values))


def _has_odd(lengths: Column, view: View) -> bool:
    return not np.isfinite(floats_of(view[lengths], 0)).all()


class Heights:
    """Distances from the root, which are added and subtracted. A length that is not finite is counted apart."""

    ODD = np.inf, -np.inf, np.nan

    def __init__(self, lengths: Column) -> None:
        self._lengths, self.column = lengths, along.raw_total("down", Computed(_finite, lengths))

    def counts(self, forest: Forest) -> list[Column]:
        if not any(forest.each(partial(_has_odd, self._lengths), [self._lengths])):
            return []
        return [along.raw_total("down", Computed(_is_like, self._lengths, settings=(odd,))) for odd in self.ODD]

    def joined(self, finite: Array, *counts: Array) -> Any:
        with np.errstate(invalid="ignore"):
            for odd, count in zip(self.ODD, counts, strict=False):
                finite = finite + np.where(count > 0, odd, 0)
        return from_numbers(finite)
