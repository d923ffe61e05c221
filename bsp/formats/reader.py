"""Drive a scanner over one chunk, through a bounded window."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import CLOSE, OPEN, Events
from bsp.formats.format import Format
from bsp.formats.names import HALF_PAIR, Spellings
from bsp.formats.scanner import FAILED, GO_ON, INTERLUDE, Scanner
from bsp.formats.tags import empty_tags, reserve_tags
from bsp.inputs.repairs import Repairs
from bsp.inputs.sources import Opened, Source, open_source
from bsp.native.primitives import LANES
from bsp.text.causes import message_of
from bsp.text.numbers import SCRATCH

BLOCK = 1 << 19  # bytes scanned at a time; with their events they stay in the cache
LOOKAHEAD = 1 << 16  # bytes on which a guess is based
PATIENCE = 1 << 22  # how far past its end a chunk reads on the strength of a guess
DEEP = 256
TOKEN_LIMIT = 1 << 28
PADDING = 2 * LANES
FAR = 1 << 62
FOUND = re.compile(rb".{0,16}[\x80-\xbf]{0,3}", re.DOTALL)
REFERENCE = re.compile(rb"[^;<\s]*;?")
WORD = re.compile(rb"[^\s(),;\[\]{}<>\"'/]{0,32}")


class Boundary(NamedTuple):
    offset: int
    state: int


class Abandoned(Exception):
    """A guessed start led so far past the chunk's end that it had better be confirmed first."""


def guess_start(opened: Opened, format: Format, begin: int, end: int) -> Boundary | None:
    """Guess where the first token in `begin:end` starts. None means that there seems to be none."""
    for cut in range(begin, end, LOOKAHEAD):
        index = format.guess(opened.read(cut - 1, LOOKAHEAD + LANES), cut - 1)
        if index >= 0:
            return Boundary(cut - 1 + index, format.usual_state) if cut - 1 + index < end else None
    return None


class Reader:
    """Yields the events of the tokens that start between a boundary and `end`."""

    def __init__(
        self,
        opened: Opened,
        format: Format,
        start: Boundary,
        end: int,
        depth: int | None,
        progress: Callable[[int], None] | None = None,
        ancestors: Any = None,
    ) -> None:
        self.ancestors = ancestors  # what the job has asked to know of them, if a review has told us
        self.check_growth: Callable[[int], None] = lambda unmatched: None
        self.observer: Callable[[], object] | None = None  # is called after each block, and needs all its events
        self.format, self.opened, self._progress = format, opened, progress
        self.asides = list(format.first_asides if start.offset == format.body else ())  # passed, but not scanned
        self.repairs = Repairs()  # only those of a chunk's own reader count
        self._read_into, is_bounded = format.supply(opened, start.offset, end, self.repairs)
        self._end = FAR if is_bounded else end
        self._limit = end + max(PATIENCE, end - start.offset) if depth is None else FAR
        likely_end = min(end, start.offset + 8 * opened.source.size) if opened.source.size else end
        self._block = min(BLOCK, max(likely_end - start.offset, 0) + 4096)
        self.scan: Callable[[Scanner], int] = format.new_scan(opened, start.offset, self.repairs)  # a job may swap it
        self.scanner = scanner = format.new_scanner()
        scanner.events = self.events = Events(labels_at_close=format.labels_at_close)
        self.events.origin, scanner.state = start
        scanner.least, scanner.most = (0, FAR) if depth is None else (depth, depth)
        scanner.wants_values, scanner.wants_text = format.wants.values, format.wants.text
        scanner.digits = np.empty(SCRATCH, np.uint8)
        scanner.open_tags, scanner.close_tags = empty_tags(), empty_tags()
        self._new_window(0)
        self._size_block(self._block)
        self.spellings, self._is_spelled = Spellings(), False
        self.spellings.is_latin = format.encoding != "utf-8"

    @property
    def boundary(self) -> Boundary:
        return Boundary(self.events.origin + self.scanner.position, self.scanner.state)

    def _size_block(self, block: int) -> None:
        self._block = block
        has_values = self.format.wants.values and not self.format.has_tags
        self.events.resize(2 * block + PADDING, has_values)  # Newick's "(" can be two events
        self.scanner.marks = np.empty(block + PADDING, np.int32)

    def _new_window(self, size: int) -> None:
        window, self._room = np.empty(size + PADDING + len(self.format.appendix), np.uint8), size
        window[size : size + PADDING], window[size + PADDING :] = 0, self.format.appendix
        self.format.attach(self.scanner, window)

    def _refill(self, size: int) -> None:
        """Slide the unread bytes to the front of the window, and fill it up to `size`."""
        scanner, events = self.scanner, self.events
        rest = events.window[scanner.position : scanner.size]
        if size > self._room:
            self._new_window(size)
        window, kept = events.window, len(rest)
        window[:kept] = rest
        events.origin += scanner.position
        scanner.position = 0
        scanner.size = kept + self._read_into(window.data[kept:size], events.origin + kept)
        scanner.is_last = scanner.size < size
        window[scanner.size : scanner.size + PADDING] = 0

    def _advance(self, stalled: bool) -> None:
        scanner = self.scanner
        unread = scanner.size - scanner.position
        if self.boundary.offset + unread > self._limit:
            raise Abandoned
        if stalled and unread >= TOKEN_LIMIT:
            raise self.error(f"this token is longer than the limit of {TOKEN_LIMIT >> 20} MiB", scanner.position)
        if (stalled and self._block < 4096) or (self._block < BLOCK and scanner.size):  # a long tail
            self._size_block(2 * self._block)
        if not scanner.is_last and (stalled or 2 * unread < self._block):
            self._refill(max(self._block, 2 * unread))

    def _skip_interlude(self) -> int:
        scanner, events = self.scanner, self.events
        self.opened.give_back(events.window[scanner.position : scanner.size].tobytes(), self.boundary.offset)
        events.origin, scanner.state = self.format.skip_interlude(self.opened, *self.boundary)
        scanner.position = scanner.size = scanner.is_last = 0
        self.asides += self.format.asides
        return GO_ON

    def blocks(self) -> Iterator[Events]:
        """Yield the same `Events` again and again. Raise InputError after the events before it."""
        scanner, events = self.scanner, self.events
        status, stalled = GO_ON, False
        while status == GO_ON:
            self._advance(stalled)
            events.start, events.count = scanner.position, 0
            scanner.until = min(scanner.size, scanner.position + self._block)
            scanner.stop = self._end - events.origin
            if self.format.has_tags:
                reserve_tags(scanner.open_tags, scanner.opens, self._block + 1, scanner.size)
                reserve_tags(scanner.close_tags, scanner.closes, self._block + 1, scanner.size)
            had_all = stalled and scanner.is_last and scanner.until == scanner.size
            status = self.format.after_block(self.opened, scanner, self.scan(scanner), self.repairs)
            stalled = scanner.position == events.start
            assert not (status == GO_ON and stalled and had_all), "the scanner waits for bytes that will never come"
            self._is_spelled = False
            self.check_growth(scanner.opens + scanner.closes)
            if self.observer:
                self.observer()
            yield events
            if self._progress:
                self._progress(self.opened.share_of(scanner.position - events.start))
            if status == INTERLUDE:
                status, stalled = self._skip_interlude(), False
        if status == FAILED:
            raise self.failure(scanner.error, scanner.error_at)

    def skip_trees(self, count: int) -> bool:
        """Pass over the first trees of Newick as if they were one long token. Return False if there are fewer."""
        scanner, end, self._end, depth = self.scanner, self._end, FAR, 0
        for events in self.blocks():
            kinds = events.kind[: events.count]
            roots = np.flatnonzero(np.cumsum((kinds == OPEN).astype(np.int32) - (kinds == CLOSE)) == -depth)
            if len(roots) >= count:
                scanner.position, scanner.opens, count = int(events.end[roots[count - 1]]), 0, 0
                break
            count, depth = count - len(roots), scanner.opens
        self._end = end
        return not count

    def spell_names(self) -> Spellings:
        """Decode the names of the current block, once."""
        if not self._is_spelled and (status := self.format.spell_names(self.opened, self.scanner, self.spellings)):
            raise self.failure(self.spellings.error, -1 - status)
        self._is_spelled = True
        if self.spellings.has_halves:
            self.opened.warnings.add(HALF_PAIR)
        return self.spellings

    def new_decoder(self, text: Any = None) -> Any:
        return self.format.new_decoder(self.opened.warnings.add, text)

    def error(self, cause: str, at: int) -> InputError:
        return InputError(self.opened.source.path, cause, self.events.origin + at)

    def failure(self, code: int, at: int) -> InputError:
        """Word a kernel's error. What it quotes must not depend on where the window ends."""
        scanner = self.scanner
        ahead = self.events.window[max(at, 0) : scanner.size][:64].tobytes()
        ahead += self.opened.read(self.events.origin + scanner.size, 64 - len(ahead))
        self.opened.check_rest()
        depth = scanner.least + scanner.opens - scanner.closes
        return self.error(describe(code, ahead, depth=depth, **self.format.details(scanner)), at)

    def onward(self) -> "Reader":
        """Return a reader of all that follows this one's chunk."""
        return Reader(self.opened, self.format, self.boundary, FAR, None)


def starts_deep(opened: Opened, format: Format) -> bool:
    """Tell whether an input's first block has many nodes that stay open, as a chain's is."""
    if format.starts_deep is None:
        reader = Reader(opened, format, Boundary(format.body, format.first_state), format.body + BLOCK, 0)
        events = next(reader.blocks())
        format.starts_deep = reader.scanner.opens > max(events.count // 8, DEEP)
    return format.starts_deep


def error_in_text(source: Source, offset: int, cause: int) -> InputError:
    """Word a fault that was noted and read past."""
    ahead = b""
    if source.is_rereadable:
        with open_source(source) as opened:
            ahead = opened.read(offset, 64)
    return InputError(source.path, describe(cause, ahead), offset, source.line_at(offset))


def describe(cause: int | str, ahead: bytes, **fields: object) -> str:
    """Fill in a message, or the one that has this code, from the bytes at its place."""

    def quoted(pattern: re.Pattern[bytes]) -> str:
        found = pattern.match(ahead)
        return repr(((found and found[0]) or ahead[:1]).decode(errors="backslashreplace")).replace("\\\\x", "\\x")

    found = quoted(FOUND) if ahead else "the end of the input"
    message = cause if isinstance(cause, str) else message_of(cause)
    return message.format(found=found, word=quoted(WORD), reference=quoted(REFERENCE), **fields)
