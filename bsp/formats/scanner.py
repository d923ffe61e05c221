"""What all scanners share: a place in a window, errors, and an unknown starting depth.

A chunk does not know how deep it starts. Each token that needs an enclosing node, or the top
level, narrows the range `least..most` of depths that would make the chunk valid. If the true
depth lies outside it, the chunk is scanned again from that depth, and fails just as a
sequential scan would.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from bsp.formats.events import Events, Wants
from bsp.formats.sources import Opened
from bsp.formats.tags import Tags
from bsp.native.cache import kernel
from bsp.native.memory import Array, Bytes, Int32s, Struct
from bsp.native.primitives import count_ones, inline, trailing_zeros

# What a scan returns. After GO_ON the reader supplies more bytes and calls it again.
# At an INTERLUDE the format skips, in Python, what is not a tree.
GO_ON, STOPPED, ENDED, FAILED, INTERLUDE = range(5)
# What a function that finds the end of a construct returns in place of a position.
CUT_SHORT, MALFORMED = -1, -2

WHITE = b" \t\r\n"
UTF8_MARK = b"\xef\xbb\xbf"

_CAUSES: list[str] = []


def cause(message: str) -> int:
    """Give an error message a code. It may name `{found}`, `{word}` and its format's own fields.

    The code comes from the text, so that it is the same whichever formats were imported first.
    """
    _CAUSES.append(message)
    return _code(message)


def _code(message: str) -> int:
    return int.from_bytes(message.encode()) % 1_000_000_007


def message_of(code: int) -> str:
    return next(message for message in _CAUSES if _code(message) == code)


NO_TREE = cause("the input holds no tree")
UNCLOSED = cause("the input ends with {depth} of its nodes still open; is it truncated?")


class Scanner(Struct):
    """Positions index `events.window`, which holds `size` bytes and then zeros."""

    events: Events
    size: int
    is_last: int  # whether the input ends with this window
    position: int
    until: int  # tokens that start here or later wait for the next block...
    stop: int  # ...and from here on they belong to the next chunk
    state: int
    opens: int  # unmatched so far
    closes: int
    least: int
    most: int
    error: int
    error_at: int
    wants_values: int
    wants_text: int
    has_value: int
    marks: Int32s
    digits: Bytes
    open_tags: Tags
    close_tags: Tags


@inline
def fail(scanner: Scanner, error: int, at: int) -> int:
    scanner.error = error
    scanner.error_at = at
    return MALFORMED


@inline
def status_of(result: int) -> int:
    """Turn CUT_SHORT or MALFORMED into what the scan returns."""
    return FAILED if result == MALFORMED else GO_ON


@inline
def may_be_top(scanner: Scanner) -> bool:
    return scanner.least + scanner.opens - scanner.closes < 1


@inline
def require_inside(scanner: Scanner) -> bool:
    scanner.least = max(scanner.least, 1 + scanner.closes - scanner.opens)
    return scanner.least <= scanner.most


@inline
def require_top(scanner: Scanner) -> bool:
    scanner.most = min(scanner.most, scanner.closes - scanner.opens)
    return scanner.least <= scanner.most


@inline
def close_node(scanner: Scanner) -> bool:
    """Count a close. Return False if no node can be open."""
    if scanner.opens:
        scanner.opens -= 1
    elif require_inside(scanner):
        scanner.closes += 1
    else:
        return False
    return True


def end_input(scanner: Scanner) -> int:
    scanner.position = scanner.size
    if require_top(scanner):
        return ENDED
    fail(scanner, UNCLOSED, scanner.size)
    return FAILED


@inline
def is_white(byte: int) -> bool:
    return byte == 32 or byte == 10 or byte == 13 or byte == 9


@inline
def skip_white(data: Array, at: int) -> int:
    while data[at] <= 32 and is_white(data[at]):
        at += 1
    return at


def finder(test: Callable[[Array, int], int]) -> Callable[[Array, int], int]:
    """Make a search for the first member of a 32-lane class. The padding's zero must be one."""

    @inline
    def find(data: Array, at: int) -> int:
        while True:
            hits = test(data, at)
            if hits:
                return at + trailing_zeros(hits)
            at += 32

    return find


@inline
def append_marks(marks: Array, count: int, base: int, bits: int) -> int:
    """Write the positions of the set bits, four at a time so that the loop is predictable."""
    total = count + count_ones(bits)
    while True:
        for slot in range(4):
            marks[count + slot] = base + trailing_zeros(bits)
            bits &= bits - 1
        count += 4
        if count >= total:
            return total


class Format:
    """One input in one format. Making it reads the prolog."""

    scan: ClassVar[Callable[..., int]]
    labels_at_close: ClassVar[bool] = False
    has_tags: ClassVar[bool] = False
    spell: ClassVar[Callable[..., int] | None] = None  # decodes a block's names, if it has any
    has_attributes: ClassVar[bool] = False

    body = 0  # the offset of the first token
    first_state = 0
    usual_state = 0  # at a guessed start
    starts_deep: bool | None = None  # once someone has looked
    appendix: Array = np.empty(0, np.uint8)  # what every window ends in

    def __init__(self, opened: Opened, wants: Wants) -> None:
        self.wants, self.encoding = wants, opened.encoding
        self.warnings: set[str] = set()  # about the prolog
        if opened.prefix(3) == UTF8_MARK:
            self.body = 3

    def new_scanner(self) -> Scanner:
        return Scanner()

    def attach(self, scanner: Scanner, window: Array) -> None:
        scanner.events.window = window

    def guess(self, data: bytes, offset: int) -> int:
        """Return the index of the likeliest first token in `data[1:]`, or -1. `data[0]` is at `offset`."""
        raise NotImplementedError

    def skip_interlude(self, opened: Opened, offset: int, state: int) -> tuple[int, int]:
        """Return the offset and the state at which the scan goes on."""
        raise NotImplementedError

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        """Decode a block's names. Return 0, or -1 - the place of an error."""
        spell = type(self).spell
        spellings.make_room(scanner.events)
        if spell is None:
            spellings.bounds[: scanner.events.count + 1] = 0
        return kernel(spell)(scanner.events, spellings) if spell else 0

    def new_decoder(self) -> Any:
        """Return what decodes the values of attributes."""
        raise NotImplementedError

    def details(self, scanner: Scanner) -> dict[str, object]:
        """Return this format's own fields for the message of a scanner's error."""
        return {}

    @staticmethod
    def mismatch(opened: bytes, closed: bytes, opened_at: int) -> str:
        """Word the error for a close whose tag is not its open's."""
        raise NotImplementedError
