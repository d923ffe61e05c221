"""Dumps as they are published: one compressed file on every rank, many small members, and strict checks."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import DATA, Bench, Row, at_most, faster, hillfold, run_once, within
from benchmarks.queries import AUTHORS, RECORDS


def bzip2(bench: Bench) -> Iterator[Row]:
    path = inputs.in_bzip2(inputs.dblp(bench.size(3e8)))
    ours, theirs = bench.race(hillfold(path, "--xpath", AUTHORS, "--workers", 2), ["lbzip2", "-t", "-n", 2, path])
    yield within("A count on 300 MB in bzip2, two ranks", ours.seconds, theirs.seconds, 1.4, "`lbzip2 -t -n 2`")
    ranks = run_once(hillfold(path, "--xpath", AUTHORS, ranks=16)).report["per_rank"]
    times = [sum(rank["cpu_seconds"].values()) for rank in ranks]
    yield within("The busiest of 16 ranks on it", max(times), sum(times) / len(times), 1.5, "the mean CPU time")


def one_member(bench: Bench) -> Iterator[Row]:
    path = inputs.gzipped(inputs.dblp(bench.size(1e9)))
    with TemporaryDirectory(dir=DATA) as folder:
        words = path, *RECORDS, "--output", Path(folder, "a.parquet"), "--workers"
        one, two = bench.race(hillfold(*words, 1), hillfold(*words, 2))
    yield faster("One gzip member of 1 GB to Parquet, two ranks", two.seconds, one.seconds, 1.4, "one")


def small_members(bench: Bench) -> Iterator[Row]:
    count = bench.size(1e5)
    with TemporaryDirectory(dir=DATA) as folder:
        with zipfile.ZipFile(path := Path(folder, "a.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(count):
                archive.writestr(f"{number}.xml", f"<r><p n='{number}'>text</p></r>")
        run = run_once(hillfold(path, "--xpath", "count(//p)", "--workers", 2))
    assert run.answer == str(count)
    yield at_most("Each of 100,000 small members of a zip, two ranks", 1000 * run.seconds / count, 0.3, "ms")


def strict(bench: Bench) -> Iterator[Row]:
    for work, path in (("XML", inputs.dblp(bench.size(1e9))), ("JSON Lines", inputs.orders(bench.size(1e9)))):
        checked, plain = bench.race(hillfold(path, "--hom", "size", "--strict"), hillfold(path, "--hom", "size"))
        yield Row(f"`--strict` on `size` of 1 GB of {work}", f"{checked.user / plain.user:.2f} times the user time")


MEASUREMENTS = [bzip2, one_member, small_members, strict]
