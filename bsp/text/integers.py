"""Integers past 2**53, as a float64 and the remainder that it lacks."""

import math
from typing import Any

import numpy as np

from bsp.native.primitives import bits_of_float, inline
from bsp.native.structs import Array
from bsp.text.numbers import MINUS, ZERO, is_digit

# In place of a remainder: an integer lost digits on the way, or the number is no integer. The lesser prevails.
ROUNDED, FRACTIONAL = -(2**63), 1 - 2**63
EXACT_LIMIT, REACH = 2.0**53, 2.0**112  # past the second, a remainder might not fit
ROUNDING = "an integer past 2**53 was rounded to the nearest float64"


def _remainder(data: Array, begin: int, end: int, number: float) -> int:
    """The difference is small, so both sides may wrap."""
    if abs(number) >= REACH:
        return ROUNDED
    written, bits = 0, bits_of_float(abs(number))
    for at in range(begin, end):
        written = 10 * written + data[at] - ZERO
    difference = written - ((bits & (1 << 52) - 1 | 1 << 52) << (bits >> 52) - 1075)
    return difference if number > 0 else -difference


@inline
def remainder_of(data: Array, begin: int, end: int, number: float) -> int:
    """Return what `number`, read from `data[begin:end]`, lacks."""
    if number != np.floor(number):
        return FRACTIONAL
    begin += data[begin] == MINUS
    for at in range(begin, end):
        if not is_digit(data[at]):
            return FRACTIONAL
    return 0 if abs(number) < EXACT_LIMIT else _remainder(data, begin, end, number)


@inline
def _lost(number: float, remainder: int) -> int:
    """Return the mark of a number that joins a fraction."""
    return remainder if remainder <= FRACTIONAL else ROUNDED if remainder or abs(number) > EXACT_LIMIT else FRACTIONAL


def _add_large(one: float, one_lacks: int, other: float, other_lacks: int) -> tuple[float, int]:
    total = one + other
    if abs(total) >= REACH:
        return total, ROUNDED
    taken = total - one
    lacks = one_lacks + other_lacks + int(one - (total - taken) + (other - taken))  # Knuth's two-sum
    nearest = total + lacks
    return nearest, lacks - int(nearest - total)


@inline
def add(one: float, one_lacks: int, other: float, other_lacks: int) -> tuple[float, int]:
    if min(one_lacks, other_lacks) <= FRACTIONAL:
        return one + other, min(_lost(one, one_lacks), _lost(other, other_lacks))
    if abs(one + other) < EXACT_LIMIT and not one_lacks | other_lacks:
        return one + other, 0
    return _add_large(one, one_lacks, other, other_lacks)


def extreme(one: float, one_lacks: int, other: float, other_lacks: int, is_least: bool) -> tuple[float, int]:
    """NaN prevails, and an integer beats a fraction that equals it."""
    if one == other:
        mine, theirs = one_lacks * (one_lacks > FRACTIONAL), other_lacks * (other_lacks > FRACTIONAL)
        takes = other_lacks > one_lacks if mine == theirs else (theirs < mine) == is_least
    else:
        takes = math.isnan(other) or (other < one if is_least else other > one)
    return (other, other_lacks) if takes else (one, one_lacks)


def is_rounded(numbers: Array, remainders: Array) -> Any:
    """Tell which floats stand for an integer whose digits they may not show."""
    is_large = (remainders != 0) | (np.abs(numbers) > EXACT_LIMIT)
    return ~np.isnan(numbers) & (remainders != FRACTIONAL) & is_large
