"""The functions that scripts and notebooks call. Each is collective, as those of `bsp` are."""

import warnings
from collections.abc import Callable
from typing import Any

import bsp.api
from bsp.jobs import HomJob
from bsp.plan import Inputs, Outcome, Request, paths_of
from bsp.team import Team, joined
from homs import Homomorphism
from mapreduce_facade import comparison, job, tree
from mapreduce_facade.engines import engine_for
from mapreduce_facade.job import Iteration, Job
from mapreduce_facade.text import text_splits

__all__ = ["Iteration", "Job", "compare_models", "jsonpath", "per_node", "reduce", "run_job", "text_splits", "xpath"]


def run_job(
    description: Job,
    /,
    *,
    engine: str | None = None,
    workers: int | None = None,
    master: str | None = None,
    workdir: Any = None,
    comm: Any = None,
) -> Any:
    """Run a `Job`, and return what its writer returns."""
    with joined(comm) as team:
        chosen = engine_for(team, engine, workers, master, workdir)
        result = chosen.lead(lambda: job.drive(description, chosen))
    for message in chosen.warnings:
        warnings.warn(message, stacklevel=2)
    return result


def _as_rounds(function: Callable[..., Any]) -> Callable[..., Any]:
    def in_rounds(
        *arguments: Any,
        engine: str | None = None,
        workers: int | None = None,
        master: str | None = None,
        workdir: Any = None,
        comm: Any = None,
        **options: Any,
    ) -> Any:
        def run(request: Request, team: Team) -> Outcome:
            chosen = engine_for(team, engine, workers, master, workdir)
            return chosen.lead(lambda: tree.drive(request, chosen))

        return function(*arguments, comm=bsp.api.Driver(run, comm), **options)

    in_rounds.__name__ = in_rounds.__qualname__ = function.__name__
    in_rounds.__doc__ = f"Run `bsp.{function.__name__}` as map/reduce rounds. It takes the options of `run_job` too."
    return in_rounds


reduce = _as_rounds(bsp.api.reduce)
per_node = _as_rounds(bsp.api.per_node)
jsonpath = _as_rounds(bsp.api.jsonpath)
xpath = _as_rounds(bsp.api.xpath)


def compare_models(
    hom: Homomorphism | str,
    inputs: Inputs,
    *,
    value: str | None = None,
    format: str | None = None,
    chunks: int | None = None,
    engine: str | None = None,
    workers: int | None = None,
    master: str | None = None,
    comm: Any = None,
) -> list[dict[str, Any]]:
    """Return the reports of BSP and MapReduce by both algorithms, or raise if their answers differ."""
    request = Request(HomJob(hom, value), paths_of(inputs), format, chunks=chunks)
    with joined(comm) as team:
        outcomes = comparison.run_all(request, team, engine_for(team, engine, workers, master))
        comparison.check_agreement(outcomes)
        return team.on_root(lambda: comparison.reports_of(outcomes))
