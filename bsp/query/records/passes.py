"""Two passes over the selected nodes that give no rows: one summarises them, and one lists their places."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bsp.errors import Again, InputError
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import InMemory, Source
from bsp.native.structs import Array
from bsp.query.records.ancestors import Descent
from bsp.query.records.batch import Batch
from bsp.query.records.reduction import Note, RecordReduction, Setting
from bsp.query.records.table import PLACE
from bsp.steps.reduction import Folded, Forest, Visit
from bsp.summary import census
from bsp.summary.paths import Graft
from bsp.summary.tally import Tally

ROWS_AT_ONCE = 1 << 12  # of selected nodes, which may nest, and so be far more text than their table


class Describing(RecordReduction):
    """Each table's selected nodes are read again as a forest of their own. `use` is as a `Summary`'s, by table."""

    def __init__(self, setting: Setting, use: Callable[[Mapping[str, Graft], bool], Any]) -> None:
        super().__init__(setting)
        self._use = use
        census.KERNELS[self.plan.format].load()

    def _count(self, tally: Tally, batch: Batch, nodes: Array, reader: Reader) -> None:
        is_xml, owners = self.plan.format == "xml", np.zeros(len(nodes), np.int64)
        texts = batch.markup(nodes) if is_xml else batch.texts(nodes)
        bounds, text = texts.joined(np.repeat(owners, 1 + is_xml), 1, "" if is_xml else "\n")
        source = reader.opened.source  # XML's copies are repaired already, and have many roots
        opened = InMemory(source._replace(mode="") if is_xml else source, text[: bounds[1]].data)
        format = type(reader.format)(opened, Wants(text=is_xml))
        tally.follow(copies := Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0))
        for _ in copies.blocks():
            tally.count(copies)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        tallies = {name: Tally(self.plan.format, has_records=True) for name in self.plan.queries}

        def take(batch: Batch) -> None:
            for name, query in self.plan.queries.items():
                nodes = batch.selected(query)
                for first in range(0, len(nodes), ROWS_AT_ONCE):
                    self._count(tallies[name], batch, nodes[first : first + ROWS_AT_ONCE], reader)

        walk = self.walk(reader, chunk.is_first, take)
        try:
            note = self.note_of(walk, reader, chunk)
        except InputError:
            if not self.is_peek:
                raise
            walk.table.hand_on()
            note = Note(Descent((), (), None), (0, 0))
        if self.is_peek and note.fault:  # the rows may end before it, and will report it if they do not
            note, self.sample = note._replace(fault=None), 0
        return self.folded(reader, note._replace(result={name: tally.counted() for name, tally in tallies.items()}))

    def answer(self, forest: Forest) -> Any:
        grafts = {name: Graft(self.plan.format, has_records=True) for name in self.plan.queries}
        for name, graft in grafts.items():
            for result in self.results:
                graft.add(result[name])
            if graft.lost and self.is_cut:  # which paths found room would depend on the cuts
                raise Again({"reads_in_turn": True})
        return self._use(grafts, self.has_read_all)


class Locating(RecordReduction):
    """`use` gets a tuple for each input: the input, and then for each query the offsets of its selected nodes."""

    goes_down = True

    def __init__(self, setting: Setting, use: Callable[[Sequence[Any], set[str]], Any]) -> None:
        super().__init__(setting)
        self._use = use

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        places = [[self.empty] for _ in self.plan.queries]

        def take(batch: Batch) -> None:
            for found, query in zip(places, self.plan.queries.values(), strict=True):
                found.append(batch.word(batch.selected(query), PLACE))

        note = self.note_of(self.walk(reader, chunk.is_first, take), reader, chunk)
        result = chunk.source, chunk.is_first, [np.concatenate(found) for found in places]
        return self.folded(reader, note._replace(result=result))

    def answer(self, forest: Forest) -> Any:
        inputs: list[tuple[Source, list[list[Array]]]] = []
        for source, is_first, places in self.results:
            inputs += [(source, [])] * is_first
            inputs[-1][1].append(places)
        return [(source, *map(np.concatenate, zip(*places, strict=True))) for source, places in inputs]

    def deliver(self, answer: Any, visit: Visit) -> Any:
        return self._use(answer, self.warnings)
