"""What an expression can do with whole columns. A null gives null, and NaN is null."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import Error
from bsp.native.structs import Array
from bsp.outputs import casts
from bsp.outputs.arrays import from_numbers, from_texts, if_else, numbers_of, scalar
from bsp.outputs.casts import as_mask, null_where
from bsp.trees.columns.column import floats_of
from bsp.trees.columns.text_types import A_NUMBER, as_numbers, without_missing

TEXT, WHOLE, FLOAT = pa.large_string(), pa.int64(), pa.float64()
OVERFLOW = "an integer in an expression is past 64 bits; use float() on what it is made of"
TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
CHECKED = {"add": "add_checked", "subtract": "subtract_checked", "multiply": "multiply_checked"}


def is_text(type: Any) -> bool:
    return bool(pa.types.is_string(type) or pa.types.is_large_string(type))


def is_whole(type: Any) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_boolean(type))


def is_number(type: Any) -> bool:
    return is_whole(type) or bool(pa.types.is_floating(type) or pa.types.is_decimal(type))


def without_nan(x: Any) -> Any:
    return from_numbers(floats_of(x))


def _is_among(texts: Any, words: tuple[str, ...]) -> Any:
    return from_numbers(as_mask(pc.is_in(texts, from_texts(words))))


def number(x: Any, is_strict: bool = True) -> Any:
    """Return integers or floats. Text that is no number, truth or mark of a missing value is an error, or else null."""
    if is_whole(x.type):
        return x.cast(WHOLE)
    if is_number(x.type) or x.type == pa.null():
        return without_nan(x)
    with contextlib.suppress(pa.ArrowInvalid):
        return without_nan(text(x).cast(FLOAT))
    texts = without_missing(pc.ascii_trim_whitespace(text(x)))
    for words, digit in ((TRUE, "1"), (FALSE, "0")):
        texts = if_else(_is_among(texts, words), scalar(digit), texts)
    misfits = as_mask(pc.invert(pc.match_substring_regex(texts, A_NUMBER)))
    if is_strict and misfits.any():
        raise Error(
            f"an expression needs a number, and has the text {texts[int(misfits.argmax())].as_py()[:60]!r}; "
            "leave a missing number empty, or write str(x) to order or join a column as text"
        )
    return without_nan(as_numbers(null_where(misfits, texts), "float64"))


def text(x: Any) -> Any:
    from bsp.outputs.text import as_json

    return as_json(x) if pa.types.is_nested(x.type) else x.cast(TEXT)


def truth(x: Any) -> Any:
    if x.type == pa.bool_() or x.type == pa.null():
        return x.cast(pa.bool_())
    if is_number(x.type):
        return number(x).cast(pa.bool_())
    return null_where(as_mask(x.is_null()), pc.invert(_is_among(text(x), ("", *FALSE))))


def alike(*columns: Any) -> list[Any]:
    """Give some columns the one type that holds them all."""
    types = {each.type for each in columns} - {pa.null()}
    if len(types) <= 1:
        return [each.cast(next(iter(types), pa.null())) for each in columns]
    if all(map(is_number, types)):
        return [each.cast(WHOLE) if all(map(is_whole, types)) else without_nan(each) for each in columns]
    return list(map(text, columns))


def on_floats(*arguments: Any) -> Any:
    """The last is the name of NumPy's function."""
    with np.errstate(all="ignore"):
        return from_numbers(getattr(np, arguments[-1])(*(floats_of(number(each)) for each in arguments[:-1])))


def arithmetic(x: Any, y: Any, name: str) -> Any:
    if name == "add" and is_text(x.type) and is_text(y.type):
        return joined(x, y)
    if not (is_whole(x.type) and is_whole(y.type)) or name in ("divide", "power"):
        return on_floats(x, y, name)
    x, y = x.cast(WHOLE), y.cast(WHOLE)
    if name in CHECKED:
        try:
            return pc.call_function(CHECKED[name], [x, y])
        except pa.ArrowInvalid:
            raise Error(OVERFLOW) from None
    divisors = numbers_of(y, np.int64)
    with np.errstate(all="ignore"):
        values = getattr(np, name)(numbers_of(x, np.int64), divisors)
    return from_numbers(values, as_mask(pc.or_(x.is_null(), y.is_null())) | (divisors == 0))


def compared(x: Any, y: Any, name: str) -> Any:
    """Beside a number, text is read as one; and beside a date or a time, as that."""
    is_equality = name in ("equal", "not_equal")
    if is_text(x.type) == is_text(y.type) or pa.null() in (x.type, y.type):
        left, right = alike(x, y)
        return pa.nulls(len(x), pa.bool_()) if left.type == pa.null() else pc.call_function(name, [left, right])
    other = y if is_text(x.type) else x
    if not is_number(other.type):
        try:
            return pc.call_function(name, [each.cast(other.type) for each in (x, y)])
        except pa.ArrowException as error:
            raise Error(f"an expression compares {other.type} with other text: {error}") from None
    if is_equality and is_whole(other.type):  # which keeps every digit of an id
        is_same = pc.or_kleene(pc.equal(text(x), text(y)), _are_equal_floats(x, y))
        return is_same if name == "equal" else pc.invert(is_same)
    found = pc.call_function(name, [without_nan(number(each, not is_equality)) for each in (x, y)])
    return null_where(as_mask(pc.or_(x.is_null(), y.is_null())), found.fill_null(scalar(name == "not_equal")))


def _are_equal_floats(x: Any, y: Any) -> Any:
    left, right = (floats_of(number(each, False)) for each in (x, y))
    return from_numbers((left == right) & (abs(left) < 2**53))


def among(x: Any, values: tuple[Any, ...]) -> Any:
    texts = [each for each in values if isinstance(each, str)]
    numbers = [each for each in values if each is not None and not isinstance(each, str)]
    found = pc.is_in(text(x), from_texts(texts))
    if numbers:
        own, others = alike(number(x, False), from_numbers(np.array(numbers)))
        found = pc.or_(found, pc.is_in(own, others))
    return pc.or_(found, x.is_null()) if None in values else null_where(as_mask(x.is_null()), found)


def chosen(condition: Any, x: Any, y: Any) -> Any:
    return if_else(truth(condition).fill_null(scalar(False)), *alike(x, y))


def logic(x: Any, y: Any, name: str) -> Any:
    """Beside a condition, null is unknown. Between other values, Python's `x or y` is one of the two."""
    if x.type == pa.bool_() or (y.type == pa.bool_() and name == "and"):
        return pc.call_function(f"{name}_kleene", [truth(x), truth(y)])
    if y.type == pa.bool_():
        return pc.or_kleene(truth(x), y)
    return chosen(x, x, y) if name == "or" else chosen(x, y, x)


def negation(x: Any) -> Any:
    return pc.invert(truth(x))


def is_null(x: Any) -> Any:
    return x.is_null()


def coalesce(*columns: Any) -> Any:
    return pc.coalesce(*alike(*columns))


def extreme(*arguments: Any) -> Any:
    """The last is `min` or `max`. Nulls are left out."""
    columns = arguments[:-1]
    columns = columns if all(not is_number(each.type) for each in columns) else tuple(map(number, columns))
    return pc.call_function(f"{arguments[-1]}_element_wise", alike(*columns))


def absolute(x: Any) -> Any:
    return pc.abs_checked(number(x))


def whole(x: Any, name: str) -> Any:
    """Round by one of NumPy's functions."""
    if is_text(x.type) and not (found := casts.fitted(without_missing(text(x)), "int64"))[1].any():
        return found[0]
    if is_whole(x.type):
        return x.cast(WHOLE)
    values = getattr(np, name)(floats_of(number(x)))
    if (abs(values) >= 2.0**63).any():
        raise Error(OVERFLOW)
    return from_numbers(np.nan_to_num(values).astype(np.int64), np.isnan(values))


def rounded(x: Any, places: int | None = None) -> Any:
    if places is None:
        return whole(x, "rint")
    values = floats_of(number(x))
    with np.errstate(all="ignore"):
        return from_numbers(np.where(np.isfinite(near := np.round(values, places)), near, values))


def real(x: Any) -> Any:
    return without_nan(number(x))


def joined(*columns: Any) -> Any:
    return pc.binary_join_element_wise(*map(text, columns), scalar(""))


def formatted(x: Any, specification: str) -> Any:
    try:
        return from_texts([None if each is None else format(each, specification) for each in x.to_pylist()])
    except (ValueError, TypeError) as error:
        raise Error(f"an expression cannot format its value as {specification!r}: {error}") from None


def on_text(x: Any, name: str, *options: Any) -> Any:
    """Call one of Arrow's functions of a text."""
    found = getattr(pc, name)(text(x), *options)
    return found.cast(WHOLE) if pa.types.is_integer(found.type) else found


def stripped(x: Any, letters: str | None = None) -> Any:
    return pc.utf8_trim_whitespace(text(x)) if letters is None else pc.utf8_trim(text(x), letters)


def holds(x: Any, y: Any) -> Any:
    """Tell whether the second text lies within the first."""
    pairs = zip(text(x).to_pylist(), text(y).to_pylist(), strict=True)
    found = np.array([-1 if None in pair else pair[1] in pair[0] for pair in pairs], np.int8)
    return from_numbers(found > 0, found < 0)


def piece(x: Any, separator: str | None, index: int) -> Any:
    """Return `x.split(separator)[index]`, or null where there are too few."""
    texts = text(x).fill_null(scalar(""))
    lists = pc.utf8_split_whitespace(stripped(texts)) if separator is None else pc.split_pattern(texts, separator)
    bounds = numbers_of(lists.offsets, np.int32) if len(x) else np.zeros(1, np.int32)
    places: Array = (bounds[:-1] if index >= 0 else bounds[1:]) + index
    return lists.values.take(
        from_numbers(places, (places < bounds[:-1]) | (places >= bounds[1:]) | as_mask(x.is_null()))
    )


#: By name: a function, the least and the most columns that it takes, its own settings, and the types of the constants
#: that the user may give after those.
Signature = tuple[Callable[..., Any], int, int, tuple[Any, ...], tuple[tuple[type, ...], ...]]
ANY = 1000
OF_FLOATS = ("sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan")
FUNCTIONS: dict[str, Signature] = {
    **{name: (on_floats, 1, 1, (name,), ((),)) for name in OF_FLOATS},
    **{name: (whole, 1, 1, (own,), ((),)) for name, own in {"int": "trunc", "floor": "floor", "ceil": "ceil"}.items()},
    **{name: (extreme, 2, ANY, (name,), ((),)) for name in ("min", "max")},
    "abs": (absolute, 1, 1, (), ((),)),
    "round": (rounded, 1, 1, (), ((), (int,))),
    "float": (real, 1, 1, (), ((),)),
    "bool": (truth, 1, 1, (), ((),)),
    "str": (text, 1, 1, (), ((),)),
    "coalesce": (coalesce, 2, ANY, (), ((),)),
    "len": (on_text, 1, 1, ("utf8_length",), ((),)),
    "lower": (on_text, 1, 1, ("utf8_lower",), ((),)),
    "upper": (on_text, 1, 1, ("utf8_upper",), ((),)),
    "strip": (stripped, 1, 1, (), ((), (str,))),
    "startswith": (on_text, 1, 1, ("starts_with",), ((str,),)),
    "endswith": (on_text, 1, 1, ("ends_with",), ((str,),)),
    "replace": (on_text, 1, 1, ("replace_substring",), ((str, str),)),
    "matches": (on_text, 1, 1, ("match_substring_regex",), ((str,),)),
    "sub": (on_text, 1, 1, ("replace_substring_regex",), ((str, str),)),
}
