"""JSON values as a filter sees them: one for each context, or nothing."""

import json
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from bsp.errors import Error
from bsp.native.structs import Array
from bsp.queries.engine import texts
from bsp.queries.engine.texts import Texts

NOTHING, NUMBER, STRING, NULL, ARRAY, OBJECT = b'\x000"n[{'
KIND_OF_BYTE = np.array([NUMBER if chr(byte) in "-0123456789NI" else byte for byte in range(255)] + [NOTHING], np.uint8)


def _parsed(text: str) -> Any:
    """Python has `True == 1`, so numbers are wrapped."""
    try:
        return json.loads(text, parse_int=lambda word: (Decimal(word),), parse_float=lambda word: (float(word),))
    except RecursionError:
        raise Error("two values are nested too deeply to be compared") from None


class Values:
    """A value's kind follows from its first byte, which is -1 where there is none."""

    def __init__(self, first_bytes: Array, written: Texts) -> None:
        self.kinds, self.written = KIND_OF_BYTE[first_bytes], written

    @classmethod
    def repeating(cls, literal: str, count: int) -> "Values":
        values, value = (
            cls(np.full(count, ord(literal[0])), Texts.repeating(literal, count)),
            json.loads(literal, parse_int=float),
        )
        values.numbers = np.full(count, value if isinstance(value, float) else np.nan)
        values.strings = Texts.repeating(value if isinstance(value, str) else "", count)
        return values

    @classmethod
    def of_numbers(cls, numbers: Array) -> "Values":
        values = cls(np.where(np.isnan(numbers), -1, NUMBER), Texts.repeating("", len(numbers)))
        values.numbers = numbers
        return values

    @cached_property
    def numbers(self) -> Array:
        self.written.is_json = True
        return self.written.numbers()[0]

    @cached_property
    def strings(self) -> Texts:
        """A container has none, since those that lie in one another would each be copied."""
        data, begins, ends = self.written.spans
        return Texts.at(data, begins, np.where(self.kinds | 32 == OBJECT, begins, ends)).transformed(texts.UNQUOTE)

    @property
    def has_text(self) -> Array:
        return ~np.isin(self.kinds, (NOTHING, NULL, ARRAY, OBJECT))

    def lengths(self) -> Array:
        lengths = np.where(self.kinds == STRING, self.strings.lengths(), np.nan)
        rows = np.flatnonzero(self.kinds | 32 == OBJECT)
        lengths[rows] = self.written[rows].member_counts()
        return lengths

    def _order_of_numbers(self, others: "Values") -> Array:
        one, other = self.numbers, others.numbers
        orders = np.where(one == other, 0.0, one - other)
        if len(ties := np.flatnonzero((orders == 0) & (abs(one) >= 2.0**53))):
            orders[ties] = self.written[ties].compared(texts.ORDER_OF_INTEGERS, others.written[ties])
        return orders

    def orders(self, others: "Values") -> Array:
        """Return numbers that compare with 0 as these do with the others: NaN if they differ and have no order."""
        kinds = np.where(self.kinds == others.kinds, self.kinds, 255)
        orders = np.where(kinds == 255, np.nan, 0.0)
        if (is_number := kinds == NUMBER).any():
            orders = np.where(is_number, self._order_of_numbers(others), orders)
        if (is_string := kinds == STRING).any():
            orders = np.where(is_string, self.strings.compared(texts.ORDER, others.strings), orders)
        if len(rows := np.flatnonzero(kinds | 32 == OBJECT)):
            for row in rows[self.written[rows].compared(texts.ORDER, others.written[rows]) != 0].tolist():
                orders[row] = 0 if _parsed(self.written.string(row)) == _parsed(others.written.string(row)) else np.nan
        return orders
