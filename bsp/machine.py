"""Turn a homomorphism into kernels: compiled and cached if possible, else interpreted."""

from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.formats.events import Events
from bsp.kernels import Functions, context_kernels, tree_kernels
from bsp.native import cache
from bsp.native.linker import ObjectCode
from bsp.native.memory import Array
from bsp.native.reach import Reach
from bsp.nodes import compiled_node, interpreted_node, plain_number
from homs import Homomorphism

if TYPE_CHECKING:
    from bsp.native.compiler import Compiler


class Machine(NamedTuple):
    """A homomorphism's kernels, and how many cells its rows have."""

    kernels: list[Callable[..., int]]
    dtype: Any = object
    label_width: int = 1
    value_width: int = 1
    context_width: int = 1
    why_interpreted: str = ""

    def value_of(self, row: Array, unit: Any) -> Any:
        """Return a row as the user's functions would have it in Python."""
        if self.dtype is object:
            return row[0]
        cells = iter(row.tolist())
        return _map_numbers(lambda _: plain_number(next(cells)), unit)


def _map_numbers(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        parts = [_map_numbers(function, part) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"values must be numbers or tuples of numbers, not {type(value).__name__}")
    return function(value)


def _width(value: Any) -> int:
    return sum(map(_width, value)) if isinstance(value, tuple) else 1


def _compile(compiler: "Compiler", functions: Functions) -> ObjectCode:
    functions = functions._replace(unit=_map_numbers(float, functions.unit))
    label, unit, lift = functions.label, functions.unit, functions.lift
    a_label = compiler.zero_result(lambda events, index: label(compiled_node(events, index)), Events, int)
    is_straight = compiler.is_straight(functions.leaf, a_label) and compiler.is_straight(functions.node, a_label, unit)
    kernels = tree_kernels(functions, compiled_node, a_label, is_straight)
    a_context = compiler.zero_result(lambda: lift(a_label, unit, unit)) if lift else 0
    kernels += context_kernels(functions, a_label, a_context) if lift else []
    return compiler.object_code(kernels, [_width(a_label), _width(unit), _width(a_context)])


def _compile_or_explain(compiler: "Compiler", functions: Functions) -> ObjectCode:
    from bsp.native.compiler import why_not

    try:
        if "print" in Reach(functions).names:
            raise TypeError("it calls print")
        return _compile(compiler, functions)
    except Exception as error:  # numba's failures share no base class
        return ObjectCode(b"", [], [], True, why_not(error))


def machine_for(hom: Homomorphism) -> Machine:
    context = (hom.context.lift, hom.context.compose, hom.context.apply) if hom.context else ()
    functions = Functions(hom.label, hom.leaf, hom.node, hom.merge, hom.unit, *context)
    why_interpreted = ""
    if not hom.exact:
        kernels, notes = cache.load(lambda compiler: _compile_or_explain(compiler, functions), functions, _compile)
        if kernels:
            return Machine(kernels, np.float64, *notes)
        why_interpreted = notes
    plain = tree_kernels(functions, interpreted_node) + context_kernels(functions, None, None)
    return Machine(plain, why_interpreted=why_interpreted)
