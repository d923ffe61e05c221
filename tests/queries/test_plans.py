"""A job's passes: what `--explain` and the report say of them, and what a plan spares."""

import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import in_process, piped, the_error

import bsp
from bsp.driver import meter
from bsp.formats import reader
from bsp.inputs.sources import Opened
from bsp.queries.engine import head

COUNT = 2000
ARTICLES = "".join(f"<article><title>t{n}</title><year>{n}</year></article>" for n in range(COUNT))
ITEMS = ", ".join(json.dumps({"b": n}) for n in range(COUNT))
ALONE, LARGE = "Each record is judged alone", "One node that the query tests seems to fill the input."
SHARED = f"{LARGE} Each rank condenses"
UNDECIDED = "/dblp[count(article) > 1]/article/title"


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr(head, "HEAD", 4096)
    monkeypatch.setattr(reader, "BLOCK", 1024)


@pytest.fixture
def dblp(write):
    return write("a.xml", f"<dblp>{ARTICLES}</dblp>")


@pytest.fixture
def report_of(capfd, tmp_path):
    def report_of(*words):
        done = in_process(capfd, *words, "--report", tmp_path / "report.json")
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "report.json").read_text())

    return report_of


@pytest.mark.parametrize(
    ("words", "plan", "passes"),
    [
        (["--xpath", "count(//article[year > 5])"], ALONE, ["compute the value"]),
        (["--xpath", f"count({UNDECIDED})"], SHARED, ["compute the value"]),
        (["--xpath", UNDECIDED], SHARED, ["locate the selected nodes", "give the rows"]),
        (["--xpath", "count(/dblp/article/following-sibling::*)"], f"{LARGE} One rank keeps", ["compute the value"]),
        (["--xpath", "/dblp/article[1]/title", "--limit", 1], f"{LARGE} One rank reads", ["give the rows"]),
        (["--column", "title"], "The records are /dblp/article", ["find the records", "give the rows"]),
        (["--xpath", "//title", "--prune"], ALONE, ["locate", "copy what is kept"]),
        (["--all-columns"], "Each rank shreds", ["give every field"]),
        (["--hom", "size"], "pass 1", ["fold the trees"]),
    ],
)
def test_the_plan_and_its_passes_are_told(dblp, capfd, report_of, words, plan, passes):
    lines = in_process(capfd, dblp, *words, "--chunks", 3, "--explain", "--quiet").stderr.splitlines()
    assert lines[0].startswith(plan)
    told = [line for line in lines if line.startswith("pass ")]
    for number, (line, purpose) in enumerate(zip(told, passes, strict=True), 1):
        assert line.startswith(f"pass {number}: {purpose}")
    assert report_of(dblp, *words)["passes"] == len(passes)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_report_covers_every_pass(dblp, report_of, tmp_path, monkeypatch, workers):
    """The clock ticks once for each reading, so a phase's seconds count how often it ran."""
    monkeypatch.setattr(meter, "clock", itertools.count().__next__)
    words = dblp, "--chunks", 4, "--workers", workers, "--xpath"
    locating = report_of(*words, f"count({UNDECIDED})")
    one, two = (report_of(*words, each, "--output", tmp_path / "a.txt") for each in ("//title", UNDECIDED))
    assert [(each["passes"], each["answer"]) for each in (locating, one, two)] == [(1, COUNT), (1, COUNT), (2, COUNT)]
    assert two["supersteps"] == locating["supersteps"] + one["supersteps"]
    assert two["seconds"]["total"] == locating["seconds"]["total"] + one["seconds"]["total"]
    assert two["bytes"] == one["bytes"] == dblp.stat().st_size


@pytest.mark.parametrize(
    ("name", "text", "words", "expected"),
    [
        ("a.json", f'{{"a": [{ITEMS}, ?', ["--jsonpath", "$.a[0].b"], "0\n"),
        ("a.xml", f"<dblp>{ARTICLES}</wrong>", ["--xpath", "/dblp/article[1]/title"], "<title>t0</title>\n"),
    ],
    ids=["json", "xml"],
)
def test_a_limit_stops_inside_a_large_record(write, capfd, monkeypatch, name, text, words, expected):
    path, reached, read_into = write(name, text), [], Opened.read_into
    assert the_error(in_process(capfd, path, *words)).startswith(str(path))
    with piped(path) as pipe:
        assert in_process(capfd, pipe, *words, "--limit", 1).stdout == expected
    monkeypatch.setattr(Opened, "read_into", lambda *given: reached.append(given[2]) or read_into(*given))
    assert in_process(capfd, path, *words, "--limit", 1).stdout == expected
    assert max(reached) < len(text) / 2


@pytest.mark.parametrize(("query", "last"), [("/dblp/article[last()]/year", COUNT - 1), ("/dblp[end]/*[1]/year", 0)])
def test_a_limit_waits_for_what_decides_its_row(write, query, last):
    path = write("a.xml", f"<dblp>{ARTICLES}<end/></dblp>")
    assert bsp.xpath(f"{query}/text()", path, limit=1)["value"].to_pylist() == [str(last)]


@pytest.mark.filterwarnings("ignore:no one type")
@pytest.mark.parametrize("workers", [1, 2])
def test_named_columns_from_a_pipe_have_the_types_of_all_of_it(write, tmp_path, workers):
    early, late = {"a": 1, "b": None, "c": 1, "d": "x"}, {"a": 0.5, "b": True, "c": "one", "d": "é\n"}
    path = write("a.jsonl", f"{json.dumps(early)}\n" * COUNT + json.dumps(late))
    expected = bsp.jsonpath("$", path, columns=list(early))
    assert expected.schema.types[:2] == [pa.float64(), pa.bool_()]
    assert expected.to_pylist()[-2:] == [{**early, "c": "1"}, {**late, "c": '"one"'}]
    with piped(path) as pipe:
        assert bsp.jsonpath("$", pipe, columns=list(early), workers=workers).equals(expected)
    with piped(path) as pipe:
        bsp.jsonpath("$", pipe, columns=list(early), workers=workers, output=tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == expected.to_pylist()


def test_a_stream_from_a_pipe_cannot_change_its_types(write):
    path = write("a.jsonl", '{"a": 1}\n' * COUNT + '{"a": "one"}')
    with piped(path) as pipe, pytest.raises(bsp.Error, match="give --type 'a=string'"):
        bsp.jsonpath("$", pipe, columns=["a"], stream=True).read_all()
