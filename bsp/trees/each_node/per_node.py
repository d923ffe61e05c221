"""Give every node its values, in a fixed number of supersteps.

The fold spools a row for each node. After the root has finished the small tree, one visit climbs
each mating pair again from its inner value, and scans it downward. The root scans the pairs'
totals, and a second visit mends each chunk's rows, carries values down through them, and writes them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.base.spool import Spool
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, joined_strings
from bsp.outputs.destination import Destination
from bsp.steps.giving import give_rows
from bsp.steps.pairs import Pair, by_chunk
from bsp.steps.reduction import Folded, Forest, Slope, Visit
from bsp.trees.each_node.columns import Columns
from bsp.trees.each_node.facts import Facts, Span, Tail
from bsp.trees.each_node.layout import Layout, Origin
from bsp.trees.each_node.numbering import number_nodes
from bsp.trees.each_node.recorder import Recorder
from bsp.trees.each_node.text_types import TEXTS, Fit, has_any, rivals_of, unusual_among
from bsp.trees.fold.downward import Descent, Showing
from bsp.trees.fold.folding import Fold, GrowingHill
from bsp.trees.fold.kernels import Record
from bsp.trees.fold.supply import Extras, Seen


class Note(NamedTuple):
    name: str  # of its scratch files
    nodes: int
    lowest: int  # the least level at which a node opens
    at_lowest: int
    fits: list[Fit]
    seen: Seen | None


class Enclosing(NamedTuple):
    """A pair's span, as a chunk within it sees it."""

    span: str
    first: int  # the number of its opener's first node
    above: Array  # the downward value of its parent, if it has one


class Writing(NamedTuple):
    note: Note
    first: int
    own_spans: list[str]
    closing: list[Enclosing]  # outermost first
    outer_node: Array  # of the node that encloses the whole chunk, if any: its number and downward value
    outer_value: Array
    origin: Origin
    types: dict[str, str]


class PerNode(Fold):
    needs_scratch = goes_down = True

    def __init__(
        self,
        columns: Columns,
        lay_out: Callable[[Any], Layout],
        nodes: str,
        value_attribute: str | None,
        extras: Extras,
        destination: Destination,
    ) -> None:
        super().__init__(columns.hom, value_attribute, columns.downs, extras)
        self._columns, self._nodes, self.destination = columns, nodes, destination
        self._layout = lay_out(columns.lay_out(self.compiled.shown_fields))
        kernel(number_nodes)

    def _spool(self, name: str) -> Spool:
        return Spool(self.scratch, name)

    def files_of(self, note: Note) -> list[str]:
        return [self._spool(note.name).file_name(part) for part in ("blocks", "tail")]

    def _record(self, count: int) -> tuple[Record, Array, Array]:
        upward, labels = self._rows(count, self.compiled.value_width), self._rows(count, self.compiled.down_width)
        return Record(trees=upward.ravel(), labels=labels.ravel()), upward, labels

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        spool, hill = Spool.new(self.scratch), GrowingHill(self, reader, ["attribute"] * bool(self._layout.texts))
        with spool.opened("blocks") as file:
            recorder = Recorder(reader, file, self._layout.readers(hill.supply))
            for events in reader.blocks():
                hill.stack.record, upward, labels = self._record(events.count)
                hill.add(events)
                recorder.record(upward[: hill.nesting.closes], labels[: hill.nesting.closes])
        folded = hill.finished()
        spool.save("tail", Tail(folded.closes, folded.opens, recorder.close_names, recorder.open_nodes, recorder.late))
        counts = recorder.numbering.nodes, recorder.lowest, recorder.at_lowest
        return folded._replace(note=Note(spool.name, *counts, recorder.fits, folded.note))

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Pair], notes: Sequence[Any]) -> None:
        super().begin_finish(chunks, pairs, notes)
        self._plan = list(pairs), notes, list(_origins(chunks, pairs, notes, self.extras.burnin))

    def _climb_recording(self, opens: Slope, closes: Slope, inner: Forest) -> tuple[Forest, Array, Array]:
        record, upward, labels = self._record(len(opens.counts))
        return self.along(self.compiled.kernels.climb, opens, closes, inner, record), upward[::-1], labels[::-1]

    def answer(self, forest: Forest) -> Any:
        return *self._plan, [self.inners[pair.number :][: self.has_inners[pair.number]] for pair in self._plan[0]]

    def _descend(self, levels: Array, labels: Array, descent: Descent | None = None) -> tuple[Array, Array]:
        """Return the nodes' parents and downward values. A descent carries its stacks from one call to the next."""
        width, deepest = self.compiled.down_width, int(levels.max(initial=0)) + 1
        descent = descent or Descent(numbers=np.empty(0, np.int64), stack=self.empty.ravel())
        descent.reserve("numbers", len(descent.numbers), deepest - len(descent.numbers))
        descent.reserve("stack", len(descent.stack), deepest * width - len(descent.stack))
        values = self._rows(len(levels), width)
        descent.levels, descent.labels = levels, np.ascontiguousarray(labels).ravel()
        descent.parents, descent.values = np.empty(len(levels), np.int64), values.ravel()
        self.run(self.compiled.kernels.descend, descent)
        descent.first += len(levels)
        return descent.parents, values

    def expand_pair(self, task: tuple[Pair, Note, Note, Forest]) -> tuple[str, int, Array]:
        """Save a pair's span. Return its name, and its innermost node's number and downward value."""
        pair, opener, closer, inner = task
        opening, closing = (self._spool(note.name).mapped("tail") for note in (opener, closer))
        [opens] = opening.opens.parts([(pair.first_open, pair.first_open + pair.length)])
        [closes] = closing.closes.parts([(pair.first_close, pair.first_close + pair.length)])
        _, upward, labels = self._climb_recording(opens, closes, inner)
        nodes, names = opening.open_nodes[pair.first_open :][: pair.length], closing.close_names
        names = None if names is None else names.take(from_numbers(pair.first_close + np.arange(pair.length)[::-1]))
        downward, spool = self._descend(np.arange(pair.length), labels)[1], Spool.new(self.scratch)
        spool.save("span", Span(Facts(nodes, upward.copy(), labels.copy(), names), downward))
        return spool.name, int(nodes[-1]), downward[-1:].copy()

    def deliver(self, answer: Any, visit: Visit) -> Any:
        pairs, notes, origins, inners = answer
        spans = visit(
            PerNode.expand_pair, [(pair, notes[pair.opener], notes[pair.closer], inners[pair.number]) for pair in pairs]
        )
        firsts = np.cumsum([0, *(note.nodes if note else 0 for note in notes)]).tolist()
        touching, stack, parent, level = by_chunk(pairs), list[int](), dict[int, list[int]](), {}
        outer: dict[int, list[int]] = defaultdict(list)
        for chunk in range(len(notes)):
            del stack[len(stack) - sum(pair.closer == chunk for pair in touching[chunk]) :]
            outer[chunk] = stack[-1:]
            for pair in reversed(touching[chunk]):
                if pair.opener == chunk:
                    parent[pair.number], level[pair.number] = stack[-1:], len(stack)
                    stack.append(pair.number)
        innermost = self._rows(len(pairs), self.compiled.down_width)
        totals = np.concatenate([innermost[:0], *(spans[number][2] for number in level)])
        innermost[list(level)] = self._descend(np.array(list(level.values()), np.int64), totals)[1]
        numbers = np.array([firsts[pair.opener] + spans[pair.number][1] for pair in pairs], np.int64)

        def writing_of(chunk: int) -> Writing:
            own = [spans[pair.number][0] for pair in touching[chunk] if pair.opener == chunk]
            closed = [pair for pair in reversed(touching[chunk]) if pair.closer == chunk]
            closing = [
                Enclosing(spans[pair.number][0], firsts[pair.opener], innermost[parent[pair.number]]) for pair in closed
            ]
            above = numbers[outer[chunk]], innermost[outer[chunk]]
            return Writing(notes[chunk], firsts[chunk], own, closing, *above, origins[chunk], types)

        folded = [note for note in notes if note]
        types = self._layout.types([self._type_of(text, folded, visit) for text in range(len(self._layout.texts))])
        tasks = [writing_of(chunk) for chunk, note in enumerate(notes) if note and note.nodes]
        return give_rows(self, PerNode.rows, types, tasks, visit)

    def _type_of(self, text: int, notes: Sequence[Note], visit: Visit) -> int:
        """Two spellings of one value may lie in different chunks, so the search for them takes two visits."""
        fit = reduce(Fit.joined, (note.fits[text] for note in notes), Fit())
        if fit.type == TEXTS or not fit.may_clash:
            return fit.type
        rivals = rivals_of(visit(PerNode.unusual_spellings, [(note.name, text) for note in notes]))
        if rivals is None:
            return TEXTS
        tasks = [(note.name, text, rivals) for note in notes]
        return TEXTS if len(rivals) and any(visit(PerNode.has_spellings, tasks)) else fit.type

    def _texts(self, name: str, text: int) -> Iterator[Any]:
        """Yield one attribute of all the nodes that a chunk names."""
        tail = self._spool(name).mapped("tail")
        blocks = (block.names for block in self._spool(name).items("blocks"))
        for names in chain(blocks, (facts.names for facts in tail.late), [tail.close_names]):
            if names is not None and len(names):
                yield names.flatten()[1 + text]

    def unusual_spellings(self, task: tuple[str, int]) -> Any:
        return unusual_among(self._texts(*task))

    def has_spellings(self, task: tuple[str, int, Any]) -> bool:
        return has_any(self._texts(*task[:2]), task[2])

    def _ancestors(self, task: Writing) -> Descent:
        """Fill the stacks with the nodes that enclose the chunk's start."""
        numbers, values = [task.outer_node], [task.outer_value]
        for name, first, above in task.closing:
            span = self._spool(name).mapped("span")
            numbers.append(first + span.facts.nodes)
            levels = np.append(np.zeros(len(above), np.int64), np.full(len(span.downward), len(above)))
            values.append(self._descend(levels, np.concatenate([above, span.downward]))[1][len(above) :])
        return Descent(first=task.first, numbers=np.concatenate(numbers), stack=np.concatenate(values).ravel())

    def rows(self, task: Writing) -> Iterator[list[Any]]:
        late = [
            *self._spool(task.note.name).mapped("tail").late,
            *(self._spool(name).mapped("span").facts for name in task.own_spans),
        ]
        mends, descent = _in_preorder(late), self._ancestors(task)
        depth, done, trees = len(descent.numbers), 0, np.array([task.origin.trees - 1])
        for levels, upward, labels, names in self._spool(task.note.name).items("blocks"):
            begin, end = np.searchsorted(mends.nodes, [done, done + len(levels)]) if mends else (0, 0)
            if mends and begin < end:
                rows = mends.nodes[begin:end] - done
                upward[rows], labels[rows] = mends.upward[begin:end], mends.labels[begin:end]
                if mends.names is not None:
                    order = np.arange(len(levels))
                    order[rows] = len(levels) + np.arange(len(rows))
                    names = joined_strings([names, mends.names[begin:end]]).take(from_numbers(order))
            numbers = np.arange(descent.first, descent.first + len(levels))
            parents, downward = self._descend(levels + depth, labels, descent)
            done, trees = done + len(levels), np.append(trees[-1], trees[-1] + np.cumsum(parents < 0))
            own_trees = trees[1:]
            if self._nodes != "all":
                kept = np.flatnonzero(self._columns.are_leaves(upward) if self._nodes == "leaves" else parents < 0)
                numbers, parents, upward, downward = (values[kept] for values in (numbers, parents, upward, downward))
                names, own_trees = names.take(from_numbers(kept)), own_trees[kept]
            if len(numbers):
                shown = self._rows(len(numbers), self.compiled.shown_width)
                self.run(
                    self.compiled.kernels.show_all,
                    Showing(count=len(shown), upward=upward.ravel(), downward=downward.ravel(), shown=shown.ravel()),
                )
                values = self._columns.arrays(shown, self._layout.computed, self.warnings)
                places = (self._layout.row_numbers(task.origin, each) for each in (numbers, parents))
                yield [*places, *self._layout.arrays(task.origin, task.types, names, own_trees, values)]


def _origins(chunks: Sequence[Chunk], pairs: Sequence[Pair], notes: Sequence[Any], burnin: int) -> Iterator[Origin]:
    rises = [0] * len(notes)
    for pair in pairs:
        rises[pair.opener], rises[pair.closer] = rises[pair.opener] + pair.length, rises[pair.closer] - pair.length
    origin, depth, nodes = Origin(-1, 0, 0), 0, 0
    for chunk, note, rise in zip(chunks, notes, rises, strict=True):
        origin = Origin(origin.input + 1, nodes, burnin) if chunk.is_first else origin
        yield origin
        if note:
            origin = origin._replace(trees=origin.trees + note.at_lowest * (depth + note.lowest == 0))
            depth, nodes = depth + rise, nodes + note.nodes


def _in_preorder(late: Sequence[Facts]) -> Facts | None:
    if not late:
        return None
    nodes, upward, labels, names = zip(*late, strict=True)
    order = np.argsort(np.concatenate(nodes))
    sorted_names = None if names[0] is None else pa.concat_arrays(names).take(from_numbers(order))
    return Facts(
        np.concatenate(nodes)[order], np.concatenate(upward)[order], np.concatenate(labels)[order], sorted_names
    )
