"""What a query's names mean in one XML document."""

import numpy as np

from bsp.formats.reader import Reader
from bsp.formats.xml.decoder import Decoder
from bsp.formats.xml.scan import Xml
from bsp.native.structs import Array, Ints, Struct
from bsp.query.upward.reading.walker import Walker
from bsp.query.xml.scope import FAR_ABOVE, Binding, Scope, meaning_of, root_bindings
from bsp.query.xml.symbols import Symbols
from homs.query.form import Kind, Test
from homs.query.upward.tables import Tables


def _matchable_tests(tables: Tables) -> list[Test]:
    """List the tests of names, except those that ask for an empty URI, which no name has."""
    every = (test for tests in tables.tests for test in tests)
    return [test for test in every if test.name and meaning_of(test.name, tables.namespaces)[0] != ""]


def _steps_by_symbol(tables: Tables, symbols: Symbols, kind: Kind) -> Array:
    named = {test.name: tables.steps_of(kind, test.name) for tests in tables.tests for test in tests if test.name}
    steps = np.full(symbols.count, tables.steps_of(kind), np.int64)
    for symbol, names in enumerate(symbols.names_passed()):
        for name in names:
            steps[symbol] |= named[name]
    return steps


class Setting(Struct):
    symbols: Symbols
    element_steps: Ints  # by symbol: the steps whose tests it passes
    attribute_steps: Ints
    text_steps: int  # the steps that a text node passes...
    own_text_steps: int  # ...and those among them that it can reach from its parent
    own_attribute_steps: int
    has_scope: int  # whether namespace declarations matter

    def __init__(self, tables: Tables, format: Xml) -> None:
        symbols = Symbols(_matchable_tests(tables), tables.namespaces, format.encoding)
        super().__init__(symbols=symbols, text_steps=tables.steps_of(Kind.TEXT))
        self.element_steps = _steps_by_symbol(tables, symbols, Kind.ELEMENT)
        self.attribute_steps = _steps_by_symbol(tables, symbols, Kind.ATTRIBUTE)
        moves = ~(tables.axes["self"] | tables.axes["context"])
        of_attributes = (
            step for step, tests in enumerate(tables.tests) if any(test.kind == Kind.ATTRIBUTE for test in tests)
        )
        self.own_attribute_steps = sum(1 << step for step in of_attributes) & moves
        self.own_text_steps = self.text_steps & moves
        self._format, self.has_scope = format, tables.keeps_markup or bool(symbols.uris)

    def equip(self, walker: "XmlWalker", reader: Reader) -> None:
        ancestors: tuple[Binding, ...] | None = reader.ancestors
        if ancestors is None:
            ancestors = () if walker.is_first else root_bindings(self._format, -FAR_ABOVE)
        walker.setting, walker.decoder = self, reader.new_decoder()
        walker.scope = Scope(ancestors, self.symbols.uris, self.symbols.uri_table)


class XmlWalker(Walker):
    setting: Setting
    scope: Scope
    decoder: Decoder
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    in_text_node: int

    def lineage(self, level: int) -> object:
        return self.scope.lineage(level) if self.setting.has_scope else None
