"""URLs, through fsspec. A library's error may quote the URL, so none of its text is passed on."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bsp.errors import UsageError
from bsp.inputs.copies import CHANGED
from bsp.inputs.places import PIECE, Pieces, Place, Raw, Unreadable

T = TypeVar("T")

RETRIES, FIRST_PAUSE = 4, 0.25  # seconds, doubled each time
LARGEST_FETCH, BEHIND = 1 << 23, 1 << 14
VERSIONS = ("size", "ETag", "Last-Modified", "LastModified", "mtime", "generation", "etag")
HTTP = {"headers": {"Accept-Encoding": "identity"}}


def is_url(path: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]*(::.*)?://", path))


def public_name(url: str) -> str:
    """Leave out the user, the password and the query, in which signatures travel."""
    return re.sub(r"//([^/]*|[^/@]*:[^@]*)@", "//", url).partition("?")[0].partition("#")[0]


def _is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _file_system(url: str) -> tuple[Any, str]:
    try:
        import fsspec

        return fsspec.url_to_fs(url)
    except ImportError:
        advice = "run `pip install 'hillfold[remote]'`, and install fsspec's package for this kind of URL"
        raise UsageError(f"cannot read {public_name(url)}; {advice}") from None
    except ValueError:
        raise UsageError(f"fsspec does not know the protocol of {public_name(url)}") from None


def _give_up_or_wait(error: Exception, tries: int) -> None:
    cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
    status = getattr(cause, "status", None)
    if isinstance(error, PermissionError) or status in (401, 403):
        raise Unreadable("the server refuses access") from None
    if isinstance(cause, FileNotFoundError) or status in (404, 410):
        raise Unreadable("there is no such file") from None
    if tries >= RETRIES:
        raise Unreadable(f"it could not be fetched in {RETRIES + 1} tries ({status or type(cause).__name__})") from None
    time.sleep(FIRST_PAUSE * 2**tries)


def _patiently(fetch: Callable[[], T]) -> T:
    tries = 0
    while True:
        try:
            return fetch()
        except Unreadable:
            raise
        except Exception as error:
            _give_up_or_wait(error, tries)
        tries += 1


def _version(files: Any, path: str) -> tuple[int, str]:
    files.invalidate_cache()
    facts = _patiently(lambda: files.info(path))
    return facts.get("size") or 0, repr([facts.get(key) for key in VERSIONS])


def urls_in(url: str) -> list[str] | None:
    """Return what a folder holds or a glob matches, or None for one file. HTTP has neither."""
    if _is_http(url):
        return None
    files, path = _file_system(url)
    if "*" not in path and not _patiently(lambda: files.isdir(path)):
        return None
    found = _patiently(lambda: files.glob(path) if "*" in path else files.find(path))
    return sorted(map(files.unstrip_protocol, found))


@dataclass(frozen=True)
class Remote(Place):
    url: str = field(repr=False)
    version: str
    has_ranges: bool

    @classmethod
    def at(cls, url: str) -> "Remote":
        files, path = _file_system(url)
        size, version = _version(files, path)

        def has_ranges() -> bool:
            with files.open(path, block_size=0, headers={"Range": "bytes=0-0", **HTTP["headers"]}) as file:
                return len(file.read(2) + file.read(1)) == 1

        return cls(size, url, version, size > 1 and (not _is_http(url) or _patiently(has_ranges)))

    @property
    def obstacle(self) -> str:
        return "" if self.has_ranges else "on a server that gives no ranges"

    def open(self) -> Raw:
        return _OpenRemote(self)


class _OpenRemote(Raw):
    def __init__(self, remote: Remote) -> None:
        self._remote, self._options = remote, HTTP if _is_http(remote.url) else {}
        self._files, self._path = _file_system(remote.url)
        self._base, self._held, self._ahead = 0, b"", PIECE

    def _check_unchanged(self) -> None:
        if _version(self._files, self._path)[1] != self._remote.version:
            raise Unreadable(CHANGED)

    def _fetch(self, begin: int, end: int) -> bytes:
        try:
            data = self._files.cat_file(self._path, start=begin, end=end, **self._options)
        finally:
            self._check_unchanged()
        if len(data) != end - begin:
            raise ConnectionError
        return bytes(data)

    def read(self, offset: int, size: int) -> bytes:
        """Fetch ever more at once, while the reads follow each other."""
        end, held_end = min(offset + size, self._remote.size), self._base + len(self._held)
        if offset < end and not (self._base <= offset and end <= held_end):
            goes_on = self._base <= offset <= held_end
            self._ahead = min(2 * self._ahead, LARGEST_FETCH) if goes_on else PIECE
            base = max(offset - BEHIND, self._base if goes_on else 0)
            kept = self._held[base - self._base :] if goes_on else b""
            until = min(max(end, base + len(kept) + self._ahead), self._remote.size)
            self._base, self._held = base, kept + _patiently(lambda: self._fetch(base + len(kept), until))
        return self._held[offset - self._base : end - self._base] if offset < end else b""

    def _whole(self) -> Pieces:
        """Download from the start, and give what lies past `told`."""
        with self._files.open(self._path, block_size=0, **self._options) as file:
            at = 0
            while piece := file.read(PIECE):
                if (at := at + len(piece)) > self.told:
                    piece, self.told = piece[self.told - at :], at
                    yield piece
        if at < self._remote.size:
            raise ConnectionError

    def pieces(self, offset: int = 0) -> Pieces:
        if self._remote.has_ranges:
            yield from super().pieces(offset)
            return
        tries, reached = 0, 0
        while True:
            try:
                yield from self._whole()
                return self._check_unchanged()
            except Unreadable:
                raise
            except Exception as error:
                tries, reached = tries * (self.told == reached), self.told
                _give_up_or_wait(error, tries)
            self._check_unchanged()
            tries += 1
