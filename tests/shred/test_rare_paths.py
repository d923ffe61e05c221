"""Tables at the shredder's limits, some of which are lowered to be reached."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import piped
from table_runs import contents, main_table

import bsp
from bsp.shred import shredder, table, whole

pytestmark = pytest.mark.more


@pytest.fixture(params=["xml", "json"])
def long_input(request, write):
    """It fills many pages of tape, and some of its records span several."""
    source = random.Random(1)
    lengths = [source.choice([0, 1, 2, 3, 40_000 * (n % 5000 == 7)]) for n in range(12_000)]
    rows = [{"n": n, "s": "é" * (n % 9 + 100_000 * (n == 99)), "v": [n] * size} for n, size in enumerate(lengths)]
    if request.param == "json":
        return write("a.json", json.dumps({"head": 1, "rows": rows, "tail": 2})), rows
    records = (f'<p n="{row["n"]}"><s>{row["s"]}</s>{"".join(map("<v>{}</v>".format, row["v"]))}</p>' for row in rows)
    return write("a.xml", f"<r><head>1</head><rows>{''.join(records)}</rows><tail>2</tail></r>"), rows


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(shredder, "ROLL_BYTES", 1)
    monkeypatch.setattr(shredder, "PLAIN_BYTES", 300_000)
    monkeypatch.setattr(table, "BATCH_BYTES", 50_000)
    monkeypatch.setattr(table, "SMALLEST_TASK", 1)
    monkeypatch.setattr(whole, "SMALL_INPUT", 1000)


@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2, "chunks": 7}], ids=str)
def test_short_rolls_compressed_pages_and_small_batches(long_input, low_limits, tmp_path, options):
    path, rows = long_input
    main, envelope = bsp.tables(None, path, **options).values()
    assert main.to_pylist() == rows
    assert main["n"].num_chunks > 2
    assert envelope.to_pylist() == [{"#file": str(path), "head": 1, "tail": 2}]
    function, query = (bsp.xpath, "/r/rows/p") if path.suffix == ".xml" else (bsp.jsonpath, "$.rows[*]")
    function(query, path, all_columns=True, output=tmp_path / "a.parquet", **options)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == rows


@pytest.mark.parametrize("name", ["a.xml", "a.json"])
def test_a_task_is_sent_only_the_rolls_that_its_last_row_reaches(write, low_limits, monkeypatch, name):
    rows = [{"v": list(range(1000, 1400))}] * 30
    xml = "".join(f"<p>{''.join(map('<v>{}</v>'.format, row['v']))}</p>" for row in rows)
    path = write(name, f"<r>{xml}</r>" if name == "a.xml" else json.dumps(rows))
    stretches, lengths = table.Table.stretches, []

    def recorded(self, reels, _):
        found = stretches(self, reels, 23)
        lengths.extend(len(each.onward) for each in found)
        return found

    monkeypatch.setattr(table.Table, "stretches", recorded)
    assert main_table(path, chunks=101).to_pylist() == rows
    assert len(lengths) == 23
    assert max(lengths) == 4  # a row is as long as 3.4 chunks


@pytest.mark.parametrize("limit", [8, 5008, 12_000, 12_001])
def test_a_limit_gives_whole_rows(long_input, low_limits, limit):
    path, rows = long_input
    assert main_table(path, limit=limit).to_pylist() == rows[:limit]
    with piped(path) as pipe:
        assert main_table(pipe, limit=limit).to_pylist() == rows[:limit]


@pytest.mark.parametrize("query", [None, "/r/p"])
def test_xml_records_of_8500_fields(write, query):
    record = f"<p>{''.join(f'<f{n}>{n}</f{n}>' for n in range(8500))}</p>"
    found = bsp.xpath(query, write("a.xml", f"<r>{record * 2}</r>"), all_columns=True, chunks=3)
    assert found.to_pylist() == [{f"f{n}": n for n in range(8500)}] * 2


def test_too_many_fields_are_refused(write):
    path = write("a.xml", "<r>" + f"<p>{''.join(f'<f{n}>1</f{n}>' for n in range(10_001))}</p>" * 2 + "</r>")
    with pytest.raises(bsp.Error, match="limit of 10,000 different fields"):
        main_table(path)


def innermost(cell, name):
    """Return how many structs lie around a text, and that text."""
    depth = 0
    while isinstance(cell, dict):
        cell, depth = cell[name], depth + 1
    return depth, cell


@pytest.mark.parametrize("chunks", [1, 7])
@pytest.mark.parametrize("levels", [70, 100_000])
def test_deep_chains_are_kept_as_text(write, chunks, levels):
    path = write("a.xml", "<r>" + f"<p>{'<a>' * levels}x{'</a>' * levels}</p>" * 2 + "</r>")
    found = [innermost(row, "a") for row in main_table(path, chunks=chunks).to_pylist()]
    assert found == [(33, "<a>" * (levels - 32) + "x" + "</a>" * (levels - 32))] * 2
    path = write("a.jsonl", ('{"a":' * levels + "1" + "}" * levels + "\n") * 2)
    found = [innermost(row, "a") for row in main_table(path, chunks=chunks).to_pylist()]
    assert found == [(33, '{"a":' * (levels - 33) + "1" + "}" * (levels - 33))] * 2


@pytest.mark.parametrize("chunks", [1, 3])
def test_more_paths_than_a_roll_can_name(write, chunks):
    inner = "".join(f"<b{n}>{n}</b{n}>" for n in range(300))
    fields = {f"a{n}": f"<a{n}>{inner}</a{n}>" for n in range(250)}
    path = write("a.xml", "<r>" + f"<p>{''.join(fields.values())}</p>" * 2 + "</r>")
    assert main_table(path, chunks=chunks).to_pylist() == [fields] * 2


def test_keys_without_end_make_a_map(write):
    rows = [{"n": n, "m": [(f"k{n}-{key}", key) for key in range(100)]} for n in range(3000)]
    path = write("a.jsonl", "".join(json.dumps(row | {"m": dict(row["m"])}) + "\n" for row in rows))
    tables = bsp.tables(None, path, workers=1)
    assert pa.types.is_map(tables["records"]["m"].type)
    assert tables["records"].to_pylist() == rows
    assert contents(bsp.tables(None, path, chunks=50)) == contents(tables)


@pytest.mark.parametrize("chunks", [1, 4, 30])
def test_records_under_keys_without_end(write, chunks):
    members = {f"é{n}": {"n": n, "v": [n]} for n in range(12_000)}
    path = write("a.json", json.dumps(members))
    assert main_table(path, chunks=chunks).to_pylist() == [{"#key": key, **each} for key, each in members.items()]
    assert bsp.schema(path, chunks=chunks).select(["path", "count", "most"]).to_pylist()[1] == {
        "path": "$.*",
        "count": 12_000,
        "most": 12_000,
    }
