"""Run a classic MapReduce job."""

import os

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores

from argparse import Namespace

from bsp.cli import command
from bsp.cli.arguments import VERBATIM, Parser
from bsp.outputs.destination import Destination
from bsp.team.team import Team
from mapreduce_facade.apps import NAMES, app_named, compute, results
from mapreduce_facade.arguments import add_engine_options, engine_of

PARSER = Parser("python -m mapreduce_facade.apps", __doc__)
_jobs = PARSER.add_subparsers(required=True, metavar="NAME")
for _name in NAMES:
    _app = app_named(_name)
    _parser = _jobs.add_parser(_name, help=_app.__doc__, description=_app.__doc__)
    _app.add_arguments(_parser)
    _parser.add_argument("--output", metavar="FILE", help="write .csv, .tsv, .jsonl or .parquet; a matrix to .npy")
    _parser.add_argument("--verbatim", action="store_true", help=VERBATIM)
    _parser.add_argument("--quiet", action="store_true", help="show no progress")
    _parser.set_defaults(app=_name)
    add_engine_options(_parser)


def work(arguments: Namespace, team: Team) -> None:
    engine = engine_of(arguments, team)

    def driver() -> None:
        destination = Destination.of(arguments.output, not arguments.verbatim).of_table("")
        if arguments.output is not None:
            others = filter(None, (getattr(arguments, name, None) for name in ("words", "start")))
            destination.check([*arguments.files, *others])
        result, warnings = compute(arguments, engine), set[str]()
        results.write(result, destination, warnings)
        for warning in sorted(warnings):
            command.say(f"warning: {warning}")

    engine.lead(driver)


if __name__ == "__main__":
    command.main(PARSER, work)
