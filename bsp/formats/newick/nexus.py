"""NEXUS: Newick trees, each after a `TREE name =`, among commands that `nexus_commands` skips.

A boundary's state holds the offset of the header that names the leaves, so that a chunk which
guessed the wrong one is folded again, and can read the right one.
"""

from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.formats.events import LEAF, Events, Wants
from bsp.formats.names import Spellings
from bsp.formats.newick.labels import COMMENT_START, QUOTE, is_quote, spell_label
from bsp.formats.newick.nexus_commands import Commands, Name
from bsp.formats.newick.nexus_headers import Header
from bsp.formats.newick.nodes import SEMICOLON, skip_blank, skip_quoted, unfinished
from bsp.formats.newick.scan import BEFORE_TREE, NO_END, NOT_A_TREE, Newick, scanning
from bsp.formats.scanner import CUT_SHORT, Scanner, fail
from bsp.inputs.sources import Opened
from bsp.native.cache import kernel
from bsp.native.primitives import byte_class, inline, word_at
from bsp.native.structs import Array, Struct
from bsp.text.causes import cause
from bsp.text.name_table import Names, look_up
from bsp.text.vectors import copy_bytes, finder, is_white

EQUALS, LEFT, STAR, UPPER_A, UPPER_Z, UNDERSCORE, SPACE = b"=(*AZ_ "
# A state is BEFORE_TREE, plus LATER_TAXA once taxa have been listed after the first tree, plus HEADER * offset.
LATER_TAXA, HEADER = 2, 4
END, BLOCK = (int.from_bytes(word, "little") for word in (b"end", b"block"))
TREE, LOWER_CASE = int.from_bytes(b"tree", "little"), 0x20202020

NO_EQUALS = cause("expected the '=' between a tree's name and the tree, found {found}")
NO_SEMICOLON = cause("the ';' that ends a tree is missing before {word}; if that is the root's name, quote it")

find_name_end = finder(byte_class(b"=;([" + bytes(range(33))))


def skip_header(scanner: Scanner, after: int) -> int:
    data = scanner.events.window
    at = skip_blank(scanner, after)
    if at < 0 or (at + len("utree ") > scanner.size and not scanner.is_last):
        return min(at, CUT_SHORT)
    if at == scanner.size:
        return at
    at += data[at] | 32 == ord("u")  # UTREE is an older spelling
    if word_at(data, at) & 0xFFFFFFFF | LOWER_CASE != TREE or not (
        is_white(data[at + 4]) or data[at + 4] == COMMENT_START or data[at + 4] == QUOTE or data[at + 4] == STAR
    ):
        return NOT_A_TREE
    at += len("tree")
    while True:
        at = at if at < 0 else skip_blank(scanner, at)
        if at < 0 or at >= scanner.size:
            return at if at < 0 else unfinished(scanner, NO_END, scanner.size)
        if data[at] == SEMICOLON or data[at] == LEFT:
            return fail(scanner, NO_EQUALS, at)
        if data[at] == EQUALS:
            at = skip_blank(scanner, at + 1)
            return unfinished(scanner, NO_END, at) if at >= scanner.size else at
        if data[at] == STAR:
            at += 1
        else:
            at = skip_quoted(scanner, at) if data[at] == QUOTE else find_name_end(data, at + 1)


def _refuse_end(scanner: Scanner, semicolon: int) -> int:
    """Fail if the last word of a root's label is really the END of the block."""
    events = scanner.events
    data, begin, end = events.window, events.name_begin[events.count], events.name_end[events.count]
    has_block = end - begin >= len("endblock") and word_at(data, end - 5) & 0xFFFFFFFFFF | 0x2020202020 == BLOCK
    word = end - (len("endblock") if has_block else len("end"))
    if word < begin or word_at(data, word) & 0xFFFFFF | 0x202020 != END or skip_blank(scanner, end) != semicolon:
        return semicolon
    if not is_white(data[word - 1]):
        if word > begin:
            return semicolon
        # Written as a label is, it is one if the block goes on, with TREE, UTREE or END.
        at = skip_blank(scanner, semicolon + 1)
        if at < 0 or (at >= scanner.size and not scanner.is_last):
            return min(at, CUT_SHORT)
        if data[at] | 32 == ord("t") or data[at] | 32 == ord("u") or data[at] | 32 == ord("e"):
            return semicolon
    return fail(scanner, NO_SEMICOLON, word)


@inline
def check_root(scanner: Scanner, delimiter: int) -> int:
    return _refuse_end(scanner, delimiter) if scanner.events.window[delimiter] == SEMICOLON else delimiter


class Table(Struct):
    keys: Names
    names: Spellings


@inline
def _entry_of(table: Table, text: Array, begin: int, end: int, is_quoted: bool) -> int:
    """Look up what a label means, as it is and then in lower case. Each is written after the label."""
    if len(table.keys.values) == 1:
        return 0
    stop = 2 * end - begin
    for at in range(begin, end):
        text[end + at - begin] = SPACE if text[at] == UNDERSCORE and not is_quoted else text[at]
    entry = look_up(table.keys, text, end, stop)
    if entry:
        return entry
    for at in range(end, stop):
        text[at] += 32 * (UPPER_A <= text[at] <= UPPER_Z)
    return look_up(table.keys, text, end, stop)


def spell_names(events: Events, spellings: Spellings, table: Table) -> int:
    """Only a leaf is translated: an inner node's number is its support."""
    size = spellings.bounds[0] = 0
    for index in range(events.count):
        start = size
        size = spell_label(spellings, size, events.window, events.name_begin[index], events.name_end[index])
        if size < 0:
            return size
        is_quoted = start < size and is_quote(events.window[events.name_begin[index]])
        entry = _entry_of(table, spellings.text, start, size, is_quoted) if events.kind[index] == LEAF else 0
        spellings.quoted[index] = table.names.quoted[entry - 1] != 0 if entry else is_quoted
        if entry:
            begin, end = table.names.bounds[entry - 1], table.names.bounds[entry]
            size = start + end - begin
            if size + 2 * len(events.window) > len(spellings.text):
                return 1  # no room
            copy_bytes(spellings.text, start, table.names.text, begin, end - begin)
        spellings.bounds[index + 1] = size
    return 0


def _table_of(names: dict[bytes, Name]) -> Table:
    spellings = Spellings.of([name.text for name in names.values()])
    spellings.quoted = np.array([name.is_quoted for name in names.values()], np.uint8)
    return Table(keys=Names({key: entry for entry, key in enumerate(names, 1)}), names=spellings)


def _warnings_of(header: Header, opened: Opened) -> set[str]:
    return {f"{opened.source.path}: {warning}" for warning in header.warnings}


class Nexus(Newick):
    scan, spell = scanning(skip_header, check_root), spell_names
    needs_end = has_headings = True

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        head = opened.read(self.body, 1024).lstrip()
        if head[:6].upper() != b"#NEXUS":
            found = (
                "Newick; pass --format newick" if head.startswith(b"(") else repr(head[:16].decode(errors="replace"))
            )
            raise InputError(opened.source.path, f"expected #NEXUS, found {found}", self.body)
        header = Header(commands := Commands(opened, self.body, b""), wants.names)
        if header.tree_at is None:
            raise InputError(opened.source.path, "the input holds no TREES block with a tree", commands.offset)
        self.body, self.first_state, self._first_taxa = header.tree_at, BEFORE_TREE, header.taxa
        self._first_table = _table_of(header.names(header.taxa, False)) if wants.names else None
        self._latest: tuple[int, Table] | None = None
        self.warnings |= _warnings_of(header, opened)

    def _header_after(self, opened: Opened, offset: int) -> tuple[Header, int]:
        """Read on from the end of a tree, and tell where that stopped."""
        commands = Commands(opened, offset, b"trees")
        return Header(commands, self.wants.names), commands.offset

    def _adopt(self, header: Header, state: int) -> None:
        """A state has room for one offset, so of the taxa after the first tree only the header's own are known."""
        has_later_taxa = bool(state & LATER_TAXA)
        taxa = header.taxa if has_later_taxa else self._first_taxa
        self._latest = state, _table_of(header.names(taxa, has_later_taxa))

    def skip_interlude(self, opened: Opened, offset: int, state: int) -> tuple[int, int]:
        if state & BEFORE_TREE:  # we found this command, and the scan would not take it
            raise InputError(opened.source.path, "expected a tree's name and '=' after TREE", offset)
        header, stop = self._header_after(opened, offset)
        if header.renames and header.tree_at is not None:
            state = HEADER * offset + (LATER_TAXA if header.taxa else state & LATER_TAXA)
            self._adopt(header, state)
        opened.warnings |= _warnings_of(header, opened)
        return (stop, 0) if header.tree_at is None else (header.tree_at, state + BEFORE_TREE)

    def _table(self, opened: Opened, state: int) -> Table | None:
        if not state:
            return self._first_table
        if self._latest is None or self._latest[0] != state:
            self._adopt(self._header_after(opened, state // HEADER)[0], state)
        assert self._latest
        return self._latest[1]

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        table = self._table(opened, scanner.state & ~BEFORE_TREE) or _table_of({})
        spellings.make_room(scanner.events)
        spellings.reserve("quoted", 0, scanner.events.count + 1)
        while (status := kernel(spell_names)(scanner.events, spellings, table)) > 0:
            spellings.make_room(scanner.events, 2 * len(spellings.text))
        return status
