"""A query's rows as a Spark DataFrame. Rounds settle the cuts and the types, and each task then reads its own chunk."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from bsp.base.turns import running
from bsp.driver.request import Inputs, Request, mode_of, paths_of
from bsp.errors import Error
from bsp.native.cache import noting
from bsp.outputs.destination import Destination
from bsp.queries.selection import columns_of, language_of, sets_of, text_of, texts_of, types_of
from bsp.team.team import Team
from mapreduce_facade.engines import engine_for
from mapreduce_facade.tree import rounds


def _batches(shipped: Any, numbers: Iterator[Any]) -> Iterator[Any]:
    job, stretches, schema = shipped.value.unpack()
    for number in (number for batch in numbers for number in batch["id"].to_pylist()):
        with job.reader(stretches[number]) as reader:
            yield from (batch.cast(schema) for batch in reader)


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
    format: str | None = None,
    lenient: bool = False,
    strict: bool = False,
    chunks: int | None = None,
) -> Any:
    """Return the rows of an XPath, of a JSONPath, or with None of the records. The options are those of `bsp.xpath`."""
    try:
        import pandas  # noqa: F401  (mapInArrow asks for it)
        from pyspark.sql.pandas.types import from_arrow_schema
    except ImportError:
        raise Error("a DataFrame needs PySpark and pandas: run `pip install 'hillfold[spark]'`") from None
    from bsp.queries.deferred import DeferredJob
    from mapreduce_facade.engines.spark import Shipment
    from mapreduce_facade.frame_types import spark_schema

    query, context = text_of("a query", query), spark.sparkContext
    job = DeferredJob(
        "" if query is None else language_of(query),
        query,
        columns_of(columns),
        namespaces=texts_of("namespaces", namespaces),
        destination=Destination(kind="arrow"),
        all_columns=bool(all_columns) or (query is None and not columns),
        types=types_of(types),
        where=text_of("where", where),
        sets=sets_of(sets),
    )
    request = Request(job, paths_of(inputs), format, chunks=chunks, mode=mode_of(lenient, strict))
    engine = engine_for(Team(), "spark")
    with running(), noting(True):
        outcome = engine.lead(partial(rounds.drive, request, engine))
    for message in outcome.warnings:
        warnings.warn(message, stacklevel=2)
    job, parts = outcome.answer, list(outcome.answer.stretches(outcome.chunks, outcome.schedule.shapes))
    schema = spark_schema(job.schema(outcome.chunks[0].source))
    shipped = context.broadcast(Shipment.of((job, parts, schema)))
    numbers = spark.range(len(parts), numPartitions=max(min(len(parts), 64 * engine.workers), 1))
    return numbers.mapInArrow(partial(_batches, shipped), from_arrow_schema(schema, prefer_timestamp_ntz=True))
