"""A query as a job. It runs record by record where it can, and else from the bottom up."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bsp.errors import UsageError
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.rows.destination import Destination
from bsp.steps.reduction import Learning, Reduction
from homs.query.form import Query, QueryError

READERS = {"xpath": "homs.query.xpath.read:read_xpath", "jsonpath": "homs.query.jsonpath:read_jsonpath"}
AGGREGATES = ("count", "sum", "min", "max")


@dataclass(frozen=True)
class QueryJob(Learning):
    language: str
    expression: str
    columns: Mapping[str, str] = field(default_factory=dict)
    aggregate: str | None = None
    namespaces: Mapping[str, str] = field(default_factory=dict)
    destination: Destination = field(default_factory=Destination)
    # What it has learned of its input:
    has_given_up: bool = False  # on records, as too large or too deep
    kinds: Mapping[str, int] = field(default_factory=dict)  # of JSON value in each column
    is_surveyed: bool = False  # whether those are all

    def __post_init__(self) -> None:
        if self.aggregate not in (None, *AGGREGATES):
            raise UsageError(f"unknown aggregate {self.aggregate!r}; choose from {', '.join(AGGREGATES)}")
        if self.aggregate and self.columns:
            raise UsageError("an aggregate gives one number, so it takes no columns")
        if self._query().selects is None and self.destination.needs_rows:
            raise UsageError(f"this query gives one value, and {self.destination.needs_rows} is for rows")

    def _query(self) -> Query:
        try:
            return pkgutil.resolve_name(READERS[self.language])(self.expression, self.columns, self.aggregate)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None

    @property
    def _destination(self) -> Destination:
        is_json, destination = self.language == "jsonpath", self.destination
        is_bare = not self.columns and (not destination.is_table or (is_json and destination.kind == "jsonl"))
        return replace(destination, kind="lines") if is_bare else destination.for_table()

    @property
    def pace(self) -> Pace:
        query, destination = self._query(), self.destination
        if query.selects is None or (self.has_given_up and self._bottom_up(query)):
            return Pace.AT_ONCE
        if destination.limit is not None or (self.has_given_up and destination.flows):  # some rows may have left
            return Pace.IN_TURN
        return Pace.IN_WAVES if destination.flows else Pace.AT_ONCE

    def _bottom_up(self, query: Query) -> Any:
        """Return the query's lanes of tables, or None if it cannot be run so."""
        from bsp.query.upward.extraction import lanes_of

        try:
            return lanes_of(query, self.namespaces)
        except QueryError:
            return None

    def _by_records(self, query: Query, is_last_resort: bool) -> Any:
        if query.selects is None:
            from bsp.query.records.reduction import Aggregation

            return Aggregation(query, self.namespaces, is_last_resort)
        from bsp.query.records.rows import Rows

        return Rows(query, self.namespaces, is_last_resort, self._destination, self.kinds)

    def _check_formats(self, query: Query, sources: Sequence[Source]) -> None:
        if other := next((source for source in sources if source.format != query.format), None):
            raise UsageError(f"{self.language} queries are for {query.format}, and {other.path} is {other.format}")

    def look_ahead(self, sources: Sequence[Source]) -> dict[str, Any]:
        from bsp.query.records.head import HEAD, look_at_head

        self._check_formats(query := self._query(), sources)
        if self.has_given_up or _is_first_match(query):
            return {}
        try:
            reduction = self._by_records(query, False)
        except (QueryError, RecursionError):
            return {"has_given_up": True}
        infers, has_pipe = query.selects is not None and reduction.has_inferred_types, not _are_rereadable(sources)
        if not (infers or has_pipe or sources[0].size > HEAD):
            return {}
        learned = look_at_head(reduction, sources[0], HEAD if infers and has_pipe else 0)
        # From the bottom up, the types are those of the whole pipe; but no row leaves before its end.
        learned["has_given_up"] |= infers and has_pipe and self.pace == Pace.AT_ONCE
        return learned

    def _reduction(self, query: Query, sources: Sequence[Source]) -> Reduction:
        from bsp.query.upward.evaluation import QueryReduction
        from bsp.query.upward.extraction import Extraction, lanes_of

        if _is_first_match(query):
            return QueryReduction(*lanes_of(query, self.namespaces))
        if not (lanes := self._bottom_up(query)):
            return self._top_down(query, sources)
        return QueryReduction(*lanes) if query.selects is None else Extraction(lanes, self._destination)

    def _top_down(self, query: Query, sources: Sequence[Source]) -> Reduction:
        reduction = self._by_records(query, self.has_given_up or not _are_rereadable(sources))
        if query.selects is not None:
            reduction.pace, reduction.may_begin_again = self.pace, _are_rereadable(sources)
            needs_survey = self.destination.is_stream and reduction.has_inferred_types and reduction.may_begin_again
            reduction.is_survey = needs_survey and not self.is_surveyed
        return reduction

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        self._check_formats(query := self._query(), sources)
        try:
            is_upward = self.has_given_up or _is_first_match(query)
            reduction = self._reduction(query, sources) if is_upward else self._top_down(query, sources)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None
        reduction.name, reduction.identity = self.expression, repr(self)
        return reduction


def _is_first_match(query: Query) -> bool:
    """Tell whether the one value is other than a total, which makes the whole input its record."""
    return query.selects is None and query.columns["value"].kind not in AGGREGATES


def _are_rereadable(sources: Sequence[Source]) -> bool:
    return all(source.is_rereadable for source in sources)
