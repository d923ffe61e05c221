"""Read what is written of one node: its label, its length and the comments among them."""

import math

from bsp.formats.newick.labels import COMMENT_END, COMMENT_START, DOUBLE_QUOTE, is_quote
from bsp.formats.scanner import CUT_SHORT, Scanner, fail
from bsp.native.primitives import byte_class, inline, word_at
from bsp.native.structs import Array
from bsp.text.causes import cause
from bsp.text.lists import ByteList, IntList
from bsp.text.numbers import MINUS, PLUS, is_digit, read_number
from bsp.text.vectors import finder, is_white, skip_white

LEFT, RIGHT, COMMA, SEMICOLON, COLON, SPACE, EDGE_START, EDGE_END = b"(),;: {}"
NAN, INF, INITY = (int.from_bytes(word, "little") for word in (b"nan", b"inf", b"inity"))
FIELDS = 3  # each after a colon: the length, and in a network the support and the probability

BAD_LENGTH = cause("the branch length {word} is not a number")
NO_LENGTH = cause("the input ends after a ':'; is it truncated?")
UNEXPECTED = cause("expected ',', ')' or ';', found {found}")
OPEN_COMMENT = cause("this comment is never closed")
OPEN_QUOTE = cause("this quoted label is never closed")
DOUBLE_QUOTED = cause("with --strict only single quotes can quote a Newick label, found {found}")
NOT_PLAIN = cause("with --strict a node has one label and one decimal length at most, found {found}")

LABEL_ENDS = b"(),;:[]" + bytes(range(9)) + bytes(range(10, 32))
find_label_end, ends_label = finder(byte_class(LABEL_ENDS)), byte_class(LABEL_ENDS, 1)
find_bracket = finder(byte_class(b"[]\0"))
find_quote = finder(byte_class(b"'\"\0"))
find_delimiter = finder(byte_class(b"(),;[\0"))
ends_field = byte_class(b"(),;:[{ \t\r\n", 1)


class NewickScanner(Scanner):
    is_strict: int
    needs_end: int  # whether the last tree must have its ';'
    lacks_end: int
    trees: int  # these three make its `Tally`
    measured: int
    bare: int
    has_length: int  # of the irregular node that is being read
    keeps_headings: int
    headings: IntList  # for each tree: the number of its first event, and where what precedes it begins and ends
    keeps_rootings: int
    rootings: ByteList  # for each tree: the letter of its `[&R]` or `[&U]`, or 0


@inline
def is_delimiter(byte: int) -> bool:
    return byte == COMMA or byte == RIGHT or byte == LEFT or byte == SEMICOLON


@inline
def unfinished(scanner: Scanner, error: int, at: int) -> int:
    return fail(scanner, error, at) if scanner.is_last else CUT_SHORT


def _refuse(scanner: Scanner, error: int, at: int) -> int:
    """Fail, unless the window may have cut the offending word short."""
    cut = find_delimiter(scanner.events.window, at) >= scanner.size
    return CUT_SHORT if cut and not scanner.is_last else fail(scanner, error, at)


@inline
def _skip_comment(scanner: Scanner, start: int) -> int:
    data, at, depth = scanner.events.window, start, 1
    while depth:
        at = find_bracket(data, at + 1)
        if at >= scanner.size:
            return unfinished(scanner, OPEN_COMMENT, start)
        depth += (data[at] == COMMENT_START) - (data[at] == COMMENT_END)
    return at + 1


def _skip_comments(scanner: Scanner, at: int) -> int:
    data = scanner.events.window
    at = skip_white(data, at)
    while data[at] == COMMENT_START:
        at = _skip_comment(scanner, at)
        if at < 0:
            return at
        at = skip_white(data, at)
    return at


@inline
def skip_blank(scanner: Scanner, at: int) -> int:
    """Skip white space and comments."""
    byte = scanner.events.window[at]
    return _skip_comments(scanner, at) if byte <= 32 or byte == COMMENT_START else at


def skip_quoted(scanner: Scanner, start: int) -> int:
    data = scanner.events.window
    at = start
    while True:
        at = find_quote(data, at + 1)
        if at >= scanner.size:
            return unfinished(scanner, OPEN_QUOTE, start)
        if data[at] == data[start]:
            at += 1
            if data[at] != data[start]:
                return at


@inline
def _skip_bare_label(data: Array, start: int) -> int:
    end = find_label_end(data, start)
    while end > start and is_white(data[end - 1]):
        end -= 1
    return end


def _skip_edge_number(data: Array, start: int) -> int:
    """Skip jplace's `{7}`, if one is here."""
    at = start + 1
    while data[start] == EDGE_START and is_digit(data[at]):
        at += 1
    return at + 1 if at > start + 1 and data[at] == EDGE_END else start


def _skip_rest_of_label(scanner: NewickScanner, end: int) -> int:
    """A bare label goes on after a comment, on the same line."""
    data, at = scanner.events.window, end
    while at >= 0:
        if data[at] == COMMENT_START:
            at = _skip_comment(scanner, at)
        elif data[at] == SPACE:
            at += 1
        elif ends_label(data, at) or is_white(data[at]) or _skip_edge_number(data, at) > at:
            return end
        elif scanner.is_strict:
            return _refuse(scanner, NOT_PLAIN, at)
        else:
            at = end = _skip_bare_label(data, at)
    return at


def read_nan_or_inf(data: Array, begin: int) -> tuple[int, float]:
    """Read `nan`, `inf` or `infinity`, with any sign and case. Return its end, or `begin` if none, and its value."""
    at = begin + (data[begin] == MINUS or data[begin] == PLUS)
    word = word_at(data, at) | 0x2020202020202020
    if word & 0xFFFFFF == INF:
        end = at + (len("infinity") if word >> 24 == INITY else len("inf"))
        return end, -math.inf if data[begin] == MINUS else math.inf
    return (at + len("nan"), math.nan) if word & 0xFFFFFF == NAN else (begin, 0.0)


@inline
def _ends_branch(byte: int) -> bool:
    """Any node but a root is followed by one of these."""
    return (byte == COMMA) | (byte == RIGHT)


def _read_field(scanner: NewickScanner, colon: int, field: int, index: int) -> int:
    """Read a number, `nan`, `inf` or nothing. Only the first field is kept."""
    events = scanner.events
    data, at = events.window, skip_blank(scanner, colon + 1)
    if at < 0:
        return at
    if at >= scanner.size:
        return unfinished(scanner, NO_LENGTH, at)
    end, value = read_number(data, at, scanner.wants_values, scanner.digits)
    is_plain = end > at and not field
    if end == at:
        end, value = read_nan_or_inf(data, at)
    if end < scanner.size and not ends_field(data, end):
        return _refuse(scanner, BAD_LENGTH, at)
    if scanner.is_strict and not is_plain:
        return _refuse(scanner, NOT_PLAIN, colon)
    if not field:
        events.value[index], events.value_begin[index], scanner.has_length = value, at, end > at
    return skip_blank(scanner, end)


def _read_dialect(scanner: NewickScanner, index: int) -> int:
    """Read again all that follows the first part of a label, in any dialect."""
    events = scanner.events
    data, start, end = events.window, events.name_begin[index], events.name_end[index]
    if start < end and not is_quote(data[start]):
        end = _skip_rest_of_label(scanner, end)
    at = end if end < 0 else skip_blank(scanner, end)
    if at < 0:
        return at
    is_edge = _skip_edge_number(data, start) == end and data[at] != COLON and not scanner.is_strict
    events.name_end[index] = start if is_edge else end
    for field in range(FIELDS):
        if data[at] == COLON:
            at = _read_field(scanner, at, field, index)
            if at < 0:
                return at
    if data[at] != EDGE_START:
        return at
    end = _skip_edge_number(data, at)
    if end == at or scanner.is_strict:
        return _refuse(scanner, UNEXPECTED if end == at else NOT_PLAIN, at)
    return skip_blank(scanner, end)


def _read_irregular(scanner: NewickScanner, index: int) -> int:
    scanner.has_length = 0
    end = _read_dialect(scanner, index)
    if end >= 0 and _ends_branch(scanner.events.window[end]):
        scanner.measured += scanner.has_length
        scanner.bare += 1 - scanner.has_length
    return end


@inline
def read_node(scanner: NewickScanner, start: int, index: int) -> int:
    """Read `label:length` into event `index`. Return the position of what follows."""
    events = scanner.events
    data, first = events.window, events.window[start]
    if not is_quote(first):
        end = _skip_bare_label(data, start)
    elif first == DOUBLE_QUOTE and scanner.is_strict:
        return _refuse(scanner, DOUBLE_QUOTED, start)
    else:
        end = skip_quoted(scanner, start)
        if end < 0:
            return end
    events.name_begin[index], events.name_end[index] = start, end
    events.value[index] = 0.0
    at = skip_blank(scanner, end)
    if at < 0:
        return at
    if data[at] != COLON:
        if not is_delimiter(data[at]) or first == EDGE_START:
            return _read_irregular(scanner, index)
        scanner.bare += _ends_branch(data[at])
        return at
    at = skip_blank(scanner, at + 1)
    if at < 0:
        return at
    end, events.value[index] = read_number(data, at, scanner.wants_values, scanner.digits)
    events.value_begin[index] = at
    if end > at:
        at = skip_blank(scanner, end)
        if at < 0:
            return at
        if _ends_branch(data[at]):
            scanner.measured += 1
            return at
        if is_delimiter(data[at]):
            return at
    return _read_irregular(scanner, index)
