"""The attributes of a start tag that the scanner has checked: those written, and then the DTD's defaults."""

import string

from bsp.formats.events import Events
from bsp.native.primitives import all_but, byte_class, inline, word_at
from bsp.native.structs import Array
from bsp.text.vectors import finder, same_bytes, skip_white

LESS, GREATER, SLASH, EQUALS, QUOTE, APOSTROPHE, COLON = b"<>/=\"':"
XMLNS = int.from_bytes(b"xmlns", "little")
NAME_BYTES = (string.ascii_letters + string.digits + "_:.-").encode() + bytes(range(128, 256))

find_name_end = finder(byte_class(all_but(NAME_BYTES)))
find_quote = finder(byte_class(b'"<\0'))
find_apostrophe = finder(byte_class(b"'<\0"))

#: Where a name begins and ends, and where its value does. The next attribute is sought from past the last.
Attribute = tuple[int, int, int, int]


@inline
def find_value_end(data: Array, quote: int) -> int:
    return find_quote(data, quote + 1) if data[quote] == QUOTE else find_apostrophe(data, quote + 1)


@inline
def attribute_at(data: Array, at: int) -> Attribute:
    """Return the next attribute as written, or zeros at the tag's end."""
    name = skip_white(data, at)
    if data[name] == GREATER or data[name] == SLASH:
        return 0, 0, 0, 0
    name_end = find_name_end(data, name)
    quote = skip_white(data, skip_white(data, name_end) + 1)
    return name, name_end, quote + 1, find_value_end(data, quote)


def is_written(data: Array, at: int, wanted: Array, begin: int, end: int) -> bool:
    """Tell whether the attributes from `at` on include `wanted[begin:end]`."""
    while True:
        name, name_end, _, value_end = attribute_at(data, at)
        if not name or (name_end - name == end - begin and same_bytes(data, name, wanted, begin, end - begin)):
            return name != 0
        at = value_end + 1


def _next_default(data: Array, written: int, at: int) -> Attribute:
    while True:
        name, name_end, value, value_end = attribute_at(data, at)
        if not name or not is_written(data, written, data, name, name_end):
            return name, name_end, value, value_end
        at = value_end + 1


@inline
def attribute_after(data: Array, written: int, defaults: int, at: int) -> Attribute:
    """Return a tag's next attribute, or zeros. Its own start at `written`, and its defaults, if any, lie past them."""
    if defaults and at >= defaults:
        return _next_default(data, written, at)
    found = attribute_at(data, at)
    return found if found[0] or not defaults else _next_default(data, written, defaults)


@inline
def next_attribute(events: Events, index: int, at: int) -> Attribute:
    """Return an event's next attribute, or zeros. Start at its `name_end`."""
    defaults = events.defaults[index] if events.has_defaults else 0
    return attribute_after(events.window, events.name_end[index], defaults, at)


@inline
def is_declaration(data: Array, name: int, name_end: int) -> bool:
    return word_at(data, name) & 0xFFFFFFFFFF == XMLNS and (name_end == name + 5 or data[name + 5] == COLON)
