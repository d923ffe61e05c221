"""Newick. A token is one of `(),;` with the label, length and comments that follow it.

So no cut separates a node from its label, and a chunk needs no state to start at a delimiter.
"""

import re
from collections.abc import Callable
from typing import ClassVar

from bsp.formats.events import CLOSE, LEAF, OPEN, emit
from bsp.formats.format import Format
from bsp.formats.names import spell_names
from bsp.formats.scanner import (
    CUT_SHORT,
    GO_ON,
    INTERLUDE,
    NO_TREE,
    STOPPED,
    Scanner,
    close_node,
    end_input,
    fail,
    require_inside,
    require_top,
    status_of,
)
from bsp.native.primitives import byte_class, inline
from bsp.native.structs import Array
from bsp.text.causes import cause
from bsp.text.numbers import read_number
from bsp.text.vectors import finder, is_white, skip_white

LEFT, RIGHT, COMMA, SEMICOLON, COLON, QUOTE, DOUBLE_QUOTE, COMMENT_START, COMMENT_END = b"(),;:'\"[]"
AT_DELIMITER, BEFORE_TREE = range(2)  # the input starts as if after a ';'
NOT_A_TREE = -3  # in place of a position

EXTRA_CLOSE = cause("this ')' closes no '('")
COMMA_OUTSIDE = cause("this ',' lies outside every parenthesis")
EARLY_END = cause("this ';' ends the tree with {depth} '(' still open")
NO_END = cause("the input ends without the ';' that ends a tree; is it truncated?")
BAD_LENGTH = cause("the branch length {word} is not a number")
UNEXPECTED = cause("expected ',', ')' or ';', found {found}")
OPEN_COMMENT = cause("this comment is never closed")
OPEN_QUOTE = cause("this quoted label is never closed")
DOUBLE_QUOTED = cause("only single quotes can quote a Newick label, found {found}")

find_label_end = finder(byte_class(b"(),;:[]" + bytes(range(9)) + bytes(range(10, 32))))
find_bracket = finder(byte_class(b"[]\0"))
find_quote = finder(byte_class(b"'\0"))
find_delimiter = finder(byte_class(b"(),;[\0"))


@inline
def _is_delimiter(byte: int) -> bool:
    return byte == COMMA or byte == RIGHT or byte == LEFT or byte == SEMICOLON


@inline
def unfinished(scanner: Scanner, error: int, at: int) -> int:
    return fail(scanner, error, at) if scanner.is_last else CUT_SHORT


def _skip_comments(scanner: Scanner, at: int) -> int:
    data = scanner.events.window
    at = skip_white(data, at)
    while data[at] == COMMENT_START:
        start, depth = at, 1
        while depth:
            at = find_bracket(data, at + 1)
            if at >= scanner.size:
                return unfinished(scanner, OPEN_COMMENT, start)
            depth += (data[at] == COMMENT_START) - (data[at] == COMMENT_END)
        at = skip_white(data, at + 1)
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
        if data[at] == QUOTE:
            at += 1
            if data[at] != QUOTE:
                return at


@inline
def _skip_label(scanner: Scanner, start: int) -> int:
    data = scanner.events.window
    if data[start] == QUOTE:
        return skip_quoted(scanner, start)
    end = find_label_end(data, start)
    while end > start and is_white(data[end - 1]):
        end -= 1
    if data[start] == DOUBLE_QUOTE and (end == start + 1 or data[end - 1] != DOUBLE_QUOTE):
        return _refuse(scanner, DOUBLE_QUOTED, start)
    return end


def _refuse(scanner: Scanner, error: int, at: int) -> int:
    """Fail, unless the window may have cut the offending word short."""
    cut = find_delimiter(scanner.events.window, at) >= scanner.size
    return CUT_SHORT if cut and not scanner.is_last else fail(scanner, error, at)


@inline
def _read_node(scanner: Scanner, start: int, index: int) -> int:
    """Read `label:length` into event `index`. Return the position of what follows."""
    events = scanner.events
    data = events.window
    end = _skip_label(scanner, start)
    if end < 0:
        return end
    events.name_begin[index], events.name_end[index] = start, end
    events.value[index] = 0.0
    at = skip_blank(scanner, end)
    if at < 0 or data[at] != COLON:
        return at
    at = skip_blank(scanner, at + 1)
    if at < 0:
        return at
    end, events.value[index] = read_number(data, at, scanner.wants_values, scanner.digits)
    events.value_begin[index] = at
    ends_well = _is_delimiter(data[end]) or is_white(data[end]) or data[end] == COMMENT_START
    if end < scanner.size and (end == at or not ends_well):
        return _refuse(scanner, BAD_LENGTH, at)
    return skip_blank(scanner, end)


@inline
def _check_delimiter(scanner: Scanner, delimiter: int, at: int) -> int:
    if delimiter == SEMICOLON:
        return at if require_top(scanner) else fail(scanner, EARLY_END, at)
    if delimiter == LEFT or scanner.opens or require_inside(scanner):
        return at
    return fail(scanner, COMMA_OUTSIDE if delimiter == COMMA else EXTRA_CLOSE, at)


@inline
def _emit_node(scanner: Scanner, kind: int, begin: int, end: int) -> None:
    events = scanner.events
    emit(events, kind, begin, end, events.name_begin[events.count], events.name_end[events.count])


def scanning(
    skip_header: Callable[[Scanner, int], int], check_root: Callable[[Scanner, int], int]
) -> Callable[[Scanner], int]:
    """Make a scan. `skip_header` finds where a tree starts, from the end of the one before it.

    `check_root` may refuse the node that is about to be emitted, given the delimiter after it.
    """

    @inline
    def read_token(scanner: Scanner, delimiter: int, at: int, after: int) -> int:
        """Emit the events of a delimiter and the text from `after` on. Return the next delimiter."""
        events = scanner.events
        data: Array = events.window
        start = skip_blank(scanner, after)
        if start < 0:
            return start
        opens = delimiter == LEFT
        has_node = delimiter == RIGHT or data[start] != LEFT
        end = _read_node(scanner, start, events.count + opens) if has_node else start
        if end < 0:
            return end
        if end >= scanner.size:
            if not scanner.is_last:
                return CUT_SHORT
            if delimiter != SEMICOLON or end > start:
                return fail(scanner, NO_END, end)
        elif has_node and (data[end] == LEFT or not _is_delimiter(data[end])):
            return fail(scanner, UNEXPECTED, end)
        elif has_node and not opens:
            end = check_root(scanner, end)
            if end < 0:
                return end
        if opens:
            emit(events, OPEN, at, after, at, at)
            scanner.opens += 1
        if delimiter == RIGHT:
            close_node(scanner)
            _emit_node(scanner, CLOSE, at, end)
        elif has_node and (delimiter != SEMICOLON or end > start):
            _emit_node(scanner, LEAF, start, end)
        return end

    def scan(scanner: Scanner) -> int:
        data = scanner.events.window
        while True:
            at, is_first = scanner.position, scanner.state & BEFORE_TREE
            if is_first:
                delimiter, after = SEMICOLON, at
            elif at >= scanner.size:
                return end_input(scanner) if scanner.is_last else GO_ON
            elif at >= scanner.stop:
                return STOPPED
            elif at >= scanner.until:
                return GO_ON
            else:
                delimiter, after = data[at], at + 1
            end = _check_delimiter(scanner, delimiter, at)
            if end >= 0 and delimiter == SEMICOLON:
                end = after = skip_header(scanner, after)
            if end >= 0:
                end = read_token(scanner, delimiter, at, after)
            if is_first and end >= 0:
                if scanner.events.count == 0 and (end >= scanner.size or data[end] == SEMICOLON):
                    end = fail(scanner, NO_TREE, end)
                scanner.state ^= BEFORE_TREE
            if end < 0:
                return INTERLUDE if end == NOT_A_TREE else status_of(end)
            scanner.position = end

    return scan


@inline
def _stay(scanner: Scanner, at: int) -> int:
    return at


DELIMITER = re.compile(rb"[(),;]")
# A quote that follows a letter and precedes what may follow a label is closing one.
CLOSING_QUOTE = re.compile(rb"(?<![(),;'\s])'\s*[:,);\[]")


class Newick(Format):
    scan = scanning(_stay, _stay)
    spell: ClassVar[Callable[..., int]] = spell_names
    labels_at_close = True
    first_state = BEFORE_TREE

    def guess(self, data: bytes, offset: int) -> int:
        at = 1
        while (closing := data.find(b"]", at)) >= 0 and data.find(b"[", at, closing) < 0:
            at = closing + 1  # we started inside a comment
        quote = data.find(b"'", at, at + 512)
        if quote >= 0 and CLOSING_QUOTE.match(data, quote):
            at = quote + 1
        found = DELIMITER.search(data, at)
        return found.start() if found else -1
