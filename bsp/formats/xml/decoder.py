"""Decode XML's text to UTF-8: references, line ends, attributes' white space, and the encoding."""

from collections.abc import Callable

from bsp.formats.xml.attributes import find_name_end
from bsp.formats.xml.entities import IN_ATTRIBUTE, IN_MARKUP, IN_TAG, UNDEFINED, Entities, html_entities
from bsp.native.primitives import byte_class, call_python, inline, trailing_zeros
from bsp.native.structs import Array, Struct
from bsp.text.causes import cause
from bsp.text.lists import ByteList, append, append_bytes, append_character
from bsp.text.name_table import look_up
from bsp.text.utf8 import hex_digit, utf8_length

LITERALLY = -1  # as in CDATA; the other modes are the forms of an entity
AMPERSAND, SEMICOLON, HASH, LOWER_X, RETURN, NEWLINE, SPACE = b"&;#x\r\n "
REFERENCE_LIMIT = 256
PIECE = 1 << 20
FREE_EXPANSION, AMPLIFICATION = 1 << 26, 100

REPLACEMENT = 0xFFFD
ESCAPED = tuple(b"amp;")

HTML_NAME, CONTROL, SURROGATES = 1, 2, 4
ASSUMPTIONS = {
    HTML_NAME: "an entity that no DTD defines was read as HTML defines it",
    CONTROL: "a reference to a control character was read, which XML 1.0 forbids; copied markup keeps it as written",
    SURROGATES: "references to the halves of a surrogate pair were read as one character",
}

BAD_REFERENCE = cause("expected a reference, found {found}; in text, write '&' as &amp;, or pass --lenient to keep it")
BAD_CHARACTER = cause("{reference} is not a character that XML allows; --lenient reads it as U+FFFD")
INVALID_BYTES = cause("these bytes are not valid UTF-8: {found}; --lenient reads each as U+FFFD")
BOMB = cause(f"entities expand this input past the limit of {AMPLIFICATION} times its size")

is_special = byte_class(b"&\r" + bytes(range(128, 256)))
is_special_in_attribute = byte_class(b"&\r\n\t" + bytes(range(128, 256)))


class Decoder(Struct):
    entities: Entities
    is_latin: int
    text: ByteList
    origin: int  # the input offset of the data, which bounds what entities may add
    expanded: int
    error: int
    error_at: int
    is_lenient: int
    html: Entities  # filled in when first needed, since few documents do
    has_html: int
    assumed: int  # the assumptions made so far, as bits
    notify: int
    replaced_in_calls = ("html",)

    def __init__(
        self,
        entities: Entities,
        encoding: str,
        is_lenient: bool,
        warn: Callable[[str], None],
        text: ByteList | None = None,
    ) -> None:
        super().__init__(
            entities=entities, is_latin=encoding != "utf-8", text=text or ByteList(), is_lenient=is_lenient
        )
        self.html, self._warn, self.notify = entities, warn, self.callback(Decoder._notice)

    def _notice(self) -> None:
        if self.has_html:
            self.html = html_entities()
        for bit, warning in ASSUMPTIONS.items():
            if self.assumed & bit:
                self._warn(warning)


@inline
def plain_end(decoder: Decoder, data: Array, at: int, end: int, mode: int) -> int:
    """Return how far the bytes stand for themselves."""
    while at < end:
        hits = is_special_in_attribute(data, at) if mode == IN_ATTRIBUTE else is_special(data, at)
        if not hits:
            at += 32
            continue
        at += trailing_zeros(hits)
        if at < end:
            is_utf8 = data[at] >= 128 and not decoder.is_latin
            length = utf8_length(data, at, end) if is_utf8 else int(data[at] == AMPERSAND and mode == LITERALLY)
            if not length:
                return at
            at += length
    return end


@inline
def _fail(decoder: Decoder, error: int, at: int) -> int:
    decoder.error, decoder.error_at = error, at
    return at + 1


@inline
def character_at(data: Array, begin: int, end: int) -> tuple[int, int]:
    """Read `&#...;`. Return its code, or -1, and its end."""
    radix = 16 if data[begin + 2] == LOWER_X else 10
    at = first = begin + 2 + (radix == 16)
    code = 0
    while hex_digit(data[at]) < radix and at < end:
        code, at = min(code * radix + hex_digit(data[at]), 0x110000), at + 1
    return code if first < at < end and data[at] == SEMICOLON else -1, at + 1


@inline
def _assume(decoder: Decoder, assumption: int) -> None:
    if not decoder.assumed & assumption:
        decoder.assumed |= assumption
        call_python(decoder.notify)


def _stray(decoder: Decoder, error: int, at: int, mode: int) -> int:
    """Fail at an ampersand, or else keep it as text."""
    if not decoder.is_lenient:
        return _fail(decoder, error, at)
    append(decoder.text, AMPERSAND)
    if mode == IN_MARKUP or mode == IN_TAG:
        for byte in ESCAPED:
            append(decoder.text, byte)
    return at + 1


@inline
def is_high_half(code: int) -> bool:
    return 0xD800 <= code < 0xDC00


def _character_reference(decoder: Decoder, data: Array, begin: int, end: int, mode: int) -> int:
    code, after = character_at(data, begin, end)
    if code < 0:
        return _stray(decoder, BAD_REFERENCE, begin, mode)
    if is_high_half(code) and data[after] == AMPERSAND and data[after + 1] == HASH:
        low, last = character_at(data, after, end)
        if 0xDC00 <= low < 0xE000:
            _assume(decoder, SURROGATES)
            append_character(decoder.text, 0x10000 + (code - 0xD800 << 10) + low - 0xDC00)
            return last
    if not (0 < code < 0xD800 or 0xE000 <= code < 0xFFFE or 0x10000 <= code < 0x110000):
        if not decoder.is_lenient:
            return _fail(decoder, BAD_CHARACTER, begin)
        append_character(decoder.text, REPLACEMENT)
        return after
    if code < 32 and code not in (9, 10, 13):
        _assume(decoder, CONTROL)
    if mode == IN_MARKUP or mode == IN_TAG:
        append_bytes(decoder.text, data, begin, after)
    else:
        append_character(decoder.text, code)
    return after


def _html_entity(decoder: Decoder, data: Array, begin: int, end: int) -> int:
    if not decoder.has_html:
        decoder.has_html = 1
        call_python(decoder.notify)
    entity = look_up(decoder.html.names, data, begin, end)
    if entity:
        _assume(decoder, HTML_NAME)
    return entity


def decode_reference(decoder: Decoder, data: Array, begin: int, end: int, mode: int) -> int:
    """Append what an ampersand begins, and return where to go on from."""
    entities, end = decoder.entities, min(end, begin + REFERENCE_LIMIT)
    if data[begin + 1] == HASH:
        return _character_reference(decoder, data, begin, end, mode)
    at = find_name_end(data, begin + 1)
    if at == begin + 1 or at >= end or data[at] != SEMICOLON:
        return _stray(decoder, BAD_REFERENCE, begin, mode)
    entity = look_up(entities.names, data, begin + 1, at)
    if not entity:
        entity = _html_entity(decoder, data, begin + 1, at)
        entities = decoder.html
    if entity <= 0:
        return _fail(decoder, -entity, begin) if entity else _stray(decoder, UNDEFINED, begin, mode)
    first, last = entities.bounds[entity - 1 + mode], entities.bounds[entity + mode]
    decoder.expanded += last - first
    if decoder.expanded > FREE_EXPANSION + AMPLIFICATION * (decoder.origin + at):
        return _fail(decoder, BOMB, begin)
    append_bytes(decoder.text, entities.text, first, last)
    return at + 1


def decode_piece(decoder: Decoder, data: Array, at: int, end: int, mode: int) -> int:
    """Append to `text`, and return where to go on from. It stops after a fault, or after much text."""
    decoder.error, full = 0, decoder.text.size + PIECE
    while at < end and not decoder.error and decoder.text.size < full:
        special = plain_end(decoder, data, at, end, mode)
        append_bytes(decoder.text, data, at, special)
        if special == end:
            return end
        byte, at = data[special], special + 1
        if byte == AMPERSAND:
            at = decode_reference(decoder, data, special, end, mode)
        elif byte < 128:
            append_character(decoder.text, SPACE if mode == IN_ATTRIBUTE else NEWLINE)
            at += byte == RETURN and at < end and data[at] == NEWLINE
        elif decoder.is_latin:
            append_character(decoder.text, byte)
        elif decoder.is_lenient:
            append_character(decoder.text, REPLACEMENT)
        else:
            _fail(decoder, INVALID_BYTES, special)
    return at


def decode(decoder: Decoder, data: Array, at: int, end: int, mode: int) -> bool:
    """Append a whole value to `text`. Return False at its first fault."""
    decoder.error = 0
    while at < end and not decoder.error:
        at = decode_piece(decoder, data, at, end, mode)
    return not decoder.error
