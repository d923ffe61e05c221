"""For each type that a table can have, the nearest Arrow type that Spark takes."""

from typing import Any

import pyarrow as pa

NEAREST = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
}


def _nearest(type: Any) -> Any:
    if pa.types.is_struct(type):
        return pa.struct(spark_schema(type))
    if pa.types.is_map(type):
        return pa.map_(_nearest(type.key_type), _nearest(type.item_type))
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.list_(_nearest(type.value_type))
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", type.tz)
    if isinstance(type, pa.JsonType):
        return pa.string()
    return NEAREST.get(type, type)


def spark_schema(fields: Any) -> Any:
    """A cast to this schema fails rather than lose a digit."""
    return pa.schema([(field.name, _nearest(field.type)) for field in fields])
