"""A query as a job."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bsp.errors import UsageError
from bsp.inputs.sources import Source
from bsp.rows.destination import Destination
from bsp.steps.reduction import Reduction
from homs.query.form import QueryError
from homs.query.tables import Tables

READERS = {"xpath": "homs.query.xpath.read:read_xpath", "jsonpath": "homs.query.jsonpath:read_jsonpath"}
AGGREGATES = ("count", "sum", "min", "max")


@dataclass(frozen=True)
class QueryJob:
    language: str
    expression: str
    columns: Mapping[str, str] = field(default_factory=dict)
    aggregate: str | None = None
    namespaces: Mapping[str, str] = field(default_factory=dict)
    destination: Destination = field(default_factory=Destination)

    def __post_init__(self) -> None:
        if self.aggregate not in (None, *AGGREGATES):
            raise UsageError(f"unknown aggregate {self.aggregate!r}; choose from {', '.join(AGGREGATES)}")
        if self.aggregate and self.columns:
            raise UsageError("an aggregate gives one number, so it takes no columns")
        if self._lanes()[0].query.selects is None and self.destination.path:
            raise UsageError("this query gives one value, and an output file is for rows")

    def _lanes(self) -> list[Tables]:
        from bsp.query.extraction import lanes_of

        read = pkgutil.resolve_name(READERS[self.language])
        try:
            return lanes_of(read(self.expression, self.columns, self.aggregate), self.namespaces)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        from bsp.query.reduction import QueryReduction

        lanes = self._lanes()
        wanted = lanes[0].query.format
        if other := next((source for source in sources if source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")
        reduction = QueryReduction(lanes[0]) if lanes[0].query.selects is None else self._extraction(lanes)
        reduction.name = self.expression
        reduction.identity = self.language, self.expression, dict(self.columns), self.aggregate, dict(self.namespaces)
        return reduction

    def _extraction(self, lanes: list[Tables]) -> Reduction:
        from bsp.query.extraction import Extraction

        is_json, destination = self.language == "jsonpath", self.destination
        is_bare = not self.columns and (not destination.is_table or (is_json and destination.kind == "jsonl"))
        destination = replace(destination, kind="lines") if is_bare else destination.for_table()
        if not is_json:
            return Extraction(lanes, destination)
        from bsp.query.json_extraction import JsonExtraction

        return JsonExtraction(lanes, destination)
