"""Put each table of parents in preorder, and write it where every rank can read it."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from bsp.base.files import writing
from bsp.errors import InputError
from bsp.formats.newick.escapes import ID
from bsp.inputs.places import File
from bsp.inputs.sources import Source
from bsp.trees.parents.files import write_newick, write_tokens
from bsp.trees.parents.links import columns_of, ids_can_name, linked
from bsp.trees.parents.reading import Edges, roles_of, table_of
from bsp.trees.parents.tour import MOST_ROWS
from bsp.trees.staged import write_staged


class Parents:
    """One table's columns, by the keys of `Staged`."""

    def __init__(self, parts: Sequence[Source], edges: Edges, warnings: set[str], table: Any = None) -> None:
        """`table` has the rows, if they have been made of markup."""
        self._parts, self._path, self._has_own_ids = parts, parts[0].part_of or parts[0].path, table is None
        table, counts, are_cells = table_of(parts, edges, warnings) if table is None else (table, [0], False)
        self._firsts, roles = [0, *accumulate(counts[:-1])], roles_of(self._path, table.column_names, edges)
        if not 0 < len(table) <= MOST_ROWS:
            raise InputError(self._path, f"the limit is {MOST_ROWS:,} rows" if len(table) else "the table has no rows")
        stored = dict(zip(table.column_names, table.columns, strict=True))
        del table
        try:
            self._columns = columns_of(stored, roles, are_cells, self._fault)
        except pa.ArrowException as error:
            raise InputError(self._path, f"its ids and names must be integers or text: {error}") from None

    def _place_of(self, row: int) -> tuple[str, str]:
        part = bisect_right(self._firsts, row) - 1
        return self._parts[part].path, f"row {row - self._firsts[part] + 1}"

    def _fault(self, row: int, cause: str, other: int | None = None) -> InputError:
        path, place = self._place_of(row)
        if other is not None:
            its_path, its_place = self._place_of(other)
            cause = its_place + f" of {its_path}" * (its_path != path) + cause
        return InputError(path, f"{place}: {cause}")

    def staged(self, folder: str, is_columnar: bool, with_attributes: bool, matches_names: bool) -> Source:
        steps, order = linked(self._columns, self._fault)
        attributes = {key[1:]: column for key, column in self._columns.items() if with_attributes and key[0] == "@"}
        if has_naming_ids := matches_names and self._has_own_ids and ids_can_name(self._columns):
            attributes[ID] = self._columns["node"]
        with writing(f"temporary files in {os.path.dirname(os.path.dirname(folder))}"):
            os.mkdir(folder)
            with open(path := os.path.join(folder, "tree"), "wb") as file:
                if is_columnar:
                    write_tokens(file, steps)
                else:
                    write_newick(file, steps, self._columns, attributes)
            write_staged(folder, order, self._columns, has_naming_ids)
        del self._columns, attributes
        pa.default_memory_pool().release_unused()  # or each worker would start with it
        return Source(self._path, File.at(path), "npy" if is_columnar else "newick", table=folder)
