"""Read the accepted rows back from the scratch files, a batch at a time."""

from bsp.native.primitives import inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.native.together import Together
from bsp.query.upward.spool.pages import Pages, copy_out, get
from bsp.query.upward.spool.ropes import LEAF_ADDRESS, LEAF_LENGTH, LEAF_PLACE, LEFT, RIGHT
from bsp.query.upward.stacks.climb import ACCEPTED, follow_leader
from bsp.query.upward.stacks.state import (
    ABSENT,
    CELL,
    CELL_START,
    CELLS,
    EXTRA,
    PARENT,
    ROPE_BYTES,
    ROPE_ROOT,
    ROPE_STRINGS,
    VALUE,
)
from bsp.text.vectors import copy_bytes

# The words of a cell on its own, for each thing that it may hold.
PRESENCE = 0  # ABSENT, or anything else
SCALAR, SCALAR_REMAINDER = VALUE - CELL_START, EXTRA - CELL_START
ADDRESS, LENGTH = VALUE - CELL_START, EXTRA - CELL_START
JOINED_BYTES, JOINED_ROOT, JOINED_STRINGS = (word - CELL_START for word in (ROPE_BYTES, ROPE_ROOT, ROPE_STRINGS))


class Batch(Struct):
    pages: Pages
    row: int  # the next address
    end: int
    climbs: Ints  # by column
    sized_by: Ints  # by column: which word of a cell counts its bytes, or -1
    defaults: Ints  # the cells of an ancestor that does not exist
    byte_limit: int
    cells: Ints
    offsets: Ints
    text: Bytes
    separator: Bytes
    separator_length: int
    stack: Ints
    leaves: Ints
    places: Ints


def _ancestor(pages: Pages, record: int, climbs: int) -> int:
    while record and climbs:
        link = get(pages, record, PARENT)
        record, climbs = abs(link), climbs - (link > 0)
    return record


def select(batch: Batch) -> int:
    """Fill `cells` with the next accepted rows, and return how many there are."""
    pages, width = batch.pages, CELL * len(batch.climbs)
    count = size = 0
    while batch.row < batch.end and (count + 1) * width <= len(batch.cells) and size < batch.byte_limit:
        row = batch.row
        batch.row += 8 * (CELLS + width)
        if follow_leader(pages, row) != ACCEPTED:
            continue
        for column in range(len(batch.climbs)):
            record, cell = _ancestor(pages, row, batch.climbs[column]), count * width + CELL * column
            for word in range(CELL):
                batch.cells[cell + word] = (
                    get(pages, record, CELLS + CELL * column + word) if record else batch.defaults[CELL * column + word]
                )
            if batch.sized_by[column] >= 0:
                size += batch.cells[cell + batch.sized_by[column]]
        count += 1
    return count


def _flatten(batch: Batch, rope: int) -> int:
    """List a rope's strings in document order, and return how many there are."""
    pages, leaves, places = batch.pages, batch.leaves, batch.places
    batch.stack[0], depth, count = rope, 1, 0
    while depth:
        depth -= 1
        node = batch.stack[depth]
        left = get(pages, node, LEFT)
        if left:
            batch.stack[depth], batch.stack[depth + 1], depth = get(pages, node, RIGHT), left, depth + 2
        else:
            leaves[count], places[count], count = node, get(pages, node, LEAF_PLACE), count + 1
    _sort_by_place(leaves, places, count)
    return count


@inline
def _sort_by_place(leaves: Array, places: Array, count: int) -> None:
    """They are nearly always in order already, which suits a Shell sort."""
    gap = count
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for index in range(gap, count):
            leaf, place, at = leaves[index], places[index], index
            # An element's default attributes share a place, and were made in order.
            while at >= gap and (places[at - gap], leaves[at - gap]) > (place, leaf):
                leaves[at], places[at], at = leaves[at - gap], places[at - gap], at - gap
            leaves[at], places[at] = leaf, place


def spell(batch: Batch, column: int) -> int:
    """Copy one column's strings into `text`, and their bounds into `offsets`."""
    pages, at = batch.pages, 0
    for row in range(len(batch.offsets) - 1):
        cell = CELL * (row * len(batch.climbs) + column)
        if batch.sized_by[column] == LENGTH:
            at = copy_out(pages, batch.cells[cell + ADDRESS], batch.cells[cell + LENGTH], batch.text, at)
        elif batch.cells[cell + PRESENCE] != ABSENT:
            for index in range(_flatten(batch, batch.cells[cell + JOINED_ROOT])):
                if index:
                    copy_bytes(batch.text, at, batch.separator, 0, batch.separator_length)
                    at += batch.separator_length
                leaf = batch.leaves[index]
                at = copy_out(pages, get(pages, leaf, LEAF_ADDRESS), get(pages, leaf, LEAF_LENGTH), batch.text, at)
        batch.offsets[row + 1] = at
    return 0


KERNELS = Together(select, spell)
