"""One suite for `Job` and the tree reduction over every engine."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from forests import WRITERS, one_in_each_format, random_tree, reference, spelling, spelling_hash
from support import python

import bsp
import mapreduce_facade as mr
from bsp.steps.schedule import ALGORITHMS
from mapreduce_facade import text
from mapreduce_facade.tasks import default_partition

KEYS = ["wörd", b"bytes", ("a", (1, None)), frozenset("abc"), 2.5, -7]


def test_results_come_in_key_order_and_values_in_split_order(engine):
    job = mr.Job(
        split=lambda workers: range(9),
        map=lambda n: [(n % 4, [n]), (n % 4, [-n])],
        combine=lambda key, lists: [n for part in lists for n in part],
        reduce=lambda key, lists: lists if key != 2 else None,
        partition=lambda key, partitions: key * 7,
        sort_key=lambda key: -key,
        write=lambda results: list(dict(results).items()),
    )
    expected = [(3, [[3, -3], [7, -7]]), (1, [[1, -1], [5, -5]]), (0, [[0, 0], [4, -4], [8, -8]])]
    assert mr.run_job(job, engine=engine) == expected


def test_equal_keys_meet(engine):
    keys = [3, 3.0, np.int64(3), Fraction(3), np.float32(3)]
    job = mr.Job(split=lambda _: keys, map=lambda key: [((key, "x"), 1)], reduce=lambda _, ones: sum(ones))
    assert mr.run_job(job, engine=engine) == [((3, "x"), 5)]


def test_the_default_partition_is_the_same_in_every_process():
    script = f"from mapreduce_facade.tasks import *; print([default_partition(key, 1009) for key in {KEYS}])"
    assert python("-c", script).stdout == f"{[default_partition(key, 1009) for key in KEYS]}\n"


def test_an_iteration_reads_its_data_once(engine, write):
    log = write("reads", "")

    def read(split):
        with open(log, "a") as file:
            print(split, file=file)
        return split + 1

    job = mr.Job(
        split=lambda workers: range(4),
        read=read,
        map=lambda data, state: [("sum", data * state)],
        reduce=lambda _, parts: sum(parts),
        iteration=mr.Iteration(start=1, advance=lambda _, results: results[0][1], until=lambda old, new: new > 500),
    )
    assert mr.run_job(job, engine=engine) == 1000
    assert sorted(log.read_text().split()) == ["0", "1", "2", "3"]


def test_a_task_that_keeps_failing_gives_its_own_error(engine):
    job = mr.Job(split=lambda workers: range(4), map=lambda n: [(0, 1 / (n - 2))], reduce=lambda _, parts: parts)
    with pytest.raises(bsp.Error, match=r"^a task raised ZeroDivisionError: division by zero$"):
        mr.run_job(job, engine=engine)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.filterwarnings("ignore:.*--value is ignored there")
def test_trees(engine, write, algorithm):
    source = random.Random(algorithm)
    forest = [random_tree(source, 50, 2) for _ in WRITERS]
    paths = one_in_each_format(write, forest)
    for hom in (spelling_hash, spelling):
        assert mr.reduce(hom, paths, value="@v", algorithm=algorithm, chunks=9, engine=engine) == reference(hom, forest)


@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
def test_repairs_and_errors_are_those_of_bsp(engine, write, algorithm):
    hidden = "<r><a><!--" + "<x></y>" * 40_000 + "-->" + "<b/>" * 40_000
    assert (
        mr.reduce("size", write("a.xml", hidden + "</a></r>"), algorithm=algorithm, chunks=5, engine=engine) == 40_002
    )
    with pytest.raises(bsp.InputError, match=r"byte 440013 \(line 1\): the end tag </r> does not match"):
        mr.reduce("size", write("b.xml", hidden + "</r></a>"), algorithm=algorithm, chunks=5, engine=engine)


def test_a_split_never_breaks_a_word_or_a_character(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 5)
    content = "größe 木木\r\n\r\n a\u2003b  😀\rlast"
    path = write("a.txt", "\ufeff" + content)
    for workers in range(1, 40):
        splits = mr.text_splits(path, workers)
        assert Counter(w for split in splits for _, block in split.blocks() for w in block.split()) == Counter(
            content.split()
        )
        assert [line for split in splits for _, line in split.lines()] == ["größe 木木", "a\u2003b  😀", "last"]
