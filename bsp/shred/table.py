"""One table of every field: its layout, the tasks that it is cut into, and the batches of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import Error, UsageError
from bsp.formats.reader import FAR
from bsp.outputs.destination import Destination
from bsp.shred.arrays import Arrays, Files, Manner
from bsp.shred.columns import SIZE, TEXT_SIZE, Columns
from bsp.shred.fields import Field, Planner
from bsp.shred.fill import KERNELS, ROWS, SPELLING, Filler, end_spelling, fill
from bsp.shred.load import Load
from bsp.shred.nodes import CONTENT, FORM_BITS, SPACE
from bsp.shred.outline import Outline, Path
from bsp.shred.paths import COUNT, ROW
from bsp.shred.program import Linked
from bsp.shred.shredder import opened, pages_of, trie_of
from bsp.shred.survey import Reel
from bsp.shred.types import Type

# A batch ends at so many bytes of values, or so many slots, which a sparse table has far more of. Each column of a
# batch has a cost, so a wide one may be twice as large.
BATCH_BYTES, TEXT_BATCH_BYTES, COLUMN_BYTES, BATCH_SLOTS = 1 << 24, 1 << 22, 1 << 16, 3 << 22
ROOMY = 1.15  # times what a column is expected to hold
SMALLEST_TASK = 1 << 20
INPUT_SHIFT = 44  # of an input's number, above a place in it
#: A number of rows, and their columns.
Batch = tuple[int, dict[str, Any]]


class Misplaced(Exception):
    """Its arguments are the place of a value that does not fit, or 0; the cause; and how many rows come before."""

    def after(self, rows: int) -> "Misplaced":
        return Misplaced(*self.args[:2], self.args[2] + rows)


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
    destination: Destination
    manner: Manner
    rest: str | None  # the column for what does not fit
    excluded: set[str]  # the fields that its type lacks, and that were left out

    @classmethod
    def of(
        cls, outline: Outline, record: Path, type: Type, destination: Destination, load: Load, files: Files
    ) -> "Table":
        if any(member.name == load.rest for member in type.kept):
            raise UsageError(f"the schema has a column {load.rest!r} already; give --rest another name")
        planner = Planner(outline, destination.kind if destination.is_text else "", load.excluded, load.locates)
        fields, manner = planner.table(record, type), Manner(outline.format == "xml", bool(load.rest), files)
        paths = frozenset(record.members), ROW * len(outline.rows)
        return cls(fields, planner.program.linked(), *paths, destination, manner, load.rest, planner.left_out)

    def _batch(self, columns: Columns, levels: Any, renamed: dict[str, str]) -> dict[str, Any]:
        if levels.max() >= 1 << 31:
            raise Error("one row has more than the limit of 2**31 items in a list; select smaller records")
        arrays, count = (
            Arrays(columns, levels, None if self.destination.is_text else renamed, self.manner),
            levels[ROWS],
        )
        batch, rest = arrays.members(self.fields, int(count))[0], None
        if count and self.fields.may_misfit:
            from bsp.shred.leftovers import Leftovers

            rest = (leftovers := Leftovers(arrays)).of(self.fields, int(count))
            if leftovers.faults and not self.rest:
                place, slot, cause = min(leftovers.faults, key=lambda fault: fault[:2])
                raise Misplaced(place, cause, slot)
        if self.rest:
            batch[self.rest] = arrays.marked_as_json(pa.nulls(count, pa.large_string()) if rest is None else rest)
        return batch

    def empty_batch(self, renamed: dict[str, str]) -> dict[str, Any]:
        rooms = np.zeros(len(self.program.columns) + 1, np.int64)
        return self._batch(Columns(rooms, rooms), 0 * self.program.level_counts, renamed)

    def stretches(self, reels: Sequence[Reel], count: int) -> list[Stretch]:
        """Cut the reels that hold rows into about so many tasks of equal size."""
        is_record = np.zeros(self.paths + 1, bool)
        is_record[list(self.records)] = True
        starts = [index for index, reel in enumerate(reels) if is_record[reel.joint.paths.clip(0)].any()]

        def onward(first: int) -> Iterator[Reel]:
            for reel in reels[first:]:
                is_in_record = is_record[reel.joint.above]
                if is_in_record.any():
                    yield reel
                if not is_in_record[: reel.joint.lasting].any():
                    return

        groups = evenly(starts, [reels[index].roll.size for index in starts], count)
        return [Stretch(reels[group[0] : group[-1] + 1], list(onward(group[-1] + 1))) for group in groups]

    def batches(self, stretch: Stretch, folder: str) -> Iterator[Batch]:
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
        self._filler = Filler(is_xml=table.manner.is_xml, chains=chains, moves=program.moves, labels=program.labels)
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

    def _end_batch(self) -> Iterator[Batch]:
        filler = self._filler
        KERNELS[end_spelling](filler)
        self._left -= int(filler.levels[ROWS])
        if filler.levels[ROWS]:
            self._rooms = [(ROOMY * filler.columns.by_column[:, word]).astype(np.int64) for word in (SIZE, TEXT_SIZE)]
            yield int(filler.levels[ROWS]), self._table._batch(filler.columns, filler.levels, {})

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
                filler.paths, filler.depth, _, filler.documents, _ = reel.joint
                filler.own_chains = self._by_path[filler.paths.clip(0) // ROW].ravel()
                filler.first_place = reel.input << INPUT_SHIFT
                for page in pages_of(reel.roll, file) if reel.roll.size < SMALLEST_TASK or self._has_work() else ():
                    filler.nodes, filler.text, filler.places = page
                    filler.index = filler.at = 0
                    yield

    def batches(self, stretch: Stretch, folder: str) -> Iterator[Batch]:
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
