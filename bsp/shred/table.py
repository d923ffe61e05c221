"""One table of every field: its layout, the tasks that it is cut into, and the batches of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, takewhile
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import Error
from bsp.formats.reader import FAR
from bsp.outputs.arrays import from_texts
from bsp.outputs.destination import Destination
from bsp.shred.arrays import Arrays
from bsp.shred.columns import SIZE, TEXT_SIZE, Columns
from bsp.shred.fields import FILE, Field, lay_out
from bsp.shred.fill import KERNELS, ROWS, SPELLING, Filler, end_spelling, fill
from bsp.shred.nodes import CONTENT, FORM_BITS, SPACE
from bsp.shred.outline import Outline
from bsp.shred.paths import COUNT, ROW
from bsp.shred.program import Linked
from bsp.shred.records import Collection
from bsp.shred.shredder import opened, pages_of, trie_of
from bsp.shred.survey import Reel

# A batch ends at so many bytes of values, or so many slots, which a sparse table has far more of. Each column of a
# batch has a cost, so a wide one may be twice as large.
BATCH_BYTES, TEXT_BATCH_BYTES, COLUMN_BYTES, BATCH_SLOTS = 1 << 24, 1 << 22, 1 << 16, 3 << 22
ROOMY = 1.15  # times what a column is expected to hold
SMALLEST_TASK = 1 << 20
INPUT_SHIFT = 44  # of an input's number, above a place in it


class Files(NamedTuple):
    """The envelope's first column."""

    names: Sequence[str]
    first_documents: Sequence[int]
    keeps_documents: bool


class Stretch(NamedTuple):
    """A task has the rows that start on its own reels. The last may end on those that follow."""

    own: Sequence[Reel]
    onward: Sequence[Reel] = ()


@dataclass(frozen=True)
class Table:
    fields: Field
    program: Linked
    records: frozenset[int]  # their paths
    paths: int  # how many words the graft has
    is_xml: bool
    destination: Destination
    addresses: frozenset[str]
    files: Files | None = None

    @classmethod
    def of(
        cls, outline: Outline, rows: Collection, types: Mapping[str, str], destination: Destination, is_numbered: bool
    ) -> "Table":
        fields, planner = lay_out(outline, rows, types, destination.kind if destination.is_text else "", is_numbered)
        size, addresses = ROW * len(outline.rows), frozenset(planner.addresses)
        is_xml = outline.format == "xml"
        return cls(fields, planner.program.linked(), frozenset(rows.members), size, is_xml, destination, addresses)

    def _batch(self, columns: Columns, levels: Any, renamed: dict[str, str]) -> dict[str, Any]:
        if levels.max() >= 1 << 31:
            raise Error("one row has more than the limit of 2**31 items in a list; select smaller records")
        batch = Arrays(columns, levels, None if self.destination.is_text else renamed).table(self.fields)
        if self.files is None:
            return batch
        from bsp.outputs.arrays import from_numbers, numbers_of

        documents = next(iter(batch))
        numbers = numbers_of(batch[documents] if self.files.keeps_documents else batch.pop(documents), np.int64)
        names = from_texts(self.files.names)
        if len(names) > 1 or len(numbers) != 1:
            names = names.take(from_numbers(np.searchsorted(self.files.first_documents, numbers, "right") - 1))
        return {
            next(name for count in range(len(batch) + 1) if (name := "#" * count + FILE) not in batch): names,
            **batch,
        }

    def empty_batch(self, renamed: dict[str, str]) -> dict[str, Any]:
        rooms = np.zeros(len(self.program.columns) + 1, np.int64)
        return self._batch(Columns(rooms, rooms), 0 * self.program.level_counts, renamed)

    def stretches(self, reels: Sequence[Reel], count: int) -> list[Stretch]:
        """Cut the reels that hold rows into about so many tasks of equal size."""
        is_record = np.zeros(self.paths + 1, bool)
        is_record[list(self.records)] = True
        starts = [index for index, reel in enumerate(reels) if is_record[reel.joint.paths.clip(0)].any()]
        stretches = []
        for group in evenly(starts, [reels[index].roll.size for index in starts], count):
            onward = takewhile(lambda at: is_record[reels[at].joint.above].any(), range(group[-1] + 1, len(reels)))
            stretches.append(Stretch(reels[group[0] : group[-1] + 1], [reels[at] for at in onward]))
        return stretches

    def batches(self, stretch: Stretch, folder: str) -> Iterator[dict[str, Any]]:
        return _Filling(self).batches(stretch, folder)


def evenly(items: Sequence[Any], sizes: Sequence[int], count: int) -> list[list[Any]]:
    share = max(sum(sizes) / count, SMALLEST_TASK)
    groups = ((end - size / 2) // share for end, size in zip(accumulate(sizes), sizes, strict=True))
    return [[item for _, item in group] for _, group in groupby(zip(groups, items, strict=True), lambda pair: pair[0])]


class _Filling:
    def __init__(self, table: Table) -> None:
        self._table, program, destination = table, table.program, table.destination
        chains = np.zeros(table.paths, np.int32)
        chains[program.starts] = program.firsts
        self._filler = Filler(is_xml=table.is_xml, chains=chains, moves=program.moves, labels=program.labels)
        self._by_path = chains.reshape(-1, FORM_BITS + 1)
        wide = min(max(COLUMN_BYTES * len(program.columns), BATCH_BYTES), 2 * BATCH_BYTES)
        self._most_bytes = min(TEXT_BATCH_BYTES, wide) if destination.is_text else wide
        self._most_slots = BATCH_SLOTS // (4 if destination.is_text else 1)
        self._left = FAR if destination.limit is None else destination.limit
        levels, counts, sizes = program.columns.T
        self._widths = np.bincount(levels, minlength=len(program.level_counts))
        self._most_rows = max(self._most_slots // max(self._widths[ROWS], 1), 1)
        share = min(
            self._most_bytes / max((8 * counts + sizes).sum(), 1),
            min(self._most_rows, self._left) / max(program.level_counts[ROWS], 1),
            1,
        )
        self._rooms = [np.append(each * min(ROOMY * share, 1), 0).astype(np.int64) for each in (counts, sizes)]
        self._begin_batch()

    def _begin_batch(self) -> None:
        filler = self._filler
        filler.columns, filler.levels = Columns(*self._rooms), np.zeros(len(self._widths), np.int64)
        filler.most_rows = min(self._most_rows, self._left)

    def _end_batch(self) -> Iterator[dict[str, Any]]:
        filler = self._filler
        KERNELS[end_spelling](filler)
        self._left -= int(filler.levels[ROWS])
        if filler.levels[ROWS]:
            self._rooms = [(ROOMY * filler.columns.by_column[:, word]).astype(np.int64) for word in (SIZE, TEXT_SIZE)]
            yield self._table._batch(filler.columns, filler.levels, {})

    def _is_full(self) -> bool:
        columns, filler = self._filler.columns.by_column, self._filler
        size = 8 * columns[:, SIZE].sum() + columns[:, TEXT_SIZE].sum()
        return bool(size > self._most_bytes or self._widths @ filler.levels > self._most_slots)

    def _has_work(self) -> bool:
        """An envelope passes over most rolls."""
        chains, counts = self._filler.own_chains.reshape(-1, FORM_BITS + 1), self._filler.rows[COUNT::ROW]
        return bool(self._filler.mode == SPELLING or chains[counts > 0].any() or chains[:, CONTENT : SPACE + 1].any())

    def _pages(self, reels: Sequence[Reel], folder: str) -> Iterator[None]:
        filler = self._filler
        for reel in reels:
            with opened(reel.roll, folder) as file:
                filler.rows, filler.names, *_ = trie_of(reel.roll, file)
                filler.paths, filler.depth, _, filler.documents = reel.joint
                filler.own_chains = self._by_path[filler.paths.clip(0) // ROW].ravel()
                filler.first_place = reel.input << INPUT_SHIFT
                for page in pages_of(reel.roll, file) if reel.roll.size < SMALLEST_TASK or self._has_work() else ():
                    filler.nodes, filler.text, filler.places = page
                    filler.index = filler.at = 0
                    yield

    def batches(self, stretch: Stretch, folder: str) -> Iterator[dict[str, Any]]:
        filler, unchecked = self._filler, 0
        for _ in self._pages(stretch.own, folder):
            while KERNELS[fill](filler):
                yield from self._end_batch()
                if not self._left:
                    return
                self._begin_batch()
            if (unchecked := unchecked + len(filler.nodes) + len(filler.text)) > 1 << 17:
                filler.most_rows, unchecked = max(filler.levels[ROWS], 1) if self._is_full() else filler.most_rows, 0
        filler.most_rows = 0
        for _ in self._pages(stretch.onward, folder):
            if KERNELS[fill](filler):
                break
        yield from self._end_batch()
