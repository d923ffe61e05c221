"""The MapReduce commands."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from support import FIGURE_1, ROOT, in_process, python, the_error

import mapreduce_facade as mr
from bsp import Error, sweep
from bsp import run as supersteps
from mapreduce_facade import compare, comparison, run

pytestmark = pytest.mark.more


def test_it_takes_every_option_of_bsp_run():
    assert supersteps.PARSER._option_string_actions.keys() < run.PARSER._option_string_actions.keys()


def test_the_default_engine():
    assert " workers, " in python("-m", "mapreduce_facade.run", FIGURE_1, "--workers", 3).stderr
    done = python("-m", "mapreduce_facade.run", FIGURE_1, ranks=2)
    assert (done.stdout, "2 ranks" in done.stderr) == ("17\n", True)


def test_compare(tmp_path):
    done = python("-m", "mapreduce_facade.compare", FIGURE_1, "--chunks", 4, "--plot", tmp_path / "a.png", ranks=2)
    rows = {line[:20].strip(): line[20:].split() for line in done.stdout.splitlines()}
    assert (rows["answer"], rows["chunks"], rows["supersteps or rounds"]) == (["17"] * 4, ["4"] * 4, list("3321"))
    assert {"bytes moved", "hills (s)", "total (s)"} < rows.keys()
    assert Image.open(tmp_path / "a.png").size == (1200, 450)
    assert [facts["answer"] for facts in mr.compare_models("leaves", FIGURE_1)] == [9] * 4


@pytest.mark.parametrize(
    ("words", "rows"),
    [("monday.jsonl --all-columns", "2"), ("apes.nwk --let own=down_sum(up_sum(1)) --nodes roots", "1")],
)
def test_compare_a_table_and_columns(capfd, words, rows):
    name, *flags = words.split()
    done = in_process(capfd, ROOT / "docs/examples" / name, *flags, "--repeats", 1, "--workers", 2, module=compare)
    assert done.stdout.splitlines()[1].split() == ["answer", *[rows] * 4], done.stderr


def test_compare_gives_both_models_the_same_workers_and_takes_turns(monkeypatch):
    order, run, drive = [], comparison.supersteps.run, comparison.rounds.drive
    monkeypatch.setattr(comparison.supersteps, "run", lambda *given: order.append("B") or run(*given))
    monkeypatch.setattr(comparison.rounds, "drive", lambda *given: order.append("MD"[given[2]]) or drive(*given))
    reports = mr.compare_models("max-path", FIGURE_1, workers=3, chunks=4, repeats=2, from_disk=True)
    assert [(facts["ranks"], facts["answer"], len(facts["totals"])) for facts in reports] == [(3, 17, 2)] * 5
    assert "".join(order) == "B" + "BBMMD" + "DMMBB"


def test_a_sweep_is_listed_and_drawn(tmp_path, capfd):
    assert "holds no ranks" in the_error(in_process(capfd, tmp_path, module=sweep))
    for ranks in (1, 2):
        in_process(capfd, FIGURE_1, "--workers", ranks, "--report", tmp_path / f"ranks-{ranks}.json")
    done = in_process(capfd, tmp_path, module=sweep)
    assert "a speed-up of 1.00" in done.stderr and Image.open(done.stdout.strip()).size == (900, 456)


def test_compare_fails_when_the_answers_differ(write, capfd):
    source = (
        "import homs, dataclasses\nc = iter(range(9))\nh = dataclasses.replace(homs.size, finish=lambda x: next(c))"
    )
    write("drifting.py", source)
    done = in_process(
        capfd, FIGURE_1, "--hom", f"{write('h.py', 'from drifting import h')}:h", "--engine", "mpi", module=compare
    )
    assert (done.returncode, "answers differ" in done.stderr) == (1, True)


def test_without_pyspark(capfd, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert "hillfold[spark]" in the_error(in_process(capfd, FIGURE_1, "--engine", "spark", module=run))


@pytest.mark.spark
def test_without_java(monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "/nowhere")
    assert "Java 17" in the_error(python("-m", "mapreduce_facade.run", FIGURE_1, "--engine", "spark"))


@pytest.mark.spark
def test_on_a_local_cluster_with_a_relative_path():
    done = python(
        "-m", "mapreduce_facade.run", FIGURE_1.name, "--master", "local-cluster[2,1,1024]", cwd=FIGURE_1.parent
    )
    assert done.stdout == "17\n", done.stderr


@pytest.mark.spark
def test_under_spark_submit():
    folder = Path(sys.executable).parent
    scope = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    words = [
        folder / "spark-submit",
        "--master",
        "local[3,2]",
        "--conf",
        "spark.ui.enabled=false",
        run.__file__,
        FIGURE_1,
    ]
    done = subprocess.run(words, env=scope, capture_output=True, text=True, timeout=200)
    # spark-submit joins Python's two streams.
    assert (done.stdout.splitlines().count("17"), "3 workers" in done.stdout) == (1, True), done.stdout + done.stderr


@pytest.mark.parametrize("answers", [(10**400, 10**400 + 1), (1e-12, 2e-12), ({"a": (1, 2.0)}, {"a": (1, 2.1)})])
def test_the_comparison_sees_small_differences(answers):
    with pytest.raises(Error, match="differ"):
        comparison.check_agreement([SimpleNamespace(answer=answer) for answer in answers])
