"""Spark DataFrames hold the rows that `bsp` gives, at any cuts."""

import bz2
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import ROOT, python

import bsp
import mapreduce_facade as mr

pytestmark = pytest.mark.spark

RECORDS = "".join(
    f'<g n="{group}" xmlns:x="u{group % 2}">'
    + "".join(
        f'<r id="{n}"><!-- <r id="no"> --><x:t>é{n}</x:t><![CDATA[</r><r>]]>{"<a>1</a>" * (n % 3)}</r>'
        for n in range(9)
    )
    + "</g>"
    for group in range(7)
)
# The executors' first task with rows dies after it has made some.
FAILING = """
import os, sys
os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
from pyspark.sql import SparkSession
import mapreduce_facade

path, mark = sys.argv[1:]
builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", "false")
spark = builder.config("spark.default.parallelism", 2).getOrCreate()

def die_once(batches):
    for batch in batches:
        yield batch
        if not os.path.exists(mark):
            open(mark, "w").close()
            os._exit(1)

frame = mapreduce_facade.dataframe(spark, "$[*]", path, ["n"], chunks=4)
print([row.n for row in frame.mapInArrow(die_once, frame.schema).collect()] == list(range(5000)), os.path.exists(mark))
"""


@pytest.fixture
def spark(spark_context):
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("//r[a]", {"columns": {"id": "@id", "g": "number(../@n)", "t": "y:t", "all": "."}, "namespaces": {"y": "u1"}}),
        ("/all/g/r", {"all_columns": True, "where": "@id > 2"}),
        ("/all/g[preceding-sibling::g[1]/@n > 3]/@n", {}),
        ("//missing", {"columns": ["@id"]}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(select|match)")
def test_xml(spark, write, query, options):
    path = write("a.xml", f"<all>{RECORDS}</all>")
    expected = bsp.xpath(query, [path, path], **options)
    assert mr.dataframe(spark, query, [path, path], chunks=9, **options).toArrow().to_pylist() == expected.to_pylist()
    assert len(expected) or "missing" in query


def test_types_hold_for_a_whole_compressed_file_behind_a_url(spark, write, tmp_path):
    rows = [{"n": n, "x": {"k": [n]}} for n in range(30_000)] + [{"n": 0.5, "late": "é"}]
    text = "\n".join(map(json.dumps, rows)).encode()
    path = write("a.jsonl.bz2", bz2.compress(text, 1))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            for where in (path, f"http://127.0.0.1:{server.server_port}/{path.name}"):
                found = mr.dataframe(spark, None, where, chunks=3).toArrow().to_pylist()
                assert found == [{"x": None, "late": None} | row for row in rows]
        finally:
            server.shutdown()


def test_the_manuals_example(spark, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec((ROOT / "docs/mapreduce.md").read_text().partition("```py\n")[2].partition("```")[0], scope := {})
    assert scope["books"].count() == 3


def test_faults(spark, write):
    with pytest.raises(bsp.UsageError, match="one value"):
        mr.dataframe(spark, "count(//r)", write("a.xml", "<r/>"))
    with pytest.raises(bsp.InputError, match="</b>"):
        mr.dataframe(spark, "//r", write("a.xml", f"<a>{RECORDS}</b>"), chunks=3)
    frame = mr.dataframe(spark, "//r", write("a.xml", "<a><r>1</r></a>"))
    write("a.xml", "<a><r>2</r></a>")
    with pytest.raises(Exception, match=r"changed|differs"):
        frame.collect()


def test_a_failed_task_on_a_cluster(write, tmp_path):
    done = python("-c", FAILING, write("a.json", json.dumps([{"n": n} for n in range(5000)])), tmp_path / "died")
    assert done.stdout == "True True\n", done.stderr[-3000:]


def test_a_reduce_partition_comes_in_slices(spark_context):
    job = mr.Job(
        split=lambda workers: range(3),
        map=lambda n: [(key, bytes([n]) * (1_500_000 if key == 7 else 9)) for key in range(100)],
        reduce=lambda key, parts: b"".join(parts),
    )
    assert mr.run_job(job, engine="spark") == mr.run_job(job, engine="local")
