"""Give the rows of a JSON query their types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from bsp.query import json_cells
from bsp.query.extraction import Extraction
from bsp.reduction import Visit
from bsp.rows.output import Destination, Types
from homs.query.form import Column
from homs.query.tables import Tables


class JsonExtraction(Extraction):
    """Cells hold JSON text. For a typed table, one more visit first finds what each column holds."""

    def __init__(self, lanes: Sequence[Tables], destination: Destination) -> None:
        super().__init__(lanes, destination)
        self._columns = {name: column for tables in lanes for name, column in tables.query.columns.items()}
        self._untyped = [name for name, column in self._columns.items() if column.kind == "node"]
        json_cells.load_kernels()

    def as_spooled(self, column: Column) -> Column:
        return replace(column, separator=json_cells.PARTING)

    def survey(self, task: tuple[int, Any]) -> dict[str, int]:
        kinds = dict.fromkeys(self._untyped, 0)
        for batch in self.spooled(*task):
            for name, cells in zip(self._columns, batch, strict=True):
                if name in kinds:
                    kinds[name] |= json_cells.kinds_in(cells)
        return kinds

    def settle_types(self, answer: Any, visit: Visit) -> Types:
        types = dict(super().settle_types(answer, visit))
        if self.destination.is_text:
            return types | dict.fromkeys(self._untyped if self.destination.kind not in ("csv", "tsv") else (), "json")
        surveys = visit("survey", answer) if self._untyped else []
        for name in self._untyped:
            kinds = reduce(or_, (survey[name] for survey in surveys), 0)
            types[name] = json_cells.type_for(kinds)
            if types[name] == "json" and kinds != json_cells.CONTAINER:
                self.warnings.add(f"no one type holds every value of the column {name!r}, so it holds their JSON text")
        return types

    def _finished(self, column: Column, cells: Any, type: str) -> Any:
        is_as_spooled = column.kind not in ("node", "name", "join") or (type == "json" and self.destination.is_text)
        separator = column.separator if column.kind == "join" else None
        return cells if is_as_spooled else json_cells.typed(cells, type, separator)

    def rows(self, chunk: int, spools: Any, types: Types) -> Iterator[list[Any]]:
        for batch in self.spooled(chunk, spools):
            yield list(map(self._finished, self._columns.values(), batch, types.values()))
