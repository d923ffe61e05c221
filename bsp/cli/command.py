"""What every command does around its work: one team, one message, one exit status."""

import contextlib
import gc
import io
import os
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import NoReturn

from bsp.base.controls import harmless
from bsp.base.launchers import STOP_SIGNALS
from bsp.cli.arguments import repeated_flags
from bsp.driver.scratch import removed_on_abort
from bsp.errors import Error, ReaderLeft, Unsendable, UsageError
from bsp.native.cache import noting
from bsp.team.launch import is_first_launched, join_team
from bsp.team.team import Team

OUTPUT_FLAGS = ("output", "report", "plot")


class Stopped(KeyboardInterrupt):
    """A signal, raised so that temporary files are removed. Its argument is the signal's number."""


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def _parse(parser: ArgumentParser, words: Sequence[str] | None, team: Team) -> Namespace:
    with contextlib.redirect_stdout(io.StringIO() if team.rank else sys.stdout):
        has_subcommands = parser._subparsers is not None
        arguments = parser.parse_args(words) if has_subcommands else parser.parse_intermixed_args(words)
    for flag in repeated_flags(arguments):
        if team.rank == 0:
            say(f"warning: {flag} was given more than once, and only the last counts")
    return arguments


def _check_standard_output() -> None:
    if sys.stdout is None:
        raise Error("cannot write standard output: it is closed")


def status_of(parser: ArgumentParser, work: Callable[[Namespace, Team], None], words: Sequence[str] | None) -> int:
    """Run a command on every rank, and return its exit status."""
    team = None
    try:
        team = join_team()
        team.on_root(_check_standard_output)
        arguments = _parse(parser, words, team)
        with (
            removed_on_abort(team, [getattr(arguments, flag, None) for flag in OUTPUT_FLAGS]),
            noting(team.rank == 0 and not arguments.quiet),
        ):
            work(arguments, team)
        return 0
    except ReaderLeft:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush complains
        return 0
    except Error as error:
        if team.rank == 0 if team else is_first_launched():
            say(f"error: {error}")
        # A launcher may end the job at the first failure, so wait until the message is out.
        with contextlib.suppress(KeyboardInterrupt):
            if team:
                team.allgather(None)
            elif not is_first_launched():
                time.sleep(5)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as stop:
        status = 128 + (stop.args[0] if isinstance(stop, Stopped) else signal.SIGINT)
    except Unsendable as error:
        say(f"error: {error}")
        status = 1
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = 1
    if team:
        team.abort(status)
    return status


def _heed_signals() -> None:
    os.environ.setdefault("UCX_DEBUG_SIGNO", "0")  # or MPI's transport takes SIGHUP to switch on its logging

    def stop(number: int, _: object) -> None:
        raise Stopped(number)

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def main(parser: ArgumentParser, work: Callable[[Namespace, Team], None]) -> NoReturn:
    gc.freeze()  # what the imports made is here to stay
    gc.set_threshold(2000)  # but a cycle that a run makes may hold large buffers
    sys.set_int_max_str_digits(0)  # an exact answer may be that long
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # as rows are, in any locale
    if sys.stderr is None:  # `print` would send our messages to standard output
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    _heed_signals()
    status = status_of(parser, work, None)
    gc.freeze()  # or the interpreter would search every module for garbage on its way out
    sys.exit(status)
