"""How we ask pyarrow for Parquet."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet


def _text_columns(path: str, type: Any) -> Iterator[str]:
    if pa.types.is_struct(type):
        for field in type:
            yield from _text_columns(f"{path}.{field.name}", field.type)
    elif pa.types.is_map(type):
        yield from _text_columns(f"{path}.key_value", pa.struct([("key", type.key_type), ("value", type.item_type)]))
    elif pa.types.is_list(type):
        yield from _text_columns(f"{path}.list.element", type.value_type)
    elif type in (pa.large_string(), pa.string()):
        yield path


def parquet_writer(file: BinaryIO, schema: Any, codec: str, has_statistics: bool = True) -> Any:
    # Dictionaries for text alone: trying them on numbers costs more than it saves.
    strings = [path for field in schema for path in _text_columns(field.name, field.type)]
    return pyarrow.parquet.ParquetWriter(
        file, schema, compression=codec, store_schema=False, use_dictionary=strings, write_statistics=has_statistics
    )
