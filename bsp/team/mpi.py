"""Collectives over mpi4py that send arrays as buffers of any size.

MPI libraries spin in a blocking call, which starves the working ranks on a crowded host. There a
rank naps until its partners have arrived, and polls without pause only while bytes flow.
A collective's items travel in slots of a set size, and one that overflows takes a second stage.
"""

import contextlib
import os
import pickle
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import accumulate
from operator import or_
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from bsp.base.cores import own_cores, usable_cores
from bsp.base.leftovers import own_name
from bsp.team.pickling import WORTH_A_MESSAGE, buffers_of, pickled
from bsp.team.team import Team

T = TypeVar("T")

MESSAGE_LIMIT = 1 << 30  # counts are 32-bit in many MPI libraries
LONGEST_NAP = 1e-3
SIZE_BYTES, LEAST_SLOT, GATHER_SLOT, BROADCAST_SLOT = 8, 1 << 9, 1 << 11, 1 << 13
DATA, ALARM, FIRST_HEADER, HEADER_TAGS = 0, 1, 2, 1 << 14


def _messages(buffers: Sequence[Any]) -> Iterator[Any]:
    for buffer in buffers:
        for at in range(0, len(buffer), MESSAGE_LIMIT):
            yield [buffer[at : at + MESSAGE_LIMIT], MPI.BYTE]


def _naps() -> Iterator[float]:
    nap = 2e-5
    while True:
        yield nap
        nap = min(1.5 * nap, LONGEST_NAP)


def _slot(data: bytes, size: int) -> bytearray:
    return bytearray((len(data).to_bytes(SIZE_BYTES) + data[:size]).ljust(SIZE_BYTES + size, b"\0"))


class MpiTeam(Team):
    def __init__(self, comm: Any) -> None:
        self.rank, self.size, self._exchanges = comm.rank, comm.size, 0
        self.is_kept, self.shares_cores = False, True
        self._comm, request = comm.Idup()  # so that our messages never meet the caller's
        self._wait(request)
        host, cores = os.uname().nodename, own_cores()
        ranks = self.allgather((host, sum(1 << core for core in cores), own_name()))
        neighbours = [cores for theirs, cores, _ in ranks if theirs == host]
        self.is_spread, self.root_name = len(neighbours) < self.size, ranks[0][2]
        self.shares_cores = len(neighbours) > usable_cores(reduce(or_, neighbours).bit_count())

    def close(self) -> None:
        if not self.is_kept:
            self.free()

    def free(self) -> None:
        self._comm.Free()

    def abort(self, status: int) -> None:
        self._comm.Abort(status)

    def _pause(self, nap: float) -> None:
        """A nap of zero only yields."""
        time.sleep(nap) if self.shares_cores and nap else os.sched_yield()

    def _wait(self, request: MPI.Request, is_flowing: bool = False) -> None:
        for nap in () if request.Test() else _naps():
            began = time.process_time()
            # A collective advances one stage for each test.
            if any(request.Test() for _ in range(4)):
                return
            self._pause(0 if is_flowing else nap)
            self.cpu_waiting += time.process_time() - began

    def allgather(self, item: T, room: int = 0) -> list[T]:
        """Sends this rank's item to every other."""
        mine, room = pickled(item), max(min(room, MESSAGE_LIMIT // self.size), LEAST_SLOT)
        slots = np.empty((self.size, SIZE_BYTES + room), np.uint8)
        self._wait(self._comm.Iallgather(_slot(mine, room), slots))
        self.collectives += 1
        excess = np.maximum(slots[:, :SIZE_BYTES].view(">i8")[:, 0] - room, 0).tolist()
        if sum(excess) > MESSAGE_LIMIT:
            received = self.exchange(dict.fromkeys(range(self.size), item), range(self.size))
            return [received[rank] for rank in range(self.size)]
        self.bytes_sent += max(len(mine), room) * (self.size - 1)
        heads = slots.data.cast("B")
        parts: list[Any] = [heads[at + SIZE_BYTES :][:room] for at in range(0, len(heads), SIZE_BYTES + room)]
        if any(excess):
            rest = memoryview(bytearray(sum(excess)))
            request = self._comm.Iallgatherv([mine[room:], MPI.BYTE], [rest, excess, MPI.BYTE])
            self._wait(request, len(rest) > WORTH_A_MESSAGE)
            self.collectives += 1
            ends = accumulate(excess)
            parts = [
                b"".join([part, rest[end - size : end]]) for part, size, end in zip(parts, excess, ends, strict=True)
            ]
        return list(map(pickle.loads, parts))

    def broadcast(self, item: T) -> T:
        mine = b"" if self.rank else pickled(item)
        self._wait(self._comm.Ibcast(slot := _slot(mine, BROADCAST_SLOT)))
        excess = max(int.from_bytes(slot[:SIZE_BYTES]) - BROADCAST_SLOT, 0)
        rest = memoryview(bytearray(excess) if self.rank else mine)[-excess:] if excess else b""
        for message in _messages([rest]):
            self._wait(self._comm.Ibcast(message), excess > WORTH_A_MESSAGE)
        self.collectives += 1 + bool(excess)
        self.bytes_sent += len(mine) * (self.size - 1)
        return pickle.loads(slot[SIZE_BYTES:] + rest) if self.rank else item

    def gather(self, item: T) -> list[T]:
        """The root counts the bytes as sent, since an item may hold its rank's own count."""
        mine, *arrays = buffers_of(item if self.rank else None, WORTH_A_MESSAGE)
        fits = not arrays and len(mine) <= GATHER_SLOT
        slots = np.empty((0 if self.rank else self.size, SIZE_BYTES + GATHER_SLOT), np.uint8)
        self._wait(self._comm.Igather(_slot(bytes(mine) if fits else b"", GATHER_SLOT), slots))
        self.collectives += 1
        sizes, others = slots[:, :SIZE_BYTES].view(">i8")[:, 0].tolist(), self.bytes_sent - self.bytes_received
        large = self.exchange({} if fits else {0: item}, [rank for rank, size in enumerate(sizes) if not size])
        self.bytes_sent, large[0] = others + self.bytes_received + slots[1:].size, item
        return [large[rank] if rank in large else pickle.loads(slot) for rank, slot in enumerate(slots[:, SIZE_BYTES:])]

    @contextlib.contextmanager
    def alarming(self, has_failed: bool) -> Iterator[list[int]]:
        sent = [self._comm.Isend(b"", rank, ALARM) for rank in range(self.size)] if has_failed else []
        yield (failed := list[int]())
        for request in [*(self._comm.Irecv(bytearray(), rank, ALARM) for rank in failed), *sent]:
            self._wait(request)

    def is_alarmed(self) -> bool:
        return bool(self._comm.Iprobe(MPI.ANY_SOURCE, ALARM))

    def _send(self, item: Any, rank: int, tag: int) -> tuple[MPI.Request, list[MPI.Request]]:
        """Return the request that completes when the receiver arrives, and those for the data.

        The first message has the sizes of the buffers that follow, and before them the pickle, if that is small.
        """
        buffers = buffers_of(item, WORTH_A_MESSAGE)
        self.bytes_sent += sum(map(len, buffers))
        inside = [bytes(buffers.pop(0))] if len(buffers[0]) < WORTH_A_MESSAGE else []
        header = self._comm.Issend(pickled((inside, list(map(len, buffers)))), rank, tag)
        return header, [self._comm.Isend(message, rank, DATA) for message in _messages(buffers)]

    def _receive(self, status: MPI.Status, flowing: list[MPI.Request]) -> list[Any]:
        self._wait(self._comm.Irecv(header := bytearray(status.count), status.source, status.tag), True)
        inside, sizes = pickle.loads(header)
        self.bytes_received += len(header) + sum(sizes)
        if not sizes:
            return inside
        buffers = [np.empty(size, np.uint8) for size in sizes]
        flowing += [self._comm.Irecv(message, status.source, DATA) for message in _messages(buffers)]
        return inside + buffers

    def exchange(self, parcels: Mapping[int, T], senders: Collection[int]) -> dict[int, T]:
        # A rank that runs ahead must not be heard before its time.
        self._exchanges += 1
        tag = FIRST_HEADER + self._exchanges % HEADER_TAGS
        offered = [self._send(item, rank, tag) for rank, item in parcels.items() if rank != self.rank]
        expected = len(set(senders) - {self.rank})
        arrived: dict[int, list[Any]] = {}
        flowing: list[MPI.Request] = []
        status, naps = MPI.Status(), _naps()
        while offered or flowing or len(arrived) < expected:
            while len(arrived) < expected and self._comm.Iprobe(MPI.ANY_SOURCE, tag, status):
                arrived[status.source] = self._receive(status, flowing)
            began = time.process_time()
            flowing += [request for header, data in offered if header.Test() for request in data]
            offered = [(header, data) for header, data in offered if header]
            if flowing:
                flowing = [] if MPI.Request.Testall(flowing) else flowing
                self._pause(0)
            elif offered or len(arrived) < expected:
                self._pause(next(naps))
                self._comm.Iprobe(MPI.ANY_SOURCE, tag)
                self.cpu_waiting += time.process_time() - began
        received = {rank: pickle.loads(buffers[0], buffers=buffers[1:]) for rank, buffers in arrived.items()}
        return received | ({self.rank: parcels[self.rank]} if self.rank in parcels else {})


@cache
def _team_key() -> int:
    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, team: team.free())


def kept_team(comm: Any) -> MpiTeam:
    """It lasts as long as the communicator."""
    if (team := comm.Get_attr(_team_key())) is None:
        comm.Set_attr(_team_key(), team := MpiTeam(comm))
        team.is_kept = True
    return team
