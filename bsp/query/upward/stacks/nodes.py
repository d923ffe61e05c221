"""Open and close a node: the query's `label` and `node` functions."""

import math

from bsp.native.primitives import bits_of_float, float_from_bits, inline, trailing_zeros
from bsp.query.upward.spool import pages
from bsp.query.upward.spool.pages import SMALL, allocate, put
from bsp.query.upward.stacks.entries import (
    absorb,
    combine,
    join,
    push_entry,
    rope_leaf,
    rope_of,
    settle_positions,
    write_entry,
)
from bsp.query.upward.stacks.state import (
    ABSENT,
    CELL,
    CELLS,
    CHECKS,
    COUNTER,
    DOCUMENT,
    ENTRY,
    EXTRA,
    FAULT,
    FAULT_CAUSE,
    FAULTY,
    FROM_TEXT,
    HEAD,
    HEAD_LENGTH,
    HEAD_SKIPS,
    INHERITED,
    KIND,
    LABEL,
    MASK,
    NAME,
    NAME_LENGTH,
    NEEDS,
    NUMBER,
    ORDER,
    ORPHAN,
    PARENT,
    PLACE,
    REMAINDER,
    ROW,
    SMALL_NUMBER,
    START,
    STEPS,
    STRING,
    STRING_LENGTH,
    TAG,
    TEXT_NODE,
    VALUE,
    Program,
    State,
)
from homs.query.tables import (
    ASK_CHECK,
    ASK_TOTAL,
    COUNT,
    FIRST_CHECK,
    FIRST_NAME,
    FIRST_STRING,
    HOLDS,
    JOIN,
    NEEDS_ROW,
    ROWS,
)

ROW_SPACE = pages.ROWS


@inline
def possible_steps(state: State) -> int:
    """Return the steps that a child of the innermost open node may take, whatever its name."""
    program, parent = state.program, state.label
    return state.labels[parent + STEPS] >> 1 & program.child | state.labels[parent + INHERITED] | program.anywhere


@inline
def open_node(state: State, possible: int, named: int, kind: int, place: int) -> int:
    """Push a label, given the steps whose tests the node passes. Return what must be read from it."""
    labels, program = state.labels, state.program
    label = state.label = state.label + LABEL
    steps = pending = possible & named
    needs = 0
    while pending:
        step = trailing_zeros(pending)
        more = program.implied[step] & named & ~steps
        steps, pending, needs = steps | more, pending & pending - 1 | more, needs | program.needs[step]
    labels[label + STEPS], labels[label + START], labels[label + NEEDS] = steps, state.top, needs
    labels[label + INHERITED] = labels[label - LABEL + INHERITED] | steps >> 1 & program.below
    labels[label + KIND], labels[label + PLACE] = kind, place
    labels[label + CHECKS] = labels[label + FAULT] = labels[label + HEAD_LENGTH] = 0
    if needs & NEEDS_ROW:
        labels[label + ROW] = allocate(state.pages, ROW_SPACE, CELLS + CELL * len(program.column_path))
    return needs


@inline
def _in_place(program: Program, mask: int, matched: int) -> int:
    """Add the steps that are reached without leaving the node."""
    while (mask & matched & program.in_place) << 1 & ~mask:
        mask |= (mask & matched & program.in_place) << 1
    return mask


@inline
def outcome(one: float, other: float) -> int:
    return 8 if math.isnan(one) or math.isnan(other) else 1 if one < other else 2 if one == other else 4


@inline
def gather(state: State, path: int, start: int, matched: int) -> int:
    """Combine what a path selects from the node, into the spare entry at the top."""
    entries, program, found = state.entries, state.program, state.top
    write_entry(state, found, program.path_steps[path], 0, ABSENT, 0, 0)
    for at in range(start, found, ENTRY):
        mask = entries[at + MASK] & program.path_steps[path]
        if mask and _in_place(program, mask, matched) & program.path_contexts[path] and not entries[at + TAG] & FAULTY:
            if entries[found + ORDER] == ABSENT:
                write_entry(state, found, mask, 0, entries[at + ORDER], entries[at + VALUE], entries[at + EXTRA])
            else:
                combine(state, found, entries[at + ORDER], entries[at + VALUE], entries[at + EXTRA])
    return found


def _holds(state: State, branch: int, start: int, matched: int) -> bool:
    entries, program, label = state.entries, state.program, state.label
    while branch >= 0:
        asked, outcomes = program.asked[branch], program.branch_outcomes[branch]
        if program.asks[branch] == ASK_CHECK:
            answer = state.labels[label + CHECKS] >> asked & 1
        else:
            found = gather(state, asked, start, matched)
            if program.asks[branch] == ASK_TOTAL:
                answer = outcomes & outcome(float_from_bits(entries[found + VALUE]), program.numbers[branch])
            else:
                answer = outcomes if entries[found + ORDER] == ABSENT else entries[found + VALUE]
        branch = program.if_so[branch] if answer else program.if_not[branch]
    return branch == HOLDS


def evaluate(state: State, column: int, start: int, matched: int) -> int:
    """Put a column's cell into the spare entry at the top, and return its index."""
    program = state.program
    if program.column_path[column] >= 0:
        return gather(state, program.column_path[column], start, matched)
    write_entry(state, state.top, 0, 0, 0, int(_holds(state, program.column_program[column], start, matched)), 0)
    return state.top


def _fill(state: State, record: int, climbs: int, start: int, matched: int) -> None:
    for column in range(len(state.program.column_path)):
        if state.program.column_climbs[column] == climbs:
            found = evaluate(state, column, start, matched)
            for word in range(CELL):
                put(state.pages, record, CELLS + CELL * column + word, state.entries[found + ORDER + word])


def _add_candidate(state: State, path: int, mask: int, start: int, matched: int) -> None:
    labels, label, program = state.labels, state.label, state.program
    gathers, order, value, extra = program.path_gathers[path], labels[label + PLACE], labels[label + NUMBER], 0
    if gathers == FIRST_CHECK:
        value = labels[label + CHECKS] >> program.path_check[path] & 1
    elif gathers == FIRST_STRING:
        value, extra = labels[label + STRING], labels[label + STRING_LENGTH]
    elif gathers == FIRST_NAME:
        value, extra = labels[label + NAME], labels[label + NAME_LENGTH]
    elif gathers == JOIN:
        skips = labels[label + HEAD_SKIPS] if labels[label + HEAD_LENGTH] else 0
        length = labels[label + STRING_LENGTH] - skips
        value = rope_leaf(state.pages, order + (skips > 0), labels[label + STRING] + skips, length)
        if skips:
            head = rope_leaf(state.pages, order, labels[label + HEAD], labels[label + HEAD_LENGTH])
            value = rope_of(state.pages, head, value)
        order, extra = length + labels[label + HEAD_LENGTH], 1 + (skips > 0)  # a rope's bytes and strings
    elif gathers == ROWS:
        value = labels[label + ROW]
        _fill(state, value, 0, start, matched)
    else:
        extra = labels[label + REMAINDER]
    push_entry(state, mask, 0, order, value, extra)


@inline
def _match(state: State, start: int) -> int:
    """Return the steps that the node takes, and add it as a candidate where it ends a path."""
    program = state.program
    steps, waiting, matched = (
        state.labels[state.label + STEPS] & ~program.contexts,
        program.lasts | program.positional,
        0,
    )
    for at in range(start, state.top, ENTRY):
        waiting |= state.entries[at + MASK]
    while steps:
        path = program.path_of[trailing_zeros(steps)]
        own = steps & program.path_steps[path]
        steps ^= own
        while own:
            bit, branch = own & -own, program.program[trailing_zeros(own)]
            own ^= bit
            if bit & waiting and (branch == HOLDS or _holds(state, branch, start, matched)):
                matched, waiting = matched | bit, waiting | (bit & program.in_place) << 1
        lasts = matched & program.path_lasts[path]
        if lasts:
            if program.path_gathers[path] == COUNT:
                push_entry(state, lasts, 0, 0, bits_of_float(1.0), 0)
            else:
                _add_candidate(state, path, lasts, start, matched)
    return matched


def _adopt_orphans(state: State, start: int, matched: int) -> None:
    """Record this node's columns for the rows below that climb to it."""
    entries, program = state.entries, state.program
    for at in range(start, state.top, ENTRY):
        if entries[at + TAG] & ORPHAN:
            climbs = entries[at + TAG] & SMALL_NUMBER
            record = allocate(state.pages, SMALL, CELLS + CELL * len(program.column_path))
            _fill(state, record, climbs, start, matched)
            put(state.pages, entries[at + VALUE], PARENT, record)
            write_entry(state, at, 0, ORPHAN | climbs + 1 if climbs < program.climbs else 0, 0, record, 0)
    if matched & program.path_lasts[program.rows_path]:
        push_entry(state, 0, ORPHAN | 1, 0, state.labels[state.label + ROW], 0)


def _push_fault(state: State) -> None:
    """An error counts only if the true ancestors, which we may not know, made the query read the text."""
    labels, label, program, mask = state.labels, state.label, state.program, 0
    for step in range(len(program.needs)):
        mask |= (program.needs[step] & ~NEEDS_ROW != 0) << step
    push_entry(state, mask & labels[label + STEPS], FAULTY, labels[label + FAULT], labels[label + FAULT_CAUSE], 0)


def _trace_fault(program: Program, mask: int, steps: int) -> int:
    """Move a fault up by names alone, and from each condition to the step that asks it."""
    for step in range(len(program.needs)):
        if mask & steps & 1 << step:
            mask |= (1 << step & program.in_place) << 1 | program.owners[step]
    mask |= program.top if mask & steps & program.anywhere else 0
    return (mask & steps & program.upward) << 1 | mask & (program.persistent | program.top)


def _number(state: State, mask: int, counted: int) -> int:
    """Return the tag of an entry from a first and last sibling."""
    program, tag = state.program, 0
    for slot in range(len(program.position_step)):
        if mask & counted << 1 & 2 << program.position_step[slot]:
            tag |= 1 << program.position_shift[slot] | program.position_last[slot]
    return tag


def _close_with_entries(state: State) -> None:
    entries, labels, label, program = state.entries, state.labels, state.label, state.program
    start, kind = labels[label + START], labels[label + KIND]
    if program.positional:
        settle_positions(state, start)
    for at in range(start, state.top if kind == DOCUMENT else start, ENTRY):
        if entries[at + TAG] & FROM_TEXT:  # white space beside the root is no node
            entries[at + MASK] = entries[at + TAG] = 0
    matched = _match(state, start)
    if program.climbs:
        _adopt_orphans(state, start, matched)
    if labels[label + FAULT]:
        _push_fault(state)
    counted = matched & program.positional
    first, end = start if counted else labels[label - LABEL + START], start
    for at in range(start, state.top, ENTRY):
        mask, tag = entries[at + MASK], entries[at + TAG] & ~FROM_TEXT | (FROM_TEXT if kind == TEXT_NODE else 0)
        if tag & FAULTY:
            mask = _trace_fault(program, mask, labels[label + STEPS])
        else:
            mask = _in_place(program, mask, matched)
            mask = (mask & matched & program.upward) << 1 | mask & program.persistent
            tag |= _number(state, mask, counted) if counted else 0
        if mask or tag & ORPHAN:
            end = absorb(state, first, end, at, mask, tag)
    state.top = end
    if counted:
        for slot in range(len(program.position_step)):
            if counted >> program.position_step[slot] & 1:
                push_entry(state, 0, COUNTER | slot, 0, 1, 0)
        join(state, labels[label - LABEL + START], start)


@inline
def close_node(state: State) -> None:
    """Turn the children's entries into the node's, and merge them with its earlier siblings'."""
    labels, label = state.labels, state.label
    if labels[label + STEPS] or labels[label + START] < state.top:
        _close_with_entries(state)
    state.label = label - LABEL


@inline
def close_unmatched(state: State) -> None:
    state.closed[state.closes] = (state.top - state.labels[START]) // ENTRY
    state.closes += 1
    state.labels[START] = state.top
