"""Where bytes come from."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from bsp.errors import InputError

LINE_COUNT_LIMIT = 1 << 28  # counting further would keep an error message waiting


class Source(NamedTuple):
    """An input as the first rank found it."""

    path: str
    format: str
    size: int
    modified: int

    @property
    def is_rereadable(self) -> bool:
        return True

    def check_unchanged(self, status: os.stat_result) -> None:
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(self.path, "the file changed during the run")

    def line_at(self, offset: int) -> int | None:
        if self.format == "npy" or offset > LINE_COUNT_LIMIT:
            return None
        step = 1 << 20
        with open_source(self) as opened:
            return 1 + sum(opened.read(at, min(step, offset - at)).count(b"\n") for at in range(0, offset, step))


class Opened:
    """An open plain file, read at any offset."""

    def __init__(self, source: Source, descriptor: int) -> None:
        self.source = source
        self._descriptor = descriptor

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill the buffer, unless the input ends first. Return how many bytes came."""
        filled = 0
        while filled < len(buffer) and (count := os.preadv(self._descriptor, [buffer[filled:]], offset + filled)):
            filled += count
        self.source.check_unchanged(os.fstat(self._descriptor))
        return filled

    def read(self, offset: int, size: int) -> bytes:
        buffer = bytearray(size)
        return bytes(buffer[: self.read_into(memoryview(buffer), offset)])

    def prefix(self, size: int) -> bytes:
        return self.read(0, size)


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None


def examine(path: str) -> Source:
    """Look at an input, leaving its format to be decided."""
    with _naming(path):
        status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise InputError(path, "this is a folder; name the files in it")
    return Source(path, "", status.st_size, status.st_mtime_ns)


@contextlib.contextmanager
def open_source(source: Source) -> Iterator[Opened]:
    with _naming(source.path), open(source.path, "rb", buffering=0) as file:
        yield Opened(source, file.fileno())
