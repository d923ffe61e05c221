"""Test the strings of open nodes as their text streams by, in bounded memory and linear time.

Nested nodes share one stream. A test of a string's start is made before that start is dropped,
and a search remembers its latest match, which answers for every node that began before it.
"""

import math

import numpy as np

from bsp.native.primitives import LANES, bits_of_float, inline, matches, trailing_zeros
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.query.upward.spool.pages import append
from bsp.query.upward.stacks.nodes import outcome
from bsp.query.upward.stacks.state import (
    CHECKS,
    COMPARE,
    COMPARE_LENGTH,
    COMPARE_NUMBER,
    NUMBER,
    REMAINDER,
    STARTS_WITH,
    Program,
    State,
)
from bsp.text.integers import FRACTIONAL, remainder_of
from bsp.text.numbers import PLUS, SCRATCH, read_number
from bsp.text.vectors import copy_bytes, same_bytes
from homs.query.tables import CHECK_LIMIT, NEEDS_NUMBER, NEEDS_STRING

KEEP = 1 << 16  # bytes of a string that a test of its start can see, unless a literal is longer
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

    def __init__(self, program: Program, collapses: bool) -> None:
        keep = max(KEEP, len(program.literals))
        super().__init__(collapses=collapses, keep=keep, text=np.empty(4 * keep + 2 * LANES, np.uint8))
        raw = (program.text_checks | program.name_checks | program.local_name_checks) & ~program.collapsed_checks
        self.serves = program.collapsed_checks | NEEDS_NUMBER if collapses else raw
        self.frames, self.digits = np.empty(4 * FRAME, np.int64), np.empty(SCRATCH, np.uint8)
        self.searched, self.latest = np.zeros(CHECK_LIMIT, np.int64), np.full(CHECK_LIMIT, -1)


class Strings(Struct):
    raw: View
    collapsed: View
    space: int  # where whole strings are kept
    keepers: int
    readers: int
    is_blank: int  # set by whoever wants to know if any character follows

    def __init__(self, program: Program, space: int) -> None:
        super().__init__(raw=View(program, False), collapsed=View(program, True), space=space)

    def make_room(self, nodes: int) -> None:
        for view in (self.raw, self.collapsed):
            view.reserve("frames", view.depth, nodes * FRAME)


@inline
def _trimmed_end(view: View) -> int:
    return view.base + view.size - (view.collapses and view.size > 0 and view.text[view.size - 1] == SPACE)


def order_of(program: Program, check: int, text: Array, at: int, length: int) -> int:
    """Compare by bytes, which in UTF-8 is by code points."""
    literal = program.literal_bounds[check]
    literal_length = program.literal_bounds[check + 1] - literal
    for index in range(min(length, literal_length)):
        if text[at + index] != program.literals[literal + index]:
            return outcome(text[at + index], program.literals[literal + index])
    return outcome(length, literal_length)


@inline
def _test_start(state: State, view: View, frame: int) -> None:
    program, frames, text = state.program, view.frames, view.text
    at, wanted, label = frames[frame + BEGINS] - view.base, frames[frame + WANTED], frames[frame + OWNER]
    number, remainder = math.nan, FRACTIONAL
    if view.collapses:
        if at < view.size and text[at] == SPACE:
            at, frames[frame + CHARACTERS] = at + 1, frames[frame + CHARACTERS] + 1
            frames[frame + BEGINS] += 1
        text[view.size] = 0
        if text[at] != PLUS and view.size - at < view.keep:
            end, value = read_number(text, at, 1, view.digits)
            number = value if at < end == _trimmed_end(view) - view.base else math.nan
            remainder = remainder_of(text, at, end, number) if wanted & NEEDS_NUMBER else remainder
        if wanted & NEEDS_NUMBER:
            state.labels[label + NUMBER], state.labels[label + REMAINDER] = bits_of_float(number), remainder
    length = max(_trimmed_end(view) - view.base - at, 0)
    wanted &= (1 << CHECK_LIMIT) - 1
    while wanted:
        check = trailing_zeros(wanted)
        wanted &= wanted - 1
        operation, holds = program.operation[check], 0
        if operation == COMPARE_NUMBER:
            holds = program.check_outcomes[check] & outcome(number, program.check_number[check])
        elif operation == COMPARE:
            holds = program.check_outcomes[check] & order_of(program, check, text, at, length)
        elif operation == STARTS_WITH:
            most = program.literal_bounds[check + 1] - program.literal_bounds[check]
            holds = order_of(program, check, text, at, min(length, most)) & 2
        state.labels[label + CHECKS] |= (holds != 0) << check


def _search(program: Program, view: View, check: int) -> None:
    text, literal = view.text, program.literal_bounds[check]
    length = program.literal_bounds[check + 1] - literal
    first, last = program.literals[literal], program.literals[literal + length - 1]
    start = max(view.searched[check], view.frames[BEGINS], view.base) - view.base
    stop = _trimmed_end(view) - view.base - length + 1
    for block in range(start, stop, 32):
        hits = matches(text, block, first) & matches(text, block + length - 1, last)
        while hits:
            at = block + trailing_zeros(hits)
            hits &= hits - 1
            if at < stop and same_bytes(text, at, program.literals, literal, length):
                view.latest[check] = view.base + at
    view.searched[check] = view.base + max(start, stop)


def _slide(state: State, view: View) -> None:
    """Drop all but the last `keep` bytes, having first learnt what they can tell."""
    program, dropped = state.program, view.size - view.keep
    while view.settled < view.depth and view.frames[view.settled + BEGINS] < view.base + dropped:
        _test_start(state, view, view.settled)
        view.settled += FRAME
    for check in range(len(program.operation)):
        if (program.searching_checks & view.serves) >> check & 1:
            _search(program, view, check)
    copy_bytes(view.text, 0, view.text, dropped, view.keep)
    view.base, view.size = view.base + dropped, view.keep


@inline
def _feed_view(state: State, view: View, data: Array, begin: int, end: int) -> None:
    text = view.text
    while begin < end:
        if view.size > 3 * view.keep:
            _slide(state, view)
        size, stop = view.size, min(end, begin + view.keep)
        if view.collapses:
            after_space = size > 0 and text[size - 1] == SPACE
            for at in range(begin, stop):
                byte = data[at]
                is_space = (byte == SPACE) | (byte == 10) | (byte == 9) | (byte == 13)
                text[size] = SPACE if is_space else byte
                size += not (is_space & after_space)
                after_space = is_space
        else:
            copy_bytes(text, size, data, begin, stop - begin)
            size += stop - begin
        for at in range(view.size, size if state.program.counted_checks else 0):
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
    program, frame = state.program, view.depth - FRAME
    if frame >= view.settled:
        _test_start(state, view, frame)
    begins, end = view.frames[frame + BEGINS], _trimmed_end(view)
    wanted = view.frames[frame + WANTED] & (program.searching_checks | program.counted_checks)
    while wanted:
        check = trailing_zeros(wanted)
        wanted &= wanted - 1
        if program.operation[check] == COMPARE_LENGTH:
            length = max(view.characters - view.frames[frame + CHARACTERS] - (view.base + view.size - end), 0)
            holds = program.check_outcomes[check] & outcome(length, program.check_number[check]) != 0
        else:
            _search(program, view, check)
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
