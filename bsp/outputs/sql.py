"""Run DuckDB over rows that wait in Parquet parts. A query may then read a table more than once."""

import contextlib
import importlib.util
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bsp.errors import Error, UsageError

BATCH_ROWS, BATCH_BYTES = 1 << 14, 1 << 26
SETTINGS = """
    SET enable_progress_bar = false;
    SET TimeZone = 'UTC';
    SET python_enable_replacements = false;  -- or our own variables would be tables
    SET arrow_large_buffer_size = true;  -- since a batch may hold over 2 GB of text
"""


def check_sql(query: str) -> None:
    """Refuse, before any input is read, what could not run."""
    if not isinstance(query, str):
        raise UsageError(f"the SQL must be a string, not {query!r}")
    if importlib.util.find_spec("duckdb") is None:
        raise UsageError("--sql needs DuckDB; run `pip install 'hillfold[sql]'`")
    import duckdb

    try:
        with duckdb.connect() as connection:  # threads cannot share the default one
            statements = connection.extract_statements(query)
    except duckdb.Error as error:
        raise UsageError(f"DuckDB cannot read this SQL: {error}") from None
    if not statements:
        raise UsageError("the SQL is empty")


def _pieces(batch: Any) -> Iterator[Any]:
    """Cut a batch down to what 32-bit offsets and a Parquet page can hold."""
    if batch.nbytes <= BATCH_BYTES or len(batch) == 1:
        yield batch
    else:
        yield from _pieces(batch[: len(batch) // 2])
        yield from _pieces(batch[len(batch) // 2 :])


def _reader(result: Any, kind: str) -> Any:
    import pyarrow as pa

    from bsp.outputs.sql_types import arrow_type, exported_type

    names, types = result.columns, result.types
    exported = [exported_type(type, kind) for type in types]
    if exported != types:
        casts = (f"#{place}::{type} AS c{place}" for place, type in enumerate(exported, 1))
        result = result.project(", ".join(casts))
    batches = (getattr(type(result), "to_arrow_reader", None) or type(result).fetch_arrow_reader)(result, BATCH_ROWS)
    wanted = [arrow_type(type, found, kind) for type, found in zip(types, batches.schema.types, strict=True)]

    def converted(piece: Any) -> Any:
        # A copy, since a slice keeps the offsets of its whole batch.
        columns = [pa.concat_arrays([column]).cast(type) for column, type in zip(piece.columns, wanted, strict=True)]
        return pa.RecordBatch.from_arrays(columns, names=names)

    pieces = (converted(piece) for batch in batches for piece in _pieces(batch))
    return pa.RecordBatchReader.from_batches(pa.schema(zip(names, wanted, strict=True)), pieces)


def _numbered_like(error: str, tables: Mapping[str, Sequence[str]]) -> str:
    """Offer all the columns that were numbered for their letter case, of which DuckDB offers one."""
    import pyarrow.parquet

    if not (missing := re.search(r'column "(.*)" not found', error)):
        return ""
    names = dict.fromkeys(name for paths in tables.values() for name in pyarrow.parquet.read_schema(paths[0]).names)
    offered = [name for name in names if re.fullmatch(re.escape(missing[1]) + "_[0-9]+", name, re.IGNORECASE)]
    return f"\nSQL ignores letter case, so choose from {', '.join(offered)}" if offered else ""


@contextlib.contextmanager
def result_of(query: str, tables: Mapping[str, Sequence[str]], scratch: str, kind: str) -> Iterator[Any]:
    """Yield a reader of the result, in types that a `kind` of output holds. `tables` has each one's files, in order."""
    import duckdb
    import pyarrow as pa

    try:
        with duckdb.connect(config={"temp_directory": scratch}) as connection:
            connection.execute(SETTINGS)
            for name, paths in tables.items():
                connection.read_parquet(list(paths), hive_partitioning=False).create_view(name, replace=False)
            if (result := connection.sql(query)) is None:
                raise UsageError("this SQL gives no rows; end it with a SELECT")
            yield _reader(result, kind)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
            cause = str(error).splitlines()[0].rstrip("!")  # the rest suggests one of DuckDB's own tables
            raise Error(f"the SQL failed: {cause}; select from {' or '.join(map(repr, tables))}") from None
        raise Error(f"the SQL failed: {error}{_numbered_like(str(error), tables)}") from None
