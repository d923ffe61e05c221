"""Calls from several threads at once."""

import importlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numba.core.compiler_lock import global_compiler_lock
from support import python

import bsp
import mapreduce_facade
from bsp.base import turns
from homs import Homomorphism

AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
import bsp, mapreduce_facade

def rows(function, **options):
    found = function(None, sys.argv[1], all_columns=True, workers=2, **options)
    return len(found.read_all() if "stream" in options else found)

with ThreadPoolExecutor(7) as pool:
    calls = [pool.submit(rows, bsp.xpath) for _ in range(4)]
    calls += [pool.submit(rows, bsp.xpath, stream=True), pool.submit(rows, bsp.xpath, sql="FROM rows")]
    calls += [pool.submit(rows, mapreduce_facade.xpath)]
    print({call.result() for call in calls})
"""


def processes(function, path, leaf=lambda _: {os.getpid()}):
    pids = Homomorphism(leaf=leaf, node=lambda _, below: below, merge=set.union, unit=set(), exact=True)
    return function(pids, path, check=False, workers=2)


@pytest.fixture
def tokens(write):
    return write("a.tokens", "1 / " * 50)


@pytest.mark.parametrize("attempt", [0, *(pytest.param(n, marks=pytest.mark.more) for n in range(1, 6))])
def test_first_calls_in_a_fresh_process(write, attempt):
    done = python("-c", AT_ONCE, write("a.xml", f"<all>{'<r><n>1</n><d>2024-03-01</d></r>' * 500}</all>"))
    assert done.stdout == "{500}\n", done.stderr


def test_calls_side_by_side_keep_their_workers(tokens, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 100)
    with ThreadPoolExecutor(4) as pool:
        assert [len(pids) for pids in pool.map(processes, [bsp.reduce] * 12, [tokens] * 12)] == [2] * 12


def test_a_stream_that_nobody_reads_is_in_no_one_s_way(write, tokens):
    path = write("a.xml", f"<all>{'<r>1</r>' * 500}</all>")
    with bsp.xpath("//r", path, stream=True, chunks=20) as reader:
        assert len(processes(bsp.reduce, tokens)) == 2
        assert len(reader.read_all()) == 500


@pytest.mark.parametrize("function", [bsp.reduce, mapreduce_facade.reduce], ids=["bsp", "rounds"])
@pytest.mark.parametrize("place", ["call", "import", "numba"])
def test_beside_a_thread_that_is_held_up_nothing_is_forked(write, tokens, monkeypatch, function, place):
    began, may_end = threading.Event(), threading.Event()

    def wait(_=None):
        began.set()
        may_end.wait()
        return 1

    monkeypatch.setattr(turns, "PATIENCE", 0.05)
    monkeypatch.setattr(sys, "held_up", wait, raising=False)
    monkeypatch.syspath_prepend(write("held_up.py", "import sys\nsys.held_up()").parent)
    slow = Homomorphism(leaf=wait, node=max, merge=max, unit=0, exact=True)
    others = {
        "call": (bsp.reduce, slow, tokens),
        "import": (importlib.import_module, "held_up"),
        "numba": (global_compiler_lock(wait),),
    }
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(*others[place])
        try:
            assert began.wait(100)
            assert processes(function, tokens) == {os.getpid()}
        finally:
            may_end.set()
        waiting.result()
    sys.modules.pop("held_up", None)


def test_a_worker_s_own_threads_can_import(write, tokens, monkeypatch):
    monkeypatch.syspath_prepend(write("late_import.py", "").parent)

    def leaf(_):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(importlib.import_module, "late_import").result()
        return {os.getpid()}

    assert len(processes(bsp.reduce, tokens, leaf)) == 2
