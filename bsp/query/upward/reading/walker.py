"""What the walks over XML and JSON share: their strings, their faults, and reading past the chunk."""

import numpy as np

from bsp.formats.events import Events
from bsp.native.primitives import LANES, inline
from bsp.native.structs import Bytes, Struct
from bsp.query.upward.reading.text_tests import Strings, begin_string, end_string, feed
from bsp.query.upward.spool.pages import CHUNK_BITS, SMALL_SPACE, TEXT_SPACE
from bsp.query.upward.stacks.nodes import close_node, close_unmatched, open_node
from bsp.query.upward.stacks.state import ELEMENT, FAULT, FAULT_CAUSE, INHERITED, LABEL, NEEDS, STRING, State
from bsp.text.utf8 import put_character
from homs.query.upward.tables import NEEDS_MARKUP, NEEDS_NUMBER, NEEDS_STRING

OFFSET_MASK = (1 << CHUNK_BITS) - 1


class Refused(Exception):
    """The walker's `error` holds, whatever came before the chunk."""


class Walker(Struct):
    state: State
    events: Events
    chunk_base: int
    is_first: int
    elements: Strings  # of nodes that may nest
    leaves: Strings  # of attributes, text nodes and names
    markup: Strings
    scratch: Bytes
    # Past the chunk's end nothing is opened. We only finish the strings of the labels up to `unfinished`.
    is_past_end: int
    unfinished: int
    skipped: int
    error: int
    error_at: int

    def __init__(self, state: State, chunk: int, is_first: bool) -> None:
        super().__init__(state=state, chunk_base=chunk + 1 << CHUNK_BITS, is_first=is_first)
        self.elements, self.leaves, self.markup = (
            Strings(state.checks, space) for space in (TEXT_SPACE, SMALL_SPACE, TEXT_SPACE)
        )
        self.scratch = np.zeros(2 * LANES, np.uint8)

    def receive(self, events: Events) -> None:
        self.elements.make_room(events.count + 2)
        self.events = events

    def lineage(self, level: int) -> object:
        """Return what the walk assumed of its ancestors and leaves to later chunks, if anything."""
        return None


@inline
def place_of(walker: Walker, at: int) -> int:
    return walker.chunk_base + walker.events.origin + at


@inline
def text_needs(state: State, needs: int) -> int:
    return needs & (state.checks.of_text | NEEDS_NUMBER | NEEDS_STRING)


def refuse(walker: Walker, error: int, at: int) -> None:
    walker.error, walker.error_at = error, at
    raise Refused


def note_fault(walker: Walker, strings: Strings, error: int, at: int) -> None:
    """Mark the nodes that are reading. Only the first chunk knows that they were right to."""
    if walker.is_first:
        refuse(walker, error, at)
    state, labels = walker.state, walker.state.labels
    innermost = walker.unfinished if walker.is_past_end else state.label
    if strings.space == SMALL_SPACE:  # the string of a leaf, which no other node shares
        if not labels[innermost + FAULT]:
            labels[innermost + FAULT], labels[innermost + FAULT_CAUSE] = place_of(walker, at), error
        return
    for label in range(innermost, 0, -LABEL):
        if text_needs(state, labels[label + NEEDS]) or labels[label + NEEDS] & NEEDS_MARKUP:
            if labels[label + FAULT]:
                break  # and so have all that enclose it
            labels[label + FAULT], labels[label + FAULT_CAUSE] = place_of(walker, at), error


@inline
def begin_reading(walker: Walker, needs: int) -> None:
    state = walker.state
    wanted = text_needs(state, needs)
    if wanted:
        begin_string(state, walker.elements, state.label, wanted, STRING)
    if needs & NEEDS_MARKUP:
        begin_string(state, walker.markup, state.label, NEEDS_STRING, STRING)


@inline
def end_reading(walker: Walker, label: int) -> None:
    state = walker.state
    needs = state.labels[label + NEEDS]
    wanted = text_needs(state, needs)
    if wanted:
        end_string(state, walker.elements, label, wanted, STRING)
    if needs & NEEDS_MARKUP:
        end_string(state, walker.markup, label, NEEDS_STRING, STRING)


@inline
def steps_below(state: State) -> int:
    """Return the steps that stay possible beneath a child that takes none."""
    return state.labels[state.label + INHERITED] | state.steps.anywhere


@inline
def skip_node(walker: Walker, index: int, opening: int, closing: int) -> int:
    """Pass over a node that no step can enter, and return its last event. The masks have a bit for each kind."""
    events, depth = walker.events, 0
    for last in range(index, events.count):
        depth += (opening >> events.kind[last] & 1) - (closing >> events.kind[last] & 1)
        if depth == 0:
            return last
    for _ in range(depth):  # a later block or chunk will close these
        open_node(walker.state, 0, 0, ELEMENT, 0)
    return events.count - 1


def _close_past_end(walker: Walker) -> bool:
    """Return whether every string is now finished."""
    if walker.skipped:
        walker.skipped -= 1
    else:
        end_reading(walker, walker.unfinished)
        walker.unfinished -= LABEL
    return walker.elements.readers + walker.markup.readers == 0


@inline
def close_innermost(walker: Walker) -> bool:
    """Follow a closing event. Return whether, past the chunk's end, there is nothing left to read."""
    state = walker.state
    if walker.is_past_end:
        return _close_past_end(walker)
    if state.label:
        end_reading(walker, state.label)
        close_node(state)
    else:
        close_unmatched(state)
    return False


def feed_character(walker: Walker, strings: Strings, code: int) -> None:
    feed(walker.state, strings, walker.scratch, 0, put_character(walker.scratch, 0, code))
