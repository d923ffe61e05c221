"""The best sets of nodes, and the longest path, as programmes over a semiring."""

from collections.abc import Callable
from typing import Any

from homs.semiring import MAX_PLUS, MIN_PLUS, programme


def value(a: Any) -> Any:
    return a


def latest_of(*states: str) -> dict[str, Any]:
    """States of which a forest has the latest that any of its trees has."""
    return {"states": states, "siblings": lambda x, y: max(x, y, key=states.index)}


def apart(joined: dict[tuple[str, str], str]) -> Callable[[str, str], str | None]:
    """Beside an empty forest anything may stand, and otherwise only the listed pairs."""
    return lambda x, y: y if x == "empty" else x if y == "empty" else joined.get((x, y))


independent_set = programme(
    MAX_PLUS,
    **latest_of("out", "in"),
    moves=[("out", "in", value), ("out", "out"), ("in", "out")],
)

vertex_cover = programme(
    MIN_PLUS,
    **latest_of("in", "out"),
    moves=[("in", "in", value), ("out", "in", value), ("in", "out")],
)

dominating_set = programme(
    MIN_PLUS,
    **latest_of("covered", "in", "needs parent"),
    moves=[
        *((below, "in", value) for below in ("covered", "in", "needs parent")),
        ("in", "covered"),
        ("covered", "needs parent"),
    ],
    accept=["covered", "in"],
)

# A set is open while it still has to take in the parent.
max_subtree = programme(
    MAX_PLUS,
    states=["empty", "open", "closed"],
    siblings=apart({("open", "open"): "open"}),
    moves=[
        *((below, state, value) for below in ("empty", "open") for state in ("open", "closed")),
        ("empty", "empty"),
        ("closed", "closed"),
    ],
    accept=["closed"],
)

# One end of the path climbs, or both do, until they meet.
diameter = programme(
    MAX_PLUS,
    states=["empty", "one", "both", "met"],
    siblings=apart({("one", "one"): "both"}),
    moves=[
        *((below, "met") for below in ("empty", "one", "both", "met")),
        ("empty", "empty"),
        ("empty", "one", value),
        ("one", "one", value),
    ],
    accept=["met"],
)
