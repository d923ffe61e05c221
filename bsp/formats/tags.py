"""The tags of unmatched opens and closes, which must agree when the slopes meet."""

from typing import NamedTuple

import numpy as np

from bsp.native.primitives import LANES, inline
from bsp.native.structs import Array, Bytes, Ints, Struct, trimmed
from bsp.text.vectors import copy_bytes


class Tags(Struct):
    """A stack: tag i is `text[bounds[i]:bounds[i + 1]]`, and stood at `offsets[i]` in the input."""

    text: Bytes
    bounds: Ints
    offsets: Ints


def empty_tags() -> Tags:
    return Tags(text=np.empty(0, np.uint8), bounds=np.zeros(1, np.int64), offsets=np.empty(0, np.int64))


def reserve_tags(tags: Tags, count: int, more_tags: int, more_bytes: int) -> None:
    tags.reserve("text", int(tags.bounds[count]), more_bytes + LANES)
    tags.reserve("bounds", count + 1, more_tags)
    tags.reserve("offsets", count, more_tags)


@inline
def set_tag(tags: Tags, index: int, data: Array, begin: int, end: int, offset: int) -> None:
    at = tags.bounds[index]
    tags.bounds[index + 1] = at + end - begin
    tags.offsets[index] = offset
    copy_bytes(tags.text, at, data, begin, end - begin)


class TagList(NamedTuple):
    """Tags at rest, as flat arrays. `text` begins at `bounds[0]`, so that a part is a view."""

    text: Array
    bounds: Array
    offsets: Array

    @classmethod
    def of(cls, tags: Tags, count: int) -> "TagList":
        text = trimmed(tags.text, int(tags.bounds[count]))
        return cls(text, trimmed(tags.bounds, count + 1), trimmed(tags.offsets, count))

    def part(self, start: int, stop: int) -> "TagList":
        bounds = self.bounds[start : stop + 1]
        return TagList(
            self.text[bounds[0] - self.bounds[0] : bounds[-1] - self.bounds[0]], bounds, self.offsets[start:stop]
        )

    def tag(self, index: int) -> bytes:
        return self.part(index, index + 1).text.tobytes()

    def as_struct(self) -> Tags:
        return Tags(text=self.text, bounds=self.bounds, offsets=self.offsets)


def first_mismatch(opens: Tags, closes: Tags) -> int:
    """Return the first close that differs from its open, or -1. The last open closes first; an empty tag fits any."""
    count = len(opens.offsets)
    for close in range(min(count, len(closes.offsets))):
        open_at, close_at = opens.bounds[count - 1 - close], closes.bounds[close]
        length = closes.bounds[close + 1] - close_at
        if length and opens.bounds[count - close] - open_at != length:
            return close
        for i in range(length):
            if opens.text[open_at - opens.bounds[0] + i] != closes.text[close_at - closes.bounds[0] + i]:
                return close
    return -1
