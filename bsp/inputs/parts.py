"""A chunk of a stream, and the bytes that its rank has of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

from bsp.errors import Error
from bsp.inputs.entries import BEHIND, Entry, Measure, decoded_from
from bsp.inputs.places import Pieces, Raw
from bsp.inputs.sources import Opened, Source
from bsp.inputs.streams import Sliding

UNKNOWN_END = 1 << 62
FIRST_RANGE, DECODED_RANGE = 1 << 22, 1 << 25  # bytes: compressed, until the ratio is known, and then decoded

#: The bits between which to look for units, and whether one is known to start at the first.
Range = tuple[int, int, bool]


class Starved(Error):
    """A chunk has read past the bytes that it was given."""


def starve(_: object) -> Pieces:
    raise Starved("a part of the stream is out of reach")
    yield


@dataclass(eq=False)
class Part:
    """It has the stream's `head`; `held`, from the offset `base`; and then whatever comes `onward`."""

    head: bytes = b""
    base: int = 0
    held: Sequence[Any] = ()  # bytes, or views of them
    onward: Callable[[Callable[[str], None]], Pieces] = starve
    encoding: str = ""  # of a pipe, which is known only once it is open
    density: float = 1  # stored bytes for each decoded one
    beyond: Callable[[Callable[[str], None]], Pieces] = starve  # what `onward` is once the part's own bytes are held

    def hold(self, own: Sequence[bytes]) -> None:
        if own:
            self.held, self.onward = [*self.held, *own], self.beyond

    def release(self) -> None:
        self.head, self.held, self.onward, self.beyond = b"", (), starve, starve


class OpenedPart(Opened):
    def __init__(self, source: Source, part: Part, is_last: bool) -> None:
        super().__init__(source, Raw())
        self.encoding, self._part, self._is_last = part.encoding or source.text_encoding, part, is_last
        warnings = self.warnings if is_last else set()  # a later chunk has those of the bytes past our end

        def pieces() -> Pieces:
            yield from part.held
            yield from part.onward(lambda text: warnings.add(f"{source.path}: {text}"))

        self._window = Sliding(pieces(), part.base, 16 * BEHIND)

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        head = self._part.head[offset : offset + len(buffer)] if offset < self._window.base else b""
        buffer[: len(head)] = head
        if len(head) == len(buffer):
            return len(head)
        if offset + len(head) < self._window.base:
            next(starve(self))
        return len(head) + self._window.read_into(buffer[len(head) :], offset + len(head))

    @property
    def position(self) -> int:  # type: ignore[override]
        return self._window.end

    def share_of(self, scanned: int) -> int:
        return round(scanned * self._part.density)

    def check_rest(self) -> None:
        if self._is_last and self.source.is_rereadable:
            self.read_far()

    def close(self) -> None:
        self._window.close()


def entered_waves(
    source: Source,
    head: bytes,
    width: int,
    count: int | None,
    warnings: set[str],
    measure_all: Callable[[list[Range]], Sequence[Measure | None]],
) -> Iterator[list[tuple[int, int, int, Part]]]:
    """Have `width` ranges at a time decoded, and settle their offsets. Yield each one's index, begin, end and part.

    After a wrong guess the next wave starts from the true place. After damage one part takes all the rest.
    """
    from bsp.inputs.bzip2 import summed

    entry, offset, behind, whole, size = Entry(0), 0, b"", 8 * source.size, 8.0 * FIRST_RANGE
    while entry.bit < whole:
        step = ceil((whole - entry.bit) / width / ceil((whole - entry.bit) / width / size))
        step = min(ceil(size), ceil(whole / count)) if count else step
        ranges = [(at, at + step, at == entry.bit) for at in range(entry.bit, whole, step)[:width]]
        wave = []
        for index, ((_, end, _), found) in enumerate(zip(ranges, measure_all(ranges), strict=True)):
            if entry.bit >= min(end, whole):
                continue
            part = Part(head, offset - len(behind), [behind], partial(decoded_from, source, entry))
            checksum = summed(entry.checksum, found.sums) if found and found.start == entry.bit else None
            if found is None or checksum is None:
                if not index:
                    yield [(0, offset, UNKNOWN_END, part)]
                    return
                break
            entry, bits = Entry(found.stop, checksum), found.stop - found.start
            part.beyond, part.density = partial(decoded_from, source, entry), bits / 8 / (found.length or 1)
            warnings.update(f"{source.path}: {text}" for text in found.warnings)
            if found.length or (entry.bit == whole and not offset):
                wave.append((index, offset, offset + found.length, part))
            offset, behind = offset + found.length, (behind + found.tail)[-BEHIND:]
            if found.length > BEHIND:
                size = max(8 * DECODED_RANGE * part.density, bits / found.units)
        if wave:
            yield wave
