"""A second pass over each scanned block, which counts repairs under `--lenient` and refuses under `--strict`.

The scanner has checked the structure, and ends a block at least two bytes short of what it has seen, outside any
tag, reference or character. So what this pass finds does not depend on where blocks end.
"""

from collections.abc import Callable
from xml.parsers import expat

import numpy as np

from bsp.formats.events import COMMENT, INSTRUCTION, TEXT_SECTION
from bsp.formats.scanner import FAILED, MALFORMED, fail
from bsp.formats.xml.attributes import COLON, GREATER, LESS, SLASH, attribute_at, find_name_end
from bsp.formats.xml.decoder import AMPERSAND, BAD_CHARACTER, BAD_REFERENCE, HTML_NAME, Decoder, decode_reference
from bsp.formats.xml.entities import IN_TEXT, UNDEFINED
from bsp.formats.xml.tags import BANG, CLOSING_BRACKET, CONTENT, DASH, QUESTION, XML, XmlScanner
from bsp.inputs.repairs import Repairs
from bsp.native.cache import kernel
from bsp.native.primitives import byte_class, call_python, inline, trailing_zeros, word_at
from bsp.native.structs import Array, Bytes, Struct
from bsp.text.causes import cause
from bsp.text.lists import IntList, append
from bsp.text.utf8 import BAD_BYTES, utf8_length
from bsp.text.vectors import finder, is_white, same_bytes, skip_white

HIGH = bytes(range(128, 256))
CONTROLS = bytes(byte for byte in range(32) if byte not in b"\t\n\r")
UNKNOWN, NOWHERE, NOT_FIRST, ANYWHERE = range(4)  # where in a name a character may stand
INVALID_BYTE, NO_ENTITY, STRAY_AMPERSAND, NO_CHARACTER = range(4)
REPAIRS = (
    "invalid bytes became U+FFFD",
    "undefined entities stayed as written",
    "stray ampersands stayed as written",
    "references to no character became U+FFFD",
)

RAW_CHARACTER = cause("XML does not allow the character at the start of {found}")
NAME_CHARACTER = cause("a name cannot hold the character at the start of {found}")
REPEATED_ATTRIBUTE = cause("this tag repeats an attribute: {found}")
SECOND_ROOT = cause("--strict allows one root element, and this is a second: {found}")
CDATA_END = cause("text cannot hold ']]>'; write its '>' as &gt;")
DOUBLE_DASH = cause("a comment cannot hold '--'")
BAD_TARGET = cause("a processing instruction must start with a name other than 'xml', and then a space: {found}")
NOT_DECLARED = cause("the entity {reference} is not defined, and --strict does not take HTML's")
NOT_ALLOWED = cause("{reference} is not a character that XML 1.0 allows")

find_in_content = finder(byte_class(b"<&]" + CONTROLS + HIGH))
find_in_section = finder(byte_class(b"-]?" + CONTROLS + HIGH))
is_high = byte_class(HIGH)


class Checker(Struct):
    scanner: XmlScanner
    decoder: Decoder  # not a lenient one, so that it tells of every fault
    is_ascii: int
    root: int  # its offset
    most: int  # the scanner's, before the block
    level: int  # opens less closes
    section: int
    target: int  # in an instruction's target, the place that its next character needs; elsewhere 0
    tag_end: int
    names: IntList  # the bounds of a tag's attributes so far
    repairs: IntList  # a kind and an offset for each
    places: Bytes  # by code point
    code: int
    learn: int

    def __init__(self, decoder: Decoder, root: int, is_ascii: bool) -> None:
        super().__init__(decoder=decoder, root=root, is_ascii=is_ascii, names=IntList(), repairs=IntList())
        self.places, self.learn = np.zeros(0x110000, np.uint8), self.callback(Checker._learn)

    def _learn(self) -> None:
        letter = chr(self.code)
        is_later, is_first = _is_name(f"a{letter}a"), _is_name(letter)
        self.places[self.code] = ANYWHERE if is_first else NOT_FIRST if is_later else NOWHERE


def _is_name(text: str) -> bool:
    parser, names = expat.ParserCreate(), list[str]()
    parser.StartElementHandler = lambda name, _: names.append(name)
    try:
        parser.Parse(f"<{text}/>", True)
    except expat.ExpatError:
        return False
    return names == [text]


def _repair(checker: Checker, kind: int, at: int) -> int:
    append(checker.repairs, kind)
    append(checker.repairs, checker.scanner.events.origin + at)
    return at + 1


@inline
def _code_at(checker: Checker, data: Array, at: int) -> tuple[int, int]:
    """Return a character and its length, which is 0 if its bytes are invalid."""
    if data[at] < 128 or checker.decoder.is_latin:
        return data[at], 1
    length = 0 if checker.is_ascii else utf8_length(data, at, checker.scanner.size)
    code = data[at] & 0xFF >> length + 1
    for later in range(at + 1, at + length):
        code = code << 6 | data[later] & 0x3F
    return code, length


def _character(checker: Checker, data: Array, at: int) -> int:
    """Check a control character, or one beyond ASCII. Like its neighbours, return where to go on, or MALFORMED."""
    scanner = checker.scanner
    code, length = _code_at(checker, data, at)
    if not length:
        error = RAW_CHARACTER if checker.is_ascii else BAD_BYTES
        return fail(scanner, error, at) if scanner.is_strict else _repair(checker, INVALID_BYTE, at)
    is_forbidden = code < 32 or code == 0xFFFE or code == 0xFFFF
    return fail(scanner, RAW_CHARACTER, at) if is_forbidden and scanner.is_strict else at + length


def _reference(checker: Checker, data: Array, at: int, end: int) -> int:
    decoder, scanner = checker.decoder, checker.scanner
    decoder.text.size = decoder.error = 0
    after = decode_reference(decoder, data, at, end, IN_TEXT)
    error = decoder.error
    if not scanner.is_strict:
        if error == UNDEFINED or error == BAD_REFERENCE:
            return _repair(checker, NO_ENTITY if error == UNDEFINED else STRAY_AMPERSAND, at)
        return _repair(checker, NO_CHARACTER, at) if error == BAD_CHARACTER else after
    if decoder.assumed:
        error = NOT_DECLARED if decoder.assumed == HTML_NAME else NOT_ALLOWED
    return fail(scanner, error, at) if error else after


def _name_character(checker: Checker, data: Array, at: int, place: int) -> int:
    checker.code, length = _code_at(checker, data, at)
    if length and checker.places[checker.code] == UNKNOWN:
        call_python(checker.learn)
    return (
        at + length if length and checker.places[checker.code] >= place else fail(checker.scanner, NAME_CHARACTER, at)
    )


@inline
def _is_good_name(checker: Checker, data: Array, begin: int, end: int) -> bool:
    at = end if end - begin <= min(32, trailing_zeros(is_high(data, begin))) else begin
    while 0 <= at < end:
        at = _name_character(checker, data, at, ANYWHERE if at == begin else NOT_FIRST)
    return at >= 0


@inline
def _is_repeated(names: IntList, data: Array, name: int, name_end: int) -> bool:
    for index in range(0, names.size, 2):
        earlier, length = names.items[index], name_end - name
        if names.items[index + 1] - earlier == length and same_bytes(data, earlier, data, name, length):
            return True
    append(names, name)
    append(names, name_end)
    return False


def _start_tag(checker: Checker, data: Array, begin: int) -> int:
    """Check its place and its names. Its values are then read as text is."""
    scanner = checker.scanner
    if scanner.events.origin + begin != checker.root:
        if 1 - checker.level > checker.most:
            return fail(scanner, SECOND_ROOT, begin)
        scanner.least = max(scanner.least, 1 - checker.level)
    at = name_end = find_name_end(data, begin + 1)
    if not _is_good_name(checker, data, begin + 1, at):
        return MALFORMED
    checker.names.size = 0
    name, end, _, value_end = attribute_at(data, at)
    while name:
        if not _is_good_name(checker, data, name, end):
            return MALFORMED
        if _is_repeated(checker.names, data, name, end):
            return fail(scanner, REPEATED_ATTRIBUTE, name)
        at = value_end + 1
        name, end, _, value_end = attribute_at(data, at)
    checker.tag_end = skip_white(data, at)
    checker.level += data[checker.tag_end] != SLASH
    return name_end


@inline
def _markup(checker: Checker, data: Array, at: int) -> int:
    scanner, second = checker.scanner, data[at + 1]
    if second == SLASH:
        checker.level -= 1
        return at + 2
    if second == QUESTION:
        if word_at(data, at + 2) & 0xFFFFFF == XML and is_white(data[at + 5]):
            return at + scanner.prolog_length  # the scanner passes no other declaration
        is_xml = word_at(data, at + 2) & 0xFFFFFF | 0x202020 == XML and (data[at + 5] == QUESTION or data[at + 5] <= 32)
        if scanner.is_strict and (is_xml or data[at + 2] < COLON or data[at + 2] == QUESTION):
            return fail(scanner, BAD_TARGET, at)
        checker.section, checker.target = INSTRUCTION, ANYWHERE * scanner.is_strict
        return at + 2
    if second == BANG:
        if data[at + 2] == ord("D"):
            return at + scanner.prolog_length
        checker.section = COMMENT if data[at + 2] == DASH else TEXT_SECTION
        return at + (4 if checker.section == COMMENT else 9)
    return _start_tag(checker, data, at) if scanner.is_strict else at + 1


@inline
def _in_content(checker: Checker, data: Array, at: int, end: int) -> int:
    if data[at] == LESS:
        return _markup(checker, data, at)
    if data[at] == AMPERSAND:
        return _reference(checker, data, at, end)
    if data[at] != CLOSING_BRACKET:
        return _character(checker, data, at)
    is_cdata_end = data[at + 1] == CLOSING_BRACKET and data[at + 2] == GREATER and at >= checker.tag_end
    return fail(checker.scanner, CDATA_END, at) if is_cdata_end and checker.scanner.is_strict else at + 1


def _in_target(checker: Checker, data: Array, at: int) -> int:
    place, checker.target = checker.target, NOT_FIRST
    if is_white(data[at]) or (data[at] == QUESTION and data[at + 1] == GREATER):
        checker.target = 0
        return at
    return _name_character(checker, data, at, place)


def _in_section(checker: Checker, data: Array, at: int) -> int:
    byte, section = data[at], checker.section
    if byte < 32 or byte >= 128:
        return _character(checker, data, at)
    last = at + 1 if section == INSTRUCTION else at + 2
    first = DASH if section == COMMENT else CLOSING_BRACKET if section == TEXT_SECTION else QUESTION
    if byte == first and data[last - 1] == first:
        if data[last] == GREATER:
            checker.section = CONTENT
            return last + 1
        if section == COMMENT and checker.scanner.is_strict:
            return fail(checker.scanner, DOUBLE_DASH, at)
    return at + 1


def check(checker: Checker) -> int:
    """Read what the scanner has just passed. Return MALFORMED at a fault."""
    events, end = checker.scanner.events, checker.scanner.position
    data, at = events.window, events.start
    checker.tag_end, checker.decoder.origin = 0, events.origin
    while 0 <= at < end:
        if checker.target:
            at = _in_target(checker, data, at)
        elif checker.section:
            at = find_in_section(data, at)
            at = _in_section(checker, data, at) if at < end else at
        else:
            at = find_in_content(data, at)
            at = _in_content(checker, data, at, end) if at < end else at
    return min(at, 0)


def checked(
    scan: Callable[[XmlScanner], int], checker: Checker, repairs: Repairs, path: str, scanner: XmlScanner
) -> int:
    """Scan a block and check it. A job sees no event from a fault on."""
    checker.scanner, checker.most, checker.repairs.size = scanner, scanner.most, 0
    status, events = scan(scanner), scanner.events
    if kernel(check)(checker) == MALFORMED:
        events.count = int(np.searchsorted(events.end[: events.count], scanner.error_at, "right"))
        return FAILED
    kinds, offsets = checker.repairs.items[: checker.repairs.size].reshape(-1, 2).T
    for kind in dict.fromkeys(kinds.tolist()):
        repairs.note(REPAIRS[kind], path, offsets[kinds == kind].tolist())
    return status
