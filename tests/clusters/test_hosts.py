"""What needs root: separate hosts, a read-only install, and a second MPI library. Run by `make test-hosts`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster_jobs import JOBS
from support import FIGURE_1, ROOT, the_error

import bsp

pytestmark = pytest.mark.hosts
OPEN_MPI = "mpirun.openmpi --allow-run-as-root --oversubscribe"
PRIVATE_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def call(*words, **variables):
    scope = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", **variables}
    return subprocess.run(
        list(map(str, words)), env=scope, capture_output=True, text=True, timeout=250, stdin=subprocess.DEVNULL
    )


def test_three_hosts(tmp_path):
    bsp.generate_tree("monadic", 3_000_000, path := tmp_path / "chain.npy")
    done = call(ROOT / "tests/clusters/three-hosts", sys.executable, "-m", "bsp.run", path, "--chunks", 10)
    assert (done.stdout, "3 ranks" in done.stderr) == (f"{bsp.reduce('max-path', path)}\n", True), done.stderr
    assert sum(map(int, re.findall(r"link bytes (\d+)", done.stderr))) > 2_000_000


def test_a_read_only_install_and_home(tmp_path):
    for package in ("bsp", "homs"):
        shutil.copytree(ROOT / package, tmp_path / "site" / package, ignore=shutil.ignore_patterns("__pycache__"))
    script = 'mount --bind -o ro "$HOME" "$HOME" && cd "$HOME" && exec python -m bsp.run "$0" --quiet'
    scope = {"HOME": str(tmp_path / "site"), "TMPDIR": str(tmp_path), "HILLFOLD_CACHE": "", "XDG_CACHE_HOME": ""}
    done = call("unshare", "--mount", "sh", "-c", script, FIGURE_1, **scope)
    assert (done.stdout, done.stderr) == ("17\n", "")
    assert list(tmp_path.glob("hillfold-*/*.kernel"))


def test_the_collectives_on_open_mpi(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path))  # or the ranks race to remove older runs' folders
    words = [
        *OPEN_MPI.split(),
        "-n",
        3,
        "python",
        "-m",
        "pytest",
        "--with-mpi",
        "-q",
        "-p",
        "no:cacheprovider",
        ROOT / "tests/mpi",
    ]
    done = call(*PRIVATE_NETWORK, *words, MPI4PY_LIBMPI="libmpi.so.40")
    assert (done.returncode, done.stdout.count(" passed")) == (0, 3), done.stdout + done.stderr


@pytest.mark.parametrize(("launcher", "library"), [("mpirun", {"MPI4PY_LIBMPI": "libmpi.so.40"}), (OPEN_MPI, {})])
def test_each_launcher_with_the_other_library(launcher, library):
    done = call(*PRIVATE_NETWORK, *launcher.split(), "-n", 2, "python", "-m", "bsp.run", FIGURE_1, **library)
    assert "the launcher does not match the MPI library" in the_error(done)


@pytest.mark.parametrize("job", JOBS)
def test_loads_and_parents_across_three_hosts(tmp_path, job):
    def run(*words):
        done = call(ROOT / "tests/clusters/three-hosts", sys.executable, "-m", "bsp.run", *words)
        assert (done.returncode, "3 ranks" in done.stderr) == (0, True), done.stderr

    job(tmp_path, run)
