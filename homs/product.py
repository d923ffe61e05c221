"""Compute several homomorphisms in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from homs.algebra import Context, Homomorphism, itself
from homs.extremes import built


def _each1(f: Callable[..., Any], g: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: (f(x[0]), g(x[1]))


def _each2(f: Callable[..., Any], g: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: (f(x[0], y[0]), g(x[1], y[1]))


def _each3(f: Callable[..., Any], g: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y, z: (f(x[0], y[0], z[0]), g(x[1], y[1], z[1]))


def both(f: Callable[..., Any], g: Callable[..., Any]) -> Callable[..., Any]:
    def label(node: Any) -> Any:
        return f(node), g(node)

    label.parts = f, g  # type: ignore[attr-defined]  # shows a reader of labels what this one reads
    return label


def pair(one: Homomorphism, other: Homomorphism) -> Homomorphism:
    f, g = one.context, other.context
    return Homomorphism(
        label=both(one.label, other.label),
        leaf=built(_each1, one.leaf, other.leaf),
        node=built(_each2, one.node, other.node),
        merge=built(_each2, one.merge, other.merge),
        unit=(one.unit, other.unit),
        finish=_each1(one.finish or itself, other.finish or itself),
        context=Context(_each3(f.lift, g.lift), _each2(f.compose, g.compose), _each2(f.apply, g.apply))
        if f and g
        else None,
        exact=one.exact or other.exact,
    )


def nested(items: Sequence[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Join `a, b, c` as `(a, (b, c))`."""
    return items[0] if len(items) == 1 else join(items[0], nested(items[1:], join))


def unnested(value: Any, count: int) -> tuple[Any, ...]:
    return (value,) if count == 1 else (value[0], *unnested(value[1], count - 1))


def combine(*homs: Homomorphism, **named: Homomorphism) -> Homomorphism:
    """Return one homomorphism whose answer is a tuple of the answers, or a dict if they are named."""
    if bool(homs) == bool(named):
        raise TypeError("give homomorphisms either by position or by name")
    whole, names, count = nested([*homs, *named.values()], pair), tuple(named), len(homs) + len(named)
    finish = whole.finish or itself
    if names:
        return replace(whole, finish=lambda x: dict(zip(names, unnested(finish(x), count), strict=True)))
    return replace(whole, finish=lambda x: unnested(finish(x), count))
