"""A table's columns and their types, whether they were inferred or read from a schema file."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from bsp.outputs.casts import EVERY, item_of
from bsp.shred.outline import Key
from bsp.shred.paths import ATTRIBUTE

# Two more sorts of key: what a node has besides its children, and a column that a query computes.
OWN, COMPUTED = -1, -2
OWN_TEXT, ITSELF, OWN_NAME = Key(OWN, "text()"), Key(OWN, "."), Key(OWN, "name()")
OWN_DOCUMENT, OWN_FILE = Key(OWN, "document()"), Key(OWN, "file-name()")
TEXT, NAME, KEY, DOCUMENT, FILE = "#text", "#name", "#key", "#document", "#file"


class Member(NamedTuple):
    name: str
    key: Key
    type: "Type"


@dataclass(frozen=True, slots=True)
class Type:
    """Its name is `struct`, `list`, `map`, `json`, `xml`, `excluded`, or a scalar's."""

    name: str
    members: tuple[Member, ...] = ()
    item: "Type | None" = None
    repeats: bool = False  # a list of the nodes of one name, and not of an array's items
    converts: bool = False  # a scalar that takes a node's whole text, however that is spelled

    @property
    def kept(self) -> list[Member]:
        return [member for member in self.members if member.type != EXCLUDED]

    @property
    def width(self) -> int:
        inner = self.item.width + (self.name == "map") if self.item else 0
        return 1 + inner + sum(member.type.width for member in self.kept)


STRING, INTEGER, JSON, EXCLUDED = Type("large_string"), Type("int64"), Type("json"), Type("excluded")


def address_of(name: str, within: str | None) -> str:
    return name if within is None else f"{within}.{name}"


def spelled_key(key: Key, is_xml: bool) -> str:
    """Spell the step from a node to its member, as a schema file does."""
    if key.sort < 0:
        return "@" if key == ITSELF and not is_xml else key.name
    if is_xml:
        return "@" * (key.sort == ATTRIBUTE) + f"{{{key.uri}}}" * bool(key.uri) + key.name
    return (
        f"@.{key.name}" if re.fullmatch(r"[^\W\d]\w*", key.name) else f"@[{json.dumps(key.name, ensure_ascii=False)}]"
    )


def parts_of(type: Type, address: str | None = None) -> Iterator[tuple[str, Type]]:
    """Yield all that a type holds, each with its address. An item has the address of its list or map."""
    inner = [(address_of(member.name, address), member.type) for member in type.members]
    for each in inner + ([(address or "", type.item)] if type.item else []):
        yield each
        yield from parts_of(each[1], each[0])


class Retyping:
    """Apply `--type` and `--exclude` to a table's type."""

    def __init__(self, types: Mapping[str, str], excluded: Collection[str], is_xml: bool) -> None:
        self.types, self._excluded, self._is_xml = types, excluded, is_xml

    def _scalar(self, type: Type, name: str | None) -> Type:
        if name is not None:
            return Type(name, converts=True)
        if EVERY not in self.types or type.name in ("json", "xml") or type.converts:
            return type
        return STRING if self.types[EVERY] in ("string", "large_string") else Type(self.types[EVERY], converts=True)

    def _member(self, member: Member, within: str | None, text_type: str | None) -> Member:
        address = address_of(member.name, within)
        if address in self._excluded or member.type == EXCLUDED:
            return member._replace(type=EXCLUDED)
        if member.key in (OWN_NAME, OWN_DOCUMENT, OWN_FILE) or member.key.sort == COMPUTED:
            return member
        name = self.types.get(address, text_type if member.key == OWN_TEXT else None)
        name = name if member.type.members else self.types.get(address_of(TEXT, address), name)
        return member._replace(type=self.applied(member.type, address, name))

    def applied(self, type: Type, address: str | None = None, name: str | None = None) -> Type:
        """`name` is the type that is given for this place."""
        item = item_of(name or "")
        if name == "json":
            return replace(type, item=JSON) if type.repeats and not self._is_xml else JSON
        if type.item:
            is_named = item and type.name == "list"
            inner = self.applied(type.item, address, item if is_named else name)
            return EXCLUDED if inner == EXCLUDED else replace(type, item=inner)
        if item:
            return Type("list", item=self.applied(type, address, item), repeats=self._is_xml)
        name = None if name == "struct" else name
        if not type.members or (name and all(member.key.sort != ATTRIBUTE for member in type.members)):
            return self._scalar(type, name) if type.name != "struct" or name else type
        has_text = not name or any(member.key == OWN_TEXT for member in type.members)
        members = (*type.members, *[Member(TEXT, OWN_TEXT, STRING)] * (not has_text))
        type = replace(type, members=tuple(self._member(member, address, name) for member in members))
        return type if type.kept or address is None else EXCLUDED
