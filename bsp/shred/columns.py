"""Columns that grow side by side in one buffer.

A column has an entry for each node that it was given: a value, and the slot of the row or the list's item that the node
lies in. So memory follows the values, and nulls cost nothing until an array is made. The value of a string or a list
is where it starts.
"""

import numpy as np
import pyarrow as pa

from bsp.native.primitives import LANES, call_python, copy32, inline, seldom
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.text.vectors import copy_bytes

# VALUES, SLOTS and TEXT are places in the buffer's three views. Only the last entries, SPARSE of them, have their
# slots written; the others fill the first slots.
SIZE, ROOM, VALUES, SLOTS, TEXT, TEXT_SIZE, TEXT_ROOM, SPARSE, COLUMN = range(9)


class Columns(Struct):
    table: Ints
    text: Bytes
    owners: Int32s  # the slots
    values: Ints
    used: int  # bytes
    wanted: int
    grow: int
    replaced_in_calls = ("text", "owners", "values")

    def __init__(self, rooms: Array, text_rooms: Array) -> None:
        super().__init__()
        self.by_column = table = np.zeros((len(rooms), COLUMN), np.int64)
        table[:, ROOM], table[:, TEXT_ROOM] = rooms, text_rooms = rooms + 15 & -16, text_rooms + 63 & -64
        sizes = 12 * rooms + text_rooms + 3 * LANES
        starts = sizes.cumsum() - sizes
        table[:, VALUES], table[:, SLOTS] = starts // 8, (starts + LANES) // 4 + 2 * rooms
        table[:, TEXT], self.table = starts + 12 * rooms + 2 * LANES, table.ravel()
        self.grow, self.used = self.callback(Columns._grow), int(sizes.sum())
        self._allocate(3 * self.used + (1 << 16))

    def _allocate(self, size: int) -> None:
        """Arrow's pool hands the same pages out again, where NumPy would have each faulted in anew."""
        self.buffer = pa.allocate_buffer(size + -size % 8)
        self.text, self.owners, self.values = (
            np.frombuffer(self.buffer, type) for type in (np.uint8, np.int32, np.int64)
        )

    def _grow(self) -> None:
        old = self.text[: self.used]
        self._allocate(2 * self.used + self.wanted)
        self.text[: self.used] = old


def _moved(columns: Columns, at: int, length: int, room: int) -> int:
    """Copy some bytes to the end of the buffer, with room to grow. Return their new place."""
    columns.wanted = (room + 2 * LANES) & -LANES
    if columns.used + columns.wanted > len(columns.text):
        call_python(columns.grow)
    for done in range(0, length, 32):
        copy32(columns.text, columns.used + done, columns.text, at + done)
    columns.used += columns.wanted
    return columns.used - columns.wanted


@seldom
def _widen(columns: Columns, column: int) -> None:
    table, size = columns.table, columns.table[column + SIZE]
    room = table[column + ROOM] = 2 * size + 16
    table[column + VALUES] = _moved(columns, 8 * table[column + VALUES], 8 * size, 8 * room) // 8
    table[column + SLOTS] = _moved(columns, 4 * table[column + SLOTS], 4 * size, 4 * room) // 4


@seldom
def _widen_text(columns: Columns, column: int, more: int) -> None:
    table, size = columns.table, columns.table[column + TEXT_SIZE]
    room = table[column + TEXT_ROOM] = 2 * size + more + 256
    table[column + TEXT] = _moved(columns, table[column + TEXT], size, room)


@inline
def enter(columns: Columns, column: int, slot: int, value: int) -> None:
    table = columns.table
    size = table[column + SIZE]
    if size == table[column + ROOM]:
        _widen(columns, column)
    columns.values[table[column + VALUES] + size] = value
    if slot != size:
        columns.owners[table[column + SLOTS] + size] = slot
        table[column + SPARSE] += 1
    table[column + SIZE] = size + 1


@inline
def extend(columns: Columns, column: int, data: Array, at: int, length: int) -> None:
    """Add text to the last entry."""
    table = columns.table
    size = table[column + TEXT_SIZE]
    if size + length > table[column + TEXT_ROOM]:
        _widen_text(columns, column, length)
    copy_bytes(columns.text, table[column + TEXT] + size, data, at, length)
    table[column + TEXT_SIZE] = size + length


@inline
def enter_text(columns: Columns, column: int, slot: int, data: Array, at: int, length: int) -> None:
    enter(columns, column, slot, columns.table[column + TEXT_SIZE])
    extend(columns, column, data, at, length)


@inline
def slot_of(columns: Columns, column: int, entry: int) -> int:
    table = columns.table
    return (
        entry
        if entry < table[column + SIZE] - table[column + SPARSE]
        else columns.owners[table[column + SLOTS] + entry]
    )


class Spread(Struct):
    """It gets a value and a bit for every slot. One without an entry has the next one's value, and so no length."""

    values: Ints
    bits: Bytes


def spread(columns: Columns, column: int, dense: Spread) -> int:
    """The word after the column's last value must be set."""
    table, done = columns.table, 0
    values = table[column + VALUES]
    for entry in range(table[column + SIZE]):
        slot, value = slot_of(columns, column, entry), columns.values[values + entry]
        dense.bits[slot >> 3] |= 1 << (slot & 7)
        while done <= slot:
            dense.values[done] = value
            done += 1
    for slot in range(done, len(dense.values)):
        dense.values[slot] = columns.values[values + table[column + SIZE]]
    return 0
