"""The data source `hillfold`. Spark loads this module in several processes, so it imports the engine only to use it."""

import contextlib
import json
import os
import pickle
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BooleanType, StructType

from bsp.errors import Error, UsageError
from mapreduce_facade.shipment import Shipment

#: Spark makes a string of each option, and these hold JSON of this type.
ENCODED = {
    **dict.fromkeys(("all_columns", "lenient", "strict"), (bool, "true or false")),
    **dict.fromkeys(("types", "sets", "namespaces"), (dict, "a JSON object")),
    "columns": ((list, dict), "a JSON array or object"),
    "paths": (list, "a JSON array"),
    "chunks": (int, "an integer"),
}
PLAIN = "path", "query", "where", "use_schema", "format"
#: Only a schema comes back from planning. With this option, which holds the caller's working folder, an error or the
#: warnings come back too, as the metadata of a last column of this name.
CALLER = "#hillfold-caller"


def _decoded(options: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for name, text in options.items():
        if name in PLAIN:
            yield name, text
        elif name in ENCODED:
            kind, wording = ENCODED[name]
            try:
                value = json.loads(text.lower() if kind is bool else text)
            except ValueError:
                value = None
            if not isinstance(value, kind):  # type: ignore[arg-type]
                raise UsageError(f"the option {name!r} must be {wording}, not {text!r}")
            yield name, value
        elif name != CALLER:
            raise UsageError(f"unknown option {name!r}; choose from {', '.join(sorted([*PLAIN, *ENCODED]))}")


class _Reader(DataSourceReader):
    def __init__(self, frame: Shipment, partitions: list[bytes], has_report: bool) -> None:
        self._frame, self._partitions, self._has_report = frame, partitions, has_report

    def partitions(self) -> list[InputPartition]:
        return list(map(InputPartition, self._partitions or [pickle.dumps([])]))

    def read(self, partition: InputPartition) -> Iterator[Any]:
        for batch in self._frame.unpack().batches(pickle.loads(partition.value)):
            yield batch.append_column(CALLER, pa.nulls(len(batch), pa.bool_())) if self._has_report else batch


class SparkSource(DataSource):
    """Register it with `spark.dataSource.register`, and read with `spark.read.format("hillfold")`."""

    _reader: _Reader | None = None

    @classmethod
    def name(cls) -> str:
        return "hillfold"

    def _settle(self) -> tuple[Any, list[str]]:
        from mapreduce_facade.settling import settle

        options = dict(_decoded(self.options))
        paths = [*options.pop("paths", ()), *filter(None, [options.pop("path", None)])]
        frame, partitions, messages = settle(paths, **options)
        # Spark keeps this object as it now is, so nothing is settled twice.
        has_report = bool(messages) and CALLER in self.options
        self._reader = _Reader(Shipment.of(frame), list(map(pickle.dumps, partitions)), has_report)
        return from_arrow_schema(frame.schema, prefer_timestamp_ntz=True), messages

    def schema(self) -> Any:
        if CALLER not in self.options:
            schema, messages = self._settle()
            for message in messages:
                warnings.warn(message, stacklevel=1)
            return schema
        try:
            with contextlib.chdir(folder if os.path.isdir(folder := self.options[CALLER]) else "."):
                schema, messages = self._settle()
            report: dict[str, Any] = {"warnings": messages} if messages else {}
        except Error as error:
            schema, report = StructType(), {"error": type(error).__name__, "arguments": error.args}
        return schema.add(CALLER, BooleanType(), metadata={"report": json.dumps(report)}) if report else schema

    def reader(self, schema: Any) -> _Reader:
        if self._reader is None:
            raise UsageError("a Spark schema cannot say where values lie; give the option use_schema or types")
        return self._reader
