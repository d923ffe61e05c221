"""What goes into DuckDB, and what comes out."""

import csv
import io
import json
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, in_process, the_error

import bsp
from bsp.outputs import sql

BOOKS = ROOT / "docs/examples/books.xml"


def ask(query, **options):
    return bsp.xpath("//book", BOOKS, columns={"id": "@id"}, sql=query, **options)


@pytest.mark.parametrize("column", ["v", "s.x", "l[1]"])
@pytest.mark.parametrize(("test", "count"), [("not isnan({})", 3), ("{} > 1000", 1), ("{} < 1000", 3)])
def test_nan_is_not_passed_over(write, column, test, count):
    rows = [{"v": v, "s": {"x": v}, "l": [v]} for v in (1.5, math.nan, 2.5, 500.5)]
    path, query = write("a.jsonl", "\n".join(map(json.dumps, rows))), "SELECT count(*) AS n FROM rows WHERE "
    assert bsp.jsonpath(None, path, all_columns=True, sql=query + test.format(column)).to_pylist() == [{"n": count}]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("INTERVAL '1 year 2 days 3.5 seconds'", "1 year 2 days 00:00:03.5"),
        ("'infinity'::TIMESTAMP", "infinity"),
        ("'-infinity'::TIMESTAMPTZ", "-infinity"),
        ("'infinity'::TIMESTAMP_NS", "infinity"),
        ("'-infinity'::DATE", "-infinity"),
        ("'290000-01-01'::TIMESTAMPTZ", "290000-01-01T00:00:00Z"),
        ("'290000-01-01'::DATE", "290000-01-01"),
        ("'2024-03-01 10:00:00+01'::TIMESTAMPTZ", "2024-03-01T09:00:00Z"),
        ("'12:00:00+02'::TIMETZ", "12:00:00+02"),
        ("'24:00:00'::TIME", "24:00:00"),
        (f"'{1 - 2**127}'::HUGEINT", 1 - 2**127),
        (f"'{2**128 - 1}'::UHUGEINT", 2**128 - 1),
        (f"'{10**50}'::VARINT", 10**50),
        ("'101'::BIT", "101"),
        (r"'a\xFF'::BLOB", r"a\xFF"),
        ("'b'::ENUM('a', 'b')", "b"),
        ("union_value(a := 'x')", "x"),
        ("('[1,' || chr(10) || '2]')::JSON", [1, 2]),
        ("[1::HUGEINT, 2]::HUGEINT[2]", [1, 2]),
        ("MAP {1::HUGEINT: [INTERVAL 1 DAY]}", {"1": ["1 day"]}),
        ("{'a \"b': 1::HUGEINT, 'c': 'é'}", {'a "b': 1, "c": "é"}),
        ("(1::HUGEINT, 'x')", {"element1": 1, "element2": "x"}),
    ],
)
def test_values_are_spelled_exactly(tmp_path, expression, expected):
    query = f"SELECT v, [v] AS l FROM (SELECT 1 AS n, {expression} AS v UNION ALL SELECT 2, NULL) ORDER BY n"
    ask(query, output=(lines := tmp_path / "a.jsonl"))
    assert list(map(json.loads, lines.read_text().splitlines())) == [{"v": v, "l": [v]} for v in (expected, None)]
    ask(query, output=(table := tmp_path / "a.csv"))
    field = next(csv.DictReader(io.StringIO(table.read_text())))["v"]
    assert (field if isinstance(expected, str) else json.loads(field)) == expected


def test_tables_hold_values_exactly(tmp_path):
    query = f"""SELECT sum(2) AS s, '{2**128 - 1}'::UHUGEINT AS u, INTERVAL 1 DAY AS i, ['x'::BLOB] AS b,
        '[1]'::JSON AS j, NULL AS n"""
    row = {"s": Decimal(2), "u": Decimal(2**128 - 1), "b": [b"x"], "j": "[1]", "n": None}
    table = ask(query)
    assert (table.to_pylist(), table["j"].type) == ([row | {"i": pa.MonthDayNano([0, 1, 0])}], pa.json_())
    ask(query, output=tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == [row | {"i": "1 day"}]
    with pytest.raises(bsp.Error, match=r"DECIMAL\(38,0\)"):
        ask(f"SELECT '{2**127 - 1}'::HUGEINT AS h")


def test_a_large_batch_is_cut_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(sql, "BATCH_BYTES", 200)
    table = ask("SELECT n::HUGEINT AS n, {'l': [n::VARCHAR]} AS s FROM range(50) t(n) ORDER BY n DESC")
    assert table.to_pylist() == [{"n": n, "s": {"l": [str(n)]}} for n in reversed(range(50))]
    assert table["n"].num_chunks > 4


@pytest.mark.more
def test_a_batch_with_over_2_gb_of_text(tmp_path):
    path = tmp_path / "a.parquet"
    assert ask("SELECT n, repeat('x', 1100000) AS t FROM range(2000) t(n)", output=path) == 2000
    last = (file := pq.ParquetFile(path)).read_row_group(file.num_row_groups - 1)
    assert last[-1:].to_pylist() == [{"n": 1999, "t": "x" * 1100000}]


def test_tables_that_differ_only_in_case_are_refused(capfd):
    words = BOOKS, "--table", "a=//book", "--table", "A=//author", "--sql", "FROM a"
    assert "'a' and 'A'" in the_error(in_process(capfd, *words), 2)


@pytest.mark.parametrize("name", ["books", "tables", "paths", "connection"])
def test_an_unknown_table_points_to_ours(name):
    with pytest.raises(bsp.Error, match=f"{name} does not exist; select from 'rows'$"):
        ask(f"FROM {name}")
