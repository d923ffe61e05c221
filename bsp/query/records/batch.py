"""Evaluate a plan on a table of whole records, a step at a time for all its nodes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bsp.formats.json.escapes import QUOTE
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.query.cells import VALUE_LIMIT
from bsp.query.records import texts
from bsp.query.records.relations import Relation, follow, in_order, nodes_by_state
from bsp.query.records.table import (
    BEGIN,
    FIRST_BYTE_SHIFT,
    HEAD_BEGIN,
    MARKUP_BEGIN,
    NAME_BEGIN,
    NO_NODE,
    PARENT,
    STATE,
    Table,
)
from bsp.query.records.texts import EQUAL, Texts, totals_of
from bsp.query.sets import ValueSet
from homs.query.form import (
    ANY_NODE,
    COMPARISONS,
    Check,
    Condition,
    First,
    Logic,
    Paths,
    Position,
    Query,
    Step,
    to_number,
)
from homs.query.tables import outcomes

# Nested nodes share descendants, so a step can find far more than the table holds. Past these, it overflows.
FEW_PAIRS, MOST_PAIRS, FEW_BYTES = 1 << 16, 1 << 26, 1 << 24


def firsts_of(found: Relation, count: int) -> Array:
    if len(found.owners) == count and (found.owners[1:] != found.owners[:-1]).all():
        return found.nodes
    firsts = np.full(count, NO_NODE)
    firsts[found.owners[::-1]] = found.nodes[::-1]
    return firsts


class Batch:
    def __init__(self, table: Table, sharing: int, sets: Mapping[str, ValueSet]) -> None:
        self.format, self._table, self._words, self._sets = table.guide.automaton.plan.format, table, table.words, sets
        self._sorted, self._ends = nodes_by_state(table)
        self._most_pairs = min(FEW_PAIRS + sharing * len(self._sorted), MOST_PAIRS)
        self._most_bytes = min(FEW_BYTES + sharing * table.size, VALUE_LIMIT)
        self._at_site: dict[int, Array] = {}

    @cached_property
    def _text(self) -> tuple[Array, Array]:
        """Return the table's buffers as one, and where each starts."""
        buffers = self._table.text, self._table.leaves, self._table.markup
        bases = np.cumsum([0, buffers[0].size, buffers[1].size])
        if not buffers[1].size + buffers[2].size:
            return buffers[0].items, bases
        return np.concatenate([*(each.items[: each.size] for each in buffers), np.zeros(LANES, np.uint8)]), bases

    def texts(self, nodes: Array, word: int = BEGIN) -> Texts:
        strings = Texts.of_nodes(*self._text, self._words, nodes, word)
        strings.is_json = self.format == "json"
        self.check_size(strings.length)
        return strings

    def check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise OverflowError

    def word(self, nodes: Array, word: int) -> Array:
        """Return one of each node's words, or -1 for NO_NODE."""
        return np.where(nodes == NO_NODE, -1, self._words[np.maximum(nodes, 0) + word])

    def first_bytes(self, nodes: Array) -> Array:
        return self.word(nodes, STATE) >> FIRST_BYTE_SHIFT

    def open_places(self) -> Array:
        """Return the offsets of some nodes, among which are all that are still open."""
        return self._table.places[: self._table.parent_level + 1]

    def _candidates(self, step: Step) -> Array:
        """Return the nodes that pass a step's tests, whatever their context."""
        if step.site not in self._at_site:
            self._at_site[step.site] = self._passing(step)
        return self._at_site[step.site]

    def _passing(self, step: Step) -> Array:
        states, ends = self._table.guide.states_at[step.site], self._ends
        parts = [self._sorted[ends[state - 1] : ends[state]] for state in states if ends[state] > ends[state - 1]]
        nodes = parts[0] if len(parts) == 1 else np.sort(np.concatenate([self._sorted[:0], *parts]), kind="stable")
        for condition in step.conditions:
            nodes = nodes[self.holds(condition, nodes)]
        return nodes[self._are_placed(step.position, nodes)] if step.position and len(nodes) else nodes

    def _are_placed(self, position: Position, nodes: Array) -> Array:
        places, is_last = self.places(self._words[nodes + PARENT])
        settles, period = position.settles, position.period
        asked = 2 * np.where(places < settles, places, settles + (places - settles) % period) + is_last
        distinct, inverse = np.unique(asked, return_inverse=True)
        return np.array([position.keeps(each >> 1, bool(each & 1)) for each in distinct.tolist()])[inverse]

    @staticmethod
    def places(parents: Array) -> tuple[Array, Array]:
        """Number some nodes from 1 under each parent, and tell which are the last."""
        order = np.argsort(parents, kind="stable")
        starts = np.append(True, np.diff(parents[order]) != 0)[: len(parents)]
        places, is_last, counted = np.empty_like(parents), np.empty(len(parents), bool), np.arange(len(parents))
        places[order], is_last[order] = 1 + counted - np.maximum.accumulate(counted * starts), np.roll(starts, -1)
        return places, is_last

    def _along(self, steps: tuple[Step, ...], found: Relation) -> Relation:
        for step in steps:
            is_same = step.axis == "self" and step.tests == ANY_NODE and not step.conditions
            if not is_same:
                found = follow(self._words, found, step.axis, self._candidates(step), self._most_pairs)
        return found

    @staticmethod
    def _union(parts: list[Relation]) -> Relation:
        none = Relation(*np.empty((2, 0), np.int64))
        return parts[0] if len(parts) == 1 else in_order(*map(np.concatenate, zip(none, *parts, strict=True)))

    def select(self, paths: Paths, contexts: Array) -> Relation:
        owners = np.flatnonzero(contexts != NO_NODE)
        start = Relation(owners, contexts if len(owners) == len(contexts) else contexts[owners])
        return self._union([self._along(path, start) for path in paths])

    def selected(self, query: Query) -> Array:
        """Return the nodes that the query selects."""
        starts = [(self._candidates(path[0]), path[1:]) for path in query.selects or ()]
        return self._union([self._along(rest, Relation(np.zeros_like(nodes), nodes)) for nodes, rest in starts]).nodes

    def holds(self, condition: Condition, nodes: Array) -> Array:
        if isinstance(condition, Logic):
            results = np.full(len(nodes), condition.operator != "or")
            for operand in condition.operands:
                results = (np.logical_or if condition.operator == "or" else np.logical_and)(
                    results, self.holds(operand, nodes)
                )
            return ~results if condition.operator == "not" else results
        if isinstance(condition, Check):
            return self._passes(condition, nodes)
        found = self.select(condition.paths, nodes)
        if isinstance(condition, First):
            return self._passes(condition.check, firsts_of(found, len(nodes)))
        totals = (
            np.bincount(found.owners, minlength=len(nodes))
            if condition.of == "count"
            else self.totals("sum", found, len(nodes))[0]
        )
        return COMPARISONS[condition.comparison](totals, condition.number)

    def totals(self, kind: str, found: Relation, count: int) -> tuple[Array, Array]:
        return totals_of(kind, found.owners, count, *self.texts(found.nodes).numbers())

    def _is_found(self, check: Check, strings: Texts) -> Array:
        if check.operation == "member":
            return self._sets[check.literal].holds(*strings.spans)
        import pyarrow.compute as pc

        from bsp.rows.arrays import from_strings

        bits = pc.match_substring_regex(from_strings(*strings.joined()), check.literal).buffers()[1]
        return np.unpackbits(np.frombuffer(bits, np.uint8), count=len(strings.begins), bitorder="little").view(bool)

    def _passes(self, check: Check, nodes: Array) -> Array:
        strings = self.texts(nodes, BEGIN if check.subject == "text" else NAME_BEGIN)
        if self.format == "json" and check.operation in ("matches", "member"):
            has_text = ~np.isin(self.first_bytes(nodes), list(b"n[{"))
            return has_text & self._is_found(check, strings.transformed(texts.UNQUOTE))
        if self.format == "json":
            return _passes_as_json(check, strings)
        strings = strings.transformed(texts.LOCAL_NAME) if check.subject == "local-name" else strings
        strings = strings.transformed(texts.COLLAPSE) if check.collapses else strings
        if check.operation in ("number", "length"):
            numbers = strings.numbers()[0] if check.operation == "number" else strings.measured(texts.LENGTH)
            return COMPARISONS[check.comparison](numbers, check.literal)
        if check.operation in ("matches", "member"):
            return self._is_found(check, strings)
        if check.operation == "contains":
            return strings.measured(texts.CONTAINS, check.literal) != 0
        orders = strings.measured(texts.ORDER if check.operation == "compare" else texts.ORDER_OF_START, check.literal)
        return orders & outcomes(check.comparison) != 0

    def markup(self, nodes: Array) -> Texts:
        """Return two strings for each node, which together are its XML."""
        heads, rests = self.texts(nodes, HEAD_BEGIN), self.texts(nodes, MARKUP_BEGIN)
        both = Texts(
            data=heads.data,
            length=heads.length + rests.length,
            begins=np.column_stack([heads.begins, rests.begins]).ravel(),
        )
        both.ends = np.column_stack([heads.ends, rests.ends]).ravel()
        return both


def _passes_as_json(check: Check, values: Texts) -> Array:
    """A value compares only with a literal of its own type."""
    wanted = outcomes(check.comparison)
    if check.operation == "compare":
        is_string = (values.begins < values.ends) & (values.data[values.begins] == QUOTE)
        return is_string & (values.transformed(texts.UNQUOTE).measured(texts.ORDER, check.literal) & wanted != 0)
    if np.isnan(literal := to_number(check.literal)):
        return values.measured(texts.ORDER, check.literal) & wanted & EQUAL != 0
    numbers = values.numbers()[0]
    holds = COMPARISONS[check.comparison](numbers, literal)
    if abs(literal) >= 2.0**53:
        holds = np.where(
            numbers == literal, values.measured(texts.ORDER_OF_INTEGER, check.literal) & wanted != 0, holds
        )
    return holds
