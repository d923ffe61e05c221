"""Where each node lies. Coordinates are integers, so their sums are the same at any cuts."""

import math
from typing import Any, NamedTuple

import numpy as np

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.outputs.casts import as_mask
from bsp.trees.columns import along
from bsp.trees.columns.column import IS_LEAF, IS_ROOT, Accumulated, Column, Computed, floats_of
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.functions import FLOAT

BITS = 61  # of a distance from a root, so that the difference of two fits an integer


class Middle(Accumulated):
    """The row halfway between a node's first tip and its last. An empty row lies between two trees."""

    def __init__(self) -> None:
        super().__init__(FLOAT, [along.raw_total("up", IS_LEAF)])

    def begin(self, view: View) -> tuple[None, int]:
        return None, int(as_mask(view[IS_LEAF]).sum() + as_mask(view[IS_ROOT]).sum())

    def settle(self, forest: Forest, results: list[int]) -> Array:
        return np.cumsum([-1, *results])

    def of(self, view: View) -> Any:
        are_tips = as_mask(view[IS_LEAF])
        before = view.settled(self)[view.index] + np.cumsum(are_tips) - are_tips + np.cumsum(view.depths == 0)
        return from_numbers(before + floats_of(view[self.inputs[0]]) / 2)


ROW = Middle()
PARENT_ROW = along.of_parent(ROW)


def _finite(lengths: Any) -> Array:
    return np.nan_to_num(floats_of(lengths), nan=0, posinf=0, neginf=0)


def _scaled(lengths: Any, shift: int) -> Any:
    return from_numbers(np.rint(np.ldexp(_finite(lengths), shift)).astype(np.int64))


def _levels(are_roots: Any) -> Any:
    return from_numbers((~as_mask(are_roots)).astype(np.int64))


class Survey(NamedTuple):
    rows: int
    infinite: int
    deepest: int
    longest: float
    has_lengths: bool  # below a root


def survey(lengths: Column, view: View) -> Survey:
    sizes, are_roots = np.abs(_finite(view[lengths])), view.depths == 0
    rows, infinite = as_mask(view[IS_LEAF]).sum() + are_roots.sum(), np.isinf(floats_of(view[lengths])).sum()
    return Survey(int(rows), int(infinite), int(view.depths.max()), sizes.max(), sizes[~are_roots].any())


class Axis:
    """Branches in units of 2**-shift. With no shift, each is one level long."""

    def __init__(self, lengths: Column, shift: int | None) -> None:
        self.shift = shift
        self._steps = Computed(_levels, IS_ROOT) if shift is None else Computed(_scaled, lengths, settings=(shift,))
        self.distance = along.total("down", self._steps)

    @classmethod
    def fitting(cls, lengths: Column, surveys: list[Survey]) -> "Axis":
        if not any(each.has_lengths for each in surveys):
            return cls(lengths, None)
        longest, deepest = max(each.longest for each in surveys), max(each.deepest for each in surveys)
        return cls(lengths, BITS - math.frexp(longest)[1] - (deepest + 1).bit_length())

    def branches(self, view: View) -> tuple[Array, Array]:
        """Return where each begins and ends."""
        ends = numbers_of(view[self.distance], np.int64)
        return ends - numbers_of(view[self._steps], np.int64), ends


class Frame(NamedTuple):
    """The pixels that the branches lie on."""

    axis: Axis
    least: int
    span: int
    rows: int
    width: int
    height: int

    def elbows(self, view: View) -> Array:
        """Return rows of x0, y0, x1, y1. A branch goes from its parent up or down to y1, and then across to x1."""
        x0, x1 = ((x - self.least) / self.span * (self.width - 1) + 0.5 for x in self.axis.branches(view))
        rows, above = floats_of(view[ROW]), floats_of(view[PARENT_ROW])
        y0, y1 = (y * self.height / self.rows for y in (np.where(np.isnan(above), rows, above), rows))
        return np.column_stack([x0, y0, x1, y1])
