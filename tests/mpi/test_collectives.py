"""The real collectives. Run with `mpirun -n 3 python -m pytest --with-mpi tests/mpi`."""

import os
import random
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from forests import WRITERS, random_tree, reference, spelling, spelling_hash
from mpi4py import MPI
from support import assert_answer, corpus_lines, in_process

import bsp
from bsp import run, supersteps
from bsp.driver.request import Request
from bsp.inputs.sources import Opened
from bsp.steps.schedule import ALGORITHMS, WORTH_MATING
from bsp.team.launch import join_team
from bsp.trees.fold.folding import GrowingHill
from bsp.trees.jobs import HomJob
from homs import Homomorphism
from mapreduce_facade import Job, run_job
from mapreduce_facade import run as rounds

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture(autouse=True)
def small_messages(monkeypatch):
    from bsp.team import mpi as mpi_team

    monkeypatch.setattr(mpi_team, "MESSAGE_LIMIT", 1000)
    monkeypatch.setattr(mpi_team, "WORTH_A_MESSAGE", 16)
    monkeypatch.setattr("bsp.driver.rank.BATCH", 4)
    monkeypatch.setattr("bsp.steps.schedule.SHORT_PAIR", 3)
    monkeypatch.setattr("bsp.trees.fold.finish.SHORT_PAIR", 3)


@pytest.fixture
def team(comm):
    with closing(join_team(comm)) as team:
        yield team


def test_messages_beyond_the_limit_arrive_whole(team):
    def item(rank):
        return np.arange(700 * rank + 1), "x" * 9000

    mixed = ["x" * (3000 if rank % 2 else 3) for rank in range(team.size)]
    assert team.gather(mixed[team.rank]) == ([] if team.rank else mixed)

    for received, rank in [*zip(team.allgather(item(team.rank)), range(team.size), strict=True)]:
        np.testing.assert_equal(received, item(rank))
    np.testing.assert_equal(team.broadcast(item(5 + team.rank)), item(5))
    np.testing.assert_equal(team.gather(item(team.rank)), [] if team.rank else list(map(item, range(team.size))))


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_rank_gets_the_answer(share, extension, algorithm):
    source = random.Random(extension + algorithm)
    has_empty_chunks = list(WRITERS).index(extension) % 3 == ALGORITHMS.index(algorithm)  # once for each format
    for nodes, chunks in [(1, None), (90, None), (90, 2), (90, 17), *[(9, 400)] * has_empty_chunks]:
        forest = [random_tree(source, nodes, source.randint(1, 3))]
        path = share(f"tree.{extension}", WRITERS[extension](forest, source.choice))
        for hom in (spelling_hash, spelling):
            found = bsp.reduce(hom, path, algorithm=algorithm, chunks=chunks, value="@v" * (extension == "xml") or None)
            assert found == reference(hom, forest)


def test_a_fold_makes_four_collectives_and_one_exchange(comm, team, share, monkeypatch):
    path, calls = share("a.tokens", "1 2 / " * 99 + "/ " * 99), Counter()
    monkeypatch.undo()

    class Counting(MPI.Intracomm):
        def __getattribute__(self, name):
            calls[name] += 1
            return super().__getattribute__(name)

    monkeypatch.setattr(team, "_comm", Counting(team._comm))
    exchanges = team._exchanges
    assert bsp.reduce("size", path, chunks=8 * comm.size, algorithm="mating") == 198
    assert {name: count for name, count in calls.items() if name not in ("Iprobe", "Issend", "Irecv")} == {
        "Ibcast": 2,
        "Iallgather": 1,
        "Igather": 1,
    }
    assert team._exchanges - exchanges == 2  # the second is for what would overflow the gather


@pytest.mark.parametrize("failing", [{0}, {1}, {0, 1}, range(99)])
def test_a_rank_that_cannot_prepare_stops_the_others_folds(team, share, monkeypatch, failing):
    path, blocks, add = str(share("a.tokens", "1 / " * 100_000)), [], GrowingHill.add

    def recipe(sources):
        return 1 / 0 if team.rank in failing else HomJob("size")(sources)

    def add_once_alarmed(hill, events):
        deadline = time.monotonic() + 60
        while not team.is_alarmed() and time.monotonic() < deadline:
            time.sleep(0.001)
        blocks.append(add(hill, events))

    with monkeypatch.context() as patch:
        patch.setattr(GrowingHill, "add", add_once_alarmed)
        with pytest.raises(bsp.Error, match="ZeroDivisionError"):
            supersteps.run(Request(recipe, (path,), chunks=5 * team.size), team)
    assert len(blocks) == (team.rank not in failing)
    assert not team.is_alarmed()
    assert bsp.reduce("size", path) == 100_000


def test_every_rank_removes_some_of_the_scratch_files(comm, share, monkeypatch):
    path, removed, remove = share("a.jsonl", '{"a": 1}\n' * 500), [], os.remove
    monkeypatch.setattr(os, "remove", lambda name: removed.append(name) or remove(name))
    bsp.tables(None, path, chunks=2 * comm.size)
    assert sum("tape" in str(name) for name in removed) >= 1


def test_the_shuffle_sends_no_empty_parcels(team, monkeypatch):
    sent, exchange = [], team.exchange
    monkeypatch.setattr(
        team, "exchange", lambda parcels, senders: sent.append(dict(parcels)) or exchange(parcels, senders)
    )
    job = Job(split=range, map=lambda n: [(1, n)] * (n == 0), reduce=lambda _, values: values)
    assert run_job(job) == [(1, [0])]
    assert list(sent[0]) == [1] * (team.rank == 0)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_mapped_value_that_cannot_be_sent_fails_every_rank(rank):
    job = Job(split=range, map=lambda n: [(1 - rank, (x for x in ()) if n == rank else 0)], reduce=lambda *_: 1)
    with pytest.raises(bsp.Error, match="cannot be pickled"):
        run_job(job)


def test_a_smaller_communicator(comm, share):
    paths = [share("even.tokens", "1 2 / /"), share("odd.tokens", "5 /")]
    assert bsp.reduce("sum", paths[comm.rank % 2], comm=comm.Split(comm.rank % 2)) == [3, 5][comm.rank % 2]


def test_every_rank_raises_the_same_error(comm, share):
    inverse = Homomorphism(leaf=lambda a: 1 / a, node=max, merge=max, unit=-9, exact=True)
    for hom, content, message in [
        ("size", "1 " * 40 + "/ " * 41, "byte 160 .*closes no node"),
        (inverse, "1 / " * 40 + "0 /", "ZeroDivisionError"),
    ]:
        with pytest.raises(bsp.Error, match=message) as raised:
            bsp.reduce(hom, share("bad.tokens", content))
        assert len(set(comm.allgather(repr(raised.value)))) == 1


def test_no_rank_reads_the_file_or_holds_the_hills(team, share, monkeypatch):
    nodes = 600_000
    path = share("chain.tokens", "1 " * nodes + "/ " * nodes)
    read, composed = [], []
    read_into, collapse = Opened.read_into, supersteps.collapse
    monkeypatch.setattr(Opened, "read_into", lambda *args: read.append(read_into(*args)) or read[-1])
    monkeypatch.setattr(supersteps, "collapse", lambda *args: composed.append(len(args[2].counts)) or collapse(*args))
    monkeypatch.setattr("bsp.team.mpi.MESSAGE_LIMIT", 1 << 16)
    outcome = supersteps.run(Request(HomJob("max-path"), (str(path),), chunks=2 * team.size), team)
    assert nodes > WORTH_MATING
    assert (outcome.answer, outcome.schedule.algorithm) == (nodes, "mating")
    assert sum(read) < 1.5 * path.stat().st_size / team.size
    assert sum(composed) == pytest.approx(nodes / team.size, rel=0.01)


@pytest.mark.parametrize("module", [run, rounds])
def test_the_corpus(comm, corpus, capfd, module):
    for number, line in enumerate(corpus_lines()[module is run :: 7]):
        done = in_process(
            capfd, corpus / line["file"], *line["arguments"], "--algorithm", ALGORITHMS[number % 3], module=module
        )
        if comm.rank == 0:
            assert_answer(done, line)


def test_an_answer_that_cannot_be_sent_is_an_error_on_every_rank(share):
    closure = Homomorphism(leaf=abs, node=max, merge=max, unit=0, finish=lambda x: lambda: x, exact=True)
    with pytest.raises(bsp.Error, match="cannot be pickled"):
        bsp.reduce(closure, share("one.tokens", "1 /"))
