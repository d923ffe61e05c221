"""Tests of position that a counter of bounded size can decide."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from homs.query.form import COMPARISONS, LAST, MIRRORED, POSITION, Call, refuse

BEYOND_ANY_FILE = 1 << 42  # no node that we can read has this many children


class Position(NamedTuple):
    """Which siblings a step keeps. From `settles` on, `keeps(position, is_last)` repeats with `period`."""

    keeps: Callable[[int, bool], bool]
    settles: int
    period: int = 1


def _sliced(start: float, stop: float, step: float) -> Position:
    first, end = 0 if math.isnan(start) else int(start), BEYOND_ANY_FILE if math.isnan(stop) else int(stop)
    items = range(first, min(end, BEYOND_ANY_FILE), int(step)) if step else range(0)
    is_endless = len(items) > 1 and items.stop == BEYOND_ANY_FILE
    settles = items[0 if is_endless else -1] + 2 if items else 1
    return Position(lambda position, _: position - 1 in items, settles, items.step if is_endless else 1)


def as_position(predicate: Any) -> Position:
    match predicate:
        case Call("and" | "or" | "not" as operator, operands):
            parts, joins = list(map(as_position, operands)), any if operator == "or" else all
            return Position(
                lambda *place: joins(part.keeps(*place) for part in parts) != (operator == "not"),
                max((part.settles for part in parts), default=1),
                math.lcm(*(part.period for part in parts)),
            )
        case Call("slice", (_, _, *bounds)) if not any(bound < 0 for bound in bounds):
            return _sliced(*bounds)
        case Call(comparison, (left, right)) if comparison in COMPARISONS and POSITION in (left, right):
            compare, bound = (
                (COMPARISONS[comparison], right) if left == POSITION else (COMPARISONS[MIRRORED[comparison]], left)
            )
            if bound == LAST:
                return Position(lambda _, is_last: compare(0, 0 if is_last else 1), 1)
            if isinstance(bound, float) and not math.isnan(bound):
                return Position(lambda position, _: compare(position, bound), math.floor(min(max(bound, 0), 2**62)) + 1)
    raise refuse("such a test of position")
