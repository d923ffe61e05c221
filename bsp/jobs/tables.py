"""Tables with no query, as a job of one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bsp.errors import UsageError
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.jobs.queries import QueryJob
from bsp.jobs.selection import FORMATS
from bsp.rows.destination import Destination
from bsp.steps.learning import Learning
from bsp.steps.reduction import Reduction


@dataclass(frozen=True)
class TablesJob(Learning):
    """`types` are by table, and those of "" are for all. With `gives_all`, the answer has every table by name."""

    language: str
    destination: Destination
    types: Mapping[str, Mapping[str, str]]
    gives_all: bool = False

    def __post_init__(self) -> None:
        self.destination.for_table()
        for item in (item for each in self.types.values() for item in each.items()):
            from bsp.query.casts import check_type

            check_type(*item)

    @property
    def pace(self) -> Pace:
        return Pace.AT_ONCE if self.destination.limit is None else Pace.IN_TURN

    @property
    def outputs(self) -> list[str]:
        return list(filter(None, [self.destination.of_table("records").path]))

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        from bsp.jobs.schema import format_of
        from bsp.shred.whole import WholeInput

        wanted = FORMATS.get(self.language)
        if other := next((source for source in sources if wanted and source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")
        format = format_of(sources, "a table without a query")
        reduction = WholeInput(format, self.destination.for_table(), self.types, self.gives_all)
        reduction.pace, reduction.identity = self.pace, repr(self)
        return reduction


def simplest(job: QueryJob) -> QueryJob | TablesJob:
    """A job that wants all the columns of all the records needs no query to be found."""
    if job.expression is not None or not job.all_columns or job.columns or job.where is not None:
        return job
    return TablesJob(job.language, job.destination, {"": job.types})
