"""XML. A chunk starts at a tag, so text stays with the tag before it and no cut splits it.

The scan first lists every `<` and NUL of a block with vector instructions, then reads the markup at
each. Text, comments, CDATA and instructions resume from one window to the next.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import COMMENT, INSTRUCTION, SECTION_END, TEXT, TEXT_SECTION, Wants, emit
from bsp.formats.format import UTF8_MARK, Format
from bsp.formats.names import spell_names
from bsp.formats.reader import describe
from bsp.formats.scanner import (
    CUT_SHORT,
    GO_ON,
    INTERLUDE,
    STOPPED,
    Scanner,
    end_input,
    fail,
    may_be_top,
    require_inside,
    require_top,
    status_of,
)
from bsp.formats.tags import TagList
from bsp.formats.xml.attributes import COLON, GREATER, LESS, SLASH
from bsp.formats.xml.decoder import (
    AMPERSAND,
    HASH,
    INVALID_BYTES,
    REFERENCE_LIMIT,
    RETURN,
    SEMICOLON,
    Decoder,
    character_at,
    is_high_half,
)
from bsp.formats.xml.dtd import dtd_of, find_structural_entity
from bsp.formats.xml.entities import STRUCTURAL
from bsp.formats.xml.prolog import HOLDS_NUL, Prolog
from bsp.formats.xml.tags import (
    BANG,
    CLOSING_BRACKET,
    CONTENT,
    DASH,
    QUESTION,
    XML,
    XmlScanner,
    read_end_tag,
    read_start_tag,
)
from bsp.inputs.encodings import refuse_second_mark
from bsp.inputs.repairs import LENIENT, STRICT, Repairs
from bsp.inputs.sources import HEAD, InMemory, Opened
from bsp.native.primitives import LANES, byte_class, inline, matches, trailing_zeros, word_at
from bsp.native.structs import Array
from bsp.text.causes import cause
from bsp.text.vectors import append_marks, is_white, same_bytes, skip_white

CDATA_START = int.from_bytes(b"![CDATA[", "little")
DOCTYPE = int.from_bytes(b"!DOCTYPE", "little")
MARK_START = UTF8_MARK[0]
OTHER_PROLOG = -3  # in place of a position: expat must read what is here

TEXT_OUTSIDE = cause("text lies outside the root element: {found}")
BAD_DECLARATION = cause("expected a comment or a CDATA section, found {found}")
SECOND_PROLOG = cause("--strict allows a declaration or a DOCTYPE only before the one root element")
INNER_PROLOG = cause("a declaration or a DOCTYPE lies inside an element; is the document before it truncated?")
OPEN_COMMENT = cause("this comment is never closed")
OPEN_CDATA = cause("this CDATA section is never closed")
OPEN_INSTRUCTION = cause("this processing instruction is never closed")
NUL = cause(HOLDS_NUL)

is_mark = byte_class(b"<\0", 64)


def _list_markup(scanner: XmlScanner) -> None:
    data, marks, count = scanner.events.window, scanner.marks, 0
    for base in range(scanner.position, scanner.until, 64):
        count = append_marks(marks, count, base, is_mark(data, base))
    marks[count] = scanner.until


@inline
def _emit_text(scanner: XmlScanner, kind: int, begin: int, end: int) -> None:
    if scanner.wants_text:
        emit(scanner.events, kind, begin, end, begin, begin)


def _before_high_half(data: Array, start: int, end: int) -> int:
    """Step back over a reference to the first half of a surrogate pair."""
    for at in range(end - 1, max(start, end - REFERENCE_LIMIT) - 1, -1):
        if data[at] == AMPERSAND:
            code, after = character_at(data, at, end)
            return at if data[at + 1] == HASH and after == end and is_high_half(code) else end
    return end


def _pause_in_text(scanner: XmlScanner, start: int, end: int) -> None:
    """Hand over the text so far, short of a split reference, pair of references, character or line end."""
    data = scanner.events.window
    is_read = scanner.wants_text or scanner.is_checked or scanner.dtd.has_structural_entities
    if is_read and not (scanner.is_last and end == scanner.size):
        end = max(start, end - 2 * scanner.is_checked)
        for at in range(end - 1, max(start, end - REFERENCE_LIMIT) - 1, -1):
            if data[at] == SEMICOLON or data[at] == AMPERSAND:
                end = at if data[at] == AMPERSAND else end
                break
        end = _before_high_half(data, start, end)
        for at in range(end - 1, max(start, end - 3) - 1, -1):
            if data[at] >> 6 != 2:
                end = at if data[at] >> 6 == 3 else end
                break
        if end > start and data[end - 1] == RETURN:
            end -= 1
    _emit_text(scanner, TEXT, end, end)
    scanner.position = end


def _pass_prolog(scanner: XmlScanner, at: int) -> int:
    """Pass a later document's prolog, if it is spelled as the first one is."""
    data, end = scanner.events.window, at + scanner.prolog_length
    if scanner.is_strict:
        return fail(scanner, SECOND_PROLOG, at)
    if not require_top(scanner):
        return fail(scanner, INNER_PROLOG, at)
    if end + 2 > scanner.size:
        return OTHER_PROLOG if scanner.is_last else CUT_SHORT
    has_root = end > at and data[end] == LESS and data[end + 1] >= COLON and data[end + 1] != QUESTION
    if not (has_root and same_bytes(data, at, scanner.prolog, 0, end - at)):
        return OTHER_PROLOG
    _emit_text(scanner, TEXT, at, end)
    return end


def _open_section(scanner: XmlScanner, at: int) -> int:
    data = scanner.events.window
    if at + 9 > scanner.size and not scanner.is_last:
        return CUT_SHORT
    if data[at + 1] == QUESTION:
        if word_at(data, at + 2) & 0xFFFFFF == XML and is_white(data[at + 5]):
            return _pass_prolog(scanner, at)
        kind, end = INSTRUCTION, at + 2
    elif data[at + 2] == DASH and data[at + 3] == DASH:
        kind, end = COMMENT, at + 4
    elif word_at(data, at + 1) == DOCTYPE:
        return _pass_prolog(scanner, at)
    elif word_at(data, at + 1) != CDATA_START:
        return fail(scanner, BAD_DECLARATION, at)
    elif require_inside(scanner):
        kind, end = TEXT_SECTION, at + 9
    else:
        return fail(scanner, TEXT_OUTSIDE, at)
    scanner.state, scanner.section_offset = kind, scanner.events.origin + at
    _emit_text(scanner, kind, at, end)
    return end


def _close_section(scanner: XmlScanner, start: int) -> int:
    """Find `-->`, `]]>` or `?>`, or else pause at the end of the block."""
    data, kind = scanner.events.window, scanner.state
    first = DASH if kind == COMMENT else CLOSING_BRACKET if kind == TEXT_SECTION else QUESTION
    length = 2 if kind == INSTRUCTION else 3
    for base in range(start, scanner.until, 32):
        hits = matches(data, base, first) & matches(data, base + length - 2, first)
        hits &= matches(data, base + length - 1, GREATER)
        hits |= matches(data, base, 0)
        if hits:
            at = base + trailing_zeros(hits)
            if at >= scanner.size:  # the padding
                break
            if not data[at]:
                _emit_text(scanner, TEXT, at, at)
                scanner.position = at
                return fail(scanner, NUL, at)
            scanner.state = CONTENT
            _emit_text(scanner, SECTION_END, at, at + length)
            return at + length
    if scanner.is_last and scanner.until == scanner.size:
        error = OPEN_COMMENT if kind == COMMENT else OPEN_CDATA if kind == TEXT_SECTION else OPEN_INSTRUCTION
        scanner.position = scanner.size
        return fail(scanner, error, scanner.section_offset - scanner.events.origin)
    _pause_in_text(scanner, start, max(start, scanner.until - 2))
    return CUT_SHORT


def _stop_in_text(scanner: XmlScanner, error: int, at: int) -> int:
    scanner.position = at
    return status_of(fail(scanner, error, at))


@inline
def _check_text(scanner: XmlScanner, data: Array, start: int, end: int) -> int:
    if may_be_top(scanner):
        letter = skip_white(data, start)
        if letter < end:
            if data[letter] == MARK_START and scanner.most + scanner.opens == scanner.closes and not scanner.is_strict:
                scanner.position = letter  # a later document may have a byte-order mark
                return INTERLUDE
            if not require_inside(scanner):
                return _stop_in_text(scanner, TEXT_OUTSIDE, letter)
    if scanner.dtd.has_structural_entities:
        reference = find_structural_entity(scanner.dtd, data, start, end)
        return GO_ON if reference < 0 else _stop_in_text(scanner, STRUCTURAL, reference)
    return GO_ON


def scan(scanner: XmlScanner) -> int:
    data, marks, until = scanner.events.window, scanner.marks, scanner.until
    _list_markup(scanner)
    at, index = scanner.position, 0
    while True:
        if scanner.state != CONTENT:
            at = _close_section(scanner, at)
            if at < 0:
                return status_of(at)
            while marks[index] < min(at, until):
                index += 1
        mark = marks[index]
        index += 1
        status = _check_text(scanner, data, at, min(mark, until))
        if status != GO_ON:
            return status
        if mark >= until:
            _pause_in_text(scanner, at, max(at, until))
            return end_input(scanner) if scanner.is_last and scanner.position == scanner.size else GO_ON
        second = data[mark + 1]
        is_section = second in (BANG, QUESTION)
        if mark >= scanner.stop and not is_section and data[mark]:
            _emit_text(scanner, TEXT, mark, mark)
            scanner.position = mark
            return STOPPED if mark + 1 < scanner.size or scanner.is_last else GO_ON
        if not data[mark]:
            at = fail(scanner, NUL, mark)
        elif second == SLASH:
            at = read_end_tag(scanner, mark)
        elif is_section:
            at = _open_section(scanner, mark)
            while marks[index] < min(at, until):  # those within a prolog
                index += 1
        else:
            at = read_start_tag(scanner, mark)
        if at < 0:
            _emit_text(scanner, TEXT, mark, mark)
            scanner.position = mark
            return INTERLUDE if at == OTHER_PROLOG else status_of(at)


SECTIONS = {b"<![CDATA[": b"]]>", b"<!--": b"-->", b"<?": b"?>"}
MARKUP = re.compile(rb"<(?:!--|!\[CDATA\[|[^!])")

LONGEST_REPEAT = 1 << 16  # bytes of a prolog that the scanner itself may pass


class Xml(Format):
    scan, spell = scan, spell_names
    has_tags = has_attributes = True

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        self._mode, may_be_empty = opened.source.mode, opened.source.format_if_empty
        if may_be_empty and len(head := opened.prefix(HEAD)) < HEAD and not head[self.body :].strip():
            self.prolog, self.body, self.first_state = (
                Prolog(InMemory(opened.source, memoryview(b"<a/>"))),
                len(head),
                CONTENT,
            )
        else:
            self.prolog = Prolog(opened)
            self.body = self.prolog.root_offset
        self._dtd = dtd_of(self.prolog.declared, self.encoding, self._mode == STRICT)
        self.appendix, self.warnings = self._dtd.appendix, self.prolog.warnings
        is_repeatable = self.body <= LONGEST_REPEAT and not self.prolog.invalid_bytes
        self.asides = self.first_asides = self.prolog.asides if wants.asides else ()
        self._repeat = self.prolog.text.removeprefix(UTF8_MARK).lstrip() if is_repeatable and not self.asides else b""

    def new_scanner(self) -> Scanner:
        # A name that the encoding cannot spell becomes one that no tag can hold.
        name = (self.wants.value_attribute or "").encode(self.encoding, "xmlcharrefreplace")
        scanner = XmlScanner(dtd=self._dtd, is_strict=self._mode == STRICT, is_checked=bool(self._mode))
        scanner.value_name, scanner.value_name_length = np.frombuffer(name + bytes(LANES), np.uint8), len(name)
        scanner.prolog, scanner.prolog_length = np.frombuffer(self._repeat + bytes(LANES), np.uint8), len(self._repeat)
        return scanner

    def new_scan(self, opened: Opened, offset: int, repairs: Repairs) -> Callable[[Any], int]:
        plain = super().new_scan(opened, offset, repairs)
        if not self._mode:
            return plain
        from bsp.formats.xml.checks import INVALID_BYTE, REPAIRS, Checker, checked

        if offset == self.body:
            repairs.note(REPAIRS[INVALID_BYTE], opened.source.path, self.prolog.invalid_bytes)
        decoder = Decoder(self._dtd.entities, self.encoding, False, lambda _: None)
        checker = Checker(decoder, self.body, self._mode == STRICT and self.prolog.codec == "ascii")
        return partial(checked, plain, checker, repairs, opened.source.path)

    def skip_interlude(self, opened: Opened, offset: int, state: int) -> tuple[int, int]:
        """Read a later document's prolog."""
        ahead = opened.read(offset, 64)
        refuse_second_mark(opened.source.path, ahead, offset)
        if not ahead.removeprefix(UTF8_MARK).lstrip().startswith(b"<"):
            raise InputError(opened.source.path, describe(TEXT_OUTSIDE, ahead), offset)
        later = Prolog(opened, offset)
        later.check_agrees(self.prolog)
        opened.warnings |= later.warnings
        self.asides = later.asides if self.wants.asides else ()
        return later.root_offset, CONTENT

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        spellings.is_lenient = self._mode == LENIENT
        status = super().spell_names(opened, scanner, spellings)
        spellings.error = INVALID_BYTES if status else 0
        return status

    def attach(self, scanner: Scanner, window: Array) -> None:
        super().attach(scanner, window)
        scanner.events.has_defaults = self._dtd.has_attribute_rules

    def new_decoder(self, warn: Callable[[str], None], text: Any = None) -> Decoder:
        return Decoder(self._dtd.entities, self.encoding, self._mode == LENIENT, warn, text)

    def guess(self, data: bytes, offset: int) -> int:
        at = 1
        # A section's end with no start before it means that we began inside that section.
        for start, end in SECTIONS.items():
            closing = data.find(end)
            if closing >= 0 and data.find(start, 0, closing) < 0 and (at == 1 or closing < at):
                at = closing + len(end)
        while at >= 0 and (found := MARKUP.search(data, at)):
            if found[0] not in SECTIONS:
                return found.start()
            at = data.find(SECTIONS[found[0]], found.end())
        return -1

    def details(self, scanner: Scanner) -> dict[str, object]:
        at = max(scanner.error_at, 0) + 2
        name = scanner.events.window[at : at + 200].tobytes().split(b">")[0].strip()
        details: dict[str, object] = {"name": name.decode(self.encoding, "replace")}
        if scanner.opens:
            opened = TagList.of(scanner.open_tags, scanner.opens).part(scanner.opens - 1, scanner.opens)
            details["mismatch"] = self.mismatch(opened.tag(0), name, int(opened.offsets[0]))
        return details

    @staticmethod
    def mismatch(opened: bytes, closed: bytes, opened_at: int) -> str:
        start, end = (name[:200].decode(errors="backslashreplace") for name in (opened, closed))
        return f"the end tag </{end}> does not match the start tag <{start}> at byte {opened_at}"
