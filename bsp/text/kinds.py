"""The kinds of value, as bits, and the narrowest type that holds a set of them."""

import math

from bsp.native.primitives import inline, word_at
from bsp.native.structs import Array
from bsp.text.numbers import MINUS, POINT, ZERO, is_digit, read_number

# UNFIT is a JSON number past int64 or float64. LARGE_INTEGER is one that float64 may round.
BOOLEAN, SMALL_INTEGER, LARGE_INTEGER, FRACTION, STRING, UNFIT = (1 << bit for bit in range(6))
DATE, LOCAL_TIME, UTC_TIME, OBJECT, ARRAY = (1 << bit for bit in range(6, 11))
CONTAINER = OBJECT | ARRAY
TYPES = {
    "large_string": STRING,
    "bool": BOOLEAN,
    "int64": SMALL_INTEGER | LARGE_INTEGER,
    "float64": SMALL_INTEGER | FRACTION,
    "date": DATE,
    "timestamp": LOCAL_TIME,
    "utc": UTC_TIME,
}
LARGEST_TENTH = (2**63 - 1) // 10
FLOAT_DIGITS, LONGEST = 17, 64
TRUE, FALSE = (int.from_bytes(word, "little") for word in (b"true", b"false"))
QUOTE, COLON, UPPER_T, UPPER_Z, LOWER_N, LOWER_T, BRACE, BRACKET = b'":TZnt{['


def type_for(kinds: int, otherwise: str) -> str:
    return next((name for name, holds in TYPES.items() if not kinds & ~holds), otherwise)


@inline
def _digits_end(data: Array, at: int, end: int) -> int:
    while at < end and is_digit(data[at]):
        at += 1
    return at


@inline
def read_integer(data: Array, begin: int, end: int) -> tuple[int, int]:
    """Return the kind and the value of some digits, which may follow a minus."""
    is_negative = data[begin] == MINUS
    if end - begin > 19 + is_negative:
        return UNFIT, 0
    tens, last = 0, data[end - 1] - ZERO
    for at in range(begin + is_negative, end - 1):
        tens = 10 * tens + data[at] - ZERO
    if tens > LARGEST_TENTH or (tens == LARGEST_TENTH and last > 7 + is_negative):
        return UNFIT, 0
    whole = -10 * tens - last if is_negative else 10 * tens + last
    return SMALL_INTEGER if -(1 << 53) <= whole <= 1 << 53 else LARGE_INTEGER, whole


@inline
def kind_by_start(first: int) -> int:
    """Return the kind of a JSON value from its first byte: 0 for null, and FRACTION for any number."""
    if first == QUOTE:
        return STRING
    if first < BRACKET:
        return FRACTION
    return 0 if first == LOWER_N else OBJECT if first == BRACE else ARRAY if first == BRACKET else BOOLEAN


def kind_of_json_number(data: Array, begin: int, end: int, scratch: Array) -> int:
    at = _digits_end(data, begin + 1, end)
    if at == end:
        return SMALL_INTEGER if end - begin < 16 else read_integer(data, begin, end)[0]
    if end - begin < LONGEST and data[at] == POINT and _digits_end(data, at + 1, end) == end:
        return FRACTION
    return FRACTION if math.isfinite(read_number(data, begin, 1, scratch)[1]) else UNFIT


@inline
def _pair(data: Array, at: int, most: int) -> int:
    """Return the number that two digits spell, or -1 if it is none or too large."""
    number = 10 * (data[at] - ZERO) + data[at + 1] - ZERO
    return number if is_digit(data[at]) and is_digit(data[at + 1]) and number <= most else -1


def _kind_of_moment(data: Array, begin: int, end: int) -> int:
    """Read ISO 8601 after its year. An offset from UTC, or a part of a microsecond, would be lost."""
    year = 100 * _pair(data, begin, 99) + _pair(data, begin + 2, 99)
    month, day = _pair(data, begin + 5, 12), _pair(data, begin + 8, 31)
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    days = 28 + is_leap if month == 2 else 30 + (month + month // 8) % 2
    if year < 1 or month < 1 or not 1 <= day <= days or data[begin + 7] != MINUS:
        return STRING
    if end == begin + 10:
        return DATE
    if end < begin + 19 or data[begin + 10] != UPPER_T or data[begin + 13] != COLON or data[begin + 16] != COLON:
        return STRING
    if min(_pair(data, begin + 11, 23), _pair(data, begin + 14, 59), _pair(data, begin + 17, 59)) < 0:
        return STRING
    at = begin + 19
    if at + 1 < end and data[at] == POINT and is_digit(data[at + 1]):
        at = _digits_end(data, at + 1, min(end, at + 7))
    return LOCAL_TIME if at == end else UTC_TIME if at + 1 == end and data[at] == UPPER_Z else STRING


def kind_of_text(data: Array, begin: int, end: int) -> int:
    """Tell what XML's text can be read as, with nothing lost. The empty string fits every type."""
    length, digits = end - begin, begin + (data[begin] == MINUS)
    at = _digits_end(data, digits, min(end, begin + LONGEST))
    if at == digits:
        word = word_at(data, begin) & (1 << 8 * min(length, 7)) - 1
        return 0 if length == 0 else BOOLEAN if word == TRUE or word == FALSE else STRING
    if at == begin + 4 and digits == begin and length >= 10 and data[at] == MINUS:
        return _kind_of_moment(data, begin, end)
    if length > LONGEST or (data[digits] == ZERO and (at > digits + 1 or (at == end and digits > begin))):
        return STRING
    if at == end:
        kind = read_integer(data, begin, end)[0]
        return STRING if kind == UNFIT else kind
    if data[at] != POINT or at + 1 == end or _digits_end(data, at + 1, end) < end:
        return STRING
    while digits < end and data[digits] <= ZERO:
        digits += 1
    while end > digits and data[end - 1] <= ZERO:
        end -= 1
    return FRACTION if end - digits - (digits < at < end) <= FLOAT_DIGITS else STRING
