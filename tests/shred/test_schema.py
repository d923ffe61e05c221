"""What is in a file, and every field of its records."""

import datetime
import json
import os
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from documents import document
from json_documents import as_json, random_value
from lxml import etree
from support import in_process, run_cut

import bsp
import mapreduce_facade
from bsp.cli import launch
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.shred import listing, whole
from bsp.shred.schema import SchemaJob

pytestmark = pytest.mark.more

TABLE = Destination(kind="arrow")


def cuts_in(path, source):
    return source.sample(range(1, path.stat().st_size), min(path.stat().st_size - 1, source.choice([1, 3, 12])))


def by_path(table):
    return {row.pop("path"): tuple(row.values()) for row in table.to_pylist()}


@pytest.mark.parametrize("format", ["xml", "json"])
def test_the_same_paths_at_any_cuts_and_each_is_a_query(write, format):
    source, asked = random.Random(1), 0
    for _ in range(12):
        text = document(source, 14) if format == "xml" else as_json([random_value(source, 14) for _ in "ab"], source)
        path, query = write(f"a.{format}", text), bsp.xpath if format == "xml" else bsp.jsonpath
        table = bsp.schema(path)
        for _ in range(3):
            assert run_cut(SchemaJob(None, TABLE), path, cuts_in(path, source)).answer == table, text
        for row in table.to_pylist():
            assert query(row["path"], path, aggregate="count") == row["count"], (row, text)
            asked += 1
    assert asked > 100


def test_counts_agree_with_lxml(corpus, engine):
    path, counts, most = corpus / "xml/xmark_auction.xml", Counter(), Counter()
    for element in etree.parse(path).iter(etree.Element):
        above = "".join(f"/{each.tag}" for each in [element, *element.iterancestors()][::-1])
        below = Counter(
            f"{above}/{name}" for name in [*(each.tag for each in element), *map("@".__add__, element.attrib)]
        )
        counts, most = counts + below, most | below
    found = by_path(mapreduce_facade.schema(path, chunks=9, engine=engine))
    assert {name: row[:2] for name, row in found.items()} == {"/site": (1, 1)} | {
        n: (counts[n], most[n]) for n in counts
    }


@pytest.mark.parametrize(
    ("values", "type"),
    [
        *(("true false", "bool"), ("1 -9223372036854775808", "int64"), ("1 2.5", "float64")),
        *(("1 007", "string"), ("1 1e5", "string"), ("1 9223372036854775808", "string"), ("1 true", "string")),
        *(("2020-02-29", "date"), ("2021-02-29", "string"), ("2020-01-01T00:00:00Z", "timestamp")),
        *(("0.5 9007199254740993", "string"), ("0.12345678901234567890", "string"), ("-0", "string")),
    ],
)
def test_a_type_loses_nothing(write, values, type):
    path = write("a.xml", "<r>" + "".join(f'<v a="{value}">{value}</v>' for value in values.split()) + "</r>")
    assert by_path(bsp.schema(path))["/r/v/@a"][2] == type
    cells = bsp.xpath("/r/v", path, all_columns=True)["#text"].to_pylist()
    read = {"bool": json.loads, "int64": int, "float64": float, "string": str, "date": datetime.date.fromisoformat}
    assert cells == list(map(read.get(type, datetime.datetime.fromisoformat), values.split()))


def test_many_keys_make_a_map_at_any_cuts(write):
    path = write("a.json", json.dumps([{"m": {f"k{7 * i + j}": j for j in range(7)}} for i in range(30)]))
    for chunks in (1, 11):
        assert by_path(bsp.schema(path, chunks=chunks))["$[*].m.*"] == (210, 7, "int64", "0")
        assert bsp.jsonpath(None, path, all_columns=True, chunks=chunks)["m"][29].as_py()[-1] == ("k209", 6)


@pytest.mark.parametrize("chunks", [1, 7])
def test_deep_trees_and_many_paths_are_summarised(write, monkeypatch, chunks):
    rows = bsp.schema(write("a.xml", "<a>" * 50_000 + "</a>" * 50_000), chunks=chunks).to_pylist()
    assert (len(rows), rows[-1]["path"], rows[-1]["count"]) == (65, "/a" * 64 + "//*", 50_000 - 64)
    monkeypatch.setattr(listing, "PATH_LIMIT", 10)
    with pytest.warns(UserWarning, match="only the first 10 paths are listed; 91 more"):
        assert len(bsp.schema(write("b.xml", f"<r>{''.join(f'<e{n}/>' for n in range(100))}</r>"), chunks=chunks)) == 10


def test_a_sample_says_so(write):
    with pytest.warns(UserWarning, match="only the first 1,000 bytes"):
        assert list(by_path(bsp.schema(write("a.xml", f"<r>{'<a/>' * 1000}<b/></r>"), sample="1kB"))) == ["/r", "/r/a"]


def test_names_from_the_data_stay_text(write, capfd, monkeypatch):
    keys = ["a'] | $['b", "\x1b[2J", '"; DROP TABLE rows; --', "=1+1", "a.b"]
    path = write("a.jsonl", json.dumps(dict(zip(keys, range(5), strict=True))))
    assert [bsp.jsonpath(each, path)["value"][0].as_py() for each in list(by_path(bsp.schema(path)))[1:]] == [*range(5)]
    assert bsp.jsonpath(None, path, all_columns=True, sql="FROM rows").column_names == keys
    assert ",'=1+1," in in_process(capfd, path, "--all-columns").stdout
    monkeypatch.setattr("os.isatty", lambda descriptor: descriptor == 1)
    drawn = in_process(capfd, path, module=launch).stdout
    assert "  ['\\u001b[2J']" in drawn
    assert "\x1b" not in drawn


def without_nulls(value):
    """A table does not tell a null member from a missing one."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def rebuilt(cell, value, type):
    """`value` tells only which strings spell another scalar."""
    if cell is None:
        return None
    if isinstance(type, pa.JsonType):
        return json.loads(cell)
    if isinstance(cell, dict):
        keys = {field: field.name.replace("#empty", "") for field in type}
        return {key: rebuilt(cell[field.name], value.get(key), field.type) for field, key in keys.items()}
    if isinstance(cell, list):
        return [rebuilt(*each, type.value_type) for each in zip(cell, value, strict=True)]
    return json.loads(cell) if isinstance(cell, str) and not isinstance(value, str) else cell


def test_json_records_can_be_rebuilt_from_their_rows(write):
    source, nested = random.Random(2), 0
    for _ in range(40):
        shape = random_value(source, 9)
        records = [{"id": n, "x": shape if source.random() < 0.8 else random_value(source, 5)} for n in range(3)]
        path = write("a.jsonl", as_json(records, source))
        table = run_cut(
            QueryJob("jsonpath", "$", all_columns=True, destination=TABLE), path, cuts_in(path, source)
        ).answer
        rows = rebuilt(table.to_pylist(), records, pa.list_(pa.struct(table.schema)))
        assert without_nulls(rows) == without_nulls(records)
        nested += table["x"].type.num_fields > 0
    assert nested > 10


def with_paths(element, path=()):
    yield path, element
    for child in element.iterchildren(etree.Element):
        yield from with_paths(child, (*path, etree.QName(child).localname))


def values_in_element(record, mixed):
    for path, element in with_paths(record):
        for name, value in element.attrib.items():
            yield (*path, etree.QName(name).localname), value
        if path in mixed or not element.xpath("*"):
            yield path, element.xpath("string()")


def values_in_cell(cell, path=()):
    if isinstance(cell, dict):
        for name, each in cell.items():
            yield from values_in_cell(each, path if name == "#text" else (*path, name.lstrip("@").rpartition(":")[2]))
    elif isinstance(cell, list):
        for each in cell:
            yield from values_in_cell(each, path)
    elif cell is not None:
        yield path, cell


def assert_no_value_is_lost(rows, elements):
    compared, everywhere = 0, (each for element in elements for each in with_paths(element))
    mixed = {path for path, element in everywhere if element.xpath("* and text()[normalize-space()]")}
    for row, element in zip(rows, elements, strict=True):
        row.pop("#name", None)
        pairs = values_in_cell(row), values_in_element(element, mixed)
        found, wanted = (sorted((p for p in each if str(p[1]).strip()), key=lambda p: p[0]) for each in pairs)
        for (path, cell), (its_path, text) in zip(found, wanted, strict=True):
            read = {str: str, bool: json.loads, int: int, float: float}.get(type(cell)) or type(cell).fromisoformat
            assert (path, cell) == (its_path, read(text))
        compared += len(found)
    return compared


def test_xml_records_lose_no_value(write):
    source, compared = random.Random(3), 0
    for _ in range(30):
        path = write("a.xml", document(source, 12).replace("q:c", "c").replace("p:c", "c"))
        table = run_cut(
            QueryJob("xpath", "/a/*", all_columns=True, destination=TABLE), path, cuts_in(path, source)
        ).answer
        tree = etree.parse(path, etree.XMLParser(attribute_defaults=True))
        compared += assert_no_value_is_lost(table.to_pylist(), tree.xpath("/a/*"))
    assert compared > 300


@pytest.mark.parametrize("name", ["uniprot_multi_ex.xml", "pubmed4.xml"])
def test_real_records_lose_no_value(corpus, name):
    table, *_ = bsp.tables(None, corpus / "xml" / name, chunks=5).values()
    assert assert_no_value_is_lost(table.to_pylist(), etree.parse(corpus / "xml" / name).xpath("/*/*[@* or *]")) > 500


@pytest.mark.parametrize("stream", [False, True])
def test_types_hold_for_the_last_record_of_the_last_file(write, stream):
    paths = write("a.jsonl", '{"a": 1}\n' * 500), write("b.jsonl", '{"a": 2}\n{"a": 0.5, "b": {"c": ["x"]}}')
    table = bsp.jsonpath(None, paths, all_columns=True, chunks=3, stream=stream)
    rows = (table.read_all() if stream else table).to_pylist()
    assert (len(rows), rows[0], rows[-1]) == (502, {"a": 1, "b": None}, {"a": 0.5, "b": {"c": ["x"]}})


def test_a_limit_has_a_late_field_and_no_later_fault(write, monkeypatch):
    monkeypatch.setattr(whole, "SMALL_INPUT", 100)
    path = write("a.xml", f"<r>{'<p><a>1</a></p>' * 99}<p><a>x</a><a/><b>2</b></p>{'<p/>' * 9000}<broken")
    assert bsp.xpath(None, path, all_columns=True, limit=100).to_pylist()[-1] == {"a": ["x", ""], "b": 2}


def test_three_lines_on_every_real_file(corpus, capfd, tmp_path):
    import duckdb
    import polars

    paths = [path for path in [*corpus.glob("xml/*"), *corpus.glob("json/*")] if path.suffix != ".dtd"]
    paths = [path for path in paths if "phyloxml" not in path.name]  # which is summed up as a tree
    assert len(paths) >= 15
    for path in paths if os.environ.get("HILLFOLD_EXHAUSTIVE") else sorted(paths, key=os.path.getsize)[:9:2]:
        assert in_process(capfd, path, module=launch).stdout.startswith("path,count,most,type,example\n")
        assert in_process(capfd, path, "--limit", 5, module=launch).stdout.count("\n") > 1
        output = tmp_path / "a.parquet"
        assert in_process(capfd, path, "--output", output, module=launch).returncode == 0
        count = pq.read_table(output).num_rows
        assert len(duckdb.read_parquet(str(output)).to_arrow_table()) == len(polars.read_parquet(output)) == count > 0
