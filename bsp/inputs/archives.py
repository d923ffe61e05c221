"""An archive as the folder that unpacking it would leave."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from bsp.inputs import tars, zips
from bsp.inputs.folders import Kind, Store
from bsp.inputs.members import Link, Listed, Member, Refused
from bsp.inputs.places import File, Place, Unreadable

SIGNATURES = {"zip": rb"PK(\x03\x04|\x05\x06)", "tar": rb"(?s).{257}ustar(\x0000|  \0)"}
MOST_LINKS = 40  # in one path, as on Linux


def kind_of(head: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head)), "")


def file_under(place: Place) -> str | None:
    return file_under(place.archive) if isinstance(place, Member) else place.path if isinstance(place, File) else None


def members(kind: str, archive: Place, is_packed: bool) -> Iterator[tuple[str, Listed]]:
    """Yield each file's name and what the archive has for it, in the archive's order."""
    return (zips if kind == "zip" else tars).members(archive, is_packed)


def is_far(member: Listed | None) -> bool:
    """Tell whether going back to a member may mean decoding its archive from the start."""
    is_unpacked = isinstance(member, Member) and isinstance(member.archive, tars.Unpacked)
    return is_unpacked and member.offset + member.size > tars.HELD  # type: ignore[union-attr]


class Archive(Store):
    """The last member of a name counts. The top folder's path is empty."""

    def __init__(self, name: str, listed: Iterable[tuple[str, Listed]]) -> None:
        self._name, self._members = name, {path: member for path, member in listed if path}
        self._folders: dict[str, set[str]] = {"": set()}
        for path in self._members:
            while path:
                path, last = posixpath.split(path)
                self._folders.setdefault(path, set()).add(last)

    def _followed(self, path: str) -> str | None:
        """Follow links. Return None if they lead out of the archive, or in a circle."""
        reached, ahead, links = list[str](), path.split("/"), 0
        while ahead:
            part = ahead.pop(0)
            if part == "..":
                if not reached:
                    return None
                reached.pop()
            elif isinstance(link := self._members.get("/".join([*reached, part])), Link):
                if (links := links + 1) > MOST_LINKS or link.target.startswith("/"):
                    return None
                ahead[:0] = link.target.split("/")
            elif part not in ("", "."):
                reached.append(part)
        return "/".join(reached)

    def _member(self, path: str) -> Listed | None:
        return self._members.get(self._followed(path) or "")

    def kind(self, path: str) -> Kind | None:
        if self._followed(path) in self._folders:
            return Kind.LINKED_FOLDER if isinstance(self._members.get(path), Link) else Kind.FOLDER
        return Kind.FILE if path in self._members or self._member(path) else None

    def listing(self, folder: str) -> Iterator[tuple[str, Kind]]:
        folder = self._followed(folder) or ""
        for name in self._folders[folder]:
            path = posixpath.join(folder, name)
            if path in self._folders:
                yield name, Kind.FOLDER
            if path in self._members:
                yield name, Kind.LINKED_FOLDER if self.kind(path) == Kind.LINKED_FOLDER else Kind.FILE

    def place(self, path: str) -> Member:
        member = self._member(path)
        if isinstance(member, Member):
            return member
        raise Unreadable(member.reason if isinstance(member, Refused) else "it links to no file in the archive")

    def shown(self, path: str) -> str:
        return f"{self._name}/{path}"

    def in_order(self, paths: Iterable[str]) -> Iterable[str]:
        if not any(map(is_far, self._members.values())):
            return paths
        return sorted(paths, key=lambda path: getattr(self._member(path), "offset", 0))
