"""Give a query's columns their types, which for JSON follow from all the values."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bsp.native.primitives import LANES
from bsp.outputs import casts
from bsp.outputs.casts import EXACTLY
from bsp.outputs.destination import Destination, Types
from bsp.queries.cells import NUMERIC, numbers_in
from bsp.queries.json import types as json_cells
from bsp.queries.language.columns import NESTED, field_address, parts_of
from bsp.queries.language.form import Column, Query
from bsp.text.integers import FRACTIONAL, ROUNDING, is_rounded
from bsp.text.kinds import CONTAINER, FRACTION, LARGE_INTEGER, UNFIT, type_for

C = TypeVar("C", bound=Column)
#: The kinds of JSON value that each column holds, as bits.
Kinds: TypeAlias = Mapping[str, int]
INTEGERS = ("count", "position", "offset", "parent-offset", "length")
NO_ONE_TYPE = (
    "no one type holds every value of the column {0!r}, so it holds their JSON text; "
    "--type NAME=string would drop the quotes"
)


def load_kernels(format: str) -> None:
    if format == "json":
        json_cells.KERNELS.load()


def as_gathered(column: C, format: str) -> C:
    """JSON's values are joined twice: first as they are written, and then decoded."""
    return replace(column, separator=json_cells.PARTING) if format == "json" else column


def joined_kinds(*all_kinds: Kinds) -> Kinds:
    joined: dict[str, int] = defaultdict(int)
    for name, kinds in (item for each in all_kinds for item in each.items()):
        joined[name] |= kinds
    return dict(joined)


def _kinds_of_totals(cells: Any) -> int:
    floats, remainders = numbers_in(cells)
    is_whole, size = remainders > FRACTIONAL, np.abs(floats)
    return (
        FRACTION * bool((~is_whole & ~np.isnan(floats)).any())
        | LARGE_INTEGER * bool((is_whole & is_rounded(floats, remainders)).any())
        | UNFIT * bool((is_whole & (size >= 2.0**63)).any())
    )


def _spelled_totals(cells: Any) -> Any:
    """Write totals as JSON, with every digit of an integer."""
    import pyarrow as pa

    from bsp.outputs.text import as_json

    floats, remainders = numbers_in(cells)
    texts = as_json(cells.field(0)).to_pylist()
    for row in np.flatnonzero((remainders > FRACTIONAL) & np.isfinite(floats)).tolist():
        texts[row] = str(int(floats[row]) + int(remainders[row]))
    return pa.array(texts, pa.large_string())


def _retyped(type: str, texts: Any) -> Any:
    import pyarrow as pa

    if type == "json" or not len(texts):
        return texts if len(texts) else pa.nulls(0, casts.arrow_type(EXACTLY + type))
    from bsp.outputs.arrays import scalar
    from bsp.outputs.text import lines

    data = np.append(np.frombuffer(lines(texts.fill_null(scalar("null"))), np.uint8), np.zeros(LANES, np.uint8))
    ends = np.flatnonzero(data == ord("\n"))
    return json_cells.typed(json_cells.Spans(data, np.append(0, ends[:-1] + 1), ends), type, set())[0]


def _refuse_containers(spans: json_cells.Spans) -> None:
    rows = np.flatnonzero(spans.ends > spans.begins)
    for row in rows[np.isin(spans.text[spans.begins[rows]], list(b"[{"))][:1].tolist():
        raise casts.Misfit(row, spans.text[spans.begins[row] : spans.ends[row]].tobytes().decode(errors="replace"))


def _takes_json(type: str) -> bool:
    return type.removeprefix(EXACTLY) == "json" or bool(casts.item_of(type))


class ColumnTypes:
    """Finishes cells in the types that `kinds` call for, and adds to `kinds` what it meets.

    Once that changes a type, what it has finished is void. With `is_late`, a column that is not nested is kept as JSON.
    """

    notes_kinds = False  # even for a text file, which needs no types

    def __init__(
        self, query: Query, destination: Destination, kinds: Kinds, warnings: set[str], is_late: bool = False
    ) -> None:
        self._columns, self._is_json, self._destination = query.columns, query.format == "json", destination
        self._assumed, self.kinds, self.warnings = kinds, dict(kinds), warnings
        self.inferred = {
            address: column
            for item in (query.columns.items() if self._is_json and not destination.is_text else ())
            for address, column in parts_of(*item)
            if column.kind in ("node", *NUMERIC) and not column.type
        }
        self._late = {name for name, column in query.columns.items() if is_late and self.inferred.get(name) is column}

    def late_types(self, kinds: Kinds) -> dict[str, Callable[[Any], Any]]:
        """Return what gives each column that was kept as JSON the type for these kinds."""
        return {
            name: partial(_retyped, self.inferred_type(self._columns[name], kinds.get(name, 0))) for name in self._late
        }

    def _type_of(self, address: str, column: Column, all_kinds: Kinds) -> str:
        return "json" if address in self._late else self.inferred_type(column, all_kinds.get(address, 0))

    @staticmethod
    def inferred_type(column: Column, kinds: int) -> str:
        if column.kind == "node" or (column.kind in NUMERIC and kinds & LARGE_INTEGER):
            return type_for(kinds, "json")
        if column.kind in INTEGERS:
            return "int64"
        return (
            "bool" if column.kind == "boolean" else "float64" if column.kind in (*NUMERIC, "float") else "large_string"
        )

    def arrow_type(self, address: str, column: Column) -> Any:
        import pyarrow as pa

        if column.kind not in NESTED:
            return casts.arrow_type(column.type or EXACTLY + self._type_of(address, column, self._assumed))
        types = [(name, self.arrow_type(field_address(address, column, name), field)) for name, field in column.fields]
        if column.kind == "struct":
            return pa.struct(types)
        return pa.list_(types[0][1]) if column.kind == "list" else pa.map_(types[0][1], types[1][1])

    @property
    def types(self) -> Types:
        return {name: self.arrow_type(name, column) for name, column in self._columns.items()}

    def changed(self, kinds: Kinds) -> list[str]:
        """Name the columns to which these kinds give another type."""
        return [
            address
            for address, column in self.inferred.items()
            if self._type_of(address, column, kinds) != self._type_of(address, column, self._assumed)
        ]

    def warn_of_json_text(self, kinds: Kinds) -> None:
        for address, column in self.inferred.items():
            if self.inferred_type(column, kinds.get(address, 0)) == "json" and kinds[address] & ~CONTAINER:
                self.warnings.add(NO_ONE_TYPE.format(address))

    def _meet(self, address: str, kinds: int) -> None:
        self.kinds[address] = self.kinds.get(address, 0) | kinds

    def _totals(self, address: str, column: Column, cells: Any) -> Any:
        floats, remainders = numbers_in(cells)
        is_text = self._destination.is_text or column.type
        kinds, type = _kinds_of_totals(cells) if self._is_json else 0, self._type_of(address, column, self._assumed)
        self._meet(address, kinds)
        is_exact = kinds & LARGE_INTEGER if is_text else type != "float64"
        if (is_rounded(floats, remainders) & ((remainders <= FRACTIONAL) | (not is_exact))).any():
            self.warnings.add(ROUNDING)
        if not is_exact or (self._type_of(address, column, self.kinds) != type and not is_text):
            return cells.field(0)
        spelled = _spelled_totals(cells)
        return (
            spelled
            if column.type
            else spelled.view("large_binary")
            if is_text
            else spelled.cast(casts.arrow_type(type))
        )

    def _from_json(self, address: str, column: Column, spans: json_cells.Spans, is_nested: bool) -> Any:
        if column.kind == "join":
            return json_cells.spelled(spans, json_cells.JOINED, self.warnings, column.separator)[0]
        if column.kind == "node" and column.type == EXACTLY + "large_string":
            _refuse_containers(spans)
        if column.kind == "name" or column.type:
            how = json_cells.AS_WRITTEN if column.kind == "node" and _takes_json(column.type) else json_cells.UNQUOTED
            return json_cells.spelled(spans, how, self.warnings)[0]
        if self._destination.is_text:
            if self.notes_kinds:
                self._meet(address, json_cells.typed(spans, "json", self.warnings)[1])
            is_bare = self._destination.kind in ("csv", "tsv") and not is_nested
            cells, _ = json_cells.spelled(
                spans, json_cells.UNQUOTED if is_bare else json_cells.AS_WRITTEN, self.warnings
            )
            return cells if is_bare else cells.view("large_binary")
        cells, kinds = json_cells.typed(spans, self._type_of(address, column, self._assumed), self.warnings)
        self._meet(address, kinds)
        return cells

    def finished(self, address: str, column: Column, cells: Any, is_nested: bool = False) -> Any:
        """It may raise `casts.Misfit`."""
        if column.type == EXACTLY + "json" and self._destination.is_text:
            column = replace(column, type="")
        if column.kind in NUMERIC:
            cells = self._totals(address, column, cells)
        elif self._is_json and column.kind in ("node", "name", "join"):
            cells = self._from_json(address, column, json_cells.Spans.of(cells), is_nested)
        if not column.type:
            return cells
        if _takes_json(column.type) and column.kind != "node":
            from bsp.outputs.text import as_json

            is_spelled = column.kind in NUMERIC and cells.type == "large_string"
            cells = cells if is_spelled else as_json(cells)
        if casts.item_of(column.type):
            return casts.declared_from_json(cells, column.type)
        is_text = self._destination.is_text and "binary" in column.type
        return casts.declared(cells, "large_string" if is_text else column.type)
