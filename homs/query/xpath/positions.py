"""XPath's tests of position."""

import math
from collections.abc import Callable
from typing import Any

from homs.query.form import COMPARISONS, MIRRORED, Position, refuse

Keeps = Callable[[int, bool], bool]


def _function(tree: Any) -> str:
    return str(tree.children[0]) if tree.data == "call" else ""


def mentions_position(tree: Any, is_whole: bool) -> bool:
    """A number is a position when it is a whole predicate. Nested predicates have their own context."""
    if is_whole and (
        tree.data in ("number", "negative") or _function(tree) in ("count", "sum", "number", "string-length")
    ):
        return True
    parts = (part for part in tree.children if hasattr(part, "data") and part.data != "predicate")
    return _function(tree) in ("position", "last") or any(mentions_position(part, False) for part in parts)


def _number(tree: Any) -> float | None:
    if tree.data == "negative" and (inner := _number(tree.children[0])) is not None:
        return -inner
    return float(tree.children[0]) if tree.data == "number" else None


def _against(comparison: str, bound: Any, bounds: list[float]) -> Keeps:
    compare = COMPARISONS[comparison]
    if _function(bound) == "last":
        return lambda position, is_last: compare(0, 0 if is_last else 1)
    if (number := _number(bound)) is None:
        raise refuse("arithmetic" if bound.data == "arithmetic" else "a position other than a number or last()")
    bounds.append(number)
    return lambda position, is_last: compare(position, number)


def _test(tree: Any, bounds: list[float]) -> Keeps:
    if tree.data == "comparison":
        left, comparison, right = tree.children
        if "position" in (_function(left), _function(right)):
            is_left = _function(left) == "position"
            return _against(comparison if is_left else MIRRORED[comparison], right if is_left else left, bounds)
    elif tree.data in ("all", "logic") or _function(tree) == "not":
        tests = [_test(part, bounds) for part in tree.children if hasattr(part, "data")]
        joins = any if tree.data == "logic" and tree.children[1] == "or" else all
        return lambda position, is_last: joins(test(position, is_last) for test in tests) != (tree.data == "call")
    raise refuse("position() or last() other than in comparisons of position(), joined with one another,")


def as_position(tree: Any) -> Position:
    bounds: list[float] = [0]
    is_bare = tree.data != "all" and tree.data != "logic" and tree.data != "comparison" and _function(tree) != "not"
    keeps = _against("=", tree, bounds) if is_bare else _test(tree, bounds)
    return Position(keeps, math.floor(min(max(bounds), 2**62)) + 1)
