"""Keep finished tasks, so that a killed job can resume."""

import contextlib
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bsp.base.files import whole_file, writing
from bsp.errors import UsageError
from bsp.native.fingerprint import Reach

T = TypeVar("T")
PACKAGES = ("bsp", "homs", "mapreduce_facade")
UNKEYED = (
    "this job cannot use a workdir: it reads environment variables, or reaches objects whose changes cannot be "
    "detected. Give its functions plain data instead, or run without a workdir"
)


@cache
def _version() -> bytes:
    files = (path for package in PACKAGES for path in sorted(Path(__file__).parents[1].joinpath(package).rglob("*.py")))
    return b"".join(path.read_bytes() for path in files) + f"{sys.version} {np.__version__}".encode()


def _stamp(path: str) -> tuple[Any, ...]:
    status = os.stat(path)
    # The change time gives away an edit whose modification time was set back.
    return path, os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class Workdir:
    """A folder for one job on one input. Without a folder, nothing is kept."""

    folder: str | None = None
    prefix: str = ""

    @classmethod
    def open(cls, parent: Any, job: object, inputs: Iterable[Any]) -> "Workdir":
        """`inputs` are the paths of files, or else what tells an input's version."""
        if parent is None:
            return cls()
        fingerprint = Reach(
            job, [_stamp(each) if isinstance(each, str) else each for each in inputs], trusted=PACKAGES, of_answer=True
        ).fingerprint
        if fingerprint is None:
            raise UsageError(UNKEYED)  # a warning would come with the answer, too late for a job that is killed
        folder = os.path.join(
            os.path.abspath(parent), hashlib.sha256(_version() + fingerprint.encode()).hexdigest()[:24]
        )
        with writing(os.fspath(parent)):
            os.makedirs(folder, 0o700, exist_ok=True)  # entries are pickles, so nobody else may write here
        for partial in Path(folder).glob(".*.partial"):
            partial.unlink(missing_ok=True)
        return cls(folder)

    def within(self, name: str) -> "Workdir":
        return Workdir(self.folder, f"{self.prefix}{name}-")

    def remember(self, name: str, compute: Callable[[], T], is_good: Callable[[T], bool] = lambda _: True) -> T:
        """Return the kept result of a task, or compute and keep it. Only a good result is kept or reused."""
        if self.folder is None:
            return compute()
        path = os.path.join(self.folder, self.prefix + name)

        def checksum(body: Any) -> bytes:
            return zlib.crc32(body, zlib.crc32(os.fsencode(os.path.relpath(path, Path(path).parents[1])))).to_bytes(4)

        with contextlib.suppress(OSError):
            entry = memoryview(Path(path).read_bytes())
            if len(entry) > 4 and entry[:4] == checksum(entry[4:]) and is_good(kept := pickle.loads(entry[4:])):
                return kept
        result = compute()
        if is_good(result):
            body = pickle.dumps(result, 5)
            with whole_file(path) as file:
                file.writelines([checksum(body), body])
        return result

    def keep_files(self, folder: str, names: Iterable[str]) -> dict[str, int]:
        """Copy here those of some files that exist, and return their checksums."""
        present = [name for name in names if self.folder and os.path.exists(os.path.join(folder, name))]
        return {name: _copy(os.path.join(folder, name), os.path.join(self.folder or "", name)) for name in present}

    def restore_files(self, folder: str, checksums: dict[str, int]) -> bool:
        """Copy kept files back, and tell whether all were whole."""
        missing = [name for name in checksums if not os.path.exists(os.path.join(folder, name))]
        kept = {name: os.path.join(self.folder or "", name) for name in missing}
        return all(
            os.path.exists(path) and _copy(path, os.path.join(folder, name)) == checksums[name]
            for name, path in kept.items()
        )


def _copy(source: str, target: str) -> int:
    checksum = 0
    with open(source, "rb") as original, whole_file(target) as copy:
        while block := original.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
            copy.write(block)
    return checksum
