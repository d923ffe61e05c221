"""The options that choose and configure an engine."""

from argparse import ArgumentParser, Namespace

from bsp.team.team import Team
from mapreduce_facade.engines import ENGINES, Engine, engine_for


def add_engine_options(parser: ArgumentParser, has_workdir: bool = True) -> None:
    add = parser.add_argument_group("engine").add_argument
    add(
        "--engine",
        choices=ENGINES,
        help="default: mpi under mpirun or on several Slurm tasks, spark under spark-submit, else local",
    )
    add("--workers", type=int, metavar="N", help="processes of the local engine (default: one for each core)")
    add("--master", metavar="URL", help="Spark's master (default: local[*,3])")
    if has_workdir:
        add("--workdir", metavar="DIR", help="keep finished tasks here, and resume from them")
    parser.set_defaults(workdir=None)


def engine_of(arguments: Namespace, team: Team) -> Engine:
    return engine_for(
        team, arguments.engine, arguments.workers, arguments.master, arguments.workdir, not arguments.quiet
    )
