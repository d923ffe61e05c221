"""Small inputs that once lost or changed a value on their way to a table."""

import duckdb
import pyarrow.parquet as pq
import pytest
from support import CASES, the_error
from table_runs import command, written

FAULTS = CASES / "faults"


@pytest.fixture
def tables(capfd, tmp_path):
    def tables(name, *words):
        done = command(capfd, FAULTS / name, *words, "--output", tmp_path / "x.parquet")
        assert done.returncode == 0, done.stderr
        return written(tmp_path / "x.parquet")

    return tables


@pytest.mark.parametrize(
    ("name", "words", "columns"),
    [
        ("prefix_drops_file.zip", [], {"id": list(range(320)), "name": [f"n{n}" for n in range(320)]}),
        (
            "prefix_splits_columns.zip",
            ["--ns", "p=urn:example:staff", "--xpath", "//p:person", "--all-columns"],
            {"id": [0, 1, 2, 3], "name": ["n0", "n1", "n2", "n3"]},
        ),
        ("array_and_object.zip", [], {"id": [1, 2, 3, 4, 5]}),
        ("xsi_nil.xml", [], {"n": [1, None, 3], "s": ["x", None, ""]}),
        ("trailing_zero.xml", [], {"name": ["a", "b", "c"], "version": ["1.1", "1.10", "2"]}),
        ("long_decimals.xml", [], {"t": ["99999999999999.999", "9007199254740993.0"]}),
        ("blank_text.xml", [], {"n": ["a", "b"], "#text": [" ", "  "]}),
        ("mixed_quotes.jsonl", [], {"sym": ["ABC", "700", "0005"]}),
        ("latin1_key.jsonl", ["--lenient"], {"id": [1, 2], "caf\ufffd": [10, 20]}),
        ("escaped_key.jsonl", [], {"a": [[1, 2], [3]]}),
        ("empty_key.jsonl", [], {"id": [1, 2], "stats": [{"hits": {"#empty": 5}}, {"hits": {"#empty": 6}}]}),
        (
            "typed_with_attribute.xml",
            ["--all-columns", "--type", "amt=float64"],
            {"amt": [{"cur": "EUR", "#text": 10.5}, {"cur": "JPY", "#text": 500}]},
        ),
    ],
)
def test_the_one_table(tables, name, words, columns):
    assert {name: table.to_pydict() for name, table in tables(name, *words).items()} == {"rows": columns}


def test_a_second_collection_is_a_second_table(tables):
    (_, sales), (name, returns) = tables("left_out.xml").items()
    assert sales.to_pydict() == {"shop": list(range(400)), "sum": list(range(0, 1200, 3))}
    assert returns.to_pydict() == {"item": list(range(300)), "why": ["w"] * 300}
    assert "returns" in name


def test_small_documents_are_the_records(tables):
    [invoices] = tables("one_record_files.zip").values()
    assert invoices.select(["no", "buyer", "line"]).to_pylist() == [
        {"no": no, "buyer": f"b{no}", "line": [{"sku": f"s{n}", "qty": n} for n in range(2 * no)]} for no in (1, 2, 3)
    ]


def test_an_empty_array_has_no_rows(tables):
    assert [table.num_rows for table in tables("empty_array.json").values()] == [0]


def test_empty_records_keep_their_names(tables):
    assert tables("empty_records.xml")["rows"]["#name"].to_pylist() == ["e", "e", "f", "f"]


def test_a_key_that_is_not_utf8_is_an_input_error(capfd, tmp_path):
    error = the_error(command(capfd, FAULTS / "latin1_key.jsonl", "--output", tmp_path / "x.parquet"))
    assert "latin1_key.jsonl: byte 12 (line 1)" in error
    assert not list(tmp_path.iterdir())


def test_duckdb_reads_an_empty_key(tables, tmp_path):
    tables("empty_key.jsonl")
    assert duckdb.sql(f"""SELECT stats.hits."#empty" FROM '{tmp_path}/x.parquet'""").fetchall() == [(5,), (6,)]


def test_a_declared_type_is_that_of_the_text(tables, tmp_path):
    tables("typed_with_attribute.xml", "--all-columns", "--type", "amt=float32")
    assert pq.read_schema(tmp_path / "x.parquet").field("amt").type.field("#text").type == "float"


def test_sql_does_not_guess_between_letter_cases(capfd):
    done = command(capfd, FAULTS / "letter_case.jsonl", "--sql", 'select "E" from rows')
    assert (done.returncode != 0, done.stdout) == (True, "")
    error = done.stderr[done.stderr.index("error: ") :]
    assert "e_1" in error
    assert "E_2" in error


@pytest.mark.parametrize("end", [b"caf\xc3", b"this &am", b"&#"])
def test_xml_that_ends_within_a_character_is_truncated(write, capfd, end):
    text = b"<r><p>1</p><p>" + end
    for chunks in (1, 5):
        message = the_error(command(capfd, write("a.xml", text), "--all-columns", "--chunks", chunks))
        assert f"byte {len(text)} (line 1): the input ends with 2 of its nodes still open" in message
