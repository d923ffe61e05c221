"""Ranks on one host with no launcher, and the `hillfold` command."""

import contextlib
import gzip
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from forests import WRITERS, random_tree, reference, spelling
from support import FIGURE_1, ROOT, in_process, python, the_error

import bsp
from bsp import run
from bsp.base import cores
from bsp.cli import launch
from bsp.steps.schedule import ALGORITHMS
from bsp.team.local import local_team
from homs import Homomorphism

BOOKS, SHOP = ROOT / "docs/examples/books.xml", ROOT / "docs/examples/shop.json"
HILLFOLD = "-c", "from bsp.cli.launch import main; main()"


def children():
    return set(Path(f"/proc/self/task/{threading.get_native_id()}/children").read_text().split())


@pytest.fixture(autouse=True)
def nothing_is_left():
    before = children(), len(os.listdir("/proc/self/fd"))
    yield
    assert children() <= before[0]
    assert len(os.listdir("/proc/self/fd")) <= before[1] + 2  # Arrow opens a pipe when it is first used


@pytest.fixture
def any_input_is_large(monkeypatch):
    monkeypatch.setattr("bsp.driver.workers.WORTH_A_WORKER", 1)
    monkeypatch.setattr("bsp.driver.workers.usable_cores", lambda: 3)


def adding(leaf=lambda a: a, **others):
    return Homomorphism(leaf=leaf, node=lambda a, b: a + b, merge=lambda a, b: a + b, unit=0, exact=True, **others)


def test_large_buffers_cross_in_every_direction_at_once():
    def parcel(sender, receiver):
        numbers = np.arange(300_000) * sender + receiver
        return numbers, pa.table({"n": numbers}), np.empty(0), "x" * 70_000

    def work(team):
        ranks = range(team.size)
        for _ in range(2):
            got = team.exchange({rank: parcel(team.rank, rank) for rank in ranks}, ranks)
            for rank in ranks:
                np.testing.assert_equal(got[rank][::2], parcel(rank, team.rank)[::2])
                assert got[rank][1::2] == parcel(rank, team.rank)[1::2]
                assert got[rank][0].flags.writeable
        assert team.allgather(team.rank) == [0, 1, 2, 3]
        return team.gather((team.rank, team.broadcast(team.rank + 7)))

    with local_team(4, work) as team:
        assert work(team) == [(rank, 7) for rank in range(4)]


def test_a_rank_that_runs_ahead_is_heard_in_order():
    with local_team(3, lambda team: [team.gather(number) for number in range(500)]) as team:
        assert [team.gather(number) for number in range(500)] == [[number] * 3 for number in range(500)]


def test_closing_a_generator_ends_its_workers():
    def pulled():
        with local_team(3, lambda team: (team.gather(os.getpid()), time.sleep(600))) as team:
            yield team.gather(0)[1:]

    pids = next(generator := pulled())
    assert set(map(str, pids)) <= children()
    generator.close()
    assert not set(map(str, pids)) & children()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "worker 2 was ended by signal 9"),
        (lambda: os._exit(0), "worker 2 exited with status 0"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "worker 2 ended before the others"),
    ],
)
def test_a_lost_worker_is_an_error(fault, message):
    with local_team(3, lambda team: fault() if team.rank == 2 else team.allgather(0)) as team:
        for collective in (team.allgather, team.broadcast):
            with pytest.raises(bsp.Error, match=message):
                collective(0)


@pytest.mark.parametrize("extension", WRITERS)
def test_the_answer_does_not_depend_on_the_workers(write, extension):
    source = random.Random(extension)
    for algorithm, workers, chunks in zip(ALGORITHMS, (2, 3, 5), (17, None, 2), strict=True):
        forest = [random_tree(source, 90, source.randint(1, 3))]
        path = write(f"tree.{extension}", WRITERS[extension](forest, source.choice))
        options = {"algorithm": algorithm, "chunks": chunks, "value": "@v" if extension == "xml" else None}
        assert bsp.reduce(spelling, path, workers=workers, **options) == reference(spelling, forest)


def test_rows_do_not_depend_on_the_workers(tmp_path):
    for function, arguments, options in [
        (bsp.per_node, ("depth,size", FIGURE_1), {}),
        (bsp.xpath, ("//author", BOOKS), {"columns": {"name": ".", "title": "../title"}}),
        (bsp.jsonpath, ("$.items[*]", SHOP), {"columns": {"price": "@.price"}}),
    ]:
        expected = function(*arguments, workers=1, **options)
        assert function(*arguments, workers=3, **options) == expected
        assert function(*arguments, workers=3, output=tmp_path / "rows.csv", **options) == len(expected) > 0
        assert os.listdir(tmp_path) == ["rows.csv"]


def test_errors_and_warnings_are_those_of_one_rank(write, capfd):
    path = write("a.xml", "<a><b>" + "<c>text</c>" * 500 + "</d></a>")
    [message] = {the_error(in_process(capfd, path, "--workers", workers)) for workers in (1, 2, 5)}
    assert "</d> does not match" in message
    with pytest.warns(UserWarning, match="no XML element with the attribute 'w'"):
        bsp.reduce("sum", BOOKS, value="@w", workers=3)


def test_a_death_leaves_no_output(write, tmp_path):
    root = os.getpid()
    fatal = adding(lambda a: a if os.getpid() == root else os._exit(3))
    with pytest.raises(bsp.Error, match="worker 1 exited with status 3"):
        bsp.per_node({"a": fatal}, write("a.tokens", "1 / " * 50), workers=2, output=tmp_path / "rows.csv")
    assert os.listdir(tmp_path) == ["a.tokens"]


def test_values_that_cannot_be_pickled_need_no_workers(write, any_input_is_large):
    class Local(int):
        def __add__(self, other):
            return Local(int(self) + int(other))

        __radd__ = __add__

    path = write("a.tokens", "1 / " * 50)
    assert bsp.reduce(adding(finish=lambda total: lambda: total), path, check=False, workers=2)() == 50
    assert bsp.reduce(adding(Local), path, check=False) == 50
    with pytest.raises(bsp.Error, match="cannot be pickled"):
        bsp.reduce(adding(Local), path, check=False, workers=2)


def test_the_defaults(write, tmp_path, capfd, request):
    def ranks(*words, module=launch):
        assert in_process(capfd, *words, "--report", tmp_path / "report.json", module=module).returncode == 0
        return json.loads((tmp_path / "report.json").read_text())["ranks"]

    assert (ranks(FIGURE_1), ranks(FIGURE_1, "--workers", 4)) == (1, 4)
    request.getfixturevalue("any_input_is_large")
    archive = write("a.tokens.gz", gzip.compress(b"1 /"))
    assert (ranks(FIGURE_1), ranks(FIGURE_1, module=run), ranks(archive), ranks(archive, archive)) == (3, 1, 3, 3)
    pids = Homomorphism(leaf=lambda _: {os.getpid()}, node=lambda _, b: b, merge=set.union, unit=set(), exact=True)
    assert len(bsp.reduce(pids, write("a.tokens", "1 / " * 50), check=False)) == 3


@pytest.mark.parametrize("workers", [0, -1, 2.0, "2"])
def test_the_number_of_workers_is_a_positive_integer(workers):
    with pytest.raises(bsp.UsageError, match="integer"):
        bsp.reduce("size", FIGURE_1, workers=workers)


@pytest.mark.parametrize("workers", [None, 2])
def test_a_pipe_that_the_caller_writes(tmp_path, workers, any_input_is_large):
    os.mkfifo(path := tmp_path / "a.tokens")
    writer = threading.Thread(target=path.write_text, args=["1 / " * 500_000])
    writer.start()
    assert bsp.reduce("size", path, workers=workers) == 500_000
    writer.join()


def test_a_script_needs_no_guard_and_no_mpi(write):
    call = f"bsp.reduce('size', ['-', '{FIGURE_1}'], format='tokens', workers=3)"
    script = write("script.py", f"import bsp, sys\nprint('once')\nprint({call}, 'mpi4py' in sys.modules)")
    assert python(script, input="1 /").stdout == f"once\n{bsp.reduce('size', FIGURE_1) + 1} False\n"


def test_under_a_launcher_its_ranks_are_used():
    assert "2 ranks" in python(*HILLFOLD, FIGURE_1, ranks=2).stderr
    assert "without a launcher" in the_error(python(*HILLFOLD, FIGURE_1, "--workers", 2, ranks=2), 2)


@pytest.mark.parametrize(("send", "number", "status"), [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)])
def test_no_worker_outlives_the_command(write, send, number, status):
    stuck = write(
        "stuck.py",
        "import homs, os, time\n"
        "leaf = lambda a: os.write(2, b'.') and time.sleep(600)\n"
        "hom = homs.Homomorphism(leaf=leaf, node=max, merge=max, unit=0, exact=True)",
    )
    words = [*HILLFOLD, write("a.tokens", "1 / " * 50), "--hom", f"{stuck}:hom", "--no-check", "--workers", "3"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *words], start_new_session=True, **pipes) as command:
        try:
            while (said := command.stderr.peek()) and not said.startswith(b"."):
                command.stderr.readline()  # a note on compiling
            assert command.stderr.read(3) == b"..."
            send(command.pid, number)
            assert command.communicate(timeout=30) == (b"", b"")  # the pipes close only when every worker has gone
            assert command.returncode == status
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("group", "mount", "files", "expected"),
    [
        ("0::/a/b", "/ {} rw - cgroup2 none rw", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", "/ {} rw shared:1 - cgroup2 none rw", {"cpu.max": "50000 100000"}, 1),
        ("0::/", "/ {} rw - cgroup2 none rw", {"cpu.max": "9900000 100000"}, 8),
        ("3:cpu,cpuacct:/box", "/box {} rw - cgroup none rw,cpu", {"cpu.cfs_quota_us": "2000"}, 2),
        ("3:cpu:/", "/ {} rw - cgroup none rw,cpu", {"cpu.cfs_quota_us": "-1"}, 8),
    ],
)
def test_control_groups_limit_the_cores(write, tmp_path, monkeypatch, group, mount, files, expected):
    (tmp_path / "a/b").mkdir(parents=True)
    tables = {"cgroup": group, "mountinfo": "9 1 0:1 " + mount.format(tmp_path), "cpu.cfs_period_us": "1000"}
    for name, content in (files | tables).items():
        write(name, content + "\n")
    monkeypatch.setattr(cores, "PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    assert cores.usable_cores() == expected


def test_help_and_version(capfd):
    bare = in_process(capfd, module=launch)
    assert (bare.returncode, bare.stdout) == (0, launch.SHORT_HELP + "\n")
    assert "no input" in the_error(in_process(capfd, "--hom", "size", module=launch), 2)
    for flag, pattern in [("--help", "\nrunning:\n"), ("--help", "\nexamples:\n"), ("--version", "hillfold 0.")]:
        with pytest.raises(SystemExit, match="0"):
            in_process(capfd, flag, module=launch)
        assert pattern in capfd.readouterr().out


@pytest.mark.parametrize("is_terminal", [False, True])
def test_with_no_launcher_the_progress_bar_needs_a_terminal(capfd, monkeypatch, is_terminal):
    monkeypatch.setattr("bsp.driver.progress.DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert ("%|" in in_process(capfd, FIGURE_1, "--workers", 2).stderr) == is_terminal
