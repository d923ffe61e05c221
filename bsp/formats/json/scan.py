"""JSON and JSON Lines. A token is a closing bracket, or the start of a value with its comma and key.

A chunk starts at a comma or a bracket, and cannot see whether an array or an object encloses it.
Its first token shows which, and the chunk before it has checked that token. After an unmatched
close the next token shows it again. That becomes the close's tag, which must equal the tag of the
open: the bracket of the container in which it stood.
"""

import re

from bsp.formats.events import CLOSE, LEAF, OPEN, TEXT_SECTION, emit
from bsp.formats.format import Format
from bsp.formats.json.escapes import QUOTE, spell_names
from bsp.formats.json.scalars import (
    KEY_LIMIT,
    LONG,
    NO_VALUE,
    JsonScanner,
    list_quotes,
    read_piece,
    refuse,
    skip_literal,
    skip_number,
    skip_string,
)
from bsp.formats.scanner import (
    CUT_SHORT,
    GO_ON,
    MALFORMED,
    NO_TREE,
    STOPPED,
    Scanner,
    end_input,
    fail,
    require_inside,
    require_top,
    status_of,
)
from bsp.native.primitives import all_but, byte_class, inline
from bsp.native.structs import Array
from bsp.text.causes import cause, message_of
from bsp.text.numbers import MINUS, is_digit, read_number
from bsp.text.vectors import WHITE, finder

ARRAY, OBJECT, COMMA, COLON, NEWLINE, RETURN = b"[{,:\n\r"
UNKNOWN, TOP = 0, 1  # in place of a bracket
AT_DELIMITER, BEFORE_TREE, AFTER_OPEN, AFTER_VALUE, IN_STRING = range(5)
STOP, END = -3, -5  # in place of a position

IN_ARRAY = cause("an array is open here, so expected a value without a key, or ']'")
IN_OBJECT = cause("an object is open here, so expected a key in double quotes and its ':', or '}}'")
LONG_KEY = cause(f"this key is longer than the limit of {KEY_LIMIT >> 20} MiB")
KEY_OUTSIDE = cause("this key lies outside every object")
COMMA_OUTSIDE = cause("this ',' lies outside every array and object")
EXTRA_CLOSE = cause("this bracket closes nothing")
NO_COMMA = cause("expected ',' or a closing bracket, found {found}")
SAME_LINE = cause("{found} follows a whole value; in JSON Lines each value has its own line")

find_non_white = finder(byte_class(all_but(WHITE)))


@inline
def skip_white(data: Array, at: int) -> int:
    if data[at] > 32:
        return at
    return at + 1 if data[at] == 32 and data[at + 1] > 32 else find_non_white(data, at)


def _reveal(scanner: JsonScanner, bracket: int, at: int) -> int:
    """Handle a token that belongs in another kind of container than the one we know of."""
    if at >= scanner.size:
        return refuse(scanner, NO_VALUE, at, at)
    if scanner.inside == TOP:
        return at if bracket == ARRAY else fail(scanner, KEY_OUTSIDE, at)
    if scanner.inside != UNKNOWN:
        return fail(scanner, IN_ARRAY if scanner.inside == ARRAY else IN_OBJECT, at)
    scanner.inside, tags, closes = bracket, scanner.close_tags, scanner.closes
    if closes:
        tags.text[tags.bounds[closes - 1]], tags.offsets[closes - 1] = bracket, scanner.events.origin + at
        tags.bounds[closes] += 1
    return at


@inline
def _read_close(scanner: JsonScanner, at: int) -> int:
    bracket = scanner.events.window[at] - 2
    if not (scanner.opens or require_inside(scanner)):
        return fail(scanner, EXTRA_CLOSE, at)
    if bracket != scanner.inside and _reveal(scanner, bracket, at) < 0:
        return MALFORMED
    if at >= scanner.stop:
        scanner.position = at
        return STOP
    if scanner.opens:
        scanner.opens -= 1
        scanner.inside = scanner.open_tags.text[scanner.opens]
    else:
        scanner.close_tags.bounds[scanner.closes + 1] = scanner.close_tags.bounds[scanner.closes]
        scanner.inside, scanner.closes = UNKNOWN, scanner.closes + 1
    emit(scanner.events, CLOSE, at, at + 1, at, at)
    scanner.state = AFTER_VALUE
    return at + 1


def _begin_line(scanner: JsonScanner, start: int, at: int) -> int:
    """What follows a value without a comma must be the next line's value, or the end."""
    if at >= scanner.size:
        return END if scanner.is_last else CUT_SHORT
    if not require_top(scanner):
        return fail(scanner, NO_COMMA, at)
    scanner.inside, data = TOP, scanner.events.window
    for white in range(start, at):
        if data[white] == NEWLINE or data[white] == RETURN:
            return at
    return fail(scanner, SAME_LINE, at)


@inline
def _read_open(scanner: JsonScanner, at: int, name: int, name_end: int) -> int:
    tags, opens = scanner.open_tags, scanner.opens
    tags.text[opens], tags.bounds[opens + 1], tags.offsets[opens] = scanner.inside, opens + 1, 0
    scanner.inside, scanner.opens, scanner.state = scanner.events.window[at], opens + 1, AFTER_OPEN
    emit(scanner.events, OPEN, at, at + 1, name, name_end)
    if at >= scanner.stop:
        scanner.position = at
        return STOP
    return at + 1


def _begin_long_string(scanner: JsonScanner, at: int, name: int, name_end: int) -> int:
    emit(scanner.events, TEXT_SECTION if scanner.wants_text else LEAF, at, at + 1, name, name_end)
    scanner.state, scanner.string_offset, scanner.position = IN_STRING, scanner.events.origin + at, at + 1
    return CUT_SHORT


@inline
def _read_value(scanner: JsonScanner, at: int, end: int, name: int, name_end: int) -> int:
    """`end` is past `at` if the value is a string that has been skipped already."""
    events = scanner.events
    data, byte = events.window, events.window[at]
    if scanner.wants_values:
        events.value[events.count] = 0.0
    if byte == QUOTE:
        end = skip_string(scanner, at) if 0 <= end <= at else end
        if end == LONG:
            return _begin_long_string(scanner, at, name, name_end)
    elif byte | 32 == OBJECT:
        return _read_open(scanner, at, name, name_end)
    elif is_digit(byte) or byte == MINUS:
        end = skip_number(scanner, at)
        if scanner.wants_values:
            events.value[events.count], events.value_begin[events.count] = (
                read_number(data, at, 1, scanner.digits)[1],
                at,
            )
    else:
        end = skip_literal(scanner, at)
    if end >= 0:
        emit(events, LEAF, at, end, name, name_end)
        scanner.state = AFTER_VALUE
    return end


@inline
def _read_token(scanner: JsonScanner, start: int) -> int:
    data = scanner.events.window
    at = comma = skip_white(data, start)
    if data[at] | 32 == OBJECT + 2:
        return _read_close(scanner, at)
    if scanner.state != AFTER_VALUE:
        comma = -1
    elif data[at] != COMMA:
        at, comma = _begin_line(scanner, start, at), -1
        if at < 0:
            return at
    elif scanner.opens or require_inside(scanner):
        at = skip_white(data, at + 1)
    else:
        return fail(scanner, COMMA_OUTSIDE, at)
    name = name_end = end = at
    if data[at] == QUOTE:
        end = skip_string(scanner, at)
        if end >= 0:
            colon = skip_white(data, end)
            if data[colon] == COLON:
                name_end, at = end, skip_white(data, colon + 1)
            elif colon >= scanner.size and not scanner.is_last:
                return CUT_SHORT
        elif end != LONG:
            return end
        elif scanner.inside == OBJECT:
            return fail(scanner, LONG_KEY, at)
    bracket = OBJECT if name_end > name else ARRAY
    if bracket != scanner.inside:
        revealed = _reveal(scanner, bracket, name)
        if revealed < 0:
            return revealed
    if comma >= max(scanner.stop, 0):
        if at >= scanner.size and not scanner.is_last:
            return CUT_SHORT  # the next chunk trusts that we have seen whether a key follows
        scanner.position = comma
        return STOP
    return _read_value(scanner, at, end, name, name_end)


def _take_up(scanner: JsonScanner) -> int:
    """Leave a state that only a chunk's start, or a long string, can be in."""
    data, at = scanner.events.window, scanner.position
    if scanner.state == BEFORE_TREE:
        at, scanner.inside = skip_white(data, at), TOP
        if at >= scanner.size:
            scanner.position = at
            return fail(scanner, NO_TREE, at) if scanner.is_last else CUT_SHORT
        scanner.state = AFTER_OPEN
    elif scanner.state == IN_STRING:
        at = read_piece(scanner)
        scanner.state = AFTER_VALUE if at >= 0 else IN_STRING
    elif data[at] | 32 == OBJECT:  # the chunk before us has opened it
        at, scanner.inside, scanner.state = at + 1, data[at], AFTER_OPEN
    else:
        scanner.state = AFTER_VALUE
    return at


def scan(scanner: JsonScanner) -> int:
    at = scanner.position if scanner.state == AFTER_OPEN or scanner.state == AFTER_VALUE else _take_up(scanner)
    if at >= 0:
        scanner.position = at
        list_quotes(scanner)
    while at >= 0:
        scanner.position = at
        if scanner.until <= at < scanner.size:
            return GO_ON
        at = _read_token(scanner, at)
    if at == STOP:
        scanner.state = AT_DELIMITER
    return STOPPED if at == STOP else end_input(scanner) if at == END else status_of(at)


_TEXT = rb'(?:[^"\\\n]++|\\.)*+'
_CLOSING = rb'(?:"(?=[ \t]*+(?:[,:\]}\r\n]|\Z))|\\?\Z)'
REST_OF_STRING = re.compile(_TEXT + _CLOSING)
PLAUSIBLE = re.compile(rb'[a-z]{0,4}(?:[-+.\deE\s,:\[\]{}]++|true|false|null|"' + _TEXT + _CLOSING + rb")*+")
TO_DELIMITER = re.compile(rb'(?:[^",\[\]{}]++|"' + _TEXT + rb'")*+(?=[,\[\]{}])')


class Json(Format):
    scan, spell = scan, spell_names
    has_tags = True
    first_state = BEFORE_TREE

    def new_scanner(self) -> Scanner:
        return JsonScanner()

    def guess(self, data: bytes, offset: int) -> int:
        """Suppose that we are outside a string, and that we are inside; believe what reads as JSON for longer."""
        rests = (REST_OF_STRING.match(data, at) for at in ((1, 2) if data.startswith(b"\\") else (1,)))

        def reach(start: int) -> int:
            found = PLAUSIBLE.match(data, start)
            return min(found.end() if found else start, len(data) - len("false"))

        found = TO_DELIMITER.match(data, max([1, *(rest.end() for rest in rests if rest)], key=reach))
        return found.end() if found else -1

    @staticmethod
    def mismatch(opened: bytes, closed: bytes, opened_at: int) -> str:
        return message_of(IN_ARRAY if opened == b"[" else IN_OBJECT).format()
