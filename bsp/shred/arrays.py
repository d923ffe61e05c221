"""Filled columns as Arrow arrays. One with an entry in every slot is not copied."""

from collections import Counter
from collections.abc import Collection
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array
from bsp.outputs import casts
from bsp.outputs.arrays import scalar
from bsp.shred.columns import COLUMN, Columns, Spread
from bsp.shred.fields import TEXT, Field
from bsp.shred.fill import KERNELS, ROWS, spread

EMPTY_NAME = "#empty"
STRINGS = {"large_string": pa.large_string(), "moment": pa.large_string(), "written": pa.large_binary()}


class Misplaced(Exception):
    """Its arguments are the place of a value that does not fit its declared type, and the cause."""


def distinct_names(names: Collection[str], renamed: dict[str, str]) -> list[str]:
    """Number the names that differ only in case, and name an empty one, for the readers that need it."""
    counts, numbers, found = Counter(name.lower() for name in names), Counter[str](), []
    taken = {name for name, count in counts.items() if count == 1}
    for name in names:
        new = stem = name or EMPTY_NAME
        while (not name or counts[name.lower()] > 1) and (new == name or new.lower() in taken):
            numbers[stem.lower()] += 1
            new = f"{stem}_{numbers[stem.lower()]}"
        taken.add(new.lower())
        found.append(new)
        renamed |= {new: name} if new != name else {}
    return found


class Arrays:
    """`renamed` gets the names that had to change, or is None for a text file. `misfits` gets faults."""

    def __init__(self, columns: Columns, levels: Array, renamed: dict[str, str] | None) -> None:
        self._columns, self._table, self._levels = columns, columns.by_column.tolist(), levels.tolist()
        self._renamed, self._dense, self.misfits = renamed, Spread(), list[Misplaced]()

    def _spread(self, column: int, length: int, end: int = 0) -> tuple[Array, Any, int]:
        """Return a value for each slot and then `end`, the bits of the slots that have one, and the others' count."""
        size, _, first, *_ = self._table[column]
        values = self._columns.values[first : first + size + 1]
        values[size] = end
        if size == length:
            return values, None, 0
        dense = self._dense
        dense.values, dense.bits = (
            np.frombuffer(pa.allocate_buffer(8 * length + 8), np.int64),
            np.zeros(length + 7 >> 3, np.uint8),
        )
        KERNELS[spread](self._columns, COLUMN * column, dense)
        return dense.values, pa.py_buffer(dense.bits), length - size

    def _strings(self, field: Field, length: int) -> Any:
        _, _, _, _, first, size, *_ = self._table[field.column]
        bounds, bits, nulls = self._spread(field.column, length, size)
        if field.type in ("written", "moment") and (is_empty := bounds[1:] == bounds[:-1]).any():
            bits, nulls = pa.py_buffer(np.packbits(~is_empty, bitorder="little")), -1
        type = STRINGS.get(field.type) or (pa.large_binary() if self._renamed is None else pa.large_string())
        buffers = [bits, pa.py_buffer(bounds), self._columns.buffer.slice(first, size)]
        strings = pa.Array.from_buffers(type, length, buffers, nulls)
        is_marked = field.type == "json" and self._renamed is not None
        return pa.ExtensionArray.from_storage(pa.json_(type), strings) if is_marked else strings

    def _declared(self, strings: Any, address: str, type: str, places: int) -> Any:
        type = "large_string" if self._renamed is None and "binary" in type else type
        try:
            return casts.declared(strings, type) if len(strings) else pa.nulls(0, casts.arrow_type(type))
        except casts.Misfit as misfit:
            place = int(self._spread(places, len(strings))[0][misfit.args[0]])
            self.misfits.append(Misplaced(place, misfit.cause(type, address)))
            return pa.nulls(len(strings), casts.arrow_type(type))

    def _numbers(self, field: Field, length: int) -> Any:
        values, bits, nulls = self._spread(field.column, length)
        if field.type == "bool":
            values = np.packbits(values != 0, bitorder="little")
        data = pa.py_buffer(values.astype(np.int32) if field.type == "date" else values)
        return pa.Array.from_buffers(casts.arrow_type(field.type), length, [bits, data], nulls)

    def _list(self, field: Field, length: int) -> Any:
        count = self._levels[field.items]
        parts = [self.array(child, count) for child in field.children.values()]
        bounds, bits, nulls = self._spread(field.column, length, count)
        buffers = [None if field.is_gathered else bits, pa.py_buffer(bounds.astype(np.int32))]
        type = pa.list_(parts[0].type) if field.type == "list" else pa.map_(parts[0].type, parts[1].type)
        items = parts[0] if field.type == "list" else pa.StructArray.from_arrays(parts, fields=list(type.field(0).type))
        return pa.Array.from_buffers(type, length, buffers, 0 if field.is_gathered else nulls, children=[items])

    def members(self, field: Field, length: int) -> tuple[dict[str, Any], Any]:
        """Return a struct's arrays, and where it is nil and has nothing else."""
        members = {name: self.array(child, length) for name, child in field.children.items()}
        if not (field.nil and length):
            return members, None
        import pyarrow.compute as pc

        is_nil = self._numbers(field.nil, length).fill_null(scalar(False))
        if (text := members.get(TEXT)) is not None and text.type == pa.large_string():
            is_void = pc.and_(is_nil, pc.invert(pc.binary_length(text).cast(pa.bool_())))
            members[TEXT] = pc.if_else(is_void, pa.nulls(1, text.type)[0], text)
        are_absent = (
            pc.invert(array.value_lengths().cast(pa.bool_())) if field.children[name].is_gathered else array.is_null()
            for name, array in members.items()
        )
        return members, reduce(pc.and_, are_absent, is_nil)

    def _struct(self, field: Field, length: int) -> Any:
        members, is_nil = self.members(field, length)
        if field.nil and list(members) == [TEXT]:
            return members[TEXT]
        names = list(members) if self._renamed is None else distinct_names(members, self._renamed)
        type = pa.struct([(name, array.type) for name, array in zip(names, members.values(), strict=True)])
        _, bits, nulls = (None, None, 0) if field.is_full else self._spread(field.column, length)
        struct = pa.Array.from_buffers(type, length, [bits], nulls, children=list(members.values()))
        if is_nil is None:
            return struct
        import pyarrow.compute as pc

        return pa.StructArray.from_arrays(list(members.values()), names, mask=pc.or_(is_nil, struct.is_null()))

    def array(self, field: Field, length: int) -> Any:
        if field.type in ("struct", "list", "map"):
            return (self._struct if field.type == "struct" else self._list)(field, length)
        if field.type not in (*STRINGS, "json"):
            return self._numbers(field, length)
        strings = self._strings(field, length)
        return self._declared(strings, *field.declared) if field.declared else strings

    def table(self, table: Field) -> dict[str, Any]:
        members, _ = self.members(table, self._levels[ROWS])
        if self.misfits:
            raise min(self.misfits, key=lambda misfit: misfit.args[0])
        return members
