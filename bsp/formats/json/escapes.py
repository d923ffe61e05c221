"""The text within JSON's strings: escapes and UTF-8."""

from bsp.formats.events import Events
from bsp.formats.json.faults import BAD_BYTES, BAD_ESCAPE
from bsp.formats.names import Spellings
from bsp.native.primitives import byte_class, inline, trailing_zeros
from bsp.native.structs import Array
from bsp.text.lists import ByteList, append_bytes, append_character
from bsp.text.utf8 import hex_digit, put_character, utf8_length
from bsp.text.vectors import copy_bytes

QUOTE, BACKSLASH, LOWER_U = b'"\\u'
REPLACEMENT = 0xFFFD
GROWTH = 3  # of text whose every byte is replaced
ESCAPES, ESCAPED = tuple(b'"\\/bfnrt'), tuple(b'"\\/\b\f\n\r\t')

is_backslash = byte_class(b"\\")
is_special = byte_class(b"\\" + bytes(range(128, 256)))


@inline
def find_escape(data: Array, at: int, end: int) -> int:
    while at + 32 < end and not is_backslash(data, at):
        at += 32
    return min(at + trailing_zeros(is_backslash(data, at)), end)


@inline
def _find_special(data: Array, at: int, end: int) -> int:
    while at + 32 < end and not is_special(data, at):
        at += 32
    return min(at + trailing_zeros(is_special(data, at)), end)


@inline
def code_unit(data: Array, at: int) -> int:
    """Read `\\uXXXX`, or return -1."""
    code = 0 if data[at] == BACKSLASH and data[at + 1] == LOWER_U else -1
    for digit in range(at + 2, at + 6):
        code = code << 4 | hex_digit(data[digit]) if code >= 0 and hex_digit(data[digit]) < 16 else -1
    return code


def _read_escape(data: Array, at: int, end: int) -> tuple[int, int]:
    """Return the character, or -1, and the escape's end."""
    for index in range(len(ESCAPES)):
        if data[at + 1] == ESCAPES[index]:
            return ESCAPED[index], at + 2
    code = code_unit(data, at)
    if code >> 10 == 0xD800 >> 10 and at + 12 <= end and code_unit(data, at + 6) >> 10 == 0xDC00 >> 10:
        return 0x10000 + ((code & 0x3FF) << 10 | code_unit(data, at + 6) & 0x3FF), at + 12
    return code, at + (6 if code >= 0 else 1)


@inline
def first_flaw(data: Array, at: int, end: int) -> int:
    """Return the place of the first bad escape or byte, or `end`."""
    while True:
        at = _find_special(data, at, end)
        if at >= end:
            return end
        if data[at] == BACKSLASH:
            code, after = _read_escape(data, at, end)
            is_good = code >= 0
        else:
            after = at + utf8_length(data, at, end)
            is_good = after > at
        if not is_good:
            return at
        at = after


@inline
def first_bad_escape(data: Array, at: int, end: int) -> int:
    while True:
        at = find_escape(data, at, end)
        if at >= end:
            return end
        code, after = _read_escape(data, at, end)
        if code < 0:
            return at
        at = after


@inline
def first_fault(events: Events, at: int, end: int) -> int:
    """Return the first flaw that is not to be mended, or `end`."""
    flaw = first_flaw(events.window, at, end)
    return first_bad_escape(events.window, flaw, end) if flaw < end and events.mends_bytes else flaw


def find_invalid(data: Array, at: int, end: int) -> int:
    """Return the first byte that is no part of a character, or `end`."""
    while True:
        at = _find_special(data, at, end)
        if at >= end:
            return end
        length = 1 if data[at] == BACKSLASH else utf8_length(data, at, end)
        if not length:
            return at
        at += length


def append_mended(target: ByteList, data: Array, at: int, end: int) -> None:
    """Append text, with U+FFFD for each invalid byte."""
    while at < end:
        invalid = find_invalid(data, at, end)
        append_bytes(target, data, at, invalid)
        if invalid < end:
            append_character(target, REPLACEMENT)
        at = invalid + 1


@inline
def append_text(target: ByteList, events: Events, begin: int, end: int) -> None:
    if events.mends_bytes:
        append_mended(target, events.window, begin, end)
    else:
        append_bytes(target, events.window, begin, end)


@inline
def flaw_at(data: Array, at: int) -> int:
    return BAD_BYTES if data[at] != BACKSLASH else BAD_ESCAPE


@inline
def _is_half(code: int) -> bool:
    return code >> 11 == 0xD800 >> 11


def has_half_pair(data: Array, at: int, end: int) -> bool:
    """JSON allows half of a surrogate pair, which UTF-8 cannot hold."""
    while True:
        at = find_escape(data, at, end)
        if at >= end:
            return False
        code, at = _read_escape(data, at, end)
        if _is_half(code):
            return True


def unescape(data: Array, at: int, end: int, target: Array, size: int) -> int:
    """Append text with its escapes resolved, which never makes it longer. Return the new size."""
    while True:
        escape = find_escape(data, at, end)
        copy_bytes(target, size, data, at, escape - at)
        size += escape - at
        if escape >= end:
            return size
        code, at = _read_escape(data, escape, end)
        size = put_character(target, size, BACKSLASH if code < 0 else REPLACEMENT if _is_half(code) else code)


def decode(events: Events, at: int, end: int, target: Array, size: int) -> int:
    """Unescape text in the window, and mend it if need be, which may make it GROWTH times as long."""
    while True:
        invalid = find_invalid(events.window, at, end) if events.mends_bytes else end
        size = unescape(events.window, at, invalid, target, size)
        if invalid >= end:
            return size
        size, at = put_character(target, size, REPLACEMENT), invalid + 1


def spell_names(events: Events, spellings: Spellings) -> int:
    data = events.window
    size = spellings.bounds[0] = 0
    for index in range(events.count):
        begin, end = events.name_begin[index] + 1, events.name_end[index] - 1
        if begin < end:
            flaw = first_fault(events, begin, end)
            if flaw < end:
                spellings.error = flaw_at(data, flaw)
                return -1 - flaw
            spellings.has_halves |= has_half_pair(data, begin, end)
            size = decode(events, begin, end, spellings.text, size)
        spellings.bounds[index + 1] = size
    return 0
