"""Turn an item into buffers and back, without copying its large arrays."""

import pickle
from collections.abc import Generator
from typing import Any

import numpy as np

from bsp.errors import Unsendable

WORTH_A_MESSAGE = 1 << 14  # smaller arrays are copied into the pickle

#: Yields the buffers to fill, one after another, and then returns the item.
Unpacker = Generator[memoryview, None, Any]


def pickled(item: Any, **options: Any) -> bytes:
    try:
        return pickle.dumps(item, 5, **options)
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError) as error:
        raise Unsendable(f"a value cannot be pickled, so it cannot go to another rank: {error}") from error


def buffers_of(item: Any, least: int) -> list[memoryview]:
    """Return the pickle, and then the arrays of at least so many bytes."""
    buffers: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < least:
            return True
        buffers.append(buffer.raw())
        return False

    return [memoryview(pickled(item, buffer_callback=stays_inside)), *buffers]


def pack(item: Any) -> list[memoryview]:
    """Return the number of buffers, their sizes, and the buffers. None of these is empty."""
    buffers = buffers_of(item, WORTH_A_MESSAGE)
    sizes = np.array([len(buffers), *map(len, buffers)], np.int64).data.cast("B")
    return [sizes[:8], sizes[8:], *buffers]


def unpack() -> Unpacker:
    count = np.empty(1, np.int64)
    yield count.data.cast("B")
    sizes = np.empty(count[0], np.int64)
    yield sizes.data.cast("B")
    buffers = [np.empty(size, np.uint8).data for size in sizes]
    yield from buffers
    return pickle.loads(buffers[0], buffers=buffers[1:])
