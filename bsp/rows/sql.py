"""Run DuckDB over rows that wait in Parquet parts. A query may then read a table more than once."""

import contextlib
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bsp.errors import Error, UsageError


def check_sql(query: str) -> None:
    """Refuse, before any input is read, what could not run."""
    if not isinstance(query, str):
        raise UsageError(f"the SQL must be a string, not {query!r}")
    if importlib.util.find_spec("duckdb") is None:
        raise UsageError("--sql needs DuckDB; run `pip install 'hillfold[sql]'`")
    import duckdb

    try:
        statements = duckdb.extract_statements(query)
    except duckdb.Error as error:
        raise UsageError(f"DuckDB cannot read this SQL: {error}") from None
    if not statements:
        raise UsageError("the SQL is empty")


@contextlib.contextmanager
def result_of(query: str, tables: Mapping[str, Sequence[str]], scratch: str) -> Iterator[Any]:
    """Yield a reader of the result. `tables` has each one's files, in order."""
    import duckdb
    import pyarrow as pa

    try:
        with duckdb.connect(config={"temp_directory": scratch}) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            for name, paths in tables.items():
                connection.read_parquet(list(paths), hive_partitioning=False).create_view(name)
            if (result := connection.sql(query)) is None:
                raise UsageError("this SQL gives no rows; end it with a SELECT")
            yield pa.RecordBatchReader.from_stream(result)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise Error(f"the SQL failed: {error}") from None
