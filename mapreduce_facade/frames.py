"""`dataframe`: a call of the data source, which takes Python's values and gives Hillfold's own errors and warnings."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakSet

from bsp import errors
from bsp.driver.request import Inputs, Request, paths_of
from bsp.queries.selection import columns_of, mapping_of, text_of, texts_of, types_of
from bsp.shred.load import schema_path

_registered: WeakSet[Any] = WeakSet()  # sessions; Spark logs a warning if one is told twice


def _spelled_set(given: Any) -> Any:
    if isinstance(given, str | bytes | os.PathLike):
        return os.fsdecode(given)
    if not isinstance(given, Iterable):
        raise errors.UsageError(f"a set must be a file's name or some values, not {given!r}")
    return list(map(str, given))


def dataframe(
    spark: Any,
    query: str | None,
    inputs: Inputs,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    *,
    all_columns: bool = False,
    types: Mapping[str, Any] | None = None,
    where: str | None = None,
    sets: Mapping[str, Any] | None = None,
    namespaces: Mapping[str, str] | None = None,
    use_schema: Any = None,
    format: str | None = None,
    lenient: bool = False,
    strict: bool = False,
    chunks: int | None = None,
) -> Any:
    """Return the rows of an XPath, of a JSONPath, or with None of the records, as a Spark DataFrame."""
    from mapreduce_facade.spark_source import CALLER, SparkSource

    Request(None, paths := paths_of(inputs), format, chunks=chunks).refuse_pipes()
    given = {
        "paths": paths,
        "query": text_of("a query", query),
        "columns": columns_of(columns),
        "all_columns": bool(all_columns),
        "types": types_of(types),
        "where": text_of("where", where),
        "sets": {name: _spelled_set(each) for name, each in mapping_of("sets", sets).items()},
        "namespaces": texts_of("namespaces", namespaces),
        "use_schema": schema_path(use_schema),
        "format": format,
        "lenient": bool(lenient),
        "strict": bool(strict),
        "chunks": chunks and int(chunks),
        CALLER: os.getcwd(),
    }
    options = {
        name: each if isinstance(each, str) else json.dumps(each) for name, each in given.items() if each is not None
    }
    if spark not in _registered:
        spark.dataSource.register(SparkSource)
        _registered.add(spark)
    frame = spark.read.format(SparkSource.name()).options(**options).load()
    if not (fields := frame.schema.fields) or "report" not in fields[-1].metadata:
        return frame
    report = json.loads(fields[-1].metadata["report"])
    if "error" in report:
        raise getattr(errors, report["error"], errors.Error)(*report["arguments"])
    for message in report["warnings"]:
        warnings.warn(message, stacklevel=2)
    return frame.drop(CALLER)
