"""A query that is surveyed now, so that any process can later make the rows of any one chunk, with no scratch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from bsp.errors import Again, Error, UsageError
from bsp.formats.reader import Boundary
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, forget_open_inputs
from bsp.jobs.queries import QueryJob
from bsp.query.records.projection import Ancestors
from bsp.query.records.rows import Rows
from bsp.rows.stream import StreamOutlet
from bsp.rows.writer import schema_of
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


@dataclass(frozen=True)
class DeferredJob(QueryJob):
    is_settled: bool = False
    _lanes = None  # from the bottom up, rows would wait in scratch files

    def _rows(self, setting: Any) -> Any:
        return super()._rows(setting) if self.is_settled else Survey(self, setting)

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        if self.expression is not None and not self.all_columns and self.query.selects is None:
            raise UsageError(f"{self.expression} gives one value, and a DataFrame needs rows")
        return super().__call__(sources)

    def schema(self, source: Source) -> Any:
        rows: Any = self([source])
        return schema_of(rows.new_typings(set())[""].types)

    def reader(self, stretch: Stretch) -> Any:
        chunk, start, stop = stretch
        rows, outlet = self([chunk.source]), StreamOutlet()
        rows.outlet = outlet

        def run() -> None:
            try:
                shape = build_hill(rows, chunk, start).shape
                if shape.fault:
                    raise shape.fault.error
                rows.begin_finish([chunk], [], [shape.note])
                rows.answer(rows.empty)
                if shape.stop != stop:
                    raise Again({})
            except Again:
                raise Error(f"{chunk.source.path} has changed since it was surveyed") from None
            finally:
                forget_open_inputs()

        return outlet.reader(run)
