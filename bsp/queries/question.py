"""What a user has asked of a query, and what can be refused before any input is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from bsp.errors import UsageError
from bsp.outputs.destination import Destination
from bsp.queries.language.form import COPY, Query
from bsp.queries.selection import Selection, Sets, language_of
from bsp.shred.load import Load

AGGREGATES = ("count", "sum", "min", "max")


@dataclass(frozen=True)
class Question:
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
    sets: Sets = field(default_factory=Sets)
    tables: Mapping[str, Selection] = field(default_factory=dict)
    prunes: bool = False
    load: Load = field(default_factory=Load)
    excluded: tuple[str, ...] = ()  # by a schema
    name: str = ""  # of the one table, if it has one
    # If it had no query, and its records have been found:
    keeps_rest: bool = False  # whether pruning takes out only the records that fail
    has_keys: bool = False  # whether they are a map's members
    is_guessed: bool = False  # whether they were found in the head alone
    left_out: str = ""  # a warning about the tables beside them
    has_scratch: ClassVar[bool] = True  # a folder that all its ranks can see

    def __post_init__(self) -> None:
        if self.aggregate not in (None, *AGGREGATES):
            raise UsageError(f"unknown aggregate {self.aggregate!r}; choose from {', '.join(AGGREGATES)}")
        has_columns = self.columns or self.all_columns or self.types or self.tables or self.load
        self.load.check(self.destination, bool(self.tables))
        if self.aggregate and (has_columns or self.prunes):
            raise UsageError("an aggregate gives one number, so it takes no columns, and prunes nothing")
        if self.prunes and (has_columns or self.destination.sql or self.destination.is_stream):
            raise UsageError("pruning writes a document, so it takes no columns, no SQL and no stream")
        if self.expression is None and not (
            self.tables or self.all_columns or self.columns or self.aggregate or self.prunes
        ):
            raise UsageError("with no query, ask for some columns or for all; they are then those of the records")
        if self.language:
            from bsp.queries.checks import check_query, check_tables

            for name, query in self.queries.items():
                check_query(name, query, self.selections[name], self.sets, self.destination, self.prunes)
            check_tables(self.tables, self.destination)

    @classmethod
    def of_tables(
        cls, tables: Mapping[str, Selection], namespaces: Any, sets: Any, destination: Destination, load: Load
    ) -> Self:
        languages = {language_of(str(each.expression)) for each in tables.values()}
        if len(languages) > 1:
            raise UsageError("the tables' queries must all be XPath, or all JSONPath")
        return cls(languages.pop(), None, {}, None, namespaces, destination, sets=sets, tables=tables, load=load)

    @property
    def selections(self) -> Mapping[str, Selection]:
        one = Selection(self.expression, self.columns, self.all_columns, self.types, self.where, self.excluded)
        return {
            name: replace(each, excluded=(*each.excluded, *self.load.excluded))
            for name, each in (self.tables or {"": one}).items()
        }

    @cached_property
    def queries(self) -> dict[str, Query]:
        return {
            name: each.query(self.language, self.aggregate, self.has_keys) for name, each in self.selections.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "queries"}

    @property
    def query(self) -> Query:
        return next(iter(self.queries.values()))

    @property
    def destinations(self) -> dict[str, Destination]:
        """A column that nobody named may well be empty."""
        destinations = {}
        for name, selection in self.selections.items():
            each = self.destination.of_table(name or self.name)
            unnamed = tuple(column for column in self.queries[name].columns if column not in selection.columns)
            each, is_json = replace(each, may_be_null=unnamed), self.language == "jsonpath"
            is_bare = not (selection.columns or selection.all_columns or selection.types or each.sql)
            is_bare &= not each.is_table or (is_json and each.kind == "jsonl")
            destinations[name] = replace(each, kind="lines") if is_bare else each.for_table()
        return destinations

    @property
    def shredded(self) -> list[str]:
        """The tables of every field."""
        return [name for name, query in self.queries.items() if COPY in query.columns]

    @property
    def flows(self) -> bool:
        """Whether rows leave while the input is read."""
        return self.destination.flows and not (self.prunes or self.shredded or self.load)
