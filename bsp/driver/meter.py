"""Measure each phase of a run on one rank, and put the ranks' measures together."""

import contextlib
import resource
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from bsp.native.cache import clock


def peak_memory() -> int:
    """Return this process's greatest resident size in bytes, mapped pages included."""
    # On Linux, getrusage starts from the parent's size.
    with contextlib.suppress(OSError, StopIteration), open("/proc/self/status", "rb") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmHWM:"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Meter:
    def __init__(self, bytes_sent: Callable[[], int]) -> None:
        self._read = lambda: {"seconds": clock(), "cpu_seconds": time.process_time(), "bytes_sent": bytes_sent()}
        self._last = self._read()
        self._totals: dict[str, dict[str, float]] = {measure: {} for measure in self._last}

    def lap(self, phase: str) -> None:
        """Charge a phase with all that happened since the last lap."""
        now = self._read()
        for measure, phases in self._totals.items():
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
        "seconds": {**seconds, "total": sum(seconds.values())},
        "per_rank": list(readings),
    }
