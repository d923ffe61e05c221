"""Keep, in preorder, what a fold learns of each node."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bsp.base.spool import dump
from bsp.formats.reader import Reader
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings, joined_strings
from bsp.trees.each_node.facts import Block, Facts
from bsp.trees.each_node.numbering import Numbering, number_nodes
from bsp.trees.each_node.text_types import TEXTS, Fit, fit_of


class Recorder:
    """`readers` each give a text for every event of a block. With any, a node's name is a struct of it and those."""

    def __init__(self, reader: Reader, file: BinaryIO, readers: Sequence[Callable[[], Any]]) -> None:
        self._reader, self._file, self._readers = reader, file, readers
        self.numbering = Numbering(stack=np.full(1, -1))
        self.late: list[Facts] = []
        self._close_names: list[Any] = []
        self.fits = [Fit()] * len(readers)  # of their texts
        self.lowest, self.at_lowest = 0, 0  # the least level at which a node opens, and how many do

    def _read_names(self) -> Any:
        block = self._reader.events
        names = pa.nulls(block.count, pa.large_string())
        if type(self._reader.format).spell:
            spellings = self._reader.spell_names()
            is_named = block.name_end[: block.count] > block.name_begin[: block.count]
            names = from_strings(spellings.bounds[: block.count + 1], spellings.text, is_named)
        texts = [read() for read in self._readers]
        for index, each in enumerate(texts):
            if self.fits[index].type < TEXTS:
                self.fits[index] = self.fits[index].joined(fit_of(each))
        return pa.StructArray.from_arrays([names, *texts], list(map(str, range(1 + len(texts))))) if texts else names

    def _names(self, events: Array, is_missing: Array | None = None) -> Any:
        return self._block_names.take(from_numbers(events, is_missing))

    def record(self, upward: Array, labels: Array) -> None:
        """Spool the nodes that open in the current block, given a row of each for its closes."""
        events, numbering, at_close = self._reader.events, self.numbering, self._reader.format.labels_at_close
        numbering.reserve("stack", numbering.depth + 1, events.count + 1)
        numbering.levels, numbering.open_events, numbering.closed, numbering.close_events = np.empty(
            (4, events.count + 1), np.int64
        )
        first, self._block_names = numbering.nodes, self._read_names()
        kernel(number_nodes)(events, numbering)
        opens, closed, close_events = (
            numbering.nodes - first,
            numbering.closed[: len(upward)],
            numbering.close_events[: len(upward)],
        )
        if (lowest := int(numbering.levels[:opens].min(initial=self.lowest))) < self.lowest:
            self.lowest, self.at_lowest = lowest, 0
        self.at_lowest += int(np.count_nonzero(numbering.levels[:opens] == lowest))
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
