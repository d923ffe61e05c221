"""Join Parquet files of one schema without decoding them, so that the ranks can do the encoding.

The row groups are copied as they are, and the footer, a Thrift structure, gets their new offsets.
"""

import io
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from bsp.rows.joining import Framing, Part

MAGIC = b"PAR1"
TRUE, FALSE, BYTE, SHORT, INT, LONG, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
# Field numbers from parquet.thrift.
ROW_COUNT, ROW_GROUPS = 3, 4
GROUP_COLUMNS, GROUP_OFFSET, GROUP_ORDINAL = 1, 5, 7
CHUNK_OFFSET, CHUNK_METADATA = 2, 3
PAGE_OFFSETS = (9, 10, 11)

Fields = dict[int, list[Any]]  # a field's number to its type and value


def _read_varint(file: BinaryIO) -> int:
    value = shift = 0
    while (byte := file.read(1)[0]) >= 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _read(file: BinaryIO, kind: int) -> Any:
    """Read a value of the compact protocol. Integers stay in their zigzag form: twice a positive value."""
    if kind in (SHORT, INT, LONG):
        return _read_varint(file)
    if kind == LIST:
        length, item = divmod(file.read(1)[0], 16)
        return item, [_read(file, item) for _ in range(_read_varint(file) if length == 15 else length)]
    if kind != STRUCT:
        return file.read(_read_varint(file) if kind == BINARY else {DOUBLE: 8, BYTE: 1, TRUE: 1, FALSE: 1}[kind])
    fields: Fields = {}
    number = 0
    while header := file.read(1)[0]:
        number, kind = number + (header >> 4) if header >> 4 else _read_varint(file) >> 1, header & 15
        fields[number] = [kind, None if kind in (TRUE, FALSE) else _read(file, kind)]
    return fields


def _spell(kind: int, value: Any) -> bytes:
    if kind in (SHORT, INT, LONG):
        return _varint(value)
    if kind == LIST:
        item, items = value
        header = bytes([len(items) << 4 | item]) if len(items) < 15 else bytes([0xF0 | item]) + _varint(len(items))
        return header + b"".join(
            each if item == STRUCT and isinstance(each, bytes) else _spell(item, each) for each in items
        )
    if kind != STRUCT:
        return _varint(len(value)) + value if kind == BINARY else value
    parts, previous = [], 0
    for number, (kind, field) in value.items():
        parts.append(
            bytes([number - previous << 4 | kind])
            if 0 < number - previous < 16
            else bytes([kind]) + _varint(2 * number)
        )
        parts.append(b"" if field is None else _spell(kind, field))
        previous = number
    return b"".join(parts) + b"\0"


def _move(fields: Fields, numbers: Sequence[int], distance: int) -> None:
    for number in numbers:
        if number in fields and fields[number][1]:
            fields[number][1] += 2 * distance


def _footer(part: Part) -> Fields:
    with open(part.path, "rb") as file:
        file.seek(part.body[1])
        return _read(io.BytesIO(file.read()), STRUCT)


class ParquetFraming(Framing):
    def __init__(self) -> None:
        super().__init__(MAGIC)

    @staticmethod
    def body_of(path: str) -> tuple[int, int]:
        with open(path, "rb") as file:
            end = file.seek(-8, os.SEEK_END)
            return len(MAGIC), end - int.from_bytes(file.read(4), "little")

    def entries(self, part: Part, at: int) -> list[bytes]:
        groups, distance = _footer(part)[ROW_GROUPS][1][1], at - len(MAGIC)
        for group in groups:
            group.pop(GROUP_ORDINAL, None)
            _move(group, [GROUP_OFFSET], distance)
            for chunk in group[GROUP_COLUMNS][1][1]:
                _move(chunk, [CHUNK_OFFSET], distance)
                _move(chunk[CHUNK_METADATA][1], PAGE_OFFSETS, distance)
        return [_spell(STRUCT, group) for group in groups]

    def tail(self, parts: Sequence[Part], entries: Sequence[Any]) -> bytes:
        footer = _footer(parts[-1])
        footer[ROW_COUNT][1] = 2 * sum(part.tally.rows for part in parts)
        footer[ROW_GROUPS][1] = STRUCT, [group for groups in entries for group in groups]
        spelled = _spell(STRUCT, footer)
        return spelled + len(spelled).to_bytes(4, "little") + MAGIC
