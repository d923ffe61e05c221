"""Every field of the nodes that a query selects, beside named columns and declared types."""

import json

import pytest
from support import every_cut, piped, run_cut, the_error
from table_runs import command

import bsp
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.shred import table

TABLE = Destination(kind="arrow")
XML = '<r k="x"><p id="1"><a>5</a></p>\n<q/><p id="2"><a>6</a><a>7</a><b>é</b></p>\n<p id="3"/></r>'
JSON = '{"k": "x", "p": [{"id": 1, "a": [5]},\n{"id": 2, "a": [6, 7], "b": "é"},\n{"id": 3, "a": []}]}'
ROWS = [
    {"id": 1, "a": [5], "b": 0, "up": "x"},
    {"id": 2, "a": [6, 7], "b": 1, "up": "x"},
    {"id": 3, "a": [], "b": 0, "up": "x"},
]


@pytest.mark.parametrize(
    ("name", "text", "job"),
    [
        ("a.xml", XML, ("xpath", "/r/p", {"b": "count(b)", "up": "../@k"})),
        ("a.json", JSON, ("jsonpath", "$.p[*]", {"b": "count(@.b)", "up": "@^^.k"})),
    ],
    ids=["xml", "json"],
)
def test_named_columns_add_and_replace_at_any_cuts(write, monkeypatch, name, text, job):
    monkeypatch.setattr(table, "SMALLEST_TASK", 1)
    path, job = write(name, text), QueryJob(*job, all_columns=True, destination=TABLE)
    for cuts in list(every_cut(path))[::-3]:
        found = run_cut(job, path, cuts).answer
        assert (found.column_names, found.to_pylist()) == (list(ROWS[0]), ROWS), cuts


@pytest.mark.parametrize("options", [{}, {"chunks": 9, "workers": 2}, {"limit": 2500}, {"stream": True}], ids=str)
def test_named_columns_keep_step_with_small_batches(write, monkeypatch, options):
    monkeypatch.setattr(table, "BATCH_BYTES", 5000)
    monkeypatch.setattr(table, "SMALLEST_TASK", 1)
    path = write("a.xml", f"<r>{''.join(f'<p><n>{n}</n></p>' for n in range(9000))}</r>")
    found = bsp.xpath("/r/p", path, all_columns=True, columns={"m": "n + 1"}, where="n mod 3 = 0", **options)
    rows = (found.read_all() if "stream" in options else found).to_pylist()
    assert rows == [{"n": n, "m": n + 1} for n in range(0, 9000, 3)][: options.get("limit")]


def test_a_query_that_selects_nothing_has_no_rows(write):
    assert bsp.xpath("//z", write("a.xml", XML), all_columns=True).num_rows == 0
    assert bsp.jsonpath("$.z[*]", write("a.json", JSON), all_columns=True, types={"a": "date"}).num_rows == 0


@pytest.mark.parametrize("query", [False, True], ids=["no query", "a query"])
@pytest.mark.parametrize(
    ("format", "address", "mark"),
    [
        ("xml", "id", 'id="bad'),
        ("xml", "a", "<a>bad"),
        ("xml", "s.t", "<t>bad"),
        ("json", "id", '"bad id'),
        ("json", "a", '"bad a'),
        ("json", "s.t", '"bad t'),
    ],
)
def test_the_first_misfit_is_named_with_its_place(write, capfd, tmp_path, format, address, mark, query):
    def text_of(values):
        if format == "json":
            return "[" + ",\n".join(json.dumps({"id": i, "a": [0, a], "s": {"t": t}}) for i, a, t in values) + "]"
        return "<r>" + "\n".join(f'<p id="{i}"><a>0</a><a>{a}</a><s><t>{t}</t></s></p>' for i, a, t in values) + "</r>"

    good = [(1, 2, 3)] * 30
    text = text_of([*good, ("bad id", "bad a", "bad t"), *good, ("worse",) * 3])
    first, path = write(f"a.{format}", text_of(good)), write(f"b.{format}", text)
    words = (("--xpath", "/r/p") if format == "xml" else ("--jsonpath", "$[*]")) * query
    words = *words, "--all-columns", "--type", f"{address}=int32", "--output", tmp_path / "out.parquet"
    cause = f"the value 'bad {address[-1:] if address != 'id' else address}' does not fit int32"
    for chunks in (1, 13):
        message = the_error(command(capfd, first, path, *words, "--chunks", chunks))
        assert message.startswith(f"{path}: byte {text.index(mark)} (line 31): {cause}")
    with piped(path) as pipe:
        message = the_error(command(capfd, pipe, *words))
    assert f"byte {text.index(mark)}" in message
    assert sorted(tmp_path.iterdir()) == [first, path]


def test_the_place_of_a_misfit_counts_indentation(write, windows):
    text = json.dumps({"p": [{"s": "a  b", "a": [{"v": v}]} for v in (1, 2, "x", 3)]}, indent=12)
    for query in (None, "$.p[*]"):
        with pytest.raises(bsp.InputError) as raised:
            bsp.jsonpath(query, write("a.json", text), all_columns=True, types={"a.v": "int8"}, chunks=3)
        assert raised.value.offset == text.index('"x"')


def test_a_misfit_past_the_limit_is_no_error(write):
    path = write("a.jsonl", '{"a": "1"}\n{"a": "x"}\n')
    for query in (None, "$"):
        assert bsp.jsonpath(query, path, all_columns=True, types={"a": "int8"}, limit=1).to_pylist() == [{"a": 1}]


def test_a_limit_of_nothing_shows_the_columns(write):
    for query in (None, "/r/p"):
        found = bsp.xpath(query, write("a.xml", f"<r>{'<p><a>1</a></p>' * 3}</r>"), all_columns=True, limit=0)
        assert (found.column_names, found.num_rows) == (["a"], 0)
