"""Teach numba about structs and buffers: bare pointers, with no reference counts."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model, type_callable

from bsp.native.structs import Struct, element_type

INT = ir.IntType(64)
BYTES = "any buffer"


class BufferType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.stored = from_dtype(np.dtype(dtype))
        self.loaded = types.float64 if self.stored == types.float64 else types.int64
        super().__init__(f"Buffer[{self.stored}]")


class StructType(types.Type):
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__name__}")


class WithMembers(StructType):
    """A member would hide the field of its name in every struct of its type, so its struct has a type apart."""


def numba_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return types.int64 if annotation is int else types.float64
    if element_type(annotation):
        return BufferType(element_type(annotation))
    return (WithMembers if annotation.has_members else StructType)(annotation)


register_model(StructType)(models.OpaqueModel)
register_model(WithMembers)(models.OpaqueModel)


@register_model(BufferType)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, kind: BufferType) -> None:
        super().__init__(manager, kind, [("data", types.CPointer(kind.stored)), ("size", types.int64)])


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        return numba_type(kind.struct.layout[name][1]) if name in kind.struct.layout else None


def touching(access: Any, *kinds: str) -> Any:
    """Tell LLVM what a load or a store touches, from the general to the particular. Unlike kinds never overlap.

    Without this, every store to a buffer would force the structs' fields out of their registers.
    """
    module = access.module
    node = module.add_metadata(["hillfold"])
    for kind in kinds:
        node = module.add_metadata([kind, node, INT(0)])
    access.set_metadata("tbaa", module.add_metadata([node, node, INT(0)]))
    return access


def _touching_items(access: Any, buffer: BufferType) -> Any:
    """As in C, bytes may be a view of any buffer."""
    return touching(access, BYTES) if buffer.stored == types.uint8 else touching(access, BYTES, str(buffer.stored))


def _field(context: Any, builder: Any, kind: StructType, pointer: Any, name: str) -> tuple[Any, Any]:
    slot, annotation = kind.struct.layout[name]
    field = numba_type(annotation)
    return field, builder.bitcast(builder.gep(pointer, [INT(8 * slot)]), context.get_value_type(field).as_pointer())


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, kind: StructType, pointer: Any, name: str) -> Any:
    field, address = _field(context, builder, kind, pointer, name)
    value = touching(builder.load(address), name)
    if isinstance(field, BufferType | StructType) and name not in kind.struct.replaced_in_calls:
        # No kernel replaces these, so LLVM may keep them in registers across stores.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field, address = _field(context, builder, signature.args[0], args[0], name)
    touching(builder.store(context.cast(builder, args[1], signature.args[1], field), address), name)


def pointer_into(context: Any, builder: Any, buffer: Any, at: Any, count: int = 1) -> Any:
    """Address `count` items of a buffer, checking the bounds under NUMBA_BOUNDSCHECK."""
    if config.BOUNDSCHECK:
        past = builder.icmp_signed(">", builder.add(at, INT(count)), builder.extract_value(buffer, 1))
        with cgutils.if_unlikely(builder, builder.or_(past, builder.icmp_signed("<", at, INT(0)))):
            context.call_conv.return_user_exc(builder, IndexError, (f"out of bounds in {builder.function.name}",))
    return builder.gep(builder.extract_value(buffer, 0), [at], inbounds=True)


@type_callable(operator.getitem)
def _type_get_item(context: Any) -> Any:
    return lambda buffer, at: buffer.loaded(buffer, types.int64) if isinstance(buffer, BufferType) else None


@type_callable(operator.setitem)
def _type_set_item(context: Any) -> Any:
    def typer(buffer: Any, at: Any, value: Any) -> Any:
        return types.none(buffer, types.int64, buffer.loaded) if isinstance(buffer, BufferType) else None

    return typer


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda buffer: types.int64 if isinstance(buffer, BufferType) else None


@lower_builtin(operator.getitem, BufferType, types.int64)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    buffer = signature.args[0]
    item = _touching_items(builder.load(pointer_into(context, builder, *args), align=1), buffer)
    return context.cast(builder, item, buffer.stored, buffer.loaded)


@lower_builtin(operator.setitem, BufferType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    buffer = signature.args[0]
    item = context.cast(builder, args[2], buffer.loaded, buffer.stored)
    _touching_items(builder.store(item, pointer_into(context, builder, args[0], args[1]), align=1), buffer)
    return context.get_dummy_value()


@lower_builtin(len, BufferType)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)
