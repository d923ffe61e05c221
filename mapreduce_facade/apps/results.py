"""Print a classic job's result, or write it to a file."""

import tempfile
from typing import Any

import numpy as np

from bsp.base.answers import spell
from bsp.base.files import print_whole
from bsp.base.leftovers import temporary_folder
from bsp.base.packing import packing
from bsp.errors import UsageError
from bsp.outputs.destination import Destination


def _lines(result: Any) -> str:
    if isinstance(result, np.ndarray):
        result = enumerate(" ".join(map(spell, row)) for row in result.tolist())
    return "".join(f"{key}\t{spell(value)}\n" for key, value in result)


def _columns(result: Any) -> dict[str, Any]:
    import pyarrow as pa

    if isinstance(result, np.ndarray):
        return {"key": pa.array(range(len(result))), **{str(at): pa.array(row) for at, row in enumerate(result.T)}}
    keys, values = [str(key) for key, _ in result], [value for _, value in result]
    value_type = pa.large_string() if not values or isinstance(values[0], str) else None
    return {"key": pa.array(keys, pa.large_string()), "value": pa.array(values, value_type)}


def write(result: Any, destination: Destination, warnings: set[str]) -> None:
    """`result` is a matrix, or a list of keys and values."""
    if destination.path is None:
        print_whole(_lines(result), end="")
    elif destination.is_table:
        columns = _columns(result)
        types = {name: str(column.type) for name, column in columns.items()}
        with temporary_folder(tempfile.gettempdir()) as folder:
            part = destination.write_part(folder, types, [list(columns.values())])
            destination.join(types, [part], warnings)
    elif destination.path.lower().endswith(".npy"):
        if not isinstance(result, np.ndarray):
            raise UsageError(f"this job gives keys and values, not a matrix, so it cannot write {destination.shown}")
        with destination.opened() as file:
            np.save(file, result)
    else:
        with destination.opened() as file, packing(file, destination.path) as packed:
            packed.write(_lines(result).encode())
