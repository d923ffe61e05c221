"""Test the strings of open nodes as their text streams by, in bounded memory and linear time.

Nested nodes share one stream. A test of a string's start is made before that start is dropped,
and a search remembers its latest match, which answers for every node that began before it.
"""

import math

import numpy as np

from bsp.native.primitives import LANES, bits_of_float, inline, matches, trailing_zeros
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.query.upward.spool.pages import append
from bsp.query.upward.stacks.conditions import outcome
from bsp.query.upward.stacks.program import COMPARE, COMPARE_LENGTH, COMPARE_NUMBER, STARTS_WITH, Checks
from bsp.query.upward.stacks.state import CHECKS, NUMBER, REMAINDER, State
from bsp.text.integers import FRACTIONAL, remainder_of
from bsp.text.numbers import PLUS, SCRATCH, read_number
from bsp.text.vectors import copy_bytes, same_bytes
from homs.query.upward.tables import CHECK_LIMIT, EQUAL, NEEDS_NUMBER, NEEDS_STRING

KEEP = 1 << 16  # bytes of a string that a test of its start can see, unless a literal is longer
# A frame: where in the stream a node's string begins, in bytes and in characters; its checks; and its label.
BEGINS, CHARACTERS, WANTED, OWNER, FRAME = range(5)
SPACE = 32


class View(Struct):
    """The latest part of a stream of text, as it is or with its white space collapsed."""

    collapses: int
    serves: int  # which checks, and whether NEEDS_NUMBER
    keep: int
    text: Bytes
    size: int
    base: int  # the stream position of text[0]
    characters: int
    frames: Ints  # one for each node that is reading
    depth: int
    settled: int  # frames below this have had their starts tested
    searched: Ints  # by check: where the next match could start
    latest: Ints
    digits: Bytes

    def __init__(self, checks: Checks, collapses: bool) -> None:
        keep = max(KEEP, len(checks.literals))
        super().__init__(collapses=collapses, keep=keep, text=np.empty(4 * keep + 2 * LANES, np.uint8))
        raw = (checks.of_text | checks.of_name | checks.of_local_name) & ~checks.collapsing
        self.serves = checks.collapsing | NEEDS_NUMBER if collapses else raw
        self.frames, self.digits = np.empty(4 * FRAME, np.int64), np.empty(SCRATCH, np.uint8)
        self.searched, self.latest = np.zeros(CHECK_LIMIT, np.int64), np.full(CHECK_LIMIT, -1)


class Strings(Struct):
    raw: View
    collapsed: View
    space: int  # where whole strings are kept
    keepers: int
    readers: int
    is_blank: int  # set by whoever wants to know if any character follows

    def __init__(self, checks: Checks, space: int) -> None:
        super().__init__(raw=View(checks, False), collapsed=View(checks, True), space=space)

    def make_room(self, nodes: int) -> None:
        for view in (self.raw, self.collapsed):
            view.reserve("frames", view.depth, nodes * FRAME)


@inline
def _trimmed_end(view: View) -> int:
    return view.base + view.size - (view.collapses and view.size > 0 and view.text[view.size - 1] == SPACE)


def order_of(checks: Checks, check: int, text: Array, at: int, length: int) -> int:
    """Compare by bytes, which in UTF-8 is by code points."""
    literal = checks.literal_bounds[check]
    literal_length = checks.literal_bounds[check + 1] - literal
    for index in range(min(length, literal_length)):
        if text[at + index] != checks.literals[literal + index]:
            return outcome(text[at + index], checks.literals[literal + index])
    return outcome(length, literal_length)


@inline
def _skip_leading_space(view: View, frame: int) -> None:
    at = view.frames[frame + BEGINS] - view.base
    if at < view.size and view.text[at] == SPACE:
        view.frames[frame + BEGINS] += 1
        view.frames[frame + CHARACTERS] += 1


@inline
def _read_as_number(state: State, view: View, frame: int) -> float:
    """Return the number that a frame's whole string spells, or NaN. Its label gets it too, if it needs it."""
    text, at, label = view.text, view.frames[frame + BEGINS] - view.base, view.frames[frame + OWNER]
    number, remainder, is_needed = math.nan, FRACTIONAL, view.frames[frame + WANTED] & NEEDS_NUMBER
    text[view.size] = 0
    if text[at] != PLUS and view.size - at < view.keep:
        end, value = read_number(text, at, 1, view.digits)
        number = value if at < end == _trimmed_end(view) - view.base else math.nan
        if is_needed:
            remainder = remainder_of(text, at, end, number)
    if is_needed:
        state.labels[label + NUMBER], state.labels[label + REMAINDER] = bits_of_float(number), remainder
    return number


@inline
def _start_passes(checks: Checks, check: int, text: Array, at: int, length: int, number: float) -> bool:
    operation = checks.operation[check]
    if operation == COMPARE_NUMBER:
        return checks.outcomes[check] & outcome(number, checks.number[check]) != 0
    if operation == COMPARE:
        return checks.outcomes[check] & order_of(checks, check, text, at, length) != 0
    if operation == STARTS_WITH:
        most = checks.literal_bounds[check + 1] - checks.literal_bounds[check]
        return order_of(checks, check, text, at, min(length, most)) == EQUAL
    return False


@inline
def _test_start(state: State, view: View, frame: int) -> None:
    """Make the checks that the start of a frame's string decides."""
    number = math.nan
    if view.collapses:
        _skip_leading_space(view, frame)
        number = _read_as_number(state, view, frame)
    at, label = view.frames[frame + BEGINS] - view.base, view.frames[frame + OWNER]
    length = max(_trimmed_end(view) - view.base - at, 0)
    wanted = view.frames[frame + WANTED] & (1 << CHECK_LIMIT) - 1
    while wanted:
        check = trailing_zeros(wanted)
        wanted &= wanted - 1
        state.labels[label + CHECKS] |= _start_passes(state.checks, check, view.text, at, length, number) << check


def _search(checks: Checks, view: View, check: int) -> None:
    text, literal = view.text, checks.literal_bounds[check]
    length = checks.literal_bounds[check + 1] - literal
    first, last = checks.literals[literal], checks.literals[literal + length - 1]
    start = max(view.searched[check], view.frames[BEGINS], view.base) - view.base
    stop = _trimmed_end(view) - view.base - length + 1
    for block in range(start, stop, 32):
        hits = matches(text, block, first) & matches(text, block + length - 1, last)
        while hits:
            at = block + trailing_zeros(hits)
            hits &= hits - 1
            if at < stop and same_bytes(text, at, checks.literals, literal, length):
                view.latest[check] = view.base + at
    view.searched[check] = view.base + max(start, stop)


def _slide(state: State, view: View) -> None:
    """Drop all but the last `keep` bytes, having first learnt what they can tell."""
    checks, dropped = state.checks, view.size - view.keep
    while view.settled < view.depth and view.frames[view.settled + BEGINS] < view.base + dropped:
        _test_start(state, view, view.settled)
        view.settled += FRAME
    for check in range(len(checks.operation)):
        if (checks.searching & view.serves) >> check & 1:
            _search(checks, view, check)
    copy_bytes(view.text, 0, view.text, dropped, view.keep)
    view.base, view.size = view.base + dropped, view.keep


@inline
def _copy_collapsed(text: Array, size: int, data: Array, begin: int, end: int) -> int:
    """Append with each run of white space as one space, and return the new size."""
    after_space = size > 0 and text[size - 1] == SPACE
    for at in range(begin, end):
        byte = data[at]
        is_space = (byte == SPACE) | (byte == 10) | (byte == 9) | (byte == 13)
        text[size] = SPACE if is_space else byte
        size += not (is_space & after_space)
        after_space = is_space
    return size


@inline
def _feed_view(state: State, view: View, data: Array, begin: int, end: int) -> None:
    text = view.text
    while begin < end:
        if view.size > 3 * view.keep:
            _slide(state, view)
        size, stop = view.size, min(end, begin + view.keep)
        if view.collapses:
            size = _copy_collapsed(text, size, data, begin, stop)
        else:
            copy_bytes(text, size, data, begin, stop - begin)
            size += stop - begin
        if state.checks.counting:
            for at in range(view.size, size):
                view.characters += text[at] >> 6 != 2
        view.size, begin = size, stop


def feed(state: State, strings: Strings, data: Array, begin: int, end: int) -> None:
    """Add UTF-8 text to the string of every node that is reading."""
    if strings.keepers:
        append(state.pages, strings.space, data, begin, end)
    if strings.raw.depth:
        _feed_view(state, strings.raw, data, begin, end)
    if strings.collapsed.depth:
        _feed_view(state, strings.collapsed, data, begin, end)


@inline
def _push_frame(view: View, label: int, wanted: int) -> None:
    if wanted & view.serves:
        frames, frame = view.frames, view.depth
        frames[frame + BEGINS], frames[frame + CHARACTERS] = view.base + view.size, view.characters
        frames[frame + WANTED], frames[frame + OWNER] = wanted & view.serves, label
        view.depth = frame + FRAME


def begin_string(state: State, strings: Strings, label: int, wanted: int, word: int) -> None:
    """Start reading for a label. `word` is where the address goes, if the string is to be kept."""
    strings.readers += 1
    if wanted & NEEDS_STRING:
        strings.keepers += 1
        state.labels[label + word] = state.pages.ends[strings.space]
    _push_frame(strings.raw, label, wanted)
    _push_frame(strings.collapsed, label, wanted)


def _pop_frame(state: State, view: View) -> None:
    checks, frame = state.checks, view.depth - FRAME
    if frame >= view.settled:
        _test_start(state, view, frame)
    begins, end = view.frames[frame + BEGINS], _trimmed_end(view)
    wanted = view.frames[frame + WANTED] & (checks.searching | checks.counting)
    while wanted:
        check = trailing_zeros(wanted)
        wanted &= wanted - 1
        if checks.operation[check] == COMPARE_LENGTH:
            length = max(view.characters - view.frames[frame + CHARACTERS] - (view.base + view.size - end), 0)
            holds = checks.outcomes[check] & outcome(length, checks.number[check]) != 0
        else:
            _search(checks, view, check)
            holds = view.latest[check] >= begins
        state.labels[view.frames[frame + OWNER] + CHECKS] |= holds << check
    view.depth, view.settled = frame, min(view.settled, frame)
    if frame == 0:
        view.base, view.size = view.base + view.size, 0


def end_string(state: State, strings: Strings, label: int, wanted: int, word: int) -> None:
    strings.readers -= 1
    if wanted & NEEDS_STRING:
        strings.keepers -= 1
        state.labels[label + word + 1] = state.pages.ends[strings.space] - state.labels[label + word]
    if wanted & strings.raw.serves:
        _pop_frame(state, strings.raw)
    if wanted & strings.collapsed.serves:
        _pop_frame(state, strings.collapsed)
