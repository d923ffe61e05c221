"""Filters, columns, totals and pruning with no query, which must find the records first."""

import contextlib
import json

import pyarrow.parquet as pq
import pytest
from support import piped, the_error
from table_runs import command

import bsp
from bsp.queries import records

COUNT, DECOYS = 400, 60
FORMATS = pytest.mark.parametrize("format", ["xml", "json"])
QUERIES = {"xml": ("--xpath", "/shop/items/item"), "json": ("--jsonpath", "$.items[*]")}
ITEMS = [{"n": n, "name": f"i{n}"} for n in range(COUNT)]
JOBS = {
    "where": (["--where", "n >= 398"], "n,name\n398,i398\n399,i399\n"),
    "column": (["--column", "name"], "name\n" + "".join(f"i{n}\n" for n in range(COUNT))),
    "both": (["--column", "x=name", "--where", "n < 2"], "x\ni0\ni1\n"),
    "all and one": (["--all-columns", "--column", "x=name", "--where", "n < 1"], "n,name,x\n0,i0,i0\n"),
    "aggregate": (["--aggregate", "count"], f"{COUNT}\n"),
    "aggregate where": (["--aggregate", "count", "--where", "n < 7"], "7\n"),
}
EACH_JOB = pytest.mark.parametrize(("words", "expected"), JOBS.values(), ids=JOBS)


def shop_text(format, decoys, items=ITEMS):
    """The decoys are a smaller collection, which comes first."""
    if format == "json":
        return json.dumps({"v": 1, "notes": [{"z": n} for n in range(decoys)], "items": items})
    notes = "".join(f"<note><z>{n}</z></note>" for n in range(decoys))
    elements = "".join(f"<item><n>{item['n']}</n><name>{item['name']}</name></item>" for item in items)
    return f'<shop v="1"><notes>{notes}</notes><items>{elements}</items></shop>'


@pytest.fixture
def shop(write, monkeypatch, format):
    monkeypatch.setattr(records, "GUESSING_HEAD", 500)
    monkeypatch.setattr(records, "LINES_HEAD", 300)
    return lambda decoys=0: write(f"shop.{format}", shop_text(format, decoys))


@FORMATS
@EACH_JOB
@pytest.mark.parametrize("decoys", [0, DECOYS])
def test_a_file(shop, capfd, words, expected, decoys):
    for chunks in (1, 7):
        assert command(capfd, shop(decoys), *words, "--chunks", chunks).stdout == expected


@FORMATS
@EACH_JOB
def test_a_pipe_whose_head_shows_the_records(shop, capfd, words, expected):
    with piped(shop()) as pipe:
        assert command(capfd, pipe, *words).stdout == expected


@FORMATS
@EACH_JOB
def test_a_pipe_whose_head_misleads_names_the_query(shop, capfd, tmp_path, format, words, expected):
    (flag, query), output = QUERIES[format], ["--output", tmp_path / "a.csv"] * ("--aggregate" not in words)
    with piped(path := shop(DECOYS)) as pipe:
        assert the_error(command(capfd, pipe, *words, *output)).endswith(f"add {flag} {query!r}")
    assert list(tmp_path.iterdir()) == [path]
    with piped(path) as pipe:
        every = ["--all-columns"] * (words[0] == "--where")
        assert command(capfd, pipe, *words, *every, flag, query).stdout == expected


@FORMATS
@pytest.mark.parametrize("is_piped", [False, True])
def test_a_limit_that_is_reached(shop, capfd, is_piped):
    for words, expected in (("--where", "n > 4"), "n,name\n5,i5\n6,i6\n"), (("--column", "n"), "n\n0\n1\n"):
        with (piped if is_piped else contextlib.nullcontext)(shop()) as path:
            assert command(capfd, path, *words, "--limit", 2).stdout == expected


@FORMATS
@pytest.mark.parametrize("decoys", [0, DECOYS])
@pytest.mark.parametrize("job", ["where", "column", "both", "all and one"])
def test_a_limit_that_is_not_reached_changes_nothing(shop, capfd, tmp_path, decoys, job):
    words, expected = JOBS[job]
    assert command(capfd, shop(decoys), *words, "--limit", 1000).stdout == expected
    assert command(capfd, shop(decoys), *words, "--limit", 1000, "--output", tmp_path / "a.csv").returncode == 0
    assert (tmp_path / "a.csv").read_text() == expected


@FORMATS
@pytest.mark.parametrize("decoys", [0, DECOYS])
@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["--where", "n >= 398"], ITEMS[398:]),
        (["--where", "n >= 390", "--limit", 2], ITEMS[390:392]),
        (["--limit", 3], ITEMS[:3]),
    ],
)
def test_pruning_keeps_the_rest_of_the_document(shop, capfd, format, decoys, words, kept):
    from lxml import etree

    read = json.loads if format == "json" else lambda text: etree.tostring(etree.XML(text.encode()))
    assert read(command(capfd, shop(decoys), *words, "--prune").stdout) == read(shop_text(format, decoys, kept))


@FORMATS
def test_a_pipe_cannot_be_pruned(shop, capfd):
    with piped(shop()) as pipe:
        assert "save it to a file" in the_error(command(capfd, pipe, "--where", "n > 1", "--prune"), 2)


def test_the_members_of_a_map_keep_their_keys(write):
    path = write("a.json", json.dumps({f"k{n}": {"n": n} for n in range(5000)}))
    assert bsp.jsonpath(None, path, all_columns=True, where="n > 4998").to_pylist() == [{"#key": "k4999", "n": 4999}]


def test_a_late_type_in_a_pipe(write, capfd, tmp_path):
    path = write("a.jsonl", f'{{"a": 1, "pad": "{"x" * 1000}"}}\n' * 9000 + '{"a": "one"}\n')
    for words in [], ["--where", "a"]:
        with piped(path) as pipe:
            assert command(capfd, pipe, *words, "--output", tmp_path / "a.parquet").returncode == 0
        assert pq.read_table(tmp_path / "a.parquet")["a"][-2:].to_pylist() == ["1", "one"]
