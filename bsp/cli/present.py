"""Run a parsed command line through a driver, and present the outcome."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial

from bsp.base.answers import spell
from bsp.base.controls import harmless
from bsp.base.files import check_destination, is_watched, outputs_together, print_whole, whole_file
from bsp.base.leftovers import temporary_folder
from bsp.base.packing import packing
from bsp.cli.command import say
from bsp.cli.recipes import request_of, writes_tree
from bsp.driver.report import Outcome, brief_summary, explanation, report_text, summary
from bsp.driver.request import Request
from bsp.errors import ReaderLeft, UsageError
from bsp.outputs.destination import Destination, RowCount
from bsp.team.team import Team

SAMPLE_NODES = 10_000_000


@contextlib.contextmanager
def inputs_or_sample(arguments: Namespace, team: Team) -> Iterator[list[str]]:
    """Yield the inputs, or else a generated tree that lasts as long as the run. Collective."""
    if arguments.inputs:
        yield arguments.inputs
        return
    if arguments.jsonpath is not None:
        raise UsageError("--jsonpath needs an input")
    import tempfile

    from bsp.trees.random_trees import write_tree

    with contextlib.ExitStack() as stack:
        # Ranks on other hosts can see the working folder, but not this host's temporary one.
        shared = "." if team.is_spread else tempfile.gettempdir()

        def generate() -> str:
            if not arguments.quiet:
                say(f"no input was given, so this run is on a generated deep tree of {SAMPLE_NODES:,} nodes")
            path = os.path.join(stack.enter_context(temporary_folder(shared)), "sample")
            write_tree("deep", SAMPLE_NODES, path, format=arguments.format or ("xml" if arguments.xpath else "npy"))
            return path

        yield [team.on_root(generate)]


def _brief_summary(outcome: Outcome, arguments: Namespace) -> str:
    noun = "tree" if writes_tree(arguments) else "node" if arguments.prune else "row"
    is_on_screen = not arguments.output and is_watched()
    return brief_summary(outcome, noun, None if is_on_screen else Destination(arguments.output).shown)


def _present(outcome: Outcome, arguments: Namespace, table: str, is_brief: bool) -> None:
    if arguments.report:
        with whole_file(arguments.report, is_output=True) as file, packing(file, arguments.report) as packed:
            packed.write(report_text(outcome))
    if table:
        print_whole(table, end="")
    for warning in outcome.warnings:
        say(f"warning: {warning}")
    if arguments.explain:
        say(explanation(outcome))
    if not isinstance(outcome.answer, RowCount):
        text = spell(outcome.answer)
        print_whole(harmless(text).expandtabs(16) if is_watched() else text)
    if not arguments.quiet:
        say(_brief_summary(outcome, arguments) if is_brief and not arguments.explain else summary(outcome))


def _present_and_publish(present: Callable[[], None], publish: Callable[[], None]) -> None:
    try:
        present()
    except ReaderLeft:
        publish()
        raise
    publish()


def _run_for_terminal(request: Request, driver: Callable[[Request], Outcome]) -> tuple[Outcome, Callable[[], str]]:
    from bsp.cli.preview import Preview, gives_table

    if not gives_table(request.recipe):
        return driver(request), str
    outcome = (preview := Preview(request.recipe.destination.limit)).run(request, driver)
    return outcome, partial(preview.drawn, outcome.answer)


def run_and_present(
    arguments: Namespace, team: Team, driver: Callable[[Request], Outcome], is_brief: bool = False
) -> None:
    """`is_brief` leaves the algorithm out of the summary."""
    if arguments.report is not None:
        team.on_root(lambda: check_destination(arguments.report, [*arguments.inputs, arguments.output or ""]))
    # Open MPI gives its ranks terminals even if its own output is a file. Only the supersteps take an outlet.
    is_previewed = is_watched() and not team.is_launched and "engine" not in arguments
    with outputs_together() as publish:
        # What a user's function prints must not be taken for the answer.
        with inputs_or_sample(arguments, team) as paths, contextlib.redirect_stdout(sys.stderr):
            request = request_of(arguments, paths, arguments.algorithm)
            outcome, draw = _run_for_terminal(request, driver) if is_previewed else (driver(request), str)
        team.on_root(lambda: _present_and_publish(lambda: _present(outcome, arguments, draw(), is_brief), publish))
