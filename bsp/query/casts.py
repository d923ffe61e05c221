"""Convert text to a type that was declared, or that the summary found."""

from typing import Any

import numpy as np

from bsp.errors import UsageError
from bsp.native.structs import Bytes, Ints, Struct
from bsp.native.together import Together
from bsp.text.kinds import kind_of_text

ZONED = r"[T ][0-9:.]+(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"


class Misfit(Exception):
    """Its arguments are the first row that does not fit, and that row's text."""


class Strings(Struct):
    text: Bytes
    bounds: Ints


def find_kinds(strings: Strings) -> int:
    kinds = 0
    for row in range(len(strings.bounds) - 1):
        if strings.bounds[row] < strings.bounds[row + 1]:
            kinds |= kind_of_text(strings.text, strings.bounds[row], strings.bounds[row + 1])
    return kinds


KERNELS = Together(find_kinds)


def arrow_type(name: str) -> Any:
    import pyarrow as pa

    own = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "utc": pa.timestamp("us", "UTC")}
    return pa.large_string() if name in ("json", "null") else own[name] if name in own else pa.type_for_alias(name)


def check_type(column: str, name: Any) -> None:
    import pyarrow as pa

    try:
        pa.nulls(1, pa.large_string()).cast(arrow_type("" if name in ("null", "json", "utc") else name))
    except (ValueError, TypeError, AttributeError, NotImplementedError):
        advice = "try string, bool, int64, float64, date or timestamp"
        raise UsageError(f"text cannot be read as {name!r}, the type given for {column!r}; {advice}") from None


def _bounds(strings: Any) -> Any:
    return np.frombuffer(strings.buffers()[1], np.int64)[strings.offset :][: len(strings) + 1]


def kinds_in(strings: Any) -> int:
    return KERNELS[find_kinds](Strings(text=np.frombuffer(strings.buffers()[2], np.uint8), bounds=_bounds(strings)))


def without_empties(strings: Any) -> Any:
    from bsp.rows.arrays import from_strings

    return from_strings(bounds := _bounds(strings), strings.buffers()[2], np.diff(bounds) > 0)


def _converted(values: Any, type: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if values.type != pa.large_string() or not pa.types.is_timestamp(type):
        return values.cast(type)
    has_zone, none = pc.match_substring_regex(values, ZONED), pa.nulls(1, values.type)[0]
    zoned = pc.if_else(has_zone, values, none).cast(pa.timestamp(type.unit, "UTC")).cast(type)
    return pc.coalesce(zoned, pc.if_else(has_zone, none, values).cast(type))


def declared(values: Any, name: str) -> Any:
    """Blank text is null. A time with a zone becomes UTC."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.rows.arrays import scalar

    type = arrow_type(name)
    if values.type == pa.large_string() and not any(word in str(type) for word in ("string", "binary")):
        values = without_empties(pc.ascii_trim_whitespace(values).fill_null(scalar("")))

    def fits(count: int) -> bool:
        try:
            _converted(values[:count], type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return False
        return True

    try:
        return _converted(values, type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        import bisect

        row = bisect.bisect(range(1, len(values)), False, key=lambda count: not fits(count))
        raise Misfit(row, str(values[row].as_py())) from None
