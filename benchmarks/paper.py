"""The paper's Tables 1 to 3, and what two cores can say of more ranks."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from benchmarks import cost_model, inputs, plots
from benchmarks.core import NODES
from benchmarks.measure import RESULTS, Bench, Row, at_most, hillfold, markdown, within
from bsp.driver.report import byte_count
from bsp.steps.schedule import ALGORITHMS
from bsp.writers.random_trees import SHAPES

MODELS = {"BSP": "bsp.run", "MapReduce": "mapreduce_facade.run"}
PHASES = ("hills", "shapes", "schedule", "exchange", "contexts", "gather", "finish", "total")
CHUNKS = 64


def tables(bench: Bench) -> Iterator[Row]:
    nodes, trees, times = bench.size(NODES), [], []
    speed_ups: dict[str, dict[str, float]] = {shape: {} for shape in SHAPES}
    for shape in SHAPES:
        path = inputs.tree(shape, nodes)
        [height] = bench.race(hillfold(path, "--hom", "height", ranks=2), repeats=1)
        cases = list(product(MODELS, ALGORITHMS, (1, 2)))
        commands = [
            hillfold(
                path,
                "--chunks",
                CHUNKS,
                "--algorithm",
                algorithm,
                *["--engine", "mpi"] * (model != "BSP"),
                ranks=ranks,
                module=MODELS[model],
            )
            for model, algorithm, ranks in cases
        ]
        runs = dict(zip(cases, bench.race(*commands, by_total=True), strict=True))
        facts = runs["BSP", "mating", 2].report
        trees.append(
            [shape, f"{nodes:,}", f"{int(height.answer):,}", facts["mating_pairs"], f"{facts['spanning_nodes']:,}"]
        )
        for (model, algorithm, ranks), run in runs.items():
            seconds = [f"{run.report['seconds'].get(phase, 0):.2f}" for phase in PHASES]
            sizes = byte_count(run.report["bytes_sent"]), byte_count(run.megabytes * 1e6)
            times.append([shape, model, algorithm, ranks, *seconds, *sizes])
            speed_ups[shape][f"{model} {algorithm}"] = runs[model, algorithm, 1].total / run.total
        yield Row(f"Speed-up by `mating` on two ranks, {shape}", f"{speed_ups[shape]['BSP mating']:.2f}")
    first = markdown(["Tree", "Nodes", "Depth", "Mating pairs", "Spanning nodes"], trees)
    second = markdown(["Tree", "Model", "Algorithm", "Ranks", *PHASES, "Sent", "Peak of a rank"], times)
    (RESULTS / "paper.md").write_text(f"{first}\n{second}")
    plots.two_rank_speed_ups(speed_ups, RESULTS / "speed-up.png")


def hybrid(bench: Bench) -> Iterator[Row]:
    """It runs the code of the algorithm that it picks, so only many repeats tell its cost from noise."""
    for shape in SHAPES:
        words = inputs.tree(shape, bench.size(NODES)), "--chunks", CHUNKS, "--algorithm"
        commands = (hillfold(*words, algorithm, ranks=2) for algorithm in ("mating", "hybrid", "simplified"))
        mating, chosen, simplified = bench.race(*commands, by_total=True, repeats=3 * bench.repeats)
        work = f"`hybrid`, {shape}, two ranks, which picks `{chosen.report['algorithm']}`"
        yield within(work, chosen.total, min(mating.total, simplified.total), 1.1, "the better fixed one")


def many_ranks(bench: Bench) -> Iterator[Row]:
    curves, table = {}, []
    for shape in SHAPES:
        words = inputs.tree(shape, bench.size(NODES)), "--algorithm", "mating"
        counts = (2, 4, 8, 16, 32, 64)
        runs = bench.race(*(hillfold(*words, ranks=ranks) for ranks in counts), by_total=True, repeats=2)
        reports: dict[int, Any] = {run.report["ranks"]: run.report for run in runs}
        busy = [sum(rank["cpu_seconds"].values()) for rank in reports[16]["per_rank"]]
        yield at_most(f"The busiest of 16 ranks' CPU time, {shape}", max(busy) * 16 / sum(busy), 1.5, "times the mean")
        model = cost_model.Model.fit(list(reports.values()))
        curves[shape] = {ranks: model.speed_up(ranks) for ranks in (1, *counts, 96, 256, 1024)}
        table += [[shape, ranks, *cost_model.costs(report).cells()] for ranks, report in reports.items()]
        result = f"{curves[shape][96]:.0f} on 96 ranks, and {curves[shape][1024]:.0f} on 1,024"
        yield Row(f"Speed-up, {shape}: a model, not a measurement", result)
    (RESULTS / "costs.md").write_text(markdown(["Tree", "Ranks", *cost_model.HEADINGS], table))
    plots.speed_up_curves(curves, "Projected speed-up: a model, not a measurement", RESULTS / "model.png")


def growth(bench: Bench) -> Iterator[Row]:
    path = inputs.tree("deep", bench.size(NODES / 10))
    words = [(path, "--algorithm", "mating", "--chunks", count) for count in (1000, 10_000, 100_000)]
    costs = [
        1e6 * (run.report["seconds"]["schedule"] + run.report["seconds"]["finish"]) / run.report["chunks"]
        for run in bench.race(*(hillfold(*each) for each in words), repeats=1)
    ]
    result = f"{', '.join(f'{cost:.0f}' for cost in costs)} µs a chunk"
    yield Row(
        "The schedule and the finish at 1,000, 10,000 and 100,000 chunks", result, "linear", costs[2] < 1.5 * costs[0]
    )
    for shape in SHAPES:
        paths = inputs.tree(shape, bench.size(NODES / 10)), inputs.tree(shape, bench.size(NODES))
        small, large = bench.race(*(hillfold(path, ranks=2) for path in paths), by_total=True, agree=False)
        time, memory = large.total / small.total, sum(large.peaks) / sum(small.peaks)
        result = f"{time:.1f} times the time, {memory:.1f} times the memory"
        yield Row(f"From 3e7 to 3e8 nodes, {shape}, two ranks", result, "10 times at most", max(time, memory) <= 10)


MEASUREMENTS = [tables, hybrid, many_ranks, growth]
