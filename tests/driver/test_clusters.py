"""What goes wrong on clusters: cold caches, launchers, signals, and inputs that change."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from support import FIGURE_1, MPIRUN, ROOT, in_process, python, the_error

import bsp
from bsp.base import launchers
from bsp.native import cache
from bsp.native.levels import Level
from bsp.native.linker import ObjectCode
from bsp.team.team import Team
from mapreduce_facade.engines import engine_for, spark

pytestmark = pytest.mark.more

COUNTING = """
import runpy, sys
from bsp.native import cache
compile = cache.compile_now
cache.compile_now = lambda build: print("built one", file=sys.stderr) or compile(build)
runpy.run_module("bsp.run", run_name="__main__")
"""

STALLING = """
import os, time, dataclasses, homs
def leaf(a):
    if a == 2:
        open(f"stalled-{os.getpid()}", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
    return a
hom = dataclasses.replace(homs.total, leaf=leaf, exact=True)
"""


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore them


def test_several_ranks_compile_once_and_a_damaged_kernel_is_not_loaded(tmp_path):
    scope = {**os.environ, "HILLFOLD_CACHE": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}  # which we must not heed
    done = python("-c", COUNTING, FIGURE_1, ranks=4, env=scope)
    kernels = sorted(tmp_path.glob("*.kernel"), key=os.path.getsize)
    assert (done.stdout, done.stderr.count("built one")) == ("17\n", len(kernels))
    assert done.stderr.count(cache.NOTE) == 1
    kernels[0].write_bytes(kernels[0].read_bytes()[:-100])
    done = python("-c", COUNTING, FIGURE_1, "--quiet", env=scope)
    assert (done.stdout, done.stderr) == ("17\n", "built one\n")


def test_a_failed_compilation_is_remembered_for_one_run_only(tmp_path, monkeypatch):
    monkeypatch.setenv("HILLFOLD_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "compile_now", lambda build: build(None))
    failure, success = ObjectCode(b"", [], [], True, "out of memory"), ObjectCode(b"code", ["entry"], [], True, None)
    assert cache._fetch("key", lambda _: failure) == cache._fetch("key", lambda _: success) == failure
    monkeypatch.setattr(cache, "_started", time.time() + 60)
    assert cache._fetch("key", lambda _: success) == cache._fetch("key", lambda _: failure) == success


def test_each_processor_has_its_own_kernels(monkeypatch):
    ours = cache._toolchain.__wrapped__()
    name, features = cache.level()
    for other in [("other", features), (name, features + ",+other")]:
        monkeypatch.setattr(cache, "level", lambda other=other: Level(*other))
        assert cache._toolchain.__wrapped__() != ours


def test_a_missing_library_says_what_to_install():
    done = python("-m", "bsp.run", FIGURE_1, env={**os.environ, "PMI_SIZE": "2", "MPI4PY_LIBMPI": "libabsent.so"})
    assert "hillfold[mpich]" in the_error(done)


def test_ranks_that_are_each_alone_are_refused():
    done = python("-m", "bsp.run", FIGURE_1, env={**os.environ, "SLURM_STEP_NUM_TASKS": "4"})
    assert "srun --mpi=pmi2" in the_error(done)
    assert python("-m", "bsp.run", FIGURE_1, env={**os.environ, "SLURM_NTASKS": "4"}).stdout == "17\n"


@pytest.mark.skipif("HILLFOLD_MPIRUN" in os.environ, reason="needs MPICH's mpirun")
class TestMpich:
    def test_ranks_that_are_told_only_a_port_form_one_job(self):
        words = [*MPIRUN, "-pmi-port", "-n", "2", sys.executable, "-m", "bsp.run", FIGURE_1]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
        assert (done.stdout, "2 ranks" in done.stderr) == ("17\n", True), done.stderr

    def test_one_rank_reads_standard_input_that_does_not_come_through_the_launcher(self):
        for script in ('cat "$1" | "$0" -m bsp.run -', 'exec "$0" -m bsp.run - < "$1"'):
            words = [*MPIRUN, "-n", "1", "sh", "-c", f"{script} --format tokens", sys.executable, FIGURE_1]
            assert subprocess.check_output(words, stdin=subprocess.DEVNULL, timeout=200) == b"17\n"


@pytest.mark.parametrize("name", ["PMI_PORT", "PMIX_RANK", "ALPS_APP_PE", "PALS_RANKID", "MV2_COMM_WORLD_RANK"])
def test_mpi_is_asked_when_a_launcher_tells_no_size(monkeypatch, name):
    assert not launchers.may_have_peers()
    monkeypatch.setenv(name, "0")
    assert launchers.may_have_peers()


@pytest.mark.parametrize("name", ["ALPS_APP_PE", "PALS_RANKID", "MV2_COMM_WORLD_RANK"])
def test_a_second_rank_that_is_alone_is_refused(name):
    assert "does not match" in the_error(python("-m", "bsp.run", FIGURE_1, env={**os.environ, name: "1"}))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("SLURM_STEP_NUM_TASKS=1 SLURM_CPUS_ON_NODE=8", ("local", 8)),
        ("SLURM_STEP_NUM_TASKS=1 SLURM_CPUS_ON_NODE=8 PMI_SIZE=1", ("local", 8)),
        ("SLURM_STEP_NUM_TASKS=1 SLURM_CPUS_ON_NODE=128", ("local", 64)),
        ("SLURM_STEP_NUM_TASKS=1 PMI_SIZE=1 MPI_LOCALNRANKS=1", ("mpi", 1)),
        ("SLURM_STEP_NUM_TASKS=4", ("mpi", 1)),  # each task runs its own job, on COMM_SELF
    ],
)
def test_a_lone_slurm_task_uses_its_cores(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.delenv("PYSPARK_GATEWAY_PORT", raising=False)
    for assignment in variables.split():
        monkeypatch.setenv(*assignment.split("="))
    engine = engine_for(Team())
    assert (engine.name, engine.workers) == expected


@pytest.mark.parametrize(("arrivals", "end"), [([3, 4, 5.5], 7.5), ([16, 19], 23.75), ([], 120), (range(999), 120)])
def test_spark_waits_until_executors_stop_arriving(monkeypatch, arrivals, end):
    naps = []
    monkeypatch.setattr(spark, "time", SimpleNamespace(time=lambda: sum(naps), sleep=naps.append))
    monkeypatch.setattr(spark, "_executors", lambda _: sum(arrival <= sum(naps) for arrival in arrivals))
    spark._await_executors(SimpleNamespace(startTime=0))
    assert sum(naps) == pytest.approx(end, abs=0.3)


@pytest.mark.spark
def test_a_standalone_spark_is_planned_for_all_its_cores():
    done = python("-m", "mapreduce_facade.run", FIGURE_1, "--master", "local-cluster[1,5,1024]")
    assert (done.stdout, "5 workers" in done.stderr) == ("17\n", True), done.stderr


@pytest.mark.parametrize(
    ("module", "ranks"), [("bsp.run", 2), ("mapreduce_facade.run", 2), ("mapreduce_facade.run", 0)]
)
@pytest.mark.parametrize("event", ["killed rank", "interrupt", "changed input"])
def test_the_job_ends_without_an_answer(write, tmp_path, module, ranks, event):
    write("stalling.py", STALLING)
    path = write("a.tokens", "1 / 2 / 3 / 4 / ")
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    words = [*launcher, sys.executable, "-m", module, path, "--hom", "stalling.py:hom", "--no-check", "--chunks", "4"]
    words += [] if ranks else ["--workers", "2"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=tmp_path, text=True, preexec_fn=heed_interrupts, **pipes) as job:
        try:
            while not (stalled := list(tmp_path.glob("stalled-*"))):
                assert job.poll() is None
                time.sleep(0.02)
            if event == "killed rank":
                os.kill(int(stalled[0].name.split("-")[1]) if ranks else job.pid, signal.SIGKILL)
            elif event == "interrupt":
                job.send_signal(signal.SIGINT)
            else:
                path.write_text("1 / 2 / 3 / 5 / ")
                write("go", "")
            out, err = job.communicate(timeout=60)  # returns only when every process has let go of the pipes
        finally:
            write("go", "")
    assert job.returncode != 0
    assert not any(line.isdigit() for line in out.splitlines())
    assert "Traceback" not in err
    assert event != "changed input" or "changed during the run" in err


def test_explain_walks_through_the_papers_example(capfd):
    done = in_process(capfd, ROOT / "docs/examples/figure1.tokens", "--chunks", 4, "--explain", "--quiet")
    assert done.stdout == "17\n"
    assert done.stderr.replace(f"{ROOT}/", "") in (ROOT / "docs/algorithm.md").read_text()


def test_many_chunks(tmp_path):
    bsp.generate_tree("deep", 20_000, path := tmp_path / "a.npy")
    assert bsp.reduce("max-path", path, chunks=3000, algorithm="mating") == bsp.reduce("max-path", path)
