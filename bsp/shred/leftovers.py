"""Find the values that a table's type has no room for, and spell them as JSON in the shape of their records."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings, scalar
from bsp.outputs.casts import Misfit, as_mask, null_where
from bsp.outputs.text import as_json, joined
from bsp.shred.fields import Field

if TYPE_CHECKING:
    from bsp.shred.arrays import Arrays

NEW = "the field {0!r} is not in the schema; add it there with the path {1!r}, or give --rest NAME or --exclude {0!r}"
REPEATED = "the field {!r} is repeated, but its type in the schema is no list"


class Fault(NamedTuple):
    place: int  # in the input, or 0 if the tape has no places
    slot: int
    cause: str


def _enclosed(items: Any, brackets: str, is_wanted: Array) -> Any:
    """Each of the items ends in a comma."""
    return null_where(~is_wanted, joined(brackets[0], pc.ascii_rtrim(items, ","), brackets[1]))


def _runs(items: Any, bounds: Array) -> Any:
    """Join the strings between each bound and the next."""
    ends = np.frombuffer(items.buffers()[1], np.int64)[items.offset :]
    return from_strings(ends[bounds], np.frombuffer(items.buffers()[2] or b"", np.uint8))


def _either(*texts: Any) -> Any:
    found = [each for each in texts if each is not None]
    return pc.coalesce(*found) if found else None


class Leftovers:
    """`faults` gets the first of each field. Each method returns a text for every slot, or None if all are null."""

    def __init__(self, arrays: "Arrays") -> None:
        self._arrays, self.faults = arrays, list[Fault]()

    def _place(self, field: Field, length: int, slot: int) -> int:
        if field.places is None and field.is_gathered:
            bounds, count = self._arrays.bounds(field, length)
            return self._place(field.children[""], count, bounds[slot])
        return 0 if field.places is None else int(self._arrays.entries(field.places, length)[0][slot])

    def _noted(self, field: Field, texts: Any, is_new: bool = False) -> Any:
        if texts is None or texts.null_count == len(texts):
            return None
        text = texts[slot := int(as_mask(texts.is_valid()).argmax())].as_py()
        text = json.loads(text).strip() if text.startswith('"') else text
        cause = (
            NEW.format(field.address, field.step) if is_new else Misfit(slot, text).cause(field.wanted, field.address)
        )
        self.faults.append(Fault(self._place(field, len(texts), slot), slot, cause))
        return texts

    def _scalar(self, field: Field, length: int, is_whole: bool) -> Any:
        fitting = as_json(self._arrays.array(field, length)) if is_whole else None
        texts, _, misfits = self._arrays.converted(field, length) if field.wanted else (None, None, np.zeros(0, bool))
        if not misfits.any():
            return fitting
        spelled = as_json(texts)
        if field.quoted is not None:
            spelled = pc.if_else(from_numbers(self._arrays.has_entries(field.quoted, length)), spelled, texts)
        return _either(self._noted(field, null_where(~misfits, spelled)), fitting)

    def _struct(self, field: Field, length: int, is_whole: bool) -> Any:
        found = {name: self.of(child, length, is_whole) for name, child in field.children.items()}
        found |= {name: self._noted(each, self.of(each, length, True), True) for name, each in field.strays.items()}
        members = {name: texts for name, texts in found.items() if texts is not None}
        if not (members or is_whole):
            return None
        counts = sum((as_mask(texts.is_valid()) for texts in members.values()), np.zeros(length, np.int64))
        parts = [
            joined(json.dumps(name, ensure_ascii=False) + ":", texts, ",").fill_null(scalar(""))
            for name, texts in members.items()
        ]
        is_wanted = counts > 0
        if is_whole and not field.is_bare:
            is_wanted |= as_mask(self._arrays.array(field, length).is_valid())
        spelled = _enclosed(joined(pa.repeat(scalar(""), length), *parts), "{}", is_wanted)
        text = found[next(iter(field.children))] if field.is_bare else None
        return spelled if text is None else _either(null_where(counts > 1, text), spelled)

    def _items(self, field: Field, length: int, is_whole: bool) -> Any:
        (bounds, count), first = self._arrays.bounds(field, length), len(self.faults)
        items = self.of(field.children[""], count, is_whole)
        self.faults[first:] = [
            fault._replace(slot=int(np.searchsorted(bounds, fault.slot, "right")) - 1) for fault in self.faults[first:]
        ]
        return pa.nulls(count, pa.large_string()) if items is None and is_whole else items

    def _list(self, field: Field, length: int, is_whole: bool) -> Any:
        if (items := self._items(field, length, is_whole)) is None:
            return None
        bounds, count = self._arrays.bounds(field, length)
        if not is_whole:
            is_wanted = np.diff(np.append(0, as_mask(items.is_valid()).cumsum())[bounds]) > 0
        else:
            is_wanted = np.diff(bounds) > 0 if field.is_gathered else self._arrays.has_entries(field.column, length)
        if field.type == "list":
            return _enclosed(_runs(joined(items.fill_null(scalar("null")), ","), bounds), "[]", is_wanted)
        keys = as_json(self._arrays.array(field.children["key"], count))
        entries = joined(keys, ":", items.fill_null(scalar("null")) if is_whole else items, ",")
        return _enclosed(_runs(entries.fill_null(scalar("")), bounds), "{}", is_wanted)

    def _single(self, field: Field, length: int, is_whole: bool) -> Any:
        """Where a node is repeated, none of its kind is in the table."""
        (bounds, count), items = self._arrays.bounds(field, length), self._items(field, length, is_whole)
        alone = None if items is None else items.take(from_numbers(bounds[:-1], np.diff(bounds) != 1))
        if not (is_repeated := np.diff(bounds) > 1).any():
            return alone
        slot = int(is_repeated.argmax())
        place = self._place(field.children[""], count, bounds[slot] + 1)
        self.faults.append(Fault(place, slot, REPEATED.format(field.address)))
        return _either(alone, null_where(~is_repeated, self._list(field, length, True)))

    def of(self, field: Field, length: int, is_whole: bool = False) -> Any:
        """With `is_whole`, the values that fit are spelled too."""
        if field.type == "struct":
            texts = self._struct(field, length, is_whole)
        elif field.type in ("list", "map"):
            texts = (self._single if field.is_bare else self._list)(field, length, is_whole)
        else:
            texts = self._scalar(field, length, is_whole)
        others = field.others and self._noted(field.others, as_json(self._arrays.strings(field.others, length)))
        return _either(others, texts) if field.others else texts
