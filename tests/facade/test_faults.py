"""Kill real workers and real jobs, and see what runs again."""

import os
import signal
from collections import Counter
from dataclasses import replace

import pytest
from support import python

import bsp
import homs
import mapreduce_facade as mr

pytestmark = pytest.mark.more

RETRYING = ["local", pytest.param("spark", marks=pytest.mark.spark)]

# Sums the values, noting each leaf that it folds. It kills its own process at the leaf named in `fuse`.
WITNESS = """
import os, signal
from dataclasses import replace
import homs

def leaf(a):
    if os.path.exists(f"{folder}/fuse-{{a}}"):
        os.remove(f"{folder}/fuse-{{a}}")
        os.kill(os.getpid(), signal.SIGKILL)
    with open("{folder}/log", "a") as log:
        log.write(f"{{a}}\\n")
    return a

def lift(a, before, after):
    return leaf(a) + before + after

witness = replace(homs.total, leaf=leaf, exact=True, context=replace(homs.total.context, lift=lift))
"""


@pytest.fixture
def witness(write, tmp_path):
    return f"{write('witness.py', WITNESS.format(folder=tmp_path))}:witness"


@pytest.fixture
def folded(tmp_path):
    """Return how often each leaf was folded since the last call."""

    def folded():
        log = tmp_path / "log"
        counts = Counter(map(int, log.read_text().split())) if log.exists() else Counter()
        log.write_text("")
        return counts

    return folded


@pytest.fixture
def eight_leaves(write):
    return write("leaves.tokens", "".join(f"{value} / " for value in range(1, 9)))


@pytest.mark.parametrize("engine", RETRYING, indirect=True)
def test_a_killed_worker_is_replaced(engine, witness, folded, eight_leaves, write):
    fuse = write("fuse-6", "")
    assert mr.reduce(witness, eight_leaves, check=False, chunks=8, engine=engine) == 36
    assert not fuse.exists()
    assert folded().keys() == set(range(1, 9))


def test_only_the_hills_of_a_lost_worker_are_built_again(witness, folded, eight_leaves, write):
    write("fuse-6", "")
    assert mr.reduce(witness, eight_leaves, check=False, chunks=8, engine="local", workers=2) == 36
    assert folded() == {1: 1, 2: 2, 3: 1, 4: 2, 5: 1, 6: 1, 7: 1, 8: 1}


@pytest.mark.parametrize("engine", RETRYING, indirect=True)
def test_a_worker_killed_in_round_two(engine, witness, write):
    fuse = write("fuse-7", "")  # only `lift` meets the root
    assert (
        mr.reduce(witness, write("a.tokens", "7 1 2 / / / "), check=False, chunks=2, algorithm="mating", engine=engine)
        == 10
    )
    assert not fuse.exists()


def test_a_worker_that_keeps_dying_ends_the_job():
    job = mr.Job(split=lambda _: [0], map=lambda _: os.kill(os.getpid(), signal.SIGKILL), reduce=max)
    with pytest.raises(bsp.Error, match="worker died 3 times"):
        mr.run_job(job, engine="local")


def test_a_killed_mpi_job_resumes_on_other_ranks(witness, folded, write, tmp_path):
    path = write("leaves.tokens", "".join(f"{value} /".ljust(1 << 20) for value in range(1, 5)))
    words = ["-m", "mapreduce_facade.run", path, "--hom", witness, "--no-check", "--workdir", tmp_path / "work"]
    write("fuse-3", "")
    killed = python(*words, ranks=2)
    assert killed.returncode != 0
    assert "10" not in killed.stdout.split("\n")
    kept = {int(entry.name.split("-")[1]) + 1 for entry in (tmp_path / "work").glob("*/hill-*")}
    assert {1} <= kept <= folded().keys()
    resumed = python(*words, ranks=3)
    assert (resumed.stdout, folded()) == ("10\n", dict.fromkeys({1, 2, 3, 4} - kept, 1))
    assert "3 ranks, 4 chunks" in resumed.stderr


def test_what_changed_or_is_damaged_is_never_reused(engine, witness, folded, eight_leaves, tmp_path):
    def run(hom=witness):
        return mr.reduce(hom, eight_leaves, check=False, chunks=8, engine=engine, workdir=tmp_path / "work"), sorted(
            folded()
        )

    everything = list(range(1, 9))
    assert [run(), run()] == [(36, everything), (36, [])]
    [entry] = (tmp_path / "work").glob("*/hill-2")
    entry.write_bytes(entry.read_bytes().replace(b"K\x03", b"K\x04"))
    entry.with_name("hill-4").write_bytes(entry.with_name("hill-5").read_bytes())
    entry.with_name("hill-6").write_bytes(b"")
    assert run() == (36, [3, 5, 7])
    assert run(replace(homs.total, leaf=lambda a: 2 * a, exact=True))[0] == 72
    status = eight_leaves.stat()
    eight_leaves.write_text(eight_leaves.read_text().replace("8", "9"))
    os.utime(eight_leaves, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run() == (37, [*everything[:-1], 9])


def test_any_job_resumes(engine, folded, tmp_path):
    log = str(tmp_path / "log")

    def square(n):
        with open(log, "a") as file:
            print(n, file=file)
        return [("sum", n * n)]

    def run(count):
        job = mr.Job(split=lambda _: range(count), map=square, reduce=lambda _, parts: sum(parts))
        return mr.run_job(job, engine=engine, workdir=tmp_path / "work")[0][1], len(folded())

    assert [run(4), run(4), run(3)] == [(14, 4), (14, 0), (5, 3)]


def test_a_job_that_could_not_resume_is_refused_before_it_starts(eight_leaves, tmp_path):
    hom = replace(homs.total, leaf=lambda a: a / int(os.environ.get("DIVISOR", 0)), exact=True)
    with pytest.raises(bsp.UsageError, match="cannot use a workdir"):
        mr.reduce(hom, eight_leaves, check=False, engine="mpi", workdir=tmp_path / "work")
