"""A progress bar that appears only on long runs."""

import sys
import time
from typing import Any

from bsp.base.launchers import asks_for_ranks
from bsp.base.turns import give_way

DELAY = 2.0


def _is_watched() -> bool:
    """A launcher hides the terminal, if there is one, behind a pipe."""
    return sys.stderr.isatty() or asks_for_ranks()


class Progress:
    """Shows one rank's share of the bytes as the whole, since the shares are equal."""

    def __init__(self, share: int, total: int, is_shown: bool, unit: str = "B") -> None:
        self._style = {"unit": unit, "unit_scale": unit == "B", "leave": False}
        self._share, self._total, self._done = max(share, 1), total, 0
        self._due = time.monotonic() + DELAY if is_shown and _is_watched() else float("inf")
        self._bar: Any = None

    def advance(self, count: int) -> None:
        give_way()
        self._done += count
        done = min(self._done, self._share) * self._total // self._share if self._total else self._done
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._due:
            from tqdm import tqdm

            # Under mpirun standard error is never a terminal, and may be a log: draw, but seldom.
            pause = 0.1 if sys.stderr.isatty() else 1.0
            self._bar = tqdm(total=self._total, initial=done, mininterval=pause, **self._style)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
