"""The columns of a per-node job that no homomorphism computes: attributes, and where a node lies."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import UsageError
from bsp.inputs.places import Held
from bsp.inputs.sources import Source
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_texts
from bsp.trees.each_node.columns import OWN_TYPES, Column
from bsp.trees.each_node.text_types import TEXT_TYPES, as_numbers
from bsp.trees.fold.supply import Supply


class Origin(NamedTuple):
    """Where a chunk lies."""

    input: int
    first_node: int  # of that input
    trees: int  # that start before the chunk in it, those of the burn-in included


class Layout:
    """`order` has the user's names. Those in `facts` lead to `@NAME`, `tree`, `tree-name` or `file-name`."""

    def __init__(
        self,
        order: Sequence[str],
        facts: Mapping[str, str],
        computed: Sequence[Column],
        sources: Sequence[Source],
        is_delimited: bool,
    ) -> None:
        if clash := OWN_TYPES.keys() & set(order):
            raise UsageError(f"a value cannot be called {clash.pop()!r}, since every row has that column")
        self._facts, self.computed, self._sources = facts, computed, sources
        self.texts = [name for name, fact in facts.items() if fact not in ("tree", "file-name")]
        self._headers = {header: header for name in order for header in self._headers_of(name)}
        for name in facts if is_delimited else ():  # a spreadsheet takes `@` for the start of a formula
            if name.startswith("@") and name[1:] not in (*OWN_TYPES, *self._headers):
                self._headers[name] = name[1:]

    def _headers_of(self, name: str) -> list[str]:
        return [name] if name in self._facts else [column.header for column in self.computed if column.name == name]

    def readers(self, supply: Supply) -> list[Callable[[], Any]]:
        facts = map(self._facts.__getitem__, self.texts)
        return [supply.tree_names if fact == "tree-name" else partial(supply.texts, fact[1:]) for fact in facts]

    def types(self, found: Sequence[int]) -> dict[str, str]:
        """`found` has the type of each of the texts."""
        types = {name: "int64" if fact == "tree" else "large_string" for name, fact in self._facts.items()}
        for name, kind in zip(self.texts, found, strict=True):
            types[name] = TEXT_TYPES[kind] if self._facts[name] != "tree-name" else "large_string"
        types |= {column.header: column.type for column in self.computed}
        return OWN_TYPES | {header: types[name] for name, header in self._headers.items()}

    def row_numbers(self, origin: Origin, numbers: Array) -> Any:
        """A tree that was held in memory keeps its own."""
        place = self._sources[origin.input].place
        is_root = numbers < 0
        return from_numbers(
            place.numbers[np.maximum(numbers - origin.first_node, 0)] if isinstance(place, Held) else numbers, is_root
        )

    def arrays(
        self, origin: Origin, types: Mapping[str, str], names: Any, trees: Array, computed: Sequence[Any]
    ) -> list[Any]:
        """Return the name, and the columns that follow it."""
        names, *texts = names.flatten() if self.texts else [names]
        arrays = dict(zip((column.header for column in self.computed), computed, strict=True))
        for name, each in zip(self.texts, texts, strict=True):
            type = types[self._headers[name]]
            arrays[name] = each if type == "large_string" else as_numbers(each, type)
        for name, fact in self._facts.items():
            if name not in arrays:
                path = from_texts([self._sources[origin.input].path])[0]
                arrays[name] = from_numbers(trees) if fact == "tree" else pa.repeat(path, len(trees))
        return [names, *(arrays[name] for name in self._headers)]
