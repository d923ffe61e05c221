"""The functions and operators of both languages, each on a vector of values at once.

Numbers and booleans are NumPy arrays, strings are `Texts`, and JSON values are `Values`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bsp.errors import Error
from bsp.native.structs import Array
from bsp.queries.engine import texts
from bsp.queries.engine.json_values import STRING, Values
from bsp.queries.engine.texts import Texts
from bsp.queries.language.form import COMPARISONS, QueryError
from bsp.queries.language.patterns import as_rewrites, from_i_regexp, with_flags

FAR = 2.0**53  # characters


def _compared(comparison: str, one: Any, other: Any) -> Array:
    if isinstance(one, Texts):
        one, other = one.compared(texts.ORDER, other), 0
    elif isinstance(one, Values):
        one, other = one.orders(other), 0
    return COMPARISONS[comparison](one, other)


def _spelled(number: float) -> str:
    if math.isfinite(number):
        return np.format_float_positional(number + 0.0, trim="-")
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _string(values: Array) -> Texts:
    if values.dtype == bool:
        return Texts.parted("false\0true\0")[values.astype(np.int64)]
    distinct, inverse = np.unique(values, return_inverse=True)
    is_whole = (abs(distinct) < FAR).all() and (distinct % 1 == 0).all()
    words = map(str, distinct.astype(np.int64).tolist()) if is_whole else map(_spelled, distinct.tolist())
    return Texts.parted("\0".join([*words, ""]))[inverse]


def _round(numbers: Array) -> Array:
    """Halves go up, and the sign of a zero is kept."""
    below = np.floor(numbers)
    return np.copysign(below + (numbers - below >= 0.5), numbers)


def _substring(strings: Texts, start: Array, length: Array | None = None) -> Texts:
    first = _round(start)
    past = np.full(len(first), np.inf) if length is None else first + _round(length)
    skipped = (np.where(first < past, np.clip(place - 1, 0, FAR), 0) for place in (first, past))
    return Texts.at(strings.data, *(strings.measured(texts.SKIP, each) for each in skipped))


def _before(strings: Texts, marks: Texts) -> Texts:
    return Texts.at(strings.data, strings.begins, np.maximum(strings.compared(texts.FIND, marks), strings.begins))


def _after(strings: Texts, marks: Texts) -> Texts:
    found = strings.compared(texts.FIND, marks)
    return Texts.at(strings.data, np.where(found < 0, strings.ends, found + marks.ends - marks.begins), strings.ends)


def _concat(*parts: Texts) -> Texts:
    count, places = len(parts[0]), np.arange(len(parts) * len(parts[0]))
    by_row = Texts.chained(parts)[places.reshape(len(parts), count).T.ravel()]
    return Texts.of_bounds(*by_row.joined(places // len(parts), count))


def _is_constant(strings: Texts) -> bool:
    return bool((strings.begins == strings.begins[0]).all() and (strings.ends == strings.ends[0]).all())


def _by_settings(function: Callable[..., Any], strings: Texts, *settings: Texts) -> Any:
    """Call a function of many strings and a few plain ones, once for each value that those have."""
    if all(map(_is_constant, settings)):
        return function(strings, *(setting.string(0) for setting in settings))
    groups: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(strings)):
        groups.setdefault(tuple(setting.string(row) for setting in settings), []).append(row)
    parts = [function(strings[np.array(rows)], *values) for values, rows in groups.items()]
    whole = Texts.chained(parts) if isinstance(parts[0], Texts) else np.concatenate(parts)
    return whole[np.argsort(np.concatenate(list(groups.values())))]


def _translate(strings: Texts, old: str, new: str) -> Texts:
    table = {ord(letter): new[place : place + 1] or None for place, letter in reversed(list(enumerate(old)))}
    return strings.mapped(lambda text: text.translate(table))


def _by_re2(function: str, strings: Texts, pattern: str, *more: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import from_strings

    try:
        return getattr(pc, function)(from_strings(*strings.joined()), pattern, *more)
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise QueryError(f"RE2 cannot read the pattern {pattern!r}: {error}") from None


def _matches(strings: Texts, pattern: str, flags: str = "") -> Array:
    bits = _by_re2("match_substring_regex", strings, with_flags(pattern, flags)).buffers()[1]
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=len(strings), bitorder="little").view(bool)


def _rewritten(strings: Texts, pattern: str, rewrite: str) -> Any:
    return _by_re2("replace_substring_regex", strings, pattern, rewrite)


def _interleaved(*versions: str) -> str:
    """Join what each version has for a match, which lies between two NULs."""
    pieces = zip(*(version.split("\0") for version in versions), strict=True)
    return "".join("".join(piece) if place % 2 else piece[0] for place, piece in enumerate(pieces))


def _replace(strings: Texts, pattern: str, replacement: str, flags: str = "") -> Texts:
    from bsp.outputs.arrays import from_texts

    if _matches(Texts.repeating("", 1), pattern, flags)[0]:
        raise QueryError(f"replace() cannot take the pattern {pattern!r}, which matches the empty string")
    rewrites = as_rewrites(with_flags(pattern, flags), replacement)
    if len(rewrites) == 1:
        replaced = _rewritten(strings, *rewrites[0])
    else:
        versions = (_rewritten(strings, each, f"\0{rewrite}\0").to_pylist() for each, rewrite in rewrites)
        replaced = from_texts(list(map(_interleaved, *versions)))
    _, bounds, text = replaced.buffers()
    padded = np.append(np.frombuffer(text or b"", np.uint8), np.zeros(texts.LANES, np.uint8))
    return Texts.of_bounds(np.frombuffer(bounds, np.int64, len(strings) + 1), padded)


def _is_found(form: str, values: Values, patterns: Values) -> Array:
    def by_pattern(strings: Texts, pattern: str) -> Array:
        spelled = from_i_regexp(pattern)
        return np.zeros(len(strings), bool) if spelled is None else _matches(strings, form % spelled)

    return (
        (values.kinds == STRING)
        & (patterns.kinds == STRING)
        & _by_settings(by_pattern, values.strings, patterns.strings)
    )


def of_text(test: Callable[..., Array], subject: Texts | Values, *more: Any) -> Array:
    return subject.has_text & test(subject.strings, *more) if isinstance(subject, Values) else test(subject, *more)


def _slice(positions: Array, sizes: Array, start: Array, stop: Array, step: Array) -> Array:
    """A bound that was left out is NaN."""
    is_backward, index = step[0] < 0, positions - 1
    ends = (sizes - 1, np.full(len(sizes), -1.0)) if is_backward else (np.zeros(len(sizes)), sizes)
    first, past = (
        end if np.isnan(bound[0]) else np.clip(bound + sizes * (bound[0] < 0), -float(is_backward), sizes - is_backward)
        for bound, end in zip((start, stop), ends, strict=True)
    )
    is_within = (past < index) & (index <= first) if is_backward else (first <= index) & (index < past)
    return is_within & ((index - first) % step == 0)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{comparison: partial(_compared, comparison) for comparison in COMPARISONS},
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "div": np.divide, "mod": np.fmod, "negative": np.negative},
    **{"floor": np.floor, "ceiling": np.ceil, "round": _round, "not": np.logical_not},
    "boolean": lambda values: values.begins < values.ends if isinstance(values, Texts) else abs(values) > 0,
    "number": lambda values: values.numbers()[0] if isinstance(values, Texts) else values.astype(np.float64),
    "string": _string,
    "string-length": lambda strings: strings.lengths().astype(np.float64),
    "normalize-space": Texts.collapsed,
    "local-part": lambda strings: strings.transformed(texts.LOCAL_NAME),
    "lower-case": lambda strings: strings.mapped(str.lower),
    "upper-case": lambda strings: strings.mapped(str.upper),
    "compare": lambda one, other: one.compared(texts.ORDER, other).astype(np.float64),
    "contains": lambda one, other: one.compared(texts.FIND, other) >= 0,
    "starts-with": lambda one, other: one.compared(texts.STARTS, other) != 0,
    "ends-with": lambda one, other: one.compared(texts.ENDS, other) != 0,
    "substring": _substring,
    "substring-before": _before,
    "substring-after": _after,
    "concat": _concat,
    "translate": partial(_by_settings, _translate),
    "replace": partial(_by_settings, _replace),
    "matches": partial(of_text, partial(_by_settings, _matches)),
    "match": partial(_is_found, r"\A(?:%s)\z"),
    "search": partial(_is_found, "%s"),
    "length": Values.lengths,
    "as-json": Values.of_numbers,
    "slice": _slice,
}


def applied(function: str, *arguments: Any) -> Any:
    """A pattern that comes from the input can be at fault only now."""
    try:
        with np.errstate(all="ignore"):
            return FUNCTIONS[function](*arguments)
    except QueryError as error:
        raise Error(str(error)) from None
