"""After the first reading, tasks that each read alone give the rows of `bsp`. None of this needs Spark."""

import bz2
import gzip
import json
import pickle

import pyarrow as pa
import pytest
from support import plan_with

import bsp
from bsp.queries.engine.rows import Rows
from mapreduce_facade.settling import settle

XML = "<all xmlns:x='u0'>{}<note>end</note></all>".format(
    "".join(
        f'<g n="{group}"'
        + ' xmlns:x="u1"' * (group % 2)
        + ">"
        + "".join(
            f'<r id="{n}"><!-- <r id="no"> --><x:t>é{n}</x:t><![CDATA[</r><r>]]>{"<a>1</a>" * (n % 3)}</r>'
            for n in range(4)
        )
        + f'<x:s><r id="9{group}"><r id="8"/></r></x:s></g>'
        for group in range(5)
    )
)
ROWS = [{"n": n, "s": '"}],{"n": 1', "in": {"rows": [{"n": -n}]}, "xs": [{"k": n / 2}] * (n % 3)} for n in range(30)]
JSON = json.dumps({"other": ROWS[:3], "rows": ROWS, "last": {"rows": ROWS[:2]}})
#: The format, the query, its options, and whether its types are known without reading a value.
CASES = [
    ("xml", "/all/g/r", {"columns": ["@id", "a", "number(@id)"]}, True),
    ("xml", "//r", {"columns": {"id": "@id", "t": "y:t", "all": "."}, "namespaces": {"y": "u1"}}, True),
    ("xml", "//y:s/r", {"columns": ["@id"], "namespaces": {"y": "u1"}, "types": {"@id": "int32"}}, True),
    ("xml", "/all/g[@n > 1]/r[a]", {"columns": {"g": "number(../@n)", "a": "list(a)"}}, True),
    ("xml", "/all/g/r", {"all_columns": True, "where": "@id > 1"}, False),
    ("xml", "/all/g[preceding-sibling::g[1]/@n > 2]/@n", {}, True),
    ("json", "$.rows[*]", {"columns": {"n": "@.n", "s": "@.s"}, "types": {"n": "int64", "s": "string"}}, True),
    ("json", "$..rows[*]", {"columns": {"n": "@.n"}, "types": {"n": "float64"}}, True),
    ("json", "$.rows[?@.n > 3]", {"columns": {"n": "@.n", "k": "@.xs[0].k"}}, False),
    ("json", "$.rows[*]", {"columns": {"k": "@.xs[1].k"}, "all_columns": True}, False),
]


def table_of(paths, **options):
    frame, partitions, _ = settle(list(map(str, paths)), **options)
    frame, partitions = pickle.loads(pickle.dumps((frame, partitions)))
    return pa.Table.from_batches([batch for each in partitions for batch in frame.batches(each)], frame.schema)


def own_table(paths, query, **options):
    return (bsp.xpath if ".xml" in paths[0].name else bsp.jsonpath)(query, paths, **options)


@pytest.mark.parametrize("chunks", [7, *(pytest.param(n, marks=pytest.mark.more) for n in (1, 2, 23, 60))])
@pytest.mark.parametrize(("format", "query", "options", "_"), CASES)
def test_rows_at_any_cuts(write, format, query, options, _, chunks):
    paths = [write(f"a.{format}", XML if format == "xml" else JSON)] * 2
    expected = own_table(paths, query, **options)
    assert table_of(paths, query=query, chunks=chunks, **options).to_pylist() == expected.to_pylist() != []


@pytest.mark.more
@pytest.mark.parametrize("guess", [{"floor": 1}, {"floor": 2}, {"has_large_record": True}], ids=str)
@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("//*[@id]", ["@id", "../@n"]),
        ("//*[@n]", ["@n", "count(../*)"]),
        ("/all[note]//r", ["@id"]),
        ("//g[@n > 2]/r", None),
    ],
)
def test_rows_whatever_the_head_suggests(write, monkeypatch, guess, query, columns):
    paths = [write("a.xml", XML)]
    expected = bsp.xpath(query, paths, columns=columns)
    plan_with(monkeypatch, **guess)
    assert table_of(paths, query=query, columns=columns, chunks=9).to_pylist() == expected.to_pylist() != []


@pytest.mark.more
@pytest.mark.parametrize(
    "records", ["<r>1</r><r>2</r>", "<r>1</r><r xmlns='u'>3</r><r>2</r>", "<r>1</r><p:r xmlns:p='u'>3</p:r><r>2</r>"]
)
@pytest.mark.filterwarnings("ignore:.*more tables")
def test_a_saved_schema_finds_its_records_by_their_namespace(write, tmp_path, records):
    schema = str(tmp_path / "schema.json")
    first = bsp.xpath(None, write("a.xml", "<all><r>1</r><r>2</r></all>"), all_columns=True, save_schema=schema)
    assert table_of([write("b.xml", f"<all>{records}</all>")], use_schema=schema).to_pylist() == first.to_pylist()


@pytest.mark.more
@pytest.mark.parametrize(("format", "query", "options", "has_types"), CASES)
def test_no_value_is_read_if_the_types_are_known(write, tmp_path, monkeypatch, format, query, options, has_types):
    paths, schema = [write(f"a.{format}", XML if format == "xml" else JSON)], str(tmp_path / "schema.json")
    expected = own_table(paths, query, save_schema=schema, **options)
    saved = {"use_schema": schema, "where": options.get("where")}
    with monkeypatch.context() as patch:
        patch.setattr(Rows, "_batches", None)
        for each in [saved, {**options, "query": query}][: 1 + has_types]:
            settle([str(paths[0])], chunks=5, **each)
    assert table_of(paths, chunks=11, **saved).to_pylist() == expected.to_pylist() != []


@pytest.mark.more
@pytest.mark.parametrize(
    ("name", "query", "text", "empty"),
    [
        ("a.jsonl", None, '{"a": 1, "b": {"c": ["x"]}}\n' * 2, ""),
        ("a.json", "$.r[*]", '{"r": [{"a": 1, "b": {"c": ["x"]}}]}', ""),
        ("a.json", None, '{"r": [{"a": 1}, {"a": 2}]}', '{"r": []}'),
        ("a.xml", None, "<all><r a='1'><b>x</b></r><r a='2'/></all>", "<all/>"),
        ("a.xml", None, "<all><r a='1'><b>x</b></r><r a='2'/></all>", ""),
    ],
)
def test_an_empty_input_has_the_saved_columns(write, tmp_path, name, query, text, empty):
    schema = str(tmp_path / "schema.json")
    own_table([write(name, text)], query, all_columns=True, save_schema=schema)
    full = table_of([write(name, text)], query=query, all_columns=True)
    assert table_of([write(name, text)], use_schema=schema, chunks=3) == full
    assert table_of([write(name, empty)], use_schema=schema) == full[:0]


@pytest.mark.more
@pytest.mark.parametrize("options", [{"query": "$", "columns": ["@.n"], "types": {"@.n": "int32"}}, {}])
def test_compressed_files_among_others(write, options):
    text = "".join(json.dumps({"n": n, "s": f"{hash((n, n)):x}" * 2, "x": {"k": [n]}}) + "\n" for n in range(40_000))
    paths = [
        write("a.jsonl.bz2", bz2.compress(text.encode(), 1)),
        write("b.jsonl.gz", gzip.compress(text[: text.index("\n")].encode())),
    ]
    paths.append(write("c.jsonl", '{"n": -1}'))
    expected = own_table(paths, **{"query": None, "all_columns": not options, **options})
    assert table_of(paths, chunks=5, **options).to_pylist() == expected.to_pylist()
    assert len(expected) == 40_002 and len(settle(list(map(str, paths)), chunks=5, **options)[1]) > 3


@pytest.mark.more
def test_small_files_share_a_task(write, monkeypatch):
    monkeypatch.setattr("mapreduce_facade.engines.local.usable_cores", lambda: 2)
    paths = [write(f"{n}.xml", f"<r>{n}</r>") for n in range(150)]
    assert len(settle(list(map(str, paths)), query="/r")[1]) == 4
    assert table_of(paths, query="/r").column(0).to_pylist() == [f"<r>{n}</r>" for n in range(150)]


@pytest.mark.more
@pytest.mark.parametrize("chunks", [1, 6])
def test_faults_are_those_of_bsp(write, tmp_path, chunks):
    schema = str(tmp_path / "schema.json")
    bsp.jsonpath("$", write("first.jsonl", '{"n": 1}'), all_columns=True, save_schema=schema)
    lines = '{"n": 1}\n' * 30
    for name, text, query, options in [
        ("a.xml", XML.replace("</note>", "</nope>"), "//r", {"columns": ["@id"]}),
        ("a.xml", XML[:-30], "//r", {"columns": ["@id"]}),
        ("a.xml", XML.replace('"93"', '"&nobody;"'), "//r", {"columns": ["@id"]}),
        ("a.xml", XML.replace('"93"', '"x"'), "//r", {"columns": ["@id"], "types": {"@id": "int8"}}),
        ("a.jsonl", lines + '{"n": 1,}\n' + lines, "$", {"use_schema": schema}),
        ("a.jsonl", lines + '{"n": "one"}\n' + lines, "$", {"use_schema": schema}),
        ("a.jsonl", lines + '{"new": 1}\n' + lines, "$", {"use_schema": schema}),
    ]:
        with pytest.raises(bsp.InputError) as expected:
            own_table([write(name, text)], query, **options)
        with pytest.raises(bsp.InputError) as found:
            table_of([write(name, text)], query=query, chunks=chunks, **options)
        assert str(found.value) == str(expected.value)


def test_a_task_warns_of_its_values(write):
    path = write("a.xml", "<r>9007199254740993</r>")
    with pytest.warns(UserWarning) as expected:
        bsp.xpath("/r", path, columns=["number(.)"])
    with pytest.warns(UserWarning) as found:
        table_of([path], query="/r", columns=["number(.)"])
    assert [str(each.message) for each in found] == [str(each.message) for each in expected]
