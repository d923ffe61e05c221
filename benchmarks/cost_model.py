"""The BSP cost model, fed with what does not depend on cores: each rank's CPU time and bytes.

A superstep costs w + g h + l: the most work of any rank, the most bytes to or from any rank,
and a barrier. Each w and h is fitted, with no negative term, to what it follows in the code: a
rank's share of the input and of the chunks, or else the number of chunks.
"""

from collections.abc import Sequence
from math import ceil, log2
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from bsp.inputs.chunks import default_count

SECONDS_PER_BYTE = 1 / 1.25e9  # g: 10 Gbit/s Ethernet
SECONDS_PER_HOP = 1e-3  # l is this for each level of a binary tree; a waiting rank naps for as long
HEADINGS = ("w1 (s)", "w2 (s)", "w3 (s)", "Finish (s)", "h1 (B)", "h2 (B)", "h3 (B)")


class Costs(NamedTuple):
    work: list[float]
    traffic: list[float]

    def cells(self) -> list[str]:
        return [*(f"{seconds:.3f}" for seconds in self.work), *(f"{count:,.0f}" for count in self.traffic)]


def costs(report: dict[str, Any]) -> Costs:
    ranks = report["per_rank"]
    work = [max(rank["cpu_seconds"][phase] for rank in ranks) for phase in ("hills", "schedule", "contexts")]
    sent = {phase: [rank["bytes_sent"][phase] for rank in ranks] for phase in ("shapes", "exchange", "gather")}
    # The root's CPU time alone counts for the finish: the others only poll. It receives the whole gather.
    return Costs(
        [*work, ranks[0]["cpu_seconds"]["finish"]], [max(sent["shapes"]), max(sent["exchange"]), sum(sent["gather"])]
    )


def _fitted(terms: Sequence[Sequence[float]], measured: Sequence[float]) -> np.ndarray:
    # Relative errors, or the largest measurements would decide everything.
    return nnls(np.array(terms) / np.maximum(measured, 1e-6)[:, None], np.ones(len(measured)))[0]


def _terms(size: int, ranks: int) -> tuple[list[list[float]], list[list[float]]]:
    """Return what each w and each h may grow with."""
    chunks = default_count(size, ranks)
    own, whole = [1 / ranks, chunks / ranks, 1], [float(chunks), 1]
    return [own, [*whole, 1 / ranks], own, whole], [whole, own, whole]


class Model(NamedTuple):
    size: int
    work: list[np.ndarray]
    traffic: list[np.ndarray]

    @classmethod
    def fit(cls, reports: Sequence[dict[str, Any]]) -> "Model":
        size = reports[0]["bytes"]
        terms, measured = [_terms(size, report["ranks"]) for report in reports], list(map(costs, reports))
        work, traffic = (
            [
                _fitted([each[kind][index] for each in terms], [each[kind][index] for each in measured])
                for index in range(count)
            ]
            for kind, count in enumerate((4, 3))
        )
        return cls(size, work, traffic)

    def seconds(self, ranks: int) -> float:
        work, traffic = (sum(map(np.dot, *pair)) for pair in zip(self[1:], _terms(self.size, ranks), strict=True))
        return float(work + (traffic * SECONDS_PER_BYTE + 3 * SECONDS_PER_HOP * ceil(log2(ranks)) if ranks > 1 else 0))

    def speed_up(self, ranks: int) -> float:
        return self.seconds(1) / self.seconds(ranks)
