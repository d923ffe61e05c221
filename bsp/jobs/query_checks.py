"""What can be refused of a query before any input is read."""

from typing import Any

from bsp.errors import UsageError
from homs.query.form import Kind, checks_in


def _check_pattern(pattern: str) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        pc.match_substring_regex(pa.nulls(1, pa.large_string()), pattern)
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise UsageError(f"RE2 cannot read the pattern {pattern!r}: {error}") from None


def check(job: Any) -> None:
    destination = job.destination
    for name, query in job.queries.items():
        selection = job.selections[name]
        if query.selects is None and (
            wish := "pruning" if job.prunes else "a table" if name else destination.needs_rows
        ):
            raise UsageError(f"this query gives one value, and {wish} is for rows")
        for each in checks_in(query):
            if each.operation == "matches":
                _check_pattern(each.literal)
            elif each.operation == "member" and each.literal not in job.sets:
                raise UsageError(f"there is no set {each.literal!r}; give it as --set {each.literal}=FILE")
        for column, type in selection.types.items():
            from bsp.query.casts import check_type

            check_type(column, type)
        if job.prunes and Kind.TEXT in query.selected_kinds:
            raise UsageError("pruning keeps elements whole, so select the element and not its text()")
        if (
            selection.all_columns
            and Kind.ELEMENT in query.selected_kinds
            and query.selected_kinds & {Kind.ATTRIBUTE, Kind.TEXT}
        ):
            raise UsageError("all the columns are those of elements, and this query selects other nodes as well")
    if job.tables and not destination.sql and destination.kind != "none":
        is_table = destination.kind == "arrow" and not destination.path and not destination.is_stream
        if not (is_table or "{}" in (destination.path or "") or (destination.path and len(job.tables) == 1)):
            raise UsageError("tables need an output with {} for their names, such as --output 'dump_{}.parquet'")
