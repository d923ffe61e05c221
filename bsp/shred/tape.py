"""A chunk's nodes as it is read. It knows no ancestors, so its paths start anew at each unmatched close."""

from collections.abc import Callable

import numpy as np

from bsp.formats.reader import BLOCK
from bsp.formats.scanner import FAILED, GO_ON, Scanner, fail
from bsp.native.primitives import LANES, call_python, inline, seldom
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.shred import nodes as forms
from bsp.shred.gaps import LONGEST_GAP, Gaps, forget
from bsp.shred.nodes import ASSIGNED, CONTENT, FORM_BITS, LENGTH_SHIFT, LONG, NUMBER, PATH_BITS, SPACE, length_at
from bsp.shred.paths import (
    BLANK,
    BYTES,
    COUNT,
    DEPTH,
    HAS_EXAMPLE,
    HAS_NULL,
    KINDRED,
    KINDS,
    MIXED,
    MOST,
    PARENT,
    ROOT,
    ROW,
    RUN,
    RUN_OF,
    SORT,
    Paths,
    add_row,
)
from bsp.shred.values import kinds_of_text
from bsp.text import kinds
from bsp.text.causes import cause
from bsp.text.lists import ByteList, IntList, append, append_bytes, make_room
from bsp.text.numbers import SCRATCH
from bsp.text.vectors import copy_bytes

MOST_ROWS = 1 << 16  # as many as a node's word can name
PAGE_NODES, PAGE_TEXT = 1 << 15, 1 << 17  # a page is turned at the first chance after it has so many
LONGEST_VALUE, EXAMPLE_BYTES = 2_000_000_000, 256
LONGEST_STRETCH = 1 << 15
TOO_LONG = cause("this value is longer than the limit of 2 GB")

FORM_KINDS = np.zeros(FORM_BITS + 1, np.int64)
FORM_KINDS[forms.NULL] = HAS_NULL
FORM_KINDS[[forms.TRUTH, forms.WHOLE, forms.DECIMAL]] = kinds.BOOLEAN, kinds.SMALL_INTEGER, kinds.FRACTION
FORM_KINDS[[forms.QUOTED, forms.BRACES, forms.BRACKETS, forms.WORDS]] = kinds.STRING, kinds.OBJECT, kinds.ARRAY, MIXED


class Tape(Struct):
    """It holds one page. `turn` has Python take that away, and the paths too if the roll is to end."""

    paths: Paths
    gaps: Gaps
    nodes: Int32s
    count: int
    text: ByteList
    start: int  # of the text that has no node yet
    row: int  # the path of the innermost open node
    state: int  # for the gaps; 0 if none can start here
    misses: int  # stretches that the scanner has read since the gaps last did well
    turned: int  # words on earlier pages
    root: int  # the latest
    root_at: int  # words before it
    keeps_values: int  # or else it keeps an example of each path, and passes over faults in text
    examples: IntList  # a path, its place among the words, and the span of its text in the paths' names
    has_places: int
    places: Ints  # in the input, of each word
    place: int
    spelled: Bytes
    digits: Bytes
    turn: int

    def __init__(self, has_maps: bool, keeps_values: bool, has_places: bool, turn: Callable[[], None]) -> None:
        super().__init__(paths=Paths(MOST_ROWS, has_maps), gaps=Gaps(ROW * MOST_ROWS), text=ByteList())
        self.nodes = np.empty(PAGE_NODES + 2 * BLOCK + 2 * LONGEST_GAP + LANES, np.int32)
        self.keeps_values, self.examples, self.has_places = keeps_values, IntList(), has_places
        self.places = np.empty(len(self.nodes) * has_places, np.int64)
        self.spelled, self.digits = np.zeros(LANES, np.uint8), np.empty(SCRATCH, np.uint8)
        self._turn, self.turn = turn, id(turn)


@inline
def put_bare(tape: Tape, node: int) -> None:
    """Write a node that has no text."""
    if tape.has_places:
        tape.places[tape.count] = tape.place
    tape.nodes[tape.count] = node
    tape.count += 1


@inline
def _put_with_length(tape: Tape, node: int, length: int) -> None:
    put_bare(tape, node | min(length, LONG) << LENGTH_SHIFT)
    if length >= LONG:
        put_bare(tape, length)


@inline
def put(tape: Tape, node: int) -> None:
    """Write a node for the text that has none yet."""
    append(tape.text, 0)
    _put_with_length(tape, node, tape.text.size - tape.start)
    tape.start = tape.text.size


@inline
def put_plain(tape: Tape, node: int, data: Array, begin: int, end: int) -> None:
    """Write a node whose text stands for itself."""
    text, length = tape.text, end - begin
    make_room(text, length + 1)
    items, size = text.items, text.size
    copy_bytes(items, size, data, begin, length)
    items[size + length] = 0
    tape.start = text.size = size + length + 1
    _put_with_length(tape, node, length + 1)


def bound_value(tape: Tape, scanner: Scanner, row: int) -> bool:
    """Call this after each piece of a value. Return False if it is too long."""
    surplus = tape.text.size - tape.start - LONG
    if not tape.keeps_values and surplus > 0:
        tape.paths.rows[row + BYTES] += surplus
        tape.text.size -= surplus
    return surplus < LONGEST_VALUE or fail(scanner, TOO_LONG, tape.place - scanner.events.origin) >= 0


@inline
def close(tape: Tape) -> bool:
    """Return False if the node was opened before the roll began."""
    rows, row = tape.paths.rows, tape.row
    if rows[row + SORT] != ROOT:
        tape.row = rows[row + PARENT]
        return True
    if tape.root_at == tape.turned + tape.count:
        rows[row + DEPTH] -= 1
    else:
        tape.row = tape.root = add_row(tape.paths, 0, ROOT, rows[row + DEPTH] - 1)
        tape.root_at = tape.turned + tape.count
    return False


@inline
def _count(rows: Array, row: int, parent: int) -> None:
    run = 1 + (rows[row + RUN] if rows[row + RUN_OF] == parent else 0)
    rows[row + COUNT] += 1
    rows[row + RUN], rows[row + RUN_OF], rows[row + MOST] = run, parent, max(rows[row + MOST], run)


@seldom
def _keep_example(tape: Tape, row: int, index: int, begin: int, end: int) -> None:
    names = tape.paths.names
    tape.paths.rows[row + KINDS] |= HAS_EXAMPLE
    append(tape.examples, row)
    append(tape.examples, tape.turned + index)
    append(tape.examples, names.size)
    append_bytes(names, tape.text.items, begin, min(end, begin + EXAMPLE_BYTES))
    append(tape.examples, names.size)


@seldom
def _kind_of_number(tape: Tape, begin: int, end: int) -> int:
    return kinds.kind_of_json_number(tape.text.items, begin, end, tape.digits)


def count_page(tape: Tape) -> int:
    """Add the page's nodes to the figures of their paths."""
    nodes, text, rows, count, wants_examples = (
        tape.nodes,
        tape.text.items,
        tape.paths.rows,
        tape.count,
        not tape.keeps_values,
    )
    index = at = 0
    while index < count:
        row, form = nodes[index] & PATH_BITS, nodes[index] & FORM_BITS
        length, index = length_at(nodes, index)
        if form <= ASSIGNED:
            parent = rows[rows[row + PARENT] + COUNT]
            _count(rows, row, parent)
            if rows[row + KINDRED]:
                _count(rows, rows[row + KINDRED], parent)
        if form != SPACE:
            known, found = rows[row + KINDS], FORM_KINDS[form]
            if form == NUMBER:
                found = _kind_of_number(tape, at, at + length - 1)
            elif ASSIGNED <= form <= CONTENT and not known & kinds.STRING:
                found = kinds_of_text(text, at, at + length - 1, known, tape.spelled, tape.digits)
            rows[row + KINDS], rows[row + BYTES] = known | found, rows[row + BYTES] + length
            if wants_examples and length and found & ~(BLANK | MIXED) and not known & HAS_EXAMPLE:
                _keep_example(tape, row, index, at, at + length - 1)
        at += length
    return 0


def start_roll(tape: Tape) -> int:
    """Call this before the paths are cleared."""
    forget(tape.gaps, tape.paths.size)
    tape.row = tape.root = tape.state = tape.turned = tape.root_at = tape.examples.size = 0
    return 0


@inline
def is_out_of_paths(tape: Tape) -> bool:
    return tape.paths.size + 4 * ROW > len(tape.paths.rows)


@inline
def make_way(tape: Tape) -> None:
    """Call this when all the text has its node, and before a path is looked up."""
    if tape.count >= PAGE_NODES or tape.start >= PAGE_TEXT or is_out_of_paths(tape):
        call_python(tape.turn)


def in_stretches(
    follow_gaps: Callable[..., int], stretch_end: Callable[..., int], scan: Callable[..., int], take: Callable[..., int]
) -> Callable[..., int]:
    """Make a scan of one block that follows the gaps while they fit, and lets the scanner read the rest.

    The scanner reads a token at a time, from which gaps are learned, and ever longer stretches if that does not help.
    """

    @inline
    def shred(tape: Tape, scanner: Scanner) -> int:
        events = scanner.events
        start, until, status, is_stalled = events.start, scanner.until, GO_ON, False
        while True:
            if tape.state and tape.start == tape.text.size and scanner.position < until:
                make_way(tape)
                if tape.state and follow_gaps(tape, scanner, until) > 8:
                    tape.misses = 0
            if scanner.position >= until and scanner.position > start:
                break
            tape.misses += 1
            step = 1 if tape.misses & 7 else min(8 * tape.misses, LONGEST_STRETCH)
            events.start, events.count = scanner.position, 0
            scanner.until = until if is_stalled else min(until, stretch_end(scanner, min(until, events.start + step)))
            status = scan(scanner)
            if take(tape, scanner, step == 1) < 0:
                status = FAILED
            is_stalled = scanner.position == events.start
            if status != GO_ON or scanner.until == until:
                break
        events.start, events.count, scanner.until = start, 0, until
        return status

    return shred
