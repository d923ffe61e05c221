"""List the keys of the annotations in some phylogenies: those for which `find_annotation` would find a value."""

from typing import Any

from bsp.formats.events import OPEN, Events
from bsp.formats.newick.annotations import enter_annotation, pair_after
from bsp.formats.newick.labels import COMMENT_END, is_quote
from bsp.formats.reader import Reader
from bsp.native.cache import kernel
from bsp.native.structs import Struct
from bsp.text.lists import IntList
from bsp.text.name_table import Names, look_up


class Search(Struct):
    """It goes on from event `index`, and stops at a key that is not known, which is then `begin:end`."""

    events: Events
    headings: IntList  # as the scanner lists them
    known: Names
    index: int
    heading: int
    begin: int
    end: int


def _has_new_key(search: Search, at: int, end: int) -> bool:
    data = search.events.window
    while True:
        at, separator = enter_annotation(data, at, end)
        if at > end:
            return False
        while data[at] != COMMENT_END:
            search.begin, search.end, _, _, at = pair_after(data, at, separator)
            if search.begin < search.end and not look_up(search.known, data, search.begin, search.end):
                return True


def find_new_key(search: Search) -> int:
    events, headings = search.events, search.headings
    for index in range(search.index, events.count + 1):
        search.index = index
        while search.heading < headings.size and headings.items[search.heading] <= index:
            if _has_new_key(search, headings.items[search.heading + 1], headings.items[search.heading + 2]):
                return 1
            search.heading += 3
        if index < events.count and events.kind[index] != OPEN:
            at = events.begin[index]
            if is_quote(events.window[events.name_begin[index]]):
                if _has_new_key(search, at, events.name_begin[index]):
                    return 1
                at = events.name_end[index]
            if _has_new_key(search, at, events.end[index]):
                return 1
    return 0


class Keys:
    """The first `most` that a reader meets, in order."""

    def __init__(self, reader: Reader, most: int) -> None:
        scanner: Any = reader.scanner
        scanner.keeps_headings = reader.format.has_headings
        self._search = Search(events=reader.events, headings=scanner.headings, known=Names({}))
        self._found, self._most, self._encoding = dict[bytes, int](), most, reader.format.encoding

    def add_block(self) -> None:
        search = self._search
        search.index = search.heading = 0
        while len(self._found) < self._most and kernel(find_new_key)(search):
            self._found[search.events.window[search.begin : search.end].tobytes()] = 1
            search.known = Names(self._found)
        search.headings.size = 0

    @property
    def names(self) -> list[str]:
        return [key.decode(self._encoding, "replace") for key in self._found]
