"""Spell columns as CSV, TSV or JSON Lines, with Arrow's vectorised string functions.

A column of Arrow's JSON type, or of `large_binary`, holds JSON text, which JSON Lines takes as it is.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import Error
from bsp.outputs.arrays import from_numbers, from_texts, if_else, numbers_of, scalar
from homs.numerals import DECIMAL

DELIMITERS = {"csv": ",", "tsv": "\t"}
FORMULA = r"^[=+\-@\t\r]|^\s+[=+\-@]"
NUMBER = rf"^ *[-+]?{DECIMAL} *$"
FAR_SECONDS = 8000 * 365 * 86400  # from 1970. Arrow misspells times that are much farther


def joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(scalar(part) if isinstance(part, str) else part for part in (*parts, "")))


def bytes_of(strings: Any) -> memoryview:
    """Return all the strings, end to end."""
    _, offsets, data = strings.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[strings.offset, strings.offset + len(strings)]]
    return memoryview(data or b"")[first:last].cast("B")


def _bytes_among(strings: Any, wanted: bytes) -> list[int]:
    """Most columns need no escapes at all, and one pass over their bytes shows it."""
    data = np.frombuffer(bytes_of(strings), np.uint8)
    low = data[(data <= max(byte for byte in wanted if byte < 64)) & (data != 32) | (data == max(wanted))]
    counts = np.bincount(low, minlength=256)
    return [byte for byte in wanted if counts[byte]]


def _numbers(values: Any) -> Any:
    """Whole numbers have no point and no exponent."""
    spelled = pc.cast(values, pa.large_string())
    if not pa.types.is_floating(values.type):
        return spelled
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), scalar(2.0**63)))
    return pc.if_else(is_whole, pc.cast(pc.cast(values, pa.int64(), safe=False), pa.large_string()), spelled)


def _is_json(type: Any) -> bool:
    return type == pa.large_binary() or isinstance(type, pa.JsonType)


def _is_time(type: Any) -> bool:
    return pa.types.is_timestamp(type) or type == pa.date32()


def _times(values: Any) -> Any:
    """The two ends of a type's range are SQL's infinities."""
    spelled, integers = values.cast(pa.large_string()), np.dtype(f"i{values.type.byte_width}")
    unit: Any = "D"
    zone = ""
    if pa.types.is_timestamp(values.type):
        spelled = pc.replace_substring(spelled, " ", "T", max_replacements=1)
        unit, zone = values.type.unit, "Z" if values.type.tz else ""
    ticks, infinity = numbers_of(values, integers.type), np.iinfo(integers).max
    far = min(FAR_SECONDS * (np.timedelta64(1, "s") / np.timedelta64(1, unit)), infinity)
    if (is_far := abs(ticks) >= int(far)).any():
        ends = {infinity: "infinity", -infinity: "-infinity"}
        words = [ends.get(tick) or f"{np.datetime64(tick, unit)}{zone}" for tick in ticks[is_far].tolist()]
        mended = pc.replace_with_mask(spelled, from_numbers(is_far), from_texts(words))
        spelled = pc.if_else(values.is_valid(), mended, spelled)
    return spelled if unit == "D" else pc.replace_substring_regex(spelled, r"\.0+(Z?)$", r"\1")


def _plain(values: Any) -> Any:
    """Leave numbers and booleans as they are, and make any other value a string. Times are ISO 8601."""
    type = values.type
    if type == pa.float16():  # which Arrow cannot compute with
        return values.cast(pa.float32())
    if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type) or type == pa.bool_():
        return values
    if _is_time(type):
        return _times(values)
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:
        raise Error(f"values of the type {type} cannot be written as text; cast them, or write Parquet") from None


def _delimited(values: Any, delimiter: str, guards: bool) -> tuple[Any, int]:
    guards = guards and not _is_time(values.type)
    values = as_json(values) if _is_json(values.type) or pa.types.is_nested(values.type) else _plain(values)
    if values.type != pa.large_string():
        return _numbers(values), 0
    guarded = 0
    if guards and pc.any(is_risky := pc.match_substring_regex(values, FORMULA)).as_py():
        is_risky = pc.and_not(is_risky, pc.match_substring_regex(values, NUMBER))
        values, guarded = pc.if_else(is_risky, joined("'", values), values), pc.sum(is_risky).as_py()
    needs_quotes = pc.equal(pc.binary_length(values), scalar(0))  # which tells an empty string from null
    for byte in _bytes_among(values, f'"\r\n{delimiter}'.encode()):
        needs_quotes = pc.or_(needs_quotes, pc.match_substring(values, chr(byte)))
    if pc.any(needs_quotes).as_py():
        values = pc.if_else(needs_quotes, joined('"', pc.replace_substring(values, '"', '""'), '"'), values)
    return values, guarded


def delimited_rows(columns: Sequence[Any], kind: str, guards: bool) -> tuple[memoryview, int]:
    """Return the lines, and how many fields were kept from being formulas."""
    fields, guarded = zip(*(_delimited(column, DELIMITERS[kind], guards) for column in columns), strict=True)
    parts = [part for field in fields for part in (field.fill_null(scalar("")), DELIMITERS[kind])]
    return bytes_of(joined(*parts[:-1], "\n")), sum(guarded)


def _or_null(values: Any) -> Any:
    return as_json(values).fill_null(scalar("null"))


def _members(names: Sequence[str], columns: Sequence[Any]) -> list[Any]:
    parts = []
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        parts += [("," if index else "{") + json.dumps(name, ensure_ascii=False) + ":", _or_null(column)]
    return parts


def _nested(values: Any) -> Any:
    """A map is an object."""
    if pa.types.is_struct(values.type):
        spelled = joined(*_members([field.name for field in values.type], values.flatten()), "}")
    else:
        if pa.types.is_map(values.type):
            keys, items = values.values.flatten()
            inner, brackets = joined(as_json(_plain(keys).cast(pa.large_string())), ":", _or_null(items)), "{}"
        else:
            values = values.cast(pa.list_(values.type.value_type))
            inner, brackets = _or_null(values.values), "[]"
        spelled = joined(
            brackets[0], pc.binary_join(pa.ListArray.from_arrays(values.offsets, inner), scalar(",")), brackets[1]
        )
    return if_else(values.is_valid(), spelled, pa.nulls(1, spelled.type)[0]) if values.null_count else spelled


def as_json(values: Any) -> Any:
    if values.type == pa.large_binary():
        return values.view(pa.large_string())
    if isinstance(values.type, pa.JsonType):
        return pc.replace_substring_regex(values.storage.cast(pa.large_string()), r"[\r\n]+", " ")
    if pa.types.is_nested(values.type):
        return _nested(values)
    values = _plain(values)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, pa.nulls(1, values.type)[0])
    if values.type != pa.large_string():
        return _numbers(values)
    for byte in _bytes_among(values, b'\\"' + bytes(range(32))):
        values = pc.replace_substring(values, chr(byte), json.dumps(chr(byte))[1:-1])
    return joined('"', values, '"')


def json_rows(columns: Sequence[Any], names: Sequence[str]) -> memoryview:
    return bytes_of(joined(*_members(names, columns), "}\n"))


def lines(strings: Any) -> memoryview:
    return bytes_of(joined(_or_null(strings) if _is_json(strings.type) else strings, "\n"))
