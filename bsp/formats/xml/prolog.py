"""Everything up to the root's start tag, read by expat."""

import os
from typing import Any
from xml.parsers import expat

from bsp.errors import InputError
from bsp.inputs.sources import Opened

PROLOG_LIMIT = 1 << 28
PREDEFINED = {"lt": "&#60;", "gt": "&#62;", "amp": "&#38;", "apos": "&#39;", "quot": "&#34;"}


def beside(document: str, system_id: str) -> str:
    """Return the one place where a document's DTD is looked for."""
    return os.path.join(os.path.dirname(document), os.path.basename(system_id))


class _RootFound(Exception):
    pass


class Prolog:
    """The encoding, the entities, the rules for attributes, and the root's offset and attributes."""

    def __init__(self, opened: Opened) -> None:
        self.entities: dict[str, str | None] = dict(PREDEFINED)  # an external one has no text
        self.defaults: dict[tuple[str, str], str] = {}  # by element and attribute
        self.typed: list[tuple[str, str]] = []  # the attributes whose values are trimmed
        self._declared: set[tuple[str, str]] = set()
        self.root_attributes: dict[str, str] = {}
        self.root_offset = 0
        self._path = opened.source.path
        self._dtd: str | None = None
        self.encoding = opened.encoding
        self._parser = parser = expat.ParserCreate(self.encoding)
        parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE)
        parser.StartDoctypeDeclHandler = self._on_doctype
        parser.EntityDeclHandler = self._on_entity
        parser.AttlistDeclHandler = self._on_attribute
        parser.ExternalEntityRefHandler = self._on_external
        parser.StartElementHandler = self._on_root
        try:
            self._parse(opened)
        except _RootFound:
            del self._parser

    def _parse(self, opened: Opened) -> None:
        fed, size = 0, 1 << 12
        while size <= PROLOG_LIMIT:
            head = opened.prefix(size)
            try:
                self._parser.Parse(head[fed:], len(head) < size)
            except expat.ExpatError as error:
                at = max(self._parser.ErrorByteIndex, 0)
                found = f"found {head[at : at + 24].decode(errors='replace')!r}" if head[at:] else "found the end"
                raise InputError(self._path, f"expected XML, {found}: {expat.ErrorString(error.code)}", at) from None
            fed, size = len(head), 4 * size
        raise InputError(self._path, f"no root element within the first {PROLOG_LIMIT >> 20} MiB", 0)

    def _on_doctype(self, name: str, system_id: str | None, *_: Any) -> None:
        self._dtd = system_id

    def _on_entity(self, name: str, is_parameter: bool, text: str | None, *origin: str | None) -> None:
        is_unparsed = origin[-1] is not None
        if not (is_parameter or is_unparsed or name in PREDEFINED):
            self.entities[name] = text

    def _on_attribute(self, element: str, name: str, kind: str, default: str | None, _: int) -> None:
        if (element, name) not in self._declared:  # the first declaration binds
            self._declared.add((element, name))
            self.typed += [(element, name)] * (kind != "CDATA")
            self.defaults |= {} if default is None else {(element, name): default}

    def _on_external(self, context: str | None, base: str | None, system_id: str | None, *_: Any) -> int:
        """Read the document's DTD if a file of that name lies beside it, and nothing else."""
        if context is None and system_id and system_id == self._dtd:
            self._dtd = None
            path = beside(self._path, system_id)
            if os.path.isfile(path):
                try:
                    with open(path, "rb") as file:
                        self._parser.ExternalEntityParserCreate(None).ParseFile(file)
                except (expat.ExpatError, ValueError, LookupError) as error:
                    raise InputError(path, f"this DTD cannot be read: {error}") from None
        return 1

    def _on_root(self, name: str, attributes: dict[str, str]) -> None:
        self.root_offset, self.root_attributes = self._parser.CurrentByteIndex, attributes
        raise _RootFound
