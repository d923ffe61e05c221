"""What a homomorphism's kernels are given when they run: the shapes of its values, and the data that it holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bsp.native.cache import kernel
from bsp.native.collections import MULTIPLIER, Collection, form_of
from bsp.native.primitives import take_slots
from bsp.native.structs import Array

UNIT, LABEL, CONTEXT, READ, SHOWN, FIRST_COLLECTION = range(6)  # the slots


def parts_of(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from parts_of(part)
    else:
        yield value


def map_parts(function: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, tuple):
        return function(value)
    parts = [map_parts(function, part) for part in value]
    return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)


def is_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.ndim > 0 and part.dtype.kind in "biuf"


def bind(slots: int) -> int:
    take_slots(slots)
    return 0


def index_collection(collection: Collection) -> int:
    for index in range(collection.count):
        slot = 0
        for at in range(collection.bounds[index], collection.bounds[index + 1]):
            slot = (slot ^ collection.text[at]) * MULTIPLIER
        slot ^= slot >> 29
        while collection.buckets[slot & len(collection.buckets) - 1]:
            slot += 1
        collection.buckets[slot & len(collection.buckets) - 1] = index + 1
    return 0


def _packed(names: Any) -> Collection:
    [kind, *_] = form_of(names) or ()
    strings = [*names, *(names.values() if kind == "str" else ())]
    collection = Collection(count=len(names), buckets=np.zeros(2 << len(names).bit_length(), np.int32))
    collection.text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.int32)
    collection.bounds = np.cumsum([0, *map(len, strings)])
    collection.numbers = np.array([] if kind in ("set", "str") else [*names.values()], np.float64).ravel()
    kernel(index_collection)(collection)
    return collection


class Slots:
    """`examples` has a value for each slot whose values hold arrays."""

    def __init__(self, examples: Mapping[int, Any], collections: Sequence[Any]) -> None:
        self._held: list[Any] = []
        words = [0] * FIRST_COLLECTION + list(map(self._collection, collections))
        for slot, value in examples.items():
            arrays = [np.array(part, np.float64, order="C") for part in parts_of(value) if is_array(part)]
            words[slot] = self._arrays(arrays)
        self.address = self._address(words)

    def _collection(self, value: Any) -> int:
        if isinstance(value, np.ndarray):  # copied only if it is strided, unaligned or in the other order of bytes
            return self._arrays([np.require(value, value.dtype.name, ["C", "A"])])
        self._held.append(packed := _packed(value))
        return packed.address

    def _arrays(self, arrays: list[Array]) -> int:
        self._held.append(arrays)
        return self._address([word for array in arrays for word in (array.ctypes.data, *array.shape)])

    def _address(self, words: list[int]) -> int:
        array: Array = np.array(words, np.int64)
        self._held.append(array)
        return array.ctypes.data
