"""A job with no query that tests or reads its records needs their query first.

It has that from the names of JSON Lines, or from a pass that counts the paths. A pipe cannot be read twice, and a limit
should not be, so there the head gives a guess, which a count beside the job then checks.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from bsp.errors import Again, Error
from bsp.inputs.sources import Source
from bsp.jobs.schema import format_of
from bsp.jobs.selection import FORMATS
from bsp.shred.census import Census, witness
from bsp.shred.records import Collection
from bsp.shred.survey import Survey
from bsp.shred.whole import left_out, records_note
from bsp.steps.reduction import Reduction

GUESSING_HEAD, LINES_HEAD = 1 << 23, 1 << 20
NO_ONE_QUERY = "the records are both items of arrays and lone objects; choose with --jsonpath '$[*]' or --jsonpath '$'"


def _learned(job: Any, tables: Mapping[str, Collection], paths: Sequence[str], is_guessed: bool) -> dict[str, Any]:
    name, main = next(iter(tables.items()))
    if main.query is None:
        raise Error(NO_ONE_QUERY)
    destination = job.destination
    wants_all = job.all_columns and job.where is None and destination.limit is None
    return {
        "expression": main.query,
        "has_keys": main.are_members,
        "is_guessed": is_guessed,
        "destination": destination.of_table(name),
        "left_out": left_out(tables, paths) * (wants_all and not is_guessed),
        "has_looked": False,
        "notice": records_note(main) + ", as far as the head of the input shows" * is_guessed,
    }


def first_look(job: Any, sources: Sequence[Source]) -> dict[str, Any]:
    """Return the job's language, and its records or how much to read to find them."""
    format = FORMATS.get(job.language) or format_of(sources, "a table without a query")
    learned = {"language": next(language for language, its_format in FORMATS.items() if its_format == format)}
    if format == "json" and all(source.is_lines for source in sources):
        return learned | _learned(job, {"records": Collection.of("$", (), [])}, (), False)
    if job.destination.limit is not None or not all(source.is_rereadable for source in sources):
        return learned | {"head": GUESSING_HEAD}
    return learned | {"head": LINES_HEAD if format == "json" and len(sources) == 1 else None}


def finding_records(job: Any, sources: Sequence[Source]) -> Reduction:
    def use(survey: Survey, has_read_all: bool) -> NoReturn:
        is_sure = has_read_all or (len(sources) == 1 and all(survey.lines))
        if not is_sure and job.head == LINES_HEAD:
            raise Again({"head": None})
        raise Again(_learned(job, survey.tables()[1], census.occasion.paths, not is_sure))

    census = Census(FORMATS[job.language], use)
    census.pace, census.sample, census.is_peek = job.pace, job.head, job.head is not None
    return census


def _check_guess(job: Any, reduction: Reduction, survey: Survey) -> None:
    learned = _learned(job, survey.tables()[1], reduction.occasion.paths, False)
    if learned["expression"] == job.expression and learned["has_keys"] == job.has_keys:
        reduction.warnings.update(filter(None, [learned["left_out"]]))
    elif all(source.is_rereadable for source in survey.sources) and not (
        reduction.outlet and reduction.outlet.tally.rows
    ):
        raise Again(learned | {"kinds": {}, "is_surveyed": False, "floor": 0})
    else:
        raise Error(
            f"the records are {learned['expression']}, and not {job.expression} as the head of the input suggested; "
            f"add --{job.language} {learned['expression']!r}"
        )


def checking_guess(job: Any, reduction: Reduction) -> None:
    witness(reduction, FORMATS[job.language], partial(_check_guess, job, reduction))
