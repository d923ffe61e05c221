"""Turn a column of JSON texts into a typed one."""

import math
from typing import Any

import numpy as np

from bsp.formats.json.escapes import QUOTE, has_half_pair, unescape
from bsp.formats.json.scalars import skip_digits
from bsp.formats.names import HALF_PAIR
from bsp.native.cache import kernels
from bsp.native.primitives import LANES, inline
from bsp.native.structs import Bytes, Floats, Ints, Struct
from bsp.text.numbers import MINUS, SCRATCH, ZERO, read_number
from bsp.text.vectors import copy_bytes

# UNFIT is what only JSON text can hold: a number past int64 or float64.
BOOLEAN, SMALL_INTEGER, LARGE_INTEGER, FRACTION, STRING, CONTAINER, UNFIT = (1 << bit for bit in range(7))
TYPES = {
    "large_string": STRING,
    "bool": BOOLEAN,
    "int64": SMALL_INTEGER | LARGE_INTEGER,
    "float64": SMALL_INTEGER | FRACTION,
}
PARTING = "\n"  # between the values that a column joins; no JSON text holds one
NEWLINE, LOWER_N, LOWER_T, LOWER_F, BRACE = b"\nntf{"
LARGEST_TENTH = (2**63 - 1) // 10


class Texts(Struct):
    text: Bytes
    bounds: Ints
    digits: Bytes
    is_valid: Bytes
    integers: Ints  # and booleans
    floats: Floats
    spelled: Bytes
    spelled_bounds: Ints
    separator: Bytes
    separator_length: int
    joins: int


@inline
def _read_number(texts: Texts, row: int, begin: int, end: int) -> int:
    text, is_negative = texts.text, texts.text[begin] == MINUS
    following, text[end] = text[end], 0  # or the next cell's digits would run on
    number = texts.floats[row] = read_number(text, begin, 1, texts.digits)[1]
    is_whole, text[end] = skip_digits(text, begin + 1) >= end, following
    if not is_whole:
        return FRACTION if math.isfinite(number) else UNFIT
    tens, last = 0, text[end - 1] - ZERO
    for at in range(begin + is_negative, end - 1 if end - begin <= 19 + is_negative else begin):
        tens = 10 * tens + text[at] - ZERO
    if end - begin > 19 + is_negative or tens > LARGEST_TENTH or (tens == LARGEST_TENTH and last > 7 + is_negative):
        return UNFIT
    whole = texts.integers[row] = -10 * tens - last if is_negative else 10 * tens + last
    return SMALL_INTEGER if -(1 << 53) <= whole <= 1 << 53 else LARGE_INTEGER


def read_values(texts: Texts) -> int:
    """Fill `is_valid`, `integers` and `floats`, and return the kinds of value that were met."""
    kinds = 0
    for row in range(len(texts.is_valid)):
        begin, end = texts.bounds[row], texts.bounds[row + 1]
        first = texts.text[begin] if begin < end else LOWER_N
        texts.is_valid[row], texts.integers[row], texts.floats[row] = first != LOWER_N, first == LOWER_T, 0.0
        if first == QUOTE:
            kinds |= STRING
        elif first == LOWER_T or first == LOWER_F:
            kinds |= BOOLEAN
        elif first != LOWER_N:
            kinds |= CONTAINER if first | 32 == BRACE else _read_number(texts, row, begin, end)
    return kinds


def spell_values(texts: Texts) -> int:
    """Write strings without their quotes and escapes, and other values as they are. Return whether any was mended."""
    text, size, has_halves = texts.text, 0, False
    for row in range(len(texts.is_valid)):
        begin, last = texts.bounds[row], texts.bounds[row + 1]
        texts.is_valid[row] = texts.joins or (begin < last and text[begin] != LOWER_N)
        while begin < last:
            end = begin if texts.joins else last
            while end < last and text[end] != NEWLINE:
                end += 1
            if text[begin] == QUOTE:
                has_halves |= has_half_pair(text, begin, end)
                size = unescape(text, begin + 1, end - 1, texts.spelled, size)
            else:
                copy_bytes(texts.spelled, size, text, begin, end - begin)
                size += end - begin
            if end < last:
                copy_bytes(texts.spelled, size, texts.separator, 0, texts.separator_length)
                size += texts.separator_length
            begin = end + 1
        texts.spelled_bounds[row + 1] = size
    return has_halves


def load_kernels() -> list[Any]:
    return kernels(read_values, spell_values)


def _texts(cells: Any) -> Texts:
    _, bounds, text = cells.buffers()
    texts = Texts(text=np.frombuffer(text, np.uint8), digits=np.empty(SCRATCH, np.uint8))
    texts.bounds = np.frombuffer(bounds, np.int64)[cells.offset :][: len(cells) + 1]
    texts.is_valid = np.empty(len(cells), np.uint8)
    texts.integers, texts.floats = np.empty(len(cells), np.int64), np.empty(len(cells))
    return texts


def kinds_in(cells: Any) -> int:
    return load_kernels()[0](_texts(cells))


def type_for(kinds: int) -> str:
    return next((name for name, holds in TYPES.items() if not kinds & ~holds), "json")


def _strings(texts: Texts, bounds: Any, text: Any) -> Any:
    import pyarrow as pa

    buffers = np.packbits(texts.is_valid, bitorder="little"), bounds, text
    return pa.Array.from_buffers(pa.large_string(), len(texts.is_valid), list(map(pa.py_buffer, buffers)))


def typed(cells: Any, type: str, warnings: set[str], separator: str | None = None) -> Any:
    """Convert to a type that holds every value. JSON's null becomes the table's."""
    from bsp.rows.arrays import from_numbers

    texts, (read, spell) = _texts(cells), load_kernels()
    if type != "large_string":
        read(texts)
        if type == "json":
            return _strings(texts, texts.bounds, texts.text)
        numbers = texts.floats if type == "float64" else texts.integers.astype(type, copy=False)
        return from_numbers(numbers, texts.is_valid == 0)
    between = (separator or "").encode(errors="replace")
    texts.separator, texts.separator_length = np.frombuffer(between + bytes(LANES), np.uint8), len(between)
    texts.joins, own = separator is not None, texts.text[texts.bounds[0] : texts.bounds[-1]]
    partings = np.count_nonzero(own == NEWLINE) if between else 0
    texts.spelled = np.empty(len(own) + partings * len(between) + LANES, np.uint8)
    texts.spelled_bounds = np.zeros(len(cells) + 1, np.int64)
    if spell(texts):
        warnings.add(HALF_PAIR)
    return _strings(texts, texts.spelled_bounds, texts.spelled)
