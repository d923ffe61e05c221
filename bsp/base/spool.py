"""The scratch files of one task, which hold what waits for a later superstep."""

import contextlib
import mmap
import os
import pickle
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bsp.base.files import writing


class Spool(NamedTuple):
    """Each part is a file of items in order. The name alone travels between ranks."""

    folder: str
    name: str

    @classmethod
    def new(cls, folder: str) -> "Spool":
        """A task may run twice at once, by a retry or from two guesses, so each try has its own name."""
        return cls(folder, os.urandom(6).hex())

    def file_name(self, part: object) -> str:
        return f"{self.name}.{part}"

    def path(self, part: object) -> str:
        return os.path.join(self.folder, self.file_name(part))

    @contextlib.contextmanager
    def opened(self, part: object) -> Iterator[BinaryIO]:
        with writing(self.folder), open(os.open(self.path(part), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            yield file

    def save(self, part: object, item: Any) -> None:
        with self.opened(part) as file:
            dump(item, file)

    def mapped(self, part: object) -> Any:
        """Load a saved item without reading its arrays, since most who ask need only a slice."""
        with open(self.path(part), "rb") as file:
            sizes = _sizes(file)
            return _unpack(sizes, memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :])

    def items(self, part: object) -> Iterator[Any]:
        with open(self.path(part), "rb") as file:
            while sizes := _sizes(file):
                file.readinto(body := np.empty(sum(size + -size % 8 for size in sizes), np.uint8).data)
                yield _unpack(sizes, body)


def dump(item: Any, file: BinaryIO) -> None:
    buffers: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(item, 5, buffer_callback=buffers.append)), *(buffer.raw() for buffer in buffers)]
    file.write(np.array([len(parts), *map(len, parts)], np.int64).data)
    for part in parts:
        file.writelines([part, bytes(-len(part) % 8)])


def _unpack(sizes: list[int], body: memoryview) -> Any:
    starts = np.cumsum([0, *(size + -size % 8 for size in sizes)]).tolist()
    parts = [body[start : start + size] for start, size in zip(starts, sizes, strict=False)]
    return pickle.loads(parts[0], buffers=parts[1:])


def _sizes(file: BinaryIO) -> list[int]:
    return np.frombuffer(file.read(8 * int.from_bytes(file.read(8), "little")), np.int64).tolist()
