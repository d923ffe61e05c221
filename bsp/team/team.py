"""The ranks that run a job together. Every method but `abort` and `is_alarmed` is collective."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from bsp.base.launchers import asks_for_ranks
from bsp.errors import FAILURES, UNEXPECTED, Error, Unsendable, as_error

T = TypeVar("T")


class Team:
    """A team of one, which needs no MPI. `MpiTeam` and `LocalTeam` have more."""

    rank, size = 0, 1
    bytes_sent = bytes_received = collectives = _room = 0
    cpu_waiting = 0.0  # seconds spent polling for other ranks
    is_spread = False  # over several hosts
    root_name = ""  # that its temporary files bear, if it is another process

    @property
    def is_launched(self) -> bool:
        return self.size > 1 or asks_for_ranks()

    def allgather(self, item: T, room: int = 0) -> list[T]:
        """`room` is how many bytes most items are expected to take, and the same on every rank."""
        return [item]

    def broadcast(self, item: T) -> T:
        """Return the root's item."""
        return item

    def exchange(self, parcels: Mapping[int, T], senders: Collection[int]) -> dict[int, T]:
        """Send each parcel to its rank, and return one from each sender."""
        return dict(parcels)

    def close(self) -> None:
        pass

    def abort(self, status: int) -> None:
        """End the other ranks, which would otherwise wait for this one."""

    def gather(self, item: T) -> list[T]:
        """Return every rank's item on the root, and nothing elsewhere.

        The root counts the bytes as sent, since an item may hold its rank's own count.
        """
        others = self.bytes_sent - self.bytes_received
        self.collectives += self.size > 1
        received = self.exchange({0: item}, () if self.rank else range(self.size))
        self.bytes_sent = others + self.bytes_received
        return [received[rank] for rank in sorted(received)]

    def on_root(self, step: Callable[[], T]) -> T:
        """Run a step on the root. Every rank gets its result, or raises its error."""
        try:
            return _settle(*self.broadcast(_attempt(step) if self.rank == 0 else (None, None)))
        except Unsendable as error:  # nothing was sent, so the others are still listening
            return _settle(*self.broadcast((None, Error(str(error)))))

    def answer(self, step: Callable[[], T]) -> T:
        """Run a step as `on_root` does, when only those who called the run need its result."""
        return self.on_root(step)

    def lead(self, driver: Callable[[], T], obey: Callable[[Any], Any]) -> T:
        """Run a driver as `answer` does, while the other ranks obey each order that it broadcasts."""

        def drive() -> T:
            outcome = _attempt(driver)  # but a signal goes straight on, since the others may be busy
            self.broadcast(None)
            return _settle(*outcome)

        while self.rank and (order := self.broadcast(None)):
            with contextlib.suppress(Error):  # the root has it too, and ends the job with it
                obey(order)
        return self.answer(drive)

    def on_each(self, step: Callable[[], T], lead: str = UNEXPECTED) -> T:
        """Run a step on every rank. If it fails anywhere, all raise the same error."""
        result = self.before_sharing(step, lead)
        self.share(None)
        return result

    def before_sharing(self, step: Callable[[], T], lead: str = UNEXPECTED, room: int = 0) -> T:
        """Run a step on every rank. Their next collective is `share`, with this room, and tells of any failure."""
        (result, error), self._room = _attempt(step, lead), room
        if error:
            self.share(None, error=error)
        return _settle(result, None)

    def share(self, item: T, error: Error | None = None) -> list[T]:
        """An allgather that raises the first rank's error."""
        room, self._room = self._room, 0
        with self.alarming(error is not None) as failed:
            items, errors = zip(*self.allgather((item, error), room), strict=True)
            failed += [rank for rank, each in enumerate(errors) if each]
        return _settle(list(items), errors[failed[0]] if failed else None)

    def alarming(self, has_failed: bool) -> contextlib.AbstractContextManager[list[int]]:
        """A rank that has failed tells the others at once. The block lists all such ranks, whose alarms then end."""
        return contextlib.nullcontext([])

    def is_alarmed(self) -> bool:
        """Tell whether some rank waits in `share` with an error. It is not collective."""
        return False


def _attempt(step: Callable[[], T], lead: str = UNEXPECTED) -> tuple[T | None, Error | None]:
    try:
        return step(), None
    except FAILURES as error:
        return None, as_error(error, lead)


def _settle(result: Any, error: Error | None) -> Any:
    if error:
        raise error
    return result
