"""What the names in a job's expressions stand for."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.base.answers import spell
from bsp.errors import Error, UsageError
from bsp.native.fingerprint import Reach
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_texts, scalar
from bsp.outputs.casts import as_mask, null_where
from bsp.trees.columns import along, functions
from bsp.trees.columns.accumulations import Down, Labels, Shown, Up
from bsp.trees.columns.algebra import Algebra
from bsp.trees.columns.column import DEPTH, IS_LEAF, IS_ROOT, Column, Computed, Fact, constant, floats_of
from bsp.trees.columns.expressions import column_of
from bsp.trees.columns.functions import FLOAT, TEXT, WHOLE
from bsp.trees.columns.text_types import Spelling, as_numbers
from bsp.trees.fold.labels import reads_marks
from bsp.trees.fold.node import may_read
from homs.catalog import BUILT_INS

FACTS = {"name": TEXT, "value": FLOAT, "marked": pa.bool_(), "tree": WHOLE, "tree-name": TEXT, "file-name": TEXT}
OF_SHAPE = {"depth": DEPTH, "is_leaf": IS_LEAF, "is_root": IS_ROOT}
OWN_NAMES = [name.replace("-", "_") for name in (*FACTS, *OF_SHAPE, "node", "support", "clade_id")]
NO_TIPS = "this job reads which leaves are marked; name them with --tips"
SEVERAL_SUPPORTS = r"^[0-9.]+(/[0-9.]+)+$"  # as IQ-TREE writes them


def _cell(rows: Array, cell: int, type: Any) -> Any:
    return from_numbers(rows[:, cell].astype(np.int64 if type == WHOLE else np.float64))


def _spelled(rows: Array) -> Any:
    return from_texts(list(map(spell, rows[:, 0])))


def _or_zero(values: Any) -> Any:
    return from_numbers(floats_of(values, 0))


def _support(are_leaves: Any, labels: Any, *others: Any) -> Any:
    labels = null_where(as_mask(are_leaves), labels)
    found = functions.coalesce(*(functions.real(functions.number(each, False)) for each in (labels, *others)))
    unread = labels.filter(found.is_null())
    for label in unread.filter(functions.on_text(unread, "match_substring_regex", SEVERAL_SUPPORTS))[:1].to_pylist():
        cure = "--let \"support=float((None if is_leaf else name).split('/')[-1])\""
        raise Error(f"the label {label[:60]!r} holds several supports; choose one first, such as the last by {cure}")
    return functions.chosen(are_leaves, pa.nulls(len(found), FLOAT), found)


def cells_of(header: str, fields: Any) -> Iterator[tuple[str, int]]:
    """A tuple or an array has a column for each of its numbers."""
    if not isinstance(fields, list):
        yield header, fields
        return
    for key, part in fields:
        yield from cells_of(f"{header}.{key}", part)


class Scope:
    """`attributes` has each one's column, or is None before the input has been read, when any name may be one.

    `own` has the columns that stand in place of what was read, and those that the job has named so far.
    `spelling` tells what an attribute's text spells.
    """

    def __init__(
        self,
        algebra: Callable[[str], Algebra],
        attributes: Mapping[str, Column] | None,
        id_type: Any,
        has_tips: bool,
        existing: Callable[[], Collection[str]] = tuple,
        spelling: Callable[[str], Spelling] = lambda _: Spelling(),
    ) -> None:
        self._algebra, self._attributes, self._has_tips, self._existing = algebra, attributes, has_tips, existing
        self._spelling = spelling
        self.own: dict[str, Column] = {name: Fact(name, id_type) for name in ("node", "parent")}
        self.asked: set[str] = set()  # the attributes that were looked for
        self.guessed: dict[str, list[str]] = {}  # the names that can be nothing else, and the columns before each
        self.meant_own: set[str] = set()  # the names that stood for a node's own facts, whatever its attributes
        self.used: dict[str, Any] = {}  # the definitions that it has run

    def column(self, expression: str) -> Column:
        return column_of(expression, self)

    def condition(self, expression: str) -> Column:
        """It may be null, which is not true."""
        return Computed(functions.truth, self.column(expression))

    def fact(self, name: str) -> Column:
        """Return a fact as it now stands. A value may be NaN."""
        if name == "marked" and not (self._has_tips or name in self.own):
            raise UsageError(NO_TIPS)
        if name not in self.own:
            return Fact(name, FACTS[name])
        change = {"value": functions.real, "name": functions.text, "marked": functions.truth}.get(name)
        is_right = change is None or self.own[name].type == FACTS[name]
        return self.own[name] if is_right else Computed(change, self.own[name])  # type: ignore[arg-type]

    def attribute(self, name: str) -> Column:
        self.asked.add(name)
        return (self._attributes or {}).get(name) or constant(pa.nulls(1, FLOAT)[0])

    def as_number(self, column: Column, is_ordered: bool) -> Column:
        """An attribute of numbers is kept as text if it has `1` and `1.0`, very many digits, or a word such as n/a.

        If it has other text too, that is then an error, rather than an order in which 10 comes before 9.
        """
        origins = column.origins if column.type == TEXT else []
        names = [each.name if isinstance(each, Fact) else "" for each in origins if each.type == TEXT]
        if not all(name.startswith("@") for name in names):
            return column
        found = reduce(Spelling.joined, map(self._spelling, names), Spelling())
        if found.odd_date and is_ordered:
            cure = "save them as 2024-01-31, or write str(x) to order them as text"
            raise Error(f"an expression cannot order dates such as {found.odd_date[:60]!r}; {cure}")
        if found.has_dates or not found.has_numbers:
            return column
        if found.are_whole and not any(each.type == FLOAT for each in origins):
            return Computed(functions.whole, column, settings=("trunc",), type=WHOLE)
        return Computed(functions.real, column)

    def _has_attribute(self, name: str) -> bool:
        self.asked.add(name)
        return name in (self._attributes or ())

    def named(self, name: str) -> Column:
        dashed = name.replace("_", "-")
        if (name in OF_SHAPE or dashed in FACTS) and not {name, dashed} & self.own.keys():
            self.meant_own.add(name)
        if own := self.own.get(name) or self.own.get(dashed) or OF_SHAPE.get(name):
            return own
        if dashed in FACTS:
            return Computed(functions.without_nan, self.fact(name)) if name == "value" else self.fact(dashed)
        if name == "support":
            labels = Fact("name", TEXT), Fact("bracketed support", FLOAT)
            return Computed(_support, IS_LEAF, *labels, self.attribute(name))
        if name == "clade_id":
            return along.clade_id(self.fact("name"))
        if self._has_attribute(name):
            return self.attribute(name)
        if dashed in BUILT_INS:
            return self.built_in(dashed)
        if self._attributes is not None:
            raise self.unknown(name, self._existing())
        self.guessed.setdefault(name, list(self.own))
        return self.attribute(name)

    def unknown(self, name: str, attributes: Collection[str]) -> UsageError:
        built_ins = [each.replace("-", "_") for each in BUILT_INS]
        attributes = [each if each.isidentifier() else f"attribute({each!r})" for each in attributes]
        known = list(dict.fromkeys([*attributes[:100], *self.guessed.get(name, self.own), *OWN_NAMES, *built_ins]))
        near = "".join(f" (did you mean {each}?)" for each in difflib.get_close_matches(name, [*known, *attributes], 1))
        return UsageError(f"unknown name {name!r} in an expression{near}; the names are {', '.join(known)}")

    def accumulated(self, name: str, read: Sequence[Column] = ()) -> Up | Down:
        """Run an algebra, whose label takes these columns after its node."""
        algebra = self._algebra(name)
        label, self.used[name] = algebra.definition.label, algebra.definition
        members = ["value"] * may_read(label) + ["name"] * ("name" in Reach(label).names)
        members += ["marked"] * reads_marks(label)
        labels = (
            Fact(f"label {name}", None)
            if algebra.reads_input
            else Labels(name, {member: self.fact(member) for member in members}, read)
        )
        return (Up if algebra.is_up else Down)(name, labels)

    def cells(self, header: str, shown: Shown, counts: bool, keys: Sequence[str] | None = None) -> dict[str, Column]:
        """Return the columns of an algebra's values. What is not compiled may be any object, and so is text."""
        algebra, type = self._algebra(shown.algebra), WHOLE if counts else FLOAT
        if not algebra.is_compiled:
            return {header: Computed(_spelled, shown, type=TEXT)}
        fields = algebra.compiled.shown_fields
        fields = fields if keys is None else [(key, cell) for key, (_, cell) in zip(keys, fields, strict=True)]
        return {
            name: Computed(_cell, shown, settings=(cell, type), type=type) for name, cell in cells_of(header, fields)
        }

    def built_in(self, name: str) -> Column:
        """The plainest are sums of a column, and need no kernels of their own."""
        self.used[name] = BUILT_INS[name].definition
        sums: dict[str, Callable[[], Column]] = {
            "size": lambda: along.raw_total("up", constant(scalar(np.True_))),
            "leaves": lambda: along.raw_total("up", IS_LEAF),
            "marked": lambda: along.raw_total(
                "up", Computed(functions.logic, self.fact(name), IS_LEAF, settings=("and",))
            ),
            "sum": lambda: along.raw_total("up", self.fact("value")),
            "root-distance": lambda: along.raw_total("down", self.fact("value")),
            "value": lambda: Computed(_or_zero, self.fact("value")),
            "depth": lambda: DEPTH,
        }
        if name in sums:
            return sums[name]()
        return self.cells(name, Shown(name, self.accumulated(name)), BUILT_INS[name].counts)[name]


def typed_attribute(name: str, type: str) -> Column:
    texts = Fact(f"@{name}", TEXT)
    return texts if type == "large_string" else Computed(as_numbers, texts, settings=(type,))
