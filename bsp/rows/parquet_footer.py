"""Join Parquet files of one schema without decoding them, so that the ranks can do the encoding.

The row groups are copied as they are, and the footer, a Thrift structure, gets their new offsets.
"""

import io
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from bsp.base.files import copy_range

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
        return header + b"".join(_spell(item, each) for each in items)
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


def join(paths: Sequence[str], output: BinaryIO) -> None:
    written, rows, groups = output.write(MAGIC), 0, []
    for path in paths:
        with open(path, "rb") as part:
            part.seek(-8, os.SEEK_END)
            end = part.seek(-8 - int.from_bytes(part.read(4), "little"), os.SEEK_END)
            footer = _read(io.BytesIO(part.read()), STRUCT)
        for group in footer[ROW_GROUPS][1][1]:
            group.pop(GROUP_ORDINAL, None)
            _move(group, [GROUP_OFFSET], written - len(MAGIC))
            for chunk in group[GROUP_COLUMNS][1][1]:
                _move(chunk, [CHUNK_OFFSET], written - len(MAGIC))
                _move(chunk[CHUNK_METADATA][1], PAGE_OFFSETS, written - len(MAGIC))
            groups.append(group)
        copy_range(path, len(MAGIC), end, output)
        written, rows = written + end - len(MAGIC), rows + footer[ROW_COUNT][1]
    footer[ROW_COUNT][1], footer[ROW_GROUPS][1] = rows, (STRUCT, groups)
    spelled = _spell(STRUCT, footer)
    output.write(spelled + len(spelled).to_bytes(4, "little") + MAGIC)
