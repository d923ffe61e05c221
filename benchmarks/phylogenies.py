"""Tips, traits, annotations pruning and rewriting, on 1e7 leaves."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import DATA, Bench, Row, at_most, faster, hillfold, peer, run_once, within
from bsp.base.files import whole_file

LEAVES, STATES = 1e7, 20


def _tips(leaves: int) -> Path:
    path = DATA / f"tips-{leaves}.txt"
    path.write_text("".join(f"t{tip + 1}\n" for tip in random.Random(1).sample(range(leaves), leaves // 100 + 1)))
    return path


def _traits(leaves: int) -> Path:
    if not (path := DATA / f"traits-{leaves}.csv").exists():
        source = random.Random(1)
        with whole_file(str(path)) as file:
            file.write(b"name,state\n")
            file.writelines(b"t%d,s%d\n" % (tip + 1, source.randrange(STATES)) for tip in _shuffled(leaves))
    return path


def _shuffled(count: int) -> Iterator[int]:
    return (index * 7_368_787 % count for index in range(count))  # by a prime, and so without a list


def _annotated(leaves: int) -> Path:
    if not (path := DATA / f"annotated-{leaves}.nwk").exists():
        with inputs.phylogeny(leaves).open("rb") as plain, whole_file(str(path)) as file:
            while block := plain.read(1 << 20):
                file.write(re.sub(rb":(0\.\d\d\d)", rb"[&height=\1,rate=\1]:\1", block))
    return path


def reductions(bench: Bench) -> Iterator[Row]:
    """A report's total leaves out the loading of tables."""
    path, annotated = inputs.phylogeny(leaves := bench.size(LEAVES)), _annotated(leaves)
    for work, tree, words, target in (
        ("`pd` for 1e5 tips", path, ("pd", "--tips", _tips(leaves)), 3),
        ("`parsimony` over 20 states", path, ("parsimony(@state)", "--data", _traits(leaves)), 10),
        ("The sum of one annotation", annotated, ("sum", "--value", "@rate"), 2),
    ):
        commands = hillfold(tree, "--hom", *words), hillfold(tree, "--hom", "sum")
        ours, plain = bench.race(*commands, by_total=True, agree=False)
        row = within(f"{work}, 1e7 leaves, one rank", ours.total, plain.total, target, "`sum`")
        yield row._replace(result=f"{row.result}; whole process {ours.seconds:.1f} s, {ours.megabytes:,.0f} MB")


def pruning(bench: Bench) -> Iterator[Row]:
    path, tips = inputs.phylogeny(leaves := bench.size(LEAVES)), _tips(leaves)
    with TemporaryDirectory(dir=DATA) as folder:
        outputs = Path(folder, "ours.nwk"), Path(folder, "theirs.nwk")
        [ours] = bench.race(hillfold(path, "--prune", "--tips", tips, "--output", outputs[0]))
        theirs = run_once(peer("treeswift_prune", path, tips, outputs[1]))
        bench.race(*(hillfold(output, "--hom", "diameter") for output in outputs), repeats=1)
    yield faster("Prune to 1e5 tips and write, one rank", ours.seconds, theirs.seconds, 20, "TreeSwift")
    yield at_most("Its peak memory", ours.megabytes, 600, "MB")


def rewriting(bench: Bench) -> Iterator[Row]:
    steps = "--let", "value=2 * value", "--collapse", "value < 0.2"
    for share, label in ((10, "1e6"), (1, "1e7")):
        path = inputs.phylogeny(bench.size(LEAVES / share))
        with TemporaryDirectory(dir=DATA) as folder:
            outputs = Path(folder, "ours.nwk"), Path(folder, "theirs.nwk")
            [ours] = bench.race(hillfold(path, *steps, "--output", outputs[0], ranks=2))
            theirs = run_once(peer("treeswift_collapse", path, outputs[1]))
            bench.race(*(hillfold(output, "--hom", "size,sackin,diameter") for output in outputs), repeats=1)
        work = f"Rescale, collapse and write {label} leaves, two ranks"
        yield faster(work, ours.seconds, theirs.seconds, 20, "TreeSwift")
        yield at_most("Its peak memory", ours.megabytes, 600, "MB")


def chain(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        path, tips, count = Path(folder, "chain.nwk"), Path(folder, "tips.txt"), bench.size(LEAVES)
        path.write_bytes(b"(" * count + b"a:1" + b",b:1):1" * count + b";")
        for mode in ("--prune", "--clade"):
            tips.write_text("a\nb\n")
            [run] = bench.race(hillfold(path, mode, "--tips", tips, "--output", Path(folder, "out.nwk")), repeats=1)
            yield Row(f"`{mode}` keeping all of a tree 1e7 deep", f"{run.seconds:.1f} s, {run.megabytes:.0f} MB")


MEASUREMENTS = [reductions, pruning, rewriting, chain]
