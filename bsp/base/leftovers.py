"""Name temporary files and folders after the process that owns them, so that another can remove them."""

import contextlib
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache

NAME = re.compile(r"\.hillfold-(?P<owner>(?P<place>[0-9a-f]{40})-(?P<pid>[0-9]{1,7}))-[0-9a-f]{12}(\.partial|\.gone)?")


@cache
def place() -> str:
    """Name the scope of our process number: one boot of one host, and one container. Host names may repeat."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return f"{boot.read().strip().replace('-', '')}{zlib.crc32(os.readlink(b'/proc/self/ns/pid')):08x}"
    except OSError:
        return os.urandom(20).hex()  # no other run will then take our files for abandoned


def own_name() -> str:
    return f"{place()}-{os.getpid()}"


def new_base_name() -> str:
    return f".hillfold-{own_name()}-{os.urandom(6).hex()}"


def new_name(folder: str, suffix: str = "") -> str:
    return os.path.join(os.path.abspath(folder), new_base_name() + suffix)


def folder_beside(output: str) -> str:
    """Return a folder on an output's disk. It is outside a dataset, whose readers see all, unless it cannot be."""
    is_dataset, path = output.endswith("/"), os.path.realpath(output) if output.endswith("/") else output
    beside = os.path.dirname(os.path.abspath(path))
    while not os.path.exists(beside):
        beside = os.path.dirname(beside)
    is_cut_off = is_dataset and os.path.isdir(path) and (os.path.ismount(path) or not os.access(beside, os.W_OK))
    return path if is_cut_off else beside


def remove(path: str) -> None:
    """Several processes may do this at once, while others still write."""
    import shutil

    with contextlib.suppress(OSError):
        os.unlink(path)
    gone = path.removesuffix(".gone") + ".gone"
    with contextlib.suppress(OSError):
        os.rename(path, gone)  # so that no writer can add a file
    for _ in range(2):  # one may have been adding it already
        shutil.rmtree(gone, ignore_errors=True)


def _remove_from(folder: str, is_unwanted: Callable[[re.Match[str]], bool]) -> None:
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if (found := NAME.fullmatch(name)) and is_unwanted(found):
                remove(os.path.join(folder, name))


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def sweep(folder: str) -> None:
    """Remove what killed runs left. Whether another host's run has ended cannot be known, so its files stay."""
    _remove_from(folder, lambda name: name["place"] == place() and _has_ended(int(name["pid"])))


@contextlib.contextmanager
def temporary_folder(parent: str) -> Iterator[str]:
    sweep(parent)
    folder = new_name(parent)
    try:
        os.mkdir(folder, 0o700)
        yield folder
    finally:
        remove(folder)


def remove_owned(owner: str, outputs: Iterable[str | None]) -> None:
    import tempfile

    beside = [folder_beside(each) for path in outputs if path for each in (path, os.path.realpath(path))]
    for folder in {*beside, os.environ.get("HILLFOLD_SCRATCH", "."), ".", tempfile.gettempdir()}:
        _remove_from(folder, lambda name: name["owner"] == owner)
