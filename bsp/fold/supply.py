"""Supply each block's nodes with what a job reads beyond their values: names, marks, attributes and states."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Again, Error
from bsp.fold import attributes
from bsp.fold.attributes import Attributes, read_values, spell_values
from bsp.fold.node import Cursor
from bsp.fold.node_table import Matches, NodeTable
from bsp.formats.events import CLOSE, Events
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.steps.reduction import Reduction
from bsp.text.lists import ByteList, IntList

STATE_LIMIT = 4096
LIKE_MISSING = ("NA", "?")


@dataclass(frozen=True)
class Extras:
    """What the user gave beside the trees, and what a job has learned of them."""

    data: NodeTable | None = None
    tips: NodeTable | None = None
    burnin: int = 0
    keeps_lengths: bool = False  # beside XML, the value attribute is XML's alone
    states: Mapping[str, dict[str, int]] = field(default_factory=dict)  # that are numbered, by attribute
    counted: tuple[str, ...] = ()  # the attributes whose values are only counted


class Seen(NamedTuple):
    """What a fold tells the root of its supplies."""

    data_rows: Array | None
    tip_rows: Array | None
    leaves_without_data: int
    values: dict[str, Counter[str]]  # of the leaves, by attribute
    heading: Any
    has_nodes: bool

    @property
    def seen(self) -> "Seen":
        return self


def _used(matches: Matches | None) -> Array | None:
    return np.flatnonzero(matches.is_used).astype(np.int32) if matches else None


class Supply:
    """One chunk's. `members` are those of a node that the job reads; `value` is the attribute that holds values."""

    def __init__(self, reader: Reader, extras: Extras, members: Collection[str], value: str | None) -> None:
        self._reader, self._extras, self.cursor, self._has_nodes = reader, extras, Cursor(reader), False
        if extras.burnin and reader.boundary.offset == reader.format.body and not reader.skip_trees(extras.burnin):
            reader.opened.warnings.add(f"{reader.opened.source.path} has fewer trees than the burn-in")
        self._values = {name: Counter[str]() for name in (*extras.states, *extras.counted)}
        self._reads_names = "name" in members or bool(extras.data or extras.tips)
        is_annotation = reader.format.labels_at_close and not extras.keeps_lengths
        self._value = value if is_annotation or extras.data else None  # or the scanner reads it
        self._found = self._headings = self._tips = None
        if self._value or self._values or extras.data or {"attribute", "number", "tree-name"}.intersection(members):
            self._found = self.cursor.attributes = Attributes(reader, extras.data)
            if reader.format.has_headings:
                from bsp.formats.newick.headings import Headings

                self._headings, reader.scanner.keeps_headings = Headings(reader), 1  # type: ignore[attr-defined]
        if extras.tips:
            self._tips = self.cursor.tips = extras.tips.new_matches()
            self.cursor.has_tips = 1

    def prepare(self, events: Events) -> None:
        extras, found, self._has_nodes = self._extras, self._found, self._has_nodes or events.count > 0
        names = self._reader.spell_names() if self._reads_names else self._reader.spellings
        if extras.tips and self._tips:
            extras.tips.match(self._tips, events, names)
        if found is None:
            return
        if extras.data:
            extras.data.match(found.matches, events, names)
        if self._headings:
            self._block_headings = self._headings.of_block()
            found.take_headings(*self._block_headings)
        if self._value:
            found.ask(self._value)
            self._reader.scanner.has_value |= attributes.KERNELS[read_values](found)
        if self._values:
            self.cursor.states = np.concatenate([self._states_of(name) for name in self._values])

    def texts(self, name: str, skipped: int = -1) -> Any:
        """Return an attribute of each event, as an Arrow array."""
        from bsp.rows.arrays import from_strings

        assert self._found
        self._found.ask(name)
        attributes.KERNELS[spell_values](self._found, text := ByteList(), ends := IntList(), skipped)
        bounds = ends.items[: ends.size]
        return from_strings(bounds, text.items, bounds[:-1] < bounds[1:])

    def tree_names(self) -> Any:
        from bsp.formats.newick.headings import name_in
        from bsp.rows.arrays import from_numbers, from_texts

        headings, numbers = (
            self._block_headings if self._headings else ([b""], np.zeros(self._reader.events.count, int))
        )
        return from_texts(list(map(name_in, headings))).take(from_numbers(numbers))

    def _states_of(self, name: str) -> Array:
        """Count the leaves' values, and return their numbers. One that has none yet makes the job begin again."""
        from bsp.rows.arrays import numbers_of, scalar

        encoded = self.texts(name, CLOSE).dictionary_encode()
        values, known = encoded.dictionary.to_pylist(), self._extras.states.get(name)
        indices = numbers_of(encoded.indices.fill_null(scalar(np.int32(len(values)))), np.int32)
        self._values[name].update(dict(zip(values, np.bincount(indices).tolist(), strict=False)))
        if known is None:
            return np.empty(0)
        _check_states(name, self._values[name])
        return np.array([*(known.get(value, -1) for value in values), -1], np.float64)[indices]

    def seen(self) -> Seen | None:
        if not (self._found or self._tips or self._extras.burnin):
            return None
        data = self._found.matches if self._found and self._extras.data else None
        heading = self._headings and self._headings.assumption
        return Seen(
            _used(data), _used(self._tips), data.unmatched if data else 0, self._values, heading, self._has_nodes
        )


def _check_states(name: str, values: Collection[str]) -> None:
    if len(values) > STATE_LIMIT:
        raise Error(f"@{name} has more than the limit of {STATE_LIMIT:,} different values; is it a category?")


def _unmatched(table: NodeTable | None, used: Sequence[Any], what: str) -> Iterator[str]:
    if table:
        is_used = table.index.repeats.astype(bool)
        count = len(is_used) - np.count_nonzero(is_used)
        for rows in used:
            is_used[rows] = True
        if not count:
            yield f"{table.origin} holds no name"
        if len(missing := np.flatnonzero(~is_used)):
            such = ", ".join(repr(table.name(row)) for row in missing[:3])
            yield f"{len(missing):,} of the {count:,} names in {table.origin} match no {what}, such as {such}"


class Supplied(Reduction):
    """A reduction whose folds have a `Supply`, and whose notes have its `seen`."""

    def __init__(self, extras: Extras) -> None:
        super().__init__()
        self.extras = extras
        self.values: dict[str, Counter[str]] = {}  # of the whole input's leaves, by attribute

    def check_ancestors(self, shapes: Sequence[Any], above: Any) -> tuple[dict[int, Any], Any]:
        headings = [shape.note and shape.note.seen and shape.note.seen.heading for shape in shapes]
        if not any(headings):
            return {}, above
        from bsp.formats.newick.headings import wrong_among

        return wrong_among(headings, above)

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        extras, seen = self.extras, [note.seen for note in notes if note and note.seen]
        self.values = {name: Counter[str]() for name in (*extras.states, *extras.counted)}
        for name, values in self.values.items():
            for each in seen:
                values.update(each.values[name])
            if not values:
                self.warnings.add(f"no leaf has the attribute {name!r}")
            if odd := next((value for value in LIKE_MISSING if value in values), None):
                self.warnings.add(
                    f"{odd!r} counts as a value of @{name}; if it means that none is known, leave it empty"
                )
        self._require_known_states(chunks)
        self.warnings.update(_unmatched(extras.tips, [each.tip_rows for each in seen], "leaf"))
        self.warnings.update(_unmatched(extras.data, [each.data_rows for each in seen], "node"))
        if extras.data and (count := sum(each.leaves_without_data for each in seen)):
            self.warnings.add(f"{count:,} of the leaves have no row in {extras.data.origin}")
        if extras.burnin and not any(each.has_nodes for each in seen):
            self.warnings.add("the burn-in leaves no tree")

    def _require_known_states(self, chunks: Sequence[Chunk]) -> None:
        new = [name for name, known in self.extras.states.items() if self.values[name].keys() - known.keys()]
        for name in new:
            _check_states(name, self.values[name])
            if pipe := next((chunk.source for chunk in chunks if not chunk.source.is_rereadable), None):
                raise Error(
                    f"a first pass must find the values of @{name}, and {pipe.path} is a pipe; save it to a file"
                )
        if new:
            raise Again({"states": {name: sorted(self.values[name]) for name in self.extras.states}})
