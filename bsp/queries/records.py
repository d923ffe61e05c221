"""A job with no query that tests or reads its records needs their query first.

It has that from the names of JSON Lines, or from a pass that counts the paths. A pipe cannot be read twice, and a limit
should not be, so there the head gives a guess, which a count beside the job then checks.
"""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from bsp.errors import Error, UsageError
from bsp.formats.registry import QUERIED
from bsp.inputs.sources import Source
from bsp.queries.question import Question
from bsp.shred.census import Census, survey_of_head, witness
from bsp.shred.load import Load
from bsp.shred.records import Collection
from bsp.shred.schema import format_of
from bsp.shred.schema_file import spelled_steps
from bsp.shred.survey import Survey
from bsp.shred.whole import left_out, misplaced, records_note
from bsp.steps.job import Course, Pass
from bsp.steps.reduction import Reduction

Q = TypeVar("Q", bound=Question)
GUESSING_HEAD, LINES_HEAD = 1 << 23, 1 << 20


class Records(NamedTuple):
    format: str
    tables: dict[str, Collection]  # theirs is first
    is_guess: bool = False


class OtherRecords(Error):
    """Its argument is the true records, which are not those that were guessed."""


def _no_one_query(main: Collection) -> str:
    items, lone = (shlex.quote(spelled_steps(way, False)) for way in (main.way, main.way[:-1]))
    return f"the records are both items of arrays and lone values; choose with --jsonpath {items} or --jsonpath {lone}"


def _of_survey(load: Load, survey: Survey, has_read_all: bool) -> Records:
    return Records(survey.graft.format, survey.tables(load.schema)[1], not has_read_all)


def _in_head(load: Load, sources: Sequence[Source], format: str, size: int) -> Records:
    survey, has_read_all = survey_of_head(sources, format, size)
    return _of_survey(load, survey, has_read_all or (len(sources) == 1 and all(survey.lines)))


def _census(format: str, question: Question, sources: Sequence[Source]) -> Census:
    census = Census(format, partial(_of_survey, question.load))
    census.identity, census.needs_scratch = ("the records", repr(question.load)), question.has_scratch
    return census


def find_records(question: Question, course: Course) -> Records:
    sources = course.sources
    if question.prunes and not question.language and sources[0].format in ("newick", "nexus"):
        raise UsageError("pruning a tree needs its leaves; name them with --tips")
    format = format_of(sources, "a table without a query", question.language)
    if format == "json" and not question.load.schema and all(source.is_lines for source in sources):
        return Records(format, {"records": Collection.of("$", (), [])})
    if question.destination.limit is not None or not all(source.is_rereadable for source in sources):
        return course.look(partial(_in_head, question.load, sources, format, GUESSING_HEAD))
    if format == "json" and len(sources) == 1:
        records = course.look(partial(_in_head, question.load, sources, format, LINES_HEAD))
        if not records.is_guess:
            return records
    return course.run(Pass("find the records", partial(_census, format, question)))


def _left_out(question: Question, records: Records, paths: Sequence[str]) -> str:
    if not records.is_guess and (warning := misplaced(records.tables, question.load.schema)):
        return warning
    wants_all = question.all_columns and question.where is None and question.destination.limit is None
    return left_out(records.tables, paths) if wants_all and not records.is_guess else ""


def with_records(question: Q, records: Records, course: Course) -> Q:
    name, main = next(iter(records.tables.items()))
    if main.query is None:
        raise Error(_no_one_query(main))
    note = records_note(main) + ", as far as the head of the input shows" * records.is_guess
    if not question.load.schema:
        course.note(note)
    course.explain(f"{note[0].upper()}{note[1:]}.")
    return replace(
        question,
        language=next(language for language, format in QUERIED.items() if format == records.format),
        expression=main.query if records.is_guess else main.quick_query or main.query,
        has_keys=main.are_members and not question.load.schema,
        is_guessed=records.is_guess,
        keeps_rest=question.prunes and main.query != "$",  # which has no rest
        name=name,
        left_out=_left_out(question, records, course.paths),
    )


def check_beside(reduction: Reduction, question: Question) -> None:
    def check(survey: Survey) -> None:
        records = _of_survey(question.load, survey, True)
        main, outlet = next(iter(records.tables.values())), reduction.outlet
        if main.query == question.expression and (main.are_members == question.has_keys or question.load.schema):
            reduction.warnings.update(filter(None, [_left_out(question, records, reduction.occasion.paths)]))
        elif all(source.is_rereadable for source in survey.sources) and not (outlet and outlet.tally.rows):
            raise OtherRecords(records)
        else:
            wrong = f"the records are {main.query}, and not {question.expression} as the head of the input suggested"
            raise Error(f"{wrong}; add --{question.language} {main.query!r}" if main.query else _no_one_query(main))

    witness(reduction, QUERIED[question.language], check)
