"""Expand an XML document's entities once, into a table that the decoder copies from."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Bytes, Ints, Struct
from bsp.text.causes import cause
from bsp.text.name_table import Names

ENTITY_LIMIT, TABLE_LIMIT = 1 << 20, 1 << 24  # characters in one entity, and in all
IN_TEXT, IN_ATTRIBUTE, IN_MARKUP, IN_TAG = range(4)
REFERENCE = re.compile(r"&([^&;]*);")
CHARACTER = re.compile(r"#([0-9]+|x[0-9a-fA-F]+)")
FORBIDDEN = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
TAG_ESCAPES = {**ESCAPES, '"': "&quot;", "'": "&apos;", "\n": "&#10;", "\t": "&#9;"}

TOO_LARGE = cause(f"the entity {{reference}} expands past the limit of {ENTITY_LIMIT:,} characters")
UNDEFINED = cause(
    "the entity {reference} is not defined; if a DTD declares it, put that file beside this one, "
    "or pass --lenient to keep it as written"
)
BROKEN = cause("the entity {reference} refers to itself or to one that is not defined, or is ill-formed")
STRUCTURAL = cause(
    "the entity {reference} is external or holds markup, which would change the tree; "
    "expand it first, as `xmllint --noent` does"
)


def _character(reference: str) -> str:
    return chr(int(reference[2:], 16) if reference[1] == "x" else int(reference[1:]))


def expand(declared: Mapping[str, str | None], is_strict: bool) -> dict[str, tuple[str, str] | int]:
    """Return each entity as it reads in text and in an attribute, or else the code of its error."""
    parts = {name: REFERENCE.split("<" if text is None else text) for name, text in declared.items()}
    order = TopologicalSorter({name: set(split[1::2]) & parts.keys() for name, split in parts.items()})
    expanded: dict[str, tuple[str, str] | int] = dict.fromkeys(parts, BROKEN)
    with suppress(CycleError):  # those on a cycle never become ready
        order.prepare()
    expanded |= {name: STRUCTURAL for name, split in parts.items() if "<" in "".join(split)}
    room = TABLE_LIMIT
    while ready := order.get_ready():
        for name in ready:
            pieces = [_piece(index % 2 == 1, part, expanded) for index, part in enumerate(parts[name])]
            texts = [piece for piece in pieces if isinstance(piece, tuple)]
            if is_strict and any("]]>" in part for part in parts[name]):
                expanded[name] = BROKEN
            elif len(texts) < len(pieces):
                errors = [piece for piece in pieces if isinstance(piece, int)]
                expanded[name] = STRUCTURAL if STRUCTURAL in errors else errors[0]
            elif (size := sum(len(text) for text, _ in texts)) > min(ENTITY_LIMIT, room):
                expanded[name] = TOO_LARGE
            else:
                expanded[name], room = (
                    ("".join(text for text, _ in texts), "".join(text for _, text in texts)),
                    room - size,
                )
        order.done(*ready)
    return expanded


def _piece(is_reference: bool, part: str, expanded: Mapping[str, tuple[str, str] | int]) -> tuple[str, str] | int:
    if not is_reference:
        return STRUCTURAL if "<" in part else BROKEN if "&" in part else (part, re.sub("[\t\r\n]", " ", part))
    if not part.startswith("#"):
        return expanded.get(part, BROKEN)
    try:
        letter = _character(part).encode().decode()
    except (ValueError, IndexError, OverflowError):
        return BROKEN
    return (letter, letter) if CHARACTER.fullmatch(part) and not FORBIDDEN.match(letter) else BROKEN


class Entities(Struct):
    """A name's value is 1 + its first index in `bounds`, or minus the code of its error."""

    names: Names
    text: Bytes
    bounds: Ints

    def __init__(self, declared: Mapping[str, str | None], encoding: str, is_strict: bool = False) -> None:
        values, forms = {}, list[bytes]()
        for name, entity in expand(declared, is_strict).items():
            values[name.encode(encoding, "xmlcharrefreplace")] = -entity if isinstance(entity, int) else 1 + len(forms)
            if isinstance(entity, tuple):
                escaped = entity[0].translate(str.maketrans(ESCAPES)), entity[1].translate(str.maketrans(TAG_ESCAPES))
                forms += map(str.encode, (*entity, *escaped))
        super().__init__(names=Names(values), bounds=np.cumsum([0, *map(len, forms)]))
        self.text = np.frombuffer(b"".join(forms) + bytes(LANES), np.uint8)


@cache
def html_entities() -> Entities:
    from html.entities import html5

    texts = {name[:-1]: text for name, text in html5.items() if name.endswith(";")}
    return Entities({name: text.replace("&", "&#38;").replace("<", "&#60;") for name, text in texts.items()}, "utf-8")
