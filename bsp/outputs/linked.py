"""Several tables from one run, each to its own output or all through SQL."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bsp.base import urls
from bsp.base.files import hold_back, outputs_together, would_replace
from bsp.base.packing import split_extension
from bsp.errors import UsageError
from bsp.outputs.destination import ONLY_TABLE, Destination, RowCount, tally_of
from bsp.outputs.joining import Part, Spread, here
from bsp.outputs.stores import store_of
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


def check_not_inputs(destinations: Sequence[Destination], inputs: Iterable[str | None]) -> None:
    """Refuse outputs that would replace an input file, or remove one from the rest folder. The main one is first."""
    paths, inputs = [each.local_path for each in destinations if each.local_path], list(inputs)
    if paths and (folder := destinations[0].rest_folder) and os.path.isdir(folder):
        paths += [os.path.join(folder, name) for name in os.listdir(folder)]
    replaced = [path for path in filter(os.path.isfile, paths) if would_replace(path, filter(None, inputs))]
    for path in replaced + [each.shown for each in destinations if urls.is_url(each.shown) and each.shown in inputs]:
        raise UsageError(f"{path} is an input, and would be overwritten")


def _clear_rest(main: Destination, destinations: Sequence[Destination]) -> None:
    """Make a file's rest folder if it is needed. An earlier run's tables go when these appear, and it goes if empty."""
    if main.is_dataset or not (folder := main.rest_folder):
        return
    store, ours = store_of(folder), {each.path or "" for each in destinations}

    def remove_earlier(_: object) -> None:
        for path in {f"{folder}/{name}" for name in earlier if "/" not in name} - ours:
            if split_extension(path)[0].endswith(main.extension):
                store.remove(path)

    with hold_back(remove_earlier, lambda: store.remove_if_empty(folder)), store.writing():
        if any(path.startswith(f"{folder}/") for path in ours):
            store.make_folder(folder)
        earlier = store.files(folder)


def join_tables(
    tables: Mapping[str, tuple[Destination, Types, Sequence[Part]]],
    scratch: str,
    warnings: set[str],
    spread: Spread = here,
) -> Any:
    """Return the tables by name, or the numbers of their rows, or the SQL's result. All outputs appear, or none.

    The main table is first. One table whose name is empty is the answer itself, and `rows` in SQL.
    """
    tables = {name: (each.of_table(name), types, parts) for name, (each, types, parts) in tables.items()}
    [(first, _, _), *_] = tables.values()
    with outputs_together() as publish:
        _clear_rest(first, [each for each, _, _ in tables.values()])
        if first.sql:
            for destination, types, parts in tables.values():
                warnings.update(destination.warnings_about(types, tally_of(parts)))
            paths = {name or ONLY_TABLE: [part.path for part in parts] for name, (_, _, parts) in tables.items()}
            joined = {"": _write_result(first, paths, scratch, warnings)}
        else:
            joined = {name: each.join(types, parts, warnings, spread) for name, (each, types, parts) in tables.items()}
        publish()
    if "" in joined:
        return joined[""]
    if first.kind == "arrow" and not first.path:
        return joined
    count = RowCount(sum(joined.values()))
    count.by_table = {name: int(rows) for name, rows in joined.items()}
    count.by_file = {path: rows for each in joined.values() for path, rows in (each.by_file or {}).items()}
    return count
