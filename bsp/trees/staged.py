"""The columns of a table of parents, on disk in the table's own order, and read in preorder."""

import json
import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bsp.formats.format import Tally
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers

ORDER, TYPES, FACTS = "order", "types", b"facts"


def _write(path: str, table: Any) -> None:
    with pa.OSFile(path, "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write(table)


def _mapped(path: str) -> Any:
    return pa.ipc.open_file(pa.memory_map(path))


def write_staged(folder: str, order: Array, columns: Mapping[str, Any], has_naming_ids: bool) -> None:
    """`order` has the row of each node, in preorder. The parents take no file, nor does a column of nulls."""
    _write(os.path.join(folder, ORDER), pa.RecordBatch.from_arrays([from_numbers(order)], [ORDER]))
    for number, (key, column) in enumerate(columns.items()):
        if column.null_count < len(column) and key != "parent":
            _write(os.path.join(folder, str(number)), pa.RecordBatch.from_arrays([column], [key]))
    parents = columns["parent"]
    measured = pc.and_(parents.is_valid(), columns["value"].is_valid()).true_count
    tally = Tally(parents.null_count, measured, len(parents) - parents.null_count - measured)
    schema = pa.schema({key: each.type for key, each in columns.items()}, {FACTS: json.dumps([has_naming_ids, *tally])})
    _write(os.path.join(folder, TYPES), pa.Table.from_batches([], schema))


class Staged:
    """`types` has the keys `node`, `parent`, `name`, `value`, any `tree-name`, and `@NAME` for each attribute.

    With `has_naming_ids`, what the user lists beside the table may call a node by its id.
    """

    def __init__(self, folder: str) -> None:
        self._folder, schema = folder, _mapped(os.path.join(folder, TYPES)).schema
        self.types: dict[str, Any] = dict(zip(schema.names, schema.types, strict=True))
        self.has_naming_ids, *counts = json.loads(schema.metadata[FACTS])
        self.tally = Tally(*counts)

    def column(self, key: str, positions: slice | Array) -> Any:
        """Gather some positions of the preorder. The files stay mapped only meanwhile, to keep a rank small."""
        order = _mapped(os.path.join(self._folder, ORDER)).get_batch(0).column(0)
        rows = order[positions] if isinstance(positions, slice) else order.take(from_numbers(positions, positions < 0))
        path = os.path.join(self._folder, str(list(self.types).index(key)))
        if not os.path.exists(path):
            return pa.nulls(len(rows), self.types[key])
        return _mapped(path).get_batch(0).column(0).take(rows)
