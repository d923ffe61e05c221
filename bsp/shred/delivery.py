"""Have the workers turn their tapes into the parts of some tables, and put those together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from bsp.base.spool import Spool
from bsp.errors import InputError
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.outputs.joining import Part
from bsp.outputs.writer import Types
from bsp.shred.arrays import Misplaced, distinct_names
from bsp.shred.fields import KEY
from bsp.shred.table import INPUT_SHIFT, Stretch, Table
from bsp.steps.reduction import Reduction, Visit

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
    late: Mapping[str, Callable[[Any], Any]] = field(
        default_factory=dict
    )  # what converts each that waited for its type

    def _typed(self, columns: Sequence[Any]) -> list[Any]:
        return [
            self.late[name](each) if name in self.late else each for name, each in zip(self.named, columns, strict=True)
        ]

    def _together(self, found: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
        return {**({KEY: None} if KEY in named else {}), **found, **named}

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
        for found in self.table.batches(task.stretch, folder):
            count = len(next(iter(found.values())))
            pieces = [held] if held and len(held[0]) else []
            while self.named and sum(len(piece[0]) for piece in pieces) < count:
                pieces.append(next(named))
            columns = [pa.concat_arrays(column) for column in zip(*pieces, strict=True)]
            held, own = [column[count:] for column in columns], (column[:count] for column in columns)
            yield list(self._together(found, dict(zip(self.named, own, strict=True))).values())


class Order(NamedTuple):
    output: Output
    types: Types
    tasks: Sequence[Task]

    def batches(self, folder: str) -> Iterable[Sequence[Any]]:
        return self.output.destination.limited(
            each for task in self.tasks for each in self.output.batches(task, folder)
        )


def _write_part(reduction: Reduction, order: Order) -> Part | Misplaced:
    """A fault is returned, so that the root can raise the first."""
    try:
        return order.output.destination.write_part(reduction.scratch, order.types, order.batches(reduction.scratch))
    except Misplaced as misfit:
        return misfit


def _parts(reduction: Reduction, orders: Sequence[Order], visit: Visit) -> list[Part]:
    parts = visit(_write_part, orders) if len(orders) > 1 else [_write_part(reduction, order) for order in orders]
    if misfits := [part for part in parts if isinstance(part, Misplaced)]:
        raise min(misfits, key=lambda misfit: misfit.args[0])
    return parts  # type: ignore[return-value]


def task_count(reduction: Reduction, size: int) -> int:
    """Each task ends in a short row group and a part to join, so there are no more than keep the workers even."""
    workers = reduction.occasion.workers
    return workers * (size // (workers * (FLOWING_TASK if reduction.outlet else LARGEST_TASK)) + 1)


def _orders(reduction: Reduction, output: Output, tasks: Sequence[Task]) -> list[Order]:
    types = output.types(renamed := dict[str, str]())
    if renamed:
        changes = [f"{old!r} is {new!r}" for new, old in renamed.items()]
        reduction.occasion.note(RENAMED.format(", ".join(changes[:10]) + ", and so on" * (len(changes) > 10)))
    unnamed = tuple(name for name in types if name not in output.named or name == KEY)
    output = replace(output, destination=replace(output.destination, may_be_null=unnamed))
    is_one = output.destination.limit is not None or not tasks
    return [Order(output, types, each) for each in ([tasks] if is_one else [[task] for task in tasks])]


def _pour(reduction: Reduction, orders: Sequence[Order], visit: Visit) -> Any:
    outlet, (output, types, _), workers = reduction.outlet, orders[0], reduction.occasion.workers
    assert outlet
    outlet.open(output.destination, types)
    for first in range(0, len(orders), workers):
        wave = orders[first : first + workers]
        if output.destination.is_stream or len(wave) == 1:
            for batch in (batch for order in wave for batch in order.batches(reduction.scratch)):
                outlet.write(batch)
        else:
            for part in _parts(reduction, wave, visit):
                outlet.pour(part)
    return outlet.close(reduction.warnings)


def deliver(
    reduction: Reduction,
    outputs: Mapping[str, tuple[Output, Sequence[Task]]],
    sources: Sequence[Source],
    visit: Visit,
) -> Any:
    """Return each table's parts, ready to be joined; or, if the one table has flowed out, its answer."""
    orders = {name: _orders(reduction, *each) for name, each in outputs.items()}
    try:
        if reduction.outlet:
            return _pour(reduction, next(iter(orders.values())), visit)
        parts = iter(_parts(reduction, [order for each in orders.values() for order in each], visit))
    except Misplaced as misfit:
        source, offset = sources[misfit.args[0] >> INPUT_SHIFT], misfit.args[0] & (1 << INPUT_SHIFT) - 1
        raise InputError(source.path, misfit.args[1], offset, source.line_at(offset)) from None
    return {
        name: (each[0].output.destination, each[0].types, [next(parts) for _ in each]) for name, each in orders.items()
    }
