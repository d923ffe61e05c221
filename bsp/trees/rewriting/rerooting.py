"""Put each tree's root on another edge. The edges on the way to the old root turn round."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import Error
from bsp.native.cache import kernel
from bsp.native.structs import Array, Bytes, Floats, Int32s, Struct
from bsp.outputs.arrays import from_texts
from bsp.outputs.casts import as_mask
from bsp.trees.columns.column import IS_LEAF, Column, Computed
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.scope import Scope
from bsp.trees.rewriting.keeping import NO_LENGTH, lengths_to_add
from bsp.trees.rewriting.reordering import NONE, PARENTS, Arrangement, leaf_counts, preorder, rearranged
from bsp.trees.rewriting.spelling import EARLY_COMMENTS, LATE_COMMENTS
from bsp.trees.rewriting.steps import Facts, Step

# An inner node with no name of its own is known only by its split, so all that is written on it follows that.
BLANK, SPLIT, NAMED, LEAF = range(4)
SUPPORTS = r"^[-+]?[0-9.]+([eE][-+]?[0-9]+)?(/[-+0-9.eE]*)*$"  # IQ-TREE writes several, as in 95.2/100
SOURCE_OF = dict.fromkeys((LATE_COMMENTS.name, "bracketed support", "@support"), 1)
SOURCE_OF |= dict.fromkeys(("tree", "tree-name", "file-name", "rooting"), 2)
NO_MIDPOINT, NO_TIP, NO_EDGE = range(1, 4)
CAUSES = {
    NO_MIDPOINT: "it has no midpoint, since its branches have no lengths, or some are not finite",
    NO_TIP: "it has none of those tips",
    NO_EDGE: "no edge has those tips on one side, since both they and the others lie on several sides of the root",
}
UNPLACED = "rerooting left out {:,} supports, whose edges now lie above nodes that have names"


class Turning(Struct):
    """A tree's new root has a row after all the old nodes."""

    roots: Int32s
    parents: Int32s
    lengths: Floats
    kinds: Bytes
    leaves: Int32s
    tips: Int32s  # below each node; or empty, for the midpoint
    heights: Floats  # above the farthest leaf
    deepest: Int32s  # the child that leads there
    of_node: Int32s  # the old node that gives each its name and its columns
    of_edge: Int32s  # and its support
    is_turned: Bytes
    tree: int
    unplaced: int


def _midpoint(turning: Turning, top: int, end: int) -> tuple[int, float]:
    """Return the node below it, and how far below."""
    heights, deepest, longest, node, total = turning.heights, turning.deepest, 0.0, NONE, 0.0
    for child in range(end - 1, top, -1):
        parent, reach = turning.parents[child], heights[child] + turning.lengths[child]
        if deepest[parent] != NONE and heights[parent] + reach > longest:
            longest, node = heights[parent] + reach, parent
        if deepest[parent] == NONE or reach >= heights[parent]:
            heights[parent], deepest[parent] = reach, child
        total += turning.lengths[child]
    if node == NONE or total - total != 0:
        return -NO_MIDPOINT, 0.0
    node = deepest[node]
    while heights[node] > longest / 2:
        node = deepest[node]
    return node, longest / 2 - heights[node]


def _outgroup(turning: Turning, top: int, end: int) -> int:
    """Return the tips' common ancestor; or, if the old root lies among them, that of the other leaves."""
    tips, leaves, own, others = turning.tips, turning.leaves, top, top
    for node in range(top, end):
        own = node if tips[node] == tips[top] else own
        others = node if leaves[node] - tips[node] == leaves[top] - tips[top] > 0 else others
    return -NO_TIP if not tips[top] else own if own != top else others if others != top else -NO_EDGE


def _only_sibling(turning: Turning, node: int, top: int, end: int) -> int:
    """Find the child of `top` that `node` is not below, if there are just two."""
    second = NONE
    for child in range(top + 2, end):
        if turning.parents[child] == top:
            if second != NONE:
                return NONE
            second = child
    return second if node < second else top + 1


def _take_split(turning: Turning, node: int, giver: int) -> None:
    kinds = turning.kinds
    turning.of_edge[node] = giver if kinds[giver] != LEAF else NONE
    if kinds[node] < NAMED:
        turning.of_node[node] = giver if kinds[giver] < NAMED else NONE


def _turn(turning: Turning, target: int, rest: float, top: int, other: int, root: int) -> None:
    """Hang all that lay above the target from the new root. An old root with two children goes."""
    parents, lengths, kinds = turning.parents, turning.lengths, turning.kinds
    node, child, above, length = int(parents[target]), target, root, rest
    while child != top:
        is_last = node == top and other != NONE
        if is_last:
            node, length = other, length + lengths[other]
        if not is_last or kinds[node] == BLANK:
            _take_split(turning, node, child)
        turning.unplaced += child != target and kinds[child] == SPLIT and kinds[node] == NAMED
        parent, own_length = parents[node], lengths[node]
        parents[node], lengths[node], turning.is_turned[node] = above, length, 1
        node, child, above, length = parent, top if is_last else node, node, own_length


def reroot(turning: Turning) -> int:
    """Return the cause, if a tree cannot be."""
    roots, lengths, count = turning.roots, turning.lengths, len(turning.leaves)
    for tree in range(len(roots)):
        top, end, turning.tree = int(roots[tree]), roots[tree + 1] if tree + 1 < len(roots) else count, tree
        if turning.leaves[top] == 1:
            continue
        while turning.leaves[top + 1] == turning.leaves[top]:
            top += 1
        target, below = (_outgroup(turning, top, end), 0.0) if len(turning.tips) else _midpoint(turning, top, end)
        if target < 0:
            return -target
        other, root = _only_sibling(turning, target, top, end), count + tree
        if other != NONE and turning.parents[target] == top:  # the root's two edges are one
            lengths[target], lengths[other], turning.of_node[root] = lengths[target] + lengths[other], NO_LENGTH, top
        whole = lengths[target]
        below = whole / 2 if len(turning.tips) or whole == 0 else below
        _turn(turning, target, whole - below if whole != 0 else whole, top, other, root)
        turning.parents[target], lengths[target], roots[tree] = root, below, root
    return 0


def _rerooted(
    warnings: set[str], parents: Array, lengths: Array, kinds: Array, leaves: Array, tips: Array | None = None
) -> Arrangement:
    old_roots, count = np.flatnonzero(parents == NONE).astype(np.int32), len(parents)
    none, room = np.full(len(old_roots), NONE, np.int32), count * (tips is None)
    turning = Turning(
        roots=old_roots.copy(),
        parents=np.append(parents, none),
        lengths=np.append(lengths, np.full(len(none), NO_LENGTH)),
        kinds=kinds,
        leaves=leaves,
        tips=none[:0] if tips is None else tips,
        heights=np.zeros(room),
        deepest=np.full(room, NONE, np.int32),
        is_turned=np.zeros(count + len(none), np.uint8),
    )
    turning.of_node, turning.of_edge = (np.append(np.arange(count, dtype=np.int32), none) for _ in range(2))
    if cause := kernel(reroot)(turning):
        which = f"tree {turning.tree + 1:,}" if len(old_roots) > 1 else "the tree"
        raise Error(f"cannot reroot {which}: {CAUSES[cause]}")
    warnings.update([UNPLACED.format(turning.unplaced)] if turning.unplaced else ())
    turning.heights, turning.deepest = np.empty(0), none
    order, depths = preorder(turning.parents, turning.roots, np.argsort(turning.is_turned, kind="stable"))
    own = order.copy()
    own[depths == 0] = old_roots
    return Arrangement(depths, [turning.of_node[order], turning.of_edge[order], own], SOURCE_OF, turning.lengths[order])


def _kinds(is_leaf: Any, names: Any, *others: Any) -> Array:
    kinds, has_label = np.full(len(names), BLANK, np.uint8), as_mask(pc.binary_length(names).cast(pa.bool_()))
    for written in (has_label, *(as_mask(each.is_valid()) for each in others)):
        kinds[written] = SPLIT
    kinds[has_label & ~as_mask(pc.match_substring_regex(names, SUPPORTS))] = NAMED
    kinds[as_mask(is_leaf)] = LEAF
    return kinds


def _is_among(names: Any, tips: Sequence[str]) -> Any:
    return pc.is_in(names, from_texts(tips))


def _leaves_like(names: Column, tips: Sequence[str], view: View) -> list[str]:
    leaves = view[names].filter(view[IS_LEAF])
    return leaves.filter(_is_among(pc.replace_substring(leaves, "_", " "), tips)).unique().to_pylist()


def _as_spelled(tips: Sequence[str], names: Column, forest: Forest) -> list[str]:
    """A name matches exactly or, failing that, with spaces for underscores."""
    spaced, spelled = [tip.replace("_", " ") for tip in tips], list[str]()
    found = {name for each in forest.each(partial(_leaves_like, names, spaced), [names]) for name in each}
    for tip, plain in zip(tips, spaced, strict=True):
        if not (matches := [tip] if tip in found else [name for name in found if name.replace("_", " ") == plain]):
            raise Error(f"cannot reroot: no leaf is called {tip!r}")
        spelled += sorted(matches)
    return spelled


def rerooting(tips: Sequence[str], scope: Scope) -> list[Step]:
    """With no tips, at the midpoint."""
    names = scope.fact("name")
    kinds = Computed(_kinds, IS_LEAF, names, scope.attribute("support"), EARLY_COMMENTS, LATE_COMMENTS, type=None)
    numbers = [PARENTS, Computed(lengths_to_add, scope.fact("value"), type=None), kinds, leaf_counts()]

    def take(forest: Forest, facts: Facts) -> Forest:
        chosen = [Computed(_is_among, names, settings=(_as_spelled(tips, names, forest),))] if tips else []
        return rearranged(
            [*numbers, *map(leaf_counts, chosen)], partial(_rerooted, forest.host.warnings), forest, facts
        )

    return [Step(numbers, take)]
