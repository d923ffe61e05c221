"""The namespace bindings in scope, as a chunk walks; and whether each chunk started from the right ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bsp.formats.xml.attributes import COLON, EQUALS, QUOTE
from bsp.formats.xml.decoder import AMPERSAND, HASH, LITERALLY, SEMICOLON, SPACE, Decoder, decode
from bsp.formats.xml.entities import IN_ATTRIBUTE
from bsp.native.primitives import byte_class, inline, word_at
from bsp.native.structs import Array, Struct
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import same_bytes

XMLNS = int.from_bytes(b"xmlns", "little")
NAME_SKIP = len("xmlns:")
FAR_ABOVE = 1 << 60
# A binding. Its attribute's name is text[NAME:URI], and its URI is text[URI:END].
LEVEL, NAME, URI, END, STEPS, SLOT, HIDES, IS_REPEAT, BINDING = range(9)
NONE = -1

is_escaped = byte_class(b'&<"\t\n\r', 1)

#: A declaration's level, its attribute's name as written, and its URI. A chunk's parent has level 0.
Binding = tuple[int, bytes, bytes]


class Lineage(NamedTuple):
    """What a fold assumed of its ancestors' bindings, and those that it leaves to the next."""

    assumed: tuple[Binding, ...]
    lowest: int  # the least level of an element that it opened
    declared: tuple[Binding, ...]


class Scope(Struct):
    text: ByteList
    bindings: IntList  # a stack
    innermost: IntList  # a slot for each prefix in scope, with its binding
    steps_by_uri: Names
    lowest: int

    def __init__(self, assumed: Sequence[Binding], steps_by_uri: dict[bytes, int], table: Names) -> None:
        super().__init__(text=ByteList(), bindings=IntList(), innermost=IntList(), steps_by_uri=table, lowest=FAR_ABOVE)
        self._assumed, text = tuple(assumed), bytearray()
        rows: list[int] = []
        slots: dict[bytes, tuple[int, int]] = {}
        for level, name, uri in assumed:
            slot, hides = slots.get(name, (len(slots), NONE))
            slots[name], bounds = (slot, len(rows)), (len(text), len(text) + len(name), len(text) + len(name + uri))
            rows += (level, *bounds, steps_by_uri.get(uri, 0), slot, hides, True)
            text += name + uri
        self.text.assign(text)
        self.bindings.assign(rows)
        self.innermost.assign([at for _, at in slots.values()])

    def lineage(self, level: int) -> Lineage:
        rows = self.bindings.items[: self.bindings.size].reshape(-1, BINDING)
        own = rows[(rows[:, IS_REPEAT] == 0) & (rows[:, LEVEL] <= level), :STEPS].tolist()
        declared = [(at, self.text.slice(name, uri), self.text.slice(uri, end)) for at, name, uri, end in own]
        return Lineage(self._assumed, self.lowest, tuple(declared))


def _visible(bindings: Sequence[Binding], lowest: int) -> tuple[Binding, ...]:
    """A fold cannot tell the levels of ancestors that outlast all its elements."""
    return tuple((level if level >= lowest else -FAR_ABOVE, name, uri) for level, name, uri in bindings)


def wrong_scopes(shapes: Sequence[Any], lineages: Sequence[Lineage | None]) -> Iterator[tuple[int, Any]]:
    """Yield the number and the true bindings of each chunk that assumed others."""
    stack: list[Binding] = []
    depth = 0
    for number, (shape, lineage) in enumerate(zip(shapes, lineages, strict=True)):
        if lineage is None:
            continue
        true = tuple((level - depth, name, uri) for level, name, uri in stack)
        is_used = lineage.lowest < FAR_ABOVE
        if is_used and _visible(true, lineage.lowest) != _visible(lineage.assumed, lineage.lowest):
            yield number, true
        stack = [binding for binding in stack if binding[0] <= depth - shape.closes]
        current = {name: uri for _, name, uri in stack}
        for level, name, uri in lineage.declared:
            stack += [(depth + level, name, uri)] * (current.get(name) != uri)
            current[name] = uri
        depth += shape.opens - shape.closes


@inline
def is_declaration(data: Array, name: int, name_end: int) -> bool:
    return word_at(data, name) & 0xFFFFFFFFFF == XMLNS and (name_end == name + 5 or data[name + 5] == COLON)


@inline
def enter(scope: Scope, level: int) -> None:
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


def bind(scope: Scope, decoder: Decoder, level: int, data: Array, attribute: tuple[int, int, int, int]) -> None:
    name, name_end, value, value_end = attribute
    text, bindings, slots, begin = scope.text, scope.bindings, scope.innermost, scope.text.size
    decoder.text.size = 0
    decode(decoder, data, value, value_end, IN_ATTRIBUTE)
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
    slots.items[slot], steps = bindings.size, look_up(scope.steps_by_uri, text.items, uri, text.size)
    for word in (level, begin, uri, text.size, steps, slot, hides, int(is_repeat)):
        append(bindings, word)


def steps_bound(scope: Scope, data: Array, prefix: int, prefix_end: int) -> int:
    """Return the steps that ask for the namespace that a prefix has here."""
    slot = _slot_of(scope, data, prefix, prefix_end)
    return scope.bindings.items[scope.innermost.items[slot] + STEPS] if slot < scope.innermost.size else 0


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
