"""What the columns are called, and which types they get."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_oracle import check_tables
from table_runs import command, main_table

import bsp

CASED = '{"e":1,"E":2,"":3,"s":{"url":"a","URL":"b"}}\n' * 2
NUMBERED = {"e_1": 1, "E_2": 2, "#empty": 3, "s": {"url_1": "a", "URL_2": "b"}}


@pytest.fixture
def of_xml(write):
    def of_xml(*records):
        path = write("a.xml", f"<r>{''.join(records)}</r>")
        check_tables(tables := bsp.tables(None, path, chunks=3), [path])
        return next(iter(tables.values()))

    return of_xml


@pytest.fixture
def of_json(write):
    """Return the column that the values make."""

    def of_json(*values):
        path = write("a.jsonl", "".join(f'{{"v":{value}}}\n' for value in values))
        check_tables(tables := bsp.tables(None, path, chunks=3), [path])
        return next(iter(tables.values()))["v"]

    return of_json


def test_a_name_is_spelled_as_first_written(of_xml):
    table = of_xml('<e><p:a xmlns:p="urn:u">1</p:a></e>', '<e><q:a xmlns:q="urn:u">2</q:a></e>')
    assert table.to_pydict() == {"p:a": [1, 2]}


def test_a_name_has_no_prefix_if_any_input_has_none(write):
    texts = '<p:a xmlns:p="urn:u">1</p:a>', '<a xmlns="urn:u">2</a>'
    paths = [write(f"{n}.xml", f"<r><e>{text}</e><e>{text}</e></r>") for n, text in enumerate(texts)]
    assert bsp.xpath("//e", paths, all_columns=True).to_pydict() == {"a": [1, 1, 2, 2]}


def test_one_spelling_of_two_names_makes_two_columns(of_xml):
    table = of_xml('<e><a xmlns="urn:u">1</a></e>', '<e><a xmlns="urn:w">2</a></e>')
    assert table.to_pydict() == {"a": [1, None], "{urn:w}a": [None, 2]}


def test_nil_is_null_under_any_prefix_and_only_in_its_namespace(of_xml):
    nil = '<e><a xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/></e>'
    assert of_xml("<e><a>x</a></e>", nil).to_pydict() == {"a": ["x", None]}
    other = '<e><a xmlns:xsi="urn:other" xsi:nil="true"/></e>'
    assert of_xml(other, other).to_pydict() == {"a": [{"xsi:nil": True}] * 2}


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ("12.50 3.00", [12.5, 3.0]),
        ("48.1 48.125 7", [48.1, 48.125, 7.0]),
        ("1 -9223372036854775808", [1, -(2**63)]),
        *((texts, texts.split()) for texts in ("1.1 1.10", "7 7.0", "0 -0", "1 007", "1 1e5", "1 +1")),
        *((texts, texts.split()) for texts in ("1 9223372036854775808", "0.5 9007199254740993")),
    ],
)
def test_text_is_a_number_only_if_nothing_is_lost(of_xml, texts, values):
    table = of_xml(*(f'<e a="{text}"><b>{text}</b></e>' for text in texts.split()))
    assert repr(table.to_pydict()) == repr({"a": values, "b": values})


def test_a_late_spelling_gives_the_earlier_numbers_their_own_again(write, capfd, tmp_path):
    texts = [f"{n}.{n % 10}0" for n in range(30_000)] + ["7.7"]
    path = write("a.xml", "<r>" + "".join(f'<e v="{text}"/>' for text in texts) + "</r>")
    command(capfd, path, "--chunks", 9, "--workers", 2, "--output", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["v"].to_pylist() == texts


def test_mixed_content_is_its_whole_string_and_its_children(of_xml):
    table = of_xml("<e><t>a <i>b</i> <i>c</i><!--no--></t></e>", "<e><t>plain</t></e>")
    assert [(t["#text"], t["i"] or []) for t in table["t"].to_pylist()] == [("a b c", ["b", "c"]), ("plain", [])]


def test_indentation_declarations_and_comments_are_no_values(of_xml):
    record = '<e xmlns:p="urn:u">\n <!--c--><?p i?>\n <a>1</a>\n</e>'
    assert of_xml(record, record).to_pydict() == {"a": [1, 1]}


def test_mixed_scalars_are_plain_strings(of_json):
    column = of_json('"a\\"b"', "700", "true", "null", "1.50")
    assert column.to_pylist() == ['a"b', "700", "true", None, "1.50"]
    assert not isinstance(column.type, pa.JsonType)


def test_a_mix_with_containers_is_marked_as_json(of_json, capfd, tmp_path):
    values = ["a", 7, [1], {"k": None}]
    column = of_json(*map(json.dumps, values))
    assert (isinstance(column.type, pa.JsonType), list(map(json.loads, column.to_pylist()))) == (True, values)
    for name in ("a.parquet", "a.arrow"):
        command(capfd, tmp_path / "a.jsonl", "--output", tmp_path / name)
    assert pq.read_metadata(tmp_path / "a.parquet").schema.column(0).logical_type.type == "JSON"
    assert isinstance(pa.ipc.open_file(tmp_path / "a.arrow").schema.field("v").type, pa.JsonType)


def test_an_object_with_no_known_member_is_json(of_json):
    assert of_json("{}", "null", "{}").to_pylist() == ["{}", None, "{}"]


def test_objects_are_a_map_only_if_their_members_share_a_type(of_json):
    assert pa.types.is_map(of_json(*(f'{{"k{n}":{n}}}' for n in range(300))).type)
    column = of_json(*(f'{{"k{n}":{n if n % 2 else [n]}}}' for n in range(300)))
    assert (pa.types.is_struct(column.type), column.type.num_fields) == (True, 300)


@pytest.mark.more
def test_records_may_have_thousands_of_fields(write):
    record = "<e>" + "".join(f"<f{n}>{n}</f{n}>" for n in range(8500)) + "</e>"
    assert main_table(write("a.xml", f"<r>{record * 2}</r>")).to_pylist() == [{f"f{n}": n for n in range(8500)}] * 2


def test_what_lies_too_deep_is_kept_as_text(of_xml, of_json):
    deep = "<e>" + "<a>" * 50 + "x" + "</a>" * 50 + "</e>"
    assert "<a>x</a>" in str(of_xml(deep, deep, "<e><a><a/></a></e>").to_pylist())
    assert '{"a":1}' in str(of_json(*['{"a":' * 50 + "1" + "}" * 50] * 2).to_pylist())


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
def test_names_that_differ_only_in_case_are_numbered(write, capfd, tmp_path, extension):
    done = command(capfd, write("a.jsonl", CASED), "--output", output := tmp_path / f"a.{extension}")
    table = pq.read_table(output) if extension == "parquet" else pa.ipc.open_file(output).read_all()
    assert table.to_pylist() == [NUMBERED] * 2
    assert any(line.startswith("note: ") and "E_2" in line for line in done.stderr.splitlines())


def test_sql_has_the_numbered_names(write, capfd):
    done = command(capfd, write("a.jsonl", CASED), "--sql", 'SELECT E_2, "#empty" n, s.URL_2 u FROM rows LIMIT 1')
    assert done.stdout == "E_2,n,u\n2,3,b\n"


def test_text_formats_keep_the_names(write, capfd, tmp_path):
    command(capfd, path := write("a.jsonl", CASED), "--output", tmp_path / "b.jsonl")
    assert (tmp_path / "b.jsonl").read_text() == CASED
    assert command(capfd, path, "--all-columns").stdout.replace('""', "").startswith("e,E,,s\n")


def test_the_attributes_of_a_tree_follow_the_rule_for_numbers(write):
    path = write("a.nwk", "(a[&v=1.1,w=12.50],b[&v=1.10,w=3.00]);")
    table = bsp.per_node({"v": "@v", "w": "@w"}, path, nodes="leaves")
    assert table.select(["v", "w"]).to_pydict() == {"v": ["1.1", "1.10"], "w": [12.5, 3.0]}
