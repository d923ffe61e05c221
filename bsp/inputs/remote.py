"""A file on a server, of whatever protocol. A library's error may quote the URL, so none of its text is passed on."""

import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from bsp.errors import Error
from bsp.inputs.places import PIECE, Pieces, Place, Raw, Unreadable

T = TypeVar("T")

RETRIES, FIRST_PAUSE = 4, 0.25  # seconds, doubled each time
LARGEST_FETCH, BEHIND = 1 << 23, 1 << 14
NO_FILE = "there is no such file"


class Setback(Exception):
    """A failure that may pass. Its `cause` is fit to be shown."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        self.cause, self.pause = cause, pause


def _retried(attempt: Callable[[], Iterable[T]]) -> Generator[T, None, None]:
    """Yield from one attempt after another, until one ends well. One that yields anything starts the count anew."""
    failures = 0
    while True:
        try:
            for item in attempt():
                failures = 0
                yield item
            return
        except (Unreadable, Error):
            raise
        except Exception as error:
            setback = error if isinstance(error, Setback) else Setback(type(error).__name__)
        if failures == RETRIES:
            raise Unreadable(f"it could not be fetched in {RETRIES + 1} tries ({setback.cause})")
        time.sleep(max(FIRST_PAUSE * 2**failures, setback.pause))
        failures += 1


def patiently(ask: Callable[[], T]) -> T:
    return next(_retried(lambda: [ask()]))


@dataclass(frozen=True)
class Remote(Place):
    url: str = field(repr=False)
    has_ranges: bool

    @property
    def obstacle(self) -> str:
        return "" if self.has_ranges else "on a server that gives no ranges"


class OpenRemote(Raw):
    def __init__(self, remote: Remote) -> None:
        self._size, self._has_ranges = remote.size, remote.has_ranges
        self._base, self._held, self._ahead = 0, b"", PIECE

    def download(self, span: range | None) -> Iterable[bytes]:
        """Try once to fetch some bytes, or the whole file. Raise Unreadable if it has changed."""
        raise NotImplementedError

    def _fetch(self, begin: int, end: int) -> bytes:
        def rest() -> Pieces:
            nonlocal begin
            if begin < end:
                for piece in filter(None, self.download(range(begin, end))):
                    begin += len(piece)
                    yield piece
            if begin < end:
                raise Setback("the answer was cut short")

        return b"".join(_retried(rest))

    def read(self, offset: int, size: int) -> bytes:
        """Fetch ever more at once, while the reads follow each other."""
        end, held_end = min(offset + size, self._size), self._base + len(self._held)
        if offset < end and not (self._base <= offset and end <= held_end):
            goes_on = self._base <= offset <= held_end
            self._ahead = min(2 * self._ahead, LARGEST_FETCH) if goes_on else PIECE
            base = max(offset - BEHIND, self._base if goes_on else 0)
            kept = self._held[base - self._base :] if goes_on else b""
            until = min(max(end, base + len(kept) + self._ahead), self._size)
            self._base, self._held = base, kept + self._fetch(base + len(kept), until)
        return self._held[offset - self._base : end - self._base] if offset < end else b""

    def _past_told(self) -> Pieces:
        """Download from the start, and give what is new."""
        at = 0
        for piece in self.download(None):
            if (at := at + len(piece)) > self.told:
                piece, self.told = piece[self.told - at :], at
                yield piece
        if at < max(self._size, self.told):
            raise Setback("the answer was cut short")

    def pieces(self, offset: int = 0) -> Pieces:
        return super().pieces(offset) if self._has_ranges else _retried(self._past_told)
