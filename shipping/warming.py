"""Fill the cache of kernels on all cores, by running the sample jobs side by side."""

import contextlib
import gc
import inspect
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import bsp
from bsp import supersteps
from shipping import jobs

Job = Callable[[], Any]


def _listed(folder: Path) -> list[Job]:
    """Write the samples, and return the calls that the jobs would make."""
    calls: list[Job] = []

    def note(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        calls.append(partial(function, *arguments, **options))
        return mock.MagicMock()

    with contextlib.ExitStack() as stack:
        for module, name in (*((bsp, name) for name in bsp.__all__), (supersteps, "run")):
            if inspect.isfunction(function := getattr(module, name)):
                stack.enter_context(mock.patch.object(module, name, partial(note, function)))
        with contextlib.suppress(Exception):  # if it reads what a job wrote, the rest is left to the run in order
            jobs.run_all(folder)
    return calls


def _work(calls: list[Job], taken: Any, first: int) -> None:
    """Neighbouring jobs share functions, which a process lowers once. So each starts far from the others."""
    gc.disable()  # most of what numba makes stays alive
    for index in (*range(first, len(calls)), *reversed(range(first))):
        with taken.get_lock():
            was_taken, taken[index] = taken[index], True
        if not was_taken:
            # It may need another job's output. The run in order, which follows, reports a true failure.
            with contextlib.suppress(Exception):
                calls[index]()


def warm_cache(folder: Path, cores: int) -> None:
    calls, context = _listed(folder), multiprocessing.get_context("fork")
    taken = context.Array("b", len(calls))
    workers = [context.Process(target=_work, args=(calls, taken, len(calls) * each // cores)) for each in range(cores)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
