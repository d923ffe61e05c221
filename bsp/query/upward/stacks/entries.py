"""Merge two forests' entries. Those with the same key become one."""

from bsp.native.primitives import bits_of_float, float_from_bits, inline, trailing_zeros
from bsp.query.upward.spool.pages import put
from bsp.query.upward.spool.ropes import rope_of
from bsp.query.upward.stacks.positions import is_numbered, is_unique, renumber, settled
from bsp.query.upward.stacks.state import (
    COUNTER,
    ENTRY,
    EXTRA,
    FAULTY,
    LEADER,
    MASK,
    ORDER,
    ORPHAN,
    PARENT,
    ROPE_BYTES,
    ROPE_ROOT,
    ROPE_STRINGS,
    SMALL_NUMBER,
    TAG,
    VALUE,
    Cell,
    State,
    cell_of,
    write_cell,
    write_entry,
)
from bsp.text.integers import add, extreme
from homs.query.upward.tables import FIRST_CHECK, FIRST_NAME, JOIN, LEAST, ROWS, SUM


@inline
def _add_number(state: State, at: int, cell: Cell) -> None:
    entries, (_, number, remainder) = state.entries, cell
    own = float_from_bits(entries[at + VALUE])
    total, entries[at + EXTRA] = add(own, entries[at + EXTRA], float_from_bits(number), remainder)
    entries[at + VALUE] = bits_of_float(total)


@inline
def _keep_extreme(state: State, at: int, cell: Cell, is_least: bool) -> None:
    entries, (_, number, remainder) = state.entries, cell
    own = float_from_bits(entries[at + VALUE])
    kept, entries[at + EXTRA] = extreme(own, entries[at + EXTRA], float_from_bits(number), remainder, is_least)
    entries[at + VALUE] = bits_of_float(kept)


@inline
def _share_fate(state: State, at: int, cell: Cell) -> None:
    """From now on two groups of rows are accepted together or not at all. The earliest row leads them."""
    (own_place, own_row, _), (place, row, _) = cell_of(state.entries, at), cell
    put(state.pages, max(own_row, row), LEADER, min(own_row, row))
    write_cell(state.entries, at, (min(own_place, place), min(own_row, row), 0))


@inline
def _tie_ropes(state: State, at: int, cell: Cell) -> None:
    entries, (size, root, strings) = state.entries, cell
    entries[at + ROPE_ROOT] = rope_of(state.pages, entries[at + ROPE_ROOT], root)
    entries[at + ROPE_BYTES] += size
    entries[at + ROPE_STRINGS] += strings


def _combine_rarely(state: State, at: int, gathers: int, cell: Cell) -> None:
    entries, (place, value, _) = state.entries, cell
    tag = entries[at + TAG]
    if tag & COUNTER:
        entries[at + VALUE] = settled(state.positions, tag & SMALL_NUMBER, entries[at + VALUE] + value)
    elif tag & ORPHAN:  # the later sibling will find its parent through the earlier
        put(state.pages, value, PARENT, -entries[at + VALUE])
    elif tag & FAULTY or FIRST_CHECK <= gathers <= FIRST_NAME:
        if place < entries[at + ORDER]:
            write_cell(entries, at, cell)
    elif gathers == ROWS:
        _share_fate(state, at, cell)
    elif gathers == JOIN:
        _tie_ropes(state, at, cell)
    else:
        _keep_extreme(state, at, cell, gathers == LEAST)


@inline
def combine(state: State, at: int, cell: Cell) -> None:
    """Add later candidates to the entry at `at`."""
    mask, tag = state.entries[at + MASK], state.entries[at + TAG]
    gathers = state.paths.gathers[state.steps.path[trailing_zeros(mask)]] if mask else ROWS
    if gathers <= SUM and not tag & FAULTY:
        _add_number(state, at, cell)
    else:
        _combine_rarely(state, at, gathers, cell)


def _find_numbered(state: State, first: int, end: int, mask: int, tag: int) -> int:
    if is_unique(state.positions, tag):
        return end
    for at in range(end - ENTRY, first - 1, -ENTRY):
        if state.entries[at + MASK] == mask and state.entries[at + TAG] == tag:
            return at
    return end


@inline
def absorb(state: State, first: int, end: int, source: int, mask: int, tag: int) -> int:
    """Add the candidates at `source`, under a new key, to the entries `first:end`. Return their new end."""
    entries, cell = state.entries, cell_of(state.entries, source)
    at = _find_numbered(state, first, end, mask, tag) if is_numbered(tag) else first
    while at < end and (entries[at + MASK] != mask or entries[at + TAG] != tag):
        at += ENTRY
    if at == end:
        write_entry(state, at, mask, tag, cell)
        return end + ENTRY
    combine(state, at, cell)
    return end


def join(state: State, first: int, start: int) -> int:
    """Merge the forest `start:top` into the forest `first:start`."""
    entries, is_stale = state.entries, False
    if state.positions.all_steps:
        for at in range(start, state.top, ENTRY):
            if entries[at + TAG] & COUNTER:
                is_stale |= renumber(state, first, start, entries[at + TAG] & SMALL_NUMBER)
    end = first if is_stale else start  # left keys that changed may now be equal
    for at in range(end, state.top, ENTRY):
        end = absorb(state, first, end, at, entries[at + MASK], entries[at + TAG])
    state.top = end
    return 0
