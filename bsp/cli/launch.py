"""The `hillfold` command: the jobs and options of `bsp.run`, with defaults for someone at a prompt."""

# ruff: noqa: E402
import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # both as in bsp.run
gc.set_threshold(100_000)

from argparse import Namespace
from typing import NoReturn

from bsp import supersteps
from bsp.base.files import STANDARD_INPUT, print_whole
from bsp.cli import command
from bsp.cli.arguments import add_workers, examples, run_parser
from bsp.cli.present import run_and_present
from bsp.cli.recipes import FOR_QUERIES, FOR_ROWS, FOR_TREES, JOBS, given_among
from bsp.errors import UsageError
from bsp.formats.gathering import Gathering, identify
from bsp.team.team import Team

PURPOSE = "Query or fold one huge XML, JSON or Newick file, on every core."
USAGE = "hillfold INPUT ... [job] [options]"
SHORT_HELP = f"usage: {USAGE}\n\n{PURPOSE}\n\n{examples('hillfold')}\n\nhillfold --help lists every job and option."

PARSER = run_parser("hillfold", PURPOSE, has_sample=False)
add_workers(PARSER, default=None)


def _first_format(arguments: Namespace) -> str | None:
    gathering = Gathering(arguments.format, on_broken=lambda _: None)
    if arguments.lenient:
        return next((source.format for path in arguments.inputs for source in gathering.sources(path)), None)
    return identify(arguments.inputs[0], arguments.format).format


def _choose_job(arguments: Namespace, team: Team) -> None:
    """For XML or JSON with no job, list what is in it; or give its records, if an option asks for rows."""
    path = arguments.inputs[0]
    if given_among(arguments, f"{JOBS} all_columns column prune aggregate {FOR_TREES}") or (
        path == STANDARD_INPUT and team.size > 1
    ):
        return
    if team.on_root(lambda: _first_format(arguments)) not in ("xml", "json"):
        return
    if given_among(arguments, f"{FOR_QUERIES} {FOR_ROWS}") and arguments.sample is None:
        arguments.all_columns = True
    else:
        arguments.schema = True


def work(arguments: Namespace, team: Team) -> None:
    if arguments.inputs:
        _choose_job(arguments, team)
        run_and_present(arguments, team, lambda request: supersteps.run(request, team, arguments.workers))
    elif arguments == PARSER.parse_args([]):
        team.on_root(lambda: print_whole(SHORT_HELP))
    else:  # a script that asked for an answer must not take the help for one
        raise UsageError(f"no input was given; name a file, or - for standard input\n\n{SHORT_HELP}")


def main() -> NoReturn:
    command.main(PARSER, work)
