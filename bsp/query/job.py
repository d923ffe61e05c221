"""A query as a job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bsp.errors import UsageError
from bsp.formats.sources import Source
from bsp.reduction import Reduction
from bsp.rows.output import Destination
from homs.query.form import QueryError
from homs.query.tables import Tables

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
        from homs.query.xpath import read_xpath

        try:
            return lanes_of(read_xpath(self.expression, self.columns, self.aggregate), self.namespaces)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        from bsp.query.extraction import Extraction
        from bsp.query.reduction import Query

        wanted = {"xpath": "xml", "jsonpath": "json"}[self.language]
        if other := next((source for source in sources if source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")
        lanes, destination = self._lanes(), self.destination
        if not self.columns and not destination.is_table:
            destination = replace(destination, kind="lines")
        elif lanes[0].query.selects is not None:
            destination = destination.for_table()
        reduction = Query(lanes[0]) if lanes[0].query.selects is None else Extraction(lanes, destination)
        reduction.name = self.expression
        reduction.identity = self.language, self.expression, dict(self.columns), self.aggregate, dict(self.namespaces)
        return reduction
