"""Run both models by both algorithms on the same chunks, and set the results side by side."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral
from statistics import median_low
from typing import Any

from bsp import supersteps
from bsp.base.answers import spell
from bsp.base.files import whole_file
from bsp.cli.curves import NO_PLOTS
from bsp.driver.report import Outcome, byte_count, report
from bsp.driver.request import Request
from bsp.errors import Error, UsageError
from bsp.inputs.chunks import default_count
from bsp.team.team import Team
from homs.agreement import TOLERANCE, agree
from mapreduce_facade.engines import Engine
from mapreduce_facade.tree import rounds

PHASES = ("plan", "hills", "shapes", "schedule", "exchange", "contexts", "gather", "finish", "rows")
REPEATS = 3
FROM_DISK = "MapReduce from disk"


def _race(
    request: Request, team: Team, engine: Engine, repeats: int, from_disk: bool, lead: Callable[[Any], Outcome]
) -> list[Outcome]:
    workers = engine.workers if team.size == 1 and not engine.is_spread else 1
    size = team.on_root(lambda: sum(source.size for source in request.sources()))
    request = replace(request, chunks=request.chunks or default_count(size, max(team.size, workers, 2)))
    cases = [*product(("BSP", "MapReduce"), ("mating", "simplified")), *[(FROM_DISK, "mating")] * from_disk]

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


def _heading(facts: dict[str, Any]) -> str:
    return f"{facts['model']} {facts['algorithm']}"


def table(outcomes: Sequence[Outcome]) -> str:
    reports = reports_of(outcomes)
    rows = [
        ["", *map(_heading, reports)],
        ["answer", *(spell(outcome.answer).replace("\n", "; ").replace("\t", " ") for outcome in outcomes)],
        ["workers", *(str(facts["ranks"]) + f" ({facts.get('engine')})" * ("engine" in facts) for facts in reports)],
        ["chunks", *(str(facts["chunks"]) for facts in reports)],
        ["supersteps or rounds", *(str(facts.get("supersteps") or facts["rounds"]) for facts in reports)],
        ["bytes moved", *(byte_count(facts["bytes_sent"]) for facts in reports)],
    ]
    for phase in (*PHASES, "total"):
        seconds = (facts["seconds"].get(phase) for facts in reports)
        cells = ["-" if time is None else f"{time:.3f}" for time in seconds]
        rows += [[f"{phase} (s)", *cells]] if set(cells) != {"-"} else []
    spreads = (f"{min(facts['totals']):.3f} to {max(facts['totals']):.3f}" for facts in reports)
    rows.append([f"spread of {len(reports[0]['totals'])} (s)", *spreads])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def require_plotting(path: str) -> None:
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError:
        raise Error(NO_PLOTS) from None
    if os.path.splitext(path)[1][1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise Error(f"cannot tell how to draw {path}: use .png, .svg or .pdf")


def plot(outcomes: Sequence[Outcome], path: str) -> None:
    from matplotlib.figure import Figure

    reports = reports_of(outcomes)
    figure = Figure((8, 3), layout="constrained")
    axes, left = figure.subplots(), [0.0] * len(reports)
    for phase in filter(reports[0]["seconds"].__contains__, PHASES):
        seconds = [facts["seconds"].get(phase, 0) for facts in reports]
        bars = axes.barh(range(len(reports)), seconds, left=left, label=phase)
        left = [start + time for start, time in zip(left, seconds, strict=True)]
    axes.bar_label(bars, [f"{total:.3g} s" for total in left], padding=3)
    axes.set_yticks(range(len(reports)), [f"{_heading(facts)}\nworkers: {facts['ranks']}" for facts in reports])
    axes.set(xlabel="seconds", xlim=(0, 1.15 * max(left)))
    axes.set_title(
        f"{reports[0]['job']}, {byte_count(reports[0]['bytes'])}, {reports[0]['chunks']} chunks", parse_math=False
    )
    axes.invert_yaxis()
    figure.legend(loc="outside right center", frameon=False)
    with whole_file(path, is_output=True) as file:
        figure.savefig(file, format=os.path.splitext(path)[1][1:].lower(), dpi=150)
