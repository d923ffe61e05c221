"""The node that a `label` function is given."""

import dis
import re
from collections.abc import Callable
from itertools import pairwise
from types import FunctionType
from typing import Any, NamedTuple

from bsp.formats.events import Events
from bsp.native.primitives import inline

EXACT_LIMIT = 2**53
INTEGER = re.compile(rb"[-+]?\d+(?![\d.eE])")


class Node(NamedTuple):
    value: Any


@inline
def compiled_node(events: Events, index: int) -> Node:
    return Node(events.value[index])


def plain_number(value: float) -> int | float:
    """Return a whole number as an int, where float64 is sure of its digits."""
    return int(value) if abs(value) <= EXACT_LIMIT and value.is_integer() else value


def interpreted_node(events: Events, index: int) -> Node:
    value = float(events.value[index])
    if abs(value) >= EXACT_LIMIT and (digits := INTEGER.match(events.window.data, events.value_begin[index])):
        return Node(int(digits[0]))
    return Node(plain_number(value))


def may_read_value(label: Callable[..., Any]) -> bool:
    """Return False only if the function uses its node for other attributes alone."""
    if not isinstance(label, FunctionType) or not label.__code__.co_argcount:
        return True
    node = label.__code__.co_varnames[0]
    for step, following in pairwise(dis.get_instructions(label)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        uses_node = step.opname != "LOAD_CONST" and (node in names or "locals" in names)
        is_harmless = following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in ("name", "attribute")
        if uses_node and not is_harmless:
            return True
    return False
