"""Run some jobs on the launched ranks, all on one core, and print every report.

A rank keeps the core until it waits for another. Its processor time is then what a core of its own would give, and does
not depend on what other ranks do to the caches in the middle of its work.
"""

import fcntl
import gc
import json
import os
import sys
import time

from mpi4py import MPI

from bsp import run, supersteps
from bsp.cli.recipes import request_of
from bsp.driver.report import report
from bsp.team import mpi
from bsp.team.team import Team

TURN = os.open(__file__, os.O_RDONLY)


class ByTurns(mpi.MpiTeam):
    def _pause(self, nap: float) -> None:
        fcntl.flock(TURN, fcntl.LOCK_UN)
        time.sleep(nap)
        fcntl.flock(TURN, fcntl.LOCK_EX)


if __name__ == "__main__":
    os.sched_setaffinity(0, {MPI.COMM_WORLD.allreduce(min(os.sched_getaffinity(0)), MPI.MIN)})
    mpi.LONGEST_NAP *= 20  # or the waiting ranks' polls would fill the core
    gc.freeze()  # as the commands do
    gc.set_threshold(2000)
    team, reports = ByTurns(MPI.COMM_WORLD) if MPI.COMM_WORLD.size > 1 else Team(), []
    for words in json.loads(sys.argv[1]):
        arguments = run.PARSER.parse_intermixed_args([*words, "--quiet"])
        reports.append(report(supersteps.run(request_of(arguments, arguments.inputs, arguments.algorithm), team)))
    fcntl.flock(TURN, fcntl.LOCK_UN)
    if team.rank == 0:
        print(json.dumps(reports))
