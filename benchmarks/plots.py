"""The figures."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def _axes(title: str, height: float = 3.8) -> Any:
    axes = Figure((7.5, height), layout="constrained").subplots()
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def beside_peers(races: dict[str, dict[str, Any]], path: Path) -> None:
    axes = _axes("Whole process, beside the fastest peer", 4.8)
    places = np.arange(len(races))
    sides = (
        ("by_user", "user time for each core", -0.2, "C0"),
        ("on_equal", "wall time on equal cores", 0.2, "lightsteelblue"),
    )
    for side, label, shift, colour in sides:
        ratios = [race[side] for race in races.values()]
        axes.bar_label(axes.barh(places + shift, ratios, 0.4, color=colour, label=label), fmt="%.1f", padding=3)
    axes.axvline(1, color="grey", linestyle=":")
    axes.set_yticks(places, [f"{work}\nbeside {race['rival'].replace('`', '')}" for work, race in races.items()])
    axes.invert_yaxis()
    axes.set_xlabel("times as fast as the peer; left of the dotted line, we lose")
    axes.legend(frameon=False)
    axes.figure.savefig(path, dpi=120)


def speed_ups(speed_ups: dict[str, dict[str, float]], ranks: int, path: Path) -> None:
    axes = _axes(f"Measured speed-up on {ranks} ranks")
    cases = list(next(iter(speed_ups.values())))
    for index, case in enumerate(cases):
        places = np.arange(len(speed_ups)) + (index - (len(cases) - 1) / 2) / (len(cases) + 1)
        axes.bar(places, [by_case[case] for by_case in speed_ups.values()], 1 / (len(cases) + 1), label=case)
    axes.axhline(ranks, color="grey", linestyle=":")
    axes.set_xticks(range(len(speed_ups)), list(speed_ups))
    axes.set_ylabel("time on one rank / time on all")
    axes.figure.legend(loc="outside right center", frameon=False)
    axes.figure.savefig(path, dpi=120)
