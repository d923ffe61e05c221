"""MapReduce beside BSP, and two of the classic jobs."""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import inputs, real_inputs
from benchmarks.core import NODES
from benchmarks.measure import DATA, Bench, Row, at_most, faster, hillfold, peer, python, run_once, within

ROUNDS = "mapreduce_facade.run"


def trees(bench: Bench) -> Iterator[Row]:
    for shape, target in (("deep", 1.15), ("monadic", 1.5)):
        path = inputs.tree(shape, bench.size(NODES))
        bsp, rounds = bench.race(hillfold(path, ranks=2), hillfold(path, ranks=2, module=ROUNDS), by_total=True)
        yield within(f"`max-path`, 3e8 nodes, {shape}, MapReduce on two ranks", rounds.total, bsp.total, target, "BSP")
    yield at_most("Its memory", sum(rounds.peaks) / sum(bsp.peaks), 2, "times BSP's")


def rows(bench: Bench) -> Iterator[Row]:
    jobs = {
        "Every field of 500 MB of PubMed": (real_inputs.pubmed(bench.size(5e8)), "--all-columns"),
        "Distinctiveness of 1e7 leaves": (inputs.phylogeny(bench.size(1e7)), "--let", "own=down_sum(value / leaves)"),
    }
    for work, words in jobs.items():
        with TemporaryDirectory(dir=DATA) as folder:
            output = "--output", Path(folder, "rows.parquet")
            bsp, rounds = bench.race(
                hillfold(*words, *output, ranks=2), hillfold(*words, *output, ranks=2, module=ROUNDS), by_total=True
            )
        result = f"{rounds.total / bsp.total:.2f} times BSP's time ({rounds.total:.2f} s, {bsp.total:.2f} s)"
        yield Row(f"{work} to Parquet, MapReduce on two ranks", result)


def spark(bench: Bench) -> Iterator[Row]:
    words = inputs.tree("deep", bench.size(NODES)), "--chunks", 64
    bsp, rounds = bench.race(hillfold(*words, ranks=2), hillfold(*words, "--engine", "spark", module=ROUNDS), repeats=1)
    result = f"{rounds.total:.1f} s, and {rounds.seconds:.1f} s for the whole process; BSP {bsp.total:.1f} s"
    yield Row("The deep tree in 64 chunks on Spark's `local[*,3]`", result)


def dataframe(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        race = peer("spark_race", inputs.dblp(10**7), inputs.dblp(bench.size(1e9)), folder)
        times = list(map(float, run_once(race).answer.split()))
    ours, theirs = times[::2], times[1::2]
    work = "`dataframe`: three columns of 1 GB of XML to Parquet, Spark started"
    yield faster(work, min(ours), min(theirs), 5, "Spark's reader")
    yield Row(
        "The first of its two runs", f"{theirs[0] / ours[0]:.2f} times as fast ({ours[0]:.2f} s, {theirs[0]:.2f} s)"
    )


def word_count(bench: Bench) -> Iterator[Row]:
    path = inputs.prose(bench.size(5e8))
    with TemporaryDirectory() as folder:
        outputs = Path(folder, "ours"), Path(folder, "theirs")
        job = python("-m", "mapreduce_facade.apps", "word-count", path, "--output", outputs[0], ranks=2)
        ours, theirs = bench.race(job, peer("counter", path, outputs[1]), repeats=1)
        if outputs[0].read_bytes() != outputs[1].read_bytes():
            raise SystemExit("the counts differ")
    yield faster("`word-count` on 500 MB, two ranks, whole process", ours.seconds, theirs.seconds, 1.5, "`Counter`")


def kmeans(bench: Bench) -> Iterator[Row]:
    """Remove the input after the first iteration: any later read would fail."""
    import numpy as np

    from mapreduce_facade import Job, run_job
    from mapreduce_facade.apps import kmeans as app

    with TemporaryDirectory() as folder:
        path, times = Path(folder, "points.npy"), [time.perf_counter()]
        random = np.random.default_rng(1)
        np.save(path, random.normal(size=(count := bench.size(2e6) + 8, 4)) + 4 * random.integers(0, 2, (count, 4)))

        def run(job: Job) -> Any:
            iteration = job.iteration
            assert iteration

            def advance(state: Any, results: Any) -> Any:
                path.unlink(missing_ok=True)
                times.append(time.perf_counter())
                return iteration.advance(state, results)

            return run_job(replace(job, iteration=replace(iteration, advance=advance)), workers=2)

        app.compute(Namespace(files=[str(path)], k=16, start=None, seed=0), run)
    result = f"{len(times) - 2} more ran with the input deleted, at {np.diff(times[1:]).mean():.2f} s each"
    yield Row("`kmeans` on 2e6 points, iterations after the first", result, "no input read again", len(times) > 2)


MEASUREMENTS = [trees, rows, spark, dataframe, word_count, kmeans]
