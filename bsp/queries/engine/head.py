"""Try a query on the head of its input, to choose how to run it."""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from bsp.errors import InputError, Misguessed
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.inputs.sources import Source, head_of
from bsp.native.structs import Array
from bsp.queries.column_types import ColumnTypes, Kinds
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.chunks import RecordReduction
from bsp.queries.engine.rows import Enough, Rows
from bsp.queries.engine.table import TROUBLE
from bsp.queries.language.plan import KEPT

HEAD = 1 << 23  # bytes; a record that fills half of them is taken for one that fills the input


class Head(NamedTuple):
    outer: Array | None = None  # the moves of the nodes that seem to fill the input, if a record is among them
    needs_outer_parents: bool = False  # although a floor supposed that it would not
    kinds: Mapping[str, Kinds] = {}


def _try_floor(reduction: RecordReduction, batch: Batch) -> None:
    """A floor shows itself wrong only when the query is evaluated."""
    for query in reduction.plan.queries.values() if reduction.plan.floor else ():
        batch.selected(query)


def look_at_head(reduction: RecordReduction, source: Source, least: int) -> Head:
    """Read `least` bytes, and on until a record is seen to end."""
    typings: Mapping[str, ColumnTypes] = {}
    take: Callable[[Batch], None] = partial(_try_floor, reduction)
    if isinstance(reduction, Rows) and (reduction.has_inferred_types or reduction.plan.floor):
        typings = reduction.new_typings(set())
        take = reduction.taker(typings, {}, source.path)
    outer, is_lost = None, False
    with contextlib.suppress(InputError, Enough), head_of(source) as opened:  # the run will report a fault
        format = reduction.format_of(opened)
        reader = Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)
        walk = reduction.walk(reader, True, take)
        walk.table.crowded_at = FAR
        with contextlib.suppress(InputError):
            for _ in walk.blocks():
                read, moves = reader.boundary.offset - format.body, walk.outer_moves()
                is_large = bool((moves & KEPT).any())
                if read >= HEAD or (read >= least and not is_large) or walk.table.error:
                    outer = moves if is_large else None
                    break
            else:
                walk.finish()
        walk.hand_on()
        is_lost = walk.table.error == TROUBLE and isinstance(walk.table.trouble, Misguessed)
    return Head(outer, is_lost, Rows.kinds_of(typings))
