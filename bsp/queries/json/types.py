"""Turn a column of JSON texts into a typed one."""

import math
from typing import Any, NamedTuple

import numpy as np

from bsp.formats.json.escapes import QUOTE, find_escape, has_half_pair, unescape
from bsp.formats.json.scalars import skip_digits
from bsp.formats.names import HALF_PAIR
from bsp.native.primitives import LANES, inline
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.native.together import Together
from bsp.text.kinds import (
    FRACTION,
    LOWER_N,
    LOWER_T,
    SMALL_INTEGER,
    UNFIT,
    kind_by_start,
    read_integer,
)
from bsp.text.numbers import SCRATCH, read_non_finite, read_number_before
from bsp.text.vectors import copy_bytes

PARTING = "\n"  # between the values that a column joins; no JSON text holds one
NEWLINE = ord(PARTING)
AS_WRITTEN, UNQUOTED, JOINED = range(3)


class Spans(NamedTuple):
    """Cell i is `text[begins[i]:ends[i]]`, and empty if it has no value."""

    text: Array
    begins: Array
    ends: Array

    @classmethod
    def of(cls, cells: Any) -> "Spans":
        if isinstance(cells, Spans):
            return cells
        _, offsets, text = cells.buffers()
        bounds = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells) + 1]
        return cls(np.frombuffer(text, np.uint8), bounds[:-1], bounds[1:])


class Cells(Struct):
    text: Bytes
    begins: Ints
    ends: Ints
    is_valid: Bytes  # JSON's null becomes the table's
    digits: Bytes
    integers: Ints  # and booleans
    floats: Floats
    target: Bytes
    bounds: Ints
    separator: Bytes
    separator_length: int
    has_halves: int

    def __init__(self, spans: Spans) -> None:
        super().__init__(**spans._asdict(), is_valid=np.empty(len(spans.begins), np.uint8))


@inline
def _read_number(cells: Cells, row: int, begin: int, end: int) -> int:
    reached, number = read_number_before(cells.text, begin, end, cells.digits)
    if reached == begin:
        cells.floats[row] = read_non_finite(cells.text, begin)[1]
        return FRACTION
    cells.floats[row] = number
    if number != np.floor(number) or (end - begin > 1 and skip_digits(cells.text, begin + 1) < end):
        return FRACTION if math.isfinite(number) else UNFIT
    kind, cells.integers[row] = (
        (SMALL_INTEGER, int(number)) if end - begin < 16 else read_integer(cells.text, begin, end)
    )
    return kind


def read_values(cells: Cells) -> int:
    """Fill `is_valid`, `integers` and `floats`, and return the kinds of value that were met."""
    kinds = 0
    for row in range(len(cells.is_valid)):
        begin, end = cells.begins[row], cells.ends[row]
        first = cells.text[begin] if begin < end else LOWER_N
        cells.is_valid[row], cells.integers[row], cells.floats[row] = first != LOWER_N, first == LOWER_T, 0.0
        kinds |= _read_number(cells, row, begin, end) if kind_by_start(first) == FRACTION else kind_by_start(first)
    return kinds


@inline
def _spell(cells: Cells, begin: int, end: int, size: int, unquotes: bool) -> int:
    if unquotes and cells.text[begin] == QUOTE:
        begin, end = begin + 1, end - 1
        if find_escape(cells.text, begin, end) < end:
            cells.has_halves |= has_half_pair(cells.text, begin, end)
            return unescape(cells.text, begin, end, cells.target, size)
    copy_bytes(cells.target, size, cells.text, begin, end - begin)
    return size + end - begin


def spell_values(cells: Cells, how: int) -> int:
    """Fill `is_valid`, `target` and `bounds`, and return the kinds of value, with every number a fraction."""
    text, size, kinds = cells.text, 0, 0
    for row in range(len(cells.is_valid)):
        begin, last = cells.begins[row], cells.ends[row]
        kind = kind_by_start(text[begin]) if begin < last else 0
        cells.is_valid[row], kinds = how == JOINED or kind != 0, kinds | kind
        while begin < last and cells.is_valid[row]:
            end = begin if how == JOINED else last
            while end < last and text[end] != NEWLINE:
                end += 1
            size, begin = _spell(cells, begin, end, size, how != AS_WRITTEN), end + 1
            if end < last:
                copy_bytes(cells.target, size, cells.separator, 0, cells.separator_length)
                size += cells.separator_length
        cells.bounds[row + 1] = size
    return kinds


KERNELS = Together(read_values, spell_values)


def spelled(spans: Spans, how: int, warnings: set[str], separator: str = "") -> tuple[Any, int]:
    from bsp.outputs.arrays import from_strings

    cells, between = Cells(spans), separator.encode(errors="replace")
    cells.separator, cells.separator_length = np.frombuffer(between + bytes(LANES), np.uint8), len(between)
    partings = (
        np.count_nonzero(spans.text[spans.begins[0] : spans.ends[-1]] == NEWLINE) if between and len(spans.ends) else 0
    )
    cells.target = np.empty(int((spans.ends - spans.begins).sum()) + partings * len(between) + LANES, np.uint8)
    cells.bounds = np.zeros(len(spans.begins) + 1, np.int64)
    kinds = KERNELS[spell_values](cells, how)
    if cells.has_halves:
        warnings.add(HALF_PAIR)
    return from_strings(cells.bounds, cells.target[: cells.bounds[-1]], cells.is_valid), kinds


def _read(spans: Spans) -> tuple[Cells, int]:
    cells = Cells(spans)
    cells.digits, cells.floats = np.empty(SCRATCH, np.uint8), np.empty(len(spans.begins))
    cells.integers = np.empty(len(spans.begins), np.int64)
    return cells, KERNELS[read_values](cells)


def typed(spans: Spans, type: str, warnings: set[str]) -> tuple[Any, int]:
    """Convert to a type, and return the kinds of value that were met. Unless it holds them, the cells are void."""
    from bsp.outputs.arrays import from_numbers

    if type in ("large_string", "json"):
        strings, kinds = spelled(spans, AS_WRITTEN if type == "json" else UNQUOTED, warnings)
        return strings, _read(spans)[1] if kinds & FRACTION else kinds
    cells, kinds = _read(spans)
    numbers = cells.floats if type == "float64" else cells.integers.astype(type, copy=False)
    return from_numbers(numbers, cells.is_valid == 0), kinds
