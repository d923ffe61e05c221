"""Every field of the nodes that a query selects: their copies are shredded, and named columns wait beside them."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bsp.base.spool import Spool, dump
from bsp.errors import Error, InputError
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import InMemory
from bsp.native.cache import kernel
from bsp.outputs.destination import ONLY_TABLE
from bsp.queries import loads
from bsp.queries.column_types import Kinds
from bsp.queries.engine.chunks import Note, Setting
from bsp.queries.engine.columns import Copies
from bsp.queries.engine.rows import Rows, Surveyed, Written
from bsp.queries.language.columns import addresses_of
from bsp.queries.language.form import COPY
from bsp.queries.question import Question
from bsp.shred import fill
from bsp.shred.arrays import Files
from bsp.shred.delivery import Delivery, Output, Task, task_count
from bsp.shred.graft import Graft, graft_roll
from bsp.shred.inference import check_names, typed
from bsp.shred.outline import Outline, Path
from bsp.shred.schema_file import SavedTable, Schema
from bsp.shred.shredder import Roll, Shredder, files_of
from bsp.shred.survey import Shredded, Survey
from bsp.shred.table import Stretch, Table, evenly
from bsp.shred.types import Retyping, Type
from bsp.shred.whole import NO_ROWS_TO_LEARN_FROM
from bsp.steps.reduction import Folded, Forest, Visit

UNKNOWN_FIELDS = "No row was selected, so its fields are unknown. Name them with --column, or give --use-schema"


class Kept(NamedTuple):
    """What a chunk has kept of one table's rows."""

    rolls: Sequence[Roll]
    named: str  # a spool, if the table has named columns
    size: int


class Selected(Rows):
    """`grafts` may hold what a survey found.

    With `types_late`, as for a pipe, JSON's named columns wait as text until all their values have been seen.
    """

    def __init__(
        self,
        setting: Setting,
        question: Question,
        kinds: Mapping[str, Kinds],
        keeps_values: bool = True,
        types_late: bool = False,
    ) -> None:
        self.types_late, self._question, self._load = types_late, question, question.load
        super().__init__(setting, question.destinations, kinds)
        self._keeps_values, self.grafts, locates = keeps_values, dict[str, Graft](), question.load.locates
        self._shredders = {name: Shredder(self.plan.format, keeps_values, locates) for name in question.shredded}
        for output in self.outputs.values():
            output.rows_left = 1 if output.rows_left == 0 else output.rows_left  # one row shows the columns
        self._known: list[tuple[Type, set[str]]] = []
        self._has_unknown_fields = False
        self.manner = self.manner._replace(notes_spaces=locates)
        if self._shredders:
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
        for typing in typings.values():
            typing.notes_kinds = bool(self._load.save_as)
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

    def _saved(self, name: str) -> Type | None:
        schema = self._load.schema
        return schema and (schema.tables.get(name) or next(iter(schema.tables.values()))).type

    def _fields(self, name: str, is_text: bool) -> tuple[Outline, Path, Type, set[str]]:
        """Return a table's paths, its records, their type, and the addresses of all its columns."""
        outline, selection = Outline(self.grafts[name]), self._question.selections[name]
        record = outline.record([member for path in outline.top().children.values() for member in path.members])
        named = loads.named_columns(self._question, name)
        declared = {
            address: type for address, type in selection.types.items() if address.partition(".")[0] not in named
        }
        retyping = Retyping(declared, self._load.excluded, self.plan.format == "xml")
        type, known = typed(outline, record, self._saved(name), {}, retyping, is_text, may_be_void=bool(named))
        known |= addresses_of(named)
        if record.count:  # with no rows, nothing is known of their fields
            check_names(selection.types, (), [(type, known)])
        return outline, record, type, known if record.count else {*self._load.excluded}

    def output(self, name: str) -> Output:
        """Lay out a table from its graft."""
        destination, named = self.outputs[name].destination, self._named(name)
        late = self._typings[name].late_types(self.found_kinds()[name]) if self.types_late else {}
        if name not in self._shredders:
            self._known.append((Type("struct"), addresses_of(loads.named_columns(self._question, name))))
            return Output(destination, None, named, late)
        outline, record, type, known = self._fields(name, destination.is_text)
        self._known.append((type, known))
        self._has_unknown_fields |= not (record.count or self._load.schema)
        table = Table.of(outline, record, type, destination, self._load, Files())
        order = [each.name for each in type.kept if each.name in named or each.name in table.fields.children]
        return Output(destination, table, named, late, order if self._load.schema else ())

    def _schema(self) -> Schema:
        question, tables = self._question, {}
        for name, selection in question.selections.items():
            fields = None
            if name in self._shredders:
                _, record, fields, _ = self._fields(name, False)
                if not (record.count or self._load.schema):
                    self.warnings.add(NO_ROWS_TO_LEARN_FROM.format(name or question.name or ONLY_TABLE))
            type = loads.described(question, name, fields, self.found_kinds()[name])
            tables[name or question.name or ONLY_TABLE] = SavedTable(type, query=selection.expression)
        return Schema(self.plan.format, tables, question.namespaces)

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
        outputs = {name: (self.output(name), each) for name, each in tasks.items()}
        check_names((), self._load.excluded * (not self._load.schema), self._known)
        return outputs

    def write_out(self, answer: Any, visit: Visit) -> Any:
        question, load = self._question, self._load
        if has_main := "" in answer and load.flattens:
            answer = {question.name or ONLY_TABLE: answer[""]}
        delivery = Delivery(self, load, question.destination, [chunk.source for chunk in self.chunks], visit)
        try:
            return delivery.give(answer, self._schema() if load.save_as else None, has_main)
        except Error as error:
            if self._has_unknown_fields and re.search("Binder Error|the columns are", str(error)):
                error.args = (f"{error}\n{UNKNOWN_FIELDS}",)
            raise
