"""The ranks that run a job together. Every method but `abort` is collective."""

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from bsp.base.launchers import asks_for_ranks, launched_ranks, may_have_peers, told_rank, told_size
from bsp.errors import FAILURES, UNEXPECTED, Error, Unsendable, as_error

T = TypeVar("T")

NO_LIBRARY = (
    "no MPI library could be loaded. On a cluster, load the site's MPI module; "
    "elsewhere run `pip install 'hillfold[mpich]'`"
)


class Team:
    """A team of one, which needs no MPI. `MpiTeam` and `LocalTeam` have more."""

    rank, size = 0, 1
    bytes_sent = collectives = _room = 0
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
        """Return every rank's item on the root, and nothing elsewhere."""
        self.collectives += self.size > 1
        received = self.exchange({0: item}, () if self.rank else range(self.size))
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
        items, errors = zip(*self.allgather((item, error), room), strict=True)
        return _settle(list(items), next(filter(None, errors), None))


def _attempt(step: Callable[[], T], lead: str = UNEXPECTED) -> tuple[T | None, Error | None]:
    try:
        return step(), None
    except FAILURES as error:
        return None, as_error(error, lead)


def _settle(result: Any, error: Error | None) -> Any:
    if error:
        raise error
    return result


def _world(launched: int) -> Any:
    import mpi4py

    # A library may crash when it starts under the wrong launcher, so look at it first.
    if "mpi4py.MPI" not in sys.modules:
        mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise Error(f"{NO_LIBRARY} ({str(error).splitlines()[0]})") from None
    vendor = MPI.get_vendor()[0]
    if not ("OMPI_COMM_WORLD_SIZE" in os.environ and vendor == "MPICH"):
        if not MPI.Is_initialized():
            MPI.Init_thread(MPI.THREAD_SERIALIZED)
        if MPI.COMM_WORLD.size > 1 or launched == 1:
            return MPI.COMM_WORLD
    raise Error(
        f"the launcher does not match the MPI library, {vendor}, so its ranks cannot find each other. "
        "Use that library's own mpirun, or give srun --mpi=pmi2 or --mpi=pmix"
    )


def join_team(comm: Any = None, is_apart: bool = False) -> Team:
    """Return the team of a communicator, or of all the ranks that were launched. Collective.

    It is kept for later calls. A run that may overlap those needs one apart.
    """
    if comm is None:
        if not may_have_peers() and "mpi4py.MPI" not in sys.modules:
            return Team()  # starting MPI would take longer than a small job
        comm = _world(launched_ranks())
    if comm.size == 1:
        return Team()
    from bsp.team.mpi import MpiTeam, kept_team

    return MpiTeam(comm) if is_apart else kept_team(comm)


@contextlib.contextmanager
def joined(comm: Any, is_apart: bool = False) -> Iterator[Team]:
    """Yield a team. An `Error` reaches all its ranks alike; anything else would leave some waiting."""
    team = join_team(comm, is_apart)
    try:
        yield team
    except Error:
        team.close()
        raise
    except BaseException:
        if team.size > 1:
            sys.excepthook(*sys.exc_info())
            team.abort(1)
        raise
    team.close()


def is_first_launched() -> bool:
    """Tell which process should speak when the launched ranks could not form a team."""
    return told_rank() == 0 or (told_rank() == 1 and told_size() == 1)  # told no size, rank 0 may see nothing wrong
