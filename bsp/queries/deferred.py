"""A query that is surveyed now, so that any process can later make any one chunk's rows, with no shared scratch."""

import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bsp.base.leftovers import temporary_folder
from bsp.errors import Error, InputError, Misguessed, UsageError
from bsp.formats.reader import Boundary, Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, forget_open_inputs
from bsp.outputs.stream import StreamOutlet
from bsp.outputs.writer import schema_of
from bsp.queries.column_types import ColumnTypes
from bsp.queries.engine.ancestors import Lineup
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.chunks import Note, RecordReduction
from bsp.queries.engine.projection import Ancestors
from bsp.queries.engine.rows import Rows, Surveyed, Write
from bsp.queries.job import QueryJob
from bsp.queries.language.automaton import DEAD
from bsp.queries.language.columns import parts_of
from bsp.queries.language.form import COPY
from bsp.queries.plan import QueryPlan
from bsp.queries.selected import Selected
from bsp.shred.graft import Graft
from bsp.shred.load import Unplaced
from bsp.steps.hill import Start, build_hill
from bsp.steps.job import Course
from bsp.steps.reduction import Folded, Forest
from bsp.steps.shapes import Shapes


class Stretch(NamedTuple):
    """A chunk, with all that was guessed of it confirmed."""

    chunk: Chunk
    start: Start
    stop: Boundary | None


class Cuts(RecordReduction):
    """It keeps no node. Each chunk is scanned as if nothing in it mattered, and tells only what it leaves open."""

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        projection = self._projection(reader.format.encoding)
        bindings = () if chunk.is_first else (reader.ancestors or self._guess(reader)).bindings
        reader.ancestors = Ancestors.of(np.array([DEAD]), bindings)
        walk = self.walk(reader, False, lambda batch: None)
        deque(reader.blocks() if projection.scanner_suffices and not self.plan.reads_located else walk.blocks(), 0)
        return self.folded(reader, Note(walk.descent(), None))

    def has_assumed_rightly(self, note: Note, true: Lineup, closes: int) -> bool:
        """Only namespaces bear on what a chunk leaves open."""
        return not note.descent.lineage or note.descent.lineage.is_right(true.ancestors(closes).bindings)

    def answer(self, forest: Forest) -> Any:
        return {}, pickle.dumps(Graft(self.plan.format))


class Survey(Selected):
    """It reads only the columns whose types are open, and keeps no values. Its answer has their kinds and graft."""

    needs_scratch = goes_down = False

    def taker(
        self, typings: Mapping[str, ColumnTypes], writes: Mapping[str, Write], path: str
    ) -> Callable[[Batch], None]:
        from bsp.queries.engine.columns import Filler

        query, typing = self.plan.queries[""], typings[""]
        unsettled = {
            name: column
            for name, column in query.columns.items()
            if self.plan.floor  # a guess, which any column may prove wrong
            or name == COPY
            or any(address in typing.inferred for address, _ in parts_of(name, column))
        }

        def take(batch: Batch) -> None:
            if len(rows := batch.selected(query)):
                filler = Filler(batch, typing, path, misfits=[])  # the chunk's own task reports those
                for columns in self._batches(filler, replace(query, columns=unsettled), rows, rows):
                    writes[""](columns)

        return take

    def answer(self, forest: Forest) -> Any:
        self.warn(kinds := self.found_kinds())
        self.tasks("")
        return kinds, pickle.dumps(self.grafts[""])


def _first_reading(plan: QueryPlan, sources: Sequence[Source]) -> Cuts | Survey:
    has_open_types = plan.infers_types or (plan.question.shredded and not plan.question.load.schema)
    if not (has_open_types or plan.floor):
        return Cuts(plan.setting())
    return Survey(plan.setting(), plan.question, plan.kinds, keeps_values=False)


@dataclass(frozen=True)
class Settled:
    plan: QueryPlan
    graft: bytes

    def _rows(self, source: Source) -> Rows:
        rows = self.plan.rows([source])
        if isinstance(rows, Selected):
            rows.grafts[""] = pickle.loads(self.graft)
        return rows

    def stretches(self, chunks: Sequence[Chunk], shapes: Shapes) -> Iterator[Stretch]:
        depth, lineup = 0, self._rows(chunks[0].source).new_lineup()
        for chunk, shape in zip(chunks, shapes, strict=True):
            if shape.start and shape.note:
                start = Start(shape.start, depth, ancestors=lineup.ancestors(shape.closes))
                yield Stretch(chunk._replace(number=0), start, shape.stop)
                lineup.follow(shape.note.descent, shape.closes)
                depth += shape.opens - shape.closes

    def schema(self, source: Source) -> Any:
        rows = self._rows(source)
        return schema_of(rows.output("").types({}) if isinstance(rows, Selected) else rows.new_typings(set())[""].types)

    def _give(self, rows: Rows, stretch: Stretch) -> None:
        chunk, start, stop = stretch
        shape = build_hill(rows, chunk, start).shape
        if shape.fault:
            error = shape.fault.error
            if isinstance(error, InputError) and error.offset is not None and error.line is None:
                error = InputError(error.path, error.cause, error.offset, chunk.source.line_at(error.offset))
            raise error
        rows.begin_finish([chunk], [], [shape.note])
        if isinstance(answer := rows.answer(rows.empty), Surveyed) or shape.stop != stop:
            raise Misguessed
        if isinstance(rows, Selected):
            if schema_of(answer[""][0].types({})) != self.schema(chunk.source):
                raise Misguessed
            rows.deliver(answer, lambda method, tasks: [method(rows, task) for task in tasks])
        for message in sorted(shape.note.result.warnings | shape.warnings):
            warnings.warn(message, stacklevel=1)

    def _write(self, stretch: Stretch, outlet: StreamOutlet) -> None:
        rows = self._rows(stretch.chunk.source)
        rows.outlet = outlet
        try:
            with temporary_folder(tempfile.gettempdir()) as rows.scratch:
                self._give(rows, stretch)
        except Misguessed:
            raise Error(f"{stretch.chunk.source.path} has changed since it was surveyed") from None
        finally:
            forget_open_inputs()

    def _batches(self, stretch: Stretch) -> Iterator[Any]:
        with (outlet := StreamOutlet()).reader(partial(self._write, stretch, outlet)) as reader:
            yield from reader

    def batches(self, stretch: Stretch) -> Iterator[Any]:
        try:
            yield from self._batches(stretch)
        except Unplaced:  # a slower reading fails at the same value, and tells its place
            question = replace(self.plan.question, load=replace(self.plan.question.load, locates=True))
            deque(replace(self, plan=replace(self.plan, question=question))._batches(stretch), 0)
            raise


@dataclass(frozen=True)
class DeferredJob(QueryJob):
    """Its answer is `Settled`."""

    has_scratch = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tables:
            raise UsageError("the schema has several tables, and a DataFrame holds one; save a schema for each query")
        if self.expression is not None and self.query.selects is None:
            raise UsageError(f"{self.expression} gives one value, and a DataFrame needs rows")

    def give_rows(self, plan: QueryPlan, course: Course) -> Settled:
        kinds, graft = course.run(plan.reading("settle the cuts and the types", partial(_first_reading, plan)))
        return Settled(replace(plan, kinds=kinds), graft)
