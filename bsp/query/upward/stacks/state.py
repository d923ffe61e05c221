"""The stacks of labels and entries, word by word."""

from typing import TypeAlias

from bsp.native.primitives import inline
from bsp.native.structs import Array, Ints, Struct
from bsp.query.upward.spool.pages import Pages
from bsp.query.upward.stacks.program import Checks, Columns, Conditions, Paths, Positions, Steps
from homs.query.form import Kind

# A label is what is known of an open node.
(
    STEPS,  # those that its name and its known ancestors allow
    INHERITED,  # those that its descendants may take
    START,  # where its children's entries begin
    KIND,
    NEEDS,
    PLACE,  # its chunk and offset, which sort in document order
    CHECKS,  # those that it passes
    NUMBER,
    STRING,  # an address, and then a length
    STRING_LENGTH,
    NAME,
    NAME_LENGTH,
    ROW,
    FAULT,  # the place and the cause of an error in its text
    FAULT_CAUSE,
    REMAINDER,  # what NUMBER lacks of an integer
    HEAD,  # the address of a copy's own start, its length, and how much of STRING it replaces
    HEAD_LENGTH,
    HEAD_SKIPS,
    LABEL,
) = range(20)

# A forest's value is a few entries. Each is a key and a cell. The mask holds the steps that its candidates need next.
MASK, TAG, CELL_START = range(3)
CELL = 3
ENTRY = CELL_START + CELL
Cell: TypeAlias = tuple[int, int, int]
ABSENT = -1  # as a cell's first word: there is no candidate
# A cell is the PLACE of a candidate; a number, a verdict or an address; and that number's remainder or a length...
ORDER, VALUE, EXTRA = range(CELL_START, ENTRY)
# ...unless its path joins strings.
ROPE_BYTES, ROPE_ROOT, ROPE_STRINGS = range(CELL_START, ENTRY)

# A tag holds sibling numbers, or else a small number. Above those lie its flags.
SMALL_NUMBER = 0xFFFF
(
    FROM_TEXT,  # the entry has just come up from a text node
    FAULTY,  # it is an error in some text, whose cause is its VALUE
    COUNTER,  # it counts the siblings for the slot in the small number
    ORPHAN,  # it is a row that waits for the columns of an ancestor, the small number of levels above it
    PROBE,  # it finds out what a chain of nodes does to the step in the small number
) = (1 << bit for bit in range(56, 61))

# In the spool, a row or an ancestor of rows has two links and then a cell for each column.
LEADER, PARENT, CELLS = range(3)

ELEMENT, ATTRIBUTE, TEXT_NODE, DOCUMENT, ITEM = map(int, list(Kind)[:5])


class State(Struct):
    """The stacks of one fold or climb. Label 0 stands for whatever encloses the chunk."""

    steps: Steps  # these six are the `Program`, held singly to spare each kernel a load
    paths: Paths
    conditions: Conditions
    positions: Positions
    columns: Columns
    checks: Checks
    pages: Pages
    entries: Ints
    top: int  # in words, as are all indices into `entries` and `labels`
    labels: Ints
    label: int
    closed: Ints  # how many entries lie before each unmatched close
    closes: int


@inline
def cell_of(entries: Array, at: int) -> Cell:
    return entries[at + CELL_START], entries[at + CELL_START + 1], entries[at + CELL_START + 2]


@inline
def write_cell(entries: Array, at: int, cell: Cell) -> None:
    entries[at + CELL_START], entries[at + CELL_START + 1], entries[at + CELL_START + 2] = cell


@inline
def write_entry(state: State, at: int, mask: int, tag: int, cell: Cell) -> None:
    state.entries[at + MASK], state.entries[at + TAG] = mask, tag
    write_cell(state.entries, at, cell)


@inline
def push_entry(state: State, mask: int, tag: int, cell: Cell) -> None:
    """One spare entry always stays free above the top."""
    if state.top + 2 * ENTRY > len(state.entries):
        raise MemoryError("the query keeps too many undecided candidates")
    write_entry(state, state.top, mask, tag, cell)
    state.top += ENTRY


@inline
def row_words(state: State) -> int:
    return CELLS + CELL * len(state.columns.path)
