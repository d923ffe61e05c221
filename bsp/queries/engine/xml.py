"""XML to a table of nodes. Attributes and text nodes are looked at only under an element that may keep one."""

from bsp.formats.events import CLOSE, COMMENT, INSTRUCTION, LEAF, OPEN, SECTION_END, TEXT_SECTION, Events
from bsp.formats.events import TEXT as MORE_TEXT
from bsp.formats.xml.attributes import next_attribute
from bsp.formats.xml.decoder import LITERALLY, Decoder, decode_piece, plain_end
from bsp.formats.xml.entities import IN_ATTRIBUTE, IN_TAG, IN_TEXT
from bsp.formats.xml.entities import IN_MARKUP as AS_MARKUP
from bsp.native.primitives import inline
from bsp.native.structs import Struct
from bsp.native.together import Together
from bsp.queries.engine.table import (
    BEGIN,
    END,
    FIRST_BYTE_SHIFT,
    HAS_ASIDES,
    HAS_ATTRIBUTES,
    HAS_TEXTS,
    HEAD_BEGIN,
    IN_LEAVES,
    IN_MARKUP,
    MARKUP_BEGIN,
    MARKUP_END,
    NAME_BEGIN,
    OF_ATTRIBUTE,
    PARENT,
    STATE,
    TROUBLE,
    URI_BEGIN,
    Table,
    add_node,
    close_if_shallow,
    close_node,
    end_node,
    mark_at,
    move_to,
    note_fault,
    set_span,
)
from bsp.queries.language.plan import KEPT, MARKUP, NAME, NUMBER, TEXT, URI
from bsp.queries.xml.scope import Scope, append_uri, bind_declared, is_declaration, spell_inherited
from bsp.queries.xml.symbols import Symbols, number_tags, symbol_of
from bsp.text.lists import append, append_bytes
from bsp.text.vectors import is_white

STRING = TEXT | NUMBER
DOCUMENT_LEVEL = 1


class XmlProjector(Struct):
    table: Table
    events: Events
    symbols: Symbols
    scope: Scope
    has_scope: int
    parent_level: int  # of the chunk's first nodes, less the closes that lie below the guessed ancestors
    text: Decoder  # one for each of the table's buffers
    leaves: Decoder
    markup: Decoder
    uris: Decoder
    readers: int  # open nodes whose string is kept
    copiers: int  # and those whose markup is
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    in_text_node: int
    in_aside: int  # whether that comment or instruction is kept


def _decode_rest(projector: XmlProjector, decoder: Decoder, at: int, end: int, mode: int) -> None:
    decoder.origin = projector.events.origin
    while at < end and not projector.table.error:
        at = decode_piece(decoder, projector.events.window, at, end, mode)
        if decoder.error:
            note_fault(projector.table, decoder.error, decoder.origin + decoder.error_at)
        elif decoder.text.size > projector.table.most:  # entities can make much of one block
            note_fault(projector.table, TROUBLE, decoder.origin + at)


@inline
def _decode(projector: XmlProjector, decoder: Decoder, begin: int, end: int, mode: int) -> None:
    at = plain_end(decoder, projector.events.window, begin, end, mode)
    append_bytes(decoder.text, projector.events.window, begin, at)
    if at < end:
        _decode_rest(projector, decoder, at, end, mode)


@inline
def _keep_leaf_text(projector: XmlProjector, node: int, word: int, begin: int, end: int, mode: int) -> None:
    first = projector.table.leaves.size
    _decode(projector, projector.leaves, begin, end, mode)
    set_span(projector.table, node, word, IN_LEAVES + first, IN_LEAVES + projector.table.leaves.size)
    append(projector.table.leaves, 0)  # a number is quicker to read with a delimiter


def _keep_uri(projector: XmlProjector, node: int, name: int, name_end: int, is_element: bool) -> None:
    leaves, first = projector.table.leaves, projector.table.leaves.size
    if name < name_end:
        append_uri(projector.scope, leaves, projector.events.window, name, name_end, is_element)
    set_span(projector.table, node, URI_BEGIN, IN_LEAVES + first, IN_LEAVES + leaves.size)


@inline
def _add_named(projector: XmlProjector, move: int, parent_level: int, at: int, name: int, name_end: int) -> int:
    node = add_node(projector.table, move, projector.events.origin + at, parent_level)
    if move & (NAME | MARKUP):
        _keep_leaf_text(projector, node, NAME_BEGIN, name, name_end if move & NAME else name, LITERALLY)
        set_span(projector.table, node, HEAD_BEGIN, 0, 0)
    if move & URI:
        _keep_uri(projector, node, name, name_end, move >> FIRST_BYTE_SHIFT != OF_ATTRIBUTE)
    return node


@inline
def _begin_reading(projector: XmlProjector, node: int, move: int) -> None:
    table = projector.table
    table.innermost = node
    if move & STRING:
        projector.readers, table.nodes.items[node + BEGIN] = projector.readers + 1, table.text.size
    if move & MARKUP:
        projector.copiers, table.nodes.items[node + MARKUP_BEGIN] = projector.copiers + 1, IN_MARKUP + table.markup.size


@inline
def _close(projector: XmlProjector, move: int) -> None:
    table, node = projector.table, projector.table.innermost
    if move & STRING:
        projector.readers, table.nodes.items[node + END] = projector.readers - 1, table.text.size
        if not projector.readers:
            append(table.text, 0)
    if move & MARKUP:
        projector.copiers, table.nodes.items[node + MARKUP_END] = projector.copiers - 1, IN_MARKUP + table.markup.size
    close_node(table)


def _keep_head(projector: XmlProjector, node: int, index: int, level: int) -> None:
    """Nested copies share their text, so each has its own start, with the declarations that it inherits."""
    table, events, first = projector.table, projector.events, projector.table.leaves.size
    _decode(projector, projector.leaves, events.begin[index], events.name_end[index], LITERALLY)
    table.nodes.items[node + MARKUP_BEGIN] += table.leaves.size - first
    spell_inherited(projector.scope, projector.leaves, level - projector.parent_level)
    set_span(table, node, HEAD_BEGIN, IN_LEAVES + first, IN_LEAVES + table.leaves.size)


def _keep_attributes(projector: XmlProjector, index: int, parent: int, level: int) -> None:
    table, events, at = projector.table, projector.events, projector.events.name_end[index]
    while True:
        name, name_end, value, end = next_attribute(events, index, at)
        if not name:
            return
        symbol = projector.symbols.count + symbol_of(
            projector.symbols, projector.scope, events.window, name, name_end, False
        )
        at, move = end + 1, move_to(table, parent, symbol)
        if move & KEPT and not is_declaration(events.window, name, name_end):
            move |= OF_ATTRIBUTE << FIRST_BYTE_SHIFT
            node = _add_named(projector, move, level, min(name, events.end[index] - 1), name, name_end)
            if move & (STRING | MARKUP):
                _keep_leaf_text(projector, node, BEGIN, value, end, IN_ATTRIBUTE)
            if move & MARKUP:
                set_span(table, node, MARKUP_BEGIN, table.nodes.items[node + BEGIN], table.nodes.items[node + END])
            end_node(table)


def _copy_markup(projector: XmlProjector, index: int) -> None:
    """A copy has no DTD, so it gets its default attributes written out."""
    events, kind, at = projector.events, projector.events.kind[index], projector.events.begin[index]
    if events.has_defaults and (kind == OPEN or kind == LEAF):
        closing = events.end[index] - 1 - (kind == LEAF)
        name, _, _, value_end = next_attribute(events, index, events.name_end[index])
        while name:
            if name > closing:
                _decode(projector, projector.markup, at, closing, IN_TAG)
                _decode(projector, projector.markup, name - 1, value_end + 1, IN_TAG)
                at = closing
            name, _, _, value_end = next_attribute(events, index, value_end + 1)
    _decode(projector, projector.markup, at, events.end[index], LITERALLY if kind >= MORE_TEXT else IN_TAG)


def end_text_node(projector: XmlProjector) -> int:
    table, node = projector.table, projector.table.innermost
    if projector.in_text_node:
        words, projector.in_text_node, projector.readers = table.nodes.items, 0, projector.readers - 1
        words[node + END] = table.text.size
        if words[node + STATE] & MARKUP:
            set_span(table, node, MARKUP_BEGIN, words[node + BEGIN], table.text.size)
        if words[node + BEGIN] < table.text.size:
            close_node(table)
        else:
            table.nodes.size, table.innermost = node, words[node + PARENT]
    return 0


def _open_aside(projector: XmlProjector, index: int, level: int) -> None:
    """The text of a comment or an instruction is no part of its ancestors' strings."""
    table, at = projector.table, projector.events.begin[index]
    move = move_to(table, table.stack[level], 2 * projector.symbols.count + 1 + (projector.section == INSTRUCTION))
    if move & KEPT:
        table.innermost, projector.in_aside = _add_named(projector, move, level, at, at, at), 1
        table.nodes.items[table.innermost + BEGIN] = table.leaves.size


def _close_aside(projector: XmlProjector) -> None:
    table, node, projector.in_aside = projector.table, projector.table.innermost, 0
    move, text, begin, end = (
        table.nodes.items[node + STATE],
        table.leaves.items,
        table.nodes.items[node + BEGIN],
        table.leaves.size,
    )
    if projector.section == INSTRUCTION:
        target = begin
        while begin < end and not is_white(text[begin]):
            begin += 1
        if move & NAME:
            set_span(table, node, NAME_BEGIN, IN_LEAVES + target, IN_LEAVES + begin)
        while begin < end and is_white(text[begin]):
            begin += 1
    set_span(table, node, BEGIN, IN_LEAVES + begin, IN_LEAVES + end)
    if move & MARKUP:
        set_span(table, node, MARKUP_BEGIN, IN_LEAVES + begin, IN_LEAVES + end)
    close_node(table)


def _enter_section(projector: XmlProjector, index: int, level: int) -> None:
    kind = projector.events.kind[index]
    if projector.in_aside:
        _close_aside(projector)
    projector.section = 0 if kind == SECTION_END else kind
    if (kind == COMMENT or kind == INSTRUCTION) and projector.table.stack[level] & HAS_ASIDES:
        _open_aside(projector, index, level)


def _read_unusual_text(projector: XmlProjector, index: int, level: int, begin: int) -> None:
    """Read the text before an event, if it is in a section, or is copied, or makes a node."""
    table, kind, end = projector.table, projector.events.kind[index], projector.events.begin[index]
    if projector.in_aside:
        _decode(projector, projector.leaves, begin, max(begin, end), LITERALLY)
    if begin < end and level > DOCUMENT_LEVEL:
        if projector.copiers:
            _decode(projector, projector.markup, begin, end, LITERALLY if projector.section else AS_MARKUP)
        if projector.section == 0 or projector.section == TEXT_SECTION:
            if table.stack[level] & HAS_TEXTS and not projector.in_text_node:
                move = move_to(table, table.stack[level], 2 * projector.symbols.count)
                _begin_reading(projector, _add_named(projector, move, level, begin, begin, begin), TEXT)
                projector.in_text_node = 1
            if projector.readers:
                _decode(projector, projector.text, begin, end, LITERALLY if projector.section else IN_TEXT)
    if kind != MORE_TEXT and kind != TEXT_SECTION and kind != SECTION_END:
        end_text_node(projector)


def project(projector: XmlProjector) -> int:
    table, events, level = projector.table, projector.events, projector.table.level
    for index in range(events.count):
        kind, parent = events.kind[index], table.stack[level]
        if parent & HAS_TEXTS | projector.copiers | projector.section:
            _read_unusual_text(projector, index, level, events.end[index - 1] if index else events.start)
        elif projector.readers and level > DOCUMENT_LEVEL:
            _decode(
                projector,
                projector.text,
                events.end[index - 1] if index else events.start,
                events.begin[index],
                IN_TEXT,
            )
        if kind == OPEN or kind == LEAF:
            level, name, name_end = level + 1, events.name_begin[index], events.name_end[index]
            if projector.has_scope:
                bind_declared(projector.scope, projector.uris, level - projector.parent_level, events, index)
            symbol = parent and symbol_of(projector.symbols, projector.scope, events.window, name, name_end, True)
            move = move_to(table, parent, symbol + mark_at(table, events.origin + name - 1))
            table.stack[level], table.places[level] = move, events.origin + name - 1
            if move & KEPT:
                _begin_reading(projector, _add_named(projector, move, level - 1, name - 1, name, name_end), move)
                if move & MARKUP:
                    _keep_head(projector, table.innermost, index, level)
            if move & HAS_ATTRIBUTES:
                _keep_attributes(projector, index, move, level)
            close_if_shallow(table, level)
        elif kind > MORE_TEXT:
            _enter_section(projector, index, level)
        if projector.copiers and level > DOCUMENT_LEVEL:
            _copy_markup(projector, index)
        if kind == CLOSE or kind == LEAF:
            if table.stack[level] & KEPT:
                _close(projector, table.stack[level])
                if table.is_past_end and table.innermost == table.outside:
                    break
            projector.parent_level += level == 0
            level = max(level - 1, 0)
    table.level = level
    return 0


def open_document(projector: XmlProjector) -> int:
    move = projector.table.stack[DOCUMENT_LEVEL]
    _begin_reading(projector, _add_named(projector, move, 0, 0, 0, 0), move)
    return 0


def close_document(projector: XmlProjector) -> int:
    _close(projector, projector.table.stack[DOCUMENT_LEVEL])
    return 0


KERNELS = Together(project, end_text_node, open_document, close_document, number_tags)
