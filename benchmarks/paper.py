"""The paper's Tables 1 to 3, and what two cores can say of more ranks."""

from collections.abc import Iterator
from itertools import product

from benchmarks import inputs, plots
from benchmarks.core import NODES
from benchmarks.cost_model import dataset, many_ranks
from benchmarks.measure import RESULTS, Bench, Row, hillfold, markdown
from bsp.driver.report import byte_count
from bsp.trees.random_trees import SHAPES

MODELS = {"BSP": "bsp.run", "MapReduce": "mapreduce_facade.run"}
PHASES = ("plan", "hills", "shapes", "schedule", "exchange", "contexts", "gather", "finish", "total")
PAPERS_PAIRS = {"shallow": 3000, "deep": 5886, "monadic": 5997}


def tables(bench: Bench) -> Iterator[Row]:
    nodes, trees, times = bench.size(NODES), [], []
    speed_ups: dict[str, dict[str, float]] = {shape: {} for shape in SHAPES}
    for shape in SHAPES:
        path = inputs.tree(shape, nodes)
        [height] = bench.race(hillfold(path, "--hom", "height", ranks=2), repeats=1)
        cases = list(product(MODELS, ("mating", "simplified"), (1, bench.ranks)))
        commands = [
            hillfold(
                path,
                "--chunks",
                bench.chunks,
                "--algorithm",
                algorithm,
                *["--engine", "mpi"] * (model != "BSP"),
                ranks=ranks,
                module=MODELS[model],
            )
            for model, algorithm, ranks in cases
        ]
        runs = dict(zip(cases, bench.race(*commands, by_total=True, repeats=1), strict=True))
        facts = runs["BSP", "mating", bench.ranks].report
        counts = nodes, int(height.answer), facts["mating_pairs"], PAPERS_PAIRS[shape], facts["spanning_nodes"]
        trees.append([shape, *(f"{count:,}" for count in counts)])
        for (model, algorithm, ranks), run in runs.items():
            seconds = [f"{run.report['seconds'].get(phase, 0):.2f}" for phase in PHASES]
            sizes = byte_count(run.report["bytes_sent"]), byte_count(run.megabytes * 1e6)
            times.append([shape, model, algorithm, ranks, *seconds, *sizes])
            speed_ups[shape][f"{model} {algorithm}"] = runs[model, algorithm, 1].total / run.total
        yield Row(
            f"Speed-up by `mating` on {bench.ranks} ranks, {bench.chunks:,} chunks, {shape}",
            f"{speed_ups[shape]['BSP mating']:.2f}",
        )
    first = markdown(["Tree", "Nodes", "Depth", "Mating pairs", "In the paper", "Spanning nodes"], trees)
    second = markdown(["Tree", "Model", "Algorithm", "Ranks", *PHASES, "Sent", "Peak of a rank"], times)
    (RESULTS / "paper.md").write_text(f"{first}\n{second}")
    plots.speed_ups(speed_ups, bench.ranks, RESULTS / "speed-up.png")


def growth(bench: Bench) -> Iterator[Row]:
    for shape in SHAPES:
        paths = inputs.tree(shape, bench.size(NODES / 10)), inputs.tree(shape, bench.size(NODES))
        small, large = bench.race(*(hillfold(path, ranks=2) for path in paths), by_total=True, agree=False)
        time, memory = large.total / small.total, sum(large.peaks) / sum(small.peaks)
        result = f"{time:.1f} times the time, {memory:.1f} times the memory"
        yield Row(f"From 3e7 to 3e8 nodes, {shape}, two ranks", result, "10 times at most", max(time, memory) <= 10)


MEASUREMENTS = [tables, many_ranks, dataset, growth]
