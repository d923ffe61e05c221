"""Write a file so that it appears whole or not at all."""

import codecs
import contextlib
import io
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, BinaryIO, NamedTuple

from bsp.base import leftovers, packing, urls
from bsp.base.controls import harmless
from bsp.base.launchers import asks_for_ranks
from bsp.errors import Error, ReaderLeft, UsageError

#: Puts an output in place, and tells the stack how to take that back, if it can be.
Publishing = Callable[[contextlib.ExitStack], None]


class _Waiting(NamedTuple):
    steps: list[Publishing]
    cleanup: contextlib.ExitStack
    files: set[str]


_waiting: ContextVar[_Waiting | None] = ContextVar("waiting", default=None)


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


class _Terminal(io.BufferedWriter):
    """Shows the control characters in users' text, which a terminal would obey."""

    # Shared, since a character may be cut between two writes, and each may open standard output anew.
    _decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def write(self, data: Any) -> int:
        super().write(harmless(self._decoder.decode(bytes(data))).encode(errors="surrogateescape"))
        return len(data)


def is_watched() -> bool:
    """Tell whether standard output is a terminal. Open MPI gives each rank one, even if its own output is a file."""
    return os.isatty(1) and not asks_for_ranks()


def standard_output() -> BinaryIO:
    return _Terminal(io.FileIO(1, "wb", closefd=False)) if is_watched() else open(1, "wb", closefd=False)


def _is_same(one: str, other: str) -> bool:
    both_exist = os.path.exists(one) and os.path.exists(other)
    return os.path.samefile(one, other) if both_exist else os.path.realpath(one) == os.path.realpath(other)


def would_replace(path: str, inputs: Iterable[str]) -> bool:
    others = ("/dev/stdin" if other == STANDARD_INPUT else other for other in inputs)
    return not is_special(path) and any(_is_same(path, other) for other in others)


def check_compression(path: str) -> None:
    stem, extension = packing.split_extension(path)
    if extension and stem.lower().endswith((".parquet", ".arrow", ".feather", ".npy")):
        raise UsageError(f"cannot write {path}: only text is compressed, as its readers expect; leave out {extension}")
    if extension and (extension not in packing.WRITTEN or packing.split_extension(stem)[1]):
        raise UsageError(f"cannot write {path}: end its name in just one of .gz, .bz2, .xz and .zst")


def check_destination(path: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written. Clear away killed runs' tries."""
    if not path:
        raise UsageError("the name of an output is empty")
    if urls.is_url(path):
        raise UsageError(f"cannot write {urls.public_name(path)}: only --output can be a URL")
    check_compression(path)
    if would_replace(path, inputs):
        raise UsageError(f"{path} is an input or another output, and would be overwritten")
    if os.path.isdir(path):
        raise UsageError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise Error(f"cannot write {path}: its folder does not exist")
    if not is_special(path):
        leftovers.sweep(os.path.dirname(trial := _partial_beside(path)))
        with writing(path):
            open(trial, "xb").close()
        _discard(trial)


def _descriptor(path: str) -> int | None:
    """Return the open descriptor that a path names. The file behind it, such as a log, is not ours to replace."""
    named = re.fullmatch(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/([0-9]+)", os.path.abspath(path))
    return None if named is None else int(named[2]) if named[2] else 1 + (named[1] == "stderr")


def is_special(path: str) -> bool:
    """Tell whether a path is a device, a pipe or a descriptor, which must be written to and not replaced."""
    return _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _put_in_place(partial: str, path: str) -> None:
    with writing(path):
        if os.path.exists(target := os.path.realpath(path)):
            os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(partial, target)


def _discard(partial: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(partial)


def _partial_beside(path: str) -> str:
    return leftovers.new_name(os.path.dirname(os.path.realpath(path)), ".partial")


@contextlib.contextmanager
def whole_file(path: str, is_output: bool = False) -> Iterator[BinaryIO]:
    """Within `outputs_together`, an output waits for the others."""
    with writing(path):
        if is_special(path):
            descriptor = _descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
                yield file
            return
        partial = _partial_beside(path)
        with (
            hold_back(lambda _: _put_in_place(partial, path), lambda: _discard(partial), is_output),
            open(partial, "xb") as file,
        ):
            yield file
            if is_output and (waiting := _waiting.get()):  # a table's name may be known only now
                if (target := os.path.realpath(path)) in waiting.files:
                    raise UsageError(f"{path} is another output, and would be overwritten")
                waiting.files.add(target)


@contextlib.contextmanager
def hold_back(put_in_place: Publishing, discard: Callable[[], None], waits: bool = True) -> Iterator[None]:
    """Publish what the block has written, at once or with the other outputs. `discard` is called last, in any case."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(discard)
        yield
        if waits and (waiting := _waiting.get()):
            waiting.steps.append(put_in_place)
            waiting.cleanup.push(cleanup.pop_all())
        else:
            _publish([put_in_place])


def _publish(steps: list[Publishing]) -> None:
    with contextlib.ExitStack() as undo:
        for step in reversed(steps):  # the rows come last, so they appear only if all else did
            step(undo)
        undo.pop_all()


@contextlib.contextmanager
def outputs_together() -> Iterator[Callable[[], None]]:
    """Hold outputs back, and yield the function that puts them in place. Without a call of it, none appears."""
    if _waiting.get() is not None:
        yield lambda: None  # whoever holds them already will publish them
        return
    with contextlib.ExitStack() as cleanup:
        waiting = _Waiting([], cleanup, set())
        cleanup.callback(_waiting.reset, _waiting.set(waiting))
        yield lambda: _publish(waiting.steps)


def copy_range(path: str, begin: int, end: int, output: BinaryIO) -> None:
    with open(path, "rb") as source:
        source.seek(begin)
        for at in range(begin, end, 1 << 20):
            if len(block := source.read(size := min(1 << 20, end - at))) < size:
                raise Error(f"the temporary file {path} has been cut short")
            output.write(block)


STANDARD_INPUT = "-"
