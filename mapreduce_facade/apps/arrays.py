"""Open `.npy` arrays of numbers, and split them by rows."""

from itertools import pairwise

import numpy as np

from bsp.errors import InputError
from bsp.inputs.sources import examine
from bsp.native.structs import Array

SPLIT_BYTES = 1 << 26


def open_array(path: str, is_matrix: bool = True) -> Array:
    """Map an array, without reading it."""
    examine(path)
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, OSError) as error:
        raise InputError(path, f"expected a NumPy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(path, f"expected real numbers, found {array.dtype}")
    if is_matrix and (array.ndim != 2 or array.size == 0):
        raise InputError(path, f"expected a matrix, found an array of shape {array.shape}")
    return array


def row_ranges(array: Array, workers: int) -> list[tuple[int, int]]:
    count = min(len(array), workers * (1 + array.nbytes // (workers * SPLIT_BYTES)))
    return list(pairwise(len(array) * index // max(count, 1) for index in range(count + 1)))
