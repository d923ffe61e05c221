"""DuckDB, Polars and Spark read from our Parquet what pyarrow does."""

from datetime import UTC, datetime

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import CASES
from table_cases import case
from table_oracle import check_tables
from table_runs import rest_of, written

import bsp
import mapreduce_facade

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of odd names

COUNT = 24
AWKWARD = ["empty_key.jsonl", "letter_case.jsonl", "empty_array.json", "empty_records.xml", "xsi_nil.xml"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("read"), []
    (keyed := folder / "map.jsonl").write_text("".join(f'{{"m":{{"k{n}":{n}}}}}\n' for n in range(300)))
    inputs = [case(seed).write(folder, is_split=True) for seed in range(COUNT)]
    for number, paths in enumerate([*inputs, [keyed], *([CASES / "faults" / name] for name in AWKWARD)]):
        run, output = bsp.xpath if paths[0].suffix == ".xml" else bsp.jsonpath, folder / f"{number}.parquet"
        run(None, paths, all_columns=True, output=output, chunks=4)
        check_tables(written(output), paths)
        made += [output, *rest_of(output).glob("*")]
    assert len(made) > COUNT + len(AWKWARD)
    return made


def plain(value, type):
    """Readers differ in how they give a map, a time and JSON text to Python."""
    if value is None:
        return None
    if pa.types.is_map(type):
        entries = (
            value.items() if isinstance(value, dict) else (e.values() if isinstance(e, dict) else e for e in value)
        )
        return {key: plain(item, type.item_type) for key, item in entries}
    if pa.types.is_struct(type):
        assert list(value) == [field.name for field in type]
        return [plain(value[field.name], field.type) for field in type]
    if pa.types.is_nested(type):
        return [plain(item, type.value_type) for item in value]
    if isinstance(value, datetime) and type.tz:
        return value.astimezone(UTC)
    return value.decode() if isinstance(value, bytes) else value


def check_reader(files, rows_of):
    for path in files:
        table = pq.read_table(path)
        type = pa.list_(pa.struct(table.schema))
        assert plain(rows_of(str(path)), type) == plain(table.to_pylist(), type), path


def test_duckdb(files):
    check_reader(files, lambda path: pa.table(duckdb.read_parquet(path)).to_pylist())


def test_polars(files):
    check_reader(files, lambda path: polars.read_parquet(path).to_dicts())


@pytest.fixture
def spark(spark_context):
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


@pytest.mark.spark
def test_spark(files, spark, tmp_path):
    def rows_of(path):
        copy = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"  # outside the folder that Spark passes over
        copy.symlink_to(path)
        return [row.asDict(recursive=True) for row in spark.read.parquet(str(copy)).collect()]

    check_reader(files, rows_of)


@pytest.mark.spark
def test_a_dataframe_has_the_main_table(spark, tmp_path):
    for paths in [[CASES / "faults/letter_case.jsonl"], *(case(seed).write(tmp_path, True) for seed in range(4))]:
        run = bsp.xpath if paths[0].suffix == ".xml" else bsp.jsonpath
        table, frame = run(None, paths, all_columns=True), mapreduce_facade.dataframe(spark, None, paths, chunks=4)
        rows, type = [row.asDict(recursive=True) for row in frame.collect()], pa.list_(pa.struct(table.schema))
        assert plain(rows, type) == plain(table.to_pylist(), type), paths
