"""Supply each block's nodes with what a job reads beyond their values: names, marks, attributes and states."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Error, Misguessed
from bsp.formats.events import CLOSE, Events, Wants
from bsp.formats.names import Spellings
from bsp.formats.newick.escapes import ID
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.formats.registry import format_class
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, open_source
from bsp.native.structs import Array
from bsp.steps.reduction import Reduction
from bsp.text.lists import ByteList, IntList
from bsp.trees.fold import attributes, row_uses
from bsp.trees.fold.attributes import Attributes, read_values, spell_values
from bsp.trees.fold.node import Cursor
from bsp.trees.fold.node_table import BY_INNER, BY_LEAF, NO_ROW, NodeTable, spellings_of
from bsp.trees.fold.row_uses import Uses
from homs.states import BASES, UNKNOWN

STATE_LIMIT = 4096


@dataclass(frozen=True)
class Extras:
    """What the user gave beside the trees, and what a job has learned of them."""

    data: NodeTable | None = None
    tips: NodeTable | None = None
    burnin: float = 0  # trees, or below 1 a fraction of each input's
    states: Mapping[str, dict[str, int]] = field(default_factory=dict)  # that are numbered, by attribute
    counted: tuple[str, ...] = ()  # the attributes whose values are counted
    bases: tuple[str, ...] = ()  # those that are read as DNA, whose slots follow the states'
    tree_counts: dict[Source, int] = field(default_factory=dict, compare=False, repr=False)  # that are known here

    def burnin_of(self, source: Source) -> int:
        """Return how many trees to leave out. A fraction is rounded down, and takes a reading of the input."""
        if not 0 < self.burnin < 1:
            return int(self.burnin)
        from fractions import Fraction

        if (source := source._replace(threads=1)) not in self.tree_counts:
            self.tree_counts[source] = _count_trees(source)
        return int(Fraction(str(self.burnin)) * self.tree_counts[source])

    def new_counters(self) -> dict[str, Counter[str]]:
        return {name: Counter() for name in (*self.states, *self.counted, *self.bases)}


def _count_trees(source: Source) -> int:
    if not source.is_rereadable:
        raise Error(f"the trees must be counted for a fraction of them, and {source.path} is a pipe; give a number")
    with open_source(source) as opened:
        format = format_class(source.format)(opened, Wants())
        reader = Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)
        for _ in reader.blocks():
            pass
        return format.tally(reader.scanner).trees


class Seen(NamedTuple):
    """What a fold tells the root of its supplies."""

    data_uses: Any  # `Uses`, if there is such a table
    tip_uses: Any
    reads_inner: bool  # whether an inner node's attributes can matter
    leaves_without_data: int
    values: dict[str, Counter[str]]  # of the leaves, by attribute
    heading: Any
    has_nodes: bool

    @property
    def seen(self) -> "Seen":
        return self


class Supply:
    """One chunk's. `members` are those of a node that the job reads; `value` is the attribute that holds values."""

    def __init__(self, reader: Reader, extras: Extras, members: Collection[str], value: str | None) -> None:
        self._reader, self._extras, self.cursor, self._has_nodes = reader, extras, Cursor(reader), False
        if extras.burnin and reader.boundary.offset == reader.format.body:
            self._burn_in()
        self._values = extras.new_counters()
        self._reads_names = "name" in members or bool(extras.data or extras.tips)
        self._value = value if reader.format.labels_at_close or extras.data else None  # or the scanner reads it
        self._reads_inner = bool(self._value or {"attribute", "number"}.intersection(members))
        self._found = self._headings = self._tips = None
        if self._reads_inner or self._values or extras.data or "tree-name" in members:
            self._found = self.cursor.attributes = Attributes(reader, extras.data)
            if reader.format.has_headings:
                from bsp.formats.newick.headings import Headings

                self._headings, reader.scanner.keeps_headings = Headings(reader), 1  # type: ignore[attr-defined]
        self._ids = Attributes(reader, None) if reader.opened.source.table and (extras.data or extras.tips) else None
        if extras.tips:
            self._tips = self.cursor.tips = extras.tips.new_matches()
            self.cursor.has_tips = 1

    def _burn_in(self) -> None:
        reader: Any = self._reader
        if not (count := self._extras.burnin_of(reader.opened.source)):
            return
        if not reader.skip_trees(count):
            reader.opened.warnings.add(f"{reader.opened.source.path} has fewer trees than the burn-in")
        reader.scanner.trees = reader.scanner.measured = reader.scanner.bare = 0

    def prepare(self, events: Events) -> None:
        extras, found, self._has_nodes = self._extras, self._found, self._has_nodes or events.count > 0
        names = self._reader.spell_names() if self._reads_names else self._reader.spellings
        if extras.tips and self._tips:
            extras.tips.match(self._tips, events, self._as_listed(extras.tips, names))
        if found is None:
            return
        if extras.data:
            extras.data.match(found.matches, events, self._as_listed(extras.data, names))
        if self._headings:
            self._block_headings = self._headings.of_block()
            found.take_headings(*self._block_headings)
        if self._value:
            found.ask(self._value)
            self._reader.scanner.has_value |= attributes.KERNELS[read_values](found)
        if self._values:
            counted = {name: self._count(name) for name in self._values}
            slots = [self._states_of(name, *counted[name]) for name in extras.states]
            self.cursor.states = np.concatenate(
                [[], *slots, *(_bases_of(name, *counted[name]) for name in extras.bases)]
            )

    def _as_listed(self, table: NodeTable, names: Spellings) -> Spellings:
        """A row of a table of parents goes by its id, unless the user has listed its name."""
        if not self._ids:
            return names
        from bsp.outputs.arrays import from_numbers, from_strings, if_else

        own = from_strings(names.bounds[: self._reader.events.count + 1], names.text)
        return spellings_of(if_else(from_numbers(table.rows_of(own) != NO_ROW), own, _texts(self._ids, ID)))

    def texts(self, name: str, skipped: int = -1) -> Any:
        assert self._found
        return _texts(self._found, name, skipped)

    def tree_names(self) -> Any:
        from bsp.formats.newick.headings import name_in
        from bsp.outputs.arrays import from_numbers, from_texts

        headings, numbers = (
            self._block_headings if self._headings else ([b""], np.zeros(self._reader.events.count, int))
        )
        return from_texts(list(map(name_in, headings))).take(from_numbers(numbers))

    def _count(self, name: str) -> tuple[list[str], Array]:
        """Count the leaves' values. Return the different ones, and each event's place among them or just past them."""
        from bsp.outputs.arrays import numbers_of, scalar

        encoded = self.texts(name, CLOSE).dictionary_encode()
        values = encoded.dictionary.to_pylist()
        indices = numbers_of(encoded.indices.fill_null(scalar(np.int32(len(values)))), np.int32)
        self._values[name].update(dict(zip(values, np.bincount(indices).tolist(), strict=False)))
        return values, indices

    def _states_of(self, name: str, values: list[str], indices: Array) -> Array:
        """A value that has no number yet makes the job begin again."""
        known = self._extras.states[name]
        _check_states(name, self._values[name])
        return np.array([*(known.get(value, -1) for value in values), -1], np.float64)[indices]

    def seen(self) -> Seen | None:
        if not (self._found or self._tips or self._extras.burnin):
            return None
        data = self._found.matches if self._found and self._extras.data else None
        return Seen(
            data and Uses.of(data),
            self._tips and Uses.of(self._tips),
            self._reads_inner,
            data.unmatched if data else 0,
            self._values,
            self._headings and self._headings.assumption,
            self._has_nodes,
        )


def _texts(found: Attributes, name: str, skipped: int = -1) -> Any:
    """Return an attribute of each event, as an Arrow array."""
    from bsp.outputs.arrays import from_strings

    found.ask(name)
    attributes.KERNELS[spell_values](found, text := ByteList(), ends := IntList(), skipped)
    bounds = ends.items[: ends.size]
    return from_strings(bounds, text.items, bounds[:-1] < bounds[1:])


def _bases_of(name: str, values: list[str], indices: Array) -> Array:
    if other := next((value for value in values if value.upper() not in BASES), None):
        raise Error(f"the value {other[:60]!r} of @{name} is not a base, one of IUPAC's codes, '-' or '?'")
    return np.array([*(BASES[value.upper()] for value in values), BASES[UNKNOWN]], np.float64)[indices]


def _require_files(chunks: Sequence[Chunk], purpose: str) -> None:
    if pipe := next((chunk.source for chunk in chunks if not chunk.source.is_rereadable), None):
        raise Error(f"a first pass must find {purpose}, and {pipe.path} is a pipe; save it to a file")


def _check_states(name: str, values: Collection[str]) -> None:
    if len(values) > STATE_LIMIT:
        raise Error(f"@{name} has more than the limit of {STATE_LIMIT:,} different values; is it a category?")


class Supplied(Reduction):
    """A reduction whose folds have a `Supply`, and whose notes have its `seen`."""

    def __init__(self, extras: Extras) -> None:
        super().__init__()
        self.extras = extras
        self.values: dict[str, Counter[str]] = {}  # of the whole input's leaves, by attribute

    def check_ancestors(self, notes: Sequence[Any], closes: Sequence[int], above: Any) -> tuple[dict[int, Any], Any]:
        headings = [note and note.seen and note.seen.heading for note in notes]
        if not any(headings):
            return {}, above
        from bsp.formats.newick.headings import wrong_among

        return wrong_among(headings, above)

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        extras, seen = self.extras, [note.seen for note in notes if note and note.seen]
        self.values = extras.new_counters()
        for name, values in self.values.items():
            for each in seen:
                values.update(each.values[name])
            if not values:
                self.warnings.add(f"no leaf has the attribute {name!r}")
            like_missing = ["NA", UNKNOWN] if name in extras.counted else ["NA"] * (name in extras.states)
            for odd in values.keys() & like_missing:
                cure = "if it means that none is known, leave it empty"
                self.warnings.add(f"{odd!r} counts as a value of @{name}; {cure}")
        lessons = self._new_states(chunks)
        if extras.tips:
            flags = row_uses.joined(extras.tips, [each.tip_uses for each in seen])
            self.warnings.update(row_uses.unmatched(extras.tips, flags, "leaf"), row_uses.ambiguous(extras.tips, flags))
        if extras.data:
            flags = row_uses.joined(extras.data, [each.data_uses for each in seen])
            self.warnings.update(row_uses.unmatched(extras.data, flags, "node"))
            lessons |= self._new_leaf_rows(extras.data, flags, chunks) if any(each.reads_inner for each in seen) else {}
        if lessons:
            raise Misguessed(lessons)
        if extras.data and (count := sum(each.leaves_without_data for each in seen)):
            self.warnings.add(f"{count:,} of the leaves have no row in {extras.data.origin}")
        if extras.burnin and not any(each.has_nodes for each in seen):
            self.warnings.add("the burn-in leaves no tree")

    def _new_states(self, chunks: Sequence[Chunk]) -> dict[str, Any]:
        new = [name for name, known in self.extras.states.items() if self.values[name].keys() - known.keys()]
        for name in new:
            _check_states(name, self.values[name])
            _require_files(chunks, f"the values of @{name}")
        return {"states": {name: sorted(self.values[name]) for name in self.extras.states}} if new else {}

    def _new_leaf_rows(self, data: NodeTable, flags: Array, chunks: Sequence[Chunk]) -> dict[str, Any]:
        """A row that names a leaf goes to no inner node, whose label may be a support that is spelled the same."""
        by_leaf = flags & BY_LEAF != 0
        if not len(shared := np.flatnonzero(by_leaf & (flags & BY_INNER != 0))):
            return {}
        _require_files(chunks, f"the leaves' names, since an inner node is also called {data.name(shared[0])!r}")
        return {"extras": replace(self.extras, data=replace(data, leaf_rows=by_leaf.view(np.uint8)))}
