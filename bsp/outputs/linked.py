"""Several tables from one run, each to its own output or all through SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bsp.base.files import outputs_together
from bsp.errors import UsageError
from bsp.outputs.destination import Destination, RowCount, tally_of
from bsp.outputs.joining import Part, Spread, here
from bsp.outputs.writer import Types


def _write_result(
    destination: Destination, paths: Mapping[str, Sequence[str]], scratch: str, warnings: set[str]
) -> Any:
    from bsp.outputs.sql import result_of

    query, destination = str(destination.sql), replace(destination, sql=None, limit=None).for_table()
    with result_of(query, paths, scratch, destination.kind) as result:
        types = dict(zip(result.schema.names, result.schema.types, strict=True))
        if len(types) < len(result.schema):
            raise UsageError("two columns of the SQL's result have one name; rename one with AS")
        destination = replace(destination, may_be_null=tuple(types))
        part = destination.write_part(scratch, types, (batch.columns for batch in result))
    return destination.join(types, [part], warnings)


def join_tables(
    tables: Mapping[str, tuple[Destination, Types, Sequence[Part]]],
    scratch: str,
    warnings: set[str],
    spread: Spread = here,
) -> Any:
    """Return the tables by name, or the numbers of their rows, or the SQL's result. All files appear, or none.

    One table whose name is empty is the answer itself, and `rows` in SQL.
    """
    [(first, _, _), *_] = tables.values()
    if first.sql:
        for destination, types, parts in tables.values():
            warnings.update(destination.warnings_about(types, tally_of(parts)))
        paths = {name or "rows": [part.path for part in parts] for name, (_, _, parts) in tables.items()}
        return _write_result(first, paths, scratch, warnings)
    if "" in tables:
        return first.join(*tables[""][1:], warnings, spread)
    with outputs_together() as publish:
        joined = {
            name: destination.join(types, parts, warnings, spread)
            for name, (destination, types, parts) in tables.items()
        }
        publish()
    if first.kind == "arrow" and not first.path:
        return joined
    count = RowCount(sum(joined.values()))
    count.by_table = {name: int(rows) for name, rows in joined.items()}
    count.by_file = {path: int(joined[name]) for name, (each, _, _) in tables.items() if (path := each.path)}
    return count
