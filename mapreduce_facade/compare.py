"""Run BSP and MapReduce on the same chunks, and print one table."""

import contextlib
import json
import sys
from argparse import Namespace
from itertools import permutations

from bsp.base.files import check_destination, outputs_together, print_whole, whole_file
from bsp.base.packing import packing
from bsp.cli import command
from bsp.cli.arguments import job_parser
from bsp.cli.present import inputs_or_sample
from bsp.cli.recipes import request_of
from bsp.team.team import Team
from mapreduce_facade import comparison, side_by_side
from mapreduce_facade.arguments import add_engine_options, engine_of

PARSER = job_parser("python -m mapreduce_facade.compare", __doc__)
PARSER.add_argument("--plot", metavar="FILE", help="draw the phases as stacked bars")
PARSER.add_argument("--report", metavar="FILE", help="write the reports as a JSON list")
PARSER.add_argument(
    "--repeats", type=int, default=comparison.REPEATS, metavar="N", help="runs of each, whose median is shown"
)
PARSER.add_argument("--from-disk", action="store_true", help="add a run whose second round reads its hills from disk")
add_engine_options(PARSER, has_workdir=False)


def work(arguments: Namespace, team: Team) -> None:
    def check() -> None:
        for path, other in permutations((arguments.plot, arguments.report)):
            if path is not None:
                check_destination(path, [*arguments.inputs, other or ""])
        if arguments.plot:
            side_by_side.require_plotting(arguments.plot)

    def present() -> None:
        for warning in sorted({warning for outcome in outcomes for warning in outcome.warnings}):
            command.say(f"warning: {warning}")
        print_whole(side_by_side.table(outcomes))
        comparison.check_agreement(outcomes)
        if arguments.plot:
            side_by_side.plot(outcomes, arguments.plot)
        if arguments.report:
            with whole_file(arguments.report, is_output=True) as file, packing(file, arguments.report) as packed:
                packed.write(json.dumps(comparison.reports_of(outcomes), indent=1).encode())

    engine = engine_of(arguments, team)
    team.on_root(check)
    with inputs_or_sample(arguments, team) as paths, contextlib.redirect_stdout(sys.stderr):
        request = request_of(arguments, paths, "hybrid", keeps_rows=False)
        outcomes = comparison.run_all(request, team, engine, arguments.repeats, arguments.from_disk)
    with outputs_together() as publish:
        team.on_root(present)
        team.on_root(publish)


if __name__ == "__main__":
    command.main(PARSER, work)
