"""Nested columns, declared types, filters, linked tables, SQL and pruning."""

import datetime
import gzip
import json
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from documents import NAMESPACES, Queries, document, lxml_column
from lxml import etree
from support import every_cut, in_process, run_cut, the_error

import bsp
import mapreduce_facade
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob

TABLE = Destination(kind="arrow")
MAP = (
    '<osm><way id="1" at="2020-01-02T03:04:05+01:00"><nd ref="7"/><nd ref="8"/><tag k="a" v="b"/></way>'
    '<node/><way id="2"><nd ref="9" role="x"/></way></osm>'
)
SHOP = '{"v": 1, "items": [{"id": 1, "by": [{"n": "A", "y": 3}, {"n": "B"}], "m": {"k": 2}}, {"id": "x2", "by": []}]}'


@pytest.fixture
def osm(write):
    return write("a.osm", MAP)


@pytest.fixture
def shop(write):
    return write("a.json", SHOP)


def test_xml_columns_at_every_cut(osm):
    columns = {"refs": "list(nd/@ref)", "nds": "list(nd, n=position(), role=@role)", "tags": "map(tag, @k, @v)"}
    columns |= {"n": "position()", "at": "offset(.)", "up": "offset(..)", "file": "file-name()"}
    job = QueryJob("xpath", "/osm/way", columns, types={"refs": "int32"}, destination=TABLE)
    expected = {
        "refs": [[7, 8], [9]],
        "nds": [[{"n": 1, "role": None}, {"n": 2, "role": None}], [{"n": 1, "role": "x"}]],
        "tags": [[("a", "b")], []],
        "n": [1, 2],
        "at": [5, MAP.rindex("<way")],
        "up": [0, 0],
        "file": [str(osm)] * 2,
    }
    for cuts in list(every_cut(osm))[::-3]:
        assert run_cut(job, osm, cuts).answer.to_pydict() == expected


def test_json_columns(shop, capfd):
    columns = {"by": "list(by[*], name=n, year=y)", "m": "map(m.*, name(@), @)", "n": "position()", "at": "offset(.)"}
    assert bsp.jsonpath("$.items[*]", shop, columns=columns, chunks=9).to_pydict() == {
        "by": [[{"name": "A", "year": 3}, {"name": "B", "year": None}], []],
        "m": [[("k", 2)], []],
        "n": [1, 2],
        "at": [SHOP.index('{"id"'), SHOP.rindex('{"id"')],
    }
    words = shop, "--jsonpath", "$.items[*]", "--column", "by=list(by[*].n)", "--column", "id=id", "--type", "id=string"
    assert in_process(capfd, *words).stdout == 'by,id\n"[""A"",""B""]",1\n[],x2\n'
    assert bsp.jsonpath("$.items[0]", shop, columns=["id", "by[0].n"]).to_pylist() == [{"id": 1, "by[0].n": "A"}]


def test_generated_lists_and_conditions_agree_with_lxml(write):
    source, cells = random.Random(4), 0
    for _ in range(60):
        path, queries = write("a.xml", document(source, 16)), Queries(source)
        inner, where = source.choice(["*", ".//b", "a | b", "*/*"]), queries.predicate(1)
        field = queries.column()
        columns = {"all": f"list({inner}, x={field})", "n": f"count({inner})"}
        try:
            job = QueryJob("xpath", "//a", columns, None, NAMESPACES, TABLE, where=where)
            rows = run_cut(job, path, source.sample(range(path.stat().st_size), 3)).answer.to_pylist()
        except bsp.UsageError:
            continue
        tree, selection = etree.parse(path, etree.XMLParser(attribute_defaults=True)), f"//a[boolean({where})]"
        tree = etree.XML(etree.tostring(tree.getroot())).getroottree()  # or entities join the document's string
        assert [len(row["all"]) for row in rows] == lxml_column(tree, selection, columns["n"]), where
        for number, row in enumerate(rows, 1):
            nodes = " | ".join(f"({selection})[{number}]/{part}" for part in inner.split(" | "))
            assert [item["x"] for item in row["all"]] == lxml_column(tree, nodes, field), (where, inner, field)
            cells += len(row["all"])
    assert cells > 150


def test_declared_types(osm, capfd):
    table = bsp.xpath("//way", osm, columns=["@id", "@at"], types={"@id": pa.uint8(), "@at": "timestamp"})
    assert table["@id"].type == pa.uint8()
    assert table["@at"].to_pylist() == [datetime.datetime(2020, 1, 2, 2, 4, 5), None]
    for chunks in (1, 20):
        message = the_error(
            in_process(capfd, osm, "--xpath", "//nd", "--all-columns", "--type", "role=int64", "--chunks", chunks)
        )
        assert f"byte {MAP.index('role')} (line 1): the value 'x' does not fit int64" in message


@pytest.mark.parametrize(
    "saved", ["8\n9\n", "\ufeff8\r\n\r\n 9 ", "8\n9".encode("utf-16"), gzip.compress(b"9\n8", mtime=0)]
)
def test_a_set_as_people_save_it(osm, write, capfd, saved):
    words = (
        "--xpath",
        "//nd",
        "--where",
        "member(@ref, 's')",
        "--set",
        f"s={write('s.txt', saved)}",
        "--aggregate",
        "count",
    )
    assert in_process(capfd, osm, *words).stdout == "2\n"


def test_sets_and_patterns(write):
    path = write("a.jsonl", "".join(f'{{"id": {n}, "s": "w\\u00e9{n}"}}\n' for n in range(3000)))
    wanted = range(0, 10**5, 7)
    assert bsp.jsonpath("$.id", path, where="member(@, 's')", sets={"s": wanted})["value"].to_pylist() == [
        *range(0, 3000, 7)
    ]
    assert bsp.jsonpath("$", path, where="matches(s, '^wé1.$') && id > 15", aggregate="count", chunks=4) == 4


def test_linked_tables(osm, engine):
    tables = {
        "ways": ("//way", {"key": "offset(.)", "id": "@id"}),
        "nds": ("//nd", {"way": "offset(..)", "ref": "@ref"}),
    }
    found = mapreduce_facade.tables(tables | {"tags": "//tag"}, osm, chunks=7, engine=engine)
    assert found["tags"].to_pylist() == [{"k": "a", "v": "b"}]
    assert found["nds"]["way"].to_pylist() == [5, 5, MAP.rindex("<way")]
    sql = "SELECT id, count(*) AS n FROM ways JOIN nds ON way = key GROUP BY id ORDER BY id"
    assert mapreduce_facade.tables(tables, osm, sql=sql, engine=engine).to_pydict() == {"id": ["1", "2"], "n": [2, 1]}


def test_all_tables_appear_or_none(osm, capfd, tmp_path):
    words = osm, "--table", "w=//way", "--where", "@id > 1", "--table", "n=//nd", "--column", "r=@role"
    words = *words, "--output", tmp_path / "out-{}.csv"
    assert "does not fit" in the_error(in_process(capfd, *words, "--type", "r=date"))
    (tmp_path / "out-n.csv").mkdir()
    assert in_process(capfd, *words).returncode != 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.osm", "out-n.csv"]
    (tmp_path / "out-n.csv").rmdir()
    assert in_process(capfd, *words, "--workers", 2, "--chunks", 5).returncode == 0
    assert (tmp_path / "out-w.csv").read_text() == 'id,nd\n2,"{""ref"":9,""role"":""x""}"\n'


def test_sql_without_its_extra(osm, capfd, monkeypatch):
    words = osm, "--xpath", "//nd", "--all-columns", "--sql", "SELECT sum(ref) AS total FROM rows"
    assert in_process(capfd, *words).stdout == "total\n24\n"
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "hillfold[sql]" in the_error(in_process(capfd, *words), 2)


def test_pruned_xml_holds_the_selected_nodes_in_their_ancestors(write):
    source, kept = random.Random(5), 0

    def outline(tree, query):
        nodes = tree.xpath(query, namespaces=NAMESPACES)
        return [([(e.tag, dict(e.attrib)) for e in [n, *n.iterancestors()]], n.xpath("string()")) for n in nodes]

    for _ in range(25):
        path, query = write("a.xml", document(source, 14)), source.choice(["//b", "/a/*/*", "//*[@j]", "//p:c"])
        pruned = etree.fromstring(bsp.xpath(query, path, prune=True, namespaces=NAMESPACES, chunks=4).encode())
        tree = etree.parse(path, etree.XMLParser(attribute_defaults=True))
        assert outline(pruned, query) == outline(tree, query)
        needed = f"count({query}/ancestor::* | {query}/descendant-or-self::* | /*)"
        assert pruned.xpath("count(//*)") == tree.xpath(needed, namespaces=NAMESPACES)
        kept += len(outline(tree, query))
    assert kept > 40


def test_pruned_json(shop, write):
    assert json.loads(bsp.jsonpath("$..by[?@.y]", shop, prune=True)) == {"items": [{"by": [{"n": "A", "y": 3}]}]}
    assert bsp.jsonpath("$", write("a.jsonl", '{"a":1}\n{"a":2}\n'), where="a > 1", prune=True) == '{"a":2}\n'


def test_other_libraries_read_nested_outputs(osm, tmp_path):
    import duckdb
    import polars

    options = {"all_columns": True, "columns": {"tags": "map(tag, @k, @v)"}, "chunks": 6, "workers": 2}
    expected = bsp.xpath("//way", osm, **options)
    for name in ("a.parquet", "a.arrow", "a.jsonl.gz"):
        assert bsp.xpath("//way", osm, output=tmp_path / name, **options) == 2
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == expected.to_pylist()
    assert pa.ipc.open_file(tmp_path / "a.arrow").read_all() == expected
    assert polars.read_parquet(tmp_path / "a.parquet")["nd"].to_list() == expected["nd"].to_pylist()
    assert duckdb.read_parquet(str(tmp_path / "a.parquet")).select(
        "map_extract(tags, 'a')[1], nd[1].ref"
    ).fetchall() == [
        ("b", 7),
        (None, 9),
    ]
    assert json.loads(gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()).splitlines()[0])["tags"] == {"a": "b"}


@pytest.mark.parametrize(
    "options",
    [
        *({"columns": 3}, {"columns": [1]}, {"columns": {"a": None}}, {"columns": {"a": "list()"}}, {"where": 1}),
        *({"types": {"nowhere": "date"}}, {"types": {"value": "colour"}}, {"types": ["a"]}, {"sets": {"s": 4}}),
        *({"where": "member(., 's')"}, {"where": "matches(., '(')"}, {"limit": -1}, {"sql": "SELEC"}, {"output": 3}),
        *({"prune": True, "all_columns": True}, {"stream": True, "output": "a.csv"}, {"namespaces": "p"}),
    ],
    ids=str,
)
def test_wrong_arguments_give_our_own_error(osm, options):
    with pytest.raises(bsp.UsageError):
        bsp.xpath("//way", osm, **options)


def test_a_repeated_key_is_kept_with_a_warning(osm):
    with pytest.warns(UserWarning, match="repeats a key"):
        assert bsp.xpath("//way", osm, columns={"m": "map(nd, name(), @ref)"})["m"][0].as_py() == [
            ("nd", "7"),
            ("nd", "8"),
        ]
