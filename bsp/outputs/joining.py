"""Lay parts end to end in an output. The workers copy them to their offsets, and the root writes what is around."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import Any, BinaryIO, NamedTuple

from bsp.base.files import copy_range, writing
from bsp.outputs.writer import Tally

#: Calls a function for each of some tasks, on any workers, and returns the results in order.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


class Piece(NamedTuple):
    """A Parquet file within a part of a dataset. It has rows of one partition."""

    folder: str
    rows: int
    begin: int
    footer: int
    end: int


class Part(NamedTuple):
    path: str
    tally: Tally
    body: tuple[int, int]  # the bytes that go into the output
    end: int | None = None  # of its footer, if the file goes on
    pieces: Sequence[Piece] = ()

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def within(self, folder: str) -> "Part":
        """A resumed job has its parts in a new scratch folder."""
        return self._replace(path=os.path.join(folder, self.name))


class Framing:
    """What a kind of file has around its parts, and between them."""

    def __init__(self, head: bytes = b"", between: bytes = b"", end: bytes = b"") -> None:
        self.head, self.between, self._end = head, between, end

    @staticmethod
    def body_of(path: str) -> tuple[int, int]:
        return 0, os.path.getsize(path)

    def entries(self, part: Part, at: int) -> Any:
        """Return what the tail must say of a part whose body is put at an offset."""

    def tail(self, parts: Sequence[Part], entries: Sequence[Any]) -> bytes:
        return self._end


class Placing(NamedTuple):
    part: Part
    framing: Framing
    at: int
    partial: str
    output: str  # as the user knows it


def _place(task: Placing) -> tuple[Any] | None:
    """Return None if this host cannot see the output, as when only the scratch folder is shared."""
    if not os.path.exists(task.partial):
        return None
    # If it could read too, an NFS client would write whole pages back, over a neighbour's bytes.
    with writing(task.output), open(os.open(task.partial, os.O_WRONLY), "wb") as file:
        file.seek(task.at)
        copy_range(task.part.path, *task.part.body, file)
    return (task.framing.entries(task.part, task.at),)


def here(function: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    return list(map(function, tasks))


def join(framing: Framing, parts: Sequence[Part], file: BinaryIO, output: str | None, spread: Spread) -> None:
    """`output` is None if only this process can write the file, as with a pipe, a device or an upload."""
    sizes = (part.body[1] - part.body[0] + len(framing.between) for part in parts)
    *offsets, end = accumulate(sizes, initial=len(framing.head))
    leads = [framing.head, *[framing.between] * (len(parts) - 1)]
    if output is None:
        for lead, part in zip_longest(leads, parts):
            file.write(lead)
            if part:
                copy_range(part.path, part.body[0], part.body[1], file)
        entries = list(map(framing.entries, parts, offsets))
    else:
        # With its size set and none of it cached, an NFS client sends only the bytes that it has written.
        file.truncate(end := end - len(framing.between) * bool(parts))
        tasks = [Placing(part, framing, at, file.name, output) for part, at in zip(parts, offsets, strict=True)]
        placed = spread(_place, tasks)
        entries = [entry for task, done in zip(tasks, placed, strict=True) for entry in done or _place(task) or ()]
        for lead, at in zip(leads, offsets or [end], strict=True):
            file.seek(at - len(lead))
            file.write(lead)
        file.seek(end)
    file.write(framing.tail(parts, entries))
