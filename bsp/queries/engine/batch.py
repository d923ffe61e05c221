"""A table of whole records, and what a query reads of the nodes that it finds there."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bsp.formats.sets import ValueSet
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.queries.cells import VALUE_LIMIT
from bsp.queries.engine.expressions import Many
from bsp.queries.engine.json_values import Values
from bsp.queries.engine.paths import Navigator
from bsp.queries.engine.table import BEGIN, HEAD_BEGIN, MARKUP_BEGIN, NAME_BEGIN, NO_NODE, PLACE, URI_BEGIN, Table
from bsp.queries.engine.texts import Texts, totals_of
from bsp.queries.language.form import Nodes, Paths

WORDS = {"text": BEGIN, "name": NAME_BEGIN, "uri": URI_BEGIN}


class Batch(Navigator):
    def __init__(self, table: Table, sets: Mapping[str, ValueSet]) -> None:
        super().__init__(table, sets)
        self.format = table.guide.automaton.plan.format

    @cached_property
    def _text(self) -> tuple[Array, Array]:
        """Return the table's buffers as one, and where each starts."""
        buffers = self.table.text, self.table.leaves, self.table.markup
        bases = np.cumsum([0, buffers[0].size, buffers[1].size])
        if sum(each.size > 0 for each in buffers) < 2:
            return max(buffers, key=lambda each: each.size).items, 0 * bases
        return np.concatenate([*(each.items[: each.size] for each in buffers), np.zeros(LANES, np.uint8)]), bases

    def texts(self, nodes: Array, word: int = BEGIN) -> Texts:
        strings = Texts.of_nodes(*self._text, self._words, nodes, word)
        strings.is_json = self.format == "json"
        if strings.length > VALUE_LIMIT:
            raise OverflowError
        return strings

    def markup(self, nodes: Array) -> Texts:
        """Return two strings for each node, which together are its XML."""
        heads, rests = self.texts(nodes, HEAD_BEGIN), self.texts(nodes, MARKUP_BEGIN)
        begins, ends = np.column_stack([heads.begins, rests.begins]), np.column_stack([heads.ends, rests.ends])
        return Texts.at(heads.data, begins.ravel(), ends.ravel())

    def spaces(self) -> Array:
        """Return a row for each space that JSON's texts leave out, if those are noted: its end and its length."""
        return self.table.spaces.items[: self.table.spaces.size].reshape(-1, 2)

    def open_places(self) -> Array:
        """Return the offsets of some nodes, among which are all that are still open."""
        return self.table.places[: self.table.parent_level + 1]

    def places_of(self, nodes: Array) -> Array:
        """Return the offsets of all that some selected nodes stand for, in order."""
        if not len(self.table.tally.needs):
            return self.word(nodes, PLACE)
        [(_, places, owners)], is_judged = self.table.tally.resolved().members, self.are_judged(nodes)
        merged = places[np.isin(owners, nodes[is_judged] // self.table.width)]
        return np.sort(np.append(merged, self.word(nodes[~is_judged], PLACE)))

    def numbers(self, kind: str, nodes: Array) -> tuple[Array, Array]:
        """Return each node's number and remainder, or the `sum`, `min` or `max` of all that it stands for."""
        floats, lacks = self.texts(nodes).numbers()
        if totals := self.table.tally.totals.get(kind):
            rows = np.flatnonzero(self.are_judged(nodes))
            floats[rows], lacks[rows] = (each[nodes[rows] // self.table.width] for each in totals)
        return floats, lacks

    def totals(self, kind: str, paths: Paths, contexts: Array) -> tuple[Array, Array]:
        if above := self.from_above(paths, contexts):
            totals, remainders = self.totals(kind, *above[:2])
            return totals[above[2]], remainders[above[2]]
        owners, nodes = self.select(paths, contexts)
        return totals_of(kind, owners, len(contexts), *self.numbers(kind, nodes))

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
        found = self.firsts(paths, contexts)
        if function == "value":
            found = np.where(self.counts(paths, contexts, nodes.repeats) == 1, found, NO_NODE)
        return Values(self.first_bytes(found), self.texts(found))
