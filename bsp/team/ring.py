"""The latest bytes of a stream, in memory that the root shares with the ranks on its host."""

import contextlib
import mmap
import os
from collections.abc import Callable, Mapping, Sequence
from pickle import PickleBuffer
from typing import Any

from bsp.team.team import Team


def _made(size: int, stack: contextlib.ExitStack) -> tuple[mmap.mmap, tuple[str, str] | None]:
    """Return memory, and a link to it with what that link should read. It has no file that a crash could leave."""
    with contextlib.suppress(AttributeError, OSError):  # not every system has such memory
        stack.callback(os.close, descriptor := os.memfd_create(os.urandom(16).hex()))
        os.ftruncate(descriptor, size)
        return mmap.mmap(descriptor, size), (link := f"/proc/{os.getpid()}/fd/{descriptor}", os.readlink(link))
    return mmap.mmap(-1, size), None


def _found(link: str, name: str) -> mmap.mmap | None:
    with contextlib.suppress(OSError):
        if os.readlink(link) == name:  # on another host, or in another container, it does not
            with open(link, "rb") as file:
                return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    return None


class Ring:
    """A byte lies at its offset modulo `size`. Only the root writes, and whatever takes a team is collective."""

    def __init__(self, team: Team, size: int) -> None:
        self.size, self.end, memory = size, 0, None

        def make() -> tuple[str, str] | None:
            nonlocal memory
            memory, address = _made(size, stack)
            return address

        with contextlib.ExitStack() as stack:
            if (address := team.on_root(make)) and team.rank:
                memory = _found(*address)
            self._is_seen_by = team.allgather(memory is not None)
        self._memory = memoryview(memory or b"")

    def views(self, begin: int, end: int) -> list[memoryview]:
        first = self._memory[begin % self.size :][: end - begin]
        return [view for view in (first, self._memory[: end - begin - len(first)]) if view]

    def extend(self, read_into: Callable[[memoryview, int], int], most: int) -> int:
        """Read some bytes over the oldest, and return how many came."""
        self.end += (count := read_into(self.views(self.end, self.end + most)[0], self.end))
        return count

    def grown(self, team: Team, more: int) -> "Ring":
        ring = Ring(team, self.size + more)
        ring.end = max(self.end - self.size, 0)
        while ring.end < self.end:
            view = self.views(ring.end, self.end)[0]
            room = ring.views(ring.end, ring.end + len(view))[0]
            room[:] = view[: len(room)]
            ring.end += len(room)
        return ring

    def deal(self, team: Team, ranges: Mapping[int, tuple[int, int]]) -> Sequence[Any]:
        """Return the bytes of this rank's range. They are sent only to a rank that cannot see the ring."""
        distant = [rank for rank in ranges if not self._is_seen_by[rank]]
        parcels = {rank: list(map(PickleBuffer, self.views(*ranges[rank]))) for rank in distant if team.rank == 0}
        arrived = team.exchange(parcels, [0] * (team.rank in distant))
        return arrived[0] if arrived else self.views(*ranges.get(team.rank, (0, 0)))
