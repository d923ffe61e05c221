"""Fill `bsp/native/built/` with the kernels that the sample jobs load, for this processor's level.

`HILLFOLD_LEVELS` lists more levels to build, or is `all`. `HILLFOLD_CACHE` may hold this processor's kernels.
"""

import gc
import multiprocessing
import os
import pickle
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cloudpickle

from bsp.base.cores import usable_cores
from bsp.native import cache, shipped
from bsp.native.levels import LEVELS, level
from bsp.native.linker import ObjectCode
from shipping import jobs
from shipping.warming import warm_cache

#: With more, the longest job sets the time, and each process only takes memory.
CORES = min(usable_cores(), 8)


class Loaded(NamedTuple):
    compiled: ObjectCode
    pickled_build: bytes


def _ship(name: str, compiled: ObjectCode) -> None:
    if not compiled.entries or not compiled.portable or compiled.needs_numba:
        raise RuntimeError(f"a kernel cannot be shipped: {compiled[1:]}")
    path = shipped.BUILT / level().name / name
    path.parent.mkdir(parents=True, exist_ok=True)
    cache.write(path, compiled)
    if not path.exists():
        raise OSError(f"cannot write {path}")


def run_jobs() -> dict[str, Loaded]:
    """Return what the sample jobs load, by the name under which it is shipped."""
    for variable in [variable for variable in os.environ if variable.startswith("NUMBA_")]:
        del os.environ[variable]
    shutil.rmtree(shipped.BUILT, ignore_errors=True)
    loads: list[tuple[ObjectCode, cache.Build, tuple[Any, ...]]] = []
    with TemporaryDirectory() as own_cache, TemporaryDirectory() as rehearsal, TemporaryDirectory() as folder:
        os.environ.setdefault("HILLFOLD_CACHE", own_cache)
        cache.listeners.append(lambda *load: loads.append(load))
        warm_cache(Path(rehearsal), CORES)
        jobs.run_all(Path(folder))
    loaded = {}
    for compiled, build, sources in loads:
        if (name := shipped.file_name(sources)) is None:
            raise RuntimeError(f"a kernel has no fingerprint: {sources}")
        loaded[name] = Loaded(compiled, cloudpickle.dumps(build))
    return loaded


def aim_at(name: str) -> None:
    """Make a new process compile for a level, which this host need not be able to run."""
    os.environ["NUMBA_CPU_NAME"] = name
    level.cache_clear()
    gc.disable()


def _compile_and_ship(name: str, pickled_build: bytes) -> None:
    _ship(name, cache.compile_now(pickle.loads(pickled_build)))


def ship_again(loaded: Mapping[str, Loaded], aims: Sequence[Callable[[], None]]) -> None:
    """Compile for other processors. Each needs processes of its own, since numba keeps what it has lowered."""
    with ExitStack() as stack:
        results = []
        for aim in aims:
            pool = ProcessPoolExecutor(max(CORES // len(aims), 1), multiprocessing.get_context("spawn"), aim)
            stack.callback(pool.shutdown, cancel_futures=True)
            results += [pool.submit(_compile_and_ship, name, each.pickled_build) for name, each in loaded.items()]
        for result in results:
            result.result()


def other_levels() -> list[str]:
    known = [each.name for each in LEVELS]
    asked = set(os.environ.get("HILLFOLD_LEVELS", "").replace(",", " ").split())
    if unknown := asked - {*known, "all"}:
        sys.exit(f"error: HILLFOLD_LEVELS names {', '.join(sorted(unknown))}; choose from {', '.join(known)}, all")
    return [name for name in known if asked & {name, "all"} and name != level().name]


def main() -> None:
    others, loaded = other_levels(), run_jobs()
    for name, each in loaded.items():
        _ship(name, each.compiled)
    ship_again(loaded, [partial(aim_at, name) for name in others])
