"""Search, compare and copy bytes a vector at a time."""

from collections.abc import Callable

from bsp.native.primitives import copy32, count_ones, differences, inline, seldom, trailing_zeros
from bsp.native.structs import Array

WHITE = b" \t\r\n"


@inline
def is_white(byte: int) -> bool:
    return byte == 32 or byte == 10 or byte == 13 or byte == 9


@inline
def skip_white(data: Array, at: int) -> int:
    while data[at] <= 32 and is_white(data[at]):
        at += 1
    return at


def finder(test: Callable[[Array, int], int]) -> Callable[[Array, int], int]:
    """Make a search for the first member of a 32-lane class. The padding's zero must be one."""

    @inline
    def find(data: Array, at: int) -> int:
        while True:
            hits = test(data, at)
            if hits:
                return at + trailing_zeros(hits)
            at += 32

    return find


@inline
def append_marks(marks: Array, count: int, base: int, bits: int) -> int:
    """Write the positions of the set bits, four at a time so that the loop is predictable."""
    total = count + count_ones(bits)
    while True:
        for slot in range(4):
            marks[count + slot] = base + trailing_zeros(bits)
            bits &= bits - 1
        count += 4
        if count >= total:
            return total


@seldom
def _copy_rest(target: Array, target_at: int, source: Array, at: int, length: int) -> None:
    for done in range(32, length, 32):
        copy32(target, target_at + done, source, at + done)


@inline
def copy_bytes(target: Array, target_at: int, source: Array, at: int, length: int) -> None:
    """Copy in whole vectors, spilling up to 32 bytes past the end."""
    copy32(target, target_at, source, at)
    if length > 32:
        _copy_rest(target, target_at, source, at, length)


@inline
def same_bytes(one: Array, at: int, other: Array, other_at: int, length: int) -> bool:
    while length > 32:
        if differences(one, at, other, other_at):
            return False
        at, other_at, length = at + 32, other_at + 32, length - 32
    return trailing_zeros(differences(one, at, other, other_at)) >= length
