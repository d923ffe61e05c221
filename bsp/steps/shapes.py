"""What every rank learns of each hill, as one table of integers that travels and is read at little cost."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Error
from bsp.formats.format import Tally
from bsp.formats.reader import FAR, Boundary
from bsp.inputs.repairs import Repairs
from bsp.native.structs import Array

NONE = -1
CLOSED, OPENED, START, START_STATE, STOP, STOP_STATE, LEAST, MOST = range(8)
IS_CERTAIN, NEEDS_ROOT, HAS_VALUE, IS_STEEP, HAS_FAULT, TALLY = range(8, 14)
WIDTH = TALLY + len(Tally._fields)


class Fault(NamedTuple):
    """An error and its place, so that the first in file order can be the one reported."""

    chunk: int
    offset: int
    error: Error


class Shape(NamedTuple):
    closes: int = 0
    opens: int = 0
    start: Boundary | None = None  # None if the chunk seemed to hold no token
    stop: Boundary | None = None  # None if the fold did not get to the end
    depths: tuple[int, int] = (0, FAR)  # the least and most at which the chunk may start
    is_certain: bool = False  # whether it was folded from a known boundary and depth
    needs_root: bool = False
    has_value: bool = False  # whether an element had the attribute that holds values
    is_steep: bool = False  # whether it gave up, having more unmatched nodes than a guess may hold
    tally: Tally = Tally()
    # The rest is not numbers, and in a plain fold it is empty.
    fault: Fault | None = None
    note: Any = None
    warnings: frozenset[str] = frozenset()  # about its bytes, which count only if its start is confirmed
    repairs: Repairs | None = None


REST = Shape._fields.index("fault")
NO_REST = Shape()[REST:]
Packed = tuple[bytes, dict[int, tuple[Any, ...]]]


def _row(shape: Shape) -> tuple[Any, ...]:
    ends = (*(shape.start or (NONE, NONE)), *(shape.stop or (NONE, NONE)))
    flags = shape.is_certain, shape.needs_root, shape.has_value, shape.is_steep, shape.fault is not None
    return shape.closes, shape.opens, *ends, *shape.depths, *flags, *shape.tally


def boundary(offset: int, state: int) -> Boundary | None:
    return None if offset == NONE else Boundary(offset, state)


def pack(shapes: Mapping[int, Shape]) -> Packed:
    rows = np.array([(index, *_row(shape)) for index, shape in shapes.items()], np.int64)
    return rows.tobytes(), {index: shape[REST:] for index, shape in shapes.items() if shape[REST:] != NO_REST}


def room_for(chunks: int, ranks: int) -> int:
    """Return the bytes that one rank's packed shapes take, if they are only numbers."""
    return 8 * (1 + WIDTH) * (chunks // ranks + 2)


class Shapes(Sequence[Shape]):
    """Those of some chunks in file order. `rest` has what is not numbers, for the few that have any."""

    def __init__(self, table: Array, rest: dict[int, tuple[Any, ...]]) -> None:
        self.table, self.rest = table, rest

    @classmethod
    def blank(cls, count: int) -> "Shapes":
        return cls(np.full((count, WIDTH), _row(Shape()), np.int64), {})

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> "Shapes":
        return cls.blank(len(shapes)).updated([pack(dict(enumerate(shapes)))])

    @classmethod
    def joined(cls, waves: Sequence["Shapes"]) -> "Shapes":
        rest, count = dict[int, Any](), 0
        for wave in waves:
            rest |= {count + index: each for index, each in wave.rest.items()}
            count += len(wave)
        return cls(np.concatenate([wave.table for wave in waves]), rest)

    def updated(self, packs: Sequence[Packed]) -> "Shapes":
        rows = np.frombuffer(b"".join([rows for rows, _ in packs]), np.int64).reshape(-1, 1 + WIDTH)
        self.table[rows[:, 0]] = rows[:, 1:]
        for index in rows[:, 0].tolist() if self.rest else ():
            self.rest.pop(index, None)
        for _, rest in packs:
            self.rest |= rest
        return self

    def head(self, count: int, blanks: Array | None = None) -> "Shapes":
        """Copy the first so many. Those that are marked become blank."""
        head = Shapes(self.table[:count].copy(), {index: each for index, each in self.rest.items() if index < count})
        if blanks is not None and blanks[:count].any():
            head.updated([pack(dict.fromkeys(np.flatnonzero(blanks[:count]).tolist(), Shape()))])
        return head

    def has_hill(self, index: int) -> bool:
        return index < len(self) and self.table[index, START] != NONE

    def tally(self) -> Tally:
        return Tally(*self.table[:, TALLY:].sum(0).tolist())

    def notes(self) -> list[Any]:
        notes = [None] * len(self)
        for index, (_, note, _, _) in self.rest.items():
            notes[index] = note
        return notes

    def warnings(self) -> set[str]:
        return set(self.repairs().warnings()).union(*{rest[2] for rest in self.rest.values()})

    def repairs(self) -> Repairs:
        return Repairs.joined(self.rest[index][3] for index in sorted([i for i, rest in self.rest.items() if rest[3]]))

    def _shape(self, index: int, row: list[Any]) -> Shape:
        ends, rest = (boundary(*row[START:STOP]), boundary(*row[STOP:LEAST])), self.rest.get(index, ())
        numbers: tuple[Any, ...] = (row[LEAST], row[MOST]), *row[IS_CERTAIN:HAS_FAULT], Tally(*row[TALLY:])
        return Shape(row[CLOSED], row[OPENED], *ends, *numbers, *rest)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        return self._shape(range(len(self))[index], self.table[index].tolist())

    def __iter__(self) -> Iterator[Shape]:
        return map(self._shape, range(len(self)), self.table.tolist())
