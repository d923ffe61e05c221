"""Filled columns as Arrow arrays. One with an entry in every slot is not copied."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array
from bsp.outputs import casts
from bsp.outputs.arrays import from_numbers, from_texts, if_else, scalar
from bsp.shred.columns import COLUMN, Columns, Spread
from bsp.shred.fields import Field
from bsp.shred.fill import KERNELS, spread

EMPTY_NAME = "#empty"
STRINGS = {"large_string": pa.large_string(), "moment": pa.large_string(), "written": pa.large_binary()}
STRINGS |= {"words": pa.large_string()}  # which are null if they are blank


class Files(NamedTuple):
    names: Sequence[str] = ()
    first_documents: Sequence[int] = ()
    first_number: int = 0  # of a document, in the table


class Manner(NamedTuple):
    is_xml: bool
    finds_all: bool  # of the values that do not fit, and not only the first
    files: Files = Files()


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
    """`renamed` gets the names that had to change, or is None for a text file."""

    def __init__(self, columns: Columns, levels: Array, renamed: dict[str, str] | None, manner: Manner) -> None:
        self._columns, self._table, self._levels = columns, columns.by_column.tolist(), levels.tolist()
        self._renamed, self._manner, self._dense = renamed, manner, Spread()
        self._converted: dict[int, tuple[Any, Any, Array]] = {}

    def entries(self, column: int, length: int, end: int = 0) -> tuple[Array, Any, int]:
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

    def has_entries(self, column: int, length: int) -> Array:
        if self._table[column][0] == length:  # `entries` would change the end of the bounds that it has given out
            return np.ones(length, bool)
        bits = np.frombuffer(self.entries(column, length)[1], np.uint8)
        return np.unpackbits(bits, count=length, bitorder="little") != 0

    def bounds(self, field: Field, length: int) -> tuple[Array, int]:
        """Return where each slot's items begin, and how many there are in all."""
        return self.entries(field.column, length, count := self._levels[field.items])[0], count

    def marked_as_json(self, texts: Any) -> Any:
        if self._renamed is None:
            return texts.view(pa.large_binary())
        return pa.ExtensionArray.from_storage(pa.json_(pa.large_string()), texts)

    def strings(self, field: Field, length: int) -> Any:
        _, _, _, _, first, size, *_ = self._table[field.column]
        bounds, bits, nulls = self.entries(field.column, length, size)
        if field.type in ("written", "moment") and (is_empty := bounds[1:] == bounds[:-1]).any():
            bits, nulls = pa.py_buffer(np.packbits(~is_empty, bitorder="little")), -1
        buffers = [bits, pa.py_buffer(bounds), self._columns.buffer.slice(first, size)]
        strings = pa.Array.from_buffers(STRINGS.get(field.type, pa.large_string()), length, buffers, nulls)
        if field.type == "words":
            import pyarrow.compute as pc

            return casts.null_where(~casts.as_mask(pc.match_substring_regex(strings, r"\S")), strings)
        return self.marked_as_json(strings) if field.type == "json" else strings

    def converted(self, field: Field, length: int) -> tuple[Any, Any, Array]:
        """Return a field's texts, its values in the type that was given, and a mask of those that do not fit."""
        if field.column not in self._converted:
            type = "large_string" if self._renamed is None and "binary" in field.wanted else field.wanted
            texts = self.strings(field, length)
            self._converted[field.column] = texts, *casts.fitted(texts, type, *self._manner[:2])
        return self._converted[field.column]

    def _of_documents(self, field: Field, length: int) -> Any:
        documents, (names, firsts, first_number) = self.entries(field.column, length)[0][:length], self._manner.files
        if field.type == "document":
            return from_numbers(documents + first_number)
        return from_texts(names).take(from_numbers(np.searchsorted(firsts, documents, "right") - 1))

    def _numbers(self, field: Field, length: int) -> Any:
        values, bits, nulls = self.entries(field.column, length)
        if field.type == "bool":
            values = np.packbits(values != 0, bitorder="little")
        data = pa.py_buffer(values.astype(np.int32) if field.type == "date" else values)
        return pa.Array.from_buffers(casts.arrow_type(field.type), length, [bits, data], nulls)

    def _list(self, field: Field, length: int) -> Any:
        count = self._levels[field.items]
        parts = [self.array(child, count) for child in field.children.values()]
        bounds, bits, nulls = self.entries(field.column, length, count)
        if field.is_bare:
            return parts[0].take(from_numbers(bounds[:-1], np.diff(bounds) != 1))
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
        texts = (name for name, child in field.children.items() if child.is_own_text)
        for name in (name for name in texts if members[name].type == pa.large_string()):
            is_void = pc.and_(is_nil, pc.invert(pc.binary_length(members[name]).cast(pa.bool_())))
            members[name] = if_else(is_void, pa.nulls(1, pa.large_string())[0], members[name])
        are_absent = (
            pc.invert(array.value_lengths().cast(pa.bool_())) if pa.types.is_list(array.type) else array.is_null()
            for array in members.values()
        )
        return members, reduce(pc.and_, are_absent, is_nil)

    def _struct(self, field: Field, length: int) -> Any:
        members, is_nil = self.members(field, length)
        if field.is_bare:
            return next(iter(members.values()))
        names = list(members) if self._renamed is None else distinct_names(members, self._renamed)
        type = pa.struct([(name, array.type) for name, array in zip(names, members.values(), strict=True)])
        _, bits, nulls = (None, None, 0) if field.is_full else self.entries(field.column, length)
        struct = pa.Array.from_buffers(type, length, [bits], nulls, children=list(members.values()))
        if is_nil is None:
            return struct
        import pyarrow.compute as pc

        return pa.StructArray.from_arrays(list(members.values()), names, mask=pc.or_(is_nil, struct.is_null()))

    def array(self, field: Field, length: int) -> Any:
        if field.type in ("struct", "list", "map"):
            return (self._struct if field.type == "struct" else self._list)(field, length)
        if field.type == "spelled":
            from bsp.shred.leftovers import Leftovers

            texts = Leftovers(self).of(field.children[""], length, is_whole=True)
            return self.marked_as_json(pa.nulls(length, pa.large_string()) if texts is None else texts)
        if field.type not in (*STRINGS, "json"):
            return (self._of_documents if field.type in ("file", "document") else self._numbers)(field, length)
        return self.converted(field, length)[1] if field.wanted else self.strings(field, length)
