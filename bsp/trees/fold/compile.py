"""Turn a homomorphism into kernels: compiled and cached if possible, else interpreted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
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
from bsp.native.linker import ObjectCode
from bsp.native.primitives import given
from bsp.native.structs import Array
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
from bsp.trees.fold.kernels import Functions, climbing_kernel, composing_kernel, folding_kernel
from bsp.trees.fold.node import MEMBERS, Cursor, bare_node, full_node, may_read
from bsp.trees.fold.unkeyed import interpreted_node_class, names_read
from homs import Downward, Homomorphism
from homs.check.samples import Sampler
from homs.extremes import shortcut_of

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler

WIDTHS = {UNIT: "value_width", LABEL: "label_width", CONTEXT: "context_width", READ: "read_width", SHOWN: "shown_width"}
FOLDING = "leaf", "node", "merge"


class Kernels(NamedTuple):
    """A job has only those that it needs."""

    fold: Any = None
    fold_finite: Any = None
    climb: Any = None
    compose_chain: Any = None
    finish: Any = None
    label_events: Any = None
    label_rows: Any = None
    rise: Any = None
    pass_along: Any = None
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
    read_width: int = 1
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


def without_shape(part: Any) -> Any:
    return np.zeros((1,) * part.ndim) if is_array(part) else part


def _as_float(part: Any) -> Any:
    if not isinstance(part, Real | np.bool_) and not is_array(part):
        raise TypeError(f"values must be numbers, arrays of numbers or tuples of these, not {type(part).__name__}")
    return part if is_array(part) else float(part)


def as_floats(value: Any) -> Any:
    return map_parts(_as_float, value)


def _fields(value: Any, cells: Iterator[int]) -> Any:
    """Return a cell's index for a number, and a list of (name, fields) for a tuple or an array."""
    if not isinstance(value, tuple) and not is_array(value):
        return next(cells)
    return [(name, _fields(part, cells)) for name, part in zip(getattr(value, "_fields", count()), value, strict=False)]


def _measures(examples: Mapping[int, Any]) -> dict[str, Any]:
    measures = {WIDTHS[slot]: sum(map(np.size, parts_of(value))) for slot, value in examples.items()}
    return measures | ({"shown_fields": _fields(examples[SHOWN], count())} if SHOWN in examples else {})


class Built(NamedTuple):
    kernels: list[Callable[..., int]]
    examples: dict[int, Any]  # by slot, how its values are nested
    members: set[str]


#: Makes a job's loops from its functions and its settings: for a compiler, or with none to be interpreted.
Build = Callable[["Compiler | None", Functions, Any], Built]


def example_of_label(compiler: "Compiler", label: Callable[..., Any]) -> tuple[Any, Callable[..., Any], set[str]]:
    """Return one, what makes a node of an event, and the members of a node that the label reads."""
    members = names_read(label) & MEMBERS.keys()
    node_at = full_node if members else bare_node
    if members:
        compiler.add_members(Cursor, MEMBERS)
    a_label = compiler.zero_result(
        lambda cursor, events, index: label(node_at(cursor, events, index)), Cursor, Events, int
    )
    return a_label, node_at, members


def climbing_kernels(
    compiler: "Compiler | None", functions: Functions, examples: dict[int, Any], keeps_trees: bool
) -> list[Callable[..., int]]:
    """Return the loops for the nodes that span a cut. `examples` has the label's, and gets more."""
    lift, a_label, unit = functions.lift, examples[LABEL], functions.unit
    examples[UNIT], kernels = unit, [climbing_kernel(functions, a_label, keeps_trees)]
    if lift:
        examples[CONTEXT] = compiler and compiler.zero_result(
            lambda: lift(given(a_label, LABEL), given(unit, UNIT), given(unit, UNIT))
        )
        kernels.append(composing_kernel(functions, a_label, examples[CONTEXT]))
    return [*kernels, finishing_kernel(functions, kernels[0], examples.get(CONTEXT))]


def _build_fold(compiler: "Compiler | None", functions: Functions, _: None) -> Built:
    if compiler is None:
        plain = folding_kernel(functions, interpreted_node_class())
        return Built([plain, *climbing_kernels(None, functions, {LABEL: None}, False)], {}, set())
    functions = functions._replace(unit=(unit := as_floats(functions.unit)))
    a_label, node_at, members = example_of_label(compiler, functions.label)

    def folding(functions: Functions) -> Callable[..., int]:
        is_straight = not any(map(is_array, parts_of((unit, a_label)))) and all(
            compiler.is_straight(*call) for call in ((functions.leaf, a_label), (functions.node, a_label, unit))
        )
        return folding_kernel(functions, node_at, a_label, is_straight)

    kernels, examples = [folding(functions)], {LABEL: a_label}
    if functions.shortcuts and not members & {"number", "attribute"}:  # which give numbers that are not checked
        kernels.append(folding(functions._replace(**dict(zip(FOLDING, functions.shortcuts, strict=True)))))
        kernels[-1].__name__ = "fold_finite"
    return Built(kernels + climbing_kernels(compiler, functions, examples, False), examples, members)


def _compile(compiler: "Compiler", build: Build, functions: Functions, settings: Any) -> ObjectCode:
    from bsp.native.compiling.reasons import why_not

    reach = Reach(functions, settings)
    compiler.slots = {id(each): slot for slot, each in enumerate(reach.collections, FIRST_COLLECTION)}
    try:
        if "print" in reach.names:
            raise TypeError("it calls print")
        kernels, examples, members = build(compiler, functions, settings)
        with_arrays = [slot for slot, value in examples.items() if any(map(is_array, parts_of(value)))]
        kernels += [bind] * bool(with_arrays or compiler.slots)
        measures = _measures(examples) | {"members": sorted(members)}
        return compiler.object_code(kernels, [[kernel.__name__ for kernel in kernels], with_arrays, measures])
    except Exception as error:  # numba's failures share no base class
        named = functions._asdict() | (settings._asdict() if settings else {})
        return ObjectCode(b"", [], [], True, why_not(error, named))


def _loaded(
    build: Build, functions: Functions, settings: Any, makers: Mapping[int, Callable[[], Any]]
) -> Compiled | str:
    """Return the reason, if it cannot be compiled."""
    functions = functions._replace(unit=map_parts(without_shape, functions.unit))
    kernels, notes = load(
        partial(_compile, build=build, functions=functions, settings=settings), functions, settings, build
    )
    if not kernels:
        return notes
    names, with_arrays, measures = notes
    try:
        with np.errstate(all="ignore"):
            examples = {slot: makers[slot]() for slot in with_arrays}
    except FAILURES as error:
        return f"the shapes of its arrays are not known, because it raises {error!r} on an invented node"
    slots = Slots(examples, Reach(functions, settings).collections) if "bind" in names else None
    named = Kernels(**dict(zip(names, kernels, strict=True)))
    return Compiled(named, np.float64, slots=slots, **measures | _measures(examples))


def compiled_by(
    build: Build, functions: Functions, settings: Any, makers: Mapping[int, Callable[[], Any]], is_exact: bool
) -> Compiled:
    """Types do not tell the shapes of arrays, so `makers` run the functions once for a value of each slot."""
    compiled = "" if is_exact else _loaded(build, functions, settings, makers)
    if isinstance(compiled, Compiled):
        return compiled
    plain = {kernel.__name__: kernel for kernel in build(None, functions, settings).kernels}
    members = ["attribute"] * may_read(functions.label, ("attribute", "number"))
    return Compiled(Kernels(**plain), members=members, why_interpreted=compiled)


def functions_of(definition: Homomorphism | Downward) -> Functions:
    """A `Downward` has only a label, and its step as its merge."""
    if isinstance(definition, Downward):
        return Functions(definition.label, None, None, definition.step, None)
    context = definition.context
    own: tuple[Any, Any, Any] = definition.leaf, definition.node, definition.merge
    functions = Functions(
        definition.label, *own, definition.unit, *((context.lift, context.compose, context.apply) if context else ())
    )
    has_shortcuts = any(shortcut_of(function) is not function for function in own)
    return functions._replace(shortcuts=tuple(map(shortcut_of, own))) if has_shortcuts else functions


def compiled_for(hom: Homomorphism) -> Compiled:
    a_label = cache(lambda: Sampler(hom, Random(0), ()).any_label())
    makers: dict[int, Callable[[], Any]] = {UNIT: lambda: hom.unit, LABEL: a_label}
    makers[CONTEXT] = lambda: hom.context and hom.context.lift(a_label(), hom.unit, hom.unit)
    return compiled_by(_build_fold, functions_of(hom), None, makers, hom.exact)
