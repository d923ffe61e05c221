"""Collectives over mpi4py that sleep while they wait, and send arrays as buffers of any size.

MPI libraries spin in a blocking call, which starves the working ranks on a busy host. So a
rank naps until its partners have arrived, and polls without pause only while bytes flow.
"""

import os
import pickle
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from bsp.team.pickling import WORTH_A_MESSAGE, buffers_of, pickled
from bsp.team.team import Team

T = TypeVar("T")

MESSAGE_LIMIT = 1 << 30  # counts are 32-bit in many MPI libraries
LONGEST_NAP = 1e-3
DATA, FIRST_HEADER, HEADER_TAGS = 0, 1, 1 << 14


def _messages(buffers: Sequence[Any]) -> Iterator[Any]:
    for buffer in buffers:
        for at in range(0, len(buffer), MESSAGE_LIMIT):
            yield [buffer[at : at + MESSAGE_LIMIT], MPI.BYTE]


def _naps() -> Iterator[float]:
    nap = 2e-5
    while True:
        yield nap
        nap = min(1.5 * nap, LONGEST_NAP)


def _wait(request: MPI.Request, is_flowing: bool = False) -> None:
    for nap in _naps():
        # A collective advances one stage for each test.
        if any(request.Test() for _ in range(4)):
            return
        os.sched_yield() if is_flowing else time.sleep(nap)


class MpiTeam(Team):
    def __init__(self, comm: Any) -> None:
        self._comm, request = comm.Idup()  # so that our messages never meet the caller's
        _wait(request)
        self.rank, self.size = comm.rank, comm.size
        self._exchanges = 0

    def close(self) -> None:
        self._comm.Free()

    def abort(self, status: int) -> None:
        self._comm.Abort(status)

    def _sizes(self, size: int) -> list[int]:
        mine, sizes = np.array([size], np.int64), np.empty(self.size, np.int64)
        _wait(self._comm.Iallgather(mine, sizes))
        return sizes.tolist()

    def allgather(self, item: T) -> list[T]:
        """Sends this rank's item to every other."""
        mine = pickled(item)
        sizes = self._sizes(len(mine))
        if sum(sizes) > MESSAGE_LIMIT:
            received = self.exchange(dict.fromkeys(range(self.size), item), range(self.size))
            return [received[rank] for rank in range(self.size)]
        joined = memoryview(bytearray(sum(sizes)))
        _wait(self._comm.Iallgatherv([mine, MPI.BYTE], [joined, sizes, MPI.BYTE]), len(joined) > WORTH_A_MESSAGE)
        self.bytes_sent += len(mine) * (self.size - 1)
        return [pickle.loads(joined[begin:end]) for begin, end in pairwise(accumulate(sizes, initial=0))]

    def broadcast(self, item: T) -> T:
        mine = b"" if self.rank else pickled(item)
        size = self._sizes(len(mine))[0]
        buffer = memoryview(bytearray(size) if self.rank else mine)
        for message in _messages([buffer]):
            _wait(self._comm.Ibcast(message), size > WORTH_A_MESSAGE)
        self.bytes_sent += len(mine) * (self.size - 1)
        return pickle.loads(buffer) if self.rank else item

    def _send(self, item: Any, rank: int, tag: int) -> tuple[MPI.Request, list[MPI.Request]]:
        """Return the request that completes when the receiver arrives, and those for the data."""
        buffers = buffers_of(item, WORTH_A_MESSAGE)
        sizes = np.array([len(buffer) for buffer in buffers], np.int64)
        self.bytes_sent += int(sizes.sum())
        header = self._comm.Issend(sizes, rank, tag)
        return header, [self._comm.Isend(message, rank, DATA) for message in _messages(buffers)]

    def _receive(self, status: MPI.Status, flowing: list[MPI.Request]) -> list[Any]:
        sizes = np.empty(status.Get_count(MPI.INT64_T), np.int64)
        self._comm.Recv(sizes, status.source, status.tag)
        buffers = [np.empty(size, np.uint8) for size in sizes]
        flowing += [self._comm.Irecv(message, status.source, DATA) for message in _messages(buffers)]
        return buffers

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
            flowing += [request for header, data in offered if header.Test() for request in data]
            offered = [(header, data) for header, data in offered if header]
            if flowing:
                flowing = [] if MPI.Request.Testall(flowing) else flowing
                os.sched_yield()
            elif offered or len(arrived) < expected:
                time.sleep(next(naps))
        received = {rank: pickle.loads(buffers[0], buffers=buffers[1:]) for rank, buffers in arrived.items()}
        return received | ({self.rank: parcels[self.rank]} if self.rank in parcels else {})
