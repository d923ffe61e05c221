"""Where bytes come from: plain files, which can be cut, and streams."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from bsp.base.files import STANDARD_INPUT
from bsp.base.packing import split_extension
from bsp.errors import InputError
from bsp.inputs.compression import Damaged
from bsp.inputs.copies import CHANGED, DIFFERS, Original
from bsp.inputs.repairs import DEFAULT
from bsp.inputs.streams import Stream

LINE_COUNT_LIMIT = 1 << 28  # counting further would keep an error message waiting
PIPE = "a pipe"

_peeked: dict[str, "Opened"] = {}  # pipes whose first bytes the first rank has already taken


class Source(NamedTuple):
    """An input as the first rank found it."""

    path: str
    format: str
    size: int
    modified: int
    stream: str = ""  # why it cannot be cut: its compression, its encoding, or PIPE
    encoding: str = "utf-8"  # of a plain file
    threads: int = 1  # that its decompressor may use
    original: Original = Original(0, 0)
    mode: str = DEFAULT

    @property
    def is_lines(self) -> bool:
        """Whether its name says that it is JSON Lines."""
        return split_extension(self.path)[0].lower().endswith((".jsonl", ".ndjson"))

    @property
    def is_rereadable(self) -> bool:
        return self.stream != PIPE

    def line_at(self, offset: int) -> int | None:
        """Count lines by reading again, unless that would keep the message waiting; a stream reads slower."""
        if self.format == "npy" or not self.is_rereadable or offset > LINE_COUNT_LIMIT >> 4 * bool(self.stream):
            return None
        step = 1 << 20
        with contextlib.suppress(InputError), open_source(self._replace(threads=1)) as opened:
            return 1 + sum(opened.read(at, min(step, offset - at)).count(b"\n") for at in range(0, offset, step))
        return None


class Opened:
    """An open plain file, read at any offset."""

    def __init__(self, source: Source, file: BinaryIO) -> None:
        self.source, self.encoding, self._file = source, source.encoding, file
        self.warnings: set[str] = set()  # about what has been read through this
        self._accepted = source.original.inode, source.size, source.modified

    def _check_unchanged(self) -> None:
        """Accept the first rank's file as it was, or a copy that looks the same and has lain still."""
        source, status = self.source, os.fstat(self._file.fileno())
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        if not source.is_rereadable or stamp == self._accepted:
            return
        if status.st_mtime_ns != source.modified and source.original.is_touched(status):
            raise InputError(source.path, CHANGED)
        if status.st_size != source.size or not source.original.resembles(self._file.fileno(), source.size):
            raise InputError(source.path, DIFFERS.format(os.uname().nodename))
        self._accepted = stamp

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill the buffer, unless the input ends first. Return how many bytes came."""
        filled, descriptor = 0, self._file.fileno()
        while filled < len(buffer) and (count := os.preadv(descriptor, [buffer[filled:]], offset + filled)):
            filled += count
        self._check_unchanged()
        return filled

    def read(self, offset: int, size: int) -> bytes:
        """Return some bytes, which can be read again."""
        buffer = bytearray(size)
        data = bytes(buffer[: self.read_into(memoryview(buffer), offset)])
        self.give_back(data)
        return data

    def prefix(self, size: int) -> bytes:
        return self.read(0, size)

    def give_back(self, data: bytes) -> None:
        """Allow the bytes of the latest read to be read again."""

    def share_of(self, scanned: int) -> int:
        """Return how much of the file's size the latest scanned bytes stand for."""
        return scanned

    def check_rest(self) -> None:
        """Raise the error that would better explain a fault in the text, if there is one."""

    def close(self) -> None:
        self._file.close()


class OpenedStream(Opened):
    """Offsets count decoded bytes, and may not go back."""

    def __init__(self, source: Source, file: BinaryIO) -> None:
        super().__init__(source, file)
        warnings = self.warnings  # a closure over self would wait for the garbage collector
        self.stream, self._told = Stream(file, source.threads, lambda text: warnings.add(f"{source.path}: {text}")), 0
        self.encoding = "utf-8" if self.stream.is_transcoded else self.stream.encoding

    def read_into(self, buffer: memoryview, offset: int) -> int:
        try:
            return self.stream.read_into(buffer, offset)
        except Damaged as damage:
            raise InputError(self.source.path, str(damage), self.stream.position) from None
        finally:
            self._check_unchanged()

    def give_back(self, data: bytes) -> None:
        self.stream.give_back(data)

    def share_of(self, scanned: int) -> int:
        if not self.source.is_rereadable:
            return scanned
        before, self._told = self._told, self._file.tell()
        return self._told - before

    def check_rest(self) -> None:
        # Damage garbles the text some way before a checksum reveals it.
        if self.stream.packing and self.source.is_rereadable:
            self.read(self.stream.position + (LINE_COUNT_LIMIT >> 2), 1)

    def close(self) -> None:
        self.stream.close()
        super().close()


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    except Damaged as damage:
        raise InputError(path, str(damage), 0) from None


def is_pipe(path: str) -> bool:
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special or path in (STANDARD_INPUT, "/dev/stdin")


def examine(path: str) -> Source:
    """Look at an input, leaving its format to be decided. A pipe is not opened."""
    if is_pipe(path):
        return Source(path, "", 0, 0, PIPE)
    with _naming(path):
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise InputError(path, "this is a folder; name the files in it")
        with open(path, "rb", buffering=0) as file, contextlib.closing(Stream(file)) as stream:
            reason = stream.packing or (stream.encoding if stream.is_transcoded else "")
            original = Original.of(file.fileno(), status)
            return Source(path, "", status.st_size, status.st_mtime_ns, reason, stream.encoding, original=original)


def _open(source: Source) -> Opened:
    is_ours = source.path != STANDARD_INPUT
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(open(source.path if is_ours else 0, "rb", buffering=0, closefd=is_ours))
        opened = (OpenedStream if source.stream else Opened)(source, file)
        on_failure.pop_all()
    return opened


@contextlib.contextmanager
def open_source(source: Source) -> Iterator[Opened]:
    peeked = _peeked.pop(source.path, None)
    with _naming(source.path), contextlib.closing(peeked or _open(source)) as opened:
        opened.source = source
        yield opened


@contextlib.contextmanager
def peeking(source: Source) -> Iterator[Opened]:
    """Open an input to look at its start. A pipe then stays open in this process, for `open_source`."""
    if source.is_rereadable:
        with open_source(source) as opened:
            yield opened
        return
    with _naming(source.path):
        _peeked[source.path] = _peeked.get(source.path) or _open(source)
        yield _peeked[source.path]


class InMemory(Opened):
    """Some UTF-8 that was taken from an input."""

    def __init__(self, source: Source, data: memoryview) -> None:
        self.source, self.encoding, self.warnings, self._data = source, "utf-8", set(), data

    def read_into(self, buffer: memoryview, offset: int) -> int:
        data = self._data[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        return len(data)


class _Head(Opened):
    """Reads a pipe without using it up."""

    def __init__(self, source: Source, pipe: Opened) -> None:
        self.source, self.encoding, self.warnings, self._pipe = source, pipe.encoding, set(), pipe

    def read_into(self, buffer: memoryview, offset: int) -> int:
        data = self._pipe.prefix(offset + len(buffer))[offset:]
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def head_of(source: Source) -> Iterator[Opened]:
    """Open an input to read its first few megabytes, which a run can then read again."""
    with peeking(source) as opened:
        yield opened if source.is_rereadable else _Head(source, opened)


def forget_pipes() -> None:
    while _peeked:
        _peeked.popitem()[1].close()
