"""A MapReduce job, and how it runs on an engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bsp.errors import Error
from homs.algebra import itself
from mapreduce_facade.engines import Engine
from mapreduce_facade.tasks import Items, Round, default_partition
from mapreduce_facade.workdir import Workdir


@dataclass(frozen=True, kw_only=True)
class Iteration:
    """Repeat a job: `advance(state, results)` gives the next state, `until(old, new)` holds."""

    start: Any
    advance: Callable[[Any, Items], Any]
    until: Callable[[Any, Any], bool]
    limit: int | None = None  # rounds after which to give up with an error


@dataclass(frozen=True, kw_only=True)
class Job:
    """`write(sorted(reduce(key, values) ...))` over the pairs that `map(read(split))` yields.

    `split(workers)` lists the splits. `combine` shrinks one split's values for a key into one.
    A key that reduces to None is left out. With an `iteration`, what `read` returned stays in
    memory, `map(data, state)` is called each round, and `write` gets the last state.
    `inputs` names the files that the job reads, so that a workdir notices when they change.
    """

    split: Callable[[int], Iterable[Any]]
    map: Callable[..., Iterable[tuple[Any, Any]]]
    reduce: Callable[[Any, list[Any]], Any]
    read: Callable[[Any], Any] = itself
    combine: Callable[[Any, list[Any]], Any] | None = None
    partition: Callable[[Any, int], int] = default_partition
    sort_key: Callable[[Any], Any] = itself
    write: Callable[[Any], Any] = itself
    iteration: Iteration | None = None
    inputs: Sequence[str] = ()


def _with_state(map: Callable[..., Any], state: Any, data: Any) -> Any:
    return map(data, state)


def _read_and_map(read: Callable[[Any], Any], map: Callable[..., Any], split: Any) -> Any:
    return map(read(split))


def drive(job: Job, engine: Engine) -> Any:
    """Run a job from the driver."""
    workdir = Workdir.open(engine.workdir, job, [*job.inputs])
    workers = workdir.remember("workers", lambda: engine.workers)  # a resumed job keeps its first cuts
    splits = list(job.split(workers))
    if workdir.folder:
        workdir = Workdir.open(workdir.folder, splits, ())
    iteration, sort_key = job.iteration, job.sort_key
    resident = engine.keep(job.read if iteration else itself, splits)

    def run_round(map: Callable[[Any], Any], number: int) -> Items:
        steps: dict[str, Any] = {"reduce": job.reduce, "combine": job.combine, "partition": job.partition}
        round = Round(map=map, partitions=workers, workdir=workdir.within(str(number)), **steps)
        return sorted(engine.run(round, [resident]), key=lambda result: sort_key(result[0]))

    if iteration is None:
        return job.write(run_round(partial(_read_and_map, job.read, job.map), 0))
    state, rounds = iteration.start, 0
    while iteration.limit is None or rounds < iteration.limit:
        old, state = state, iteration.advance(state, run_round(partial(_with_state, job.map, state), rounds))
        rounds += 1
        if iteration.until(old, state):
            return job.write(state)
    raise Error(f"the job had not settled after {rounds:,} iterations")
