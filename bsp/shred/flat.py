"""Make a table flat: a struct's fields become columns, and each list or map becomes a linked table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, numbers_of

ROW = "#row"


class Flat(NamedTuple):
    address: str  # of its list, or empty
    names: list[str]
    columns: list[Any]


def _leaves(columns: Sequence[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, array in columns:
        if pa.types.is_struct(array.type):
            yield from _leaves(
                list(zip((f"{name}.{field.name}" for field in array.type), array.flatten(), strict=True))
            )
        else:
            yield name, array


def _linked(address: str, array: Any, keys: Mapping[str, Array]) -> Iterator[Flat]:
    bounds = numbers_of(array.offsets, np.int32) if len(array) else np.zeros(1, np.int32)
    items, parents = array.values[bounds[0] : bounds[-1]], np.repeat(np.arange(len(array)), np.diff(bounds))
    positions = np.arange(bounds[0], bounds[-1], dtype=np.int64) - bounds[parents] + 1
    keys, own = {name: key[parents] for name, key in keys.items()}, f"#{address}"
    while own in keys:
        own += "_"
    is_struct = pa.types.is_struct(items.type)
    columns = list(zip((field.name for field in items.type), items.flatten(), strict=True)) if is_struct else []
    return _tables(address, columns or [("value", items)], {**keys, own: positions})


def _tables(address: str, columns: Sequence[tuple[str, Any]], keys: Mapping[str, Array]) -> Iterator[Flat]:
    leaves = list(_leaves(columns))
    plain = [(name, array) for name, array in leaves if not pa.types.is_nested(array.type)]
    yield Flat(
        address,
        [*keys, *(name for name, _ in plain)],
        [*map(from_numbers, keys.values()), *(each for _, each in plain)],
    )
    for name, array in leaves:
        if pa.types.is_nested(array.type):
            yield from _linked(f"{address}.{name}" if address else name, array, keys)


def flattened(names: Sequence[str], columns: Sequence[Any], rows_before: int) -> list[Flat]:
    """The same types give the same tables. A row has the keys of the row that it came from, and its own position."""
    rows = np.arange(1, len(columns[0]) + 1) + rows_before
    return list(_tables("", list(zip(names, columns, strict=True)), {ROW: rows}))


def numbered(names: Sequence[str], ignores_case: bool) -> list[str]:
    """Tell apart the names that flattening has made alike, as it does `a.b` and the field `b` of `a`."""
    found, taken = [], set[str]()
    for name in names:
        new, number = name, 1
        while (key := new.lower() if ignores_case else new) in taken:
            new = f"{name}_{(number := number + 1)}"
        taken.add(key)
        found.append(new)
    return found
