"""A team on one host with no launcher: the calling process is the root, and the other ranks are forked.

Each rank has one inbox, a socket that keeps packets whole and that every rank can write to. So P ranks
need 2P descriptors, and any two talk directly. A rank reads whenever it cannot write, so none waits in
a circle. Only the root watches for deaths, since it ends the others.
"""

import contextlib
import select
import socket
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from bsp.base.turns import standing_still
from bsp.errors import Error, Unsendable, as_error
from bsp.team.forks import Link, Worker, cannot_start, flush_prints
from bsp.team.pickling import Unpacker, pack, unpack
from bsp.team.team import Team

T = TypeVar("T")

PACKET = 1 << 16  # a socket holds about three, by Linux's default
SENDER_BYTES = 4


class Inbox(NamedTuple):
    reader: socket.socket
    writer: socket.socket


class LocalTeam(Team):
    """`gather` and `broadcast` send P - 1 items, and `allgather` is one of each."""

    def __init__(self, rank: int, inboxes: Sequence[Inbox], workers: Sequence[Worker] = ()) -> None:
        self.rank, self.size = rank, len(inboxes)
        self._inboxes, self._workers = inboxes, workers
        self._running = {worker.fileno(): number for number, worker in enumerate(workers, 1)}
        self._finished: set[int] = set()
        self._arriving: dict[int, tuple[Unpacker, memoryview]] = {}
        self._arrived: dict[int, deque[Any]] = defaultdict(deque)  # a rank may run some collectives ahead
        self._failure: BaseException | None = None

    def allgather(self, item: T, room: int = 0) -> list[T]:
        return self.broadcast(self.gather(item))

    def broadcast(self, item: T) -> T:
        self.collectives += 1
        if self.rank:
            return self._transfer({}, [0])[0]
        self._transfer(dict.fromkeys(range(1, self.size), pack(item)), ())
        return item

    def exchange(self, parcels: Mapping[int, T], senders: Collection[int]) -> dict[int, T]:
        packed = {rank: pack(item) for rank, item in parcels.items() if rank != self.rank}
        received = self._transfer(packed, set(senders) - {self.rank})
        return received | ({self.rank: parcels[self.rank]} if self.rank in parcels else {})

    def answer(self, step: Callable[[], T]) -> Any:
        """Only the root has a caller, so the result stays there."""
        kept: list[T] = []
        self.on_root(lambda: kept.append(step()))
        return kept[0] if kept else None

    def _transfer(self, packed: Mapping[int, list[memoryview]], senders: Collection[int]) -> dict[int, Any]:
        if self._failure:
            raise self._failure
        if self.rank:
            flush_prints()  # this may be our last collective, after which we are killed
        self.bytes_sent += sum(len(part) for parts in packed.values() for part in parts)
        unsent = {rank: deque(parts) for rank, parts in packed.items()}
        try:
            while True:
                unsent = {rank: parts for rank, parts in unsent.items() if not self._write(rank, parts)}
                self._read()
                awaited = {rank for rank in senders if not self._arrived[rank]}
                if not unsent and not awaited:
                    return {rank: self._arrived[rank].popleft() for rank in senders}
                if gone := self._finished & {*unsent, *awaited}:
                    raise Error(f"worker {min(gone)} ended before the others")
                self._wait(unsent)
        except BaseException as failure:
            self._failure = failure  # half a message may be out, so nothing can follow it
            raise

    def _write(self, rank: int, parts: deque[memoryview]) -> bool:
        """Send what fits, and tell whether that was all."""
        sender = self.rank.to_bytes(SENDER_BYTES)
        with contextlib.suppress(BlockingIOError):
            while parts:
                self._inboxes[rank].writer.sendmsg([sender, parts[0][:PACKET]])
                if rest := parts.popleft()[PACKET:]:
                    parts.appendleft(rest)
        return not parts

    def _read(self) -> None:
        """Put each waiting packet straight into the buffer that it belongs to."""
        inbox = self._inboxes[self.rank].reader
        with contextlib.suppress(BlockingIOError):
            while True:
                sender = int.from_bytes(inbox.recv(SENDER_BYTES, socket.MSG_PEEK))
                if sender not in self._arriving:
                    self._arriving[sender] = (unpacker := unpack()), next(unpacker)
                unpacker, room = self._arriving.pop(sender)
                count = inbox.recvmsg_into([bytearray(SENDER_BYTES), room])[0] - SENDER_BYTES
                self.bytes_received += count
                try:
                    self._arriving[sender] = unpacker, room[count:] or next(unpacker)
                except StopIteration as whole:
                    self._arrived[sender].append(whole.value)
                except Exception as error:
                    raise Unsendable(f"a value from another rank cannot be unpickled: {error}") from error

    def _wait(self, receivers: Collection[int]) -> None:
        events = select.poll()
        for descriptor in (self._inboxes[self.rank].reader.fileno(), *self._running):
            events.register(descriptor, select.POLLIN)
        for rank in receivers:
            events.register(self._inboxes[rank].writer, select.POLLOUT)
        with standing_still():
            ready = events.poll()
        for descriptor, _ in ready:
            if descriptor in self._running:
                self._hear_last_words(self._running.pop(descriptor))

    def _hear_last_words(self, rank: int) -> None:
        worker = self._workers[rank - 1]
        try:
            failure = worker.link.receive()
        except ConnectionError:
            raise Error(f"worker {rank} {worker.end()}") from None
        if failure:
            raise failure
        self._finished.add(rank)


def _serve(work: Callable[[Team], object], rank: int, inboxes: Sequence[Inbox], link: Link) -> None:
    failure: Exception | None = None
    try:
        work(LocalTeam(rank, inboxes))
    except BaseException as error:
        failure = error if isinstance(error, Unsendable) else as_error(error)
    flush_prints()
    link.send(failure)


def _inbox(stack: contextlib.ExitStack) -> Inbox:
    try:
        inbox = Inbox(*map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET)))
    except OSError as error:
        raise cannot_start(error) from None
    for end in inbox:
        end.setblocking(False)
    inbox.writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16 * PACKET)
    return inbox


@contextlib.contextmanager
def local_team(size: int, work: Callable[[Team], object]) -> Iterator[Team]:
    """Fork `size - 1` ranks that each run `work`, and yield the root's team.

    Leaving the block kills them, so a worker must do all that matters before its last collective.
    A worker's exception or death is raised in the root, by the first collective that has to wait.
    """
    with contextlib.ExitStack() as stack:
        inboxes = [_inbox(stack) for _ in range(size)]
        workers: list[Worker] = []
        try:
            for rank in range(1, size):
                workers.append(Worker(partial(_serve, work, rank, inboxes)))
            yield LocalTeam(0, inboxes, workers)
        finally:
            for worker in workers:  # all at once, since each takes a while to free its memory
                worker.kill()
                stack.callback(worker.end)
