"""Join Parquet files of one schema without decoding them, so that the ranks can do the encoding.

The row groups are copied as they are, and the footer, a Thrift structure, gets their new offsets.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp.native.cache import kernel
from bsp.native.primitives import inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.outputs.joining import Framing, Part

MAGIC = b"PAR1"
TRUE, FALSE, BYTE, SHORT, INT, LONG, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
# What a field is to us, by the struct that it is in and its number in parquet.thrift.
OTHER, FILE, GROUP, CHUNK, METADATA, ROW_COUNT, OFFSET, ORDINAL = range(8)
ROLES = np.zeros((ORDINAL + 1, 16), np.int64)
ROLES[FILE, [3, 4]] = ROW_COUNT, GROUP
ROLES[GROUP, [1, 5, 7]] = CHUNK, OFFSET, ORDINAL
ROLES[CHUNK, [2, 3]] = OFFSET, METADATA
ROLES[METADATA, [9, 10, 11]] = OFFSET
# An open struct or list. A struct has -1 items left, and the number of its latest field in place of their kind.
ROLE, LEFT, KIND, FRAME = range(4)


class Footer(Struct):
    """`groups` gets the row groups, with their offsets moved. The last five are places in `data`."""

    data: Bytes
    frames: Ints
    groups: Bytes
    size: int
    count: int
    copied: int
    rows_begin: int
    rows_end: int
    list_begin: int
    list_end: int


@inline
def _varint_at(data: Array, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _replace(footer: Footer, begin: int, end: int, value: int) -> None:
    """Copy up to `begin`, and write a varint in place of what follows, unless it is 0."""
    for at in range(footer.copied, begin):
        footer.groups[footer.size + at - footer.copied] = footer.data[at]
    footer.size, footer.copied = footer.size + begin - footer.copied, end
    while value:
        footer.groups[footer.size] = value & 0x7F | 0x80 * (value >= 0x80)
        footer.size, value = footer.size + 1, value >> 7


def _pass_scalar(footer: Footer, kind: int, role: int, at: int, distance: int) -> int:
    """Integers stay in their zigzag form, which is twice a positive value."""
    if kind < SHORT or kind == DOUBLE:
        return at + (8 if kind == DOUBLE else 1)
    value, end = _varint_at(footer.data, at)
    if role == ROW_COUNT:
        footer.rows_begin, footer.rows_end = at, end
    elif role == ORDINAL:  # the last field, so that no other's number depends on it
        _replace(footer, at - 1, end, 0)
    elif role == OFFSET and value:
        _replace(footer, at, end, value + 2 * distance)
    return end + value * (kind == BINARY)


def move_groups(footer: Footer, distance: int) -> int:
    """Walk Thrift's compact protocol."""
    data, frames, at, frame = footer.data, footer.frames, 0, 0
    frames[ROLE], frames[LEFT], frames[KIND] = FILE, -1, 0
    while frame >= 0:
        role, kind, is_struct = frames[frame + ROLE], frames[frame + KIND], frames[frame + LEFT] < 0
        if not (data[at] if is_struct else frames[frame + LEFT]):
            if role == GROUP and not is_struct:
                footer.list_end = at
                _replace(footer, at, at, 0)
            at, frame = at + is_struct, frame - FRAME
            continue
        if is_struct:
            number, kind, at = kind + (data[at] >> 4), data[at] & 15, at + 1
            if data[at - 1] < 16:
                number, at = _varint_at(data, at)
                number >>= 1
            frames[frame + KIND], role = number, ROLES[role, min(number, 15)]
        else:
            frames[frame + LEFT] -= 1
        if kind == STRUCT or kind == LIST:
            begin, left, item = at, -1, 0
            if kind == LIST:
                item = data[at] & 15
                left, at = _varint_at(data, at + 1) if data[at] >> 4 == 15 else (data[at] >> 4, at + 1)
                if role == GROUP:
                    footer.list_begin, footer.count, footer.copied = begin, left, at
            frame += FRAME
            frames[frame + ROLE], frames[frame + LEFT], frames[frame + KIND] = role, left, item
        elif kind > FALSE or not is_struct:
            at = _pass_scalar(footer, kind, role, at, distance)
    return 0


def _footer(part: Part, distance: int) -> Footer:
    data = np.fromfile(part.path, np.uint8, part.end - part.body[1] if part.end else -1, offset=part.body[1])
    footer = Footer(data=data, frames=np.empty(64 * FRAME, np.int64), groups=np.empty(3 * len(data), np.uint8))
    kernel(move_groups)(footer, distance)
    return footer


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


class ParquetFraming(Framing):
    def __init__(self) -> None:
        super().__init__(MAGIC)

    @staticmethod
    def body_of(path: str) -> tuple[int, int]:
        with open(path, "rb") as file:
            end = file.seek(-8, os.SEEK_END)
            return len(MAGIC), end - int.from_bytes(file.read(4), "little")

    def entries(self, part: Part, at: int) -> tuple[int, bytes]:
        footer = _footer(part, at - len(MAGIC))
        return footer.count, footer.groups[: footer.size].tobytes()

    def tail(self, parts: Sequence[Part], entries: Sequence[Any]) -> bytes:
        footer, count = _footer(parts[-1], 0), sum(count for count, _ in entries)
        data = footer.data[: -4 - len(MAGIC)].tobytes()
        spelled = b"".join(
            [
                data[: footer.rows_begin],
                _varint(2 * sum(part.tally.rows for part in parts)),
                data[footer.rows_end : footer.list_begin],
                bytes([count << 4 | STRUCT]) if count < 15 else bytes([0xF0 | STRUCT]) + _varint(count),
                *(groups for _, groups in entries),
                data[footer.list_end :],
            ]
        )
        return spelled + len(spelled).to_bytes(4, "little") + MAGIC
