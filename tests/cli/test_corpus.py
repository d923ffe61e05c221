"""Real files give the answers of independent libraries."""

import os
from itertools import cycle

import pytest
from support import assert_answer, corpus_lines, in_process, python

from bsp.steps.schedule import ALGORITHMS
from mapreduce_facade import run as rounds

pytestmark = pytest.mark.more

LINES = corpus_lines()
EVERYTHING = bool(os.environ.get("HILLFOLD_EXHAUSTIVE"))


def name_of(line):
    return " ".join([line["file"], *line["arguments"]])


@pytest.mark.parametrize("line", LINES, ids=name_of)
def test_in_one_process(corpus, capfd, line):
    turn = LINES.index(line)
    options = "--algorithm", ALGORITHMS[turn % 3], "--chunks", (1, 2, 3, 16)[turn % 4]
    assert_answer(in_process(capfd, corpus / line["file"], *line["arguments"], *options), line)


def test_on_each_engine(corpus, capfd, engine):
    # These two start processes for every job, however small.
    lines = LINES[:: 1 if EVERYTHING else {"spark": 23, "local": 11}.get(engine, 1)]
    for line, algorithm in zip(lines, cycle(ALGORITHMS)):
        words = [corpus / line["file"], *line["arguments"], "--algorithm", algorithm, "--chunks", 3, "--engine", engine]
        assert_answer(in_process(capfd, *words, module=rounds), line)


if EVERYTHING:
    LAUNCHES = [(line, ranks, algorithm) for line in LINES for ranks in (1, 2, 3, 16) for algorithm in ALGORITHMS]
else:
    LAUNCHES = list(zip(LINES[:: len(LINES) // 7 + 1], cycle((1, 2, 3, 16)), cycle(ALGORITHMS)))


@pytest.mark.parametrize(("line", "ranks", "algorithm"), LAUNCHES)
def test_under_mpirun(corpus, line, ranks, algorithm):
    words = [corpus / line["file"], *line["arguments"], "--algorithm", algorithm]
    assert_answer(python("-m", "bsp.run", *words, ranks=ranks), line)
