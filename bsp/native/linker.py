"""Link object code into this process and call it."""

import ctypes
import pickle
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from bsp.native import elf
from bsp.native.levels import level
from bsp.native.structs import Struct

Kernel = Callable[..., int]
ENVIRONMENT = "_ZN08NumbaEnv"  # how numba names a function's pointer to its Python objects


class ObjectCode(NamedTuple):
    code: bytes
    entries: list[str]
    imports: list[str]
    portable: bool  # whether another process may load it
    notes: Any  # what the builder wants kept beside the code, as JSON
    binder: int | None = None  # the entry that calls `take_slots`

    @property
    def needs_numba(self) -> bool:
        """Tell whether it allocates, or calls a helper of numba's, as a user's function may."""
        imports = set(self.imports) - {"PyObject_CallNoArgs", "Py_DecRef"}
        return not all(hasattr(ctypes.pythonapi, name) and not name.startswith("Py") for name in imports)


class _Raised(ctypes.Structure):
    """numba's record of an exception."""

    _fields_ = (
        ("pickled", ctypes.c_void_p),
        ("size", ctypes.c_int32),
        ("arguments", ctypes.c_void_p),
        ("unwrap", ctypes.c_void_p),
        ("has_arguments", ctypes.c_int32),
    )

    def exception(self) -> BaseException:
        pickled = ctypes.string_at(self.pickled, self.size)
        kind, arguments, _ = pickle.loads(pickled)
        if self.has_arguments:
            from numba.core.serialize import runtime_build_excinfo_struct

            unwrap = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(self.unwrap)
            kind, arguments, _ = runtime_build_excinfo_struct(pickled, unwrap(self.arguments))
        return kind(*(arguments or ()))


class _Outcome(ctypes.Structure):
    _fields_ = (("result", ctypes.c_int64), ("raised", ctypes.POINTER(_Raised)))


def processor() -> tuple[str, str, str]:
    """Return the triple, name and features to compile for. It imports LLVM, so ask only while compiling."""
    import llvmlite.binding as llvm

    return llvm.get_process_triple(), *level()


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = processor()
    target = llvm.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, 3, relocation, "jitdefault", jit=True)


def _start_numba_runtime() -> None:
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    rtsys.initialize(cpu_target.target_context)


@cache
def _empty_environment() -> Any:
    from numba.core.environment import Environment

    return Environment({})


def _place_with_llvm(compiled: ObjectCode) -> list[int]:
    import llvmlite.binding as llvm

    if compiled.needs_numba:
        _start_numba_runtime()
    machine = target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
    engine.finalize_object()
    for name in compiled.imports:
        if name.startswith(ENVIRONMENT):
            ctypes.c_void_p.from_address(engine.get_global_value_address(name)).value = id(_empty_environment())
    addresses = [engine.get_function_address(name) for name in compiled.entries]
    engine.detach()  # kernels live as long as the process
    return addresses


def link(compiled: ObjectCode) -> list[Kernel]:
    """Return a callable for each entry point. It takes ints and structs, and returns an int."""
    addresses = None if compiled.needs_numba else elf.place(compiled.code, compiled.entries)
    kernels = list(map(_callable, addresses or _place_with_llvm(compiled)))
    return kernels if compiled.binder is None else _with_slots_by_thread(kernels, kernels[compiled.binder])


def _with_slots_by_thread(kernels: list[Kernel], bind: Kernel) -> list[Kernel]:
    """The code has one variable for its slots, and another thread's job may set it between two calls of ours."""
    mine, lock = threading.local(), threading.Lock()

    def remember(slots: int) -> int:
        mine.slots = slots
        return 0

    def run(kernel: Kernel, *arguments: int | Struct) -> int:
        with lock:
            bind(mine.slots)
            return kernel(*arguments)

    return [remember if kernel is bind else partial(run, kernel) for kernel in kernels]


def _callable(address: int) -> Kernel:
    @cache
    def taking(count: int) -> Any:
        """Such a function holds the GIL, and raises what `call_python` met."""
        return ctypes.PYFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * (2 + count))(address)

    def call(*arguments: int | Struct) -> int:
        outcome = _Outcome()
        at = ctypes.addressof(outcome)
        if taking(len(arguments))(at, at + 8, *[getattr(item, "address", item) for item in arguments]):
            raise outcome.raised.contents.exception() if outcome.raised else RuntimeError("a compiled function failed")
        return outcome.result

    return call
