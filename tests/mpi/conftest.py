from pathlib import Path

import pytest


@pytest.fixture
def comm():
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.fixture
def share(comm, tmp_path):
    """Write a file on the root, and return its path on every rank."""

    def share(name, content):
        comm.barrier()
        if comm.rank == 0:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Path(comm.bcast(tmp_path / name))

    return share
