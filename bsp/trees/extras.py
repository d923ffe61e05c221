"""Read what the user gives beside the trees: a table of attributes, and the tips to mark."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from bsp.base.files import would_replace
from bsp.errors import InputError, UsageError
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.trees.fold.node_table import NodeTable
from bsp.trees.fold.supply import Extras

T = TypeVar("T")
QUOTE = ord('"')


def _from_file(path: str) -> Any:
    from bsp.formats.sets import text_of_file
    from bsp.trees.sheets import read_sheet, refuse_workbook

    with open(path, "rb") as file:
        head = file.read(4) if os.path.isfile(path) else b""
    refuse_workbook(path, head)
    if head == b"PAR1":
        import pyarrow.parquet as pq

        return pq.ParquetFile(path).read()
    return read_sheet(path, bytes(text_of_file(path)) + b"\n")


def spelled(column: Any) -> tuple[Array, Array]:
    """Return a column's bounds and its text. What is missing is empty."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bsp.outputs.arrays import joined_strings, scalar

    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(1, column.type)[0], column)
    strings = joined_strings(pc.ascii_trim_whitespace(column.cast(pa.large_string()).fill_null(scalar(""))).chunks)
    _, bounds, text = strings.buffers()
    return np.frombuffer(bounds, np.int64)[: len(strings) + 1], np.frombuffer(text or b"", np.uint8)


def _node_table(origin: str, table: Any) -> NodeTable:
    kept = [index for index, name in enumerate(table.column_names) if index and name.strip()]
    columns, padding = tuple(table.column_names[index].strip() for index in kept), np.zeros(LANES, np.uint8)
    if not columns:
        raise InputError(origin, "a table needs a header in its first line, with the nodes' names and one more column")
    if repeated := next((name for name, count in Counter(columns).items() if count > 1), None):
        raise InputError(origin, f"two columns are called {repeated!r}")
    (names, text), *cells = (spelled(table.column(index)) for index in (0, *kept))
    bases = np.cumsum([0, *(len(text) for _, text in cells)])
    bounds = np.stack([bounds + base for (bounds, _), base in zip(cells, bases, strict=False)])
    is_named = names[:-1] < names[1:]
    if len(nameless := np.flatnonzero(~is_named & np.diff(bounds).any(0))):
        raise InputError(origin, f"row {nameless[0] + 1} below the header has values, and no name")
    bounds = np.ascontiguousarray(bounds[:, np.append(is_named, True)])
    spans = np.append(text, padding), names[:-1][is_named], names[1:][is_named]
    nodes = NodeTable(origin, *spans, columns, bounds, np.concatenate([*(text for _, text in cells), padding]))
    if len(repeats := np.flatnonzero(nodes.index.repeats)):
        raise InputError(origin, f"the name {nodes.name(repeats[0])!r} has more than one row")
    return nodes


def is_table(given: Any) -> bool:
    return isinstance(given, str | bytes | os.PathLike) or hasattr(given, "__arrow_c_stream__")


def given_table(what: str, given: Any, use: Callable[[str, Any], T]) -> T:
    """Read a file or an Arrow table, and hand it on with the name that messages give it."""
    import pyarrow as pa

    from bsp.inputs.sources import naming

    if not is_table(given):
        raise UsageError(f"{what} must be a file's name or an Arrow table, not {given!r}")
    is_path = isinstance(given, str | bytes | os.PathLike)
    origin = os.fsdecode(given) if is_path else f"the {what}"
    try:
        with naming(origin):
            return use(origin, _from_file(origin) if is_path else pa.RecordBatchReader.from_stream(given).read_all())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        cause = f"this table cannot be read: {str(error).splitlines()[0][:200]}"
        raise InputError(origin, cause) from None


def _tips_of(given: Any) -> NodeTable:
    from bsp.formats.sets import values_of

    text, begins, ends = values_of("tips", given)
    if not isinstance(given, str | bytes | os.PathLike):
        return NodeTable("the tips", text, begins, ends)
    is_quoted = (text[begins] == QUOTE) & (text[ends - 1] == QUOTE) & (ends - begins > 2)  # as R writes them
    return NodeTable(os.fsdecode(given), text, begins + is_quoted, ends - is_quoted)


def check_not_given(outputs: Iterable[Any], given: Iterable[Any]) -> None:
    paths = [os.fsdecode(each) for each in given if isinstance(each, str | bytes | os.PathLike)]
    for output in (output for output in outputs if output and would_replace(output, paths)):
        raise UsageError(f"{output} is an input, and would be overwritten")


def extras_of(data: Any, tips: Any, burnin: Any, outputs: Iterable[Any] = ()) -> Extras:
    burnin = 0 if burnin is None else burnin
    if not isinstance(burnin, Real) or not (0 <= float(burnin) < 1 or (float(burnin) > 0 and burnin % 1 == 0)):
        raise UsageError(f"the burn-in is a number of trees, 0 or more, or a fraction below 1, not {burnin!r}")
    burnin = float(burnin) if burnin % 1 else int(float(burnin))
    check_not_given(outputs, [data, tips])
    return Extras(
        None if data is None else given_table("data", data, _node_table),
        None if tips is None else _tips_of(tips),
        burnin,
    )


def values_in(table: NodeTable | None, column: str) -> list[str]:
    """Return the different values of a column, if the table has it."""
    if not table or column not in table.columns:
        return []
    from bsp.outputs.arrays import from_strings

    return sorted(
        filter(None, from_strings(table.bounds[table.columns.index(column)], table.cells).unique()[:1000].to_pylist())
    )
