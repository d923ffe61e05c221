"""Tables with no query: the whole input is shredded once, and the records are chosen afterwards."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bsp.errors import InputError, UsageError
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.outputs.destination import Destination, RowCount
from bsp.shred import fill, types
from bsp.shred.arrays import Files
from bsp.shred.census import Shredding
from bsp.shred.delivery import Delivery, Output, Task, task_count
from bsp.shred.inference import check_names, typed
from bsp.shred.load import Load
from bsp.shred.outline import Path
from bsp.shred.records import ENVELOPE, Collection
from bsp.shred.schema_file import SavedTable, Schema, spelled_steps
from bsp.shred.shredder import Shredder
from bsp.shred.survey import Shredded, Survey
from bsp.shred.table import Table
from bsp.shred.types import Member, Retyping, Type
from bsp.steps.reduction import Forest, Visit

BARE_ENVELOPE = Type("struct", (Member(types.FILE, types.OWN_FILE, types.STRING),))
SMALL_INPUT = 1 << 22  # is read whole even for a limit, so that its first rows are those of the whole table
NO_ROWS_TO_LEARN_FROM = "the table {!r} has no rows, so the saved schema knows nothing of its fields"


def records_note(main: Collection) -> str:
    return f"the records are {main.query or 'the items of the arrays, and the objects that stand alone'}"


def left_out(tables: Mapping[str, Collection], paths: Sequence[str]) -> str:
    """Word the warning for the tables that follow the main one."""
    others = [(name, each.count) for name, each in list(tables.items())[1:] if each.count]
    counts = [f"{name!r} with {count:,} row{'s' * (count != 1)}" for name, count in others]
    command = " ".join(["hillfold", *map(shlex.quote, paths[:3]), *["..."] * (len(paths) > 3)])
    if not counts:
        return ""
    return (
        f"the input has more tables, which are left out here: {', '.join(counts)}. "
        f"{command} --output 'dump_{{}}.parquet' writes them all, and hillfold.tables(None, ...) returns them"
    )


def misplaced(tables: Mapping[str, Collection], schema: Schema | None) -> str:
    """Word the warning for an input that has values, but no records where a schema looks for them."""
    name, main = next(iter(tables.items()))
    if not schema or main.count or not any(each.count for each in tables.values()):
        return ""
    path = spelled_steps(schema.tables[name].steps, schema.format == "xml")
    return f"the input has nothing at {path}, where the schema has the rows of {name!r}"


class Choice:
    """An input's tables, each with its records. `given` has the declared types by table, and under "" for all."""

    def __init__(self, survey: Survey, given: Mapping[str, Mapping[str, str]], load: Load) -> None:
        self.outline, self.tables = survey.tables(load.schema)
        self.records: dict[str, Path] = {name: each.record(self.outline) for name, each in self.tables.items()}
        self._given, self._load = given, load
        self._are_numbered = ENVELOPE in self.tables and survey.graft.documents > 1

    def is_unforeseen(self, name: str) -> bool:
        return bool(self._load.schema and name not in self._load.schema.tables)

    def _typed(self, name: str, is_text: bool) -> tuple[Type, set[str]]:
        schema, declared = self._load.schema, {**self._given.get("", {}), **self._given.get(name, {})}
        first = {types.FILE: types.OWN_FILE} if name == ENVELOPE else {}
        first |= {types.DOCUMENT: types.OWN_DOCUMENT} if self._are_numbered else {}
        first |= {types.KEY: types.OWN_NAME} if self.tables[name].are_members else {}
        saved = schema and (BARE_ENVELOPE if self.is_unforeseen(name) else schema.tables[name].type)
        retyping = Retyping(declared, self._load.excluded, self.outline.format == "xml")
        return typed(self.outline, self.records[name], saved, first, retyping, is_text)

    def types(self, names: Iterable[str], is_text: bool) -> dict[str, Type]:
        found = {name: self._typed(name, is_text) for name in names}
        for name in self._given.keys() - {"", *found}:
            raise UsageError(f"types are given for {name!r}, but the tables are {', '.join(map(repr, found))}")
        for name, given in {"": {}, **self._given}.items():
            excluded = self._load.excluded * (not name and not self._load.schema)
            check_names(given, excluded, [found[name]] if name else list(found.values()))
        return {name: type for name, (type, _) in found.items()}

    def schema(self, warnings: set[str]) -> Schema:
        if not (self._load.schema or (main := next(iter(self.tables.items())))[1].count):
            warnings.add(NO_ROWS_TO_LEARN_FROM.format(main[0]))
        found = self.types((name for name in self.tables if not self.is_unforeseen(name)), False)
        return Schema(self.outline.format, {name: SavedTable(found[name], self.tables[name].way) for name in found})


class WholeInput(Shredding):
    """With `gives_all`, the answer has every table by name."""

    goes_down = True

    def __init__(
        self, format: str, destination: Destination, given: Mapping[str, Mapping[str, str]], load: Load, gives_all: bool
    ) -> None:
        super().__init__(format, Shredder(format, has_places=load.locates))
        self.destination, self._given, self._load, self._gives_all = destination, given, load, gives_all
        self._chunks: list[Chunk] = []
        self._notes: list[Shredded] = []
        self._read, self._next_look, self._has_enough = 0, SMALL_INPUT, False
        self._first_document = 0
        fill.KERNELS.load()

    def _look(self) -> bool:
        """Tell whether the limit has its rows, were the input to end here."""
        self.shredder.end_roll()
        survey = self.surveyed(self._chunks, self._notes)
        main = next(iter(survey.tables(self._load.schema)[1].values()))
        is_open = not set(main.members).isdisjoint(survey.graft.above.tolist())
        self._has_enough = main.count - is_open >= (self.destination.limit or 0)
        return self._has_enough

    def shred(self, reader: Reader, chunk: Chunk, note: Shredded) -> None:
        if self.destination.limit is None:
            return super().shred(reader, chunk, note)
        self._chunks.append(chunk)
        self._notes.append(note)
        try:
            for _ in self.shredder.blocks(reader):
                if self._read + reader.boundary.offset >= self._next_look and self.shredder.can_end_roll:
                    self._next_look *= 2
                    if self._look():
                        break
        except InputError:
            if not self._look():  # or else the fault lies past the last row
                raise
        self._read += reader.boundary.offset
        reader.scanner.opens = 0

    def pour(self, shapes: Sequence[Any]) -> bool:
        return not self._has_enough

    def answer(self, forest: Forest) -> Choice:
        return Choice(self.survey, self._given, self._load)

    def _destinations(self, names: Sequence[str]) -> dict[str, Destination]:
        """Those of the tables that there is room for."""
        destination, (main, *others) = self.destination, names
        has_room = (destination.has_room or self._gives_all) and destination.limit is None
        return {main: destination.of_table(main)} | {name: destination.beside(name) for name in others if has_room}

    def _output(self, choice: Choice, name: str, type: Type, destination: Destination) -> tuple[Output, list[Task]]:
        survey = self.survey
        files = Files([source.path for source in survey.sources], survey.first_documents, self._first_document)
        table = Table.of(choice.outline, choice.records[name], type, destination, self._load, files)
        stretches = table.stretches(survey.reels, task_count(self, sum(reel.roll.size for reel in survey.reels)))
        return Output(destination, table), [Task(stretch) for stretch in stretches]

    def deliver(self, choice: Choice, visit: Visit) -> Any:
        destination, load = self.destination, self._load
        chosen = {name: each for name, each in choice.tables.items() if load.rest or not choice.is_unforeseen(name)}
        main, destinations = next(iter(chosen)), self._destinations(list(chosen))
        self.name = chosen[main].query or main
        if not load.schema:
            self.occasion.note(records_note(chosen[main]))
        if len(destinations) < len(chosen) and destination.limit is None:
            self.warnings.update(filter(None, [left_out(chosen, self.occasion.paths)]))
        self.warnings.update(filter(None, [misplaced(choice.tables, load.schema)]))
        delivery = Delivery(self, load, destination, self.survey.sources, visit)
        found = choice.types(chosen if destination.limit is None or load.save_as else [main], destination.is_text)
        is_left_out = ENVELOPE in choice.tables and ENVELOPE not in destinations
        if is_left_out and load.schema and not load.rest and destination.limit is None:  # records may have moved there
            envelope = found.get(ENVELOPE, BARE_ENVELOPE)
            delivery.check(ENVELOPE, *self._output(choice, ENVELOPE, envelope, Destination(kind="none")))
        self._first_document = max(
            (
                each.next_key(member.name, 0)
                for name, each in destinations.items()
                for member in found[name].kept
                if member.key == types.OWN_DOCUMENT
            ),
            default=0,
        )
        outputs = {name: self._output(choice, name, found[name], each) for name, each in destinations.items()}
        joined = delivery.give(outputs, choice.schema(self.warnings) if load.save_as else None, has_main=True)
        if self.outlet or destination.sql or self._gives_all or "{}" in (destination.path or ""):
            return joined
        if not isinstance(joined, RowCount):
            return joined[main]
        rows = RowCount((joined.by_table or {})[main])
        rows.by_file = joined.by_file
        return rows
