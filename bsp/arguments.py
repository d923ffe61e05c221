"""The command line that `bsp.run` and the MapReduce commands share."""

import argparse
from typing import NoReturn

from bsp.errors import UsageError
from bsp.formats.registry import EXTENSIONS
from bsp.jobs import HomJob
from bsp.plan import ALGORITHMS, Recipe, Request


class Parser(argparse.ArgumentParser):
    """Raises its errors, so that one rank reports them. Flags are never abbreviated, so new ones break nobody."""

    def __init__(self, prog: str, description: str | None = None) -> None:
        super().__init__(prog, description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def job_parser(module: str, description: str) -> Parser:
    """Return a parser for the inputs and the job."""
    parser = Parser(f"python -m {module}", description)
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="files, which form a forest; with none, a generated tree")
    job = parser.add_argument_group("job").add_argument
    job("--hom", metavar="NAME", help="a built-in, file.py:name or module:name (default: max-path, or size for XML)")
    job("--value", metavar="@ATTR", help="the attribute that holds an XML element's number")
    add("--format", choices=EXTENSIONS, help="default: by extension, else by the first bytes")
    add("--chunks", type=int, metavar="N", help="cut the input into N equal byte ranges")
    add("--quiet", action="store_true", help="print only the answer, warnings and errors")
    return parser


def run_parser(module: str, description: str) -> Parser:
    parser = job_parser(module, description)
    add = parser.add_argument
    add("--algorithm", choices=ALGORITHMS, default="hybrid", help="default: hybrid, which chooses from the shapes")
    add("--report", metavar="FILE", help="write the answer, counts and times as JSON")
    add("--explain", action="store_true", help="show each chunk's shape, the mating pairs, and why the algorithm ran")
    return parser


def recipe_of(arguments: argparse.Namespace) -> Recipe:
    return HomJob(arguments.hom, arguments.value)


def request_of(arguments: argparse.Namespace, paths: list[str], algorithm: str) -> Request:
    return Request(
        recipe_of(arguments), tuple(paths), arguments.format, algorithm, arguments.chunks, not arguments.quiet
    )
