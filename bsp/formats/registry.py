"""The formats by name, and how an input's format is chosen."""

import os
import pkgutil
import re
from collections.abc import Mapping, Sequence

from bsp.base.packing import split_extension
from bsp.errors import InputError
from bsp.formats.format import UTF8_MARK, Format
from bsp.inputs import archives
from bsp.inputs.encodings import refuse_second_mark
from bsp.inputs.sources import HEAD, Source, peeking

CLASSES = {
    "tokens": "bsp.formats.tokens:Tokens",
    "npy": "bsp.formats.npy:Npy",
    "xml": "bsp.formats.xml.scan:Xml",
    "newick": "bsp.formats.newick.scan:Newick",
    "nexus": "bsp.formats.newick.nexus:Nexus",
    "json": "bsp.formats.json.format:Json",
}
QUERIED = {"xpath": "xml", "jsonpath": "json"}  # the format of each language
EXTENSIONS = {
    "tokens": (".tokens",),
    "npy": (".npy",),
    "xml": (".xml", ".osm", ".mzml", ".svg", ".gpx", ".kml"),
    "newick": (".nwk", ".newick", ".nhx", ".nw"),
    "nexus": (".nex", ".nexus", ".nxs"),
    "json": (".json", ".jsonl", ".ndjson", ".geojson"),
}
#: Of tables of parents, which have no scanner: a tree job stages them.
TABLES = {
    "csv": (".csv",),
    "tsv": (".tsv",),
    "parquet": (".parquet",),
    "arrow": (".arrow", ".feather"),
    "dmp": (".dmp",),
}
MARKUP = {
    "phyloxml": "xml",
    "auspice": "json",
}  # phylogenies, which a tree job stages too, and what they are written in
INPUT_FORMATS = (*EXTENSIONS, *TABLES, *MARKUP)
TABLE_STARTS = (
    ("parquet", rb"PAR1"),
    ("arrow", rb"ARROW1|\xff{4}"),
    ("dmp", rb"\d+\t\|\t"),
    ("csv", rb'(?i)(?=[^\r\n]*[\t;,])(?:[\w"][^\r\n{<\[]*?[\t;,]|[\t;,])?(?<![^\t;,])"?parent(_id)?"?[\t;,\r\n]'),
)
# A Newick file may open with a comment, and a JSON array with what looks like one.
FIRST_BYTES = (
    ("npy", rb"\x93NUMPY"),
    ("xml", rb"\s*<"),
    ("nexus", rb"(?i)\s*#NEXUS"),
    ("newick", rb"\s*(\d+[ \t]+\d+\s+)?(\[[^\]\"]*\]\s*)*\(|[^\s<{\"]*;\s*$"),
    ("json", rb'\s*([{"\x1e]|```|/[/*]|\[\s*([-\d"{\[\]]|true|false|null|NaN|Infinity))'),
    ("newick", rb"\s*\["),
    ("tokens", rb"\s*[-+.\d][-+.\deE]*[\s/]"),
)
UNREAD_PACKINGS = {
    "LZ4": (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "lz4 -dc"),
    "7-Zip": (rb"7z\xbc\xaf", "7z x -so"),
    "RAR": (rb"Rar!\x1a", "unrar p -inul"),
    "lzip": (rb"LZIP\x01", "lzip -dc"),
    "lzop": (rb"\x89LZO", "lzop -dc"),
    "compress": (rb"\x1f\x9d", "gzip -dc"),
}


def format_class(name: str) -> type[Format]:
    """Import a format only when it is used, since every rank pays for imports."""
    return pkgutil.resolve_name(CLASSES[name])


def by_extension(path: str, among: Mapping[str, Sequence[str]] = EXTENSIONS) -> str | None:
    extension = os.path.splitext(path)[1].lower()
    return next((name for name, known in among.items() if extension in known), None)


def by_first_bytes(head: bytes, patterns: int | None = None) -> str | None:
    return next((name for name, pattern in FIRST_BYTES[:patterns] if re.match(pattern, head)), None)


def table_by_first_bytes(head: bytes) -> str | None:
    return next((name for name, pattern in TABLE_STARTS if re.match(pattern, head)), None)


def _guessed(path: str, head: bytes, if_unknown: str) -> str:
    if not head.strip():
        raise InputError(path, "the input is empty", 0)
    if name := table_by_first_bytes(head) or if_unknown or by_first_bytes(head):
        return name
    raise InputError(path, f"cannot tell the format from its start, {head[:24]!r}; name it with --format", 0)


def _refuse_other_kinds(source: Source, head: bytes) -> None:
    """Name the commonest mix-ups, which a scanner would call a syntax error, or even accept."""
    for kind, (pattern, command) in UNREAD_PACKINGS.items():
        if re.match(pattern, head):
            cause = f"this is packed with {kind}, which Hillfold cannot read"
            raise InputError(source.path, f"{cause}; unpack it, or use a pipe: {command} FILE | hillfold - ...", 0)
    for kind, pattern, fits in [
        ("an HTML page", rb"(?i)\s*<(!doctype html|html)\b", ("", "xml")),
        ("XML", rb"\s*<\?xml", ("", "xml")),
        ("NEXUS; pass --format nexus", rb"(?i)\s*#NEXUS", ("", "nexus")),
    ]:
        if source.format not in fits and re.match(pattern, head):
            raise InputError(source.path, f"expected {source.format or 'a tree'}, found {kind}", 0)


def with_format(source: Source, name: str | None, head: bytes | None, if_unknown: str = "") -> Source:
    """Settle an input's format: as named, else by extension, else by first bytes. A pipe comes with no `head`."""
    source = source._replace(format=name or by_extension(split_extension(source.path)[0], EXTENSIONS | TABLES) or "")
    if head is None:
        if source.format:
            return source  # its writer may be waiting for us to finish another pipe
        with peeking(source) as opened:
            head = opened.prefix(HEAD)
        if kind := archives.kind_of(head):
            raise InputError(source.path, f"a {kind} archive cannot come through a pipe; save it to a file", 0)
    refuse_second_mark(source.path, head)
    head = head.removeprefix(UTF8_MARK)
    if source.format_if_empty and len(head) < HEAD and not head.strip():
        return source._replace(format=source.format_if_empty)
    if not head and not (source.is_lines and source.format == "json"):
        raise InputError(source.path, "the input is empty", 0)
    _refuse_other_kinds(source, head)
    return source._replace(format=source.format or _guessed(source.path, head, if_unknown))
