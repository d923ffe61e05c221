"""Columns up and down, many samples, and many pairs. Each is run at a tenth of its size too."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import inputs
from benchmarks.measure import DATA, Bench, Command, Row, at_most, faster, hillfold, peer, run_once, within

LEAVES = 1e7


def _on_two(*words: object, output: Path) -> Command:
    return hillfold(*words, "--workers", 2, "--output", output)


def _beside_root_distance(
    bench: Bench, work: str, words_for: Callable[[int, Path], list[object]], target: float
) -> Iterator[Row]:
    runs = []
    for leaves in (bench.size(LEAVES / 10), bench.size(LEAVES)):
        with TemporaryDirectory(dir=DATA) as folder:
            path, output = inputs.phylogeny(leaves), Path(folder, "rows.parquet")
            plain = _on_two(path, "--per-node", "root-distance", "--nodes", "leaves", output=output)
            runs.append(bench.race(_on_two(path, *words_for(leaves, Path(folder)), output=output), plain))
    (tenth, _), (ours, theirs) = runs
    row = within(work, ours.seconds, theirs.seconds, target, "`root-distance`")
    yield row._replace(result=f"{row.result}; {ours.seconds / tenth.seconds:.1f} times the time on a tenth")
    yield at_most("Its peak memory", ours.megabytes, 600, "MB a rank")


def distinctiveness(bench: Bench) -> Iterator[Row]:
    words: list[object] = ["--let", "distinctness=down_sum(value / leaves)", "--nodes", "leaves"]
    yield from _beside_root_distance(bench, "Distinctiveness of 1e7 leaves", lambda *_: words, 2)


def pairs(bench: Bench) -> Iterator[Row]:
    def words_for(leaves: int, folder: Path) -> list[object]:
        tips = np.random.default_rng(1).integers(1, leaves + 1, (leaves // 10 + 1, 2)).tolist()
        (path := folder / "pairs.csv").write_text("a,b\n" + "".join(f"t{a},t{b}\n" for a, b in tips))
        return ["--pairs", path]

    yield next(_beside_root_distance(bench, "A million pairs on 1e7 leaves", words_for, 3))


def samples(bench: Bench) -> Iterator[Row]:
    """scikit-bio is given the same two files, and each of its ways runs once."""
    seconds = []
    for leaves, count in ((bench.size(LEAVES / 100), 100), (bench.size(LEAVES / 10), 1000)):
        with TemporaryDirectory(dir=DATA) as folder:
            tree, path, output = inputs.phylogeny(leaves), Path(folder, "samples.csv"), Path(folder, "pd.csv")
            source, size = np.random.default_rng(1), min(500, leaves)
            rows = (f"s{n},t{tip + 1}\n" for n in range(count) for tip in source.choice(leaves, size, replace=False))
            path.write_text("sample,tip\n" + "".join(rows))
            [ours] = bench.race(_on_two(tree, "--samples", path, "--hom", "pd", output=output))
            seconds.append(ours.seconds)
            if count < 1000:
                continue
            ways = {way: run_once(peer("skbio_diversity", tree, path, way)) for way in ("array", "climb")}
            total = np.loadtxt(output, delimiter=",", skiprows=1, usecols=1).sum()
            if not all(np.isclose(float(run.answer), total) for run in ways.values()):
                raise SystemExit("the diversities differ")
    way = min(ways, key=lambda way: ways[way].seconds)
    row = faster("Diversity of 1,000 samples of 500 tips, 1e6 leaves", ours.seconds, ways[way].seconds, 5, "scikit-bio")
    others = ", ".join(f"{name} {run.seconds:.1f} s" for name, run in ways.items())
    yield row._replace(
        result=f"{row.result}, of whose ways {others}; {seconds[1] / seconds[0]:.1f} times the time on a tenth"
    )


MEASUREMENTS = [distinctiveness, pairs, samples]
