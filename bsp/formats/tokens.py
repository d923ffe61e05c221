"""The paper's serialisation: a number opens a node, and `/` closes it."""

import re

from bsp.formats.events import CLOSE, OPEN, emit
from bsp.formats.format import Format
from bsp.formats.scanner import FAILED, GO_ON, NO_TREE, STOPPED, Scanner, close_node, end_input, fail
from bsp.native.primitives import byte_class
from bsp.text.causes import cause
from bsp.text.numbers import read_number
from bsp.text.vectors import WHITE, finder, is_white, skip_white

SLASH = ord("/")
BEFORE_TREE = 1
TOKEN = re.compile(rb"/|(?<=[ \t\r\n/])[^ \t\r\n]")

EXTRA_CLOSE = cause("this '/' closes no node")
NOT_A_TOKEN = cause("expected a number or '/', found {word}")

find_separator = finder(byte_class(WHITE + b"/\0"))


def scan(scanner: Scanner) -> int:
    events = scanner.events
    data = events.window
    at = scanner.position
    while True:
        scanner.position = at = skip_white(data, at)
        if at >= scanner.size:
            if scanner.is_last and scanner.state == BEFORE_TREE:
                fail(scanner, NO_TREE, at)
                return FAILED
            return end_input(scanner) if scanner.is_last else GO_ON
        if at >= scanner.stop:
            return STOPPED
        if at >= scanner.until:
            return GO_ON
        if data[at] == SLASH:
            if not close_node(scanner):
                fail(scanner, EXTRA_CLOSE, at)
                return FAILED
            emit(events, CLOSE, at, at + 1, at, at)
            at += 1
            continue
        end, value = read_number(data, at, scanner.wants_values, scanner.digits)
        if not (is_white(data[end]) or data[end] == SLASH):
            if find_separator(data, end) >= scanner.size and not scanner.is_last:
                return GO_ON
            if end < scanner.size:
                fail(scanner, NOT_A_TOKEN, at)
                return FAILED
        events.value[events.count] = value
        events.value_begin[events.count] = at
        emit(events, OPEN, at, end, at, at)
        scanner.opens += 1
        scanner.state = 0
        at = end


class Tokens(Format):
    has_text = False
    scan = scan
    first_state = BEFORE_TREE

    def guess(self, data: bytes, offset: int) -> int:
        found = TOKEN.search(data, 1)
        return found.start() if found else -1
