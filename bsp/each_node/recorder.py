"""Keep, in preorder, what a fold learns of each node."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bsp.base.spool import dump
from bsp.each_node.facts import Block, Facts
from bsp.each_node.numbering import Numbering, number_nodes
from bsp.formats.reader import Reader
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.rows.arrays import from_numbers, joined_strings


class Recorder:
    def __init__(self, reader: Reader, file: BinaryIO) -> None:
        self._reader, self._file = reader, file
        self.numbering = Numbering(stack=np.full(1, -1))
        self.late: list[Facts] = []
        self._close_names: list[Any] = []

    def _names(self, events: Array, is_missing: Array | None = None) -> Any:
        block = self._reader.events
        if type(self._reader.format).spell is None:
            return pa.nulls(len(events), pa.large_string())
        spellings, is_named = (
            self._reader.spell_names(),
            block.name_end[: block.count] > block.name_begin[: block.count],
        )
        buffers = np.packbits(is_named, bitorder="little"), spellings.bounds, spellings.text
        names = pa.Array.from_buffers(pa.large_string(), block.count, list(map(pa.py_buffer, buffers)))
        return names.take(from_numbers(events, is_missing))

    def record(self, upward: Array, labels: Array) -> None:
        """Spool the nodes that open in the current block, given a row of each for its closes."""
        events, numbering, at_close = self._reader.events, self.numbering, self._reader.format.labels_at_close
        numbering.reserve("stack", numbering.depth + 1, events.count + 1)
        numbering.levels, numbering.open_events, numbering.closed, numbering.close_events = np.empty(
            (4, events.count + 1), np.int64
        )
        first = numbering.nodes
        kernel(number_nodes)(events, numbering)
        opens, closed, close_events = (
            numbering.nodes - first,
            numbering.closed[: len(upward)],
            numbering.close_events[: len(upward)],
        )
        # A node that closes later gets row 0 for now, and is mended when it is written.
        rows, own = np.full(opens, -1), np.flatnonzero(closed >= first)
        rows[closed[own] - first] = own
        is_later, rows = rows < 0, np.maximum(rows, 0)
        if len(upward):
            own_upward, own_labels = upward[rows], labels[rows]
        else:
            own_upward, own_labels = (np.zeros((opens, values.shape[1]), values.dtype) for values in (upward, labels))
        names = (
            self._names(numbering.close_events[rows], is_later)
            if at_close
            else self._names(numbering.open_events[:opens])
        )
        dump(Block(numbering.levels[:opens], own_upward, own_labels, names), self._file)
        late = np.flatnonzero((closed >= 0) & (closed < first))
        if len(late):
            self.late.append(
                Facts(closed[late], upward[late], labels[late], self._names(close_events[late]) if at_close else None)
            )
        if at_close and len(unmatched := close_events[closed < 0]):
            self._close_names.append(self._names(unmatched))

    @property
    def close_names(self) -> Any:
        return joined_strings(self._close_names) if self._reader.format.labels_at_close else None

    @property
    def open_nodes(self) -> Array:
        return self.numbering.stack[1 : self.numbering.depth + 1]
