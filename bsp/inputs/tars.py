"""The members of a tar archive, read where they lie."""

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from bsp.inputs import compression
from bsp.inputs.members import Link, Listed, Member, Refused, normal_name
from bsp.inputs.places import PIECE, AsFile, Damaged, Place, Raw
from bsp.inputs.streams import Sliding, peek

HELD = 1 << 25  # bytes that can be read again without decoding from the start

_latest = threading.local()  # the tar that is being unpacked, so that its next member need not start over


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
        self._window = Sliding(compression.unpacked(kind, pieces, lambda _: None) if kind else pieces, 0, HELD)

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


def members(archive: Place, is_packed: bool) -> Iterator[tuple[str, Listed]]:
    import tarfile

    archive = Unpacked(0, archive, 0) if is_packed or archive.obstacle else archive
    earlier: dict[str, Listed] = {}
    with contextlib.closing(archive.open()) as raw:
        try:
            tar = tarfile.TarFile(fileobj=AsFile(raw, archive.size))
            while entry := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                name = normal_name(entry.name)
                if entry.issparse():
                    earlier[name] = Refused("it is a sparse member; unpack the archive first")
                elif entry.islnk():
                    lost = Refused(f"it is a hard link to {entry.linkname!r}, which the archive does not hold")
                    earlier[name] = earlier.get(normal_name(entry.linkname), lost)
                elif entry.issym():
                    earlier[name] = Link(entry.linkname)
                elif entry.isfile():
                    earlier[name] = Member(entry.size, archive, entry.offset_data)
                else:
                    continue
                yield name, earlier[name]
        except tarfile.TarError as error:
            raise Damaged(f"the tar archive is corrupt or truncated ({error})") from None
        # The library takes a bad header, or the file's end, for the end of the archive.
        offset = tar.offset
        while (rest := raw.read(offset, PIECE)) and not rest.strip(b"\0"):
            offset += len(rest)
        if rest or offset == tar.offset:
            raise Damaged(f"the tar archive is corrupt or truncated at its byte {offset}")
