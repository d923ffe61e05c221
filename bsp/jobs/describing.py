"""The passes that find a job's records and their fields. Each ends by beginning the job again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from bsp.errors import Again
from bsp.inputs.sources import Source
from bsp.jobs.selection import FORMATS
from bsp.query.all_columns import Found, all_columns
from bsp.query.records.passes import Describing
from bsp.query.records.reduction import Setting
from bsp.query.records.walk import UTMOST
from bsp.steps.reduction import Reduction
from bsp.summary.listing import type_of
from bsp.summary.paths import Graft, Path
from bsp.summary.records import find_records
from bsp.summary.reduction import Summary
from homs.query.form import HERE, Column, Kind

LARGEST_SAMPLE = 1 << 27
PLAIN_RECORDS = ("$", "$[*]")  # which the head of a JSON file shows as well as all of it


def _with_keys(found: Found, has_keys: bool) -> Found:
    return found._replace(columns={"#key": Column("name", HERE)} | found.columns) if has_keys else found


def _finding_records(job: Any, format: str, is_rereadable: bool) -> Summary:
    def use(graft: Graft, has_read_all: bool) -> NoReturn:
        _, expression, records, has_keys, are_documents = find_records(graft.top, format)
        sample = None if has_read_all else job.sample
        if (
            sample
            and is_rereadable
            and job.destination.limit is None
            and (are_documents or expression not in PLAIN_RECORDS)
        ):
            raise Again({"sample": None})
        if sample and is_rereadable and are_documents and sample < LARGEST_SAMPLE:
            raise Again({"sample": 8 * sample})
        changes = {"expression": expression, "sample": sample, "has_keys": has_keys}
        changes["notice"] = f"the records are {expression}" + ", as far as the head of the input shows" * (
            bool(sample) and expression != "$"
        )
        # A filter may leave out fields, and a wide record was taken for a map.
        if job.all_columns and not (job.where or graft.lost or any(_is_opaque(record, format) for record in records)):
            changes["found"] = {"": _with_keys(all_columns(records, format, bool(sample)), has_keys)}
        raise Again(changes)

    return Summary(format, job.pace, use)


def _is_opaque(record: Path, format: str) -> bool:
    return bool(record.below) or type_of(record, format) == "map"


def _finding_fields(job: Any, format: str, is_rereadable: bool) -> Reduction:
    # The head of a pipe may hold no record that passes the filter.
    selections = {name: each if is_rereadable else replace(each, where=None) for name, each in job.selections.items()}
    queries = {
        name: replace(each, columns={}).query(job.language) for name, each in selections.items() if each.all_columns
    }
    plain = {name for name, query in queries.items() if format == "xml" and Kind.ELEMENT not in query.selected_kinds}

    def use(grafts: Mapping[str, Graft], has_read_all: bool) -> NoReturn:
        found = {name: Found({"value": Column("string", HERE)}, None) for name in plain}
        for name, graft in grafts.items():
            if name not in plain:
                records = [path for _, path in graft.top.in_order()]
                found[name] = _with_keys(all_columns(records, format, not has_read_all), job.has_keys)
        raise Again({"found": found, "sample": None if has_read_all else job.sample})

    described = {name: replace(query, selects=()) if name in plain else query for name, query in queries.items()}
    reduction = Describing(Setting(described, format, job.namespaces, job.sets, UTMOST), use)
    reduction.pace = job.pace
    return reduction


def describing(job: Any, sources: Sequence[Source]) -> Reduction:
    format, is_rereadable = FORMATS[job.language], all(source.is_rereadable for source in sources)
    find = _finding_records if job.expression is None and not job.tables else _finding_fields
    reduction: Reduction = find(job, format, is_rereadable)
    reduction.sample, reduction.is_peek = job.sample, job.sample is not None
    return reduction
