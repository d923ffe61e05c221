"""The loops that run a homomorphism. The same source is compiled, or interpreted on objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bsp.formats.events import LEAF, OPEN, Events
from bsp.native.memory import Bytes, Floats, Struct
from bsp.native.primitives import conform, inline, is_huge, load, store


class Stack(Struct):
    """A hill as it grows. Levels below `floor` are its closes, and levels above are its opens.

    A level has a row in `forests` only once it has a child, so a chain costs little more than its
    labels. Row 0 holds the unit.
    """

    counts: Bytes
    forests: Floats
    labels: Floats
    floor: int
    level: int
    row: int


class Chain(Struct):
    """The halves of a mating pair, and room for the forest or context that they give."""

    labels: Floats
    labels_at_close: int
    before_counts: Bytes
    before: Floats
    before_rows: int
    after_counts: Bytes
    after: Floats
    result: Floats
    has_inner: int


class Operands(Struct):
    left: Floats
    right: Floats
    result: Floats


class Functions(NamedTuple):
    """The parts of a homomorphism that run in its kernels."""

    label: Callable[..., Any]
    leaf: Callable[..., Any]
    node: Callable[..., Any]
    merge: Callable[..., Any]
    unit: Any
    lift: Any = None
    compose: Any = None
    apply: Any = None


# Each kernel returns whether it met a number too large for float64 to count in.


def tree_kernels(functions: Functions, node_at: Callable[[Events, int], Any], a_label: Any) -> list[Callable[..., int]]:
    """Return `fold`, `join` and `climb`. `a_label` shows how a label is nested."""
    label, leaf, node, merge, unit = functions[:5]

    @inline
    def label_at(events: Events, index: int) -> Any:
        return conform(label(node_at(events, index)), a_label)

    def fold(stack: Stack, events: Events) -> int:
        counts, forests, labels, kinds = stack.counts, stack.forests, stack.labels, events.kind
        floor, level, row, at_close = stack.floor, stack.level, stack.row, events.labels_at_close
        store(forests, 0, unit)
        huge = False
        for index in range(events.count):
            kind = kinds[index]
            if kind == OPEN:
                if not at_close:
                    store(labels, level - floor, label_at(events, index))
                level += 1
                counts[level] = 0
                continue
            if kind == LEAF:
                a = label_at(events, index)
                tree = conform(leaf(a), unit)
            elif level == floor:
                if at_close:
                    store(labels, floor, label_at(events, index))
                level = floor = floor + 1
                counts[level] = 0
                continue
            else:
                level -= 1
                a = label_at(events, index) if at_close else load(labels, level - floor, a_label)
                if counts[level + 1]:
                    tree = conform(node(a, load(forests, row, unit)), unit)
                    row -= 1
                else:
                    tree = conform(leaf(a), unit)
            # Whether a node is a first child is a coin toss, so index the unit rather than branch.
            has_siblings = int(counts[level])
            row += 1 - has_siblings
            forest = conform(merge(load(forests, row * has_siblings, unit), tree), unit)
            store(forests, row, forest)
            counts[level] = 1
            if is_huge(a) or is_huge(tree) or is_huge(forest):
                huge = True
        stack.floor, stack.level, stack.row = floor, level, row
        return huge

    def join(operands: Operands) -> int:
        forest = conform(merge(load(operands.left, 0, unit), load(operands.right, 0, unit)), unit)
        store(operands.result, 0, forest)
        return is_huge(forest)

    def climb(chain: Chain) -> int:
        length, before, after = len(chain.after_counts), chain.before_rows, 0
        has_children, huge = chain.has_inner, False
        value = load(chain.result, 0, unit) if has_children else unit
        for close in range(length):
            if chain.before_counts[length - 1 - close]:
                before -= 1
                value, has_children = conform(merge(load(chain.before, before, unit), value), unit), 1
            if chain.after_counts[close]:
                value, has_children = conform(merge(value, load(chain.after, after, unit)), unit), 1
                after += 1
            a = load(chain.labels, close if chain.labels_at_close else length - 1 - close, a_label)
            value = conform(node(a, value), unit) if has_children else conform(leaf(a), unit)
            has_children = 1
            if is_huge(a) or is_huge(value):
                huge = True
        store(chain.result, 0, value)
        return huge

    return [fold, join, climb]


def context_kernels(functions: Functions, a_label: Any, a_context: Any) -> list[Callable[..., int]]:
    """Return `collapse` and `fill`."""
    unit, lift, compose, apply = functions[4:]

    def collapse(chain: Chain) -> int:
        length, before, after = len(chain.after_counts), chain.before_rows, 0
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

    def fill(operands: Operands) -> int:
        tree = conform(apply(load(operands.left, 0, a_context), load(operands.right, 0, unit)), unit)
        store(operands.result, 0, tree)
        return is_huge(tree)

    return [collapse, fill]
