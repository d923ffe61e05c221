"""What a DTD asks of the scanner: default attributes, typed attributes, and entities that would change the tree."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np

from bsp.formats.xml.attributes import attribute_at, find_name_end, is_written
from bsp.formats.xml.declarations import Declarations
from bsp.formats.xml.decoder import AMPERSAND, HASH, SEMICOLON, SPACE, character_at
from bsp.formats.xml.entities import IN_ATTRIBUTE, STRUCTURAL, TAG_ESCAPES, Entities
from bsp.native.primitives import LANES, matches, trailing_zeros
from bsp.native.structs import Array, Bytes, Struct
from bsp.text.causes import cause
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import is_white

LOOSE_ENTITY = cause(
    "the entity {reference} is empty or has spare white space, in an attribute whose type trims that; "
    "expand it first, as `xmllint --noent` does"
)


class Dtd(Struct):
    """Lists of attributes are spelled as in a tag, and elements' names lead to 1 + where theirs begin."""

    has_attribute_rules: int
    defaults: Names
    appendix: Bytes  # the defaults; a window ends in these, so that they are read as written attributes are
    typed: Names
    typed_text: Bytes
    entities: Entities
    has_structural_entities: int


def dtd_of(declared: Declarations, encoding: str, is_strict: bool) -> Dtd:
    rules = declared.entities.items(), declared.defaults.items(), declared.typed
    return _built(*map(tuple, rules), encoding, is_strict)


@lru_cache(1)  # many small files mostly declare the same
def _built(entities: Any, defaults: Any, typed: Any, encoding: str, is_strict: bool) -> Dtd:
    dtd = Dtd(entities=Entities(dict(entities), encoding, is_strict), has_attribute_rules=bool(defaults or typed))
    dtd.has_structural_entities = bool((dtd.entities.names.values == -STRUCTURAL).any())
    dtd.defaults, dtd.appendix = _spelled(dict(defaults), encoding)
    dtd.typed, dtd.typed_text = _spelled(dict.fromkeys(typed, ""), encoding)
    return dtd


def _spelled(values: dict[tuple[str, str], str], encoding: str) -> tuple[Names, Array]:
    lists: dict[str, str] = defaultdict(str)
    for (element, name), value in values.items():
        lists[element] += f' {name}="{value.translate(str.maketrans(TAG_ESCAPES))}"'
    starts, text = {}, bytearray()
    for element, attributes in lists.items():
        starts[element.encode(encoding, "xmlcharrefreplace")] = 1 + len(text)
        text += f"{attributes}>".encode(encoding, "xmlcharrefreplace")
    return Names(starts), np.frombuffer(text + bytes(LANES), np.uint8)


def find_structural_entity(dtd: Dtd, data: Array, begin: int, end: int) -> int:
    """Return the place of a reference to an entity that is external or holds markup, or -1."""
    for base in range(begin, end, 32):
        hits = matches(data, base, AMPERSAND)
        while hits:
            at = base + trailing_zeros(hits)
            hits &= hits - 1
            name_end = find_name_end(data, at + 1)
            is_whole = name_end < end and data[name_end] == SEMICOLON
            if is_whole and look_up(dtd.entities.names, data, at + 1, name_end) == -STRUCTURAL:
                return at
    return -1


def _is_loose(entities: Entities, data: Array, reference: int) -> bool:
    entity = look_up(entities.names, data, reference + 1, find_name_end(data, reference + 1))
    if entity <= 0:
        return False
    after_space = True
    for at in range(entities.bounds[entity - 1 + IN_ATTRIBUTE], entities.bounds[entity + IN_ATTRIBUTE]):
        if after_space and entities.text[at] == SPACE:
            return True
        after_space = entities.text[at] == SPACE
    return after_space


def _trim(dtd: Dtd, data: Array, begin: int, end: int) -> int:
    """Collapse a value's spaces in place, and move its quote up. Return the place of a fault, or -1."""
    for at in range(begin, end):
        if data[at] == AMPERSAND and _is_loose(dtd.entities, data, at):
            return at
    at = size = begin
    while at < end:
        is_space, after = is_white(data[at]), at + 1
        if data[at] == AMPERSAND and data[at + 1] == HASH and character_at(data, at, end)[0] == SPACE:
            is_space, after = True, character_at(data, at, end)[1]
        if not is_space or (size > begin and data[size - 1] != SPACE):
            data[size], size = SPACE if is_space else data[at], size + 1
        at = after
    size -= size > begin and data[size - 1] == SPACE
    data[size] = data[begin - 1]
    for at in range(size + 1, end + 1):
        data[at] = SPACE
    return -1


def trim_typed_attributes(dtd: Dtd, data: Array, element: int, at: int) -> int:
    """Trim the values of a checked tag whose name is `data[element:at]`. Return the place of a fault, or -1."""
    typed = look_up(dtd.typed, data, element, at)
    while typed:
        name, name_end, value, value_end = attribute_at(data, at)
        if not name:
            break
        if is_written(dtd.typed_text, typed - 1, data, name, name_end):
            fault = _trim(dtd, data, value, value_end)
            if fault >= 0:
                return fault
        at = value_end + 1
    return -1


def defaults_of(dtd: Dtd, data: Array, element: int, element_end: int) -> int:
    """Return where in the window an element's defaults lie, or 0."""
    start = look_up(dtd.defaults, data, element, element_end)
    return len(data) - len(dtd.appendix) + start - 1 if start else 0
