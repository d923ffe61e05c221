"""Take one chunk's records through a table, and hand it on whenever it is full."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bsp.errors import InputError
from bsp.formats.reader import FAR, Reader
from bsp.query.records.ancestors import Descent
from bsp.query.records.projection import Ancestors, Projection
from bsp.query.records.table import NO_NODE, TROUBLE, Table
from homs.query.plan import KEPT

# Bytes in a full table. Each step of a query has a fixed cost for each table, so many steps want more.
LEAST_FULL, FULL_FOR_A_SITE, MOST_FULL = 1 << 21, 1 << 20, 1 << 26
LONGEST_WAIT = 0.05  # seconds for which a row that could leave stays in a table that is not full


class Limits(NamedTuple):
    span: int  # bytes of input in one record
    size: int  # bytes that are kept of it
    depth: int  # of the nodes that a chunk leaves unmatched
    sharing: int | None  # how many times over nodes may take the same others, if the query can run another way


#: Past these, a query is better run from the bottom up...
USUAL = Limits(1 << 25, 1 << 27, 1 << 12, 32)
#: ...and these hold where it cannot be.
UTMOST = Limits(FAR, 1 << 33, FAR, None)


class Walk:
    """`ancestors` is None for an input's first chunk. `take` gets each table of whole records.

    Past the limits it raises OverflowError, or leaves that as the table's trouble.
    """

    def __init__(
        self,
        projection: Projection,
        reader: Reader,
        ancestors: Ancestors | None,
        limits: Limits,
        take: Callable[[Table], None],
    ) -> None:
        self._projection, self._reader, self._limits = projection, reader, limits
        guide, known = projection.guide, ancestors or Ancestors((), ())
        self._moves = guide.descend(projection.symbols_of(known)) if ancestors else [guide.move_at_document]
        self.table = table = Table(guide, self._moves, take)
        table.full_at = table.usually_full_at = min(max(LEAST_FULL, FULL_FOR_A_SITE * len(guide.states_at)), MOST_FULL)
        table.most = limits.size
        projection.begin(table, reader, known)
        self._keeps_document = bool(self._moves[0] & KEPT)
        if self._keeps_document:
            projection.open_document()

    @property
    def open_span(self) -> int:
        """How many bytes of the open record have been read."""
        return 0 if self.table.innermost == NO_NODE else self._latest.boundary.offset - self.table.open_record()

    @property
    def outer_levels(self) -> int:
        """How many nodes have been open for over half of what has been read, the document included."""
        return int((self.table.places[1 : self.table.level + 1] < self._latest.boundary.offset // 2).sum())

    def _blocks(self, reader: Reader) -> Iterator[None]:
        table, self._latest = self.table, reader
        self._projection.follow(reader)
        for _ in reader.blocks():
            if reader.scanner.opens + reader.scanner.closes > self._limits.depth:
                raise OverflowError
            if not table.error and (self.open_span > self._limits.span or table.size > self._limits.size):
                table.error, table.sound = TROUBLE, table.whole
            if table.error:
                table.hand_on()
                table.give_up()
                self._projection.give_up()
            yield

    def blocks(self, is_urgent: bool = False) -> Iterator[None]:
        """Pause after each block of the chunk. If rows are urgent, they do not wait for a full table."""
        table, due = self.table, 0.0
        for _ in self._blocks(self._reader):
            if is_urgent and table.whole and time.monotonic() > due:
                due = time.monotonic() + LONGEST_WAIT
                table.hand_on() if table.innermost == NO_NODE else table.hand_on_soon()
            yield

    def finish(self) -> None:
        """Read on to the end of the last record."""
        table = self.table
        self._projection.end_chunk()
        if table.innermost != NO_NODE:
            table.is_past_end = 1
            with contextlib.suppress(InputError):  # the chunk that holds this fault reports it
                if (
                    all(table.innermost != NO_NODE for _ in self._blocks(self._reader.onward()))
                    and self._keeps_document
                ):
                    self._projection.close_document()
        table.hand_on()
        del table.take  # it leads back to the projection, and the cycle would keep every buffer

    def descent(self) -> Descent:
        """Call it before `finish`, which opens and closes more."""
        return Descent(
            tuple(self._moves),
            self._projection.opened(self._reader),
            self._projection.lineage(self._reader),
            self._reader.format.encoding,
        )
