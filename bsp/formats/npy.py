"""A one-dimensional NumPy array of int32: a value opens a node, and -2**31 closes it."""

import io
from itertools import accumulate

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import CLOSE, OPEN, Wants
from bsp.formats.format import Format
from bsp.formats.scanner import FAILED, GO_ON, STOPPED, Scanner, close_node, end_input, fail
from bsp.inputs.sources import Opened
from bsp.native.primitives import count_ones, matches
from bsp.native.structs import Int32s
from bsp.text.causes import cause

CLOSE_TOKEN = -(2**31)
MAGIC = b"\x93NUMPY"

EXTRA_CLOSE = cause("this close has no node to close")
WRONG_LENGTH = cause("the header promises data up to byte {data_end}; is the file truncated, or padded?")

# How far the depth dips within eight tokens, for each pattern of closes among them.
DIP = np.array([-min(accumulate((1 - 2 * (bits >> i & 1) for i in range(8)), initial=0)) for bits in range(256)])


class NpyScanner(Scanner):
    tokens: Int32s  # the window again
    data_end: int


def _track_depth(scanner: NpyScanner, count: int) -> int:
    """Count the opens and closes, eight at a time. Return how many tokens are in order."""
    kind = scanner.events.kind
    opens = scanner.opens
    for group in range(0, count, 8):
        closing = matches(kind, group, CLOSE) & 0xFF
        if DIP[closing] <= opens and group + 8 <= count:
            opens += 8 - 2 * count_ones(closing)
            continue
        scanner.opens = opens
        for index in range(group, min(group + 8, count)):
            if kind[index] == OPEN:
                scanner.opens += 1
            elif not close_node(scanner):
                return index
        opens = scanner.opens
    scanner.opens = opens
    return count


def scan(scanner: NpyScanner) -> int:
    events = scanner.events
    tokens, kind, value = scanner.tokens, events.kind, events.value
    first = scanner.position >> 2
    data_end = scanner.data_end - events.origin
    count = max(min((min(scanner.stop, scanner.until) + 3) >> 2, min(scanner.size, data_end) >> 2) - first, 0)
    for index in range(count):
        kind[index] = CLOSE if tokens[first + index] == CLOSE_TOKEN else OPEN
    if scanner.wants_values:
        for index in range(count):
            value[index] = tokens[first + index]
    events.count = _track_depth(scanner, count)
    scanner.position = at = 4 * (first + events.count)
    if events.count < count:
        fail(scanner, EXTRA_CLOSE, at)
    elif at == data_end == scanner.size:
        return end_input(scanner) if scanner.is_last else GO_ON
    elif at >= data_end or (scanner.is_last and at + 4 > scanner.size):
        fail(scanner, WRONG_LENGTH, min(scanner.size, data_end))
    else:
        return STOPPED if at >= scanner.stop and at + 4 <= scanner.size else GO_ON
    return FAILED


class Npy(Format):
    has_text = False
    scan = scan

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        path, head = opened.source.path, io.BytesIO(opened.prefix(1 << 14))
        if not head.getvalue().startswith(MAGIC):
            raise InputError(path, f"expected a NumPy array, found {head.read(16)!r}", 0)
        try:
            header = np.lib.format
            read = header.read_array_header_1_0 if header.read_magic(head)[0] == 1 else header.read_array_header_2_0
            shape, _, dtype = read(head)
        except Exception as error:  # NumPy lets the errors of Python's own parser through
            raise InputError(path, f"the array's header is damaged: {error}", 0) from None
        if len(shape) != 1 or dtype != np.dtype("<i4"):
            found = f"found {dtype} of shape {shape}"
            raise InputError(path, f"expected one dimension of int32, {found}; save it with astype('<i4')", 0)
        if shape[0] <= 0:
            raise InputError(path, "the input holds no tree", 0)
        self.body = head.tell()
        self._data_end = self.body + 4 * shape[0]

    def new_scanner(self) -> Scanner:
        return NpyScanner(data_end=self._data_end)

    def attach(self, scanner: Scanner, window: np.ndarray) -> None:
        super().attach(scanner, window)
        assert isinstance(scanner, NpyScanner)
        scanner.tokens = window[: len(window) // 4 * 4].view(np.int32)

    def guess(self, data: bytes, offset: int) -> int:
        return 1 + (self.body - offset - 1) % 4

    def details(self, scanner: Scanner) -> dict[str, object]:
        return {"data_end": self._data_end}
