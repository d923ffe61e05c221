"""The formats by name, and how an input's format is chosen."""

import importlib
import os
import re

from bsp.errors import InputError
from bsp.formats.scanner import UTF8_MARK, Format
from bsp.formats.sources import Source, examine, open_source

EXTENSIONS = {
    "tokens": (".tokens",),
    "npy": (".npy",),
    "xml": (".xml", ".osm", ".mzml", ".svg", ".gpx", ".kml"),
    "newick": (".nwk", ".newick", ".nhx", ".nw"),
}
FIRST_BYTES = {
    "npy": rb"\x93NUMPY",
    "xml": rb"\s*<",
    "newick": rb"\s*[(\[]|[^\s<{]*;\s*$",
    "tokens": rb"\s*[-+.\d][-+.\deE]*[\s/]",
}


def format_class(name: str) -> type[Format]:
    """Import a format only when it is used, since every rank pays for imports."""
    return getattr(importlib.import_module(f"bsp.formats.{name}"), name.capitalize())


def by_extension(path: str) -> str | None:
    extension = os.path.splitext(path)[1].lower()
    return next((name for name, known in EXTENSIONS.items() if extension in known), None)


def _by_first_bytes(source: Source) -> str:
    with open_source(source) as opened:
        head = opened.prefix(1 << 16).removeprefix(UTF8_MARK)
    if not head.strip():
        raise InputError(source.path, "the input is empty", 0)
    for name, pattern in FIRST_BYTES.items():
        if re.match(pattern, head):
            return name
    raise InputError(source.path, f"cannot tell the format from its start, {head[:24]!r}; name it with --format", 0)


def identify(path: str, name: str | None) -> Source:
    """Examine an input and settle its format: as named, else by extension, else by first bytes."""
    source = examine(path)
    if source.size == 0:
        raise InputError(path, "the input is empty", 0)
    return source._replace(format=name or by_extension(path) or _by_first_bytes(source))
