"""Cells to Python values and Arrow arrays."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from bsp.base.answers import plain_number
from bsp.errors import Error
from bsp.native.cache import kernels
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.query.engine.state import ABSENT, CELL
from bsp.query.spool.pages import ROWS, Pages, first_address
from bsp.query.spool.read import ADDRESS, FIRST, LENGTH, Batch, select, spell
from bsp.text.integers import FRACTIONAL, ROUNDING, is_rounded
from homs.query.form import Column, holds_of_nothing

BATCH_CELLS, BATCH_BYTES = 1 << 18, 1 << 24
VALUE_LIMIT = (1 << 31) - (1 << 20)  # Parquet's, and that of Arrow's regular expressions
SIZED_BY = {"string": LENGTH, "name": LENGTH, "node": LENGTH, "join": FIRST, "markup": FIRST}
NOT_NUMBERS = "the answer is NaN, because a selected node is not a number"
NUMERIC = ("sum", "min", "max", "number")


def _new_batch(pages: Pages, columns: list[Column]) -> Batch:
    defaults = [(0, holds_of_nothing(c.condition), 0) if c.kind == "boolean" else (ABSENT, 0, 0) for c in columns]
    batch = Batch(pages=pages, byte_limit=BATCH_BYTES, defaults=np.array(defaults, np.int64).ravel())
    batch.climbs = np.array([column.climbs for column in columns])
    batch.sized_by = np.array([SIZED_BY.get(column.kind, -1) for column in columns])
    return batch


def _numbers(column: Column, cells: Array) -> Array:
    numbers = cells[:, ADDRESS].copy().view(np.float64)
    if column.kind in ("count", "boolean"):
        return numbers.astype(np.int64) if column.kind == "count" else cells[:, ADDRESS] != 0
    return numbers if column.kind == "sum" else np.where(cells[:, FIRST] == ABSENT, np.nan, numbers)


def _strings(batch: Batch, index: int, column: Column, cells: Array) -> Any:
    import pyarrow as pa

    is_found, separator = cells[:, FIRST] != ABSENT, column.separator.encode(errors="replace")
    sizes = cells[:, LENGTH]
    if SIZED_BY[column.kind] == FIRST:
        batch.stack, batch.leaves, batch.places = np.empty((3, sizes.max() + 2), np.int64)
        sizes = is_found * cells[:, FIRST] + sizes * len(separator)
    if sizes.max() > VALUE_LIMIT:
        raise Error("a selected value is longer than the limit of 2 GB")
    batch.separator, batch.separator_length = np.frombuffer(separator + bytes(LANES), np.uint8), len(separator)
    batch.text, batch.offsets = np.empty(sizes.sum() + LANES, np.uint8), np.zeros(len(cells) + 1, np.int64)
    kernels(select, spell)[1](batch, index)
    is_nullable = column.kind in ("string", "node") and not column.afterwards
    validity = pa.py_buffer(np.packbits(is_found, bitorder="little")) if is_nullable else None
    return pa.Array.from_buffers(
        pa.large_string(), len(cells), [validity, *map(pa.py_buffer, (batch.offsets, batch.text))]
    )


def _afterwards(strings: Any, function: str) -> Any:
    import pyarrow.compute as pc

    if function == "local-name":
        return pc.replace_substring_regex(strings, "^[^:]*:", "", max_replacements=1)
    if function == "normalize-space":
        return pc.ascii_trim(pc.replace_substring_regex(strings, "[ \t\r\n]{2,}|[\t\r\n]", " "), " ")
    return pc.utf8_length(strings) if function == "length" else strings


def _array(batch: Batch, index: int, column: Column, cells: Array) -> Any:
    import pyarrow as pa

    from bsp.rows.arrays import from_numbers

    if column.kind in SIZED_BY:
        return reduce(_afterwards, column.afterwards, _strings(batch, index, column, cells))
    numbers = from_numbers(_numbers(column, cells))
    if column.kind not in NUMERIC:
        return numbers
    return pa.StructArray.from_arrays([numbers, from_numbers(cells[:, LENGTH])], ["rounded", "remainder"])


def parts_of(cells: Any) -> tuple[Array, Array]:
    """Return a numeric column's floats, and what each lacks of an integer."""
    floats, remainders = (part.to_numpy(zero_copy_only=False) for part in cells.flatten())
    return floats, remainders


def rounded(cells: Any, warnings: set[str]) -> Any:
    """Give a numeric column as floats, and any other as it is."""
    if not cells.type.num_fields:
        return cells
    if is_rounded(*parts_of(cells)).any():
        warnings.add(ROUNDING)
    return cells.field(0)


def type_of(column: Column) -> str:
    if column.kind in SIZED_BY:
        return "int64" if "length" in column.afterwards else "large_string"
    return {"count": "int64", "boolean": "bool"}.get(column.kind, "float64")


def single_value(column: Column, cell: Array, pages: Pages, warnings: set[str], is_exact: bool) -> Any:
    cells = cell.reshape(1, CELL)
    if column.kind in SIZED_BY:
        batch = _new_batch(pages, [column])
        batch.cells = cell
        return _array(batch, 0, column, cells)[0].as_py()
    value = _numbers(column, cells).item()
    if math.isnan(value) and cell[FIRST] != ABSENT and column.kind != "number":
        warnings.add(NOT_NUMBERS)
    if column.kind in NUMERIC:
        remainder = int(cell[LENGTH])
        if is_exact and remainder > FRACTIONAL and math.isfinite(value):
            return int(value) + remainder
        if is_rounded(np.array(value), np.array(remainder)):
            warnings.add(ROUNDING)
    return plain_number(value) if isinstance(value, float) else value


def batches(pages: Pages, columns: list[Column], chunk: int, end: int) -> Iterator[list[Any]]:
    """Yield a chunk's accepted rows, as one Arrow array for each column."""
    batch = _new_batch(pages, columns)
    batch.row, batch.end, batch.cells = first_address(chunk, ROWS), end, np.empty(CELL * BATCH_CELLS, np.int64)
    while count := kernels(select, spell)[0](batch):
        cells = batch.cells[: count * len(columns) * CELL].reshape(count, len(columns), CELL)
        yield [_array(batch, index, column, cells[:, index]) for index, column in enumerate(columns)]
