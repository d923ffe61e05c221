"""Join the ranks that a launcher has started."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from bsp.base.launchers import launched_ranks, may_have_peers, told_rank, told_size
from bsp.errors import Error
from bsp.team.team import Team

NO_LIBRARY = (
    "no MPI library could be loaded. On a cluster, load the site's MPI module; "
    "elsewhere run `pip install 'hillfold[mpich]'`"
)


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
