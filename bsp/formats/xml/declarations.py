"""One parse by expat, up to the root's start tag."""

import io
import os
from typing import Any
from xml.parsers import expat

from bsp.errors import InputError
from bsp.inputs.sources import Source

PREDEFINED = {"lt": "&#60;", "gt": "&#62;", "amp": "&#38;", "apos": "&#39;", "quot": "&#34;"}
NESTING_LIMIT = 16  # of the files that make up a DTD


class _RootFound(Exception):
    pass


class Declarations:
    """What a prolog declares, or else its `fault`. With neither that nor a `root`, the text ended too soon.

    `sought` receives the paths at which the DTD's files were looked for.
    """

    def __init__(self, text: bytes, is_whole: bool, encoding: str, source: Source, sought: list[str]) -> None:
        self.entities: dict[str, str | None] = dict(PREDEFINED)  # an external one has no text
        self.defaults: dict[tuple[str, str], str] = {}  # by element and attribute
        self.typed: list[tuple[str, str]] = []  # the attributes whose values are trimmed
        self.encoding: str | None = None
        self.root: int | None = None
        self.root_attributes: dict[str, str] = {}
        self.asides: list[tuple[int, str]] = []  # the comments and instructions outside the DTD, with their places
        self.fault: tuple[str, int] | None = None  # expat's words, and their place
        self.subset: int | None = None  # where the internal subset begins, while it is open
        self._declared: set[tuple[str, str]] = set()
        self._source, self._sought = source, sought
        parser = expat.ParserCreate(encoding)
        self._parsers = [parser]
        parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE)
        parser.XmlDeclHandler = self._on_declaration
        parser.StartDoctypeDeclHandler = self._on_doctype
        parser.EndDoctypeDeclHandler = self._after_doctype
        parser.EntityDeclHandler = self._on_entity
        parser.AttlistDeclHandler = self._on_attribute
        parser.ExternalEntityRefHandler = self._on_external
        parser.CommentHandler = parser.ProcessingInstructionHandler = self._on_aside
        parser.StartElementHandler = self._on_root
        try:
            parser.Parse(text, is_whole)
        except _RootFound:
            pass
        except expat.ExpatError as error:
            self.fault = expat.ErrorString(error.code), max(parser.ErrorByteIndex, 0)
        finally:
            self._parsers.clear()

    def _on_declaration(self, _: str | None, encoding: str | None, __: int) -> None:
        if len(self._parsers) == 1:  # a DTD's files have declarations of their own
            self.encoding = encoding

    def _on_doctype(self, _: str, __: str | None, ___: str | None, has_subset: bool) -> None:
        self.subset = self._parsers[0].CurrentByteIndex + 1 if has_subset else None

    def _after_doctype(self) -> None:
        self.subset = None

    def _on_aside(self, *words: str) -> None:
        if self.subset is None and len(self._parsers) == 1:
            markup = ("<!--{}-->" if len(words) == 1 else "<?{} {}?>").format(*words)
            self.asides.append((self._parsers[0].CurrentByteIndex, markup))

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
        """Read a part of the DTD if a file of that name lies beside the document, and nothing else."""
        if context is not None or not system_id:
            return 1
        name = os.path.basename(system_id)
        path, held = os.path.join(os.path.dirname(self._source.path), name), dict(self._source.dtds).get(name)
        self._sought.append(path)
        if held is not None or os.path.isfile(path):
            if len(self._parsers) > NESTING_LIMIT:
                raise InputError(path, f"this DTD's files nest past the limit of {NESTING_LIMIT}")
            self._parsers.append(self._parsers[-1].ExternalEntityParserCreate(None))
            try:
                with open(path, "rb") if held is None else io.BytesIO(held) as file:
                    self._parsers[-1].ParseFile(file)
            except (expat.ExpatError, ValueError, LookupError) as error:
                raise InputError(path, f"this DTD cannot be read: {error}") from None
            self._parsers.pop()
        return 1

    def _on_root(self, name: str, attributes: dict[str, str]) -> None:
        self.root, self.root_attributes = self._parsers[0].CurrentByteIndex, attributes
        raise _RootFound
