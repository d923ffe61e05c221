"""The commands, as a user starts them."""

import gc
import json
import os

import dendropy
import numpy as np
import pytest
from forests import spelling_hash
from lxml import etree
from support import CASES, FIGURE_1, ROOT, in_process, python, the_error

import bsp
import homs
from bsp import generate
from bsp.native.structs import Struct
from bsp.trees import random_trees as trees


def test_the_answer_alone_is_on_standard_output(tmp_path):
    done = python("-m", "bsp.run", FIGURE_1, "--chunks", 4, "--report", tmp_path / "report.json", ranks=3)
    assert (done.returncode, done.stdout) == (0, "17\n")
    assert done.stderr.count("3 ranks, 4 chunks") == 1
    report = json.loads((tmp_path / "report.json").read_text())
    expected = {"answer": 17, "bytes": 70, "ranks": 3, "chunks": 4, "algorithm": "simplified", "refolded_chunks": 0}
    assert report | expected == report
    assert report["mating_pairs"] > 0 < report["bytes_sent"]
    assert 2 * report["seconds"]["total"] == pytest.approx(sum(report["seconds"].values()))


def test_with_no_input_it_runs_a_sample(capfd):
    done = in_process(capfd)
    assert int(done.stdout) > 0
    assert "generated" in done.stderr
    assert "seconds: plan" in done.stderr


def test_the_default_job_follows_the_format(write, capfd):
    path = write("a.xml", '<a v="2.5"><b v="4"/><b/></a>')
    done = in_process(capfd, path, "--quiet")
    assert (done.stdout, done.stderr) == ("3\n", "")
    assert in_process(capfd, path, "--value", "@v").stdout == "6.5\n"
    assert "name an attribute" in in_process(capfd, path, "--hom", "sum", "--quiet").stderr


@pytest.mark.parametrize("content", ["<a><b/></a>", "\ufeff\n(a);", "[&R] (a);", "1 2 / /"])
def test_the_format_goes_by_the_first_bytes(write, content):
    assert bsp.reduce("size", write("tree.dat", content)) == 2


def test_latin_1(write):
    content = '<?xml version="1.0" encoding="ISO-8859-1"?><é größe="3"><é größe="4"/></é>'.encode("latin-1")
    assert bsp.reduce("sum", write("a.xml", content), value="@größe", chunks=9) == 7


@pytest.mark.parametrize(
    "words",
    [
        ["--chunks", 0],
        ["--algorithm", "fast"],
        ["--value", "v"],
        ["--report", FIGURE_1],
        ["--report", ""],
        ["--hom", "missing.py:a"],
    ],
)
def test_bad_usage_exits_with_2(capfd, words):
    assert the_error(in_process(capfd, FIGURE_1, *words), 2)


def test_an_error_is_the_same_on_any_number_of_ranks(write):
    path = write("a.xml", "<a><b>" + "<c>text</c>" * 5000 + "</d></a>")
    [message] = {the_error(python("-m", "bsp.run", path, ranks=ranks)) for ranks in (None, 2, 5)}
    assert "</d> does not match the start tag <b> at byte 3" in message
    assert "unrecognized" in the_error(python("-m", "bsp.run", "--nonsense", ranks=3), 2)


def test_the_progress_bar_shows_under_mpirun():
    script = "import runpy, bsp.driver.progress as p; p.DELAY = 0; runpy.run_module('bsp.run', run_name='__main__')"
    assert "%|" in python("-c", script, FIGURE_1, ranks=2).stderr
    assert python("-c", script, FIGURE_1, "--quiet", ranks=2).stderr == ""


def test_a_warm_run_imports_neither_numba_nor_mpi():
    script = f"import bsp, sys; bsp.reduce('size', '{FIGURE_1}'); print({{'numba', 'mpi4py'}} & sys.modules.keys())"
    bsp.reduce("size", FIGURE_1)
    assert python("-c", script).stdout == "set()\n"


@pytest.mark.parametrize("output", ["a.csv", "a.jsonl"])
def test_a_warm_query_imports_no_library_that_it_can_do_without(tmp_path, capfd, output):
    words = [ROOT / "docs/examples/books.xml", "--xpath", "//book", "--column", "t=title", "--column", "n=count(*)"]
    words += ["--output", tmp_path / output]
    in_process(capfd, *words)
    spy = "import sys\nclass Spy: find_spec = lambda name, *_: print(name, file=sys.__stdout__)\n"
    spy += "sys.meta_path.insert(0, Spy)\n"
    sought = set(python("-c", spy + "from bsp.cli.launch import main; main()", *words).stdout.split())
    assert "pyarrow" in sought and not sought & {"lark", "llvmlite", "pandas", "homs.programmes"}


@pytest.mark.parametrize("shape", trees.SHAPES)
def test_a_seed_gives_one_tree_in_every_format(tmp_path, capfd, monkeypatch, shape):
    monkeypatch.setattr(trees, "BLOCK", 64)
    paths = [tmp_path / f"tree.{extension}" for extension in ("npy", "tokens", "nwk", "xml")]
    for path in paths:
        assert in_process(capfd, shape, "2e2", path, "--seed", 5, module=generate).returncode == 0
    hashes = {bsp.reduce(spelling_hash, path, value="@value" if path.suffix == ".xml" else None) for path in paths}
    assert len(hashes) == 1
    assert etree.parse(paths[3]).xpath("count(//n)") == len(dendropy.Tree.get(path=paths[2], schema="newick").nodes())
    assert bsp.reduce("size", paths[0]) == 200
    bsp.generate_tree(shape, 200, paths[0], seed=6)
    assert bsp.reduce(spelling_hash, paths[0]) not in hashes


@pytest.mark.parametrize(("shape", "least", "most"), [("shallow", 10, 10), ("deep", 300, 3000), ("monadic", 3e5, 3e5)])
def test_the_shapes(tmp_path, shape, least, most):
    height = bsp.generate_tree(shape, 300_000, tmp_path / "a.npy")
    tokens = np.load(tmp_path / "a.npy")
    depths = np.cumsum(np.where(tokens == -(2**31), -1, 1))
    assert least <= height == depths.max() <= most
    assert depths[:-1].min() == 1
    assert len(np.unique(tokens)) == 200


def test_the_collectives_under_pytest_mpi(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path))  # or the ranks race to remove older runs' folders
    done = python("-m", "pytest", "--with-mpi", "-q", "-p", "no:cacheprovider", ROOT / "tests/mpi", ranks=3, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    # Without enough ranks pytest-mpi skips its tests and succeeds.
    assert done.stdout.count(" passed") == 3, done.stdout
    assert "HILLFOLD_CORPUS" not in os.environ or "skipped" not in done.stdout


def test_a_report_to_standard_output_leaves_the_log_behind_it(write):
    log = write("log", "earlier\n")
    with log.open("a") as appended:
        python("-m", "bsp.run", FIGURE_1, "--report", "/dev/stdout", capture_output=False, stdout=appended)
    assert log.read_text().startswith("earlier\n{")
    assert log.read_text().endswith("}\n17\n")


def test_the_answer_is_utf_8_in_any_locale(write):
    scope = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = python("-m", "bsp.run", write("a.xml", "<a>木</a>"), "--xpath", "string(/a)", env=scope, text=False)
    assert done.stdout == "木\n".encode()


def test_a_huge_float_prints_no_invented_digits(write, capfd):
    assert in_process(capfd, write("a.nwk", "a:1e23;")).stdout == "1e+23\n"


def test_values_that_xml_lacks_bring_a_warning(write):
    path = write("a.xml", "<a>" + "<b/>" * 9 + '<b v="4"/></a>')
    with pytest.warns(UserWarning, match="name an attribute"):
        assert bsp.reduce(homs.total, path) == 0
    with pytest.warns(UserWarning, match="no XML element with the attribute 'w'"):
        assert bsp.reduce("sum", path, value="@w", chunks=4) == 0
    assert bsp.reduce("sum", path, value="@v", chunks=4) == 4


@pytest.mark.parametrize("chunks", [2.0, "2"])
def test_the_number_of_chunks_is_an_integer(chunks):
    with pytest.raises(bsp.UsageError, match="integer"):
        bsp.reduce("size", FIGURE_1, chunks=chunks)


@pytest.mark.parametrize("job", [("--hom", "size"), ("--xpath", "count(//*)"), ("--per-node", "depth")])
def test_no_buffer_waits_for_the_garbage_collector(job, capfd):
    def structs():
        return sum(issubclass(type(each), Struct) for each in gc.get_objects())

    words = CASES / "row_in_row.xml", "--chunks", 5, *job
    in_process(capfd, *words)  # compiling leaves garbage of its own
    gc.collect()
    gc.disable()
    try:
        before = structs()
        assert in_process(capfd, *words).returncode == 0
        assert structs() == before
    finally:
        gc.enable()


def test_peak_memory_leaves_out_the_parent(tmp_path):
    ballast = np.ones(1 << 26)
    python("-m", "bsp.run", FIGURE_1, "--report", tmp_path / "report.json")
    [rank] = json.loads((tmp_path / "report.json").read_text())["per_rank"]
    assert 1e6 < rank["peak_memory"] < ballast.nbytes
