"""Forked workers. They start with all that the caller has loaded, so a script needs no `__main__` guard."""

import contextlib
import gc
import os
import select
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from bsp.base.launchers import STOP_SIGNALS
from bsp.base.turns import alone
from bsp.errors import Error
from bsp.team.pickling import pack, unpack

# A link shows a death only if no third process holds one of its ends.
_our_ends: set[socket.socket] = set()


def _start_afresh() -> None:
    while _our_ends:
        _our_ends.pop().close()


os.register_at_fork(after_in_child=_start_afresh)


def flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it may be None, broken or closed
            stream.flush()


class Link:
    """One end of the connection between a worker and its parent. A lost peer raises `ConnectionError`."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # whatever the program's default timeout
        self.end = end

    def send(self, item: Any) -> None:
        for part in pack(item):
            self.end.sendall(part, socket.MSG_NOSIGNAL)

    def _fill(self, part: memoryview) -> None:
        while part:
            if not (count := self.end.recv_into(part)):
                raise ConnectionError
            part = part[count:]

    def receive(self) -> Any:
        reader = unpack()
        try:
            while True:
                self._fill(next(reader))
        except StopIteration as whole:
            return whole.value


def _end_with_parent(link: Link) -> None:
    hang_up = select.poll()
    hang_up.register(link.end, select.POLLHUP)
    hang_up.poll()
    os._exit(1)


def _live(work: Callable[[Link], None], link: Link, held: contextlib.ExitStack) -> NoReturn:
    """Never return into the parent's code, whose clean-up is not ours to run."""
    try:
        held.close()
        gc.freeze()  # a search would copy the parent's pages, and finalise its garbage
        signal.set_wakeup_fd(-1)
        for number in STOP_SIGNALS:
            is_ignored = number == signal.SIGINT or signal.getsignal(number) == signal.SIG_IGN
            signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)  # on Ctrl-C the parent ends us
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        threading.Thread(target=_end_with_parent, args=[link], daemon=True).start()
        work(link)
        os._exit(0)
    finally:
        os._exit(1)


class Worker:
    """A process that runs `work` and exits. It does not outlive its parent. Starting one may raise `Crowded`."""

    def __init__(self, work: Callable[[Link], None]) -> None:
        self.pid, self._fate = 0, ""
        try:
            self._fork(work)
        except BaseException:  # a signal that came during the fork is raised at its end
            if self.pid:
                self.end()
            raise

    def _fork(self, work: Callable[[Link], None]) -> None:
        with alone() as held, warnings.catch_warnings(), contextlib.ExitStack() as stack:
            flush_prints()  # or both would print what is waiting
            # Python warns of any other thread. Ours stand still, and those of Arrow and Jupyter provide for a fork.
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            try:
                ours, theirs = socket.socketpair()
                stack.enter_context(theirs)
                self.link = Link(ours)
                _our_ends.add(ours)
                self.pid = os.fork()
            except OSError as error:
                raise cannot_start(error) from None
            if not self.pid:
                _live(work, Link(theirs), held)

    def fileno(self) -> int:
        """Return a descriptor that is readable once the worker has spoken or died."""
        return self.link.end.fileno()

    def kill(self) -> None:
        if not self._fate:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def end(self) -> str:
        """Kill the process if it still runs, wait for it, and say how it ended."""
        if not self._fate:
            self.kill()
            self._fate = "ended"
            _our_ends.discard(self.link.end)
            self.link.end.close()
            with contextlib.suppress(ChildProcessError):  # the program may reap its children itself
                code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                self._fate = f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"
                self._fate += "; is memory short?" * (code == -signal.SIGKILL)
        return self._fate


def cannot_start(error: OSError) -> Error:
    return Error(f"cannot start a worker: {error.strerror}; ask for fewer workers")
