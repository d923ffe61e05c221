"""The BSP cost model, fed with what does not depend on cores: each rank's processor time, bytes and collectives.

A phase costs w + g h + l: the most work of any rank, the most bytes from any rank or to the root, and for each of its
collectives the hops of a binary tree. Nothing is fitted: the ranks really run, by turns on one core.
"""

import json
from collections.abc import Iterator, Sequence
from math import ceil, log2
from typing import Any, NamedTuple

from benchmarks import inputs
from benchmarks.core import NODES
from benchmarks.measure import RESULTS, Bench, Row, at_most, hillfold, markdown, python, run_once
from benchmarks.queries import AUTHORS
from bsp.cli.curves import draw
from bsp.trees.random_trees import SHAPES

SECONDS_PER_BYTE = 1 / 1.25e9  # 10 Gbit/s
CLUSTER, SLOW = 1e-5, 1e-3  # seconds for a hop
EXCHANGE_HOPS = 2  # sizes, then data
SERIAL = ("plan", "shapes", "schedule", "gather", "finish")  # the root's phases, and those that every rank repeats
BROADCASTS = ("plan", "finish")
PAPERS_RANKS = 96
TARGETS = {"shallow": 59, "deep": 59, "monadic": 40}
DUMP, DUMP_COPIES = "a 100 GB dump", 10  # of one file; a lone rank reads one, and its time is multiplied


class Phase(NamedTuple):
    work: float
    own_work: float  # the root's
    traffic: float
    hops: int


Costs = dict[str, Phase]


def costs(reports: Sequence[dict[str, Any]]) -> Costs:
    """Of repeated runs, each rank's least time in each phase counts."""
    ranks, found = reports[-1]["per_rank"], {}
    for name, collectives in ranks[0]["collectives"].items():
        work = [
            min(each["per_rank"][rank]["cpu_seconds"].get(name, 0) for each in reports) for rank in range(len(ranks))
        ]
        traffic, levels = max(rank["bytes_sent"].get(name, 0) for rank in ranks), ceil(log2(len(ranks)))
        if name in BROADCASTS:  # a report counts a copy for each rank, where a tree sends one for each level
            traffic = traffic * levels // max(len(ranks) - 1, 1)
        hops = collectives * levels + EXCHANGE_HOPS * (name == "exchange" and len(ranks) > 1)
        found[name] = Phase(max(work), work[0], traffic, hops)
    return found


def seconds(phases: Costs, latency: float) -> float:
    return sum(phase.work + phase.traffic * SECONDS_PER_BYTE + phase.hops * latency for phase in phases.values())


def _profiled(bench: Bench, jobs: dict[str, Sequence[object]], ranks: int) -> dict[str, list[dict[str, Any]]]:
    runs = [list(map(str, words)) for words in jobs.values()] * max(bench.repeats, 2)
    reports = json.loads(run_once(python("-m", "benchmarks.one_core", json.dumps(runs), ranks=ranks)).answer)
    return {name: reports[index :: len(jobs)] for index, name in enumerate(jobs)}


def _serial_work(name: str, reports: Sequence[dict[str, Any]]) -> Row:
    work, last = sum(costs(reports)[phase].own_work for phase in SERIAL), reports[-1]
    about = f"The root's serial work, {name}, {last['chunks']:,} chunks on {last['ranks']} ranks"
    return at_most(about, 1e6 * work / last["chunks"], 10, "µs a chunk")


def many_ranks(bench: Bench) -> Iterator[Row]:
    most, dump = PAPERS_RANKS, inputs.dblp(bench.size(1e11 / DUMP_COPIES))
    jobs: dict[str, Sequence[object]] = {shape: [inputs.tree(shape, bench.size(NODES))] for shape in SHAPES}
    reports = {ranks: _profiled(bench, jobs, ranks) for ranks in (1, 2, 16)}
    reports[1] |= _profiled(bench, {DUMP: [dump, "--xpath", AUTHORS]}, 1)
    finer = {"finer": [*jobs["deep"], "--chunks", bench.chunks], DUMP: [*[dump] * DUMP_COPIES, "--xpath", AUTHORS]}
    reports[most] = _profiled(bench, jobs | finer, most)
    yield _serial_work("`max-path`", reports[most].pop("finer"))
    yield _serial_work("an XPath count", reports[most][DUMP])
    yield at_most("Collectives in a fold", reports[most]["deep"][-1]["collectives"], 4, "")

    models = {name: {ranks: costs(own[name]) for ranks, own in reports.items() if name in own} for name in reports[1]}
    alone = models[DUMP][1]
    alone["hills"] = alone["hills"]._replace(work=alone["hills"].work * DUMP_COPIES)
    for shape in SHAPES:
        runs = bench.race(*(hillfold(*jobs[shape], ranks=ranks) for ranks in (1, 2)), by_total=True)
        pairs = (f"{seconds(models[shape][run.report['ranks']], 0):.2f} s beside {run.total:.2f} s" for run in runs)
        yield Row(f"The model beside the clock, {shape}, on one rank and on two", ", and ".join(pairs))
    curves, table = {}, []
    for name, model in models.items():
        usual, slow = (
            {ranks: seconds(model[1], 0) / seconds(each, hop) for ranks, each in model.items()}
            for hop in (CLUSTER, SLOW)
        )
        curves[name], target = usual, TARGETS.get(name, 0.9 * most)
        result = f"{usual[most]:.0f}, an efficiency of {usual[most] / most:.2f}; {slow[most]:.0f} on the slow network"
        yield Row(
            f"Speed-up on {most} ranks, {name}: a model, not a measurement",
            result,
            f"{target:.0f}",
            usual[most] > target,
        )
        table += [
            [name, ranks, phase, f"{1e3 * cost.work:.2f}", f"{cost.traffic:,}", cost.hops]
            for ranks, phases in model.items()
            for phase, cost in phases.items()
        ]
    (RESULTS / "costs.md").write_text(markdown(["Input", "Ranks", "Phase", "w (ms)", "h (bytes)", "Hops"], table))
    draw(curves, "Speed-up: a model, not a measurement", RESULTS / "model.png")
