"""Spell columns as CSV, TSV or JSON Lines, with Arrow's vectorised string functions.

A column of the type `large_binary` holds JSON text, which JSON Lines takes as it is.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.rows.arrays import scalar
from homs.numerals import DECIMAL

DELIMITERS = {"csv": ",", "tsv": "\t"}
FORMULA = r"^[=+\-@\t\r]|^\s+[=+\-@]"
NUMBER = rf"^ *[-+]?{DECIMAL} *$"


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(scalar(part) if isinstance(part, str) else part for part in (*parts, "")))


def bytes_of(strings: Any) -> memoryview:
    """Return all the strings, end to end."""
    _, offsets, data = strings.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[strings.offset, strings.offset + len(strings)]]
    return memoryview(data or b"")[first:last].cast("B")


def _bytes_among(strings: Any, wanted: bytes) -> list[int]:
    """Most columns need no escapes at all, and one pass over their bytes shows it."""
    data = np.frombuffer(bytes_of(strings), np.uint8)
    low = data[(data <= max(byte for byte in wanted if byte < 64)) & (data != 32) | (data == max(wanted))]
    counts = np.bincount(low, minlength=256)
    return [byte for byte in wanted if counts[byte]]


def _numbers(values: Any) -> Any:
    """Whole numbers have no point and no exponent."""
    spelled = pc.cast(values, pa.large_string())
    if not pa.types.is_floating(values.type):
        return spelled
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), scalar(2.0**63)))
    return pc.if_else(is_whole, pc.cast(pc.cast(values, pa.int64(), safe=False), pa.large_string()), spelled)


def _delimited(values: Any, delimiter: str, guards: bool) -> tuple[Any, int]:
    if values.type == pa.large_binary():
        values = as_json(values)
    if values.type != pa.large_string():
        return _numbers(values), 0
    guarded = 0
    if guards and pc.any(is_risky := pc.match_substring_regex(values, FORMULA)).as_py():
        is_risky = pc.and_not(is_risky, pc.match_substring_regex(values, NUMBER))
        values, guarded = pc.if_else(is_risky, _joined("'", values), values), pc.sum(is_risky).as_py()
    needs_quotes = pc.equal(pc.binary_length(values), scalar(0))  # which tells an empty string from null
    for byte in _bytes_among(values, f'"\r\n{delimiter}'.encode()):
        needs_quotes = pc.or_(needs_quotes, pc.match_substring(values, chr(byte)))
    if pc.any(needs_quotes).as_py():
        values = pc.if_else(needs_quotes, _joined('"', pc.replace_substring(values, '"', '""'), '"'), values)
    return values, guarded


def delimited_rows(columns: Sequence[Any], kind: str, guards: bool) -> tuple[memoryview, int]:
    """Return the lines, and how many fields were kept from being formulas."""
    fields, guarded = zip(*(_delimited(column, DELIMITERS[kind], guards) for column in columns), strict=True)
    null = scalar('""' if len(fields) == 1 else "")  # readers skip a blank line
    parts = [part for field in fields for part in (field.fill_null(null), DELIMITERS[kind])]
    return bytes_of(_joined(*parts[:-1], "\n")), sum(guarded)


def as_json(values: Any) -> Any:
    if values.type == pa.large_binary():
        return values.view(pa.large_string())
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, pa.nulls(1, values.type)[0])
    if values.type != pa.large_string():
        return _numbers(values)
    for byte in _bytes_among(values, b'\\"' + bytes(range(32))):
        values = pc.replace_substring(values, chr(byte), json.dumps(chr(byte))[1:-1])
    return _joined('"', values, '"')


def json_rows(columns: Sequence[Any], names: Sequence[str]) -> memoryview:
    parts = []
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        key = ("," if index else "{") + json.dumps(name, ensure_ascii=False) + ":"
        parts += [key, as_json(column).fill_null(scalar("null"))]
    return bytes_of(_joined(*parts, "}\n"))


def lines(strings: Any) -> memoryview:
    is_json = strings.type == pa.large_binary()
    return bytes_of(_joined(as_json(strings).fill_null(scalar("null")) if is_json else strings, "\n"))
