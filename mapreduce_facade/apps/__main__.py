"""Run a classic MapReduce job."""

import os

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores

import importlib
from argparse import Namespace
from typing import Any

import numpy as np

from bsp import command
from bsp.arguments import Parser
from bsp.files import check_destination, print_whole, whole_file
from bsp.report import spell
from bsp.team import Team
from mapreduce_facade.apps import NAMES
from mapreduce_facade.arguments import add_engine_options, engine_of
from mapreduce_facade.job import drive

PARSER = Parser("python -m mapreduce_facade.apps", __doc__)
_jobs = PARSER.add_subparsers(required=True, metavar="NAME")
for _name in NAMES:
    _app = importlib.import_module(f"mapreduce_facade.apps.{_name.replace('-', '_')}")
    _parser = _jobs.add_parser(_name, help=_app.__doc__, description=_app.__doc__)
    _app.add_arguments(_parser)
    _parser.add_argument("--output", metavar="FILE", help="write the result here; an array goes to .npy")
    _parser.add_argument("--quiet", action="store_true", help="show no progress")
    _parser.set_defaults(compute=_app.compute)
    add_engine_options(_parser)


def _lines(result: Any) -> str:
    if isinstance(result, np.ndarray):
        result = enumerate(" ".join(map(spell, row)) for row in result.tolist())
    return "".join(f"{key}\t{spell(value)}\n" for key, value in result)


def _write(result: Any, output: str | None) -> None:
    if output is None:
        print_whole(_lines(result), end="")
        return
    with whole_file(output) as file:
        if isinstance(result, np.ndarray) and output.lower().endswith(".npy"):
            np.save(file, result)
        else:
            file.write(_lines(result).encode())


def work(arguments: Namespace, team: Team) -> None:
    engine = engine_of(arguments, team)

    def driver() -> None:
        if arguments.output:
            others = filter(None, (getattr(arguments, name, None) for name in ("words", "start")))
            check_destination(arguments.output, [*arguments.files, *others])
        result = arguments.compute(arguments, lambda job: drive(job, engine))
        for warning in engine.warnings:
            command.say(f"warning: {warning}")
        _write(result, arguments.output)

    engine.lead(driver)


if __name__ == "__main__":
    command.main(PARSER, work)
