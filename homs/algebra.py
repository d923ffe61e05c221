"""Tree homomorphisms and their contexts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


class Node(Protocol):
    """What a `label` function may read."""

    @property
    def value(self) -> Any:
        """The node's number, or 0 if it has none."""

    @property
    def name(self) -> str:
        """The element's name, the Newick label or the JSON key; empty if there is none."""

    @property
    def marked(self) -> bool:
        """Whether the tips that were given name it."""

    def attribute(self, name: str) -> str:
        """An XML attribute, a Newick annotation or a cell of the table that was given; empty if it is missing."""

    def number(self, name: str) -> Any:
        """The same as a number; 0 if it is missing."""


@dataclass(frozen=True)
class Context:
    """A fixed-size form of `x -> node(a, merge(before, x, after))`: a tree with a hole.

    `lift(a, before, after)` makes one, `compose(outer, inner)` joins two, and
    `apply(context, x)` fills the hole, which is never empty.
    """

    lift: Callable[[Any, Any, Any], Any]
    compose: Callable[[Any, Any], Any]
    apply: Callable[[Any, Any], Any]


def itself(value: Any) -> Any:
    return value


def own_value(node: Node) -> Any:
    return node.value


def nothing(node: Node) -> int:
    """Label a node without reading it, which spares the scanner the parsing of numbers."""
    return 0


@dataclass(frozen=True, kw_only=True)
class Homomorphism:
    """`h(Leaf a) = leaf(a)` and `h(Node a ts) = node(a, merge(h(t1), ..., h(tn)))`.

    `merge` must be associative with the unit `unit`, and need not commute. `label` reads `a`
    from a node, and `finish` turns the last value into the answer. Values are numbers, NumPy arrays
    of fixed shape, or tuples of these, and are compiled as float64; `exact=True` runs on Python's own objects instead.
    """

    leaf: Callable[[Any], Any]
    node: Callable[[Any, Any], Any]
    merge: Callable[[Any, Any], Any]
    unit: Any
    label: Callable[[Node], Any] = own_value
    finish: Callable[[Any], Any] | None = None
    context: Context | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        for name in ("leaf", "node", "merge", "label"):
            if not callable(getattr(self, name)):
                raise TypeError(f"{name} must be a function, not {getattr(self, name)!r}")
        if self.context is not None and not isinstance(self.context, Context):
            raise TypeError(f"context must be a Context(lift, compose, apply), not {self.context!r}")


@dataclass(frozen=True, kw_only=True)
class Downward:
    """A value for each node: a root's is its label, and a child's is `step(parent's value, label)`.

    `step` must be associative, so labels and values are of one kind. The rest is as in `Homomorphism`.
    """

    step: Callable[[Any, Any], Any]
    label: Callable[[Node], Any] = own_value
    finish: Callable[[Any], Any] | None = None
    exact: bool = False
