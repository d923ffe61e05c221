"""A query that is surveyed now, so that any process can later make any one chunk's rows, with no shared scratch."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from bsp.base.leftovers import temporary_folder
from bsp.errors import Error, Misguessed, UsageError
from bsp.formats.reader import Boundary
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, forget_open_inputs
from bsp.outputs.stream import StreamOutlet
from bsp.outputs.writer import schema_of
from bsp.queries.engine.rows import Rows, Surveyed
from bsp.queries.job import QueryJob
from bsp.queries.plan import QueryPlan
from bsp.queries.selected import Selected
from bsp.steps.hill import Start, build_hill
from bsp.steps.job import Course
from bsp.steps.reduction import Forest
from bsp.steps.shapes import Shapes


class Stretch(NamedTuple):
    """A chunk, with all that was guessed of it confirmed."""

    chunk: Chunk
    start: Start
    stop: Boundary | None


class Survey(Selected):
    """It keeps no values, and its answer has the kinds and the graft of all the selected nodes."""

    needs_scratch = goes_down = False

    def answer(self, forest: Forest) -> Any:
        self.warn(kinds := self.found_kinds())
        self.tasks("")
        return kinds, pickle.dumps(self.grafts[""])


def _survey(plan: QueryPlan, sources: Sequence[Source]) -> Survey:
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
            raise shape.fault.error
        rows.begin_finish([chunk], [], [shape.note])
        if isinstance(answer := rows.answer(rows.empty), Surveyed) or shape.stop != stop:
            raise Misguessed
        if isinstance(rows, Selected):
            if schema_of(answer[""][0].types({})) != self.schema(chunk.source):
                raise Misguessed
            rows.deliver(answer, lambda method, tasks: [method(rows, task) for task in tasks])

    def reader(self, stretch: Stretch) -> Any:
        rows = self._rows(stretch.chunk.source)
        rows.outlet = outlet = StreamOutlet()

        def run() -> None:
            try:
                with temporary_folder(tempfile.gettempdir()) as rows.scratch:
                    self._give(rows, stretch)
            except Misguessed:
                raise Error(f"{stretch.chunk.source.path} has changed since it was surveyed") from None
            finally:
                forget_open_inputs()

        return outlet.reader(run)


@dataclass(frozen=True)
class DeferredJob(QueryJob):
    """Its answer is `Settled`."""

    has_scratch = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.expression is not None and self.query.selects is None:
            raise UsageError(f"{self.expression} gives one value, and a DataFrame needs rows")

    def give_rows(self, plan: QueryPlan, course: Course) -> Settled:
        survey = plan.reading("settle the cuts and the types", partial(_survey, plan))
        kinds, graft = course.run(survey)
        if self.shredded and plan.infers_types:  # rows that did not fit the guessed types were not shredded
            _, graft = course.run(
                replace(plan, kinds=kinds).reading("find the fields", partial(_survey, replace(plan, kinds=kinds)))
            )
        return Settled(replace(plan, kinds=kinds), graft)
