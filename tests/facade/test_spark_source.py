"""The data source gives the rows that `bsp` gives, in a classic session and over Spark Connect."""

import inspect
import json

import pytest
from support import ROOT, python

import bsp
import mapreduce_facade as mr

pytestmark = pytest.mark.spark
EXAMPLES = ROOT / "docs/examples"

OVER_CONNECT = """
import os, sys
os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
from pyspark.sql import SparkSession
import bsp, mapreduce_facade

builder = SparkSession.builder.remote("local[2]").config("spark.ui.enabled", "false")
spark = builder.config("spark.connect.grpc.binding.address", "127.0.0.1").getOrCreate()
frame = mapreduce_facade.dataframe(spark, "//book", sys.argv[1], ["@id"])
print(type(spark).__module__, [row[0] for row in frame.collect()])
try:
    mapreduce_facade.dataframe(spark, "//book", "absent.xml")
except bsp.InputError as error:
    print(error.path)
spark.stop()
"""


@pytest.fixture(scope="module")
def read(spark_context):
    from pyspark.sql import SparkSession

    (spark := SparkSession.builder.getOrCreate()).dataSource.register(mr.SparkSource)
    return lambda **options: spark.read.format("hillfold").options(**options)


def test_the_options_are_those_of_a_dataframe():
    from mapreduce_facade.spark_source import ENCODED, PLAIN

    shared = "query columns all_columns types where sets namespaces use_schema format lenient strict chunks"
    assert set(inspect.signature(mr.dataframe).parameters) - {"spark", "inputs"} == set(shared.split())
    assert {*ENCODED, *PLAIN} - {"path", "paths"} == set(shared.split())
    assert "SparkSource" in dir(mr)


def test_rows_at_any_cuts(read, write):
    records = [{"n": n, "at": f"2020-01-{n % 28 + 1:02}T10:00:00Z", "xs": [{"k": "}]"}] * (n % 3)} for n in range(200)]
    path = str(write("a.json", json.dumps({"rows": records})))
    frame = read(query="$.rows[*]", all_columns=True, where="@.n > 4", chunks=7).load([path, path])
    expected = bsp.jsonpath("$.rows[*]", [path, path], all_columns=True, where="@.n > 4")
    assert (frame.toArrow().to_pylist(), len(expected)) == (expected.to_pylist(), 390)
    assert frame.rdd.getNumPartitions() > 2


def test_a_saved_schema_holds(read, write, tmp_path):
    schema = str(tmp_path / "schema.json")
    first = write("a.jsonl", '{"zip": "a1", "tags": ["x"], "more": 1.5}\n')
    bsp.jsonpath(None, first, all_columns=True, save_schema=schema)
    frame = read(use_schema=schema, chunks=3).load(str(write("b.jsonl", '{"zip": 7, "tags": "y"}\n' * 9)))
    assert frame.toArrow().to_pylist() == [{"zip": "7", "tags": ["y"], "more": None}] * 9
    empty = read(use_schema=schema).load(str(write("empty.jsonl", "")))
    assert (empty.schema, empty.collect()) == (frame.schema, [])
    with pytest.raises(Exception, match=r"c.jsonl: byte \d+ \(line 2\).*new"):
        read(use_schema=schema).load(str(write("c.jsonl", '{"zip": 7}\n{"new": 1}\n'))).collect()


def test_faults(read):
    path = str(EXAMPLES / "books.xml")
    with pytest.raises(Exception, match="unknown option 'rowtag'"):
        read(rowTag="book").load(path)
    with pytest.raises(Exception, match="'columns' must be a JSON array or object"):
        read(query="//book", columns="@id").load(path)
    with pytest.raises(Exception, match="give the option use_schema or types"):
        read(query="//book").schema("id string").load(path).collect()


def test_over_spark_connect():
    done = python("-c", OVER_CONNECT, EXAMPLES / "books.xml")
    assert done.stdout == "pyspark.sql.connect.session ['b1', 'b2', 'b3']\nabsent.xml\n", done.stderr[-3000:]
