"""One table's query as the user wrote it, and the checks of a caller's arguments."""

import os
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bsp.errors import UsageError
from bsp.queries.language.columns import addresses_of, with_types, without
from bsp.queries.language.form import COPY, HERE, Column, Kind, Query, QueryError

READERS = {
    "xpath": "bsp.queries.language.xpath.read:read_xpath",
    "jsonpath": "bsp.queries.language.jsonpath.read:read_jsonpath",
}


def text_of(what: str, given: Any) -> Any:
    if not isinstance(given, str | None):
        raise UsageError(f"{what} must be a string, not {given!r}")
    return given


def mapping_of(what: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None) or not all(isinstance(name, str) and name for name in given or ()):
        raise UsageError(f"{what} must be a dictionary whose keys are names, not {given!r}")
    return dict(given or {})


def texts_of(what: str, given: Any) -> dict[str, str]:
    named = mapping_of(what, given)
    return {name: text_of(f"{what}[{name!r}]", ... if text is None else text) for name, text in named.items()}


def columns_of(given: Any) -> dict[str, str]:
    """In a list, each path is its own name."""
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        paths = [given] if isinstance(given, str) else [text_of("a column", path) for path in given]
        if len(given := {path: path for path in paths}) < len(paths):
            raise UsageError("a column is given twice")
    return texts_of("columns", given)


@dataclass(frozen=True)
class Selection:
    """With no expression it selects the records, once they are found."""

    expression: str | None
    columns: Mapping[str, str] = field(default_factory=dict)
    all_columns: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    excluded: tuple[str, ...] = ()

    def query(self, language: str, aggregate: str | None = None, has_keys: bool = False) -> Query:
        """For all the columns, it has a copy of each node, and then those that were named."""
        expression = self.expression or {"xpath": "/*", "jsonpath": "$"}[language]
        try:
            query = pkgutil.resolve_name(READERS[language])(expression, self.columns, aggregate, self.where)
            if query.selects is None and (self.all_columns or self.types):
                raise QueryError(f"columns and their types need an expression that selects nodes, not {expression!r}")
            columns = query.columns
            if self.all_columns:
                has_fields = query.format == "json" or Kind.ELEMENT in query.selected_kinds or not self.expression
                own = {COPY: Column("copy", HERE)} if has_fields else {"value": Column("string", HERE)}
                columns = own | ({"#key": Column("name", HERE)} if has_keys else {}) | (columns if self.columns else {})
            if self.types and COPY not in columns:
                from bsp.outputs.casts import check_addresses

                check_addresses(self.types, addresses_of(columns), columns)
            if self.types:
                named = {name: column for name, column in columns.items() if name != COPY}
                columns = {**columns, **with_types(named, self.types, query.format)}
            if self.excluded and not (columns := without(columns, self.excluded)):
                raise QueryError("every column is excluded")
            return replace(query, columns=columns)
        except QueryError as error:
            raise UsageError(str(error)) from None
        except RecursionError:
            raise UsageError("the query is nested too deeply") from None


def types_of(given: Any) -> dict[str, str]:
    """One of pyarrow's simple types prints as its alias."""
    return {name: str(type) for name, type in mapping_of("types", given).items()}


class Sets(dict[str, Any]):
    files: Sequence[str] = ()  # from which some were read


def sets_of(given: Any) -> Sets:
    if not (named := mapping_of("sets", given)):
        return Sets()
    from bsp.formats.sets import values_of

    sets = Sets({name: values_of(name, values) for name, values in named.items()})
    sets.files = [os.fsdecode(each) for each in named.values() if isinstance(each, str | bytes | os.PathLike)]
    return sets


def selection_of(name: str, given: Any, types: Any, where: str | None) -> Selection:
    query, columns = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
    if not isinstance(query, str):
        raise UsageError(f"the table {name!r} must be a query, or a query and its columns, not {given!r}")
    return Selection(query, named := columns_of(columns), not named, types_of(types), where)


def language_of(expression: str) -> str:
    return "jsonpath" if expression.lstrip().startswith("$") else "xpath"
