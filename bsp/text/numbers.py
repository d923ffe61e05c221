"""Decimal text to correctly rounded float64."""

import math

import numpy as np

from bsp.native.primitives import (
    byte_class,
    float_from_bits,
    inline,
    leading_zeros,
    multiply_high,
    shift_right,
    strtod,
    trailing_zeros,
    word_at,
)
from bsp.native.structs import Array

MINUS, PLUS, POINT, ZERO, LOWER_E = b"-+.0e"
EXACT_DIGITS = 18  # as many as always fit an int64
DECIDING_DIGITS = 780  # no float64, nor a midpoint between two, has more
SCRATCH = DECIDING_DIGITS + 32
REACH = 280  # powers of ten that keep any 18 digits a normal float64
NAN, INFINITY = (int.from_bytes(word, "little") for word in (b"NaN", b"Infinity"))

continues_number = byte_class(b"0123456789.eE+-", 1)


def _leading_bits(power: int) -> tuple[int, int]:
    scaled = (10**power << 1100) if power >= 0 else (1 << 1100) // 10**-power
    surplus = scaled.bit_length() - 64
    return (scaled >> surplus) - (1 << 64), surplus - 1100


EXACT_POWERS = np.array([10.0**power for power in range(23)])
WHOLE_POWERS = np.array([10**power for power in range(9)])
# 10**(i - REACH) is just above the unsigned POWER_BITS[i] * 2**POWER_SCALE[i].
POWER_BITS, POWER_SCALE = np.array([_leading_bits(power) for power in range(-REACH, REACH + 1)]).T.copy()


@inline
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def take_digits(data: Array, at: int, whole: int) -> tuple[int, int]:
    """Append a run of digits to `whole`, eight at a time. Past 18 digits it wraps."""
    while True:
        word = word_at(data, at) ^ 0x3030303030303030
        count = trailing_zeros(((word + 0x7676767676767676) | word) & ~0x7F7F7F7F7F7F7F7F) >> 3
        if count == 0:
            return at, whole
        word <<= 64 - 8 * count
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
        whole = whole * WHOLE_POWERS[count] + ((word * 10000 + (word >> 32)) & 0xFFFFFFFF)
        at += count
        if count < 8:
            return at, whole


def scale(whole: int, power: int, truncated: bool) -> float:
    """Round `whole * 10**power` from a 64-bit product, or return -1 if it is too near a tie."""
    shift = leading_zeros(whole)
    product = multiply_high(whole << shift, POWER_BITS[power + REACH])
    spare = 11 - leading_zeros(product)
    rest, half = product & ((1 << spare) - 1), 1 << (spare - 1)
    if rest <= half <= rest + 2 + ((1 << shift) if truncated else 0):
        return -1.0
    exponent = POWER_SCALE[power + REACH] + 64 - shift + spare + 52 + 1023
    return float_from_bits(((exponent - 1) << 52) + shift_right(product, spare) + (rest > half))


def _convert_long(data: Array, begin: int, end: int, power: int, scratch: Array) -> float:
    """Convert digits with at most one point among them, where the last counts `10**power`."""
    kept, whole, sticky = 0, 0, False
    for at in range(begin, end):
        byte = data[at]
        if byte == POINT or (byte == ZERO and kept == 0):
            continue
        if kept < EXACT_DIGITS:
            whole = whole * 10 + byte - ZERO
        if kept < DECIDING_DIGITS:
            scratch[kept] = byte
            kept += 1
        else:
            power += 1
            sticky |= byte != ZERO
    if kept == 0:
        return 0.0
    dropped = max(kept - EXACT_DIGITS, 0)
    if abs(power + dropped) <= REACH:
        value = scale(whole, power + dropped, dropped > 0)
        if value >= 0:
            return value
    # Written without a point, so that the locale cannot matter.
    scratch[kept] = ZERO + sticky
    scratch[kept + 1] = LOWER_E
    scratch[kept + 2] = MINUS if power < 1 else PLUS
    exponent = min(abs(power - 1), 9999)
    for place in range(4):
        scratch[kept + 3 + place] = ZERO + exponent // WHOLE_POWERS[3 - place] % 10
    scratch[kept + 7] = 0
    return strtod(scratch)


@inline
def read_number(data: Array, begin: int, convert: int, scratch: Array) -> tuple[int, float]:
    """Read `[+-]digits[.digits][e[+-]digits]`. Return its end, or `begin` if none, and its value."""
    negative = data[begin] == MINUS
    if data[begin + 1] == POINT and is_digit(data[begin]):  # as in most lengths; the processor can guess ahead
        first, at, whole = begin, begin + 1, data[begin] - ZERO
    else:
        first = begin + (negative | (data[begin] == PLUS))
        at, whole = take_digits(data, first, 0)
    digits, power = at - first, 0
    if data[at] == POINT:
        point = at + 1
        at, whole = take_digits(data, point, whole)
        digits, power = digits + at - point, point - at
    if digits == 0:
        return begin, 0.0
    last = at
    if data[at] | 32 == LOWER_E:
        start = at + 1 + (data[at + 1] == MINUS or data[at + 1] == PLUS)
        if is_digit(data[start]):
            at, exponent = start, 0
            while is_digit(data[at]):
                exponent = min(exponent * 10 + data[at] - ZERO, 1 << 40)
                at += 1
            power += -exponent if data[last + 1] == MINUS else exponent
    if not convert:
        return at, 0.0
    value = -1.0
    if digits <= EXACT_DIGITS:
        if whole <= 1 << 53 and -22 <= power <= 0:
            value = whole / EXACT_POWERS[-power]  # both exact, so rounded once
        elif whole and abs(power) <= REACH:
            value = scale(whole, power, False)
    if value < 0:
        value = _convert_long(data, first, last, power, scratch)
    return at, value * (1 - 2 * negative)


def read_non_finite(data: Array, begin: int) -> tuple[int, float]:
    """Read `NaN`, `Infinity` or `-Infinity`. Return its end, or `begin` if none, and its value."""
    negative = data[begin] == MINUS
    if word_at(data, begin + negative) == INFINITY:
        return begin + negative + len("Infinity"), -math.inf if negative else math.inf
    return begin + len("NaN") * (word_at(data, begin) & 0xFFFFFF == NAN), math.nan


@inline
def read_json_number(data: Array, begin: int, scratch: Array) -> float:
    end, number = read_number(data, begin, 1, scratch)
    return number if end > begin else read_non_finite(data, begin)[1]


@inline
def read_number_before(data: Array, begin: int, limit: int, scratch: Array) -> tuple[int, float]:
    """Read a number that other text may follow directly. Hiding that text stalls the reads, so it is done seldom."""
    following = data[limit]
    if not continues_number(data, limit):
        return read_number(data, begin, 1, scratch)
    data[limit] = 0
    end, number = _read_number(data, begin, scratch)
    data[limit] = following
    return end, number


def _read_number(data: Array, begin: int, scratch: Array) -> tuple[int, float]:
    return read_number(data, begin, 1, scratch)
