"""From what the user named to the inputs: globs, folders, archives, URLs and file objects."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from bsp.base.packing import split_extension
from bsp.errors import InputError
from bsp.formats.format import UTF8_MARK
from bsp.formats.registry import by_extension, by_first_bytes, with_format
from bsp.inputs import archives, remote
from bsp.inputs.places import File, HeldName, ObjectName, Place
from bsp.inputs.repairs import DEFAULT
from bsp.inputs.sources import Source, examined, is_packed, local_place, naming

NESTING = 3  # of archives
SURE_PATTERNS = 5  # the later ones would take a numbered list for a tree
NO_TREE = re.compile(
    r"(?i)(^|/)(__MACOSX/.*|\.[^/]*|(licen[cs]e|readme|copying|notice)(\.\w+)?"
    r"|[^/]*\.(md|html?|svg|dtd|ent|mod|xsd|xslt?|css|js|py|csv|tsv|pdf|png|jpe?g|gif|md5|sha\d*))$"
)


def _raise(error: Exception) -> None:
    raise error


def _files_in(folder: str) -> Iterator[str]:
    """Go in the order of the names. A hidden folder is left out, and a link to a folder is not followed."""
    with naming(folder):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from () if entry.name.startswith(".") else _files_in(entry.path)
        elif entry.is_file() or not os.path.exists(entry.path):
            yield entry.path


@dataclass
class Gathering:
    """`on_broken` hears of an input that cannot be read, and may let the rest go on."""

    format: str | None = None
    mode: str = DEFAULT
    on_broken: Callable[[InputError], None] = _raise
    passed_over: list[str] = field(default_factory=list)

    def _is_tree(self, path: str, head: bytes) -> bool:
        format = by_extension(split_extension(path)[0])
        if format:
            return self.format in (None, format)
        return bool(by_first_bytes(head.removeprefix(UTF8_MARK), None if self.format else SURE_PATTERNS))

    def _at(self, path: str, place: Place, is_named: bool, depth: int = 0) -> Iterator[Source]:
        place = place.seen_now() if isinstance(place, File) else place
        if not place.is_rereadable:
            yield with_format(Source(path, place, stream=place.obstacle, mode=self.mode), self.format, None)
            return
        source, head = examined(path, place)
        if kind := archives.kind_of(head):
            if depth == NESTING:
                raise InputError(path, f"archives are nested past the limit of {NESTING}")
            with naming(path):
                for name, member in archives.members(kind, place, is_packed(source)):
                    inner = f"{path}/{name.removeprefix('./')}"
                    yield from self._found(inner, name, lambda: member, depth + 1)  # noqa: B023
        elif is_named or self._is_tree(path, head):
            yield with_format(source._replace(mode=self.mode), self.format, head)
        else:
            self.passed_over.append(path)

    def _found(self, path: str, name: str, place: Callable[[], Place], depth: int = 0) -> Iterator[Source]:
        if NO_TREE.search(split_extension(name)[0]):
            self.passed_over.append(path)
            return
        try:
            yield from self._at(path, place(), False, depth)
        except InputError as error:
            self.on_broken(error)

    def _at_url(self, url: str) -> Iterator[Source]:
        def place(url: str) -> Place:
            with naming(remote.public_name(url)):
                return remote.Remote.at(url)

        with naming(remote.public_name(url)):
            inner = remote.urls_in(url)
        if inner is None:
            yield from self._at(remote.public_name(url), place(url), True)
        for each in inner or ():
            yield from self._found(remote.public_name(each), each, lambda: place(each))  # noqa: B023

    def _named(self, path: str) -> Iterator[Source]:
        if isinstance(path, HeldName):
            yield Source(str(path), path.place, "newick")
        elif isinstance(path, ObjectName):
            yield from self._at(str(path), path.place(), True)
        elif os.path.isdir(path):
            for each in _files_in(path):
                yield from self._found(each, os.path.relpath(each, path), lambda: local_place(each))  # noqa: B023
        elif remote.is_url(path):
            yield from self._at_url(path)
        elif not os.path.lexists(path) and (matches := sorted(glob.glob(path, recursive=True))):
            for each in matches:
                yield from () if "**" in path and os.path.isdir(each) else self.sources(each)
        else:
            yield from self._at(path, local_place(path), True)

    def sources(self, path: str) -> Iterator[Source]:
        try:
            yield from self._named(path)
        except InputError as error:
            if error.offset is None:  # a name that leads nowhere is no broken file
                raise
            self.on_broken(error)


def identify(path: str, format: str | None, mode: str = DEFAULT) -> Source:
    """Return the first input that a name stands for."""
    if source := next(Gathering(format, mode).sources(path), None):
        return source
    raise holds_no_tree(path)


def holds_no_tree(path: str) -> InputError:
    return InputError(
        remote.public_name(path) if remote.is_url(path) else path, "no file in this folder or archive is a tree"
    )
