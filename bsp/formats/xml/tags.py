"""XML's start and end tags."""

from bsp.formats.events import CLOSE, LEAF, OPEN, emit
from bsp.formats.scanner import CUT_SHORT, MALFORMED, Scanner, close_node, fail
from bsp.formats.tags import set_tag
from bsp.formats.xml.attributes import (
    APOSTROPHE,
    COLON,
    EQUALS,
    GREATER,
    QUOTE,
    SLASH,
    attribute_after,
    find_name_end,
    find_value_end,
)
from bsp.formats.xml.dtd import LOOSE_ENTITY, Dtd, defaults_of, trim_typed_attributes
from bsp.native.primitives import inline
from bsp.native.structs import Array, Bytes
from bsp.text.causes import cause
from bsp.text.numbers import read_number
from bsp.text.vectors import same_bytes, skip_white

NAME_LIMIT = 1 << 16
BANG, QUESTION, DASH, CLOSING_BRACKET = b"!?-]"
CONTENT = 0  # the scanner's other states are the kinds of event that start a section
XML = int.from_bytes(b"xml", "little")

BAD_NAME = cause("expected a name, found {found}; in text, write '<' as &lt;")
LONG_NAME = cause(f"this name is longer than the limit of {NAME_LIMIT} bytes")
BAD_TAG = cause("expected an attribute or the end of the tag, found {found}")
BAD_ATTRIBUTE = cause("expected '=' and a quoted value, found {found}")
BAD_VALUE = cause("an attribute's value cannot hold {found}; is a quote missing?")
BAD_END_TAG = cause("expected the '>' of an end tag, found {found}")
NOT_A_NUMBER = cause("the value {word} is not a number")
BAD_DEFAULT = cause("the default that the DTD gives for this element's value is not a number")
CUT_TAG = cause("the input ends inside a tag; is it truncated?")
EXTRA_CLOSE = cause("the end tag </{name}> closes no element")
MISMATCH = cause("{mismatch}")


class XmlScanner(Scanner):
    dtd: Dtd
    value_name: Bytes
    value_name_length: int
    section_offset: int  # where the open comment, CDATA section or instruction began
    prolog: Bytes  # the first document's, which a later one may repeat
    prolog_length: int
    is_strict: int
    is_checked: int  # whether each block is read again, in a mode other than the default


def refuse(scanner: XmlScanner, error: int, at: int) -> int:
    """Fail, unless it was only the end of the window that we met."""
    if at < scanner.size:
        return fail(scanner, error, at)
    return fail(scanner, CUT_TAG, scanner.size) if scanner.is_last else CUT_SHORT


@inline
def _skip_name(data: Array, at: int) -> int:
    # Of the bytes that a name may hold, those below ':' may not start it.
    return find_name_end(data, at) if data[at] >= COLON else at


def _read_value(scanner: XmlScanner, begin: int, end: int) -> int:
    events = scanner.events
    start = skip_white(events.window, begin)
    stop, events.value[events.count] = read_number(events.window, start, True, scanner.digits)
    events.value_begin[events.count], scanner.has_value = start, 1
    return end if stop > start and skip_white(events.window, stop) == end else fail(scanner, NOT_A_NUMBER, start)


@inline
def _holds_value(scanner: XmlScanner, name: int, name_end: int) -> bool:
    length = name_end - name
    return length == scanner.value_name_length and same_bytes(
        scanner.events.window, name, scanner.value_name, 0, length
    )


@inline
def _skip_attribute(scanner: XmlScanner, name: int) -> int:
    data = scanner.events.window
    name_end = _skip_name(data, name)
    if name_end == name:
        return refuse(scanner, BAD_TAG, name)
    equals = skip_white(data, name_end)
    if data[equals] != EQUALS:
        return refuse(scanner, BAD_ATTRIBUTE, equals)
    quote = skip_white(data, equals + 1)
    if data[quote] != QUOTE and data[quote] != APOSTROPHE:
        return refuse(scanner, BAD_ATTRIBUTE, quote)
    end = find_value_end(data, quote)
    if data[end] != data[quote]:
        return refuse(scanner, BAD_VALUE, end)
    if _holds_value(scanner, name, name_end):
        end = _read_value(scanner, quote + 1, end)
    return end + 1 if end >= 0 else end


def _apply_dtd(scanner: XmlScanner, begin: int, name_end: int) -> bool:
    """Trim a checked tag's typed attributes, and point its event at its defaults."""
    events = scanner.events
    data, at = events.window, name_end
    fault = trim_typed_attributes(scanner.dtd, data, begin + 1, name_end)
    if fault >= 0:
        return fail(scanner, LOOSE_ENTITY, fault) >= 0
    defaults = events.defaults[events.count] = defaults_of(scanner.dtd, data, begin + 1, name_end)
    while defaults and scanner.value_name_length:
        name, end, value, value_end = attribute_after(data, name_end, defaults, at)
        if not name:
            break
        if _holds_value(scanner, name, end) and _read_value(scanner, value, value_end) < 0:
            return fail(scanner, BAD_DEFAULT, begin) >= 0
        at = value_end + 1
    return True


@inline
def read_start_tag(scanner: XmlScanner, begin: int) -> int:
    events = scanner.events
    data = events.window
    at = name_end = _skip_name(data, begin + 1)
    if not 0 < name_end - begin - 1 <= NAME_LIMIT:
        return refuse(scanner, BAD_NAME if name_end == begin + 1 else LONG_NAME, begin + 1)
    if scanner.value_name_length:
        events.value[events.count] = 0.0
    while data[at] != GREATER:
        after = skip_white(data, at)
        if data[after] == SLASH:
            if data[after + 1] != GREATER:
                return refuse(scanner, BAD_TAG, after + 1)
            if events.has_defaults and not _apply_dtd(scanner, begin, name_end):
                return MALFORMED
            emit(events, LEAF, begin, after + 2, begin + 1, name_end)
            return after + 2
        if after == at:
            return refuse(scanner, BAD_TAG, at)
        at = after if data[after] == GREATER else _skip_attribute(scanner, after)
        if at < 0:
            return at
    if events.has_defaults and not _apply_dtd(scanner, begin, name_end):
        return MALFORMED
    set_tag(scanner.open_tags, scanner.opens, data, begin + 1, name_end, events.origin + begin)
    scanner.opens += 1
    emit(events, OPEN, begin, at + 1, begin + 1, name_end)
    return at + 1


def _read_unusual_end_tag(scanner: XmlScanner, begin: int) -> int:
    """Read an end tag that is unmatched, has white space, or is wrong."""
    events, tags = scanner.events, scanner.open_tags
    data = events.window
    name = begin + 2
    name_end = _skip_name(data, name)
    end = skip_white(data, name_end)
    if name_end == name or data[end] != GREATER:
        return refuse(scanner, BAD_END_TAG if name_end > name else BAD_NAME, end if name_end > name else name)
    if scanner.opens:
        expected = tags.bounds[scanner.opens - 1]
        length = tags.bounds[scanner.opens] - expected
        if length != name_end - name or not same_bytes(data, name, tags.text, expected, length):
            return fail(scanner, MISMATCH, begin)
    else:
        set_tag(scanner.close_tags, scanner.closes, data, name, name_end, events.origin + begin)
    if not close_node(scanner):
        return fail(scanner, EXTRA_CLOSE, begin)
    emit(events, CLOSE, begin, end + 1, name, name_end)
    return end + 1


@inline
def read_end_tag(scanner: XmlScanner, begin: int) -> int:
    events, tags, opens = scanner.events, scanner.open_tags, scanner.opens
    if opens:
        # We know what the name must be, so there is no need to search for its end.
        expected = tags.bounds[opens - 1]
        length = tags.bounds[opens] - expected
        data, end = events.window, begin + 2 + length
        if end < scanner.size and data[end] == GREATER and same_bytes(data, begin + 2, tags.text, expected, length):
            scanner.opens = opens - 1
            emit(events, CLOSE, begin, end + 1, begin + 2, end)
            return end + 1
    return _read_unusual_end_tag(scanner, begin)
