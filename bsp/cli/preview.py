"""On a terminal, keep the first rows of a run for a table, and only count the rest."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from bsp.base.controls import harmless
from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.outputs.destination import RowCount
from bsp.outputs.outlet import Outlet
from bsp.outputs.writer import Types, Writer, schema_of
from bsp.queries.job import QueryJob

USUAL_ROWS, MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 40, 1000, 200, 400


def gives_table(job: Any) -> bool:
    """Tell whether a job would print CSV for want of any other wish. Values, documents and bare nodes are no table."""
    destination = getattr(job, "destination", None)
    if destination is None or destination.path or destination.kind:
        return False
    if isinstance(job, QueryJob):
        has_columns = job.columns or job.all_columns or job.types or destination.sql
        return bool(has_columns) and not job.prunes
    return not hasattr(job, "ladderize")


def _on_one_line(text: str) -> str:
    text = text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
    return harmless(text.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t"))


def _type_name(type: Any) -> str:
    import pyarrow as pa

    if pa.types.is_map(type) or pa.types.is_struct(type):
        return "map" if pa.types.is_map(type) else "struct"
    if pa.types.is_dictionary(type):
        return _type_name(type.value_type)
    if pa.types.is_nested(type):
        return f"list<{_type_name(type.value_type)}>"
    name = str(type).removeprefix("large_").partition("[")[0]
    return {"double": "float64", "float": "float32", "date32": "date", "extension<arrow.json>": "json"}.get(name, name)


def _cells(values: Any) -> list[str | None]:
    """Spell them as CSV would, with no quoting."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.text import as_json

    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    type = values.type
    is_plain = pa.types.is_floating(type) or type in (pa.string(), pa.large_string())  # JSON has no infinity
    is_json = pa.types.is_nested(type) or isinstance(type, pa.JsonType) or type == pa.large_binary()
    texts = values.cast(pa.large_string()) if is_plain else as_json(values)
    short = pc.utf8_slice_codeunits(texts, 0, LONGEST_CELL + 1).to_pylist()
    return [text and _on_one_line(text if is_plain or is_json else text.strip('"')) for text in short]


class Preview(Outlet):
    def __init__(self, limit: int | None) -> None:
        super().__init__()
        self._room = USUAL_ROWS if limit is None else min(limit, MOST_ROWS)
        self._schema: Any = None
        self._cells: list[list[str | None]] = []

    def _begin(self, schema: Any) -> None:
        self._schema, self._cells = schema, [[] for _ in range(min(len(schema), MOST_COLUMNS))]

    def keep(self, columns: Sequence[Any]) -> None:
        if count := min(self._room, len(columns[0])):
            self._room -= count
            for cells, column in zip(self._cells, columns, strict=False):
                cells += _cells(column[:count])

    def _keep_all(self, batches: Iterable[Any]) -> None:
        for batch in batches:
            if not self._room:
                break
            self.keep(batch.columns)

    def _new_writer(self, types: Types) -> Writer:
        self._begin(schema_of(types))
        return _Keeper(types, self)

    def _copy(self, path: str) -> None:
        import pyarrow as pa

        with pa.OSFile(path) as file:
            self._keep_all(pa.ipc.open_stream(file))

    def run(self, request: Request, driver: Callable[[Request], Outcome]) -> Outcome:
        import pyarrow as pa

        def sent(**changes: Any) -> Request:
            destination = replace(request.recipe.destination, kind="arrow", **changes)
            return replace(request, recipe=replace(request.recipe, destination=destination), outlet=self)

        if not request.recipe.destination.sql:
            return driver(sent(is_stream=True))
        # SQL's result never flows, and in memory it would be whole.
        with tempfile.TemporaryFile(dir=os.environ.get("HILLFOLD_SCRATCH") or None) as result:
            outcome = driver(sent(path=f"/dev/fd/{result.fileno()}"))
            with pa.ipc.open_file(result) as file:
                self._begin(file.schema)
                self._keep_all(map(file.get_batch, range(file.num_record_batches)))
        return outcome

    def drawn(self, rows: RowCount) -> str:
        import pyarrow as pa

        from bsp.cli.table import Column, drawn

        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        columns = [
            Column(_on_one_line(field.name), _type_name(field.type), any(kind(field.type) for kind in kinds), cells)
            for field, cells in zip(self._schema, self._cells, strict=False)
        ]
        return drawn(columns, len(self._schema), rows)


class _Keeper(Writer):
    def __init__(self, types: Types, preview: Preview) -> None:
        super().__init__(types)
        self._preview = preview

    def _put(self, columns: Sequence[Any]) -> int:
        self._preview.keep(columns)
        return 0
