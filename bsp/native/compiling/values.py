"""A homomorphism's values in compiled code: numbers, arrays and tuples of these, which rows hold as float64."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bsp.native import primitives
from bsp.native.compiling.struct_types import BYTES, INT, BufferType, pointer_into, touching

SLOTS = "hillfold_slots"
SCALARS = types.Integer, types.Float, types.Boolean
MISSHAPEN = "a function returns an array of another shape than before; each array of a value must keep its shape"


def of_arity(arity: int, typer: Callable[..., Any]) -> Any:
    # numba reads an intrinsic's arity from its signature, so *args will not do.
    return intrinsic(
        {
            1: lambda context, a: typer(a),
            2: lambda context, a, b: typer(a, b),
            3: lambda context, a, b, c: typer(a, b, c),
            4: lambda context, a, b, c, d: typer(a, b, c, d),
        }[arity]
    )


def slots_of(builder: Any) -> Any:
    """Return the variable that holds the address of the run's slots."""
    if SLOTS not in builder.module.globals:
        variable = ir.GlobalVariable(builder.module, INT, SLOTS)
        variable.linkage, variable.initializer = "linkonce", INT(0)
    return builder.module.globals[SLOTS]


def _fixed(builder: Any, pointer: Any) -> Any:
    """Load what no kernel changes while it runs, so that the load may leave a loop."""
    word = builder.load(pointer)
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _word(builder: Any, address: Any, index: Any) -> Any:
    return _fixed(builder, builder.gep(builder.inttoptr(address, INT.as_pointer()), [index]))


def slot_of(builder: Any, slot: Any) -> Any:
    return _word(builder, _fixed(builder, slots_of(builder)), slot)


def array_in_slot(context: Any, builder: Any, kind: Any, slot: Any, first: int = 0) -> Any:
    """A slot lists, for each array, the address of its numbers and then its shape."""
    data, *shape = (_word(builder, slot_of(builder, slot), INT(first + at)) for at in range(1 + kind.ndim))
    return _view(context, builder, kind, builder.inttoptr(data, context.get_data_type(kind.dtype).as_pointer()), shape)


def _nesting(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_nesting, kind))
    if isinstance(kind, SCALARS):
        return 0.0
    if isinstance(kind, types.Array) and kind.ndim and isinstance(kind.dtype, SCALARS):
        return f"a {kind.ndim}-dimensional array"
    raise TypingError(f"values must be numbers, arrays of numbers or tuples of these, not {kind}")


def _parts(builder: Any, kind: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the numbers and the arrays, each with its type."""
    if not isinstance(kind, types.BaseTuple):
        yield kind, value
    for index, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        yield from _parts(builder, part, builder.extract_value(value, index))


def _nest(context: Any, builder: Any, kind: Any, parts: Iterator[Any]) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return next(parts)
    return context.make_tuple(builder, kind, [_nest(context, builder, part, parts) for part in kind])


def _array(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else None


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    size = INT(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    array, strides = context.make_array(kind)(context, builder), [size][: kind.ndim]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def _cells(context: Any, builder: Any, kind: Any, args: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Yield each part of a row's value: its type, its value, that as an array if it is one, and its first cell."""
    rows, index, like = args
    parts = [(part, value, _array(context, builder, part, value)) for part, value in _parts(builder, kind, like)]
    widths = [INT(1) if array is None else array.nitems for *_, array in parts]
    least = sum(array is None for *_, array in parts)
    cell = pointer_into(context, builder, rows, builder.mul(index, reduce(builder.add, widths, INT(0))), least)
    for part, width in zip(parts, widths, strict=True):
        yield *part, cell
        cell = builder.gep(cell, [width])


def _store(rows: BufferType, index: Any, value: Any) -> Any:
    """Its arrays must have been conformed."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for kind, part, array, cell in _cells(context, builder, value, args):
            if array is None:
                touching(builder.store(context.cast(builder, part, kind, types.float64), cell), BYTES, "float64")
            else:
                cgutils.raw_memmove(builder, cell, array.data, array.nitems, 8)
        return context.get_dummy_value()

    return types.none(rows, types.int64, value), codegen


def _load(rows: BufferType, index: Any, like: Any) -> Any:
    """An array is a view of its row."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = (
            touching(builder.load(cell), BYTES, "float64")
            if array is None
            else _view(context, builder, kind, cell, cgutils.unpack_tuple(builder, array.shape))
            for kind, _, array, cell in _cells(context, builder, like, args)
        )
        return _nest(context, builder, like, parts)

    return like(rows, types.int64, like), codegen


def _copy_of(array: Any) -> Any:
    copy = np.empty(array.shape)
    for index in np.ndindex(array.shape):
        copy[index] = array[index]
    return copy


def _conformed(context: Any, builder: Any, given: tuple[Any, Any], wanted: tuple[Any, Any]) -> Any:
    """A view is copied, since its row may be overwritten."""
    (kind, value), (like_kind, like) = given, wanted
    if (array := _array(context, builder, kind, value)) is None:
        return context.cast(builder, value, kind, types.float64)
    shapes = (cgutils.unpack_tuple(builder, each.shape) for each in (array, _array(context, builder, like_kind, like)))
    for length, expected in zip(*shapes, strict=True):
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", length, expected)):
            context.call_conv.return_user_exc(builder, ValueError, (MISSHAPEN,))
    if kind != like_kind:
        return context.compile_internal(builder, _copy_of, like_kind(kind), [value])
    result = cgutils.alloca_once_value(builder, value)
    context.nrt.incref(builder, kind, value)
    with builder.if_then(cgutils.is_null(builder, array.meminfo)):
        builder.store(context.compile_internal(builder, _copy_of, like_kind(kind), [value]), result)
    return builder.load(result)


def _conform(value: Any, like: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(_parts(builder, value, args[0]), _parts(builder, like, args[1]), strict=True)
        return _nest(context, builder, like, (_conformed(context, builder, *pair) for pair in pairs))

    if _nesting(value) != _nesting(like):
        raise TypingError(f"a function returns {value} where a value shaped like {_nesting(like)} is needed")
    return like(value, like), codegen


def _is_huge(value: Any) -> Any:
    def test(builder: Any, number: Any) -> Any:
        # Without its sign bit, a float orders as an integer: one comparison tests both ends.
        above = builder.sub(builder.shl(builder.bitcast(number, INT), INT(1)), INT((1023 + 53) << 53))
        return builder.icmp_unsigned("<", above, INT((1024 - 53) << 53))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        huge = cgutils.false_bit
        for kind, part in _parts(builder, value, args[0]):
            if (array := _array(context, builder, kind, part)) is None:
                huge = builder.or_(huge, test(builder, context.cast(builder, part, kind, types.float64)))
                continue
            found = cgutils.alloca_once_value(builder, huge)
            with cgutils.for_range(builder, array.nitems) as loop:
                is_huge = test(builder, builder.load(builder.gep(array.data, [loop.index])))
                builder.store(builder.or_(builder.load(found), is_huge), found)
            huge = builder.load(found)
        return huge

    return types.boolean(value), codegen


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_writable, kind)), getattr(kind, "instance_class", None))
    return types.Array(types.float64, kind.ndim, "C") if isinstance(kind, types.Array) else types.unliteral(kind)


def _given(like: Any, slot: Any) -> Any:
    result = _writable(like)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts, used = [], 0
        for kind, part in _parts(builder, like, args[0]):
            if isinstance(kind, types.Array):
                part = array_in_slot(context, builder, _writable(kind), args[1], used)
                used += 1 + kind.ndim
            parts.append(part)
        return _nest(context, builder, result, iter(parts))

    return result(like, types.int64), codegen


LOWERED: dict[Callable[..., Any], Any] = {
    primitives.store: of_arity(3, _store),
    primitives.load: of_arity(3, _load),
    primitives.conform: of_arity(2, _conform),
    primitives.is_huge: of_arity(1, _is_huge),
    primitives.given: of_arity(2, _given),
}
