"""Every field of the nodes that a query selects: their copies are shredded, and named columns wait beside them."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bsp.base.spool import Spool, dump
from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import InMemory
from bsp.native.cache import kernel
from bsp.outputs.casts import check_addresses
from bsp.outputs.destination import Destination
from bsp.outputs.linked import join_tables
from bsp.queries.column_types import Kinds
from bsp.queries.engine.chunks import Note, Setting
from bsp.queries.engine.columns import Copies
from bsp.queries.engine.rows import Rows, Surveyed, Written
from bsp.queries.language.columns import addresses_of
from bsp.queries.language.form import COPY
from bsp.shred import fill
from bsp.shred.delivery import Output, Task, deliver, task_count
from bsp.shred.graft import Graft, graft_roll
from bsp.shred.outline import Outline
from bsp.shred.records import Collection
from bsp.shred.shredder import Roll, Shredder, files_of
from bsp.shred.survey import Shredded, Survey
from bsp.shred.table import Stretch, Table, evenly
from bsp.steps.giving import spread_by
from bsp.steps.reduction import Folded, Forest, Visit


class Kept(NamedTuple):
    """What a chunk has kept of one table's rows."""

    rolls: Sequence[Roll]
    named: str  # a spool, if the table has named columns
    size: int


class Selected(Rows):
    """`types` has those that are declared for each table of every field. `grafts` may hold what a survey found.

    With `types_late`, as for a pipe, JSON's named columns wait as text until all their values have been seen.
    """

    def __init__(
        self,
        setting: Setting,
        destinations: Mapping[str, Destination],
        kinds: Mapping[str, Kinds],
        types: Mapping[str, Mapping[str, str]],
        keeps_values: bool = True,
        types_late: bool = False,
    ) -> None:
        self.types_late = types_late
        super().__init__(setting, destinations, kinds)
        self._types, self._keeps_values, self.grafts = types, keeps_values, dict[str, Graft]()
        self._shredders = {name: Shredder(self.plan.format, keeps_values, bool(each)) for name, each in types.items()}
        for output in self.outputs.values():
            output.rows_left = 1 if output.rows_left == 0 else output.rows_left  # one row shows the columns
        self.manner = self.manner._replace(
            notes_spaces=any(types.values())
        )  # for the place of a value that does not fit
        if types:
            fill.KERNELS.load()
            kernel(graft_roll)

    def _shred(self, shredder: Shredder, reader: Reader, copies: Copies) -> None:
        source = reader.opened.source
        opened = InMemory(source._replace(mode=""), copies.text.data)  # they have been repaired, and have many roots
        format, shredder.relocate = type(reader.format)(opened, Wants(text=True)), copies.places_of
        try:
            for _ in shredder.blocks(Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)):
                pass
        except InputError as error:
            raise InputError(source.path, error.cause, int(copies.places_of(np.array([error.offset]))[0])) from None
        if shredder.tape.has_places:
            shredder.end_page()
        reader.opened.warnings |= opened.warnings

    def _keep(self, name: str, reader: Reader, file: BinaryIO | None, columns: Sequence[Any]) -> None:
        if name in self._shredders:
            copies, *columns = columns
            self._shred(self._shredders[name], reader, copies)
        if file:
            dump(columns, file)

    def _named(self, name: str) -> dict[str, Any]:
        return {column: type for column, type in self._typings[name].types.items() if column != COPY}

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        typings = self.new_typings(warnings := set[str]())
        spools = {name: Spool.new(self.scratch) for name in typings if self._keeps_values and self._named(name)}
        with contextlib.ExitStack() as stack:
            rolls = {name: stack.enter_context(each.writing_to(self.scratch)) for name, each in self._shredders.items()}
            files = {name: stack.enter_context(spool.opened("named")) for name, spool in spools.items()}
            writes = {name: partial(self._keep, name, reader, files.get(name)) for name in typings}
            note = self.note_after(reader, chunk, self.taker(typings, writes, chunk.source.path), False)
            for shredder in self._shredders.values():
                shredder.end_roll()
            kept = {
                name: Kept(
                    rolls.get(name, ()), *((spools[name].name, files[name].tell()) if name in files else ("", 0))
                )
                for name in typings
            }
        return self.folded(reader, note._replace(result=Written(kept, self.kinds_of(typings), warnings)))

    def files_of(self, note: Note) -> list[str]:
        kept = note.result.parts.values()
        named = [Spool("", each.named).file_name("named") for each in kept if each.named]
        return [*named, *(file for each in kept for file in files_of(each.rolls))]

    def pour(self, shapes: Sequence[Any]) -> bool:
        return not self.has_enough

    def output(self, name: str) -> Output:
        """Lay out a table from its graft."""
        destination, named = self.outputs[name].destination, self._named(name)
        late = self._typings[name].late_types(self.found_kinds()[name]) if self.types_late else {}
        if name not in self._types:
            return Output(destination, None, named, late)
        outline = Outline(self.grafts[name])
        rows = Collection.of(None, (), list(outline.top().children.values()))
        types = {address: type for address, type in self._types[name].items() if address.partition(".")[0] not in named}
        table = Table.of(outline, rows, types, destination, False)
        known = addresses_of(self.plan.queries[name].columns)
        if rows.count:  # with no rows, nothing is known of their fields
            check_addresses(self._types[name], known | table.addresses, [*table.fields.children, *named])
        return Output(destination, table, named, late)

    def tasks(self, name: str) -> list[Task]:
        """Graft a table's rolls. Each task has whole chunks, whose rows are whole too."""
        survey, tasks = Survey(self.grafts.setdefault(name, Graft(self.plan.format)), self.scratch), []
        for chunk, result in zip(self.chunks, self.results, strict=True):
            kept, first = result.parts[name], len(survey.reels)
            survey.add(chunk.source, True, Shredded(kept.rolls))
            tasks.append((survey.reels[first:], kept))
        sizes = [kept.size + sum(roll.size for roll in kept.rolls) for _, kept in tasks]
        return [
            Task(
                Stretch([reel for reels, _ in group for reel in reels]), [kept.named for _, kept in group if kept.named]
            )
            for group in evenly(tasks, sizes, task_count(self, sum(sizes)))
        ]

    def answer(self, forest: Forest) -> Any:
        if isinstance(surveyed := super().answer(forest), Surveyed):
            return surveyed
        tasks = {name: self.tasks(name) for name in self.outputs}
        return {name: (self.output(name), each) for name, each in tasks.items()}

    def write_out(self, answer: Any, visit: Visit) -> Any:
        written = deliver(self, answer, [chunk.source for chunk in self.chunks], visit)
        if self.outlet:
            return written
        return join_tables(written, self.scratch, self.warnings, spread_by(visit))
