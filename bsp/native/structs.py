"""Records that Python and compiled code share, passed to a kernel as one pointer."""

import ctypes
import inspect
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

# A kernel sees these as flat buffers: `buffer[i]` and `len(buffer)`, with no slices and no
# negative indices. Every integer loads as int64, which keeps numba's unsigned rules out.
Bytes: TypeAlias = Annotated[Array, np.uint8]
Int32s: TypeAlias = Annotated[Array, np.int32]
Ints: TypeAlias = Annotated[Array, np.int64]
Floats: TypeAlias = Annotated[Array, np.float64]


def element_type(annotation: Any) -> Any:
    """Return the dtype of a buffer annotation, or None for any other annotation."""
    return getattr(annotation, "__metadata__", (None,))[0]


def _scalar(slot: int, view: str) -> property:
    def write(self: "Struct", value: float) -> None:
        getattr(self, view)[slot] = value

    return property(lambda self: getattr(self, view)[slot], write)


def _address(array: Array) -> int:
    """In NumPy's ABI the pointer follows the object's header. `array.ctypes.data` takes several times as long."""
    return ctypes.c_int64.from_address(id(array) + object.__basicsize__).value


def _reference(slot: int, element: Any) -> property:
    dtype = None if element is None else np.dtype(element)

    def write(self: "Struct", value: Any) -> None:
        self._held[slot] = value
        if dtype is None:
            self._ints[slot] = value.address
        elif isinstance(value, np.ndarray) and value.dtype == dtype and value.flags.c_contiguous:
            self._ints[slot], self._ints[slot + 1] = _address(value), value.size
        elif value.dtype != object:  # object arrays reach interpreted kernels only
            raise TypeError(f"expected a contiguous {dtype} array, not {value.dtype}")

    return property(lambda self: self._held[slot], write)


class Struct:
    """A mutable record whose annotated fields are ints, floats, buffers or other structs.

    Kernels may assign ints and floats. Only Python may replace a buffer or a struct.
    """

    layout: ClassVar[dict[str, tuple[int, Any]]] = {}
    slots: ClassVar[int] = 0
    has_members: ClassVar[bool] = False  # that the compiler adds
    _words: ClassVar[Any]
    replaced_in_calls: ClassVar[tuple[str, ...]] = ()  # by Python, while a kernel waits in `call_python`

    def __init_subclass__(cls) -> None:
        cls.layout = dict(cls.layout)
        for name, kind in inspect.get_annotations(cls).items():
            cls.layout[name] = (cls.slots, kind)
            if kind in (int, float):
                setattr(cls, name, _scalar(cls.slots, "_ints" if kind is int else "_floats"))
            else:
                setattr(cls, name, _reference(cls.slots, element_type(kind)))
            cls.slots += 2 if element_type(kind) else 1
        cls._words = ctypes.c_int64 * cls.slots

    def __init__(self, **fields: Any) -> None:
        self._ints = self._words()
        self._held: dict[int, Any] = {}
        self.address = ctypes.addressof(self._ints)
        for name, value in fields.items():
            setattr(self, name, value)

    @cached_property
    def _floats(self) -> Any:
        return (ctypes.c_double * self.slots).from_buffer(self._ints)

    def callback(self, method: Callable[[Any], None]) -> int:
        """Return what `call_python` needs to call this struct's one method.

        A bound method would make a cycle, and keep our buffers until the collector next runs.
        """
        self._callback = partial(method, weakref.proxy(self))
        return id(self._callback)

    def reserve(self, name: str, used: int, more: int) -> None:
        """Make room in a buffer for `more` items after the first `used`."""
        old = getattr(self, name)
        if used + more > len(old):
            # Pages that are never touched cost nothing, so grow in large steps and copy seldom.
            new = np.empty(max(used + more, (2 if old.dtype == object else 4) * used), old.dtype)
            new[:used] = old[:used]
            setattr(self, name, new)


def trimmed(buffer: Array, used: int) -> Array:
    """Return the first `used` items, without keeping a much larger buffer alive."""
    return buffer[:used].copy() if used < 1 << 20 else buffer[:used]
