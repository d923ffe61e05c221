"""Turn a homomorphism into kernels: compiled and cached if possible, else interpreted."""

from collections.abc import Callable, Iterator
from itertools import count
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.base.answers import plain_number
from bsp.fold.downward import Downs, down_kernels
from bsp.fold.kernels import Functions, context_kernels, keep, keep_nothing, tree_kernels
from bsp.fold.node import MEMBERS, Cursor, InterpretedNode, bare_node, full_node
from bsp.formats.events import Events
from bsp.native import cache
from bsp.native.fingerprint import Reach
from bsp.native.linker import Kernel, ObjectCode
from bsp.native.structs import Array
from homs import Homomorphism

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler


class Kernels(NamedTuple):
    """Those for contexts and for the way down are there only if the job has them."""

    fold: Kernel
    merge_forests: Kernel
    climb: Kernel
    compose_chain: Any = None
    apply_context: Any = None
    descend: Any = None
    show_all: Any = None


class Compiled(NamedTuple):
    """A homomorphism's kernels, and how many cells its rows have."""

    kernels: Kernels
    dtype: Any = object
    label_width: int = 1
    value_width: int = 1
    context_width: int = 1
    reads_names: bool = False
    down_width: int = 1
    shown_width: int = 1
    shown_fields: Any = None  # how the cells of a per-node row are nested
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


def _fields(value: Any, cells: Iterator[int]) -> Any:
    """Return a cell's index for a number, and a list of (name, fields) for a tuple."""
    if not isinstance(value, tuple):
        return next(cells)
    return [(name, _fields(part, cells)) for name, part in zip(getattr(value, "_fields", count()), value, strict=False)]


def _compile(compiler: "Compiler", functions: Functions, downs: Downs | None, members: set[str]) -> ObjectCode:
    functions = functions._replace(unit=_map_numbers(float, functions.unit))
    label, unit, lift = functions.label, functions.unit, functions.lift
    node_at = full_node if members else bare_node
    if members:
        compiler.add_members(Cursor, MEMBERS)
    a_label = compiler.zero_result(
        lambda cursor, events, index: label(node_at(cursor, events, index)), Cursor, Events, int
    )
    is_straight = compiler.is_straight(functions.leaf, a_label) and compiler.is_straight(functions.node, a_label, unit)
    kernels = tree_kernels(functions, node_at, keep if downs else keep_nothing, a_label, is_straight)
    a_context = compiler.zero_result(lambda: lift(a_label, unit, unit)) if lift else 0
    kernels += context_kernels(functions, a_label, a_context) if lift else []
    notes: dict[str, Any] = {
        "label_width": _width(a_label),
        "value_width": _width(unit),
        "context_width": _width(a_context),
    }
    notes["reads_names"] = "name" in members
    if downs:
        show, a_down = downs.show, a_label[1]
        a_shown = compiler.zero_result(lambda: show(unit, a_down))
        kernels += down_kernels(downs, unit, a_down, a_shown)
        notes |= {"down_width": _width(a_down), "shown_width": _width(a_shown)}
        notes["shown_fields"] = _fields(a_shown, count())
    notes["names"] = [kernel.__name__ for kernel in kernels]
    return compiler.object_code(kernels, notes)


def _compile_or_explain(compiler: "Compiler", functions: Functions, downs: Downs | None) -> ObjectCode:
    from bsp.native.compiling.compiler import why_not

    try:
        if "print" in Reach(functions, downs).names:
            raise TypeError("it calls print")
        return _compile(compiler, functions, downs, Reach(functions.label).names & MEMBERS.keys())
    except Exception as error:  # numba's failures share no base class
        return ObjectCode(b"", [], [], True, why_not(error))


def compiled_for(hom: Homomorphism, downs: Downs | None = None) -> Compiled:
    context = (hom.context.lift, hom.context.compose, hom.context.apply) if hom.context else ()
    functions = Functions(hom.label, hom.leaf, hom.node, hom.merge, hom.unit, *context)
    why_interpreted = ""
    if not hom.exact:
        kernels, notes = cache.load(
            lambda compiler: _compile_or_explain(compiler, functions, downs), functions, downs, _compile
        )
        if kernels:
            widths = dict(notes)
            return Compiled(Kernels(**dict(zip(widths.pop("names"), kernels, strict=True))), np.float64, **widths)
        why_interpreted = notes
    plain = tree_kernels(functions, InterpretedNode, keep if downs else keep_nothing)
    plain += context_kernels(functions, None, None) + (down_kernels(downs, hom.unit) if downs else [])
    return Compiled(Kernels(**{kernel.__name__: kernel for kernel in plain}), why_interpreted=why_interpreted)
