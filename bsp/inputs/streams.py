"""Read an archive, a pipe or transcoded text. Such a stream only runs forward."""

from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from bsp.inputs import compression, encodings
from bsp.inputs.compression import PIECE, Damaged, Pieces


def _peek(pieces: Pieces, size: int) -> tuple[bytes, Pieces]:
    """Return the first bytes, and all the pieces again."""
    head = b""
    while len(head) < size and (piece := next(pieces, None)) is not None:
        head += piece

    def again() -> Pieces:
        yield head
        yield from pieces

    return head[:size], again()


def _read_all(read: Callable[[], bytes]) -> Pieces:
    yield from iter(read, b"")


class Stream:
    """A file's decoded bytes. Each read forgets what lies before it."""

    def __init__(self, file: BinaryIO, threads: int = 1, warn: Callable[[str], None] = lambda _: None) -> None:
        self.position, self._held = 0, memoryview(b"")
        self._damage: Damaged | None = None
        head, pieces = _peek(_read_all(partial(file.read, PIECE)), 16)
        self.packing = compression.kind_of(head)
        if self.packing:
            pieces = compression.unpacked(self.packing, pieces, warn)
        if self.packing == "bzip2" and threads > 1:
            pieces = compression.unpacked_by_threads(file, threads, pieces)
        head, pieces = _peek(pieces, encodings.HEAD)
        self.encoding = encodings.encoding_of(head)
        self.is_transcoded = self.encoding not in encodings.NATIVE.values()
        self._pieces = encodings.as_utf8(self.encoding, pieces) if self.is_transcoded else pieces

    def _take(self, size: int) -> memoryview:
        while not self._held:
            try:
                piece = next(self._pieces, None)
            except Damaged as damage:
                self._damage = damage
                piece = None
            if piece is None:
                if self._damage:
                    raise self._damage
                break
            self._held = memoryview(piece)
        taken, self._held = self._held[:size], self._held[size:]
        self.position += len(taken)
        return taken

    def read_into(self, buffer: memoryview, offset: int) -> int:
        assert offset >= self.position
        while self.position < offset and self._take(offset - self.position):
            pass
        filled = 0
        while filled < len(buffer) and (taken := self._take(len(buffer) - filled)):
            buffer[filled : filled + len(taken)] = taken
            filled += len(taken)
        return filled

    def give_back(self, data: bytes) -> None:
        """Have the latest bytes come again."""
        self._held, self.position = memoryview(data + self._held), self.position - len(data)

    def close(self) -> None:
        self._pieces.close()
