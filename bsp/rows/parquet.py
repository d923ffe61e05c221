"""How we ask pyarrow for Parquet."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet


class ParquetWriter:
    def __init__(self, file: BinaryIO, schema: Any) -> None:
        # Dictionaries for text alone: trying them on numbers costs more than it saves.
        strings = [field.name for field in schema if field.type == pa.large_string()]
        self._writer = pyarrow.parquet.ParquetWriter(file, schema, store_schema=False, use_dictionary=strings)

    def write_table(self, table: Any) -> None:
        self._writer.write_table(table)

    def close(self) -> None:
        self._writer.close()
