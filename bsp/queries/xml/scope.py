"""The namespace bindings in scope, as a chunk walks; and whether each chunk started from the right ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bsp.formats.events import Events
from bsp.formats.xml.attributes import COLON, EQUALS, QUOTE, is_declaration, next_attribute
from bsp.formats.xml.decoder import AMPERSAND, HASH, LITERALLY, SEMICOLON, SPACE, Decoder, decode
from bsp.formats.xml.entities import IN_ATTRIBUTE
from bsp.formats.xml.scan import Xml
from bsp.native.primitives import byte_class, inline, word_at
from bsp.native.structs import Array, Struct
from bsp.queries.language.form import AS_WRITTEN
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import same_bytes

XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
XML_PREFIX, XML_URI = int.from_bytes(b"xml:", "little"), tuple(XML_NAMESPACE.encode())
ANY_URI = "\0"  # of `*:name`; XML allows it in no real one
NAME_SKIP = len("xmlns:")
FAR_ABOVE = 1 << 60
# A binding. Its attribute's name is text[NAME:URI], and its URI is text[URI:END].
LEVEL, NAME, URI, END, VALUE, SLOT, HIDES, IS_REPEAT, BINDING = range(9)
NONE = -1

is_escaped = byte_class(b'&<"\t\n\r', 1)

#: A declaration's level, its attribute's name as written, and its URI. A chunk's parent has level 0.
Binding = tuple[int, bytes, bytes]


class Lineage(NamedTuple):
    """What a fold assumed of its ancestors' bindings, and those that it leaves to the next."""

    assumed: tuple[Binding, ...]
    lowest: int  # the least level of an element that it opened
    declared: tuple[Binding, ...]

    def _visible(self, bindings: Sequence[Binding]) -> list[Binding]:
        """A fold cannot tell the levels of ancestors that outlast all its elements."""
        return [(level if level >= self.lowest else -FAR_ABOVE, name, uri) for level, name, uri in bindings]

    def is_right(self, true: Sequence[Binding]) -> bool:
        return self.lowest == FAR_ABOVE or self._visible(true) == self._visible(self.assumed)

    def after(self, true: Sequence[Binding], closes: int, opens: int) -> tuple[Binding, ...]:
        """Return the bindings of the next chunk."""
        stack = [binding for binding in true if binding[0] <= -closes]
        current = {name: uri for _, name, uri in stack}
        for level, name, uri in self.declared:
            stack += [(level, name, uri)] * (current.get(name) != uri)
            current[name] = uri
        return tuple((level + closes - opens, name, uri) for level, name, uri in stack)


def root_bindings(format: Xml, level: int) -> tuple[Binding, ...]:
    """Unless we know better, only the first root declares anything above a chunk."""
    attributes = format.prolog.declared.root_attributes.items()
    declarations = ((name, uri) for name, uri in attributes if name.partition(":")[0] == "xmlns")
    return tuple((level, name.encode(format.encoding), uri.encode()) for name, uri in declarations)


def meaning_of(name: str, namespaces: Mapping[str, str]) -> tuple[str | None, str]:
    """Return the URI and the local name that a query's name asks for, or else None and the name as written."""
    if name.startswith(AS_WRITTEN):
        return None, name.removeprefix(AS_WRITTEN)
    prefix, colon, local = name.partition(":")
    uri = ANY_URI if prefix == "*" else namespaces.get(prefix) if colon else None
    if uri == XML_NAMESPACE:  # which only one prefix may have, and which needs no declaration
        return None, f"xml:{local}"
    return uri, name if uri is None else local


class Scope(Struct):
    text: ByteList
    bindings: IntList  # a stack
    innermost: IntList  # a slot for each prefix in scope, with its binding
    values_by_uri: Names
    lowest: int

    def __init__(self, assumed: Sequence[Binding], values_by_uri: dict[bytes, int], table: Names) -> None:
        super().__init__(
            text=ByteList(), bindings=IntList(), innermost=IntList(), values_by_uri=table, lowest=FAR_ABOVE
        )
        self._assumed, text = tuple(assumed), bytearray()
        rows: list[int] = []
        slots: dict[bytes, tuple[int, int]] = {}
        for level, name, uri in assumed:
            slot, hides = slots.get(name, (len(slots), NONE))
            slots[name], bounds = (slot, len(rows)), (len(text), len(text) + len(name), len(text) + len(name + uri))
            rows += (level, *bounds, values_by_uri.get(uri, 0), slot, hides, True)
            text += name + uri
        self.text.assign(text)
        self.bindings.assign(rows)
        self.innermost.assign([at for _, at in slots.values()])

    def lineage(self, level: int) -> Lineage:
        rows = self.bindings.items[: self.bindings.size].reshape(-1, BINDING)
        own = rows[(rows[:, IS_REPEAT] == 0) & (rows[:, LEVEL] <= level), :VALUE].tolist()
        declared = [(at, self.text.slice(name, uri), self.text.slice(uri, end)) for at, name, uri, end in own]
        return Lineage(self._assumed, self.lowest, tuple(declared))


@inline
def _enter(scope: Scope, level: int) -> None:
    """Drop the bindings of elements that have closed, now that one opens at this level."""
    scope.lowest, bindings = min(scope.lowest, level), scope.bindings
    while bindings.size and bindings.items[bindings.size - BINDING + LEVEL] >= level:
        bindings.size -= BINDING
        hidden, scope.text.size = bindings.items[bindings.size + HIDES], bindings.items[bindings.size + NAME]
        scope.innermost.items[bindings.items[bindings.size + SLOT]] = hidden
        scope.innermost.size -= hidden == NONE


def _slot_of(scope: Scope, data: Array, prefix: int, prefix_end: int) -> int:
    """Return a prefix's slot, or the next free one."""
    for slot in range(scope.innermost.size):
        at = scope.innermost.items[slot]
        begin, end = scope.bindings.items[at + NAME] + NAME_SKIP, scope.bindings.items[at + URI]
        length = prefix_end - prefix
        if max(end - begin, 0) == length and same_bytes(data, prefix, scope.text.items, begin, length):
            return slot
    return scope.innermost.size


def _bind(scope: Scope, decoder: Decoder, level: int, data: Array, attribute: tuple[int, int, int, int]) -> None:
    name, name_end, quoted, quoted_end = attribute
    text, bindings, slots, begin = scope.text, scope.bindings, scope.innermost, scope.text.size
    decoder.text.size = 0
    decode(decoder, data, quoted, quoted_end, IN_ATTRIBUTE)
    append_bytes(text, data, name, name_end)
    uri, slot = text.size, _slot_of(scope, data, min(name + NAME_SKIP, name_end), name_end)
    append_bytes(text, decoder.text.items, 0, decoder.text.size)
    if slot == slots.size:
        append(slots, NONE)
    hides, is_repeat = slots.items[slot], False
    if hides != NONE and bindings.items[hides + LEVEL] >= scope.lowest:  # an assumed binding proves nothing
        hidden, length = bindings.items[hides + URI], text.size - uri
        is_repeat = bindings.items[hides + END] - hidden == length and same_bytes(
            text.items, hidden, text.items, uri, length
        )
    slots.items[slot], value = bindings.size, look_up(scope.values_by_uri, text.items, uri, text.size)
    for word in (level, begin, uri, text.size, value, slot, hides, int(is_repeat)):
        append(bindings, word)


def bind_declared(scope: Scope, decoder: Decoder, level: int, events: Events, index: int) -> None:
    """Follow a start tag. The decoder's text is overwritten."""
    _enter(scope, level)
    attribute = next_attribute(events, index, events.name_end[index])
    while attribute[0]:
        if is_declaration(events.window, attribute[0], attribute[1]):
            _bind(scope, decoder, level, events.window, attribute)
        attribute = next_attribute(events, index, attribute[3] + 1)


def local_name_at(data: Array, begin: int, end: int) -> int:
    for at in range(begin, end):
        if data[at] == COLON:
            return at + 1
    return begin


def value_bound(scope: Scope, data: Array, prefix: int, prefix_end: int) -> int:
    """Return what the job keeps for the namespace that a prefix has here."""
    slot = _slot_of(scope, data, prefix, prefix_end)
    return scope.bindings.items[scope.innermost.items[slot] + VALUE] if slot < scope.innermost.size else 0


def append_uri(scope: Scope, target: ByteList, data: Array, begin: int, end: int, is_element: bool) -> None:
    """Append the namespace of a name as it is written here. The default one is for elements."""
    local = local_name_at(data, begin, end)
    slot = _slot_of(scope, data, begin, max(local - 1, begin))
    if word_at(data, begin) & 0xFFFFFFFF == XML_PREFIX:
        for byte in XML_URI:
            append(target, byte)
    elif slot < scope.innermost.size and (is_element or local > begin):
        at = scope.innermost.items[slot]
        append_bytes(target, scope.text.items, scope.bindings.items[at + URI], scope.bindings.items[at + END])


def spell_inherited(scope: Scope, decoder: Decoder, level: int) -> None:
    """Append to the decoder's text the declarations that an element at this level needs from its ancestors."""
    text, target = scope.text.items, decoder.text
    for slot in range(scope.innermost.size):
        at = scope.innermost.items[slot]
        uri, end = scope.bindings.items[at + URI], scope.bindings.items[at + END]
        if scope.bindings.items[at + LEVEL] < level and uri < end:
            append(target, SPACE)
            decode(decoder, text, scope.bindings.items[at + NAME], uri, LITERALLY)
            append(target, EQUALS)
            append(target, QUOTE)
            for index in range(uri, end):
                if is_escaped(text, index):
                    for byte in (AMPERSAND, HASH, 48 + text[index] // 10, 48 + text[index] % 10, SEMICOLON):
                        append(target, byte)
                else:
                    append(target, text[index])
            append(target, QUOTE)
