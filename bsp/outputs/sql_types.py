"""The types in which a result leaves DuckDB. What an output could not hold exactly leaves as DuckDB's text for it."""

from typing import Any

import duckdb
import pyarrow as pa

_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint"}
_TIMES = {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"}
KEPT_IN_TEXT = {"null", "boolean", "float", "double", "decimal", "varchar", "enum", *_INTEGERS, *_TIMES}
KEPT_IN_PARQUET = KEPT_IN_TEXT | {"blob", "time", "time_ns"}
KEPT = {"parquet": KEPT_IN_PARQUET, "arrow": KEPT_IN_PARQUET | {"interval"}}
LONG_INTEGERS = {"hugeint", "uhugeint", "varint", "bignum"}
NESTED = {"list", "array", "map", "struct", "tuple"}


def _children(type: Any) -> list[tuple[str, Any]]:
    return type.children[:1] if type.id == "array" else type.children  # an array's second child is its size


def exported_type(type: Any, kind: str) -> Any:
    """Return what DuckDB should cast a column to, for a kind of output."""
    if type.id == "hugeint" and kind in KEPT:
        return duckdb.decimal_type(38, 0)  # every sum of integers is one, and few readers take a wider decimal
    if type.id not in NESTED:
        return type if type.id in KEPT.get(kind, KEPT_IN_TEXT) else duckdb.string_type()
    names, children = zip(*_children(type), strict=True)
    inner = tuple(exported_type(child, kind) for child in children)
    if inner == children and all(names):
        return type
    if type.id in ("struct", "tuple"):
        return duckdb.struct_type({name or f"element{place + 1}": inner[place] for place, name in enumerate(names)})
    if type.id == "array":
        return duckdb.array_type(inner[0], type.children[1][1])
    return duckdb.map_type(*inner) if type.id == "map" else duckdb.list_type(*inner)


def arrow_type(type: Any, found: Any, kind: str) -> Any:
    """Return the last type of a column that had `type` in SQL, and came out of DuckDB as `found`."""
    if type.id in NESTED:
        parts = found.field(0).type if type.id == "map" else found
        children = enumerate(child for _, child in _children(type))
        inner = [arrow_type(child, parts.field(place).type, kind) for place, child in children]
        if type.id in ("struct", "tuple"):
            return pa.struct(zip((field.name for field in found), inner, strict=True))
        if type.id == "array":
            return pa.list_(inner[0], found.list_size)
        return pa.map_(*inner) if type.id == "map" else pa.list_(*inner)
    if str(type) == "JSON" or (type.id in LONG_INTEGERS and kind not in KEPT):
        return pa.json_()  # so that digits are a number, without quotes
    if type.id == "uhugeint":
        return pa.decimal256(39, 0)
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(found, found)
