"""Put the nodes in a new order. The root finds it from a few numbers for each node, and the ranks move the facts."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.base.spool import Spool
from bsp.errors import Error
from bsp.native.cache import kernel
from bsp.native.structs import Array, Int32s, Struct
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.trees.columns import job
from bsp.trees.columns.column import Column, Computed, OfShape
from bsp.trees.columns.forest import Forest, Plan, Saved, View, save_part
from bsp.trees.columns.reading import condensed, expanded
from bsp.trees.rewriting.keeping import added_lengths, leaves_below
from bsp.trees.rewriting.steps import LENGTH, Facts, Step, forest_after

NONE, MOST_NODES = -1, 10**9


class Walk(Struct):
    parents: Int32s
    roots: Int32s
    siblings: Int32s  # all the nodes, with each family in its order
    first: Int32s  # child
    next: Int32s  # sibling
    order: Int32s
    depths: Int32s


def walk_in_preorder(walk: Walk) -> int:
    """Return how many nodes the roots have below them."""
    parents, first, count = walk.parents, walk.first, 0
    for index in range(len(walk.siblings) - 1, -1, -1):
        child = walk.siblings[index]
        if parents[child] != NONE:
            walk.next[child], first[parents[child]] = first[parents[child]], child
    for tree in range(len(walk.roots)):
        node, depth = walk.roots[tree], 0
        while True:
            walk.order[count], walk.depths[count], count = node, depth, count + 1
            if first[node] != NONE:
                node, depth = first[node], depth + 1
                continue
            while depth and walk.next[node] == NONE:
                node, depth = parents[node], depth - 1
            if not depth:
                break
            node = walk.next[node]
    return count


def preorder(parents: Array, roots: Array, siblings: Array) -> tuple[Array, Array]:
    """Return the nodes, and their depths."""
    walk = Walk(parents=parents, roots=roots.astype(np.int32), siblings=siblings.astype(np.int32, copy=False))
    walk.first, walk.next = np.full((2, len(parents)), NONE, np.int32)
    walk.order, walk.depths = np.empty((2, len(parents)), np.int32)
    count = kernel(walk_in_preorder)(walk)
    return walk.order[:count], walk.depths[:count]


class Arrangement(NamedTuple):
    """Its arrays are in the new preorder. `sources` have the old node that gives each its facts, or NONE."""

    depths: Array
    sources: Sequence[Array]
    source_of: Mapping[str, int]  # by a fact's name, if it is not the first
    lengths: Array | None = None


def _parents(view: View) -> Array:
    return view.families[view.parents].astype(np.int32)


def _narrowed(counts: Any) -> Array:
    return numbers_of(counts, np.int64).astype(np.int32)


def leaf_counts(*is_chosen: Column) -> Column:
    return Computed(_narrowed, leaves_below(*is_chosen), type=None)


PARENTS = OfShape(_parents, None)


def _save(numbers: Sequence[Column], facts: Facts, view: View) -> str:
    return view.save(([view[each] for each in numbers], {name: condensed(view[each]) for name, each in facts.items()}))


def _picker(view: View, numbers: Array, facts_of: Callable[[int], Any]) -> Callable[[str, Any], Any]:
    """Return a function that gives a fact of some old nodes."""
    parts, rows = view.parts_of(numbers.clip(0))
    by_part = np.argsort(parts, kind="stable")
    starts, places = np.flatnonzero(np.diff(parts[by_part], prepend=-1)), np.empty_like(by_part)
    places[by_part] = np.arange(len(by_part))
    groups = list(zip(parts[by_part[starts]].tolist(), np.split(rows[by_part], starts[1:]), strict=True))

    def pick(name: str, type: Any) -> Any:
        if type is None:
            return np.concatenate([facts_of(part)[name][own] for part, own in groups])[places]
        found = [facts_of(part)[name].take(from_numbers(own)) for part, own in groups]
        if all(each.null_count == len(each) for each in found):
            return pa.nulls(len(numbers))
        return pa.concat_arrays([expanded(each, type) for each in found]).take(from_numbers(places, numbers == NONE))

    return pick


def _move(host: Any, task: tuple[Plan, str, slice]) -> Saved:
    view, rows = View(host, task[0], 0), task[2]
    new, names, types = view.mapped(task[1])
    facts_of = cache(lambda part: view.mapped(names[part])[1])
    pickers = [_picker(view, each[rows], facts_of) for each in new.sources]
    facts = {name: pickers[new.source_of.get(name, 0)](name, type) for name, type in types.items()}
    facts |= {} if new.lengths is None else {LENGTH.name: added_lengths(new.lengths[rows])}
    return save_part(host.scratch, new.depths[rows], facts)


def rearranged(numbers: Sequence[Column], arrange: Callable[..., Arrangement], forest: Forest, facts: Facts) -> Forest:
    """`arrange` takes the whole of each column of `numbers`."""
    if forest.count > MOST_NODES:
        raise Error(f"at most {MOST_NODES:,} nodes can be rerooted or ladderized, and there are {forest.count:,}")
    names = forest.each(partial(_save, numbers, facts), [*numbers, *facts.values()])
    view = View(forest.host, forest.plan, 0)
    new = arrange(*(np.concatenate([view.mapped(name)[0][at] for name in names]) for at in range(len(numbers))))
    types = {name: each.type for name, each in facts.items() if name != LENGTH.name or new.lengths is None}
    (spool := Spool.new(forest.host.scratch)).save("item", (new, np.array(names), types))
    count, size = len(new.depths), max(job.PART_EVENTS // 2, 1)
    del new
    tasks = [(forest.plan, spool.name, slice(first, first + size)) for first in range(0, count, size)]
    return forest_after(forest, forest.visit(_move, tasks))


def _as_ladder(parents: Array, leaves: Array) -> Arrangement:
    order, depths = preorder(parents, np.flatnonzero(parents == NONE), np.argsort(leaves, kind="stable"))
    return Arrangement(depths, [order], {})


def ladderizing() -> list[Step]:
    numbers = [PARENTS, leaf_counts()]
    return [Step(numbers, partial(rearranged, numbers, _as_ladder))]
