"""The loops that carry values downward, and finish them for output."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.native.primitives import conform, given, is_huge, load, store
from bsp.native.structs import Floats, Ints, Struct
from bsp.trees.fold.given import READ, SHOWN, UNIT


class Descent(Struct):
    """Nodes in preorder. The stacks hold, by level, the latest node and its value."""

    levels: Ints
    labels: Floats
    first: int
    numbers: Ints
    stack: Floats
    parents: Ints
    values: Floats


class Showing(Struct):
    count: int
    upward: Floats
    downward: Floats
    shown: Floats


class Downs(NamedTuple):
    """The parts of a per-node job, beyond its homomorphism, that run in kernels."""

    step: Callable[..., Any]
    show: Callable[..., Any]


def down_kernels(downs: Downs, any_unit: Any, any_down: Any = None, any_shown: Any = None) -> list[Callable[..., int]]:
    """Return `descend` and `show_all`."""
    step, show = downs

    def descend(descent: Descent) -> int:
        a_down, huge = given(any_down, READ), False
        for index in range(len(descent.levels)):
            level, value = descent.levels[index], load(descent.labels, index, a_down)
            if level:
                value = conform(step(load(descent.stack, level - 1, a_down), value), a_down)
            store(descent.stack, level, value)
            store(descent.values, index, value)
            descent.parents[index] = descent.numbers[level - 1] if level else -1
            descent.numbers[level] = descent.first + index
            huge |= is_huge(value)
        return huge

    def show_all(showing: Showing) -> int:
        unit, a_down, a_shown = given(any_unit, UNIT), given(any_down, READ), given(any_shown, SHOWN)
        for index in range(showing.count):
            shown = show(load(showing.upward, index, unit), load(showing.downward, index, a_down))
            store(showing.shown, index, conform(shown, a_shown))
        return 0

    return [descend, show_all]
