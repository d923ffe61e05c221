"""Decode XML's text: references, line ends, attributes' white space, and the encoding."""

from bsp.formats.characters import BAD_BYTES, hex_digit, utf8_length
from bsp.formats.lookup import look_up
from bsp.formats.scanner import cause
from bsp.formats.xml import AMPERSAND, REFERENCE_LIMIT, RETURN, SEMICOLON
from bsp.formats.xml_entities import IN_ATTRIBUTE, IN_MARKUP, IN_TAG, UNDEFINED
from bsp.formats.xml_tags import find_name_end
from bsp.native.memory import Array
from bsp.native.primitives import byte_class, inline, trailing_zeros
from bsp.query.strings import Strings, feed
from bsp.query.walker import feed_character, note_fault, refuse
from bsp.query.xml_setting import XmlWalker

LITERALLY = -1  # as in CDATA; the other modes are the forms of an entity
HASH, LOWER_X, NEWLINE, SPACE = b"#x\n "
FREE_EXPANSION, AMPLIFICATION = 1 << 26, 100

BAD_REFERENCE = cause("expected a reference, found {found}; in text, write '&' as &amp;")
BAD_CHARACTER = cause("{reference} is not a character that XML allows")
BOMB = cause(f"entities expand this input past the limit of {AMPLIFICATION} times its size")

is_special = byte_class(b"&\r" + bytes(range(128, 256)))
is_special_in_attribute = byte_class(b"&\r\n\t" + bytes(range(128, 256)))


@inline
def _find_special(data: Array, at: int, end: int, mode: int) -> int:
    while at < end:
        hits = is_special_in_attribute(data, at) if mode == IN_ATTRIBUTE else is_special(data, at)
        if hits:
            return min(at + trailing_zeros(hits), end)
        at += 32
    return end


def _character_reference(walker: XmlWalker, strings: Strings, begin: int, end: int, mode: int) -> int:
    data = walker.events.window
    radix = 16 if data[begin + 2] == LOWER_X else 10
    at = first = begin + 2 + (radix == 16)
    code = 0
    while hex_digit(data[at]) < radix and at < end:
        code, at = min(code * radix + hex_digit(data[at]), 0x110000), at + 1
    if at == first or at >= end or data[at] != SEMICOLON:
        note_fault(walker, strings, BAD_REFERENCE, begin)
        return begin + 1
    if not (32 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0x10000 <= code < 0x110000 or code in (9, 10, 13)):
        note_fault(walker, strings, BAD_CHARACTER, begin)
    elif mode in (IN_MARKUP, IN_TAG):
        feed(walker.state, strings, data, begin, at + 1)
    else:
        feed_character(walker, strings, code)
    return at + 1


def _reference(walker: XmlWalker, strings: Strings, begin: int, end: int, mode: int) -> int:
    data, entities = walker.events.window, walker.setting.entities
    end = min(end, begin + REFERENCE_LIMIT)
    if data[begin + 1] == HASH:
        return _character_reference(walker, strings, begin, end, mode)
    at = find_name_end(data, begin + 1)
    if at == begin + 1 or at >= end or data[at] != SEMICOLON:
        note_fault(walker, strings, BAD_REFERENCE, begin)
        return begin + 1
    entity = look_up(entities.names, data, begin + 1, at)
    if entity <= 0:
        note_fault(walker, strings, -entity if entity else UNDEFINED, begin)
        return at + 1
    first, last = entities.bounds[entity - 1 + mode], entities.bounds[entity + mode]
    walker.expanded += last - first
    if walker.expanded > FREE_EXPANSION + AMPLIFICATION * (walker.events.origin + at):
        refuse(walker, BOMB, begin)
    strings.is_blank &= last == first
    feed(walker.state, strings, entities.text, first, last)
    return at + 1


def decode(walker: XmlWalker, strings: Strings, begin: int, end: int, mode: int) -> None:
    """Feed some of the window to the nodes that are reading."""
    state, data = walker.state, walker.events.window
    at = begin
    while True:
        at = _find_special(data, at, end, mode)
        if at >= end:
            break
        byte = data[at]
        is_utf8 = byte >= 128 and not walker.setting.is_latin
        as_it_is = utf8_length(data, at, end) if is_utf8 else int(byte == AMPERSAND and mode == LITERALLY)
        if as_it_is:
            at += as_it_is
            continue
        strings.is_blank &= at == begin and byte == AMPERSAND and data[at + 1] != HASH
        feed(state, strings, data, begin, at)
        if byte == AMPERSAND:
            at = _reference(walker, strings, at, end, mode)
        elif byte < 128:
            feed_character(walker, strings, SPACE if mode == IN_ATTRIBUTE else NEWLINE)
            at += 1 + (byte == RETURN and at + 1 < end and data[at + 1] == NEWLINE)
        else:
            if walker.setting.is_latin:
                feed_character(walker, strings, byte)
            else:
                note_fault(walker, strings, BAD_BYTES, at)
            at += 1
        begin = at
    strings.is_blank &= begin == end
    feed(state, strings, data, begin, end)
