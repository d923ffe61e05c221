"""What an archive lists under a name."""

import posixpath
from dataclasses import dataclass
from typing import NamedTuple

from bsp.inputs.places import Damaged, Place, Raw


@dataclass(frozen=True)
class Member(Place):
    """Some bytes of an archive."""

    archive: Place
    offset: int

    @property
    def obstacle(self) -> str:
        return self.archive.obstacle

    @property
    def is_shared(self) -> bool:  # type: ignore[override]
        return self.archive.is_shared

    def open(self) -> Raw:
        return OpenMember(self)


class OpenMember(Raw):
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


class Link(NamedTuple):
    target: str  # from the link's folder


class Refused(NamedTuple):
    """It fails the run only if it is to be read."""

    reason: str


Listed = Member | Link | Refused


def normal_name(name: str) -> str:
    """Return the path at which a member would be unpacked."""
    return posixpath.normpath("/" + name.lstrip("/"))[1:]
