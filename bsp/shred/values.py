"""What XML's text can be read as with nothing lost, and how it is then read. Each text ends in a NUL.

Decimals are numbers only if one rule of spelling gives them all back from their floats. The rules are: the fewest
digits, padded with zeros to some number of places; and 17 digits, without the zeros at their end. Each value's kinds
have a bit for every rule that it breaks.
"""

import numpy as np

from bsp.native.primitives import (
    all_but,
    byte_class,
    inline,
    seldom,
    shift_right,
    trailing_zeros,
    word_at,
    wrapping_multiply,
)
from bsp.native.structs import Array
from bsp.shred.paths import BLANK
from bsp.text.kinds import FLOAT_DIGITS, FRACTION, SMALL_INTEGER, STRING, kind_of_text
from bsp.text.numbers import EXACT_POWERS, MINUS, POINT, ZERO, read_json_number, read_number, scale, take_digits
from bsp.text.vectors import skip_white

NEWLINE = ord("\n")
FIRST_RULE, MOST_PLACES, SAFE_DIGITS = 16, 22, 15
PADDINGS = (1 << MOST_PLACES + 1) - 1 << FIRST_RULE
ALL_DIGITS = 1 << FIRST_RULE + MOST_PLACES + 1
RULES = PADDINGS | ALL_DIGITS
PADDED = PADDINGS - (1 << FIRST_RULE)  # which an integer breaks
TENS = np.array([10**power for power in range(FLOAT_DIGITS + 1)])

non_digits = byte_class(all_but(b"0123456789"))


@inline
def _halves(number: float) -> tuple[float, float]:
    scaled = number * 134217729.0  # Veltkamp's split, into two floats of 26 bits
    high = scaled - (scaled - number)
    return high, number - high


def _is_nearest(digits: int, places: int, size: float) -> bool:
    """Tell whether a float, written to so many places, has these digits. The product is exact, as Dekker's is."""
    if places > MOST_PLACES:
        return False
    product = size * EXACT_POWERS[places]
    (a, b), (c, d) = _halves(size), _halves(EXACT_POWERS[places])
    rest = a * c - product + a * d + b * c + b * d
    return abs(digits - int(product) - (product - int(product)) - rest) <= 0.5


def _spell(digits: int, places: int, target: Array) -> None:
    for place in range(FLOAT_DIGITS):
        target[place] = ZERO + digits // TENS[FLOAT_DIGITS - 1 - place] % 10
    for place, byte in enumerate((ord("e"), MINUS, ZERO + places // 10, ZERO + places % 10, 0)):
        target[FLOAT_DIGITS + place] = byte


def _has_shorter(digits: int, places: int, size: float, spelled: Array, scratch: Array) -> bool:
    for shorter in (digits // 10, digits // 10 + 1):
        _spell(shorter, places - 1, spelled)
        if read_number(spelled, 0, 1, scratch)[1] == size:
            return True
    return False


@seldom
def _broken_by_rounding(data: Array, begin: int, end: int, spelled: Array, scratch: Array) -> int:
    """Return the rules that a decimal without a sign breaks, whatever zeros pad it."""
    digits = count = places = 0
    while data[end - 1] == ZERO:
        end -= 1
    for at in range(begin, end):
        if data[at] == POINT:
            places = end - at - 1
        elif count or data[at] != ZERO:
            digits, count = 10 * digits + data[at] - ZERO, count + 1
        if count > FLOAT_DIGITS:
            return RULES
    size, missing = read_number(data, begin, 1, scratch)[1], FLOAT_DIGITS - count
    broken = 0 if not count or _is_nearest(digits * TENS[missing], places + missing, size) else ALL_DIGITS
    if count > SAFE_DIGITS:
        is_shortest = _is_nearest(digits, places, size)
        is_shortest = is_shortest and not (
            _has_shorter(digits, places, size, spelled, scratch) if places else count > 16
        )
        broken |= 0 if is_shortest else PADDINGS
    return broken


@inline
def _kinds_of_decimal(data: Array, first: int, point: int, end: int, known: int, spelled: Array, scratch: Array) -> int:
    places = min(end - point - 1, MOST_PLACES + 1)
    if data[end - 1] == ZERO:
        broken = RULES ^ (1 << FIRST_RULE + places) & PADDINGS
    else:
        broken = PADDINGS & -2 << FIRST_RULE + places
    if end - first > SAFE_DIGITS + 1 or not (known | broken) & ALL_DIGITS:
        broken |= _broken_by_rounding(data, first, end, spelled, scratch)
    return FRACTION | broken


def _kinds_of_rare(data: Array, begin: int, end: int, known: int, spelled: Array, scratch: Array) -> int:
    if data[begin] <= 32 and begin < end == skip_white(data, begin):
        while begin < end and data[begin] != NEWLINE:
            begin += 1
        return BLANK if begin < end else STRING
    kind, point = kind_of_text(data, begin, end), begin
    if kind != FRACTION:
        return kind | PADDED * (kind == SMALL_INTEGER)
    while data[point] != POINT:
        point += 1
    return _kinds_of_decimal(data, begin + (data[begin] == MINUS), point, end, known, spelled, scratch)


@inline
def kinds_of_text(data: Array, begin: int, end: int, known: int, spelled: Array, scratch: Array) -> int:
    """`known` has the kinds of the path's earlier values. The last two are room to work in."""
    first = begin + (data[begin] == MINUS)
    others = non_digits(data, first)
    point = first + trailing_zeros(others)
    if 0 < point - first <= SAFE_DIGITS and (data[first] != ZERO or point == first + 1):
        if point == end and (first == begin or data[first] != ZERO):
            return SMALL_INTEGER | PADDED
        if point + 1 < end == first + trailing_zeros(others & others - 1) and data[point] == POINT:
            return _kinds_of_decimal(data, first, point, end, known, spelled, scratch)
    return _kinds_of_rare(data, begin, end, known, spelled, scratch)


def without_rules(kinds: int) -> int:
    """Decimals that break every rule between them are strings."""
    return kinds & ~RULES | STRING * (kinds & RULES == RULES)


@inline
def _eight_digits(data: Array, at: int, count: int) -> int:
    """Read from one digit to eight, by joining neighbours into pairs, fours and then eights."""
    word = word_at(data, at) << 64 - 8 * count & 0x0F0F0F0F0F0F0F0F
    word = shift_right(wrapping_multiply(word, 10 << 8 | 1), 8) & 0x00FF00FF00FF00FF
    word = shift_right(wrapping_multiply(word, 100 << 16 | 1), 16) & 0x0000FFFF0000FFFF
    return shift_right(wrapping_multiply(word, 10000 << 32 | 1), 32)


@inline
def _digits(data: Array, at: int, count: int) -> int:
    if count <= 8:
        return _eight_digits(data, at, count)
    if count <= 16:
        return _eight_digits(data, at, count - 8) * 10**8 + _eight_digits(data, at + count - 8, 8)
    return take_digits(data, at, 0)[1]


@inline
def integer_at(data: Array, at: int, end: int) -> int:
    if data[at] == MINUS:
        return wrapping_multiply(_digits(data, at + 1, end - at - 1), -1)
    return _digits(data, at, end - at)


@seldom
def _any_float(data: Array, at: int, scratch: Array) -> float:
    return read_json_number(data, at, scratch)


@inline
def float_at(data: Array, at: int, end: int, scratch: Array) -> float:
    first = at + (data[at] == MINUS)
    others = non_digits(data, first)
    whole, count = trailing_zeros(others), trailing_zeros(others & others - 1) - 1
    if first + count + 1 == end and count <= FLOAT_DIGITS and whole and data[first + whole] == POINT:
        digits = _digits(data, first, whole) * TENS[count - whole] + _digits(data, first + whole + 1, count - whole)
        size = digits / EXACT_POWERS[count - whole] if digits <= 1 << 53 else scale(digits, whole - count, False)
        if size >= 0:
            return size if first == at else -size
    return _any_float(data, at, scratch)


@inline
def _pair(word: int, byte: int) -> int:
    return 10 * (word >> 8 * byte & 15) + (word >> 8 * byte + 8 & 15)


@inline
def days_at(data: Array, at: int) -> int:
    """Count the days from 1970 to a date, in years that start with March."""
    word = word_at(data, at)
    month = _pair(word, 5)
    year, month = 100 * _pair(word, 0) + _pair(word, 2) - (month < 3), month + (9 if month < 3 else -3)
    days = 365 * year + (year >> 2) - year // 100 + year // 400 + (153 * month + 2) // 5
    return days + _pair(word_at(data, at + 8), 0) - 719469


@inline
def microseconds_at(data: Array, at: int) -> int:
    word = word_at(data, at + 11)
    ticks = 1_000_000 * (86400 * days_at(data, at) + 3600 * _pair(word, 0) + 60 * _pair(word, 3) + _pair(word, 6))
    if data[at + 19] != POINT:
        return ticks
    end, part = take_digits(data, at + 20, 0)
    return ticks + part * TENS[at + 26 - end]
