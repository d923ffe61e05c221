"""Decode Newick's labels, without their quotes and comments."""

from bsp.formats.events import Events
from bsp.formats.names import Spellings, spell_name
from bsp.native.primitives import byte_class, inline, trailing_zeros
from bsp.native.structs import Array
from bsp.text.vectors import copy_bytes

QUOTE, DOUBLE_QUOTE, COMMENT_START, COMMENT_END = b"'\"[]"

is_unusual = byte_class(b"'\"[" + bytes(range(128, 256)))


@inline
def is_quote(byte: int) -> bool:
    return byte == QUOTE or byte == DOUBLE_QUOTE


def _spell_quoted(spellings: Spellings, size: int, data: Array, begin: int, end: int) -> int:
    piece = at = begin + 1
    while at < end - 1 and size >= 0:
        at += 1
        if data[at - 1] == data[begin]:  # it is doubled
            size = spell_name(spellings, size, data, piece, at)
            piece = at = at + 1
    return size if size < 0 else spell_name(spellings, size, data, piece, end - 1)


def _spell_bare(spellings: Spellings, size: int, data: Array, begin: int, end: int) -> int:
    piece, depth = begin, 0
    for at in range(begin, end):
        if data[at] == COMMENT_START:
            if not depth and size >= 0:
                size = spell_name(spellings, size, data, piece, at)
            depth += 1
        elif data[at] == COMMENT_END:
            piece, depth = at + 1, depth - 1
    return size if size < 0 else spell_name(spellings, size, data, piece, end)


@inline
def spell_label(spellings: Spellings, size: int, data: Array, begin: int, end: int) -> int:
    """Append one label. Return the new size, or -1 - the place of a bad byte."""
    if end - begin <= min(32, trailing_zeros(is_unusual(data, begin))):
        copy_bytes(spellings.text, size, data, begin, end - begin)
        return size + end - begin
    if is_quote(data[begin]):
        return _spell_quoted(spellings, size, data, begin, end)
    return _spell_bare(spellings, size, data, begin, end)


def spell_labels(events: Events, spellings: Spellings) -> int:
    """Return 0, or -1 - the place of an error."""
    size = spellings.bounds[0] = 0
    for index in range(events.count):
        size = spell_label(spellings, size, events.window, events.name_begin[index], events.name_end[index])
        if size < 0:
            return size
        spellings.bounds[index + 1] = size
    return 0
