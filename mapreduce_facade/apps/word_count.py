"""Count each word of some text files."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from mapreduce_facade.apps import Run, add_up
from mapreduce_facade.job import Job
from mapreduce_facade.text import TextSplit, text_splits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")


def count_words(split: TextSplit) -> Iterable[tuple[str, int]]:
    counts: Counter[str] = Counter()  # combining here spares a pair for every word
    for _, text in split.blocks():
        counts.update(text.split())
    return counts.items()


def compute(arguments: Namespace, run: Run) -> Any:
    files = arguments.files
    return run(Job(split=partial(text_splits, files), map=count_words, reduce=add_up, inputs=files))
