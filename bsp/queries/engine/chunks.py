"""A query as a reduction. A chunk judges all its records, or else leaves its part of a shared spine to the root."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Error
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Reader, error_in_text
from bsp.formats.sets import Values, ValueSet
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.queries.engine import merging, ranges, spine, texts
from bsp.queries.engine.ancestors import Descent, Landmarks, Lineup
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.projection import Ancestors, Projection
from bsp.queries.engine.sites import Sites, can_condense
from bsp.queries.engine.table import TROUBLE, Table, descend
from bsp.queries.engine.walk import LARGEST_TABLE, Manner, Walk
from bsp.queries.language.form import Query
from bsp.queries.language.plan import KEPT, Plan
from bsp.steps.noting import Noting
from bsp.steps.reduction import Folded, Forest, Share

PROJECTIONS = {
    "xml": "bsp.queries.engine.xml_projection:XmlProjection",
    "json": "bsp.queries.engine.json:JsonProjection",
}
PAST_LIMITS = (
    f"this query must hold more of one record at once than the limit of {LARGEST_TABLE >> 30} GiB, or 2 GB of its "
    "text; test and select smaller nodes, or, if the input is a pipe, save it to a file"
)


class Setting(NamedTuple):
    queries: Mapping[str, Query]  # by table
    format: str
    namespaces: Mapping[str, str]
    sets: Mapping[str, Values]
    shares_spine: bool = False  # if the query allows it
    knows_parents: bool = False  # whether each input is one chunk, if that matters
    floor: int = 0
    located: Mapping[str, Array] | None = None  # the offsets of each input's selected nodes
    marks_ancestors: bool = False  # whether one of those may lie in another, or select its children


class Note(NamedTuple):
    descent: Descent
    fault: tuple[int, int] | None  # the offset and the cause of the first in the text that was read
    result: Any = None


class RecordReduction(Noting):
    gives_rows = lists_places = False

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.plan, self._setting = Plan(setting.queries, setting.format, setting.knows_parents, setting.floor), setting
        self.warnings.update(*(query.warnings for query in setting.queries.values()))
        self._projection_class = pkgutil.resolve_name(PROJECTIONS[self.plan.format])
        self._projections: dict[str, Projection] = {}
        self._landmarks: Landmarks | None = None
        self._descents: dict[Descent, Descent] = {}  # few differ, and one object is pickled once
        projection = self._projection("utf-8")
        self.wants, self.guide = Wants(text=True, asides=projection.reads_asides), projection.guide
        sites = None
        if can_condense(self.plan) and not setting.floor:
            sites = Sites(self.plan, self.guide.states_at, len(self.guide.by_state), self.gives_rows)
        sets = {name: ValueSet(values) for name, values in setting.sets.items()}
        self.manner = Manner(
            sets, sites, setting.shares_spine and bool(sites), self.lists_places, setting.marks_ancestors
        )
        self._owned = projection.TEXT_NEEDS if self.manner.shares_spine else KEPT
        for kernels in (projection.KERNELS, ranges.KERNELS, texts.KERNELS, merging.KERNELS):
            kernels.load()
        kernel(descend)

    def _projection(self, encoding: str) -> Projection:
        if encoding not in self._projections:
            self._projections[encoding] = self._projection_class(self.plan, self._setting.namespaces, encoding)
        return self._projections[encoding]

    def _guess(self, reader: Reader) -> Ancestors:
        if self._landmarks is None or self._landmarks.format is not reader.format:
            self._landmarks = Landmarks(reader.opened, reader.format)
        names = self._landmarks.names_at(reader.opened, reader.boundary)
        symbols, bindings = self._projection(reader.format.encoding).guessed(names, reader.format)
        return Ancestors.of(self.guide.descend(self.guide.move_at_document, symbols, self._owned), bindings)

    def walk(self, reader: Reader, is_first: bool, take: Callable[[Batch], None], is_whole: bool = False) -> Walk:
        ancestors = None if is_first else reader.ancestors or self._guess(reader)
        if isinstance(ancestors, Lineup):  # where the last wave stopped
            ancestors = ancestors.ancestors(FAR)
        located = self._setting.located[reader.opened.source.path] if self._setting.located else None
        manner = self.manner._replace(shares_spine=False) if is_whole else self.manner
        return Walk(self._projection(reader.format.encoding), reader, ancestors, manner, take, located)

    def note_of(self, walk: Walk, reader: Reader, chunk: Chunk, is_urgent: bool = False) -> Note:
        """Walk to the chunk's end. Trouble is raised once the chunk's ancestors are sure."""
        table, is_sure = walk.table, chunk.is_first or reader.ancestors is not None

        def check() -> None:
            if is_sure and table.error == TROUBLE:
                raise Error(PAST_LIMITS) if isinstance(table.trouble, OverflowError) else table.trouble
            if table.error and self.destination.limit is not None:  # which promises not to read on
                raise reader.failure(table.error, table.error_at - reader.events.origin)

        for _ in walk.blocks(is_urgent):
            check()
        descent = walk.descent()
        walk.finish()
        check()
        return Note(self._descents.setdefault(descent, descent), (table.error_at, table.error) if table.error else None)

    def new_lineup(self) -> Lineup:
        return Lineup(self.guide, self._owned)

    def has_assumed_rightly(self, note: Note, true: Lineup, closes: int) -> bool:
        return not (note.fault and note.fault[1] == TROUBLE) and true.agrees_with(note.descent, closes)

    def check_ancestors(self, notes: Sequence[Any], closes: Sequence[int], above: Any) -> tuple[dict[int, Any], Any]:
        wrong, true = {}, above.copy() if above else self.new_lineup()
        for index, (note, closed) in enumerate(zip(notes, closes, strict=True)):
            if note:
                if not self.has_assumed_rightly(note, true, closed):
                    wrong[index] = true.ancestors(closed)
                true.follow(note.descent, closed)
        return wrong, true

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        for chunk, note in zip(chunks, notes, strict=True):
            if note and note.fault:
                raise error_in_text(chunk.source, *note.fault)
        self.chunks = [chunk for chunk, note in zip(chunks, notes, strict=True) if note]
        self.results = [note.result for note in notes if note]


class Gathering(RecordReduction):
    """It keeps a little of each batch, and so can leave a large record to the root."""

    def gather(self, batch: Batch) -> Any:
        raise NotImplementedError

    def merged(self, parts: Sequence[Any]) -> Any:
        raise NotImplementedError

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        parts: list[Any] = []
        is_whole = chunk.is_first and not chunk.part and (bool(chunk.source.stream) or chunk.end >= chunk.source.size)
        walk = self.walk(reader, chunk.is_first, lambda batch: parts.append(self.gather(batch)), is_whole)
        note = self.note_of(walk, reader, chunk)
        if is_whole or not self.manner.shares_spine:
            return self.folded(reader, note._replace(result=self.merged(parts)))
        middle = np.empty(1, object)
        middle[0] = walk.residue(note.descent)
        return self.folded(reader, note)._replace(middle=middle)

    def pack(self, share: Share) -> Share:
        return super().pack(share)._replace(middles=share.middles if self.manner.shares_spine else {})

    def _judged(self, residues: Sequence[spine.Residue]) -> Any:
        spine.join(residues, table := Table(self.guide, self.empty, lambda: None))
        try:
            return self.gather(Batch(table, self.manner.sets))
        except OverflowError:
            raise Error(PAST_LIMITS) from None

    def finish(self, moves: Array, share: Share) -> Forest:
        """Leave a result for each input."""
        self.inputs: list[tuple[Source, Any]] = []
        numbers = accumulate(chunk.is_first for chunk in self.chunks)
        for _, group in groupby(zip(numbers, self.chunks, self.results, strict=True), lambda each: each[0]):
            _, chunks, results = zip(*group, strict=True)
            if results[0] is None:
                results = (self._judged([share.middles[chunk.number][0] for chunk in chunks]),)
            self.inputs.append((chunks[0].source, self.merged(results)))
        return self.empty
