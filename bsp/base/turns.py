"""Find a moment for a fork, in a process whose other threads may be in calls of their own.

A child has only the thread that forked, so a lock that another thread held is never released there. Imports,
numba, Arrow and `cached_property` all have such locks. So each call stands still now and then, at a place
where it holds none, and a fork waits until all the others do.
"""

import _imp
import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator

from bsp.errors import Error

PATIENCE = 5.0  # seconds. Another thread may be waiting for ours, as for the other end of a pipe

_turn = threading.RLock()  # held for a fork, and for a moment by a thread that starts to run
_running: set[int] = set()


class Crowded(Error):
    """Another thread did not stand still."""


def _start_afresh() -> None:
    global _turn
    _turn = threading.RLock()
    _running.clear()


os.register_at_fork(after_in_child=_start_afresh)


def _mark(is_running: bool) -> None:
    if is_running:
        with _turn:
            _running.add(threading.get_ident())
    else:
        _running.discard(threading.get_ident())


@contextlib.contextmanager
def _marked(is_running: bool) -> Iterator[None]:
    was_running = threading.get_ident() in _running
    if was_running != is_running:
        _mark(is_running)
    try:
        yield
    finally:
        if was_running != is_running:
            _mark(was_running)


def running() -> contextlib.AbstractContextManager[None]:
    """Within this no other thread forks, except where this one stands still."""
    return _marked(True)


def standing_still() -> contextlib.AbstractContextManager[None]:
    """For a wait during which this thread holds no lock."""
    return _marked(False)


def give_way() -> None:
    """Let a fork that is waiting go ahead."""
    with standing_still():
        pass


def _is_quiet() -> bool:
    """Imports count in any thread, whether or not it calls us."""
    others = [top for thread, top in sys._current_frames().items() if thread != threading.get_ident()]
    files = {frame.f_code.co_filename for top in others for frame, _ in traceback.walk_stack(top)}
    return not _running and "<frozen importlib._bootstrap>" not in files


def _takes_compiler(held: contextlib.ExitStack) -> bool:
    """A worker may have to compile, and any thread may be compiling numba code of its own."""
    if module := sys.modules.get("numba.core.compiler_lock"):
        if not module.global_compiler_lock._lock.acquire(blocking=False):
            return False
        held.callback(module.global_compiler_lock._lock.release)
    return True


@contextlib.contextmanager
def alone() -> Iterator[contextlib.ExitStack]:
    """Keep the other threads where a fork is safe, or raise `Crowded`. A child closes the stack of locks."""
    with standing_still(), _turn:
        deadline = time.monotonic() + PATIENCE
        while True:
            with contextlib.ExitStack() as held:
                _imp.acquire_lock()  # so that no import begins
                held.callback(_imp.release_lock)
                if _is_quiet() and _takes_compiler(held):
                    yield held
                    return
            if time.monotonic() > deadline:
                raise Crowded(
                    "cannot start a worker while another thread is importing, compiling, or held up in a call"
                )
            time.sleep(0.005)
