"""A query that gives one value. Each function of a path is gathered record by record, and the root does the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bsp.base.answers import plain_number
from bsp.native.structs import Array
from bsp.queries.cells import check_length, single_number
from bsp.queries.engine.batch import WORDS, Batch
from bsp.queries.engine.chunks import Gathering, Setting
from bsp.queries.engine.expressions import Evaluator, Focus, Many
from bsp.queries.engine.sites import TOTALS
from bsp.queries.engine.texts import Texts, totals_of
from bsp.queries.language.form import COMPUTED, Call, Column, Nodes
from bsp.steps.reduction import Forest


class Gathered(NamedTuple):
    """What is kept of some nodes: a total and its remainder, the first one's string, or all their strings."""

    nodes: int
    kept: Any


def _readings(expression: Any) -> list[Call]:
    if not isinstance(expression, Call):
        return []
    is_reading = bool(expression.arguments) and isinstance(expression.arguments[0], Nodes)
    return [expression] if is_reading else [each for argument in expression.arguments for each in _readings(argument)]


def _substituted(expression: Any, values: dict[Call, Any]) -> Any:
    if not isinstance(expression, Call) or expression in values:
        return values.get(expression, expression)
    return Call(expression.function, *(_substituted(argument, values) for argument in expression.arguments))


def _total(kind: str, numbers: Array, remainders: Array) -> tuple[Array, Array]:
    return totals_of(kind, np.zeros(len(numbers), np.int64), 1, numbers, remainders)


def _gathered(kind: str, batch: Batch, nodes: Array) -> Gathered:
    is_merged = bool(len(batch.table.tally.needs))
    count = int(batch.weights(nodes).sum()) if is_merged else len(nodes)
    if kind in TOTALS:
        return Gathered(count, _total(kind, *batch.numbers(kind, nodes)))
    if kind in ("count", "exists"):
        return Gathered(count, None)
    if kind not in WORDS:
        return Gathered(count, Texts.chained([batch.texts(nodes)]))
    first = nodes[[batch.order_of(nodes).argmin()]] if is_merged and count else nodes[:1]
    return Gathered(count, Texts.chained([batch.texts(first, WORDS[kind])]))


def _merged(kind: str, parts: Sequence[Gathered]) -> Gathered:
    count, kept = sum(part.nodes for part in parts), [part.kept for part in parts if part.nodes]
    if kind in TOTALS:
        return Gathered(
            count, _total(kind, *map(np.concatenate, zip((np.empty(0), np.empty(0, np.int64)), *kept, strict=True)))
        )
    if kind in ("count", "exists"):
        return Gathered(count, None)
    if kind in WORDS:
        return Gathered(count, kept[0] if kept else Texts.repeating("", 1))
    check_length(sum(strings.length for strings in kept))
    return Gathered(count, Texts.chained(kept))


def _as_value(reading: Call, gathered: Gathered) -> Any:
    (count, kept), kind = gathered, reading.function
    if kind in ("count", "exists", "sum"):
        return kept[0] if kind == "sum" else np.array([float(count) if kind == "count" else count > 0])
    if kind in WORDS:
        return kept
    owners = np.zeros(count, np.int64)
    if kind == "join":
        return Texts.of_bounds(*kept.joined(owners, 1, reading.arguments[1]))
    return Many(owners, kept if kind == "texts" else kept.numbers()[0])


class SingleValue(Gathering):
    def __init__(self, setting: Setting) -> None:
        [query] = setting.queries.values()
        self._column = column = query.columns["value"]
        whole = column.expression if column.kind in COMPUTED else Call(column.kind, Nodes(column.paths))
        self._readings = {str(number): each for number, each in enumerate(dict.fromkeys(_readings(whole)))}
        parts = {
            name: replace(query, columns={"value": Column(reading.function, reading.arguments[0].paths)})
            for name, reading in self._readings.items()
        }
        super().__init__(setting._replace(queries=parts))
        self.warnings |= query.warnings

    def merged(self, parts: Sequence[dict[str, Gathered]]) -> dict[str, Gathered]:
        return {
            name: _merged(reading.function, [part[name] for part in parts]) for name, reading in self._readings.items()
        }

    def gather(self, batch: Batch) -> dict[str, Gathered]:
        queries = self.plan.queries.items()
        return {name: _gathered(each.columns["value"].kind, batch, batch.selected(each)) for name, each in queries}

    def answer(self, forest: Forest) -> Any:
        gathered, kind = self.merged([result for _, result in self.inputs]), self._column.kind
        if kind == "count":
            return gathered["0"].nodes
        if kind in TOTALS:
            count, ([number], [remainder]) = gathered["0"]
            return single_number(float(number), int(remainder), count > 0, self.plan.format == "json", self.warnings)
        values = {reading: _as_value(reading, gathered[name]) for name, reading in self._readings.items()}
        value = Evaluator(self.manner.sets).value(
            _substituted(self._column.expression, values), Focus(np.zeros(1, np.int64))
        )
        return (
            value.string(0)
            if kind == "text"
            else bool(value[0])
            if kind == "boolean"
            else plain_number(float(value[0]))
        )
