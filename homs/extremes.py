"""The greatest, the least and the sum, with laws that hold for NaN and the infinities too.

`max` keeps or drops a NaN by the order of its arguments, and `inf + -inf` would make one out of a semiring's zero.
Either would let an answer depend on the cuts. The care costs time, so each function names a shortcut, which a fold
takes for as long as the nodes' values are finite.
"""

from collections.abc import Callable
from operator import add
from typing import Any

Function = Callable[..., Any]


def shortcut_of(function: Function) -> Function:
    return getattr(function, "shortcut", function)


def with_shortcut(function: Any, shortcut: Function) -> Function:
    function.shortcut = shortcut
    return function


def built(build: Callable[..., Function], *parts: Function) -> Function:
    """Build a function from some others, and its shortcut from theirs."""
    whole, shortcuts = build(*parts), tuple(map(shortcut_of, parts))
    return whole if shortcuts == parts else with_shortcut(whole, build(*shortcuts))


def _greater(x: Any, y: Any) -> Any:
    most = x if x > y else y
    return x if x != x else most


def _lesser(x: Any, y: Any) -> Any:
    least = x if x < y else y
    return x if x != x else least


#: NaN wins in both.
greater, lesser = with_shortcut(_greater, max), with_shortcut(_lesser, min)


def adding(zero: float) -> Function:
    """Return addition in which `zero`, which stands for no way at all, absorbs even NaN and the other infinity."""

    def times(x: Any, y: Any) -> Any:
        total = x + y
        return zero if (x == zero) | (y == zero) else total

    return with_shortcut(times, add)
