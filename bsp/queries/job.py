"""A query as a job: find the records if need be, plan, and make the plan's passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bsp.errors import Misguessed, UsageError
from bsp.formats.registry import QUERIED
from bsp.inputs.chunks import Pace
from bsp.queries.nothing import Inquest
from bsp.queries.question import Question
from bsp.shred.job import TablesJob
from bsp.shred.load import locating_misfits
from bsp.steps.job import Course, Job

if TYPE_CHECKING:  # it is imported when a query runs, so that other jobs need not wait for it
    from bsp.queries.plan import QueryPlan


@dataclass(frozen=True)
class QueryJob(Question, Job):
    @property
    def outputs(self) -> Sequence[str]:
        names = self.tables or ["records" if self.expression is None else "{}"]
        return list(dict.fromkeys(filter(None, (self.destination.of_table(name).path for name in names))))

    def run(self, course: Course) -> Any:
        has_types = any(each.types and each.all_columns for each in self.selections.values())
        return locating_misfits(self, course, has_types, lambda job: job._run(course))

    def _run(self, course: Course) -> Any:
        if self.expression is not None or self.tables:
            return self._answer(course)
        from bsp.queries.records import OtherRecords, find_records, with_records

        try:
            return with_records(self, find_records(self, course), course)._answer(course)
        except OtherRecords as other:
            return with_records(self, other.args[0], course)._answer(course)

    def _answer(self, course: Course) -> Any:
        from bsp.queries.plan import plan_for

        wanted = QUERIED[self.language]
        if other := next((source for source in course.sources if source.format != wanted), None):
            raise UsageError(f"{self.language} queries are for {wanted}, and {other.path} is {other.format}")
        plan = course.look(partial(plan_for, self, course.sources))
        inquest = Inquest(self, course)
        try:
            answer = self._follow(plan, course)
        except Misguessed:
            course.explain("That proved wrong.")
            answer = self._follow(replace(plan, floor=0, has_large_record=True, has_rows_left=True), course)
        return inquest.hold(answer)

    def _follow(self, plan: "QueryPlan", course: Course) -> Any:
        from bsp.queries.plan import in_words, with_kinds

        course.explain(in_words(plan))
        if self.query.selects is None:
            return course.run(plan.reading("compute the value", plan.reduction))
        if self.prunes:
            from bsp.queries.pruning import prune

            return prune(plan, course)
        if plan.split:
            inputs = course.run(plan.reading("locate the selected nodes", plan.locating, Pace.AT_ONCE))
            plan = replace(plan, located={source.path: places for source, [places] in inputs})
            plan = course.look(partial(with_kinds, plan, course.sources)) if plan.infers_types else plan
        return self.give_rows(plan, course)

    def give_rows(self, plan: "QueryPlan", course: Course) -> Any:
        from bsp.queries.engine.rows import Surveyed

        if plan.must_survey:
            survey = plan.reading(
                "check what the head suggests, before any row leaves", partial(plan.rows, is_survey=True)
            )
            plan = replace(plan, kinds=course.run(survey).kinds)
        answer = course.run(plan.reading("give the rows", plan.rows))
        if isinstance(answer, Surveyed):
            plan = replace(plan, kinds=answer.kinds)
            answer = course.run(plan.reading("give the rows in the types that the whole input needs", plan.rows))
        return answer


def simplest(job: QueryJob) -> QueryJob | TablesJob:
    """A job that wants all the columns of all the records needs no query to be found."""
    schema = job.load.schema
    has_query = job.expression is not None or job.tables or (schema and schema.has_queries)
    if not (has_query or not job.all_columns or job.columns or job.where is not None):
        return TablesJob(job.language, job.destination, {"": job.types}, load=job.load)
    if schema:
        from bsp.queries.loads import pinned

        return pinned(job, schema)
    return job
