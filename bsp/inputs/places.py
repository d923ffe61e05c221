"""Where an input's raw bytes lie: in a file, a pipe or a file object. Archives and URLs are places too."""

import io
import os
import weakref
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from bsp.base.files import STANDARD_INPUT
from bsp.inputs.copies import CHANGED, DIFFERS, Original

PIECE = 1 << 18
Pieces = Generator[bytes, None, None]

_objects: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


class Unreadable(Exception):
    """The message says why a place cannot be read."""


class Damaged(Exception):
    """The message says how an archive or its text is broken."""


class Raw:
    """An open place. One that cannot seek has only `pieces`."""

    told = 0  # how far `pieces` has got

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill the buffer, unless the place ends first. Return how many bytes came."""
        data = self.read(offset, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, offset: int, size: int) -> bytes:
        raise NotImplementedError

    def pieces(self, offset: int = 0) -> Pieces:
        while piece := self.read(offset, PIECE):
            offset = self.told = offset + len(piece)
            yield piece

    def close(self) -> None:
        pass


class AsFile(io.RawIOBase):
    """For libraries that want a file."""

    def __init__(self, raw: Raw, size: int, offset: int = 0) -> None:
        self._raw, self._size, self._offset = raw, size, offset

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = max(offset + (0, self._offset, self._size)[whence], 0)
        return self._offset

    def read(self, size: int = -1) -> bytes:
        data = self._raw.read(self._offset, size if size >= 0 else max(self._size - self._offset, 0))
        self._offset += len(data)
        return data


@dataclass(frozen=True)
class Place:
    size: int  # or 0 if it is not known
    is_rereadable: ClassVar[bool] = True
    is_shared: ClassVar[bool] = True  # whether every rank can reach it

    @property
    def obstacle(self) -> str:
        """Say what it is, if it can only be read from its start."""
        return ""

    def open(self) -> Raw:
        raise NotImplementedError


@dataclass(frozen=True)
class File(Place):
    path: str
    modified: int
    original: Original

    @classmethod
    def at(cls, path: str) -> "File":
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            return cls(status.st_size, path, status.st_mtime_ns, Original.of(file.fileno(), status))

    def seen_now(self) -> "File":
        return replace(self, original=self.original.seen_now())

    def open(self) -> Raw:
        return _OpenFile(self)


class _OpenFile(Raw):
    def __init__(self, file: File) -> None:
        self._file, self._descriptor = file, os.open(file.path, os.O_RDONLY)
        self._accepted = file.original.inode, file.size, file.modified

    def _check_unchanged(self) -> None:
        """Accept the first rank's file as it was, or a copy that looks the same and has lain still."""
        file, status = self._file, os.fstat(self._descriptor)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        if stamp == self._accepted:
            return
        if status.st_mtime_ns != file.modified and file.original.is_touched(status):
            raise Unreadable(CHANGED)
        if status.st_size != file.size or not file.original.resembles(self._descriptor, file.size):
            raise Unreadable(DIFFERS.format(os.uname().nodename))
        self._accepted = stamp

    def read_into(self, buffer: memoryview, offset: int) -> int:
        filled, most = 0, min(len(buffer), self._file.size - offset)
        while filled < most and (count := os.preadv(self._descriptor, [buffer[filled:]], offset + filled)):
            filled += count
        self._check_unchanged()
        return filled

    def read(self, offset: int, size: int) -> bytes:
        buffer = memoryview(bytearray(max(min(size, self._file.size - offset), 0)))
        return bytes(buffer[: self.read_into(buffer, offset)])

    def close(self) -> None:
        os.close(self._descriptor)


@dataclass(frozen=True)
class Pipe(Place):
    path: str
    is_rereadable = is_shared = False

    @property
    def obstacle(self) -> str:
        return "a pipe"

    def open(self) -> Raw:
        is_ours = self.path != STANDARD_INPUT
        return _OpenPipe(open(self.path if is_ours else 0, "rb", buffering=0, closefd=is_ours), True)


class _OpenPipe(Raw):
    def __init__(self, file: Any, is_ours: bool) -> None:
        self._file, self._is_ours = file, is_ours

    def pieces(self, offset: int = 0) -> Pieces:
        while piece := self._file.read(PIECE):
            yield piece

    def close(self) -> None:
        if self._is_ours:
            self._file.close()


class ObjectName(str):
    """Stands for a caller's file object among the paths."""

    file: Any

    @classmethod
    def of(cls, file: Any) -> "ObjectName":
        name = cls(file.name if isinstance(getattr(file, "name", None), str) and file.name else "<file object>")
        name.file = file
        return name

    def __reduce__(self) -> Any:
        return str, (str(self),)

    def place(self) -> Place:
        _objects[id(self.file)] = self.file
        if not getattr(self.file, "seekable", bool)():
            return ObjectPipe(0, self, id(self.file))
        return Object(0, id(self.file), self.file.tell())


@dataclass(frozen=True)
class ObjectPipe(Pipe):
    key: int

    def open(self) -> Raw:
        return _OpenPipe(_objects[self.key], False)


@dataclass(frozen=True)
class Object(Place):
    """It is read from where it stood, and only by the first rank."""

    key: int
    start: int
    is_shared = False

    @property
    def obstacle(self) -> str:
        return "a file object"

    def open(self) -> Raw:
        if self.key not in _objects:
            raise Unreadable("only the first rank can read a file object")
        return _OpenObject(_objects[self.key], self.start)


class _OpenObject(Raw):
    def __init__(self, file: Any, start: int) -> None:
        self._file, self._start = file, start

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(self._start + offset)
        return bytes(self._file.read(size))


class TableName(str):
    """Stands for a caller's Arrow-compatible table among the paths."""

    given: Any

    @classmethod
    def of(cls, given: Any) -> "TableName":
        name = cls(f"<{type(given).__name__.lower()}>")
        name.given = given
        return name

    def __reduce__(self) -> Any:
        return str, (str(self),)

    @cached_property
    def table(self) -> Any:
        """A stream of batches can be read only once."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self.given).read_all()

    def place(self) -> Place:
        _objects[id(self)] = self
        return HeldTable(0, id(self))


@dataclass(frozen=True)
class HeldTable(Place):
    """It is never opened, since the first rank stages it."""

    key: int
    is_shared = False

    def table(self) -> Any:
        return _objects[self.key].table
