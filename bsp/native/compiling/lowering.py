"""LLVM instructions for each primitive. Vectors are portable: LLVM fits them to the processor."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bsp.native import primitives
from bsp.native.compiling import strings, values
from bsp.native.compiling.struct_types import BYTES, pointer_into, touching
from bsp.native.linker import processor

BYTE, INT32, INT, WIDE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.IntType(128)
DOUBLE = ir.DoubleType()

LOWERED: dict[Callable[..., Any], Any] = dict(values.LOWERED)


def _simple(result: Any, arity: int, emit: Callable[..., Any]) -> Any:
    def widen(kind: Any) -> Any:
        return types.int64 if isinstance(kind, types.Integer | types.Boolean) else kind

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = emit(context, builder, *args)
        return context.get_dummy_value() if result is types.none else value

    return values.of_arity(arity, lambda *kinds: (result(*map(widen, kinds)), codegen))


def _lowers(primitive: Callable[..., Any], result: Any) -> Callable[[Callable[..., Any]], None]:
    def register(emit: Callable[..., Any]) -> None:
        LOWERED[primitive] = _simple(result, primitive.__code__.co_argcount, emit)

    return register


def _vector_pointer(context: Any, builder: Any, data: Any, at: Any, lanes: int) -> Any:
    pointer = pointer_into(context, builder, data, at, lanes)
    return builder.bitcast(pointer, ir.VectorType(BYTE, lanes).as_pointer())


def _vector(context: Any, builder: Any, data: Any, at: Any, lanes: int = 32) -> Any:
    return touching(builder.load(_vector_pointer(context, builder, data, at, lanes), align=1), BYTES)


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), INT)


def lower_byte_class(members: bytes, lanes: int) -> Any:
    """Test each run of members with one comparison, or each run of the rest if that is less."""

    def runs(wanted: bool) -> list[list[int]]:
        return [list(run) for inside, run in groupby(range(256), members.__contains__) if inside == wanted]

    def cost(found: list[list[int]]) -> int:
        return sum(1 if len(run) == 1 else 2 for run in found)

    inverted = cost(runs(False)) < cost(runs(True))

    def emit(context: Any, builder: Any, data: Any, at: Any) -> Any:
        block = _vector(context, builder, data, at, lanes)
        hits = ir.Constant(ir.VectorType(ir.IntType(1), lanes), None)
        for run in runs(not inverted):
            above = builder.sub(block, ir.Constant(block.type, [run[0]] * lanes))
            within = builder.icmp_unsigned("<=", above, ir.Constant(block.type, [len(run) - 1] * lanes))
            hits = builder.or_(hits, within)
        return _mask(builder, builder.not_(hits) if inverted else hits)

    return _simple(types.int64, 2, emit)


def _matches(lanes: int, context: Any, builder: Any, data: Any, at: Any, byte: Any) -> Any:
    block = _vector(context, builder, data, at, lanes)
    first = builder.insert_element(ir.Constant(block.type, None), builder.trunc(byte, BYTE), INT32(0))
    wanted = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(INT32, lanes), None))
    return _mask(builder, builder.icmp_unsigned("==", block, wanted))


_lowers(primitives.matches, types.int64)(partial(_matches, 32))
_lowers(primitives.matches64, types.int64)(partial(_matches, 64))


@_lowers(primitives.prefix_xor, types.int64)
def _prefix_xor(context: Any, builder: Any, bits: Any) -> Any:
    if "+pclmul" not in processor()[2]:
        for shift in range(6):
            bits = builder.xor(bits, builder.shl(bits, INT(1 << shift)))
        return bits
    pair = ir.VectorType(INT, 2)  # a carry-less product with all ones
    multiply = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(pair, [pair, pair, BYTE]), "llvm.x86.pclmulqdq"
    )
    operand = builder.insert_element(ir.Constant(pair, None), bits, INT32(0))
    return builder.extract_element(builder.call(multiply, [operand, ir.Constant(pair, [-1, -1]), BYTE(0)]), INT32(0))


@_lowers(primitives.differences, types.int64)
def _differences(context: Any, builder: Any, one: Any, at: Any, other: Any, other_at: Any) -> Any:
    left, right = _vector(context, builder, one, at), _vector(context, builder, other, other_at)
    return _mask(builder, builder.icmp_unsigned("!=", left, right))


@_lowers(primitives.copy32, types.none)
def _copy32(context: Any, builder: Any, target: Any, target_at: Any, source: Any, at: Any) -> None:
    block = _vector(context, builder, source, at)
    touching(builder.store(block, _vector_pointer(context, builder, target, target_at, 32), align=1), BYTES)


@_lowers(primitives.word_at, types.int64)
def _word_at(context: Any, builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(_vector(context, builder, data, at, 8), INT)


@_lowers(primitives.multiply_high, types.int64)
def _multiply_high(context: Any, builder: Any, a: Any, b: Any) -> Any:
    product = builder.mul(builder.zext(a, WIDE), builder.zext(b, WIDE))
    return builder.trunc(builder.lshr(product, WIDE(64)), INT)


@_lowers(primitives.strtod, types.float64)
def _strtod(context: Any, builder: Any, text: Any) -> Any:
    pointer = BYTE.as_pointer()
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(DOUBLE, [pointer] * 2), "strtod")
    return builder.call(function, [builder.extract_value(text, 0), pointer(None)])


@_lowers(primitives.call_python, types.none)
def _call_python(context: Any, builder: Any, function: Any) -> None:
    pointer = BYTE.as_pointer()
    call = cgutils.get_or_insert_function(builder.module, ir.FunctionType(pointer, [pointer]), "PyObject_CallNoArgs")
    release = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), [pointer]), "Py_DecRef")
    result = builder.call(call, [builder.inttoptr(function, pointer)])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)
    builder.call(release, [result])


_lowers(primitives.take_slots, types.none)(lambda _, builder, at: builder.store(at, values.slots_of(builder)))
_lowers(primitives.trailing_zeros, types.int64)(lambda _, builder, x: builder.cttz(x, cgutils.false_bit))
_lowers(primitives.leading_zeros, types.int64)(lambda _, builder, x: builder.ctlz(x, cgutils.false_bit))
_lowers(primitives.count_ones, types.int64)(lambda _, builder, x: builder.ctpop(x))
_lowers(primitives.wrapping_add, types.int64)(lambda _, builder, a, b: builder.add(a, b))
_lowers(primitives.wrapping_multiply, types.int64)(lambda _, builder, a, b: builder.mul(a, b))
_lowers(primitives.is_below, types.int64)(lambda _, builder, a, b: builder.zext(builder.icmp_unsigned("<", a, b), INT))
_lowers(primitives.shift_right, types.int64)(lambda _, builder, x, by: builder.lshr(x, by))
_lowers(primitives.float_from_bits, types.float64)(lambda _, builder, x: builder.bitcast(x, DOUBLE))
_lowers(primitives.bits_of_float, types.int64)(lambda _, builder, x: builder.bitcast(x, INT))


LOWERED[primitives.make_string] = strings.make_string
LOWERED[primitives.code_point] = strings.code_point
