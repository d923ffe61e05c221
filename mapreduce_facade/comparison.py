"""Run both models by both algorithms on the same chunks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral
from statistics import median_low
from typing import Any

from bsp import supersteps
from bsp.driver.report import Outcome, report
from bsp.driver.request import Request
from bsp.errors import Error, UsageError
from bsp.inputs.chunks import default_count
from bsp.team.team import Team
from homs.agreement import TOLERANCE, agree
from mapreduce_facade.engines import Engine
from mapreduce_facade.tree import rounds

REPEATS = 3
FROM_DISK = "MapReduce from disk"


def _race(
    request: Request, team: Team, engine: Engine, repeats: int, from_disk: bool, lead: Callable[[Any], Outcome]
) -> list[Outcome]:
    workers = engine.workers if team.size == 1 and not engine.is_spread else 1
    size = team.on_root(lambda: sum(source.size for source in request.sources()))
    request = replace(request, chunks=request.chunks or default_count(size, max(team.size, engine.workers, 2)))
    cases = list(product(("BSP", "MapReduce"), ("mating", "simplified")))
    if from_disk:
        cases.append((FROM_DISK, "mating"))

    def run(model: str, algorithm: str) -> Outcome:
        own = replace(request, algorithm=algorithm)
        if model == "BSP":
            return supersteps.run(own, team, workers)
        return lead(partial(rounds.drive, own, engine, model == FROM_DISK))

    run(*cases[0])  # or the first run alone would pay for reading the disk
    runs: dict[tuple[str, str], list[Outcome]] = {case: [] for case in cases}
    for repeat in range(repeats):
        for case in reversed(cases) if repeat % 2 else cases:
            runs[case].append(run(*case))
        if not team.on_root(lambda: _agree([each[-1] for each in runs.values()])):
            return [_median(model, each[-1:]) for (model, _), each in runs.items()]
    return [_median(model, each) for (model, _), each in runs.items()]


def _median(model: str, runs: Sequence[Outcome]) -> Outcome:
    totals = [run.measures.get("seconds", {}).get("total", 0) for run in runs]
    median = runs[totals.index(median_low(totals))]
    return replace(median, measures={"model": model, **median.measures, "totals": totals})


def run_all(request: Request, team: Team, engine: Engine, repeats: int, from_disk: bool) -> list[Outcome]:
    """Return each case's median run. Collective, and only the root's outcomes hold measures."""
    if not isinstance(repeats, Integral) or repeats < 1:
        raise UsageError(f"the number of repeats must be an integer, 1 or more, not {repeats!r}")
    team.on_root(request.refuse_pipes)
    race = partial(_race, request, team, engine, repeats, bool(from_disk))
    # Launched ranks must be free for BSP between the rounds. Other workers start once.
    return race(engine.lead) if team.size > 1 else engine.lead(lambda: race(lambda driver: driver()))


def reports_of(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    return list(map(report, outcomes))


def _agree(outcomes: Sequence[Outcome]) -> bool:
    return all(agree(outcomes[0].answer, outcome.answer, absolute=0) for outcome in outcomes)


def check_agreement(outcomes: Sequence[Outcome]) -> None:
    if not _agree(outcomes):
        raise Error(f"the answers differ by more than a relative {TOLERANCE}")
