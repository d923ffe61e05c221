"""What a closing node's conditions and columns find below it.

Its children's entries are `start:top`, and `matched` holds the steps that it is known to take so far.
"""

import math

from bsp.native.primitives import float_from_bits, inline, trailing_zeros
from bsp.query.upward.stacks.entries import combine
from bsp.query.upward.stacks.program import Steps
from bsp.query.upward.stacks.state import (
    ABSENT,
    CELL_START,
    CHECKS,
    ENTRY,
    FAULTY,
    MASK,
    TAG,
    VALUE,
    State,
    cell_of,
    write_entry,
)
from homs.query.upward.tables import ASK_CHECK, ASK_TOTAL, EQUAL, GREATER, HOLDS, LESS, UNORDERED


@inline
def outcome(one: float, other: float) -> int:
    if math.isnan(one) or math.isnan(other):
        return UNORDERED
    return LESS if one < other else EQUAL if one == other else GREATER


@inline
def with_steps_in_place(steps: Steps, mask: int, matched: int) -> int:
    """Add the steps that are reached without leaving the node."""
    while (mask & matched & steps.in_place) << 1 & ~mask:
        mask |= (mask & matched & steps.in_place) << 1
    return mask


@inline
def _gather(state: State, path: int, start: int, matched: int) -> int:
    """Combine what a path selects from the node, into the spare entry at the top."""
    entries, paths, found = state.entries, state.paths, state.top
    write_entry(state, found, paths.steps[path], 0, (ABSENT, 0, 0))
    for at in range(start, found, ENTRY):
        mask = entries[at + MASK] & paths.steps[path]
        if not mask or entries[at + TAG] & FAULTY:
            continue
        if with_steps_in_place(state.steps, mask, matched) & paths.contexts[path]:
            if entries[found + CELL_START] == ABSENT:
                write_entry(state, found, mask, 0, cell_of(entries, at))
            else:
                combine(state, found, cell_of(entries, at))
    return found


@inline
def _answer(state: State, branch: int, start: int, matched: int) -> int:
    entries, conditions = state.entries, state.conditions
    asked, outcomes = conditions.asked[branch], conditions.outcomes[branch]
    if conditions.asks[branch] == ASK_CHECK:
        return state.labels[state.label + CHECKS] >> asked & 1
    found = _gather(state, asked, start, matched)
    if conditions.asks[branch] == ASK_TOTAL:
        return outcomes & outcome(float_from_bits(entries[found + VALUE]), conditions.number[branch])
    return outcomes if entries[found + CELL_START] == ABSENT else entries[found + VALUE]


def _holds(state: State, branch: int, start: int, matched: int) -> bool:
    conditions = state.conditions
    while branch >= 0:
        branch = conditions.if_so[branch] if _answer(state, branch, start, matched) else conditions.if_not[branch]
    return branch == HOLDS


@inline
def take_steps(state: State, offered: int, awaited: int, start: int, matched: int) -> int:
    """Add to `matched` those offered steps of one path that are awaited, and whose conditions hold."""
    while offered:
        bit, branch = offered & -offered, state.steps.first_branch[trailing_zeros(offered)]
        offered ^= bit
        if bit & awaited and (branch == HOLDS or _holds(state, branch, start, matched)):
            matched, awaited = matched | bit, awaited | (bit & state.steps.in_place) << 1
    return matched


def evaluate(state: State, column: int, start: int, matched: int) -> int:
    """Put a column's cell into the spare entry at the top, and return its index."""
    columns = state.columns
    if columns.path[column] >= 0:
        return _gather(state, columns.path[column], start, matched)
    write_entry(state, state.top, 0, 0, (0, int(_holds(state, columns.first_branch[column], start, matched)), 0))
    return state.top
