"""Have the workers turn their tapes into the parts of some tables, and put those together."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from bsp.base.files import outputs_together
from bsp.base.spool import Spool
from bsp.errors import Error, InputError
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.outputs.joining import Part
from bsp.outputs.linked import join_tables
from bsp.outputs.writer import Types, schema_of
from bsp.shred.arrays import distinct_names
from bsp.shred.flat import ROW, flattened, numbered
from bsp.shred.load import Load, Unplaced
from bsp.shred.records import new_name
from bsp.shred.schema_file import Schema, write_schema
from bsp.shred.table import INPUT_SHIFT, Misplaced, Stretch, Table
from bsp.shred.types import KEY
from bsp.steps.giving import spread_by
from bsp.steps.reduction import Reduction, Visit

MOST_TABLES = 500  # each is an open file while its parts are written
FLOWING_TASK, LARGEST_TASK = 1 << 25, 1 << 30  # bytes of tape
RENAMED = "some names differ only in letter case, or are empty, which readers of this format refuse; so {}"


class Task(NamedTuple):
    stretch: Stretch
    named: Sequence[str] = ()  # the spools that hold the same rows' named columns


@dataclass(frozen=True)
class Output:
    """A table of every field, or of the columns that a query names, or of both."""

    destination: Destination
    table: Table | None
    named: Types = field(default_factory=dict)
    late: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)  # converts each that waited for its type
    order: Sequence[str] = ()  # of the columns, if a schema gives one

    def _typed(self, columns: Sequence[Any]) -> list[Any]:
        return [
            self.late[name](each) if name in self.late else each for name, each in zip(self.named, columns, strict=True)
        ]

    def _together(self, found: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict.fromkeys(self.order or [KEY] * (KEY in named)), **found, **named}

    def types(self, renamed: dict[str, str]) -> Types:
        named = {**self.named, **{name: convert(pa.nulls(0)).type for name, convert in self.late.items()}}
        if self.table is None:
            return named
        types = self._together({name: each.type for name, each in self.table.empty_batch(renamed).items()}, named)
        names = types if self.destination.is_text else distinct_names(types, renamed)
        return dict(zip(names, types.values(), strict=True))

    def batches(self, task: Task, folder: str) -> Iterator[list[Any]]:
        named = (self._typed(batch) for name in task.named for batch in Spool(folder, name).items("named"))
        if self.table is None:
            yield from named
            return
        held = [pa.chunked_array([], pa.null())] * bool(self.named)
        for count, found in self.table.batches(task.stretch, folder):
            pieces = [held] if held and len(held[0]) else []
            while self.named and sum(len(piece[0]) for piece in pieces) < count:
                pieces.append(next(named))
            columns = [pa.concat_arrays(column) for column in zip(*pieces, strict=True)]
            held, own = [column[count:] for column in columns], (column[:count] for column in columns)
            yield list(self._together(found, dict(zip(self.named, own, strict=True))).values())


class Order(NamedTuple):
    """The tasks that make one part of a table, and of each table that is made of its lists."""

    name: str
    output: Output
    tables: Mapping[str, tuple[Destination, Types]]
    tasks: Sequence[Task]
    flat_names: Sequence[str] = ()  # of the columns, if they are to be flattened
    rows_before: int = 0

    def batches(self, folder: str) -> Iterator[Sequence[Any]]:
        """A fault counts the rows before it in the order."""
        rows = 0
        try:
            for batch in self.output.destination.limited(
                each for task in self.tasks for each in self.output.batches(task, folder)
            ):
                yield batch
                rows += len(batch[0])
        except Misplaced as misfit:
            raise misfit.after(rows) from None


def _count_rows(reduction: Reduction, order: Order) -> int | Misplaced:
    try:
        return sum(len(batch[0]) for batch in order.batches(reduction.scratch))
    except Misplaced as misfit:
        return misfit


def _write_parts(reduction: Reduction, order: Order) -> list[Part] | Misplaced:
    files = [(each, types, Spool.new(reduction.scratch).path("part")) for each, types in order.tables.values()]
    try:
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(each.part_writer(path, types)) for each, types, path in files]
            for batch in order.batches(reduction.scratch):
                batches = [batch]
                if order.flat_names:
                    flats = flattened(order.flat_names, batch, order.rows_before + writers[0].tally.rows)
                    batches = [flat.columns for flat in flats]
                for writer, columns in zip(writers, batches, strict=True):
                    if len(columns[0]):
                        writer.write(columns)
    except Misplaced as misfit:
        return misfit
    return [each.part(path, writer) for (each, _, path), writer in zip(files, writers, strict=True)]


def task_count(reduction: Reduction, size: int) -> int:
    """Each task ends in a short row group and a part to join, so there are no more than keep the workers even."""
    workers = reduction.occasion.workers
    return workers * (size // (workers * (FLOWING_TASK if reduction.outlet else LARGEST_TASK)) + 1)


class Delivery:
    """`destination` is the run's, which may have `{}` for a table's name."""

    def __init__(
        self, reduction: Reduction, load: Load, destination: Destination, sources: Sequence[Source], visit: Visit
    ) -> None:
        self._reduction, self._load, self._destination = reduction, load, destination
        self._sources, self._visit, self._excluded = sources, visit, set[str]()

    def _error(self, name: str, misfit: Misplaced) -> Error:
        place, cause, rows_before = misfit.args
        table = f" in the table {name!r}" * bool(name and self._load.schema)
        if self._load.locates:
            source, offset = self._sources[place >> INPUT_SHIFT], place & (1 << INPUT_SHIFT) - 1
            return InputError(
                source.path, f"{table.strip()}{', ' * bool(table)}{cause}", offset, source.line_at(offset)
            )
        if all(source.is_rereadable for source in self._sources):
            return Unplaced(cause)
        paths = list(dict.fromkeys(source.path for source in self._sources))
        return InputError(", ".join(paths[:3]) + ", ..." * (len(paths) > 3), f"row {rows_before + 1:,}{table}: {cause}")

    def _results(self, step: Callable[[Reduction, Order], Any], orders: Sequence[Order], rows_before: int = 0) -> Any:
        """A step returns its fault, so that the root can raise the first."""
        results = self._visit(step, orders) if len(orders) > 1 else [step(self._reduction, order) for order in orders]
        if faults := [index for index, result in enumerate(results) if isinstance(result, Misplaced)]:
            first = min(faults, key=lambda index: results[index].args[0])
            earlier = (results[index] for index in range(faults[0]) if orders[index].name == orders[first].name)
            rows_before += sum(each if isinstance(each, int) else each[0].tally.rows for each in earlier)
            raise self._error(orders[first].name, results[first].after(rows_before))
        return results

    def _flat_tables(self, name: str, output: Output, types: Types, taken: set[str]) -> dict[str, Any]:
        tables: dict[str, Any] = {}
        for address, names, columns in flattened(list(types), [pa.nulls(0, each.type) for each in schema_of(types)], 0):
            own = new_name(f"{name}_{address}", taken) if tables else name
            names = numbered(names, ignores_case=not output.destination.is_text)
            destination = self._destination.for_table().beside(own) if tables else output.destination
            tables[own] = (
                replace(destination, may_be_null=tuple(names)),
                {name: column.type for name, column in zip(names, columns, strict=True)},
            )
            taken.add(own)
        if len(taken) > MOST_TABLES:
            raise Error(f"--flatten would make over {MOST_TABLES} tables; --exclude some lists, or --type them as json")
        return tables

    def _orders(self, name: str, output: Output, tasks: Sequence[Task], taken: set[str]) -> list[Order]:
        types = output.types(renamed := dict[str, str]())
        if renamed:
            changes = [f"{old!r} is {new!r}" for new, old in renamed.items()]
            self._reduction.occasion.note(RENAMED.format(", ".join(changes[:10]) + ", and so on" * (len(changes) > 10)))
        unnamed = tuple(name for name in types if name not in output.named or name == KEY or self._load.schema)
        groups = [tasks] if output.destination.limit is not None or not tasks else [[task] for task in tasks]
        tables = {name: (replace(output.destination, may_be_null=unnamed), types)}
        if not self._load.flattens:
            return [Order(name, output, tables, group) for group in groups]
        tables = self._flat_tables(name, output, types, taken)
        orders = [Order(name, output, tables, group, list(types)) for group in groups]
        starts = accumulate(self._results(_count_rows, orders[:-1]), initial=output.destination.next_key(ROW, 1) - 1)
        return [order._replace(rows_before=start) for order, start in zip(orders, starts, strict=True)]

    def _pour(self, orders: Sequence[Order]) -> Any:
        outlet, workers, rows = self._reduction.outlet, self._reduction.occasion.workers, 0
        [(destination, types)] = orders[0].tables.values()
        assert outlet
        outlet.open(destination, types)

        def write(reduction: Reduction, order: Order) -> int | Misplaced:
            count = 0
            try:
                for batch in order.batches(reduction.scratch):
                    outlet.write(batch)
                    count += len(batch[0])
            except Misplaced as misfit:
                return misfit
            return count

        step = 1 if destination.is_stream or self._load.locates else workers
        for wave in (orders[first : first + step] for first in range(0, len(orders), step)):
            for result in self._results(_write_parts if len(wave) > 1 else write, wave, rows):
                rows += result if isinstance(result, int) else result[0].tally.rows
                if not isinstance(result, int):
                    outlet.pour(result[0])
        return outlet.close(self._reduction.warnings)

    def check(self, name: str, output: Output, tasks: Sequence[Task]) -> None:
        """Fail if a table that is not wanted has a value which does not fit."""
        self._excluded.update(output.table.excluded if output.table else ())
        self._results(_count_rows, [Order(name, output, {}, [task]) for task in tasks])

    def _join(self, orders: Sequence[Order], main_in_sql: str | None) -> Any:
        tables: dict[str, tuple[Destination, Types, list[Part]]] = {}
        for order, parts in zip(orders, self._results(_write_parts, orders), strict=True):
            for (name, (destination, types)), part in zip(order.tables.items(), parts, strict=True):
                tables.setdefault(name, (destination, types, []))[2].append(part)
        if main_in_sql:
            tables = {"rows": tables[main_in_sql], **{name: tables[name] for name in tables if name.lower() != "rows"}}
        return join_tables(tables, self._reduction.scratch, self._reduction.warnings, spread_by(self._visit))

    def give(self, outputs: Mapping[str, tuple[Output, Sequence[Task]]], saved: Schema | None, has_main: bool) -> Any:
        """Return what `join_tables` does, or the answer of the one table that has flowed out."""
        taken = {*outputs, "rows"}
        orders = [order for name, each in outputs.items() for order in self._orders(name, *each, taken)]
        named = {name: each.of_table(name) for order in orders for name, (each, _) in order.tables.items()}
        self._load.check_named(list(named.values()), self._sources)
        self._excluded.update(*(output.table.excluded for output, _ in outputs.values() if output.table))
        self._load.check_excluded(self._excluded, self._reduction.warnings)
        main_in_sql = next(iter(outputs)) if has_main and self._destination.sql else None
        with outputs_together() as publish:
            answer = self._pour(orders) if self._reduction.outlet else self._join(orders, main_in_sql)
            if saved and self._load.save_as:
                write_schema(saved, self._load.save_as)
            publish()
        return answer
