"""Tables with no query: the whole input is shredded once, and the records are chosen afterwards."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bsp.errors import InputError, UsageError
from bsp.formats.reader import Reader
from bsp.inputs.archives import file_under
from bsp.inputs.chunks import Chunk
from bsp.outputs.casts import check_addresses
from bsp.outputs.destination import Destination, RowCount
from bsp.outputs.linked import check_not_inputs, join_tables
from bsp.shred import fill
from bsp.shred.census import Shredding
from bsp.shred.delivery import Output, Task, deliver, task_count
from bsp.shred.outline import Outline
from bsp.shred.records import ENVELOPE, Collection
from bsp.shred.shredder import Shredder
from bsp.shred.survey import Shredded
from bsp.shred.table import Files, Table
from bsp.steps.giving import spread_by
from bsp.steps.reduction import Forest, Visit

SMALL_INPUT = 1 << 22  # is read whole even for a limit, so that its first rows are those of the whole table


def records_note(main: Collection) -> str:
    return f"the records are {main.query or 'the items of the arrays, and the objects that stand alone'}"


def left_out(tables: Mapping[str, Collection], paths: Sequence[str]) -> str:
    """Word the warning for the tables that follow the main one."""
    counts = [f"{name!r} with {each.count:,} row{'s' * (each.count != 1)}" for name, each in list(tables.items())[1:]]
    command = " ".join(["hillfold", *map(shlex.quote, paths[:3]), *["..."] * (len(paths) > 3)])
    if not counts:
        return ""
    return (
        f"the input has more tables, which are left out here: {', '.join(counts)}. "
        f"{command} --output 'dump_{{}}.parquet' writes them all, and bsp.tables(None, ...) returns them"
    )


class WholeInput(Shredding):
    """`types` are by table, and those of "" are for all. With `gives_all`, the answer has every table by name."""

    goes_down = True

    def __init__(
        self, format: str, destination: Destination, types: Mapping[str, Mapping[str, str]], gives_all: bool
    ) -> None:
        super().__init__(format, Shredder(format, has_places=any(types.values())))
        self.destination, self._types, self._gives_all = destination, types, gives_all
        self._chunks: list[Chunk] = []
        self._notes: list[Shredded] = []
        self._read, self._next_look, self._has_enough = 0, SMALL_INPUT, False
        fill.KERNELS.load()

    def _look(self) -> bool:
        """Tell whether the limit has its rows, were the input to end here."""
        self.shredder.end_roll()
        survey = self.surveyed(self._chunks, self._notes)
        main = next(iter(survey.tables()[1].values()))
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

    def answer(self, forest: Forest) -> tuple[Outline, dict[str, Collection]]:
        return self.survey.tables()

    def _destinations(self, names: Sequence[str]) -> dict[str, Destination]:
        """Those of the tables that there is room for."""
        destination, (main, *others) = self.destination, names
        has_room = (destination.has_room or self._gives_all) and destination.limit is None
        return {main: destination.of_table(main)} | {name: destination.beside(name) for name in others if has_room}

    def _tables(
        self, outline: Outline, chosen: Mapping[str, Collection], destinations: Mapping[str, Destination]
    ) -> dict[str, Table]:
        survey, tables = self.survey, {}
        are_numbered = ENVELOPE in chosen and survey.graft.documents > 1
        for name, destination in destinations.items():
            types = {**self._types.get("", {}), **self._types.get(name, {})}
            tables[name] = Table.of(outline, chosen[name], types, destination, are_numbered or name == ENVELOPE)
        if ENVELOPE in tables:
            files = Files([source.path for source in survey.sources], survey.first_documents, are_numbered)
            tables[ENVELOPE] = replace(tables[ENVELOPE], files=files)
        for name, given in self._types.items():
            if name and name not in tables:
                raise UsageError(f"types are given for {name!r}, but the tables are {', '.join(map(repr, tables))}")
            among = [tables[name]] if name else list(tables.values())
            check_addresses(given, {each for table in among for each in table.addresses}, among[0].fields.children)
        return tables

    def deliver(self, answer: tuple[Outline, dict[str, Collection]], visit: Visit) -> Any:
        (outline, chosen), reels, destination = answer, self.survey.reels, self.destination
        main, destinations = next(iter(chosen)), self._destinations(list(chosen))
        self.name = chosen[main].query or main
        self.occasion.note(records_note(chosen[main]))
        if len(destinations) < len(chosen) and destination.limit is None:
            self.warnings.add(left_out(chosen, self.occasion.paths))
        check_not_inputs(list(destinations.values()), (file_under(source.place) for source in self.survey.sources))
        count = task_count(self, sum(reel.roll.size for reel in reels))
        outputs = {
            name: (Output(table.destination, table), [Task(stretch) for stretch in table.stretches(reels, count)])
            for name, table in self._tables(outline, chosen, destinations).items()
        }
        written = deliver(self, outputs, self.survey.sources, visit)
        if self.outlet:
            return written
        if destination.sql:
            written = {
                "rows": written[main],
                **{name: each for name, each in written.items() if name.lower() != "rows"},
            }
        joined = join_tables(written, self.scratch, self.warnings, spread_by(visit))
        if destination.sql or self._gives_all or "{}" in (destination.path or ""):
            return joined
        if not isinstance(joined, RowCount):
            return joined[main]
        rows = RowCount((joined.by_table or {})[main])
        rows.by_file = joined.by_file
        return rows
