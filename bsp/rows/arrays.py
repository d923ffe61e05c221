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


def joined_strings(arrays: list[Any]) -> Any:
    return pa.concat_arrays(arrays) if arrays else pa.nulls(0, pa.large_string())
