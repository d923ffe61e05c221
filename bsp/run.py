"""Compute over a tree in three BSP supersteps, on all the ranks that were launched."""

import gc
import os

if __name__ == "__main__":
    # We call no BLAS, and its thread pool would cost every rank a thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage

from argparse import Namespace

from bsp import supersteps
from bsp.cli import command
from bsp.cli.arguments import add_workers, run_parser
from bsp.cli.present import run_and_present
from bsp.team.team import Team

PARSER = run_parser("python -m bsp.run", __doc__)
add_workers(PARSER, default=1)


def work(arguments: Namespace, team: Team) -> None:
    run_and_present(arguments, team, lambda request: supersteps.run(request, team, arguments.workers))


if __name__ == "__main__":
    command.main(PARSER, work)
