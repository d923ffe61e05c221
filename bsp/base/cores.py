"""How many cores this process may use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

PROC = Path("/proc/self")
KEPT_BUSY = 4  # ranks, by one thread that decodes gzip; any more would be waiting for it


def _control_groups() -> Iterator[Path]:
    """Yield the folders of our groups that can limit processor time, and of those above them."""
    lines = (line.split(":", 2) for line in os.fsdecode((PROC / "cgroup").read_bytes()).splitlines())
    groups = {controller: Path(path) for _, controllers, path in lines for controller in controllers.split(",")}
    for mount in os.fsdecode((PROC / "mountinfo").read_bytes()).splitlines():
        _, _, _, root, point, *_, kind, _, options = mount.split(" ")
        controller = "" if kind == "cgroup2" else "cpu" if kind == "cgroup" and "cpu" in options.split(",") else None
        if controller in groups and groups[controller].is_relative_to(root):
            below = groups[controller].relative_to(root)
            yield from (point / folder for folder in (below, *below.parents))


def _quotas() -> Iterator[int]:
    with contextlib.suppress(OSError):
        for folder in _control_groups():
            for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
                with contextlib.suppress(OSError):
                    quota, period = " ".join((folder / name).read_text() for name in names).split()
                    if quota.isdecimal():  # no limit is `max` or -1
                        yield math.ceil(int(quota) / int(period))


def own_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores(bound_to: int = 0) -> int:
    """Return the least that affinity, control groups and Slurm allow. Not every Slurm binds a job to its share."""
    cores = bound_to or len(own_cores())
    share = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(cores, int(share) if share.isdecimal() else cores, *_quotas())


def spare_cores(ranks: int) -> int:
    """Return the cores that a decompressor may count on, while it feeds so many ranks."""
    return max(usable_cores() - min(ranks, KEPT_BUSY), 1)
