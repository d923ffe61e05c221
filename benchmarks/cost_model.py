"""The BSP cost model, fed with what does not depend on cores: each rank's processor time, bytes and collectives.

A phase costs w + g h + l: the most work of any rank, the most bytes from any rank or to the root, and for each of its
collectives the hops of a binary tree. Nothing is fitted: the ranks really run, by turns on one core.
"""

import json
from collections.abc import Iterator, Sequence
from math import ceil, log2
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks import inputs, real_inputs
from benchmarks.core import NODES
from benchmarks.measure import DATA, RESULTS, Bench, Row, at_most, hillfold, markdown, python, run_once
from benchmarks.queries import AUTHORS
from bsp.cli.curves import draw
from bsp.inputs.chunks import default_count
from bsp.outputs.destination import PART_SIZE
from bsp.trees.random_trees import SHAPES

SECONDS_PER_BYTE = 1 / 1.25e9  # 10 Gbit/s
CLUSTER, SLOW = 1e-5, 1e-3  # seconds for a hop
EXCHANGE_HOPS = 2  # sizes, then data
SERIAL = ("plan", "shapes", "schedule", "gather", "finish")  # the root's phases, and those that every rank repeats
BROADCASTS = ("plan", "finish", "rows")
PAPERS_RANKS = 96
RUN = "{run}"
TARGETS = {"shallow": 70, "deep": 70, "monadic": 40}
DUMP, SAMPLE = 1e11, 5e8  # bytes that are modelled, and those of the file whose copies are run
FEW_RANKS, COPIES = 4, 8  # so that each has about as much as a rank has of the dump
LEAST_REPEATS = 4  # with fewer, the busiest of many ranks is only the one that noise has hit
DUMP_CHUNKS = 1536  # each ends a roll of tape, of which the dump has about so many


class Phase(NamedTuple):
    work: float
    own_work: float  # the root's
    traffic: float
    hops: float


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
    repeats = range(max(bench.repeats, LEAST_REPEATS))
    runs = [[str(word).replace(RUN, str(run)) for word in words] for run in repeats for words in jobs.values()]
    reports = json.loads(run_once(python("-m", "benchmarks.one_core", json.dumps(runs), ranks=ranks)).answer)
    return {name: reports[index :: len(jobs)] for index, name in enumerate(jobs)}


def _serial_work(name: str, reports: Sequence[dict[str, Any]]) -> Row:
    work, last = sum(costs(reports)[phase].own_work for phase in SERIAL), reports[-1]
    about = f"The root's serial work, {name}, {last['chunks']:,} chunks on {last['ranks']} ranks"
    return at_most(about, 1e6 * work / last["chunks"], 10, "µs a chunk")


def _speed_up(work: str, alone: float, many: Sequence[Costs], target: float) -> Row:
    usual, slow = (alone / sum(seconds(each, hop) for each in many) for hop in (CLUSTER, SLOW))
    result = f"{usual:.0f}, an efficiency of {usual / PAPERS_RANKS:.2f}; {slow:.0f} on the slow network"
    about = f"Speed-up on {PAPERS_RANKS} ranks, {work}: a model, not a measurement"
    return Row(about, result, f"{target:.0f}", usual >= target)


def _write_costs(models: dict[str, dict[int, Costs]], name: str) -> None:
    table = [
        [work, ranks, phase, f"{1e3 * cost.work:.2f}", f"{cost.traffic:,.0f}", cost.hops]
        for work, model in models.items()
        for ranks, phases in model.items()
        for phase, cost in phases.items()
    ]
    (RESULTS / name).write_text(markdown(["Input", "Ranks", "Phase", "w (ms)", "h (bytes)", "Hops"], table))


def many_ranks(bench: Bench) -> Iterator[Row]:
    most, query = PAPERS_RANKS, [inputs.dblp(bench.size(1e9)), "--xpath", AUTHORS]
    jobs: dict[str, Sequence[object]] = {shape: [inputs.tree(shape, bench.size(NODES))] for shape in SHAPES}
    reports = {ranks: _profiled(bench, jobs, ranks) for ranks in (1, 2, 16)}
    finer: dict[str, Sequence[object]] = {
        "`max-path`": [*jobs["deep"], "--chunks", bench.chunks],
        "an XPath count": [*query, "--chunks", bench.chunks],
        "the same, cut as a large dump is by default": [*query, "--chunks", default_count(round(DUMP), most)],
    }
    reports[most] = _profiled(bench, jobs | finer, most)
    yield from (_serial_work(name, reports[most][name]) for name in finer)
    yield at_most("Collectives in a fold", reports[most]["deep"][-1]["collectives"], 4, "")

    models = {shape: {ranks: costs(own[shape]) for ranks, own in reports.items()} for shape in SHAPES}
    curves = {}
    for shape, model in models.items():
        runs = bench.race(*(hillfold(*jobs[shape], ranks=ranks) for ranks in (1, 2)), by_total=True)
        pairs = (f"{seconds(model[run.report['ranks']], 0):.2f} s beside {run.total:.2f} s" for run in runs)
        yield Row(f"The model beside the clock, {shape}, on one rank and on two", ", and ".join(pairs))
        alone = min(seconds(model[1], 0), runs[0].total)  # a slow spell on one rank must not pass for a speed-up
        yield _speed_up(shape, alone, [model[most]], TARGETS[shape])
        curves[shape] = {ranks: alone / seconds(each, CLUSTER) for ranks, each in model.items()}
    _write_costs(models, "costs.md")
    draw(curves, "Speed-up: a model, not a measurement", RESULTS / "model.png")


def _load(bench: Bench, ranks: int, copies: int, *options: object) -> Costs:
    paths = [real_inputs.pubmed(bench.size(SAMPLE))] * copies
    with TemporaryDirectory(dir=DATA) as folder:
        job = [*paths, "--all-columns", "--output", f"{folder}/{RUN}/", *options]
        return costs(_profiled(bench, {"load": job}, ranks)["load"])


def _scaled(phases: Costs, factor: float) -> Costs:
    return {name: Phase(factor * cost.work, factor * cost.own_work, 0, 0) for name, cost in phases.items()}


def dataset(bench: Bench) -> Iterator[Row]:
    """The dump's tapes would fill the disk, so its cost is the sum of two runs' costs.

    A few ranks each do a rank's share of the bytes. All the ranks load a small file in the dump's chunks and parts.
    """
    most, times = PAPERS_RANKS, DUMP / (COPIES * SAMPLE)
    alone = _scaled(_load(bench, 1, COPIES), times)
    share = _load(bench, FEW_RANKS, COPIES, "--chunks", DUMP_CHUNKS * FEW_RANKS // most)
    share = _scaled(share, times * FEW_RANKS / most)
    overhead = _load(bench, most, 1, "--chunks", DUMP_CHUNKS, "--part-size", round(PART_SIZE * SAMPLE / DUMP))
    _write_costs({"100 GB": {1: alone}, "A share": {most: share}, "A small file": {most: overhead}}, "dataset-costs.md")
    least = min(seconds(alone, 0), most * seconds(share, 0))  # one rank could do the shares in turn
    yield _speed_up("every field of 100 GB to a dataset", least, [share, overhead], 0.9 * most)
