"""The batch scripts, on a real two-node Slurm. Run by `make test-slurm`."""

import json
import os
import pty
import re
import subprocess
import sys
import time
from collections import Counter

import pytest
from cluster_jobs import JOBS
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


def at_a_terminal(command, typed=""):
    """Run a command on a terminal, type some lines, and return its status."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    try:
        with subprocess.Popen(command, stdin=terminal, stdout=terminal) as job:
            try:
                return job.wait(120)
            finally:
                job.terminate()
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize("pmi", ["none", "pmi2"])
def test_a_command_typed_in_an_interactive_step_runs(write, tmp_path, pmi):
    job = f"python -m bsp.run {FIGURE_1}"
    lines = [
        f"{job} > plain 2>&1",
        f'echo "$({job} 2>&1)" > substituted',
        f"srun --overlap --mpi=pmi2 sh -c '{job}; true' > nested 2>&1 < /dev/null",
        "exit",
    ]
    write("commands", "\n".join(lines))
    assert at_a_terminal(["srun", "-n2", f"--mpi={pmi}", "--pty", "bash", "--norc"], ". ./commands\n") == 0
    for name, ranks in [("plain", "1 rank,"), ("substituted", "1 rank,"), ("nested", "2 ranks,")]:
        shown = (tmp_path / name).read_text()
        assert (shown.splitlines().count("17"), ranks in shown) == (1, True), shown


def test_a_script_given_a_terminal_still_runs_on_every_task(write, tmp_path):
    script = write("job.sh", f"python -m bsp.run {FIGURE_1} --report report.json; true")
    assert at_a_terminal(["srun", "-n2", "--mpi=pmi2", "--pty", "bash", script]) == 0
    assert json.loads((tmp_path / "report.json").read_text())["ranks"] == 2


@pytest.mark.parametrize("cores", [1, 8])
def test_one_task_has_a_worker_for_each_of_its_cores(tmp_path, cores):
    words = ["python", "-m", "mapreduce_facade.run", FIGURE_1, "--report", "report.json"]
    assert subprocess.check_output(["srun", "-n1", f"-c{cores}", "--mpi=pmi2", *words], timeout=200) == b"17\n"
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["engine"], report["ranks"]) == ("local", min(cores, len(os.sched_getaffinity(0))))


def test_the_sweep_without_a_task_count_has_a_rank_for_each_node(tmp_path):
    assert run("sweep.sbatch", "reports", FIGURE_1, options=("-N2",))[:2] == (0, "17\n" * 2)
    assert [json.loads(path.read_text())["ranks"] for path in sorted(tmp_path.glob("reports/*"))] == [1, 2]


def test_a_task_of_an_array_requeues_itself_alone(write, monkeypatch):
    # The last task to start is the one that has the array's own id.
    step = 'echo $SLURM_ARRAY_TASK_ID >> started; [ "$SLURM_ARRAY_TASK_ID$SLURM_RESTART_COUNT" != 1 ] || exec sleep 200'
    started = write("started", "")
    monkeypatch.setenv("HILLFOLD_LAUNCHER", f"sh {write('step.sh', step)}")
    job = submit("mapreduce.sbatch", "--workdir", "work", options=("-n1", "--array=0-1%1")).stdout.strip()
    wait_until(lambda: started.read_text().split() == ["0", "1"])
    subprocess.run(["scancel", "--batch", "--signal=USR1", f"{job}_1"], check=True)
    wait_until(lambda: not subprocess.check_output(["squeue", "-h", "-j", job]))
    assert started.read_text().split() == ["0", "1", "1"]


def test_the_comparison():
    status, out, err = run("compare.sbatch", FIGURE_1)
    assert (status, len(re.findall(r"answer +17 +17 +17 +17", out))) == (0, 1), err


def test_the_sweep_can_be_plotted(tmp_path):
    assert run("sweep.sbatch", "my reports", FIGURE_1, options=("-N2", "-n3"))[:2] == (0, "17\n" * 3)
    assert [json.loads(path.read_text())["ranks"] for path in sorted(tmp_path.glob("my reports/*"))] == [1, 2, 3]
    assert python("-m", "bsp.sweep", tmp_path / "my reports", cwd=ROOT).returncode == 0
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


@pytest.mark.parametrize("job", JOBS)
def test_loads_and_parents(tmp_path, job):
    def run_on_four(*words):
        status, _, err = run("run.sbatch", *words)
        assert (status, "4 ranks" in err) == (0, True), err

    job(tmp_path, run_on_four)
