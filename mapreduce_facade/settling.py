"""The first reading of a DataFrame's input. It settles the cuts and the types, so that each task can read alone."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from bsp.base.turns import running
from bsp.driver.request import Request, mode_of
from bsp.driver.workers import STREAM_COST
from bsp.native.cache import noting
from bsp.outputs.destination import Destination
from bsp.queries.deferred import DeferredJob, Settled, Stretch
from bsp.queries.loads import pinned
from bsp.queries.selection import columns_of, language_of, sets_of, texts_of, types_of
from bsp.shred.load import Load
from bsp.team.team import Team
from mapreduce_facade.engines import engine_for
from mapreduce_facade.frame_types import spark_schema
from mapreduce_facade.tree import rounds

# As for Spark's own readers: the bytes of a task, and those that are as much work as to open a file.
PARTITION, OPENING = 1 << 27, 1 << 22


class Frame(NamedTuple):
    """All that a task needs, beside its stretches of the input."""

    settled: Settled
    schema: Any

    def batches(self, stretches: Sequence[Stretch]) -> Iterator[Any]:
        return (batch.cast(self.schema) for stretch in stretches for batch in self.settled.batches(stretch))


def _work(stretch: Stretch) -> int:
    chunk = stretch.chunk
    return OPENING + (chunk.end - chunk.begin) * (STREAM_COST if chunk.source.stream and not chunk.part else 1)


def _partitions(stretches: Sequence[Stretch], least: int) -> list[Sequence[Stretch]]:
    """A task costs Spark a tenth of a second, so neighbours share one."""
    works = list(map(_work, stretches))
    total = sum(works)
    count = least * max(round(total / PARTITION / least), 1)
    tasks = ((2 * end - work) * count // (2 * total) for end, work in zip(accumulate(works), works, strict=True))
    return [[each for _, each in group] for _, group in groupby(zip(tasks, stretches, strict=True), itemgetter(0))]


def settle(
    paths: Sequence[str],
    *,
    query: str | None = None,
    columns: Any = None,
    all_columns: bool = False,
    types: Any = None,
    where: str | None = None,
    sets: Any = None,
    namespaces: Any = None,
    use_schema: str | None = None,
    format: str | None = None,
    lenient: bool = False,
    strict: bool = False,
    chunks: int | None = None,
) -> tuple[Frame, list[Sequence[Stretch]], list[str]]:
    """Read the input on this host's cores. Return the frame, the stretches of each task, and the warnings."""
    load = Load.of(use_schema)
    job = DeferredJob(
        "" if query is None else language_of(query),
        query,
        columns_of(columns),
        namespaces=texts_of("namespaces", namespaces),
        destination=Destination(kind="arrow"),
        all_columns=all_columns or ((query is None or bool(load)) and not columns),
        types=types_of(types),
        where=where,
        sets=sets_of(sets),
        load=load,
    )
    job, mode = pinned(job, load.schema) if load.schema else job, mode_of(lenient, strict)
    request = Request(job, tuple(paths), format, chunks=chunks, mode=mode, format_if_empty=load.format)
    engine = engine_for(Team(), "local")
    engine.is_spread, engine.largest_task = True, PARTITION  # its chunks are for a cluster
    with running(), noting(True):
        outcome = engine.lead(partial(rounds.drive, request, engine))
    settled: Settled = outcome.answer
    stretches = list(settled.stretches(outcome.chunks, outcome.schedule.shapes))
    frame = Frame(settled, spark_schema(settled.schema(outcome.chunks[0].source)))
    return frame, _partitions(stretches, chunks or engine.workers), outcome.warnings
