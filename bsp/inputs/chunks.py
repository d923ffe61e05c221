"""Cut the inputs into chunks, and deal the chunks to ranks."""

import heapq
import itertools
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from bsp.base.cores import usable_cores
from bsp.inputs.entries import can_enter
from bsp.inputs.parts import Part
from bsp.inputs.sources import Source, is_packed, naming

# Several chunks to a rank even out a file whose parts differ, as a chain's halves do. But each
# costs the root a little, so: how many a rank gets, if each then has this many bytes.
CHUNKS_PER_RANK = ((8, 1 << 24), (4, 1 << 24), (2, 1 << 20), (1, 0))
ALLOWANCE, LEAST_ALLOWANCE = 1 << 19, 1 << 10  # a rank's chunks share the first
WAVE_CHUNK = 1 << 25
SMALL_STREAM = 1 << 18  # stored bytes, which are not worth splitting
MOST_FED = 16  # ranks that one decoder deals to
ENTERED, DEALT = "entered", "dealt"
MOST_THREADS = 32  # of a decompressor; with more, one rank could not keep up


class Pace(Enum):
    """How a job takes its chunks."""

    AT_ONCE = auto()
    IN_WAVES = auto()  # one to a rank, so that rows can leave in order
    IN_TURN = auto()  # all on the root, so that reading can stop at any row


class Chunk(NamedTuple):
    """A byte range of one input. It owns the tokens that start in it."""

    number: int
    source: Source
    begin: int
    end: int
    is_first: bool
    allowance: int = ALLOWANCE  # of unmatched nodes, while its start is a guess
    way: str = ""  # for a whole stream that is still to be split: ENTERED or DEALT
    part: Part | None = None  # once it has been; `begin` and `end` then count decoded bytes


def may_split(source: Source) -> bool:
    """NEXUS looks back at its tables, and an array is cut by its header."""
    return source.format not in ("nexus", "npy")


def _way(source: Source, weight: float, count: int | None, ranks: int) -> str:
    """`weight` is the stream's share of all the input."""
    is_heavy = weight * ranks > 1 and not 0 < source.size < SMALL_STREAM
    if not may_split(source) or not (is_heavy or (count or 1) * weight > 1):
        return ""
    with naming(source.path):
        return ENTERED if can_enter(source) else DEALT if is_heavy and weight > 0.5 else ""


def threads_for(sources: Sequence[Source], ranks: int) -> int:
    return min(usable_cores(), MOST_THREADS) if len(sources) == ranks == 1 else 1


def chunks_of(whole: Chunk, parts: Sequence[tuple[int, int, int, Part]]) -> list[Chunk]:
    """They are still to be numbered."""
    return [Chunk(0, whole.source, begin, end, begin == 0, part=part) for _, begin, end, part in parts]


def default_count(total: int, ranks: int) -> int:
    return 1 if ranks == 1 else next(ranks * count for count, size in CHUNKS_PER_RANK if total >= ranks * count * size)


def cut(sources: Sequence[Source], count: int | None, ranks: int, pace: Pace = Pace.AT_ONCE) -> list[Chunk]:
    """Cut the inputs, laid end to end, into equal ranges. The end of an input is a cut as well.

    A stream is one chunk, which takes no part in that, and may be split as it is read.
    """
    asked, stored = count, sum(source.size for source in sources)
    total = sum(source.size for source in sources if not source.stream)
    if pace == Pace.IN_WAVES and ranks > 1:
        count = count or max(default_count(total, ranks), ranks * -(-total // (ranks * WAVE_CHUNK)))
    count = 1 if pace == Pace.IN_TURN else count or default_count(total, ranks)
    chunks: list[Chunk] = []
    allowance = max(ALLOWANCE * min(ranks, count) // count, LEAST_ALLOWANCE)
    base, cuts_made = 0, 1
    for source in sources:
        if source.stream:
            threads = threads_for(sources, ranks)
            weight = source.size / stored if stored else 1 / len(sources)
            way = "" if pace == Pace.IN_TURN else _way(source, weight, asked, ranks)
            chunks.append(Chunk(len(chunks), source._replace(threads=threads), 0, source.size, True, way=way))
            continue
        first = len(chunks)
        cuts_due = min(-(-(base + source.size) * count // total), count) if total else cuts_made
        bounds = [number * total // count - base for number in range(cuts_made, cuts_due)]
        bounds = [at for at in bounds if at] if base else bounds  # a later input's start is a cut already
        cuts_made = max(cuts_made, cuts_due)
        chunks += [
            Chunk._make((number, source, begin, end, number == first, allowance, "", None))
            for number, begin, end in zip(itertools.count(first), [0, *bounds], [*bounds, source.size])
        ]
        base += source.size
    return chunks


def sizes_of(chunks: Sequence[Chunk]) -> list[int]:
    return [chunk.end - chunk.begin for chunk in chunks]


def deal(sizes: Sequence[int], ranks: int) -> list[int]:
    """Give each chunk, largest first, to the rank with the fewest bytes: round-robin, if they are equal."""
    loads, holders = [(0, rank) for rank in range(ranks)], [0] * len(sizes)
    largest = max(sizes, default=0)
    if min(sizes, default=0) >= largest - 1:
        return [index % ranks for index in range(len(sizes))]
    sizes = [largest if size == largest - 1 else size for size in sizes]  # equal ranges differ by a byte
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        load, holders[index] = loads[0]
        heapq.heapreplace(loads, (load + sizes[index] + 1, holders[index]))
    return holders


def wave_width(chunks: Sequence[Chunk], ranks: int, pace: Pace) -> int:
    return {Pace.AT_ONCE: len(chunks), Pace.IN_WAVES: ranks, Pace.IN_TURN: 1}[pace]


def holders_of(chunks: Sequence[Chunk], ranks: int, pace: Pace = Pace.AT_ONCE) -> list[int]:
    """A pipe stays with the first rank, which alone is sure to reach it."""
    width = wave_width(chunks, ranks, pace)
    dealt = deal(sizes_of(chunks), ranks) if pace == Pace.AT_ONCE else [index % width for index in range(len(chunks))]
    return [rank if chunk.source.place.is_shared else 0 for chunk, rank in zip(chunks, dealt, strict=True)]


def idle_notice(chunks: Sequence[Chunk], ranks: int) -> str:
    """Say why some ranks will have nothing to fold, and the cure, if a stream is the cause."""
    source = max((chunk.source for chunk in chunks), key=lambda source: (bool(source.stream), source.size))
    idle = ranks - len(set(holders_of(chunks, ranks)))
    if not idle or not source.stream or any(chunk.way or chunk.part for chunk in chunks):
        return ""
    cure = "decompress it first" if is_packed(source) else "save it as a plain file in UTF-8"
    return f"{source.path} is read as one stream, which leaves {idle} of {ranks} ranks idle; {cure}"
