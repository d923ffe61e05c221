"""Find an annotation among the comments of a node: `[&a=1,b={2,3}]`, `[&&NHX:a=1:b=x]` or `[&B a 1]`."""

from bsp.formats.events import Events
from bsp.formats.newick.labels import COMMENT_END, COMMENT_START, is_quote
from bsp.native.primitives import byte_class, inline, matches, trailing_zeros
from bsp.native.structs import Array
from bsp.text.numbers import MINUS, is_digit
from bsp.text.vectors import finder, is_white, same_bytes, skip_white

AMPERSAND, EQUALS, COMMA, COLON, SPACE, LEFT_BRACE, RIGHT_BRACE = b"&=,: {}"
MISSING = -1

find_in_beast, find_in_nhx = (finder(byte_class(b"=[]{}\0" + separator)) for separator in (b",", b":"))
is_mark = byte_class(b"=,[]{}'\"" + bytes(range(33)))
is_of_mrbayes = byte_class(b"BE", 1)


@inline
def next_comment(data: Array, at: int, end: int) -> int:
    while at < end:
        hits = matches(data, at, COMMENT_START)
        if hits:
            return at + trailing_zeros(hits)
        at += 32
    return at


def skip_comment(data: Array, at: int) -> int:
    """The scanner has seen that it ends."""
    depth = 1
    while depth:
        at += 1
        depth += (data[at] == COMMENT_START) - (data[at] == COMMENT_END)
    return at + 1


@inline
def _part_end(data: Array, at: int, separator: int, stop: int) -> int:
    """Find the separator, the comment's end or `stop`, outside braces and inner comments."""
    depth = 0
    while True:
        at = find_in_beast(data, at) if separator == COMMA else find_in_nhx(data, at)
        byte = data[at]
        if byte == COMMENT_END or (depth <= 0 and (byte == separator or byte == stop)):
            return at
        depth += (byte == LEFT_BRACE) - (byte == RIGHT_BRACE)
        at = skip_comment(data, at) if byte == COMMENT_START else at + 1


@inline
def _trimmed(data: Array, begin: int, end: int) -> int:
    while end > begin and is_white(data[end - 1]):
        end -= 1
    return end


def _closing_quote(data: Array, begin: int) -> int:
    """Return the quote that ends a value, or `begin` if the comment ends first."""
    at = begin + 1
    while data[at] != data[begin] and data[at] != COMMENT_END:
        at = skip_comment(data, at) if data[at] == COMMENT_START else at + 1
    return at if data[at] == data[begin] else begin


def _list_end(data: Array, at: int) -> int:
    """A value goes on through the quoted words and numbers that follow it with no key. A bare word is a flag."""
    while data[at] == COMMA:
        item = skip_white(data, at + 1)
        if not (is_quote(data[item]) or is_digit(data[item]) or data[item] == MINUS):
            break
        end = _part_end(data, _closing_quote(data, item) if is_quote(data[item]) else item, COMMA, EQUALS)
        if data[end] == EQUALS:
            break
        at = end
    return at


@inline
def _follow_plain(data: Array, at: int, key: Array, length: int) -> tuple[int, int]:
    """Follow `a=1,b=2` from the byte before it, by one vector's marks.

    Return the key's value, or else the byte after the last plain pair and MISSING.
    """
    base, marks = at + 1, is_mark(data, at + 1)
    while marks & marks - 1 and data[at] != COMMENT_END:
        equals, marks = base + trailing_zeros(marks), marks & marks - 1
        after, marks = base + trailing_zeros(marks), marks & marks - 1
        if data[equals] != EQUALS or not (data[after] == COMMA or data[after] == COMMENT_END):
            break
        if equals - at - 1 == length and same_bytes(data, at + 1, key, 0, length):
            return equals + 1, after
        at = after
    return at, MISSING


@inline
def enter_annotation(data: Array, at: int, end: int) -> tuple[int, int]:
    """Return the `&` that starts the next one, which is past `end` if there is none, and its separator."""
    at = next_comment(data, at, end)
    while at < end and data[at + 1] != AMPERSAND:
        at = next_comment(data, skip_comment(data, at), end)
    return at + 1, COLON if at < end and data[at + 2] == AMPERSAND else COMMA


def pair_after(data: Array, at: int, separator: int) -> tuple[int, int, int, int, int]:
    """Return the bounds of a key and of its value without quotes, and the byte after them. A flag has no key."""
    name = skip_white(data, at + 1)
    after = _part_end(data, name, separator, EQUALS)
    if data[after] == EQUALS:
        name_end, value = _trimmed(data, name, after), skip_white(data, after + 1)
        quote = _closing_quote(data, value) if is_quote(data[value]) else value
        after = _list_end(data, _part_end(data, quote, separator, separator))
        last = _trimmed(data, value, after)
        is_quoted = int(value < quote == last - 1)
        return name, name_end, value + is_quoted, last - is_quoted, after
    if data[at] == AMPERSAND and is_of_mrbayes(data, at + 1) and data[at + 2] == SPACE:
        for space in range(at + 3, after):
            if data[space] == SPACE:
                value = skip_white(data, space)
                return at + 3, space, value, _trimmed(data, value, after), after
    return after, after, after, after, after


def find_annotation(data: Array, at: int, end: int, key: Array, length: int) -> tuple[int, int]:
    """Return where the first value of a key begins and ends, without its quotes, or MISSING."""
    while True:
        at, separator = enter_annotation(data, at, end)
        if at > end:
            return MISSING, MISSING
        while data[at] != COMMENT_END:
            reached, after = _follow_plain(data, at, key, length) if separator == COMMA else (at, MISSING)
            if after != MISSING:
                return reached, _trimmed(data, after, _list_end(data, after)) if data[after] == COMMA else after
            if reached > at:
                at = reached
                continue
            name, name_end, value, value_end, at = pair_after(data, at, separator)
            if 0 < name_end - name == length and same_bytes(data, name, key, 0, length):
                return value, value_end


@inline
def annotation_of(events: Events, index: int, key: Array, length: int) -> tuple[int, int]:
    data, at = events.window, events.begin[index]
    if is_quote(data[events.name_begin[index]]):
        found = find_annotation(data, at, events.name_begin[index], key, length)
        if found[0] != MISSING:
            return found
        at = events.name_end[index]
    return find_annotation(data, at, events.end[index], key, length)
