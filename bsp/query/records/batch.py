"""A table of whole records, and what a query reads of the nodes that it finds there."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.query.cells import VALUE_LIMIT
from bsp.query.records.expressions import Many
from bsp.query.records.json_values import Values
from bsp.query.records.paths import Navigator
from bsp.query.records.table import BEGIN, HEAD_BEGIN, MARKUP_BEGIN, NAME_BEGIN, NO_NODE, PLACE, URI_BEGIN, Table
from bsp.query.records.texts import Texts, totals_of
from bsp.query.sets import ValueSet
from homs.query.form import Nodes, Paths

FEW_BYTES = 1 << 24  # nested nodes share their text, so their strings can be far more than the table holds
WORDS = {"text": BEGIN, "name": NAME_BEGIN, "uri": URI_BEGIN}


class Batch(Navigator):
    """`located` has the offsets of the selected nodes, if an earlier pass has found them."""

    def __init__(self, table: Table, sharing: int | None, sets: Mapping[str, ValueSet], located: Any = None) -> None:
        super().__init__(table, sharing, sets)
        self.format, self._located = table.guide.automaton.plan.format, located
        self._most_bytes = VALUE_LIMIT if sharing is None else min(FEW_BYTES + sharing * table.size, VALUE_LIMIT)

    @cached_property
    def _text(self) -> tuple[Array, Array]:
        """Return the table's buffers as one, and where each starts."""
        buffers = self._table.text, self._table.leaves, self._table.markup
        bases = np.cumsum([0, buffers[0].size, buffers[1].size])
        if sum(each.size > 0 for each in buffers) < 2:
            return max(buffers, key=lambda each: each.size).items, 0 * bases
        return np.concatenate([*(each.items[: each.size] for each in buffers), np.zeros(LANES, np.uint8)]), bases

    def texts(self, nodes: Array, word: int = BEGIN) -> Texts:
        strings = Texts.of_nodes(*self._text, self._words, nodes, word)
        strings.is_json = self.format == "json"
        if strings.length > self._most_bytes:
            raise OverflowError
        return strings

    def markup(self, nodes: Array) -> Texts:
        """Return two strings for each node, which together are its XML."""
        heads, rests = self.texts(nodes, HEAD_BEGIN), self.texts(nodes, MARKUP_BEGIN)
        begins, ends = np.column_stack([heads.begins, rests.begins]), np.column_stack([heads.ends, rests.ends])
        return Texts.at(heads.data, begins.ravel(), ends.ravel())

    def spaces(self) -> Array:
        """Return a row for each space that JSON's texts leave out, if those are noted: its end and its length."""
        return self._table.spaces.items[: self._table.spaces.size].reshape(-1, 2)

    def open_places(self) -> Array:
        """Return the offsets of some nodes, among which are all that are still open."""
        return self._table.places[: self._table.parent_level + 1]

    def totals(self, kind: str, paths: Paths, contexts: Array) -> tuple[Array, Array]:
        if above := self.from_above(paths, contexts):
            totals, remainders = self.totals(kind, *above[:2])
            return totals[above[2]], remainders[above[2]]
        owners, nodes = self.select(paths, contexts)
        return totals_of(kind, owners, len(contexts), *self.texts(nodes).numbers())

    def joined(self, paths: Paths, contexts: Array, separator: str) -> tuple[Array, Array]:
        owners, nodes = self.select(paths, contexts)
        return self.texts(nodes).joined(owners, len(contexts), separator)

    def read(self, function: str, nodes: Nodes, contexts: Array, *more: Any) -> Any:
        paths = nodes.paths
        match function:
            case "exists":
                return sum((self.counts((path,), contexts) for path in paths), np.zeros_like(contexts)) > 0
            case "count":
                return self.counts(paths, contexts, nodes.repeats).astype(np.float64)
            case "sum":
                return self.totals(function, paths, contexts)[0]
            case "text" | "name" | "uri":
                return self.texts(self.firsts(paths, contexts), WORDS[function])
            case "join":
                return Texts.of_bounds(*self.joined(paths, contexts, *more))
            case "texts" | "numbers":
                owners, found = self.select(paths, contexts)
                return Many(owners, self.texts(found) if function == "texts" else self.texts(found).numbers()[0])
            case "located":
                places = self.word(contexts, PLACE)
                return np.searchsorted(self._located, places) < np.searchsorted(self._located, places, "right")
        found = self.firsts(paths, contexts)
        if function == "value":
            found = np.where(self.counts(paths, contexts, nodes.repeats) == 1, found, NO_NODE)
        return Values(self.first_bytes(found), self.texts(found))
