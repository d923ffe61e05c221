"""The paper's two rounds, and its one-round form, over the steps of `bsp`."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from bsp.chunks import cut, deal, default_count, sizes_of
from bsp.hill import Start
from bsp.mating import conclude
from bsp.plan import Outcome, Request, Schedule, prepare, sources_of
from mapreduce_facade.engines import Engine
from mapreduce_facade.tasks import Round
from mapreduce_facade.tree_tasks import Plan, TreeTasks
from mapreduce_facade.workdir import Workdir

LARGEST_TASK = 1 << 28  # bounds what a fault costs, and what Spark must serialise at once
ROUND_ONE = ("hills", "shapes", "shapes", "shapes")
ROUND_TWO = ("schedule", "exchange", "contexts", "gather")
ONLY_ROUND = ("hills", "gather", "finish", "finish")


def drive(request: Request, engine: Engine) -> Outcome:
    """Run a request from the driver."""
    tasks = _set_up(request, engine)
    hills = Hills(engine, tasks)
    if request.algorithm == "simplified" or not tasks.reduction.has_contexts:
        schedule, answer = hills.settle(tasks.whole_hill, tasks.merge_hills, ONLY_ROUND)
    else:
        schedule = hills.settle(tasks.shape, tasks.schedule, ROUND_ONE)
        middles, pieces = hills.mate(schedule)
        answer = conclude(tasks.reduction, tasks.chunks, schedule.shapes, schedule.pairs, middles, pieces)
    engine.meter.lap("finish")
    engine.forget()
    warnings = sorted(tasks.reduction.warnings | engine.warnings)
    return Outcome(tasks.reduction.name, answer, tasks.chunks, schedule, hills.refolds, warnings, engine.measures())


def _set_up(request: Request, engine: Engine) -> TreeTasks:
    sources = request.sources()
    total = sum(source.size for source in sources)
    chunks = cut(
        sources, request.chunks or max(default_count(total, engine.workers), -(-total // LARGEST_TASK)), engine.workers
    )
    reduction = prepare(request.recipe, sources_of(chunks))
    job = reduction.identity, request.format, request.algorithm, request.chunks
    workdir = Workdir.open(engine.workdir, job, request.paths, engine.warnings.add)
    chunks = workdir.remember("chunks", lambda: chunks)  # a resumed job keeps its first cuts
    tasks = TreeTasks(os.urandom(8), request, chunks, engine.workers, workdir)
    tasks.adopt(reduction)
    engine.warm_up(tasks.warm_up)
    return tasks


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
        results = self.engine.run(round, self.residents)
        self.tasks.reduction.warnings.update(*(warnings for _, (_, warnings) in results))
        return {key: result for key, (result, _) in results}

    def settle(self, map: Callable[..., Iterator[Any]], reduce: Callable[..., Any], phases: Sequence[str]) -> Any:
        """Run a round with one reducer, and again after each repair that the reducer asks for."""
        while True:
            refolds, result = self.run(map, reduce, partitions=1, phases=phases)[0]
            if not refolds:
                return result
            self.refolds.append(len(refolds))
            self.starts |= refolds
            self.residents.append(self.engine.keep(self.tasks.build, list(refolds.items())))

    def mate(self, schedule: Schedule) -> tuple[dict[int, Any], dict[int, Any]]:
        """Round two: halves keyed by pair, and each pair reduced to a piece."""
        plan = Plan.of(schedule, self.tasks.chunks, deal(sizes_of(self.tasks.chunks), self.engine.workers))
        map, reduce = partial(self.tasks.halves, plan), partial(self.tasks.collapse, plan)
        results = self.run(map, reduce, partition=plan.partition, partitions=self.engine.workers, phases=ROUND_TWO)
        middles, pieces = (
            {number: value for (kind, number), value in results.items() if kind == wanted}
            for wanted in ("middle", "pair")
        )
        return middles, pieces
