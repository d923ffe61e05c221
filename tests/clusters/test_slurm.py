"""The batch scripts, on a real two-node Slurm. Run by `make test-slurm`."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter

import pytest
from support import FIGURE_1, ROOT, python

pytestmark = pytest.mark.slurm

# Notes each leaf, and stalls when it first meets each of the last two.
STALLING = """
import os, time, dataclasses, homs
def leaf(a):
    if a >= 5 and not os.path.exists(f"stalled-{a}"):
        open(f"stalled-{a}", "w").close()
        time.sleep(300)
    with open("log", "a") as log:
        log.write(f"{a}\\n")
    return a
hom = dataclasses.replace(homs.total, leaf=leaf, exact=True)
"""


@pytest.fixture(autouse=True)
def active_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


def submit(script, *words, options=("-N2", "-n16")):
    command = ["sbatch", "--parsable", "-o", "out", "-e", "err", *options, ROOT / "slurm" / script, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def run(script, *words, options=("-N2", "-n4")):
    status = submit(script, *words, options=("--wait", *options)).returncode
    with open("out") as out, open("err") as err:
        return status, out.read(), err.read()


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def test_arguments_arrive_intact_and_the_answer_comes_once(write):
    path = write("""it's a "$HOME" * `tree`.tokens""", FIGURE_1.read_bytes())
    status, out, err = run("run.sbatch", path, "--hom", "size", options=("-N2", "-n16"))
    assert (status, out, "16 ranks" in err) == (0, "16\n", True), err


def test_the_status_is_the_runs(write):
    status, out, err = run("run.sbatch", write("a.tokens", "1 / /"))
    assert (status, out, err.count("closes no node")) == (1, "", 1)
    assert run("run.sbatch", "--nonsense")[:2] == (2, "")


def test_a_killed_rank_ends_the_job(write):
    source = "import dataclasses, os, homs\n"
    source += "h = dataclasses.replace(homs.total, leaf=lambda a: os.kill(os.getpid(), 9) if a == 2 else a, exact=True)"
    words = write("a.tokens", "1 / 2 / "), "--hom", f"{write('dying.py', source)}:h", "--no-check"
    assert run("run.sbatch", *words, options=("-N2", "-n2"))[:2] == (137, "")


def test_another_launcher(monkeypatch):
    monkeypatch.setenv("HILLFOLD_LAUNCHER", "mpirun -n 3")
    status, out, err = run("run.sbatch", FIGURE_1)
    assert (status, out, "3 ranks" in err) == (0, "17\n", True), err


def test_a_launcher_that_does_not_match_is_refused(monkeypatch):
    monkeypatch.setenv("HILLFOLD_PMI", "none")
    status, out, err = run("run.sbatch", FIGURE_1)
    assert (status != 0, out, err.count("--mpi=pmi2")) == (True, "", 1), err


def test_the_comparison():
    status, out, err = run("compare.sbatch", FIGURE_1)
    assert (status, len(re.findall(r"answer +17 +17 +17 +17", out))) == (0, 1), err


def test_the_sweep_can_be_plotted(tmp_path):
    assert run("sweep.sbatch", "my reports", FIGURE_1, options=("-N2", "-n3"))[:2] == (0, "17\n" * 3)
    assert [json.loads(path.read_text())["ranks"] for path in sorted(tmp_path.glob("my reports/*"))] == [1, 2, 3]
    assert python("-m", "benchmarks.sweep", tmp_path / "my reports", cwd=ROOT).returncode == 0
    assert (tmp_path / "my reports/speed-up.png").exists()


@pytest.mark.parametrize("cause", ["requeue", "time limit"])
def test_a_job_resumes_where_it_stopped(write, tmp_path, cause):
    write("stalling.py", STALLING)
    words = [
        write("a.tokens", "1 / 2 / 3 / 4 / 5 / 6 / "),
        "--hom",
        "stalling.py:hom",
        "--no-check",
        "--chunks",
        6,
        "--workdir",
        "work",
    ]
    limit = ("--time=2", "--signal=B:USR1@85") if cause == "time limit" else ()
    job = submit("mapreduce.sbatch", *words, options=("-N2", "-n2", *limit)).stdout.strip()
    wait_until(lambda: [len(list(tmp_path.glob(names))) for names in ("work/*/hill-*", "stalled-*")] == [4, 2])
    if cause == "requeue":
        subprocess.run(["scontrol", "requeue", job], check=True)
    wait_until(lambda: not subprocess.check_output(["squeue", "-h", "-j", job]))
    assert (tmp_path / "out").read_text() == "21\n", (tmp_path / "err").read_text()
    counts = Counter((tmp_path / "log").read_text().split())
    assert [counts[leaf] for leaf in "123456"] == [1] * 6
