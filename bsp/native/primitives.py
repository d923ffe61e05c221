"""What kernels can do that Python has no word for. `lowering.py` gives each its instructions."""

from collections.abc import Callable
from typing import Any, TypeVar

from bsp.native.structs import Array

F = TypeVar("F", bound=Callable[..., Any])

#: A vector load reads this far past its position, so buffers end in as much padding.
LANES = 64
SELDOM = "__seldom"


def inline(function: F) -> F:
    """Ask the compiler to inline a small function at every call."""
    function.inline = True  # type: ignore[attr-defined]
    return function


def seldom(function: F) -> F:
    """Keep a function out of its callers' loops, whose registers it would take."""
    function.__name__ += SELDOM
    return function


def byte_class(members: bytes, lanes: int = 32) -> Callable[[Array, int], int]:
    """Return a vector test: bit i of `test(data, at)` tells whether `data[at + i]` is a member."""

    def test(data: Array, at: int) -> int:
        return sum((int(data[at + lane]) in members) << lane for lane in range(lanes))

    test.byte_class = (members, lanes)  # type: ignore[attr-defined]
    return test


def all_but(members: bytes) -> bytes:
    return bytes(set(range(256)) - set(members))


def matches(data: Array, at: int, byte: int) -> int:
    """Set bit i where `data[at + i] == byte`, for 32 lanes."""
    raise NotImplementedError


def differences(one: Array, at: int, other: Array, other_at: int) -> int:
    """Set bit i where `one[at + i] != other[other_at + i]`, for 32 lanes."""
    raise NotImplementedError


def copy32(target: Array, target_at: int, source: Array, at: int) -> None:
    """Copy 32 bytes."""
    raise NotImplementedError


def word_at(data: Array, at: int) -> int:
    """Read eight bytes as a little-endian integer."""
    raise NotImplementedError


def trailing_zeros(bits: int) -> int:
    """Count the zeros below the lowest set bit; 64 if there is none."""
    raise NotImplementedError


def leading_zeros(bits: int) -> int:
    raise NotImplementedError


def count_ones(bits: int) -> int:
    raise NotImplementedError


def shift_right(bits: int, by: int) -> int:
    """Shift in zeros, where `>>` would copy the sign."""
    raise NotImplementedError


def wrapping_add(a: int, b: int) -> int:
    """Add modulo 2**64. The compiler may assume that `+` never overflows."""
    raise NotImplementedError


def wrapping_multiply(a: int, b: int) -> int:
    raise NotImplementedError


def is_below(a: int, b: int) -> int:
    """Compare as unsigned, and return 0 or 1."""
    raise NotImplementedError


def prefix_xor(bits: int) -> int:
    """Set each bit that has an odd number of set bits at or below it."""
    raise NotImplementedError


def matches64(data: Array, at: int, byte: int) -> int:
    """Set bit i where `data[at + i] == byte`, for 64 lanes."""
    raise NotImplementedError


def multiply_high(a: int, b: int) -> int:
    """Return the upper half of the unsigned 128-bit product."""
    raise NotImplementedError


def float_from_bits(bits: int) -> float:
    raise NotImplementedError


def bits_of_float(value: float) -> int:
    raise NotImplementedError


def strtod(text: Array) -> float:
    """Call the C library's correctly rounded conversion on a NUL-terminated buffer."""
    raise NotImplementedError


def make_string(data: Array, begin: int, end: int, how: int) -> str:
    """Read valid UTF-8 if `how` is 0, or Latin-1 if it is 1. ASCII is not copied, unless `how` is -1."""
    raise NotImplementedError


def call_python(function: int) -> None:
    """Call the Python function that has this `id`. An exception in it ends the kernel, and is raised."""
    raise NotImplementedError


def code_point(text: str, index: int) -> int:
    raise NotImplementedError


def take_slots(address: int) -> None:
    """Tell the kernels that were compiled with the caller where this thread's data is listed."""
    raise NotImplementedError


# The last five also run interpreted, where a row is one Python object. Compiled, a value is a number, an
# array or nested tuples of these, a row is its float64s, and `like` gives the nesting and the shapes.


def store(rows: Array, index: int, value: Any) -> None:
    rows[index] = value


def load(rows: Array, index: int, like: Any) -> Any:
    return rows[index]


def conform(value: Any, like: Any) -> Any:
    """Give a value the one type that all values of its kind have."""
    return value


def is_huge(value: Any) -> bool:
    """Tell whether a finite part has reached 2**53, where float64 starts to skip integers."""
    return False


def given(like: Any, slot: int) -> Any:
    """Return a value with the arrays that the run was given in a slot, in place of those that stand for them."""
    return like
