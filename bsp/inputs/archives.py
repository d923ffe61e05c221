"""The members of zip and tar archives, read where they lie."""

import contextlib
import os
import re
import struct
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bsp.inputs import compression
from bsp.inputs.places import PIECE, AsFile, Damaged, File, Pieces, Place, Raw, Unreadable
from bsp.inputs.streams import Sliding, peek

SIGNATURES = {"zip": rb"PK(\x03\x04|\x05\x06)", "tar": rb"(?s).{257}ustar(\x0000|  \0)"}
LOCAL_HEADER = struct.Struct("<4s22xHH")

_latest = threading.local()  # the tar that is being unpacked, so that its next member need not start over


def kind_of(head: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head)), "")


@dataclass(frozen=True)
class Member(Place):
    """Some bytes of a tar."""

    archive: Place
    offset: int

    @property
    def obstacle(self) -> str:
        return self.archive.obstacle

    @property
    def is_shared(self) -> bool:  # type: ignore[override]
        return self.archive.is_shared

    def open(self) -> Raw:
        return _OpenMember(self)


def file_under(place: Place) -> str | None:
    return file_under(place.archive) if isinstance(place, Member) else place.path if isinstance(place, File) else None


class _OpenMember(Raw):
    def __init__(self, member: Member) -> None:
        self._member, self._archive = member, member.archive.open()

    def read(self, offset: int, size: int) -> bytes:
        size = max(min(size, self._member.size - offset), 0)
        data = self._archive.read(self._member.offset + offset, size) if size else b""
        if len(data) < size:
            raise Damaged("the tar archive ends too soon; is the file truncated?")
        return data

    def close(self) -> None:
        self._archive.close()


@dataclass(frozen=True)
class Unpacked(Member):
    """A whole tar that is compressed, or can only be read from its start."""

    @property
    def obstacle(self) -> str:
        return "in an archive"

    def open(self) -> Raw:
        if getattr(_latest, "key", None) != (self, os.getpid()):
            forget_tar()
            _latest.raw, _latest.key = _OpenUnpacked(self.archive), (self, os.getpid())
        return _latest.raw


class _OpenUnpacked(Raw):
    """Going far back starts over."""

    def __init__(self, archive: Place) -> None:
        self._archive, self.inner = archive, archive.open()
        self._start()

    def _start(self) -> None:
        head, pieces = peek(self.inner.pieces(), 16)
        kind = compression.kind_of(head)
        self._window = Sliding(compression.unpacked(kind, pieces, lambda _: None) if kind else pieces, 0, 2 * PIECE)

    def read(self, offset: int, size: int) -> bytes:
        if offset < self._window.base:
            self.inner.close()
            self.inner = self._archive.open()
            self._start()
        return self._window.read(offset, size)


def forget_tar() -> None:
    if getattr(_latest, "key", None):
        _latest.key = None
        _latest.raw.inner.close()
        del _latest.raw


def _tar_members(archive: Place, is_packed: bool) -> Iterator[tuple[str, Place]]:
    import tarfile

    archive = Unpacked(0, archive, 0) if is_packed or archive.obstacle else archive
    with contextlib.closing(archive.open()) as raw:
        try:
            tar = tarfile.TarFile(fileobj=AsFile(raw, archive.size))
            while entry := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                if entry.issparse() or entry.islnk():
                    raise Unreadable(f"its member {entry.name!r} is sparse or a hard link; unpack the archive first")
                if entry.isfile():
                    yield entry.name, Member(entry.size, archive, entry.offset_data)
        except tarfile.TarError as error:
            raise Damaged(f"the tar archive is corrupt or truncated ({error})") from None
        # The library takes a bad header, or the file's end, for the end of the archive.
        offset = tar.offset
        while (rest := raw.read(offset, PIECE)) and not rest.strip(b"\0"):
            offset += len(rest)
        if rest or offset == tar.offset:
            raise Damaged(f"the tar archive is corrupt or truncated at its byte {offset}")


@dataclass(frozen=True)
class ZipMember(Member):
    method: int
    full_size: int
    checksum: int

    @property
    def obstacle(self) -> str:
        return "in an archive"

    def open(self) -> Raw:
        return _OpenZipMember(self)


class _OpenZipMember(_OpenMember):
    _member: ZipMember

    def pieces(self, offset: int = 0) -> Pieces:
        import zipfile

        member, entry = self._member, zipfile.ZipInfo()
        entry.compress_type, entry.compress_size = member.method, member.size
        entry.file_size, entry.CRC = member.full_size, member.checksum
        try:
            _, *lengths = LOCAL_HEADER.unpack(self._archive.read(member.offset, LOCAL_HEADER.size))
            start = member.offset + LOCAL_HEADER.size + sum(lengths)
            inner = AsFile(self._archive, 0, start)
            file = zipfile.ZipExtFile(inner, "r", entry)
            while piece := file.read(PIECE):
                self.told = inner.tell() - start
                yield piece
        except NotImplementedError:
            raise Unreadable(f"it is compressed by zip's method {member.method}; unpack the archive first") from None
        except Unreadable:
            raise
        except Exception as error:  # each method's library has its own
            raise Damaged(f"the zip data is corrupt ({str(error).partition(' for file')[0]})") from None


def _zip_members(archive: Place, is_packed: bool) -> Iterator[tuple[str, Place]]:
    import zipfile

    if is_packed or (archive.obstacle and archive.is_shared):
        raise Unreadable("a zip archive is listed from its end, which cannot be reached here; save it as a plain file")
    with contextlib.closing(archive.open()) as raw:
        file: Any = AsFile(raw, archive.size or _size_of(raw))
        try:
            entries = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise Damaged(f"the zip archive is corrupt or truncated ({error})") from None
    for entry in (entry for entry in entries if not entry.is_dir()):
        if entry.flag_bits & 1:
            raise Unreadable(f"its member {entry.filename!r} is encrypted")
        facts = entry.header_offset, entry.compress_type, entry.file_size, entry.CRC
        yield entry.filename, ZipMember(entry.compress_size, archive, *facts)


def _size_of(raw: Raw) -> int:
    return sum(map(len, raw.pieces()))


def members(kind: str, archive: Place, is_packed: bool) -> Iterator[tuple[str, Place]]:
    """Yield each file's name and place, in the archive's order."""
    return (_zip_members if kind == "zip" else _tar_members)(archive, is_packed)
