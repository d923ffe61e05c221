"""Collect a table's moves, and link them into chains for the kernel."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.shred import fill
from bsp.shred.columns import COLUMN


class Move(NamedTuple):
    act: int
    column: int = 0
    level: int = fill.ROWS
    step: int = 0
    items: int = 0  # the level of a list's
    label: str = ""


class Linked(NamedTuple):
    starts: Array  # each a path plus a form
    firsts: Array  # of their chains
    moves: Array
    labels: Array
    level_counts: Array  # in all the input, as the rest are
    columns: Array  # for each, its level and about how many entries and bytes it gets


class Program:
    def __init__(self) -> None:
        self._chains: dict[int, list[Move]] = defaultdict(list)
        self.level_counts: list[int] = []
        self._columns: list[tuple[int, int, int]] = []

    def level(self, count: int) -> int:
        self.level_counts.append(count)
        return len(self.level_counts) - 1

    def column(self, level: int, count: int, size: int = 0) -> int:
        self._columns.append((level, count, size))
        return len(self._columns) - 1

    def add(self, paths: Iterable[int], forms: Iterable[int], move: Move) -> None:
        for form in forms:
            for path in paths:
                chain = self._chains[path + form]
                if chain and chain[-1].act == fill.NOTHING and (chain[-1].level, move.step) == (move.level, 0):
                    chain[-1] = move._replace(step=1)
                else:
                    chain.append(move)

    def linked(self) -> Linked:
        places: dict[tuple[Move, int], int] = {}
        moves, labels, firsts = [[fill.NOTHING] + [0] * (fill.MOVE - 1)], bytearray(), []
        for chain in self._chains.values():
            following = 0
            for move in reversed(chain):
                if (move, following) not in places:
                    places[move, following], other = (
                        fill.MOVE * len(moves),
                        move.items or len(labels) * bool(move.label),
                    )
                    labels += move.label.encode()
                    end = len(labels) * bool(move.label)
                    moves.append([move.act, COLUMN * move.column, move.level, move.step, following, other, end, 0])
                following = places[move, following]
            firsts.append(following)
        return Linked(
            np.array(list(self._chains), np.int64),
            np.array(firsts, np.int32),
            np.array(moves, np.int64).ravel(),
            np.frombuffer(bytes(labels + bytes(LANES)), np.uint8),
            np.array(self.level_counts),
            np.array(self._columns, np.int64).reshape(-1, 3),
        )
