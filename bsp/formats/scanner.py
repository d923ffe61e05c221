"""What all scanners share: a place in a window, errors, and an unknown starting depth.

A chunk does not know how deep it starts. Each token that needs an enclosing node, or the top
level, narrows the range `least..most` of depths that would make the chunk valid. If the true
depth lies outside it, the chunk is scanned again from that depth, and fails just as a
sequential scan would.
"""

from bsp.formats.events import Events
from bsp.formats.tags import Tags
from bsp.native.primitives import inline
from bsp.native.structs import Bytes, Int32s, Struct
from bsp.text.causes import cause

# What a scan returns. After GO_ON the reader supplies more bytes and calls it again.
# At an INTERLUDE the format skips, in Python, what is not a tree.
GO_ON, STOPPED, ENDED, FAILED, INTERLUDE = range(5)
# What a function that finds the end of a construct returns in place of a position.
CUT_SHORT, MALFORMED = -1, -2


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


def end_input(scanner: Scanner, unclosed: int = UNCLOSED) -> int:
    scanner.position = scanner.size
    if require_top(scanner):
        return ENDED
    fail(scanner, unclosed, scanner.size)
    return FAILED
