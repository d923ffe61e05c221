"""Read an archive, a pipe or transcoded text. Such a stream only runs forward."""

from collections import deque
from collections.abc import Callable

from bsp.inputs import compression, encodings
from bsp.inputs.places import Pieces, Place, Raw


def peek(pieces: Pieces, size: int) -> tuple[bytes, Pieces]:
    """Return the first bytes, and all the pieces again."""
    head = b""
    while len(head) < size and (piece := next(pieces, None)) is not None:
        head += piece

    def again() -> Pieces:
        yield head
        yield from pieces

    return head[:size], again()


class Sliding:
    """Reads pieces at any offset from `base`. It forgets what lies more than `behind` before the latest read."""

    def __init__(self, pieces: Pieces, base: int, behind: int) -> None:
        self._pieces, self.base, self.end, self.behind = pieces, base, base, behind
        self._held: deque[bytes] = deque()
        self._failure: Exception | None = None

    def forget(self, offset: int) -> None:
        while self._held and self.base + len(self._held[0]) <= offset:
            self.base += len(self._held.popleft())

    def give_back(self, data: bytes, offset: int) -> None:
        if offset < self.base:
            self._held.appendleft(data[: self.base - offset])
            self.base = offset

    def _take(self) -> bool:
        if self._failure:
            raise self._failure
        try:
            piece = next(self._pieces, None)
        except Exception as failure:
            self._failure = failure
            raise
        if piece:
            self._held.append(piece)
            self.end += len(piece)
        return piece is not None

    def views(self, offset: int, size: int) -> list[memoryview]:
        assert offset >= self.base
        self.forget(offset - self.behind)
        while self.end < offset + size and self._take():
            self.forget(offset - self.behind)
        views, end = [], self.end
        for piece in reversed(self._held):
            if end <= offset:
                break
            if (end := end - len(piece)) < offset + size:
                views.append(memoryview(piece)[max(offset - end, 0) : offset + size - end])
        return views[::-1]

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(self.views(offset, size))

    def read_into(self, buffer: memoryview, offset: int) -> int:
        filled = 0
        for view in self.views(offset, len(buffer)):
            buffer[filled : filled + len(view)] = view
            filled += len(view)
        return filled

    def close(self) -> None:
        self._pieces.close()


class Stream(Sliding):
    """A place's decoded bytes."""

    def __init__(self, raw: Raw, place: Place, threads: int, warn: Callable[[str], None]) -> None:
        head, pieces = peek(raw.pieces(), 16)
        self.packing = compression.kind_of(head)
        if self.packing == "bzip2" and not place.obstacle:  # so that damage reads as it does when the file is cut
            from bsp.inputs.bzip2 import blocks, checker

            pieces = blocks(raw, 0, warn, lambda _: True, checker(0), threads)
        elif self.packing:
            pieces = compression.unpacked(self.packing, pieces, warn)
        if self.packing == "gzip" and not place.obstacle and threads >= compression.GZIP_THREADS:
            from bsp.inputs.parallel_gzip import hastened

            pieces = hastened(pieces, raw, place, threads)
        head, pieces = peek(pieces, encodings.HEAD)
        self.encoding = encodings.encoding_of(head)
        self.is_transcoded = self.encoding not in encodings.NATIVE.values()
        super().__init__(encodings.as_utf8(self.encoding, pieces) if self.is_transcoded else pieces, 0, 0)
