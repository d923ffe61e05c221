"""Convert text to a type that was declared."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Context, Decimal, Inexact, InvalidOperation
from itertools import islice
from typing import Any

import numpy as np

from bsp.errors import UsageError

SHOWN = 40  # characters of a value in a message
EVERY = "*"  # stands for each field that has no type of its own
#: Before a type's name, it takes only the values that lose nothing there, so `007` is no integer. JSON is then text.
EXACTLY = "exactly "
ADVICE = "try string, bool, int64, float64, decimal(18,2), date, timestamp, timestamp(%d.%m.%Y), json or list<string>"
ZONED = r"[T ][0-9:.]+(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"
INTEGER = r"-?(0|[1-9][0-9]*)"
DECIMAL = re.compile(r"decimal(?:128)?\(\s*(\d+)\s*,\s*(\d+)\s*\)")
LIST = re.compile(r"(?:large_)?list<\s*(?:(?:item|element): )?(.+?)\s*>", re.DOTALL)
MOMENT = re.compile(r"timestamp\((.+)\)", re.DOTALL)
EPOCH_PLACES = {"s": 6, "ms": 3, "us": 0}  # decimal places of a microsecond
EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


class Misfit(Exception):
    """Its arguments are the first row that does not fit, and that row's text."""

    def cause(self, type: str, address: str) -> str:
        type = type.replace(EXACTLY, "").replace("large_", "")
        return f"the value {self.args[1][:SHOWN]!r} does not fit {type}, the type given for {address!r}"


def item_of(name: str) -> str | None:
    return found[1] if (found := LIST.fullmatch(name)) else None


def arrow_type(name: str) -> Any:
    import pyarrow as pa

    if name == "json":
        return pa.json_(pa.large_string())
    name = name.removeprefix(EXACTLY)
    if item := item_of(name):
        return pa.list_(arrow_type(item))
    if digits := DECIMAL.fullmatch(name):
        return pa.decimal128(int(digits[1]), int(digits[2]))
    if name in ("utc", "timestamp") or MOMENT.fullmatch(name):
        return pa.timestamp("us", "UTC" if name in ("utc", "timestamp(utc)") else None)
    return pa.large_string() if name in ("json", "null") else pa.date32() if name == "date" else pa.type_for_alias(name)


def fault_in(name: str) -> str:
    """Say why text cannot be read as a type that is no list, if it cannot."""
    import pyarrow as pa

    if (digits := DECIMAL.fullmatch(name)) and not 38 >= int(digits[1]) >= max(int(digits[2]), 1):
        return "a decimal has 1 to 38 digits in all, of which the second number come after the point"
    if (form := MOMENT.fullmatch(name)) and form[1] not in ("utc", *EPOCH_PLACES):
        codes = re.findall("%(.?)", form[1], re.DOTALL)
        is_sound = codes and all(code and code in "aAbBdfGHIjmMpSuUVwWyYzZ%" for code in codes)
        is_sound = is_sound and all(codes.count(code) == 1 for code in codes if code != "%")
        return "" if is_sound else "a timestamp takes s, ms, us, utc, or a format of strptime's such as %d.%m.%Y %H:%M"
    try:
        pa.nulls(1, pa.large_string()).cast(
            arrow_type("" if name in ("null", "utc") or item_of(name) else EXACTLY + name)
        )
    except (ValueError, TypeError, NotImplementedError):
        return ADVICE
    return ""


def check_type(column: str, name: str) -> None:
    inner = name.replace(EXACTLY, "")
    while item := item_of(inner):
        inner = "string" if item == "struct" else item
    if column == EVERY and (inner != name or name == "json"):
        raise UsageError(f"{EVERY} takes the type of a single value, such as string, and not {name!r}")
    if fault := fault_in(inner):
        raise UsageError(f"text cannot be read as {name!r}, the type given for {column!r}; {fault}")


def check_addresses(
    addresses: Iterable[str], known: Container[str], columns: Iterable[str], wish: str = "a type is given for {!r}"
) -> None:
    if unknown := next((address for address in addresses if address not in known and address != EVERY), None):
        raise UsageError(f"{wish.format(unknown)}, but the columns are {', '.join(map(repr, columns))[:500]}")


def without_empties(strings: Any) -> Any:
    from bsp.outputs.arrays import from_strings

    bounds = np.frombuffer(strings.buffers()[1], np.int64)[strings.offset :][: len(strings) + 1]
    return from_strings(bounds, strings.buffers()[2], np.diff(bounds) > 0)


def as_mask(truths: Any) -> Any:
    """Return Arrow's booleans as NumPy's, with null as false."""
    if truths.null_count == len(truths):
        return np.zeros(len(truths), bool)
    validity, data = truths.buffers()
    size, bits = truths.offset + len(truths) + 7 >> 3, np.frombuffer(data, np.uint8)
    bits = bits[:size] & np.frombuffer(validity, np.uint8)[:size] if truths.null_count else bits[:size]
    return np.unpackbits(bits, bitorder="little")[truths.offset :][: len(truths)].view(bool)


def null_where(mask: Any, values: Any) -> Any:
    from bsp.outputs.arrays import from_numbers

    return values.take(from_numbers(np.arange(len(values)), mask))


def _as_decimals(texts: Any, type: Any) -> Any:
    """Arrow reads too many digits as some other number, so Python reads all but those that plainly fit."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import from_numbers, from_texts

    whole, spare = type.precision - type.scale, 38 - type.precision
    plain = rf"^-?(0|[0-9]{{0,{whole}}})(\.[0-9]{{0,{type.scale}}}0{{0,{spare}}})?$"
    is_odd = as_mask(pc.invert(pc.match_substring_regex(texts, plain)))
    if not is_odd.any():
        return texts.cast(type)
    odd = texts.filter(from_numbers(is_odd)).dictionary_encode()
    if not as_mask(pc.match_substring_regex(odd.dictionary, r"^[-+.0-9eE]+$")).all():
        raise pa.ArrowInvalid("it is no number")
    context, unit = Context(type.precision, traps=[Inexact, InvalidOperation]), Decimal(1).scaleb(-type.scale)
    spelled = from_texts([f"{Decimal(each).quantize(unit, context=context):f}" for each in odd.dictionary.to_pylist()])
    return pc.replace_with_mask(texts, from_numbers(is_odd), spelled.take(odd.indices)).cast(type)


def _from_epoch(values: Any, places: int) -> Any:
    import pyarrow as pa

    from bsp.outputs.arrays import from_numbers, numbers_of

    ticks = _as_decimals(values, pa.decimal128(18, places)).view(pa.decimal128(18, 0)).cast(pa.int64())
    known = numbers_of(ticks.drop_null(), np.int64)
    if ((known < (datetime.min - EPOCH) // MICROSECOND) | (known > (datetime.max - EPOCH) // MICROSECOND)).any():
        raise pa.ArrowInvalid("the year is not from 1 to 9999")
    return from_numbers(numbers_of(ticks, np.int64), as_mask(ticks.is_null())).cast(pa.timestamp("us"))


def _by_format(values: Any, format: str) -> Any:
    """Arrow is quick, but it takes 31 February and has no %f. Python reads what Arrow does not spell back alike."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import from_numbers, numbers_of

    quick = pc.strptime(values, format, "s", error_is_null=True).cast(pa.timestamp("s"))
    is_missing, ticks = as_mask(values.is_null()), numbers_of(quick, np.int64) * 1_000_000
    try:
        is_sure = as_mask(pc.equal(pc.strftime(quick.cast(pa.timestamp("s", "+00:00")), format), values))
    except pa.ArrowInvalid:  # an older Arrow knows zones only by name, from a database that a host may lack
        is_sure = np.zeros(len(values), bool)
    is_sure &= not re.search("%[GUVWjuw]", format)
    rest = values.filter(from_numbers(unsure := ~(is_sure | is_missing))).dictionary_encode()
    moments = (datetime.strptime(text, format) for text in rest.dictionary.to_pylist())
    naive = (each.astimezone(UTC).replace(tzinfo=None) if each.tzinfo else each for each in moments)
    ticks[unsure] = np.array([(each - EPOCH) // MICROSECOND for each in naive], np.int64)[
        numbers_of(rest.indices, np.int32)
    ]
    return from_numbers(ticks, is_missing).cast(pa.timestamp("us"))


def _converted(values: Any, name: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import if_else

    type = arrow_type(EXACTLY + name)
    if (form := MOMENT.fullmatch(name)) and form[1] != "utc":
        places = EPOCH_PLACES.get(form[1])
        return _by_format(values, form[1]) if places is None else _from_epoch(values, places)
    if pa.types.is_decimal(type) and values.type == pa.large_string():
        return _as_decimals(values, type)
    if type in (pa.float16(), pa.float32()):
        narrow, wide = values.cast(type), values.cast(pa.float64())
        if (as_mask(pc.is_inf(narrow.cast(wide.type))) & ~as_mask(pc.is_inf(wide))).any():
            raise OverflowError(name)
        return narrow
    if values.type != pa.large_string() or not pa.types.is_timestamp(type):
        return values.cast(type)
    has_zone, none = pc.match_substring_regex(values, ZONED), pa.nulls(1, values.type)[0]
    zoned = if_else(has_zone, values, none).cast(pa.timestamp(type.unit, "UTC")).cast(type)
    return pc.coalesce(zoned, if_else(has_zone, none, values).cast(type))


def _would_lose(texts: Any, name: str, is_xml: bool) -> Any:
    """Mark the texts that a conversion would take, and change. A JSON fraction means a float, however long it is."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def matching(pattern: str, among: Any = texts) -> Any:
        return as_mask(pc.match_substring_regex(among, pattern))

    type, is_there = arrow_type(name), as_mask(texts.is_valid())
    if pa.types.is_integer(type):
        return is_there & ~matching(f"^{INTEGER}$")
    if not (pa.types.is_floating(type) or pa.types.is_decimal(type)):
        return matching(ZONED) if is_xml and name == "timestamp" else np.zeros(len(texts), bool)
    is_lossy = is_there & ~matching(rf"^{INTEGER}(\.[0-9]+)?([eE][-+]?[0-9]+)?$")
    if pa.types.is_floating(type):
        for row in np.flatnonzero(matching(r"[0-9.]{16}|[eE]\+?[0-9]{3}") & ~is_lossy).tolist():
            text = texts[row].as_py()
            digits = re.sub(r"[eE].*|\D", "", text).strip("0")
            is_whole = text.lstrip("-").isdigit()
            is_lossy[row] = abs(float(text)) == np.inf or (
                abs(int(text)) > 1 << 53 if is_whole else is_xml and len(digits) > 17
            )
    return is_lossy


def _failing(values: Any, name: str) -> Iterator[Any]:
    try:
        _converted(values, name)
    except (ValueError, ArithmeticError, NotImplementedError):
        half = len(values) // 2
        yield from (
            (each for part in (values[:half], values[half:]) for each in _failing(part, name)) if half else [values]
        )


def fitted(values: Any, name: str, is_xml: bool = False, finds_all: bool = False) -> tuple[Any, Any]:
    """Return the values in a type, and a mask of those that do not fit. Blank text is null, and a zone becomes UTC.

    Without `finds_all`, one misfit makes the values void, and the mask is right only up to it.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import scalar
    from bsp.outputs.text import as_json

    if name == "json":
        return pa.ExtensionArray.from_storage(arrow_type(name), values), np.zeros(len(values), bool)
    is_exact, name, misfits = name.startswith(EXACTLY), name.removeprefix(EXACTLY), np.zeros(len(values), bool)
    type = arrow_type(EXACTLY + name)
    if values.type != pa.large_string() and (pa.types.is_decimal(type) or MOMENT.fullmatch(name)):
        values = as_json(values)  # a cast would round
    if len(values) and values.type == pa.large_string() and not any(word in str(type) for word in ("string", "binary")):
        values = without_empties(pc.ascii_trim_whitespace(values).fill_null(scalar("")))
        if pa.types.is_integer(type) and not is_xml and as_mask(pc.ends_with(values, ".0")).any():
            values = pc.replace_substring_regex(values, r"^(-?[0-9]{1,15})\.0$", r"\1")  # as pandas writes integers
        if is_exact and (misfits := _would_lose(values, name, is_xml)).any():
            values = null_where(misfits, values)
    try:
        return _converted(values, name) if len(values) else pa.nulls(0, type), misfits
    except (ValueError, ArithmeticError, NotImplementedError):
        failing = pa.concat_arrays(list(islice(_failing(values.unique(), name), None if finds_all else 1)))
        misfits |= as_mask(pc.is_in(values, failing, skip_nulls=True))
        return _converted(null_where(misfits, values), name) if finds_all else pa.nulls(len(values), type), misfits


def declared(values: Any, name: str) -> Any:
    """It may raise `Misfit`."""
    converted, misfits = fitted(values, name)
    if misfits.any():
        raise Misfit(row := int(misfits.argmax()), str(values[row].as_py()).strip())
    return converted


class _Digits(str):
    """A number as it was written."""


def declared_from_json(texts: Any, name: str) -> Any:
    """Read each of some JSON texts as a list, of which a single value is the one item. It may raise `Misfit`."""
    import pyarrow as pa

    from bsp.outputs.arrays import from_numbers, from_texts

    def convert(values: list[Any], rows: Any, name: str) -> Any:
        if item := item_of(name):
            lists = [[] if each is None else each if isinstance(each, list) else [each] for each in values]
            lengths = np.array([len(each) for each in lists], np.int64)
            items = convert([each for items in lists for each in items], np.repeat(rows, lengths), item)
            bounds, is_null = np.append(0, lengths.cumsum()).astype(np.int32), [each is None for each in values]
            return pa.ListArray.from_arrays(from_numbers(bounds), items, mask=from_numbers(np.array(is_null, bool)))
        try:
            spelled = [
                each if each is None or (isinstance(each, str) and not name.endswith("json")) else spell(each)
                for each in values
            ]
            return declared(from_texts(spelled), name)
        except Misfit as misfit:
            raise Misfit(int(rows[misfit.args[0]]), misfit.args[1]) from None

    def spell(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{spell(key)}:{spell(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(spell, value)) + "]"
        return value if isinstance(value, _Digits) else json.dumps(value, ensure_ascii=False)

    values = [json.loads(text or "null", parse_int=_Digits, parse_float=_Digits) for text in texts.to_pylist()]
    return convert(values, np.arange(len(values)), name)
