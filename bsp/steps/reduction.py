"""What the steps of the algorithm ask of a job, whatever it computes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.format import Format, Tally
from bsp.formats.reader import Reader
from bsp.formats.registry import format_class
from bsp.formats.tags import TagList
from bsp.inputs.chunks import Chunk, Pace
from bsp.inputs.sources import Opened, OpenedStream, Source
from bsp.native.structs import Array
from bsp.outputs.destination import Destination
from bsp.outputs.outlet import Outlet

#: The value of some adjacent trees, as rows. It has no rows if there are no trees.
Forest = Array


class Slope(NamedTuple):
    """Unmatched opens or closes in file order. An open has the forest after it, a close the one before."""

    counts: Array  # how many rows each forest has
    forests: Array
    labels: Array | None  # None if the format names its nodes at their other end
    tags: TagList | None = None

    def parts(self, ranges: Iterable[tuple[int, int]]) -> Iterator["Slope"]:
        """Yield views of some ascending ranges."""
        done = row = 0
        for start, stop in ranges:
            first = row + self._rows(done, start)
            done, row = stop, first + self._rows(start, stop)
            labels = None if self.labels is None else self.labels[start:stop]
            yield Slope(
                self.counts[start:stop], self.forests[first:row], labels, self.tags and self.tags.part(start, stop)
            )

    def _rows(self, start: int, stop: int) -> int:
        return int(self.counts[start:stop].sum(dtype=np.int64)) if len(self.forests) and start < stop else 0


class Folded(NamedTuple):
    closes: Slope
    middle: Forest
    opens: Slope
    note: Any = None  # small, for `begin_finish`
    needs_root: bool = False  # whether it holds something that no context can carry


class Piece(NamedTuple):
    """A pair as the root gets it: whole, or its innermost node and the context of the rest."""

    opens: Slope
    closes: Slope
    context: Array | None = None


class Share(NamedTuple):
    """What some ranks give the root: middles by chunk, pieces or faults by pair, and those that the job has packed."""

    middles: dict[int, Forest]
    pieces: dict[int, Any]
    packed: list[Any]

    @classmethod
    def joined(cls, shares: Iterable["Share"]) -> "Share":
        whole = cls({}, {}, [])
        for middles, pieces, packed in shares:
            whole.middles.update(middles)
            whole.pieces.update(pieces)
            whole.packed.extend(packed)
        return whole


#: A move of the finish has one of these in its low bits, and the number of a pair or a chunk above them.
CLOSE_PAIR, ADD_MIDDLE, OPEN_PAIR, END_INPUT = range(4)
MOVE_BITS = 2
SHORT_PAIR = 1 << 12  # nodes, up to which a pair costs more as a message of its own than as a copy

#: Call a reduction's method once for each of some arguments, spread over the workers.
Visit = Callable[[Callable[[Any, Any], Any], Sequence[Any]], list[Any]]


class Occasion(NamedTuple):
    """What the root knows of the run."""

    workers: int = 1
    paths: Sequence[str] = ()  # the inputs, as the user gave them
    note: Callable[[str], None] = lambda text: None
    algorithm: str = "hybrid"  # that was asked for


class Reduction:
    """A job in the form that supersteps and rounds run.

    `opens` and `closes` are the two halves of one mating pair: a chain of nodes, each inside the
    one before it in `opens`, and closed in the opposite order.
    """

    name = "the job"
    identity: Any  # all that decides its results, for telling one job from another
    wants: Wants
    has_contexts: bool
    context_cost = 1  # how many times as long it takes to compose a node as to climb it, if that is much
    empty: Forest
    needs_scratch = goes_down = False
    scratch = ""
    occasion = Occasion()
    destination = Destination()
    outlet: Outlet | None = None  # on the root, if the destination flows
    pace = Pace.AT_ONCE
    sample: int | None = None  # how many more bytes to read, if it reads only the start, in turn

    def __init__(self) -> None:
        self.warnings: set[str] = set()  # whoever runs a step carries these to the user
        self._latest: tuple[Source, Format | InputError] | None = None

    def format_of(self, opened: Opened) -> Format:
        """Read an input's prolog, unless the last chunk was of the same input."""
        if self._latest is None or self._latest[0] != opened.source or isinstance(opened, OpenedStream):
            try:
                self._latest = opened.source, format_class(opened.source.format)(opened, self.wants)
            except InputError as error:  # finding it may have taken seconds, which every chunk would spend again
                self._latest = opened.source, error
        if isinstance(self._latest[1], InputError):
            raise self._latest[1].with_traceback(None)
        return self._latest[1]

    def telling(self, warnings: set[str]) -> set[str]:
        """Return those of all the ranks' warnings that bear on the answer. Called on the root."""
        return warnings

    def files_of(self, note: Any) -> list[str]:
        """Name the scratch files that a fold may have written."""
        return []

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        """Reduce a chunk's events to its closes, its middle and its opens."""
        raise NotImplementedError

    def check_ancestors(self, notes: Sequence[Any], closes: Sequence[int], above: Any) -> tuple[dict[int, Any], Any]:
        """Follow confirmed chunks from the ancestors of the first, or None at an input's start.

        Return what to tell each chunk that assumed the wrong things of its ancestors, and those that follow the last.
        """
        return {}, None

    def pour(self, shapes: Sequence[Any]) -> bool:
        """If it has a `pace`, let the rows of a confirmed wave leave, and tell whether more are wanted. On the root."""
        if self.sample is not None:
            self.sample -= sum(shape.stop.offset - shape.start.offset for shape in shapes)
        return self.has_read_all

    @property
    def has_read_all(self) -> bool:
        return self.sample is None or self.sample > 0

    def compose(self, opens: Slope, closes: Slope) -> Array:
        """Return the context of a chain."""
        raise NotImplementedError

    def check_tally(self, tally: Tally) -> None:
        """Warn or raise, if the job does not suit the phylogenies that were read. Called on the root."""

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        """Called on the root before it finishes, with the note of each accepted fold."""

    def pack(self, share: Share) -> Share:
        """Put a rank's share in the form that is quickest for `finish`."""
        return share

    def finish(self, moves: Array, share: Share) -> Forest:
        """Return the forest of all the inputs. Called on the root."""
        raise NotImplementedError

    def answer(self, forest: Forest) -> Any:
        raise NotImplementedError

    def deliver(self, answer: Any, visit: Visit) -> Any:
        """If the job `goes_down`, have the workers write its rows. Called on the root."""
        raise NotImplementedError
