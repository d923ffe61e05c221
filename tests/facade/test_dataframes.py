"""Spark DataFrames hold the rows that `bsp` gives, at any cuts."""

import bz2
import io
import json
import threading
from datetime import UTC, date, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
from support import ROOT, python

import bsp
import mapreduce_facade as mr
from mapreduce_facade.frame_types import spark_schema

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
        ("/all/g/r", {"all_columns": True, "where": "member(@id, 'ids')", "sets": {"ids": range(3, 6)}}),
        ("//missing", {"columns": ["@id"]}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(select|match)")
def test_xml(spark, write, query, options):
    path = write("a.xml", f"<all>{RECORDS}</all>")
    expected = bsp.xpath(query, [path, path], **options)
    assert mr.dataframe(spark, query, [path, path], chunks=5, **options).toArrow().to_pylist() == expected.to_pylist()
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


@pytest.mark.lowest
@pytest.mark.filterwarnings("ignore:.*null in every row")
def test_every_type_that_is_inferred(spark, write):
    fields = "<b>true</b><i>1</i><f>0.5</f><d>2024-03-01</d><t>2024-03-01T10:00:00</t><u>2024-03-01T10:00:00Z</u><n/>"
    path = write("a.xml", f"<all><r>{fields}<s>é</s><in>{fields}</in><in>{fields}</in></r><r/></all>")
    found = mr.dataframe(spark, "/all/r", path, all_columns=True).toArrow().to_pylist()
    assert found == bsp.xpath("/all/r", path, all_columns=True).to_pylist()
    assert found[0]["u"] == found[0]["in"][1]["u"] == datetime(2024, 3, 1, 10, tzinfo=UTC)
    rows = [{"mixed": [1], "null": None, "deep": [[n]], "map": {f"k{n}": n}} for n in range(300)] + [{"mixed": 2}]
    path = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    expected = bsp.jsonpath(None, path, all_columns=True)
    assert pa.types.is_map(expected["map"].type)
    assert mr.dataframe(spark, None, path).toArrow().to_pylist() == expected.to_pylist()


@pytest.mark.lowest
def test_every_type_that_can_be_declared(spark, write):
    moment = datetime(2024, 3, 1, 10)
    cases = {f"int{bits}": (-(2 ** (bits - 1)),) * 2 for bits in (8, 16, 32, 64)}
    cases |= {f"uint{bits}": (2**bits - 1,) * 2 for bits in (8, 16, 32, 64)}
    cases |= {f"float{bits}": (0.5, 0.5) for bits in (16, 32, 64)} | {"bool": ("true", True)}
    cases |= dict.fromkeys(["string", "large_string", "string_view"], ("é", "é"))
    cases |= dict.fromkeys(["binary", "large_binary", "binary_view"], ("é", "é".encode()))
    cases |= dict.fromkeys(["date", "date32", "date64"], (moment.date(), date(2024, 3, 1)))
    cases |= dict.fromkeys(["timestamp", *(f"timestamp[{unit}]" for unit in ("s", "ms", "us", "ns"))], (moment, moment))
    cells = "".join(f"<c{n}>{text}</c{n}>" for n, (text, _) in enumerate(cases.values()))
    columns = {name: f"c{n}" for n, name in enumerate(cases)}
    path, types = write("a.xml", f"<all><r>{cells}</r></all>"), {name: name for name in cases}
    [found] = mr.dataframe(spark, "//r", path, columns, types=types).toArrow().to_pylist()
    assert found == {name: value for name, (_, value) in cases.items()}


@pytest.mark.lowest
@pytest.mark.parametrize("storage", [pa.string(), pa.large_string()], ids=str)
def test_json_text_is_a_string(spark, storage):
    texts = pa.array(['{"a":1}', None], storage).cast(pa.json_(storage))
    lists = pa.ListArray.from_arrays([0, 2, 2], texts)
    batch = pa.record_batch({"j": texts, "s": pa.StructArray.from_arrays([lists], ["l"])})
    cast = batch.cast(spark_schema(batch.schema))
    frame = spark.range(1, numPartitions=1).mapInArrow(lambda _: iter([cast]), "j string, s struct<l: array<string>>")
    assert frame.toArrow().to_pylist() == batch.to_pylist()


def test_the_manuals_examples(spark, monkeypatch):
    monkeypatch.chdir(ROOT)
    first, second = (each.partition("```")[0] for each in (ROOT / "docs/mapreduce.md").read_text().split("```py\n")[1:])
    scope = {}
    for example in (first, second):
        exec(example, scope)
        assert scope.pop("books").count() == 3


def test_warnings_reach_the_caller_and_paths_are_its_own(spark, write, tmp_path, monkeypatch):
    write("a.json", json.dumps({"total": 2, "rows": [{"a.b": 1}, {"a.b": 2}]}))
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="the input has more tables") as heard:
        frame = mr.dataframe(spark, None, "a.json", {"file": "file-name()"}, all_columns=True)
    assert heard[0].filename == __file__ and not any(field.metadata for field in frame.schema)
    assert frame.toArrow().to_pylist() == [{"a.b": n, "file": "a.json"} for n in (1, 2)]


def test_faults(spark, write):
    with pytest.raises(bsp.UsageError, match="a file object"):
        mr.dataframe(spark, "//r", io.BytesIO(b"<r/>"))
    with pytest.raises(bsp.UsageError, match="one value"):
        mr.dataframe(spark, "count(//r)", write("a.xml", "<r/>"))
    with pytest.raises(bsp.InputError, match="</b>") as caught:
        mr.dataframe(spark, "//r", write("a.xml", f"<a>{RECORDS}</b>"), chunks=3)
    assert (caught.value.offset, caught.value.line) == (len(f"<a>{RECORDS}".encode()), 1)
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
