"""What can be read of the nodes in a block of events."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.formats.events import CLOSE, OPEN
from bsp.formats.newick.comments import Marks, read_marks
from bsp.formats.reader import Reader
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings
from bsp.outputs.casts import as_mask
from bsp.text.numbers import SCRATCH
from bsp.trees.fold.node_table import NO_ROW
from bsp.trees.fold.supply import Supply


class Block:
    """Each fact has a value for every event that carries a node's label: its open, or in Newick its close."""

    def __init__(self, reader: Reader, supply: Supply, value_attribute: str | None) -> None:
        self.reader, self.supply, self.events, self._value_attribute = reader, supply, reader.events, value_attribute
        self.kinds = self.events.kind[: self.events.count]
        self.indices = np.flatnonzero(self.kinds != (OPEN if reader.format.labels_at_close else CLOSE))

    @cached_property
    def _taken(self) -> Any:
        return from_numbers(self.indices)

    def _marks(self, supports: Array) -> Array:
        has_length = np.empty(len(self.indices), np.uint8)
        marks = Marks(
            indices=self.indices, has_length=has_length, supports=supports, digits=np.empty(SCRATCH, np.uint8)
        )
        kernel(read_marks)(self.events, marks)
        return has_length != 0

    def name(self) -> Any:
        if not type(self.reader.format).spell:
            return pa.nulls(len(self.indices), pa.large_string())
        events, spellings = self.events, self.reader.spell_names()
        is_named = events.name_end[: events.count] > events.name_begin[: events.count]
        return from_strings(spellings.bounds[: events.count + 1], spellings.text, is_named).take(self._taken)

    def attribute(self, name: str) -> Any:
        return self.supply.texts(name).take(self._taken)

    def value(self) -> Any:
        format = self.reader.format
        if self._value_attribute and (format.has_attributes or self.supply.cursor.attributes.has_table):
            is_missing = as_mask(self.attribute(self._value_attribute).is_null())
        elif format.labels_at_close:
            is_missing = ~self._marks(np.empty(0))
        else:
            is_missing = np.full(len(self.indices), format.has_attributes)
        return from_numbers(self.events.value[self.indices], is_missing)

    def bracketed_support(self) -> Any:
        supports = np.full(len(self.indices), np.nan)
        if self.reader.format.labels_at_close:
            self._marks(supports)
        return from_numbers(supports)

    def marked(self) -> Any:
        return from_numbers(self.supply.cursor.tips.rows[self.indices] != NO_ROW)

    def tree_name(self) -> Any:
        return self.supply.tree_names().take(self._taken)


#: By a fact's name. `@NAME` is an attribute's text, and `label NAME` the labels of an algebra.
READERS: dict[str, Callable[[Block], Any]] = {
    "name": Block.name,
    "value": Block.value,
    "bracketed support": Block.bracketed_support,
    "marked": Block.marked,
    "tree-name": Block.tree_name,
}
