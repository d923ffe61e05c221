"""What can be read of the nodes in a block of events."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.formats.events import CLOSE, OPEN
from bsp.formats.newick.comments import Copies, Marks, copy_comments, read_marks
from bsp.formats.newick.labels import DOUBLE_QUOTE, QUOTE
from bsp.formats.newick.nodes import NewickScanner
from bsp.formats.reader import Reader
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings
from bsp.outputs.casts import as_mask
from bsp.text.lists import ByteList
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
        if self.reader.format.labels_at_close:  # the other events have no text
            bounds = np.append(spellings.bounds[self.indices], size := spellings.bounds[events.count])
            return from_strings(bounds, spellings.text[:size].copy(), is_named[self.indices])
        return from_strings(spellings.bounds[: events.count + 1], spellings.text, is_named).take(self._taken)

    def attribute(self, name: str) -> Any:
        format, events = self.reader.format, self.events
        if format.labels_at_close and not (format.has_headings or self.supply.cursor.attributes.has_table):
            text = events.window[events.start : events.end[events.count - 1] if events.count else 0]
            if not (text == ord("[")).any():  # an expression asks for an attribute wherever a built-in has its name
                return pa.nulls(len(self.indices), pa.large_string())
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

    @property
    def _is_written_as_newick(self) -> bool:
        """A table may have been staged as Newick, but its quotes and comments are not the user's."""
        return bool(self.reader.format.labels_at_close and not self.reader.opened.source.table)

    def quoted(self) -> Any:
        if not self._is_written_as_newick:
            return pa.nulls(len(self.indices), pa.bool_())
        if len(translated := self.reader.spell_names().quoted):
            return from_numbers(translated[self.indices] != 0)
        firsts = self.events.window.take(self.events.name_begin.take(self.indices))
        return from_numbers((firsts == QUOTE) | (firsts == DOUBLE_QUOTE))

    @cached_property
    def comments(self) -> list[Any]:
        """Those before the colon, and those after it."""
        copies = Copies(indices=self.indices, early=ByteList(), late=ByteList())
        copies.early_bounds, copies.late_bounds = np.zeros((2, len(self.indices) + 1), np.int64)
        if self._is_written_as_newick:
            kernel(copy_comments)(self.events, copies)
        return [
            from_strings(bounds, text.items, bounds[:-1] < bounds[1:]) if text.size else pa.nulls(len(self.indices))
            for bounds, text in ((copies.early_bounds, copies.early), (copies.late_bounds, copies.late))
        ]

    def marked(self) -> Any:
        return from_numbers(self.supply.cursor.tips.rows[self.indices] != NO_ROW)

    def tree_name(self) -> Any:
        return self.supply.tree_names().take(self._taken)


def rootings_of(reader: Reader) -> Callable[[], bytes]:
    """Note each tree's `[&R]` or `[&U]` from now on. A cut may lie between that and the tree's first event."""
    if not isinstance(scanner := reader.scanner, NewickScanner):
        return bytes
    scanner.keeps_rootings = 1
    return scanner.rootings.slice


#: By a fact's name. `@NAME` is an attribute's text, and `label NAME` the labels of an algebra.
READERS: dict[str, Callable[[Block], Any]] = {
    "name": Block.name,
    "value": Block.value,
    "bracketed support": Block.bracketed_support,
    "quoted": Block.quoted,
    "comments before the colon": lambda block: block.comments[0],
    "comments after the colon": lambda block: block.comments[1],
    "marked": Block.marked,
    "tree-name": Block.tree_name,
}
