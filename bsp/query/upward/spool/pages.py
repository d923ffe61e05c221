"""Memory that lives in scratch files, seen through a small cache of pages.

An address names a chunk, one of its spaces, and an offset. So a string or a row can be referred
to from anywhere, and memory stays flat however much a query keeps.
"""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from bsp.base.spool import Spool
from bsp.native.primitives import LANES, call_python, inline, shift_right
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.text.vectors import copy_bytes

# The spaces: elements' strings; other strings and links; rows in document order.
TEXT_SPACE, SMALL_SPACE, ROW_SPACE = range(3)
SPACE_BITS, CHUNK_BITS = 40, 42
CHUNK_LIMIT = (1 << 20) - 1
PAGE_BITS = 16
PAGE = 1 << PAGE_BITS
STRIDE = PAGE + LANES
SLOTS, HINT_BITS = 256, 12


def first_address(chunk: int, space: int) -> int:
    return (chunk + 1) << CHUNK_BITS | space << SPACE_BITS  # so that no address is 0


def chunk_at(address: int) -> int:
    return (address >> CHUNK_BITS) - 1


class Pages(Struct):
    memory: Bytes
    words: Ints  # the same memory
    held: Ints  # the page in each slot
    dirty: Bytes
    hints: Int32s  # where a page probably is, by its hash
    ends: Ints  # the next free address in each space
    fetch: int
    wanted: int
    hint: int

    def __init__(self) -> None:
        memory = np.empty(SLOTS * STRIDE, np.uint8)
        super().__init__(memory=memory, words=memory.view(np.int64), held=np.zeros(SLOTS, np.int64))
        self.dirty, self.hints = np.zeros(SLOTS, np.uint8), np.zeros(1 << HINT_BITS, np.int32)
        self.fetch = self.callback(Pages._load)
        self._victims = cycle(range(SLOTS))
        self.open({}, 0)

    def open(self, spools: Mapping[int, Spool], chunk: int) -> None:
        """Start afresh, given the spools by chunk, and append to one chunk's spaces."""
        self._spools = spools
        self._slots: dict[int, int] = {}
        self.held[:], self.dirty[:] = 0, 0
        self.ends = np.array([first_address(chunk, space) for space in range(3)])

    def _place(self, page: int) -> tuple[Spool, int, int]:
        address = page << PAGE_BITS
        return self._spools[chunk_at(address)], address >> SPACE_BITS & 3, address & (1 << SPACE_BITS) - 1

    def _store(self, slot: int) -> None:
        page = int(self.held[slot])
        spool, space, offset = self._place(page)
        end = int(self.ends[space]) - (page << PAGE_BITS)
        spool.write_at(space, offset, self.memory.data[slot * STRIDE :][: end if 0 < end < PAGE else PAGE])
        self.dirty[slot] = 0

    def _load(self) -> None:
        page = self.wanted
        if page not in self._slots:
            slot = next(self._victims)
            if self.dirty[slot]:
                self._store(slot)
            self._slots.pop(int(self.held[slot]), None)
            self._slots[page], self.held[slot] = slot, page
            is_new = 0 <= (page << PAGE_BITS) - int(self.ends[page >> SPACE_BITS - PAGE_BITS & 3]) < PAGE
            if not is_new:
                spool, space, offset = self._place(page)
                spool.read_into(space, offset, self.memory.data[slot * STRIDE :][:PAGE])
        self.hints[self.hint] = self._slots[page]

    def flush(self) -> None:
        for slot in np.flatnonzero(self.dirty).tolist():
            self._store(slot)


@inline
def _locate(pages: Pages, address: int, writes: int) -> int:
    page = address >> PAGE_BITS
    hint = shift_right(page * -0x61C8864680B583EB, 64 - HINT_BITS)
    if pages.held[pages.hints[hint]] != page:
        pages.wanted, pages.hint = page, hint
        call_python(pages.fetch)
    slot = pages.hints[hint]
    pages.dirty[slot] |= writes
    return slot * STRIDE + (address & PAGE - 1)


def get(pages: Pages, address: int, word: int) -> int:
    return pages.words[_locate(pages, address + 8 * word, 0) >> 3]


def put(pages: Pages, address: int, word: int, value: int) -> None:
    pages.words[_locate(pages, address + 8 * word, 1) >> 3] = value


def allocate(pages: Pages, space: int, words: int) -> int:
    """Return the address of some new words, all zero."""
    address = pages.ends[space] = pages.ends[space] + 7 & -8
    for word in range(words):
        put(pages, address, word, 0)
        pages.ends[space] += 8
    return address


def append(pages: Pages, space: int, data: Array, begin: int, end: int) -> None:
    while begin < end:
        address = pages.ends[space]
        length = min(end - begin, PAGE - (address & PAGE - 1))
        copy_bytes(pages.memory, _locate(pages, address, 1), data, begin, length)
        pages.ends[space], begin = address + length, begin + length


def copy_out(pages: Pages, address: int, length: int, target: Array, at: int) -> int:
    while length > 0:
        part = min(length, PAGE - (address & PAGE - 1))
        copy_bytes(target, at, pages.memory, _locate(pages, address, 0), part)
        address, at, length = address + part, at + part, length - part
    return at
