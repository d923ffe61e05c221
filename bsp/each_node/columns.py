"""The named values of a per-node job, as one homomorphism, one downward step, and columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.each_node.kernels import Downs
from bsp.errors import UsageError
from bsp.native.memory import Array
from bsp.rows.arrays import from_numbers
from bsp.spelling import spell
from homs import Context, Downward, Homomorphism, depth, size
from homs.algebra import itself
from homs.product import both, nested, pair, pair_downward, unnested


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


class Columns:
    def __init__(self, values: Mapping[str, Homomorphism | Downward], counts: Collection[str]) -> None:
        ups = {name: value for name, value in values.items() if isinstance(value, Homomorphism)}
        downs = {name: value for name, value in values.items() if isinstance(value, Downward)}
        up, down = nested([size, *ups.values()], pair), nested([*downs.values()] or [depth], pair_downward)
        self.hom = replace(_carrying(up, down.label), exact=up.exact or down.exact)
        finish_up, finish_down = up.finish or itself, down.finish or itself
        self.downs = Downs(down.step, lambda x, y: (finish_up(x), finish_down(y)))
        self._names, self._counts, self._has_ups = list(values), counts, bool(ups)
        self._order = [None, *ups, *(downs or [None])]
        self._lengths = 1 + len(ups), max(len(downs), 1)

    def _by_name(self, shown: Any) -> dict[Any, Any]:
        parts = (part for half, count in zip(shown, self._lengths, strict=True) for part in unnested(half, count))
        return dict(zip(self._order, parts, strict=True))

    def are_leaves(self, upward: Array) -> Array:
        sizes = upward[:, 0]
        return (np.array([value[0] for value in sizes]) if upward.dtype == object and self._has_ups else sizes) == 1

    def _cells(self, fields: Any) -> list[tuple[str, str, int]]:
        """List each column's value, its name, and its cell. A tuple has a column for each of its numbers."""

        def flat(name: str, field: Any) -> list[tuple[str, int]]:
            if isinstance(field, int):
                return [(name, field)]
            return [cell for key, part in field for cell in flat(f"{name}.{key}", part)]

        def plain(field: Any, count: int) -> Any:
            return field if count == 1 else (field[0][1], plain(field[1][1], count - 1))

        named = self._by_name([plain(half, count) for (_, half), count in zip(fields, self._lengths, strict=True)])
        return [(name, *cell) for name in self._names for cell in flat(name, named[name])]

    def types(self, fields: Any) -> dict[str, str]:
        """Interpreted values may be any objects, so they are written as text, which loses nothing."""
        columns = (
            [(name, name) for name in self._names] if fields is None else [cell[:2] for cell in self._cells(fields)]
        )
        usual = "large_string" if fields is None else "float64"
        types = {"node": "int64", "parent": "int64", "name": "large_string"}
        if clash := types.keys() & set(self._names):
            raise UsageError(f"a value cannot be called {clash.pop()!r}, since every row has that column")
        return types | {column: "int64" if name in self._counts else usual for name, column in columns}

    def arrays(self, shown: Array, fields: Any) -> Sequence[Any]:
        if fields is not None:
            cells = self._cells(fields)
            return [
                from_numbers(shown[:, cell].astype(np.int64 if name in self._counts else float))
                for name, _, cell in cells
            ]
        rows = list(map(self._by_name, shown[:, 0]))
        return [
            from_numbers(np.array([row[name] for row in rows], np.int64))
            if name in self._counts
            else pa.array([spell(row[name]) for row in rows], pa.large_string())
            for name in self._names
        ]
