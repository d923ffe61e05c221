"""Find the DTD that a document will be read with, before any work is done."""

import contextlib
from typing import Any
from xml.parsers import expat

from bsp.formats.xml.prolog import PROLOG_LIMIT, beside
from bsp.inputs.sources import Source, peeking


class _Found(Exception):
    pass


def dtd_of(source: Source) -> str | None:
    """Return the path at which the prolog's reader will look for the DTD. That reader reports any fault."""
    names: list[str | None] = [None]

    def stop(_: str, system_id: Any, *__: Any) -> None:
        names.append(system_id if isinstance(system_id, str) else None)  # an element has attributes there
        raise _Found

    size, is_whole = 1 << 12, False
    with peeking(source) as opened, contextlib.suppress(_Found, expat.ExpatError):
        while size <= PROLOG_LIMIT and not is_whole:
            parser, head = expat.ParserCreate(opened.encoding), opened.prefix(size)
            parser.StartDoctypeDeclHandler = parser.StartElementHandler = stop
            parser.Parse(head)
            size, is_whole = 4 * size, len(head) < size
    return names[-1] and beside(source.path, names[-1])
