"""Teach numba `in`, `[]`, `get` and `len` for the collections that a kernel is given, and where its arrays lie."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core.imputils import lower_constant
from numba.cpython import unicode
from numba.extending import models, overload, overload_method, register_model, typeof_impl
from numba.np import arrayobj  # noqa: F401  # its rule for constants must be registered before ours

from bsp.native import primitives
from bsp.native.collections import MULTIPLIER, Collection
from bsp.native.compiling.strings import code_point
from bsp.native.compiling.struct_types import StructType
from bsp.native.compiling.values import LOWERED, array_in_slot, slot_of

load = LOWERED[primitives.load]


class InSlot:
    """What a function's copy holds in place of a collection."""

    def __init__(self, slot: int | None, form: tuple[Any, ...]) -> None:
        self.slot, self.form = slot, form

    def _refuse(self, *_: Any) -> bool:
        raise TypeError("its contents are not known until the kernel runs")

    __bool__ = __eq__ = _refuse  # or numba would prune the branches that test it
    __hash__ = object.__hash__


class ArrayInSlot(InSlot):
    """Its type is that of any constant array, so all that numba knows of arrays applies."""


class CollectionType(StructType):
    def __init__(self, form: tuple[Any, ...]) -> None:
        self.struct, self.form = Collection, form
        types.Type.__init__(self, "a set of names" if form == ("set",) else f"a dictionary from names to {form}")


register_model(CollectionType)(models.OpaqueModel)
typeof_impl.register(InSlot)(lambda value, _: CollectionType(value.form))
typeof_impl.register(ArrayInSlot)(
    lambda value, _: types.Array(from_dtype(np.dtype(value.form[0])), value.form[1], "C", readonly=True)
)


@lower_constant(types.Array)
def _constant_array(context: Any, builder: Any, kind: types.Array, value: Any) -> Any:
    """This takes the place of numba's own rule, which is the first case."""
    if not isinstance(value, ArrayInSlot):
        return context.make_constant_array(builder, kind, value)
    if value.slot is None:
        raise TypeError("it reads an array that it is not given")
    return array_in_slot(context, builder, kind, ir.IntType(64)(value.slot))


@lower_constant(CollectionType)
def _constant(context: Any, builder: Any, kind: CollectionType, value: InSlot) -> Any:
    return builder.inttoptr(slot_of(builder, ir.IntType(64)(value.slot)), context.get_value_type(kind))


@njit
def _find(collection: Any, name: str) -> int:
    """Return a name's number from 1, or 0. It hashes as `fold.given.index_collection` does."""
    slot = 0
    for at in range(len(name)):
        slot = (slot ^ code_point(name, at)) * MULTIPLIER
    slot ^= slot >> 29
    while True:
        slot &= len(collection.buckets) - 1
        number = collection.buckets[slot]
        if not number:
            return 0
        begin, at = collection.bounds[number - 1], 0
        if collection.bounds[number] - begin == len(name):
            while at < len(name) and collection.text[begin + at] == code_point(name, at):
                at += 1
            if at == len(name):
                return number
        slot += 1


@njit
def _string_at(collection: Any, index: int) -> str:
    begin, end = collection.bounds[index], collection.bounds[index + 1]
    widest = 0
    for at in range(begin, end):
        widest = max(widest, collection.text[at])
    string = unicode._empty_string(1 if widest < 256 else 2 if widest < 65536 else 4, end - begin, widest < 128)
    for at in range(begin, end):
        unicode._set_code_point(string, at - begin, collection.text[at])
    return string


def _reader(form: tuple[Any, ...]) -> Any:
    """Return the function that gives a value by its number from 0."""
    kind = form[0]
    like = np.zeros(form[1]) if kind == "array" else (0.0,) * form[1] if kind == "tuple" else 0.0
    readers = {
        "bool": lambda collection, index: collection.numbers[index] != 0,
        "int": lambda collection, index: int(collection.numbers[index]),
        "str": lambda collection, index: _string_at(collection, collection.count + index),
    }
    return njit(readers.get(kind, lambda collection, index: load(collection.numbers, index, like)))


def _is_dictionary(collection: Any, name: Any) -> bool:
    return _is_asked(collection, name) and collection.form != ("set",)


def _is_asked(collection: Any, name: Any) -> bool:
    return isinstance(collection, CollectionType) and name == types.unicode_type


@overload(operator.contains)
def _contains(collection, name):  # type: ignore[no-untyped-def]  # numba compares the signatures, annotations too
    return (lambda collection, name: _find(collection, name) != 0) if _is_asked(collection, name) else None


@overload(len)
def _length(collection):  # type: ignore[no-untyped-def]
    return (lambda collection: collection.count) if isinstance(collection, CollectionType) else None


@overload(bool)
def _is_filled(collection):  # type: ignore[no-untyped-def]
    return (lambda collection: collection.count > 0) if isinstance(collection, CollectionType) else None


@overload(operator.getitem)
def _item(collection, name):  # type: ignore[no-untyped-def]
    read = _is_dictionary(collection, name) and _reader(collection.form)

    def item(collection, name):  # type: ignore[no-untyped-def]
        number = _find(collection, name)
        if not number:
            raise KeyError(name)
        return read(collection, number - 1)

    return item if read else None


@overload_method(CollectionType, "get")
def _get(collection, name, default=None):  # type: ignore[no-untyped-def]
    read = _is_dictionary(collection, name) and _reader(collection.form)

    def get(collection, name, default=None):  # type: ignore[no-untyped-def]
        number = _find(collection, name)
        return read(collection, number - 1) if number else default

    return get if read else None
