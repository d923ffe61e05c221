import gc
import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, in every process that a test starts

import pytest
from hypothesis import HealthCheck, settings
from servers import ftp, s3  # noqa: F401
from support import plan_with

from bsp.formats import reader

QUERIES = ("test_conformance", "test_json", "test_rows", "test_xpath")
FOLDS = ("test_native", "test_own_homs", "test_per_node", "test_programmes")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HILLFOLD_EXAMPLES", 20)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
gc.set_threshold(50_000)  # numba makes much garbage, and each search of it covers every imported library


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start one worker on the queries and the other on the folds, so that neither waits for the other's compiler."""
    items.sort(key=lambda item: item.path.stem not in QUERIES)
    folds = [item for item in items if item.path.stem in FOLDS]
    others = [item for item in items if item.path.stem not in FOLDS]
    half = len(items) // 2
    items[:] = others[:half] + folds + others[half:]


def pytest_runtest_logreport(report):
    """A failure on one rank would leave the others waiting in their next collective."""
    mpi = sys.modules.get("mpi4py.MPI")
    if report.failed and mpi and mpi.COMM_WORLD.size > 1:
        os.write(2, f"rank {mpi.COMM_WORLD.rank}: {report.nodeid}\n{report.longreprtext}\n".encode())
        mpi.COMM_WORLD.Abort(1)


@pytest.fixture
def corpus():
    if "HILLFOLD_CORPUS" not in os.environ:
        pytest.skip("HILLFOLD_CORPUS is not set")
    return Path(os.environ["HILLFOLD_CORPUS"]).resolve()


@pytest.fixture
def write(tmp_path):
    """Write a file into the test's folder, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=[None, 8], ids=["usual windows", "tiny windows"])
def windows(request, monkeypatch):
    """Run once with limits so low that every token meets the end of a window."""
    if request.param:
        monkeypatch.setattr(reader, "BLOCK", request.param)
        monkeypatch.setattr(reader, "LOOKAHEAD", request.param)
        monkeypatch.setattr(reader, "PATIENCE", request.param)
        monkeypatch.setattr("bsp.trees.columns.job.PART_EVENTS", request.param)


@pytest.fixture(params=["by records", "on a spine"])
def direction(request, monkeypatch):
    """Run a query's test as for small records, and as for one that fills the input."""
    if request.param == "on a spine":
        plan_with(monkeypatch, has_large_record=True)


@pytest.fixture(scope="session")
def spark_context():
    """One context for all the tests, as a notebook would have."""
    from bsp.team.team import Team
    from mapreduce_facade.engines import engine_for

    engine = engine_for(Team(), "spark")
    engine.start()
    yield
    engine.stop()


# pytest-mpi would skip a test whose id is "mpi".
@pytest.fixture(params=[pytest.param("mpi", id="one rank"), "local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    """Each engine by name. Here `mpi` has one rank; tests/mpi runs these tests again on three."""
    if request.param == "spark":
        request.getfixturevalue("spark_context")
    return request.param


def pytest_make_parametrize_id(val, argname):
    """A gzip or a zip holds the time, and two workers that start a second apart must name their tests alike."""
    return argname if isinstance(val, bytes) else None
