"""bzip2, block by block. A block starts at any bit with a 48-bit mark; we wrap it as a stream for the library."""

import bisect
import bz2
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import islice

import numpy as np

from bsp.inputs.compression import CORRUPT, MOST_PADDING, TOO_MANY_ZEROS, TOO_SOON, GoesOn, Warn
from bsp.inputs.places import PIECE, Damaged, Pieces, Raw

BLOCK, END = 0x314159265359, 0x177245385090
HEADER_BITS, MARK_BITS, SUM_BITS = 32, 48, 32
LONGEST = 8 * 2_400_000  # bits: 900,000 symbols of 20 each, and their tables
MISMATCH = CORRUPT.format("bzip2", "a stream's checksum is wrong")


@cache
def _slices() -> tuple[np.ndarray, dict[int, list[tuple[int, int]]]]:
    """Wherever a mark starts, one aligned pair of bytes begins within its first 16 bits."""
    marks = defaultdict(list)
    for mark in (BLOCK, END):
        for back in range(16):
            marks[int.from_bytes((mark >> 32 - back & 0xFFFF).to_bytes(2), "little")].append((back, mark))
    is_slice = np.zeros(1 << 16, bool)
    is_slice[list(marks)] = True
    return is_slice, marks


def _bits(data: bytes, at: int, count: int) -> int:
    spelled = data[at >> 3 : at + count + 7 >> 3].ljust((at % 8 + count + 7) // 8, b"\0")
    return int.from_bytes(spelled) >> -(at + count) % 8 & (1 << count) - 1


def marks_from(raw: Raw, bit: int) -> Iterator[int]:
    """Yield the places that look like a block's start or a stream's end."""
    is_slice, marks = _slices()
    at = bit >> 3
    while data := raw.read(at, PIECE + 8):
        pairs = np.frombuffer(data, "<u2", len(data) // 2)
        for index in np.flatnonzero(is_slice.take(pairs)).tolist():
            for back, mark in marks[int(pairs[index])]:
                start = 16 * index - back
                if 0 <= start < 8 * PIECE and 8 * at + start >= bit and _bits(data, start, MARK_BITS) == mark:
                    yield 8 * at + start
        at += PIECE


def _wrapped(raw: Raw, begin: int, end: int) -> bytes:
    data = np.frombuffer(raw.read(begin >> 3, (end - begin >> 3) + 2).ljust((end - begin >> 3) + 2, b"\0"), np.uint8)
    shifted = (data[:-1] << begin % 8 | (data[1:].astype(np.uint16) >> 8 - begin % 8).astype(np.uint8)).tobytes()
    spare = (end - begin) % 8
    tail = ((shifted[-1] >> 8 - spare) << MARK_BITS | END) << SUM_BITS | _bits(shifted, MARK_BITS, SUM_BITS)
    return b"BZh9" + shifted[:-1] + (tail << 8 - spare).to_bytes(11)


def _decoded(wrapped: bytes) -> bytes | None:
    stream = bz2.BZ2Decompressor()
    try:
        data = stream.decompress(wrapped)
    except OSError:
        return None
    return data if stream.eof else None


def summed(checksum: int, sums: list[int]) -> int | None:
    """Carry a stream's checksum over its blocks' sums and, negated, those that end streams. None if one is wrong."""
    for each in sums:
        if each < 0 and ~each != checksum:
            return None
        checksum = 0 if each < 0 else (checksum << 1 & 0xFFFFFFFF | checksum >> 31) ^ each
    return checksum


def checker(checksum: int) -> Callable[[int], None]:
    def check(each: int) -> None:
        nonlocal checksum
        if (latest := summed(checksum, [each])) is None:
            raise Damaged(MISMATCH)
        checksum = latest

    return check


def _next_stream(raw: Raw, at: int, warn: Warn) -> int | None:
    """Return the bit of the next stream's first mark, or None at the end of the file."""
    start, size = at, 16
    while (data := raw.read(at, size)) and not (rest := data.lstrip(b"\0")):
        at, size = at + len(data), PIECE
    at += len(data) - len(rest) if data else 0
    if at - start > MOST_PADDING:
        warn(TOO_MANY_ZEROS.format("bzip2", "has a gap of" if data else "ends in", at - start))
    if data and not re.match(rb"BZh[1-9]", raw.read(at, 4)):
        raise Damaged(CORRUPT.format("bzip2", "what follows a stream is not one"))
    return 8 * at + HEADER_BITS if data else None


class _Blocks:
    def __init__(self, raw: Raw, bit: int, pool: ThreadPoolExecutor | None, ahead: int) -> None:
        self._raw, self._coming, self._marks = raw, marks_from(raw, bit), list[int]()
        self._pool, self._ahead, self._begun = pool, ahead, dict[tuple[int, int], Future[bytes | None]]()

    def _mark(self, index: int) -> int | None:
        self._marks += islice(self._coming, max(index + 1 - len(self._marks), 0))
        return self._marks[index] if index < len(self._marks) else None

    def _begin_others(self, pool: ThreadPoolExecutor) -> None:
        self._mark(self._ahead)
        for span in zip(self._marks, self._marks[1:], strict=False):
            if span not in self._begun and 2 * MARK_BITS + SUM_BITS < span[1] - span[0] <= LONGEST:
                self._begun[span] = pool.submit(_decoded, _wrapped(self._raw, *span))

    def take(self, begin: int) -> tuple[bytes, int]:
        """Return a block's text and its end. A false mark inside it only makes a try fail."""
        while (first := self._mark(0)) is not None and first <= begin:
            del self._marks[: bisect.bisect(self._marks, begin)]
        self._begun = {span: task for span, task in self._begun.items() if span[0] >= begin}
        if self._pool:
            self._begin_others(self._pool)
        index = 0
        while (end := self._mark(index)) is not None and end - begin <= LONGEST:
            task = self._begun.get((begin, end))
            data = task.result() if task else _decoded(_wrapped(self._raw, begin, max(end, begin + 96)))
            if data is not None:
                return data, end
            index += 1
        is_cut = end is None and not index
        raise Damaged(TOO_SOON.format("bzip2") if is_cut else CORRUPT.format("bzip2", "a block cannot be decoded"))


def blocks(raw: Raw, start: int, warn: Warn, goes_on: GoesOn, note_sum: Callable[[int], None], threads: int) -> Pieces:
    """Decode from a block's mark, or from the start of the file."""
    bit: int | None = start or HEADER_BITS
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(threads)) if threads > 1 else None
        taken, count = _Blocks(raw, start, None, 0), 0
        while bit is not None:
            data = raw.read(bit >> 3, 11)
            if 8 * len(data) < bit % 8 + MARK_BITS + SUM_BITS:
                raise Damaged(TOO_SOON.format("bzip2"))
            mark, checksum = _bits(data, bit % 8, MARK_BITS), _bits(data, bit % 8 + MARK_BITS, SUM_BITS)
            if mark not in (BLOCK, END):
                raise Damaged(CORRUPT.format("bzip2", "a block's mark is wrong"))
            if not goes_on(bit):
                return
            if mark == END:
                note_sum(~checksum)
                bit = _next_stream(raw, bit + MARK_BITS + SUM_BITS + 7 >> 3, warn)
                continue
            if (count := count + 1) == 2 and pool:  # a look at the head needs no more than one
                taken = _Blocks(raw, bit, pool, 2 * threads)
            text, bit = taken.take(bit)
            note_sum(checksum)
            raw.told = bit >> 3
            yield text
