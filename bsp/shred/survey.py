"""What the root learns from the rolls of some inputs: their paths, and where each roll lies among them."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from bsp.formats.json.layout import HEAD, layout_of
from bsp.formats.json.scalars import ONE_VALUE
from bsp.formats.reader import Reader
from bsp.inputs.sources import Source
from bsp.shred.graft import Graft, Joint
from bsp.shred.outline import Outline
from bsp.shred.records import Collection, choose_tables, tables_at
from bsp.shred.shredder import Roll, opened, trie_of

if TYPE_CHECKING:
    from bsp.shred.schema_file import Schema


class Reel(NamedTuple):
    """A roll in its place."""

    roll: Roll
    joint: Joint
    input: int


class Shredded(NamedTuple):
    """A chunk's note."""

    rolls: Sequence[Roll]
    may_be_lines: bool = False  # whether the input's first value is on one line


def may_be_lines(reader: Reader, is_first: bool) -> bool:
    if reader.opened.source.format != "json" or not is_first or reader.opened.source.is_lines:
        return False
    head = reader.opened.prefix(HEAD)
    text = head[reader.format.body :].strip()
    return (len(head) == HEAD or b"\n" in text) and layout_of(text, False) != ONE_VALUE


class Survey:
    def __init__(self, graft: Graft, folder: str) -> None:
        self.graft, self._folder = graft, folder
        self.reels: list[Reel] = []
        self.sources: list[Source] = []
        self.first_documents: list[int] = []  # of each input
        self._may_be_lines: list[bool] = []

    def add(self, source: Source, is_first: bool, shredded: Shredded) -> None:
        if is_first:
            self.graft.begin_input()
            self.sources.append(source)
            self.first_documents.append(self.graft.documents)
            self._may_be_lines.append(False)
        self._may_be_lines[-1] |= shredded.may_be_lines
        for _, group in groupby(shredded.rolls, lambda roll: roll.file):
            with opened((rolls := list(group))[0], self._folder) as file:
                self.reels += [Reel(roll, self.graft.add(trie_of(roll, file)), len(self.sources) - 1) for roll in rolls]

    @property
    def lines(self) -> list[bool]:
        """Tell of each input whether it is JSON Lines: by its name, or as it has several values."""
        ends = [*self.first_documents[1:], self.graft.documents]
        inputs = zip(self.sources, self._may_be_lines, self.first_documents, ends, strict=True)
        return [
            source.format == "json" and (source.is_lines or (may and end > first + 1))
            for source, may, first, end in inputs
        ]

    def tables(self, schema: "Schema | None" = None) -> tuple[Outline, dict[str, Collection]]:
        outline = Outline(self.graft)
        if schema is None:
            return outline, choose_tables(outline, self.lines)
        return outline, tables_at(outline, {name: table.steps for name, table in schema.tables.items()})
