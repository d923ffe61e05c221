"""The paper's two rounds, and its one-round form, over the steps of `bsp`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bsp import supersteps
from bsp.driver.report import Outcome
from bsp.driver.request import Request, prepare, until_settled
from bsp.driver.scratch import scratch_folder
from bsp.errors import Again
from bsp.inputs.chunks import Pace, cut, default_count, sizes_of
from bsp.rows.outlet import Outlet, StandardOutlet
from bsp.steps.hill import Start
from bsp.steps.schedule import Schedule
from bsp.team.team import Team
from mapreduce_facade.engines import Engine
from mapreduce_facade.tasks import Pairs, Phases, Round
from mapreduce_facade.tree.tasks import TreeTasks
from mapreduce_facade.workdir import Workdir

LARGEST_TASK = 1 << 28  # bounds what a fault costs, and what Spark must serialise at once
# Each part of a round is timed under the name of the BSP phase that does the same work.
ROUND_ONE = Phases(map="hills", shuffle="shapes", reduce="shapes", collect="shapes")
ROUND_TWO = Phases(map="schedule", shuffle="exchange", reduce="contexts", collect="gather")
ONLY_ROUND = Phases(map="hills", shuffle="gather", reduce="finish", collect="finish")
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
    return hills.settle(map=tasks.whole_hill, reduce=tasks.merge_hills, phases=ONLY_ROUND)


def drive(request: Request, engine: Engine) -> Outcome:
    """Run a request from the driver."""
    request.refuse_pipes()
    return until_settled(partial(_attempt, engine, StandardOutlet()), request, Team())


def _attempt(engine: Engine, outlet: Outlet, request: Request) -> Outcome:
    if request.pace == Pace.IN_TURN:  # which leaves nothing to map
        return supersteps.attempt(request, Team(), 1, outlet)
    with _set_up(request, engine) as tasks:
        hills, reduction = Hills(engine, tasks), tasks.reduction
        may_mate = reduction.has_contexts and request.algorithm != "simplified"
        try:
            schedule, answer = _two_rounds(hills, tasks) if may_mate else _one_round(hills, tasks)
        except Again:
            engine.forget()
            raise
        engine.meter.lap("finish")
        engine.forget()
        if reduction.goes_down:
            answer = reduction.deliver(answer, hills.visit)
            engine.meter.lap("rows")
    warnings = sorted(reduction.warnings)
    return Outcome(reduction.name, answer, tasks.chunks, schedule, hills.refolds, warnings, engine.measures())


@contextmanager
def _set_up(request: Request, engine: Engine) -> Iterator[TreeTasks]:
    sources = request.sources()
    total = sum(source.size for source in sources if not source.stream)
    count = request.chunks or max(default_count(total, engine.workers), -(-total // LARGEST_TASK))
    reduction = prepare(request.recipe, sources)
    job = reduction.identity, request.format, request.algorithm, request.chunks, request.mode
    workdir = Workdir.open(engine.workdir, job, [*request.paths, *_dtds_beside(request.paths)])
    chunks = workdir.remember("chunks", lambda: cut(sources, count, engine.workers))  # a resumed job keeps its cuts
    request.announced(chunks, engine.workers)
    with scratch_folder(reduction, engine.is_spread) as scratch:
        tasks = TreeTasks(os.urandom(8), request, chunks, engine.workers, workdir, scratch)
        tasks.adopt(reduction)
        engine.warm_up(tasks.warm_up)
        yield tasks


def _dtds_beside(paths: Sequence[str]) -> list[str]:
    """A document's entities may come from such a file."""
    folders = {os.path.dirname(path) or "." for path in paths}
    return sorted(str(path) for folder in folders for path in Path(folder).glob("*.[dD][tT][dD]"))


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

    def _results(self, results: Pairs) -> dict[Any, Any]:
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
