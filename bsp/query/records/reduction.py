"""A query's records as a reduction. A chunk decides all its records, so its hill holds no values, only a note."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Again, Error
from bsp.formats.events import Wants
from bsp.formats.reader import Reader, error_in_text
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.query.cells import single_number
from bsp.query.records import relations, texts
from bsp.query.records import walk as walks
from bsp.query.records.ancestors import Descent, Landmarks
from bsp.query.records.batch import Batch
from bsp.query.records.projection import Ancestors, Projection
from bsp.query.records.table import TROUBLE, Table
from bsp.query.records.walk import UTMOST, Walk
from bsp.query.sets import Values, ValueSet
from bsp.steps.reduction import Folded, Forest, Reduction, Slope
from homs.query.form import Query
from homs.query.plan import Plan

PROJECTIONS = {"xml": "bsp.query.records.xml:XmlProjection", "json": "bsp.query.records.json:JsonProjection"}
PAST_LIMITS = (
    f"this query must hold more of one record than the limit of {UTMOST.size >> 30} GiB; select smaller nodes"
    ", or, if the input is a pipe, save it to a file"
)


class Setting(NamedTuple):
    queries: Mapping[str, Query]  # by table
    namespaces: Mapping[str, str]
    sets: Mapping[str, Values]
    is_last_resort: bool  # whether it must hold records of any size
    knows_parents: bool  # whether each input is one chunk, if that matters


class Note(NamedTuple):
    descent: Descent
    fault: tuple[int, int] | None  # the offset and the cause of the first in the text that was read
    result: Any = None


class RecordReduction(Reduction):
    has_contexts = True

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.plan = Plan(setting.queries, setting.knows_parents)
        [self.query, *_], self.limits = self.plan.queries.values(), UTMOST if setting.is_last_resort else walks.USUAL
        self.wants, self.empty = Wants(text=True), np.empty(0, np.int64)
        self.warnings.update(*(query.warnings for query in setting.queries.values()))
        self._sets = {name: ValueSet(values) for name, values in setting.sets.items()}
        self._namespaces, self._projection_class = (
            setting.namespaces,
            pkgutil.resolve_name(PROJECTIONS[self.plan.format]),
        )
        self._projections: dict[str, Projection] = {}
        self._landmarks: Landmarks | None = None
        self._projection("utf-8")
        for kernels in (self._projection_class.KERNELS, relations.KERNELS, texts.KERNELS):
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
        sharing, sets = self.limits.sharing, self._sets

        def take_table(table: Table) -> None:
            take(Batch(table, sharing, sets))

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

    def folded(self, reader: Reader, note: Note) -> Folded:
        closes, opens = (np.zeros(count, np.uint8) for count in (reader.scanner.closes, reader.scanner.opens))
        return Folded(Slope(closes, self.empty, None), self.empty, Slope(opens, self.empty, None), note)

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

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        return self.empty

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self.empty

    def apply(self, context: Array, tree: Forest) -> Forest:
        return self.empty

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        for chunk, note in zip(chunks, notes, strict=True):
            if note and note.fault:
                raise error_in_text(chunk.source, *note.fault)
        self.is_cut = not all(chunk.is_first for chunk in chunks)
        self.results = [note.result for note in notes if note]


class Total(NamedTuple):
    nodes: int
    number: float
    remainder: int


class Aggregation(RecordReduction):
    """The count, sum, least or greatest of the selected nodes."""

    def _total(self, parts: Sequence[Total]) -> Total:
        parts, kind = [part for part in parts if part.nodes], self.query.columns["value"].kind
        numbers = np.array([part.number for part in parts], np.float64)
        return self._total_of(
            kind, sum(part.nodes for part in parts), numbers, np.array([part.remainder for part in parts], np.int64)
        )

    @staticmethod
    def _total_of(kind: str, count: int, numbers: Array, remainders: Array) -> Total:
        if kind == "count":
            return Total(count, 0.0, 0)
        [number], [remainder] = texts.totals_of(kind, np.zeros(len(numbers), np.int64), 1, numbers, remainders)
        return Total(count, float(number), int(remainder))

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        parts, kind = list[Total](), self.query.columns["value"].kind

        def take(batch: Batch) -> None:
            nodes = batch.selected(self.query)
            numbers = (nodes, nodes) if kind == "count" else batch.texts(nodes).numbers()
            parts.append(self._total_of(kind, len(nodes), *numbers))

        note = self.note_of(self.walk(reader, chunk.is_first, take), reader, chunk)
        return self.folded(reader, note._replace(result=self._total(parts)))

    def answer(self, forest: Forest) -> Any:
        count, number, remainder = self._total(self.results)
        if self.query.columns["value"].kind == "count":
            return count
        return single_number(number, remainder, count > 0, self.query.format == "json", self.warnings)
