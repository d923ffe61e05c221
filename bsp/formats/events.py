"""What a scanner hands to a fold: one block of events."""

import mmap
from typing import NamedTuple

import numpy as np

from bsp.native.primitives import inline
from bsp.native.structs import Bytes, Floats, Int32s, Struct

OPEN, CLOSE, LEAF = range(3)  # a LEAF is an open and its close in one token
# Only a job that wants text sees these. TEXT has no markup: it just delivers the text before it.
TEXT, TEXT_SECTION, COMMENT, INSTRUCTION, SECTION_END = range(3, 8)


class Wants(NamedTuple):
    """What a job reads from the input, so that scanners can skip the rest."""

    values: bool = False
    text: bool = False
    value_attribute: str | None = None
    names: bool = False
    asides: bool = False  # comments and processing instructions


class Events(Struct):
    """Event i is the markup `window[begin[i]:end[i]]`. What lies between two events is text."""

    window: Bytes
    origin: int  # the input offset of window[0]
    start: int  # where the text before the first event begins
    count: int
    labels_at_close: int
    mends_bytes: int  # whether an invalid byte stands for U+FFFD
    kind: Bytes
    begin: Int32s
    end: Int32s
    name_begin: Int32s
    name_end: Int32s
    value: Floats
    value_begin: Int32s  # lets exact arithmetic read a long integer's digits again
    has_defaults: int
    defaults: Int32s  # where in the window a start tag's default attributes lie, or 0

    def resize(self, capacity: int, has_values: bool) -> None:
        """Values that the scanner will not write are zeros, on pages that cost nothing until they are read."""
        self.kind = np.empty(capacity, np.uint8)
        self.value = np.empty(capacity) if has_values else np.frombuffer(mmap.mmap(-1, 8 * capacity, mmap.MAP_PRIVATE))
        for span in ("begin", "end", "name_begin", "name_end", "value_begin", "defaults"):
            setattr(self, span, np.empty(capacity, np.int32))


@inline
def emit(events: Events, kind: int, begin: int, end: int, name_begin: int, name_end: int) -> None:
    index = events.count
    events.count = index + 1
    events.kind[index] = kind
    events.begin[index] = begin
    events.end[index] = end
    events.name_begin[index] = name_begin
    events.name_end[index] = name_end
