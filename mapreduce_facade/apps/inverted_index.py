"""Find the files and byte offsets of some listed words."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from mapreduce_facade.apps import Run
from mapreduce_facade.job import Job
from mapreduce_facade.text import TextSplit, text_splits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--words", required=True, metavar="FILE", help="the words to look for")


def by_file(word: str, places: list[tuple[str, int]]) -> str:
    offsets: dict[str, list[int]] = {}
    for path, offset in places:
        offsets.setdefault(path, []).append(offset)
    return json.dumps(offsets, ensure_ascii=False)


def compute(arguments: Namespace, run: Run) -> Any:
    files = list(dict.fromkeys(arguments.files))
    words = {word for split in text_splits(arguments.words, 1) for _, text in split.blocks() for word in text.split()}

    def find(split: TextSplit) -> Iterator[tuple[str, tuple[str, int]]]:
        for offset, text in split.blocks():
            counted = 0
            for found in re.finditer(r"\S+", text):
                if found[0] in words:
                    offset, counted = offset + len(text[counted : found.start()].encode()), found.start()
                    yield found[0], (split.path, offset)

    index = dict(run(Job(split=lambda workers: text_splits(files, workers), map=find, reduce=by_file, inputs=files)))
    return [(word, index.get(word, "{}")) for word in sorted(words)]
