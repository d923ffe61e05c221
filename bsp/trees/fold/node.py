"""The node that a `label` function is given, compiled or interpreted."""

import dis
import re
from collections.abc import Callable, Collection
from itertools import pairwise
from types import FunctionType
from typing import Any, NamedTuple

from bsp.base.answers import EXACT_LIMIT, plain_number
from bsp.formats.events import Events
from bsp.formats.names import Spellings
from bsp.formats.reader import Reader
from bsp.formats.xml.decoder import plain_end
from bsp.native.primitives import code_point, inline, make_string
from bsp.native.structs import Floats, Struct
from bsp.text.lists import append, append_character
from bsp.trees.fold import attributes
from bsp.trees.fold.attributes import IN_WINDOW, Attributes, find, load_text, number_found, parse_text
from bsp.trees.fold.node_table import NO_ROW, Matches

INTEGER = re.compile(rb"[-+]?\d+(?![\d.eE])")


class Cursor(Struct):
    """One event as a node. Compiled, it has the members in `MEMBERS`, and of these fields those that they read."""

    value: float
    index: int
    events: Events
    spellings: Spellings
    attributes: Attributes
    has_tips: int
    tips: Matches
    states: Floats  # of each event, for one slot after another
    has_members = True

    def __init__(self, reader: Reader) -> None:
        super().__init__(events=reader.events, spellings=reader.spellings)
        self.reader = reader


class BareNode(NamedTuple):
    value: Any


@inline
def bare_node(cursor: Cursor, events: Events, index: int) -> BareNode:
    return BareNode(events.value[index])


@inline
def full_node(cursor: Cursor, events: Events, index: int) -> Cursor:
    cursor.value, cursor.index = events.value[index], index
    return cursor


def _name(node: Cursor) -> str:
    bounds = node.spellings.bounds
    return make_string(node.spellings.text, bounds[node.index], bounds[node.index + 1], 0)


def _marked(node: Cursor) -> bool:
    return node.has_tips != 0 and node.tips.rows[node.index] != NO_ROW


def _state(node: Cursor, slot: int) -> float:
    return node.states[slot * node.events.count + node.index]


def _find_attribute(node: Cursor, name: str) -> int:
    key = node.attributes.key
    key.size = 0
    for at in range(len(name)):
        code = code_point(name, at)
        if code < 128 or node.spellings.is_latin:
            append(key, code if code < 256 else 0)
        else:
            append_character(key, code)
    return find(node.attributes, node.index)


def _attribute(node: Cursor, name: str) -> str:
    found, data = node.attributes, node.events.window
    if not _find_attribute(node, name):
        return ""
    if found.where == IN_WINDOW and plain_end(found.decoder, data, found.begin, found.end, found.mode) == found.end:
        return make_string(data, found.begin, found.end, 0)
    load_text(found)
    return make_string(found.text.items, 0, found.text.size, -1)  # a copy: the next takes its place


def _number(node: Cursor, name: str) -> float:
    return number_found(node.attributes, node.index) if _find_attribute(node, name) else 0.0


MEMBERS: dict[str, Callable[..., Any]] = {
    "name": _name,
    "attribute": _attribute,
    "number": _number,
    "marked": _marked,
    "state": _state,
}


class InterpretedNode:
    def __init__(self, cursor: Cursor, events: Events, index: int) -> None:
        self._cursor, self._events, self._index = cursor, events, index

    @property
    def value(self) -> int | float:
        events, value = self._events, float(self._events.value[self._index])
        digits = abs(value) >= EXACT_LIMIT and INTEGER.match(events.window.data, events.value_begin[self._index])
        return int(digits[0]) if digits else plain_number(value)

    @property
    def name(self) -> str:
        spellings = self._cursor.reader.spell_names()
        return spellings.text[spellings.bounds[self._index] : spellings.bounds[self._index + 1]].tobytes().decode()

    @property
    def marked(self) -> bool:
        self._cursor.index = self._index
        return bool(_marked(self._cursor))

    def state(self, slot: int) -> int:
        self._cursor.index = self._index
        return int(_state(self._cursor, slot))

    def _found(self, name: str) -> Attributes | None:
        (found := self._cursor.attributes).ask(name)
        return found if attributes.KERNELS[find](found, self._index) else None

    def attribute(self, name: str) -> str:
        if not (found := self._found(name)):
            return ""
        attributes.KERNELS[load_text](found)
        return found.text.slice().decode()

    def number(self, name: str) -> int | float:
        if not (found := self._found(name)):
            return 0
        attributes.KERNELS[parse_text](found, self._index)
        digits = INTEGER.match(found.text.slice().strip())
        return int(digits[0]) if digits else plain_number(found.parsed)


def may_read(label: Callable[..., Any], members: Collection[str] = ("value",)) -> bool:
    """Return False only if the function uses its node for other members alone."""
    if not isinstance(label, FunctionType) or not label.__code__.co_argcount:
        return True
    if hasattr(label, "parts"):
        return any(may_read(part, members) for part in label.parts)
    node, others = label.__code__.co_varnames[0], {"value", *MEMBERS}.difference(members)
    for step, following in pairwise(dis.get_instructions(label)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        uses_node = step.opname != "LOAD_CONST" and (node in names or "locals" in names)
        if uses_node and not (following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in others):
            return True
    return False
