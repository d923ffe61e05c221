"""Reductions over the states of the leaves, which are the values of one attribute.

A job numbers the states, and `node.state(slot)` gives a leaf's number, or -1 if it has none.
"""

from collections.abc import Callable, Mapping
from operator import add
from typing import Any

import numpy as np

from homs.algebra import Context, Homomorphism

MOST_FOR_CONTEXTS = 64  # states; a context of parsimony holds their square
UNKNOWN = "?"
_CODES = {"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT"}
_CODES |= {"M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"} | dict.fromkeys(["N", "-", "NA", UNKNOWN], "ACGT")
#: The bases that each of IUPAC's codes allows, as bits.
BASES = {code: sum(1 << "ACGT".index(base) for base in bases) for code, bases in _CODES.items()}


def _state_in(slot: int) -> Any:
    return lambda node: node.state(slot)


def count_by(states: Mapping[str, int], slot: int = 0) -> Homomorphism:
    """The answer has a count for each state."""

    def leaf(state: float) -> Any:
        counts = np.zeros(len(states))
        if 0 <= state < len(counts):
            counts[int(state)] = 1
        return counts

    return Homomorphism(
        label=_state_in(slot),
        leaf=leaf,
        node=lambda a, below: below,
        merge=add,
        unit=np.zeros(len(states), np.int64),
        context=Context(lift=lambda a, before, after: before + after, compose=add, apply=add),
    )


def _tree(changes: float, costs: Any) -> tuple[float, Any]:
    """A tree whose root is best in another state than its parent's costs one change more."""
    least = np.inf
    for cost in costs:
        least = cost if cost < least else least
    return changes + least, np.minimum(costs - least, 1.0)


def _lift(a: Any, before: Any, after: Any) -> Any:
    costs = before[0] + after[0] + before[1] + after[1]
    matrix = np.empty((len(costs), len(costs)))
    for parent, hole in np.ndindex(matrix.shape):
        matrix[parent, hole] = costs[hole] + (parent != hole)
    return matrix


def _compose(outer: Any, inner: Any) -> Any:
    matrix = np.full(outer.shape, np.inf)
    for parent, between, hole in np.ndindex((len(outer), len(outer), len(outer))):
        matrix[parent, hole] = min(matrix[parent, hole], outer[parent, between] + inner[between, hole])
    return matrix


def _apply(matrix: Any, tree: Any) -> tuple[float, Any]:
    costs = np.full(len(matrix), np.inf)
    for parent, hole in np.ndindex(matrix.shape):
        costs[parent] = min(costs[parent], matrix[parent, hole] + tree[1][hole])
    return _tree(tree[0], costs)


def _fewest_changes(leaf: Callable[[float], Any], count: int, slot: int) -> Homomorphism:
    """A value is the changes within some trees, and for each state of their parent, how many then need one more.

    A context is a matrix over MIN_PLUS, from the state of the hole's parent to that of the whole's.
    """
    return Homomorphism(
        label=_state_in(slot),
        leaf=leaf,
        node=lambda a, below: _tree(below[0], below[1]),
        merge=lambda x, y: (x[0] + y[0], x[1] + y[1]),
        unit=(0, np.zeros(count)),
        finish=lambda x: x[0],
        context=Context(_lift, _compose, _apply) if count <= MOST_FOR_CONTEXTS else None,
    )


def parsimony(states: Mapping[str, int], slot: int = 0) -> Homomorphism:
    """If UNKNOWN is among the states, it must have the last number."""
    known = {state: number for state, number in states.items() if state != UNKNOWN}

    def leaf(state: float) -> tuple[float, Any]:
        is_known = 0 <= state < len(known)
        costs = np.full(max(len(known), 1), 1.0 if is_known else 0.0)
        costs[int(state) if is_known else 0] = 0
        return 0, costs

    return _fewest_changes(leaf, max(len(known), 1), slot)


def dna_parsimony(slot: int = 0) -> Homomorphism:
    """A leaf's state is a set of bases, as in BASES."""

    def leaf(bases: float) -> tuple[float, Any]:
        costs = np.empty(4)
        for base in range(4):
            costs[base] = 1 - ((int(bases) or -1) >> base & 1)
        return 0, costs

    return _fewest_changes(leaf, 4, slot)
