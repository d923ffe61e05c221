"""Take one chunk through a table. Whole records are handed on, and one that is too large to wait for is condensed."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bsp.errors import Error, InputError
from bsp.formats.reader import FAR, Reader
from bsp.formats.sets import ValueSet
from bsp.native.structs import Array
from bsp.queries.engine.ancestors import Descent
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.long_text import shorten
from bsp.queries.engine.projection import Ancestors, Projection
from bsp.queries.engine.sites import Sites
from bsp.queries.engine.spine import Residue, condense, open_nodes
from bsp.queries.engine.table import NO_NODE, PARENT, STATE, TROUBLE, Table
from bsp.queries.language.plan import KEPT

# Bytes in a full table. Each step of a query has a fixed cost for each table, so many steps want more.
LEAST_FULL, FULL_FOR_A_SITE, MOST_FULL = 1 << 21, 1 << 20, 1 << 26
CROWDED = 8  # times as full, before one record is condensed
LARGEST_TABLE = 1 << 33
LONGEST_WAIT = 0.05  # seconds for which a row that could leave stays in a table that is not full


class Manner(NamedTuple):
    """What all of a job's walks share."""

    sets: Mapping[str, ValueSet]
    sites: Sites | None  # if the query can be condensed
    shares_spine: bool = False  # whether a node that is open at a cut is left open, for the root to judge
    lists_places: bool = False
    marks_ancestors: bool = False  # whether a located node bears on those within it
    notes_spaces: bool = False


class Walk:
    """`ancestors` is None for an input's first chunk. `take` gets each table of whole records.

    `is_enough` may tell from a table and its open nodes that it has all the rows that are wanted.
    """

    def __init__(
        self,
        projection: Projection,
        reader: Reader,
        ancestors: Ancestors | None,
        manner: Manner,
        take: Callable[[Batch], None],
        located: Array | None = None,
    ) -> None:
        self._projection, self._reader, self._manner, self._take = projection, reader, manner, take
        self.is_enough: Callable[[Batch, Array], bool] | None = None
        guide, self._is_first = projection.guide, ancestors is None
        self._ancestors = ancestors or Ancestors.of(np.array([guide.move_at_document]), ())
        self.table = table = Table(guide, self._ancestors.array, partial(Walk._relieve, weakref.proxy(self)))
        self._full = min(max(LEAST_FULL, FULL_FOR_A_SITE * len(guide.states_at)), MOST_FULL)
        self._longest_text = CROWDED * self._full
        table.most, table.notes_spaces = LARGEST_TABLE, manner.notes_spaces
        self._set_limits()
        if located is not None:
            table.located = np.append(located[np.searchsorted(located, reader.boundary.offset) :], FAR)
        projection.begin(table, reader, self._ancestors)
        self._keeps_document = self._is_first and bool(guide.move_at_document & KEPT)
        if self._keeps_document:
            projection.open_document()
        elif manner.shares_spine:
            table.add_ghosts()

    def _set_limits(self) -> None:
        table, manner = self.table, self._manner
        table.crowded_at = (
            2 * table.size + self._full * (1 if manner.shares_spine else CROWDED) if manner.sites else FAR
        )
        table.full_at = table.crowded_at if manner.shares_spine else self._full

    @contextlib.contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
        except (OverflowError, Error) as trouble:
            self.table.error, self.table.trouble = TROUBLE, trouble

    def _give(self, words: int) -> None:
        table, size = self.table, self.table.nodes.size
        table.nodes.size = words
        if words and not self._manner.shares_spine:
            self._take(Batch(table, self._manner.sets))
        table.nodes.size = size

    def hand_on(self) -> None:
        """Give away the whole records, and forget all."""
        table = self.table
        try:
            with self._noting_trouble():
                self._give(table.sound if table.error else table.whole)
        finally:
            table.clear()
            self._set_limits()

    def _condense(self) -> None:
        table, manner = self.table, self._manner
        assert manner.sites
        if self.is_enough and self.is_enough(Batch(table, manner.sets), open_nodes(table) * table.width):
            self._give(table.nodes.size)
        whole = 0 if manner.shares_spine else table.whole
        self._give(whole)
        inherited = manner.sites.descendants * (manner.shares_spine and not self._is_first)
        condense(Batch(table, manner.sets), manner.sites, whole, inherited, manner.lists_places)

    def _relieve(self) -> None:
        """The kernel calls this when a node closes in a table that is full."""
        table = self.table
        if table.innermost == NO_NODE and not self._manner.shares_spine:
            self.hand_on()
        elif table.error or self._projection.is_reading:
            table.crowded_at = table.full_at = table.size + table.size // 8
            table.full_at = table.full_at if self._manner.shares_spine else self._full
        else:
            is_mostly_open = 4 * self._reader.scanner.opens * table.width > table.nodes.size > self._full
            with self._noting_trouble():
                if self.is_enough or not is_mostly_open:
                    self._condense()
            self._set_limits()

    def outer_moves(self) -> Array:
        """Return those of the nodes that have been open for over half of what has been read, the document included."""
        table = self.table
        return table.stack[1 : table.level + 1][table.places[1 : table.level + 1] < self._reader.boundary.offset // 2]

    def _blocks(self, reader: Reader) -> Iterator[None]:
        table = self.table
        self._projection.follow(reader)
        for _ in reader.blocks():
            if table.text.size > self._longest_text and reader.opened.source.format == "xml":
                shorten(table)
                self._longest_text = 2 * table.size + CROWDED * self._full
            if not table.error and table.size > LARGEST_TABLE:
                table.error, table.sound = TROUBLE, table.whole
            if table.error:
                self.hand_on()
                table.stack[:], table.innermost, table.outside = 0, NO_NODE, NO_NODE
                self._projection.give_up()
            yield

    def blocks(self, is_urgent: bool = False) -> Iterator[None]:
        """Pause after each block of the chunk. If rows are urgent, they do not wait for a full table."""
        table, due = self.table, 0.0
        for _ in self._blocks(self._reader):
            if is_urgent and (table.whole or self.is_enough) and (now := time.monotonic()) > due:
                if table.innermost == NO_NODE or self.is_enough:
                    self._relieve()
                table.full_at *= table.innermost == NO_NODE
                due = now + max(LONGEST_WAIT, 5 * (time.monotonic() - now))
            yield

    def descent(self) -> Descent:
        """Call it before `finish`, which opens and closes more."""
        table, reader, projection = self.table, self._reader, self._projection
        lineage, symbols = projection.lineage(reader), projection.opened(reader)
        if self._manner.marks_ancestors:
            places = table.places[table.level + 1 - len(symbols) : table.level + 1]
            symbols = symbols + table.guide.marked * np.isin(places, table.located)
        assumed = self._ancestors.array[-reader.scanner.closes - 1 :]
        return Descent(assumed.tobytes(), symbols.astype(np.int32).tobytes(), lineage)

    def finish(self) -> None:
        """Read on to the end of the last record; or, on a shared spine, of the last node whose text is wanted."""
        table, projection = self.table, self._projection
        projection.end_chunk()
        if self._manner.shares_spine:
            opens = open_nodes(table) * table.width
            own = opens[table.words[opens + STATE] & projection.TEXT_NEEDS != 0]
            table.outside = table.words[own[0] + PARENT] if len(own) else table.innermost
            table.full_at = table.crowded_at = FAR
        if table.innermost != table.outside:
            table.is_past_end = 1
            with contextlib.suppress(InputError):  # the chunk that holds this fault reports it
                has_ended = all(table.innermost != table.outside for _ in self._blocks(self._reader.onward()))
                if has_ended and self._keeps_document:
                    projection.close_document()
        if not self._manner.shares_spine:
            self.hand_on()
        elif not (table.error or projection.is_reading):
            with self._noting_trouble():
                self._condense()

    def residue(self, descent: Descent) -> Residue:
        kept = np.frombuffer(descent.assumed, np.int32) & KEPT
        return Residue.of(self.table, 0 if self._is_first else int(np.count_nonzero(kept)))
