"""Turn a homomorphism into kernels: compiled and cached if possible, else interpreted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from numbers import Real
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.base.answers import EXACT_LIMIT, plain_number
from bsp.errors import FAILURES
from bsp.formats.events import Events
from bsp.native.cache import load
from bsp.native.fingerprint import Reach
from bsp.native.linker import Kernel, ObjectCode
from bsp.native.primitives import given
from bsp.native.structs import Array
from bsp.trees.fold.downward import Downs, down_kernels
from bsp.trees.fold.finish import finishing_kernel
from bsp.trees.fold.given import (
    CONTEXT,
    FIRST_COLLECTION,
    LABEL,
    READ,
    SHOWN,
    UNIT,
    Slots,
    bind,
    is_array,
    map_parts,
    parts_of,
)
from bsp.trees.fold.kernels import Functions, composing_kernel, keep, keep_nothing, tree_kernels
from bsp.trees.fold.node import MEMBERS, Cursor, InterpretedNode, bare_node, full_node, may_read
from homs import Homomorphism
from homs.check.samples import Sampler
from homs.extremes import shortcut_of

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler

WIDTHS = {UNIT: "value_width", LABEL: "label_width", CONTEXT: "context_width", READ: "down_width", SHOWN: "shown_width"}
FOLDING = "leaf", "node", "merge"


class Kernels(NamedTuple):
    """Those for shortcuts, for contexts and for the way down are there only if the job has them."""

    fold: Kernel
    climb: Kernel
    finish: Kernel
    fold_finite: Any = None
    compose_chain: Any = None
    descend: Any = None
    show_all: Any = None
    bind: Any = None


class Compiled(NamedTuple):
    """A homomorphism's kernels, and how many cells its rows have."""

    kernels: Kernels
    dtype: Any = object
    label_width: int = 1
    value_width: int = 1
    context_width: int = 1
    members: Sequence[str] = ()  # of a node, that must be ready; an interpreted one spells its own name
    down_width: int = 1
    shown_width: int = 1
    shown_fields: Any = None  # how the cells of a per-node row are nested
    why_interpreted: str = ""
    slots: Slots | None = None

    def value_of(self, row: Array, unit: Any) -> Any:
        """Return a row as the user's functions would have it in Python."""
        if self.dtype is object:
            return row[0]
        cells = iter(row.tolist())

        def part_like(like: Any) -> Any:
            if not is_array(like):
                return plain_number(next(cells))
            array = np.fromiter(cells, np.float64, like.size).reshape(like.shape)
            is_whole = like.dtype.kind != "f" and (abs(array) <= EXACT_LIMIT).all() and (array % 1 == 0).all()
            return array.astype(np.int64) if is_whole else array

        return map_parts(part_like, unit)


def _without_shape(part: Any) -> Any:
    return np.zeros((1,) * part.ndim) if is_array(part) else part


def _as_float(part: Any) -> Any:
    if not isinstance(part, Real | np.bool_) and not is_array(part):
        raise TypeError(f"values must be numbers, arrays of numbers or tuples of these, not {type(part).__name__}")
    return part if is_array(part) else float(part)


def _fields(value: Any, cells: Iterator[int]) -> Any:
    """Return a cell's index for a number, and a list of (name, fields) for a tuple or an array."""
    if not isinstance(value, tuple) and not is_array(value):
        return next(cells)
    return [(name, _fields(part, cells)) for name, part in zip(getattr(value, "_fields", count()), value, strict=False)]


def _measures(examples: Mapping[int, Any]) -> dict[str, Any]:
    measures = {WIDTHS[slot]: sum(map(np.size, parts_of(value))) for slot, value in examples.items()}
    return measures | ({"shown_fields": _fields(examples[SHOWN], count())} if SHOWN in examples else {})


def _compile(compiler: "Compiler", functions: Functions, downs: Downs | None, members: set[str]) -> ObjectCode:
    functions = functions._replace(unit=map_parts(_as_float, functions.unit))
    label, unit, lift = functions.label, functions.unit, functions.lift
    node_at = full_node if members else bare_node
    if members:
        compiler.add_members(Cursor, MEMBERS)
    a_label = compiler.zero_result(
        lambda cursor, events, index: label(node_at(cursor, events, index)), Cursor, Events, int
    )
    examples = {UNIT: unit, LABEL: a_label}

    def folding(functions: Functions) -> list[Callable[..., int]]:
        is_straight = not any(map(is_array, parts_of((unit, a_label)))) and all(
            compiler.is_straight(*call) for call in ((functions.leaf, a_label), (functions.node, a_label, unit))
        )
        return tree_kernels(functions, node_at, keep if downs else keep_nothing, a_label, is_straight)

    kernels = folding(functions)
    if functions.shortcuts and not members & {"number", "attribute"}:  # which give numbers that are not checked
        kernels.append(folding(functions._replace(**dict(zip(FOLDING, functions.shortcuts, strict=True))))[0])
        kernels[-1].__name__ = "fold_finite"
    if lift:
        examples[CONTEXT] = compiler.zero_result(
            lambda: lift(given(a_label, LABEL), given(unit, UNIT), given(unit, UNIT))
        )
        kernels.append(composing_kernel(functions, a_label, examples[CONTEXT]))
    kernels.append(finishing_kernel(functions, kernels[1], examples.get(CONTEXT)))
    if downs:
        show, a_down = downs.show, a_label[1]
        examples |= {READ: a_down, SHOWN: compiler.zero_result(lambda: show(given(unit, UNIT), given(a_down, READ)))}
        kernels += down_kernels(downs, unit, a_down, examples[SHOWN])
    with_arrays = [slot for slot, value in examples.items() if any(map(is_array, parts_of(value)))]
    kernels += [bind] * bool(with_arrays or compiler.slots)
    names = [kernel.__name__ for kernel in kernels]
    return compiler.object_code(kernels, [names, with_arrays, _measures(examples) | {"members": sorted(members)}])


def _compile_or_explain(compiler: "Compiler", functions: Functions, downs: Downs | None) -> ObjectCode:
    from bsp.native.compiling.reasons import why_not

    reach = Reach(functions, downs)
    compiler.slots = {id(each): slot for slot, each in enumerate(reach.collections, FIRST_COLLECTION)}
    try:
        if "print" in reach.names:
            raise TypeError("it calls print")
        return _compile(compiler, functions, downs, Reach(functions.label).names & MEMBERS.keys())
    except Exception as error:  # numba's failures share no base class
        return ObjectCode(b"", [], [], True, why_not(error, functions._asdict() | (downs._asdict() if downs else {})))


def _examples(hom: Homomorphism, downs: Downs | None, slots: Sequence[int]) -> dict[int, Any]:
    """Types do not tell the shapes of arrays, so run the functions once."""
    a_label = cache(Sampler(hom, Random(0), ()).any_label)
    makers: dict[int, Callable[[], Any]] = {
        UNIT: lambda: hom.unit,
        LABEL: a_label,
        CONTEXT: lambda: hom.context and hom.context.lift(a_label(), hom.unit, hom.unit),
        READ: lambda: a_label()[1],
        SHOWN: lambda: downs and downs.show(hom.leaf(a_label()), a_label()[1]),
    }
    with np.errstate(all="ignore"):
        return {slot: makers[slot]() for slot in slots}


def _loaded(hom: Homomorphism, functions: Functions, downs: Downs | None) -> Compiled | str:
    """Return the reason, if it cannot be compiled."""
    functions = functions._replace(unit=map_parts(_without_shape, hom.unit))
    kernels, notes = load(lambda compiler: _compile_or_explain(compiler, functions, downs), functions, downs, _compile)
    if not kernels:
        return notes
    names, with_arrays, measures = notes
    try:
        examples = _examples(hom, downs, with_arrays)
    except FAILURES as error:
        return f"the shapes of its arrays are not known, because it raises {error!r} on an invented node"
    slots = Slots(examples, Reach(functions, downs).collections) if "bind" in names else None
    named = Kernels(**dict(zip(names, kernels, strict=True)))
    return Compiled(named, np.float64, slots=slots, **measures | _measures(examples))


def compiled_for(hom: Homomorphism, downs: Downs | None = None) -> Compiled:
    context = (hom.context.lift, hom.context.compose, hom.context.apply) if hom.context else ()
    functions = Functions(hom.label, hom.leaf, hom.node, hom.merge, hom.unit, *context)
    own: tuple[Any, ...] = hom.leaf, hom.node, hom.merge
    if any(shortcut_of(function) is not function for function in own):
        functions = functions._replace(shortcuts=tuple(map(shortcut_of, own)))
    compiled = "" if hom.exact else _loaded(hom, functions, downs)
    if isinstance(compiled, Compiled):
        return compiled
    plain = tree_kernels(functions, InterpretedNode, keep if downs else keep_nothing)
    plain += [composing_kernel(functions, None, None), finishing_kernel(functions, plain[1], None)]
    plain += down_kernels(downs, hom.unit) if downs else []
    members = ["attribute"] * may_read(hom.label, ("attribute", "number"))
    return Compiled(Kernels(**{kernel.__name__: kernel for kernel in plain}), members=members, why_interpreted=compiled)
