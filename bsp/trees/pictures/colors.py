"""Give each node a shade: its place in a palette. A key is chosen from two looks at every part."""

from collections import Counter
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from bsp.native.structs import Array
from bsp.outputs.arrays import from_texts
from bsp.trees.columns import functions
from bsp.trees.columns.column import Column, Computed, floats_of
from bsp.trees.columns.forest import Forest, View

BLANK, NULL, FIRST = range(3)  # shades
PAPER, GREY, INK = "#ffffff", "#b4b4b4", "#222222"
DISTINCT = [
    "#1f77b4",
    "#ff7f0e",
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#17becf",
    "#e377c2",
    "#8c564b",
    "#bcbd22",
    "#0b5d4e",
]
VIRIDIS = "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30"  # without its yellow, which is lost on white
LEVELS = 64
RARE = 1000  # a category with less than one in so many of the nodes is not ranked by its count


class Key(NamedTuple):
    """With no column, all is ink."""

    column: Column | None = None
    categories: tuple[str, ...] = ()
    has_others: bool = False
    has_nulls: bool = False
    bounds: tuple[float, float] | None = None

    @property
    def palette(self) -> list[str]:
        if not self.bounds:
            return [PAPER, GREY, *DISTINCT[: len(self.categories)], INK]
        stops = np.array(list(bytes.fromhex(VIRIDIS))).reshape(-1, 3)
        channels = [np.interp(np.linspace(0, len(stops) - 1, LEVELS), range(len(stops)), each) for each in stops.T]
        return [PAPER, GREY, *(f"#{bytes(map(round, color)).hex()}" for color in zip(*channels, strict=True))]

    def shades(self, view: View) -> Array:
        if self.column is None:
            return np.full(view.count, FIRST, np.uint8)
        values = view[self.column]
        if self.bounds:
            low, high = self.bounds[0] / 2, self.bounds[1] / 2  # so that their difference is finite
            with np.errstate(over="ignore"):
                places = ((floats_of(values) / 2 - low) / (high - low or 1) * LEVELS).clip(0, LEVELS - 1)
        else:
            found = pc.index_in(functions.text(values), from_texts(self.categories))
            places = np.where(floats_of(values.is_null()), np.nan, floats_of(found, len(self.categories)))
        return np.nan_to_num(places + FIRST, nan=NULL).astype(np.uint8)


def colored_by(column: Column) -> Column:
    """Return it as floats or as text."""
    is_number = functions.is_number(column.type) and column.type != "bool"
    return Computed(functions.real if is_number else functions.text, column)


def _bounds(column: Column, view: View) -> tuple[int, float, float]:
    values = floats_of(view[column])
    finite = values[np.isfinite(values)]
    return int(np.isnan(values).sum()), finite.min(initial=np.inf), finite.max(initial=-np.inf)


def _candidates(column: Column, view: View) -> tuple[list[str], list[str]]:
    """Return the first categories, and those that are not rare. What is rare in every part is rare in all."""
    values, counts = view[column].drop_null().value_counts().flatten()
    common = np.flatnonzero(floats_of(counts) * RARE >= view.count)
    return values[: len(DISTINCT)].to_pylist(), [values[int(place)].as_py() for place in common]


def _counts(column: Column, candidates: Any, view: View) -> tuple[int, dict[str, int]]:
    values, counts = view[column].filter(pc.is_in(view[column], candidates)).value_counts().flatten()
    return view[column].null_count, dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))


def key_of(forest: Forest, column: Column) -> Key:
    if column.type == functions.FLOAT:
        nulls, lows, highs = zip(*forest.each(partial(_bounds, column), [column]), strict=True)
        bounds = (float(min(lows)), float(max(highs))) if min(lows) <= max(highs) else None
        return Key(column, (), not bounds and sum(nulls) < int(forest.count), any(nulls), bounds)
    firsts, commons = zip(*forest.each(partial(_candidates, column), [column]), strict=True)
    first = list(dict.fromkeys(chain(*firsts)))[: len(DISTINCT)]
    nulls, found = zip(*forest.each(partial(_counts, column, from_texts([*{*chain(first, *commons)}]))), strict=True)
    counts = Counter[str]()
    for each in found:
        counts.update(each)
    common = sorted((-count, name) for name, count in counts.items() if count * RARE >= forest.count)
    chosen = sorted(list(dict.fromkeys([*(name for _, name in common), *first]))[: len(DISTINCT)])
    return Key(column, tuple(chosen), sum(nulls) + sum(counts[name] for name in chosen) < int(forest.count), any(nulls))
