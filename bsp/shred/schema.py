"""`--schema` as a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bsp.base.files import outputs_together
from bsp.errors import UsageError
from bsp.formats.registry import QUERIED
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.shred import listing
from bsp.shred.census import Census
from bsp.shred.load import Load
from bsp.shred.outline import Outline
from bsp.shred.schema_file import Schema, write_schema
from bsp.shred.survey import Survey
from bsp.shred.whole import Choice
from bsp.steps.giving import give_rows
from bsp.steps.job import Course, Job, Pass
from bsp.steps.reduction import Reduction, Visit


def format_of(sources: Sequence[Source], job: str, language: str = "") -> str:
    if other := next((each for each in sources if language and each.format != QUERIED[language]), None):
        raise UsageError(f"{language} queries are for {QUERIED[language]}, and {other.path} is {other.format}")
    if other := next((each for each in sources if each.format not in ("xml", "json")), None):
        raise UsageError(f"{job} is for XML and JSON, and {other.path} is {other.format}")
    if other := next((each for each in sources if each.format != sources[0].format), None):
        raise UsageError(f"{job} needs inputs of one format, and {other.path} is {other.format}")
    return sources[0].format


class Listing(Census):
    goes_down = True

    def __init__(self, format: str, destination: Destination, sample: int | None, load: Load) -> None:
        super().__init__(format, self._described)
        self.destination, self.sample, self._asked, self._load = destination, sample, sample, load

    def _described(self, survey: Survey, has_read_all: bool) -> tuple[list[listing.Line], Schema | None]:
        if not has_read_all:
            self.warnings.add(f"this is a sample: it describes only the first {self._asked:,} bytes of the input")
        lines = listing.listed(Outline(survey.graft, is_literal=True), self.warnings)
        return lines, Choice(survey, {}, self._load).schema(self.warnings) if self._load.save_as else None

    def rows(self, task: Sequence[listing.Line]) -> Any:
        from bsp.outputs.arrays import from_numbers, from_texts

        _, paths, counts, mosts, types, examples, _, _ = zip(*sorted(task), strict=True)
        most = np.array([most or 0 for most in mosts])
        yield [
            from_texts(paths),
            from_numbers(np.array(counts)),
            from_numbers(most, most == 0),
            from_texts(types),
            from_texts(examples),
        ]

    def _given(self, lines: Sequence[listing.Line]) -> Any:
        if self.destination.kind == "tree":
            return listing.drawn(lines[: self.destination.limit])
        return give_rows(
            self, Listing.rows, listing.COLUMNS, [lines], lambda step, tasks: [step(self, each) for each in tasks]
        )

    def deliver(self, answer: Any, visit: Visit) -> Any:
        lines, saved = answer
        with outputs_together() as publish:
            given = self._given(lines)
            if saved and self._load.save_as:
                write_schema(saved, self._load.save_as)
            publish()
        return given


@dataclass(frozen=True)
class SchemaJob(Job):
    sample: int | None = None
    destination: Destination = field(default_factory=Destination)
    load: Load = field(default_factory=Load)  # which can only save a schema

    def run(self, course: Course) -> Any:
        self.load.check_files(course, [self.destination.of_table("").path])
        return course.run(Pass("count the paths", self, Pace.IN_TURN if self.sample else Pace.AT_ONCE))

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        destination = replace(self.destination.for_table(), may_be_null=("example",))
        reduction = Listing(format_of(sources, "a schema"), destination, self.sample, self.load)
        reduction.identity = repr(self)
        return reduction
