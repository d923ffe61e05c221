"""What a query's names mean in one XML document."""

from collections import defaultdict

from bsp.formats.xml.decoder import Decoder
from bsp.formats.xml.scan import Xml
from bsp.native.primitives import inline
from bsp.native.structs import Array, Struct
from bsp.query.upward.reading.walker import Walker
from bsp.query.xml.scope import FAR_ABOVE, Binding, Scope, local_name_at, meaning_of, root_bindings, value_bound
from bsp.text.name_table import Names, look_up
from homs.query.form import Kind
from homs.query.tables import Tables


def _tests(tables: Tables, kind: Kind) -> list[tuple[int, str | None, str]]:
    """List the steps that test a name, each with its URI and local name, or else with the name as written."""
    names = {test.name for tests in tables.tests for test in tests if test.kind == kind and test.name}
    return [(tables.steps_of(kind, name), *meaning_of(name, tables.namespaces)) for name in names]


class Matcher(Struct):
    """From a name as written to the steps whose tests it passes."""

    always: int
    named: Names  # whole names, and prefixes with their colon
    by_local_name: Names  # these steps ask for a namespace too...
    any_local_name: int  # ...as do these
    takes_default: int  # the default namespace is for elements
    has_halves: int

    def __init__(self, tables: Tables, kind: Kind, encoding: str) -> None:
        written: dict[bytes, int] = defaultdict(int)
        local: dict[bytes, int] = defaultdict(int)
        for steps, uri, name in _tests(tables, kind):
            (written if uri is None else local)[name.encode(encoding, "xmlcharrefreplace")] |= steps
        super().__init__(always=tables.steps_of(kind), takes_default=kind == Kind.ELEMENT)
        self.has_halves = bool(local) or any(name.endswith(b":") for name in written)
        self.any_local_name, self.named, self.by_local_name = local.pop(b"", 0), Names(written), Names(local)


@inline
def steps_named(matcher: Matcher, scope: Scope, data: Array, begin: int, end: int) -> int:
    steps = matcher.always | look_up(matcher.named, data, begin, end)
    return steps | _by_halves(matcher, scope, data, begin, end) if matcher.has_halves else steps


def _by_halves(matcher: Matcher, scope: Scope, data: Array, begin: int, end: int) -> int:
    local = local_name_at(data, begin, end)
    if local == begin and not matcher.takes_default:
        return 0
    steps = matcher.any_local_name | look_up(matcher.by_local_name, data, local, end)
    steps &= value_bound(scope, data, begin, max(local - 1, begin)) if steps else 0
    return steps | (look_up(matcher.named, data, begin, local) if local > begin else 0)


class Setting(Struct):
    elements: Matcher
    attributes: Matcher
    text_steps: int  # the steps that a text node passes...
    own_text_steps: int  # ...and those among them that it can reach from its parent
    own_attribute_steps: int
    has_scope: int  # whether namespace declarations matter

    def __init__(self, tables: Tables, format: Xml) -> None:
        kinds, encoding = (Kind.ELEMENT, Kind.ATTRIBUTE), format.encoding
        super().__init__(text_steps=tables.steps_of(Kind.TEXT))
        self.elements, self.attributes = (Matcher(tables, kind, encoding) for kind in kinds)
        moves = ~(tables.axes["self"] | tables.axes["context"])
        of_attributes = (
            step for step, tests in enumerate(tables.tests) if any(test.kind == Kind.ATTRIBUTE for test in tests)
        )
        self.own_attribute_steps = sum(1 << step for step in of_attributes) & moves
        self.own_text_steps = self.text_steps & moves
        self._by_uri: dict[bytes, int] = defaultdict(int)
        for steps, uri, _ in (test for kind in kinds for test in _tests(tables, kind) if test[1]):
            self._by_uri[str(uri).encode(errors="surrogatepass")] |= steps
        self._format, self._uri_table = format, Names(self._by_uri)
        self.has_scope = tables.keeps_markup or bool(self._by_uri)

    def equip(self, walker: "XmlWalker", ancestors: tuple[Binding, ...] | None) -> None:
        if ancestors is None:
            ancestors = () if walker.is_first else root_bindings(self._format, -FAR_ABOVE)
        walker.setting, walker.decoder = self, self._format.new_decoder()
        walker.scope = Scope(ancestors, self._by_uri, self._uri_table)


class XmlWalker(Walker):
    setting: Setting
    scope: Scope
    decoder: Decoder
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    in_text_node: int

    def lineage(self, level: int) -> object:
        return self.scope.lineage(level) if self.setting.has_scope else None
