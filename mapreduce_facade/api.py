"""The functions that scripts and notebooks call. Each is collective, as those of `bsp` are."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Signature, signature, unwrap
from typing import Any

import bsp.api
from bsp.base.turns import Crowded, running
from bsp.driver.report import Outcome
from bsp.driver.request import Inputs, Request, paths_of
from bsp.native.cache import noting
from bsp.team.launch import joined
from bsp.team.team import Team
from bsp.trees.extras import extras_of
from bsp.trees.jobs import HomJob
from homs import Homomorphism
from mapreduce_facade import apps, comparison, job
from mapreduce_facade.engines import Engine, engine_for
from mapreduce_facade.job import Job
from mapreduce_facade.tree import rounds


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
    return _lead(partial(job.drive, description), comm, engine, workers, master, workdir)


def run_app(
    name: str,
    inputs: Inputs,
    *,
    engine: str | None = None,
    workers: int | None = None,
    master: str | None = None,
    workdir: Any = None,
    comm: Any = None,
    **options: Any,
) -> Any:
    """Run a classic job, and return its matrix or its list of keys and values. `options` are its own flags."""
    arguments = apps.parse(name, paths_of(inputs), options)
    return _lead(partial(apps.compute, arguments), comm, engine, workers, master, workdir)


def _lead(driver: Callable[[Engine], Any], comm: Any, *engine_options: Any) -> Any:
    with running(), joined(comm) as team:
        return _on_engine(driver, engine_for(team, *engine_options))


def _on_engine(driver: Callable[[Engine], Any], engine: Engine) -> Any:
    try:
        return engine.lead(partial(driver, engine))
    except Crowded:  # tasks can be repeated, and an engine of one rank forks nothing
        unforked = engine_for(engine.team, "mpi", workdir=engine.workdir)
        return unforked.lead(partial(driver, unforked))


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
            return _on_engine(partial(rounds.drive, request), engine_for(team, engine, workers, master, workdir))

        if options.get("stream"):
            raise bsp.UsageError("a round ends before its rows can be read, so a stream needs the functions of bsp")
        signature(function).bind(*arguments, **options)
        with running():
            call = unwrap(function)(*arguments, comm=comm, **options)
        return call.run(run)

    shared, own = signature(function).parameters, signature(in_rounds).parameters.values()
    added = [option for option in own if option.kind is option.KEYWORD_ONLY and option.name not in shared]
    in_rounds.__signature__ = Signature([*shared.values(), *added])  # type: ignore[attr-defined]
    in_rounds.__name__ = in_rounds.__qualname__ = function.__name__
    in_rounds.__doc__ = f"Run `bsp.{function.__name__}` as map/reduce rounds. It takes the options of `run_job` too."
    return in_rounds


reduce = _as_rounds(bsp.api.reduce)
per_node = _as_rounds(bsp.api.per_node)
rewrite = _as_rounds(bsp.api.rewrite)
jsonpath = _as_rounds(bsp.api.jsonpath)
xpath = _as_rounds(bsp.api.xpath)
schema = _as_rounds(bsp.api.schema)
tables = _as_rounds(bsp.api.tables)


def compare_models(
    hom: Homomorphism | str,
    inputs: Inputs,
    *,
    value: str | None = None,
    data: Any = None,
    tips: Any = None,
    burnin: float = 0,
    edges: str | Sequence[str] | None = None,
    check: bool = True,
    format: str | None = None,
    chunks: int | None = None,
    repeats: int = comparison.REPEATS,
    from_disk: bool = False,
    engine: str | None = None,
    workers: int | None = None,
    master: str | None = None,
    comm: Any = None,
) -> list[dict[str, Any]]:
    """Return the reports of BSP and MapReduce by both algorithms, or raise if their answers differ."""
    request = Request(
        HomJob(hom, value, check, extras=extras_of(data, tips, burnin), edges=edges),
        paths_of(inputs),
        format,
        chunks=chunks,
    )
    with running(), joined(comm) as team, noting(team.rank == 0):
        outcomes = comparison.run_all(request, team, engine_for(team, engine, workers, master), repeats, from_disk)
        team.on_root(lambda: comparison.check_agreement(outcomes))
        return team.on_root(lambda: comparison.reports_of(outcomes))
