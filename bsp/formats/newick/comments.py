"""What a node's text holds besides its label and the digits of its length."""

from bsp.formats.events import Events
from bsp.formats.newick.annotations import AMPERSAND, EQUALS, MISSING, find_annotation, next_comment, skip_comment
from bsp.formats.newick.labels import COMMENT_END, COMMENT_START, is_quote
from bsp.formats.newick.nodes import COLON
from bsp.native.primitives import inline, word_at
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.text.lists import ByteList, append_bytes
from bsp.text.numbers import read_number
from bsp.text.vectors import is_white, skip_white

ROOTED, UNROOTED = (int.from_bytes(word, "little") for word in (b"[&r]", b"[&u]"))


class Marks(Struct):
    indices: Ints  # of some events
    has_length: Bytes
    supports: Floats  # RAxML's `[98]`, or NaN; if it is not empty
    digits: Bytes


def read_marks(events: Events, marks: Marks) -> int:
    data, has_supports = events.window, len(marks.supports) > 0
    for row in range(len(marks.indices)):
        index = marks.indices[row]
        marks.has_length[row], colons = events.value[index] != 0, 0
        at = events.end[index] if marks.has_length[row] and not has_supports else events.name_end[index]
        while at < events.end[index]:
            if data[at] == COMMENT_START:
                begin, at = at + 1, skip_comment(data, at)
                if has_supports:
                    end, number = read_number(data, begin, 1, marks.digits)
                    marks.supports[row] = number if begin < end == at - 1 else marks.supports[row]
                continue
            colons += data[at] == COLON
            marks.has_length[row] |= colons == 1 and data[at] > 32 and data[at] != COLON
            at += 1
    return 0


@inline
def _is_rooting(data: Array, at: int) -> bool:
    word = word_at(data, at) & 0xFFFFFFFF | 0x200000
    return word == ROOTED or word == UNROOTED


def rooting_before(data: Array, begin: int, end: int) -> int:
    """Return the letter of the `[&R]` or `[&U]` among the comments that end a tree's heading, or 0."""
    depth = 0
    for at in range(end - 1, begin - 1, -1):
        if not depth and data[at] != COMMENT_END and not is_white(data[at]):
            break
        depth += (data[at] == COMMENT_END) - (data[at] == COMMENT_START)
        if not depth and _is_rooting(data, at):
            return data[at + 2]
    return 0


class Copies(Struct):
    """The comments of some events, on each side of the colon."""

    indices: Ints
    early: ByteList
    late: ByteList
    early_bounds: Ints
    late_bounds: Ints


def copy_comments(events: Events, copies: Copies) -> int:
    data, coming = events.window, -1
    for row in range(len(copies.indices)):
        index = copies.indices[row]
        at, end, name, is_late = events.begin[index], events.end[index], events.name_begin[index], False
        if coming < at:
            coming = next_comment(data, at, events.end[copies.indices[len(copies.indices) - 1]])
        while coming < end and at < end:
            if data[at] == COMMENT_START:
                begin, at = at, skip_comment(data, at)
                if is_late:
                    append_bytes(copies.late, data, begin, at)
                elif begin > name or not _is_rooting(data, begin):
                    append_bytes(copies.early, data, begin, at)
            else:
                is_late |= data[at] == COLON
                at = events.name_end[index] if at == name and is_quote(data[at]) else at + 1
        copies.early_bounds[row + 1], copies.late_bounds[row + 1] = copies.early.size, copies.late.size
    return 0


class Comments(Struct):
    """A row of whole comments for each node."""

    text: Bytes
    bounds: Ints
    key: Bytes
    length: int


@inline
def _before_white(data: Array, at: int) -> int:
    while is_white(data[at - 1]):
        at -= 1
    return at


def _pair_around(data: Array, begin: int, end: int, length: int) -> tuple[int, int]:
    """Widen a value to its key and one separator; or to its comment, if that holds nothing else."""
    quotes = int(is_quote(data[begin - 1]))
    begin, end = _before_white(data, begin - quotes), skip_white(data, end + quotes)
    if data[begin - 1] != EQUALS:
        begin -= length + len("[&B ")
        return begin, skip_comment(data, begin)
    begin = _before_white(data, _before_white(data, begin - 1) - length)
    if data[begin - 1] != AMPERSAND:
        return begin - 1, end
    return begin - len("[&") * (data[end] == COMMENT_END), end + 1


@inline
def _move_back(data: Array, to: int, begin: int, end: int) -> int:
    for at in range(end - begin):
        data[to + at] = data[begin + at]
    return to + end - begin


def remove_annotation(comments: Comments) -> int:
    """Take every pair with the key out of the text, in place."""
    data, bounds, size, at = comments.text, comments.bounds, 0, 0
    for row in range(len(bounds) - 1):
        start, size = size, _move_back(data, size, at, bounds[row + 1])
        while True:
            begin, end = find_annotation(data, start, size, comments.key, comments.length)
            if begin == MISSING:
                break
            begin, end = _pair_around(data, begin, end, comments.length)
            size = _move_back(data, begin, end, size)
        at, bounds[row + 1] = bounds[row + 1], size
    return 0
