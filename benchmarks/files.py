"""Newick and compressed files, beside their peers."""

import importlib.util
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import (
    DATA,
    Bench,
    Peer,
    Row,
    against,
    faster,
    hillfold,
    within,
)
from benchmarks.queries import AUTHORS


def compact_tree(path: Path) -> list[object]:
    """Return the command that runs CompactTree, having built it."""
    program, package = DATA / "compact_tree", importlib.util.find_spec("CompactTree")
    assert package and package.origin
    source, headers = Path(__file__).with_name("compact_tree.cpp"), Path(package.origin).parent
    if not program.exists():
        subprocess.run(["c++", "-O3", "-march=native", "-w", "-I", headers, source, "-o", program], check=True)
    return [program, path]


def branch_length(bench: Bench) -> Iterator[Row]:
    path = inputs.phylogeny(bench.size(1e7))
    work = "Total branch length of 1e7 Newick leaves"
    return against(bench, work, (path, "--hom", "sum"), Peer("CompactTree", compact_tree(path)), 6)


def archive(bench: Bench) -> Iterator[Row]:
    path = inputs.gzipped(inputs.dblp(bench.size(1e9)))
    ours, theirs = bench.race(
        hillfold(path, "--xpath", AUTHORS, ranks=2), ["sh", "-c", 'gzip -dc "$0" > /dev/null', path]
    )
    yield within("The authors query on one `.xml.gz` that holds 1 GB", ours.seconds, theirs.seconds, 1.3, "`gzip -dc`")


def archives(bench: Bench) -> Iterator[Row]:
    paths = [inputs.gzipped(inputs.dblp(bench.size(6e7 + 4e6 * index))) for index in range(20)]
    one, two = bench.race(*(hillfold(*paths, "--xpath", AUTHORS, ranks=ranks) for ranks in (1, 2)))
    yield faster("The same on twenty of 60 to 136 MB, two ranks", two.seconds, one.seconds, 1.7, "one")


MEASUREMENTS = [branch_length, archive, archives]
