"""Fill `bsp/native/built/`: run the jobs here, and compile what they load for each other level as they go.

`HILLFOLD_LEVELS` lists the levels to build besides this processor's. `HILLFOLD_CACHE` may hold this processor's.
"""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle

from bsp.native import cache, shipped
from bsp.native.levels import LEVELS, level
from bsp.native.linker import ObjectCode
from shipping import jobs


def _ship(name: str, compiled: ObjectCode) -> None:
    if not compiled.entries or not compiled.portable or compiled.needs_numba:
        raise RuntimeError(f"a kernel cannot be shipped: {compiled[1:]}")
    path = shipped.BUILT / level().name / name
    path.parent.mkdir(parents=True, exist_ok=True)
    cache.write(path, compiled)


def _run_jobs(pass_on: Callable[[bytes], None]) -> set[str]:
    """Ship this processor's level, pass on how to build each file of it, and return their names."""
    loaded: dict[str | None, tuple[ObjectCode, tuple[Any, ...]]] = {}

    def keep(compiled: ObjectCode, build: cache.Build, sources: tuple[Any, ...]) -> None:
        if (name := shipped.file_name(sources)) not in loaded:
            loaded[name] = compiled, sources
            pass_on(cloudpickle.dumps((name, build)) if name else b"")

    cache.listeners.append(keep)
    with TemporaryDirectory() as folder:
        os.environ.setdefault("HILLFOLD_CACHE", folder)
        jobs.run_all(Path(folder))
    for name, (compiled, sources) in loaded.items():
        if name is None:
            raise RuntimeError(f"a kernel has no fingerprint: {sources}")
        _ship(name, compiled)
    return set(filter(None, loaded))


def _compiler_for(name: str) -> subprocess.Popen[bytes]:
    """A level needs a process, since numba keeps what it has lowered. This host need not be able to run it."""
    program = f"import sys; sys.path[:] = {sys.path!r}; from shipping.build import compile_piped; compile_piped()"
    scope = {**os.environ, "NUMBA_CPU_NAME": name}
    return subprocess.Popen([sys.executable, "-B", "-c", program], stdin=subprocess.PIPE, env=scope)


def compile_piped() -> None:
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        name, build = pickle.load(sys.stdin.buffer)
        _ship(name, cache.compile_now(build))


def _other_levels() -> list[str]:
    known = [each.name for each in LEVELS]
    asked = os.environ.get("HILLFOLD_LEVELS", " ".join(known)).replace(",", " ").split()
    if unknown := set(asked) - set(known):
        sys.exit(f"error: HILLFOLD_LEVELS names {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    return [name for name in known if name in asked and name != level().name]


def main() -> None:
    for variable in [variable for variable in os.environ if variable.startswith("NUMBA_")]:
        del os.environ[variable]
    shutil.rmtree(shipped.BUILT, ignore_errors=True)
    others = _other_levels()
    with contextlib.ExitStack() as stack:
        pipes: list[Any] = [stack.enter_context(_compiler_for(name)).stdin for name in others]

        def pass_on(order: bytes) -> None:
            for pipe in pipes:
                pipe.write(order)
                pipe.flush()

        names = _run_jobs(pass_on)
        for pipe in pipes:
            pipe.close()
    for name in (level().name, *others):
        if missing := [file for file in names if not (shipped.BUILT / name / file).exists()]:
            sys.exit(f"error: {len(missing)} kernels for {name} were not built")
