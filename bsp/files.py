"""Write a file so that it appears whole or not at all."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from bsp.errors import Error, ReaderLeft, UsageError


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    """Word the operating system's errors for the user."""
    try:
        yield
    except BrokenPipeError:
        raise ReaderLeft from None
    except OSError as error:
        raise Error(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None


def print_whole(text: str, end: str = "\n") -> None:
    with writing("standard output"):
        print(text, end=end, flush=True)


def _is_same(one: str, other: str) -> bool:
    both_exist = os.path.exists(one) and os.path.exists(other)
    return os.path.samefile(one, other) if both_exist else os.path.realpath(one) == os.path.realpath(other)


def check_destination(path: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    if not path:
        raise UsageError("the name of an output is empty")
    if not is_special(path) and any(_is_same(path, other) for other in inputs):
        raise UsageError(f"{path} is an input or another output, and would be overwritten")
    if os.path.isdir(path):
        raise UsageError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise Error(f"cannot write {path}: its folder does not exist")


def _descriptor(path: str) -> int | None:
    """Return the open descriptor that a path names. The file behind it, such as a log, is not ours to replace."""
    named = re.fullmatch(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/([0-9]+)", os.path.abspath(path))
    return None if named is None else int(named[2]) if named[2] else 1 + (named[1] == "stderr")


def is_special(path: str) -> bool:
    """Tell whether a path is a device, a pipe or a descriptor, which must be written to and not replaced."""
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


@contextlib.contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    with writing(path):
        if is_special(path):
            descriptor = _descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
                yield file
            return
        folder, name = os.path.split(target := os.path.realpath(path))
        partial = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.partial")
        try:
            with open(partial, "xb") as file:
                yield file
            if os.path.exists(target):
                os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
            os.replace(partial, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(partial)


def copy_range(path: str, begin: int, end: int, output: BinaryIO) -> None:
    with open(path, "rb") as source:
        source.seek(begin)
        for at in range(begin, end, 1 << 20):
            output.write(source.read(min(1 << 20, end - at)))
