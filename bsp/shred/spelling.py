"""Spell a subtree of a tape as JSON or as XML, a node at a time."""

from bsp.formats.xml.decoder import SPACE as SPACE_BYTE
from bsp.native.primitives import byte_class, inline, trailing_zeros
from bsp.native.structs import Array, Struct
from bsp.shred.nodes import ASSIGNED, BRACES, BRACKETS, ELEMENT, KEY, NULL, QUOTED
from bsp.shred.paths import ANY_KEY, NAME, NAME_END, NAMED, SORT
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.numbers import ZERO
from bsp.text.vectors import finder

QUOTE, BACKSLASH, COMMA, COLON, BRACE, BRACKET, LESS, GREATER, SLASH, EQUALS, AMPERSAND = b'"\\,:{[<>/=&'
NULL_WORD, CONTROL, AMP, LT, GT, QUOT, NUMBERED = (
    int.from_bytes(word, "little") for word in (b"null", b"u00", b"&amp;", b"&lt;", b"&gt;", b"&quot;", b"&#")
)
HEX_DIGITS, SHORT_ESCAPES = tuple(b"0123456789abcdef"), tuple(b"\0\0\0\0\0\0\0\0btn\0fr")

needs_json_escape = byte_class(b'"\\' + bytes(range(32)))
find_xml_escape = finder(byte_class(b'"&<>' + bytes(range(32))))


class Speller(Struct):
    text: ByteList
    closers: ByteList  # the end of each open node
    bounds: IntList  # where those begin
    is_first: int  # JSON: whether no comma is due. XML: whether the latest start tag is unfinished

    def __init__(self) -> None:
        super().__init__(text=ByteList(), closers=ByteList(), bounds=IntList())


def _append_word(text: ByteList, word: int) -> None:
    while word:
        append(text, word & 0xFF)
        word >>= 8


def _append_quoted(text: ByteList, data: Array, at: int, end: int) -> None:
    append(text, QUOTE)
    while at < end:
        stop = at
        while stop + 32 < end and not needs_json_escape(data, stop):  # a name ends in no NUL
            stop += 32
        stop = min(stop + trailing_zeros(needs_json_escape(data, stop)), end)
        append_bytes(text, data, at, stop)
        if stop < end:
            append(text, BACKSLASH)
            byte = data[stop]
            if byte >= 32 or (byte < len(SHORT_ESCAPES) and SHORT_ESCAPES[byte]):
                append(text, byte if byte >= 32 else SHORT_ESCAPES[byte])
            else:
                _append_word(text, CONTROL | ZERO + (byte >> 4) << 24 | HEX_DIGITS[byte & 15] << 32)
        at = stop + 1
    append(text, QUOTE)


def _append_escaped(text: ByteList, data: Array, at: int, end: int, is_attribute: bool) -> None:
    while at < end:
        stop = min(find_xml_escape(data, at), end)
        append_bytes(text, data, at, stop)
        byte, at = data[stop], stop + 1
        if stop == end:
            return
        if not is_attribute and (byte == QUOTE or byte == ord("\n") or byte == ord("\t")):
            append(text, byte)
        elif byte < 32:
            _append_word(text, NUMBERED | ZERO + byte // 10 << 16 | ZERO + byte % 10 << 24 | ord(";") << 32)
        else:
            _append_word(text, AMP if byte == AMPERSAND else LT if byte == LESS else GT if byte == GREATER else QUOT)


def close_to(speller: Speller, depth: int, is_xml: bool) -> None:
    """Close nodes until so many are open."""
    closers, bounds = speller.closers, speller.bounds
    while bounds.size > depth:
        bounds.size -= 1
        if is_xml and speller.is_first:
            _append_word(speller.text, SLASH | GREATER << 8)
        else:
            append_bytes(speller.text, closers.items, bounds.items[bounds.size], closers.size)
        closers.size, speller.is_first = bounds.items[bounds.size], 0


@inline
def _separate(speller: Speller) -> None:
    if not speller.is_first:
        append(speller.text, COMMA)
    speller.is_first = 0


def spell_json(
    speller: Speller, rows: Array, names: Array, row: int, form: int, data: Array, at: int, end: int
) -> None:
    text = speller.text
    if speller.bounds.size and (form == KEY or rows[row + SORT] != ANY_KEY):
        _separate(speller)
        if form == KEY:
            _append_quoted(text, data, at, end)
            append(text, COLON)
            return
        if rows[row + SORT] == NAMED:
            _append_quoted(text, names, rows[row + NAME], rows[row + NAME_END])
            append(text, COLON)
    if form == BRACES or form == BRACKETS:
        bracket, speller.is_first = BRACE if form == BRACES else BRACKET, 1
        append(text, bracket)
        append(speller.bounds, speller.closers.size)
        append(speller.closers, bracket + 2)
    elif form == QUOTED:
        _append_quoted(text, data, at, end)
    elif form == NULL:
        _append_word(text, NULL_WORD)
    else:
        append_bytes(text, data, at, end)


def spell_xml(speller: Speller, rows: Array, names: Array, row: int, form: int, data: Array, at: int, end: int) -> None:
    text, name, name_end = speller.text, rows[row + NAME], rows[row + NAME_END]
    if form == ASSIGNED:
        append(text, SPACE_BYTE)
        append_bytes(text, names, name, name_end)
        _append_word(text, EQUALS | QUOTE << 8)
        _append_escaped(text, data, at, end, True)
        append(text, QUOTE)
        return
    if speller.is_first:
        append(text, GREATER)
    speller.is_first = form == ELEMENT
    if form != ELEMENT:
        _append_escaped(text, data, at, end, False)
        return
    append(text, LESS)
    append_bytes(text, names, name, name_end)
    append(speller.bounds, speller.closers.size)
    _append_word(speller.closers, LESS | SLASH << 8)
    while name < name_end and names[name] != SPACE_BYTE:  # declarations follow
        append(speller.closers, names[name])
        name += 1
    append(speller.closers, GREATER)
