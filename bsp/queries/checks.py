"""What can be refused of a query before any input is read."""

from collections.abc import Container, Iterable, Mapping

import numpy as np

from bsp.errors import Error, UsageError
from bsp.outputs.destination import Destination
from bsp.queries.language.columns import addresses_of
from bsp.queries.language.form import Call, Kind, Query, found_in
from bsp.queries.selection import Selection

LEAVES = {Kind.TEXT, Kind.COMMENT, Kind.INSTRUCTION}


def _check_call(call: Call, sets: Container[str]) -> None:
    """Try a pattern on one string, unless it comes from the input."""
    if call.function == "member" and (name := call.arguments[1]) not in sets:
        raise UsageError(f"there is no set {name!r}; give it as --set {name}=FILE")
    settings = call.arguments[1:]
    if call.function in ("matches", "replace") and all(isinstance(setting, str) for setting in settings):
        from bsp.queries.engine.expressions import Evaluator, Focus

        try:
            Evaluator({}).value(Call(call.function, "a", *settings), Focus(np.zeros(1, np.int64)))
        except Error as error:
            raise UsageError(str(error)) from None


def _check_cases(names: Iterable[str], what: str, who: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise UsageError(f"{who} letter case, and so cannot tell the {what} {other!r} and {name!r} apart")


def check_query(
    name: str, query: Query, selection: Selection, sets: Container[str], destination: Destination, prunes: bool
) -> None:
    """`name` is its table's, if it has one."""
    if query.selects is None and (wish := "pruning" if prunes else "a table" if name else destination.needs_rows):
        raise UsageError(f"this query gives one value, and {wish} is for rows")
    if destination.sql and not selection.all_columns:  # where they are numbered, as the input's own names must be
        _check_cases(sorted(addresses_of(query.columns)), "columns", "SQL ignores")
    for call in found_in(query, Call):
        _check_call(call, sets)
    for column, type in selection.types.items():
        from bsp.outputs.casts import check_type

        check_type(column, type)
        if "struct" in type and (column.partition(".")[0] in selection.columns or not selection.all_columns):
            raise UsageError(f"{type} is for a table of every field; write {column!r} as list(path, name=column, ...)")
    if prunes and LEAVES & query.selected_kinds:
        raise UsageError("pruning keeps elements whole, so select the element and not its text()")
    if (
        selection.all_columns
        and Kind.ELEMENT in query.selected_kinds
        and query.selected_kinds & {Kind.ATTRIBUTE, *LEAVES}
    ):
        raise UsageError("all the columns are those of elements, and this query selects other nodes as well")


def check_tables(tables: Mapping[str, Selection], destination: Destination) -> None:
    if destination.sql or destination.path:
        _check_cases(tables, "tables", "SQL ignores" if destination.sql else "some file systems ignore")
    if tables and not destination.sql and destination.kind != "none":
        is_table = destination.kind == "arrow" and not destination.path and not destination.is_stream
        if not (is_table or "{}" in (destination.path or "") or (destination.path and len(tables) == 1)):
            raise UsageError("tables need an output with {} for their names, such as --output 'dump_{}.parquet'")
