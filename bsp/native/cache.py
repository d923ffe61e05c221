"""Load a kernel: as it was shipped, or from a cache on disk, so that each host compiles it at most once."""

import contextlib
import fcntl
import gc
import hashlib
import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bsp.native import shipped
from bsp.native.fingerprint import Reach
from bsp.native.levels import level
from bsp.native.linker import Kernel, ObjectCode, link

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler

Build: TypeAlias = "Callable[[Compiler], ObjectCode]"

NOTE = "note: compiling this job to machine code, which takes some seconds"

#: Each is told what is loaded, how to build it, and from what. A wheel's build listens here.
listeners: list[Callable[[ObjectCode, Build, tuple[Any, ...]], None]] = []
_loaded: dict[str, tuple[ObjectCode, list[Kernel]]] = {}
_owes_note = False
_seconds_loading = 0.0
_started = time.time()


def clock() -> float:
    """Read a clock that stands still while kernels are compiled or linked."""
    return time.perf_counter() - _seconds_loading


@contextlib.contextmanager
def noting(is_shown: bool) -> Iterator[None]:
    """Within this, say on standard error when we first have to wait for a compiler."""
    global _owes_note
    _owes_note = is_shown
    try:
        yield
    finally:
        _owes_note = False


def _note() -> None:
    global _owes_note
    if _owes_note and sys.stderr:
        _owes_note = False
        print(NOTE, file=sys.stderr, flush=True)


@cache
def _toolchain() -> bytes:
    numba = importlib.util.find_spec("numba")
    if numba is None or numba.origin is None:
        raise ModuleNotFoundError("No module named 'numba'")
    sources = [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parent.rglob("*.py"))]
    settings = (sys.version, np.__version__, os.uname().machine, level(), os.environ.get("NUMBA_BOUNDSCHECK"))
    return hashlib.sha256(repr(settings).encode() + b"".join(path.read_bytes() for path in sources)).digest()


def _candidate_folders() -> Iterator[Path]:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    yield Path(os.environ.get("HILLFOLD_CACHE") or Path(user_cache, "hillfold"))
    import tempfile

    yield Path(tempfile.gettempdir(), f"hillfold-{os.getuid()}")


def _folder() -> Path | None:
    for folder in _candidate_folders():
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # What lies here gets executed, so it must be ours.
            if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    return None


def _read(path: Path) -> ObjectCode | None:
    try:
        written = path.stat().st_mtime
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    header, _, code = body.partition(b"\n")
    if not code and written < _started:  # a failure's cause may pass, so it spares only the ranks of its own run
        return None
    return ObjectCode(code, *json.loads(header)) if hashlib.sha256(body).hexdigest().encode() == checksum else None


def write(path: Path, compiled: ObjectCode) -> None:
    body = json.dumps(compiled[1:]).encode() + b"\n" + compiled.code
    partial = path.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
    with contextlib.suppress(OSError):  # a full cache only costs time
        try:
            partial.write_bytes(hashlib.sha256(body).hexdigest().encode() + b"\n" + body)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def compile_now(build: Build) -> ObjectCode:
    _note()
    was_collecting = gc.isenabled()
    gc.disable()  # numba makes many objects, and each search for garbage would cover them all
    try:
        return _with_numba(build)
    finally:
        if was_collecting:
            gc.enable()


def _with_numba(build: Build) -> ObjectCode:
    from numba import config
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        # NUMBA_DISABLE_JIT is meant for the user's own numba code; the scanners cannot run as Python.
        was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            from bsp.native.compiling.compiler import Compiler

            return build(Compiler())
        finally:
            config.DISABLE_JIT = was_disabled


def _fetch(key: str, build: Build) -> ObjectCode:
    folder = _folder()
    if folder is None:
        return compile_now(build)
    path = folder / f"{key}.kernel"
    if compiled := _read(path):
        return compiled
    _note()  # even if another rank takes the lock, and compiles for us
    with contextlib.ExitStack() as stack:
        # A lock for each host, since shared file systems may not lock across hosts, or at all.
        with contextlib.suppress(OSError):
            lock = stack.enter_context(open(folder / f"{key}.{os.uname().nodename}.lock", "wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        if compiled := _read(path):
            return compiled
        compiled = compile_now(build)
        if compiled.portable:
            write(path, compiled)
        return compiled


def _linked(compiled: ObjectCode) -> tuple[ObjectCode, list[Kernel]]:
    return compiled, link(compiled) if compiled.entries else []


def _find(build: Build, sources: tuple[Any, ...]) -> tuple[ObjectCode, list[Kernel]]:
    if path := shipped.path_for(sources):
        if path.name not in _loaded and (compiled := _read(path)):
            _loaded[path.name] = _linked(compiled)
        if path.name in _loaded:
            return _loaded[path.name]
    fingerprint = Reach(*sources).fingerprint
    if fingerprint is None:
        return _linked(compile_now(build))
    key = hashlib.sha256(_toolchain() + fingerprint.encode()).hexdigest()[:32]
    if key not in _loaded:
        _loaded[key] = _linked(_fetch(key, build))
    return _loaded[key]


def load(build: Build, *sources: Any) -> tuple[list[Kernel], Any]:
    """Return the kernels and notes that `build` makes from `sources`, compiling only if need be."""
    global _seconds_loading
    start = time.perf_counter()
    try:
        compiled, linked = _find(build, sources)
        for listener in listeners:
            listener(compiled, build, sources)
        return linked, compiled.notes
    finally:
        _seconds_loading += time.perf_counter() - start


@cache
def kernels(*functions: Callable[..., int]) -> list[Kernel]:
    """Return some of our own functions as machine code. What they share is compiled once."""
    return load(lambda compiler: compiler.object_code(functions), *functions)[0]


def kernel(function: Callable[..., int]) -> Kernel:
    return kernels(function)[0]
