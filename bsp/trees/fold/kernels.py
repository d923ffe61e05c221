"""The loops that run a homomorphism. The same source is compiled, or interpreted on objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.formats.events import Events
from bsp.native.primitives import conform, given, inline, is_huge, load, store
from bsp.native.structs import Bytes, Floats, Struct
from bsp.trees.fold.given import CONTEXT, LABEL, UNIT
from bsp.trees.fold.nesting import FLAG_BITS, HAS_CHILDREN, HAS_SIBLINGS, OPENED_EARLIER, UNMATCHED, Nesting
from bsp.trees.fold.node import Cursor


class Record(Struct):
    """If it is not empty, it gets the value of each node that is climbed."""

    trees: Floats


class Stack(Struct):
    """The values of a growing hill.

    A level has a row in `forests` only once it has a child, so a chain costs little more than its
    labels. Row 0 holds the unit.
    """

    forests: Floats
    row: int
    labels: Floats
    labelled: int
    cursor: Cursor


class Chain(Struct):
    """The halves of a mating pair, and room for the forest or context that they give.

    The buffers may hold many pairs, so it also says where this one lies in them.
    """

    labels: Floats
    labels_at_close: int
    before_counts: Bytes
    before: Floats
    after_counts: Bytes
    after: Floats
    result: Floats
    has_inner: int
    record: Record
    first: int
    length: int
    before_end: int
    after_start: int
    result_row: int


class Functions(NamedTuple):
    """The parts of a homomorphism that run in its kernels."""

    label: Callable[..., Any]
    leaf: Any
    node: Any
    merge: Callable[..., Any]
    unit: Any
    lift: Any = None
    compose: Any = None
    apply: Any = None
    shortcuts: Any = None  # a quicker leaf, node and merge, for finite values


# Each kernel returns whether it met a number too large for float64 to count in.


def folding_kernel(
    functions: Functions, node_at: Callable[..., Any], any_label: Any = None, is_straight: bool = False
) -> Callable[..., int]:
    """`any_label` shows how a label is nested.

    If `leaf` and `node` are straight-line arithmetic, which cannot raise or loop, it is quicker
    to compute both than to guess which is needed.
    """
    label, leaf, node, merge, any_unit = (
        functions.label,
        functions.leaf,
        functions.node,
        functions.merge,
        functions.unit,
    )

    @inline
    def label_at(stack: Stack, events: Events, step: int) -> Any:
        return conform(label(node_at(stack.cursor, events, step >> FLAG_BITS)), given(any_label, LABEL))

    def fold(stack: Stack, events: Events, nesting: Nesting) -> int:
        forests, labels, row, labelled = stack.forests, stack.labels, stack.row, stack.labelled
        at_close, huge = events.labels_at_close, False
        unit, a_label = given(any_unit, UNIT), given(any_label, LABEL)
        store(forests, 0, unit)
        for close in range(nesting.closes):
            step = int(nesting.steps[close])
            if step & UNMATCHED:
                if at_close:
                    store(labels, labelled, label_at(stack, events, step))
                    labelled += 1
                continue
            if step & OPENED_EARLIER and not at_close:
                labelled -= 1
                a = load(labels, labelled, a_label)
            else:
                a = label_at(stack, events, step)
            if is_straight:
                has_children = (step & HAS_CHILDREN) // HAS_CHILDREN
                store(forests, row + 1, conform(leaf(a), unit))
                store(forests, row + 2, conform(node(a, load(forests, row, unit)), unit))
                tree = load(forests, row + 1 + has_children, unit)
                row -= has_children
            elif step & HAS_CHILDREN:
                tree = conform(node(a, load(forests, row, unit)), unit)
                row -= 1
            else:
                tree = conform(leaf(a), unit)
            # Whether a node is a first child is a coin toss too, so index the unit rather than branch.
            has_siblings = step & HAS_SIBLINGS
            row += 1 - has_siblings
            forest = conform(merge(load(forests, row & -has_siblings, unit), tree), unit)
            store(forests, row, forest)
            huge |= is_huge(a) | is_huge(tree) | is_huge(forest)
        pushed = 0 if at_close else nesting.opens
        for height in range(pushed):
            store(labels, labelled + height, label_at(stack, events, nesting.opened[height + 1]))
        stack.row, stack.labelled = row, labelled + pushed
        return huge

    return fold


def climbing_kernel(functions: Functions, any_label: Any, keeps_trees: bool) -> Callable[..., int]:
    leaf, node, merge, any_unit = functions.leaf, functions.node, functions.merge, functions.unit

    def climb(chain: Chain) -> int:
        first, last, before, after = chain.first, chain.first + chain.length - 1, chain.before_end, chain.after_start
        has_children, huge = chain.has_inner, False
        unit, a_label = given(any_unit, UNIT), given(any_label, LABEL)
        value = load(chain.result, chain.result_row, unit) if has_children else unit
        for close in range(chain.length):
            if chain.before_counts[last - close]:
                before -= 1
                value, has_children = conform(merge(load(chain.before, before, unit), value), unit), 1
            if chain.after_counts[first + close]:
                value, has_children = conform(merge(value, load(chain.after, after, unit)), unit), 1
                after += 1
            a = load(chain.labels, first + close if chain.labels_at_close else last - close, a_label)
            value = conform(node(a, value), unit) if has_children else conform(leaf(a), unit)
            has_children = 1
            if keeps_trees and len(chain.record.trees):
                store(chain.record.trees, close, value)
            if is_huge(a) or is_huge(value):
                huge = True
        store(chain.result, chain.result_row, value)
        return huge

    return climb


def composing_kernel(functions: Functions, any_label: Any, any_context: Any) -> Callable[..., int]:
    any_unit, lift, compose = functions.unit, functions.lift, functions.compose

    def compose_chain(chain: Chain) -> int:
        length, before, after = chain.length, chain.before_end, 0
        unit, a_label, a_context = given(any_unit, UNIT), given(any_label, LABEL), given(any_context, CONTEXT)
        context, huge = a_context, False
        for close in range(length):
            left = right = unit
            if chain.before_counts[length - 1 - close]:
                before -= 1
                left = load(chain.before, before, unit)
            if chain.after_counts[close]:
                right = load(chain.after, after, unit)
                after += 1
            a = load(chain.labels, close if chain.labels_at_close else length - 1 - close, a_label)
            outer = conform(lift(a, left, right), a_context)
            context = conform(compose(outer, context), a_context) if close else outer
            if is_huge(a) or is_huge(context):
                huge = True
        store(chain.result, 0, context)
        return huge

    return compose_chain
