"""What expressions accumulate over a subtree, or along the path from the root. Each label is a column of its node."""

from collections.abc import Callable
from operator import add
from typing import Any, NamedTuple

from homs.algebra import Context, Downward, Homomorphism

NAN = float("nan")


class Monoid(NamedTuple):
    """Its operation commutes."""

    join: Callable[[Any, Any], Any]
    unit: Any
    exact: bool = False


def _add_limbs(x: Any, y: Any) -> Any:
    return x[0] + y[0], x[1] + y[1], x[2] + y[2]


def _greater_pair(x: Any, y: Any) -> Any:
    return y if x[0] != x[0] or y[0] > x[0] or (y[0] == x[0] and y[1] > x[1]) else x


def _of_present(choose: Callable[[Any, Any], Any]) -> Monoid:
    return Monoid(lambda x, y: y if x is None else x if y is None else choose(x, y), None, exact=True)


MONOIDS = {
    "sum": Monoid(add, 0.0),
    "whole sum": Monoid(_add_limbs, (0.0, 0.0, 0.0)),  # an integer in three limbs, each of which a float can add up
    "max": Monoid(_greater_pair, (NAN, 0.0)),  # a number and what its float lacks; NaN stands for null
    "first text": _of_present(min),
    "last text": _of_present(max),
}


def _column(node: Any, x: Any) -> Any:
    return x


def over_subtree(monoid: Monoid) -> Homomorphism:
    join = monoid.join
    context = Context(lift=lambda a, before, after: join(a, join(before, after)), compose=join, apply=join)
    return Homomorphism(
        label=_column,  # type: ignore[arg-type]
        leaf=lambda a: a,
        node=join,
        merge=join,
        unit=monoid.unit,
        context=context,
        exact=monoid.exact,
    )


def along_path(monoid: Monoid) -> Downward:
    return Downward(label=_column, step=monoid.join, exact=monoid.exact)  # type: ignore[arg-type]


def _splice(above: Any, below: Any) -> Any:
    """Of a path: how many nodes stay, the new length of the last of those, and the length of all that go after it."""
    if below[0] == 0:
        return above[0], above[1], above[2] + below[2]
    return above[0] + below[0], above[2] + below[1] if below[0] == 1 else below[1], below[2]


#: By name, each with an example of the one column that it reads.
ACCUMULATIONS: dict[str, tuple[Homomorphism | Downward, Any]] = {
    f"{way} {name}": (make(monoid), monoid.unit)
    for name, monoid in MONOIDS.items()
    for way, make in (("up", over_subtree), ("down", along_path))
}
ACCUMULATIONS["splice"] = Downward(label=_column, step=_splice), (0.0, 0.0, 0.0)  # type: ignore[arg-type]
