"""Copy some nodes of a document whole, inside their ancestors, and leave out the rest; or copy all but them."""

from collections.abc import Iterator

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT, TEXT_SECTION, Events, Wants
from bsp.formats.json.escapes import append_mended, first_bad_escape, first_flaw, flaw_at
from bsp.formats.reader import FAR, Boundary, Reader, error_in_text
from bsp.formats.registry import format_class
from bsp.formats.xml.attributes import next_attribute
from bsp.formats.xml.decoder import LITERALLY, Decoder, decode
from bsp.formats.xml.entities import IN_MARKUP, IN_TAG
from bsp.inputs.sources import Source, open_source
from bsp.native.primitives import inline
from bsp.native.structs import Array, Ints, Struct
from bsp.native.together import Together
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.vectors import skip_white

COMMA, COLON, NEWLINE = b",:\n"
DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'
MANY_ROOTS = "the input has several roots, and so has the pruned copy; most XML tools read only one"
EMPTY = {ord("{"): b"{}\n", ord("["): b"[]\n"}


class Pruner(Struct):
    events: Events
    places: Ints  # of the selected nodes, and then one past every input
    next: int
    output: ByteList
    decoder: Decoder  # whose text is the output
    starts: ByteList  # how each open node starts, as it was written
    bounds: IntList  # where each start lies among those...
    offsets: IntList  # ...and in the input
    written: int  # open nodes whose starts are out
    selected: int  # the level of the node that is being copied, or omitted, or 0
    section: int
    copied: int  # how far JSON's text has been
    needs_comma: int
    tops: int  # top-level nodes, and the first byte of the latest
    top_byte: int
    error: int
    error_at: int


def _fail(pruner: Pruner, error: int, at: int) -> None:
    if not pruner.error:
        pruner.error, pruner.error_at = error, at


@inline
def _push(pruner: Pruner, begin: int, end: int) -> None:
    append(pruner.bounds, pruner.starts.size)
    append(pruner.offsets, pruner.events.origin + begin)
    append_bytes(pruner.starts, pruner.events.window, begin, end)


@inline
def _pop(pruner: Pruner, end: int) -> None:
    level = pruner.bounds.size = pruner.offsets.size = pruner.bounds.size - 1
    pruner.starts.size, pruner.written = pruner.bounds.items[level], min(pruner.written, level)
    if pruner.selected > level:
        pruner.selected = 0
    _pass_places(pruner, end)


@inline
def _pass_places(pruner: Pruner, end: int) -> None:
    while pruner.places[pruner.next] < pruner.events.origin + end:
        pruner.next += 1


@inline
def _start_of(pruner: Pruner, level: int) -> tuple[int, int, int]:
    """Return its bounds among the starts, and what turns an index of those into an offset."""
    begin = pruner.bounds.items[level]
    end = pruner.bounds.items[level + 1] if level + 1 < pruner.bounds.size else pruner.starts.size
    return begin, end, pruner.offsets.items[level] - begin


def _decode(pruner: Pruner, data: Array, begin: int, end: int, origin: int, mode: int) -> None:
    pruner.decoder.origin = origin
    if not pruner.error and not decode(pruner.decoder, data, begin, end, mode):
        _fail(pruner, pruner.decoder.error, origin + pruner.decoder.error_at)


def _push_tag(pruner: Pruner, index: int) -> None:
    """The copy has no DTD, so it gets its default attributes written out."""
    events = pruner.events
    closing = events.end[index] - 1 - (events.kind[index] == LEAF)
    _push(pruner, events.begin[index], closing)
    name, _, _, value_end = (
        next_attribute(events, index, events.name_end[index]) if events.has_defaults else (0, 0, 0, 0)
    )
    while name:
        if name > closing:
            append_bytes(pruner.starts, events.window, name - 1, value_end + 1)
        name, _, _, value_end = next_attribute(events, index, value_end + 1)
    append_bytes(pruner.starts, events.window, closing, events.end[index])


@inline
def _leave_event(pruner: Pruner, kind: int, end: int) -> None:
    if kind == CLOSE or kind == LEAF:
        _pop(pruner, end)
    elif kind > TEXT:
        pruner.section = 0 if kind == SECTION_END else kind


def prune_xml(pruner: Pruner) -> int:
    events, text = pruner.events, pruner.events.start
    for index in range(events.count):
        kind, begin, end = events.kind[index], events.begin[index], events.end[index]
        if pruner.selected:
            _decode(pruner, events.window, text, begin, events.origin, LITERALLY if pruner.section else IN_MARKUP)
        if kind == OPEN or kind == LEAF:
            pruner.tops += not pruner.bounds.size
            _push_tag(pruner, index)
            place = pruner.places[pruner.next] - events.origin
            if place <= begin and not pruner.selected:
                pruner.selected = pruner.bounds.size
            if pruner.selected or place < end or pruner.bounds.size == 1:  # or an attribute is, or it is the root
                for level in range(pruner.written, pruner.bounds.size):
                    first, last, origin = _start_of(pruner, level)
                    _decode(pruner, pruner.starts.items, first, last, origin, IN_TAG)
                pruner.written = pruner.bounds.size
                _pass_places(pruner, end)
        elif pruner.selected or (kind == CLOSE and pruner.written == pruner.bounds.size):
            _decode(pruner, events.window, begin, end, events.origin, LITERALLY)
        _leave_event(pruner, kind, end)
        text = end
    return 0


def omit_xml(pruner: Pruner) -> int:
    """An omitted element takes its indentation with it."""
    events, text = pruner.events, pruner.events.start
    for index in range(events.count):
        kind, begin, end = events.kind[index], events.begin[index], events.end[index]
        starts = kind == OPEN or kind == LEAF
        is_omitted = starts and not pruner.selected and pruner.places[pruner.next] <= events.origin + begin
        is_indent = is_omitted and skip_white(events.window, text) == begin
        if (pruner.bounds.size or pruner.section) and not (pruner.selected or is_indent):
            _decode(pruner, events.window, text, begin, events.origin, LITERALLY if pruner.section else IN_MARKUP)
        if starts:
            pruner.tops += not pruner.bounds.size
            _push_tag(pruner, index)
            if is_omitted:
                pruner.selected = pruner.bounds.size
            elif not pruner.selected:
                first, last, origin = _start_of(pruner, pruner.bounds.size - 1)
                _decode(pruner, pruner.starts.items, first, last, origin, IN_TAG)
        elif kind != TEXT and not pruner.selected:  # which may span the prolog of a later document
            _decode(pruner, events.window, begin, end, events.origin, LITERALLY)
        _leave_event(pruner, kind, end)
        text = end
    return 0


def _copy(pruner: Pruner, data: Array, begin: int, end: int, origin: int) -> None:
    flaw = first_flaw(data, begin, end)
    if flaw < end and pruner.events.mends_bytes:
        append_mended(pruner.output, data, begin, end)
        flaw = first_bad_escape(data, flaw, end)
    else:
        append_bytes(pruner.output, data, begin, end)
    if flaw < end:
        _fail(pruner, flaw_at(data, flaw), origin + flaw)


def _start_value(pruner: Pruner, index: int) -> None:
    events, begin = pruner.events, pruner.events.begin[index]
    is_selected = pruner.places[pruner.next] == events.origin + begin
    _push(pruner, events.name_begin[index], events.name_end[index])
    if events.name_begin[index] < events.name_end[index]:
        append(pruner.starts, COLON)
    if not is_selected:
        append(pruner.starts, events.window[begin])
        return
    for level in range(pruner.written, pruner.bounds.size):
        if pruner.needs_comma:
            append(pruner.output, COMMA)
        first, last, origin = _start_of(pruner, level)
        _copy(pruner, pruner.starts.items, first, last, origin)
        pruner.needs_comma = 0
    pruner.written = pruner.selected = pruner.bounds.size
    pruner.copied = begin


def _end_value(pruner: Pruner, end: int) -> None:
    events, level = pruner.events, pruner.bounds.size
    if pruner.written == level:
        _copy(pruner, events.window, pruner.copied if pruner.selected else end - 1, end, events.origin)
        pruner.needs_comma = level > 1
        if level == 1:
            append(pruner.output, NEWLINE)
    _pop(pruner, end)


def prune_json(pruner: Pruner, position: int) -> int:
    """`section` counts the open nodes within the one that is being copied."""
    events, pruner.copied = pruner.events, pruner.events.start
    for index in range(events.count):
        kind = events.kind[index]
        if kind == OPEN or kind == TEXT_SECTION or kind == LEAF:
            if not pruner.bounds.size:
                pruner.tops, pruner.top_byte = pruner.tops + 1, events.window[events.begin[index]]
            if pruner.selected:
                pruner.section += 1
            else:
                _start_value(pruner, index)
        if kind == CLOSE or kind == SECTION_END or kind == LEAF:
            if pruner.section:
                pruner.section -= 1
            else:
                _end_value(pruner, events.end[index])
    if pruner.selected:
        _copy(pruner, events.window, pruner.copied, position, events.origin)
    return 0


def omit_json(pruner: Pruner, position: int) -> int:
    """`written` counts the open nodes, and `gap` is where the comma and the key of the next value begin."""
    events, gap = pruner.events, pruner.events.start
    pruner.copied = gap
    for index in range(events.count):
        kind, begin, end = events.kind[index], events.begin[index], events.end[index]
        if kind == OPEN or kind == TEXT_SECTION or kind == LEAF:
            pruner.written += 1
            if pruner.written == 1:
                pruner.copied = begin
            elif pruner.places[pruner.next] == events.origin + begin:
                _copy(pruner, events.window, pruner.copied, gap, events.origin)
                pruner.selected, pruner.next = pruner.written, pruner.next + 1
            elif not pruner.needs_comma and events.window[skip_white(events.window, gap)] == COMMA:
                pruner.copied = skip_white(events.window, gap) + 1  # all the values before this one were omitted
            if not pruner.selected:
                pruner.needs_comma = 0
        if kind == CLOSE or kind == SECTION_END or kind == LEAF:
            if pruner.selected == pruner.written:
                pruner.selected, pruner.copied = 0, end
            elif not pruner.selected:
                pruner.needs_comma = 1
            pruner.written -= 1
            if not pruner.written:
                _copy(pruner, events.window, pruner.copied, end, events.origin)
                append(pruner.output, NEWLINE)
        gap = end
    if pruner.written and not pruner.selected:
        _copy(pruner, events.window, pruner.copied, position, events.origin)
    return 0


KERNELS = {"xml": Together(prune_xml, omit_xml), "json": Together(prune_json, omit_json)}


def pruned(source: Source, places: Array, warnings: set[str], omits: bool = False) -> Iterator[memoryview | bytes]:
    """Yield the document in UTF-8, without the need of a DTD. An XML element is kept for a selected attribute.

    If it `omits`, the places are of the nodes to leave out. None lies in another, and none is a whole JSON value.
    """
    pruner = Pruner(
        places=np.append(places, FAR), output=ByteList(), starts=ByteList(), bounds=IntList(), offsets=IntList()
    )
    is_xml = source.format == "xml"
    kernel = KERNELS[source.format][
        (omit_xml if omits else prune_xml) if is_xml else omit_json if omits else prune_json
    ]
    with open_source(source) as opened:
        format = format_class(source.format)(opened, Wants(text=True, asides=omits))
        reader = Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)
        pruner.events = reader.events
        if is_xml:
            pruner.decoder = reader.new_decoder()
            pruner.decoder.text = pruner.output
            yield DECLARATION
            yield from (markup.decode(opened.encoding).encode() + b"\n" for _, markup in format.first_asides)
        for _ in reader.blocks():
            kernel(pruner) if is_xml else kernel(pruner, reader.scanner.position)
            if pruner.error:
                raise error_in_text(source, pruner.error_at, pruner.error)
            yield pruner.output.items[: pruner.output.size].data
            pruner.output.size = 0
        warnings |= opened.warnings | ({MANY_ROOTS} if is_xml and pruner.tops > 1 else set())
    if is_xml or (pruner.tops == 1 and not len(places)):
        yield b"\n" if is_xml else EMPTY.get(pruner.top_byte, b"null\n")
