"""A worker's rows for a dataset, encoded as small Parquet files, each of one partition, end to end in one part.

So a worker has one file open however many partitions there are, and the dataset's files are made by copying.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import Error, UsageError
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.outputs.joining import Piece
from bsp.outputs.parquet import parquet_writer
from bsp.outputs.writer import GROUP_BYTES, Types, Writer, group_bytes, schema_of

MOST_PARTITIONS = 10_000
LONGEST_NAME = 255  # bytes, of a folder
HELD_BYTES = 1 << 27  # of all partitions together
BUFFER_BYTES = 256  # what Arrow needs for each buffer of an array, beside its values
NULL = "__HIVE_DEFAULT_PARTITION__"
PARTITION_TYPES = "hillfold.partitions"  # a key of each file's metadata
#: Spark does not decode UTF-8, so only ASCII is escaped. DuckDB takes a plain NULL for null.
IN_VALUE = re.compile(r"[^-\w.@\x80-\U0010ffff]|^[nN](?=(?i:ull)\Z)")
#: Not every reader decodes a column's name. pyarrow would pass over a folder that starts like a hidden one.
IN_COLUMN = re.compile(r"[\0-\x1f/\\=%:*?]|^[_.]")


def _escape(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def _folder_name(column: str, value: str | None) -> str:
    if value == NULL:
        raise Error(f"cannot partition by {column!r}: it has the text {NULL}, which readers would take for null")
    name = f"{IN_COLUMN.sub(_escape, column)}={NULL if value is None else IN_VALUE.sub(_escape, value)}"
    if len(os.fsencode(name)) > LONGEST_NAME:
        limit = f"a folder's name has at most {LONGEST_NAME} bytes"
        raise Error(f"cannot partition by {column!r}: its value {(value or '')[:40]!r}... is too long; {limit}")
    return name + "/"


def check_count(partitions: int, columns: Sequence[str]) -> None:
    if partitions > MOST_PARTITIONS:
        advice = "choose columns with fewer values"
        raise Error(
            f"{', '.join(columns)} would make over {MOST_PARTITIONS:,} partitions, which is the limit; {advice}"
        )


def type_name(type: Any) -> str:
    return re.sub(r"\blarge_(?=string|binary|list)", "", str(type))


def _check_columns(schema: Any, columns: Sequence[str]) -> None:
    for name in columns:
        if name not in schema.names:
            raise UsageError(
                f"cannot partition by {name!r}: the columns are {', '.join(map(repr, schema.names))[:500]}"
            )
        type = schema.field(name).type
        if pa.types.is_nested(type) or re.search("binary|extension|interval", str(type)):
            raise UsageError(f"cannot partition by {name!r}: it is {type_name(type)}, and a folder's name is one value")
    if len(columns) == len(schema):
        raise UsageError("cannot partition by every column, since the files would then have none")


class PieceWriter(Writer):
    """Holds each partition's rows until they fill a row group, or until all are too many and it has the most."""

    def __init__(self, types: Types, file: BinaryIO, columns: Sequence[str], part_size: int, codec: str) -> None:
        super().__init__(types)
        self._schema, self._file, self._columns, self._codec = schema_of(types), file, columns, codec
        _check_columns(self._schema, columns)
        self._stored = pa.schema(field for field in self._schema if field.name not in columns)
        self.partition_types = {name: type_name(self._schema.field(name).type) for name in columns}
        self._group_bytes = min(group_bytes(len(types)), part_size // 2 + 1)
        self._unsorted, self._unsorted_bytes = list[Any](), 0
        self._held, self._sizes = defaultdict[str, list[Any]](list), Counter[str]()
        self._overhead = BUFFER_BYTES * sum(len(pa.nulls(0, type).buffers()) for type in self._stored.types)
        self._held_bytes = 0
        self._folders, self.pieces = set[str](), list[Piece]()

    def _put(self, columns: Sequence[Any]) -> int:
        self._unsorted.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        self._unsorted_bytes += self._unsorted[-1].nbytes
        if self._unsorted_bytes >= GROUP_BYTES or not self._columns:
            self._sort()
        return 0

    def _partitions(self, table: Any) -> Iterator[tuple[str, Any]]:
        """Yield each one's folder, and a copy of its rows in their order."""
        if not self._columns:
            yield "", table
            return
        keys = [table[name].cast(pa.large_string()).combine_chunks() for name in self._columns]
        numbers = np.zeros(len(table), np.int64)
        for key in keys:
            codes = numbers_of(pc.dictionary_encode(key, null_encoding="encode").indices, np.int32)
            numbers = numbers_of(from_numbers(numbers << 32 | codes).dictionary_encode().indices, np.int32).astype(int)
        check_count(numbers.max() + 1, self._columns)
        stored = table.select(self._stored.names).combine_chunks()
        for rows in np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1]):
            values = (key[int(rows[0])].as_py() for key in keys)
            yield "".join(map(_folder_name, self._columns, values)), stored.take(from_numbers(rows))

    def _sort(self) -> None:
        table = pa.Table.from_batches(self._unsorted, self._schema)
        self._unsorted, self._unsorted_bytes = [], 0
        for folder, rows in self._partitions(table) if len(table) else ():
            self._folders.add(folder)
            check_count(len(self._folders), self._columns)
            self._held[folder].append(rows)
            self._sizes[folder] += (size := rows.get_total_buffer_size() + self._overhead)
            self._held_bytes += size
            if self._sizes[folder] >= self._group_bytes:
                self._flush(folder)
            elif self._held_bytes > HELD_BYTES:
                for largest, _ in self._sizes.most_common(len(self._sizes) // 16 + 1):
                    self._flush(largest)

    def _flush(self, folder: str) -> None:
        self._held_bytes -= self._sizes.pop(folder)
        table = pa.concat_tables(self._held.pop(folder))
        step = -(-len(table) // max(table.nbytes // self._group_bytes, 1))
        for first in range(0, len(table), step):
            data, begin = self.encoded(rows := table.slice(first, step)), self._file.tell()
            end = begin + self._file.write(data)
            footer = end - 8 - int.from_bytes(data[-8:-4], "little")
            self.pieces.append(Piece(folder, len(rows), begin, footer, end))

    def encoded(self, rows: Any = None) -> Any:
        """Return a Parquet file of some rows, or of none."""
        with parquet_writer(sink := pa.BufferOutputStream(), self._stored, self._codec) as writer:
            if self._columns:
                writer.add_key_value_metadata({PARTITION_TYPES: json.dumps(self.partition_types)})
            if rows is not None:
                writer.write_table(rows)
        return sink.getvalue()

    def __exit__(self, *failure: object) -> None:
        if not failure[0]:
            self._sort()
            for folder in list(self._held):
                self._flush(folder)
