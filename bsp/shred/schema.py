"""`--schema` as a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bsp.errors import UsageError
from bsp.formats.registry import QUERIED
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.shred import listing
from bsp.shred.census import Census
from bsp.shred.outline import Outline
from bsp.shred.survey import Survey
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

    def __init__(self, format: str, destination: Destination, sample: int | None) -> None:
        super().__init__(format, self._lines)
        self.destination, self.sample, self._asked = destination, sample, sample

    def _lines(self, survey: Survey, has_read_all: bool) -> list[listing.Line]:
        if not has_read_all:
            self.warnings.add(f"this is a sample: it describes only the first {self._asked:,} bytes of the input")
        return listing.listed(Outline(survey.graft, is_literal=True), self.warnings)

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

    def deliver(self, answer: Any, visit: Visit) -> Any:
        if self.destination.kind == "tree":
            return listing.drawn(answer[: self.destination.limit])
        return give_rows(
            self, Listing.rows, listing.COLUMNS, [answer], lambda step, tasks: [step(self, each) for each in tasks]
        )


@dataclass(frozen=True)
class SchemaJob(Job):
    sample: int | None = None
    destination: Destination = field(default_factory=Destination)

    def run(self, course: Course) -> Any:
        return course.run(Pass("count the paths", self, Pace.IN_TURN if self.sample else Pace.AT_ONCE))

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        destination = replace(self.destination.for_table(), may_be_null=("example",))
        reduction = Listing(format_of(sources, "a schema"), destination, self.sample)
        reduction.identity = repr(self)
        return reduction
