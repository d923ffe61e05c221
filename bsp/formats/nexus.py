"""NEXUS: Newick trees, each after a `TREE name =`, among commands that `nexus_commands` skips.

A boundary's state holds the offset of the TRANSLATE table in force, so that a chunk which guessed
the wrong table is folded again.
"""

from typing import Any

from bsp.errors import InputError
from bsp.formats.events import LEAF, Events, Wants
from bsp.formats.lookup import Names, look_up
from bsp.formats.names import Spellings, spell_name
from bsp.formats.newick import (
    BEFORE_TREE,
    COMMENT_START,
    NO_END,
    NOT_A_TREE,
    QUOTE,
    SEMICOLON,
    Newick,
    scanning,
    skip_blank,
    skip_quoted,
    unfinished,
)
from bsp.formats.nexus_commands import Commands
from bsp.formats.scanner import CUT_SHORT, Scanner, cause, fail, finder, is_white
from bsp.formats.sources import Opened
from bsp.formats.tags import copy_bytes
from bsp.native.cache import kernel
from bsp.native.memory import Struct
from bsp.native.primitives import byte_class, word_at

EQUALS, LEFT = b"=("
TREE, LOWER_CASE = int.from_bytes(b"tree", "little"), 0x20202020

NO_EQUALS = cause("expected the '=' between a tree's name and the tree, found {found}")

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
        is_white(data[at + 4]) or data[at + 4] == COMMENT_START or data[at + 4] == QUOTE or data[at + 4] == ord("*")
    ):
        return NOT_A_TREE
    while True:
        at = skip_quoted(scanner, at) if data[at] == QUOTE else find_name_end(data, at + 1)
        at = at if at < 0 else skip_blank(scanner, at)
        if at < 0 or at >= scanner.size:
            return at if at < 0 else unfinished(scanner, NO_END, scanner.size)
        if data[at] == SEMICOLON or data[at] == LEFT:
            return fail(scanner, NO_EQUALS, at)
        if data[at] == EQUALS:
            at = skip_blank(scanner, at + 1)
            return unfinished(scanner, NO_END, at) if at >= scanner.size else at


class Table(Struct):
    keys: Names
    names: Spellings


def spell_names(events: Events, spellings: Spellings, table: Table) -> int:
    """Only a leaf is translated: an inner node's number is its support."""
    size = spellings.bounds[0] = 0
    for index in range(events.count):
        start = size
        size = spell_name(spellings, size, events.window, events.name_begin[index], events.name_end[index])
        if size < 0:
            return size
        entry = look_up(table.keys, spellings.text, start, size) if events.kind[index] == LEAF else 0
        if entry:
            begin, end = table.names.bounds[entry - 1], table.names.bounds[entry]
            size = start + end - begin
            if size + 2 * len(events.window) > len(spellings.text):
                return 1  # no room
            copy_bytes(spellings.text, start, table.names.text, begin, end - begin)
        spellings.bounds[index + 1] = size
    return 0


class Nexus(Newick):
    scan, spell = scanning(skip_header), spell_names

    def __init__(self, opened: Opened, wants: Wants) -> None:
        super().__init__(opened, wants)
        head = opened.read(self.body, 1024).lstrip()
        if head[:6].upper() != b"#NEXUS":
            found = (
                "Newick; pass --format newick" if head.startswith(b"(") else repr(head[:16].decode(errors="replace"))
            )
            raise InputError(opened.source.path, f"expected #NEXUS, found {found}", self.body)
        self._table: tuple[int, Table] | None = None
        self.body, state = self._find_tree(Commands(opened, self.body), 0, False)
        if not state & BEFORE_TREE:
            raise InputError(opened.source.path, "the input holds no TREES block with a tree", self.body)
        self.first_state, self.usual_state = state, state ^ BEFORE_TREE

    def _find_tree(self, commands: Commands, table_at: int, is_in_trees: bool) -> tuple[int, int]:
        for keyword, offset in commands:
            if keyword in (b"tree", b"utree") and is_in_trees:
                return offset, 2 * table_at + BEFORE_TREE
            if keyword in (b"begin", b"end", b"endblock"):
                is_in_trees, table_at = keyword == b"begin" and commands.word().lower() == b"trees", 0
            elif keyword == b"translate" and is_in_trees and self.wants.names:
                table_at = commands.offset
                self._read_table(commands)
        return commands.offset, 0

    def skip_interlude(self, opened: Opened, offset: int, state: int) -> tuple[int, int]:
        if state & BEFORE_TREE:  # we found this command, and the scan would not take it
            raise InputError(opened.source.path, "expected a tree's name and '=' after TREE", offset)
        return self._find_tree(Commands(opened, offset), state // 2, True)

    def _read_table(self, commands: Commands | None) -> None:
        offset, pairs = (commands.offset, commands.translations()) if commands else (0, {})
        keys = Names({key: entry for entry, key in enumerate(pairs, 1)})
        self._table = offset, Table(keys=keys, names=Spellings.of(list(pairs.values())))

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        table_at = scanner.state // 2
        if self._table is None or self._table[0] != table_at:
            self._read_table(Commands(opened, table_at) if table_at else None)
        assert self._table
        spellings.make_room(scanner.events)
        while (status := kernel(spell_names)(scanner.events, spellings, self._table[1])) > 0:
            spellings.make_room(scanner.events, 2 * len(spellings.text))
        return status
