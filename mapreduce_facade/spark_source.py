"""The data source `hillfold`. It has no SparkContext, so its first reading uses the cores of the planning host."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

from bsp.errors import UsageError
from bsp.team.team import Team
from mapreduce_facade.engines import engine_for
from mapreduce_facade.engines.spark import Shipment
from mapreduce_facade.frames import settle

#: Spark makes a string of each option, and these hold JSON of this type.
ENCODED = {
    **dict.fromkeys(("all_columns", "lenient", "strict"), (bool, "true or false")),
    **dict.fromkeys(("types", "sets", "namespaces"), (dict, "a JSON object")),
    "columns": ((list, dict), "a JSON array or object"),
    "paths": (list, "a JSON array"),
    "chunks": (int, "an integer"),
}
PLAIN = "path", "query", "where", "use_schema", "format"


def _decoded(options: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for name, text in options.items():
        if name in PLAIN:
            yield name, text
            continue
        if name not in ENCODED:
            raise UsageError(f"unknown option {name!r}; choose from {', '.join(sorted([*PLAIN, *ENCODED]))}")
        kind, wording = ENCODED[name]
        try:
            value = json.loads(text.lower() if kind is bool else text)
        except ValueError:
            value = None
        if not isinstance(value, kind):  # type: ignore[arg-type]
            raise UsageError(f"the option {name!r} must be {wording}, not {text!r}")
        yield name, value


class _Reader(DataSourceReader):
    def __init__(self, frame: Shipment, stretches: Sequence[Any]) -> None:
        self._frame, self._stretches = frame, stretches

    def partitions(self) -> list[InputPartition]:
        return [InputPartition([each]) for each in self._stretches] or [InputPartition([])]

    def read(self, partition: InputPartition) -> Iterator[Any]:
        frame = self._frame.unpack()
        for stretch in partition.value:
            yield from frame.batches(stretch)


class SparkSource(DataSource):
    """Register it with `spark.dataSource.register`, and read with `spark.read.format("hillfold")`."""

    _reader: _Reader | None = None

    @classmethod
    def name(cls) -> str:
        return "hillfold"

    def schema(self) -> Any:
        options = dict(_decoded(self.options))
        inputs = [*options.pop("paths", ()), *filter(None, [options.pop("path", None)])]
        frame, stretches = settle(engine_for(Team(), "local"), options.pop("query", None), inputs, **options)
        self._reader = _Reader(Shipment.of(frame), stretches)  # Spark keeps this object as it now is
        return frame.spark_type()

    def reader(self, schema: Any) -> _Reader:
        if self._reader is None:
            raise UsageError("a Spark schema cannot say where values lie; give the option use_schema or types")
        return self._reader
