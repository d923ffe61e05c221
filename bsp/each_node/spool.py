"""A chunk's rows as they wait on disk: its blocks in order, and a tail for what outlasts a block."""

import mmap
import os
import pickle
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bsp.base.files import writing
from bsp.native.structs import Array
from bsp.steps.reduction import Slope


class Facts(NamedTuple):
    """What is learnt of some nodes when they close."""

    nodes: Array
    upward: Array
    labels: Array  # for the way down
    names: Any  # an Arrow array, if the format names a node at its close


class Block(NamedTuple):
    levels: Array
    upward: Array  # with gaps for the nodes that close in a later block
    labels: Array
    names: Any


class Tail(NamedTuple):
    closes: Slope
    opens: Slope
    close_names: Any
    open_nodes: Array
    late: list[Facts]


class Span(NamedTuple):
    """The nodes of a mating pair, outermost first."""

    facts: Facts
    downward: Array  # as if the outermost were a root


def dump(item: Any, file: BinaryIO) -> None:
    buffers: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(item, 5, buffer_callback=buffers.append)), *(buffer.raw() for buffer in buffers)]
    file.write(np.array([len(parts), *map(len, parts)], np.int64).data)
    for part in parts:
        file.writelines([part, bytes(-len(part) % 8)])


def save(item: Any, path: str) -> None:
    with writing(os.path.dirname(path)), open(path, "wb") as file:
        dump(item, file)


def _unpack(sizes: list[int], body: memoryview) -> Any:
    starts = np.cumsum([0, *(size + -size % 8 for size in sizes)]).tolist()
    parts = [body[start : start + size] for start, size in zip(starts, sizes, strict=False)]
    return pickle.loads(parts[0], buffers=parts[1:])


def _sizes(file: BinaryIO) -> list[int]:
    return np.frombuffer(file.read(8 * int.from_bytes(file.read(8), "little")), np.int64).tolist()


def mapped(path: str) -> Any:
    """Load a saved item without reading its arrays, since most who ask need only a slice."""
    with open(path, "rb") as file:
        sizes = _sizes(file)
        return _unpack(sizes, memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :])


def each(path: str) -> Iterator[Any]:
    with open(path, "rb") as file:
        while sizes := _sizes(file):
            file.readinto(body := np.empty(sum(size + -size % 8 for size in sizes), np.uint8).data)
            yield _unpack(sizes, body)
