"""Spell a Newick label."""

from bsp.formats.newick.labels import QUOTE
from bsp.native.primitives import byte_class, trailing_zeros
from bsp.native.structs import Array
from bsp.text.lists import ByteList, append, append_bytes

needs_quotes = byte_class(bytes(range(33)) + b"()[]{}:;,=\\'\"")


def append_label(target: ByteList, data: Array, begin: int, end: int, is_quoted: bool) -> None:
    """Quote it if asked, or if it must be."""
    for at in range(begin, end, 32):
        is_quoted |= trailing_zeros(needs_quotes(data, at)) < min(end - at, 32)
    if not is_quoted:
        append_bytes(target, data, begin, end)
        return
    append(target, QUOTE)
    for at in range(begin, end):
        append(target, data[at])
        if data[at] == QUOTE:
            append(target, QUOTE)
    append(target, QUOTE)
