"""Split one stream among the ranks, a wave at a time. Everything here is collective."""

import contextlib
import itertools
from collections.abc import Generator, Sequence
from functools import partial
from math import inf
from typing import Any

from bsp.base.cores import spare_cores
from bsp.driver.meter import Meter
from bsp.errors import InputError
from bsp.inputs.chunks import MOST_FED, Chunk
from bsp.inputs.entries import BEHIND, Measure, measure
from bsp.inputs.parts import UNKNOWN_END, Part, Range, entered_waves
from bsp.inputs.places import PIECE, Pieces
from bsp.inputs.sources import Opened, open_source
from bsp.native.cache import clock
from bsp.steps.hill import stream_head
from bsp.steps.reduction import Reduction
from bsp.team.ring import Ring
from bsp.team.team import Team

SHARE = 1 << 23  # decoded bytes that a rank is dealt at a time
MARGIN, MOST_MARGIN = 5 << 18, 5 << 24  # bytes past its end, for the record that its end cuts
LEAD = 4  # shares that the root may decode beyond this wave and the next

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


def _fill(ring: Ring, opened: Opened, end: int, deadline: float = inf) -> bool:
    """Decode up to `end`, and tell whether the ring has got there. Whoever folds the last part reports damage."""
    with contextlib.suppress(InputError):
        while ring.end < end and clock() < deadline and ring.extend(opened.read_into, min(end - ring.end, PIECE)):
            pass
    return ring.end >= end


def _rest(opened: Opened, offset: int, _: object) -> Pieces:
    while piece := opened.read(offset, PIECE):
        offset += len(piece)
        yield piece


def _time_folding(meter: Meter) -> float:
    return float(meter.reading().get("seconds", {}).get("hills", 0))


def dealt(whole: Chunk, reduction: Reduction, team: Team, meter: Meter) -> Generator[Wave, int | None, None]:
    """The root decodes into a ring while the others fold their parts. When it is well ahead, it folds a part instead.

    So the clock decides who folds a part, but never where it is cut.
    The caller sends back where to begin again, if a part was at fault or too short for its last record. Once margins
    do not help, the root folds all the rest, as it does the stream's end.
    """
    fed, is_root = min(team.size, MOST_FED) - 1, team.rank == 0
    with contextlib.ExitStack() as stack:
        opened: Any = None  # on the root

        def open_stream() -> tuple[bytes, str]:
            nonlocal opened
            opened = stack.enter_context(open_source(whole.source._replace(threads=spare_cores(team.size))))
            opened.stream.behind = UNKNOWN_END
            head, opened.stream.behind = stream_head(reduction, opened), 0
            return head, opened.encoding

        def holders() -> tuple[list[int], float]:
            ranks = [rank for rank in range(1, fed + 1) if _fill(ring, opened, begin + rank * SHARE + widest)]
            is_ahead = ring.end >= begin + (2 * fed + 1) * SHARE + widest  # by its own part and the next wave
            return ranks + [0] * is_ahead, opened.density

        def part_at(first: int) -> Part:
            return Part(head, max(first - BEHIND, 0), encoding=encoding, density=density)

        (head, encoding), ring = team.on_root(open_stream), Ring(team, (2 * fed + LEAD) * SHARE + BEHIND + MARGIN)
        begin, margin, widest, density, wave_time = 0, MARGIN, MARGIN, 1.0, 0.0
        while margin <= MOST_MARGIN:
            if margin > widest:
                ring, widest = ring.grown(team, margin - widest), margin
            ranks, density = team.on_root(holders)
            if not ranks:
                break
            wave = [(rank, at, at + SHARE, part_at(at)) for rank, at in zip(ranks, itertools.count(begin, SHARE))]
            held = ring.deal(team, {rank: (part.base, end + margin) for rank, _, end, part in wave})
            for rank, *_, part in wave:
                part.held = held if rank == team.rank else ()
            if is_root and 0 not in ranks:
                deadline = clock() + wave_time
                _fill(ring, opened, begin + 2 * fed * SHARE + widest)
                _fill(ring, opened, begin - BEHIND + ring.size, deadline)
            before = _time_folding(meter)
            again = yield wave
            wave_time = max(team.gather(_time_folding(meter) - before), default=0)
            margin = MARGIN if again is None else 4 * margin if again == begin else margin  # else it started on a guess
            begin = wave[-1][2] if again is None else again
        last = part_at(begin)
        if is_root:
            last.held, last.onward = ring.views(last.base, ring.end), partial(_rest, opened, ring.end)
        yield [(0, begin, UNKNOWN_END, last)]
        if is_root:
            reduction.warnings |= opened.warnings
