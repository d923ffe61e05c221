"""Newick. A token is one of `(),;` with the label, length and comments that follow it.

So no cut separates a node from its label, and a chunk needs no state to start at a delimiter.
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar

from bsp.errors import InputError
from bsp.formats.events import CLOSE, LEAF, OPEN, Wants, emit
from bsp.formats.format import Format, Tally
from bsp.formats.newick.comments import rooting_before
from bsp.formats.newick.labels import spell_labels
from bsp.formats.newick.nodes import (
    COMMA,
    LEFT,
    RIGHT,
    SEMICOLON,
    UNEXPECTED,
    NewickScanner,
    is_delimiter,
    read_node,
    skip_blank,
)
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
from bsp.inputs.repairs import STRICT, Repairs
from bsp.inputs.sources import Opened
from bsp.native.primitives import inline
from bsp.native.structs import Array
from bsp.text.causes import cause
from bsp.text.lists import ByteList, IntList, append

AT_DELIMITER, BEFORE_TREE = range(2)  # the input starts as if after a ';'
NOT_A_TREE = -3  # in place of a position

EXTRA_CLOSE = cause("this ')' closes no '('")
COMMA_OUTSIDE = cause("this ',' lies outside every parenthesis")
EARLY_END = cause("this ';' ends the tree with {depth} '(' still open")
NO_END = cause("the input ends without the ';' that ends a tree; is it truncated?")
ASSUMED_END = "the last tree has no ';', and was taken to be whole since its parentheses balance"
COUNT_LINE = re.compile(rb"\s*\d+(?:[ \t]+\d+)?[ \t]*[\r\n](?=\s*(?:\[[^\]]*\]\s*)*\()")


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


def _note_tree(scanner: NewickScanner, first_event: int, semicolon: int, after_header: int) -> None:
    """Count the tree that follows a ';', if one does, and mark what precedes it."""
    start = skip_blank(scanner, after_header)
    if start < scanner.size and scanner.events.window[start] != SEMICOLON:
        scanner.trees += 1
        if scanner.keeps_rootings:
            append(scanner.rootings, rooting_before(scanner.events.window, semicolon, start))
    if scanner.keeps_headings:
        for word in (first_event, semicolon, start):
            append(scanner.headings, word)


def scanning(
    skip_header: Callable[[Scanner, int], int], check_root: Callable[[Scanner, int], int]
) -> Callable[[NewickScanner], int]:
    """Make a scan. `skip_header` finds where a tree starts, from the end of the one before it.

    `check_root` may refuse the node that is about to be emitted, given the delimiter after it.
    """

    @inline
    def read_token(scanner: NewickScanner, delimiter: int, at: int, after: int) -> int:
        """Emit the events of a delimiter and the text from `after` on. Return the next delimiter."""
        events = scanner.events
        data: Array = events.window
        start = skip_blank(scanner, after)
        if start < 0:
            return start
        opens = delimiter == LEFT
        has_node = delimiter == RIGHT or data[start] != LEFT
        end = read_node(scanner, start, events.count + opens) if has_node else start
        if end < 0:
            return end
        if end >= scanner.size:
            if not scanner.is_last:
                return CUT_SHORT
            if delimiter == RIGHT and not scanner.needs_end:
                scanner.lacks_end = 1  # the end of the input will show whether it was the root's
            elif delimiter != SEMICOLON or end > start:
                return fail(scanner, NO_END, end)
        elif has_node and (data[end] == LEFT or not is_delimiter(data[end])):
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
            _emit_node(scanner, LEAF, after, end)
        return end

    def scan(scanner: NewickScanner) -> int:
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
            first_event = scanner.events.count
            if end >= 0:
                end = read_token(scanner, delimiter, at, after)
            if end >= 0 and delimiter == SEMICOLON:
                _note_tree(scanner, first_event, at, after)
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
CLOSING_QUOTE = re.compile(rb"""(?<![(),;'"\s])['"]\s*[:,);\[]""")
QUOTES = re.compile(rb"['\"]")


class Newick(Format):
    scan = scanning(_stay, _stay)
    spell: ClassVar[Callable[..., int]] = spell_labels
    labels_at_close = has_attributes = True
    first_state = BEFORE_TREE
    needs_end = False

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        self._is_strict = opened.source.mode == STRICT
        if counts := COUNT_LINE.match(opened.prefix(1024), self.body):
            if self._is_strict:
                raise InputError(opened.source.path, "with --strict no line of counts may precede a tree", self.body)
            self.body = counts.end()

    def new_scanner(self) -> Scanner:
        needs_end = self.needs_end or self._is_strict
        return NewickScanner(is_strict=self._is_strict, needs_end=needs_end, headings=IntList(), rootings=ByteList())

    def tally(self, scanner: Any) -> Tally:
        return Tally(scanner.trees, scanner.measured, scanner.bare)

    def after_block(self, opened: Opened, scanner: Any, status: int, repairs: Repairs) -> int:
        if scanner.lacks_end:
            opened.warnings.add(f"{opened.source.path}: {ASSUMED_END}")
        return status

    def guess(self, data: bytes, offset: int) -> int:
        at = 1
        while (closing := data.find(b"]", at)) >= 0 and data.find(b"[", at, closing) < 0:
            at = closing + 1  # we started inside a comment
        quote = QUOTES.search(data, at, at + 512)
        if quote and CLOSING_QUOTE.match(data, quote.start()):
            at = quote.end()
        found = DELIMITER.search(data, at)
        return found.start() if found else -1
