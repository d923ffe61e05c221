"""List the lines that are in every file, each with the number of files."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from bsp.errors import UsageError
from mapreduce_facade.apps import Run
from mapreduce_facade.job import Job
from mapreduce_facade.text import text_splits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="one element a line")


def compute(arguments: Namespace, run: Run) -> Any:
    files = arguments.files
    if len(files) < 2:
        raise UsageError("an intersection needs two files or more")
    return run(
        Job(
            split=partial(text_splits, files),
            map=lambda split: ((element, split.file) for _, element in split.lines()),
            combine=lambda element, repeats: repeats[0],
            reduce=lambda element, holders: len(files) if len(set(holders)) == len(files) else None,
            inputs=files,
        )
    )
