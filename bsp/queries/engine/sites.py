"""What a plan's sites ask of the nodes below one that is still open, as masks with a bit for each site."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from bsp.native.structs import Array, Ints, Struct
from bsp.queries.engine.table import state_of
from bsp.queries.language.form import (
    COMPARISONS,
    DOWNWARD,
    LAST,
    POSITION,
    Call,
    Column,
    Nodes,
    Path,
    Step,
    found_in,
    is_positional,
    mentions,
)
from bsp.queries.language.plan import Plan

MOST_SITES = 62
TOTALS = ("sum", "min", "max")
READS_EACH = ("texts", "numbers", "join")  # so that no node can stand for another


def can_condense(plan: Plan) -> bool:
    """Whether a node that has closed can be judged from what lies within it, and from its place among its siblings."""
    return len(plan.sites) <= MOST_SITES and all(
        step.axis == "child" or (step.axis in DOWNWARD and not is_positional(*step.predicates))
        for step in found_in(plan.queries, Step)
    )


def _distance(bound: Any) -> float:
    """Return how far from an end of the list a position lies."""
    match bound:
        case float():
            return 0 if math.isnan(bound) else abs(bound)
        case Call("+" | "-", (end, float() as offset)) if end == LAST:
            return abs(offset)
    return 0 if bound == LAST else math.inf


def _reach(test: Any) -> float:
    """Return how near an end of the list a position must be to change the outcome of a test."""
    match test:
        case _ if not is_positional(test):
            return 0
        case Call("and" | "or" | "not", operands):
            return max(map(_reach, operands))
        case Call("slice", (_, _, start, stop, 1.0)):
            return max(_distance(start), _distance(stop))
        case Call(comparison, (left, right)) if comparison in COMPARISONS and POSITION in (left, right):
            return _distance(right if left == POSITION else left)
    return math.inf


def reach_of(step: Step) -> float:
    """So many siblings at each end must wait for their parent to close. The margin allows for two that are open."""
    first, *others = (test for test in step.predicates if is_positional(test))
    return math.inf if others else _reach(first) + 3


def counts_from_start(test: Any) -> bool:
    """Whether a test is of the position alone, and no later sibling can change its outcome."""
    match test:
        case Call("slice", (_, _, *bounds)):
            return not any(bound < 0 for bound in bounds)
        case Call("and" | "or" | "not", operands):
            return all(map(counts_from_start, operands))
    return is_positional(test) and not mentions(test, LAST) and not any(found_in(test, Nodes))


def _mask(sites: Iterable[int]) -> int:
    return sum({1 << site for site in sites})


class Sites(Struct):
    """With `merges`, closed nodes that the query cannot tell apart become one."""

    onward: Ints  # by site
    of_states: Ints
    roots: int  # which begin a selection
    tests: int  # which begin a path in a predicate
    selves: int  # by axis
    children: int
    descendants: int
    merges: int

    def __init__(self, plan: Plan, states_at: list[list[int]], states: int, gives_rows: bool) -> None:
        self.steps = steps = {step.site: step for step in found_in(plan.queries, Step)}
        super().__init__(onward=np.array([_mask(set(site.onward) & steps.keys()) for site in plan.sites]))
        self.of_states = np.zeros(states, np.int64)
        for site in steps:
            self.of_states[states_at[site]] |= 1 << site
        selections = [path for query in plan.queries.values() for path in query.selects or ()]
        predicates = tuple(step.predicates for step in steps.values())
        self.roots, self.selected = (_mask(path[end].site for path in selections) for end in (0, -1))
        self.tests = _mask(path[0].site for nodes in found_in(predicates, Nodes) for path in nodes.paths)
        self.selves, self.children, self.descendants = (
            _mask(site for site, step in steps.items() if word in step.axis) for word in ("self", "child", "descendant")
        )
        tested = [step for path in selections for step in path if not all(map(counts_from_start, step.predicates))]
        self._doubtful = _mask(step.site for step in tested)
        self._counts_from_end = any(
            is_positional(test) and not counts_from_start(test) for step in tested for test in step.predicates
        )
        readings: list[tuple[str, Iterable[Path]]] = [
            (call.function, call.arguments[0].paths)
            for call in found_in(plan.queries, Call)
            if call.arguments and isinstance(call.arguments[0], Nodes)
        ]
        for query in plan.queries.values():
            columns = found_in(query.columns, Column)
            readings += [(each.kind, each.paths if gives_rows else query.selects or ()) for each in columns]
        self.totalled = {
            kind: _mask(path[-1].site for each, paths in readings if each == kind for path in paths) for kind in TOTALS
        }
        wordy = (paths for kind, paths in readings if kind not in (*TOTALS, "count", "exists"))
        self.read = -1 if gives_rows else _mask(path[-1].site for paths in wordy for path in paths)
        self.merges = not gives_rows and not any(kind in READS_EACH for kind, _ in readings)

    def is_in_doubt(self, open_moves: Array) -> bool:
        """Tell whether what follows within some open nodes can change which of the earlier nodes are selected."""
        return self._counts_from_end or bool((self.of_states[state_of(open_moves)] & self._doubtful).any())
