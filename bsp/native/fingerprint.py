"""Everything that some functions can reach, and a fingerprint of it.

A stale cache is a silent wrong answer, so the fingerprint covers code, defaults, captured
variables, globals and module attributes. What it cannot describe makes it None.
"""

import dataclasses
import enum
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from bsp.native.collections import form_of, form_of_array
from bsp.native.structs import Struct, element_type

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis), np.generic, np.dtype)
_SIMPLE = frozenset({type(None), bool, int, float, str, bytes})  # whose repr tells their type
_CALLABLE = (BuiltinFunctionType, np.ufunc, type(np.sum))
#: What a library holds that differs from run to run.
_SETTINGS = {sys: {"argv"}, os: {"environ", "environb", "getenv"}}


def is_library(value: Any) -> bool:
    """Tell whether numba, and not the user, supplies the meaning of a module or function."""
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    package = name.partition(".")[0]
    if package in ("numpy", "numba"):
        return True
    # A user's file may shadow a module of the standard library, so ask where it came from.
    home = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
    return package in sys.stdlib_module_names and home.startswith(sys.base_prefix)


def is_built_in(scope: dict[str, Any]) -> bool:
    """Tell whether these are the globals of one of our own modules."""
    return scope.get("__name__", "").startswith(("bsp.", "homs."))


def python_function(value: Any) -> FunctionType | None:
    """Return the Python source behind a function, numba-decorated or not, unless it is a library's."""
    function = getattr(value, "py_func", value) if callable(value) else None
    return function if isinstance(function, FunctionType) and not is_library(function) else None


def names_in(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names of some code, and of the code nested in it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def captured(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


class Reach:
    """Walk from some values to all that they call or capture.

    The caller vouches for the code of `trusted` packages, so their functions go by name, and their
    globals are not followed. A kernel is given its `collections` as data, so what they hold counts only if the
    fingerprint is `of_answer`. They are the sets and dictionaries of names, and the arrays that users' code holds.
    """

    def __init__(self, *roots: Any, trusted: tuple[str, ...] = (), of_answer: bool = False) -> None:
        self._trusted, self._of_answer = trusted, of_answer
        self.collections: list[Any] = []
        self._slots: dict[int, int] = {}  # the places of those, by their ids
        self.names: set[str] = set()
        self._facts: list[Any] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id is not used again
        self._modules: dict[ModuleType, set[str]] = {}
        self._complete = True
        self._visit(roots)
        # A module may be handed from one function to another, so any name may be its attribute.
        while pending := [
            (module, name)
            for module, done in self._modules.items()
            for name in sorted((self.names & vars(module).keys()) - done)
        ]:
            for module, name in pending:
                self._modules[module].add(name)
                self._note(name)
                self._visit_held(vars(module)[name], vars(module))

    @property
    def fingerprint(self) -> str | None:
        return hashlib.sha256(repr(self._facts).encode()).hexdigest() if self._complete else None

    def _note(self, *facts: Any) -> None:
        self._facts.append(facts)

    def _visit_held(self, value: Any, scope: dict[str, Any]) -> None:
        """Visit what a function or a module holds. `Compiler._convert_held` must find the same arrays."""
        if not isinstance(value, (tuple, np.ndarray)) or self._of_answer or is_built_in(scope):
            self._visit(value)
        elif isinstance(value, tuple):
            self._note(len(value))
            self._visit(type(value))
            for item in value:
                self._visit_held(item, scope)
        elif form := form_of_array(value):
            self._visit_collection(value, form)
        else:
            self._visit(value)

    def _visit_collection(self, value: Any, form: tuple[Any, ...]) -> None:
        slot = self._slots.setdefault(id(value), len(self.collections))
        self.collections[slot : slot + 1] = [value]
        self._note("collection", slot, form)

    def _visit(self, value: Any) -> None:
        if type(value) in _SIMPLE:  # every run takes this walk, so the commonest cases come first
            self._facts.append(value)
        elif id(value) in self._seen:
            self._note("again", self._seen[id(value)][0])
        elif type(value) is tuple and _SIMPLE.issuperset(map(type, value)):
            self._note("simple", value)
        elif isinstance(value, enum.Enum):
            self._visit((type(value).__name__, value.name, value.value))
        elif isinstance(value, _PLAIN):
            self._note(type(value).__name__, value)
        elif isinstance(value, tuple | list):
            self._note(len(value))
            self._visit(type(value))
            for item in value:
                self._visit(item)
        elif isinstance(value, slice):
            self._visit((slice, value.start, value.stop, value.step))
        elif not self._of_answer and (form := form_of(value)):
            self._seen[id(value)] = len(self._seen), value
            self._visit_collection(value, form)
        elif isinstance(value, frozenset | set):
            self._visit(sorted(value, key=repr))
        elif isinstance(value, dict):
            self._visit(list(value.items()))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            self._note(value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
            self._note(value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_freevars)
            self._visit(tuple(sorted(each, key=repr) if type(each) is frozenset else each for each in value.co_consts))
        else:
            self._seen[id(value)] = len(self._seen), value
            self._visit_object(value)

    def _visit_object(self, value: Any) -> None:
        if function := python_function(value):
            self._visit_function(function)
        elif isinstance(value, ModuleType):
            self._note(value.__name__)
            if not is_library(value):
                self._modules[value] = set()
            elif value in _SETTINGS:
                self._modules[value] = vars(value).keys() - _SETTINGS[value]
        elif value is os.getenv:
            self._complete = False
        elif isinstance(value, (type, FunctionType, *_CALLABLE)) and is_library(value):
            self._note(getattr(value, "__module__", None), value.__name__)
        elif isinstance(value, type):
            self._visit_class(value)
        elif dataclasses.is_dataclass(value):
            self._visit((type(value), [(each.name, getattr(value, each.name)) for each in dataclasses.fields(value)]))
        elif isinstance(value, functools.partial):
            self._visit((value.func, value.args, [*value.keywords.items()]))
        elif isinstance(value, MethodDescriptorType):
            self._note(value)
        else:
            self._complete = False

    def _visit_function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        names = sorted(set(names_in(code)))
        self.names.update(names)
        # Generated code, and a wrapper that took our name, are not in the text that is vouched for.
        is_trusted = self._is_trusted(scope.get("__name__")) and scope.get("__file__") == code.co_filename
        reached = [] if is_trusted else [name for name in names if name in scope]
        self._note("function", getattr(function, "inline", False), reached)
        if is_trusted:
            self._note(scope["__name__"], code.co_qualname, code.co_firstlineno)
        if not is_trusted or code.co_name == "<lambda>":  # two of these may share a line
            self._visit(code)
        held = [*_structs_taken(function), *captured(function), *(scope[name] for name in reached)]
        self._note(len(held))
        for value in (function.__defaults__, (*(function.__kwdefaults__ or {}).items(),), *held):
            self._visit_held(value, scope)

    def _visit_class(self, kind: type) -> None:
        self._note(kind.__name__, getattr(kind, "_fields", ()))
        if issubclass(kind, Struct):
            self._note(len(kind.layout), kind.replaced_in_calls)
            for name, (_, field) in kind.layout.items():
                self._note(name)
                self._visit(element_type(field) or field)
        elif issubclass(kind, enum.Enum):
            self._visit(list(kind))
        elif issubclass(kind, tuple):
            methods = [] if self._is_trusted(kind.__module__) else _own_methods(kind)
            self._visit(([*getattr(kind, "_field_defaults", {}).items()], methods))
        elif not (issubclass(kind, BaseException) or kind.__module__.startswith("homs.")):
            self._complete &= self._is_trusted(kind.__module__)

    def _is_trusted(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] in self._trusted


def _own_methods(kind: type) -> list[Any]:
    """Return what the user wrote in the body of a named tuple."""
    members = (member for base in kind.__mro__[:-2] for name, member in vars(base).items() if name != "__new__")
    unwrapped = (getattr(member, "fget", getattr(member, "__func__", member)) for member in members)
    return [
        member for member in unwrapped if python_function(member) and member.__globals__["__name__"] != "collections"
    ]


def _structs_taken(function: FunctionType) -> list[type]:
    try:
        return [kind for kind in function.__annotations__.values() if _is_struct(kind)]
    except Exception:  # since Python 3.14 annotations run only now, and a user's may name what was never imported
        return []


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)
