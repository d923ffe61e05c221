"""Number siblings, for steps such as `a[3]` and `a[last()]`.

A node that takes such a step starts as the first and last of its own forest. Each merge renumbers the right
forest by the left's COUNTER, and the parent's close gives the verdicts.
"""

from bsp.native.primitives import inline
from bsp.query.upward.stacks.program import Positions
from bsp.query.upward.stacks.state import COUNTER, ENTRY, FROM_TEXT, MASK, ORPHAN, PROBE, TAG, VALUE, State, push_entry


@inline
def settled(positions: Positions, slot: int, position: int) -> int:
    """Return the least position that the step cannot tell from this one."""
    settles = positions.settles[slot]
    return position if position < settles else settles + (position - settles) % positions.period[slot]


@inline
def _position_in(positions: Positions, slot: int, tag: int) -> int:
    return 0 if tag >= COUNTER else tag >> positions.shift[slot] & (1 << positions.bits[slot]) - 1


@inline
def is_numbered(tag: int) -> bool:
    return tag & FROM_TEXT - 1 != 0 and tag < COUNTER


@inline
def is_unique(positions: Positions, tag: int) -> bool:
    """Tell whether only one sibling can have the tag's numbers."""
    for slot in range(len(positions.step)):  # noqa: SIM110, as numba compiles no generator here
        if 0 < _position_in(positions, slot, tag) < positions.settles[slot]:
            return True
    return False


def tag_of_only_child(positions: Positions, mask: int, counted: int) -> int:
    """Number an entry as the first and last, for each of the `counted` steps that it has just taken."""
    tag = 0
    for slot in range(len(positions.step)):
        if mask & counted << 1 & 2 << positions.step[slot]:
            tag |= 1 << positions.shift[slot] | positions.last_bit[slot]
    return tag


@inline
def push_counters(state: State, counted: int) -> None:
    for slot in range(len(state.positions.step)):
        if counted >> state.positions.step[slot] & 1:
            push_entry(state, 0, COUNTER | slot, (0, 1, 0))


@inline
def _clear_last(state: State, first: int, end: int, last_bit: int) -> bool:
    entries, changed = state.entries, False
    for at in range(first, end, ENTRY):
        if entries[at + TAG] & last_bit and entries[at + TAG] < COUNTER:
            entries[at + TAG] ^= last_bit
            changed = True
    return changed


def renumber(state: State, first: int, start: int, slot: int) -> bool:
    """Number the siblings of `start:top` after those of `first:start`. Return whether any left key changed."""
    entries, positions, counter = state.entries, state.positions, first
    while counter < start and entries[counter + TAG] != COUNTER | slot:
        counter += ENTRY
    if counter == start:
        return False
    for at in range(start, state.top, ENTRY):
        position = _position_in(positions, slot, entries[at + TAG])
        if position:
            moved = settled(positions, slot, position + entries[counter + VALUE]) - position
            entries[at + TAG] += moved << positions.shift[slot]
    return positions.last_bit[slot] != 0 and _clear_last(state, first, start, positions.last_bit[slot])


def settle_positions(state: State, start: int) -> None:
    """Now that all the siblings are known, drop the steps that their positions deny them."""
    entries, positions = state.entries, state.positions
    for at in range(start, state.top, ENTRY):
        tag = entries[at + TAG]
        for slot in range(len(positions.step)):
            position, is_last = _position_in(positions, slot, tag), tag & positions.last_bit[slot] != 0
            if position and not positions.verdicts[positions.first_verdict[slot] + 2 * position + is_last]:
                entries[at + MASK] &= ~(2 << positions.step[slot])
        if not tag & (ORPHAN | PROBE):
            entries[at + TAG] = 0 if tag & COUNTER else tag & -FROM_TEXT
