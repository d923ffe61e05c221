"""Keep of a block of Newick the tokens that marked leaves may need, each with a verdict on its node."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.formats.events import CLOSE, LEAF, OPEN, Events
from bsp.formats.names import Spellings
from bsp.formats.newick.annotations import skip_comment
from bsp.formats.newick.labels import COMMENT_END, COMMENT_START, is_quote
from bsp.formats.newick.nodes import COLON, COMMA, LEFT, RIGHT, SEMICOLON
from bsp.native.cache import kernel
from bsp.native.primitives import inline, word_at
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.text.lists import ByteList, IntList, append, append_bytes
from bsp.text.vectors import is_white
from bsp.trees.fold.node_table import NO_ROW, Matches
from bsp.trees.labels import append_label

# Kinds of token besides the events': a tree's start and its end, and what is left of a removed node.
START, END, LENGTH = range(LEAF + 1, LEAF + 4)
ROOTED, UNROOTED = (int.from_bytes(word, "little") for word in (b"[&r]", b"[&u]"))
# A verdict is how many children have a marked leaf, up to two. A marked leaf is BRANCHING.
BARE, SINGLE, BRANCHING, UNDECIDED = range(4)


class Tokens(NamedTuple):
    """A token is written as its head, its length if it has one, and its tail."""

    kinds: Array
    lengths: Array
    has_length: Array
    heads: Any
    tails: Any

    def taken(self, rows: Array) -> "Tokens":
        from bsp.outputs.arrays import from_numbers

        indices = from_numbers(rows)
        return Tokens(
            self.kinds[rows],
            self.lengths[rows],
            self.has_length[rows],
            self.heads.take(indices),
            self.tails.take(indices),
        )


class Sifter(Struct):
    keeps_all: int
    marked: ByteList  # a verdict so far for the forest at the floor, and for each open node
    opened: IntList  # the number of each open node's token
    befores: ByteList  # the floor's verdict at each unmatched close
    late: IntList  # the token and the verdict of each node that closed in a later block, in one word
    headings: Ints  # of the block, as the scanner marks them
    base: int  # the tokens of earlier blocks
    count: int
    kinds: Bytes
    verdicts: Bytes
    lengths: Floats
    has_length: Bytes
    heads: ByteList
    head_bounds: Ints
    tails: ByteList
    tail_bounds: Ints

    def __init__(self, keeps_all: bool) -> None:
        super().__init__(keeps_all=keeps_all, marked=ByteList(), opened=IntList(), befores=ByteList(), late=IntList())
        self.marked.assign([BARE])

    def sifted(self, events: Events, names: Spellings, tips: Matches, headings: Array) -> tuple[Tokens, Array]:
        room, self.headings = 2 * events.count + len(headings) + 1, headings
        self.heads, self.tails = ByteList(), ByteList()
        self.kinds, self.verdicts, self.has_length = np.empty((3, room), np.uint8)
        self.lengths, (self.head_bounds, self.tail_bounds) = np.empty(room), np.zeros((2, room), np.int64)
        kernel(sift)(self, events, names, tips)
        count, self.base, self.count = self.count, self.base + self.count, 0
        texts = (
            pa.Array.from_buffers(
                pa.large_binary(),
                count,
                [None, pa.py_buffer(bounds[: count + 1]), pa.py_buffer(text.items[: text.size])],
            )
            for bounds, text in ((self.head_bounds, self.heads), (self.tail_bounds, self.tails))
        )
        return Tokens(self.kinds[:count], self.lengths[:count], self.has_length[:count], *texts), self.verdicts[:count]


@inline
def _end_token(sifter: Sifter, kind: int, verdict: int, length: float, has_length: int) -> None:
    token, sifter.count = sifter.count, sifter.count + 1
    sifter.kinds[token], sifter.verdicts[token] = kind, verdict
    sifter.lengths[token], sifter.has_length[token] = length, has_length
    sifter.head_bounds[token + 1], sifter.tail_bounds[token + 1] = sifter.heads.size, sifter.tails.size


@inline
def _is_rooting(data: Array, at: int) -> bool:
    word = word_at(data, at) & 0xFFFFFFFF | 0x200000
    return word == ROOTED or word == UNROOTED


def _start_tree(sifter: Sifter, data: Array, begin: int, end: int) -> None:
    """Its head is the `[&R]` or `[&U]` among the comments that end its heading."""
    depth = 0
    for at in range(end - 1, begin - 1, -1):
        if not depth and data[at] != COMMENT_END and not is_white(data[at]):
            break
        depth += (data[at] == COMMENT_END) - (data[at] == COMMENT_START)
        if not depth and _is_rooting(data, at):
            append_bytes(sifter.heads, data, at, at + len("[&R]"))
            append(sifter.heads, ord(" "))
            break
    _end_token(sifter, START, BRANCHING, 0.0, 0)


def _add_node(sifter: Sifter, events: Events, names: Spellings, index: int, verdict: int) -> None:
    """Its comments stay on their side of the colon."""
    data, at, end, name = events.window, events.begin[index], events.end[index], events.name_begin[index]
    if events.kind[index] == CLOSE:
        append(sifter.heads, RIGHT)
    is_quoted, has_length = name < events.name_end[index] and is_quote(data[name]), 0
    keeps_quotes = names.quoted[index] != 0 if len(names.quoted) else is_quoted
    append_label(sifter.heads, names.text, names.bounds[index], names.bounds[index + 1], keeps_quotes)
    while at < end:
        if data[at] == COMMENT_START:
            begin, at = at, skip_comment(data, at)
            if begin > name or not _is_rooting(data, begin):
                append_bytes(sifter.tails if has_length else sifter.heads, data, begin, at)
        else:
            has_length |= data[at] == COLON
            at = events.name_end[index] if at == name and is_quoted else at + 1
    _end_token(sifter, events.kind[index], verdict, events.value[index], has_length)
    if data[end] != COMMA and data[end] != RIGHT:
        append(sifter.heads, SEMICOLON)
        append(sifter.heads, ord("\n"))
        _end_token(sifter, END, UNDECIDED, 0.0, 0)


@inline
def _close(sifter: Sifter) -> int:
    """Return the verdict. An open of this block that leads to no marked leaf is taken back."""
    marked, opened = sifter.marked, sifter.opened
    if not opened.size:
        append(sifter.befores, marked.items[0])
        marked.items[0] = BARE
        return UNDECIDED
    marked.size, opened.size = marked.size - 1, opened.size - 1
    verdict, token = marked.items[marked.size], opened.items[opened.size] - sifter.base
    if token < 0:
        append(sifter.late, opened.items[opened.size] << 2 | verdict)
    elif verdict or sifter.keeps_all:
        sifter.verdicts[token] = verdict
    else:
        sifter.count, sifter.heads.size = token, sifter.head_bounds[token]
    return verdict


def sift(sifter: Sifter, events: Events, names: Spellings, tips: Matches) -> int:
    marked, headings, heading = sifter.marked, sifter.headings, 0
    for index in range(events.count + 1):
        while heading < len(headings) and headings[heading] == index:
            _start_tree(sifter, events.window, headings[heading + 1], headings[heading + 2])
            heading += 3
        if index == events.count:
            break
        if events.kind[index] == OPEN:
            append(sifter.opened, sifter.base + sifter.count)
            append(marked, BARE)
            append(sifter.heads, LEFT)
            _end_token(sifter, OPEN, BARE, 0.0, 0)
            continue
        verdict = BRANCHING * (tips.rows[index] != NO_ROW) if events.kind[index] == LEAF else _close(sifter)
        if verdict or sifter.keeps_all:
            _add_node(sifter, events, names, index, verdict)
            if BARE < verdict < UNDECIDED:
                marked.items[marked.size - 1] = min(marked.items[marked.size - 1] + 1, BRANCHING)
    return 0
