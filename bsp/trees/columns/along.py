"""Accumulate a column of any type, by way of the few monoids that are compiled."""

from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import Error
from bsp.native.primitives import shift_right, wrapping_multiply
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.native.together import Together
from bsp.outputs.arrays import from_numbers, from_texts, numbers_of
from bsp.outputs.casts import as_mask
from bsp.trees.columns import functions
from bsp.trees.columns.accumulations import Down, Picked, Up
from bsp.trees.columns.column import IS_LEAF, NUMBER, PARENT_NUMBER, Column, Computed, floats_of
from bsp.trees.columns.functions import FLOAT, TEXT, WHOLE, is_number, is_text, is_whole

LIMB = 21  # bits. A float adds up 2**32 such limbs exactly
LOW = (1 << LIMB) - 1
SPACE, UNDERSCORE = b" _"
OFFSET, PRIME, MIXER = 0x4BF29CE484222325, 0x100000001B3, 0x2545F4914F6CDD1D


def accumulated(way: str, monoid: str, labels: Column) -> Column:
    """`way` is up or down."""
    return (Up if way == "up" else Down)(f"{way} {monoid}", labels)


def _integers(x: Any) -> Array:
    """Null is 0."""
    x = x.cast(pa.int32()) if x.type == pa.date32() else x
    return (
        np.where(as_mask(x.is_null()), 0, numbers_of(x.cast(WHOLE), np.int64))
        if x.null_count
        else numbers_of(x.cast(WHOLE), np.int64)
    )


def _as_terms(x: Any) -> Array:
    return floats_of(x, 0)[:, None]


def _of_terms(rows: Array, type: Any) -> Any:
    return from_numbers(rows[:, 0] if type == FLOAT else rows[:, 0].astype(np.int64))


class Limbs(Struct):
    integers: Ints
    rows: Floats


def split_limbs(limbs: Limbs) -> int:
    for row in range(len(limbs.integers)):
        whole, at = limbs.integers[row], 3 * row
        limbs.rows[at], limbs.rows[at + 1], limbs.rows[at + 2] = whole & LOW, whole >> LIMB & LOW, whole >> 2 * LIMB
    return 0


def join_limbs(limbs: Limbs) -> int:
    """Return whether any has wrapped."""
    wraps = 0
    for row in range(len(limbs.integers)):
        low = int(limbs.rows[3 * row])
        middle = int(limbs.rows[3 * row + 1]) + (low >> LIMB)
        high = int(limbs.rows[3 * row + 2]) + (middle >> LIMB)
        limbs.integers[row] = high << 2 * LIMB | (middle & LOW) << LIMB | low & LOW
        wraps |= limbs.integers[row] >> 2 * LIMB != high
    return wraps


def _as_limbs(x: Any) -> Array:
    KERNELS[split_limbs](Limbs(integers=_integers(x), rows=(rows := np.empty((len(x), 3))).ravel()))
    return rows


def _of_limbs(rows: Array, may_wrap: bool) -> Any:
    limbs = Limbs(integers=np.empty(len(rows), np.int64), rows=rows.ravel())
    if KERNELS[join_limbs](limbs) and not may_wrap:
        raise Error(functions.OVERFLOW)
    return from_numbers(limbs.integers)


def raw_total(way: str, x: Column) -> Column:
    """Add up floats, where NaN spreads, or count booleans."""
    type = WHOLE if x.type == pa.bool_() else FLOAT
    return Computed(_of_terms, accumulated(way, "sum", Computed(_as_terms, x, type=None)), settings=(type,), type=type)


def total(way: str, x: Column, may_wrap: bool = False) -> Column:
    if not is_whole(x.type) or x.type == pa.bool_():
        return raw_total(way, x if x.type == pa.bool_() else Computed(functions.real, x))
    limbs = accumulated(way, "whole sum", Computed(_as_limbs, x, type=None))
    return Computed(_of_limbs, limbs, settings=(may_wrap,), type=WHOLE)


def _as_pairs(x: Any, sign: int) -> Array:
    rows = np.zeros((len(x), 2))
    if x.type == FLOAT:
        rows[:, 0] = floats_of(x)
    else:
        values = _integers(x)
        rows[:, 0], rows[:, 1] = np.where(as_mask(x.is_null()), np.nan, values >> 32), values & 0xFFFFFFFF
    return rows if sign > 0 else -rows


def _of_pairs(rows: Array, sign: int, type: Any) -> Any:
    high, low = (rows if sign > 0 else -rows).T
    if type == FLOAT:
        return from_numbers(high)
    values = from_numbers(np.nan_to_num(high).astype(np.int64) << 32 | low.astype(np.int64), np.isnan(high))
    return (values.cast(pa.int32()) if type == pa.date32() else values).cast(type)


def _as_objects(x: Any) -> Array:
    return np.fromiter(x.to_pylist(), object, len(x))[:, None]


def _of_objects(rows: Array) -> Any:
    return from_texts(rows[:, 0].tolist())


def extreme(way: str, x: Column, name: str) -> Column:
    """`name` is min or max."""
    is_moment = pa.types.is_timestamp(x.type) or x.type == pa.date32()
    if not (is_number(x.type) or is_moment):
        texts = Computed(_as_objects, x if is_text(x.type) else Computed(functions.text, x), type=None)
        return Computed(_of_objects, accumulated(way, "last text" if name == "max" else "first text", texts), type=TEXT)
    x, sign = x if is_whole(x.type) or is_moment else Computed(functions.real, x), 1 if name == "max" else -1
    pairs = accumulated(way, "max", Computed(_as_pairs, x, settings=(sign,), type=None))
    return Computed(_of_pairs, pairs, settings=(sign, x.type), type=x.type)


def of_parent(x: Column) -> Column:
    return Picked(x, PARENT_NUMBER)


def _where_present(numbers: Any, x: Any) -> Any:
    return from_numbers(numbers_of(numbers, np.int64), as_mask(x.is_null()))


def inherited(x: Column) -> Column:
    """Of a node's ancestors, the nearest has the greatest number."""
    return Picked(x, extreme("down", Computed(_where_present, NUMBER, x), "max"))


class Hashing(Struct):
    text: Bytes
    bounds: Ints
    hashes: Ints


def hash_names(names: Hashing) -> int:
    """Users keep these, so they must never change. An underscore counts as a space, as it does in NEXUS."""
    for row in range(len(names.hashes)):
        word = OFFSET
        for at in range(names.bounds[row], names.bounds[row + 1]):
            word = wrapping_multiply(word ^ (SPACE if names.text[at] == UNDERSCORE else names.text[at]), PRIME)
        for _ in range(3):
            word = wrapping_multiply(word ^ shift_right(word, 31), MIXER)
        names.hashes[row] = word ^ shift_right(word, 32)
    return 0


KERNELS = Together(split_limbs, join_limbs, hash_names)


def _hashes_of_leaves(names: Any, are_leaves: Any) -> Any:
    hashing = Hashing(text=np.frombuffer(names.buffers()[2] or b"", np.uint8), hashes=np.empty(len(names), np.int64))
    hashing.bounds = np.frombuffer(names.buffers()[1], np.int64)[names.offset :]
    KERNELS[hash_names](hashing)
    return from_numbers(hashing.hashes * as_mask(are_leaves))


def clade_id(names: Column) -> Column:
    return total("up", Computed(_hashes_of_leaves, Computed(functions.text, names), IS_LEAF, type=WHOLE), may_wrap=True)
