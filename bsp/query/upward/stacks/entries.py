"""Merge two forests' entries."""

from bsp.native.primitives import bits_of_float, float_from_bits, inline, trailing_zeros
from bsp.query.upward.spool.pages import SMALL, Pages, allocate, put
from bsp.query.upward.stacks.state import (
    COUNTER,
    ENTRY,
    EXTRA,
    FAULTY,
    FROM_TEXT,
    LEADER,
    MASK,
    ORDER,
    ORPHAN,
    PARENT,
    PROBE,
    SMALL_NUMBER,
    TAG,
    VALUE,
    Program,
    State,
)
from bsp.text.integers import add, extreme
from homs.query.tables import GREATEST, JOIN, LEAST, ROWS, SUM

LEFT, RIGHT = 0, 1  # of a rope's inner node. A leaf has no LEFT
LEAF_PLACE, LEAF_ADDRESS, LEAF_LENGTH = 1, 2, 3


def rope_leaf(pages: Pages, place: int, address: int, length: int) -> int:
    leaf = allocate(pages, SMALL, 4)
    put(pages, leaf, LEAF_PLACE, place)
    put(pages, leaf, LEAF_ADDRESS, address)
    put(pages, leaf, LEAF_LENGTH, length)
    return leaf


def rope_of(pages: Pages, left: int, right: int) -> int:
    rope = allocate(pages, SMALL, 2)
    put(pages, rope, LEFT, left)
    put(pages, rope, RIGHT, right)
    return rope


@inline
def write_entry(state: State, at: int, mask: int, tag: int, order: int, value: int, extra: int) -> None:
    entries = state.entries
    entries[at + MASK], entries[at + TAG] = mask, tag
    entries[at + ORDER], entries[at + VALUE], entries[at + EXTRA] = order, value, extra


@inline
def push_entry(state: State, mask: int, tag: int, order: int, value: int, extra: int) -> None:
    if state.top + 2 * ENTRY > len(state.entries):
        raise MemoryError("the query keeps too many undecided candidates")
    write_entry(state, state.top, mask, tag, order, value, extra)
    state.top += ENTRY


@inline
def _settled(program: Program, slot: int, position: int) -> int:
    """Return the least position that the step cannot tell from this one."""
    settles = program.position_settles[slot]
    return position if position < settles else settles + (position - settles) % program.position_period[slot]


@inline
def _position_in(program: Program, slot: int, tag: int) -> int:
    return 0 if tag >= COUNTER else tag >> program.position_shift[slot] & (1 << program.position_bits[slot]) - 1


def _combine_rarely(state: State, at: int, gathers: int, order: int, value: int, extra: int) -> None:
    entries, pages = state.entries, state.pages
    tag, own = entries[at + TAG], entries[at + VALUE]
    if tag & COUNTER:
        entries[at + VALUE] = _settled(state.program, tag & SMALL_NUMBER, own + value)
    elif tag & ORPHAN:  # the later sibling will find its parent through the earlier
        put(pages, value, PARENT, -own)
    elif tag & FAULTY or GREATEST < gathers < JOIN:
        if order < entries[at + ORDER]:
            write_entry(state, at, entries[at + MASK], tag, order, value, extra)
    elif gathers == ROWS:  # from now on the two groups share one fate, that of the earliest row
        put(pages, max(own, value), LEADER, min(own, value))
        write_entry(state, at, entries[at], tag, min(order, entries[at + ORDER]), min(own, value), 0)
    elif gathers == JOIN:
        rope = rope_of(pages, own, value)
        write_entry(state, at, entries[at], tag, order + entries[at + ORDER], rope, extra + entries[at + EXTRA])
    else:
        kept, entries[at + EXTRA] = extreme(
            float_from_bits(own), entries[at + EXTRA], float_from_bits(value), extra, gathers == LEAST
        )
        entries[at + VALUE] = bits_of_float(kept)


@inline
def combine(state: State, at: int, order: int, value: int, extra: int) -> None:
    """Add later candidates to the entry at `at`."""
    entries, program = state.entries, state.program
    mask, tag = entries[at + MASK], entries[at + TAG]
    gathers = program.path_gathers[program.path_of[trailing_zeros(mask)]] if mask else ROWS
    if gathers <= SUM and not tag & FAULTY:
        own, other = float_from_bits(entries[at + VALUE]), float_from_bits(value)
        total, entries[at + EXTRA] = add(own, entries[at + EXTRA], other, extra)
        entries[at + VALUE] = bits_of_float(total)
    else:
        _combine_rarely(state, at, gathers, order, value, extra)


def _find_numbered(state: State, first: int, end: int, mask: int, tag: int) -> int:
    program = state.program
    for slot in range(len(program.position_step)):
        if 0 < _position_in(program, slot, tag) < program.position_settles[slot]:
            return end  # only this sibling has that number
    for at in range(end - ENTRY, first - 1, -ENTRY):
        if state.entries[at + MASK] == mask and state.entries[at + TAG] == tag:
            return at
    return end


@inline
def absorb(state: State, first: int, end: int, source: int, mask: int, tag: int) -> int:
    """Add the candidates at `source`, under a new key, to the entries `first:end`. Return their new end."""
    entries, at = state.entries, first
    order, value, extra = entries[source + ORDER], entries[source + VALUE], entries[source + EXTRA]
    if tag & FROM_TEXT - 1 and tag < COUNTER:
        at = _find_numbered(state, first, end, mask, tag)
    while at < end and (entries[at + MASK] != mask or entries[at + TAG] != tag):
        at += ENTRY
    if at == end:
        write_entry(state, at, mask, tag, order, value, extra)
        return end + ENTRY
    combine(state, at, order, value, extra)
    return end


def _renumber(state: State, first: int, start: int, slot: int) -> bool:
    """Number the right forest's siblings after the left's. Return whether any left key changed."""
    entries, program = state.entries, state.program
    counter, changed = first, False
    while counter < start and entries[counter + TAG] != COUNTER | slot:
        counter += ENTRY
    if counter == start:
        return False
    for at in range(start, state.top, ENTRY):
        position = _position_in(program, slot, entries[at + TAG])
        if position:
            moved = _settled(program, slot, position + entries[counter + VALUE]) - position
            entries[at + TAG] += moved << program.position_shift[slot]
    is_last = program.position_last[slot]
    for at in range(first, start if is_last else first, ENTRY):
        if entries[at + TAG] & is_last and entries[at + TAG] < COUNTER:
            entries[at + TAG] ^= is_last
            changed = True
    return changed


def join(state: State, first: int, start: int) -> int:
    """Merge the forest `start:top` into the forest `first:start`."""
    entries, is_stale = state.entries, False
    for at in range(start, state.top if state.program.positional else start, ENTRY):
        if entries[at + TAG] & COUNTER:
            is_stale |= _renumber(state, first, start, entries[at + TAG] & SMALL_NUMBER)
    end = first if is_stale else start
    for at in range(end, state.top, ENTRY):
        end = absorb(state, first, end, at, entries[at + MASK], entries[at + TAG])
    state.top = end
    return 0


def settle_positions(state: State, start: int) -> None:
    """Now that all the siblings are known, drop the steps that their positions deny them."""
    entries, program = state.entries, state.program
    for at in range(start, state.top, ENTRY):
        tag = entries[at + TAG]
        for slot in range(len(program.position_step)):
            position, is_last = _position_in(program, slot, tag), tag & program.position_last[slot] != 0
            if position and not program.verdicts[program.position_verdicts[slot] + 2 * position + is_last]:
                entries[at + MASK] &= ~(2 << program.position_step[slot])
        if not tag & (ORPHAN | PROBE):
            entries[at + TAG] = 0 if tag & COUNTER else tag & -FROM_TEXT
