"""Follow a plan's paths through a table of whole records, a step at a time for all its nodes."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from bsp.errors import Misguessed
from bsp.formats.sets import ValueSet
from bsp.native.structs import Array
from bsp.queries.engine.expressions import Evaluator, Focus
from bsp.queries.engine.ranges import (
    Ranges,
    Relation,
    ancestor_ranges,
    nodes_by_state,
    places_in_runs,
    ranges_along,
    unshared_ancestors,
)
from bsp.queries.engine.table import FIRST_BYTE_SHIFT, NO_NODE, OF_ATTRIBUTE, PARENT, PLACE, STATE, Table, state_of
from bsp.queries.engine.tally import JUDGED, OPEN
from bsp.queries.language.form import (
    ANCESTORS,
    ANY_NODE,
    MIRRORED,
    POSITION,
    SIBLINGS,
    Call,
    Nodes,
    Path,
    Paths,
    Query,
    Step,
    conjuncts,
    found_in,
    is_positional,
    mentions,
)

BACKWARD = ("preceding-sibling", *ANCESTORS)


def places_under(parents: Array) -> tuple[Array, Array]:
    """Number some nodes from 1 under each parent, and tell how many that parent has."""
    if (parents[1:] >= parents[:-1]).all():
        return places_in_runs(parents)
    order, (places, sizes) = np.argsort(parents, kind="stable"), np.empty((2, len(parents)), np.int64)
    places[order], sizes[order] = places_in_runs(parents[order])
    return places, sizes


def _bound_of(test: Any) -> tuple[str, Any] | None:
    """Return a comparison of the position with what is the same throughout one list, if the test is one."""
    if not (
        isinstance(test, Call) and test.function in MIRRORED and test.function != "!=" and POSITION in test.arguments
    ):
        return None
    left, right = test.arguments
    comparison, bound = (test.function, right) if left == POSITION else (MIRRORED[test.function], left)
    return None if mentions(bound, POSITION) or any(found_in(bound, Nodes)) else (comparison, bound)


def _is_idle(step: Step) -> bool:
    return step.axis == "self" and step.tests == ANY_NODE and not step.predicates


def _own_predicates(step: Step) -> int:
    """Count the predicates that a node passes or fails whatever the context."""
    if step.axis in ("child", "group"):
        return len(step.predicates) * (step.axis == "child")
    return len(list(takewhile(lambda predicate: not is_positional(predicate), step.predicates)))


class Navigator(Evaluator):
    def __init__(self, table: Table, sets: Mapping[str, ValueSet]) -> None:
        super().__init__(sets)
        self.table, self._words, (self._sorted, self._ends) = table, table.words, nodes_by_state(table)
        self._at_site: dict[int, Array] = {}
        #: For each site with a test of position: the nodes that met it, their positions, and the sizes of their lists.
        self.ranked: dict[int, tuple[Array, Array, Array]] = {}

    def tallied(self, nodes: Array, values: Array, otherwise: Any) -> Array:
        """Return what the tally has for each node, if it is old enough to be there."""
        is_old = nodes < len(values) * self.table.width
        if is_old.all():
            return values[nodes // self.table.width]
        found = np.full(len(nodes), otherwise, values.dtype)
        found[is_old] = values[nodes[is_old] // self.table.width]
        return found

    def are_judged(self, nodes: Array) -> Array:
        return self.tallied(nodes, self.table.tally.standings, OPEN) == JUDGED

    def order_of(self, nodes: Array) -> Array:
        """Return keys that sort as the nodes do in the input, which those of a condensed table need not."""
        is_document = state_of(self._words[nodes + STATE]) == self.table.guide.automaton.document
        return np.where(is_document, -1, self._words[nodes + PLACE])

    def weights(self, nodes: Array) -> Array:
        return self.tallied(nodes, self.table.tally.weights, 1)

    def word(self, nodes: Array, word: int) -> Array:
        """Return one of each node's words, or -1 for NO_NODE."""
        return np.where(nodes == NO_NODE, -1, self._words[np.maximum(nodes, 0) + word])

    def first_bytes(self, nodes: Array) -> Array:
        return self.word(nodes, STATE) >> FIRST_BYTE_SHIFT

    def _require_parents(self, nodes: Array) -> None:
        guide = self.table.guide
        if guide.automaton.plan.floor:
            states = state_of(self._words[nodes + STATE])
            if guide.has_lost_parent[states].any():
                raise Misguessed("the query needs a parent that fills the input")

    def _passing(self, step: Step, nodes: Array) -> Array:
        for predicate in step.predicates[: _own_predicates(step)]:
            focus = Focus(nodes)
            if is_positional(predicate):
                self._require_parents(nodes)
                focus = Focus(nodes, *(ranks := places_under(self._words[nodes + PARENT])))
                self.ranked.setdefault(step.site, (nodes, *ranks))
            nodes = nodes[self.holds(predicate, focus)]
        return nodes

    def candidates(self, step: Step) -> Array:
        """Return the nodes that pass a step's tests and its own predicates."""
        if step.site not in self._at_site:
            states, ends = self.table.guide.states_at[step.site], self._ends
            parts = [self._sorted[ends[state - 1] : ends[state]] for state in states if ends[state] > ends[state - 1]]
            nodes = parts[0] if len(parts) == 1 else np.sort(np.concatenate([self._sorted[:0], *parts]), kind="stable")
            if len(self.table.tally.needs):
                is_judged = self.are_judged(nodes)
                passed = nodes[is_judged & (self.tallied(nodes, self.table.tally.needs, 0) >> step.site & 1 != 0)]
                self._at_site[step.site] = np.sort(
                    np.append(passed, self._passing(step, nodes[~is_judged])), kind="stable"
                )
            else:
                self._at_site[step.site] = self._passing(step, nodes)
        return self._at_site[step.site]

    def _with_descendants(self, contexts: Array, candidates: Array) -> Ranges:
        """An attribute is no descendant, though it may be the context itself."""
        is_attribute = self.first_bytes(candidates) == OF_ATTRIBUTE
        others = ranges_along(self._words, "descendant-or-self", contexts, candidates[~is_attribute])
        if not is_attribute.any():
            return others
        own = ranges_along(self._words, "self", contexts, candidates[is_attribute])
        bounds = (np.where(own.sizes, own[side] + others.pool_size, others[side]) for side in (0, 1))  # type: ignore[arg-type,operator]
        return Ranges.within(np.append(candidates[~is_attribute], candidates[is_attribute]), *bounds)

    def _along(self, step: Step, contexts: Array) -> Ranges:
        if step.axis == "group":
            return Ranges.of_owners(*self.select(step.paths, contexts), len(contexts))
        candidates = self.candidates(step)
        if step.axis in ANCESTORS or step.axis == "root":
            return ancestor_ranges(self._words, contexts, candidates, step.axis != "ancestor")
        if step.axis == "descendant-or-self":
            return self._with_descendants(contexts, candidates)
        if step.axis in (*SIBLINGS, "parent"):
            self._require_parents(contexts)
        return ranges_along(self._words, step.axis, contexts, candidates)

    def _narrowed(self, ranges: Ranges, bounds: list[Any], is_backward: bool) -> Ranges:
        sizes = ranges.sizes
        least, most = np.ones(len(sizes)), sizes.astype(np.float64)
        for comparison, expression in bounds:
            bound = self.value(expression, Focus(sizes, None, sizes))
            if comparison in ("=", ">=", ">"):
                least = np.maximum(least, np.floor(bound) + 1 if comparison == ">" else np.ceil(bound))
            if comparison in ("=", "<=", "<"):
                most = np.minimum(most, np.ceil(bound) - 1 if comparison == "<" else np.floor(bound))
        skipped, taken = (np.where(least <= most, each, 0).astype(np.int64) for each in (least - 1, most))
        if is_backward:
            return ranges._replace(starts=ranges.stops - taken, stops=ranges.stops - skipped)
        return ranges._replace(starts=ranges.starts + skipped, stops=ranges.starts + taken)

    def _reach(self, step: Step, contexts: Array) -> Ranges:
        """Return what a step selects from each context. Only a predicate that is no bound needs the pairs listed."""
        ranges, is_backward = self._along(step, contexts), step.axis in BACKWARD
        for predicate in step.predicates[_own_predicates(step) :] if len(contexts) else ():
            if all(bounds := list(map(_bound_of, conjuncts(predicate)))):
                ranges = self._narrowed(ranges, bounds, is_backward)
                continue
            rows, indices = self.listed(ranges)
            positions = ranges.stops[rows] - indices if is_backward else indices - ranges.starts[rows] + 1
            nodes = ranges.at(rows, indices)
            is_kept = self.holds(predicate, Focus(nodes, positions, ranges.sizes[rows]))
            ranges = Ranges.of_owners(rows[is_kept], nodes[is_kept], len(contexts))
        return ranges

    def _children(self, step: Step, found: Relation) -> Relation | None:
        """Take the usual cases without a search: no node has such a child, or each has exactly one."""
        children, parents = self.candidates(step), found.nodes
        if not len(children):
            return Relation(children, children)
        is_each = len(children) == len(parents) and (self._words[children + PARENT] == parents).all()
        return Relation(found.owners, children) if is_each and (parents[1:] > parents[:-1]).all() else None

    def _step(self, step: Step, found: Relation, repeats: bool) -> Relation:
        if step.axis == "child" and (own := self._children(step, found)):
            return own
        ranges, is_single = self._reach(step, found.nodes), found.is_single
        if not (is_single or repeats or step.axis in ("child", "self")):
            if step.axis not in (*ANCESTORS, "root"):
                ranges = ranges.disjoint(found.owners)
            elif _own_predicates(step) == len(step.predicates):
                ranges = unshared_ancestors(ranges, found, step.axis != "ancestor")
        rows, indices = self.listed(ranges)
        reached = Relation(found.owners[rows], ranges.at(rows, indices))
        return reached if is_single else reached.in_order(repeats)

    def _follow(self, path: Path, found: Relation, repeats: bool = False) -> Relation:
        for step in (step for step in path if not _is_idle(step)):
            try:
                found = self._step(step, found, repeats)
            except OverflowError:  # one owner's nodes are few enough, however many ways lead to them
                if repeats or len(found.owners) < 2 or found.owners[0] != found.owners[-1]:
                    raise
                halves = zip(*(np.array_split(part, 2) for part in found), strict=True)
                found = self._union([self._follow((step,), Relation(*half)) for half in halves])
        return found

    @staticmethod
    def _union(parts: list[Relation], repeats: bool = False) -> Relation:
        none = Relation(*np.empty((2, 0), np.int64))
        return (
            parts[0]
            if len(parts) == 1
            else Relation(*map(np.concatenate, zip(none, *parts, strict=True))).in_order(repeats)
        )

    @staticmethod
    def _start(contexts: Array) -> Relation:
        owners = np.flatnonzero(contexts != NO_NODE)
        return Relation(owners, contexts if len(owners) == len(contexts) else contexts[owners])

    def select(self, paths: Paths, contexts: Array, repeats: bool = False) -> Relation:
        """A context may be NO_NODE."""
        return self._union([self._follow(path, self._start(contexts), repeats) for path in paths], repeats)

    def selected(self, query: Query) -> Array:
        """Return the nodes that the query selects."""
        starts = [(self.candidates(path[0]), path[1:]) for path in query.selects or ()]
        return self._union([self._follow(rest, Relation(np.zeros_like(nodes), nodes)) for nodes, rest in starts]).nodes

    def from_above(self, paths: Paths, contexts: Array) -> tuple[Paths, Array, Array] | None:
        """If a path goes on from the parent, return its rest, the distinct parents, and which is whose."""
        if len(paths) != 1 or len(paths[0]) < 2 or paths[0][0].axis not in ("parent", "root"):
            return None
        return (paths[0][1:],), *np.unique(self.firsts((paths[0][:1],), contexts), return_inverse=True)

    def _weighed(self, ranges: Ranges) -> Array:
        """Count the nodes that each range stands for."""
        indices = np.arange(ranges.pool_size)
        before = np.append(0, self.weights(ranges.at(indices, indices)).cumsum())
        return before[ranges.stops] - before[ranges.starts]

    def _summary(self, paths: Paths, contexts: Array, is_count: bool, repeats: bool = False) -> Array:
        if above := self.from_above(paths, contexts):
            return self._summary(*above[:2], is_count, repeats)[above[2]]
        if len(paths) == 1 and all(map(_is_idle, paths[0])):
            return (contexts != NO_NODE).astype(np.int64) if is_count else contexts
        is_merged = bool(len(self.table.tally.needs))
        if len(paths) == 1 and (is_count or not is_merged):
            found = self._follow(paths[0][:-1], self._start(contexts), repeats)
            last = paths[0][-1]
            if last.axis == "child" and (own := self._children(last, found)):
                found = own
            elif len(paths[0]) == 1 or found.is_single:
                ranges = self._reach(last, found.nodes)
                each = self._weighed(ranges) if is_merged else ranges.sizes if is_count else ranges.firsts()
                if len(each) == len(contexts):
                    return each
                results = np.full(len(contexts), 0 if is_count else NO_NODE)
                results[found.owners] = each
                return results
            else:
                found = self._follow((last,), found, repeats)
        else:
            found = self.select(paths, contexts, repeats)
        if is_count:
            weights = self.weights(found.nodes) if is_merged else None
            return np.bincount(found.owners, weights, len(contexts)).astype(np.int64, copy=False)
        if is_merged:  # which leaves the nodes out of order
            order = np.lexsort((self.order_of(found.nodes), found.owners))
            found = Relation(found.owners[order], found.nodes[order])
        return found.firsts(len(contexts))

    def counts(self, paths: Paths, contexts: Array, repeats: bool = False) -> Array:
        return self._summary(paths, contexts, True, repeats)

    def firsts(self, paths: Paths, contexts: Array) -> Array:
        """Return each context's first match, or NO_NODE."""
        return self._summary(paths, contexts, False)
