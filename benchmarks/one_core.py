"""Run some jobs on the launched ranks, all on one core, and print every report.

A rank's processor time then does not depend on what another core is doing to the caches and the memory.
"""

import gc
import json
import os
import sys

from mpi4py import MPI

from bsp import run, supersteps
from bsp.cli.recipes import request_of
from bsp.driver.report import report
from bsp.team import mpi
from bsp.team.launch import join_team

if __name__ == "__main__":
    os.sched_setaffinity(0, {MPI.COMM_WORLD.allreduce(min(os.sched_getaffinity(0)), MPI.MIN)})
    mpi.LONGEST_NAP *= 20  # or the waiting ranks' polls would fill the core
    gc.freeze()  # as the commands do
    gc.set_threshold(2000)
    team, reports = join_team(), []
    for words in json.loads(sys.argv[1]):
        arguments = run.PARSER.parse_intermixed_args([*words, "--quiet"])
        reports.append(report(supersteps.run(request_of(arguments, arguments.inputs, arguments.algorithm), team)))
    if team.rank == 0:
        print(json.dumps(reports))
