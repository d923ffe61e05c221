"""Tables with no query, as a job of one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.shred.load import Load, locating_misfits
from bsp.steps.job import Course, Job, Pass
from bsp.steps.reduction import Reduction


@dataclass(frozen=True)
class TablesJob(Job):
    """`types` are by table, and those of "" are for all. With `gives_all`, the answer has every table by name."""

    language: str
    destination: Destination
    types: Mapping[str, Mapping[str, str]]
    gives_all: bool = False
    load: Load = field(default_factory=Load)

    def __post_init__(self) -> None:
        self.load.check(self.destination.for_table(), self.gives_all)
        for item in (item for each in self.types.values() for item in each.items()):
            from bsp.outputs.casts import check_type

            check_type(*item)

    def run(self, course: Course) -> Any:
        course.explain(
            "Each rank shreds its chunks to temporary files. The first then chooses the tables, and all fill them."
        )
        pace = Pace.AT_ONCE if self.destination.limit is None else Pace.IN_TURN
        has_types = any(self.types.values())
        return locating_misfits(self, course, has_types, lambda job: course.run(Pass("give every field", job, pace)))

    @property
    def outputs(self) -> list[str]:
        return list(filter(None, [self.destination.of_table("records").path]))

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        from bsp.shred.schema import format_of
        from bsp.shred.whole import WholeInput

        format = format_of(sources, "a table without a query", self.language)
        self.load.check_format(sources)
        reduction = WholeInput(format, self.destination.for_table(), self.types, self.load, self.gives_all)
        reduction.identity = repr(self)
        return reduction
