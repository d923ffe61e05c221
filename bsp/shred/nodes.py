"""How a node is written on a tape: one word for its path, its form and the length of its text.

No word closes a node, since the next path says which are still open. The texts lie end to end, each followed by a NUL
that its length counts.
"""

from bsp.native.primitives import inline
from bsp.native.structs import Array

# JSON's values. WHOLE and DECIMAL are the numbers that surely fit, and NUMBER is any other.
NULL, TRUTH, WHOLE, DECIMAL, QUOTED, BRACES, BRACKETS = range(7)
ELEMENT, NUMBER, ASSIGNED = range(7, 10)  # the last is an attribute's value
# These are no nodes of their path. They are a leaf element's text, words or space beside children, and a map's key.
CONTENT, WORDS, SPACE, KEY = range(10, 14)

FORM_BITS, PATH_BITS, LENGTH_SHIFT = 0xF, 0xFFFF0, 20
LONG = 0x7FF  # in place of a length, which is then the next word


@inline
def length_at(nodes: Array, index: int) -> tuple[int, int]:
    """Return the length of a node's text, and where the next node is."""
    length = nodes[index] >> LENGTH_SHIFT
    if length == LONG:
        return nodes[index + 1], index + 2
    return length, index + 1
