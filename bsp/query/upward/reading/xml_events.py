"""Walk a block of XML events. Attributes and text nodes are leaves, made only if a step could take them."""

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT, TEXT_SECTION
from bsp.formats.xml.attributes import GREATER, next_attribute
from bsp.formats.xml.decoder import LITERALLY, decode
from bsp.formats.xml.entities import IN_ATTRIBUTE, IN_MARKUP, IN_TAG, IN_TEXT
from bsp.native.primitives import inline
from bsp.query.upward.reading.text_tests import begin_string, end_string
from bsp.query.upward.reading.walker import begin_reading, close_innermost, place_of, skip_node, steps_below, text_needs
from bsp.query.upward.reading.xml_names import Setting, XmlWalker
from bsp.query.upward.reading.xml_text import read_text
from bsp.query.upward.spool.pages import SMALL_SPACE, append
from bsp.query.upward.stacks.nodes import close_node, open_node, possible_steps
from bsp.query.upward.stacks.state import (
    ATTRIBUTE,
    ELEMENT,
    HEAD,
    HEAD_LENGTH,
    HEAD_SKIPS,
    LABEL,
    NAME,
    NEEDS,
    STRING,
    TEXT_NODE,
)
from bsp.query.xml.scope import bind_declared, is_declaration, local_name_at, spell_inherited
from bsp.query.xml.symbols import symbol_of
from homs.query.upward.tables import NEEDS_MARKUP, NEEDS_NAME, NEEDS_STRING


def _read_leaf(walker: XmlWalker, wanted: int, word: int, begin: int, end: int, mode: int) -> None:
    if wanted:
        begin_string(walker.state, walker.leaves, walker.state.label, wanted, word)
        read_text(walker, walker.leaves, begin, end, mode)
        end_string(walker.state, walker.leaves, walker.state.label, wanted, word)


@inline
def _read_name(walker: XmlWalker, needs: int, begin: int, end: int) -> None:
    checks = walker.state.checks
    if needs & (checks.of_name | checks.of_local_name | NEEDS_NAME):
        kept, local = NEEDS_STRING if needs & NEEDS_NAME else 0, local_name_at(walker.events.window, begin, end)
        _read_leaf(walker, needs & checks.of_name | kept, NAME, begin, end, LITERALLY)
        _read_leaf(walker, needs & checks.of_local_name, NAME, local, end, LITERALLY)


@inline
def _leaf_needs(walker: XmlWalker, needs: int) -> int:
    return text_needs(walker.state, needs) | NEEDS_STRING * (needs & NEEDS_MARKUP != 0)


@inline
def _level_of_child(walker: XmlWalker) -> int:
    return walker.state.label // LABEL - walker.state.closes + 1


def _keep_head(walker: XmlWalker, index: int) -> None:
    """Nested copies share their text, so each has its own start, with the declarations that it inherits."""
    state, events, text = walker.state, walker.events, walker.decoder.text
    text.size = 0
    decode(walker.decoder, events.window, events.begin[index], events.name_end[index], LITERALLY)
    skips = text.size
    spell_inherited(walker.scope, walker.decoder, _level_of_child(walker) - 1)
    if text.size > skips:
        labels, label = state.labels, state.label
        labels[label + HEAD], labels[label + HEAD_LENGTH] = state.pages.ends[SMALL_SPACE], text.size
        labels[label + HEAD_SKIPS] = skips
        append(state.pages, SMALL_SPACE, text.items, 0, text.size)


def _copy_start_tag(walker: XmlWalker, index: int) -> None:
    """A copy has no DTD, so it gets its defaults written out."""
    events, at = walker.events, walker.events.begin[index]
    name, _, _, value_end = next_attribute(events, index, events.name_end[index])
    closing = events.end[index] - 1 - (events.kind[index] == LEAF)
    while name:
        if name > closing:
            read_text(walker, walker.markup, at, closing, IN_TAG)
            read_text(walker, walker.markup, name - 1, value_end + 1, IN_TAG)
            at = closing
        name, _, _, value_end = next_attribute(events, index, value_end + 1)
    read_text(walker, walker.markup, at, events.end[index], IN_TAG)


@inline
def _copy_markup(walker: XmlWalker, index: int) -> None:
    events, kind = walker.events, walker.events.kind[index]
    if events.has_defaults and (kind == OPEN or kind == LEAF):
        _copy_start_tag(walker, index)
    elif not _is_beside_root(walker):
        read_text(walker, walker.markup, events.begin[index], events.end[index], LITERALLY if kind >= TEXT else IN_TAG)


def _visit_attributes(walker: XmlWalker, index: int) -> None:
    state, events, setting = walker.state, walker.events, walker.setting
    possible, at = possible_steps(state), events.name_end[index]
    while True:
        name, name_end, value, end = next_attribute(events, index, at)
        if not name:
            return
        symbol = symbol_of(setting.symbols, walker.scope, events.window, name, name_end, False)
        at, named = end + 1, setting.attribute_steps[symbol]
        if named & possible & setting.own_attribute_steps and not is_declaration(events.window, name, name_end):
            needs = open_node(state, possible, named, ATTRIBUTE, place_of(walker, min(name, events.end[index] - 1)))
            _read_name(walker, needs, name, name_end)
            _read_leaf(walker, _leaf_needs(walker, needs), STRING, value, end, IN_ATTRIBUTE)
            close_node(state)


@inline
def _is_beside_root(walker: XmlWalker) -> bool:
    """Only the first chunk knows, and only it reads for the document."""
    depth = walker.unfinished + walker.skipped if walker.is_past_end else walker.state.label
    return walker.is_first != 0 and depth == 0


@inline
def _open_text_node(walker: XmlWalker, begin: int) -> None:
    state = walker.state
    needs = open_node(state, possible_steps(state), walker.setting.text_steps, TEXT_NODE, place_of(walker, begin))
    _read_name(walker, needs, begin, begin)
    begin_string(state, walker.leaves, state.label, _leaf_needs(walker, needs), STRING)
    walker.in_text_node = walker.leaves.is_blank = 1


def _text(walker: XmlWalker, begin: int, end: int) -> None:
    state, setting = walker.state, walker.setting
    if _is_beside_root(walker):
        return
    is_content = walker.section == 0 or walker.section == TEXT_SECTION
    mode = LITERALLY if walker.section else IN_TEXT
    if walker.markup.readers:
        read_text(walker, walker.markup, begin, end, LITERALLY if walker.section else IN_MARKUP)
    if is_content and walker.elements.readers:
        read_text(walker, walker.elements, begin, end, mode)
    if not is_content or walker.is_past_end or not setting.own_text_steps:
        return
    if not walker.in_text_node and possible_steps(state) & setting.own_text_steps:
        _open_text_node(walker, begin)
    if walker.in_text_node:
        read_text(walker, walker.leaves, begin, end, mode)


def end_text_node(walker: XmlWalker) -> int:
    state = walker.state
    if walker.in_text_node:
        walker.in_text_node = 0
        end_string(state, walker.leaves, state.label, _leaf_needs(walker, state.labels[state.label + NEEDS]), STRING)
        if walker.leaves.is_blank:
            state.label -= LABEL
        else:
            close_node(state)
    return 0


@inline
def _steps_of(walker: XmlWalker, index: int) -> int:
    if not possible_steps(walker.state):
        return 0
    events, setting = walker.events, walker.setting
    name, name_end = events.name_begin[index], events.name_end[index]
    return setting.element_steps[symbol_of(setting.symbols, walker.scope, events.window, name, name_end, True)]


@inline
def _is_of_no_use(walker: XmlWalker, index: int) -> bool:
    """Tell whether no step can reach into an element that takes none itself."""
    events, setting, below = walker.events, walker.setting, steps_below(walker.state)
    if walker.elements.readers | walker.markup.readers | below & (setting.own_text_steps | setting.own_attribute_steps):
        return False
    return not below or events.kind[index] == LEAF or (index + 1 < events.count and events.kind[index + 1] == CLOSE)


@inline
def _open_element(walker: XmlWalker, index: int, named: int) -> None:
    state, events, setting = walker.state, walker.events, walker.setting
    name, name_end = events.name_begin[index], events.name_end[index]
    needs = open_node(state, possible_steps(state), named, ELEMENT, place_of(walker, name - 1))
    if needs:
        _read_name(walker, needs, name, name_end)
        begin_reading(walker, needs)
        if needs & NEEDS_MARKUP:
            _keep_head(walker, index)
    if possible_steps(state) & setting.own_attribute_steps and (
        events.window[name_end] != GREATER or events.has_defaults
    ):
        _visit_attributes(walker, index)


@inline
def _text_before(walker: XmlWalker, index: int) -> None:
    """Read the text that lies before an event, which may end a text node."""
    events, kind = walker.events, walker.events.kind[index]
    after = events.end[index - 1] if index else events.start
    if after < events.begin[index]:
        _text(walker, after, events.begin[index])
    if walker.in_text_node and kind != TEXT and kind != TEXT_SECTION and kind != SECTION_END:
        end_text_node(walker)


def walk_xml(walker: XmlWalker) -> int:
    """Return 1 when, past the chunk's end, there is nothing left to read."""
    state, events = walker.state, walker.events
    index = -1
    while index + 1 < events.count:
        index += 1
        kind = events.kind[index]
        if walker.elements.readers | walker.markup.readers | walker.setting.own_text_steps:
            _text_before(walker, index)
        if kind == OPEN or kind == LEAF:
            if walker.is_past_end:
                walker.skipped += 1
            else:
                if walker.setting.has_scope:
                    bind_declared(walker.scope, walker.decoder, _level_of_child(walker), walker.events, index)
                named = _steps_of(walker, index)
                if not named & possible_steps(state) and _is_of_no_use(walker, index):
                    index = skip_node(walker, index, 1 << OPEN, 1 << CLOSE)
                    continue
                _open_element(walker, index, named)
        elif kind > TEXT:
            walker.section = 0 if kind == SECTION_END else kind
        if walker.markup.readers:
            _copy_markup(walker, index)
        if (kind == CLOSE or kind == LEAF) and close_innermost(walker):
            return 1
    return 0


WALKER, SETTING, KERNELS = XmlWalker, Setting, (walk_xml, end_text_node)
