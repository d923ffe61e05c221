"""Skip the bad lines of JSON Lines, by blanking them before the scanner sees them. Offsets stay as they are."""

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import Events
from bsp.formats.json.escapes import QUOTE, first_bad_escape
from bsp.formats.json.faults import KEY_LIMIT
from bsp.formats.json.scalars import JsonScanner, find_string_end, skip_word
from bsp.formats.json.scan import COLON, COMMA, NEWLINE, OBJECT, RECORD_SEPARATOR, is_delimited
from bsp.inputs.repairs import Repairs
from bsp.inputs.sources import Opened
from bsp.native.cache import kernel
from bsp.native.primitives import LANES, all_but, byte_class, inline
from bsp.native.structs import Array
from bsp.text.lists import ByteList, IntList, append
from bsp.text.vectors import finder

STEP, LINE_LIMIT = 1 << 19, 1 << 28
SKIPPED = "bad lines were skipped"
SPACE = ord(" ")
BAD = -1  # in place of a position

find_non_blank = finder(byte_class(all_but(b" \t\r")))


class Sieve(JsonScanner):
    """Its window holds whole lines, and then a line feed."""

    brackets: ByteList  # that are open
    bad_lines: IntList


@inline
def _skip_blank(data: Array, at: int) -> int:
    return at if data[at] > SPACE else find_non_blank(data, at)


@inline
def _skip_string(data: Array, at: int) -> int:
    end = find_string_end(data, at + 1)
    return end + 1 if data[end] == QUOTE and first_bad_escape(data, at, end) == end else BAD


@inline
def _skip_key(data: Array, at: int) -> int:
    """Return where the member's value starts."""
    end = _skip_string(data, at) if data[at] == QUOTE else BAD
    if end < 0 or end - 1 - at > KEY_LIMIT:
        return BAD
    colon = _skip_blank(data, end)
    return _skip_blank(data, colon + 1) if data[colon] == COLON else BAD


def _skip_value(sieve: Sieve, at: int) -> int:
    data, brackets = sieve.events.window, sieve.brackets
    brackets.size = 0
    while True:
        if brackets.size and brackets.items[brackets.size - 1] == OBJECT:
            at = _skip_key(data, at)
            if at < 0:
                return BAD
        first = data[at]
        if first | 32 == OBJECT:
            at = _skip_blank(data, at + 1)
            if data[at] != first + 2:
                append(brackets, first)
                continue
            at += 1
        else:
            at = _skip_string(data, at) if first == QUOTE else skip_word(sieve, at)
            if at < 0:
                return BAD
        while brackets.size and data[_skip_blank(data, at)] == brackets.items[brackets.size - 1] + 2:
            at, brackets.size = _skip_blank(data, at) + 1, brackets.size - 1
        if not brackets.size:
            return at
        at = _skip_blank(data, at)
        if data[at] != COMMA:
            return BAD
        at = _skip_blank(data, at + 1)


def _skip_line(sieve: Sieve, at: int) -> int:
    """Return the end of a line that the scanner would read if it stood alone."""
    data = sieve.events.window
    while True:
        at = _skip_blank(data, at)
        if data[at] == NEWLINE:
            return at
        while data[at] == RECORD_SEPARATOR:
            at = _skip_blank(data, at + 1)
        at = _skip_value(sieve, at)
        if at < 0 or not (data[at] <= SPACE or is_delimited(data[at])):
            return BAD


def blank_bad_lines(sieve: Sieve) -> int:
    data, start = sieve.events.window, 0
    while start < sieve.size:
        end = _skip_line(sieve, start)
        if end < 0:
            append(sieve.bad_lines, start)
            end = start
            while data[end] != NEWLINE:
                data[end], end = SPACE, end + 1
        start = end + 1
    return 0


class SoundLines:
    """The lines that start from `start`, where one does, up to `end`. They are read once, in order."""

    def __init__(self, opened: Opened, start: int, end: int, repairs: Repairs) -> None:
        self._opened, self._offset, self._end, self._repairs = opened, start, end, repairs
        self._sieve = Sieve(events=Events(), brackets=ByteList(), bad_lines=IntList(), is_last=1)
        self._ready = memoryview(b"")

    def _next_lines(self) -> bytearray:
        left, lines = self._end - self._offset, bytearray()
        size = min(STEP, left + 4096)
        while True:
            piece = bytearray(size)
            del piece[self._opened.read_into(memoryview(piece), self._offset + len(lines)) :]
            lines += piece
            if whole := lines.find(b"\n", left - 1) + 1 or (len(piece) == size and lines.rfind(b"\n") + 1):
                self._opened.give_back(bytes(lines[whole:]), self._offset + whole)
                del lines[whole:]
            if whole or len(piece) < size:
                return lines
            if len(lines) >= LINE_LIMIT:
                cause = f"this line is longer than the limit of {LINE_LIMIT >> 20} MiB that --lenient has"
                raise InputError(self._opened.source.path, cause, self._offset)
            size = min(2 * size, LINE_LIMIT - len(lines))

    def _sift(self, lines: bytearray) -> memoryview:
        sieve, bad = self._sieve, self._sieve.bad_lines
        sieve.size, bad.size = len(lines), 0
        lines += b"\n" + bytes(2 * LANES)
        sieve.events.window = np.frombuffer(lines, np.uint8)
        kernel(blank_bad_lines)(sieve)
        self._repairs.note(SKIPPED, self._opened.source.path, (self._offset + bad.items[: bad.size]).tolist())
        self._offset += sieve.size
        return memoryview(lines)[: sieve.size]

    def read_into(self, buffer: memoryview, offset: int) -> int:
        filled = 0
        while filled < len(buffer):
            if not self._ready and self._offset < self._end:
                self._ready = self._sift(self._next_lines())
            if not self._ready:
                break
            count = min(len(self._ready), len(buffer) - filled)
            buffer[filled : filled + count], self._ready = self._ready[:count], self._ready[count:]
            filled += count
        return filled
