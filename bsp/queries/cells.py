"""A column's strings and numbers as Arrow arrays, and a total as an answer."""

import math
from typing import Any

import numpy as np

from bsp.base.answers import plain_number
from bsp.errors import Error
from bsp.native.structs import Array
from bsp.queries.language.form import Column
from bsp.text.integers import FRACTIONAL, ROUNDING, is_rounded

VALUE_LIMIT = (1 << 31) - (1 << 20)  # Parquet's, and that of Arrow's regular expressions
NOT_NUMBERS = "the answer is NaN, because a selected node is not a number"
NUMERIC = ("sum", "min", "max", "number")


def check_length(longest: int) -> None:
    if longest > VALUE_LIMIT:
        raise Error("a selected value is longer than the limit of 2 GB")


def string_cells(column: Column, bounds: Array, text: Array, is_found: Array) -> Any:
    """A bare path that finds nothing is null."""
    from bsp.outputs.arrays import from_strings

    return from_strings(bounds, text, is_found if column.kind in ("string", "node") else None)


def numeric_cells(floats: Array, remainders: Array) -> Any:
    import pyarrow as pa

    from bsp.outputs.arrays import from_numbers

    return pa.StructArray.from_arrays([from_numbers(floats), from_numbers(remainders)], ["rounded", "remainder"])


def numbers_in(cells: Any) -> tuple[Array, Array]:
    """Return a numeric column's floats, and what each lacks of an integer."""
    floats, remainders = (
        np.frombuffer(cells.field(index).buffers()[1], dtype)[cells.offset :][: len(cells)]
        for index, dtype in enumerate((np.float64, np.int64))
    )
    return floats, remainders


def single_number(value: float, remainder: int, is_surprising: bool, is_exact: bool, warnings: set[str]) -> Any:
    """Return a total as the answer. A NaN is surprising if some node was selected."""
    if math.isnan(value) and is_surprising:
        warnings.add(NOT_NUMBERS)
    if is_exact and remainder > FRACTIONAL and math.isfinite(value):
        return int(value) + remainder
    if is_rounded(np.array(value), np.array(remainder)):
        warnings.add(ROUNDING)
    return plain_number(value)
