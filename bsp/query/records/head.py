"""Try a query on the head of its input, so that few runs have to begin again."""

import contextlib
from typing import Any

from bsp.errors import Again, InputError
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.inputs.sources import Source, head_of
from bsp.query.records.reduction import RecordReduction
from bsp.query.records.rows import Enough, Rows
from bsp.query.records.table import TROUBLE

HEAD = 1 << 23  # bytes; a record that fills half of them is taken for one that fills the input
HIGHEST_FLOOR = 32


def look_at_head(reduction: RecordReduction, source: Source, least: int, may_floor: bool) -> dict[str, Any]:
    """Read `least` bytes, and on until a record is seen to end. Return what the job should know.

    If that is only a floor, it should look again.
    """
    typings = reduction.new_typings(set()) if isinstance(reduction, Rows) and reduction.has_inferred_types else {}
    take = reduction.taker(typings, {}, source.path) if isinstance(reduction, Rows) and typings else lambda _: None
    is_unfit = is_lost = False
    with contextlib.suppress(InputError, Enough), head_of(source) as opened:  # the run will report a fault
        format = reduction.format_of(opened)
        reader = Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0)
        walk = reduction.walk(reader, True, take)
        try:
            for _ in walk.blocks():
                read = reader.boundary.offset - format.body
                is_unfit = 2 * walk.open_span > read
                if read >= HEAD or (read >= least and not is_unfit) or walk.table.error:
                    break
            else:
                is_unfit = False
                walk.finish()
        except OverflowError:
            is_unfit = True
        except InputError:
            is_unfit = False
        is_unfit |= walk.table.error == TROUBLE and isinstance(walk.table.trouble, OverflowError | Again)
        if is_unfit and may_floor and not reduction.plan.floor and 1 < walk.outer_levels <= HIGHEST_FLOOR:
            return {"floor": walk.outer_levels}
        walk.table.hand_on()
        is_lost = walk.table.error == TROUBLE and isinstance(walk.table.trouble, Again)
    kinds = {name: typing.kinds for name, typing in typings.items()}
    return {"has_given_up": is_unfit or is_lost, "kinds": kinds, "floor": 0 if is_lost else reduction.plan.floor}
