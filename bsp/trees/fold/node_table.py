"""Names that the user gave, with or without columns, and the matching of nodes to them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, Events
from bsp.formats.names import Spellings
from bsp.formats.newick.nodes import COMMA, RIGHT
from bsp.native.primitives import LANES, inline, shift_right, word_at
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.text.vectors import same_bytes

NO_ROW = -1
CACHED, FETCHED = 1 << 18, 1 << 9  # rows that the processor's cache holds, and events to fetch for at a time
SEVENS, UNDERSCORES, MIXER = 0x7F7F7F7F7F7F7F7F, 0x5F5F5F5F5F5F5F5F, -0x61C8864680B583EB
# How a chunk has used a row. Above these bits is the latest of its trees in which the row named a leaf.
BY_ANY, BY_LEAF, BY_INNER, IN_FIRST_TREE, TWICE_IN_A_TREE = (1 << bit for bit in range(5))
USE_BITS = 5


class NameIndex(Struct):
    text: Bytes
    begins: Ints
    ends: Ints
    buckets: Ints  # the upper half of a name's hash, above its row from 1
    firsts: Int32s  # of each row, the first that has the same name

    @property
    def repeats(self) -> Array:
        return self.firsts != np.arange(len(self.firsts))


class Matches(Struct):
    rows: Int32s  # of each event
    uses: Int32s  # of each row
    tree: int  # counts from 0 in the chunk
    leaf_rows: Bytes  # if it is not empty: whether each row is known to name a leaf
    takes_inner: int
    unmatched: int  # leaves


@inline
def _spaced(data: Array, at: int, end: int) -> int:
    """Read up to eight bytes, with spaces for underscores."""
    word = word_at(data, at)
    others = word ^ UNDERSCORES
    hits = ~((others & SEVENS) + SEVENS | others | SEVENS)
    return (word ^ shift_right(hits, 7) * 0x7F) << 8 * max(at + 8 - end, 0)


@inline
def _hash_of(data: Array, begin: int, end: int) -> int:
    mixed = end - begin
    for at in range(begin, end, 8):
        mixed = (mixed ^ _spaced(data, at, end)) * MIXER
        mixed ^= shift_right(mixed, 32)
    return mixed * MIXER


def _is_alike(one: Array, at: int, other: Array, other_at: int, length: int) -> bool:
    for done in range(0, length, 8):
        if _spaced(one, at + done, at + length) != _spaced(other, other_at + done, other_at + length):
            return False
    return True


@inline
def _probe(index: NameIndex, data: Array, begin: int, end: int, mixed: int) -> tuple[int, int]:
    """Return the row of the name itself and -1; or else a row that differs only in underscores, and a free slot."""
    slot, alike = shift_right(mixed, 32), NO_ROW
    while True:
        slot &= len(index.buckets) - 1
        bucket = index.buckets[slot]
        if not bucket:
            return alike, slot
        row = (bucket & 0xFFFFFFFF) - 1
        if bucket >> 32 == mixed >> 32 and index.ends[row] - index.begins[row] == end - begin:
            if same_bytes(data, begin, index.text, index.begins[row], end - begin):
                return row, -1
            if alike == NO_ROW and _is_alike(data, begin, index.text, index.begins[row], end - begin):
                alike = row
        slot += 1


def index_rows(index: NameIndex) -> int:
    fetched = 0
    for row in range(len(index.begins)):
        if not row % FETCHED and len(index.begins) > CACHED:
            for ahead in range(row, min(row + FETCHED, len(index.begins))):
                slot = shift_right(_hash_of(index.text, index.begins[ahead], index.ends[ahead]), 32)
                fetched += index.buckets[slot & len(index.buckets) - 1]
        mixed = _hash_of(index.text, index.begins[row], index.ends[row])
        first, slot = _probe(index, index.text, index.begins[row], index.ends[row], mixed)
        index.firsts[row] = first if slot < 0 else row
        if slot >= 0:
            index.buckets[slot] = mixed >> 32 << 32 | row + 1
    return fetched


def _fetch(index: NameIndex, matches: Matches, names: Spellings, first: int, stop: int) -> int:
    """Load what some probes will need. A large table misses the cache at each step, and here the misses overlap."""
    rows, seen, slots = matches.rows, 0, len(index.buckets) - 1
    for event in range(first, stop):
        rows[event] = shift_right(_hash_of(names.text, names.bounds[event], names.bounds[event + 1]), 32) & slots
    for event in range(first, stop):
        rows[event] = max((index.buckets[rows[event]] & 0xFFFFFFFF) - 1, 0)
    for event in range(first, stop):
        seen += index.ends[rows[event]] + matches.uses[rows[event]] + index.text[index.begins[rows[event]]]
    return seen


@inline
def _use_for_leaf(matches: Matches, row: int) -> None:
    uses, tree = matches.uses[row], matches.tree
    is_again = (uses & BY_LEAF != 0) & (uses >> USE_BITS == tree)
    flags = BY_LEAF | IN_FIRST_TREE * (tree == 0) | TWICE_IN_A_TREE * is_again
    matches.uses[row] = tree << USE_BITS | uses & (1 << USE_BITS) - 1 | flags


def match_rows(index: NameIndex, matches: Matches, events: Events, names: Spellings) -> int:
    """Where a node is named at its open, it is not known yet whether it is a leaf."""
    unnamed, fetched = OPEN if events.labels_at_close else CLOSE, 0
    for event in range(events.count):
        if not event % FETCHED and len(index.begins) > CACHED:
            fetched += _fetch(index, matches, names, event, min(event + FETCHED, events.count))
        kind, begin, end, row = events.kind[event], names.bounds[event], names.bounds[event + 1], NO_ROW
        if begin < end and kind != unnamed and (kind != CLOSE or matches.takes_inner):
            row = _probe(index, names.text, begin, end, _hash_of(names.text, begin, end))[0]
        if row != NO_ROW:
            if not events.labels_at_close:
                matches.uses[row] |= BY_ANY
            elif kind == LEAF:
                _use_for_leaf(matches, row)
            elif len(matches.leaf_rows) and matches.leaf_rows[row]:
                row = NO_ROW
            else:
                matches.uses[row] |= BY_INNER
        if events.labels_at_close:
            follower = events.window[events.end[event]]
            matches.tree += (kind != OPEN) & (follower != COMMA) & (follower != RIGHT)
        matches.rows[event] = row
        matches.unmatched += (row == NO_ROW) & (kind == LEAF)
    return fetched  # or the loads would be optimised away


def find_rows(index: NameIndex, matches: Matches, names: Spellings) -> int:
    fetched = 0
    for name in range(len(matches.rows)):
        if not name % FETCHED and len(index.begins) > CACHED:
            fetched += _fetch(index, matches, names, name, min(name + FETCHED, len(matches.rows)))
        begin, end, matches.rows[name] = names.bounds[name], names.bounds[name + 1], NO_ROW
        if begin < end:
            matches.rows[name] = _probe(index, names.text, begin, end, _hash_of(names.text, begin, end))[0]
    return fetched


KERNELS = Together(index_rows, match_rows, find_rows)


def spellings_of(strings: Any) -> Spellings:
    names, (_, bounds, text) = Spellings(), strings.buffers()
    names.text = np.append(np.frombuffer(text or b"", np.uint8), np.zeros(LANES, np.uint8))
    names.bounds = np.frombuffer(bounds, np.int64)[strings.offset :]
    return names


@dataclass(frozen=True)
class NodeTable:
    """Row i is named `text[begins[i]:ends[i]]`. Column j has it at `cells[bounds[j, i]:bounds[j, i + 1]]`."""

    origin: str  # as messages call it
    text: Array
    begins: Array
    ends: Array
    columns: tuple[str, ...] = ()
    bounds: Array = field(default_factory=lambda: np.zeros((0, 1), np.int64))
    cells: Array = field(default_factory=lambda: np.zeros(LANES, np.uint8))
    leaf_rows: Array = field(default_factory=lambda: np.zeros(0, np.uint8))  # as in `Matches`

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "index"}

    @cached_property
    def index(self) -> NameIndex:
        count = len(self.begins)
        index = NameIndex(text=self.text, begins=self.begins, ends=self.ends, firsts=np.empty(count, np.int32))
        index.buckets = np.zeros(max(1 << (count + count // 2).bit_length(), 2), np.int64)
        KERNELS[index_rows](index)
        return index

    def rows_of(self, strings: Any) -> Array:
        """Return the row of each of Arrow's large strings, or NO_ROW."""
        matches = self.new_matches()
        matches.rows = np.empty(len(strings), np.int32)
        KERNELS[find_rows](self.index, matches, spellings_of(strings))
        return matches.rows

    def name(self, row: int) -> str:
        return self.text[self.begins[row] : self.ends[row]].tobytes().decode(errors="replace")

    def new_matches(self) -> Matches:
        rows, uses = np.empty(0, np.int32), np.zeros(len(self.begins), np.int32)
        return Matches(rows=rows, uses=uses, leaf_rows=self.leaf_rows, takes_inner=bool(self.columns))

    def match(self, matches: Matches, events: Events, names: Spellings) -> None:
        matches.reserve("rows", 0, events.count)
        KERNELS[match_rows](self.index, matches, events, names)
