"""The paper's two rounds, and its one-round form, over the steps of `bsp`."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bsp import supersteps
from bsp.driver.passes import Passes, prepare
from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.driver.scratch import scratch_folder
from bsp.driver.screening import screened, with_skipped
from bsp.errors import Misguessed
from bsp.inputs.archives import file_under
from bsp.inputs.chunks import ENTERED, Chunk, Pace, chunks_of, cut, default_count, sizes_of, threads_for
from bsp.inputs.entries import measure
from bsp.inputs.parts import Range, entered_waves
from bsp.inputs.sources import Source, forget_open_inputs, open_source
from bsp.outputs.outlet import Outlet, StandardOutlet
from bsp.steps.hill import Start, stream_head
from bsp.steps.reduction import Occasion, Reduction
from bsp.steps.schedule import Schedule
from bsp.team.team import Team
from mapreduce_facade.engines import Engine
from mapreduce_facade.tasks import Items, Phases, Round
from mapreduce_facade.tree.tasks import TreeTasks
from mapreduce_facade.workdir import Workdir

# Each part of a round is timed under the name of the BSP phase that does the same work.
ROUND_ONE = Phases(map="hills", shuffle="shapes", reduce="shapes", collect="shapes")
ROUND_TWO = Phases(map="schedule", shuffle="exchange", reduce="contexts", collect="gather")
ONLY_ROUND = Phases(map="hills", shuffle="gather", reduce="finish", collect="finish")
MEASURING = Phases(map="hills", shuffle="hills", reduce="hills", collect="hills")
DTD_PARTS = (".dtd", ".ent", ".mod")
WAY_DOWN = Phases(map="rows", shuffle="rows", reduce="rows", collect="rows")


def _two_rounds(hills: "Hills", tasks: TreeTasks) -> tuple[Schedule, Any]:
    schedule = hills.settle(map=tasks.shape, reduce=tasks.schedule, phases=ROUND_ONE)
    routes = tasks.routes(schedule)
    pieces = hills.run(
        map=partial(tasks.halves, routes),
        reduce=partial(tasks.collapse, routes),
        partition=routes.partition,
        partitions=tasks.workers,
        phases=ROUND_TWO,
    )
    return schedule, tasks.conclude(schedule, pieces)


def _one_round(hills: "Hills", tasks: TreeTasks) -> tuple[Schedule, Any]:
    schedule, result = hills.settle(map=tasks.whole_hill, reduce=tasks.merge_hills, phases=ONLY_ROUND)
    return schedule, tasks.conclude(schedule, result) if tasks.reduction.goes_down else result


def drive(request: Request, engine: Engine, from_disk: bool = False) -> Outcome:
    """Run a request from the driver."""
    request.refuse_pipes()
    try:
        request = screened(request, Team(), 1)
        passes = Passes(request, Team(), partial(_make_pass, engine, StandardOutlet(), from_disk))
        return with_skipped(passes.outcome(engine.is_spread), request)
    finally:
        forget_open_inputs()


def _make_pass(engine: Engine, outlet: Outlet, from_disk: bool, request: Request) -> Outcome:
    if request.pace == Pace.IN_TURN:  # which leaves nothing to map
        with engine.meter.lent(team := Team()):
            return supersteps.make_pass(team, 1, outlet, engine.meter, request)
    with _set_up(request, engine, from_disk) as tasks:
        hills, reduction = Hills(engine, tasks), tasks.reduction
        may_mate = reduction.has_contexts and request.algorithm != "simplified"
        try:
            schedule, answer = _two_rounds(hills, tasks) if may_mate else _one_round(hills, tasks)
        except Misguessed:
            engine.forget()
            raise
        engine.meter.lap("finish")
        engine.forget()
        if reduction.goes_down:
            answer = reduction.deliver(answer, hills.visit)
            engine.meter.lap("rows")
    warnings = sorted(reduction.telling(reduction.warnings))
    return Outcome(reduction.name, answer, tasks.chunks, schedule, hills.refolds, warnings, engine.measures())


@contextmanager
def _set_up(request: Request, engine: Engine, from_disk: bool) -> Iterator[TreeTasks]:
    sources = request.sources()
    total = sum(source.size for source in sources if not source.stream)
    count = request.chunks or max(default_count(total, engine.workers), -(-total // engine.largest_task))
    reduction = prepare(request.recipe, sources)
    reduction.occasion = Occasion(engine.workers, request.paths, request.note, request.algorithm)
    job = reduction.identity, request.format, request.algorithm, request.chunks, request.mode
    workdir = Workdir.open(engine.workdir, job, _stamped(sources) if engine.workdir else ())
    # A resumed job keeps its cuts.
    chunks = workdir.remember("chunks", lambda: _split(cut(sources, count, engine.workers), request, reduction, engine))
    chunks = list(_restaged(chunks, sources))
    request.announced(chunks, engine.workers)
    reduction.needs_scratch |= from_disk
    with scratch_folder(reduction, engine.is_spread) as scratch:
        tasks = TreeTasks(os.urandom(8), request, chunks, engine.workers, workdir, scratch, from_disk)
        tasks.adopt(reduction)
        engine.warm_up(tasks.warm_up)
        yield tasks


def _restaged(chunks: Sequence[Chunk], sources: Sequence[Source]) -> Iterator[Chunk]:
    """A resumed job has staged its tables again, in another folder."""
    staged = {os.path.basename(source.table): source for source in sources if source.table}
    for chunk in chunks:
        yield chunk._replace(source=staged[os.path.basename(chunk.source.table)]) if chunk.source.table else chunk


def _digests(folder: str) -> Iterator[str]:
    for path in sorted(Path(folder).iterdir()):
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


def _stamped(sources: Sequence[Source]) -> list[Any]:
    """Return the files whose change would change the answer, and the versions of the rest. Entities come from DTDs."""
    tables = [(source.path, *_digests(source.table)) for source in sources if source.table]
    sources = [source for source in sources if not source.table]
    files = list(dict.fromkeys(filter(None, (file_under(source.place) for source in sources))))
    folders = {os.path.dirname(path) or "." for path in files}
    dtds = (str(path) for folder in folders for path in Path(folder).iterdir() if path.suffix.lower() in DTD_PARTS)
    others = ((each.path, repr(each.place)) for each in sources if not file_under(each.place))
    return [*files, *sorted(dtds), *others, *tables]


def _split(planned: list[Chunk], request: Request, reduction: Reduction, engine: Engine) -> list[Chunk]:
    """Measure a compressed file's ranges in a round of their own.

    That decodes it twice, which one host's threads would beat. No task can deal a stream to the others.
    """

    def parts_of(whole: Chunk) -> Iterator[Chunk]:
        def measure_all(ranges: list[Range]) -> list[Any]:
            round = Round(
                map=partial(_measure, whole.source), reduce=lambda _, one: one[0], partitions=1, phases=MEASURING
            )
            found = dict(engine.run(round, [engine.keep(tuple, list(enumerate(ranges)))]))
            return [found.get(index) for index in range(len(ranges))]

        with open_source(whole.source) as opened:
            head = stream_head(reduction, opened)
        width = request.chunks or 4 * engine.workers
        for wave in entered_waves(whole.source, head, width, request.chunks, reduction.warnings, measure_all):
            yield from chunks_of(whole, wave)

    chunks: list[Chunk] = []
    for whole in planned:
        if whole.way == ENTERED and (request.chunks or engine.is_spread):
            chunks += parts_of(whole)
        else:
            threads = threads_for([each.source for each in planned[:2]], 1)
            chunks.append(whole._replace(way="", source=whole.source._replace(threads=threads)) if whole.way else whole)
    return [chunk._replace(number=number) for number, chunk in enumerate(chunks)]


def _measure(source: Source, task: tuple[int, Range]) -> Iterator[tuple[int, Any]]:
    yield task[0], measure(source, *task[1])[0]


class Hills:
    """The hills, which stay where they were built. A worker that has lost one builds it again."""

    def __init__(self, engine: Engine, tasks: TreeTasks) -> None:
        self.engine, self.tasks = engine, tasks
        self.residents = [
            engine.keep(tasks.build, [(chunk.number, None) for chunk in tasks.chunks], sizes_of(tasks.chunks))
        ]
        self.starts: dict[int, Start] = {}
        self.refolds: list[int] = []

    def run(self, map: Callable[..., Iterator[Any]], reduce: Callable[..., Any], **options: Any) -> dict[Any, Any]:
        """Run a round whose reducer returns a result and its warnings."""
        round = Round(map=partial(self.tasks.if_current, self.starts, map), reduce=reduce, **options)
        return self._results(self.engine.run(round, self.residents))

    def _results(self, results: Items) -> dict[Any, Any]:
        self.tasks.reduction.warnings.update(*(warnings for _, (_, warnings) in results))
        return {key: result for key, (result, _) in results}

    def settle(self, map: Callable[..., Iterator[Any]], reduce: Callable[..., Any], phases: Phases) -> Any:
        """Run a round with one reducer, and again after each repair that the reducer asks for."""
        while True:
            refolds, result = self.run(map, reduce, partitions=1, phases=phases)[0]
            if not refolds:
                return result
            self.refolds.append(len(refolds))
            self.starts |= refolds
            self.residents.append(self.engine.keep(self.tasks.build, list(refolds.items())))

    def visit(self, method: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        """A round of the way back down, whose tasks need only the scratch files."""
        resident = self.engine.keep(tuple, list(enumerate(arguments)))
        round = Round(
            map=partial(self.tasks.visit, method), reduce=lambda _, one: one[0], partitions=1, phases=WAY_DOWN
        )
        results = self._results(self.engine.run(round, [resident]))
        return [results[index] for index in range(len(arguments))]
