"""The loops that run a homomorphism or a `Downward` over one part. The same source is compiled, or interpreted."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.base.answers import plain_number
from bsp.formats.events import Events
from bsp.native.primitives import conform, given, inline, is_huge, load, make_string, store
from bsp.native.structs import Bytes, Floats, Int32s, Ints, Struct
from bsp.trees.fold.given import LABEL, READ, SHOWN, UNIT
from bsp.trees.fold.node import Cursor

HAS_CHILDREN, IS_OPEN = 1, 2


class Sweep(Struct):
    """A row of `values` for each node, and then one for each parent that lies outside."""

    count: int
    parents: Int32s  # a negative one is none
    labels: Floats
    values: Floats
    states: Bytes
    results: Floats
    is_backward: int


class Labelling(Struct):
    count: int
    labels: Floats
    # From the input:
    cursor: Cursor
    indices: Ints  # of the events
    # Or from columns:
    read: Floats
    numbers: Floats
    marks: Bytes
    names: Bytes
    bounds: Ints


class RowNode(NamedTuple):
    value: Any
    marked: Any


class NamedNode(NamedTuple):
    value: Any
    marked: Any
    name: Any


@inline
def row_node(rows: Labelling, index: int) -> RowNode:
    return RowNode(rows.numbers[index], rows.marks[index] != 0)


@inline
def named_node(rows: Labelling, index: int) -> NamedNode:
    name = make_string(rows.names, rows.bounds[index], rows.bounds[index + 1], 0)
    return NamedNode(rows.numbers[index], rows.marks[index] != 0, name)


def interpreted_node(rows: Labelling, index: int) -> NamedNode:
    name = rows.names[rows.bounds[index] : rows.bounds[index + 1]].tobytes().decode()
    return NamedNode(plain_number(float(rows.numbers[index])), bool(rows.marks[index]), name)


# Each kernel returns whether it met a number too large for float64 to count in.


def event_labeller(label: Callable[..., Any], node_at: Callable[..., Any], any_label: Any) -> Callable[..., int]:
    def label_events(rows: Labelling, events: Events) -> int:
        a_label = given(any_label, LABEL)
        for index in range(rows.count):
            store(rows.labels, index, conform(label(node_at(rows.cursor, events, rows.indices[index])), a_label))
        return 0

    return label_events


def row_labeller(label: Callable[..., Any], any_label: Any) -> Callable[..., int]:
    """`label` takes the rows and an index."""

    def label_rows(rows: Labelling) -> int:
        a_label = given(any_label, LABEL)
        for index in range(rows.count):
            store(rows.labels, index, conform(label(rows, index), a_label))
        return 0

    return label_rows


def of_row(label: Callable[..., Any], node_at: Callable[..., Any], any_read: Any, reads: bool) -> Callable[..., Any]:
    if not reads:
        return lambda rows, index: label(node_at(rows, index))
    return lambda rows, index: label(node_at(rows, index), *load(rows.read, index, given(any_read, READ)))


def rising_kernel(functions: Any, any_label: Any) -> Callable[..., int]:
    leaf, node, merge, any_unit = functions.leaf, functions.node, functions.merge, functions.unit

    def rise(sweep: Sweep) -> int:
        """A row holds the forest of its node's children, and then, unless the node stays open, its tree."""
        values, states, unit, a_label = sweep.values, sweep.states, given(any_unit, UNIT), given(any_label, LABEL)
        huge = False
        for index in range(sweep.count - 1, -1, -1):
            if states[index] & IS_OPEN:
                continue
            a, parent = load(sweep.labels, index, a_label), sweep.parents[index]
            tree = conform(node(a, load(values, index, unit)), unit) if states[index] else conform(leaf(a), unit)
            store(values, index, tree)
            forest = conform(merge(tree, load(values, parent, unit)), unit) if states[parent] & HAS_CHILDREN else tree
            store(values, parent, forest)
            states[parent] |= HAS_CHILDREN
            huge |= is_huge(a) | is_huge(tree)
        return huge

    return rise


def sibling_kernel(functions: Any) -> Callable[..., int]:
    merge, any_unit = functions.merge, functions.unit

    def pass_along(sweep: Sweep) -> int:
        """The labels are trees. Each result gets the siblings on one side, and each family's row all of its own."""
        unit = given(any_unit, UNIT)
        for family in range(len(sweep.states)):
            store(sweep.values, family, unit)
        for step in range(sweep.count):
            index = sweep.count - 1 - step if sweep.is_backward else step
            family, tree = sweep.parents[index], load(sweep.labels, index, unit)
            passed = conform(load(sweep.values, family, unit), unit)
            if sweep.is_backward:
                store(sweep.results, index, conform(merge(load(sweep.results, index, unit), passed), unit))
                store(sweep.values, family, conform(merge(tree, passed), unit))
            else:
                store(sweep.results, index, passed)
                store(sweep.values, family, conform(merge(passed, tree), unit))
        return 0

    return pass_along


def descending_kernel(step: Callable[..., Any], any_label: Any) -> Callable[..., int]:
    def descend(sweep: Sweep) -> int:
        """The values start as labels."""
        values, a_label, huge = sweep.values, given(any_label, LABEL), False
        for index in range(sweep.count):
            value, parent = load(values, index, a_label), sweep.parents[index]
            if parent >= 0:
                value = conform(step(load(values, parent, a_label), value), a_label)
                store(values, index, value)
            huge |= is_huge(value)
        return huge

    return descend


def showing_kernel(finish: Callable[..., Any], any_value: Any, slot: int, any_shown: Any) -> Callable[..., int]:
    def show_all(sweep: Sweep) -> int:
        a_value, a_shown = given(any_value, slot), given(any_shown, SHOWN)
        for index in range(sweep.count):
            store(sweep.results, index, conform(finish(load(sweep.values, index, a_value)), a_shown))
        return 0

    return show_all
