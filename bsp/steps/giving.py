"""The way down, for a job whose rows come from tasks that any worker can do."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bsp.outputs.joining import Part, Spread
from bsp.outputs.linked import join_tables
from bsp.outputs.writer import Types
from bsp.steps.reduction import Reduction, Visit

#: Yields the batches of one task, given the reduction.
Batches = Callable[[Any, Any], Iterable[Sequence[Any]]]


def _call(_: Reduction, order: tuple[Callable[[Any], Any], Any]) -> Any:
    return order[0](order[1])


def spread_by(visit: Visit) -> Spread:
    return lambda function, tasks: visit(_call, [(function, task) for task in tasks])


def _write_part(reduction: Reduction, order: tuple[Batches, Types, Any]) -> Part:
    batches, types, task = order
    return reduction.destination.write_part(reduction.scratch, types, batches(reduction, task))


def give_rows(reduction: Reduction, batches: Batches, types: Types, tasks: Sequence[Any], visit: Visit) -> Any:
    """Have the workers write parts, unless the rows must pass through the root one batch at a time."""
    destination, outlet = reduction.destination, reduction.outlet
    in_order = destination.limited(batch for task in tasks for batch in batches(reduction, task))
    if outlet and destination.is_stream:
        outlet.open(destination, types)
        for batch in in_order:
            outlet.write(batch)
        return outlet.close(reduction.warnings)
    if destination.limit is not None or not tasks:
        parts = [destination.write_part(reduction.scratch, types, in_order)]
    else:
        parts = visit(_write_part, [(batches, types, task) for task in tasks])
    return join_tables({"": (destination, types, parts)}, reduction.scratch, reduction.warnings, spread_by(visit))
