"""The entry of a closing node that ends a path, and the cells of a row."""

from bsp.native.primitives import bits_of_float, inline
from bsp.query.upward.spool.pages import SMALL_SPACE, allocate, put
from bsp.query.upward.spool.ropes import rope_leaf, rope_of
from bsp.query.upward.stacks.conditions import evaluate
from bsp.query.upward.stacks.state import (
    CELL,
    CELL_START,
    CELLS,
    CHECKS,
    ENTRY,
    HEAD,
    HEAD_LENGTH,
    HEAD_SKIPS,
    NAME,
    NAME_LENGTH,
    NUMBER,
    ORPHAN,
    PARENT,
    PLACE,
    REMAINDER,
    ROW,
    SMALL_NUMBER,
    STRING,
    STRING_LENGTH,
    TAG,
    VALUE,
    Cell,
    State,
    push_entry,
    row_words,
    write_entry,
)
from homs.query.upward.tables import COUNT, FIRST_CHECK, FIRST_NAME, FIRST_STRING, JOIN, ROWS


def _fill(state: State, row: int, climbs: int, start: int, matched: int) -> None:
    """Spool the cells of those columns that start this many levels above a row."""
    for column in range(len(state.columns.path)):
        if state.columns.climbs[column] == climbs:
            found = evaluate(state, column, start, matched)
            for word in range(CELL):
                put(state.pages, row, CELLS + CELL * column + word, state.entries[found + CELL_START + word])


@inline
def _rope_cell(state: State) -> Cell:
    """A copy of an element may have a head of its own, in place of its string's first bytes."""
    labels, label = state.labels, state.label
    place, head_length = labels[label + PLACE], labels[label + HEAD_LENGTH]
    skips = labels[label + HEAD_SKIPS] if head_length else 0
    length = labels[label + STRING_LENGTH] - skips
    root = rope_leaf(state.pages, place + (skips > 0), labels[label + STRING] + skips, length)
    if skips:
        root = rope_of(state.pages, rope_leaf(state.pages, place, labels[label + HEAD], head_length), root)
    return length + head_length, root, 1 + (skips > 0)


def _own_cell(state: State, path: int, start: int, matched: int) -> Cell:
    labels, label = state.labels, state.label
    gathers, place = state.paths.gathers[path], labels[label + PLACE]
    if gathers == FIRST_CHECK:
        return place, labels[label + CHECKS] >> state.paths.check[path] & 1, 0
    if gathers == FIRST_STRING:
        return place, labels[label + STRING], labels[label + STRING_LENGTH]
    if gathers == FIRST_NAME:
        return place, labels[label + NAME], labels[label + NAME_LENGTH]
    if gathers == JOIN:
        return _rope_cell(state)
    if gathers == ROWS:
        _fill(state, labels[label + ROW], 0, start, matched)
        return place, labels[label + ROW], 0
    return place, labels[label + NUMBER], labels[label + REMAINDER]


@inline
def push_candidate(state: State, path: int, start: int, matched: int) -> None:
    lasts = matched & state.paths.lasts[path]
    if state.paths.gathers[path] == COUNT:
        push_entry(state, lasts, 0, (0, bits_of_float(1.0), 0))
    else:
        push_entry(state, lasts, 0, _own_cell(state, path, start, matched))


def adopt_orphans(state: State, start: int, matched: int) -> None:
    """Spool this node's columns for the rows below that climb to it. If it is a row, it becomes an orphan too."""
    entries = state.entries
    for at in range(start, state.top, ENTRY):
        if entries[at + TAG] & ORPHAN:
            climbs = entries[at + TAG] & SMALL_NUMBER
            ancestor = allocate(state.pages, SMALL_SPACE, row_words(state))
            _fill(state, ancestor, climbs, start, matched)
            put(state.pages, entries[at + VALUE], PARENT, ancestor)
            tag = ORPHAN | climbs + 1 if climbs < state.columns.most_climbs else 0
            write_entry(state, at, 0, tag, (0, ancestor, 0))
    if matched & state.paths.lasts[state.paths.of_rows]:
        push_entry(state, 0, ORPHAN | 1, (0, state.labels[state.label + ROW], 0))
