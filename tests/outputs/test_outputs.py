"""What a run writes, what it must not replace, and what it leaves behind."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import time
import warnings
from functools import wraps

import polars as pl
import pyarrow as pa
import pytest
from support import FIGURE_1, MPIRUN, in_process, python, the_error

import bsp
import mapreduce_facade as mr
from bsp import generate
from bsp.base import leftovers
from bsp.outputs import joining, writer
from mapreduce_facade import run as rounds
from mapreduce_facade.apps import __main__ as apps

pytestmark = pytest.mark.more

UNPACKERS = {
    "gz": gzip.decompress,
    "bz2": bz2.decompress,
    "xz": lzma.decompress,
    "zst": lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
}
# Holds a run when its rows are written, and its output is still partial.
STALLING = """
import os, runpy, time
from bsp.outputs import joining
def stall(*_):
    open("stalled", "w").close()
    time.sleep(100)
joining.copy_range = stall
open(f"pid-{os.environ.get('PMI_RANK') or os.environ.get('OMPI_COMM_WORLD_RANK', 0)}-{os.getpid()}", "w").close()
runpy.run_module("bsp.run", run_name="__main__")
"""


@pytest.fixture
def records(write):
    return write("a.xml", "<all>" + "".join(f'<r n="{n}">text</r>' for n in range(50)) + "<r><z>1</z></r></all>")


def hidden(folder):
    return sorted(path.name for path in folder.glob(".*"))


def test_a_repeated_flag_keeps_the_last_with_a_warning(records, tmp_path, capfd):
    def warned(*words, **options):
        done = in_process(capfd, *words, "--quiet", **options)
        assert done.returncode == 0
        return [line.split()[1] for line in done.stderr.splitlines()], done.stdout

    twice = ["--xpath", "count(/*)", records, "--xpath=count(//r)"]
    assert warned(*twice, *["--chunks", 2] * 3) == (["--xpath", "--chunks"], "51\n")
    assert warned(*twice, "--engine", "local", "--engine", "mpi", module=rounds) == (["--xpath", "--engine"], "51\n")
    assert warned(records, "--xpath", "//z", "--column", "a=.", "--column", "b=.", "--quiet") == ([], "a,b\n1,1\n")
    assert warned("deep", 9, tmp_path / "a.npy", "--seed", 1, "--seed", 2, module=generate)[0] == ["--seed"]
    outputs = ["--output", tmp_path / "a.csv", "--output", tmp_path / "b.csv"]
    assert warned("word-count", records, "--engine", "mpi", *outputs, module=apps)[0] == ["--output"]
    assert [path.name for path in tmp_path.glob("*.csv")] == ["b.csv"]
    assert python("-m", "bsp.run", *twice, ranks=2).stderr.count("--xpath was given more than once") == 1


@pytest.mark.parametrize("packing", UNPACKERS)
@pytest.mark.parametrize("name", ["b.csv", "b.tsv", "b.jsonl", "b.xml"])
@pytest.mark.parametrize("query", ["//r", "//none"])
def test_text_is_compressed_as_its_name_asks(records, tmp_path, packing, name, query):
    columns = None if name == "b.xml" else {"n": "@n"}
    plain, packed = tmp_path / name, tmp_path / f"{name}.{packing.upper()}"
    for path in (plain, packed):
        bsp.xpath(query, records, columns=columns, output=path, chunks=7)
    assert packed.stat().st_size > 0
    assert UNPACKERS[packing](packed.read_bytes()) == plain.read_bytes()


def test_each_worker_compresses_its_own_part(engine, records, tmp_path):
    mr.xpath("//r", records, output=tmp_path / "b.xml.bz2", chunks=3, engine=engine)
    assert (tmp_path / "b.xml.bz2").read_bytes().count(b"BZh9") == 3
    assert bsp.xpath("count(//r)", tmp_path / "b.xml.bz2") == 51


def test_a_report_is_compressed(tmp_path, capfd):
    in_process(capfd, FIGURE_1, "--report", tmp_path / "a.json.gz")
    assert json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes()))["answer"] == 17


@pytest.mark.parametrize(
    ("name", "cause"), [("b.parquet.gz", "leave out .gz"), ("b.csv.bgz", "just one of"), ("b.gz.xz", "just one of")]
)
def test_compression_that_is_refused(records, tmp_path, capfd, name, cause):
    assert cause in the_error(in_process(capfd, records, "--xpath", "//r", "--output", tmp_path / name), 2)


@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_standard_inputs_file_is_not_replaced(records, flag):
    before = records.read_text()
    with records.open() as file:
        assert "is an input" in the_error(python("-m", "bsp.run", "-", "--xpath", "//r", flag, records, stdin=file), 2)
    assert records.read_text() == before


@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_the_dtd_is_not_replaced(write, tmp_path, capfd, flag):
    dtd, other = write("é.ent", '<!ENTITY e "text">'), write("other.dtd", "")
    document = f'<!--{" " * 100_000}--><!DOCTYPE a SYSTEM "far/é.ent"><a>&e;</a>'
    for path in (write("a.xml", document), write("a.xml.gz", gzip.compress(document.encode("utf-16")))):
        for module in ({}, {"module": rounds}):
            assert "is the DTD" in the_error(in_process(capfd, path, "--xpath", "/a", flag, dtd, **module), 2)
        assert in_process(capfd, path, "--xpath", "/a", flag, other).returncode == 0
    words = "-m", "bsp.run", "-", "--format", "xml", "--xpath", "/a/text()", flag
    assert "is the DTD" in the_error(python(*words, dtd, input=document, cwd=tmp_path), 2)
    assert python(*words, other, input=document, cwd=tmp_path).returncode == 0
    assert dtd.read_text() == '<!ENTITY e "text">'


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("--report b.json >&-", "it is closed"),
        ("--xpath //r >&-", "it is closed"),
        ("--report b.json >/dev/full", "No space left"),
        ("--xpath //r --output b.csv --report /dev/full", "No space left"),
        ("--xpath //r --report /proc/report", "cannot write /proc/report"),
    ],
)
def test_a_run_that_cannot_say_everything_leaves_no_output(records, tmp_path, rest, cause):
    words = ["sh", "-c", f'"$0" -m bsp.run a.xml {rest}', sys.executable]
    assert cause in the_error(subprocess.run(words, cwd=tmp_path, capture_output=True, text=True))
    assert os.listdir(tmp_path) == ["a.xml"]


def test_a_reader_that_left_costs_no_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = python("-m", "bsp.run", FIGURE_1, "--report", tmp_path / "a.json", capture_output=False, stdout=pipe)
    assert (done.returncode, os.listdir(tmp_path)) == (0, ["a.json"])


def test_a_closed_standard_error_leaves_the_answer_alone():
    words = ["sh", "-c", '"$0" -m bsp.run "$1" 2>&-', sys.executable, FIGURE_1]
    assert subprocess.run(words, capture_output=True, text=True).stdout == "17\n"


@contextlib.contextmanager
def stalled_run(folder, ranks):
    def heed_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    words = [*launcher, sys.executable, "-c", STALLING, "a.xml", "--xpath", "//r", "--output", "b.xml"]
    with subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, preexec_fn=heed_signals) as job:
        try:
            while not (folder / "stalled").exists():
                assert job.poll() is None
                time.sleep(0.02)
            assert len(hidden(folder)) == 2
            yield job
        finally:
            job.terminate()


@pytest.mark.parametrize(
    ("ranks", "rank", "number"), [(0, 0, "SIGHUP"), (2, 0, "SIGTERM"), (2, 1, "SIGINT"), (2, 1, "SIGHUP")]
)
def test_a_signal_to_any_rank_leaves_nothing(records, tmp_path, ranks, rank, number):
    with stalled_run(tmp_path, ranks) as job:
        os.kill(int(next(tmp_path.glob(f"pid-{rank}-*")).name.split("-")[2]), getattr(signal, number))
        assert job.wait(60) != 0
    assert (hidden(tmp_path), (tmp_path / "b.xml").exists()) == ([], False)


def test_the_next_run_removes_only_what_an_ended_one_left(records, tmp_path):
    with stalled_run(tmp_path, 0) as job:
        live = hidden(tmp_path)
        bsp.xpath("//r", records, output=tmp_path / "c.xml")
        assert hidden(tmp_path) == live
        job.kill()
    others = [".hillfold-notes", *(name.replace(leftovers.place(), "0" * 40) for name in live)]
    for name in others:
        (tmp_path / name).mkdir()
    bsp.xpath("//r", records, output=tmp_path / "c.xml")
    assert hidden(tmp_path) == sorted(others)


def null_columns(run, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(*arguments, **options)
    return [str(each.message).split("'")[1] for each in caught if "null in every row" in str(each.message)]


@pytest.mark.parametrize("name", [None, "b.csv", "b.jsonl.gz", "b.parquet"])
def test_a_column_that_is_always_null_brings_a_warning(engine, records, write, tmp_path, name):
    options = {"output": name and tmp_path / name, "chunks": 4, "engine": engine}
    columns = {"name": "@name", "rare": "z", "word": "number(text())"}
    assert null_columns(mr.xpath, "//r", records, columns=columns, **options) == ["name", "word"]
    lines = write("a.jsonl", '{"b": null, "d": "null"}\n' * 9 + '{"c": [1]}')
    columns = {key: f"@.{key}" for key in "abcd"}
    assert null_columns(mr.jsonpath, "$", lines, columns=columns, **options) == ["a", "b"]


def test_null_columns_on_standard_output_and_those_that_are_no_surprise(records, write, capfd):
    nulls = write("a.json", "[null, null]")
    assert "warning" not in in_process(capfd, nulls, "--jsonpath", "$[*]").stderr
    assert null_columns(bsp.jsonpath, "$[*]", nulls) == []
    assert "'m' is null in every row" in in_process(capfd, records, "--xpath", "//r", "--column", "m=@m").stderr
    assert "is null" not in in_process(capfd, records, "--xpath", "//none", "--column", "m=@m").stderr
    assert "warning" not in in_process(capfd, FIGURE_1, "--per-node", "depth", "--nodes", "roots").stderr
    assert null_columns(bsp.per_node, "depth", FIGURE_1, nodes="roots") == []


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.arrow"])
@pytest.mark.parametrize("is_seen", [True, False], ids=["shared", "the root's alone"])
def test_each_rank_puts_its_rows_in_place(records, tmp_path, monkeypatch, name, is_seen):
    root, copied, copy, place = os.getpid(), [], joining.copy_range, joining._place
    monkeypatch.setattr(joining, "copy_range", lambda *given: copied.append(given) or copy(*given))
    monkeypatch.setattr(writer, "GROUP_BYTES", 1)
    elsewhere = wraps(place)(lambda task: place(task if is_seen or os.getpid() == root else task._replace(partial="")))
    monkeypatch.setattr(joining, "_place", elsewhere)
    bsp.xpath("//r[@n]", records, columns={"n": "number(@n)", "t": "."}, output=tmp_path / name, chunks=6, workers=3)
    read = {"arrow": pl.read_ipc, "parquet": pl.read_parquet}.get(name[2:], pl.read_csv)
    assert read(tmp_path / name).rows() == [(n, "text") for n in range(50)]
    assert len(copied) == (2 if is_seen else 6)
    assert name != "a.arrow" or pa.ipc.open_file(tmp_path / name).read_all().num_rows == 50
