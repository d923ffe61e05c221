"""Semiring programmes, several homomorphisms at once, a value for each node, and the law check."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.core import NODES
from benchmarks.measure import DATA, Bench, Row, at_most, hillfold, within

OWN = "benchmarks/own_max_path.py:max_path"


def semiring(bench: Bench) -> Iterator[Row]:
    path = inputs.tree("shallow", bench.size(NODES))
    ours, plain = bench.race(hillfold(path, "--hom", "independent-set"), hillfold(path), by_total=True, agree=False)
    yield within("`independent-set` on a shallow tree", ours.total, plain.total, 3, "`max-path`")


def several(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e9))
    three, one = bench.race(
        *(hillfold(path, "--hom", hom) for hom in ("size,height,leaves", "size")), by_total=True, agree=False
    )
    yield within("`size,height,leaves` in one pass over XML", three.total, one.total, 1.3, "`size`")


def tips(bench: Bench) -> Iterator[Row]:
    words = inputs.phylogeny(bench.size(1e7)), "--per-node", "root-distance", "--nodes", "leaves", "--workers", 2
    with TemporaryDirectory(dir=DATA) as folder:
        [run] = bench.race(hillfold(*words, "--output", Path(folder, "a.parquet")))
    row = at_most("`root-distance` of 1e7 Newick leaves to Parquet, two workers", run.megabytes, 600, "MB a rank")
    yield row._replace(result=f"{run.seconds:.1f} s, {row.result}")


def law_check(bench: Bench) -> Iterator[Row]:
    words = inputs.tree("deep", 100), "--hom", OWN
    checked, unchecked = bench.race(hillfold(*words), hillfold(*words, "--no-check"), repeats=15)
    yield within("A tiny run with the automatic law check", checked.seconds, unchecked.seconds, 1.1, "one without")


MEASUREMENTS = [semiring, several, tips, law_check]
