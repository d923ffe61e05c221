"""Dumps as they are published: one compressed file on every rank, many small members, and strict checks."""

import os
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from operator import sub
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs, real_inputs
from benchmarks.measure import DATA, Bench, Row, at_most, check_tables, faster, hillfold, run_once, within
from benchmarks.queries import AUTHORS
from bsp.inputs import compression
from bsp.inputs.parallel_gzip import MOST_THREADS, by_rapidgzip
from bsp.inputs.places import File

TICK = 0.01  # seconds, the least that `os.times` tells


def bzip2(bench: Bench) -> Iterator[Row]:
    path = inputs.in_bzip2(inputs.dblp(bench.size(3e8)))
    ours, theirs = bench.race(hillfold(path, "--xpath", AUTHORS, "--workers", 2), ["lbzip2", "-t", "-n", 2, path])
    yield within("A count on 300 MB in bzip2, two ranks", ours.seconds, theirs.seconds, 1.4, "`lbzip2 -t -n 2`")
    ranks = run_once(hillfold(path, "--xpath", AUTHORS, ranks=16)).report["per_rank"]
    times = [sum(rank["cpu_seconds"].values()) for rank in ranks]
    yield within("The busiest of 16 ranks on it", max(times), sum(times) / len(times), 1.5, "the mean CPU time")


def one_member(bench: Bench) -> Iterator[Row]:
    path = inputs.gzipped(real_inputs.pubmed(bench.size(5e8)))
    with TemporaryDirectory(dir=DATA) as folder:
        outputs = [Path(folder, f"{name}.parquet") for name in ("one", "workers", "mpirun")]
        words = path, "--all-columns", "--output"
        one, *twos = bench.race(
            hillfold(*words, outputs[0]),
            hillfold(*words, outputs[1], "--workers", 2),
            hillfold(*words, outputs[2], ranks=2),
        )
        for output in outputs[1:]:
            check_tables(output, outputs[0])
    for ranks, two in zip(("two workers", "two ranks of mpirun"), twos, strict=True):
        work = f"Every field of 500 MB of PubMed records in one gzip member, {ranks}"
        yield faster(work, two.seconds, one.seconds, 1.6, "one")


def _processor_time(pieces: Iterable[bytes]) -> tuple[float, float]:
    """Return this process's seconds, and its children's."""
    before = os.times()
    deque(pieces, 0)
    user, system, their_user, their_system, _ = map(sub, os.times(), before)
    return max(user + system, TICK), their_user + their_system


def rapidgzip(bench: Bench) -> Iterator[Row]:
    """The model divides rapidgzip's time evenly among its threads, which one reader may hold back."""
    size, threads = bench.size(5e8), compression.GZIP_THREADS
    for work, plain in (("PubMed records", real_inputs.pubmed(size)), ("wide JSON Lines", real_inputs.wide(size))):
        place, rounds = File.at(str(inputs.gzipped(plain))), []
        for _ in range(bench.repeats):
            with closing(place.open()) as raw:
                isal, _ = _processor_time(compression.unpacked("gzip", raw.pieces(), print))
            rounds.append((isal, *_processor_time(by_rapidgzip(place, threads))))
        isal, reader, theirs = map(min, zip(*rounds, strict=True))
        least, most = (isal / max(theirs / count, reader) for count in (threads, MOST_THREADS))
        result = (
            f"{theirs / isal:.1f} times isal's processor time ({theirs:.2f} s, {isal:.2f} s), and {reader:.2f} s to "
            f"read. As a model, {least:.1f} times as fast on {threads} threads, and {most:.1f} on {MOST_THREADS}"
        )
        yield Row(f"rapidgzip on 500 MB of {work}", result, f"a gain on {threads} threads", least > 1)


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


MEASUREMENTS = [bzip2, one_member, rapidgzip, small_members, strict]
