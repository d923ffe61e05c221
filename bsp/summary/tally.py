"""Run a census over events, and pack what it found for the root."""

import contextlib
import json
from typing import NamedTuple

from bsp.formats.reader import FAR, Reader
from bsp.native.structs import Array
from bsp.summary import census
from bsp.summary.census import FRAME, HAS_TEXT, ROW, Census

WIDEST_RECORD = 4096  # keys that a selected object may have and still give a column each


class Counted(NamedTuple):
    """A chunk's tries. `frames` has the last trie's root and then the open nodes."""

    rows: Array
    text: bytes
    roots: Array
    frames: Array
    untracked: int
    lost: int
    value: bytes  # of the innermost open element
    value_kind: int
    encoding: str  # of XML's names; empty for JSON
    end: int

    def name(self, begin: int, end: int) -> str:
        name = self.text[begin:end]
        if self.encoding or not name:
            return name.decode(self.encoding or "ascii", "replace")
        return unquoted(name)


def unquoted(spelled: bytes) -> str:
    """Decode a JSON string as well as it can be, even if it was cut short."""
    text = spelled.decode(errors="replace")
    for candidate in (text, *(text[: len(text) - cut] + '"' for cut in range(6))):
        with contextlib.suppress(ValueError):
            return str(json.loads(candidate)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.strip('"')


class Tally:
    """`has_records` says that the top nodes were selected, and so are no maps unless they are very wide."""

    def __init__(self, format: str, has_records: bool = False) -> None:
        most_keys = census.MOST_KEYS if format == "json" else FAR
        self._census = Census(most_keys, max(most_keys, WIDEST_RECORD * has_records))
        self._kernels, self._count, self._encoding = census.KERNELS[format], census.COUNTERS[format], ""
        self._is_xml, self._end = format == "xml", 0

    def follow(self, reader: Reader) -> None:
        """Take this reader's events from now on."""
        self._census.events, self._census.skipped = reader.events, self._end
        if self._is_xml:
            self._census.decoder, self._encoding = reader.new_decoder(), reader.format.encoding

    def count(self, reader: Reader) -> None:
        self._kernels[self._count](self._census)
        self._end = self._census.skipped + reader.boundary.offset

    def counted(self) -> Counted:
        own = self._census
        rows, roots = (each.items[: each.size].copy() for each in (own.rows, own.roots))
        frames = own.frames[: own.frame + FRAME].reshape(-1, FRAME).copy()
        value, kind = b"", 0
        if self._encoding:
            value = own.decoder.text.slice()[: census.EXAMPLE_BYTES]
            kind = self._kernels[census.kind_of_value](own, int(frames[-1, HAS_TEXT]))
        parts = rows.reshape(-1, ROW), own.text.slice(), roots.reshape(-1, FRAME), frames
        return Counted(*parts, own.untracked, own.lost, value, kind, self._encoding, self._end)
