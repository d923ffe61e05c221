"""A query as a job. It runs record by record where it can, and else from the bottom up.

Some jobs take several passes. Each but the last ends in `Again`, with what it has learned: which nodes are the
records, which fields they have, which types those need, or that the records are too large.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from bsp.errors import UsageError
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.jobs.selection import FORMATS, Selection
from bsp.rows.destination import Destination
from bsp.steps.reduction import Learning, Reduction
from homs.query.form import Query, QueryError

AGGREGATES = ("count", "sum", "min", "max")
# The bytes from which fields are first found: for a limit, for a guess that may spare a pass, and for a pipe.
FIRST_SAMPLE, GUESSING_SAMPLE, PIPE_SAMPLE = 1 << 19, 1 << 21, 1 << 23
SMALL_INPUT = 1 << 22  # is read whole even for a limit, so that its first rows are those of the whole table


@dataclass(frozen=True)
class QueryJob(Learning):
    """It has one table, or else `tables`. With no language, that follows from the input's format."""

    language: str
    expression: str | None
    columns: Mapping[str, str] = field(default_factory=dict)
    aggregate: str | None = None
    namespaces: Mapping[str, str] = field(default_factory=dict)
    destination: Destination = field(default_factory=Destination)
    all_columns: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    sets: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Selection] = field(default_factory=dict)
    prunes: bool = False
    # What it has learned of its input:
    found: Mapping[str, Any] | None = None  # all the columns of the tables that want them
    sample: int | None = 0  # the bytes to find them in: None for all, and 0 until that is decided
    has_keys: bool = False  # whether the records that it found are a map's members
    reads_in_turn: bool = False  # to find them
    has_looked: bool = False  # at the head
    has_given_up: bool = False  # on records, as too large or too deep
    kinds: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # of JSON value, by table and column
    is_surveyed: bool = False  # whether those are all

    def __post_init__(self) -> None:
        if self.aggregate not in (None, *AGGREGATES):
            raise UsageError(f"unknown aggregate {self.aggregate!r}; choose from {', '.join(AGGREGATES)}")
        has_columns = self.columns or self.all_columns or self.types or self.tables
        if self.aggregate and (has_columns or self.prunes):
            raise UsageError("an aggregate gives one number, so it takes no columns, and prunes nothing")
        if self.prunes and (has_columns or self.destination.sql or self.destination.is_stream):
            raise UsageError("pruning writes a document, so it takes no columns, no SQL and no stream")
        if self.expression is None and not (self.tables or self.all_columns or self.aggregate or self.prunes):
            raise UsageError("with no query, ask for all the columns; they are then those of the records")
        if self.language:
            from bsp.jobs.query_checks import check

            check(self)

    @classmethod
    def of_tables(
        cls, tables: Mapping[str, Selection], namespaces: Any, sets: Any, destination: Destination
    ) -> "QueryJob":
        languages = {"jsonpath" if str(each.expression).startswith("$") else "xpath" for each in tables.values()}
        if len(languages) > 1:
            raise UsageError("the tables' queries must all be XPath, or all JSONPath")
        return cls(languages.pop(), None, namespaces=namespaces, destination=destination, sets=sets, tables=tables)

    @property
    def selections(self) -> Mapping[str, Selection]:
        return self.tables or {"": Selection(self.expression, self.columns, self.all_columns, self.types, self.where)}

    @cached_property
    def queries(self) -> dict[str, Query]:
        found = self.found or {}
        return {
            name: each.query(self.language, self.aggregate, found.get(name)) for name, each in self.selections.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "queries"}  # which hold functions

    @property
    def query(self) -> Query:
        return next(iter(self.queries.values()))

    @property
    def destinations(self) -> dict[str, Destination]:
        """A column that nobody named may well be empty."""
        destinations = {}
        for name, selection in self.selections.items():
            each = self.destination.of_table(name) if name else self.destination
            unnamed = tuple(column for column in self.queries[name].columns if column not in selection.columns)
            each, is_json = replace(each, may_be_null=unnamed), self.language == "jsonpath"
            is_bare = not (selection.columns or selection.all_columns or selection.types or each.sql)
            is_bare &= not each.is_table or (is_json and each.kind == "jsonl")
            destinations[name] = replace(each, kind="lines") if is_bare else each.for_table()
        return destinations

    @property
    def outputs(self) -> list[str]:
        paths = (
            (self.destination.of_table(name).path for name in self.tables) if self.tables else [self.destination.path]
        )
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def _must_describe(self) -> bool:
        wants_fields = any(selection.all_columns for selection in self.selections.values())
        return (self.expression is None and not self.tables) or (wants_fields and self.found is None)

    @property
    def _flows(self) -> bool:
        return self.destination.flows and not self.prunes

    @property
    def pace(self) -> Pace:
        if self._must_describe:
            return Pace.IN_TURN if self.sample or self.reads_in_turn else Pace.AT_ONCE
        if self.query.selects is None or self.prunes or (self.has_given_up and self._lanes()):
            return Pace.AT_ONCE
        # After giving up, some rows may have left; and parents that are not kept are known only to who opened them.
        needs_parents = any(query.needs_parents for query in self.queries.values())
        if self.destination.limit is not None or (self.has_given_up and (self._flows or needs_parents)):
            return Pace.IN_TURN
        return Pace.IN_WAVES if self._flows else Pace.AT_ONCE

    def _lanes(self) -> Any:
        """Return the query's tables for running from the bottom up, or None if it cannot be run so."""
        from bsp.query.upward.extraction import lanes_of

        try:
            return None if self.tables or self.prunes or self.all_columns else lanes_of(self.query, self.namespaces)
        except QueryError:
            return None

    def _first_sample(self, sources: Sequence[Source], format: str) -> int | None:
        if not _are_rereadable(sources):
            return PIPE_SAMPLE
        if self.destination.limit is not None and not self.prunes:
            is_small = sum(SMALL_INPUT if source.stream else source.size for source in sources) < SMALL_INPUT
            return SMALL_INPUT if is_small else FIRST_SAMPLE
        return GUESSING_SAMPLE if format == "json" and not self._flows else None

    def look_ahead(self, sources: Sequence[Source]) -> dict[str, Any]:
        if self._must_describe:
            from bsp.jobs.schema import format_of

            format = FORMATS.get(self.language) or format_of(sources, "a table without a query")
            language = next(language for language, its_format in FORMATS.items() if its_format == format)
            return {"language": language, "sample": self._first_sample(sources, format)} if self.sample == 0 else {}
        from bsp.query.records.head import HEAD, look_at_head

        self._check_sources(sources)
        if self.has_looked or self.has_given_up or _is_first_match(self.query):
            return {}
        try:
            reduction = self._by_records(sources, is_last_resort=False)
        except (QueryError, RecursionError):
            return {"has_given_up": True}
        infers, has_pipe = getattr(reduction, "has_inferred_types", False), not _are_rereadable(sources)
        if not (infers or has_pipe or sources[0].size > HEAD):
            return {}
        learned = look_at_head(reduction, sources[0], HEAD if infers and has_pipe else 0)
        # From the bottom up, the types are those of the whole pipe; but no row leaves before its end.
        learned["has_given_up"] |= infers and has_pipe and self.pace == Pace.AT_ONCE
        return learned | {"has_looked": True}

    def _check_sources(self, sources: Sequence[Source]) -> None:
        wanted = FORMATS[self.language]
        if other := next((source for source in sources if source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")

    def _by_records(self, sources: Sequence[Source], is_last_resort: bool) -> Any:
        from bsp.query.records.reduction import Aggregation, Setting

        setting = Setting(self.queries, self.namespaces, self.sets, is_last_resort, self.has_given_up)
        if self.query.selects is None:
            return Aggregation(setting)
        if self.prunes:
            from bsp.jobs.pruning import pruning

            return pruning(setting._replace(queries={"": replace(self.query, columns={})}), sources, self.destination)
        from bsp.query.records.rows import Rows

        rows, has_sample = Rows(setting, self.destinations, self.kinds), bool(self.found and self.sample)
        larger = 8 * self.sample if self.sample and self.destination.limit is not None else None
        rows.when_surprised = {"found": None, "sample": larger} if _are_rereadable(sources) else None
        needs_survey = self._flows and (rows.has_inferred_types or has_sample) and _are_rereadable(sources)
        rows.pace, rows.is_survey = self.pace, needs_survey and not self.is_surveyed
        return rows

    def _reduction(self, sources: Sequence[Source]) -> Reduction:
        if self._must_describe:
            from bsp.jobs.describing import describing

            return describing(self, sources)
        if _is_first_match(self.query) or (self.has_given_up and self._lanes()):
            from bsp.query.upward.evaluation import QueryReduction
            from bsp.query.upward.extraction import Extraction, lanes_of

            lanes = lanes_of(self.query, self.namespaces)
            return QueryReduction(*lanes) if self.query.selects is None else Extraction(lanes, self.destinations[""])
        return self._by_records(sources, self.has_given_up or not _are_rereadable(sources))

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        self._check_sources(sources)
        try:
            reduction = self._reduction(sources)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None
        reduction.name, reduction.identity = self.expression or ", ".join(self.tables), repr(self)
        return reduction


def _is_first_match(query: Query) -> bool:
    """Tell whether the one value is other than a total, which makes the whole input its record."""
    return query.selects is None and query.columns["value"].kind not in AGGREGATES


def _are_rereadable(sources: Sequence[Source]) -> bool:
    return all(source.is_rereadable for source in sources)
