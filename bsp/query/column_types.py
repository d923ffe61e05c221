"""Give a query's columns their types, which for JSON follow from all the values."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from bsp.query.cells import NUMERIC, parts_of
from bsp.query.json import types as json_cells
from bsp.rows.destination import Destination, Types
from bsp.text.integers import FRACTIONAL, ROUNDING, is_rounded
from bsp.text.kinds import CONTAINER, FRACTION, LARGE_INTEGER, UNFIT, type_for
from homs.query.form import Column, Query

#: The kinds of JSON value that each column holds, as bits.
Kinds: TypeAlias = Mapping[str, int]
NO_ONE_TYPE = "no one type holds every value of the column {!r}, so it holds their JSON text"


def load_kernels(query: Query) -> None:
    if query.format == "json":
        json_cells.KERNELS.load()


def as_gathered(column: Column, query: Query) -> Column:
    """JSON's values are joined twice: first as they are written, and then decoded."""
    return replace(column, separator=json_cells.PARTING) if query.format == "json" else column


def joined_kinds(*all_kinds: Kinds) -> Kinds:
    joined: dict[str, int] = defaultdict(int)
    for name, kinds in (item for each in all_kinds for item in each.items()):
        joined[name] |= kinds
    return dict(joined)


def _kinds_of_totals(cells: Any) -> int:
    floats, remainders = parts_of(cells)
    is_whole, size = remainders > FRACTIONAL, np.abs(floats)
    return (
        FRACTION * bool((~is_whole & ~np.isnan(floats)).any())
        | LARGE_INTEGER * bool((is_whole & is_rounded(floats, remainders)).any())
        | UNFIT * bool((is_whole & (size >= 2.0**63)).any())
    )


def _spelled_totals(cells: Any) -> Any:
    """Write totals as JSON, with every digit of an integer."""
    import pyarrow as pa

    from bsp.rows.text import as_json

    floats, remainders = parts_of(cells)
    texts = as_json(cells.field(0)).to_pylist()
    for row in np.flatnonzero((remainders > FRACTIONAL) & np.isfinite(floats)).tolist():
        texts[row] = str(int(floats[row]) + int(remainders[row]))
    return pa.array(texts, pa.large_string())


class ColumnTypes:
    """Finishes cells in the types that `kinds` call for, and adds to `kinds` what it meets.

    Once that changes a type, what it has finished is void.
    """

    def __init__(self, query: Query, destination: Destination, kinds: Kinds, warnings: set[str]) -> None:
        self._columns, self._is_json, self._destination = query.columns, query.format == "json", destination
        self._assumed, self.kinds, self._warnings = kinds, dict(kinds), warnings
        self.inferred = {
            name: column
            for name, column in query.columns.items()
            if self._is_json and not destination.is_text and column.kind in ("node", *NUMERIC)
        }

    def _type_of(self, name: str, column: Column, all_kinds: Kinds) -> str:
        kinds = all_kinds.get(name, 0)
        if column.kind == "node" or (column.kind in NUMERIC and kinds & LARGE_INTEGER):
            return type_for(kinds, "json")
        if column.kind == "count" or "length" in column.afterwards:
            return "int64"
        return "bool" if column.kind == "boolean" else "float64" if column.kind in NUMERIC else "large_string"

    @property
    def types(self) -> Types:
        types = {name: self._type_of(name, column, self._assumed) for name, column in self._columns.items()}
        return {name: "large_string" if type == "json" else type for name, type in types.items()}

    def changed(self, kinds: Kinds) -> list[str]:
        """Name the columns to which these kinds give another type."""
        return [
            name
            for name, column in self.inferred.items()
            if self._type_of(name, column, kinds) != self._type_of(name, column, self._assumed)
        ]

    def warn_of_json_text(self, kinds: Kinds) -> None:
        for name, column in self.inferred.items():
            if self._type_of(name, column, kinds) == "json" and kinds[name] & ~CONTAINER:
                self._warnings.add(NO_ONE_TYPE.format(name))

    def _meet(self, name: str, kinds: int) -> None:
        self.kinds[name] = self.kinds.get(name, 0) | kinds

    def _totals(self, name: str, column: Column, cells: Any) -> Any:
        import pyarrow as pa

        floats, remainders = parts_of(cells)
        kinds, type = _kinds_of_totals(cells) if self._is_json else 0, self._type_of(name, column, self._assumed)
        self._meet(name, kinds)
        is_exact = kinds & LARGE_INTEGER if self._destination.is_text else type != "float64"
        if (is_rounded(floats, remainders) & ((remainders <= FRACTIONAL) | (not is_exact))).any():
            self._warnings.add(ROUNDING)
        if not is_exact or (self._type_of(name, column, self.kinds) != type and not self._destination.is_text):
            return cells.field(0)
        if self._destination.is_text:
            return _spelled_totals(cells).view(pa.large_binary())
        return _spelled_totals(cells).cast("large_string" if type == "json" else type)

    def finished(self, name: str, column: Column, cells: Any) -> Any:
        if column.kind in NUMERIC:
            return self._totals(name, column, cells)
        if not self._is_json or column.kind not in ("node", "name", "join"):
            return cells
        spans = json_cells.Spans.of(cells)
        if column.kind == "join":
            return json_cells.spelled(spans, json_cells.JOINED, self._warnings, column.separator)[0]
        if column.kind == "name" or self._destination.kind in ("csv", "tsv"):
            return json_cells.spelled(spans, json_cells.UNQUOTED, self._warnings)[0]
        if self._destination.is_text:
            return json_cells.spelled(spans, json_cells.AS_WRITTEN, self._warnings)[0].view("large_binary")
        cells, kinds = json_cells.typed(spans, self._type_of(name, column, self._assumed), self._warnings)
        self._meet(name, kinds)
        return cells
