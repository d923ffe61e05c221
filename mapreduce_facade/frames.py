"""A query's rows as a Spark DataFrame. Rounds settle the cuts and the types, and each task then reads its own chunk."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

from bsp.base.turns import running
from bsp.driver.request import Inputs, Request, mode_of, paths_of
from bsp.errors import Error
from bsp.native.cache import noting
from bsp.outputs.destination import Destination
from bsp.queries.selection import columns_of, language_of, sets_of, text_of, texts_of, types_of
from bsp.shred.load import Load
from bsp.team.team import Team
from mapreduce_facade.engines import Engine, engine_for
from mapreduce_facade.tree import rounds


class Frame(NamedTuple):
    """All that a task needs, beside its stretch of the input."""

    job: Any
    schema: Any

    def batches(self, stretch: Any) -> Iterator[Any]:
        with self.job.reader(stretch) as reader:
            yield from (batch.cast(self.schema) for batch in reader)

    def spark_type(self) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        return from_arrow_schema(self.schema, prefer_timestamp_ntz=True)


def settle(
    engine: Engine,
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
) -> tuple[Frame, list[Any]]:
    """Read the input once, and return the frame with its stretches."""
    from bsp.queries.deferred import DeferredJob
    from mapreduce_facade.frame_types import spark_schema

    query, load = text_of("a query", query), Load.of(use_schema)
    job = DeferredJob(
        "" if query is None else language_of(query),
        query,
        columns_of(columns),
        namespaces=texts_of("namespaces", namespaces),
        destination=Destination(kind="arrow"),
        all_columns=bool(all_columns) or ((query is None or bool(load)) and not columns),
        types=types_of(types),
        where=text_of("where", where),
        sets=sets_of(sets),
        load=load,
    )
    mode = mode_of(lenient, strict)
    request = Request(job, paths_of(inputs), format, chunks=chunks, mode=mode, format_if_empty=load.format)
    with running(), noting(True):
        outcome = engine.lead(partial(rounds.drive, request, engine))
    for message in outcome.warnings:
        warnings.warn(message, stacklevel=3)
    frame = Frame(outcome.answer, spark_schema(outcome.answer.schema(outcome.chunks[0].source)))
    return frame, list(frame.job.stretches(outcome.chunks, outcome.schedule.shapes))


def _batches(shipped: Any, numbers: Iterator[Any]) -> Iterator[Any]:
    frame, stretches = shipped.value.unpack()
    for number in (number for batch in numbers for number in batch["id"].to_pylist()):
        yield from frame.batches(stretches[number])


def dataframe(
    spark: Any,
    query: str | None,
    inputs: Inputs,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Return the rows of an XPath, of a JSONPath, or with None of the records. The options are those of `settle`."""
    try:
        import pandas  # noqa: F401  (mapInArrow asks for it)
    except ImportError:
        raise Error("a DataFrame needs PySpark and pandas: run `pip install 'hillfold[spark]'`") from None
    from mapreduce_facade.engines.spark import Shipment

    context, engine = spark.sparkContext, engine_for(Team(), "spark")
    frame, stretches = settle(engine, query, inputs, columns, **options)
    shipped = context.broadcast(Shipment.of((frame, stretches)))
    numbers = spark.range(len(stretches), numPartitions=max(min(len(stretches), 64 * engine.workers), 1))
    return numbers.mapInArrow(partial(_batches, shipped), frame.spark_type())


# So that `help` names the options.
_PARAMETERS = [signature(dataframe).parameters["spark"], *list(signature(settle).parameters.values())[1:]]
dataframe.__signature__ = signature(dataframe).replace(parameters=_PARAMETERS)  # type: ignore[attr-defined]
