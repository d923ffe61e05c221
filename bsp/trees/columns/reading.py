"""The one pass over the input, in which each chunk saves its nodes as parts.

Newick labels a node at its close, which may lie in a later part. So the facts are kept in the order in which they were
read, and a part that is asked for one fetches those of its open nodes from the parts that close them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.base.spool import Spool
from bsp.formats.events import CLOSE, OPEN
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.native.structs import Array, Bytes, Int32s, Struct
from bsp.outputs.arrays import from_numbers, from_texts
from bsp.steps.pairs import Pairs, pairs_among
from bsp.steps.reduction import Visit
from bsp.trees.columns.column import NUMBER, PARENT_NUMBER, Column, Fact
from bsp.trees.columns.forest import Forest, Host, Saved, View, save_part

PLACES = ("node", "parent", "tree", "file-name", "rooting")  # facts that follow from where a node lies


class Numbering(Struct):
    kinds: Bytes
    levels: Int32s  # of each node, from the start
    rows: Int32s  # of each node, the number of its close
    stack: Int32s  # the nodes that are open, from index 1
    unmatched: Int32s  # the numbers of the closes that have no open here
    closes: int
    opens: int


def number_nodes(numbering: Numbering) -> int:
    """Return how many there are. Whether an event opens is a coin toss, so nothing branches on it."""
    stack, nodes, closed, level, top, unmatched = numbering.stack, 0, 0, 0, 0, 0
    spare = stack[0] = len(numbering.rows) - 1
    for index in range(len(numbering.kinds)):
        is_open, is_close = int(numbering.kinds[index] != CLOSE), int(numbering.kinds[index] != OPEN)
        stack[top + 1], numbering.levels[nodes] = nodes, level
        top, nodes = top + is_open, nodes + is_open
        numbering.rows[stack[top] if is_close else spare], numbering.unmatched[unmatched] = closed, closed
        unmatched += is_close & (top == 0)
        top, closed, level = max(top - is_close, 0), closed + is_close, level + is_open - is_close
    numbering.closes, numbering.opens = unmatched, top
    return nodes


class AsRead(NamedTuple):
    """A part's facts. The last three are there if they are in the order of the closes."""

    facts: Mapping[str, Any]
    rows: Any = None
    opens: Any = None
    closes: Any = None


class Piece(NamedTuple):
    saved: Saved
    closes: int
    opens: int
    at_least_level: int  # how many nodes lie there


def condensed(values: Any) -> Any:
    """A column of nulls takes no room if it has no type."""
    return pa.nulls(len(values)) if isinstance(values, pa.Array) and values.null_count == len(values) else values


def expanded(values: Any, type: Any) -> Any:
    return pa.nulls(len(values), type) if isinstance(values, pa.NullArray) else values


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    type = next((each.type for each in parts if each.type != pa.null()), pa.null())
    return pa.concat_arrays([expanded(each, type) for each in parts])


def _taken(values: Any, rows: Array) -> Any:
    if isinstance(values, pa.NullArray):
        return pa.nulls(len(rows))
    return values[rows] if isinstance(values, np.ndarray) else values.take(from_numbers(rows))


def save_blocks(folder: str, kinds: Sequence[Array], facts: Mapping[str, Sequence[Any]], at_close: bool) -> Piece:
    numbering = Numbering(kinds=np.concatenate(kinds))
    levels, rows, stack, unmatched = np.empty((4, len(numbering.kinds) + 2), np.int32)
    numbering.levels, numbering.rows, numbering.stack, numbering.unmatched = levels, rows, stack, unmatched
    count, closes, opens = kernel(number_nodes)(numbering), numbering.closes, numbering.opens
    order = (rows[:count], stack[1 : opens + 1], unmatched[:closes]) if at_close and facts else ()
    read = AsRead({name: condensed(_joined(each)) for name, each in facts.items()}, *order)
    saved = save_part(folder, levels[:count], read)
    return Piece(saved, closes, opens, int(np.count_nonzero(levels[:count] == saved.least_level)))


class Origins(NamedTuple):
    """The root's table. From `pieces` to `trees` they have a row for each part of the forest."""

    names: Array  # of all the pieces, even those with closes alone
    pairs: Array  # among those
    pieces: Array
    inputs: Array
    first_nodes: Array  # of the input
    trees: Array  # before the part in its input, those of the burn-in included
    rootings: Array  # of all the inputs' trees
    first_rootings: Array  # for each input, and then their number


@dataclass(frozen=True)
class ReadFacts:
    """Gives a view its facts. With `is_columnar`, all come from the inputs' staged tables."""

    origins: str
    sources: Sequence[Source]
    is_columnar: bool

    def __call__(self, view: View, name: str, type: Any) -> Any:
        origins: Origins = view.mapped(self.origins)
        source, start = self.sources[origins.inputs[view.index]], view.first - origins.first_nodes[view.index]
        if name == "tree":
            return from_numbers(origins.trees[view.index] + np.cumsum(view.depths == 0) - 1)
        if name == "rooting":
            begin, end = origins.first_rootings[origins.inputs[view.index] :][:2]
            if not origins.rootings[begin:end].any():
                return pa.nulls(view.count, type)
            return from_numbers(origins.rootings[begin + origins.trees[view.index] + np.cumsum(view.depths == 0) - 1])
        if name == "file-name":
            return pa.repeat(from_texts([source.path])[0], view.count)
        if source.table and (
            self.is_columnar or name in (*PLACES, "name", "tree-name") or name not in view.stored.facts.facts
        ):
            from bsp.trees.staged import Staged

            table = Staged(source.table)
            if name not in table.types:
                return pa.nulls(view.count, type)
            if name != "parent":
                return table.column(name, slice(start, start + view.count)).cast(type)
            # Most parents are among the part's own nodes, whose ids are at hand.
            outer = table.column("node", view.families[view.count :] - (view.first - start)).cast(type)
            return pa.concat_arrays([view[Fact("node", type)], outer]).take(from_numbers(view.parents))
        if name in PLACES:
            return view[NUMBER if name == "node" else PARENT_NUMBER].cast(type)
        return expanded(self._in_preorder(view, origins, name), type)

    @staticmethod
    def _in_preorder(view: View, origins: Origins, name: str, chosen: Array | None = None) -> Any:
        read: AsRead = view.stored.facts
        if read.rows is None:
            return read.facts[name] if chosen is None else _taken(read.facts[name], chosen)
        found, rows, pairs = [read.facts[name]], read.rows.copy(), Pairs(origins.pairs)
        for pair in pairs.where(pairs.openers == origins.pieces[view.index]):
            closer: AsRead = view.mapped(origins.names[pair.closer], "part").facts
            found.append(_taken(closer.facts[name], closer.closes[pair.first_close :][: pair.length]))
        rows[read.opens[::-1]] = len(found[0]) + np.arange(len(read.opens))
        return _taken(_joined(found), rows if chosen is None else rows[chosen])


def values_at(view: View, column: Column, rows: Array) -> Any:
    """Return a column at some of a part's nodes, condensed. A fact's other values need not be put in order."""
    facts = view.plan.facts
    if isinstance(facts, ReadFacts) and isinstance(column, Fact) and column.name in view.stored.facts.facts:
        return condensed(facts._in_preorder(view, view.mapped(facts.origins), column.name, rows))
    return _taken(condensed(view[column]), rows)


def forest_of(
    host: Host,
    visit: Visit,
    inputs: Sequence[tuple[Source, Sequence[Piece], bytearray]],
    burnin_of: Callable[[Source], int],
    is_columnar: bool,
) -> Forest:
    def placed() -> Iterator[tuple[Saved, tuple[int, int, int, int]]]:
        number = nodes = 0
        for input, (source, pieces, _) in enumerate(inputs):
            depth, first, trees = 0, nodes, burnin_of(source)
            for saved, closes, opens, at_least_level in pieces:
                yield from [(saved._replace(base=depth), (number, input, first, trees))] if saved.count else ()
                trees += at_least_level * (depth + saved.least_level == 0)
                depth, nodes, number = depth + opens - closes, nodes + saved.count, number + 1

    parts, pieces = list(placed()), [piece for _, pieces, _ in inputs for piece in pieces]
    pairs = pairs_among(*np.array([piece[1:3] for piece in pieces], np.int64).reshape(-1, 2).T)
    columns = np.array([origin for _, origin in parts], np.int64).reshape(-1, 4).T.copy()
    letters = [bytes(burnin_of(source)) + own if any(own) else b"" for source, _, own in inputs]
    rootings = np.frombuffer(b"".join(letters), np.uint8), np.cumsum([0, *map(len, letters)])
    origins = Origins(np.array([piece.saved.name for piece in pieces]), pairs.table, *(*columns, *rootings))
    (spool := Spool.new(host.scratch)).save("item", origins)
    facts = ReadFacts(spool.name, [source for source, _, _ in inputs], is_columnar)
    return Forest(host, visit, [saved for saved, _ in parts], facts)
