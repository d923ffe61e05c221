"""A chunk's rows as they wait on disk: its blocks in order, and a tail for what outlasts a block."""

from typing import Any, NamedTuple

from bsp.native.structs import Array
from bsp.steps.reduction import Slope


class Facts(NamedTuple):
    """What is learnt of some nodes when they close."""

    nodes: Array
    upward: Array
    labels: Array  # for the way down
    names: Any  # an Arrow array, if the format names a node at its close


class Block(NamedTuple):
    levels: Array
    upward: Array  # with gaps for the nodes that close in a later block
    labels: Array
    names: Any


class Tail(NamedTuple):
    closes: Slope
    opens: Slope
    close_names: Any
    open_nodes: Array
    late: list[Facts]


class Span(NamedTuple):
    """The nodes of a mating pair, outermost first."""

    facts: Facts
    downward: Array  # as if the outermost were a root
