"""A query's way through JSON by gaps, which run from the end of one scalar to the start of the next.

A query knows no paths, so a state is a hash of the gap before, and only a hint of what comes next. A gap is sound
wherever the innermost containers are of the kinds that they were when the scanner passed it.
"""

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, Events
from bsp.formats.json.escapes import QUOTE
from bsp.formats.json.scalars import (
    SLASH,
    JsonScanner,
    find_string_end,
    find_string_stop,
    skip_word,
)
from bsp.formats.json.scan import AFTER_VALUE, ARRAY, COLON, COMMA, OBJECT, TOP, UNKNOWN, skip_white
from bsp.native.primitives import inline, shift_right, word_at, wrapping_multiply
from bsp.native.structs import Array, Ints
from bsp.queries.engine.json_nodes import (
    ITEM,
    JsonProjector,
    close_value,
    keep_scalar,
    move_under,
    open_value,
    symbol_of,
)
from bsp.queries.language.plan import KEPT, MARKUP
from bsp.shred.gaps import FOLLOWER, LENGTH, LONGEST_GAP, MOST_GAPS, OWN, PHASE_SHIFT, RIVAL, STATE, Gaps, forget, learn
from bsp.shred.json import leads_to_scalar, usual_word

# A gap's steps are its brackets and then its scalar. It NEEDS some kinds of container, in the bits of MASK. It POPS
# some of them, and PUSHES those that are PUSHED; both are counted in bits.
FIRST_STEP, LAST_STEP, NEEDS, MASK, POPS, PUSHES, PUSHED = range(OWN, OWN + 7)
AT, SYMBOL, NAME, NAME_END, STEP = range(5)  # places count from the gap's start
CLOSING = -1  # in place of a symbol
MOST_STEPS = 24
# The kinds of the open containers share a word, innermost last.
BRACKETS = np.array([UNKNOWN, TOP, ARRAY, OBJECT])
IN_NOTHING, IN_ARRAY, IN_OBJECT = 1, 2, 3
KIND_BITS, LEVELS = 2, 30
STATE_BITS = 14
STATES = (1 << STATE_BITS) + 1 << PHASE_SHIFT
LONGEST_STRETCH = 1 << 15


class QueryGaps(Gaps):
    steps: Ints
    step_count: int
    state: int  # 0 unless the scanner stands just after a scalar
    misses: int
    rules: int  # by which the scanner passed them

    def __init__(self) -> None:
        super().__init__(STATES)
        self.steps = np.empty(STEP * 4 * MOST_GAPS, np.int64)


def begin_block(gaps: QueryGaps, scanner: JsonScanner) -> None:
    rules = scanner.due_layout << 2 | (scanner.is_strict != 0) << 1 | (scanner.events.mends_bytes != 0)
    if rules != gaps.rules:
        forget(gaps, STATES)
        gaps.step_count = 0
    gaps.rules, gaps.state = rules, 0


@inline
def next_stretch(gaps: QueryGaps, followed: int) -> int:
    """Return the bytes that the scanner is to read: one gap to learn from, and ever more if that does not help."""
    gaps.misses = 1 if followed > 8 else gaps.misses + 1
    return 1 if gaps.misses & 7 else min(8 * gaps.misses, LONGEST_STRETCH)


@inline
def _kind_of(bracket: int) -> int:
    return IN_OBJECT if bracket == OBJECT else IN_ARRAY if bracket == ARRAY else IN_NOTHING * (bracket == TOP)


@inline
def _state_after(data: Array, begin: int, end: int) -> int:
    mixed = 0
    for at in range(begin, end, 8):
        mixed = wrapping_multiply(mixed ^ word_at(data, at) << 8 * max(at + 8 - end, 0), 0x2545F4914F6CDD1D)
    return shift_right(mixed, 64 - STATE_BITS) + 1 << PHASE_SHIFT


def _note_kinds(words: Array, gap: int, events: Events, before: int) -> None:
    """Work out what the events of a gap ask of the containers around it, and what they do to them."""
    data, needs, pops, pushes, pushed = events.window, 0, 0, 0, 0
    for index in range(events.count):
        bracket = data[events.begin[index]]
        if events.kind[index] == CLOSE and pushes:
            pushes, pushed = pushes - KIND_BITS, pushed >> KIND_BITS
        elif events.kind[index] == CLOSE:
            needs, pops = needs | _kind_of(bracket - 2) << pops, pops + KIND_BITS
        elif not pushes:
            is_member, has_comma = (
                events.name_begin[index] < events.name_end[index],
                data[skip_white(data, before)] == COMMA,
            )
            needs |= (IN_OBJECT if is_member else IN_ARRAY if has_comma else IN_NOTHING) << pops
        if events.kind[index] == OPEN:
            pushes, pushed = pushes + KIND_BITS, pushed << KIND_BITS | _kind_of(bracket)
        before = events.end[index]
    words[gap + NEEDS], words[gap + MASK] = needs, (1 << pops + KIND_BITS) - 1
    words[gap + POPS], words[gap + PUSHES], words[gap + PUSHED] = pops, pushes, pushed


def _note_steps(projector: JsonProjector, gaps: QueryGaps, gap: int, start: int) -> None:
    events, steps = projector.events, gaps.steps
    gaps.words[gap + FIRST_STEP] = gaps.step_count
    for index in range(events.count):
        step, name, name_end = gaps.step_count, events.name_begin[index], events.name_end[index]
        symbol = symbol_of(projector, name, name_end) if name < name_end else ITEM
        steps[step + AT], steps[step + SYMBOL] = (
            events.begin[index] - start,
            CLOSING if events.kind[index] == CLOSE else symbol,
        )
        steps[step + NAME], steps[step + NAME_END] = name - start, name_end - start
        gaps.words[gap + LAST_STEP], gaps.step_count = step, step + STEP


def learn_gap(projector: JsonProjector, gaps: QueryGaps, scanner: JsonScanner, start: int) -> None:
    """Find the state after the scanner's events, which began at `start`. If they are one gap, remember it."""
    events, state, last = scanner.events, gaps.state, scanner.events.count - 1
    gaps.state = 0
    # Whether a scalar outside all containers may touch what comes before it depends on the scalar.
    if last < 0 or events.kind[last] != LEAF or events.end[last] != scanner.position or scanner.inside == TOP:
        return
    first, end = last, events.begin[last]
    while first and (events.kind[first - 1] == OPEN or events.kind[first - 1] == CLOSE):
        first -= 1
    begin = events.end[first - 1] if first else start
    gaps.state = _state_after(events.window, max(begin, end - LONGEST_GAP), end)
    if not first and last < MOST_STEPS and gaps.step_count + STEP * MOST_STEPS <= len(gaps.steps):
        gap = learn(gaps, state, events.window, start, end, gaps.state)
        if gap:
            _note_kinds(gaps.words, gap, events, start)
            _note_steps(projector, gaps, gap, start)


@inline
def _scalar_end(scanner: JsonScanner, data: Array, at: int) -> int:
    """Return less than 1 if the scanner must read it."""
    if data[at] != QUOTE:
        return usual_word(data, at)[0] or skip_word(scanner, at)
    end = find_string_stop(data, at + 1)
    if data[end] != QUOTE:
        end = find_string_end(data, end)
        if data[end] != QUOTE:
            return 0
    following = data[skip_white(data, end + 1)]
    return 0 if following == COLON or following == SLASH or not following else end + 1  # it may be a key


@inline
def _take_steps(projector: JsonProjector, gaps: QueryGaps, gap: int, level: int, at: int, end: int) -> int:
    """Project a gap that starts at `at`, and its scalar. Return the level after it."""
    steps, step, last = gaps.steps, gaps.words[gap + FIRST_STEP], gaps.words[gap + LAST_STEP]
    while step < last:
        symbol, place = steps[step + SYMBOL], at + steps[step + AT]
        if symbol == CLOSING:
            level = close_value(projector, level, place + 1, MARKUP)
        else:
            level += 1
            open_value(projector, level, symbol, at + steps[step + NAME], at + steps[step + NAME_END], place)
        step += STEP
    place = at + steps[last + AT]
    move = move_under(projector, level, steps[last + SYMBOL], place)
    if move & KEPT:
        keep_scalar(projector, move, level, at + steps[last + NAME], at + steps[last + NAME_END], place, end)
    return level


@inline
def _kinds_from(scanner: JsonScanner, floor: int) -> int:
    kinds = 0
    for level in range(floor, scanner.opens):
        kinds = kinds << KIND_BITS | _kind_of(scanner.open_tags.text[level])
    return kinds << KIND_BITS | _kind_of(scanner.inside)


@inline
def _move_scanner(scanner: JsonScanner, floor: int, depth: int, kinds: int, at: int) -> None:
    tags = scanner.open_tags
    scanner.position, scanner.opens, scanner.inside = at, floor + depth, BRACKETS[kinds & 3]
    for level in range(floor + depth - 1, floor - 1, -1):
        kinds >>= KIND_BITS
        tags.text[level], tags.bounds[level + 1], tags.offsets[level] = BRACKETS[kinds & 3], level + 1, 0


@inline
def _suits(gaps: QueryGaps, gap: int, kinds: int, data: Array, at: int) -> bool:
    return kinds & gaps.words[gap + MASK] == gaps.words[gap + NEEDS] and leads_to_scalar(gaps, gap, data, at)


def follow_gaps(projector: JsonProjector, gaps: QueryGaps, scanner: JsonScanner, until: int) -> int:
    """Return how many scalars were read."""
    if not gaps.state or scanner.state != AFTER_VALUE:
        return 0
    data, words, limit = scanner.events.window, gaps.words, min(until, scanner.stop, scanner.size - 2)
    floor = max(scanner.opens - LEVELS // 2, 0)
    kinds, bits = _kinds_from(scanner, floor), KIND_BITS * (scanner.opens - floor)
    at, level, last, count = scanner.position, projector.table.level, 0, 0
    words[FOLLOWER], words[STATE] = 0, gaps.state
    while True:
        gap = words[last + FOLLOWER]
        if not (gap and _suits(gaps, gap, kinds, data, at)):
            gap = gaps.firsts[words[last + STATE] >> PHASE_SHIFT]
            while gap and not _suits(gaps, gap, kinds, data, at):
                gap = words[gap + RIVAL]
            if not gap:
                break
            words[last + FOLLOWER] = gap
        end, deeper = (
            _scalar_end(scanner, data, at + words[gap + LENGTH]),
            bits - words[gap + POPS] + words[gap + PUSHES],
        )
        if not 0 < end < limit or deeper > KIND_BITS * LEVELS:
            break
        kinds, bits = kinds >> words[gap + POPS] << words[gap + PUSHES] | words[gap + PUSHED], deeper
        level = _take_steps(projector, gaps, gap, level, at, end)
        at, last, count = end, gap, count + 1
    if count:
        _move_scanner(scanner, floor, bits // KIND_BITS, kinds, at)
        projector.table.level, gaps.state = level, words[last + STATE]
    return count
