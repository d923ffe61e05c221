"""The node that a `label` function is given, compiled or interpreted."""

import dis
import re
from collections.abc import Callable
from itertools import pairwise
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from bsp.base.answers import EXACT_LIMIT, plain_number
from bsp.formats.events import Events
from bsp.formats.names import Spellings
from bsp.formats.reader import Reader
from bsp.formats.xml.attributes import next_attribute
from bsp.formats.xml.decoder import Decoder, decode, plain_end
from bsp.formats.xml.entities import IN_ATTRIBUTE
from bsp.formats.xml.tags import BAD_DEFAULT, NOT_A_NUMBER
from bsp.native.cache import kernels
from bsp.native.primitives import call_python, inline, make_string
from bsp.native.structs import Bytes, Struct
from bsp.text.numbers import SCRATCH, read_number
from bsp.text.vectors import skip_white

INTEGER = re.compile(rb"[-+]?\d+(?![\d.eE])")


class Cursor(Struct):
    """One event as a node. Compiled, it has the members in `MEMBERS`."""

    value: float
    index: int
    events: Events
    spellings: Spellings
    has_attributes: int
    decoder: Decoder
    digits: Bytes
    key: int  # where the name of the latest attribute lies
    key_end: int
    begin: int  # of its value
    end: int
    parsed: float
    refuse: int

    def __init__(self, reader: Reader) -> None:
        super().__init__(events=reader.events, spellings=reader.spellings, digits=np.empty(SCRATCH, np.uint8))
        self.reader, self.has_attributes = reader, reader.format.has_attributes
        self.refuse = self.callback(Cursor._refuse)
        if self.has_attributes:
            self.decoder = reader.new_decoder()

    def _refuse(self) -> None:
        raise self.reader.failure(self.decoder.error, self.decoder.error_at)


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


@inline
def _step_to_attribute(node: Cursor, at: int) -> int:
    node.key, node.key_end, node.begin, node.end = next_attribute(node.events, node.index, at)
    return node.key


def _decode_value(node: Cursor) -> int:
    node.decoder.text.size, node.decoder.origin = 0, node.events.origin
    if not decode(node.decoder, node.events.window, node.begin, node.end, IN_ATTRIBUTE):
        call_python(node.refuse)
    return 0


def _parse_value(node: Cursor) -> int:
    _decode_value(node)
    decoder, text = node.decoder, node.decoder.text
    text.items[text.size] = 0
    start = skip_white(text.items, 0)
    end, node.parsed = read_number(text.items, start, 1, node.digits)
    if end == start or skip_white(text.items, end) < text.size:
        is_default = node.begin > node.events.end[node.index]
        decoder.error = BAD_DEFAULT if is_default else NOT_A_NUMBER
        decoder.error_at = node.events.begin[node.index] if is_default else node.begin
        call_python(node.refuse)
    return 0


def _find_attribute(node: Cursor, wanted: str) -> bool:
    at = node.events.name_end[node.index]
    while node.has_attributes and _step_to_attribute(node, at):
        if make_string(node.events.window, node.key, node.key_end, node.spellings.is_latin) == wanted:
            return True
        at = node.end + 1
    return False


def _attribute(node: Cursor, name: str) -> str:
    if not _find_attribute(node, name):
        return ""
    if plain_end(node.decoder, node.events.window, node.begin, node.end, IN_ATTRIBUTE) == node.end:
        return make_string(node.events.window, node.begin, node.end, 0)
    _decode_value(node)
    return make_string(node.decoder.text.items, 0, node.decoder.text.size, -1)  # a copy: the next takes its place


def _number(node: Cursor, name: str) -> float:
    if not _find_attribute(node, name):
        return 0.0
    end, node.parsed = read_number(node.events.window, node.begin, 1, node.digits)
    if not node.begin < end == node.end:
        _parse_value(node)
    return node.parsed


def attribute_kernels() -> list[Any]:
    """The same steps, for an interpreted node."""
    return kernels(_step_to_attribute, _decode_value, _parse_value)


MEMBERS: dict[str, Callable[..., Any]] = {"name": _name, "attribute": _attribute, "number": _number}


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

    def _find(self, name: str) -> bool:
        cursor, at = self._cursor, int(self._events.name_end[self._index])
        cursor.index, wanted = self._index, name.encode(cursor.reader.format.encoding, "xmlcharrefreplace")
        while cursor.has_attributes and attribute_kernels()[0](cursor, at):
            if self._events.window.data[cursor.key : cursor.key_end] == wanted:
                return True
            at = cursor.end + 1
        return False

    def attribute(self, name: str) -> str:
        if not self._find(name):
            return ""
        attribute_kernels()[1](self._cursor)
        return self._cursor.decoder.text.slice().decode()

    def number(self, name: str) -> int | float:
        if not self._find(name):
            return 0
        attribute_kernels()[2](self._cursor)
        digits = INTEGER.match(self._cursor.decoder.text.slice().strip())
        return int(digits[0]) if digits else plain_number(self._cursor.parsed)


def may_read_value(label: Callable[..., Any]) -> bool:
    """Return False only if the function uses its node for other members alone."""
    if not isinstance(label, FunctionType) or not label.__code__.co_argcount:
        return True
    if hasattr(label, "parts"):
        return any(map(may_read_value, label.parts))
    node = label.__code__.co_varnames[0]
    for step, following in pairwise(dis.get_instructions(label)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        uses_node = step.opname != "LOAD_CONST" and (node in names or "locals" in names)
        if uses_node and not (following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in MEMBERS):
            return True
    return False
