"""The steps that keep some of the nodes, in their order. Each is a few accumulations, on every rank."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import Error
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.outputs.casts import as_mask
from bsp.trees.columns import along
from bsp.trees.columns.accumulations import Down
from bsp.trees.columns.column import IS_LEAF, IS_ROOT, Accumulated, Column, Computed
from bsp.trees.columns.forest import Forest, Saved, View, save_part
from bsp.trees.columns.reading import values_at
from bsp.trees.rewriting.steps import LENGTH, Facts, Step, forest_after

NO_LENGTH = -0.0  # which adding leaves as it is, and which no other sum gives
NO_MARKS = "no leaf has the name of any of the tips, so there is no tree to write"
ALL_DROPPED = "--drop removes every leaf, so there is no tree to write"

NEVER_KNOWN = "--collapse removed nothing, since its condition is null at every node; do they have what it reads?"


def lengths_to_add(lengths: Any) -> Array:
    numbers = numbers_of(lengths, np.float64) + 0.0
    numbers[as_mask(lengths.is_null())] = NO_LENGTH
    return numbers


def added_lengths(sums: Array) -> Any:
    return from_numbers(sums, (sums == 0) & np.signbit(sums))


def _both(one: Any, other: Any) -> Any:
    return from_numbers(as_mask(one) & as_mask(other))


def _is_positive(counts: Any) -> Any:
    return from_numbers(numbers_of(counts, np.int64) > 0)


def _is_zero(counts: Any) -> Any:
    return from_numbers(numbers_of(counts, np.int64) == 0)


def leaves_below(is_chosen: Column = IS_LEAF) -> Column:
    return along.raw_total("up", Computed(_both, is_chosen, IS_LEAF))


class Forks(Accumulated):
    """Whether a node is a chosen leaf, or has such leaves below two of its children.

    The next node in preorder that has any is its first such child, which has all of them unless there is a second.
    """

    def __init__(self, counts: Column) -> None:
        super().__init__(pa.bool_(), [counts])

    def begin(self, view: View) -> tuple[None, int]:
        counts = numbers_of(view[self.inputs[0]], np.int64)
        return None, int(counts[np.argmax(counts > 0)])

    def settle(self, forest: Forest, results: list[int]) -> Array:
        """Return the first count after each part."""
        firsts = np.array([*results, -1])
        counting = np.flatnonzero(firsts)
        return firsts[counting[np.searchsorted(counting, np.arange(len(results)), "right")]]

    def of(self, view: View) -> Any:
        counts, forks = numbers_of(view[self.inputs[0]], np.int64), np.zeros(view.count, bool)
        rows = np.flatnonzero(counts)
        following = np.append(counts[rows], view.settled(self)[view.index])[1:]
        forks[rows] = (counts[rows] != following) | as_mask(view[IS_LEAF])[rows]
        return from_numbers(forks)


def _splices(is_kept: Any, lengths: Any, hands_down: bool) -> Array:
    rows, mask, lengths = np.empty((len(lengths), 3)), as_mask(is_kept), lengths_to_add(lengths)
    rows[:, 0], rows[:, 1], rows[:, 2] = mask, lengths, np.where(mask | (not hands_down), NO_LENGTH, lengths)
    return rows


def _spliced(is_kept: Column, lengths: Column, hands_down: bool) -> Column:
    return Down("splice", Computed(_splices, is_kept, lengths, settings=(hands_down,), type=None))


def _keep(is_kept: Column, spliced: Column | None, facts: Facts, view: View) -> Saved:
    rows, kept = np.flatnonzero(as_mask(view[is_kept])), dict[str, Any]()
    if spliced:
        depths, kept[LENGTH.name] = view[spliced][rows, 0] - 1, added_lengths(view[spliced][rows, 1])
    else:
        depths = view.depths[rows]
    for name in facts.keys() - kept.keys() if len(rows) else ():
        kept[name] = values_at(view, facts[name], rows)
    return save_part(view.host.scratch, depths, kept)


def _kept(is_kept: Column, spliced: Column | None, if_none: str, forest: Forest, facts: Facts) -> Forest:
    read = filter(None, [is_kept, spliced, *facts.values()])
    if not (kept := forest_after(forest, forest.each(partial(_keep, is_kept, spliced, facts), read))).count:
        raise Error(if_none)
    return kept


def _splicing(is_kept: Column, lengths: Column, hands_down: bool = True) -> Step:
    """The children of a node that goes take its place, and with `hands_down` its length too."""
    spliced = _spliced(is_kept, lengths, hands_down)
    return Step([spliced], partial(_kept, is_kept, spliced, NO_MARKS))


def pruning(is_chosen: Column, if_none: str = NO_MARKS) -> list[Step]:
    """The first step leaves every depth as it is, and the second often has little left to look at."""
    is_spanned = Computed(_is_positive, leaves_below(is_chosen), type=pa.bool_())
    return [Step([is_spanned], partial(_kept, is_spanned, None, if_none)), _splicing(Forks(leaves_below()), LENGTH)]


def dropping(condition: Column) -> list[Step]:
    return pruning(Computed(_is_zero, along.raw_total("down", condition), type=pa.bool_()), ALL_DROPPED)


def taking_clade(is_chosen: Column, lengths: Column) -> list[Step]:
    forks_above = along.raw_total("down", Forks(leaves_below(is_chosen)))
    return [_splicing(Computed(_is_positive, forks_above, type=pa.bool_()), lengths, hands_down=False)]


def _stays(passes: Any, is_leaf: Any, is_root: Any) -> Any:
    return from_numbers(~as_mask(passes) | as_mask(is_leaf) | as_mask(is_root))


def _is_ever_known(condition: Column, view: View) -> bool:
    return bool(view[condition].null_count < view.count)


def collapsing(condition: Column, lengths: Column) -> list[Step]:
    step = _splicing(Computed(_stays, condition, IS_LEAF, IS_ROOT), lengths)

    def take(forest: Forest, facts: Facts) -> Forest:
        kept = step.take(forest, facts)
        if kept.count == forest.count and not any(forest.each(partial(_is_ever_known, condition), [condition])):
            forest.host.warnings.add(NEVER_KNOWN)
        return kept

    return [Step(step.reads, take)]
