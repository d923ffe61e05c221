"""What a NEXUS file says before each tree: `TREE name [&lnP=-3] = [&R]`.

A chunk that starts within a tree guesses its heading from the bytes before it, and the review checks the guess.
"""

import contextlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.formats.reader import Reader
from bsp.inputs.parts import Starved
from bsp.native.structs import Array

REACHES = 1 << 16, 1 << 22  # bytes that are searched backward
LONGEST = 1 << 12  # of a heading that can be guessed
_COMMENT = rb"\[(?>[^\[\]]|\[[^\]]*\])*+\]"
LEAD = re.compile(rb"\A(?>[\s;]|%s)*+" % _COMMENT)
HEADING = re.compile(rb"(?i)u?tree((?>[^=\[';(]|%s|'[^']*')*+)=(?>\s|%s)*+" % (_COMMENT, _COMMENT))
WORDS = re.compile(rb"((?:'[^']*')+)|%s|([^\[']+)" % _COMMENT)


class Assumption(NamedTuple):
    """The heading that a chunk took for that of its first nodes, and the last that it saw. Either may be None."""

    assumed: bytes | None
    latest: bytes | None


def wrong_among(assumptions: Sequence[Assumption | None], true: Any) -> tuple[dict[int, Any], Any]:
    wrong: dict[int, Any] = {}
    for index, assumption in enumerate(assumptions):
        if assumption:
            wrong |= {index: true} if assumption.assumed not in (None, true) else {}
            true = assumption.latest or true
    return wrong, true


def name_in(heading: bytes) -> str | None:
    found = HEADING.match(heading)
    words = WORDS.findall(found[1].lstrip().removeprefix(b"*") if found else b"")
    name = b"".join(quoted[1:-1].replace(b"''", b"'") or bare for quoted, bare in words).strip()
    return name.decode(errors="replace") or None


def _guess(reader: Reader) -> bytes:
    body, offset = reader.format.body, reader.boundary.offset
    with contextlib.suppress(Starved):
        for reach in REACHES if offset > body else ():
            text = reader.opened.read(begin := max(offset - reach, body), offset - begin)
            at, lower = len(text), text.lower()
            while (at := lower.rfind(b"tree", 0, at)) >= 0:
                if found := HEADING.match(text, at - (lower[at - 1 : at] == b"u")):
                    return found[0]
    found = HEADING.match(reader.opened.read(body, LONGEST)) if offset > body else None
    return found[0] if found else b""


class Headings:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._guessed = reader, reader.ancestors or _guess(reader)
        self.assumption = Assumption(None, None)

    def of_block(self) -> tuple[list[bytes], Array]:
        """Return some headings, and for each event the number of its own."""
        events, marks = self._reader.events, self._reader.scanner.headings  # type: ignore[attr-defined]
        firsts, begins, ends = marks.items[: marks.size].reshape(-1, 3).T.tolist()
        window, marks.size = events.window.data, 0
        own = [LEAD.sub(b"", window[begin:end], 1) for begin, end in zip(begins, ends, strict=True)]
        assumed, latest = self.assumption
        if not latest and min([*firsts, events.count]):
            assumed = self._guessed
        self.assumption = Assumption(assumed, next(filter(None, own[::-1]), latest))
        return [latest or self._guessed, *own], np.searchsorted(firsts, np.arange(events.count), "right")
