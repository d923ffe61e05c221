"""Read the samples or the pairs that the user gives."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError, UsageError
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.outputs import casts
from bsp.outputs.arrays import from_numbers, from_strings, from_texts, joined_strings, numbers_of
from bsp.trees.columns.column import floats_of
from bsp.trees.extras import given_table, is_table, spelled
from bsp.trees.fold.node_table import NodeTable

COUNTS = ("count", "abundance")


class Samples(NamedTuple):
    """The sample `owners[i]` has the tip `rows[i]`. A wide table may be meant the other way round, as `turned`."""

    tips: NodeTable
    rows: Array
    owners: Array
    names: Any
    turned: "Samples | None" = None


class Pairs(NamedTuple):
    names: NodeTable  # the first of every pair, and then the second
    has_header: bool  # whether the first pair may be no more than that


def _strings(column: Any) -> Any:
    bounds, text = spelled(column)
    return from_strings(bounds, text, np.diff(bounds) > 0)


def _names(origin: str, columns: Sequence[Any]) -> NodeTable:
    bounds, text = spelled(pa.chunked_array(columns, pa.large_string()))
    return NodeTable(origin, np.append(text, np.zeros(LANES, np.uint8)), bounds[:-1].copy(), bounds[1:].copy())


def _by_name(table: Any, *names: str) -> list[Any] | None:
    known = [name.strip().lower() for name in table.column_names]
    return [table.column(known.index(name)) for name in names] if set(names) <= set(known) else None


def _is_present(origin: str, header: str, counts: Any) -> Array:
    values = joined_strings(counts.chunks) if not counts.num_chunks else counts.combine_chunks()
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        texts = _strings(counts)
        values, misfits = casts.fitted(texts, "float64")
        if misfits.any() and not (truths := casts.fitted(texts, "bool"))[1].any():
            values = truths[0]
        elif misfits.any():
            row = int(misfits.argmax())
            cause = f"row {row + 1:,} below the header has {texts[row].as_py()[:60]!r} in the column {header!r}"
            raise InputError(origin, f"{cause}, which is no count; or name two columns `sample` and `tip`")
    return floats_of(values, 0) > 0


def _long(origin: str, samples: Any, tips: Any, is_present: Array | None) -> Samples:
    samples, tips = _strings(samples), _strings(tips)
    has_tip, has_sample = casts.as_mask(tips.is_valid()), casts.as_mask(samples.is_valid())
    if (has_tip & ~has_sample).any():
        raise InputError(origin, f"row {(has_tip & ~has_sample).argmax() + 1:,} below the header has no sample")
    encoded, kept = samples.dictionary_encode(), has_tip if is_present is None else has_tip & is_present
    names, owners = _names(origin, [tips.filter(from_numbers(kept))]), numbers_of(encoded.indices, np.int32)[kept]
    return Samples(names, np.arange(len(owners)), owners, encoded.dictionary)


def _wide(origin: str, table: Any) -> Samples:
    titles = [name.strip().lower() for name in table.column_names]
    first = next((titles.index(each) for each in ("tip", "sample") if each in titles), 0)
    firsts, table = _strings(table.column(first)), table.remove_column(first)
    cells, headers = [np.empty(0, np.int64)], list[str]()
    for header, counts in zip(table.column_names, table.columns, strict=True):
        present = np.flatnonzero(_is_present(origin, header, counts))
        if header.strip() or len(present):
            cells, headers = [*cells, present], [*headers, header.strip()]
    if not headers:
        raise InputError(
            origin, "samples need the columns `sample` and `tip`, or tips and then a column for each sample"
        )
    rows, is_named = np.concatenate(cells), casts.as_mask(firsts.is_valid())
    for row in rows[~is_named[rows]][:1]:
        raise InputError(origin, f"row {row + 1:,} below the header has counts, and no name")
    rows, columns = (is_named.cumsum() - 1)[rows], np.repeat(np.arange(len(headers)), list(map(len, cells[1:])))
    down, across = firsts.drop_null(), from_texts(headers)
    turned = Samples(_names(origin, [across]), columns, rows, down)
    return Samples(_names(origin, [down]), rows, columns, across, turned)


def _texts(values: Iterable[Any]) -> Any:
    return pa.chunked_array([from_texts([None if value is None else str(value) for value in values])])


def samples_of(given: Any) -> Samples:
    if isinstance(given, Mapping):
        tips = [[each] if isinstance(each, str) else list(each) for each in given.values()]
        owners = np.repeat(np.arange(len(tips)), list(map(len, tips))).astype(np.int64)
        names = _names("the samples", _texts(tip for each in tips for tip in each).chunks)
        return Samples(names, np.arange(len(owners)), owners, _texts(given).chunk(0))

    def read(origin: str, table: Any) -> Samples:
        if not len(table) and origin != "the samples":
            raise InputError(origin, "the table has no rows")
        if not (columns := _by_name(table, "sample", "tip")):
            return _wide(origin, table)
        counts = (_is_present(origin, name, each[0]) for name in COUNTS if (each := _by_name(table, name)))
        return _long(origin, *columns, next(counts, None))  # type: ignore[call-arg]

    return given_table("samples", given, read)


def pairs_of(given: Any) -> Pairs:
    if isinstance(given, Iterable) and not is_table(given):
        rows = [tuple(each) if isinstance(each, Iterable) and not isinstance(each, str) else () for each in given]
        if any(len(row) != 2 for row in rows):
            raise UsageError("each of the pairs must be two names")
        return Pairs(_names("the pairs", _texts(row[side] for side in (0, 1) for row in rows).chunks), False)

    def read(origin: str, table: Any) -> Pairs:
        titles = [name.strip() for name in table.column_names]
        places = [place for place, title in enumerate(titles) if place or title][:2]  # R numbers its rows
        may_be_tips = origin != "the pairs" and sorted(titles[:2]) == ["A", "B"]
        named = None if may_be_tips else _by_name(table, "a", "b")
        if not named and len(places) < 2:
            raise InputError(origin, "pairs need two columns of names")
        sides = list(map(_strings, named or map(table.column, places)))
        has_name = from_numbers(casts.as_mask(sides[0].is_valid()) | casts.as_mask(sides[1].is_valid()))
        headers = [
            [from_texts([table.column_names[place]])] if not named and origin != "the pairs" else [] for place in places
        ]
        columns = [
            each for header, side in zip(headers, sides, strict=True) for each in (*header, side.filter(has_name))
        ]
        return Pairs(_names(origin, columns), bool(headers[0]))

    return given_table("pairs", given, read)
