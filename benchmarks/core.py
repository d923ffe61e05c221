"""The scanner, the fold and the supersteps."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Bench, Row, at_most, check_agreement, faster, hillfold, peer, python, run_once, within

NODES = 3e8
COMMAND = Path(sys.executable).with_name("hillfold")


def bushy_trees(bench: Bench) -> Iterator[Row]:
    for shape in ("shallow", "deep"):
        path = inputs.tree(shape, bench.size(NODES))
        rounds = [
            [run_once(command) for command in (hillfold(path), hillfold(path, ranks=2), peer("bare_loop", path))]
            for _ in range(bench.repeats)
        ]
        check_agreement([run._replace(answer=run.answer.split()[0]) for runs in rounds for run in runs])
        one, two = (min(runs[side].total for runs in rounds) for side in (0, 1))
        bare = min(float(runs[2].answer.split()[1]) for runs in rounds)
        yield within(f"`max-path`, 3e8 nodes, {shape}, one rank", one, bare, 1.3, "a bare loop in memory")
        yield faster("The same on two ranks", two, one, 1.7, "one")


def chain(bench: Bench) -> Iterator[Row]:
    nodes = bench.size(NODES)
    words = (inputs.tree("monadic", nodes), "--algorithm", "mating", "--chunks", 64)
    one, two = bench.race(hillfold(*words), hillfold(*words, ranks=2), by_total=True)
    yield faster("The same, monadic, by `mating` in 64 chunks, two ranks", two.total, one.total, 1.2, "one")
    yield at_most("Its peak memory over both ranks", sum(two.peaks) / nodes, 24, "bytes a node")


def crowded(bench: Bench) -> Iterator[Row]:
    path = inputs.tree("deep", bench.size(NODES))
    two, sixteen = bench.race(hillfold(path, ranks=2), hillfold(path, ranks=16), by_total=True)
    yield within("Sixteen ranks on two cores, deep", sixteen.total, two.total, 2, "two ranks")


def own_copy(bench: Bench) -> Iterator[Row]:
    path = inputs.tree("deep", bench.size(NODES))
    ours, own = bench.race(
        hillfold(path), hillfold(path, "--hom", "benchmarks/own_max_path.py:max_path"), by_total=True
    )
    yield within("A user's copy of `max-path`", own.total, ours.total, 1.2, "the built-in")


def start_up(bench: Bench) -> Iterator[Row]:
    ours, floor = bench.race(hillfold(inputs.tree("deep", 100, "xml")), python("benchmarks/one_kernel.py"), repeats=7)
    yield within("A tiny file, whole process", ours.seconds, floor.seconds, 1.5, "the imports and one cached kernel")


def workers(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e9))
    for job in (("--hom", "size"), ("--xpath", "count(//article[year > 2000]/author)")):
        words = (path, *job, "--quiet")
        alone = python("-m", "bsp.run", *words)
        ours, one, two = bench.race([COMMAND, *words], alone, python("-m", "bsp.run", *words, ranks=2))
        yield faster(
            f"`hillfold`, `{job[1]}` of 1 GB of XML, whole process", ours.seconds, one.seconds, 1.6, "one rank"
        )
        yield within("The same", ours.seconds, two.seconds, 1, "`mpirun -n 2`")


def workers_on_a_tiny_file(bench: Bench) -> Iterator[Row]:
    words = (inputs.tree("deep", 100, "xml"), "--hom", "size", "--quiet")
    ours, one = bench.race([COMMAND, *words], python("-m", "bsp.run", *words), repeats=15)
    yield within("`hillfold` on a tiny file, whole process", ours.seconds, one.seconds, 1, "one rank")


MEASUREMENTS = [bushy_trees, chain, crowded, own_copy, start_up, workers, workers_on_a_tiny_file]
