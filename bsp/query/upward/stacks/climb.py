"""The kernels that finish a query once the hills have met."""

from bsp.native.structs import Ints, Struct
from bsp.query.upward.reading.walker import Walker, begin_reading, end_reading
from bsp.query.upward.spool.pages import Pages, get, put
from bsp.query.upward.stacks.entries import join
from bsp.query.upward.stacks.nodes import close_node, open_node, possible_steps
from bsp.query.upward.stacks.state import DOCUMENT, ENTRY, LABEL, LEADER, MASK, START, TAG, State, cell_of, push_entry

ACCEPTED = -1  # as a LEADER


class Closes(Struct):
    counts: Ints
    entries: Ints


class Undecided(Struct):
    rows: Ints


def open_document(walker: Walker, named: int) -> int:
    """Make the document a first chunk's outermost label."""
    state = walker.state
    needs = open_node(state, possible_steps(state), named, DOCUMENT, walker.chunk_base)
    for word in range(LABEL):
        state.labels[word] = state.labels[LABEL + word]
    state.label = 0
    begin_reading(walker, needs)
    return 0


def close_document(walker: Walker) -> int:
    end_reading(walker, 0)
    return 0


def climb(state: State, closes: Closes) -> int:
    """Close the open labels, each after adding the forest that comes before its close."""
    entries, at = closes.entries, 0
    for close in range(len(closes.counts)):
        start = state.top
        for _ in range(closes.counts[close]):
            push_entry(state, entries[at + MASK], entries[at + TAG], cell_of(entries, at))
            at += ENTRY
        join(state, state.labels[state.label + START], start)
        close_node(state)
    return 0


def accept(pages: Pages, row: int) -> int:
    put(pages, row, LEADER, ACCEPTED)
    return 0


def follow_leader(pages: Pages, row: int) -> int:
    """Give a row its leader's verdict, and return it. A leader is an earlier row, so is decided first."""
    verdict = get(pages, row, LEADER)
    if verdict > 0:
        verdict = get(pages, verdict, LEADER)
        put(pages, row, LEADER, verdict)
    return verdict


def follow_leaders(pages: Pages, undecided: Undecided) -> int:
    for index in range(len(undecided.rows)):
        follow_leader(pages, undecided.rows[index])
    return 0
