"""Compile plain functions, and all that they call, into one relocatable object."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from types import CellType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba import typeof, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler as Pipeline
from numba.core.compiler import DefaultPassBuilder
from numba.core.registry import CPUDispatcher
from numba.extending import overload_attribute, overload_method

from bsp.native.collections import form_of, form_of_array
from bsp.native.compiling import pool
from bsp.native.compiling.collections import ArrayInSlot, InSlot
from bsp.native.compiling.lowering import LOWERED, lower_byte_class
from bsp.native.compiling.struct_types import WithMembers, numba_type
from bsp.native.fingerprint import Reach, captured, is_built_in, is_library, names_in, python_function
from bsp.native.linker import ENVIRONMENT, ObjectCode, processor, target_machine
from bsp.native.primitives import SELDOM, take_slots

#: Passes that our own kernels give nothing to do. Each would still analyse every function.
IDLE_PASSES = {
    "WithLifting",
    "MakeFunctionToJitFunction",
    "InlineInlinables",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
    "InlineOverloads",
    "NopythonRewrites",
}

_with_members: set[type] = set()
#: What earlier compilers made of a function, for as long as all that it reaches is unchanged.
_dispatchers: dict[tuple[FunctionType, str], Any] = {}

if processor()[1] in ("x86-64-v3", "x86-64-v4", "skylake", "skylake-avx512", "cascadelake", "cooperlake"):
    # Skylake and its kin decode a jump anew every time if it crosses or ends on a boundary of 32 bytes.
    llvm.set_option("hillfold", "-x86-branches-within-32B-boundaries")


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile a function again for each constant that is passed to it.
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)


class _Unfinished(JITCodeLibrary):
    """A function's code, left for `object_code` to optimise and emit."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Deferring(Pipeline):
    """numba would optimise and emit each function anew with all that it calls, and we run none of that."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx
        self.state.library = _Unfinished(context.codegen(), "kernel")
        context.get_executable = lambda library, *_: library.finalize() or [].append  # a distinct built-in, as a key

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [step for step in passes.passes if step[0].__name__ not in IDLE_PASSES]
        passes.finalize()
        return [passes]


class Compiler:
    """Compiles private copies of functions, so that the originals stay plain Python."""

    def __init__(self) -> None:
        self._copies: dict[Any, Any] = {}
        self._names: set[str] = set()
        self._attributes: dict[ModuleType, set[str]] = {}
        self.slots: dict[int, int] = {}  # of the collections that the kernels will be given, by their ids

    def _convert_held(self, value: Any, scope: dict[str, Any]) -> Any:
        """Our own tables stay constants. A user's array never does, since the fingerprint leaves out its numbers."""
        if is_built_in(scope):
            return self._convert(value)
        if isinstance(value, tuple):
            items = [self._convert_held(item, scope) for item in value]
            return tuple.__new__(type(value) if hasattr(value, "_fields") else tuple, items)
        form = form_of_array(value)
        return ArrayInSlot(self.slots.get(id(value)), form) if form else self._convert(value)

    def _convert(self, value: Any) -> Any:
        if id(value) in self.slots and (form := form_of(value)):
            return InSlot(self.slots[id(value)], form)
        if type(value) is tuple:
            return tuple(map(self._convert, value))
        if isinstance(value, ModuleType) and not is_library(value):
            return self._copy_module(value)
        function = python_function(value)
        if function is None:
            return value
        if function not in self._copies:
            if function in LOWERED:
                self._copies[function] = LOWERED[function]
            elif hasattr(function, "byte_class"):
                self._copies[function] = lower_byte_class(*function.byte_class)
            else:
                self._share_or_copy(function)
        return self._copies[function]

    def _copy_module(self, module: ModuleType) -> ModuleType:
        copy = self._copies.setdefault(module, ModuleType(module.__name__))
        done = self._attributes.setdefault(module, set())
        pending = (self._names & vars(module).keys()) - done
        done |= pending
        vars(copy).update({name: self._convert_held(vars(module)[name], vars(module)) for name in pending})
        return copy

    def _share_or_copy(self, function: FunctionType) -> None:
        reach = Reach(function)
        self._names |= reach.names
        fingerprint = reach.fingerprint
        if fingerprint and (function, fingerprint) in _dispatchers:
            self._copies[function] = _dispatchers[function, fingerprint]
            return
        self._copy_function(function)
        if fingerprint and is_built_in(function.__globals__) and not function.__closure__:
            _dispatchers[function, fingerprint] = self._copies[function]

    def _copy_function(self, function: FunctionType) -> None:
        scope = {"__name__": "hillfold_kernel", "__builtins__": __builtins__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        constants = (
            tuple(sorted(each, key=repr)) if type(each) is frozenset else each for each in function.__code__.co_consts
        )
        code, home = function.__code__.replace(co_consts=tuple(constants)), function.__globals__
        copy = FunctionType(code, scope, function.__name__, self._convert_held(function.__defaults__, home), cells)
        copy.__kwdefaults__ = dict(self._convert_held((*(function.__kwdefaults__ or {}).items(),), home)) or None
        copy.__qualname__ += SELDOM * function.__name__.endswith(SELDOM)
        ours = (function.__module__ or "").startswith("bsp.")
        options = {
            "nopython": True,
            "no_cpython_wrapper": True,
            "no_cfunc_wrapper": True,
            "forceinline": getattr(function, "inline", False),
            # A user's division by zero or bad index must raise, as it does in Python.
            "error_model": "numpy" if ours else "python",
            "boundscheck": not ours,
        }
        pipeline = _Deferring if is_built_in(home) else Pipeline
        self._copies[function] = _Dispatcher(copy, targetoptions=options, pipeline_class=pipeline)
        for name in set(names_in(function.__code__)) & home.keys():
            scope[name] = self._convert_held(home[name], home)
        for cell, value in zip(cells, captured(function), strict=True):
            cell.cell_contents = self._convert_held(value, home)

    def _compile(self, function: Callable[..., Any], arguments: tuple[Any, ...], result: Any = None) -> Any:
        dispatcher = self._convert(function)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dispatcher.compile(result(*arguments) if result else arguments)
        return dispatcher.overloads[arguments]

    def add_members(self, struct: type, members: Mapping[str, Callable[..., Any]]) -> None:
        """Give a struct properties, and methods of one argument. numba keeps them for the life of the process."""

        def add(name: str, compiled: Any, is_method: bool) -> None:
            if is_method:
                overload_method(WithMembers, name)(lambda self, key: lambda self, key: compiled(self, key))
            else:
                overload_attribute(WithMembers, name)(lambda self: lambda self: compiled(self))

        for name, function in members.items() if struct not in _with_members else ():
            add(name, self._convert(function), function.__code__.co_argcount == 2)
        _with_members.add(struct)

    def zero_result(self, function: Callable[..., Any], *annotations: Any) -> Any:
        """Return zeros nested as the function's result is, found by type inference alone. An array has one item."""

        def zeros(kind: Any) -> Any:
            if isinstance(kind, types.BaseNamedTuple):
                return kind.instance_class(*map(zeros, kind))
            if isinstance(kind, types.BaseTuple):
                return tuple(map(zeros, kind))
            return np.zeros((1,) * kind.ndim) if isinstance(kind, types.Array) else 0.0

        return zeros(self._compile(function, tuple(map(numba_type, annotations))).signature.return_type)

    def is_straight(self, function: Callable[..., Any], *examples: Any) -> bool:
        """Tell whether a function compiles to arithmetic alone, with no branch and no call."""
        compiled = self._compile(lambda arguments: function(*arguments), (typeof(examples),))
        module = llvm.parse_assembly(compiled.library.get_llvm_str())
        _optimise(module)
        blocks = list(module.get_function(compiled.fndesc.mangled_name).blocks)
        steps = list(blocks[0].instructions)
        calls = [str(step) for step in steps if step.opcode == "call"]
        return len(blocks) == 1 and str(steps[-1]).strip() == "ret i32 0" and all("@llvm." in call for call in calls)

    def object_code(self, functions: Sequence[Callable[..., int]], notes: Any = None) -> ObjectCode:
        """Compile entry points, whose parameters are annotated as ints or structs."""
        module, entries = llvm.parse_assembly(""), []
        for function in functions:
            arguments = tuple(numba_type(kind) for name, kind in function.__annotations__.items() if name != "return")
            compiled = self._compile(function, arguments, types.int64)
            module.link_in(llvm.parse_assembly(compiled.library.get_llvm_str()))
            entries.append(compiled.fndesc.mangled_name)
        if any(symbol.name == "NRT_MemInfo_alloc_aligned" for symbol in module.functions):
            module.link_in(llvm.parse_assembly(pool.POOL))
        # Addresses in this process would be nonsense in the next.
        portable = not any(symbol.name.startswith("numba.dynamic.globals") for symbol in module.global_variables)
        # An exception whose arguments are known only at run time looks for these, which the linker fills in.
        has_arguments = any(symbol.name.startswith("__excinfo_unwrap_args") for symbol in module.functions)
        unfilled = [
            symbol.name for symbol in module.global_variables if has_arguments and symbol.name.startswith(ENVIRONMENT)
        ]
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name not in entries + unfilled:
                symbol.linkage = "internal"
        for symbol in (symbol for symbol in module.functions if SELDOM in symbol.name and not symbol.is_declaration):
            symbol.add_function_attribute("noinline")
            symbol.add_function_attribute("cold")
        _optimise(module)
        if [name for name in _imports_of(module) if name.startswith("NRT_")] == [pool.DESTRUCTOR]:
            module.link_in(llvm.parse_assembly(pool.NO_DESTRUCTOR))
        binder = next((at for at, each in enumerate(functions) if take_slots.__name__ in each.__code__.co_names), None)
        code = target_machine().emit_object(module)
        return ObjectCode(code, entries, _imports_of(module) + unfilled, portable, notes, binder)


def _imports_of(module: Any) -> list[str]:
    symbols = (*module.functions, *module.global_variables)
    return [symbol.name for symbol in symbols if symbol.is_declaration and not symbol.name.startswith("llvm.")]


def _optimise(module: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    builder = llvm.create_pass_builder(machine := target_machine(), options)
    module.data_layout, module.triple = str(machine.target_data), machine.triple
    builder.getModulePassManager().run(module, builder)
