"""Set up XML's projector for each chunk, and tell what it leaves open."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from bsp.formats.events import COMMENT, INSTRUCTION, SECTION_END, Events
from bsp.formats.format import Format
from bsp.formats.reader import Reader
from bsp.formats.scanner import Scanner
from bsp.formats.tags import Tags
from bsp.formats.xml.scan import Xml
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.queries.engine.projection import Ancestors, Projection
from bsp.queries.engine.table import HAS_ASIDES, HAS_ATTRIBUTES, HAS_TEXTS, Guide, Table
from bsp.queries.engine.xml import KERNELS, STRING, XmlProjector, close_document, end_text_node, open_document, project
from bsp.queries.language.automaton import Automaton
from bsp.queries.language.form import Kind, Test
from bsp.queries.language.plan import MARKUP, URI, Plan
from bsp.queries.xml.scope import Binding, Scope, root_bindings
from bsp.queries.xml.symbols import Numbering, Symbols, number_tags


class XmlProjection(Projection):
    KERNELS, TEXT_NEEDS = KERNELS, STRING | MARKUP

    def __init__(self, plan: Plan, namespaces: Mapping[str, str], encoding: str) -> None:
        self._symbols = Symbols({test for site in plan.sites for test in site.tests}, namespaces, encoding)
        count = self._symbols.count
        symbols = [
            {Test(kind), *(Test(kind, name) for name in names)}
            for kind, names in product((Kind.ELEMENT, Kind.ATTRIBUTE), self._symbols.names_passed())
        ]
        symbols += [{Test(kind)} for kind in (Kind.TEXT, Kind.COMMENT, Kind.INSTRUCTION)]
        automaton, text = Automaton(plan, symbols, {Test(Kind.DOCUMENT)}), 2 * count
        flags = {
            HAS_ATTRIBUTES: range(count, text),
            HAS_TEXTS: range(text, text + 1),
            HAS_ASIDES: range(text + 1, text + 3),
        }
        self.guide = Guide(automaton, flags, self.TEXT_NEEDS)
        self.reads_asides = any(move & HAS_ASIDES for move in self.guide.by_state)
        self._has_scope = bool(self._symbols.uris) or any(needs & (MARKUP | URI) for needs in automaton.needs)
        self.scanner_suffices = not self._has_scope
        self._no_scope = Scope((), {}, self._symbols.uri_table)

    @property
    def is_reading(self) -> bool:
        return bool(self._projector.readers or self._projector.copiers or self._projector.in_aside)

    def _symbols_of(self, tags: Tags, count: int, bindings: Sequence[Binding]) -> Array:
        """The last tag has level 0. Each run of tags that declares nothing has one scope."""
        numbering = Numbering(symbols=self._symbols, tags=tags, numbers=np.empty(count, np.int32))
        starts = sorted({0, *(max(level + count - 1, 0) for level, _, _ in bindings if self._symbols.uris)})
        for start, stop in zip(starts, [*starts[1:], count], strict=True):
            in_scope = [binding for binding in bindings if binding[0] + count - 1 <= start]
            numbering.scope = (
                Scope(in_scope, self._symbols.uris, self._symbols.uri_table) if in_scope else self._no_scope
            )
            self.KERNELS[number_tags](numbering, start, stop)
        return numbering.numbers

    def guessed(self, names: Sequence[bytes], format: Format) -> tuple[Array, Any]:
        assert isinstance(format, Xml)
        bindings = root_bindings(format, 1 - len(names)) if names and self._has_scope else ()
        tags = Tags(
            text=np.frombuffer(b"".join(names) + bytes(LANES), np.uint8), bounds=np.cumsum([0, *map(len, names)])
        )
        return self._symbols_of(tags, len(names), bindings), bindings

    def begin(self, table: Table, reader: Reader, ancestors: Ancestors) -> None:
        self._projector = projector = XmlProjector(table=table, symbols=self._symbols, events=reader.events)
        projector.has_scope, projector.parent_level = self._has_scope, table.level
        projector.text, projector.leaves = reader.new_decoder(table.text), reader.new_decoder(table.leaves)
        projector.scope, projector.markup, projector.uris = self._no_scope, projector.text, projector.text
        if self._has_scope:
            projector.scope = Scope(ancestors.bindings, self._symbols.uris, self._symbols.uri_table)
            projector.markup, projector.uris = reader.new_decoder(table.markup), reader.new_decoder()

    def open_document(self) -> None:
        self.KERNELS[open_document](self._projector)

    def follow(self, reader: Reader) -> None:
        self._projector.events, reader.scan = reader.events, partial(self._scan, reader.scan, reader.asides)

    def _project_aside(self, offset: int, markup: bytes) -> None:
        """Make the events of a comment or an instruction that lies in a prolog, where no scanner looks."""
        projector, scanned = self._projector, self._projector.events
        kind, opening, closing = (COMMENT, 4, 3) if markup.startswith(b"<!") else (INSTRUCTION, 2, 2)
        projector.events = events = Events(
            window=np.frombuffer(markup + bytes(LANES), np.uint8), origin=offset, count=2
        )
        events.resize(2, has_values=True)
        events.kind[:], events.begin[:], events.end[:] = (
            (kind, SECTION_END),
            (0, len(markup) - closing),
            (opening, len(markup)),
        )
        self.KERNELS[project](projector)
        projector.events = scanned

    def _scan(self, scan: Callable[[Scanner], int], asides: list[tuple[int, bytes]], scanner: Scanner) -> int:
        while asides:
            self._project_aside(*asides.pop(0))
        status, table = scan(scanner), self._projector.table
        table.make_room_for_levels(scanner.events.count + 1)
        self.KERNELS[project](self._projector)
        return status

    def end_chunk(self) -> None:
        self.KERNELS[end_text_node](self._projector)

    def close_document(self) -> None:
        if self._projector.table.innermost == 0:
            self.KERNELS[close_document](self._projector)

    def opened(self, reader: Reader) -> Array:
        scanner, lineage = reader.scanner, self.lineage(reader)
        bindings = lineage.after(lineage.assumed, scanner.closes, scanner.opens) if lineage else ()
        return self._symbols_of(scanner.open_tags, scanner.opens, bindings)

    def lineage(self, reader: Reader) -> Any:
        return self._projector.scope.lineage(reader.scanner.opens - reader.scanner.closes) if self._has_scope else None

    def give_up(self) -> None:
        self._projector.readers = self._projector.copiers = self._projector.in_text_node = self._projector.in_aside = 0
