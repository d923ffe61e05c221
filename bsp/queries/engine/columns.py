"""Fill a table's columns from a batch of records, lists and structs included."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings, from_texts, numbers_of, scalar
from bsp.outputs.casts import Misfit
from bsp.queries.cells import NUMERIC, numeric_cells, string_cells
from bsp.queries.column_types import ColumnTypes, as_gathered
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.expressions import Focus
from bsp.queries.engine.paths import places_under
from bsp.queries.engine.table import ABOVE, BEGIN, HEAD_BEGIN, NAME_BEGIN, NO_NODE, PLACE
from bsp.queries.language.columns import NESTED, field_address
from bsp.queries.language.form import COMPUTED, Column

REPEATED_KEY = "the map {!r} repeats a key within a row, which DuckDB refuses; list(path, k=..., v=...) holds the same"


class Positions:
    """Numbers nodes from 1 under each parent. The count goes on in the next batch, if the parent is still open."""

    def __init__(self) -> None:
        self._parents, self._counts = np.empty((2, 0), np.int64)

    def of(self, batch: Batch, nodes: Array) -> Array:
        own = batch.word(nodes, ABOVE)
        parents, inverse = np.unique(np.append(self._parents, own), return_inverse=True)
        (earlier, latest), counts = np.split(inverse, [len(self._parents)]), np.zeros(len(parents), np.int64)
        counts[earlier] = self._counts
        positions = places_under(own)[0] + counts[latest]
        counts += np.bincount(latest, minlength=len(parents))
        is_open = np.isin(parents, batch.open_places())
        self._parents, self._counts = parents[is_open], counts[is_open]
        return positions


class Copies(NamedTuple):
    """The XML or JSON of some nodes, end to end."""

    text: Array
    begins: Array
    places: Array  # in the input
    heads: Any  # XML's: each copy's `<name`, and then the declarations that it inherits
    spaces: Array  # JSON's, as `Batch.spaces` has them

    def places_of(self, offsets: Array) -> Array:
        """Return where in the input some bytes of the text were."""
        copies = np.searchsorted(self.begins, offsets, "right") - 1
        within = offsets - self.begins[copies]
        if self.heads:
            import pyarrow.compute as pc

            names = numbers_of(pc.find_substring(from_strings(*self.heads.joined()), " "), np.int64)
            within = np.maximum(within - ((self.heads.ends - self.heads.begins - names) * (names >= 0))[copies], 0)
        ends, skipped = self.spaces[:, 0], np.append(0, self.spaces[:, 1].cumsum())
        dense = (self.places - skipped[np.searchsorted(ends, self.places, "right")])[copies] + within
        return dense + skipped[np.searchsorted(ends - skipped[1:], dense, "right")]


class Filler:
    """`misfits` gets an error for each column that holds a value that does not fit its declared type."""

    def __init__(self, batch: Batch, typing: ColumnTypes, path: str, misfits: list[InputError]) -> None:
        self._batch, self._typing, self._path, self._misfits = batch, typing, path, misfits
        self._is_json = batch.format == "json"

    def _copies(self, rows: Array) -> Copies:
        batch, every, places = self._batch, np.arange(len(rows)), self._batch.word(rows, PLACE)
        if self._is_json:
            bounds, text = (texts := batch.texts(rows)).joined(0 * every, 1, "\n")
            lengths = texts.ends - texts.begins + 1
            return Copies(text[: bounds[1]], lengths.cumsum() - lengths, places, None, batch.spaces())
        bounds, text = batch.markup(rows).joined(np.repeat(every, 2), len(rows))
        return Copies(text[: bounds[-1]], bounds[:-1], places, batch.texts(rows, HEAD_BEGIN), batch.spaces())

    def _nested(self, address: str, column: Column, rows: Array, positions: Array) -> Any:
        inner = rows
        if column.kind != "struct":
            owners, inner = self._batch.select(column.paths, rows)
            bounds = from_numbers(np.append(0, np.cumsum(np.bincount(owners, minlength=len(rows)))).astype(np.int32))
            if column.counts_positions:
                distinct, inverse = np.unique(inner, return_inverse=True)
                positions = places_under(self._batch.word(distinct, ABOVE))[0][inverse]
        parts = [
            self.cells(field_address(address, column, name), field, inner, positions, True)
            for name, field in column.fields
        ]
        if column.kind == "struct":
            return pa.StructArray.from_arrays(parts, [name for name, _ in column.fields])
        if column.kind == "list":
            return pa.ListArray.from_arrays(bounds, *parts)
        keys = parts[0].fill_null(scalar("")) if parts[0].null_count else parts[0]
        numbers = np.frombuffer(keys.dictionary_encode().indices.buffers()[1] or b"", np.int32, len(keys))
        if len(np.unique(owners << 32 | numbers)) < len(keys):
            self._typing.warnings.add(REPEATED_KEY.format(address))
        return pa.MapArray.from_arrays(bounds, keys, parts[1])

    def _of_row(self, column: Column, rows: Array, positions: Array) -> Any:
        """Return the cells of a column that reads no single match."""
        batch, count = self._batch, len(rows)
        if column.kind in COMPUTED:
            return self._computed(column, rows)
        if column.kind == "position":
            return from_numbers(positions)
        if column.kind == "parent-offset":
            return from_numbers(places := batch.word(rows, ABOVE), places < 0)
        if column.kind == "file-name":
            return pa.repeat(from_texts([self._path])[0], count)
        if column.kind == "count":
            return from_numbers(batch.counts(column.paths, rows))
        if column.kind == "join":
            return from_strings(*batch.joined(column.paths, rows, as_gathered(column, batch.format).separator))
        return numeric_cells(*batch.totals(column.kind, column.paths, rows))

    def _computed(self, column: Column, rows: Array) -> Any:
        if column.kind == "boolean":
            return from_numbers(self._batch.holds(column.expression, Focus(rows)))
        if not len(rows):
            return pa.nulls(0, {"text": pa.large_string(), "length": pa.int64(), "float": pa.float64()}[column.kind])
        values = self._batch.value(column.expression, Focus(rows))
        if column.kind == "text":
            return from_strings(*values.joined())
        return (
            from_numbers(values)
            if column.kind == "float"
            else from_numbers(np.nan_to_num(values).astype(np.int64), np.isnan(values))
        )

    def _of_match(self, column: Column, firsts: Array) -> Any:
        if column.kind == "offset":
            return from_numbers(self._batch.word(firsts, PLACE), firsts == NO_NODE)
        if column.kind == "markup":
            copies = self._batch.markup(firsts).joined(np.arange(2 * len(firsts)) >> 1, len(firsts))
            return string_cells(column, *copies, firsts != NO_NODE)
        texts = self._batch.texts(firsts, NAME_BEGIN if column.kind == "name" else BEGIN)
        if column.kind in NUMERIC:
            return numeric_cells(*texts.numbers())
        return texts.spans if self._is_json else string_cells(column, *texts.joined(), firsts != NO_NODE)

    def cells(self, address: str, column: Column, rows: Array, positions: Array, is_nested: bool = False) -> Any:
        """Return a column's cells for some nodes, as an Arrow array. A row may be NO_NODE."""
        if column.kind in NESTED:
            return self._nested(address, column, rows, positions)
        if column.kind == "copy":
            return self._copies(rows)
        if column.kind in ("string", "node", "name", "markup", "number", "offset"):
            cells = self._of_match(column, rows := self._batch.firsts(column.paths, rows))
        else:
            cells = self._of_row(column, rows, positions)
        try:
            return self._typing.finished(address, column, cells, is_nested)
        except Misfit as misfit:
            place = int(self._batch.word(rows[misfit.args[0] :][:1], PLACE)[0])
            self._misfits.append(InputError(self._path, misfit.cause(column.type, address), place))
            return pa.nulls(len(rows), self._typing.arrow_type(address, column))
