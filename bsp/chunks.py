"""Cut the inputs into chunks, and deal the chunks to ranks."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from bsp.formats.sources import Source

# Several chunks to a rank even out a file whose parts differ, as a chain's halves do. But each
# costs the root a little, so: how many a rank gets, if each then has this many bytes.
CHUNKS_PER_RANK = ((8, 1 << 24), (4, 1 << 24), (2, 1 << 20), (1, 0))


class Chunk(NamedTuple):
    """A byte range of one input. It owns the tokens that start in it."""

    number: int
    source: Source
    begin: int
    end: int
    is_first: bool


def default_count(total: int, ranks: int) -> int:
    return 1 if ranks == 1 else next(ranks * count for count, size in CHUNKS_PER_RANK if total >= ranks * count * size)


def cut(sources: Sequence[Source], count: int | None, ranks: int) -> list[Chunk]:
    """Cut the inputs, laid end to end, into equal ranges. The end of an input is a cut as well."""
    total = sum(source.size for source in sources)
    count = count or default_count(total, ranks)
    chunks: list[Chunk] = []
    base, cuts_made = 0, 1
    for source in sources:
        bounds = [0]
        while cuts_made < count and (at := cuts_made * total // count - base) < source.size:
            cuts_made += 1
            if at or not base:
                bounds.append(at)
        for index, (begin, end) in enumerate(zip(bounds, [*bounds[1:], source.size], strict=True)):
            chunks.append(Chunk(len(chunks), source, begin, end, index == 0))
        base += source.size
    return chunks


def sizes_of(chunks: Sequence[Chunk]) -> list[int]:
    return [chunk.end - chunk.begin for chunk in chunks]


def deal(sizes: Sequence[int], ranks: int) -> list[int]:
    """Give each chunk in turn to the rank with the fewest bytes: round-robin, if they are equal."""
    loads = [(0, rank) for rank in range(ranks)]
    holders = []
    for size in sizes:
        load, rank = loads[0]
        heapq.heapreplace(loads, (load + size + 1, rank))
        holders.append(rank)
    return holders
