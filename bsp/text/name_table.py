"""A hash table from names to integers."""

from collections.abc import Mapping

import numpy as np

from bsp.native.cache import kernel
from bsp.native.primitives import LANES, inline, shift_right, word_at
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.text.vectors import same_bytes


class Names(Struct):
    """Name i is `text[bounds[i]:bounds[i + 1]]`. Names count from 1, and a miss has the value 0."""

    text: Bytes
    bounds: Ints
    values: Ints
    table: Int32s
    shift: int

    def __init__(self, values: Mapping[bytes, int]) -> None:
        bits = 6 + (2 * len(values)).bit_length()  # nearly empty, so that a miss seldom compares names
        super().__init__(text=np.frombuffer(b"".join(values) + bytes(LANES), np.uint8), shift=64 - min(bits, 24))
        self.bounds = np.cumsum([0, 0, *map(len, values)])
        self.values = np.array([0, *values.values()], np.int64)
        self.table = np.zeros((1 << 64 - self.shift) + len(values) + 1, np.int32)
        kernel(index_names)(self)


@inline
def hash_of(data: Array, begin: int, end: int) -> int:
    """Use its upper bits."""
    length = end - begin
    head = word_at(data, begin) << 64 - 8 * min(length, 8) if length else 0
    tail = word_at(data, max(begin, end - 8)) if length > 8 else 0
    return (head + shift_right(head, 29) + 31 * tail + length) * -0x61C8864680B583EB


@inline
def _slot(names: Names, data: Array, begin: int, end: int) -> int:
    return shift_right(hash_of(data, begin, end), names.shift)


def index_names(names: Names) -> int:
    for index in range(1, len(names.values)):
        slot = _slot(names, names.text, names.bounds[index], names.bounds[index + 1])
        while names.table[slot]:
            slot += 1
        names.table[slot] = index
    return 0


@inline
def look_up(names: Names, data: Array, begin: int, end: int) -> int:
    slot = _slot(names, data, begin, end)
    while names.table[slot]:
        index = names.table[slot]
        at = names.bounds[index]
        if names.bounds[index + 1] - at == end - begin and same_bytes(data, begin, names.text, at, end - begin):
            return names.values[index]
        slot += 1
    return 0
