"""From what the user named to the inputs: globs, folders, archives, URLs and file objects."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from bsp.base import urls
from bsp.base.packing import split_extension
from bsp.errors import InputError
from bsp.formats import file_names
from bsp.formats.format import UTF8_MARK
from bsp.formats.registry import MARKUP, TABLES, by_extension, by_first_bytes, table_by_first_bytes, with_format
from bsp.inputs import archives, disk
from bsp.inputs.folders import Kind, Store, files_below, is_folder, matches
from bsp.inputs.members import Listed, Member
from bsp.inputs.places import ObjectName, Place, TableName
from bsp.inputs.repairs import DEFAULT
from bsp.inputs.sources import HEAD, Source, examined, is_packed, naming

NESTING = 3  # of archives
SURE_PATTERNS = 5  # the later ones would take a numbered list for a tree
TOO_DEEP = f"archives are nested past the limit of {NESTING}"
NO_PART = "it is named like the parts beside it, but is not Parquet; is it damaged?"
OUT_OF_SERIES = "it is named like the trees beside it, but does not start like one; is it damaged?"


class Empty(NamedTuple):
    """A file with nothing but white space, which adds nothing to others."""

    source: Source
    head: bytes


class Other(NamedTuple):
    """A file that is no tree."""

    path: str
    is_by_content: bool = False
    part: Source | None = None  # if it is Parquet


class WithDoctype(NamedTuple):
    """XML that may need the files beside it."""

    source: Source


Finding = Source | WithDoctype | Empty | Other | InputError


def _parts_among(folder: str, others: Iterable[Other]) -> list[Source]:
    """As for other readers of datasets, a name that starts with `_` is no part."""
    parts = (other.part for other in others if other.part and not re.search("(^|/)_", other.path.removeprefix(folder)))
    return [part._replace(part_of=folder) for part in parts]


def _raise(error: Exception) -> None:
    raise error


def _dtds_in(store: Store, folder: str) -> tuple[tuple[str, bytes], ...]:
    def text(name: str) -> bytes:
        path = posixpath.join(folder, name)
        with naming(store.shown(path)), contextlib.closing(store.place(path).open()) as raw:
            return b"".join(raw.pieces())

    names = []
    with contextlib.suppress(InputError):  # a server may give a file, and refuse to list its folder
        names = [name for name, kind in sorted(store.listing(folder)) if kind == Kind.FILE]
    return tuple((name, text(name)) for name in names if file_names.DTD_PART.search(name))


def _store_of(name: str) -> tuple[Store, str]:
    if (path := urls.path_of(name)) is not None or not urls.is_url(name):
        return disk.Disk(), path or name
    from bsp.inputs.servers import Server

    return (server := Server(name)), server.start


def _found(store: Store, path: str) -> list[tuple[str, Kind]]:
    return [(path, kind)] if (kind := store.kind(path)) else matches(store, path)


def _archives_on(store: Store, path: str) -> Iterator[tuple[str, Callable[[], Iterable[tuple[str, Listed]]], str]]:
    """Yield the archives that a path passes through: each one's name, what lists it, and the path's rest.

    A glob enters them only by a part such as `*.zip`, so that `*/a.xml` is about folders alone.
    """
    for slash in re.finditer(r"(?<=[^/*])/+", path):
        outer, inner = path[: slash.start()], path[slash.end() :]
        for name, kind in _found(store, outer):
            if kind == Kind.FILE:
                with naming(shown := store.shown(name)):
                    place = store.place(name)
                    source, head = examined(shown, place) if place.is_rereadable else (None, b"")
                if source and (packing := archives.kind_of(head)):
                    yield shown, partial(archives.members, packing, place, is_packed(source)), inner


@dataclass
class Gathering:
    """`on_broken` hears of an input that cannot be read, and may let the rest go on."""

    format: str | None = None
    mode: str = DEFAULT
    on_broken: Callable[[InputError], None] = _raise
    format_if_empty: str = ""
    format_if_unknown: str = ""  # for a named file whose extension says nothing
    passed_over: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.format = MARKUP.get(self.format or "", self.format)

    def _judged(self, source: Source, head: bytes, is_named: bool) -> Finding:
        """What may be data is read or refused, and never passed over."""
        path, text = source.path, head.replace(UTF8_MARK, b"", 2)
        if not is_named and table_by_first_bytes(head[:4]) == "parquet":
            return Other(path, True, source._replace(format="parquet"))
        if not is_named and self.format and by_extension(split_extension(path)[0]) not in (None, self.format):
            return Other(path)
        if len(head) < HEAD and not text.strip():
            return Empty(source, head)
        is_data = is_named or by_first_bytes(text, None if self.format else SURE_PATTERNS)
        if is_data or file_names.is_named_like_data(path, is_packed(source)):
            source = with_format(source, self.format, head, self.format_if_unknown if is_named else "")
            return WithDoctype(source) if source.format == "xml" and b"<!DOCTYPE" in head else source
        return Other(path, is_by_content=True)

    def _at(self, path: str, place: Place, is_named: bool, depth: int) -> Iterator[Finding]:
        if not place.is_rereadable:
            pipe = Source(path, place, stream=place.obstacle, mode=self.mode, format_if_empty=self.format_if_empty)
            yield with_format(pipe, self.format, None, self.format_if_unknown)
            return
        source, head = examined(path, place)
        if not (kind := archives.kind_of(head)):
            yield self._judged(source._replace(mode=self.mode, format_if_empty=self.format_if_empty), head, is_named)
        elif depth == NESTING:
            raise InputError(path, TOO_DEEP)
        else:
            yield from self._in_archive(path, archives.members(kind, place, is_packed(source)), depth + 1)

    def _file(self, path: str, place: Callable[[], Place], is_named: bool, depth: int = 0) -> Iterator[Finding]:
        if not is_named and file_names.is_plainly_no_tree(path):
            yield Other(path)
            return
        try:
            with naming(path):
                yield from self._at(path, place(), is_named, depth)
        except InputError as error:
            yield error

    def _in_archive(self, path: str, members: Iterable[tuple[str, Listed]], depth: int) -> Iterator[Finding]:
        early: dict[str, list[Finding]] = {}  # looked at while the listing passes them, to spare a decoding
        listed: dict[str, Listed] = {}
        for name, member in members:
            listed[name] = member
            early.pop(name, None)
            if isinstance(member, Member) and archives.is_far(member):
                early[name] = list(self._file(f"{path}/{name}", lambda: member, False, depth))  # noqa: B023
        archive = archives.Archive(path, listed.items())
        yield from self._files(archive, files_below(archive, ""), False, depth, early)

    def _files(
        self, store: Store, paths: Iterable[str], is_named: bool, depth: int, early: dict[str, list[Finding]]
    ) -> Iterator[Finding]:
        dtds_in = cache(partial(_dtds_in, store))
        for path in paths:
            shown = store.shown(path)
            for found in early.get(path) or self._file(shown, partial(store.place, path), is_named, depth):
                if isinstance(found, WithDoctype) and not isinstance(store, disk.Disk):
                    found = found.source._replace(dtds=dtds_in(posixpath.dirname(path)))
                yield found

    def _named(self, name: str) -> Iterator[Finding]:
        if isinstance(name, TableName):
            yield Source(str(name), name.place(), "arrow")
        elif isinstance(name, ObjectName):
            yield from self._file(str(name), name.place, True)
        elif urls.is_http(name):
            from bsp.inputs.web import WebFile

            yield from self._file(urls.public_name(name), partial(WebFile.at, name), True)
        else:
            store, path = _store_of(name)
            findings = self._matched(store, path, 0)
            first = next(findings, None)
            yield from itertools.chain([first], findings) if first else self._missing(store, path)

    def _missing(self, store: Store, path: str) -> Iterator[Finding]:
        """Word why a name gives nothing, unless it is that of an empty folder."""
        if any(_archives_on(store, path)):
            yield InputError(store.shown(path), "the archive has no such member")
        elif not _found(store, path):
            yield from self._files(store, [path], True, 0, {})

    def _matched(self, store: Store, path: str, depth: int) -> Iterator[Finding]:
        """Yield what a path or a glob names. It may go on into an archive, as into a folder."""
        found = _found(store, path)
        for is_many, group in itertools.groupby(found, lambda match: is_folder(match[1])):
            paths = (each for path, _ in group for each in (files_below(store, path) if is_many else [path]))
            yield from self._files(store, store.in_order(paths), not is_many, depth, {})
        for name, members, inner in () if found else _archives_on(store, path):
            try:
                if depth == NESTING:
                    raise InputError(name, TOO_DEEP)
                with naming(name):
                    archive = archives.Archive(name, members())
                yield from self._matched(archive, inner, depth + 1)
            except InputError as error:
                yield error

    def _settled(self, name: str, findings: Iterable[Finding]) -> Iterator[Source | InputError]:
        """Decide on the files whose fate depends on those beside them."""
        series, empties, others = set[str](), list[Empty](), list[Other]()
        for found in findings:
            if isinstance(found, Empty):
                empties.append(found)
            elif isinstance(found, Other):
                others.append(found)
            else:
                settled = found.source if isinstance(found, WithDoctype) else found
                series.add(file_names.series_of(settled.path))
                yield settled
        if not series and self.format in (None, *TABLES) and (parts := _parts_among(name, others)):
            yield from parts
            rest = {*(other.path for other in others if not other.part), *(empty.source.path for empty in empties)}
            yield from (InputError(path, NO_PART, 0) for path in sorted(rest) if path.lower().endswith(".parquet"))
            self.passed_over += sorted(path for path in rest if not posixpath.basename(path).startswith(("_", ".")))
            return
        for other in others:
            if other.is_by_content and file_names.series_of(other.path) in series:
                yield InputError(other.path, OUT_OF_SERIES, 0)
            else:
                self.passed_over.append(other.path)
        if series:
            self.passed_over += (empty.source.path for empty in empties)
        elif empties:
            source, head = max(empties, key=lambda empty: empty.source.is_lines)  # which alone may be empty
            try:
                yield with_format(source, self.format, head)
            except InputError as error:
                yield error

    def sources(self, path: str) -> Iterator[Source]:
        for found in self._settled(urls.shown(path), self._named(path)):
            if isinstance(found, Source):
                yield found
            elif found.offset is None and found.path == urls.shown(path):  # a name that leads nowhere is no broken file
                raise found
            else:
                self.on_broken(found)


def identify(path: str, format: str | None, mode: str = DEFAULT) -> Source:
    """Return the first input that a name stands for."""
    if source := next(Gathering(format, mode).sources(path), None):
        return source
    raise holds_no_tree(path)


def holds_no_tree(path: str) -> InputError:
    return InputError(urls.shown(path), "no file in this folder or archive is a tree")
