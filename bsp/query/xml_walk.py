"""Walk a block of XML events. Attributes and text nodes are leaves, made only if a step could take them."""

from bsp.formats.events import CDATA, CLOSE, LEAF, OPEN, SECTION_END, TEXT
from bsp.formats.lookup import look_up
from bsp.formats.scanner import skip_white
from bsp.formats.xml import Xml
from bsp.formats.xml_entities import IN_ATTRIBUTE, IN_MARKUP, IN_TAG, IN_TEXT
from bsp.formats.xml_tags import COLON, GREATER, SLASH, find_name_end, find_value_end
from bsp.native.memory import Array
from bsp.native.primitives import inline, word_at
from bsp.query.closing import close_node, close_unmatched, open_node, possible_steps
from bsp.query.state import ATTRIBUTE, CHECKS, DECLARES, ELEMENT, LABEL, NAME, NEEDS, PLACE, STRING, TEXT_NODE
from bsp.query.strings import begin_string, end_string
from bsp.query.walker import begin_reading, close_past_end, end_reading, place_of, skip_node, steps_below, text_needs
from bsp.query.xml_setting import Setting, XmlWalker, declarations, local_name_at, steps_named
from bsp.query.xml_text import LITERALLY, decode
from homs.query.tables import NEEDS_MARKUP, NEEDS_NAME, NEEDS_STRING, Tables

XMLNS = int.from_bytes(b"xmlns", "little")


def _read_leaf(walker: XmlWalker, wanted: int, word: int, begin: int, end: int, mode: int) -> None:
    if wanted:
        begin_string(walker.state, walker.leaves, walker.state.label, wanted, word)
        decode(walker, walker.leaves, begin, end, mode)
        end_string(walker.state, walker.leaves, walker.state.label, wanted, word)


@inline
def _read_name(walker: XmlWalker, needs: int, begin: int, end: int) -> None:
    program = walker.state.program
    if needs & (program.name_checks | program.local_name_checks | NEEDS_NAME):
        _read_leaf(
            walker, needs & program.name_checks | NEEDS_STRING * (needs & NEEDS_NAME != 0), NAME, begin, end, LITERALLY
        )
        _read_leaf(
            walker,
            needs & program.local_name_checks,
            NAME,
            local_name_at(walker.events.window, begin, end),
            end,
            LITERALLY,
        )


@inline
def _leaf_needs(walker: XmlWalker, needs: int) -> int:
    return text_needs(walker.state, needs) | NEEDS_STRING * (needs & NEEDS_MARKUP != 0)


def _note_declaration(walker: XmlWalker, name: int, name_end: int, value: int, value_end: int) -> None:
    data, setting, state = walker.events.window, walker.setting, walker.state
    same_uri = look_up(setting.declared_uris, data, value, value_end)
    is_as_at_root = look_up(setting.declared_names, data, name, name_end) == same_uri and (
        same_uri or value == value_end
    )
    if is_as_at_root or state.labels[state.label + PLACE] == walker.chunk_base + setting.root_offset:
        return
    if state.program.keeps_markup and not state.labels[state.label + DECLARES]:
        state.labels[state.label + DECLARES] = place_of(walker, name)
    if look_up(setting.bound_names, data, name, name_end) or look_up(setting.bound_uris, data, value, value_end):
        state.labels[state.label + CHECKS] |= state.program.rebinding_checks


@inline
def _is_declaration(data: Array, name: int, name_end: int) -> bool:
    return word_at(data, name) & 0xFFFFFFFFFF == XMLNS and (name_end == name + 5 or data[name + 5] == COLON)


def _visit_attributes(walker: XmlWalker, at: int) -> None:
    """The scanner has checked the tag's syntax."""
    state, data, setting = walker.state, walker.events.window, walker.setting
    possible = possible_steps(state)
    while True:
        name = skip_white(data, at)
        if data[name] == GREATER or data[name] == SLASH:
            return
        name_end = find_name_end(data, name)
        quote = skip_white(data, skip_white(data, name_end) + 1)
        end = find_value_end(data, quote)
        at = end + 1
        if _is_declaration(data, name, name_end):
            if setting.watches_declarations:
                _note_declaration(walker, name, name_end, quote + 1, end)
            continue
        named = steps_named(setting.attributes, data, name, name_end)
        if named & possible & setting.own_attribute_steps:
            needs = open_node(state, possible, named, ATTRIBUTE, place_of(walker, name))
            _read_name(walker, needs, name, name_end)
            _read_leaf(walker, _leaf_needs(walker, needs), STRING, quote + 1, end, IN_ATTRIBUTE)
            close_node(state)


def _text(walker: XmlWalker, begin: int, end: int) -> None:
    state, setting = walker.state, walker.setting
    is_content = walker.section == 0 or walker.section == CDATA
    mode = LITERALLY if walker.section else IN_TEXT
    if walker.markup.readers:
        decode(walker, walker.markup, begin, end, LITERALLY if walker.section else IN_MARKUP)
    if is_content and walker.elements.readers:
        decode(walker, walker.elements, begin, end, mode)
    if not is_content or walker.is_past_end or not setting.own_text_steps:
        return
    if not walker.in_text_node and possible_steps(state) & setting.own_text_steps:
        needs = open_node(state, possible_steps(state), setting.text_steps, TEXT_NODE, place_of(walker, begin))
        _read_name(walker, needs, begin, begin)
        begin_string(state, walker.leaves, state.label, _leaf_needs(walker, needs), STRING)
        walker.in_text_node = walker.leaves.is_blank = 1
    if walker.in_text_node:
        decode(walker, walker.leaves, begin, end, mode)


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
    events, possible = walker.events, possible_steps(walker.state)
    name, name_end = events.name_begin[index], events.name_end[index]
    return steps_named(walker.setting.elements, events.window, name, name_end) if possible else 0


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
    if events.window[name_end] != GREATER and (
        possible_steps(state) & setting.own_attribute_steps or setting.watches_declarations
    ):
        _visit_attributes(walker, name_end)


def walk_xml(walker: XmlWalker) -> int:
    """Return 1 when, past the chunk's end, there is nothing left to read."""
    state, events = walker.state, walker.events
    index = -1
    while index + 1 < events.count:
        index += 1
        kind = events.kind[index]
        if walker.elements.readers | walker.markup.readers | walker.setting.own_text_steps:
            after = events.end[index - 1] if index else events.start
            if after < events.begin[index]:
                _text(walker, after, events.begin[index])
            if walker.in_text_node and kind != TEXT and kind != CDATA and kind != SECTION_END:
                end_text_node(walker)
        if kind == OPEN or kind == LEAF:
            if walker.is_past_end:
                walker.skipped += 1
            else:
                named = _steps_of(walker, index)
                if not named & possible_steps(state) and _is_of_no_use(walker, index):
                    index = skip_node(walker, index, 1 << OPEN, 1 << CLOSE)
                    continue
                _open_element(walker, index, named)
        elif kind > TEXT:
            walker.section = 0 if kind == SECTION_END else kind
        if walker.markup.readers:
            decode(walker, walker.markup, events.begin[index], events.end[index], LITERALLY if kind >= TEXT else IN_TAG)
        if kind == CLOSE or kind == LEAF:
            if walker.is_past_end:
                if close_past_end(walker):
                    return 1
            elif state.label:
                end_reading(walker, state.label)
                close_node(state)
            else:
                close_unmatched(state)
    return 0


def setting_for(tables: Tables, format: Xml) -> tuple[Setting, dict[str, str]]:
    return Setting(tables, format.prolog), declarations(format.prolog)


WALKER, KERNELS = XmlWalker, (walk_xml, end_text_node)
