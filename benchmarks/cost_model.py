"""The BSP cost model, fed with what does not depend on cores: each rank's CPU time and bytes.

A superstep costs w + g h + l: the most work of any rank, the most bytes to or from any rank,
and a barrier. Each of w and h is fitted as a / p + b + c p, with no negative term.
"""

from collections.abc import Sequence
from math import ceil, log2
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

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


def _terms(ranks: int) -> list[float]:
    return [1 / ranks, 1, ranks]


class Model(NamedTuple):
    work: np.ndarray
    traffic: np.ndarray

    @classmethod
    def fit(cls, reports: Sequence[dict[str, Any]]) -> "Model":
        terms = np.array([_terms(report["ranks"]) for report in reports])

        def summed(measured: Sequence[list[float]]) -> np.ndarray:
            # Relative errors, or the runs on few ranks would decide everything.
            columns = np.maximum(np.array(measured).T, 1e-6)
            return np.sum([nnls(terms / column[:, None], np.ones(len(column)))[0] for column in columns], 0)

        return cls(*map(summed, zip(*map(costs, reports), strict=True)))

    def seconds(self, ranks: int) -> float:
        network = self.traffic @ _terms(ranks) * SECONDS_PER_BYTE + 3 * SECONDS_PER_HOP * ceil(log2(ranks))
        return float(self.work @ _terms(ranks) + (network if ranks > 1 else 0))

    def speed_up(self, ranks: int) -> float:
        return self.seconds(1) / self.seconds(ranks)
