"""Guess which nodes are open where a chunk starts, and check the guesses once the shapes have met."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from bsp.errors import InputError
from bsp.formats.events import CLOSE, LEAF, OPEN
from bsp.formats.format import Format
from bsp.formats.reader import Abandoned, Boundary, Reader, guess_start
from bsp.inputs.parts import Starved
from bsp.inputs.sources import Opened
from bsp.query.records.projection import Ancestors, Label, Projection
from homs.query.automaton import DEAD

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

    assumed: tuple[int, ...]  # the moves from the document down
    opened: tuple[Label, ...]
    lineage: Any  # of XML's namespaces, if they matter
    encoding: str = "utf-8"

    def is_right(self, projection: Projection, true: Ancestors, closes: int) -> bool:
        """Only the ancestors whose children the chunk met count."""
        moves = projection.guide.descend(projection.symbols_of(true))
        is_same = [*[DEAD] * (closes + 1), *self.assumed][-closes - 1 :] == moves[-closes - 1 :]
        return is_same and (not self.lineage or self.lineage.is_right(true.bindings))

    def after(self, true: Ancestors, closes: int) -> Ancestors:
        bindings = self.lineage.after(true.bindings, closes, len(self.opened)) if self.lineage else ()
        return Ancestors(true.labels[: len(true.labels) - closes] + self.opened, bindings)
