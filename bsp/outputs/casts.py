"""Convert text to a type that was declared."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from bsp.errors import UsageError

SHOWN = 40  # characters of a value in a message
ZONED = r"[T ][0-9:.]+(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"


class Misfit(Exception):
    """Its arguments are the first row that does not fit, and that row's text."""

    def cause(self, type: str, address: str) -> str:
        return f"the value {self.args[1][:SHOWN]!r} does not fit {type}, the type given for {address!r}"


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


def check_addresses(types: Iterable[str], known: Container[str], columns: Iterable[str]) -> None:
    if unknown := next((address for address in types if address not in known), None):
        raise UsageError(f"a type is given for {unknown!r}, but the columns are {', '.join(map(repr, columns))[:500]}")


def _bounds(strings: Any) -> Any:
    return np.frombuffer(strings.buffers()[1], np.int64)[strings.offset :][: len(strings) + 1]


def without_empties(strings: Any) -> Any:
    from bsp.outputs.arrays import from_strings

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

    from bsp.outputs.arrays import scalar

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
