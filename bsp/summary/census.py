"""Count a chunk's nodes by path. It knows no ancestors, so each unmatched close starts a new trie."""

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT, TEXT_SECTION, Events
from bsp.formats.xml.attributes import is_declaration, next_attribute
from bsp.formats.xml.decoder import LITERALLY, Decoder, decode_piece, plain_end
from bsp.formats.xml.entities import IN_ATTRIBUTE, IN_TEXT
from bsp.native.primitives import inline
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.text.kinds import ARRAY, FRACTION, OBJECT, STRING, kind_by_start, kind_of_json_number, kind_of_text
from bsp.text.lists import ByteList, IntList, append, append_bytes, make_room
from bsp.text.name_table import hash_of
from bsp.text.numbers import SCRATCH
from bsp.text.vectors import same_bytes, skip_white

DEPTH = 64  # deeper nodes are only counted
ROW_LIMIT = 1 << 17
MOST_KEYS = 200  # an object with more distinct ones is a map
EXAMPLE_BYTES = 256
# More kinds: an element of white space alone, one with text beside its children, and a node with uncounted children.
BLANK, MIXED, INCOMPLETE = (ARRAY << bit for bit in range(1, 4))

ROOT, NAMED, ATTRIBUTE, ITEM, ANY_KEY = range(5)  # sorts of step
# A row is a path. RUN counts its nodes under the latest parent, which RUN_OF numbers. MEMBERS is the most children
# of one node. EVERY_KEY is the row of a map's members, and BELOW counts descendants that lie too deep.
PARENT, SORT, NAME, NAME_END, COUNT, MOST, RUN, RUN_OF, KINDS, BYTES, FIRST = range(11)
EXAMPLE, EXAMPLE_END, EXAMPLE_AT, KEYS, EVERY_KEY, MEMBERS, BELOW, ROW = range(11, 19)
# An open node. A trie's root is one too, and ends as a `roots` entry.
PATH, SERIAL, START, CHILDREN, HAS_TEXT, FRAME = range(6)


class Census(Struct):
    events: Events
    rows: IntList
    text: ByteList  # names and examples
    buckets: Int32s
    roots: IntList  # the frames of earlier tries, with the end of their close as START
    frames: Ints
    frame: int  # the innermost
    untracked: int  # open nodes below it, which have no row
    serial: int
    lost: int  # nodes that found no room for a row
    most_keys: int
    most_top_keys: int
    skipped: int  # bytes of earlier inputs
    decoder: Decoder  # whose text is the latest value
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    digits: Bytes

    def __init__(self, most_keys: int, most_top_keys: int) -> None:
        super().__init__(rows=IntList(), text=ByteList(), roots=IntList(), digits=np.empty(SCRATCH, np.uint8))
        self.most_keys, self.most_top_keys, self.serial = most_keys, most_top_keys, 1
        self.buckets, self.frames = np.zeros(2 * ROW_LIMIT, np.int32), np.zeros(FRAME * (DEPTH + 1), np.int64)
        self.rows.assign([0] * ROW)
        self.frames[SERIAL] = 1


def _add_row(census: Census, parent: int, sort: int, name: int, name_end: int, at: int) -> int:
    make_room(census.rows, ROW)
    rows, row = census.rows.items, census.rows.size
    for word in range(ROW):
        rows[row + word] = 0
    rows[row + PARENT], rows[row + SORT], rows[row + NAME], rows[row + FIRST] = parent, sort, census.text.size, at
    append_bytes(census.text, census.events.window, name, name_end)
    rows[row + NAME_END], census.rows.size = census.text.size, row + ROW
    return row


def _new_path(census: Census, slot: int, sort: int, name: int, name_end: int, at: int) -> int:
    parent, rows = census.frames[census.frame + PATH], census.rows.items
    if census.rows.size >= ROW * ROW_LIMIT:
        rows[parent + KINDS] |= INCOMPLETE
        return 0
    rows[parent + KEYS] += sort == NAMED
    if sort == NAMED and rows[parent + KEYS] > (census.most_top_keys if census.frame == FRAME else census.most_keys):
        rows[parent + EVERY_KEY] = census.rows.size
        return _add_row(census, parent, ANY_KEY, name, name, at)
    census.buckets[slot] = census.rows.size
    return _add_row(census, parent, sort, name, name_end, at)


@inline
def _path_of(census: Census, sort: int, name: int, name_end: int, at: int) -> int:
    """Return the row of a child of the innermost node, or 0 if there is no room."""
    parent, rows, data = census.frames[census.frame + PATH], census.rows.items, census.events.window
    if sort == NAMED and rows[parent + EVERY_KEY]:
        return rows[parent + EVERY_KEY]
    slot, length = (hash_of(data, name, name_end) >> 40) + 5 * parent + sort, name_end - name
    while True:
        slot &= len(census.buckets) - 1
        row = census.buckets[slot]
        if not row:
            return _new_path(census, slot, sort, name, name_end, at)
        is_like = (rows[row + PARENT] == parent) & (rows[row + SORT] == sort)
        is_like &= rows[row + NAME_END] - rows[row + NAME] == length
        if is_like and same_bytes(data, name, census.text.items, rows[row + NAME], length):
            return row
        slot += 1


@inline
def _count(census: Census, sort: int, name: int, name_end: int, at: int) -> int:
    """Count a child of the innermost node. Return its row, or 0."""
    frames, frame = census.frames, census.frame
    if sort != ATTRIBUTE:
        frames[frame + CHILDREN] += census.untracked == 0
        if frame == FRAME * DEPTH:
            census.rows.items[frames[frame + PATH] + BELOW] += 1
            return 0
    row = 0 if census.untracked else _path_of(census, sort, name, name_end, at)
    rows = census.rows.items
    if not row:
        census.lost += 1
        return 0
    run = rows[row + RUN] = 1 + rows[row + RUN] * (rows[row + RUN_OF] == frames[frame + SERIAL])
    rows[row + COUNT], rows[row + MOST], rows[row + RUN_OF] = (
        rows[row + COUNT] + 1,
        max(rows[row + MOST], run),
        frames[frame + SERIAL],
    )
    return row


@inline
def _set_frame(census: Census, row: int, at: int) -> None:
    frames, frame = census.frames, census.frame
    census.serial += 1
    frames[frame + PATH], frames[frame + SERIAL], frames[frame + START] = row, census.serial, at
    frames[frame + CHILDREN] = frames[frame + HAS_TEXT] = 0


@inline
def _open(census: Census, row: int, at: int) -> None:
    if row:
        census.frame += FRAME
        _set_frame(census, row, at)
    else:
        census.untracked += 1


def _start_next_trie(census: Census, end: int) -> None:
    census.frames[START] = end
    for word in range(FRAME):
        append(census.roots, census.frames[word])
    _set_frame(census, _add_row(census, 0, ROOT, 0, 0, end), 0)


@inline
def _close(census: Census, end: int) -> None:
    frames, frame, rows = census.frames, census.frame, census.rows.items
    if census.untracked:
        census.untracked -= 1
    elif frame:
        row, census.frame = frames[frame + PATH], frame - FRAME
        rows[row + BYTES] += end - frames[frame + START]
        rows[row + MEMBERS] = max(rows[row + MEMBERS], frames[frame + CHILDREN])
    else:
        _start_next_trie(census, end)


def _keep_example(census: Census, row: int, data: Array, begin: int, end: int, at: int) -> None:
    rows = census.rows.items
    rows[row + EXAMPLE], rows[row + EXAMPLE_AT] = census.text.size, at
    append_bytes(census.text, data, begin, min(end, begin + EXAMPLE_BYTES))
    rows[row + EXAMPLE_END] = census.text.size


def count_json(census: Census) -> int:
    events = census.events
    data, origin = events.window, census.skipped + events.origin
    for index in range(events.count):
        begin, end, name, name_end = (
            events.begin[index],
            events.end[index],
            events.name_begin[index],
            events.name_end[index],
        )
        if events.kind[index] == CLOSE:
            _close(census, origin + end)
            continue
        row = _count(census, NAMED if name < name_end else ITEM, name, name_end, origin + begin)
        rows, kind = census.rows.items, kind_by_start(data[begin])
        if events.kind[index] == OPEN:
            _open(census, row, origin + begin)
        elif row:
            kind = kind_of_json_number(data, begin, end, census.digits) if kind == FRACTION else kind
            rows[row + BYTES] += end - begin
            if kind and not rows[row + EXAMPLE_END]:
                _keep_example(census, row, data, begin, end, origin + begin)
        rows[row + KINDS] |= kind if row else 0
    return 0


def _decode_rest(decoder: Decoder, data: Array, at: int, end: int, mode: int) -> None:
    """A reference that is at fault stays as it is written, since a query may never read it."""
    while at < end and decoder.text.size < EXAMPLE_BYTES:
        at = decode_piece(decoder, data, at, end, mode)
        if decoder.error:
            append_bytes(decoder.text, data, decoder.error_at, at)


@inline
def _is_settled(census: Census, row: int) -> bool:
    return census.rows.items[row + KINDS] & STRING != 0


@inline
def _read_value(census: Census, begin: int, end: int, mode: int) -> None:
    decoder, data = census.decoder, census.events.window
    if decoder.text.size < EXAMPLE_BYTES:
        at = plain_end(decoder, data, begin, end, mode)
        append_bytes(decoder.text, data, begin, at)
        if at < end:
            _decode_rest(decoder, data, at, end, mode)


def kind_of_value(census: Census, has_text: int) -> int:
    value = census.decoder.text
    return kind_of_text(value.items, 0, value.size) if has_text else BLANK * (value.size > 0)


@inline
def _end_value(census: Census, row: int, has_text: int, at: int) -> None:
    if not _is_settled(census, row):
        kind, value = kind_of_value(census, has_text), census.decoder.text
        census.rows.items[row + KINDS] |= kind
        if kind & ~BLANK and not census.rows.items[row + EXAMPLE_END]:
            _keep_example(census, row, value.items, 0, value.size, at)


def _count_attributes(census: Census, index: int, at: int) -> None:
    events = census.events
    name, name_end, value, value_end = next_attribute(events, index, events.name_end[index])
    while name:
        row = 0 if is_declaration(events.window, name, name_end) else _count(census, ATTRIBUTE, name, name_end, at)
        if row and not _is_settled(census, row):
            census.decoder.text.size = 0
            _read_value(census, value, value_end, IN_ATTRIBUTE)
            _end_value(census, row, 1, at)
        name, name_end, value, value_end = next_attribute(events, index, value_end + 1)


@inline
def _close_element(census: Census, end: int) -> None:
    frames, frame = census.frames, census.frame
    if frame and not census.untracked:
        if frames[frame + CHILDREN]:
            census.rows.items[frames[frame + PATH] + KINDS] |= OBJECT | MIXED * frames[frame + HAS_TEXT]
        else:
            _end_value(census, frames[frame + PATH], frames[frame + HAS_TEXT], frames[frame + START])
    _close(census, end)


def count_xml(census: Census) -> int:
    events, frames = census.events, census.frames
    origin, text = census.skipped + events.origin, events.start
    census.decoder.origin = events.origin
    for index in range(events.count):
        kind, begin, end, frame = events.kind[index], events.begin[index], events.end[index], census.frame
        if text < begin and not census.untracked and (census.section == 0 or census.section == TEXT_SECTION):
            frames[frame + HAS_TEXT] |= skip_white(events.window, text) < begin
            may_be_leaf = (kind > LEAF or kind == CLOSE) and not frames[frame + CHILDREN]
            if may_be_leaf and not _is_settled(census, frames[frame + PATH]):
                _read_value(census, text, begin, LITERALLY if census.section else IN_TEXT)
        if kind == OPEN or kind == LEAF:
            row = _count(census, NAMED, events.name_begin[index], events.name_end[index], origin + begin)
            _open(census, row, origin + begin)
            if row and (end - events.name_end[index] > 2 or events.has_defaults):
                _count_attributes(census, index, origin + begin)
            census.decoder.text.size = 0
        if kind == CLOSE or kind == LEAF:
            _close_element(census, origin + end)
        elif kind > TEXT:
            census.section = 0 if kind == SECTION_END else kind
        text = end
    return 0


KERNELS = {"json": Together(count_json), "xml": Together(count_xml, kind_of_value)}
COUNTERS = {"json": count_json, "xml": count_xml}
