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

from bsp.errors import Error, ReaderLeft, Unsendable, UsageError
from bsp.team import Team, is_first_launched, join_team


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _parse(parser: ArgumentParser, words: Sequence[str] | None, team: Team) -> Namespace:
    with contextlib.redirect_stdout(io.StringIO() if team.rank else sys.stdout):
        has_subcommands = parser._subparsers is not None
        return parser.parse_args(words) if has_subcommands else parser.parse_intermixed_args(words)


def status_of(parser: ArgumentParser, work: Callable[[Namespace, Team], None], words: Sequence[str] | None) -> int:
    """Run a command on every rank, and return its exit status."""
    team = None
    try:
        team = join_team()
        work(_parse(parser, words, team), team)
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
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except Unsendable as error:
        say(f"error: {error}")
        status = 1
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = 1
    if team:
        team.abort(status)
    return status


def main(parser: ArgumentParser, work: Callable[[Namespace, Team], None]) -> NoReturn:
    sys.set_int_max_str_digits(0)  # an exact answer may be that long
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # as rows are, in any locale
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed
    status = status_of(parser, work, None)
    gc.freeze()  # or the interpreter would search every module for garbage on its way out
    sys.exit(status)
