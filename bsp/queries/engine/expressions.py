"""Evaluate an expression for many contexts at once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Error
from bsp.formats.sets import ValueSet
from bsp.native.structs import Array
from bsp.queries.engine.functions import applied, of_text
from bsp.queries.engine.json_values import Values
from bsp.queries.engine.ranges import Ranges
from bsp.queries.engine.texts import Texts
from bsp.queries.language.form import LAST, POSITION, Call, Nodes

# Pairs of nodes beyond one for each node: those that are listed at once, and in all for one table.
MOST_PAIRS, JOIN_LIMIT = 1 << 22, 500_000_000
PAST_JOIN_LIMIT = (
    f"this query relates so many nodes with one another that it passes the limit of {JOIN_LIMIT:,} pairs; "
    "write the two sides as tables, and join them with --sql"
)


class Focus(NamedTuple):
    """Context nodes, and in a predicate that asks for them, their positions and the sizes of their lists."""

    nodes: Array
    positions: Array | None = None
    sizes: Array | None = None

    def taken(self, rows: Any) -> "Focus":
        return Focus(*(part if part is None else part[rows] for part in self))  # type: ignore[arg-type]


class Many(NamedTuple):
    """The strings or the numbers of all the nodes that a path selects from each context."""

    owners: Array
    values: Any


class Evaluator:
    """By itself it knows no nodes. A step that would hold too much at once raises OverflowError."""

    def __init__(self, sets: Mapping[str, ValueSet]) -> None:
        self._sets, self._pairs_left = sets, JOIN_LIMIT

    def read(self, function: str, nodes: Nodes, contexts: Array, *more: Any) -> Any:
        """Return a function of what some paths select."""
        raise NotImplementedError

    def listed(self, ranges: Ranges) -> tuple[Array, Array]:
        extra = max(int(ranges.sizes.sum()) - ranges.pool_size - len(ranges.starts), 0)
        if extra > self._pairs_left:
            raise Error(PAST_JOIN_LIMIT)
        if extra > MOST_PAIRS:
            raise OverflowError
        self._pairs_left -= extra
        return ranges.listed()

    def holds(self, predicate: Any, focus: Focus) -> Array:
        count = len(focus.nodes)
        try:
            return self.value(predicate, focus) if count else np.zeros(0, bool)
        except OverflowError:
            if count == 1:
                raise
        halves = slice(count // 2), slice(count // 2, None)
        return np.concatenate([self.holds(predicate, focus.taken(half)) for half in halves])

    def _connected(self, call: Call, focus: Focus) -> Array:
        """Each operand of `and` or `or` sees only the contexts that are still undecided."""
        undecided = call.function == "and"
        results = (
            self.value(call.arguments[0], focus).copy() if call.arguments else np.full(len(focus.nodes), undecided)
        )
        for operand in call.arguments[1:]:
            if len(rows := np.flatnonzero(results == undecided)):
                results[rows] = self.value(operand, focus.taken(rows))
        return results

    def _any_pair(self, comparison: str, left: Any, right: Any, count: int) -> Array:
        left, right = (side if isinstance(side, Many) else Many(np.arange(count), side) for side in (left, right))
        theirs = Ranges.of_owners(right.owners, right.owners, count)
        pairs = theirs._replace(starts=theirs.starts[left.owners], stops=theirs.stops[left.owners])
        results, pending = np.zeros(count, bool), [np.arange(len(left.owners))]
        while pending:
            ours = pending.pop()
            try:
                rows, indices = self.listed(pairs._replace(starts=pairs.starts[ours], stops=pairs.stops[ours]))
            except OverflowError:
                pending += np.array_split(ours, 2)
            else:
                results[
                    left.owners[ours[rows[applied(comparison, left.values[ours[rows]], right.values[indices])]]]
                ] = True
        return results

    def value(self, expression: Any, focus: Focus) -> Any:
        """There must be some contexts."""
        count = len(focus.nodes)
        match expression:
            case str():
                return Texts.repeating(expression, count)
            case float():
                return np.full(count, expression)
            case Call("and" | "or"):
                return self._connected(expression, focus)
            case Call() if expression in (POSITION, LAST):
                return np.asarray(focus.positions if expression == POSITION else focus.sizes, np.float64)
            case Call("json", (literal,)):
                return Values.repeating(literal, count)
            case Call("member", (subject, name)):
                return of_text(lambda strings: self._sets[name].holds(*strings.spans), self.value(subject, focus))
            case Call(function, (Nodes() as nodes, *more)):
                return self.read(function, nodes, focus.nodes, *more)
            case Call(function, arguments):
                values = [self.value(argument, focus) for argument in arguments]
                if any(isinstance(value, Many) for value in values):
                    return self._any_pair(function, values[0], values[1], count)
                return applied(function, *values)
        return expression  # a value already
