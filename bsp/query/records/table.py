"""The nodes that a query keeps of its latest records, and the stack that tells which those are."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from bsp.errors import Error
from bsp.native.primitives import call_python, inline
from bsp.native.structs import Array, Int32s, Ints, Struct
from bsp.text.lists import ByteList, IntList, make_room
from homs.query.automaton import DEAD, Automaton
from homs.query.plan import KEPT, MARKUP, NAME, URI, WANTED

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
STATE_SHIFT = 10
FIRST_BYTE_SHIFT = 32  # above its move, a node's STATE has the first byte of a JSON value, or this
OF_ATTRIBUTE = ord("@")
TROUBLE = -1  # in place of a fault's cause: see `Table.trouble`


class Guide(Struct):
    """An automaton, as a table."""

    moves: Int32s
    row_shift: int

    def __init__(self, automaton: Automaton, width: int, flags: Mapping[int, range]) -> None:
        """`flags` has the symbols that each flag stands for."""
        super().__init__(row_shift=(width - 1).bit_length())
        self.automaton, self.states_at, self.by_state = automaton, automaton.states_at, list[int]()
        for state, (needs, moves) in enumerate(zip(automaton.needs, automaton.moves, strict=True)):
            kept = [symbol for symbol, child in moves.items() if automaton.needs[child] & KEPT]
            has = sum(flag for flag, symbols in flags.items() if any(symbol in symbols for symbol in kept))
            self.by_state.append(state << STATE_SHIFT | has | needs)
        plan, needs = automaton.plan, reduce(or_, automaton.needs)
        self.width = WIDEST if needs & URI else WIDE if plan.needs_parents or needs & (NAME | MARKUP) else NARROW
        self.has_lost_parent = np.array([plan.floor and state.depth <= plan.floor for state in automaton.states], bool)
        self.moves = np.zeros(len(automaton.moves) << self.row_shift, np.int32)
        for state, moves in enumerate(automaton.moves):
            self.moves[[(state << self.row_shift) + symbol for symbol in moves]] = [
                self.by_state[each] for each in moves.values()
            ]
        self.move_at_document = self.by_state[automaton.document]

    def descend(self, symbols: Sequence[int]) -> list[int]:
        """Return the moves from the document down. A record that is open already is an earlier chunk's."""
        states = [self.automaton.document]
        for symbol in symbols:
            states.append(self.automaton.moves[states[-1]].get(symbol, DEAD))
        moves = [self.by_state[state] for state in states]
        ours = next((level for level, move in enumerate(moves) if move & KEPT), len(moves))
        return moves[:ours] + [DEAD] * (len(moves) - ours)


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
    full_at: int  # bytes, at which the next record to close calls `hand_on`
    usually_full_at: int
    most: int  # bytes of one kind of text
    when_full: int
    is_past_end: int  # whether we only finish the record that the chunk's end cut
    error: int  # the first fault in the text that was read
    error_at: int  # in the input
    sound: int  # the words of the records before it

    def __init__(self, guide: Guide, ancestors: Sequence[int], take: Callable[["Table"], None]) -> None:
        super().__init__(guide=guide, stack=np.array([DEAD, *ancestors]), level=len(ancestors), innermost=NO_NODE)
        self.nodes, self.text, self.leaves, self.markup = IntList(), ByteList(), ByteList(), ByteList()
        self.places, self.spaces = np.full(len(self.stack), -1), IntList()
        self.width = guide.width
        # What stopped it, other than faulty text. Under guessed ancestors, that may mean nothing.
        self.trouble: Exception = OverflowError()
        self.when_full, self.take = self.callback(Table.hand_on), take

    @property
    def words(self) -> Array:
        return self.nodes.items[: self.nodes.size]

    @property
    def size(self) -> int:
        return 8 * self.nodes.size + self.text.size + self.leaves.size + self.markup.size

    def make_room_for_levels(self, more: int) -> None:
        self.reserve("stack", self.level + 1, more)
        self.reserve("places", self.level + 1, more)

    def hand_on(self) -> None:
        """Give away the whole records, and forget all."""
        self.nodes.size, self.sound = self.sound if self.error else self.whole, 0
        try:
            if self.nodes.size:
                self.take(self)
        except (OverflowError, Error) as trouble:
            self.error, self.trouble = TROUBLE, trouble
        finally:
            self._clear()

    def hand_on_soon(self) -> None:
        self.full_at = 0

    def _clear(self) -> None:
        self.full_at = self.usually_full_at
        self.whole = self.nodes.size = self.text.size = self.leaves.size = self.markup.size = self.spaces.size = 0

    def open_record(self) -> int:
        """Return the offset of the record that is open."""
        node = self.innermost
        while self.nodes.items[node + PARENT] != NO_NODE:
            node = self.nodes.items[node + PARENT]
        return int(self.nodes.items[node + PLACE])

    def give_up(self) -> None:
        """Keep nothing more."""
        self.stack[:], self.innermost = DEAD, NO_NODE
        self._clear()


@inline
def move_to(table: Table, parent: int, symbol: int) -> int:
    return table.guide.moves[(parent >> STATE_SHIFT << table.guide.row_shift) + symbol]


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
    if table.innermost == NO_NODE:
        table.whole = table.nodes.size
        if 8 * table.whole + table.text.size + table.leaves.size + table.markup.size >= table.full_at:
            call_python(table.when_full)


@inline
def close_node(table: Table) -> None:
    words, node = table.nodes.items, table.innermost
    words[node + PAST], table.innermost = table.nodes.size, words[node + PARENT]
    if not words[node + STATE] & WANTED and node + table.width == table.nodes.size:
        table.nodes.size = node
    end_node(table)


@inline
def set_span(table: Table, node: int, word: int, begin: int, end: int) -> None:
    table.nodes.items[node + word], table.nodes.items[node + word + 1] = begin, end


def note_fault(table: Table, error: int, at: int) -> None:
    if not table.error:
        table.error, table.error_at, table.sound = error, at, table.whole
