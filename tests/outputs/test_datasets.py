"""Datasets, as other programs read them."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from support import ROOT, in_process, python, the_error

import bsp
import mapreduce_facade
from bsp.outputs import dataset, pieces, stores

AWKWARD = ["../x", "a/b", "", None, "NULL", "é 中", "a%2Fb", "a=b", "a+b", "..", "a\nb", "a\\b", "*?[x]", " ", "_x"]
SHOP, APES = ROOT / "docs/examples/shop.json", ROOT / "docs/examples/apes.nwk"
READERS = {
    "DuckDB": lambda folder: pl.DataFrame(duckdb.sql(f"FROM '{folder}/**/*.parquet'")).to_dicts(),
    "Polars": lambda folder: pl.read_parquet(f"{folder}/").to_dicts(),
    "pyarrow": lambda folder: pq.read_table(folder).to_pylist(),
}
pytestmark = pytest.mark.filterwarnings("ignore:the partition")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(count, keys=("a", "b"), first=0):
    chance = random.Random(count)
    return [
        {"n": n, "k": keys[n % len(keys)], "j": chance.randrange(3), "s": {"x": [chance.random()]}}
        for n in range(first, first + count)
    ]


def lines(rows, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def load(rows, output="out/", package=bsp, **options):
    return package.jsonpath(None, lines(rows), all_columns=True, output=output, **options)


def everything():
    """With hidden files and empty folders."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.name != "in.jsonl"}


def by_number(rows):
    return sorted(rows, key=lambda row: row["n"])


@pytest.mark.parametrize(("workers", "chunks"), [pytest.param(1, 1, marks=pytest.mark.more), (2, 7)])
def test_parts_have_about_the_size_and_keep_the_order(workers, chunks):
    rows = records(30_000)
    assert load(rows, part_size="100kB", workers=workers, chunks=chunks) == len(rows)
    *sizes, last = (path.stat().st_size for path in sorted(Path("out").iterdir()))
    assert len(sizes) >= 3
    assert all(60_000 < size < 130_000 for size in sizes)
    assert last < 130_000
    for read in READERS.values():
        assert read("out") == rows


@pytest.mark.parametrize("key", ["k", "#a @b"])
def test_partition_values_are_data(key):
    rows = [{"n": n, key: value} for n, value in enumerate(AWKWARD)]
    with pytest.warns(UserWarning, match="empty string, and Spark"):
        load(rows, "lake/out/", partition_by=[key])
    assert {path.parents[1] for path in Path().rglob("*.parquet")} == {Path("lake/out")}
    for name, read in READERS.items():
        null = "__HIVE_DEFAULT_PARTITION__" if name == "DuckDB" and duckdb.__version__.startswith("1.1.") else None
        assert by_number(read("lake/out")) == [row | {key: null} if row[key] is None else row for row in rows], name


@pytest.mark.more
@pytest.mark.parametrize("seed", range(4))
def test_each_partition_keeps_its_order_however_little_is_held(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(pieces, "HELD_BYTES", chance.choice([1, 20_000]))
    monkeypatch.setattr(pieces, "GROUP_BYTES", 1)
    rows = records(chance.randrange(500, 2000), ["a", None, "b/c"])
    load(rows, partition_by="j,k", chunks=chance.randrange(1, 9), part_size=chance.choice([3000, 10**6]))
    found = READERS["DuckDB"]("out")
    assert by_number(found) == rows
    for key in {(row["j"], row["k"]) for row in rows}:
        numbers = [row["n"] for row in found if (row["j"], row["k"]) == key]
        assert numbers == sorted(numbers)


def test_every_engine(engine):
    rows = records(500)
    assert load(rows, package=mapreduce_facade, engine=engine, partition_by="k", chunks=3) == 500
    assert by_number(READERS["Polars"]("out")) == rows


@pytest.mark.parametrize(
    ("call", "key"),
    [
        (lambda **more: bsp.jsonpath("$.items[*]", SHOP, columns=["id", "name"], **more), "name"),
        (lambda **more: bsp.jsonpath("$.items[*]", SHOP, all_columns=True, limit=2, **more), "name"),
        (lambda **more: bsp.jsonpath("$.items[*]", SHOP, sql="SELECT 1 AS n, 'x' AS k FROM rows", **more), "k"),
        (lambda **more: bsp.schema(SHOP, **more), "path"),
        (lambda **more: bsp.per_node("leaves", APES, **more), "leaves"),
    ],
)
def test_every_job_that_gives_rows(call, key):
    def canonical(rows):
        return sorted(json.dumps(row, sort_keys=True) for row in rows)

    due = call().to_pylist()
    assert call(output="{}/", partition_by=key, compression="zstd") == len(due)
    assert canonical(READERS["Polars"]("rows")) == canonical(due)
    assert os.listdir() == ["rows"]
    codecs = {pq.read_metadata(path).row_group(0).column(0).compression for path in Path().rglob("*.parquet")}
    assert codecs == {"ZSTD"}


def test_other_tables_lie_outside(write, capfd):
    path = write("in.json", json.dumps({"title": "t", "items": (rows := records(50))}))
    for _ in range(2):
        done = in_process(capfd, path, "--all-columns", "--output", "out/", "--partition-by", "k", "--append")
        assert "_out.rest/envelope/" in done.stderr
    assert by_number(READERS["Polars"]("out")) == by_number(rows * 2)
    assert [row["title"] for row in READERS["Polars"]("_out.rest/envelope")] == ["t", "t"]
    assert bsp.tables(None, path, output="a/b/{}/", partition_by="k") == {"items": 50, "envelope": 1}
    assert sorted(os.listdir("a/b")) == ["envelope", "items"]
    assert bsp.tables({"x": "$.items[0]", "y": "$.items[1]"}, path, output="c/{}/") == {"x": 1, "y": 1}
    assert READERS["DuckDB"]("c/y") == rows[1:2]


def test_appends_follow_each_other():
    rows = records(30)
    load(rows[:10], Path("out"), append=True)
    load(rows[10:20], append=True, compression="gzip")
    load([dict(reversed(row.items())) for row in rows[20:]], append=True)
    for name, read in READERS.items():
        assert read("out") == rows, name


def test_an_append_to_parts_of_another_program():
    os.mkdir("out")
    pl.DataFrame(rows := records(5)).write_parquet("out/a.parquet")
    Path("out/_SUCCESS").touch()
    load(rows, append=True)
    assert READERS["pyarrow"]("out") == rows * 2


def test_no_rows():
    options = {"columns": ["id", "name"], "types": {"id": "int64", "name": "string"}, "append": True}
    for _ in range(2):
        assert bsp.jsonpath("$.none[*]", SHOP, output="out/", **options) == 0
        assert bsp.jsonpath("$.none[*]", SHOP, output="parted/", partition_by="id", **options) == 0
    assert (len(os.listdir("out")), os.listdir("parted")) == (1, [])
    assert pq.read_table("out").column_names == ["id", "name"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"j": "x"}, {}, "'j' is string here and int64 there.*--use-schema"),
        ({"k": 1}, {}, "'k' is int64 here and string there"),
        ({"z": 1}, {}, "'z' is new"),
        ({"s": {"x": 1}}, {}, "'s' is struct<x: int64> here"),
        ({}, {"partition_by": None}, "give --partition-by k"),
        ({}, {"append": False}, "out/ is not empty; add --append"),
        ({"k": "é" * 200}, {}, "at most 255 bytes"),
        ({"k": pieces.NULL}, {}, "would take for null"),
        ({"k": [1]}, {}, "a folder's name is one value"),
    ],
)
def test_a_refused_load_changes_nothing(change, options, message):
    load(records(9), partition_by="k")
    before = everything()
    with pytest.raises(bsp.Error, match=message):
        load([row | change for row in records(9)], **{"partition_by": "k", "append": True} | options)
    assert everything() == before


@pytest.mark.parametrize("chunks", [1, 8])
def test_the_limit_of_partitions(monkeypatch, chunks):
    monkeypatch.setattr(pieces, "MOST_PARTITIONS", 20)
    options = {"columns": ["n", "k"], "output": "out/", "partition_by": "n", "workers": 2, "chunks": chunks}
    with pytest.raises(bsp.Error, match="n would make over 20 partitions"):
        bsp.jsonpath("$", lines(records(21)), **options)
    assert everything() == {}
    assert bsp.jsonpath("$", lines(records(20)), **options) == len(os.listdir("out")) == 20


def test_text_that_readers_take_for_a_number():
    with pytest.warns(UserWarning, match="k=007 is for text"):
        load(rows := records(4, ["007", "12"]), partition_by="k")
    assert by_number(pl.read_parquet("out/", hive_schema={"k": pl.String}).to_dicts()) == rows


@pytest.mark.parametrize(
    "texts", [("007", "7"), ("1.1", "1.10"), ("1000", "1e3"), ("True", "true"), ("2024-01-01", "2024-1-1")]
)
def test_texts_that_readers_would_merge_are_refused(texts):
    load(records(1, texts[:1]), partition_by="k")
    before = everything()
    for rows, options in [(records(2, texts), {"output": "new/"}), (records(1, texts[1:]), {"append": True})]:
        with pytest.raises(bsp.Error, match=f"k={texts[0]} and k={texts[1]} for one"):
            load(rows, partition_by="k", **options)
    assert everything() == before
    load(rows := records(3, [*texts, "x"]), "new/", partition_by="k")
    assert [by_number(read("new")) for read in READERS.values()] == [rows] * 3


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("failing", ["open", "move"])
def test_a_full_disk_leaves_what_was_there(write, monkeypatch, failing, is_new):
    def run(keys):
        path = write("in.jsonl", json.dumps({"title": "t", "items": records(50, keys)}, indent=1))
        bsp.tables(None, path.rename("in.json"), output="out/", partition_by="k", append=True)
        os.unlink("in.json")

    def fail_on_the_last_part(store, target, *more):
        done = works(store, target[:2] if failing == "move" else target, *more)
        if len(target) == 3 if failing == "move" else target.endswith("/2"):
            getattr(done, "close", bool)()
            os.unlink("in.json")
            raise OSError(28, "full")
        return done

    if not is_new:
        run("a")
    before, works = everything(), getattr(stores.Disk, failing)
    monkeypatch.setattr(stores.Disk, failing, fail_on_the_last_part)
    with pytest.raises(bsp.Error, match="cannot write out/: No space"):
        run("abc")
    assert everything() == before


@pytest.mark.parametrize("append", [True, False])
def test_another_run_comes_first(monkeypatch, append):
    def overtaken(*arguments):
        monkeypatch.setattr(dataset.Dataset, "_move_in", move_in)
        os.rename("other", "out")
        move_in(*arguments)

    rows, move_in = records(6), dataset.Dataset._move_in
    load(rows, "other/")
    monkeypatch.setattr(dataset.Dataset, "_move_in", overtaken)
    if append:
        load(rows, append=True)
    else:
        with pytest.raises(bsp.UsageError, match="not empty"):
            load(rows)
    assert READERS["DuckDB"]("out") == rows * (1 + append)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--append --output a.parquet", "are for a dataset"),
        ("--partition-by k", "are for a dataset"),
        ("--output out/ --to csv", "a dataset is Parquet"),
        ("--output out/ --part-size big", "a part's size is a number"),
        ("--output out/ --partition-by k,k", "different columns"),
        ("--output out/ --partition-by K", "the columns are 'n', 'k'"),
        ("--output out/ --partition-by k,n", "every column"),
        ("--output a.csv --compression zstd", "Parquet's codec"),
        ("--output a.gz --to parquet", "only text"),
        ("--output .", "for a dataset, end its name with /"),
        ("--output in.jsonl/", "it is a file"),
        ("--output ./", "is not empty"),
    ],
)
def test_wrong_flags(capfd, words, message):
    done = in_process(capfd, lines([{"n": 1, "k": 2}]), "--all-columns", *words.split())
    assert message in the_error(done, 2)
    assert everything() == {}


@pytest.mark.more
def test_a_resumed_job_may_ask_for_another_form():
    path, options = lines(records(40)), {"columns": ["n", "k", "j"], "workdir": "work", "chunks": 3}
    for key in "kj":
        mapreduce_facade.jsonpath("$", path, output=f"{key}/", partition_by=key, **options)
        assert {name[0] for name in os.listdir(key)} == {key}
    for codec in ("zstd", "gzip"):
        mapreduce_facade.per_node("leaves", APES, output="a.parquet", compression=codec, workdir="work")
        assert pq.read_metadata("a.parquet").row_group(0).column(0).compression == codec.upper()


@pytest.mark.more
def test_ranks_and_appends_at_once():
    command = "-m", "bsp.run", lines(rows := records(3000)), "--all-columns", "--output", "out/", "--append", "--quiet"
    runs = [subprocess.Popen([sys.executable, *command, "--partition-by", "k"]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    done = python(*command, "--partition-by", "k", "--chunks", 5, ranks=3)
    assert done.returncode == 0, done.stderr
    assert by_number(READERS["DuckDB"]("out")) == by_number(rows * 4)
    assert sorted(os.listdir()) == ["in.jsonl", "out"]


@pytest.mark.spark
@pytest.mark.parametrize("key", ["k", "#k"])
def test_spark_reads_it(spark_context, tmp_path, key):
    from pyspark.sql import SparkSession

    values = [value for value in AWKWARD if value != ""]
    rows = [{"n": n, key: value, "j": n % 2, "s": {"x": [n]}} for n, value in enumerate(values)]
    for _ in range(2):
        load(rows, partition_by=[key, "j"], append=True)
    frame = SparkSession.builder.getOrCreate().read.parquet(str(tmp_path / "out"))
    assert by_number(row.asDict(True) for row in frame.collect()) == by_number(rows * 2)
