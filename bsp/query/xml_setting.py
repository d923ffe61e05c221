"""What a query's names mean in one XML document, given the root's namespaces and the encoding."""

from collections import defaultdict

from bsp.formats.lookup import Names, look_up
from bsp.formats.xml_entities import Entities
from bsp.formats.xml_prolog import Prolog
from bsp.native.memory import Array, Struct
from bsp.native.primitives import inline
from bsp.query.walker import Walker
from homs.query.form import Kind
from homs.query.tables import Tables

COLON = ord(":")
XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"


def declarations(prolog: Prolog) -> dict[str, str]:
    """Return the root's namespace declarations, by the attribute's name."""
    return {name: uri for name, uri in prolog.root_attributes.items() if name.partition(":")[0] == "xmlns"}


class Matcher(Struct):
    """From a name as written to the steps whose tests it passes."""

    always: int
    named: Names  # whole names, and prefixes with their colon
    by_local_name: Names
    if_unprefixed: int
    has_halves: int

    def __init__(self, tables: Tables, kind: Kind, prolog: Prolog) -> None:
        bindings = {"xml": XML_NAMESPACE} | {name[6:]: uri for name, uri in declarations(prolog).items()}
        if kind == Kind.ATTRIBUTE:
            bindings.pop("", None)  # the default namespace is for elements
        masks: dict[str, int] = defaultdict(int)
        for name in {test.name for tests in tables.tests for test in tests if test.kind == kind and test.name}:
            prefix, colon, local = name.partition(":")
            uri = tables.namespaces.get(prefix) if colon else None
            written = [f"{other}:{local}".lstrip(":") for other, bound in bindings.items() if bound == uri]
            for spelling in [name] if uri is None else written:
                masks[spelling] |= tables.steps_of(kind, name)
        super().__init__(always=tables.steps_of(kind), if_unprefixed=masks.pop("", 0))
        encoded = {name.encode(prolog.encoding, "xmlcharrefreplace"): mask for name, mask in masks.items()}
        self.named = Names({name: mask for name, mask in encoded.items() if not name.startswith(b":")})
        self.by_local_name = Names({name[1:]: mask for name, mask in encoded.items() if name.startswith(b":")})
        self.has_halves = bool(self.if_unprefixed) or any(":" in (name[0], name[-1]) for name in masks)


def local_name_at(data: Array, begin: int, end: int) -> int:
    for at in range(begin, end):
        if data[at] == COLON:
            return at + 1
    return begin


@inline
def steps_named(matcher: Matcher, data: Array, begin: int, end: int) -> int:
    steps = matcher.always | look_up(matcher.named, data, begin, end)
    return steps | _by_halves(matcher, data, begin, end) if matcher.has_halves else steps


def _by_halves(matcher: Matcher, data: Array, begin: int, end: int) -> int:
    local = local_name_at(data, begin, end)
    by_prefix = look_up(matcher.named, data, begin, local) if local > begin else matcher.if_unprefixed
    return by_prefix | look_up(matcher.by_local_name, data, local, end)


class Setting(Struct):
    elements: Matcher
    attributes: Matcher
    text_steps: int  # the steps that a text node passes...
    own_text_steps: int  # ...and those among them that it can reach from its parent
    own_attribute_steps: int
    entities: Entities
    is_latin: int
    # For telling whether a deeper namespace declaration matters.
    watches_declarations: int
    root_offset: int
    declared_names: Names  # the root's, each to the number of its URI
    declared_uris: Names
    bound_names: Names  # those that give one of the query's URIs
    bound_uris: Names

    def __init__(self, tables: Tables, prolog: Prolog) -> None:
        def table(values: dict[str, int]) -> Names:
            return Names({key.encode(prolog.encoding, "xmlcharrefreplace"): value for key, value in values.items()})

        super().__init__(entities=Entities(prolog.entities, prolog.encoding), is_latin=prolog.encoding != "utf-8")
        self.elements, self.attributes = (Matcher(tables, kind, prolog) for kind in (Kind.ELEMENT, Kind.ATTRIBUTE))
        moves = ~(tables.axes["self"] | tables.axes["context"])
        of_attributes = (
            step for step, tests in enumerate(tables.tests) if any(test.kind == Kind.ATTRIBUTE for test in tests)
        )
        self.own_attribute_steps = sum(1 << step for step in of_attributes) & moves
        self.text_steps = tables.steps_of(Kind.TEXT)
        self.own_text_steps = self.text_steps & moves
        declared, bound = declarations(prolog), set(tables.namespaces.values())
        numbers = {uri: 1 + number for number, uri in enumerate(declared.values())}
        self.root_offset = prolog.root_offset
        self.watches_declarations = tables.keeps_markup or tables.rebound_path >= 0
        self.declared_names, self.declared_uris = (
            table({name: numbers[uri] for name, uri in declared.items()}),
            table(numbers),
        )
        self.bound_names = table({name: 1 for name, uri in declared.items() if uri in bound})
        self.bound_uris = table(dict.fromkeys(bound, 1))


class XmlWalker(Walker):
    setting: Setting
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    in_text_node: int
    expanded: int
