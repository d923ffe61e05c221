"""What goes wrong on clusters: cold caches, launchers, signals, and inputs that change."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import FIGURE_1, MPIRUN, ROOT, in_process, python, the_error

import bsp
from bsp.native import cache

COUNTING = """
import runpy, sys
from bsp.native import cache
compile = cache._compile
cache._compile = lambda build: print("compiling", file=sys.stderr) or compile(build)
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


def test_sixteen_ranks_compile_once_and_a_damaged_kernel_is_not_loaded(tmp_path):
    scope = {**os.environ, "HILLFOLD_CACHE": str(tmp_path)}
    done = python("-c", COUNTING, FIGURE_1, ranks=16, env=scope)
    kernels = sorted(tmp_path.glob("*.kernel"), key=os.path.getsize)
    assert (done.stdout, done.stderr.count("compiling")) == ("17\n", len(kernels))
    kernels[0].write_bytes(kernels[0].read_bytes()[:-100])
    done = python("-c", COUNTING, FIGURE_1, env=scope)
    assert (done.stdout, done.stderr.count("compiling")) == ("17\n", 1)


def test_each_processor_has_its_own_kernels(monkeypatch):
    ours = cache._toolchain.__wrapped__()
    triple, name, features = cache.processor()
    for other in [(triple, "other", features), (triple, name, features + ",+other")]:
        monkeypatch.setattr(cache, "processor", lambda other=other: other)
        assert cache._toolchain.__wrapped__() != ours


def test_a_missing_library_says_what_to_install():
    done = python("-m", "bsp.run", FIGURE_1, env={**os.environ, "PMI_SIZE": "2", "MPI4PY_LIBMPI": "libabsent.so"})
    assert "hillfold[mpich]" in the_error(done)


def test_ranks_that_are_each_alone_are_refused():
    done = python("-m", "bsp.run", FIGURE_1, env={**os.environ, "SLURM_STEP_NUM_TASKS": "4"})
    assert "srun --mpi=pmi2" in the_error(done)
    assert python("-m", "bsp.run", FIGURE_1, env={**os.environ, "SLURM_NTASKS": "4"}).stdout == "17\n"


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
