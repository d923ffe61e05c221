"""The named values of a per-node job, as one homomorphism, one downward step, and columns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import inf
from operator import getitem
from sys import float_info
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.base.answers import EXACT_LIMIT, spell
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers
from bsp.trees.fold.compile import compiled_for
from bsp.trees.fold.downward import Downs
from bsp.trees.fold.folding import INEXACT
from homs import Context, Downward, Homomorphism, depth, size
from homs.algebra import itself
from homs.product import both, nested, pair, pair_downward, unnested

OWN_TYPES = {"node": "int64", "parent": "int64", "name": "large_string"}


def _carrying(hom: Homomorphism, down_label: Callable[..., Any]) -> Homomorphism:
    """Label each node for the way down as well, so that slopes carry both labels."""
    leaf, node, context = hom.leaf, hom.node, hom.context
    if context:
        lift = context.lift
        context = Context(lambda a, before, after: lift(a[0], before, after), context.compose, context.apply)
    return replace(
        hom,
        label=both(hom.label, down_label),
        leaf=lambda a: leaf(a[0]),
        node=lambda a, x: node(a[0], x),
        context=context,
    )


class Column(NamedTuple):
    header: str
    type: str
    name: str  # of the value that it is a part of
    path: tuple[int, ...]  # into that value's tuples
    cell: int | None  # in a compiled row


def _split(column: Column, field: Any) -> Iterator[Column]:
    """A tuple has a column for each of its numbers."""
    if not isinstance(field, list):
        yield column._replace(cell=field)
        return
    for index, (key, part) in enumerate(field):
        yield from _split(column._replace(header=f"{column.header}.{key}", path=(*column.path, index)), part)


def _as_floats(numbers: list[Any], warnings: set[str]) -> Array:
    """Round interpreted numbers, as compiled code would have."""
    if any(EXACT_LIMIT <= abs(number) < inf for number in numbers):
        warnings.add(INEXACT)
        numbers = [inf if x > float_info.max else -inf if x < -float_info.max else x for x in numbers]
    return np.array(numbers, float)


class Columns:
    def __init__(
        self, values: Mapping[str, Homomorphism | Downward], counts: Collection[str], keys: Mapping[str, Sequence[str]]
    ) -> None:
        """`keys` names the items of those values that are arrays of counts."""
        self._keys = keys
        ups = {name: value for name, value in values.items() if isinstance(value, Homomorphism)}
        downs = {name: value for name, value in values.items() if isinstance(value, Downward)}
        up, down = nested([size, *ups.values()], pair), nested([*downs.values()] or [depth], pair_downward)
        self.hom = replace(_carrying(up, down.label), exact=up.exact or down.exact)
        finish_up, finish_down = up.finish or itself, down.finish or itself
        self.downs = Downs(down.step, lambda x, y: (finish_up(x), finish_down(y)))
        self._values, self._counts, self._has_ups = values, counts, bool(ups)
        self._order = [None, *ups, *(downs or [None])]
        self._lengths = 1 + len(ups), max(len(downs), 1)

    def _by_name(self, shown: Any) -> dict[Any, Any]:
        parts = (part for half, count in zip(shown, self._lengths, strict=True) for part in unnested(half, count))
        return dict(zip(self._order, parts, strict=True))

    def are_leaves(self, upward: Array) -> Array:
        sizes = upward[:, 0]
        return (np.array([value[0] for value in sizes]) if upward.dtype == object and self._has_ups else sizes) == 1

    def _fields_by_name(self, fields: Any) -> dict[Any, Any]:
        def plain(field: Any, count: int) -> Any:
            return field if count == 1 else (field[0][1], plain(field[1][1], count - 1))

        return self._by_name([plain(half, count) for (_, half), count in zip(fields, self._lengths, strict=True)])

    def _fields_alone(self, name: str) -> Any:
        """Return how a value is nested when it is compiled by itself, or None if it cannot be."""
        if name in self._counts or len(self._values) == 1:
            return None
        alone = Columns({name: self._values[name]}, (), {})
        fields = compiled_for(alone.hom, alone.downs).shown_fields
        return fields and alone._fields_by_name(fields)[name]

    def lay_out(self, fields: Any) -> list[Column]:
        """A value's columns do not depend on its neighbours. One that cannot be compiled may be any object: text."""
        named = self._fields_by_name(fields) if fields else {name: self._fields_alone(name) for name in self._values}
        columns: list[Column] = []
        for name in self._values:
            kind = "int64" if name in self._counts else "large_string" if named[name] is None else "float64"
            field = named[name]
            if name in self._keys:
                field = [(key, field and field[place][1]) for place, key in enumerate(self._keys[name])]
            columns += _split(Column(name, kind, name, (), None), field)
        return columns

    def arrays(self, shown: Array, layout: Sequence[Column], warnings: set[str]) -> Sequence[Any]:
        if shown.dtype != object:
            return [from_numbers(shown[:, column.cell].astype(column.type)) for column in layout]
        rows = list(map(self._by_name, shown[:, 0]))

        def array(column: Column) -> Any:
            values = [reduce(getitem, column.path, row[column.name]) for row in rows]
            if column.type == "large_string":
                return pa.array(list(map(spell, values)), pa.large_string())
            return from_numbers(np.array(values, np.int64) if column.type == "int64" else _as_floats(values, warnings))

        return list(map(array, layout))
