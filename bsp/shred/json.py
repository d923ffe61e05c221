"""JSON to a tape. A gap runs from the end of one scalar to the start of the next."""

from collections.abc import Callable

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT_SECTION
from bsp.formats.json.escapes import GROWTH, QUOTE, decode, first_fault, flaw_at, has_half_pair, is_special
from bsp.formats.json.scalars import CONTROLS, FALSE, NULL, TRUE, JsonScanner, find_string_end, skip_word
from bsp.formats.json.scan import ARRAY, COLON, OBJECT, scan, skip_white
from bsp.formats.scanner import MALFORMED, fail
from bsp.native.primitives import LANES, byte_class, copy32, inline, trailing_zeros, word_at
from bsp.native.structs import Array, Int32s
from bsp.native.together import Together
from bsp.shred import nodes as forms
from bsp.shred.gaps import (
    FOLLOWER,
    LENGTH,
    LONGEST_GAP,
    OWN,
    PHASE_SHIFT,
    RIVAL,
    STATE,
    Gaps,
    fits,
    forget,
    keep_text,
    learn,
)
from bsp.shred.paths import ANY_KEY, DEPTH, ITEM, KIN, KINDRED, NAMED, PARENT, ROOT, SORT, child
from bsp.shred.tape import Tape, bound_value, close, in_stretches, make_way, put, put_bare, put_plain
from bsp.shred.values import SAFE_DIGITS, non_digits
from bsp.text.lists import append_bytes, make_room
from bsp.text.numbers import LOWER_E, MINUS, POINT, ZERO
from bsp.text.vectors import finder

# The nodes that a gap holds, and the keys among them that are text.
NODES, NODE_COUNT, KEYS, KEYS_LENGTH = range(OWN, OWN + 4)
DEEPEST_GAP = 64  # below its root, since the scanner's brackets are written out again after each run of gaps
STARTS_SCALAR = np.isin(np.arange(256), list(b'"-0123456789tfn')).astype(np.uint8)

find_unplain = finder(byte_class(b'"\\' + CONTROLS + bytes(range(128, 256))))


class JsonTape(Tape):
    gap_nodes: Int32s
    gap_node_count: int
    last_end: int  # of the latest scalar, in the input; the next two are the page's sizes then
    last_count: int
    last_size: int
    long_string: int  # the path of one that comes in pieces
    has_halves: int

    def __init__(self, keeps_values: bool, has_places: bool, turn: Callable[[], None]) -> None:
        super().__init__(True, keeps_values, has_places, turn)
        self.gap_nodes = np.empty(1 << 16, np.int32)


def _append_unplain(tape: JsonTape, scanner: JsonScanner, begin: int, end: int) -> bool:
    events, text = scanner.events, tape.text
    if tape.keeps_values:
        flaw = first_fault(events, begin, end)
        if flaw < end:
            return fail(scanner, flaw_at(events.window, flaw), flaw) >= 0
        tape.has_halves |= has_half_pair(events.window, begin, end)
    make_room(text, (end - begin) * (GROWTH if events.mends_bytes else 1))
    text.size = decode(events, begin, end, text.items, text.size)
    return True


@inline
def _append_text(tape: JsonTape, scanner: JsonScanner, begin: int, end: int) -> bool:
    """Append what a string holds. Return False at a fault."""
    for at in range(begin, end, 32):
        if trailing_zeros(is_special(scanner.events.window, at)) < min(end - at, 32):
            return _append_unplain(tape, scanner, begin, end)
    append_bytes(tape.text, scanner.events.window, begin, end)
    return True


@inline
def usual_word(data: Array, at: int) -> tuple[int, int]:
    """Return the end and the form of a literal or a short number, or else 0 and NUMBER."""
    if data[at] > ZERO + 9:
        word = word_at(data, at)
        if word & 0xFFFFFFFF == NULL:
            return at + 4, forms.NULL
        if word & 0xFFFFFFFF == TRUE or word & 0xFFFFFFFFFF == FALSE:
            return at + 4 + (data[at] == FALSE & 0xFF), forms.TRUTH
        return 0, forms.NUMBER
    first = at + (data[at] == MINUS)
    others = non_digits(data, first)
    end, form = first + trailing_zeros(others), forms.WHOLE
    is_usual = 0 < end - first <= SAFE_DIGITS and (data[first] != ZERO or end == first + 1)
    if is_usual and data[end] == POINT:
        point, end, form = end, first + trailing_zeros(others & others - 1), forms.DECIMAL
        is_usual = point + 1 < end < first + 32
    return (end, form) if is_usual and data[end] | 32 != LOWER_E else (0, forms.NUMBER)


@inline
def _put_word(tape: JsonTape, row: int, form: int, data: Array, begin: int, end: int) -> None:
    if form == forms.NULL:
        put_bare(tape, row)
    else:
        put_plain(tape, row | form, data, begin, end)


@inline
def _member(tape: JsonTape, scanner: JsonScanner, name: int, name_end: int) -> int:
    """Return the path of the innermost node's child, having written its key if that is text; or 0 at a fault."""
    paths, text, known = tape.paths, tape.text, tape.paths.size
    if name == name_end:
        return child(paths, tape.row, ITEM, text.items, 0, 0)
    if not _append_text(tape, scanner, name + 1, name_end - 1):
        return 0
    row = child(paths, tape.row, NAMED, text.items, tape.start, text.size)
    is_any = paths.rows[row + SORT] == ANY_KEY
    if row >= known:
        if not tape.keeps_values:  # only a schema tells how many members a map has
            paths.rows[row + KINDRED] = child(paths, tape.row, KIN, text.items, 0, 0)
        if is_any:  # or the gaps would go on leading to the paths of single keys, and those would grow
            forget(tape.gaps, paths.size)
    if is_any:
        put(tape, row | forms.KEY)
    text.size = tape.start
    return row


def _learn(tape: JsonTape, data: Array, begin: int, end: int, row: int) -> None:
    gaps, count, rows = tape.gaps, tape.count - tape.last_count, tape.paths.rows
    tape.gap_node_count *= gaps.text_size > 0
    has_room = tape.gap_node_count + count + LANES <= len(tape.gap_nodes) and tape.start - tape.last_size <= LONGEST_GAP
    depth = max(rows[row + DEPTH], rows[tape.state + DEPTH]) - rows[tape.root + DEPTH]
    if begin < 0 or not has_room or depth > DEEPEST_GAP:
        return
    gap = learn(gaps, tape.state, data, begin, end, row)
    if gap:
        gaps.words[gap + NODES], gaps.words[gap + NODE_COUNT] = tape.gap_node_count, count
        for index in range(count):
            tape.gap_nodes[tape.gap_node_count + index] = tape.nodes[tape.last_count + index]
        tape.gap_node_count += count
        gaps.words[gap + KEYS] = keep_text(gaps, tape.text.items, tape.last_size, tape.start)
        gaps.words[gap + KEYS_LENGTH] = tape.start - tape.last_size


@inline
def _note_scalar(tape: JsonTape, row: int, end: int) -> None:
    tape.state, tape.last_end, tape.last_count, tape.last_size = row, end, tape.count, tape.start


def _take(tape: JsonTape, scanner: JsonScanner, learns: bool) -> int:
    """Write the scanner's events."""
    events = scanner.events
    data, origin = events.window, events.origin
    for index in range(events.count):
        kind, begin, end = events.kind[index], events.begin[index], events.end[index]
        if kind > LEAF and kind != TEXT_SECTION:
            is_last = kind == SECTION_END
            if not (_append_text(tape, scanner, begin, end - is_last) and bound_value(tape, scanner, tape.long_string)):
                return MALFORMED
            if is_last:
                put(tape, tape.long_string | forms.QUOTED)
                tape.long_string = 0
            continue
        make_way(tape)
        if kind == CLOSE:
            if not close(tape):
                tape.state = 0
            continue
        tape.place = origin + begin
        row = _member(tape, scanner, events.name_begin[index], events.name_end[index])
        if not row:
            return MALFORMED
        if kind == OPEN:
            put_bare(tape, row | (forms.BRACES if data[begin] == OBJECT else forms.BRACKETS))
            tape.row = row
        elif kind == TEXT_SECTION:
            tape.long_string, tape.state = row, 0
        else:
            if learns and tape.state:
                _learn(tape, data, tape.last_end - origin, begin, row)
            if data[begin] != QUOTE:
                _put_word(tape, row, usual_word(data, begin)[1], data, begin, end)
            elif _append_text(tape, scanner, begin + 1, end - 1):
                put(tape, row | forms.QUOTED)
            else:
                return MALFORMED
            _note_scalar(tape, row, origin + end)
    return 0


@inline
def leads_to_scalar(gaps: Gaps, gap: int, data: Array, at: int) -> bool:
    return fits(gaps, gap, data, at) and STARTS_SCALAR[data[at + gaps.words[gap + LENGTH]]] != 0


@inline
def _put_gap(tape: JsonTape, gap: int) -> None:
    words = tape.gaps.words
    for done in range(0, words[gap + NODE_COUNT], 8):
        copy32(tape.nodes, tape.count + done, tape.gap_nodes, words[gap + NODES] + done)
    tape.count += words[gap + NODE_COUNT]
    if words[gap + KEYS_LENGTH]:
        append_bytes(tape.text, tape.gaps.text, words[gap + KEYS], words[gap + KEYS] + words[gap + KEYS_LENGTH])
        tape.start = tape.text.size


@inline
def _put_scalar(tape: JsonTape, scanner: JsonScanner, row: int, at: int) -> int:
    """Return its end, or 0 if the scanner must read it."""
    data = scanner.events.window
    if data[at] != QUOTE:
        end, form = usual_word(data, at)
        end = end or skip_word(scanner, at)
        if not 0 < end < scanner.size - 2:
            return 0
        _put_word(tape, row, form, data, at, end)
        return end
    end = find_unplain(data, at + 1)
    if data[end] == QUOTE:
        put_plain(tape, row | forms.QUOTED, data, at + 1, end)
        return end + 1
    end = find_string_end(data, end)
    if data[end] != QUOTE or not _append_unplain(tape, scanner, at + 1, end):
        return 0
    put(tape, row | forms.QUOTED)
    return end + 1


def _move_scanner(scanner: JsonScanner, rows: Array, old: int, new: int) -> None:
    """Give the scanner, which stood after a scalar on one path, the brackets that are open around one on another."""
    tags, base, row = scanner.open_tags, scanner.opens, rows[old + PARENT]
    while rows[row + SORT] != ROOT:
        base, row = base - 1, rows[row + PARENT]
    outermost = scanner.inside if base == scanner.opens else tags.text[base]
    scanner.opens += rows[new + DEPTH] - rows[old + DEPTH]
    for level in range(scanner.opens, base - 1, -1):
        bracket = outermost if level == base else ARRAY if rows[new + SORT] == ITEM else OBJECT
        if level == scanner.opens:
            scanner.inside = bracket
        else:
            tags.text[level], tags.bounds[level + 1], tags.offsets[level] = bracket, level + 1, 0
        new = rows[new + PARENT]


def _follow_gaps(tape: JsonTape, scanner: JsonScanner, until: int) -> int:
    """Return how many scalars were read."""
    data, words, limit = scanner.events.window, tape.gaps.words, min(until, scanner.stop)
    at, state, last, steps, words[FOLLOWER] = scanner.position, tape.state, 0, 0, 0
    if tape.last_end != scanner.events.origin + at:
        return 0
    before = at, state, tape.count, tape.start
    while True:
        gap = words[last + FOLLOWER]
        if not (gap and leads_to_scalar(tape.gaps, gap, data, at)):
            gap = tape.gaps.firsts[state >> PHASE_SHIFT]
            while gap and not leads_to_scalar(tape.gaps, gap, data, at):
                gap = words[gap + RIVAL]
            if not gap:
                break
            words[last + FOLLOWER] = gap
        if at + words[gap + LENGTH] >= limit:
            break
        count, size = tape.count, tape.start
        _put_gap(tape, gap)
        end = _put_scalar(tape, scanner, words[gap + STATE], at + words[gap + LENGTH])
        if not end:
            tape.count, tape.start, tape.text.size = count, size, size
            break
        before = at, state, count, size
        at, state, last, steps = end, words[gap + STATE], gap, steps + 1
    if steps:
        following = skip_white(data, at)
        if data[following] == COLON or following >= scanner.size:  # what we took for a value may be a key
            at, state, tape.count, tape.start = before
            tape.text.size = tape.start
        _move_scanner(scanner, tape.paths.rows, tape.state, state)
        scanner.position, tape.row = at, tape.paths.rows[state + PARENT]
        _note_scalar(tape, state, scanner.events.origin + at)
    return steps


@inline
def _stretch_end(scanner: JsonScanner, least: int) -> int:
    return least


_shred = in_stretches(_follow_gaps, _stretch_end, scan, _take)


def shred(tape: JsonTape, scanner: JsonScanner) -> int:
    return _shred(tape, scanner)


def take_events(tape: JsonTape, scanner: JsonScanner) -> int:
    return _take(tape, scanner, False)


KERNELS = Together(shred, take_events)
