"""A saved schema gives the same tables every night, and what does not fit is an error or is kept."""

import json
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import etree
from support import ROOT, piped, the_error
from table_cases import case
from table_runs import command, contents, main_table

import bsp
import mapreduce_facade

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAVED = Path(__file__).with_name("schemas")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def night(write, tmp_path):
    """Save the schema of one input, and return what loads another with it."""

    def night(name, first, **options):
        bsp.tables(None, write("first" + name, first), save_schema=tmp_path / "s.json", **options)
        return lambda text, **options: bsp.tables(None, write(name, text), use_schema=tmp_path / "s.json", **options)

    return night


def canonical(value):
    if isinstance(value, datetime):
        value = value.isoformat()
    text = json.dumps(value) if isinstance(value, bool) else str(value).strip()
    for read in (float, datetime.fromisoformat):
        try:
            return str(read(text) or 0.0)
        except ValueError:
            pass
    return {"true": "1.0", "false": "0.0"}.get(text, text)


def scalars(value):
    if isinstance(value, list):
        return [each for item in value for each in scalars(item)]
    return [] if value is None or not str(value).strip() else [canonical(value)]


def values_of_json(text):
    return scalars(json.loads(text, object_pairs_hook=lambda pairs: [value for _, value in pairs]))


def values_in(array):
    if isinstance(array, pa.ChunkedArray):
        return [each for chunk in array.chunks for each in values_in(chunk)]
    if array.null_count == len(array):
        return []
    if isinstance(array.type, pa.JsonType):
        return [each for text in array.drop_null().to_pylist() for each in values_of_json(text)]
    if pa.types.is_struct(array.type):
        return [each for child in array.flatten() for each in values_in(child)]
    if pa.types.is_map(array.type):
        return values_in(array.items)
    return values_in(array.values) if pa.types.is_list(array.type) else scalars(array.to_pylist())


def values_written(made):
    if made.extension != "xml":
        return [each for document in made.documents for each in values_of_json(document)]
    nodes = [node for text in made.documents for node in etree.fromstring(text.encode()).iter(etree.Element)]
    attributes = [value for node in nodes for name, value in node.items() if not name.endswith("}nil")]
    return scalars(attributes + ["".join(node.itertext(etree.Element)) for node in nodes if not node.xpath("*")])


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 120), marks=pytest.mark.more)])
def test_a_schema_gives_its_tables_again_and_loses_nothing_of_others(seeds, tmp_path):
    kept = 0
    for seed in seeds:
        schema, paths = tmp_path / f"{seed}.schema", case(seed).write(tmp_path, is_split=True)
        tables = bsp.tables(None, paths, save_schema=schema)
        assert contents(bsp.tables(None, paths, use_schema=schema, chunks=7)) == contents(tables), seed
        other = case(seed + 4)
        paths = other.write(tmp_path, is_split=True)
        loaded = bsp.tables(None, paths, use_schema=schema, rest="rest!")
        assert contents(bsp.tables(None, paths, use_schema=schema, rest="rest!", chunks=11)) == contents(loaded), seed
        for name, table in tables.items():
            assert loaded[name].drop_columns("rest!").schema == table.schema, seed
        columns = (table[name] for table in loaded.values() for name in table.column_names)
        found = Counter(each for column in columns for each in values_in(column))
        assert not Counter(values_written(other)) - found, seed
        if any(table["rest!"].null_count < len(table) for table in loaded.values()):
            kept += 1
            with pytest.raises(bsp.InputError) as caught:
                bsp.tables(None, paths, use_schema=schema)
            assert caught.value.offset is not None
    assert kept > len(seeds) // 2


FIRST = lines({"zip": 1, "tag": "a", "s": {"x": 1.5}, "l": [{"k": True}], "m": [1]})


@pytest.mark.parametrize(
    ("record", "cause", "mark", "rest"),
    [
        ({"zip": "01067"}, "'01067' does not fit int64", '"zip"', {"zip": "01067"}),
        ({"zip": 1.5}, "'1.5' does not fit int64", '"zip"', {"zip": 1.5}),
        ({"tag": ["a"]}, "does not fit string, the type given for 'tag'", '"tag"', {"tag": ["a"]}),
        ({"s": 3}, "does not fit struct", '"s"', {"s": 3}),
        ({"s": {"x": 2**53 + 1}}, "does not fit float64, the type given for 's.x'", '"x"', {"s": {"x": 2**53 + 1}}),
        ({"new": {"a": None}}, "the field 'new' is not in the schema", '"new"', {"new": {"a": None}}),
        ({"l": [{}, {"k": False, "j": 1}]}, "the field 'l.j' is not", '"j"', {"l": [None, {"j": 1}]}),
        ({"m": [1, "x", 3]}, "'x' does not fit int64", '"x"', {"m": [None, "x", None]}),
        ([1], "does not fit struct", "[1]", [1]),
    ],
)
def test_what_does_not_fit_in_json(night, record, cause, mark, rest):
    load, text = night("a.jsonl", FIRST), "{}\n" * 30 + lines(record, {})
    with pytest.raises(bsp.InputError) as caught:
        load(text, chunks=3)
    assert cause in str(caught.value)
    assert caught.value.line == 31
    assert text.index(mark) <= caught.value.offset <= text.index(mark) + len(mark) + 2
    kept = load(text, rest="r")["records"]["r"].to_pylist()
    assert [each and json.loads(each) for each in kept] == [None] * 30 + [rest, None]


@pytest.mark.parametrize(
    ("record", "cause", "rest"),
    [
        ("<r><zip>01067</zip></r>", "'01067' does not fit int64", {"zip": "01067"}),
        ("<r><tag>a</tag><tag>b</tag></r>", "'tag' is repeated", {"tag": ["a", "b"]}),
        (
            "<r><tag k='1'>a</tag></r>",
            "'tag.k' is not in the schema; add it there with the path '@k'",
            {"tag": {"k": "1"}},
        ),
        ("<r><n a='1'><b>2</b><b>3</b></n></r>", "'n' is not", {"n": {"a": "1", "b": ["2", "3"]}}),
        ("<r>words</r>", "'#text' is not", {"#text": "words"}),
        ("<r><at>2024-03-01T10:00:00Z</at></r>", "does not fit timestamp", {"at": "2024-03-01T10:00:00Z"}),
    ],
)
def test_what_does_not_fit_in_xml(night, record, cause, rest):
    load = night("a.xml", "<d>" + "<r><zip>1</zip><tag>a</tag><at>2024-03-01T10:00:00</at></r>" * 2 + "</d>")
    text = "<d>\n" + "<r>\n</r>\n" * 15 + record + "\n<r/></d>"
    with pytest.raises(bsp.InputError) as caught:
        load(text, chunks=3)
    assert cause in str(caught.value)
    assert caught.value.line == 32
    kept = load(text, rest="r")["r"]["r"].to_pylist()
    assert [each and json.loads(each) for each in kept] == [None] * 15 + [rest, None]


def test_a_pipe_names_the_row(night, write, tmp_path):
    night("a.jsonl", FIRST)
    with (
        piped(write("b.jsonl", "{}\n" * 1500 + '{"m": [1, "x"]}\n')) as pipe,
        pytest.raises(bsp.InputError, match="row 1,501"),
    ):
        bsp.tables(None, pipe, use_schema=tmp_path / "s.json")


def test_a_single_value_fits_a_list(night):
    load = night("a.json", '{"items": [{"t": ["a"], "o": [{"k": 1}]}, {"t": []}]}')
    rows = load('{"items": [{"t": "b", "o": {"k": 2}}, {"t": null, "o": [{"k": 3}, null]}, {"t": []}]}')["items"]
    assert rows.to_pydict() == {"t": [["b"], None, []], "o": [[{"k": 2}], [{"k": 3}, None], None]}
    assert load('{"items": {"t": "c"}}')["items"]["t"].to_pylist() == [["c"]]
    load = night("a.xml", "<d><r><t>a</t><t>b</t></r><r/></d>")
    assert load("<d><r><t>c</t></r></d>")["r"]["t"].to_pylist() == [["c"]]


@pytest.mark.parametrize(
    ("name", "first", "empties"),
    [
        ("a.jsonl", FIRST, ["", "\n"]),
        ("a.json", '{"items": [{"a": 1}, {"a": 2}]}', ['{"items": []}', '{"items": null}', "{}"]),
        ("a.json", '[{"a": 1}, {"a": 2}]', ["[]", "", " \n"]),
        ("a.xml", "<d><l><r a='1'/><r a='2'/></l></d>", ["<d/>", "<d>\n<l>\n</l></d>", "<d> </d>", "", "\ufeff\n"]),
    ],
)
def test_an_empty_input_has_the_columns(night, write, name, first, empties):
    load, wanted = night(name, first), bsp.tables(None, write(name, first))
    for text in empties:
        assert contents(load(text)) == contents({name: table[:0] for name, table in wanted.items()})


@pytest.mark.parametrize("format", ["xml", "json"])
def test_an_empty_pipe_has_the_columns(write, format):
    for options in ({}, {"where": "@id" if format == "xml" else "@.id"}):
        with piped(write("nothing", "")) as pipe:
            run = bsp.xpath if format == "xml" else bsp.jsonpath
            table = run(None, pipe, use_schema=SAVED / f"version-1-{format}.json", **options)
        assert (len(table), table.column_names[0]) == (0, "id")


def test_appended_documents_keep_apart(write, tmp_path):
    for day in "12":
        paths = [write(f"{n}.xml", f"<d day='{day}{n}'>{'<r>some words</r>' * 50}</d>") for n in range(2)]
        bsp.tables(None, paths, output=tmp_path / "out/{}", append=True)
    assert pq.read_table(tmp_path / "out/envelope")["#document"].to_pylist() == [0, 1, 2, 3]
    assert pq.read_table(tmp_path / "out/r")["#document"].to_pylist() == sorted([0, 1, 2, 3] * 50)


def test_values_outside_the_tables_are_not_lost(night):
    load, text = night("a.xml", "<d><r a='1'/><r a='2'/></d>"), "<d><r a='3'/><sum>3</sum></d>"
    with pytest.raises(bsp.InputError, match="'envelope', the field 'sum'"):
        load(text)
    assert load(text, rest="r")["envelope"]["r"].to_pylist() == ['{"sum":"3"}']
    assert list(load(text, exclude="sum")) == ["r"]


def test_names_hold_whatever_the_prefix(night):
    load = night("a.xml", "<d xmlns='u'><r id='1'><v>1</v></r><r id='2'/></d>")
    text = "<p:d xmlns:p='u'><p:r id='3'><p:v>4</p:v></p:r></p:d>"
    assert load(text)["r"].to_pylist() == [{"id": 3, "v": 4}]


def test_maps_and_structs_stay_as_they_were(night):
    wide = {f"k{number}": number for number in range(300)}
    assert night("a.jsonl", lines({"m": wide}))(lines({"m": {"a": 1}}))["records"]["m"].to_pylist() == [[("a", 1)]]
    rows = night("a.jsonl", lines({"m": {"k1": 0}}))(lines({"m": wide}), rest="r")["records"].to_pylist()
    assert rows[0]["m"] == {"k1": 1}
    assert json.loads(rows[0]["r"]) == {"m": {key: value for key, value in wide.items() if key != "k1"}}


@pytest.mark.parametrize("output", ["o.parquet", "o.csv"])
def test_a_query_is_saved_with_its_columns(capfd, write, tmp_path, output):
    first = write("a.jsonl", lines({"zip": 1, "t": [{"a": 1, "b": 2}], "u": 5}))
    schema = tmp_path / "s.json"
    words = "--column", "z=zip", "--column", "t=list(t[*], a=a, b=b)", "--exclude", "t.b", "--output", tmp_path / output
    assert command(capfd, first, "--jsonpath", "$", *words, "--save-schema", schema).returncode == 0
    table = bsp.jsonpath(None, write("b.jsonl", '{"zip": "2"}\n{}\n'), use_schema=schema)
    assert table.to_pylist() == [{"z": 2, "t": []}, {"z": None, "t": []}]
    assert table.schema.types == [pa.int64(), pa.list_(pa.struct([("a", pa.int64())]))]
    with pytest.raises(bsp.InputError, match="'02' does not fit int64"):
        bsp.jsonpath(None, write("b.jsonl", '{"zip": "02"}\n'), use_schema=schema)


def test_where_and_linked_tables(night, write, tmp_path):
    night("a.xml", "<d><r a='1'><t>x</t><t>y</t></r><r a='2'/></d>")
    later, schema = write("b.xml", "<d><r a='3'><t>z</t></r><r a='4'/></d>"), tmp_path / "s.json"
    assert bsp.xpath(None, later, use_schema=schema, where="@a = 3").to_pylist() == [{"a": 3, "t": ["z"]}]
    tables = bsp.tables({"r": "//r", "t": ("//t", {"a": "../@a"})}, later, save_schema=schema)
    assert contents(bsp.tables(None, later, use_schema=schema)) == contents(tables)
    assert contents(mapreduce_facade.tables(None, later, use_schema=schema, workers=1)) == contents(tables)


def test_a_failed_run_saves_no_schema(capfd, write, tmp_path):
    done = command(
        capfd, write("a.jsonl", "{}\n{"), "--save-schema", tmp_path / "s.json", "--output", tmp_path / "o.csv"
    )
    assert done.returncode == 1
    assert "is an input" in the_error(command(capfd, tmp_path / "a.jsonl", "--save-schema", tmp_path / "a.jsonl"), 2)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]


@pytest.mark.parametrize("format", ["xml", "json"])
def test_version_1_still_opens(format):
    """These files were saved by the first release with schemas. Never change them."""
    tables = bsp.tables(None, SAVED / f"input.{format}", use_schema=SAVED / f"version-1-{format}.json")
    rows = json.loads(
        json.dumps(
            {name: table.drop_columns(["#file"] * (name == "envelope")).to_pylist() for name, table in tables.items()},
            default=str,
        )
    )
    assert rows == json.loads((SAVED / f"rows-{format}.json").read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"int64"', '"integer"', "line 6, the column 'zip': unknown type 'integer'"),
        ('"type": "float64"', '"typ": "float64"', "line 9, the field 'x': unknown key 'typ'"),
        ('"@.tag", "type": "string"},', '"@.tag", "type": "string"}', "line 8, column 7: Expecting ','"),
        ('"name": "tag"', '"name": "zip"', "line 7, 'zip': an earlier column"),
        ('"@.tag"', '"tag.x"', "line 7, the column 'tag': 'tag.x' is no path"),
        ('"version": 1', '"version": 2', "reads version 1, and not 2"),
        ('"$"', '"$..a"', "line 5, the table 'records': '$..a' is no path"),
        ('"list<int64>"', '"list<struct>"', "the column 'm': a struct must have fields"),
    ],
)
def test_a_wrong_edit_is_named_with_its_place(night, tmp_path, old, new, message):
    load, schema = night("a.jsonl", FIRST), tmp_path / "s.json"
    schema.write_text(schema.read_text().replace(old, new, 1))
    with pytest.raises(bsp.UsageError) as caught:
        load(FIRST)
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_edit_renames_and_retypes(night, tmp_path, encoding):
    load, schema = night("a.jsonl", FIRST), tmp_path / "s.json"
    text = schema.read_text().replace('"name": "zip"', '"name": "é"').replace('"int64"', '"string"', 1)
    schema.write_text(
        text.replace('"@.tag", "type": "string"', '"@.tag", "type": "list<string>"'), encoding, newline="\r\n"
    )
    assert load(FIRST)["records"].select(["é", "tag"]).to_pylist() == [{"é": "1", "tag": ["a"]}]


TYPED = [
    ("decimal(18,2)", "1234567890123456.5", Decimal("1234567890123456.50"), "0.001"),
    ("timestamp(%d.%m.%Y %H:%M)", "29.02.2024 10:05", datetime(2024, 2, 29, 10, 5), "31.02.2024 10:05"),
    ("timestamp(%Y%m%d %S.%f%z)", "20240301 07.25+0100", datetime(2024, 2, 29, 23, 0, 7, 250000), "2024"),
    ("timestamp(s)", "-1.5", datetime(1969, 12, 31, 23, 59, 58, 500000), "1700000000000"),
    ("timestamp(ms)", "1709287200123", datetime(2024, 3, 1, 10, 0, 0, 123000), "x"),
    ("timestamp(utc)", "2024-03-01T10:00:00+01:00", datetime(2024, 3, 1, 9, tzinfo=UTC), "2024-03-01T10:00:00"),
    ("list<date>", "2024-03-01", [date(2024, 3, 1)], "soon"),
]


@pytest.mark.parametrize("columns", [None, ["v"]])
@pytest.mark.parametrize(("type", "text", "value", "bad"), TYPED)
def test_types(write, type, text, value, bad, columns):
    options = {"columns": columns, "all_columns": not columns, "types": {"v": type}}
    for run, name, spell in (
        (bsp.xpath, "a.xml", lambda *texts: "<d>" + "".join(f"<r><v>{each}</v></r>" for each in texts) + "</d>"),
        (bsp.jsonpath, "a.jsonl", lambda *texts: lines(*({"v": each} for each in texts))),
    ):
        assert run(None, write(name, spell(text, text)), **options)["v"].to_pylist() == [value] * 2
        with pytest.raises(bsp.InputError, match=f"{bad}' does not fit"):
            run(None, write(name, spell(text, bad, text)), **options)


def test_json_lists_and_no_inference(write):
    path = write("a.jsonl", '{"a": 1.50, "b": {"c": [1, true]}, "t": "x"}\n{"a": 2, "t": ["y", 3]}\n')
    for options in ({"all_columns": True}, {"columns": ["b", "t"]}):
        table = bsp.jsonpath(None, path, types={"b": "json", "t": "list<string>"}, **options)
        assert table.select(["b", "t"]).to_pydict() == {"b": ['{"c":[1,true]}', None], "t": [["x"], ["y", "3"]]}
        assert isinstance(table["b"].type, pa.JsonType)
    table = bsp.jsonpath(None, path, all_columns=True, types={"*": "string"})
    assert table.select(["a", "b"]).to_pylist()[0] == {"a": "1.50", "b": {"c": ["1", "true"]}}
    path = write("a.xml", "<d><r n='1'><s k='07'><t>a</t><t>b</t></s></r><r n='2'/></d>")
    table = bsp.xpath(None, path, all_columns=True, types={"s": "json", "*": "string"})
    assert table.to_pydict() == {"n": ["1", "2"], "s": ['{"k":"07","t":["a","b"]}', None]}


@pytest.mark.parametrize("type", ["decimal(50,2)", "decimal(2,5)", "timestamp(%Q)", "timestamp(day)", "list<nope>"])
def test_bad_types_are_refused(write, type):
    with pytest.raises(bsp.UsageError, match="text cannot be read as"):
        bsp.jsonpath(None, write("a.jsonl", FIRST), all_columns=True, types={"zip": type})


def test_exclude(night, write):
    path = write("a.jsonl", FIRST)
    assert main_table(path, exclude=["zip", "s.x", "l.k"]).column_names == ["tag", "m"]
    assert bsp.jsonpath("$.l[*]", write("b.jsonl", '{"l": [{"a": 1, "b": 2}]}'), exclude="a").to_pylist() == [{"b": 2}]
    for options in ({}, {"where": "@.zip"}, {"columns": ["zip"]}):
        with pytest.raises(bsp.UsageError, match="'zpi' is to be excluded"):
            bsp.jsonpath(None, path, exclude="zpi", **options)
    assert "zip" not in night("a.jsonl", FIRST, exclude="zip")(lines({"zip": [1]}))["records"].column_names


@pytest.mark.parametrize("options", [{}, {"where": "@.zip"}])
def test_exclude_with_a_schema(write, tmp_path, options):
    def columns(exclude, **more):
        path = write("b.jsonl", lines({"zip": 1, "note": "x", **more}))
        return bsp.jsonpath(None, path, use_schema=tmp_path / "s", exclude=exclude, **options).column_names

    bsp.tables(None, write("a.jsonl", lines({"zip": 1, "note": "x"})), save_schema=tmp_path / "s")
    for wrong, right in [("zpi", "zip"), ("NOTE", "note"), ("notes", "note")]:
        with pytest.raises(bsp.UsageError, match=f"did you mean '{right}'"):
            columns(wrong)
    assert columns(["notes", "zip"], notes=1) == ["note"]
    with pytest.warns(UserWarning, match="'rare' is to be excluded, but neither the schema nor the input has it"):
        assert columns("rare") == ["zip", "note"]


def test_a_lone_value_for_the_records_is_told_by_its_own_path(write, tmp_path):
    bsp.tables(None, write("a.json", '{"rows": [{"a": 1}, {"a": 2}]}'), save_schema=tmp_path / "s")
    with pytest.raises(bsp.Error, match=r"--jsonpath '\$.rows\[\*\]' or --jsonpath '\$.rows'$"):
        bsp.jsonpath(None, write("b.json", '{"rows": {"a": 1}}'), use_schema=tmp_path / "s", where="@.a")


def nested(number):
    items = [{"sku": f"s{item}", "at": {"bins": list(range(item))}} for item in range(number % 4)]
    return {"id": number, "to": {"city": f"c{number}"}, "items": items, "grid": [[number], []]}


def test_flat_tables_join_back(write, tmp_path, monkeypatch):
    monkeypatch.setattr("bsp.shred.table.SMALLEST_TASK", 1)
    monkeypatch.setattr("bsp.shred.delivery.LARGEST_TASK", 500)
    records = list(map(nested, range(40)))
    path = write("a.jsonl", lines(*records))
    tables = bsp.tables(None, path, flatten=True, chunks=5)
    assert contents(bsp.tables({"records": "$"}, path, flatten=True, chunks=3)) == contents(tables)
    rebuilt = {
        row["#row"]: {"id": row["id"], "to": {"city": row["to.city"]}, "items": [], "grid": []}
        for row in tables["records"].to_pylist()
    }
    for row in tables["records_items"].to_pylist():
        rebuilt[row["#row"]]["items"].insert(row["#items"] - 1, {"sku": row["sku"], "at": {"bins": []}})
    for row in tables["records_items_at_bins"].to_pylist():
        rebuilt[row["#row"]]["items"][row["#items"] - 1]["at"]["bins"].insert(row["#items.at.bins"] - 1, row["value"])
    for row in tables["records_grid"].to_pylist():
        rebuilt[row["#row"]]["grid"].append([])
    for row in tables["records_grid_value"].to_pylist():
        rebuilt[row["#row"]]["grid"][row["#grid"] - 1].append(row["value"])
    assert list(rebuilt.values()) == records
    for _ in range(2):
        bsp.jsonpath(None, path, flatten=True, output=tmp_path / "flat", append=True)
    assert pq.read_table(tmp_path / "flat/records")["#row"].to_pylist() == list(range(1, 81))
    assert len(pq.read_table(tmp_path / "flat/records_items")) == 2 * len(tables["records_items"])


def test_flat_maps_and_clashing_names(write):
    path = write("a.jsonl", lines({"a.b": 1, "a": {"b": 2}, "#row": 3, "m": {f"k{n}": n for n in range(300)}}))
    tables = bsp.tables(None, path, flatten=True)
    assert tables["records"].to_pylist() == [{"#row": 1, "a.b": 1, "a.b_2": 2, "#row_2": 3}]
    assert tables["records_m"].to_pylist()[1] == {"#row": 1, "#m": 2, "key": "k1", "value": 1}
    with pytest.raises(bsp.UsageError, match="--flatten makes a table of each list"):
        bsp.jsonpath(None, path, flatten=True, output=path.with_name("one.csv"))


def test_the_schema_in_the_manual_fits_both_days(write):
    schema = write("s.json", (ROOT / "docs/loads.md").read_text().split("```json")[1].split("```")[0])
    table = bsp.tables(None, ROOT / "docs/examples/*day.jsonl", use_schema=schema)["orders"]
    assert table["tags"].to_pylist() == [["new"], ["gift"], ["new", "gift"]]


@pytest.mark.parametrize("flag", ["--output", "--report"])
@pytest.mark.parametrize("use", ["--use-schema", "--save-schema"])
def test_no_output_replaces_the_schema(capfd, night, tmp_path, flag, use):
    night("a.jsonl", FIRST)
    before = (schema := tmp_path / "s.json").read_text()
    done = command(capfd, tmp_path / "firsta.jsonl", use, schema, flag, schema, "--to", "json")
    assert "is the schema" in the_error(done, 2)
    assert schema.read_text() == before


def test_records_that_have_moved_are_not_passed_over(night, write, tmp_path):
    night("a.json", json.dumps({"day": 1, "sales": [{"id": number} for number in range(9)]}))
    later, schema = write("b.json", '{"day": 2, "data": [{"id": 1}]}'), tmp_path / "s.json"
    with pytest.raises(bsp.InputError, match="'envelope', the field 'data'"):
        bsp.jsonpath(None, later, use_schema=schema)
    for options in ({"where": "@.id > 0"}, {"limit": 5}, {"rest": "r"}):
        with pytest.warns(UserWarning, match=r"nothing at \$.sales\[\*\]"):
            assert not bsp.jsonpath(None, later, use_schema=schema, **options)


@pytest.mark.parametrize("value", [["a"], {"a": 1}])
def test_a_computed_string_takes_no_list_or_object(write, tmp_path, value):
    schema = tmp_path / "s.json"
    bsp.jsonpath("$", write("a.jsonl", lines({"tag": "a"})), columns=["tag"], save_schema=schema)
    fitting = lines({"tag": "[b]"}, {}, {"tag": 5})
    assert bsp.jsonpath(None, write("b.jsonl", fitting), use_schema=schema)["tag"].to_pylist() == ["[b]", None, "5"]
    with pytest.raises(bsp.InputError, match=r"line 4.*does not fit string"):
        bsp.jsonpath(None, write("b.jsonl", fitting + lines({"tag": value})), use_schema=schema)


def test_computed_lists_of_json_and_of_structs(write, tmp_path):
    path, schema = write("a.jsonl", lines({"v": [{"a": 1}]})), tmp_path / "s.json"
    table = bsp.jsonpath("$", path, columns=["v"], types={"v": "list<json>"}, save_schema=schema)
    assert bsp.jsonpath(None, path, use_schema=schema).equals(table)
    with pytest.raises(bsp.UsageError, match="is for a table of every field"):
        bsp.jsonpath("$", path, columns=["v"], types={"v": "list<struct>"})


def test_rest_goes_to_those_linked_tables_that_have_every_field(write, tmp_path):
    schema = tmp_path / "s.json"
    bsp.tables({"r": "//r", "t": ("//r", {"a": "@a"})}, write("a.xml", "<d><r a='1'/></d>"), save_schema=schema)
    tables = bsp.tables(None, write("b.xml", "<d><r a='x'/></d>"), use_schema=schema, rest="z")
    assert [each.to_pylist() for each in tables.values()] == [[{"a": None, "z": '{"a":"x"}'}], [{"a": "x"}]]


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("decimal(38,0)", str(2**128 + 1), None),
        ("decimal(18,2)", "0." + "0" * 60 + "1", None),
        ("decimal(18,2)", "1e-999", None),
        ("decimal(18,2)", "1e99999999999999999999", None),
        ("decimal(18,2)", "1_0", None),
        ("decimal(18,2)", "1." + "0" * 45, Decimal(1)),
        ("decimal(18,2)", "+12.5e-1", Decimal("1.25")),
        ("decimal(2,2)", "-0.50", Decimal("-0.5")),
        ("timestamp(s)", str(2**128 + 1), None),
        ("float32", "1e39", None),
        ("float32", "-inf", float("-inf")),
    ],
)
def test_a_number_never_becomes_another(write, type, text, value):
    path = write("a.jsonl", lines({"v": "0"}, {}, {"v": text}))
    if value is None:
        with pytest.raises(bsp.InputError, match=r"line 3.*does not fit"):
            bsp.jsonpath(None, path, all_columns=True, types={"v": type})
    else:
        assert bsp.jsonpath(None, path, all_columns=True, types={"v": type})["v"].to_pylist() == [0, None, value]


@pytest.mark.parametrize("name", ["monday.jsonl", "shop.json", "orders.xml"])
def test_a_listing_saves_the_schema_that_the_tables_would(capfd, tmp_path, name):
    path, [listed, mapped, loaded] = ROOT / "docs/examples" / name, (tmp_path / each for each in "abc")
    assert command(capfd, path, "--schema", "--save-schema", listed).stdout.startswith("path,")
    mapreduce_facade.schema(path, save_schema=mapped, workers=1)
    bsp.tables(None, path, save_schema=loaded)
    assert listed.read_text() == mapped.read_text() == loaded.read_text()


@pytest.mark.parametrize("query", [None, "$.a"])
def test_a_schema_of_no_rows_brings_a_warning(write, tmp_path, query):
    with pytest.warns(UserWarning, match="knows nothing of its fields"):
        bsp.jsonpath(query, write("a.json", "[]"), all_columns=True, save_schema=tmp_path / "s.json")


def test_a_repeated_key_of_lists_is_kept(night):
    table = night("a.jsonl", lines({"a": [1]}))('{"a": [5], "a": [6, 7]}\n', rest="r")["records"]
    assert table.to_pylist() == [{"a": None, "r": '{"a":[[5],[6,7]]}'}]


def test_an_integer_that_was_written_as_a_float_fits(night):
    table = night("a.jsonl", lines({"a": 1}))(lines({"a": -4.0}, {"a": 4.5}, {"a": 2.0**53}), rest="r")["records"]
    assert table.to_pydict() == {"a": [-4, None, None], "r": [None, '{"a":4.5}', '{"a":9007199254740992.0}']}


def test_a_computed_column_needs_a_name(write):
    table = {"name": "t", "query": "$", "columns": [{"name": "", "expression": "a", "type": "int64"}]}
    schema = write("s.json", json.dumps({"version": 1, "format": "json", "tables": [table]}))
    with pytest.raises(bsp.UsageError, match=r"line 1.*then a name"):
        bsp.tables(None, write("a.jsonl", "{}"), use_schema=schema)


def test_half_floats_go_to_text(capfd, write):
    assert command(capfd, write("a.jsonl", '{"a": 1.5}'), "--type", "a=float16").stdout == "a\n1.5\n"


def test_types_of_several_tables_are_by_table(write):
    with pytest.raises(bsp.UsageError, match="by table"):
        bsp.tables(None, write("a.jsonl", FIRST), types={"zip": "string"})


def test_no_table_replaces_the_schema(write, tmp_path):
    path = write("a.xml", "<d><r a='1'/><r a='2'/></d>")
    with pytest.raises(bsp.UsageError, match="is the schema"):
        bsp.tables(None, path, output=tmp_path / "{}.json", to="json", save_schema=tmp_path / "r.json")


def test_an_empty_table_is_not_said_to_be_left_out(capfd, night, write, tmp_path):
    night("a.xml", f"<d day='1'>{'<r>some words</r>' * 50}</d>")
    assert not command(capfd, write("b.xml", ""), "--use-schema", tmp_path / "s.json", "--quiet").stderr
