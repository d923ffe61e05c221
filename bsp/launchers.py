"""What the environment says about how this process was started."""

import os


def is_input_fragile() -> bool:
    """Tell whether standard input comes through MPICH's mpirun, which dies if a reader falls behind."""
    return "MPI_LOCALNRANKS" in os.environ
