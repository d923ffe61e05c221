"""Open and close a node: the query's `label` and `node` functions."""

from bsp.native.primitives import inline, trailing_zeros
from bsp.query.upward.spool.pages import ROW_SPACE, allocate
from bsp.query.upward.stacks.candidates import adopt_orphans, push_candidate
from bsp.query.upward.stacks.conditions import take_steps, with_steps_in_place
from bsp.query.upward.stacks.entries import absorb, join
from bsp.query.upward.stacks.faults import push_fault, raised_fault
from bsp.query.upward.stacks.positions import push_counters, settle_positions, tag_of_only_child
from bsp.query.upward.stacks.program import Steps
from bsp.query.upward.stacks.state import (
    CHECKS,
    DOCUMENT,
    ENTRY,
    FAULT,
    FAULTY,
    FROM_TEXT,
    HEAD_LENGTH,
    INHERITED,
    KIND,
    LABEL,
    MASK,
    NEEDS,
    ORPHAN,
    PLACE,
    ROW,
    START,
    STEPS,
    TAG,
    TEXT_NODE,
    State,
    row_words,
)
from homs.query.upward.tables import NEEDS_ROW


@inline
def possible_steps(state: State) -> int:
    """Return the steps that a child of the innermost open node may take, whatever its name."""
    steps, parent = state.steps, state.label
    return state.labels[parent + STEPS] >> 1 & steps.child | state.labels[parent + INHERITED] | steps.anywhere


@inline
def _with_implied(steps: Steps, allowed: int, named: int) -> tuple[int, int]:
    """Add the steps that others make possible at the same node. Return them all, and what they need read."""
    pending, needs = allowed, 0
    while pending:
        step = trailing_zeros(pending)
        more = steps.implied[step] & named & ~allowed
        allowed, pending, needs = allowed | more, pending & pending - 1 | more, needs | steps.needs[step]
    return allowed, needs


@inline
def open_node(state: State, possible: int, named: int, kind: int, place: int) -> int:
    """Push a label, given the steps whose tests the node passes. Return what must be read from it."""
    labels = state.labels
    label = state.label = state.label + LABEL
    allowed, needs = _with_implied(state.steps, possible & named, named)
    labels[label + STEPS], labels[label + START], labels[label + NEEDS] = allowed, state.top, needs
    labels[label + INHERITED] = labels[label - LABEL + INHERITED] | allowed >> 1 & state.steps.below
    labels[label + KIND], labels[label + PLACE] = kind, place
    labels[label + CHECKS] = labels[label + FAULT] = labels[label + HEAD_LENGTH] = 0
    if needs & NEEDS_ROW:
        labels[label + ROW] = allocate(state.pages, ROW_SPACE, row_words(state))
    return needs


@inline
def _drop_text_children(state: State, start: int) -> None:
    for at in range(start, state.top, ENTRY):
        if state.entries[at + TAG] & FROM_TEXT:
            state.entries[at + MASK] = state.entries[at + TAG] = 0


@inline
def _awaited_steps(state: State, start: int) -> int:
    """A step is worth testing if it ends a path, if it counts siblings, or if an entry needs it."""
    awaited = state.paths.all_lasts | state.positions.all_steps
    for at in range(start, state.top, ENTRY):
        awaited |= state.entries[at + MASK]
    return awaited


@inline
def _match(state: State, start: int) -> int:
    """Return the steps that the node takes. Its entry for one path may sway the conditions of the next."""
    untried = state.labels[state.label + STEPS] & ~state.steps.contexts
    awaited, matched = _awaited_steps(state, start), 0
    while untried:
        path = state.steps.path[trailing_zeros(untried)]
        offered = untried & state.paths.steps[path]
        untried ^= offered
        matched = take_steps(state, offered, awaited, start, matched)
        if matched & state.paths.lasts[path]:
            push_candidate(state, path, start, matched)
    return matched


@inline
def _raised(steps: Steps, mask: int, matched: int) -> int:
    """Return the steps that an entry needs of the node's parent."""
    mask = with_steps_in_place(steps, mask, matched)
    return (mask & matched & steps.upward) << 1 | mask & steps.persistent


@inline
def _raise_entries(state: State, first: int, start: int, matched: int) -> None:
    """Move the entries `start:top` past the node, and merge those that survive into `first:start`."""
    entries, labels, label, end = state.entries, state.labels, state.label, start
    counted, origin = matched & state.positions.all_steps, FROM_TEXT if labels[label + KIND] == TEXT_NODE else 0
    for at in range(start, state.top, ENTRY):
        mask, tag = entries[at + MASK], entries[at + TAG] & ~FROM_TEXT | origin
        if tag & FAULTY:
            mask = raised_fault(state.steps, mask, labels[label + STEPS])
        else:
            mask = _raised(state.steps, mask, matched)
            if counted:
                tag |= tag_of_only_child(state.positions, mask, counted)
        if mask or tag & ORPHAN:
            end = absorb(state, first, end, at, mask, tag)
    state.top = end


@inline
def _hand_to_parent(state: State, start: int, matched: int) -> None:
    siblings, counted = state.labels[state.label - LABEL + START], matched & state.positions.all_steps
    # A counted node's entries stay apart until `join` has numbered them after its siblings'.
    _raise_entries(state, start if counted else siblings, start, matched)
    if counted:
        push_counters(state, counted)
        join(state, siblings, start)


def _close_with_entries(state: State) -> None:
    labels, label = state.labels, state.label
    start = labels[label + START]
    if state.positions.all_steps:
        settle_positions(state, start)
    if labels[label + KIND] == DOCUMENT:  # white space beside the root is no node
        _drop_text_children(state, start)
    matched = _match(state, start)
    if state.columns.most_climbs:
        adopt_orphans(state, start, matched)
    if labels[label + FAULT]:
        push_fault(state)
    _hand_to_parent(state, start, matched)


@inline
def close_node(state: State) -> None:
    """Turn the children's entries into the node's, and merge them with its earlier siblings'."""
    labels, label = state.labels, state.label
    if labels[label + STEPS] or labels[label + START] < state.top:
        _close_with_entries(state)
    state.label = label - LABEL


@inline
def close_unmatched(state: State) -> None:
    """Note the close of a node that an earlier chunk opened."""
    state.closed[state.closes] = (state.top - state.labels[START]) // ENTRY
    state.closes += 1
    state.labels[START] = state.top
