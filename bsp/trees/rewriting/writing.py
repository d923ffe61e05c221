"""Write a forest as Newick or NEXUS. Each part spells its own nodes, and then lays out its own stretch of the text."""

import io
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.base.packing import packing
from bsp.base.spool import Spool
from bsp.formats.newick.labels import QUOTE
from bsp.formats.newick.nodes import COMMA, LEFT, RIGHT, SEMICOLON
from bsp.native.cache import kernel
from bsp.native.structs import Array, Int32s, Ints, Struct
from bsp.outputs.arrays import from_numbers, from_texts, numbers_of, scalar
from bsp.outputs.casts import as_mask
from bsp.outputs.destination import Destination
from bsp.outputs.joining import Framing, Part, join
from bsp.outputs.writer import NO_ROWS
from bsp.steps.giving import spread_by
from bsp.text.lists import ByteList, append
from bsp.trees.columns.column import IS_LEAF, IS_ROOT, Accumulated, Column, Fact
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.scope import Scope
from bsp.trees.labels import joined
from bsp.trees.rewriting import spelling
from bsp.trees.rewriting.texts import Texts, as_texts, buffers_of, put_text

NEWLINE = ord("\n")
ROOTING = Fact("rooting", pa.uint8())  # the letter of a tree's `[&R]` or `[&U]`, or 0
NAMELESS = "no leaf has a name; to write a table's ids as names, add --let name=node"


class Layout(Struct):
    depths: Ints  # and then that of the next part's first node
    nodes: Texts
    headings: Texts  # of the roots
    ancestors: Texts  # some that earlier parts opened, outermost first
    unclosed: int  # how many of those
    stack: Int32s  # the part's own nodes that are open
    top: int
    node: int
    depth: int
    roots: int
    is_after_leaf: int
    output: ByteList


def lay_out(layout: Layout) -> int:
    """Return whether it has stopped for want of more ancestors."""
    output, nodes, depths = layout.output, layout.nodes, layout.depths
    while True:
        node, depth = layout.node, depths[layout.node]
        while layout.depth > depth:
            if not (layout.top or layout.unclosed):
                return 1
            append(output, RIGHT)
            if layout.top:
                layout.top -= 1
                put_text(output, nodes, layout.stack[layout.top])
            else:
                layout.unclosed -= 1
                put_text(output, layout.ancestors, layout.unclosed)
            layout.depth -= 1
        if layout.is_after_leaf:
            append(output, COMMA if depth else SEMICOLON)
            if not depth:
                append(output, NEWLINE)
        if node + 1 == len(depths):
            return 0
        if not depth:
            put_text(output, layout.headings, layout.roots)
            layout.roots += 1
        layout.node, layout.is_after_leaf = node + 1, depths[node + 1] <= depth
        if not layout.is_after_leaf:
            append(output, LEFT)
            layout.stack[layout.top], layout.top, layout.depth = node, layout.top + 1, depth + 1
        elif depth or nodes.bounds[node] < nodes.bounds[node + 1]:
            put_text(output, nodes, node)
        else:  # a bare ';' would be no tree
            append(output, QUOTE)
            append(output, QUOTE)


class Totals(NamedTuple):
    trees: Array  # before each part, and then in all
    has_names: bool
    has_numbers: bool  # for names, in NEXUS


class Spelled(Accumulated):
    """A node's text is written where it closes, so each part keeps that of its spine for the parts after it."""

    def __init__(self, scope: Scope, annotated: Sequence[str], is_nexus: bool, is_rerooted: bool) -> None:
        self.texts, self.labels = spelling.node_texts(scope, annotated, is_nexus), spelling.labels(scope, is_nexus)
        self.tree_names, self.is_rerooted = scope.fact("tree-name") if is_nexus else None, is_rerooted
        super().__init__(None, filter(None, [self.texts, ROOTING, self.tree_names]))

    def begin(self, view: View) -> tuple[Any, tuple[int, bool, bool]]:
        texts, labels, is_leaf = view[self.texts], view[self.labels], as_mask(view[IS_LEAF])
        has_names = numbers_of(pc.binary_length(labels), np.int64).any(where=is_leaf)
        has_numbers = self.tree_names and as_mask(pc.ascii_is_decimal(pc.ascii_trim(labels, "'"))).any(where=is_leaf)
        totals = view[IS_ROOT].true_count, bool(has_names), bool(has_numbers)
        return (texts, texts.take(from_numbers(view.spine))), totals

    def settle(self, forest: Forest, results: list[tuple[int, bool, bool]]) -> Totals:
        roots, has_names, has_numbers = zip(*results, strict=True)
        return Totals(np.cumsum([0, *roots]), any(has_names), any(has_numbers))

    def _headings(self, view: View) -> Any:
        roots = np.flatnonzero(view.depths == 0)
        if not len(roots):
            return from_texts([])
        letters = numbers_of(view[ROOTING].fill_null(scalar(np.uint8(0))), np.uint8)[roots]
        if self.is_rerooted:
            letters = np.where(letters | bool(self.tree_names), ord("R"), 0)
        marks = from_texts(["", *(f"[&{chr(letter)}] " for letter in range(1, 128))]).take(from_numbers(letters))
        if not self.tree_names:
            return marks
        numbers = from_numbers(view.settled(self).trees[view.index] + 1 + np.arange(len(roots)))
        names = view[self.tree_names].take(from_numbers(roots))
        names = pc.coalesce(names, joined("tree_", numbers.cast(names.type)))
        is_odd = as_mask(pc.match_substring_regex(names, spelling.NEXUS_PUNCTUATION))
        return joined("\tTREE ", spelling.quoted_where(is_odd, names), " = ", pc.ascii_upper(marks))

    def text(self, view: View) -> Iterator[memoryview]:
        """The ancestors come a mating pair at a time, since one part may close millions."""
        nodes, headings, output = as_texts(view.begun(self)[0]), as_texts(self._headings(view)), ByteList()
        layout = Layout(nodes=nodes, headings=headings, ancestors=nodes, output=output, depth=view.first_depth)
        layout.depths, layout.stack = np.append(view.depths, view.next_depth), np.empty(view.count, np.int32)
        pairs = iter(view.enclosing)
        while kernel(lay_out)(layout):
            yield output.items[: output.size].data
            pair, output.size = next(pairs), 0
            spine = view.begun(self, pair.opener)[1]
            layout.ancestors, layout.unclosed = as_texts(spine[pair.first_open :][: pair.length]), pair.length
        yield output.items[: output.size].data


def _write_part(spelled: Spelled, destination: Destination, view: View) -> Part:
    spool = Spool.new(view.host.scratch)
    with spool.opened("text") as file, packing(file, destination.path) as packed:
        for text in spelled.text(view):
            packed.write(text)
    return Part(spool.path("text"), NO_ROWS, (0, os.path.getsize(spool.path("text"))))


def _save_taxa(labels: Column, view: View) -> str:
    return view.save(view[labels].filter(view[IS_LEAF]).unique())


def _taxa_block(forest: Forest, labels: Column) -> bytes:
    """NEXUS takes a leaf's number for its place among the taxa, unless that is the name of one."""
    view = View(forest.host, forest.plan, 0)
    taxa = pa.chunked_array(map(view.mapped, forest.each(partial(_save_taxa, labels)))).unique()
    taxa = taxa.filter(pc.not_equal(taxa, scalar("")))
    taxa = taxa.take(pc.index_in((plain := pc.ascii_trim(taxa, "'")).unique(), plain))
    bounds, text = buffers_of(joined("\t\t", taxa, "\n"))
    listed = text[: bounds[-1]].tobytes()
    return b"BEGIN TAXA;\n\tDIMENSIONS NTAX=%d;\n\tTAXLABELS\n%b\t;\nEND;\n" % (len(taxa), listed)


def _packed(text: bytes, path: str | None) -> bytes:
    with packing(file := io.BytesIO(), path) as packed:
        packed.write(text)
    return file.getvalue()


def write(forest: Forest, spelled: Spelled, destination: Destination, is_of_tables: bool) -> Any:
    """Return the number of trees; or their text, if that has nowhere to go."""
    parts, framing = forest.each(partial(_write_part, spelled, destination), [spelled]), Framing()
    totals: Totals = View(forest.host, forest.plan, 0).settled(spelled)
    forest.host.warnings.update([NAMELESS] * (is_of_tables and not totals.has_names))
    if spelled.tree_names:
        taxa = _taxa_block(forest, spelled.labels) if totals.has_numbers else b""
        head, end = (_packed(text, destination.path) for text in (b"#NEXUS\n%bBEGIN TREES;\n" % taxa, b"END;\n"))
        framing = Framing(head, end=end)
    if not destination.is_written:
        join(framing, parts, text := io.BytesIO(), None, spread_by(forest.visit))
        return text.getvalue().decode(errors="replace")
    with destination.opened() as output:
        join(framing, parts, output, destination.local_path, spread_by(forest.visit))
    return destination.count(int(totals.trees[-1]))
