"""Lists that a kernel appends to. Python makes more room when one is full."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp.native.primitives import LANES, call_python, inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.text.utf8 import put_character
from bsp.text.vectors import copy_bytes


class _List(Struct):
    size: int
    wanted: int
    grow: int
    replaced_in_calls = ("items",)

    def __init__(self, dtype: type) -> None:
        super().__init__(items=np.empty(4 * LANES, dtype))
        self.grow = self.callback(_List._grow)

    def assign(self: Any, items: Sequence[int] | Array) -> None:
        self.reserve("items", 0, len(items) + LANES)
        self.items[: len(items)], self.size = items, len(items)

    def _grow(self) -> None:
        self.reserve("items", self.size, self.wanted + LANES)


class ByteList(_List):
    items: Bytes

    def __init__(self) -> None:
        super().__init__(np.uint8)

    def slice(self, begin: int = 0, end: int | None = None) -> bytes:
        return self.items[begin : self.size if end is None else end].tobytes()


class IntList(_List):
    items: Ints

    def __init__(self) -> None:
        super().__init__(np.int64)


@inline
def make_room(target: ByteList | IntList, more: int) -> None:
    if target.size + more + LANES > len(target.items):
        target.wanted = more
        call_python(target.grow)


@inline
def append(target: ByteList | IntList, item: int) -> None:
    make_room(target, 1)
    target.items[target.size] = item
    target.size += 1


@inline
def append_bytes(target: ByteList, data: Array, begin: int, end: int) -> None:
    make_room(target, end - begin)
    copy_bytes(target.items, target.size, data, begin, end - begin)
    target.size += end - begin


def append_character(target: ByteList, code: int) -> None:
    make_room(target, 4)
    target.size = put_character(target.items, target.size, code)
