"""The least that any program on our dependencies pays: their imports and one cached kernel."""

import numba
import numpy as np
from mpi4py import MPI


@numba.njit(cache=True)
def total(values: np.ndarray) -> float:
    return values.sum()


if __name__ == "__main__":
    assert total(np.ones(MPI.COMM_WORLD.size)) == 1
