"""The `hillfold` command: the jobs and options of `bsp.run`, with defaults for someone at a prompt."""

# ruff: noqa: E402
import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # both as in bsp.run
gc.set_threshold(100_000)

from argparse import Namespace
from dataclasses import replace
from typing import NoReturn

from bsp import supersteps
from bsp.base.files import STANDARD_INPUT, print_whole
from bsp.cli import command
from bsp.cli.arguments import add_workers, examples, run_parser
from bsp.cli.present import run_and_present
from bsp.cli.recipes import FOR_LOADS, FOR_QUERIES, FOR_ROWS, FOR_TREES, JOBS, given_among, writes_tree
from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.errors import UsageError
from bsp.formats.gathering import Gathering, identify
from bsp.team.team import Team

PURPOSE = "Query or fold one huge XML, JSON or Newick file, on every core."
USAGE = "hillfold INPUT ... [job] [options]"
SHORT_HELP = f"usage: {USAGE}\n\n{PURPOSE}\n\n{examples('hillfold')}\n\nhillfold --help lists every job and option."
OF_NUMBERS = ("tokens", "npy")  # the paper's trees, which keep the paper's job

PARSER = run_parser("hillfold", PURPOSE, has_sample=False)
add_workers(PARSER, default=None)


def _first_format(arguments: Namespace) -> str | None:
    """A phylogeny in markup counts as such if it is named so, or if no option asks for a table of the markup."""
    if arguments.edges:
        return "csv"
    if arguments.lenient:
        gathering = Gathering(arguments.format, on_broken=lambda _: None)
        source = next((source for path in arguments.inputs for source in gathering.sources(path)), None)
    else:
        source = identify(arguments.inputs[0], arguments.format)
    if source and (arguments.format or not given_among(arguments, f"{FOR_QUERIES} {FOR_ROWS} sample")):
        from bsp.trees.parents.stager import markup_format

        return markup_format(source, arguments.format) or source.format
    return source.format if source else None


def _choose_job(arguments: Namespace, team: Team) -> bool:
    """With no job, say what is in the input; or give the records of XML or JSON, if an option asks for rows.

    Return whether the job is the summary of some trees, which has no flag.
    """
    has_job = given_among(arguments, f"{JOBS} all_columns column prune aggregate let {FOR_LOADS}")
    if has_job or writes_tree(arguments) or (arguments.inputs[0] == STANDARD_INPUT and team.size > 1):
        return False
    format = team.on_root(lambda: _first_format(arguments))
    if format not in ("xml", "json") or given_among(arguments, FOR_TREES):
        if given_among(arguments, f"{FOR_ROWS} where nodes"):
            arguments.per_node = ""
        is_plain = not given_among(arguments, "per_node value data tips")
        return is_plain and format not in (None, "xml", "json", *OF_NUMBERS)
    if given_among(arguments, f"{FOR_QUERIES} {FOR_ROWS}") and arguments.sample is None:
        arguments.all_columns = True
    else:
        arguments.schema = True
    return False


def work(arguments: Namespace, team: Team) -> None:
    def drive(request: Request) -> Outcome:
        if summarises:
            from bsp.trees.summary import SummaryJob

            request = replace(request, recipe=SummaryJob(extras=request.recipe.extras, edges=arguments.edges))
        return supersteps.run(request, team, arguments.workers)

    if arguments.inputs:
        summarises = _choose_job(arguments, team)
        run_and_present(arguments, team, drive, is_brief=True)
    elif arguments == PARSER.parse_args([]):
        team.on_root(lambda: print_whole(SHORT_HELP))
    else:  # a script that asked for an answer must not take the help for one
        raise UsageError(f"no input was given; name a file, or - for standard input\n\n{SHORT_HELP}")


def main() -> NoReturn:
    command.main(PARSER, work)
