"""The sets of `member()`: one value to a line, and a hash table over them."""

import os
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError, UsageError
from bsp.formats.format import UTF8_MARK
from bsp.inputs.sources import examine, open_source
from bsp.native.primitives import LANES, inline, shift_right, word_at
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.text.vectors import same_bytes

SIZE_LIMIT = 1 << 31
PIECE = 1 << 22


class Values(NamedTuple):
    text: Array
    begins: Array
    ends: Array

    def __repr__(self) -> str:
        return f"Values({len(self.begins)}, {zlib.crc32(self.text.data)}, {zlib.crc32(self.ends.data)})"


def text_of_file(path: str) -> bytearray:
    text = bytearray()
    with open_source(examine(path)) as opened:
        while count := opened.read_into(memoryview(piece := bytearray(PIECE)), len(text)):
            text += piece[:count]
            if len(text) > SIZE_LIMIT:
                raise InputError(path, "this file is larger than the limit of 2 GiB")
    return checked_text(path, text)


def checked_text(path: str, text: bytearray) -> bytearray:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        raise InputError(path, "this is not valid UTF-8; save it in that encoding", error.start) from None
    return text.removeprefix(UTF8_MARK)


def _lines_of(path: str) -> Values:
    data = np.frombuffer(text_of_file(path) + b"\n" + bytes(LANES), np.uint8)
    ends = np.flatnonzero((data == ord("\n")) | (data == ord("\r")))
    begins = np.append(0, ends[:-1] + 1)
    for edges, offset, step in ((begins, 0, 1), (ends, -1, -1)):
        lines = np.arange(len(edges))
        while len(lines := lines[np.isin(data[edges[lines] + offset], (9, 32)) & (begins[lines] < ends[lines])]):
            edges[lines] += step
    return Values(data, begins[begins < ends], ends[begins < ends])


def values_of(name: str, given: Any) -> Values:
    """Read a file, whose lines are trimmed, or take any other iterable's items as they print."""
    if isinstance(given, str | bytes | os.PathLike):
        return _lines_of(os.fsdecode(given))
    if not isinstance(given, Iterable):
        raise UsageError(f"the set {name!r} must be a file's name or some values, not {given!r}")
    spelled = [str(item).encode(errors="surrogatepass") for item in given]
    bounds = np.cumsum([0, *map(len, spelled)])
    return Values(np.frombuffer(b"".join(spelled) + bytes(LANES), np.uint8), bounds[:-1], bounds[1:])


class ValueSet(Struct):
    text: Bytes
    begins: Ints
    ends: Ints
    buckets: Int32s  # a value's number from 1, or 0

    def __init__(self, values: Values) -> None:
        super().__init__(**values._asdict(), buckets=np.zeros(4 << len(values.begins).bit_length(), np.int32))
        KERNELS[index_values](self)

    def holds(self, text: Array, begins: Array, ends: Array) -> Array:
        asked = Asked(text=text, begins=begins, ends=ends, answers=np.empty(len(begins), np.uint8))
        KERNELS[find_values](self, asked)
        return asked.answers.view(bool)


class Asked(Struct):
    text: Bytes
    begins: Ints
    ends: Ints
    answers: Bytes


@inline
def _slot_of(values: ValueSet, data: Array, begin: int, end: int) -> int:
    """Return the slot that holds a value, or else the free one where it would be."""
    slot = end - begin
    for at in range(begin, end, 8):
        slot = (slot ^ word_at(data, at) << 8 * max(at + 8 - end, 0)) * -0x61C8864680B583EB
        slot ^= shift_right(slot, 32)
    slot = shift_right(slot * -0x61C8864680B583EB, 32)
    while True:
        slot &= len(values.buckets) - 1
        index = values.buckets[slot] - 1
        if index < 0:
            return slot
        if values.ends[index] - values.begins[index] == end - begin and same_bytes(
            data, begin, values.text, values.begins[index], end - begin
        ):
            return slot
        slot += 1


def index_values(values: ValueSet) -> int:
    for index in range(len(values.begins)):
        values.buckets[_slot_of(values, values.text, values.begins[index], values.ends[index])] = index + 1
    return 0


def find_values(values: ValueSet, asked: Asked) -> int:
    for index in range(len(asked.answers)):
        asked.answers[index] = values.buckets[_slot_of(values, asked.text, asked.begins[index], asked.ends[index])] != 0
    return 0


KERNELS = Together(index_values, find_values)
