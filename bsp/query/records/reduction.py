"""A query's records as a reduction. A chunk decides all its records, so its hill holds no values, only a note."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from bsp.errors import Again, Error
from bsp.formats.events import Wants
from bsp.formats.reader import Reader, error_in_text
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.query.records import ranges, texts
from bsp.query.records.ancestors import Descent, Landmarks
from bsp.query.records.batch import Batch
from bsp.query.records.projection import Ancestors, Projection
from bsp.query.records.table import TROUBLE, Table
from bsp.query.records.walk import UTMOST, Limits, Walk
from bsp.query.sets import Values, ValueSet
from bsp.steps.noting import Noting
from homs.query.form import Query
from homs.query.plan import Plan

PROJECTIONS = {"xml": "bsp.query.records.xml:XmlProjection", "json": "bsp.query.records.json:JsonProjection"}
PAST_LIMITS = (
    f"this query must hold more of one record at once than the limit of {UTMOST.size >> 30} GiB, or 2 GB of its text; "
    "test and select smaller nodes, or, if the input is a pipe, save it to a file"
)


class Setting(NamedTuple):
    queries: Mapping[str, Query]  # by table
    format: str
    namespaces: Mapping[str, str]
    sets: Mapping[str, Values]
    limits: Limits
    knows_parents: bool = False  # whether each input is one chunk, if that matters
    floor: int = 0
    located: Mapping[str, Array] | None = None  # the offsets of each input's selected nodes


class Note(NamedTuple):
    descent: Descent
    fault: tuple[int, int] | None  # the offset and the cause of the first in the text that was read
    result: Any = None


class RecordReduction(Noting):
    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.plan = Plan(setting.queries, setting.format, setting.knows_parents, setting.floor)
        self.limits, self._located = setting.limits, setting.located or {}
        self.warnings.update(*(query.warnings for query in setting.queries.values()))
        self.sets = {name: ValueSet(values) for name, values in setting.sets.items()}
        self._namespaces, self._projection_class = (
            setting.namespaces,
            pkgutil.resolve_name(PROJECTIONS[self.plan.format]),
        )
        self._projections: dict[str, Projection] = {}
        self._landmarks: Landmarks | None = None
        self.wants = Wants(text=True, asides=self._projection("utf-8").reads_asides)
        for kernels in (self._projection_class.KERNELS, ranges.KERNELS, texts.KERNELS):
            kernels.load()

    def _projection(self, encoding: str) -> Projection:
        if encoding not in self._projections:
            self._projections[encoding] = self._projection_class(self.plan, self._namespaces, encoding)
        return self._projections[encoding]

    def _guess(self, reader: Reader) -> Ancestors:
        if self._landmarks is None or self._landmarks.format is not reader.format:
            self._landmarks = Landmarks(reader.opened, reader.format)
        names = self._landmarks.names_at(reader.opened, reader.boundary)
        return self._projection(reader.format.encoding).guessed(names, reader.format)

    def walk(self, reader: Reader, is_first: bool, take: Callable[[Batch], None]) -> Walk:
        ancestors = None if is_first else reader.ancestors or self._guess(reader)
        sharing, sets, located = self.limits.sharing, self.sets, self._located.get(reader.opened.source.path)

        def take_table(table: Table) -> None:
            take(Batch(table, sharing, sets, located))

        return Walk(self._projection(reader.format.encoding), reader, ancestors, self.limits, take_table)

    def note_of(self, walk: Walk, reader: Reader, chunk: Chunk, is_urgent: bool = False) -> Note:
        """Walk to the chunk's end. Trouble is raised once the chunk's ancestors are sure."""
        table, is_sure = walk.table, chunk.is_first or reader.ancestors is not None

        def check() -> None:
            if is_sure and table.error == TROUBLE:
                raise table.trouble
            if table.error and self.destination.limit is not None:  # which promises not to read on
                raise reader.failure(table.error, table.error_at - reader.events.origin)

        try:
            for _ in walk.blocks(is_urgent):
                check()
            descent = walk.descent()
            walk.finish()
            check()
        except OverflowError:
            raise (Error(PAST_LIMITS) if self.limits is UTMOST else Again({"has_given_up": True})) from None
        return Note(descent, (table.error_at, table.error) if table.error else None)

    def check_ancestors(self, shapes: Sequence[Any], above: Any) -> tuple[dict[int, Any], Any]:
        wrong, true = {}, above or Ancestors((), ())
        for index, shape in enumerate(shapes):
            if note := shape.note:
                is_in_doubt = note.fault and note.fault[1] == TROUBLE
                if is_in_doubt or not note.descent.is_right(
                    self._projection(note.descent.encoding), true, shape.closes
                ):
                    wrong[index] = true
                true = note.descent.after(true, shape.closes)
        return wrong, true

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        for chunk, note in zip(chunks, notes, strict=True):
            if note and note.fault:
                raise error_in_text(chunk.source, *note.fault)
        self.results = [note.result for note in notes if note]
