"""Give a table's columns their types, and link each row to its parent's."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import InputError
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_texts, if_else, numbers_of, scalar
from bsp.trees.parents.tour import NONE, Cycle, Rows, tour_of

#: Words an error from a row and a cause. The name of a second row, if one is given, starts the cause.
Fault = Callable[..., InputError]

TEXT, INTEGER, FLOAT = pa.large_string(), pa.int64(), pa.float64()
NO_PARENT = ("-1", "-1.0", "NA", "#N/A", "NULL", "\\N")  # unless a node has that id
AS_R_ROUNDS = r"^[1-9](\.[0-9]+)?e\+(0[5-9]|1[0-4])$"  # it writes 100000 as 1e+05


def _flags(booleans: Any) -> Array:
    return numbers_of(booleans.cast(pa.uint8()), np.uint8).view(bool)


def _plain(column: Any) -> Any:
    """Return one array, of the widest type of its kind. Empty text is null."""
    type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if type in (pa.string(), TEXT, pa.string_view(), pa.null()):
        column = column.cast(type).cast(TEXT)
        if pc.any(is_empty := pc.equal(column, scalar(""))).as_py():
            column = if_else(is_empty, pa.nulls(1, TEXT)[0], column)
    else:
        wide = INTEGER if pa.types.is_integer(type) else FLOAT if pa.types.is_floating(type) else type
        with contextlib.suppress(pa.ArrowInvalid):  # an unsigned integer may not fit
            column = (column := column.cast(type)).cast(wide)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _whole_texts(texts: Any) -> Any:
    """Return them as integers, or None if that would spell any differently."""
    with contextlib.suppress(pa.ArrowInvalid):
        texts[:100].cast(FLOAT)
        if (is_rounded := pc.match_substring_regex(texts, AS_R_ROUNDS).fill_null(scalar(False))).true_count:
            texts = pc.replace_with_mask(
                texts, is_rounded, texts.filter(is_rounded).cast(FLOAT).cast(INTEGER).cast(TEXT)
            )
        if (numbers := texts.cast(INTEGER)).cast(TEXT).equals(texts):
            return numbers
    return None


def _as_ids(column: Any) -> Any:
    """pandas and R keep whole numbers as floats, if one is missing."""
    if column.type == FLOAT:
        column = pc.if_else(pc.is_nan(column), pa.nulls(1, FLOAT)[0], column)
    if column.type == FLOAT or pa.types.is_decimal(column.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(INTEGER)
    if pa.types.is_fixed_size_binary(getattr(column.type, "storage_type", column.type)):  # such as UUIDs
        return from_texts([each and each.hex() for each in getattr(column, "storage", column).to_pylist()])
    return column if column.type == INTEGER else column.cast(TEXT)


def _of_one_type(ids: Any, parents: Any, are_cells: bool) -> tuple[Any, Any]:
    """Cells are integers if all the ids are, so `007` and `7` stay apart."""
    ids, parents = _as_ids(ids), _as_ids(parents)
    if are_cells and (numbers := _whole_texts(ids)) is not None:
        ids = numbers
    if ids.type == INTEGER and parents.type == TEXT:
        is_none = pc.is_in(parents, from_texts(NO_PARENT[2:]))
        parents = pc.replace_substring_regex(if_else(is_none, pa.nulls(1, TEXT)[0], parents), r"\.0+$", "")
        parents = parents if (numbers := _whole_texts(parents)) is None else numbers
    return (ids, parents) if ids.type == parents.type else (ids.cast(TEXT), parents.cast(TEXT))


def _first_misfit(column: Any) -> int:
    """Find the first cell that is no number, by halves."""
    low, high = 0, len(column)
    while high - low > 1:
        try:
            column[low : (middle := (low + high) // 2)].cast(FLOAT)
            low = middle
        except pa.ArrowException:
            high = middle
    return low


def _values(header: str | None, column: Any, fault: Fault) -> Any:
    try:
        return column.cast(FLOAT, safe=False)
    except pa.ArrowException:
        row = _first_misfit(column)
        cell = str(column[row].as_py())[:60]
        cure = "write a decimal comma as a point, and no commas between thousands" if "," in cell else ""
        cure = cure or "if the column holds no lengths, rename it"
        raise fault(row, f"the {header} {cell!r} is not a number; {cure}") from None


def columns_of(
    stored: dict[str, Any], roles: Mapping[str, str | None], are_cells: bool, fault: Fault
) -> dict[str, Any]:
    """Empty `stored` on the way, so that only one column at a time is held twice."""
    count, columns = len(stored[roles["node"] or ""]), dict[str, Any]()
    for header in filter(None, dict.fromkeys(roles.values())):
        column = _plain(stored.pop(header))
        columns |= {key: column for key, its_header in roles.items() if its_header == header}
        pa.default_memory_pool().release_unused()
    for key in ("node", "parent", "name"):
        if key in columns and pa.types.is_nested(type := columns[key].type):
            raise fault(0, f"the column {roles[key]!r} must hold integers or text, not {type}")
    columns["node"], columns["parent"] = _of_one_type(columns["node"], columns["parent"], are_cells)
    columns["name"] = columns["name"].cast(TEXT) if "name" in columns else _nulls(count, TEXT)
    columns |= {"tree-name": columns["tree-name"].cast(TEXT)} if "tree-name" in columns else {}
    columns["value"] = _values(roles["value"], columns["value"], fault) if "value" in columns else _nulls(count, FLOAT)
    return {key: columns[key] for key in roles}


def _nulls(count: int, type: Any) -> Any:
    """Pages that are never touched cost nothing, and `pa.nulls` would clear them all."""
    zeros = pa.py_buffer(np.zeros(count + 1, np.int64))
    return pa.Array.from_buffers(type, count, [zeros] * type.num_buffers, count)


def ids_can_name(columns: Mapping[str, Any]) -> bool:
    """They cannot where a node's name is the id of another, as numbered tips may be."""
    ids, names = columns["node"], columns["name"]
    if names.null_count == len(names):
        return True
    names = names.filter(pc.not_equal(names, ids := ids.cast(TEXT)))
    return not pc.is_in(ids, names).true_count


def _parent_rows(ids: Any, parents: Any, fault: Fault) -> Array:
    """Where a parent is no id, its row is NONE."""
    if ids.null_count:
        raise fault(int(_flags(ids.is_null()).argmax()), "its id is missing")
    numbers = ids, parents
    if ids.type == TEXT:
        codes = pa.chunked_array([ids, parents]).dictionary_encode().chunks
        numbers = codes[0].indices.cast(INTEGER), codes[1].indices.cast(INTEGER)
    own, above = (numbers_of(each, np.int64) for each in numbers)
    if (rows := Rows(own)).has_repeats:
        row = int(((firsts := rows.of(own)) != np.arange(len(own))).argmax())
        raise fault(row, f" has the id {ids[row].as_py()!r} too", int(firsts[row]))
    return rows.of(above)


def linked(columns: dict[str, Any], fault: Fault) -> tuple[Array, Array]:
    """Return the tour's steps and the rows in preorder, and make each root's parent null."""
    ids, parents = columns["node"], columns["parent"]
    rows, is_null = _parent_rows(ids, parents, fault), _flags(parents.is_null())
    strays = np.flatnonzero((rows == NONE) & ~is_null)
    is_unknown = ~_flags(pc.is_in(parents.take(from_numbers(strays)).cast(TEXT), from_texts(NO_PARENT)))
    for row in strays[is_unknown][:1].tolist():
        cause = f"the parent {parents[row].as_py()!r} of {ids[row].as_py()!r} is no row's id"
        raise fault(row, f"{cause}; a root's parent is empty, itself or -1")
    rows[is_null | (rows == np.arange(len(rows), dtype=np.int32))] = NONE
    try:
        steps, order = tour_of(rows)
    except Cycle as cycle:
        row = cycle.args[0]
        raise fault(row, f"the ancestors of {ids[row].as_py()!r} form a cycle, which leads back to it") from None
    has_parent = pa.py_buffer(np.packbits(np.append(np.zeros(parents.offset, bool), rows != NONE), bitorder="little"))
    buffers = [has_parent, *parents.buffers()[1:]]
    columns["parent"] = pa.Array.from_buffers(parents.type, len(parents), buffers, offset=parents.offset)
    return steps, order
