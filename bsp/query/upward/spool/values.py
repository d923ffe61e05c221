"""Cells to Python values and Arrow arrays."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.query.cells import NUMERIC, check_length, numeric_cells, single_number, string_cells
from bsp.query.upward.spool.accepted import (
    JOINED_BYTES,
    JOINED_STRINGS,
    KERNELS,
    LENGTH,
    PRESENCE,
    SCALAR,
    SCALAR_REMAINDER,
    Batch,
    select,
    spell,
)
from bsp.query.upward.spool.pages import ROW_SPACE, Pages, first_address
from bsp.query.upward.stacks.state import ABSENT, CELL
from homs.query.upward.conditions import Gathered, holds_of_nothing

BATCH_CELLS, BATCH_BYTES = 1 << 18, 1 << 24
SIZED_BY = {"string": LENGTH, "name": LENGTH, "node": LENGTH, "join": JOINED_BYTES, "markup": JOINED_BYTES}


def _new_batch(pages: Pages, columns: list[Gathered]) -> Batch:
    defaults = [(0, holds_of_nothing(c.condition), 0) if c.kind == "boolean" else (ABSENT, 0, 0) for c in columns]
    batch = Batch(pages=pages, byte_limit=BATCH_BYTES, defaults=np.array(defaults, np.int64).ravel())
    batch.climbs = np.array([column.climbs for column in columns])
    batch.sized_by = np.array([SIZED_BY.get(column.kind, -1) for column in columns])
    return batch


def _numbers(column: Gathered, cells: Array) -> Array:
    numbers = cells[:, SCALAR].copy().view(np.float64)
    if column.kind in ("count", "boolean"):
        return numbers.astype(np.int64) if column.kind == "count" else cells[:, SCALAR] != 0
    return numbers if column.kind == "sum" else np.where(cells[:, PRESENCE] == ABSENT, np.nan, numbers)


def _afterwards(strings: Any, function: str) -> Any:
    if function == "string":
        return strings
    import pyarrow.compute as pc

    if function == "local-name":
        return pc.replace_substring_regex(strings, "^[^:]*:", "", max_replacements=1)
    if function == "normalize-space":
        return pc.ascii_trim(pc.replace_substring_regex(strings, "[ \t\r\n]{2,}|[\t\r\n]", " "), " ")
    return pc.utf8_length(strings)


def _strings(batch: Batch, index: int, column: Gathered, cells: Array) -> Any:
    is_found, separator = cells[:, PRESENCE] != ABSENT, column.separator.encode(errors="replace")
    if SIZED_BY[column.kind] == JOINED_BYTES:
        batch.stack, batch.leaves, batch.places = np.empty((3, cells[:, JOINED_STRINGS].max() + 2), np.int64)
        sizes = is_found * cells[:, JOINED_BYTES] + cells[:, JOINED_STRINGS] * len(separator)
    else:
        sizes = cells[:, LENGTH]
    check_length(sizes.max())
    batch.separator, batch.separator_length = np.frombuffer(separator + bytes(LANES), np.uint8), len(separator)
    batch.text, batch.offsets = np.empty(sizes.sum() + LANES, np.uint8), np.zeros(len(cells) + 1, np.int64)
    KERNELS[spell](batch, index)
    strings = string_cells(column, batch.offsets, batch.text, is_found | bool(column.afterwards))
    return reduce(_afterwards, column.afterwards, strings)


def _array(batch: Batch, index: int, column: Gathered, cells: Array) -> Any:
    from bsp.rows.arrays import from_numbers

    if column.kind in SIZED_BY:
        return _strings(batch, index, column, cells)
    numbers = _numbers(column, cells)
    return numeric_cells(numbers, cells[:, SCALAR_REMAINDER]) if column.kind in NUMERIC else from_numbers(numbers)


def single_value(column: Gathered, cell: Array, pages: Pages, warnings: set[str], is_exact: bool) -> Any:
    cells = cell.reshape(1, CELL)
    if column.kind in SIZED_BY:
        batch = _new_batch(pages, [column])
        batch.cells = cell
        return _array(batch, 0, column, cells)[0].as_py()
    value = _numbers(column, cells).item()
    if column.kind not in NUMERIC:
        return value
    return single_number(
        value, int(cell[SCALAR_REMAINDER]), cell[PRESENCE] != ABSENT and column.kind != "number", is_exact, warnings
    )


def batches(pages: Pages, columns: list[Gathered], chunk: int, end: int) -> Iterator[list[Any]]:
    """Yield a chunk's accepted rows, as one Arrow array for each column."""
    batch = _new_batch(pages, columns)
    batch.row, batch.end, batch.cells = first_address(chunk, ROW_SPACE), end, np.empty(CELL * BATCH_CELLS, np.int64)
    while count := KERNELS[select](batch):
        cells = batch.cells[: count * len(columns) * CELL].reshape(count, len(columns), CELL)
        yield [_array(batch, index, column, cells[:, index]) for index, column in enumerate(columns)]
