"""Columns that follow the tree: upward, downward, among siblings, and from one node to another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.outputs.casts import as_mask
from bsp.steps.mating import composed
from bsp.steps.pairs import Pair, itinerary
from bsp.steps.reduction import Piece, Share, Slope
from bsp.steps.schedule import choose
from bsp.trees.columns.algebra import Algebra
from bsp.trees.columns.column import Accumulated, Column, floats_of
from bsp.trees.columns.forest import NO_PAIR, Forest, Plan, View
from bsp.trees.columns.kernels import HAS_CHILDREN, IS_OPEN, Labelling, Sweep
from bsp.trees.fold.finish import packed
from bsp.trees.fold.kernels import Record


class Shown(Column):
    """The rows of an algebra's values, after its `finish`."""

    def __init__(self, algebra: str, values: Column) -> None:
        super().__init__(None, [values], algebra)
        self.algebra = algebra

    def of(self, view: View) -> Array:
        return view.host.algebra(self.algebra).shown(view[self.inputs[0]])


class Labels(Column):
    """An algebra's labels, from those of a node's `value`, `marked` and `name` that it reads, and from more columns."""

    def __init__(self, algebra: str, members: dict[str, Column], read: Sequence[Column]) -> None:
        super().__init__(None, [*members.values(), *read], (algebra, list(members)))
        self._algebra, self._members, self._read = algebra, members, read

    def _taken(self, view: View, is_compiled: bool) -> Array:
        if is_compiled:
            cells = [view[each] if each.type is None else floats_of(view[each])[:, None] for each in self._read]
            return np.ascontiguousarray(cells[0]) if len(cells) == 1 else np.hstack(cells)
        values = (
            view.host.algebra(each.algebra).values_of(view[each]) if isinstance(each, Shown) else view[each].to_pylist()
            for each in self._read
        )
        return np.fromiter(zip(*values, strict=True), object, view.count)

    def of(self, view: View) -> Array:
        algebra, members = view.host.algebra(self._algebra), {name: view[each] for name, each in self._members.items()}
        rows = Labelling(count=view.count)
        rows.numbers = floats_of(members["value"], 0) if "value" in members else np.zeros(view.count)
        rows.marks = (as_mask(members["marked"]) if "marked" in members else np.zeros(view.count, bool)).view(np.uint8)
        names = members.get("name", pa.nulls(view.count, pa.large_string()))
        if "name" in members or not algebra.is_compiled:
            rows.bounds = np.frombuffer(names.buffers()[1], np.int64)[names.offset :]
            rows.names = np.append(np.frombuffer(names.buffers()[2] or b"", np.uint8), np.zeros(LANES, np.uint8))
        if self._read:
            rows.read = self._taken(view, algebra.is_compiled).ravel()
        return algebra.labels_of_rows(rows)


class Risen(NamedTuple):
    """A part's hill."""

    values: Array  # of the trees that end here. An open node has its finished children
    opens: Slope
    places: Array  # among its closes, of those that have children here
    closes: Array


def _halves(opener: Risen, closer: Risen, pair: Pair) -> tuple[Slope, Slope]:
    [opens] = opener.opens.parts([(pair.first_open, pair.first_open + pair.length)])
    begin, end = np.searchsorted(closer.places, [pair.first_close, pair.first_close + pair.length])
    counts = np.zeros(pair.length, np.uint8)
    counts[closer.places[begin:end] - pair.first_close] = 1
    return opens, Slope(counts, closer.closes[begin:end], None)


def _piece(host: Any, task: tuple["Up", Plan, Pair, bool]) -> Piece:
    up, plan, pair, composes = task
    view = View(host, plan, pair.opener)
    return composed(host.algebra(up.algebra), *_halves(up.hill(view), up.hill(view, pair.closer), pair), composes)


class Up(Accumulated):
    """The value of each node's subtree. It is the paper's reduction, after which each pair is climbed once more."""

    def __init__(self, algebra: str, labels: Column) -> None:
        super().__init__(None, [labels], algebra)
        self.algebra = algebra

    def hill(self, view: View, part: int | None = None) -> Risen:
        return view.begun(self, part)

    def begin(self, view: View) -> tuple[Risen, Array]:
        algebra, labels, spine, count = view.host.algebra(self.algebra), view[self.inputs[0]], view.spine, view.count
        places = view.first_depth - 1 - view.outer_depths
        values, states = algebra.rows(count + len(places), algebra.width), np.zeros(count + len(places), np.uint8)
        states[spine] = IS_OPEN
        sweep = Sweep(count=count, parents=view.parents, labels=labels.ravel(), values=values.ravel(), states=states)
        algebra.run(algebra.compiled.kernels.rise, sweep)
        counts = states[spine] & HAS_CHILDREN
        outer = count + np.flatnonzero(states[count:])
        is_middle = places[outer - count] == view.first_depth - view.low
        closes, opens = outer[~is_middle], Slope(counts, values[spine[counts != 0]], labels[spine])
        return Risen(values[:count], opens, places[closes - count], values[closes]), values[outer[is_middle]]

    def settle(self, forest: Forest, results: list[Array]) -> tuple[Array, Array]:
        """Return what lies within each pair, and whether anything does."""
        algebra, occasion, pairs = forest.host.algebra(self.algebra), forest.host.occasion, forest.pairs
        chosen = choose(occasion.algorithm, int(pairs.lengths.sum()), occasion.workers, algebra.context_cost)[0]
        composes = algebra.has_contexts and chosen == "mating"
        tasks = [(self, forest.plan, pair, composes) for pair in pairs]
        pieces = forest.visit(_piece, tasks) if composes and tasks else [_piece(forest.host, task) for task in tasks]
        share = packed(Share(dict(enumerate(results)), dict(enumerate(pieces)), []))
        return algebra.finished(itinerary(np.zeros(len(results), bool), pairs), share, keeps_inners=True)[1:]

    def of(self, view: View) -> Array:
        algebra, hill, (inners, has_inners) = view.host.algebra(self.algebra), self.hill(view), view.settled(self)
        values = hill.values.copy() if len(view.spine) else hill.values
        for pair in view.opening:
            trees, inner = algebra.rows(pair.length, algebra.width), inners[pair.number :][: has_inners[pair.number]]
            halves = _halves(hill, self.hill(view, pair.closer), pair)
            algebra.along(algebra.compiled.kernels.climb, *halves, inner, Record(trees=trees.ravel()))
            values[view.spine[pair.first_open :][: pair.length]] = trees[::-1]
        return values


class Down(Accumulated):
    """The value of each node's path. A spine is first scanned as if its top were a root."""

    def __init__(self, algebra: str, labels: Column) -> None:
        super().__init__(None, [labels], algebra)
        self.algebra = algebra

    def begin(self, view: View) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        labels, pairs = view[self.inputs[0]], list(view.opening)
        spine = view.host.algebra(self.algebra).descend(np.arange(len(view.spine)) - 1, labels[view.spine])
        innermost = np.array([pair.first_open + pair.length - 1 for pair in pairs], np.int64)
        return (labels, spine), (view.opening.numbers, spine[innermost])

    def settle(self, forest: Forest, results: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Return the value of each pair's innermost node, and for each part the row of the node above its spine."""
        numbers, values = map(np.concatenate, zip(*results, strict=True))
        rows = np.full(len(numbers) + 1, NO_PAIR)
        rows[numbers] = np.arange(len(numbers))
        above = rows[forest.parts["outer"]]
        return forest.host.algebra(self.algebra).descend(above[forest.pairs.openers[numbers]], values), above

    def of(self, view: View) -> Array:
        algebra, (innermost, above) = view.host.algebra(self.algebra), view.settled(self)
        rows = [view.begun(self)[0]]
        for part, places in view.ancestors():
            top = innermost[above[part] :][: int(above[part] != NO_PAIR)]
            parents = np.append(np.full(len(top), -1), np.full(len(places), len(top) - 1))
            rows.append(algebra.descend(parents, np.concatenate([top, view.begun(self, part)[1][places]]))[len(top) :])
        values = np.concatenate(rows)
        parents = np.where(view.parents < len(values), view.parents, -1)
        return algebra.descend(parents, values)[: view.count]


class Siblings(Accumulated):
    """The merged value of the trees beside each node. A root has none."""

    def __init__(self, up: Up) -> None:
        super().__init__(None, [up])
        self._algebra = up.algebra

    def _pass(self, algebra: Algebra, families: Array, trees: Array, count: int, is_both: bool) -> tuple[Array, Array]:
        """Return each tree's siblings, and each family's total."""
        siblings, totals = algebra.rows(len(trees), algebra.width), algebra.rows(count, algebra.width)
        sweep = Sweep(count=len(trees), parents=families.astype(np.int32), labels=trees.ravel(), values=totals.ravel())
        sweep.results, sweep.states = siblings.ravel(), np.empty(count, np.uint8)
        for sweep.is_backward in range(1 + is_both):
            algebra.run(algebra.compiled.kernels.pass_along, sweep)
        return siblings, totals

    def begin(self, view: View) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        algebra, families = view.host.algebra(self._algebra), view.families
        totals = self._pass(algebra, view.parents, view[self.inputs[0]], len(families), False)[1]
        shared = np.append(view.spine, np.arange(view.count, len(families)))
        return (families[shared], totals[shared]), (families[-1:], totals[-1:])

    def settle(self, forest: Forest, results: list[tuple[Array, Array]]) -> tuple[Array, ...]:
        """Return each part's outermost family: the only one that it can share with a part it has no pair with."""
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def of(self, view: View) -> Array:
        algebra, families, (outermost, totals) = view.host.algebra(self._algebra), view.families, view.settled(self)
        shared = np.append(np.arange(len(families) - 1, view.count - 1, -1), view.spine)
        shared = shared[families[shared] >= 0]  # in the order of their numbers
        partners = {part for pair in (*view.opening, *view.enclosing) for part in (pair.opener, pair.closer)}
        roots = len(families) + np.arange(view.count)
        own, trees, start = list[Array](), list[Array](), 0
        for part in sorted({view.index, *partners, *np.flatnonzero(np.isin(outermost, families[shared])).tolist()}):
            if part == view.index:
                start = sum(map(len, own))
                own.append(np.where(view.depths > 0, view.parents, roots))
                trees.append(view[self.inputs[0]])
                continue
            numbers, values = view.begun(self, part) if part in partners else (outermost[[part]], totals[[part]])
            is_shared = np.isin(numbers, families[shared])
            own.append(shared[np.searchsorted(families[shared], numbers[is_shared])])
            trees.append(values[is_shared])
        count = len(families) + view.count
        return self._pass(algebra, np.concatenate(own), np.concatenate(trees), count, True)[0][start:][: view.count]


class Picked(Accumulated):
    """A column's value at another node, whose number in preorder a second column gives."""

    def __init__(self, values: Column, numbers: Column) -> None:
        super().__init__(values.type, [values, numbers])
        self.choices = (values,)

    def begin(self, view: View) -> tuple[Any, None]:
        return view[self.inputs[0]], None

    def of(self, view: View) -> Any:
        is_null = as_mask(view[self.inputs[1]].is_null())
        places = np.where(is_null, 0, numbers_of(view[self.inputs[1]], np.int64) - view.first)
        is_far, found = (places < 0) | (places >= view.count), [view.begun(self)]
        numbers, inverse = np.unique(places[is_far] + view.first, return_inverse=True)
        parts, rows = view.parts_of(numbers)
        found += [view.begun(self, part).take(from_numbers(rows[parts == part])) for part in np.unique(parts)]
        places[is_far] = view.count + inverse
        return pa.concat_arrays(found).take(from_numbers(places, is_null))
