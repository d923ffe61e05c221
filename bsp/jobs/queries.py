"""A query as a job. It runs record by record where it can, and else from the bottom up.

Some jobs take several passes. Each but the last ends in `Again`, with what it has learned: which nodes are the
records, which types the named columns need, that they are too large, or where the selected nodes are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

from bsp.errors import Again, UsageError
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.jobs.selection import FORMATS, Selection, language_of
from bsp.rows.destination import Destination
from bsp.rows.sql import check_table_names
from bsp.steps.learning import Learning
from bsp.steps.reduction import Reduction
from homs.query.form import COPY, DOWNWARD, Call, Kind, Nodes, Query, QueryError, Step, found_in

AGGREGATES = ("count", "sum", "min", "max")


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
    keeps_rest: bool = False  # whether it prunes with no query, which must be known after the records are found
    # What it has learned of its input:
    head: int | None = 0  # the bytes to find the records in: None for all, and 0 until that is decided
    has_keys: bool = False  # whether the records that it found are a map's members
    is_guessed: bool = False  # whether they were found in the head alone
    left_out: str = ""  # a warning about the tables beside them
    has_looked: bool = False  # at the head
    has_given_up: bool = False  # on records, as too large or too deep
    floor: int = 0  # the depth above which, it is guessed, no parent is needed
    located: Mapping[str, Any] | None = None  # the offsets of each input's selected nodes
    kinds: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # of JSON value, by table and column
    is_surveyed: bool = False  # whether those are all
    can_reread: bool = True

    def __post_init__(self) -> None:
        if self.aggregate not in (None, *AGGREGATES):
            raise UsageError(f"unknown aggregate {self.aggregate!r}; choose from {', '.join(AGGREGATES)}")
        has_columns = self.columns or self.all_columns or self.types or self.tables
        if self.aggregate and (has_columns or self.prunes):
            raise UsageError("an aggregate gives one number, so it takes no columns, and prunes nothing")
        if self.prunes and (has_columns or self.destination.sql or self.destination.is_stream):
            raise UsageError("pruning writes a document, so it takes no columns, no SQL and no stream")
        if self.expression is None and not (
            self.tables or self.all_columns or self.columns or self.aggregate or self.prunes
        ):
            raise UsageError("with no query, ask for some columns or for all; they are then those of the records")
        if self.prunes and self.expression is None:
            object.__setattr__(self, "keeps_rest", True)
        if self.language:
            from bsp.jobs.query_checks import check

            check(self)

    @classmethod
    def of_tables(
        cls, tables: Mapping[str, Selection], namespaces: Any, sets: Any, destination: Destination
    ) -> "QueryJob":
        languages = {language_of(str(each.expression)) for each in tables.values()}
        if len(languages) > 1:
            raise UsageError("the tables' queries must all be XPath, or all JSONPath")
        if destination.sql:
            check_table_names(tables)
        return cls(languages.pop(), None, namespaces=namespaces, destination=destination, sets=sets, tables=tables)

    @property
    def selections(self) -> Mapping[str, Selection]:
        return self.tables or {"": Selection(self.expression, self.columns, self.all_columns, self.types, self.where)}

    @cached_property
    def queries(self) -> dict[str, Query]:
        return {
            name: each.query(self.language, self.aggregate, self.has_keys) for name, each in self.selections.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("queries", "_lanes")}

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
        names = self.tables or ["records" if self.expression is None else "{}"]
        return list(dict.fromkeys(filter(None, (self.destination.of_table(name).path for name in names))))

    @property
    def _needs_records(self) -> bool:
        return self.expression is None and not self.tables

    @property
    def shredded(self) -> dict[str, Mapping[str, str]]:
        """The tables of every field, with their declared types."""
        return {name: self.selections[name].types for name, query in self.queries.items() if COPY in query.columns}

    @property
    def _flows(self) -> bool:
        return self.destination.flows and not (self.prunes or self.shredded)

    @property
    def pace(self) -> Pace:
        if self._needs_records or self.is_guessed:
            return Pace.IN_TURN if self.head else Pace.AT_ONCE
        if self.query.selects is None or self.prunes or self._goes_upward or self._must_locate:
            return Pace.AT_ONCE
        # After giving up, some rows may have left; and parents that are not kept are known only to who opened them.
        needs_parents = any(query.needs_parents for query in self.queries.values())
        has_begun_again = self.has_given_up or self.located is not None
        if self.destination.limit is not None or (has_begun_again and (self._flows or needs_parents)):
            return Pace.IN_TURN
        return Pace.IN_WAVES if self._flows else Pace.AT_ONCE

    @cached_property
    def _lanes(self) -> Any:
        """The query's tables for running from the bottom up, or None if it cannot be run so."""
        from homs.query.upward.tables import lanes_of

        if self.tables or self.prunes or self.all_columns or self.is_guessed or self.located is not None:
            return None
        try:
            return lanes_of(self.query, self.namespaces)
        except QueryError:
            return None

    @property
    def _goes_upward(self) -> bool:
        """From the bottom up, a first match costs no more than a test of each later one."""
        is_first_match = self.query.selects is None and self.query.columns["value"].kind not in AGGREGATES
        return (self.has_given_up or is_first_match) and bool(self._lanes)

    @property
    def _must_locate(self) -> bool:
        """Whether only the selection needs a large record. One pass then finds the nodes, and the next reads them."""
        query = self.query
        if not (self.has_given_up and self.can_reread and query.selects) or self.tables or self.located is not None:
            return False
        is_plain = _only_descends(query.selects) and not any(step.predicates for step in found_in(query.selects, Step))
        has_own_columns = _only_descends(query.columns) and not query.needs_parents
        return has_own_columns and not (is_plain or self.prunes) and query.selected_kinds <= {Kind.ELEMENT, Kind.ITEM}

    @property
    def _may_select_earlier_nodes(self) -> bool:
        """Whether a late node can add a row before those that have left, should the floor prove wrong."""
        steps = (step for query in self.queries.values() for path in query.selects or () for step in path)
        return any(step.axis not in (*DOWNWARD, "following-sibling") for step in steps)

    def look_ahead(self, sources: Sequence[Source]) -> dict[str, Any]:
        if self._needs_records:
            from bsp.jobs.records import first_look

            if self.prunes and not self.language and sources[0].format in ("newick", "nexus"):
                raise UsageError("pruning a tree needs its leaves; name them with --tips")
            learned = first_look(self, sources) if self.head == 0 else {}
            known = {name: value for name, value in learned.items() if name != "notice"}
            return learned | replace(self, **known).look_ahead(sources) if "expression" in learned else learned
        self._check_sources(sources)
        if self.has_looked or self.has_given_up or self._goes_upward:
            return {}
        return self._seen_in_head(sources) | {"has_looked": True, "can_reread": _are_rereadable(sources)}

    def _seen_in_head(self, sources: Sequence[Source]) -> dict[str, Any]:
        from bsp.query.records.head import HEAD, look_at_head

        try:
            reduction = self._by_records(sources, is_last_resort=False)
        except (QueryError, RecursionError):
            return {"has_given_up": True}
        infers, has_pipe = getattr(reduction, "has_inferred_types", False), not _are_rereadable(sources)
        if not (infers or has_pipe or sources[0].size * (8 if sources[0].stream else 1) > HEAD):
            return {}
        stops_early = self.destination.limit is not None and self._may_select_earlier_nodes
        may_floor = any(site.is_floored for site in reduction.plan.sites) and not (has_pipe or stops_early)
        learned = look_at_head(reduction, sources[0], HEAD if infers and has_pipe else 0, may_floor)
        if "has_given_up" not in learned:
            return replace(self, **learned)._seen_in_head(sources)
        # From the bottom up, the types are those of the whole pipe; but no row leaves before its end.
        learned["has_given_up"] |= infers and has_pipe and self.pace == Pace.AT_ONCE
        return learned

    def _check_sources(self, sources: Sequence[Source]) -> None:
        wanted = FORMATS[self.language]
        if other := next((source for source in sources if source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")

    def _setting(self, is_last_resort: bool) -> Any:
        from bsp.query.records import walk
        from bsp.query.records.reduction import Setting

        limits = walk.UTMOST if is_last_resort else walk.USUAL if self._lanes else walk.USUAL._replace(sharing=None)
        queries, format = self.queries, FORMATS[self.language]
        if self.located is not None:
            from homs.query.plan import outline

            chosen = Step("self", predicates=(Call("located", Nodes()),))
            queries = {
                "": replace(self.query, selects=tuple((*path, chosen) for path in outline(self.query.selects or ())))
            }
        return Setting(queries, format, self.namespaces, self.sets, limits, self.has_given_up, self.floor, self.located)

    def _by_records(self, sources: Sequence[Source], is_last_resort: bool) -> Any:
        setting = self._setting(is_last_resort)
        if self.query.selects is None:
            from bsp.query.records.single_value import SingleValue

            return SingleValue(setting)
        if self._must_locate:
            from bsp.query.records.locating import Locating

            return Locating(setting._replace(queries={"": replace(self.query, columns={})}), _read_them)
        if self.prunes:
            from bsp.jobs.pruning import pruning

            return pruning(setting, sources, self.destination, self.selections[""], self.keeps_rest)
        rows = self._rows(setting)
        rows.can_reread = _are_rereadable(sources)
        is_unsure = rows.has_inferred_types or self.is_guessed or bool(self.floor and self._may_select_earlier_nodes)
        needs_survey = self._flows and is_unsure and _are_rereadable(sources)
        rows.pace = self.pace
        rows.is_survey |= needs_survey and not self.is_surveyed
        return rows

    def _rows(self, setting: Any) -> Any:
        from bsp.query.records.rows import Rows

        if not self.shredded:
            return Rows(setting, self.destinations, self.kinds)
        from bsp.shred.selected import Selected

        return Selected(setting, self.destinations, self.kinds, self.shredded)

    def _reduction(self, sources: Sequence[Source]) -> Reduction:
        if self._needs_records:
            from bsp.jobs.records import finding_records

            return finding_records(self, sources)
        if self._goes_upward:
            from bsp.query.upward.evaluation import QueryReduction
            from bsp.query.upward.extraction import Extraction

            lanes = self._lanes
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
        reduction.warnings.update(filter(None, [self.left_out]))
        if self.is_guessed:
            from bsp.jobs.records import checking_guess

            reduction.pace = self.pace
            checking_guess(self, reduction)
        return reduction


def _only_descends(part: Any) -> bool:
    return all(step.axis in DOWNWARD for step in found_in(part, Step))


def _read_them(inputs: Sequence[tuple[Source, Any]], _: set[str]) -> NoReturn:
    raise Again({"located": {source.path: places for source, places in inputs}, "has_given_up": False, "floor": 0})


def _are_rereadable(sources: Sequence[Source]) -> bool:
    return all(source.is_rereadable for source in sources)
