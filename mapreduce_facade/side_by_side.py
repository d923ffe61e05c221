"""The outcomes of a comparison as a table, and as a plot."""

import os
from collections.abc import Sequence
from typing import Any

from bsp.base.answers import spell
from bsp.base.files import whole_file
from bsp.cli.curves import NO_PLOTS
from bsp.driver.report import Outcome, byte_count
from bsp.errors import Error
from mapreduce_facade.comparison import reports_of

PHASES = ("plan", "hills", "shapes", "schedule", "exchange", "contexts", "gather", "finish", "rows")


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
