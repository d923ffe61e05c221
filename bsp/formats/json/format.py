"""JSON as a format: where a chunk starts, and what each mode of reading adds to the scan."""

import re
from typing import Any

import numpy as np

from bsp.formats.events import Wants
from bsp.formats.format import Format, ReadInto
from bsp.formats.json.escapes import GROWTH, spell_names
from bsp.formats.json.every_byte import check_strictly, list_invalid_bytes
from bsp.formats.json.faults import IN_ARRAY, IN_OBJECT
from bsp.formats.json.layout import HEAD, layout_of, spreads_values
from bsp.formats.json.lines import SoundLines
from bsp.formats.json.scalars import ANY_LAYOUT, LINES, JsonScanner
from bsp.formats.json.scan import BEFORE_TREE, BETWEEN_TREES, scan
from bsp.formats.scanner import Scanner
from bsp.inputs.repairs import LENIENT, STRICT, Repairs
from bsp.inputs.sources import Opened
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.text.causes import message_of
from bsp.text.lists import IntList

REPLACED = "invalid bytes became U+FFFD"

_TEXT = rb'(?>[^"\\\n]++|\\.)*+'
_CLOSING = rb'(?:"(?=[ \t]*+(?:[,:\]}\r\n]|\Z))|\\?\Z)'
REST_OF_STRING = re.compile(_TEXT + _CLOSING)
_WORDS = rb"true|false|null|NaN|Infinity"
PLAUSIBLE = re.compile(rb"[a-zIN]{0,8}(?>[-+.\deE\s\x1e,:\[\]{}]++|" + _WORDS + rb'|"' + _TEXT + _CLOSING + rb")*+")
TO_DELIMITER = re.compile(rb'(?>[^",\[\]{}]++|"' + _TEXT + rb'")*+(?=[,\[\]{}])')
NEAR = 256  # bytes of a string, past which the pattern is too slow


def _may_close(data: bytes) -> bool:
    """Tell whether there is a line break, or a quote that has not exactly one backslash before it."""
    codes = np.frombuffer(data, np.uint8)
    is_slash = codes == ord("\\")
    return b"\n" in data or bool(((codes[2:] == ord('"')) & (is_slash[:-2] | ~is_slash[1:-1])).any())


def _string_end(data: bytes, at: int) -> int | None:
    """Return where the string ends that `at` lies in, if it can lie in one."""
    found = REST_OF_STRING.match(data, at, NEAR)
    if found and found.end() == NEAR and not _may_close(data[NEAR - 3 :]):
        return len(data)
    found = REST_OF_STRING.match(data, at)
    return found and found.end()


class Json(Format):
    scan, spell = scan, spell_names
    has_tags = True

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        source = opened.source
        self._mode, head = source.mode, opened.prefix(HEAD)[self.body :] if source.mode else b""
        layout = layout_of(head, source.is_lines)
        self._layout = layout if source.mode == STRICT else ANY_LAYOUT
        # Then a chunk is whole lines, since only a whole line can be judged.
        self._skips_lines = source.mode == LENIENT and layout == LINES and not spreads_values(head)
        may_be_empty = source.is_lines or self._skips_lines or source.format_if_empty
        self.first_state = BETWEEN_TREES if may_be_empty else BEFORE_TREE
        if self._skips_lines:
            self.usual_state = BETWEEN_TREES

    def new_scanner(self) -> Scanner:
        return JsonScanner(is_strict=self._mode == STRICT, due_layout=self._layout)

    def attach(self, scanner: Scanner, window: Array) -> None:
        scanner.events.window, scanner.events.mends_bytes = window, self._mode == LENIENT

    def supply(self, opened: Opened, start: int, end: int, repairs: Repairs) -> tuple[ReadInto, bool]:
        return (SoundLines(opened, start, end, repairs) if self._skips_lines else opened).read_into, self._skips_lines

    def after_block(self, opened: Opened, scanner: Any, status: int, repairs: Repairs) -> int:
        if self._mode == LENIENT:
            kernel(list_invalid_bytes)(scanner, places := IntList())
            repairs.note(REPLACED, opened.source.path, places.items[: places.size].tolist())
        return kernel(check_strictly)(scanner, status) if self._mode == STRICT else status

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        if self._mode == LENIENT:
            spellings.make_room(scanner.events, GROWTH * scanner.size)
        return super().spell_names(opened, scanner, spellings)

    def guess(self, data: bytes, offset: int) -> int:
        """Suppose that we are outside a string, and that we are inside; believe what reads as JSON for longer."""
        if self._skips_lines:
            return data.find(b"\n") + 1 or -1
        ends = (_string_end(data, at) for at in ((1, 2) if data.startswith(b"\\") else (1,)))

        def reach(start: int) -> int:
            found = PLAUSIBLE.match(data, start)
            return min(found.end() if found else start, len(data) - len("false"))

        found = TO_DELIMITER.match(data, max([1, *filter(None, ends)], key=reach))
        return found.end() if found else -1

    @staticmethod
    def mismatch(opened: bytes, closed: bytes, opened_at: int) -> str:
        return message_of(IN_ARRAY if opened == b"[" else IN_OBJECT).format()
