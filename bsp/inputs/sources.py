"""An input as text: plain, so that it can be cut, or a stream."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from bsp.base.files import STANDARD_INPUT
from bsp.base.packing import split_extension
from bsp.errors import InputError
from bsp.inputs import compression, encodings, tars
from bsp.inputs.places import Damaged, File, Pipe, Place, Raw, Unreadable
from bsp.inputs.repairs import DEFAULT
from bsp.inputs.streams import Stream
from bsp.inputs.zips import ZipMember

LINE_COUNT_LIMIT = 1 << 28  # counting further would keep an error message waiting
HEAD = 1 << 16

_peeked: dict[Place, "Opened"] = {}  # pipes whose first bytes the first rank has already taken


class Source(NamedTuple):
    """An input as the first rank found it. `path` is what messages call it."""

    path: str
    place: Place
    format: str = ""
    stream: str = ""  # why it cannot be cut as it lies: its compression, its encoding, or its place
    encoding: str = "utf-8"
    threads: int = 1  # that its decompressor may use
    mode: str = DEFAULT
    dtds: tuple[tuple[str, bytes], ...] = ()  # the files of a DTD that lie beside it, if it is not on disk
    format_if_empty: str = ""  # if it may be empty
    part_of: str = ""  # the folder whose files are one table
    table: str = ""  # the folder of its staged columns, if it stands for a table of parents

    @property
    def size(self) -> int:
        return self.place.size

    @property
    def text_encoding(self) -> str:
        """That of the bytes that a scanner gets."""
        return self.encoding if self.encoding in encodings.NATIVE.values() else "utf-8"

    @property
    def is_lines(self) -> bool:
        """Whether its name says that it is JSON Lines."""
        return split_extension(self.path)[0].lower().endswith((".jsonl", ".ndjson"))

    @property
    def is_rereadable(self) -> bool:
        return self.place.is_rereadable

    def line_at(self, offset: int) -> int | None:
        """Count lines by reading again, unless that would keep the message waiting; a stream reads slower."""
        if self.format == "npy" or not self.is_rereadable or offset > LINE_COUNT_LIMIT >> 4 * bool(self.stream):
            return None
        step = 1 << 20
        with contextlib.suppress(InputError), open_source(self._replace(threads=1)) as opened:
            return 1 + sum(opened.read(at, min(step, offset - at)).count(b"\n") for at in range(0, offset, step))
        return None


class Opened:
    """An open plain input, read at any offset."""

    position = 0  # how far a stream has been decoded

    def __init__(self, source: Source, raw: Raw) -> None:
        self.source, self.encoding, self._raw = source, source.encoding, raw
        self.warnings: set[str] = set()  # about what has been read through this

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        return self._raw.read_into(buffer, offset)

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill the buffer, unless the input ends first. Return how many bytes came."""
        try:
            return self._read_into(buffer, offset)
        except Damaged as damage:
            raise InputError(self.source.path, str(damage), self.position) from None
        except Unreadable as trouble:
            raise InputError(self.source.path, str(trouble)) from None

    def read(self, offset: int, size: int) -> bytes:
        """Return some bytes, which can be read again."""
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.read_into(buffer, offset)])

    def prefix(self, size: int) -> bytes:
        return self.read(0, size)

    def give_back(self, data: bytes, offset: int) -> None:
        """Allow some bytes that lead up to the latest read to be read again."""

    def share_of(self, scanned: int) -> int:
        """Return how much of the file's size the latest scanned bytes stand for."""
        return scanned

    def check_rest(self) -> None:
        """Raise the error that would better explain a fault in the text, if there is one."""

    def read_far(self) -> None:
        """Damage garbles the text some way before a checksum reveals it."""
        self.read(self.position + (LINE_COUNT_LIMIT >> 2), 1)

    def close(self) -> None:
        self._raw.close()


class OpenedStream(Opened):
    """Offsets count decoded bytes, and may not go back."""

    def __init__(self, source: Source, raw: Raw) -> None:
        super().__init__(source, raw)
        warnings, self._told = self.warnings, 0  # a closure over self would wait for the garbage collector
        self.stream = Stream(raw, source.place, source.threads, lambda text: warnings.add(f"{source.path}: {text}"))
        self.encoding = "utf-8" if self.stream.is_transcoded else self.stream.encoding

    @property
    def position(self) -> int:  # type: ignore[override]
        return self.stream.end

    def _read_into(self, buffer: memoryview, offset: int) -> int:
        if self.stream.end >= offset + len(buffer) and not self.source.place.obstacle:
            self._raw.read(0, 0)  # which notices a change
        return self.stream.read_into(buffer, offset)

    def give_back(self, data: bytes, offset: int) -> None:
        self.stream.give_back(data, offset)

    @property
    def density(self) -> float:
        return self._raw.told / max(self.stream.end, 1) if self.source.size else 1

    def share_of(self, scanned: int) -> int:
        before, self._told = self._told, self._raw.told
        return self._told - before if self.source.size else scanned

    def check_rest(self) -> None:
        if self.source.is_rereadable and (self.stream.packing or isinstance(self.source.place, ZipMember)):
            self.read_far()

    def close(self) -> None:
        self.stream.close()
        super().close()


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    except Unreadable as trouble:
        raise InputError(path, str(trouble)) from None
    except Damaged as damage:
        raise InputError(path, str(damage), 0) from None


def is_pipe(path: str) -> bool:
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special or path in (STANDARD_INPUT, "/dev/stdin")


def local_place(path: str) -> Place:
    if is_pipe(path):
        return Pipe(0, path)
    if os.path.isdir(path):
        raise InputError(path, "this is a folder; name the files in it")
    with naming(path):
        return File.at(path)


def examined(path: str, place: Place) -> tuple[Source, bytes]:
    """Look at an input that can be read again, leaving its format to be decided. Return its first bytes too."""
    with open_source(source := Source(path, place, stream="unknown")) as opened:
        assert isinstance(opened, OpenedStream)
        stream = opened.stream
        reason = stream.packing or (stream.encoding if stream.is_transcoded else place.obstacle)
        return source._replace(stream=reason, encoding=stream.encoding), opened.prefix(HEAD)


def examine(path: str) -> Source:
    """Look at one file. A pipe is not opened."""
    place = local_place(path)
    return examined(path, place)[0] if place.is_rereadable else Source(path, place, stream=place.obstacle)


def is_packed(source: Source) -> bool:
    return source.stream in compression.SIGNATURES


def _open(source: Source) -> Opened:
    with contextlib.ExitStack() as on_failure:
        raw = on_failure.enter_context(contextlib.closing(source.place.open()))
        opened = (OpenedStream if source.stream else Opened)(source, raw)
        on_failure.pop_all()
    return opened


@contextlib.contextmanager
def open_source(source: Source) -> Iterator[Opened]:
    peeked = _peeked.pop(source.place, None)
    with naming(source.path), contextlib.closing(peeked or _open(source)) as opened:
        opened.source = source
        yield opened


@contextlib.contextmanager
def peeking(source: Source) -> Iterator[Opened]:
    """Open an input to look at its start. A pipe then stays open in this process, for `open_source`."""
    if source.is_rereadable:
        with open_source(source) as opened:
            yield opened
        return
    with naming(source.path):
        _peeked[source.place] = _peeked.get(source.place) or _open(source)
        yield _peeked[source.place]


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


def forget_open_inputs() -> None:
    tars.forget_tar()
    while _peeked:
        _peeked.popitem()[1].close()
