"""Measure each phase of a run on one rank, and put the ranks' measures together."""

import contextlib
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bsp.native.cache import clock


def peak_memory() -> int:
    """Return this process's greatest resident size in bytes, mapped pages included."""
    # On Linux, getrusage starts from the parent's size.
    with contextlib.suppress(OSError, StopIteration), open("/proc/self/status", "rb") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmHWM:"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Meter:
    def __init__(self, sender: Any) -> None:
        """`sender` is a team or an engine."""
        self._totals: dict[str, dict[str, float]] = defaultdict(dict)
        self.supersteps = 0
        self.resume(sender)

    def _read(self) -> dict[str, float]:
        sender = self._sender
        return {
            "seconds": clock(),
            "cpu_seconds": time.process_time() - sender.cpu_waiting,
            "bytes_sent": sender.bytes_sent,
            "collectives": sender.collectives,
        }

    def resume(self, sender: Any) -> None:
        """Charge no phase with what happened since the last lap."""
        self._sender = sender
        self._last = self._read()

    @contextlib.contextmanager
    def lent(self, sender: Any) -> Iterator[None]:
        """Count what another sender does for a while."""
        own = self._sender
        self.lap("plan")
        self.resume(sender)
        try:
            yield
        finally:
            self.resume(own)

    def lap(self, phase: str) -> None:
        """Charge a phase with all that happened since the last lap."""
        now = self._read()
        for measure in now:
            phases = self._totals[measure]
            phases[phase] = phases.get(phase, 0) + now[measure] - self._last[measure]
        self._last = now

    def reading(self) -> dict[str, Any]:
        return {**self._totals, "peak_memory": peak_memory()}


def measures_of(readings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the measures of a report. The times are the root's, waiting included."""
    seconds = readings[0]["seconds"]
    return {
        "ranks": len(readings),
        "bytes_sent": sum(sum(reading["bytes_sent"].values()) for reading in readings),
        "collectives": sum(readings[0]["collectives"].values()),
        "seconds": {**seconds, "total": sum(seconds.values())},
        "per_rank": list(readings),
    }
