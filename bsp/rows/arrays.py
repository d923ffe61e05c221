"""NumPy to Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array


def from_numbers(numbers: Array, is_missing: Array | None = None) -> Any:
    """NaN becomes null, which every format can hold. `pa.array` would import pandas, if it is there."""
    if is_missing is None and numbers.dtype == np.float64:
        is_missing = np.isnan(numbers)
    validity = None if is_missing is None else pa.py_buffer(np.packbits(~is_missing, bitorder="little"))
    data = np.packbits(numbers, bitorder="little") if numbers.dtype == bool else np.ascontiguousarray(numbers)
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, pa.py_buffer(data)])


def from_strings(texts: list[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def scalar(value: str | float) -> Any:
    """`pa.scalar` would import pandas too, and so would a plain value among a function's arguments."""
    return (from_strings([value]) if isinstance(value, str) else from_numbers(np.array([value])))[0]


def joined_strings(arrays: list[Any]) -> Any:
    return pa.concat_arrays(arrays) if arrays else pa.nulls(0, pa.large_string())
