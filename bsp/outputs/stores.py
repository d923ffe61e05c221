"""The few things that an output asks of a disk or a server. Paths are as the user would give them."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, BinaryIO

from bsp.base import leftovers, urls
from bsp.base.files import hold_back, whole_file, writing
from bsp.errors import Error

CALLS_AT_ONCE = 16


class Disk:
    def __init__(self, output: str) -> None:
        self._output = output

    def writing(self) -> contextlib.AbstractContextManager[None]:
        """Word the errors of all the other methods."""
        return writing(self._output)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def files(self, folder: str) -> list[str]:
        """Return the paths below a folder, from there on. One that is missing has none."""

        def unless_gone(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):  # another run's hidden folder may go at any time
                raise error

        walk = os.walk(folder, onerror=unless_gone) if self.is_folder(folder) else ()
        return sorted(os.path.relpath(os.path.join(at, name), folder) for at, _, names in walk for name in names)

    def open(self, path: str, mode: str) -> BinaryIO:
        return open(path, mode)  # type: ignore[return-value]

    def whole_file(self, path: str) -> contextlib.AbstractContextManager[BinaryIO]:
        leftovers.sweep(os.path.dirname(os.path.abspath(path)))
        return whole_file(path, is_output=True)

    def staging_name(self, output: str) -> str:
        """Name a hidden place from which files can be moved to an output."""
        leftovers.sweep(beside := leftovers.folder_beside(output))
        return leftovers.new_name(beside)

    def make_folder(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def move(self, moves: Sequence[tuple[str, str]]) -> None:
        for move in moves:
            os.replace(*move)

    def remove(self, path: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(path)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)

    def remove_staging(self, folder: str) -> None:
        leftovers.remove(folder)


class Server(Disk):
    """Wherever fsspec writes. A library's error may quote the URL, so none of its text is passed on."""

    @cached_property
    def _files(self) -> Any:
        return urls.connect(self._output, "write")[0]

    def _path(self, url: str) -> str:
        return urls.connect(url, "write")[1]

    def _has_folders(self, url: str) -> bool:
        """A store of objects has none, and would make a bucket if it were asked for one."""
        return self._path(url).startswith("/")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        import ftplib

        try:
            yield
        except Error:
            raise
        except Exception as error:
            causes = {PermissionError: urls.NO_ACCESS, ftplib.error_perm: urls.NO_ACCESS}
            causes |= {FileNotFoundError: "there is no such bucket or folder"}
            number = getattr(error, "errno", None)
            cause = causes.get(type(error)) or (os.strerror(number) if number else type(error).__name__)
            raise Error(f"cannot write {urls.shown(self._output)}: {cause}") from None

    def is_folder(self, path: str) -> bool:
        return self._files.isdir(self._path(path).rstrip("/") or "/")

    def files(self, folder: str) -> list[str]:
        start = self._path(folder).rstrip("/") + "/"
        found = self._files.find(start) if self.is_folder(folder) else []
        return sorted(path.removeprefix(start) for path in found if not path.endswith("/"))  # which marks a folder

    def open(self, path: str, mode: str) -> BinaryIO:
        return self._files.open(self._path(path), mode)

    @contextlib.contextmanager
    def whole_file(self, path: str) -> Iterator[BinaryIO]:
        staged = f"{self.staging_name(path)}.partial"

        def put_in_place(_: contextlib.ExitStack) -> None:
            with self.writing():
                self.move([(staged, path)])

        with hold_back(put_in_place, partial(self.remove, staged)), self.writing(), self.open(staged, "wb") as file:
            yield file

    def staging_name(self, output: str) -> str:
        is_top = "/" not in self._path(output).rstrip("/")
        return f"{output.rstrip('/') if is_top else output.rstrip('/').rpartition('/')[0]}/{leftovers.new_base_name()}"

    def make_folder(self, folder: str) -> None:
        if self._has_folders(folder) and not self.is_folder(folder):
            self._files.makedirs(self._path(folder), exist_ok=True)

    def _each(self, call: Callable[..., Any], tasks: Sequence[Sequence[str]]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(CALLS_AT_ONCE if self._files.async_impl else 1) as pool:  # FTP has one line
            list(pool.map(lambda paths: call(*paths), tasks))

    def move(self, moves: Sequence[tuple[str, str]]) -> None:
        self._each(self._files.mv, [tuple(map(self._path, move)) for move in moves])

    def remove(self, path: str) -> None:
        with contextlib.suppress(Exception):
            self._files.rm_file(self._path(path))

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(Exception):
            if self._has_folders(folder):
                self._files.rmdir(self._path(folder))

    def remove_staging(self, folder: str) -> None:
        with contextlib.suppress(Exception):
            self._each(self.remove, [[f"{folder}/{name}"] for name in self.files(folder)])
        self.remove_if_empty(folder)


def store_of(output: str) -> Disk:
    return Server(output) if urls.is_url(output) else Disk(output)
