"""Give the rows of a JSON query their types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from bsp.query.extraction import Extraction
from bsp.query.json import types as json_cells
from bsp.query.spool import columns as values
from bsp.rows.destination import Destination, Types
from bsp.steps.reduction import Visit
from bsp.text.integers import FRACTIONAL, is_rounded
from homs.query.form import Column
from homs.query.tables import Tables


def _kinds_of_totals(cells: Any) -> int:
    floats, remainders = values.parts_of(cells)
    is_whole, size = remainders > FRACTIONAL, np.abs(floats)
    return (
        json_cells.FRACTION * bool((~is_whole & ~np.isnan(floats)).any())
        | json_cells.LARGE_INTEGER * bool((is_whole & is_rounded(floats, remainders)).any())
        | json_cells.UNFIT * bool((is_whole & (size >= 2.0**63)).any())
    )


def _spelled_totals(cells: Any, warnings: set[str]) -> Any:
    """Write totals as JSON, with every digit of an integer."""
    import pyarrow as pa

    floats, remainders = values.parts_of(cells)
    values.rounded(cells.filter(remainders <= FRACTIONAL), warnings)
    texts = [
        None if not np.isfinite(number) else repr(int(number) + remainder if remainder > FRACTIONAL else number)
        for number, remainder in zip(floats.tolist(), remainders.tolist(), strict=True)
    ]
    return pa.array(texts, pa.large_string())


class JsonExtraction(Extraction):
    """Cells hold JSON text. For a typed table, one more visit first finds what each column holds."""

    def __init__(self, lanes: Sequence[Tables], destination: Destination) -> None:
        super().__init__(lanes, destination)
        self._columns = {name: column for tables in lanes for name, column in tables.query.columns.items()}
        self._untyped = [name for name, column in self._columns.items() if column.kind == "node"]
        self._totals = [name for name, column in self._columns.items() if column.kind in values.NUMERIC]
        json_cells.load_kernels()

    def as_spooled(self, column: Column) -> Column:
        return replace(column, separator=json_cells.PARTING)

    def survey(self, task: tuple[int, Any]) -> dict[str, int]:
        kinds = dict.fromkeys(self._untyped + self._totals, 0)
        for batch in self.spooled(*task):
            for name, cells in zip(self._columns, batch, strict=True):
                if name in kinds:
                    kinds[name] |= _kinds_of_totals(cells) if name in self._totals else json_cells.kinds_in(cells)
        return kinds

    def settle_types(self, answer: Any, visit: Visit) -> Types:
        types = dict(super().settle_types(answer, visit))
        untyped = [] if self.destination.is_text else self._untyped
        surveys = visit(JsonExtraction.survey, answer) if untyped or self._totals else []
        for name in untyped + self._totals:
            kinds = reduce(or_, (survey[name] for survey in surveys), 0)
            if name in untyped or kinds & json_cells.LARGE_INTEGER:
                types[name] = json_cells.type_for(kinds)
            if types[name] == "json" and kinds != json_cells.CONTAINER and not self.destination.is_text:
                self.warnings.add(f"no one type holds every value of the column {name!r}, so it holds their JSON text")
        keeps_json = self.destination.is_text and self.destination.kind not in ("csv", "tsv")
        return types | dict.fromkeys(self._untyped if keeps_json else (), "json")

    def _finished(self, column: Column, cells: Any, type: str) -> Any:
        if column.kind in values.NUMERIC and type != "float64":
            spelled = _spelled_totals(cells, self.warnings)
            return spelled if type == "json" else spelled.cast(type)
        if column.kind not in ("node", "name", "join") or (type == "json" and self.destination.is_text):
            return values.rounded(cells, self.warnings)
        return json_cells.typed(cells, type, self.warnings, column.separator if column.kind == "join" else None)

    def rows(self, chunk: int, spools: Any, types: Types) -> Iterator[list[Any]]:
        for batch in self.spooled(chunk, spools):
            yield list(map(self._finished, self._columns.values(), batch, types.values()))
