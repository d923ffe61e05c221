"""Guess which nodes are open where a chunk starts, and check the guesses once the shapes have met."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import CLOSE, LEAF, OPEN
from bsp.formats.format import Format
from bsp.formats.reader import Abandoned, Boundary, Reader, guess_start
from bsp.inputs.parts import Starved
from bsp.inputs.sources import Opened
from bsp.native.structs import Array
from bsp.queries.engine.projection import Ancestors
from bsp.queries.engine.table import Guide
from bsp.queries.language.automaton import DEAD

HEAD, NEARBY = 1 << 15, 1 << 13  # bytes
PHRASES = (5, 3, 1)  # lengths in events, the surest first
DEEPEST = 256

#: A kind and a name.
Event = tuple[int, bytes]
Names = tuple[bytes, ...]


def _events(opened: Opened, format: Format, start: Boundary, end: int) -> list[Event]:
    events = []
    with contextlib.suppress(InputError, Abandoned, Starved):  # the chunk that holds a fault reports it
        for block in Reader(opened, format, start, end, None).blocks():
            data, spans = block.window.tobytes(), (block.kind, block.name_begin, block.name_end)
            rows = zip(*(span[: block.count].tolist() for span in spans), strict=True)
            events += [(kind, data[begin:stop]) for kind, begin, stop in rows if kind <= LEAF]
    return events


def _unmatched(events: Sequence[Event]) -> tuple[list[int], list[bytes]]:
    """Return the indices of the closes, and the names of the opens."""
    closes, opens = list[int](), list[bytes]()
    for index, (kind, name) in enumerate(events):
        if kind == OPEN:
            opens.append(name)
        elif kind == CLOSE:
            opens.pop() if opens else closes.append(index)
    return closes, opens


class Landmarks:
    """The ancestors under which each short phrase of events was seen in the head of an input."""

    def __init__(self, opened: Opened, format: Format) -> None:
        self.format = format
        events = _events(opened, format, Boundary(format.body, format.first_state), format.body + HEAD)
        stacks: list[Names] = [()]
        for kind, name in events:
            stack = stacks[-1]
            stacks.append((*stack, name)[:DEEPEST] if kind == OPEN else stack[:-1] if kind == CLOSE else stack)
        self._seen: dict[tuple[Event, ...], Names] = {}
        for length in PHRASES:
            phrases = zip(*(events[skipped:] for skipped in range(length)), strict=False)
            self._seen.update(zip(phrases, stacks, strict=False))
        self._usual = min(stacks[len(stacks) // 2 : -1] or [()], key=len)

    def _above(self, events: Sequence[Event], at: int) -> Names:
        phrases = (tuple(events[at : at + length]) for length in PHRASES)
        return next((self._seen[phrase] for phrase in phrases if phrase in self._seen), self._usual)

    def names_at(self, opened: Opened, start: Boundary) -> Sequence[bytes]:
        """Read the bytes around a chunk's start. Only the ancestors of their lowest level are a guess."""
        format, begin = self.format, start.offset - NEARBY
        if begin <= format.body:
            return _unmatched(_events(opened, format, Boundary(format.body, format.first_state), start.offset))[1]
        first = guess_start(opened, format, begin, start.offset)
        behind = _events(opened, format, first, start.offset) if first else []
        events = behind + _events(opened, format, start, start.offset + NEARBY)
        (earlier, inner), closes = _unmatched(behind), _unmatched(events)[0]
        lowest = closes[-1] + 1 if closes else 0
        outer = self._above(events, lowest) if lowest < len(events) or not closes else ()
        # JSON's closes have no names.
        likely = dict(enumerate(self._above(events, earlier[-1] + 1 if earlier else 0)))
        closing = enumerate(reversed(closes[len(earlier) :]), len(outer))
        return [*outer, *(events[close][1] or likely.get(level, b"") for level, close in closing), *inner]


class Descent(NamedTuple):
    """What a fold assumed of its ancestors, and what it leaves open."""

    assumed: Array = np.empty(0, np.int32)  # the moves of those whose children it met
    opened: Array = np.empty(0, np.int32)  # symbols
    lineage: Any = None  # of XML's namespaces, if they matter


class Lineup:
    """The true ancestors, from one chunk to the next. It takes time in step with what those close and open."""

    def __init__(self, guide: Guide, owned: int) -> None:
        self._guide, self._owned, self._depth = guide, owned, 1
        self._moves = guide.descend(guide.move_at_document, np.empty(0, np.int32), owned)
        self._bindings: Any = ()

    def copy(self) -> "Lineup":
        other = copy.copy(self)
        other._moves = self._moves.copy()
        return other

    def _innermost(self, count: int) -> Array:
        return self._moves[max(self._depth - count, 0) : self._depth]

    def ancestors(self, closes: int) -> Ancestors:
        """A chunk takes the outermost that it is told of for the document, so there is one to spare."""
        return Ancestors.of(self._innermost(closes + 2), self._bindings)

    def agrees_with(self, descent: Descent, closes: int) -> bool:
        true, unknown = self._innermost(closes + 1), closes + 1 - len(descent.assumed)
        is_same = (true[:unknown] == DEAD).all() and np.array_equal(true[unknown:], descent.assumed)
        return bool(is_same) and (not descent.lineage or descent.lineage.is_right(self._bindings))

    def follow(self, descent: Descent, closes: int) -> None:
        parent, opens = self._depth - closes - 1, len(descent.opened)
        if parent + opens >= len(self._moves):
            self._moves = np.resize(self._moves, 2 * (parent + opens + 1))
        if opens:
            self._moves[parent : parent + opens + 1] = self._guide.descend(
                self._moves[parent], descent.opened, self._owned
            )
        self._depth = parent + opens + 1
        self._bindings = descent.lineage.after(self._bindings, closes, opens) if descent.lineage else ()
