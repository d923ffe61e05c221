"""Write a query's rows as its records close."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bsp.base.spool import Spool
from bsp.errors import Again, Error, InputError
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.query.column_types import ColumnTypes, Kinds, joined_kinds, load_kernels
from bsp.query.records.ancestors import Descent
from bsp.query.records.batch import Batch
from bsp.query.records.reduction import Note, RecordReduction
from bsp.rows.destination import Destination, Part
from bsp.steps.reduction import Folded, Forest, Visit
from homs.query.form import Query

LATE_CONFLICT = (
    "the column {0!r} holds a value that does not fit the type of those at the head of the input, and a pipe cannot "
    "be read again; save it to a file"
)


class Written(NamedTuple):
    """What a chunk did with its rows."""

    part: Part | None  # None if they have left already, or were only surveyed
    kinds: Kinds
    warnings: set[str]


class Enough(Exception):
    """The last row that the limit allows has been written."""


class Rows(RecordReduction):
    """It writes in the types that `kinds` call for, and begins again if they prove wrong. A survey writes nothing."""

    needs_scratch = goes_down = True

    def __init__(
        self, query: Query, namespaces: Mapping[str, str], is_last_resort: bool, destination: Destination, kinds: Kinds
    ) -> None:
        super().__init__(query, namespaces, is_last_resort)
        self.destination, self._kinds, self._rows_left = destination, kinds, destination.limit
        self._typing = ColumnTypes(query, destination, kinds, self.warnings)
        self.is_survey, self.may_begin_again, self._is_open = False, True, False
        self._next, self._is_faulty = 0, False  # the chunk whose rows may leave at once, unless any has had a fault
        load_kernels(query)

    @property
    def has_inferred_types(self) -> bool:
        return bool(self._typing.inferred)

    def _batches(self, batch: Batch, rows: Array, typing: ColumnTypes) -> Iterator[list[Any]]:
        try:
            yield [batch.cells(name, column, rows, typing) for name, column in self.plan.columns.items()]
        except OverflowError:
            if len(rows) == 1:
                raise
            yield from self._batches(batch, rows[: len(rows) // 2], typing)
            yield from self._batches(batch, rows[len(rows) // 2 :], typing)

    def taker(self, typing: ColumnTypes, write: Callable[[Sequence[Any]], None]) -> Callable[[Batch], None]:
        def take(batch: Batch) -> None:
            rows = batch.selected()[: self._rows_left]
            for columns in self._batches(batch, rows, typing) if len(rows) else ():
                if not (changed := typing.changed(typing.kinds)):
                    write(columns)
                elif not self.may_begin_again:
                    raise Error(LATE_CONFLICT.format(changed[0]))
            if self._rows_left is not None:
                self._rows_left -= len(rows)
                if not self._rows_left:
                    raise Enough

        return take

    def new_typing(self, warnings: set[str]) -> ColumnTypes:
        return ColumnTypes(self.query, self.destination, self._kinds, warnings)

    def _open_outlet(self) -> None:
        if self.outlet and not self.is_survey and not self._is_open:
            self.outlet.open(self.destination, self._typing.types)
            self._is_open = True

    def _note(self, reader: Reader, chunk: Chunk, take: Callable[[Batch], None], is_urgent: bool) -> Note:
        walk = self.walk(reader, chunk.is_first, take)
        with contextlib.suppress(Enough):
            try:
                if self._rows_left != 0:
                    return self.note_of(walk, reader, chunk, is_urgent or self._rows_left is not None)
            except InputError:
                if self._rows_left is not None:  # the fault may lie past the last row
                    walk.table.hand_on()
                raise
        reader.scanner.opens = 0
        return Note(Descent((), (), None), None)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        typing = self.new_typing(warnings := set[str]())
        self._open_outlet()
        part = None
        if self.is_survey or self._is_faulty:
            note = self._note(reader, chunk, self.taker(typing, lambda _: None), False)
        elif self.outlet and chunk.number == self._next:
            note = self._note(reader, chunk, self.taker(typing, self.outlet.write), True)
        else:
            path = Spool.new(self.scratch).path("part")
            with self.destination.part_writer(path, typing.types) as writer:
                note = self._note(reader, chunk, self.taker(typing, writer.write), False)
            part = Part(path, writer.tally)
        return self.folded(reader, note._replace(result=Written(part, typing.kinds, warnings)))

    def files_of(self, note: Note) -> list[str]:
        return [note.result.part.name] if note.result.part else []

    def pour(self, shapes: Sequence[Any]) -> bool:
        self._next += len(shapes)
        for note in (shape.note for shape in shapes if shape.note):
            self._is_faulty |= note.fault is not None
            if self.outlet and note.result.part and not self._is_faulty:
                self.outlet.pour(note.result.part.within(self.scratch))
        return self._rows_left != 0

    def answer(self, forest: Forest) -> Any:
        kinds = joined_kinds(*(result.kinds for result in self.results))
        if self.is_survey or self._typing.changed(kinds):
            raise Again({"kinds": kinds, "is_surveyed": True})
        self._typing.warn_of_json_text(kinds)
        self.warnings.update(*(result.warnings for result in self.results))
        return [result.part for result in self.results]

    def deliver(self, answer: Any, visit: Visit) -> Any:
        if self.outlet:
            return self.outlet.close(self.warnings)
        parts = [part.within(self.scratch) for part in answer]
        return self.destination.join(self._typing.types, parts, self.warnings)
