"""Fold one chunk for a query."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.base.spool import Spool
from bsp.errors import InputError
from bsp.formats.events import Events
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array, trimmed
from bsp.query.upward.interpreter import QueryKernels
from bsp.query.upward.reading.walker import Refused, Walker
from bsp.query.upward.spool.pages import ROW_SPACE
from bsp.query.upward.stacks.state import ENTRY, FAULT, FAULTY, LABEL, START, TAG
from bsp.steps.reduction import Folded, Slope


class Note(NamedTuple):
    """What a fold left in the scratch folder, and what the root must know of it."""

    name: str  # of its spool
    rows_end: int
    document: Array | None  # its label, from an input's first chunk
    lineage: Any


class GrowingHill:
    def __init__(self, kernels: QueryKernels, scratch: str, reader: Reader, chunk: Chunk) -> None:
        self.kernels, self.reader = kernels, reader
        self._spool = Spool.new(scratch)
        kernels.pages.open({chunk.number: self._spool}, chunk.number)
        self.state = state = kernels.new_state()
        self.walker = kernels.walker_for(state, reader, chunk)

    def _run(self, kernel: Callable[[Walker], int], reader: Reader) -> int:
        try:
            return kernel(self.walker)
        except Refused:
            raise reader.failure(self.walker.error, self.walker.error_at) from None

    def feed(self, events: Events, reader: Reader | None = None) -> int:
        state, walker, count = self.state, self.walker, events.count + 2
        state.reserve("labels", state.label + LABEL, count * LABEL)
        state.reserve("entries", state.top, self.kernels.room(2 * count))
        state.reserve("closed", state.closes, count)
        walker.receive(events)
        return self._run(self.kernels.walk, reader or self.reader)

    def _read_past_end(self) -> None:
        """A node's string is finished by the chunk in which it starts."""
        self.walker.is_past_end, self.walker.unfinished = 1, self.state.label
        reader = self.reader.onward()
        blocks = reader.blocks()
        while True:
            try:
                events = next(blocks)
            except (StopIteration, InputError):
                return  # the chunk that holds this fault reports it
            if self.feed(events, reader):
                return

    def finish(self) -> Folded:
        state, walker = self.state, self.walker
        for end_walk in self.kernels.walk_endings:
            self._run(end_walk, self.reader)
        if walker.elements.readers or walker.markup.readers:
            self._read_past_end()
        if walker.is_first:
            self.kernels.close_document(walker)
        state.pages.flush()
        return self._folded()

    def _folded(self) -> Folded:
        """Cut what is left on the stacks into the hill's closes, its middle and its opens."""
        state, walker = self.state, self.walker
        entries: Array = trimmed(state.entries, state.top).reshape(-1, ENTRY)
        labels: Array = trimmed(state.labels, state.label + LABEL).reshape(-1, LABEL)
        starts = np.append(labels[:, START] // ENTRY, len(entries))
        closes = Slope(trimmed(state.closed, state.closes), entries[: starts[0]], None)
        opens = Slope(np.diff(starts[1:]), entries[starts[1] :], labels[1:])
        has_faults = bool((entries[:, TAG] & FAULTY).any() or labels[1:, FAULT].any())
        document = labels[0].copy() if walker.is_first else None
        note = Note(
            self._spool.name, int(state.pages.ends[ROW_SPACE]), document, walker.lineage(len(labels) - 1 - state.closes)
        )
        return Folded(closes, entries[starts[0] : starts[1]], opens, note, needs_root=has_faults)
