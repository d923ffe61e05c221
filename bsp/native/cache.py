"""Keep object code on disk, so that each host compiles a kernel once."""

import contextlib
import fcntl
import hashlib
import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bsp.native.fingerprint import Reach
from bsp.native.linker import Kernel, ObjectCode, link, processor

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler

_loaded: dict[str, tuple[list[Kernel], Any]] = {}
_seconds_loading = 0.0
_started = time.time()


def clock() -> float:
    """Read a clock that stands still while kernels are compiled or linked."""
    return time.perf_counter() - _seconds_loading


@cache
def _toolchain() -> bytes:
    numba = importlib.util.find_spec("numba")
    if numba is None or numba.origin is None:
        raise ModuleNotFoundError("No module named 'numba'")
    sources = [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parent.rglob("*.py"))]
    settings = (sys.version, np.__version__, processor(), os.environ.get("NUMBA_BOUNDSCHECK"))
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


def _write(path: Path, compiled: ObjectCode) -> None:
    body = json.dumps(compiled[1:]).encode() + b"\n" + compiled.code
    partial = path.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
    with contextlib.suppress(OSError):  # a full cache only costs time
        try:
            partial.write_bytes(hashlib.sha256(body).hexdigest().encode() + b"\n" + body)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _compile(build: "Callable[[Compiler], ObjectCode]") -> ObjectCode:
    from numba import config

    # NUMBA_DISABLE_JIT is meant for the user's own numba code; the scanners cannot run as Python.
    was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        from bsp.native.compiling.compiler import Compiler

        return build(Compiler())
    finally:
        config.DISABLE_JIT = was_disabled


def _fetch(key: str, build: "Callable[[Compiler], ObjectCode]") -> ObjectCode:
    folder = _folder()
    if folder is None:
        return _compile(build)
    path = folder / f"{key}.kernel"
    if compiled := _read(path):
        return compiled
    with contextlib.ExitStack() as stack:
        # A lock for each host, since shared file systems may not lock across hosts, or at all.
        with contextlib.suppress(OSError):
            lock = stack.enter_context(open(folder / f"{key}.{os.uname().nodename}.lock", "wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        if compiled := _read(path):
            return compiled
        compiled = _compile(build)
        if compiled.portable:
            _write(path, compiled)
        return compiled


def load(build: "Callable[[Compiler], ObjectCode]", *sources: Any) -> tuple[list[Kernel], Any]:
    """Return the kernels and notes that `build` makes from `sources`, compiling only if need be."""
    global _seconds_loading
    start = time.perf_counter()
    try:
        fingerprint = Reach(*sources).fingerprint
        key = fingerprint and hashlib.sha256(_toolchain() + fingerprint.encode()).hexdigest()[:32]
        if key and key in _loaded:
            return _loaded[key]
        compiled = _fetch(key, build) if key else _compile(build)
        result = (link(compiled) if compiled.entries else [], compiled.notes)
        if key:
            _loaded[key] = result
        return result
    finally:
        _seconds_loading += time.perf_counter() - start


@cache
def kernels(*functions: Callable[..., int]) -> list[Kernel]:
    """Return some of our own functions as machine code. What they share is compiled once."""
    return load(lambda compiler: compiler.object_code(functions), *functions)[0]


def kernel(function: Callable[..., int]) -> Kernel:
    return kernels(function)[0]
