"""Compute over a tree in map/reduce rounds."""

import os

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in bsp.run

from argparse import Namespace

from bsp.cli import command
from bsp.cli.arguments import run_parser
from bsp.cli.present import run_and_present
from bsp.team.team import Team
from mapreduce_facade.arguments import add_engine_options, engine_of
from mapreduce_facade.tree import rounds

PARSER = run_parser("python -m mapreduce_facade.run", __doc__)
add_engine_options(PARSER)


def work(arguments: Namespace, team: Team) -> None:
    engine = engine_of(arguments, team)
    run_and_present(arguments, team, lambda request: engine.lead(lambda: rounds.drive(request, engine)))


if __name__ == "__main__":
    command.main(PARSER, work)
