"""Guess which nodes are open where a chunk starts, and check the guesses once the shapes have met."""

import contextlib
import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import CLOSE, LEAF, OPEN
from bsp.formats.format import Format
from bsp.formats.reader import Abandoned, Boundary, Reader, guess_start
from bsp.inputs.parts import Starved
from bsp.inputs.sources import Opened
from bsp.queries.engine.projection import Ancestors
from bsp.queries.engine.table import Guide

HEAD, NEARBY = 1 << 15, 1 << 13  # bytes
PHRASES = (5, 3, 1)  # lengths in events, the surest first
DEEPEST = 256
MOVE = 4  # bytes of a move, or of a symbol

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
    """What a fold assumed of its ancestors, and what it leaves open. Bytes travel at a fraction of an array's cost."""

    assumed: bytes = b""  # the moves of those whose children it met, as int32
    opened: bytes = b""  # symbols, likewise
    lineage: Any = None  # of XML's namespaces, if they matter


class Lineup:
    """The true ancestors, from one chunk to the next. It takes time in step with what those close and open."""

    def __init__(self, guide: Guide, owned: int) -> None:
        def descend(parent: bytes, opened: bytes) -> bytes:
            return guide.descend(np.frombuffer(parent, np.int32)[0], np.frombuffer(opened, np.int32), owned).tobytes()

        self._descend = lru_cache(DEEPEST)(descend)  # most cuts leave one of a few chains open
        self._moves = bytearray(self._descend(np.int32(guide.move_at_document).tobytes(), b""))
        self._bindings: Any = ()

    def copy(self) -> "Lineup":
        other = copy.copy(self)
        other._moves = self._moves.copy()
        return other

    def ancestors(self, closes: int) -> Ancestors:
        """A chunk takes the outermost that it is told of for the document, so there is one to spare."""
        return Ancestors(bytes(self._moves[max(len(self._moves) - MOVE * (closes + 2), 0) :]), self._bindings)

    def agrees_with(self, descent: Descent, closes: int) -> bool:
        """Those above what it assumed it took to be `DEAD`, which is zero."""
        is_same = self._moves.endswith(descent.assumed.rjust(MOVE * (closes + 1), b"\0"))
        return is_same and (not descent.lineage or descent.lineage.is_right(self._bindings))

    def follow(self, descent: Descent, closes: int) -> None:
        moves, (_, opened, lineage) = self._moves, descent
        del moves[len(moves) - MOVE * closes :]
        if opened:
            moves[-MOVE:] = self._descend(bytes(moves[-MOVE:]), opened)
        self._bindings = lineage.after(self._bindings, closes, len(opened) // MOVE) if lineage else ()
