"""Write a query's rows as its records close, to one table or to several."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.base.spool import Spool
from bsp.errors import Error, InputError
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.outputs.destination import Destination
from bsp.outputs.linked import join_tables
from bsp.queries.column_types import ColumnTypes, Kinds, joined_kinds, load_kernels
from bsp.queries.engine.ancestors import Descent
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.chunks import Note, RecordReduction, Setting
from bsp.queries.engine.table import STATE
from bsp.queries.language.form import Query
from bsp.steps.giving import spread_by
from bsp.steps.reduction import Folded, Forest, Visit

if TYPE_CHECKING:
    from bsp.queries.engine.columns import Filler

LATE_CONFLICT = (
    "{0}: the column {1!r} has a value that does not fit what came at the head of the input, and a pipe cannot be read "
    "again; give --type {2!r}, or save the input to a file"
)

Write = Callable[[Sequence[Any]], None]


class Written(NamedTuple):
    """What a chunk did with its rows, by table."""

    parts: dict[str, Any]  # none if the rows have left already, or were only surveyed
    kinds: dict[str, Kinds]
    warnings: set[str]


class Surveyed(NamedTuple):
    """The answer of a pass that gave no rows, but found the kinds of value in each table's columns."""

    kinds: Mapping[str, Kinds]


class Enough(Exception):
    """The last row that the limit allows has been written."""


@dataclass
class Output:
    """One table."""

    destination: Destination
    kinds: Kinds
    rows_left: int | None


class Rows(RecordReduction):
    """It writes in the types that `kinds` call for, and gives no rows if they prove wrong. A survey writes none."""

    needs_scratch = goes_down = gives_rows = True
    types_late = False

    def __init__(self, setting: Setting, destinations: Mapping[str, Destination], kinds: Mapping[str, Kinds]) -> None:
        super().__init__(setting)
        self.outputs = {name: Output(each, kinds.get(name, {}), each.limit) for name, each in destinations.items()}
        [self.destination, *_], self._typings = destinations.values(), self.new_typings(self.warnings)
        self.is_survey, self._is_open = False, False
        self.can_reread = True
        self._next, self._is_faulty = 0, False  # the chunk whose rows may leave at once, unless any has had a fault
        load_kernels(self.plan.format)

    def new_typings(self, warnings: set[str]) -> dict[str, ColumnTypes]:
        outputs = self.outputs.items()
        return {
            name: ColumnTypes(self.plan.queries[name], each.destination, each.kinds, warnings, self.types_late)
            for name, each in outputs
        }

    @staticmethod
    def kinds_of(typings: Mapping[str, ColumnTypes]) -> dict[str, Kinds]:
        return {name: typing.kinds for name, typing in typings.items()}

    @property
    def has_inferred_types(self) -> bool:
        return any(typing.inferred for typing in self._typings.values())

    @property
    def has_enough(self) -> bool:
        return all(output.rows_left == 0 for output in self.outputs.values())

    def _batches(self, filler: "Filler", query: Query, rows: Array, positions: Array) -> Iterator[list[Any]]:
        try:
            yield [filler.cells(name, column, rows, positions) for name, column in query.columns.items()]
        except OverflowError:
            if len(rows) == 1:
                raise
            for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
                yield from self._batches(filler, query, rows[half], positions[half])

    def taker(
        self, typings: Mapping[str, ColumnTypes], writes: Mapping[str, Write], path: str
    ) -> Callable[[Batch], None]:
        from bsp.queries.engine.columns import Filler, Positions  # with pyarrow, which one value does not need

        counters = {name: Positions() for name in self.outputs}

        def take_table(batch: Batch, name: str, output: Output, misfits: list[InputError]) -> None:
            query, typing = self.plan.queries[name], typings[name]
            rows = batch.selected(query)[: output.rows_left]
            positions = counters[name].of(batch, rows) if query.counts_positions else rows
            for columns in (
                self._batches(Filler(batch, typing, path, misfits), query, rows, positions) if len(rows) else ()
            ):
                if (changed := typing.changed(typing.kinds)) and not self.can_reread and name in writes:
                    raise Error(LATE_CONFLICT.format(path, changed[0], changed[0] + "=string"))
                if name in writes and not changed and not misfits:
                    writes[name](columns)
            if output.rows_left is not None:
                output.rows_left -= len(rows)

        def take(batch: Batch) -> None:
            misfits: list[InputError] = []
            for name, output in self.outputs.items():
                take_table(batch, name, output, misfits)
            if misfits:
                raise min(misfits, key=lambda error: error.offset or 0)
            if self.has_enough:
                raise Enough

        return take

    def _is_enough(self, batch: Batch, opens: Array) -> bool:
        """Tell whether a table holds the last rows already, whatever follows in the record that is open."""
        sites = self.manner.sites
        assert sites
        if sites.is_in_doubt(batch.word(opens, STATE)):
            return False
        wanted = ((batch.selected(self.plan.queries[name]), each.rows_left or 0) for name, each in self.outputs.items())
        return all(len(rows) >= left and not np.isin(rows[:left], opens).any() for rows, left in wanted)

    def note_after(self, reader: Reader, chunk: Chunk, take: Callable[[Batch], None], is_urgent: bool) -> Note:
        walk, has_limit = self.walk(reader, chunk.is_first, take), self.destination.limit is not None
        walk.is_enough = self._is_enough if has_limit and self.manner.sites else None
        with contextlib.suppress(Enough):
            try:
                if not self.has_enough:
                    return self.note_of(walk, reader, chunk, is_urgent or has_limit)
            except InputError:
                if has_limit:  # the fault may lie past the last row
                    walk.hand_on()
                raise
        reader.scanner.opens = 0
        return Note(Descent(), None)

    def _open_outlet(self) -> None:
        if self.outlet and not (self._is_open or self.is_survey):
            self.outlet.open(self.destination, self._typings[""].types)
            self._is_open = True

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        typings = self.new_typings(warnings := set[str]())
        outlet = None if self.is_survey else self.outlet
        self._open_outlet()
        is_direct = bool(outlet) and chunk.number == self._next and not self._is_faulty
        has_parts = not (self.is_survey or self._is_faulty or is_direct)
        paths = {name: Spool.new(self.scratch).path("part") for name in self.outputs if has_parts}
        with contextlib.ExitStack() as stack:
            writers = {
                name: stack.enter_context(self.outputs[name].destination.part_writer(path, typings[name].types))
                for name, path in paths.items()
            }
            writes = (
                {"": outlet.write} if outlet and is_direct else {name: each.write for name, each in writers.items()}
            )
            note = self.note_after(reader, chunk, self.taker(typings, writes, chunk.source.path), is_direct)
        parts = {name: self.outputs[name].destination.part(path, writers[name]) for name, path in paths.items()}
        written = Written(parts, self.kinds_of(typings), warnings)
        return self.folded(reader, note._replace(result=written))

    def files_of(self, note: Note) -> list[str]:
        return [part.name for part in note.result.parts.values()]

    def pour(self, shapes: Sequence[Any]) -> bool:
        self._open_outlet()
        self._next += len(shapes)
        for note in (shape.note for shape in shapes if shape.note):
            self._is_faulty |= note.fault is not None
            if self.outlet and note.result.parts and not self._is_faulty:
                self.outlet.pour(note.result.parts[""].within(self.scratch))
        return not self.has_enough

    def found_kinds(self) -> dict[str, Kinds]:
        return {name: joined_kinds(*(result.kinds[name] for result in self.results)) for name in self.outputs}

    def warn(self, kinds: Mapping[str, Kinds]) -> None:
        for name, typing in self._typings.items():
            typing.warn_of_json_text(kinds[name])
        self.warnings.update(*(result.warnings for result in self.results))

    def answer(self, forest: Forest) -> Any:
        kinds = self.found_kinds()
        if self.is_survey or any(typing.changed(kinds[name]) for name, typing in self._typings.items()):
            return Surveyed(kinds)
        self.warn(kinds)
        return [result.parts for result in self.results]

    def deliver(self, answer: Any, visit: Visit) -> Any:
        return answer if isinstance(answer, Surveyed) else self.write_out(answer, visit)

    def write_out(self, answer: Any, visit: Visit) -> Any:
        if self.outlet:
            return self.outlet.close(self.warnings)
        tables = {
            name: (
                output.destination,
                self._typings[name].types,
                [parts[name].within(self.scratch) for parts in answer],
            )
            for name, output in self.outputs.items()
        }
        return join_tables(tables, self.scratch, self.warnings, spread_by(visit))
