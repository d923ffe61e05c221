"""A query that is surveyed now, so that any process can later make any one chunk's rows, with no shared scratch."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bsp.base.leftovers import temporary_folder
from bsp.errors import Again, Error, UsageError
from bsp.formats.reader import Boundary
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, forget_open_inputs
from bsp.jobs.queries import QueryJob
from bsp.query.records.projection import Ancestors
from bsp.query.records.rows import Rows
from bsp.rows.stream import StreamOutlet
from bsp.rows.writer import schema_of
from bsp.shred.selected import Selected
from bsp.steps.hill import Start, build_hill
from bsp.steps.reduction import Forest, Reduction
from bsp.steps.shapes import Shapes


class Stretch(NamedTuple):
    """A chunk, with all that was guessed of it confirmed."""

    chunk: Chunk
    start: Start
    stop: Boundary | None


def stretches(chunks: Sequence[Chunk], shapes: Shapes) -> Iterator[Stretch]:
    depth, above = 0, Ancestors((), ())
    for chunk, shape in zip(chunks, shapes, strict=True):
        if shape.start and shape.note:
            yield Stretch(chunk._replace(number=0), Start(shape.start, depth, ancestors=above), shape.stop)
            depth, above = depth + shape.opens - shape.closes, shape.note.descent.after(above, shape.closes)


class Survey(Rows):
    """Its answer is the job with all that it has learned."""

    needs_scratch = goes_down = False

    def __init__(self, job: "DeferredJob", setting: Any) -> None:
        super().__init__(setting, job.destinations, job.kinds)
        self._job, self.is_survey = job, True

    def answer(self, forest: Forest) -> "DeferredJob":
        self.warn(kinds := self.found_kinds())
        return replace(self._job, kinds=kinds, is_settled=True)


class SurveyOfFields(Selected):
    needs_scratch = goes_down = False

    def __init__(self, job: "DeferredJob", setting: Any) -> None:
        super().__init__(setting, job.destinations, job.kinds, job.shredded, keeps_values=False)
        self._job = job

    def answer(self, forest: Forest) -> "DeferredJob":
        super().answer(forest)
        return replace(self._job, kinds=self.found_kinds(), graft=pickle.dumps(self.grafts[""]), is_settled=True)


@dataclass(frozen=True)
class DeferredJob(QueryJob):
    is_settled: bool = False
    graft: bytes = field(default=b"", repr=False)  # of all the selected nodes, for a table of every field
    _lanes = None  # from the bottom up, rows would wait in scratch files

    def _rows(self, setting: Any) -> Any:
        if not self.is_settled:
            return (SurveyOfFields if self.shredded else Survey)(self, setting)
        rows = super()._rows(setting)
        if self.shredded:
            rows.grafts[""] = pickle.loads(self.graft)
        return rows

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        if self.expression is not None and not self.all_columns and self.query.selects is None:
            raise UsageError(f"{self.expression} gives one value, and a DataFrame needs rows")
        reduction = super().__call__(sources)
        reduction.needs_scratch = False
        return reduction

    def schema(self, source: Source) -> Any:
        rows: Any = self([source])
        return schema_of(rows.output("").types({}) if self.shredded else rows.new_typings(set())[""].types)

    def reader(self, stretch: Stretch) -> Any:
        chunk, start, stop = stretch
        rows, outlet = self([chunk.source]), StreamOutlet()
        rows.outlet = outlet

        def run() -> None:
            try:
                with temporary_folder(tempfile.gettempdir()) as rows.scratch:
                    shape = build_hill(rows, chunk, start).shape
                    if shape.fault:
                        raise shape.fault.error
                    rows.begin_finish([chunk], [], [shape.note])
                    answer = rows.answer(rows.empty)
                    if shape.stop != stop or (
                        self.shredded and schema_of(answer[""][0].types({})) != self.schema(chunk.source)
                    ):
                        raise Again({})
                    if self.shredded:
                        rows.deliver(answer, lambda method, tasks: [method(rows, task) for task in tasks])
            except Again:
                raise Error(f"{chunk.source.path} has changed since it was surveyed") from None
            finally:
                forget_open_inputs()

        return outlet.reader(run)
