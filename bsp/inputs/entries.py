"""Enter a compressed file in the middle: at a bzip2 or xz block, a gzip member or a zstd frame.

Where such a unit starts is one more guess. A range is decoded from the first start that works, and the stop of the
range before it confirms that start. Positions count bits.
"""

import bisect
import contextlib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from bsp.inputs import compression, xz
from bsp.inputs.compression import GoesOn, Warn
from bsp.inputs.encodings import NATIVE
from bsp.inputs.places import PIECE, Damaged, Pieces, Raw, Unreadable
from bsp.inputs.sources import Source

STARTS = {"gzip": rb"\x1f\x8b\x08", "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18"}
PROBE = 1 << 23  # bytes within which a second unit must start
MOST_HELD = 1 << 27  # decoded bytes of one range; if there are more, they are decoded again for the fold
BEHIND = 1 << 17  # bytes before its start that a chunk may look at


class Entry(NamedTuple):
    bit: int
    checksum: int = 0  # of bzip2's stream so far


class Measure(NamedTuple):
    """The units that start in a range."""

    start: int
    stop: int
    units: int
    length: int
    tail: bytes
    sums: list[int]
    warnings: list[str]


@lru_cache(1)
def _xz_blocks(source: Source) -> list[xz.Block]:
    with contextlib.closing(source.place.open()) as raw:
        return xz.blocks_of(raw, source.size)


def _later_xz_blocks(source: Source, bit: int) -> list[xz.Block]:
    return (blocks := _xz_blocks(source))[bisect.bisect_left(blocks, bit, key=lambda block: 8 * block.begin) :]


def _starts(source: Source, raw: Raw, begin: int, end: int) -> Iterator[int]:
    if source.stream == "bzip2":
        from bsp.inputs.bzip2 import marks_from

        yield from takewhile(end.__gt__, marks_from(raw, begin))
    elif source.stream == "xz":
        yield from takewhile(end.__gt__, (8 * block.begin for block in _later_xz_blocks(source, begin)))
    else:
        for at in range(begin + 7 >> 3, min(end + 7 >> 3, source.size), PIECE):
            found = (8 * (at + each.start()) for each in re.finditer(STARTS[source.stream], raw.read(at, PIECE + 3)))
            yield from takewhile(min(end, 8 * (at + PIECE)).__gt__, found)


def _units(source: Source, raw: Raw, bit: int, warn: Warn, goes_on: GoesOn, note_sum: Callable[[int], None]) -> Pieces:
    if source.stream == "bzip2":
        from bsp.inputs.bzip2 import blocks

        return blocks(raw, bit, warn, goes_on, note_sum, 1)
    if source.stream == "xz":
        return xz.texts(raw, _later_xz_blocks(source, bit), goes_on)
    return compression.unpacked(source.stream, raw.pieces(bit >> 3), warn, goes_on, bit >> 3)


def decoded_from(source: Source, entry: Entry, warn: Warn) -> Pieces:
    from bsp.inputs.bzip2 import checker

    with contextlib.closing(source.place.open()) as raw:
        if entry.bit < 8 * source.size:
            yield from _units(source, raw, entry.bit, warn, lambda _: True, checker(entry.checksum))


def can_enter(source: Source) -> bool:
    if source.stream not in compression.SIGNATURES or source.place.obstacle or source.encoding not in NATIVE.values():
        return False
    if source.stream in ("bzip2", "xz"):
        return source.stream == "bzip2" or len(_xz_blocks(source)) > 1
    with contextlib.closing(source.place.open()) as raw:
        for start in _starts(source, raw, 1, 8 * PROBE):
            with contextlib.suppress(Damaged):
                if next(filter(None, _units(source, raw, start, _ignore, lambda _: True, _ignore)), None):
                    return True
    return False


def _ignore(_: object) -> None:
    pass


def _measure_from(source: Source, raw: Raw, start: int, end: int, starts: list[int]) -> tuple[Measure, list[bytes]]:
    """`starts` gets the position of each unit that is reached."""
    sums, warnings, held, length = list[int](), list[str](), list[bytes](), 0

    def goes_on(bit: int) -> bool:
        starts.append(bit)
        return bit < end or len(starts) == 1

    for piece in _units(source, raw, start, warnings.append, goes_on, sums.append):
        held.append(piece)
        length += len(piece)
        if length > MOST_HELD:
            held = [b"".join(held)[-BEHIND:]]
    tail = b""
    for piece in reversed(held):
        if len(tail := piece[-BEHIND:] + tail) >= BEHIND:
            break
    stop = starts[-1] if len(starts) > 1 and starts[-1] >= end else 8 * source.size
    return Measure(start, stop, len(starts), length, tail[-BEHIND:], sums, warnings), held * (length <= MOST_HELD)


def measure(source: Source, begin: int, end: int, is_certain: bool) -> tuple[Measure | None, list[bytes]]:
    """Decode a range, and return its text too. There is no measure if it has no start, or is damaged."""
    with contextlib.suppress(OSError, Unreadable), contextlib.closing(source.place.open()) as raw:
        for start in [begin] if is_certain else _starts(source, raw, begin, end):
            starts: list[int] = []
            with contextlib.suppress(Damaged):
                return _measure_from(source, raw, start, end, starts)
            if len(starts) > 1:
                break
    return None, []
