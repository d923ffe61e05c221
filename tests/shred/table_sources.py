"""Inputs as lxml and json read them, in one kind of node. Nothing here comes from Hillfold."""

import bz2
import gzip
import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from lxml import etree

NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
WHITE = " \t\r\n"
ITEM = ("item", "")


class Number(str):
    """A JSON number, as it was written."""


class Members(list):
    """A JSON object's keys and values, which may repeat."""


@dataclass(eq=False)
class Node:
    kind: str  # element, text, object, array, scalar; or gone, once a table of its own has it
    key: tuple[str, str]  # its sort (element, attribute, member or item), and its name
    value: Any = None  # a text's string, a scalar, or the element, object or array as it was parsed
    children: list["Node"] = field(default_factory=list)
    prefixes: frozenset[str] = frozenset()  # that stand for its namespace where it is written

    def holds_a_value(self):
        if self.kind == "element" and own_text(self):
            return True
        is_value = self.kind in ("text", "scalar") and self.value is not None
        return is_value or any(child.holds_a_value() for child in self.children)


def is_nil(element):
    return element.get(NIL) in ("true", "1")


def own_text(node):
    """Return None for no text. Mixed content is the element's whole string."""
    element = node.value
    if not len(element):
        return None if is_nil(element) else element.text or ""
    texts = [element.text, *(child.tail for child in element)]
    return "".join(element.itertext()) if any(text and text.strip(WHITE) for text in texts) else None


def _element(element):
    def prefixes(name):
        bound = element.nsmap | {"xml": "http://www.w3.org/XML/1998/namespace"}
        return frozenset(prefix for prefix, uri in bound.items() if name.startswith(f"{{{uri}}}"))

    attributes = [
        Node("text", ("attribute", name), text, prefixes=prefixes(name))
        for name, text in element.attrib.items()
        if not (name == NIL and is_nil(element))
    ]
    children = [*attributes, *map(_element, element)]
    return Node("element", ("element", element.tag), element, children, prefixes(element.tag))


def _value(value, key=ITEM):
    if isinstance(value, Members):
        return Node("object", key, value, [_value(each, ("member", name)) for name, each in value])
    if isinstance(value, list):
        return Node("array", key, value, [_value(each) for each in value])
    return Node("scalar", key, value)


def parse_xml(data, path=None):
    """A DTD is read only if it lies beside the file."""
    has_dtd = bool(path) and any(Path(path).with_name(name.decode()).exists() for name in _dtds(data))
    parser = etree.XMLParser(
        remove_comments=True,
        remove_pis=True,
        resolve_entities=True,
        load_dtd=has_dtd,
        attribute_defaults=has_dtd or b"<!ATTLIST" in data,
        no_network=True,
        huge_tree=True,
    )
    return etree.fromstring(data, parser, base_url=path and str(path))


def _dtds(data):
    return re.findall(rb'<!DOCTYPE \w+ SYSTEM "([\w.]+)"', data[:1000])


DECODER = json.JSONDecoder(object_pairs_hook=Members, parse_int=Number, parse_float=Number)


def plain_xml(element):
    """Return what must be equal in two copies of an element."""
    children = [(plain_xml(child), child.tail or "") for child in element]
    return element.tag, dict(element.attrib), element.text or "", children


def plain_json(value):
    """Return what must be equal in two copies of a value. Python would take true for 1."""
    if isinstance(value, Members):
        return "object", [(key, plain_json(each)) for key, each in value]
    if isinstance(value, list):
        return "array", [plain_json(each) for each in value]
    return type(value), Decimal(value) if isinstance(value, Number) else value


def documents_in(path):
    """Return the root element of a file, or its top-level values."""
    data = {".bz2": bz2.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)(path.read_bytes())
    if path.suffix not in (".json", ".jsonl", ".geojson"):
        return [_element(parse_xml(data, path))]
    text, at, found, white = data.decode("utf-8-sig"), 0, [], re.compile(f"[{WHITE}]*")
    while (at := white.match(text, at).end()) < len(text):
        value, at = DECODER.raw_decode(text, at)
        found.append(_value(value))
    return found
