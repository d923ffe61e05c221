"""From a walk's cells to a table, a column at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings, from_texts, numbers_of, scalar
from bsp.trees.columns.text_types import A_NUMBER, TEXT_TYPES, TEXTS, as_numbers, fit_of
from bsp.trees.markup.dialects import LENGTH, NAME, SKIPPED, TIP_NAMES, TREE_NAME, Dialect, Path
from bsp.trees.markup.walk import FIELD_SHIFT, NOBODY, NUMBER, OWNER_SHIFT, TEXT, TRUTH, UNTYPED, Walk

MOST_COLUMNS = 2000
NAN = scalar("nan").cast(pa.float64())


class Cells(NamedTuple):
    """The values of a column, in the order of their nodes."""

    nodes: Array
    texts: Any
    kinds: Array

    @property
    def firsts(self) -> Array:
        """Where each node's values start."""
        return np.flatnonzero(np.diff(self.nodes, prepend=-1))


def _typed(texts: Any, kinds: Array) -> Any:
    """XML's text is a number if nothing is lost. JSON says itself what is one."""
    kind = kinds[0] if kinds.min() == kinds.max() else None
    if kind == TRUTH:
        return texts.cast(pa.bool_())
    if kind not in (NUMBER, UNTYPED) or fit_of(texts[:8]).type == TEXTS:
        return texts
    if (fit := fit_of(spellings := texts.unique())).type == TEXTS:
        return texts
    if kind == UNTYPED and fit.may_clash:
        numbers = numbers_of(as_numbers(spellings, "float64"), np.float64)
        if len(np.unique(numbers)) < len(numbers):
            return texts
    return as_numbers(texts, TEXT_TYPES[fit.type])


def _joined(cells: Cells, firsts: Array) -> Any:
    """Make one text of each node's values, as a line of CSV would."""
    texts, bounds = cells.texts, from_numbers(np.append(firsts, len(cells.nodes)))
    if (is_awkward := pc.or_(pc.match_substring(texts, ","), pc.match_substring(texts, '"'))).true_count:
        quoted = pc.replace_substring_regex(pc.replace_substring(texts, '"', '""'), "(?s)^(.+)$", r'"\1"')
        texts = pc.if_else(is_awkward, quoted, texts)
    return pc.binary_join(pa.LargeListArray.from_arrays(bounds, texts), scalar(","))


class _Columns:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._words = walk, walk.cells.items[: walk.cells.size]
        self._fields = (self._words >> FIELD_SHIFT).astype(np.uint16)
        self.parents = walk.parents.items[: walk.parents.size]
        self.roots = np.flatnonzero(self.parents < 0)
        self._root_of = np.full(walk.trees + 1, NOBODY)
        self._root_of[NOBODY - self.parents[self.roots[::-1]]] = self.roots[::-1]
        self._texts = from_strings(walk.bounds.items[: walk.bounds.size], walk.text.items)
        self._prefixes = from_texts([field.prefix for field in walk.fields])

        numbers: dict[Path, int] = {(): 0}  # of no column
        kept = (() if field.role == SKIPPED else field.column for field in walk.fields)
        column_of = np.array([numbers.setdefault(column, len(numbers)) for column in kept], np.uint16)
        columns = column_of[self._fields]
        groups = np.split(np.argsort(columns, kind="stable"), np.cumsum(np.bincount(columns)))
        self.groups = {path: group for path, group in zip(numbers, groups, strict=False) if path and len(group)}
        self._keyed = {field.column for field in walk.fields if field.prefix}

    def cells(self, group: Array, is_keyed: bool = False) -> Cells:
        nodes = self._words[group] >> OWNER_SHIFT
        nodes[nodes < 0] = self._root_of[NOBODY - nodes[nodes < 0]]
        order = np.argsort(nodes, kind="stable")[np.count_nonzero(nodes < 0) :]  # a tree may have no root
        texts, words = self._texts.take(from_numbers(group[order])), self._words[group[order]]
        if is_keyed:
            prefixes = self._prefixes.take(from_numbers(self._fields[group[order]]))
            return Cells(
                nodes[order],
                pc.binary_join_element_wise(prefixes, texts, scalar("")),
                np.full(len(words), TEXT),
            )
        return Cells(nodes[order], texts, words.astype(np.uint8))

    def spread(self, nodes: Array, values: Any) -> Any:
        places = np.full(len(self.parents), -1)
        places[nodes] = np.arange(len(nodes))
        return values.take(from_numbers(places, places < 0))

    def attribute(self, path: Path) -> Any:
        cells = self.cells(self.groups[path], path in self._keyed)
        firsts = cells.firsts
        is_single = 0 < len(firsts) == len(cells.nodes)
        return self.spread(cells.nodes[firsts], _typed(*cells[1:]) if is_single else _joined(cells, firsts))

    def _refuse(self, cells: Cells, index: int, cause: str) -> Exception:
        place = int(self._walk.places.items[cells.nodes[index]])
        return self._walk.error(cause.replace("{}", repr(cells.texts[index].as_py()[:60])), place)

    def single(self, path: Path, is_number: bool) -> Any:
        """Return a column of which a node cannot have two values."""
        cells, what = self.cells(self.groups.get(path, np.empty(0, np.int64))), path[-1].lstrip("/")
        try:
            values = as_numbers(cells.texts, "float64") if is_number else cells.texts
        except pa.ArrowInvalid:
            index = max(pc.index(pc.match_substring_regex(cells.texts, A_NUMBER), False).as_py(), 0)
            cure = "; write a decimal comma as a point" * ("," in cells.texts[index].as_py())
            raise self._refuse(cells, index, f"this node's {what}, {{}}, is not a number{cure}") from None
        clashes = pc.and_(from_numbers(np.diff(cells.nodes) == 0), pc.not_equal(values[1:], values[:-1]))
        if clashes.true_count:
            raise self._refuse(cells, pc.index(clashes, True).as_py() + 1, f"this node has a second {what}, {{}}")
        return self.spread(cells.nodes, values)

    def first_of(self, paths: Sequence[Path], nodes: Array) -> Any:
        """Return for some nodes, which may be NOBODY, the first value that each has in any of some columns."""
        found = [pa.nulls(len(self.parents), pa.large_string())]
        for cells in (self.cells(self.groups[path]) for path in paths if path in self.groups):
            found.append(self.spread(cells.nodes[cells.firsts], cells.texts.take(from_numbers(cells.firsts))))
        return pc.coalesce(*found).take(from_numbers(nodes, nodes == NOBODY))

    def support(self) -> Any:
        """Return each clade's first confidence, of whatever type; or None if there is none."""
        fields = [field.is_support for field in self._walk.fields]
        if not any(fields):
            return None
        cells = self.cells(np.flatnonzero(np.array(fields)[self._fields]))
        texts = cells.texts.take(from_numbers(firsts := cells.firsts))
        try:
            return self.spread(cells.nodes[firsts], as_numbers(texts, "float64"))
        except pa.ArrowInvalid:
            return self.spread(cells.nodes[firsts], texts)

    def differences(self, heights: list[Any]) -> Any:
        """Measure each tree by the first of these columns that any of its nodes has."""
        lengths, sizes = np.full(len(self.parents), np.nan), np.diff(self.roots, append=len(self.parents))
        for column in reversed(heights):
            height = numbers_of(pc.coalesce(column, NAN), np.float64)
            has_any = np.repeat(np.logical_or.reduceat(~np.isnan(height), self.roots), sizes)
            above = np.where(self.parents < 0, np.arange(len(height)), self.parents)
            while len(gaps := np.flatnonzero(has_any & np.isnan(height[above]) & (above[above] != above))):
                above[gaps] = above[above[gaps]]  # to the nearest ancestor that has one, in steps that double
            with np.errstate(all="ignore"):
                np.subtract(height, height[above], out=lengths, where=has_any)
        lengths[self.roots] = np.nan
        return from_numbers(lengths)


def _as_token(texts: Any) -> Any:
    """The schema's names are of the type xs:token."""
    return pc.replace_substring_regex(texts, r"\s\s+|[\t\n\r]", " ")


def table_of(walk: Walk, dialect: Dialect) -> Any:
    columns = _Columns(walk)
    if len(columns.groups) > MOST_COLUMNS:
        raise walk.error(f"the nodes have {len(columns.groups):,} attributes, past the limit of {MOST_COLUMNS:,}", 0)
    measures = {path: columns.single(path, True) for path in dialect.measures}
    table = {
        "node": from_numbers(np.arange(len(columns.parents))),
        "parent": from_numbers(columns.parents, columns.parents < 0),
        "name": columns.single(NAME, False),
        "value": measures[LENGTH] if LENGTH in measures else columns.differences(list(measures.values())),
    }
    if walk.source.format == "xml":
        nodes = np.arange(len(columns.parents))
        leaves = np.where(np.append(columns.parents[1:] != nodes[:-1], True), nodes, NOBODY)
        table["name"] = _as_token(pc.coalesce(table["name"], columns.first_of(TIP_NAMES, leaves)))
        if TREE_NAME in columns.groups:
            roots = np.repeat(columns.roots, np.diff(columns.roots, append=len(nodes)))
            table["tree-name"] = _as_token(columns.first_of([TREE_NAME], roots))
        if (support := columns.support()) is not None:
            table["support"] = support
    for path in columns.groups:
        if path not in (NAME, LENGTH):
            name = "_".join(filter(None, path))
            while name in table or not name:
                name += "_"
            table[name] = measures[path] if path in measures else columns.attribute(path)
    return pa.Table.from_arrays(list(table.values()), list(table))
