"""A forest on disk: its nodes in preorder, cut into parts of bounded size.

A part has a shape, as a hill does: it closes some of the ancestors of its first node, and leaves some of its own nodes
open. Those are its *spine*. The mating pairs of these shapes say where each part's ancestors lie.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from bsp.base.spool import Spool
from bsp.native.cache import kernel
from bsp.native.structs import Array, Int32s, Struct
from bsp.steps.pairs import Pair, Pairs, pairs_among
from bsp.steps.reduction import Visit
from bsp.trees.columns.column import Accumulated, Column, all_within

PART = np.dtype([("name", "U12"), *((word, np.int64) for word in ("first", "base", "start", "low", "next", "outer"))])
NO_PAIR = -1


class Host(Protocol):
    """What the reduction of a job on a forest has, on every rank."""

    scratch: str
    warnings: set[str]
    occasion: Any
    job: Any

    def algebra(self, name: str) -> Any: ...


class Links(Struct):
    """A parent that lies outside the part has the number `count + k`, where `outer[k]` is its level."""

    levels: Int32s
    parents: Int32s
    outer: Int32s
    outer_count: int
    rim: Int32s  # the latest node and its ancestors within the part


def link(links: Links) -> int:
    """Return the length of the rim."""
    levels, parents, count, outer, top = links.levels, links.parents, len(links.levels), 0, 0
    for node in range(count):
        if not outer or levels[node] - 1 < links.outer[outer - 1]:
            links.outer[outer], outer, top = levels[node] - 1, outer + 1, 0
        else:
            top = levels[node] - 1 - links.outer[outer - 1]
        parents[node] = links.rim[top - 1] if top else count + outer - 1
        links.rim[top] = node
    links.outer_count = outer
    return top + 1 if count else 0


class Stored(NamedTuple):
    levels: Array  # depths, less a base
    parents: Array
    outer: Array
    rim: Array  # the last node and its ancestors within the part, outermost first
    facts: Any


class Saved(NamedTuple):
    """What the root must know of a part."""

    name: str
    count: int  # type: ignore[assignment]
    first_level: int
    least_level: int
    base: int = 0


def save_part(folder: str, levels: Array, facts: Any) -> Saved:
    """Save some nodes that follow one another in preorder. Without a base, their levels are their depths."""
    parents, outer, rim = np.empty((3, len(levels)), np.int32)
    links, spool = (
        Links(levels=levels.astype(np.int32, copy=False), parents=parents, outer=outer, rim=rim),
        Spool.new(folder),
    )
    rim = rim[: kernel(link)(links)]
    spool.save("part", Stored(links.levels, parents, outer[: links.outer_count], rim, facts))
    return Saved(spool.name, len(levels), *((int(levels[0]), int(levels[rim[0]])) if len(levels) else (0, 0)))


def saved_facts(view: "View", name: str, type: Any) -> Any:
    return view.stored.facts[name]


class Plan(NamedTuple):
    """All that a rank is told of a forest. The rest is in the root's files."""

    name: str
    facts: Callable[["View", str, Any], Any]
    settled: Mapping[str, str]  # by a column's key, the root's file


class View:
    """One part. `view[column]` gives a column's values there, once the forest has settled it."""

    def __init__(self, host: Host, plan: Plan, index: int) -> None:
        self.host, self.plan, self.index, self._values = host, plan, index, dict[str, Any]()
        self._parts, pairs = self.mapped(plan.name, "forest")
        self._pairs = Pairs(pairs)
        name, self.first, self.base, self.first_depth, self.low, self.next_depth, self._outer = self._parts[
            index
        ].item()
        self.stored: Stored = self.mapped(name, "part")
        self.parents, self.count = self.stored.parents, len(self.stored.levels)

    def __getitem__(self, column: Column) -> Any:
        if column.key not in self._values:
            self._values[column.key] = column.of(self)
        return self._values[column.key]

    def mapped(self, name: str, kind: str = "item") -> Any:
        return Spool(self.host.scratch, name).mapped(kind)

    def save(self, item: Any) -> str:
        (spool := Spool.new(self.host.scratch)).save("item", item)
        return spool.name

    def begun(self, column: Accumulated, part: int | None = None) -> Any:
        """Return what a part kept when it began a column."""
        return self.mapped(self.mapped(self.plan.settled[column.key], "begun")[self.index if part is None else part])

    def settled(self, column: Accumulated) -> Any:
        return self.mapped(self.plan.settled[column.key])

    @cached_property
    def depths(self) -> Array:
        return np.add(self.stored.levels, self.base, dtype=np.int64)

    @property
    def outer_depths(self) -> Array:
        """Those of the parents that lie in earlier parts, innermost first. The roots' parent has -1."""
        return np.add(self.stored.outer, self.base, dtype=np.int64)

    @property
    def spine(self) -> Array:
        """The nodes whose subtrees go on in later parts, outermost first."""
        return self.stored.rim[: self.next_depth - self.low]

    @property
    def opening(self) -> Pairs:
        return self._pairs.where(self._pairs.openers == self.index)

    @property
    def enclosing(self) -> list[Pair]:
        """The pairs that this part closes, innermost first; and then the one that goes on around it, if any."""
        outer = [self._pairs[self._outer]] if self._outer != NO_PAIR else []
        return [*self._pairs.where(self._pairs.closers == self.index), *outer]

    def ancestors(self) -> Iterator[tuple[int, Array]]:
        """Yield each part that holds some of the outer parents, and their places on its spine."""
        rising = -self.outer_depths
        for pair in self.enclosing:
            low = self._parts["low"][pair.opener]
            top = low + pair.first_open
            begin, end = np.searchsorted(rising, [-top - pair.length, -top], "right")
            yield from [(pair.opener, -rising[begin:end] - low)] if begin < end else ()

    def parts_of(self, numbers: Array) -> tuple[Array, Array]:
        """Return the part of each of some nodes, and its place there."""
        parts = np.searchsorted(self._parts["first"], numbers, "right") - 1
        return parts, numbers - self._parts["first"][parts]

    @cached_property
    def families(self) -> Array:
        """The number in the forest of all that `parents` can name. The roots' parent is -1."""
        numbers = [np.arange(self.first, self.first + self.count)]
        for part, places in self.ancestors():
            numbers.append(self._parts["first"][part] + self.mapped(self._parts["name"][part], "part").rim[places])
        return np.concatenate([*numbers, [-1]])[: self.count + len(self.stored.outer)]


def _on_part(host: Any, task: tuple[Plan, int, Callable[[View], Any]]) -> Any:
    return task[2](View(host, *task[:2]))


def _begin(columns: Sequence[Accumulated], view: View) -> list[tuple[str, Any]]:
    return [(view.save(kept), result) for kept, result in (column.begin(view) for column in columns)]


class Forest:
    """The root's side. `facts` gives the values of each `Fact`; by default they were saved as a dictionary."""

    def __init__(
        self, host: Host, visit: Visit, saved: Iterable[Saved], facts: Callable[[View, str, Any], Any] = saved_facts
    ) -> None:
        self.host, self.visit, saved = host, visit, [each for each in saved if each.count]
        self.parts = parts = np.zeros(len(saved), PART)
        counts, firsts, leasts, parts["base"] = np.array([each[1:] for each in saved], np.int64).reshape(-1, 4).T
        parts["name"], parts["first"], self.count = (
            [each.name for each in saved],
            counts.cumsum() - counts,
            counts.sum(),
        )
        parts["start"] = firsts + parts["base"]
        parts["next"][:-1] = parts["start"][1:]
        parts["low"] = np.minimum(leasts + parts["base"], parts["next"])
        self.pairs = pairs = pairs_among(parts["start"] - parts["low"], parts["next"] - parts["low"])
        stack, closing = [NO_PAIR], np.bincount(pairs.closers, minlength=len(parts)).tolist()
        opening = np.lexsort((pairs.numbers, -pairs.openers)).tolist()  # outer pairs close later
        for index in range(len(parts)):
            del stack[len(stack) - closing[index] :]
            parts["outer"][index] = stack[-1]
            while opening and pairs.openers[opening[-1]] == index:
                stack.append(opening.pop())
        (spool := Spool.new(host.scratch)).save("forest", (parts, pairs.table))
        self.plan = Plan(spool.name, facts, {})

    def tasks(self, step: Any) -> list[tuple[Plan, int, Any]]:
        return [(self.plan, index, step) for index in range(len(self.parts))]

    def save(self, item: Any) -> str:
        """Leave something that is too large to broadcast, for `View.mapped`."""
        (spool := Spool.new(self.host.scratch)).save("item", item)
        return spool.name

    def each(self, step: Callable[[View], Any], columns: Iterable[Column] = ()) -> list[Any]:
        """Call a function for every part, on the ranks, in one superstep. It may read these columns."""
        self.settle(columns)
        return self.visit(_on_part, self.tasks(step)) if len(self.parts) else []

    def settle(self, columns: Iterable[Column]) -> None:
        """Accumulate. Columns that do not need one another share their visit to the parts."""
        stages, waiting = dict[str, int](), dict[int, list[Accumulated]]()
        for column in all_within(columns):
            stages[column.key] = max((stages[each.key] for each in column.inputs), default=0)
            if isinstance(column, Accumulated) and column.key not in self.plan.settled:
                waiting.setdefault(stages[column.key], []).append(column)
                stages[column.key] += 1
        for _, stage in sorted(waiting.items()):
            begun = self.each(partial(_begin, stage))
            for place, column in enumerate(stage):
                (spool := Spool.new(self.host.scratch)).save("begun", np.array([each[place][0] for each in begun]))
                self.plan = self.plan._replace(settled={**self.plan.settled, column.key: spool.name})
                spool.save("item", column.settle(self, [each[place][1] for each in begun]) if begun else None)
