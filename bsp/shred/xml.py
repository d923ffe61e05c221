"""XML to a tape. A gap is a tag, or the piece of one before, between or after its attributes' values.

An element's name on its path includes the namespaces that it declares, since a chunk cannot know those above it.
"""

from collections.abc import Callable

from bsp.formats.events import CLOSE, OPEN, SECTION_END, TEXT, TEXT_SECTION
from bsp.formats.scanner import MALFORMED, fail
from bsp.formats.tags import set_tag
from bsp.formats.xml.attributes import COLON, LESS, QUOTE, SLASH, find_value_end, is_declaration, next_attribute
from bsp.formats.xml.decoder import LITERALLY, Decoder, decode_piece, plain_end
from bsp.formats.xml.decoder import SPACE as SPACE_BYTE
from bsp.formats.xml.entities import IN_ATTRIBUTE, IN_TAG, IN_TEXT
from bsp.formats.xml.scan import scan
from bsp.formats.xml.tags import BANG, QUESTION, XmlScanner
from bsp.formats.xml.tags import CONTENT as IN_CONTENT
from bsp.native.primitives import all_but, byte_class, inline
from bsp.native.structs import Array
from bsp.native.together import Together
from bsp.shred.gaps import FOLLOWER, LENGTH, OWN, PHASE_SHIFT, RIVAL, STATE, fits, learn
from bsp.shred.nodes import ASSIGNED, CONTENT, ELEMENT, FORM_BITS, PATH_BITS, SPACE, WORDS
from bsp.shred.paths import ATTRIBUTE, ATTRIBUTE_KIN, KIN, KINDRED, NAMED, child
from bsp.shred.tape import Tape, bound_value, close, in_stretches, make_way, put, put_bare, put_plain
from bsp.text.lists import append, append_bytes
from bsp.text.vectors import WHITE, finder, skip_white

# A state's path is an element that has just opened, one that has just closed, or an attribute.
OPENED, CLOSED, WITHIN_TAG = (phase << PHASE_SHIFT for phase in range(1, 4))
# A gap's element and the length of its name; the quote that it ends in; or else, at the end of a tag,
# how the depth changes and the innermost open element.
OPENS, NAME_LENGTH, ENDS_IN, DEEPENS, HOLDER = range(OWN, OWN + 5)
UNPLAIN = b"<\0&\r" + bytes(range(128, 256))

find_mark = finder(byte_class(b"<\0"))
find_non_white = finder(byte_class(all_but(WHITE)))
find_unplain = finder(byte_class(UNPLAIN))
find_unplain_in_quotes = finder(byte_class(UNPLAIN + b'"\n\t'))
find_unplain_in_apostrophes = finder(byte_class(UNPLAIN + b"'\n\t"))


class XmlTape(Tape):
    decoder: Decoder
    section: int  # the kind of event that opened the current comment, CDATA section or instruction
    is_childless: int  # the innermost element, so far
    has_words: int  # the text that has no node yet
    replaced_in_calls = ("decoder",)

    def __init__(self, keeps_values: bool, has_places: bool, turn: Callable[[], None]) -> None:
        super().__init__(False, keeps_values, has_places, turn)


def _append_unplain(tape: XmlTape, scanner: XmlScanner, at: int, end: int, mode: int) -> bool:
    decoder, data = tape.decoder, scanner.events.window
    decoder.origin = scanner.events.origin
    while at < end:
        at = decode_piece(decoder, data, at, end, mode)
        if decoder.error:
            if tape.keeps_values and not (scanner.is_last and end == scanner.size):  # or the input is truncated
                return fail(scanner, decoder.error, decoder.error_at) >= 0
            append_bytes(tape.text, data, decoder.error_at, at)
        if not bound_value(tape, scanner, tape.row):
            return False
    return True


@inline
def _append(tape: XmlTape, scanner: XmlScanner, begin: int, end: int, mode: int) -> bool:
    """Append decoded text. Return False at a fault."""
    at = plain_end(tape.decoder, scanner.events.window, begin, end, mode)
    append_bytes(tape.text, scanner.events.window, begin, at)
    return at == end or _append_unplain(tape, scanner, at, end, mode)


@inline
def _end_text(tape: XmlTape, is_closing: bool) -> None:
    if tape.text.size > tape.start:
        put(tape, tape.row | (CONTENT if is_closing and tape.is_childless else WORDS if tape.has_words else SPACE))
    tape.has_words = 0


def _find_kin(tape: XmlTape, row: int, sort: int, end: int) -> None:
    """Names with one local part are one field if their namespaces prove equal."""
    text, local = tape.text.items, tape.start
    for at in range(tape.start, end):
        local = at + 1 if text[at] == COLON and local == tape.start else local
    if sort == NAMED or local > tape.start:
        kin = child(tape.paths, tape.row, KIN if sort == NAMED else ATTRIBUTE_KIN, text, local, end)
        tape.paths.rows[row + KINDRED] = kin


@inline
def _path_named(tape: XmlTape, sort: int, name_end: int) -> int:
    """Return the path of the child whose name is the text that has no node yet, and drop that text."""
    known = tape.paths.size
    row = child(tape.paths, tape.row, sort, tape.text.items, tape.start, tape.text.size)
    if row >= known:
        _find_kin(tape, row, sort, name_end)
    tape.text.size = tape.start
    return row


def _append_declarations(tape: XmlTape, scanner: XmlScanner, index: int) -> int:
    """Return 1 if one follows another attribute, and MALFORMED at a fault."""
    events, has_others, is_late = scanner.events, 0, 0
    name, name_end, _, value_end = next_attribute(events, index, events.name_end[index])
    while name:
        if is_declaration(events.window, name, name_end):
            append(tape.text, SPACE_BYTE)
            is_late |= has_others
            if not _append(tape, scanner, name, value_end + 1, IN_TAG):
                return MALFORMED
        else:
            has_others = 1
        name, name_end, _, value_end = next_attribute(events, index, value_end + 1)
    return is_late


def _learn(tape: XmlTape, data: Array, begin: int, end: int, state: int, opened: int, name_length: int) -> int:
    """Learn a gap from the tape's state, which then becomes this one."""
    gap, words = learn(tape.gaps, tape.state, data, begin, end, state), tape.gaps.words
    if gap:
        words[gap + OPENS], words[gap + NAME_LENGTH], words[gap + HOLDER] = opened, name_length, tape.row
        words[gap + ENDS_IN] = data[end - 1] if state & FORM_BITS == WITHIN_TAG else 0
        words[gap + DEEPENS] = 1 if state & FORM_BITS == OPENED else -(data[begin + 1] == SLASH and data[begin] == LESS)
    tape.state = state
    return gap


def _take_start_tag(tape: XmlTape, scanner: XmlScanner, index: int, learns: bool) -> bool:
    events, turned = scanner.events, tape.turned
    data, begin, at = events.window, events.begin[index], events.name_end[index]
    has_attributes, name_length = events.end[index] - at > 2 or events.has_defaults, at - begin - 1
    if not _append(tape, scanner, begin + 1, at, LITERALLY):
        return False
    name_end = tape.text.size
    is_late = _append_declarations(tape, scanner, index) if has_attributes else 0
    if is_late < 0:
        return False
    learns, tape.place = learns and not is_late, events.origin + begin
    tape.row = _path_named(tape, NAMED, name_end)
    opened = tape.row | ELEMENT
    put_bare(tape, opened)
    while has_attributes:
        name, name_end, value, value_end = next_attribute(events, index, at)
        if not name:
            break
        at = value_end + 1
        if is_declaration(data, name, name_end):
            continue
        make_way(tape)
        learns = learns and turned == tape.turned and tape.state != 0
        if not _append(tape, scanner, name, name_end, LITERALLY):
            return False
        row, tape.place = _path_named(tape, ATTRIBUTE, tape.text.size), events.origin + min(name, events.end[index] - 1)
        if learns:
            _learn(tape, data, begin, value, row | WITHIN_TAG, opened, name_length)
        if not _append(tape, scanner, value, value_end, IN_ATTRIBUTE):
            return False
        put(tape, row | ASSIGNED)
        begin, opened = value_end, 0
    tape.is_childless, tape.place = events.kind[index] == OPEN, events.origin + events.begin[index]
    state = tape.row | (OPENED if tape.is_childless else CLOSED)
    if not (tape.is_childless or close(tape)):
        state = 0
    elif learns:
        _learn(tape, data, begin, events.end[index], state, opened, name_length)
    tape.state = state
    return True


@inline
def _take_end_tag(tape: XmlTape, data: Array, begin: int, end: int, learns: bool) -> None:
    state, tape.is_childless = tape.row | CLOSED, 0
    if not close(tape):
        state = 0
    elif learns:
        _learn(tape, data, begin, end, state, 0, 0)
    tape.state = state


def _take(tape: XmlTape, scanner: XmlScanner, learns: bool) -> int:
    """Write the scanner's events."""
    events = scanner.events
    data, text = events.window, events.start
    for index in range(events.count):
        kind, begin, end = events.kind[index], events.begin[index], events.end[index]
        if text < begin and (tape.section == 0 or tape.section == TEXT_SECTION):
            tape.has_words |= skip_white(data, text) < begin
            is_read = _append(tape, scanner, text, begin, LITERALLY if tape.section else IN_TEXT)
            if not (is_read and (kind < TEXT or bound_value(tape, scanner, tape.row))):
                return MALFORMED
        if kind > TEXT:
            tape.section = 0 if kind == SECTION_END else kind
        elif kind != TEXT:
            _end_text(tape, kind == CLOSE)
            make_way(tape)
            if kind == CLOSE:
                _take_end_tag(tape, data, begin, end, learns)
            elif not _take_start_tag(tape, scanner, index, learns):
                return MALFORMED
        text = end
    return 0


@inline
def _next_gap(tape: XmlTape, last: int, state: int, data: Array, at: int) -> int:
    gaps = tape.gaps
    gap = gaps.words[last + FOLLOWER]
    if gap and fits(gaps, gap, data, at):
        return gap
    gap = gaps.firsts[state >> PHASE_SHIFT]
    while gap and not fits(gaps, gap, data, at):
        gap = gaps.words[gap + RIVAL]
    gaps.words[last + FOLLOWER] = gap
    return gap


@inline
def _put_value(tape: XmlTape, scanner: XmlScanner, node: int, begin: int, plain: int, end: int, mode: int) -> bool:
    if plain == end:
        put_plain(tape, node, scanner.events.window, begin, end)
        return True
    if not _append_unplain(tape, scanner, begin, end, mode):
        tape.text.size = tape.start
        return False
    put(tape, node)
    return True


@inline
def _put_text(tape: XmlTape, scanner: XmlScanner, at: int, state: int, holder: int, opens: int) -> int:
    """Return where the next tag is, or 0 if the scanner must read the text before it."""
    data = scanner.events.window
    plain = find_unplain(data, at)
    end = plain if data[plain] == LESS else find_mark(data, plain)
    second = data[end + 1]
    if not (data[end] and second) or second == BANG or second == QUESTION:
        return 0
    if state & FORM_BITS == OPENED and second == SLASH:
        form = CONTENT
    elif find_non_white(data, at) == end:
        form = SPACE
    elif scanner.least + opens - scanner.closes > 0:
        form = WORDS
    else:
        return 0
    return end if _put_value(tape, scanner, holder | form, at, plain, end, IN_TEXT) else 0


@inline
def _put_attribute(tape: XmlTape, scanner: XmlScanner, row: int, at: int, quote: int) -> int:
    """Return where the value ends, or 0 if the scanner must read it."""
    data = scanner.events.window
    plain = find_unplain_in_quotes(data, at) if quote == QUOTE else find_unplain_in_apostrophes(data, at)
    end = plain if data[plain] == quote else find_value_end(data, at - 1)
    return end if data[end] == quote and _put_value(tape, scanner, row | ASSIGNED, at, plain, end, IN_ATTRIBUTE) else 0


def _follow_gaps(tape: XmlTape, scanner: XmlScanner, until: int) -> int:
    """Return how many tags were read."""
    data, words, limit = scanner.events.window, tape.gaps.words, min(until, scanner.stop)
    at, state, holder, opens = scanner.position, tape.state, tape.row, scanner.opens
    last = steps = words[FOLLOWER] = 0
    while scanner.state == IN_CONTENT and at < until:
        tag = at if data[at] == LESS else _put_text(tape, scanner, at, state, holder, opens)
        if tag < at or (not tag and data[at] != LESS):
            break
        at = tag
        gap = _next_gap(tape, last, state, data, at) if at < limit else 0
        if not gap:
            break
        count, size, name_length, end = tape.count, tape.start, words[gap + NAME_LENGTH], at + words[gap + LENGTH]
        tape.nodes[count], tape.count = words[gap + OPENS], count + (words[gap + OPENS] != 0)
        while words[gap + ENDS_IN]:
            end = _put_attribute(tape, scanner, words[gap + STATE] & PATH_BITS, end, words[gap + ENDS_IN])
            gap = _next_gap(tape, gap, words[gap + STATE], data, end) if end and end < until else 0
            end += words[gap + LENGTH]
        if not gap:
            tape.count, tape.start, tape.text.size = count, size, size
            break
        if words[gap + DEEPENS] > 0:
            set_tag(scanner.open_tags, opens, data, at + 1, at + 1 + name_length, scanner.events.origin + at)
        at, state, holder, opens = end, words[gap + STATE], words[gap + HOLDER], opens + words[gap + DEEPENS]
        last, steps = gap, steps + 1
    scanner.position, scanner.opens, tape.state, tape.row = at, opens, state, holder
    tape.is_childless = state & FORM_BITS == OPENED
    return steps


@inline
def _stretch_end(scanner: XmlScanner, least: int) -> int:
    return find_mark(scanner.events.window, max(least - 1, scanner.position)) + 1


_shred = in_stretches(_follow_gaps, _stretch_end, scan, _take)


def shred(tape: XmlTape, scanner: XmlScanner) -> int:
    return _shred(tape, scanner)


def take_events(tape: XmlTape, scanner: XmlScanner) -> int:
    return _take(tape, scanner, False)


def end_chunk(tape: XmlTape, scanner: XmlScanner) -> int:
    """The scanner has stopped at the next chunk's first tag."""
    _end_text(tape, scanner.events.window[scanner.position + 1] == SLASH)
    tape.section = tape.is_childless = 0
    return 0


KERNELS = Together(shred, take_events, end_chunk)
