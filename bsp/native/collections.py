"""What a kernel is given as data: sets and dictionaries of names, and users' arrays. Only their form is compiled in."""

from typing import Any

import numpy as np

from bsp.native.structs import Floats, Int32s, Ints, Struct

NUMBERS = {"bool": (bool, np.bool_), "int": (int, np.integer), "float": (float, int, np.floating, np.integer, np.bool_)}
MULTIPLIER = 0x100000001B3


class Collection(Struct):
    """Name i is the code points `text[bounds[i]:bounds[i + 1]]`. Values that are strings follow the names."""

    text: Int32s
    bounds: Ints
    buckets: Int32s  # a name's number from 1, or 0
    count: int
    numbers: Floats


def _kind_of_numbers(types: set[type]) -> str | None:
    return next((kind for kind, bases in NUMBERS.items() if all(issubclass(each, bases) for each in types)), None)


def form_of_array(value: Any) -> tuple[str, int] | None:
    """Return an array's type of number and how many dimensions it has, or None if it cannot be given as data."""
    is_given = type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biufc"
    return (value.dtype.name, value.ndim) if is_given else None


def form_of(value: Any) -> tuple[Any, ...] | None:
    """Return the kind of a collection's values and their shape, or None if it cannot be given as data."""
    if type(value) not in (set, frozenset, dict) or not all(issubclass(each, str) for each in set(map(type, value))):
        return None
    if type(value) is not dict:
        return ("set",)
    types = set(map(type, value.values()))
    if kind := _kind_of_numbers(types or {float}):
        return (kind,)
    if all(issubclass(each, str) for each in types):
        return ("str",)
    if types == {np.ndarray} and all(each.ndim and each.dtype.kind in "biuf" for each in value.values()):
        shapes = {each.shape for each in value.values()}
        return ("array", *shapes) if len(shapes) == 1 else None
    if types == {tuple} and len(lengths := set(map(len, value.values()))) == 1 and min(lengths):
        return (
            _kind_of_numbers({type(part) for each in value.values() for part in each}) and ("tuple", *lengths)
        ) or None
    return None
