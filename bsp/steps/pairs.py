"""Shapes to mating pairs, and the order in which the root visits them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.native.cache import kernel
from bsp.native.structs import Array, Ints, Struct
from bsp.steps.reduction import ADD_MIDDLE, CLOSE_PAIR, END_INPUT, MOVE_BITS, OPEN_PAIR
from bsp.steps.shapes import CLOSED, OPENED, Shapes


class Pair(NamedTuple):
    """A run of opens in one chunk, and the run of closes in a later chunk that matches it."""

    number: int
    opener: int
    first_open: int
    closer: int
    first_close: int
    length: int


NUMBER, OPENER, FIRST_OPEN, CLOSER, FIRST_CLOSE, LENGTH, FIELDS = range(len(Pair._fields) + 1)


class Pairs(Sequence[Pair]):
    """A table with a row for each, in the order in which they close."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self.numbers, self.openers, _, self.closers, _, self.lengths = table.T

    def where(self, is_wanted: Array) -> "Pairs":
        return Pairs(self.table[is_wanted])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        return Pair._make(self.table[index].tolist())

    def __iter__(self) -> Iterator[Pair]:
        return map(Pair._make, self.table.tolist())


class Matching(Struct):
    closes: Ints  # of each chunk
    openers: Ints  # a stack of chunks
    unmatched: Ints  # of each chunk's opens
    pairs: Ints


def match(matching: Matching) -> int:
    openers, unmatched, pairs = matching.openers, matching.unmatched, matching.pairs
    count = height = 0
    for closer in range(len(unmatched)):
        closed, closes = 0, matching.closes[closer]
        while closed < closes and height:
            opener, row = openers[height - 1], count * FIELDS
            length = min(unmatched[opener], closes - closed)
            unmatched[opener] -= length
            pairs[row + NUMBER], pairs[row + OPENER], pairs[row + FIRST_OPEN] = count, opener, unmatched[opener]
            pairs[row + CLOSER], pairs[row + FIRST_CLOSE], pairs[row + LENGTH] = closer, closed, length
            count, closed, height = count + 1, closed + length, height if unmatched[opener] else height - 1
        if unmatched[closer]:
            openers[height] = closer
            height += 1
    return count


def pairs_among(closes: Array, opens: Array) -> Pairs:
    """Run a stack over some shapes."""
    table, openers = np.empty((2 * len(opens), FIELDS), np.int64), np.empty(len(opens), np.int64)
    matching = Matching(closes=closes.copy(), openers=openers, unmatched=opens.copy(), pairs=table)
    pairs = Pairs(table[: kernel(match)(matching)])
    assert pairs.lengths.sum() == closes.sum(), "a close has no open"
    return pairs


def mating_pairs(shapes: Shapes) -> Pairs:
    return pairs_among(shapes.table[:, CLOSED], shapes.table[:, OPENED])


def by_chunk(pairs: Iterable[Pair]) -> dict[int, list[Pair]]:
    """Return the pairs that each chunk has a half of."""
    touching = defaultdict(list)
    for pair in pairs:
        touching[pair.opener].append(pair)
        touching[pair.closer].append(pair)
    return touching


def itinerary(are_first: Sequence[bool] | Array, pairs: Pairs) -> Array:
    """Spell the small tree whose nodes are the pairs, and whose leaves are the hills' middles, as moves."""
    numbers = np.arange(len(are_first))
    lasts = np.flatnonzero(np.append(are_first[1:], True))
    kinds = (
        (CLOSE_PAIR, pairs.closers, pairs.numbers),
        (ADD_MIDDLE, numbers, numbers),
        (OPEN_PAIR, pairs.openers, pairs.numbers),
        (END_INPUT, lasts, lasts),
    )
    moves = np.concatenate([subjects << MOVE_BITS | kind for kind, _, subjects in kinds])
    return moves[np.concatenate([places for _, places, _ in kinds]).argsort(kind="stable")]
