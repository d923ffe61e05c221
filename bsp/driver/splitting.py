"""Split one stream among the ranks, a wave at a time. Everything here is collective."""

import contextlib
from collections.abc import Generator, Sequence
from math import ceil
from pickle import PickleBuffer
from typing import Any

from bsp.errors import InputError
from bsp.inputs.chunks import MOST_FED, Chunk
from bsp.inputs.entries import BEHIND, Measure, measure
from bsp.inputs.parts import UNKNOWN_END, Part, Range, entered_waves
from bsp.inputs.places import PIECE, Pieces
from bsp.inputs.sources import OpenedStream, open_source
from bsp.steps.hill import stream_head
from bsp.steps.reduction import Reduction
from bsp.team.team import Team

SHARE = 1 << 23  # decoded bytes that a rank is dealt at a time
MARGIN, MOST_MARGIN = 5 << 18, 1 << 26  # bytes past its end, for the record that its end cuts
ROOT_SHARES = {2: 0.25, 3: 0.125}  # it decodes too; with more ranks it does nothing else

#: Each part's holder, begin, end and bytes.
Wave = list[tuple[int, int, int, Part]]


def entered(whole: Chunk, reduction: Reduction, team: Team, count: int | None) -> Generator[Wave, int | None, None]:
    """Each rank decodes its own range."""
    source, texts = whole.source, list[bytes]()

    def read_head() -> bytes:
        with open_source(source._replace(threads=1)) as opened:
            return stream_head(reduction, opened)

    def measure_all(ranges: list[Range]) -> Sequence[Measure | None]:
        found, texts[:] = measure(source, *ranges[team.rank]) if team.rank < len(ranges) else (None, [])
        return team.allgather(found)[: len(ranges)]

    for wave in entered_waves(source, team.on_root(read_head), team.size, count, reduction.warnings, measure_all):
        for holder, _, end, part in wave:
            part.hold(texts if holder == team.rank and end != UNKNOWN_END else ())
        yield wave


def _has(opened: OpenedStream, offset: int) -> bool:
    """Whoever folds the last part reports damage."""
    with contextlib.suppress(InputError):
        return bool(opened.read(offset, 1))
    return False


def _rest(opened: OpenedStream, offset: int) -> Pieces:
    opened.stream.behind = 0
    while piece := opened.read(offset, PIECE):
        offset += len(piece)
        yield piece


def dealt(whole: Chunk, reduction: Reduction, team: Team, count: int | None) -> Generator[Wave, int | None, None]:
    """The root sends the others their parts. While they fold, it decodes their next ones and folds a part of its own.

    The caller sends back where to begin again, if a part was at fault or too short for its last record. Once margins
    do not help, the root folds all the rest, as it does the stream's end.
    """
    with contextlib.ExitStack() as stack:
        opened: Any = None  # on the root

        def open_stream() -> tuple[bytes, str]:
            nonlocal opened
            opened = stack.enter_context(open_source(whole.source))
            opened.stream.behind = UNKNOWN_END
            return stream_head(reduction, opened), opened.encoding

        def bounds() -> tuple[list[tuple[int, int, int]], float]:
            opened.stream.forget(begin - BEHIND)
            parts, at = [], begin
            for rank in range(1, min(team.size, MOST_FED)) if margin <= MOST_MARGIN else ():
                if _has(opened, at + SHARE + margin):
                    parts.append((rank, at, at := at + SHARE))
            return parts, opened.density

        def held(begin: int, end: int) -> list[Any]:
            return opened.stream.views(base := max(begin - BEHIND, 0), end + margin - base)

        def own_part(begin: int, end: int) -> Part:
            part = Part(head, max(begin - BEHIND, 0), encoding=encoding, density=density)
            if team.rank == 0 and end == UNKNOWN_END:
                part.onward = lambda _: _rest(opened, part.base)
            return part

        (head, encoding), begin, margin = team.on_root(open_stream), 0, MARGIN
        while True:
            parts, density = team.on_root(bounds)
            if not parts:
                yield [(0, begin, UNKNOWN_END, own_part(begin, UNKNOWN_END))]
                break
            parcels: dict[int, list[Any]] = {
                rank: list(map(PickleBuffer, held(first, end))) for rank, first, end in parts if team.rank == 0
            }
            arrived = team.exchange(parcels, [0] if 0 < team.rank <= len(parts) else [])
            if share := ceil(SHARE * ROOT_SHARES.get(team.size, 0)):
                parts.append((0, parts[-1][2], parts[-1][2] + share))
            wave = [(rank, first, end, own_part(first, end)) for rank, first, end in parts]
            for rank, first, end, part in wave:
                if rank == team.rank:
                    part.held = arrived[0] if rank else held(first, end) if _has(opened, end + margin) else []
            if team.rank == 0:
                _has(opened, parts[-1][2] + len(parcels) * SHARE + margin)
            again = yield wave
            begin, margin = (parts[-1][2], MARGIN) if again is None else (again, 4 * margin)
        if team.rank == 0:
            reduction.warnings |= opened.warnings
