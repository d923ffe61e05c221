"""JSON and JSON Lines. A token is a closing bracket, or the start of a value with its comma and key.

A chunk starts at a comma or a bracket, and cannot see whether an array or an object encloses it.
Its first token shows which, and the chunk before it has checked that token. After an unmatched
close the next token shows it again. That becomes the close's tag, which must equal the tag of the
open: the bracket of the container in which it stood.
"""

from bsp.formats.events import CLOSE, LEAF, OPEN, TEXT_SECTION, emit
from bsp.formats.json.escapes import QUOTE
from bsp.formats.json.faults import (
    COMMA_OUTSIDE,
    COMMENT,
    EXTRA_CLOSE,
    IN_ARRAY,
    IN_OBJECT,
    KEY_OUTSIDE,
    LONG_KEY,
    NO_COMMA,
    NO_VALUE,
    RUN_TOGETHER,
    SAME_LINE,
    SECOND_VALUE,
    SEPARATOR,
    UNCLOSED,
)
from bsp.formats.json.scalars import (
    LONG,
    ONE_VALUE,
    SLASH,
    JsonScanner,
    list_quotes,
    read_piece,
    refuse,
    skip_literal,
    skip_number,
    skip_string,
    stranger_at,
)
from bsp.formats.scanner import (
    CUT_SHORT,
    GO_ON,
    MALFORMED,
    NO_TREE,
    STOPPED,
    end_input,
    fail,
    require_inside,
    require_top,
    status_of,
)
from bsp.native.primitives import all_but, byte_class, inline
from bsp.native.structs import Array
from bsp.text.numbers import MINUS, is_digit, read_json_number, read_non_finite
from bsp.text.vectors import WHITE, finder

ARRAY, OBJECT, COMMA, COLON, NEWLINE, RETURN, RECORD_SEPARATOR = b"[{,:\n\r\x1e"
UNKNOWN, TOP = 0, 1  # in place of a bracket
# BEFORE_TREE needs a tree to follow, and BETWEEN_TREES does not.
AT_DELIMITER, BEFORE_TREE, AFTER_OPEN, AFTER_VALUE, IN_STRING, BETWEEN_TREES = range(6)
STOP, END = -3, -5  # in place of a position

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


@inline
def is_delimited(first: int) -> bool:
    """Tell whether a value with this first byte may touch the one before it. `1-2` is not two numbers."""
    return first | 32 == OBJECT or first == QUOTE


def _skip_separators(scanner: JsonScanner, at: int) -> int:
    """RFC 7464 puts one before each value."""
    data = scanner.events.window
    while data[at] == RECORD_SEPARATOR:
        if scanner.is_strict:
            return fail(scanner, SEPARATOR, at)
        at = skip_white(data, at + 1)
    return at if at < scanner.size else refuse(scanner, NO_VALUE, at, at)


def _begin_tree(scanner: JsonScanner, start: int, at: int) -> int:
    """What follows a value without a comma must be the next tree, or the end."""
    data = scanner.events.window
    if at >= scanner.size:
        return END if scanner.is_last else CUT_SHORT
    if stranger_at(scanner, at):
        return fail(scanner, stranger_at(scanner, at), at)
    if not require_top(scanner):
        return fail(scanner, NO_COMMA, at)
    scanner.inside = TOP
    if data[at] == RECORD_SEPARATOR:
        return _skip_separators(scanner, at)
    if not scanner.is_strict:
        return at if at > start or is_delimited(data[at]) else fail(scanner, RUN_TOGETHER, at)
    for white in range(start, at):
        if data[white] == NEWLINE or data[white] == RETURN:
            return fail(scanner, SECOND_VALUE, at) if scanner.due_layout == ONE_VALUE else at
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
            events.value[events.count] = read_json_number(data, at, scanner.digits)
            events.value_begin[events.count] = at
    else:
        end = skip_literal(scanner, at)
        if scanner.wants_values and byte < ARRAY:  # a capital letter
            events.value[events.count], events.value_begin[events.count] = read_non_finite(data, at)[1], at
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
        at, comma = _begin_tree(scanner, start, at), -1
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
            elif data[colon] == SLASH:
                return fail(scanner, COMMENT, colon)
        elif end != LONG:
            return end
        elif scanner.inside == OBJECT:
            return fail(scanner, LONG_KEY, at)
    bracket = OBJECT if name_end > name else ARRAY
    if bracket != scanner.inside:
        if stranger_at(scanner, name):
            return fail(scanner, stranger_at(scanner, name), name)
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
    if scanner.state == BEFORE_TREE or scanner.state == BETWEEN_TREES:
        at = scanner.position = skip_white(data, at)
        scanner.inside = TOP
        require_top(scanner)
        if at >= scanner.size:
            if not scanner.is_last:
                return CUT_SHORT
            return END if scanner.state == BETWEEN_TREES else fail(scanner, NO_TREE, at)
        at = _skip_separators(scanner, at)
        scanner.state = AFTER_OPEN if at >= 0 else scanner.state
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
        return STOPPED
    if at == END:
        scanner.state = BETWEEN_TREES
        return end_input(scanner, UNCLOSED)
    return status_of(at)
