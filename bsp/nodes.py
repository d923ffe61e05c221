"""The node that a `label` function is given, compiled or interpreted."""

import dis
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from bsp.formats.characters import utf8_length
from bsp.formats.events import Events
from bsp.formats.names import Spellings
from bsp.formats.numbers import SCRATCH, read_number
from bsp.formats.reader import Reader
from bsp.formats.scanner import skip_white
from bsp.formats.xml_tags import GREATER, NOT_A_NUMBER, SLASH, find_name_end, find_value_end
from bsp.native.memory import Bytes, Struct
from bsp.native.primitives import LANES, call_python, inline, make_string

EXACT_LIMIT = 2**53
INTEGER = re.compile(rb"[-+]?\d+(?![\d.eE])")
NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
ATTRIBUTE = re.compile(rb"""\s+([^\s=/>]+)\s*=\s*("[^"]*"|'[^']*')""")
AMPERSAND = ord("&")


class Cursor(Struct):
    """One event as a node. Compiled, it has the members in `MEMBERS`. Unusual text is decoded by Python."""

    value: float
    index: int
    events: Events
    spellings: Spellings
    has_attributes: int
    digits: Bytes
    ask_python: int
    begin: int  # of the attribute's value
    end: int
    wants_number: int
    decoded: Bytes
    decoded_size: int
    decoded_number: float
    replaced_in_calls = ("decoded",)

    def __init__(self, reader: Reader) -> None:
        super().__init__(events=reader.events, spellings=reader.spellings, digits=np.empty(SCRATCH, np.uint8))
        self.reader, self.has_attributes = reader, reader.format.has_attributes
        self.ask_python = self.callback(Cursor._decode)

    def text_of(self, begin: int, end: int) -> str:
        return self.reader.format.attribute_text(self.reader, begin, end)

    def number_of(self, begin: int, end: int) -> int | float:
        if not NUMBER.fullmatch(text := self.text_of(begin, end)):
            raise self.reader.failure(NOT_A_NUMBER, begin)
        return int(text) if text.strip().lstrip("+-").isdigit() else plain_number(float(text))

    def _decode(self) -> None:
        if self.wants_number:
            self.decoded_number = float(self.number_of(self.begin, self.end))
        else:
            text = self.text_of(self.begin, self.end).encode()
            self.decoded, self.decoded_size = np.frombuffer(text + bytes(LANES), np.uint8), len(text)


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


def _find_attribute(node: Cursor, wanted: str) -> bool:
    data, at = node.events.window, node.events.name_end[node.index]
    while node.has_attributes:
        name = skip_white(data, at)
        if data[name] == GREATER or data[name] == SLASH:
            break
        name_end = find_name_end(data, name)
        quote = skip_white(data, skip_white(data, name_end) + 1)
        node.begin, node.end = quote + 1, find_value_end(data, quote)
        if make_string(data, name, name_end, node.spellings.is_latin) == wanted:
            return True
        at = node.end + 1
    return False


def _attribute(node: Cursor, name: str) -> str:
    if not _find_attribute(node, name):
        return ""
    data, at = node.events.window, node.begin
    while at < node.end:
        length = 1 if data[at] < 128 or node.spellings.is_latin else utf8_length(data, at, node.end)
        if not length or data[at] < 32 or data[at] == AMPERSAND:
            node.wants_number = 0
            call_python(node.ask_python)
            return make_string(node.decoded, 0, node.decoded_size, -1)  # a copy: the next one takes its place
        at += length
    return make_string(data, node.begin, node.end, node.spellings.is_latin)


def _number(node: Cursor, name: str) -> float:
    if not _find_attribute(node, name):
        return 0.0
    end, value = read_number(node.events.window, node.begin, 1, node.digits)
    if node.begin < end == node.end:
        return value
    node.wants_number = 1
    call_python(node.ask_python)
    return node.decoded_number


MEMBERS: dict[str, Callable[..., Any]] = {"name": _name, "attribute": _attribute, "number": _number}


def plain_number(value: float) -> int | float:
    """Return a whole number as an int, where float64 is sure of its digits."""
    return int(value) if abs(value) <= EXACT_LIMIT and value.is_integer() else value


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

    def _spans(self, name: str) -> Iterator[tuple[int, int]]:
        at, wanted = (
            int(self._events.name_end[self._index]),
            name.encode(self._cursor.reader.format.encoding, "xmlcharrefreplace"),
        )
        while self._cursor.has_attributes and (found := ATTRIBUTE.match(self._events.window.data, at)):
            if found[1] == wanted:
                yield found.start(2) + 1, found.end(2) - 1
            at = found.end()

    def attribute(self, name: str) -> str:
        return next((self._cursor.text_of(*span) for span in self._spans(name)), "")

    def number(self, name: str) -> int | float:
        return next((self._cursor.number_of(*span) for span in self._spans(name)), 0)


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
