"""Rows that leave as the run goes: standard output, streams and limits."""

import gzip
import json
import os
import random
import subprocess
import sys
import threading

import pytest
from support import in_process, python, run_cut, the_error

import bsp
import mapreduce_facade
from bsp.driver import rank
from bsp.formats import reader
from bsp.outputs.destination import Destination
from bsp.queries.engine import walk
from bsp.queries.job import QueryJob

pytestmark = pytest.mark.more

COUNT = 3000
RECORDS = "".join(f'<p id="{number}"><t>title {number}</t></p>\n' for number in range(COUNT))
COLUMNS = {"id": "number(@id)", "t": "t"}
FLAGS = "--xpath", "/r/p", "--column", "id=number(@id)", "--column", "t=t", "--quiet"
EXPECTED = {"id": list(range(COUNT)), "t": [f"title {number}" for number in range(COUNT)]}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 4096)
    monkeypatch.setattr(walk, "MOST_FULL", 1000)
    monkeypatch.setattr(rank, "SMALL_INPUT", (1000, 1000))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("HILLFOLD_SCRATCH", str(folder))
    return folder


@pytest.mark.parametrize(("workers", "chunks"), [(1, 1), (1, 7), (3, 20)])
def test_waves_keep_the_order(write, capfd, direction, workers, chunks):
    paths = [write("a.xml", f"<r>{RECORDS}</r>"), write("b.xml.gz", gzip.compress(f"<r>{RECORDS}</r>".encode()))] * 2
    found = bsp.xpath("/r/p", paths, columns=COLUMNS, stream=True, workers=workers, chunks=chunks).read_all()
    assert found.to_pydict() == {name: 4 * cells for name, cells in EXPECTED.items()}
    printed = in_process(capfd, *paths, *FLAGS, "--workers", workers, "--chunks", chunks).stdout
    assert printed.splitlines() == ["id,t", *4 * [f"{number},title {number}" for number in range(COUNT)]]


def test_other_libraries_read_a_stream(write):
    import duckdb
    import polars

    def rows():
        return bsp.xpath("/r/p", write("a.xml", f"<r>{RECORDS}</r>"), columns=COLUMNS, stream=True)

    assert duckdb.from_arrow(rows()).sum("id").fetchall() == [(sum(range(COUNT)),)]
    assert polars.DataFrame(rows()).to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize("workers", [1, 2])
def test_closing_a_stream_stops_the_run(write, scratch, workers):
    path, threads = write("a.xml", f"<r>{RECORDS * 5}<unfinished"), threading.active_count()
    with bsp.xpath("/r/p", path, columns=COLUMNS, stream=True, workers=workers, chunks=8) as rows:
        assert rows.read_next_batch()["id"][0].as_py() == 0
    assert (threading.active_count(), os.listdir(scratch)) == (threads, [])
    with pytest.raises(bsp.InputError, match="ends inside a tag"):
        bsp.xpath("/r/p", path, columns=COLUMNS, stream=True, workers=workers, chunks=8).read_all()


def test_a_stream_has_the_types_of_the_whole_input(write):
    path = write("a.jsonl", '{"a": 1, "b": null}\n' * COUNT + '{"a": 0.5, "b": true}\n')
    for options in ({"stream": True}, {}):
        table = bsp.jsonpath("$", path, columns={"a": "a", "b": "b"}, workers=2, chunks=5, **options)
        table = table.read_all() if options else table
        assert table.to_pydict() == {"a": [1] * COUNT + [0.5], "b": [None] * COUNT + [True]}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_late_large_record_repeats_no_row(write, capfd, monkeypatch, workers):
    monkeypatch.setattr(walk, "CROWDED", 1)
    path = write("a.xml", f'<r>{RECORDS}<p id="-1"><t>big</t>{"<x/>" * 9000}</p>{RECORDS}</r>')
    expected = [*range(COUNT), -1, *range(COUNT)]
    rows = bsp.xpath("/r/p", path, columns=COLUMNS, stream=True, workers=workers, chunks=6)
    assert rows.read_all()["id"].to_pylist() == expected
    printed = in_process(capfd, path, *FLAGS, "--workers", workers, "--chunks", 6).stdout.splitlines()
    assert [line.partition(",")[0] for line in printed] == ["id", *map(str, expected)]


def test_rows_leave_a_pipe_before_it_ends_and_stop_with_their_reader():
    words = sys.executable, "-m", "bsp.run", "-", "--format", "xml", *FLAGS
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:

        def feed_for_ever():
            with pytest.raises(BrokenPipeError):
                child.stdin.write(b"<r>")
                while True:
                    child.stdin.write(RECORDS.encode())

        (feeder := threading.Thread(target=feed_for_ever)).start()
        assert [child.stdout.readline() for _ in range(2)] == [b"id,t\n", b"0,title 0\n"]
        child.stdout.close()
        assert child.wait(60) == 0
        feeder.join()


def test_a_small_input_with_a_fault_prints_no_row(write, capfd, monkeypatch):
    monkeypatch.setattr(rank, "SMALL_INPUT", (10**6, 10**6))
    assert "truncated" in the_error(in_process(capfd, write("a.xml", f"<r>{RECORDS}"), *FLAGS))


@pytest.mark.parametrize("limit", [0, 1, 1234, 2 * COUNT + 1])
def test_a_limit_gives_the_first_rows(write, direction, limit):
    paths = [write("a.xml", f"<r>{RECORDS}</r>")] * 2
    expected = {name: (2 * cells)[:limit] for name, cells in EXPECTED.items()}
    assert bsp.xpath("/r/p", paths, columns=COLUMNS, limit=limit, workers=2).to_pydict() == expected
    assert bsp.xpath("/r/p", paths, columns=COLUMNS, limit=limit, stream=True).read_all().to_pydict() == expected
    assert mapreduce_facade.xpath("/r/p", paths, columns=COLUMNS, limit=limit).to_pydict() == expected
    assert bsp.per_node("size", paths, limit=limit, chunks=5)["node"].to_pylist() == list(range(limit))


@pytest.mark.parametrize("fault", ["</q>", "<p><t>&unknown;</t></p></r>", ""])
def test_a_limit_stops_reading(write, fault):
    path = write("a.xml", f"<r>{RECORDS}{fault}")
    assert bsp.xpath("/r/p", path, columns=COLUMNS, limit=COUNT).to_pydict() == EXPECTED
    with pytest.raises(bsp.InputError):
        bsp.xpath("/r/p", path, columns=COLUMNS, limit=COUNT + 1)


def test_a_limit_takes_its_types_from_its_rows(write, direction):
    path = write("a.jsonl", '1\n2\n"three"\n')
    assert bsp.jsonpath("$", path, limit=2)["value"].to_pylist() == [1, 2]


def test_a_limit_and_a_stream_under_mpirun(write):
    script = """if True:
        import sys, bsp
        rows = bsp.xpath('/r/p', sys.argv[1], columns={'t': 't'}, stream=True, chunks=9)
        count = rows and rows.read_all().num_rows
        first = bsp.xpath('/r/p/t/text()', sys.argv[1], limit=1)['value'].to_pylist()
        if rows: print(count, first)"""
    done = python("-c", script, write("a.xml", f"<r>{RECORDS}</r>"), ranks=3)
    assert done.stdout == f"{COUNT} ['title 0']\n", done.stderr


def test_records_write_no_scratch_beyond_their_rows(write, scratch, monkeypatch):
    sizes, join = [], Destination.join

    def measure_and_join(*arguments):
        sizes.append(sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file()))
        return join(*arguments)

    monkeypatch.setattr(Destination, "join", measure_and_join)
    path = write("a.xml", f"<r>{RECORDS}</r>")
    assert bsp.xpath("/r/p[@id = 7]", path, columns={"t": "t"}, output=path.with_name("a.csv"), chunks=5) == 1
    assert sizes == [len("title 7\n")]


def test_usual_dumps_need_no_second_fold(corpus):
    for name, language, query in [
        ("xml/dblp-sample.xml", "xpath", "/dblp/article[year > 2005]/author"),
        ("xml/pubmed4.xml", "xpath", "//Author/LastName"),
        ("json/canada.json", "jsonpath", "$.features[*].geometry.coordinates[*][*][0]"),
    ]:
        cuts = random.Random(1).sample(range((corpus / name).stat().st_size), 20)
        assert sum(run_cut(QueryJob(language, query, aggregate="count"), corpus / name, cuts).refolds) <= 1, name


def test_every_guess_of_ancestors_can_fail_in_one_round(write):
    value = {"a": [{"k": [1, 2]}] * 4000, "b": [{"k": [1, 2]}] * 40_000}
    path = write("a.json", json.dumps(value))
    outcome = run_cut(QueryJob("jsonpath", "$.b[*].k[*]", aggregate="sum"), path, range(10**5, 6 * 10**5, 50_000))
    assert (outcome.answer, outcome.refolds) == (120_000, [10])
