"""Decode the names of a block's events to UTF-8, for the jobs that read them."""

import numpy as np

from bsp.formats.events import Events
from bsp.native.primitives import LANES, byte_class, inline, trailing_zeros
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.text.utf8 import BAD_BYTES, put_character, utf8_length
from bsp.text.vectors import copy_bytes

HALF_PAIR = "a JSON string holds half of a surrogate pair, which is no character; it became U+FFFD"
is_unusual = byte_class(bytes(range(128, 256)))


class Spellings(Struct):
    """Event i's name is `text[bounds[i]:bounds[i + 1]]`."""

    text: Bytes
    bounds: Ints
    is_latin: int
    is_lenient: int  # whether an invalid byte becomes U+FFFD
    error: int
    has_halves: int
    quoted: Bytes  # whether each was, where a name may have been written elsewhere than at its node; or else empty

    def __init__(self) -> None:
        super().__init__(text=np.empty(0, np.uint8), bounds=np.empty(0, np.int64), quoted=np.empty(0, np.uint8))

    @classmethod
    def of(cls, names: list[bytes]) -> "Spellings":
        spellings = cls()
        spellings.text = np.frombuffer(b"".join(names) + bytes(LANES), np.uint8)
        spellings.bounds = np.cumsum([0, *map(len, names)])
        return spellings

    def make_room(self, events: Events, more: int = 0) -> None:
        self.reserve("text", 0, (2 + self.is_lenient) * len(events.window) + more + LANES)
        self.reserve("bounds", 0, events.count + 1)


@inline
def spell_name(spellings: Spellings, size: int, data: Array, begin: int, end: int) -> int:
    """Append one name. Return the new size, or -1 - the place of a bad byte."""
    text = spellings.text
    if end - begin <= min(32, trailing_zeros(is_unusual(data, begin))):
        copy_bytes(text, size, data, begin, end - begin)
        return size + end - begin
    at = begin
    while at < end:
        byte, length = data[at], 1
        if byte < 128 or spellings.is_latin:
            size = put_character(text, size, byte)
        else:
            length = utf8_length(data, at, end)
            if length:
                copy_bytes(text, size, data, at, length)
                size += length
            elif spellings.is_lenient:
                size, length = put_character(text, size, 0xFFFD), 1
            else:
                spellings.error = BAD_BYTES
                return -1 - at
        at += length
    return size


def spell_names(events: Events, spellings: Spellings) -> int:
    """Return 0, or -1 - the place of an error."""
    size = spellings.bounds[0] = 0
    for index in range(events.count):
        size = spell_name(spellings, size, events.window, events.name_begin[index], events.name_end[index])
        if size < 0:
            return size
        spellings.bounds[index + 1] = size
    return 0
