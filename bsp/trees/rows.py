"""A row for each node."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bsp.errors import UsageError
from bsp.steps.giving import give_rows
from bsp.trees.columns import functions
from bsp.trees.columns.column import IS_LEAF, IS_ROOT, Column, Computed
from bsp.trees.columns.forest import Forest, Plan, View
from bsp.trees.columns.job import ForestJob, Reading
from bsp.trees.columns.scope import Scope

NODES = {"all": None, "leaves": IS_LEAF, "roots": IS_ROOT}
BATCH_ROWS = 1 << 17


def _batches(host: Any, task: tuple[Plan, int, tuple[Sequence[Column], Column | None]]) -> Iterator[list[Any]]:
    view, (columns, condition) = View(host, *task[:2]), task[2]
    arrays = [view[column] if condition is None else view[column].filter(view[condition]) for column in columns]
    for first in range(0, len(arrays[0]), BATCH_ROWS):
        yield [array[first : first + BATCH_ROWS] for array in arrays]


@dataclass(frozen=True, kw_only=True)
class PerNodeJob(ForestJob):
    nodes: str = "all"
    where: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.destination.for_table()
        if self.nodes not in NODES:
            raise UsageError(f"unknown choice of nodes {self.nodes!r}; choose from {', '.join(NODES)}")

    def _condition(self, scope: Scope) -> Column | None:
        chosen, passed = NODES[self.nodes], None if self.where is None else scope.condition(self.where)
        return Computed(functions.logic, chosen, passed, settings=("and",)) if chosen and passed else chosen or passed

    def _columns(self, scope: Scope, named: Mapping[str, Column]) -> dict[str, Column]:
        columns = {"node": scope.own["node"], "parent": scope.own["parent"], "name": scope.fact("name")}
        is_delimited = self.destination.for_table().kind in ("csv", "tsv") and not self.destination.sql
        for name, column in named.items():
            # A spreadsheet takes `@` for the start of a formula.
            is_bare = is_delimited and name.startswith("@") and name[1:] not in (*columns, *named)
            is_void = column.type == pa.null()
            columns[name[1:] if is_bare else name] = Computed(functions.text, column) if is_void else column
        return columns

    def needed(self, scope: Scope, named: Mapping[str, Column]) -> Iterable[Column]:
        return filter(None, [*self._columns(scope, named).values(), self._condition(scope)])

    def __call__(self, sources: Any) -> Reading:
        reading = super().__call__(sources)
        reading.destination = self.destination.for_table()
        return reading

    def give(self, reading: Reading, forest: Forest, scope: Scope, named: Mapping[str, Column]) -> Any:
        columns = self._columns(scope, named)
        forest.settle(self.needed(scope, named))
        tasks = forest.tasks((list(columns.values()), self._condition(scope)))
        return give_rows(reading, _batches, {name: each.type for name, each in columns.items()}, tasks, forest.visit)
