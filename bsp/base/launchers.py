"""What the environment says about how this process was started."""

import os
import signal
import sys
from pathlib import Path

#: How a terminal or a launcher asks a run to stop.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: The least number of ranks that were started, innermost launcher first. A batch script's own shell has none of these.
SIZES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MPI_LOCALNRANKS",
    "SLURM_STEP_NUM_TASKS",
    "PALS_LOCAL_SIZE",
)
RANKS = (
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "SLURM_PROCID",
)
#: Set by launchers that may tell the size to the MPI library alone.
SIZE_UNTOLD = ("PMI_PORT", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK")
#: Set by an mpirun and never by srun, which sets many of the others.
MPIRUNS = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MPI_LOCALNRANKS")


def _any_set(names: tuple[str, ...]) -> bool:
    return any(name in os.environ for name in names)


def _first(names: tuple[str, ...], default: int) -> int:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), default)


def _is_typed_at_a_prompt() -> bool:
    """Tell whether a prompt under `srun --pty` started this process. It inherits the step's variables, but is alone."""
    if "SLURM_PTY_PORT" not in os.environ or _any_set(MPIRUNS):
        return False
    task = _first(("SLURM_TASK_PID",), 0)
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))  # the tasks of an srun typed at that prompt have no terminal
        if task == os.getpid():
            return hasattr(sys, "ps1")
        if task != os.getpgrp():  # an interactive shell gives each command its own group
            return True
        # Except within $(...). A shell that was given no script is interactive too.
        return all(word.startswith(b"-") for word in Path(f"/proc/{task}/cmdline").read_bytes().split(b"\0")[1:-1])
    except OSError:
        return False


def told_rank() -> int:
    return _first(RANKS, 0)


def told_size() -> int:
    return _first(SIZES, 1)


def launched_ranks() -> int:
    """Return the least number of ranks that can have been started."""
    return 1 if _is_typed_at_a_prompt() else max(told_size(), told_rank() + 1)


def may_have_peers() -> bool:
    return launched_ranks() > 1 or (_any_set(SIZE_UNTOLD) and not _is_typed_at_a_prompt())


def asks_for_ranks() -> bool:
    """Tell whether the user chose a number of ranks. A lone Slurm task is rather a share of a host."""
    if "SLURM_STEP_NUM_TASKS" in os.environ and not _any_set(MPIRUNS):
        return launched_ranks() > 1
    return _any_set(SIZES + SIZE_UNTOLD)
