"""NumPy to Arrow."""

from collections.abc import Sequence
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


def numbers_of(array: Any, dtype: type) -> Array:
    """It must have no nulls."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]


def from_strings(bounds: Array, text: Array, is_valid: Array | None = None) -> Any:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, [validity, *map(pa.py_buffer, (bounds, text))])


def from_texts(texts: Sequence[str | None]) -> Any:
    spelled = [(text or "").encode(errors="replace") for text in texts]
    is_valid = np.array([text is not None for text in texts]) if None in texts else None
    return from_strings(np.cumsum([0, *map(len, spelled)]), np.frombuffer(b"".join(spelled), np.uint8), is_valid)


def scalar(value: Any) -> Any:
    """`pa.scalar` would import pandas too, and so would a plain value among a function's arguments."""
    return (from_texts([value]) if isinstance(value, str) else from_numbers(np.array([value])))[0]


def joined_strings(arrays: list[Any]) -> Any:
    return pa.concat_arrays(arrays) if arrays else pa.nulls(0, pa.large_string())


def _from_its_start(values: Any) -> Any:
    if isinstance(values, pa.Scalar) or values.type not in (pa.string(), pa.large_string()):
        return values
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array(list(map(_from_its_start, values.chunks)), values.type)
    return pa.concat_arrays([values])


def if_else(condition: Any, x: Any, y: Any) -> Any:
    """Use this where one side may be a scalar: pyarrow 19 garbles a slice of text on the other."""
    import pyarrow.compute as pc

    return pc.if_else(condition, _from_its_start(x), _from_its_start(y))
