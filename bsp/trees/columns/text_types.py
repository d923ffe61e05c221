"""An attribute's column holds numbers only if no digit is lost, and no two spellings become one value."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.outputs.arrays import from_numbers, from_texts, joined_strings, numbers_of
from bsp.outputs.casts import as_mask, null_where

TEXT_TYPES = ("int64", "float64", "large_string")  # each holds what those before it do
NO_VALUES, WHOLES, DECIMALS, TEXTS = range(-1, 3)
WHOLE, DECIMAL = r"^[-+]?(0|[1-9][0-9]{0,14})$", r"^[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$"
A_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)$"
# Also as a spreadsheet shows one: with a currency, marks between thousands, or a unit.
LIKE_A_NUMBER = r"^[-+<>\p{Sc} ]*([0-9]+([,.'\p{Zs}][0-9]{3})*([.,][0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
LIKE_A_NUMBER += r"(\p{Zs}?[%\p{Sc}]|\p{Zs}\pL{1,3})?$"
LIKE_A_DATE = r"^[0-9]{4}-[01X][0-9X]($|-)"
# As text, these are not in the order of time: 31/01/2024, 2024/1/31, 31 Jan 2024 and Jan 31, 2024.
ODD_DATE = (
    r"^(\d\d?/\d\d?/\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}/(\d/\d\d?|\d\d/\d)"
    r"|(?i)(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ](\d\d?, )?\d\d(\d\d)?)($| \d)"
)
NOT_AVAILABLE = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N")  # missing, among numbers or booleans
NO_NUMBER = ("", "?", "-", ".", "None", "na", "n.a.")  # missing where a number is needed, though they may be states
PLAIN_WHOLE = r"^(0|-?[1-9][0-9]{0,14})$"
PLAIN = PLAIN_WHOLE + r"|^-?(0|[1-9][0-9]{0,4})\.[0-9]{0,9}[1-9]$"  # no two of these are one float
OVER_17_DIGITS = r"^[-+0.]*[1-9](\.?[0-9]){16}[0-9.]*[1-9]"
NOT_ZERO = r"^[-+0.]*[1-9]"


class Fit(NamedTuple):
    """What some texts can be read as."""

    type: int = NO_VALUES  # by place in TEXT_TYPES
    may_clash: bool = False  # whether they must still be searched for two spellings of one value

    def joined(self, other: "Fit") -> "Fit":
        return Fit(max(self.type, other.type), self.may_clash or other.may_clash)


def as_numbers(texts: Any, type: str) -> Any:
    import pyarrow.compute as pc

    return pc.utf8_ltrim(texts, "+").cast(type)


def _floats(texts: Any) -> Any:
    return numbers_of(as_numbers(texts, "float64"), np.float64) + 0.0  # which makes one value of 0 and -0


def fit_of(texts: Any) -> Fit:
    import pyarrow.compute as pc

    def count(pattern: str, among: Any) -> int:
        return int(pc.match_substring_regex(among, pattern).true_count)

    if not len(texts := texts.drop_null()):
        return Fit()
    for type, pattern in ((WHOLES, PLAIN_WHOLE), (DECIMALS, PLAIN)):
        if count(pattern, texts) == len(texts):
            return Fit(type)
    if count(DECIMAL, texts) < len(texts) or count(OVER_17_DIGITS, texts):
        return Fit(TEXTS)
    sizes = abs(_floats(texts))
    if count(NOT_ZERO, texts.filter(from_numbers((sizes < np.finfo(float).tiny) | np.isinf(sizes)))):
        return Fit(TEXTS)
    return Fit(WHOLES if count(WHOLE, texts) == len(texts) else DECIMALS, True)


def without_missing(texts: Any) -> Any:
    import pyarrow.compute as pc

    return null_where(as_mask(pc.is_in(texts, from_texts(NOT_AVAILABLE + NO_NUMBER))), texts)


class Spelling(NamedTuple):
    """What some texts are where numbers are needed, even if several become one value."""

    has_numbers: bool = False
    has_dates: bool = False  # beside which a number is a year
    are_whole: bool = True
    odd_date: str = ""  # the first

    def joined(self, other: "Spelling") -> "Spelling":
        has_numbers, has_dates = self.has_numbers or other.has_numbers, self.has_dates or other.has_dates
        return Spelling(has_numbers, has_dates, self.are_whole and other.are_whole, self.odd_date or other.odd_date)

    @classmethod
    def of(cls, texts: Any) -> "Spelling":
        import pyarrow.compute as pc

        numbers, dates, odd = (pc.match_substring_regex(texts, each) for each in (LIKE_A_NUMBER, LIKE_A_DATE, ODD_DATE))
        found = cls(numbers.true_count > 0, dates.true_count > 0, True, "".join(texts.filter(odd)[:1].to_pylist()))
        try:
            as_numbers(without_missing(texts), "int64")
        except pa.ArrowInvalid:
            return found._replace(are_whole=False)
        return found


def _usual(texts: Any) -> Any:
    """Spell each number in the one way that Arrow does."""
    return from_numbers(_floats(texts)).cast(pa.large_string())


def unusual_among(columns: Iterable[Any]) -> Any:
    """Of two spellings of one value, at least one is among these."""
    import pyarrow.compute as pc

    present = (column.drop_null() for column in columns)
    return joined_strings([texts.filter(pc.not_equal(texts, _usual(texts))).unique() for texts in present]).unique()


def rivals_of(unusual: list[Any]) -> Any:
    """Return the usual spellings of the same values, or None if two of these are one value already."""
    rivals = _usual(joined_strings(unusual).unique())
    return rivals if len(rivals.unique()) == len(rivals) else None


def has_any(columns: Iterable[Any], spellings: Any) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.is_in(pa.chunked_array(columns, pa.large_string()), spellings)).as_py())
