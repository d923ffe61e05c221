"""The nodes that a query keeps of its latest records, and the stack that tells which those are."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_

import numpy as np

from bsp.native.cache import kernel
from bsp.native.primitives import call_python, inline
from bsp.native.structs import Array, Int32s, Ints, Struct
from bsp.queries.engine.tally import GHOST, NO_TALLY, Tally
from bsp.queries.language.automaton import DEAD, Automaton
from bsp.queries.language.plan import KEPT, MARKUP, NAME, URI, WANTED
from bsp.text.lists import ByteList, IntList, make_room

# A node is the index of its first word, so nodes sort in document order. Its descendants end before PAST.
# PARENT is its nearest kept ancestor. PLACE is its offset, and ABOVE that of its true parent.
# The words from ABOVE on exist only if the query reads them.
STATE, PARENT, PAST, PLACE, BEGIN, END, NARROW = range(7)
ABOVE, NAME_BEGIN, NAME_END, MARKUP_BEGIN, MARKUP_END, HEAD_BEGIN, HEAD_END, WIDE = range(NARROW, 14)
URI_BEGIN, URI_END, WIDEST = range(WIDE, 16)
NO_NODE = -1
# A text's offsets say in their upper bits which buffer holds it.
BUFFER_SHIFT = 40
IN_LEAVES, IN_MARKUP = 1 << BUFFER_SHIFT, 2 << BUFFER_SHIFT

# A move is a state, above the plan's needs and these flags.
HAS_ATTRIBUTES, HAS_TEXTS, HAS_ASIDES = URI << 1, URI << 2, URI << 3  # whether any such child is kept
IS_SHALLOW = URI << 4  # whether nothing within it is wanted but its attributes, so that it can close at once
STATE_SHIFT = 11
FIRST_BYTE_SHIFT = 32  # above its move, a node's STATE has the first byte of a JSON value, or this
OF_ATTRIBUTE = ord("@")
TROUBLE = -1  # in place of a fault's cause: see `Table.trouble`


class Guide(Struct):
    """An automaton, as a table."""

    moves: Int32s
    row_shift: int
    marked: int  # what is added to the symbol of a node that has been located

    def __init__(self, automaton: Automaton, flags: Mapping[int, range], text_needs: int) -> None:
        """`flags` has the symbols that each flag stands for."""
        width = len(automaton.symbols)
        super().__init__(row_shift=(width - 1).bit_length(), marked=width // 2 * automaton.plan.reads_located)
        self.automaton, self.states_at, self.by_state = automaton, automaton.states_at, list[int]()
        shallow = automaton.plan.shallow_sites()
        for state, (needs, moves) in enumerate(zip(automaton.needs, automaton.moves, strict=True)):
            kept = [symbol for symbol, child in moves.items() if automaton.needs[child] & KEPT]
            has = sum(flag for flag, symbols in flags.items() if any(symbol in symbols for symbol in kept))
            is_shallow = needs & KEPT and not needs & text_needs and shallow.issuperset(automaton.kept_sites(state))
            self.by_state.append(state << STATE_SHIFT | has | needs | IS_SHALLOW * bool(is_shallow))
        plan, needs = automaton.plan, reduce(or_, automaton.needs)
        self.width = WIDEST if needs & URI else WIDE if plan.needs_parents or needs & (NAME | MARKUP) else NARROW
        self.has_lost_parent = np.array([plan.floor and state.depth <= plan.floor for state in automaton.states], bool)
        self.moves = np.zeros(len(automaton.moves) << self.row_shift, np.int32)
        for state, moves in enumerate(automaton.moves):
            self.moves[[(state << self.row_shift) + symbol for symbol in moves]] = [
                self.by_state[each] for each in moves.values()
            ]
        self.move_at_document = self.by_state[automaton.document] & ~IS_SHALLOW

    def descend(self, parent: int, symbols: Array, owned: int) -> Array:
        """Return the moves of a chain of open nodes. One with any of the needs `owned` is read by an earlier chunk."""
        moves = np.append(parent, symbols).astype(np.int32)
        kernel(descend)(self, Chain(moves=moves), owned)
        return moves


class Chain(Struct):
    moves: Int32s  # at first, all but the first are symbols


def descend(guide: Guide, chain: Chain, owned: int) -> int:
    move = chain.moves[0]
    for level in range(len(chain.moves)):
        move = guide.moves[(move >> STATE_SHIFT << guide.row_shift) + chain.moves[level]] if level else move
        move &= ~KEPT if move & IS_SHALLOW else -1
        move = chain.moves[level] = DEAD if move & owned else move
    return 0


def state_of(first_words: Array) -> Array:
    return (first_words & (1 << FIRST_BYTE_SHIFT) - 1) >> STATE_SHIFT


class Table(Struct):
    guide: Guide
    stack: Ints  # the move of each open node, from level 1
    places: Ints  # and its offset, if we saw it open
    level: int
    parent_level: int  # of the latest node
    nodes: IntList
    width: int
    innermost: int  # the innermost kept node that is open
    text: ByteList  # of nodes that may nest, which share it
    leaves: ByteList  # of attributes and names
    markup: ByteList
    notes_spaces: int
    spaces: IntList  # that JSON's text leaves out: where each ends in the input, and its length
    whole: int  # the words of the records that have closed
    full_at: int  # bytes, at which the next record to close calls `when_full`
    crowded_at: int  # and those at which any node does
    most: int  # bytes of one kind of text
    when_full: int
    is_past_end: int  # whether we only finish the record that the chunk's end cut
    outside: int  # the innermost node around that record
    located: Ints  # the offsets of the nodes that an earlier pass has selected, and then a far one
    next_located: int
    error: int  # the first fault in the text that was read
    error_at: int  # in the input
    sound: int  # the words of the records before it

    def __init__(self, guide: Guide, ancestors: Array, when_full: Callable[[], None]) -> None:
        super().__init__(guide=guide, stack=np.append(DEAD, ancestors).astype(np.int64), level=len(ancestors))
        self.innermost = self.outside = NO_NODE
        self.tally = NO_TALLY  # of the first nodes, once the table has been condensed
        self.nodes, self.text, self.leaves, self.markup = IntList(), ByteList(), ByteList(), ByteList()
        self.places, self.spaces = np.full(len(self.stack), -1), IntList()
        self.width = guide.width
        # What stopped it, other than faulty text. Under guessed ancestors, that may mean nothing.
        self.trouble: Exception = OverflowError()
        self.when_full, self._when_full = id(when_full), when_full

    @property
    def words(self) -> Array:
        return self.nodes.items[: self.nodes.size]

    @property
    def size(self) -> int:
        return 8 * self.nodes.size + self.text.size + self.leaves.size + self.markup.size

    def make_room_for_levels(self, more: int) -> None:
        self.reserve("stack", self.level + 1, more)
        self.reserve("places", self.level + 1, more)

    def fill(self, rows: Array, text: Array, tally: Tally, innermost: int) -> None:
        """Replace all that it holds. It takes the rows for its own."""
        spaces = self.spaces.size
        self.clear()
        self.spaces.size = spaces
        self.nodes.items, self.nodes.size = rows.ravel(), rows.size
        self.leaves.assign(text)
        self.tally, self.innermost = tally, innermost

    def add_ghosts(self) -> None:
        """Give a node to each kept ancestor."""
        moves = self.stack[self.stack & KEPT != 0]
        rows, nodes = np.zeros((len(moves), self.width), np.int64), np.arange(len(moves)) * self.width
        rows[:, STATE], rows[:, PARENT] = moves | WANTED, np.maximum(nodes - self.width, NO_NODE)
        tally = NO_TALLY._replace(
            standings=np.full(len(moves), GHOST, np.uint8), needs=0 * nodes - 1, weights=0 * nodes + 1
        )
        self.fill(rows, self.leaves.items[:0], tally, nodes[-1] if len(nodes) else NO_NODE)

    def clear(self) -> None:
        self.whole = self.sound = self.nodes.size = self.text.size = self.leaves.size = self.markup.size = 0
        self.tally, self.spaces.size = NO_TALLY, 0


@inline
def move_to(table: Table, parent: int, symbol: int) -> int:
    return table.guide.moves[(parent >> STATE_SHIFT << table.guide.row_shift) + symbol]


@inline
def mark_at(table: Table, place: int) -> int:
    """Return what to add to the symbol of the node at an offset."""
    if not table.guide.marked:
        return 0
    while table.located[table.next_located] < place:
        table.next_located += 1
    return table.guide.marked * (table.located[table.next_located] == place)


@inline
def add_node(table: Table, move: int, place: int, parent_level: int) -> int:
    """Keep a node that has no descendants yet."""
    nodes, node = table.nodes, table.nodes.size
    make_room(nodes, WIDEST)
    words, nodes.size = nodes.items, node + table.width
    words[node + STATE], words[node + PARENT], words[node + PAST] = move, table.innermost, nodes.size
    words[node + PLACE], words[node + BEGIN], words[node + END] = place, 0, 0
    words[node + ABOVE], table.parent_level = table.places[parent_level], parent_level
    return node


@inline
def end_node(table: Table) -> None:
    is_record = table.innermost == NO_NODE
    table.whole = table.nodes.size if is_record else table.whole
    size = 8 * table.nodes.size + table.text.size + table.leaves.size + table.markup.size
    if size >= (table.full_at if is_record else table.crowded_at):
        call_python(table.when_full)


@inline
def close_node(table: Table) -> None:
    words, node = table.nodes.items, table.innermost
    words[node + PAST], table.innermost = table.nodes.size, words[node + PARENT]
    if not words[node + STATE] & WANTED and node + table.width == table.nodes.size:
        table.nodes.size = node
    end_node(table)


@inline
def close_if_shallow(table: Table, level: int) -> None:
    if table.stack[level] & IS_SHALLOW:
        table.stack[level] &= ~KEPT
        close_node(table)


@inline
def set_span(table: Table, node: int, word: int, begin: int, end: int) -> None:
    table.nodes.items[node + word], table.nodes.items[node + word + 1] = begin, end


def note_fault(table: Table, error: int, at: int) -> None:
    if not table.error:
        table.error, table.error_at, table.sound = error, at, table.whole
