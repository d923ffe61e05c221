"""Fill a table's columns from pages of tape. Each path and form has a chain of moves, and most chains have one."""

import numpy as np

from bsp.native.primitives import bits_of_float, inline, seldom
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.shred.columns import SIZE, TEXT_SIZE, Columns, enter, enter_text, extend, slot_of, spread
from bsp.shred.nodes import CONTENT, FORM_BITS, PATH_BITS, SPACE, WORDS, length_at
from bsp.shred.paths import DEPTH, NAME, NAME_END, ROW
from bsp.shred.spelling import Speller, close_to, spell_json, spell_xml
from bsp.shred.values import days_at, float_at, integer_at, microseconds_at
from bsp.text.lists import append_bytes
from bsp.text.numbers import SCRATCH

# A move adds STEP to the count of a LEVEL, which is the rows or the items of one list. The last of those is its slot.
# OTHER is the level of a list's items, or the start of a label.
ACT, TARGET, LEVEL, STEP, NEXT, OTHER, OTHER_END, MOVE = *range(7), 8
# What a move does to its target. From INTEGER to TIME it reads the node's text, unless that is empty.
# GATHER begins a list for a node that may repeat, and MORE_TEXT adds to a string that NEW_TEXT has begun.
STRING, INTEGER, FLOAT, TRUTH, DATE, TIME, STRUCT, LIST, GATHER, NEW_TEXT, MORE_TEXT = range(11)
NOTHING, START_ROW, LABEL, OWN_NAME, COUNT_DOCUMENT, DOCUMENT, PLACE, SPELL = range(11, 19)
FILLING, SEEKING, SPELLING = range(3)
ROWS = 0  # the first level


class Filler(Struct):
    is_xml: int
    chains: Int32s  # by the graft's path, plus the form
    moves: Ints
    labels: Bytes
    columns: Columns
    levels: Ints
    most_rows: int
    mode: int
    documents: int
    # The roll's:
    paths: Ints
    own_chains: Int32s  # by its own path, plus the form
    rows: Ints
    names: Bytes
    depth: int
    first_place: int  # tells the inputs apart
    # The page's:
    nodes: Int32s
    text: Bytes
    places: Ints
    index: int
    at: int
    # The subtree that is being spelled:
    speller: Speller
    top: int  # its depth
    spelled: int  # its column
    digits: Bytes

    def __init__(self, **fields: object) -> None:
        super().__init__(speller=Speller(), digits=np.empty(SCRATCH, np.uint8), mode=SEEKING, **fields)


def _spell(filler: Filler, row: int, form: int, at: int, end: int) -> None:
    if filler.is_xml:
        spell_xml(filler.speller, filler.rows, filler.names, row, form, filler.text, at, end)
    else:
        spell_json(filler.speller, filler.rows, filler.names, row, form, filler.text, at, end)


def end_spelling(filler: Filler) -> int:
    if filler.mode == SPELLING:
        speller, filler.mode = filler.speller, FILLING
        close_to(speller, 0, filler.is_xml != 0)
        extend(filler.columns, filler.spelled, speller.text.items, 0, speller.text.size)
    return 0


def _begin_spelling(filler: Filler, move: int, node: int, at: int, end: int) -> None:
    """An element's label has the namespaces that it inherits."""
    row, filler.speller.text.size, filler.speller.is_first = node & PATH_BITS, 0, 0
    filler.mode, filler.top, filler.spelled = (
        SPELLING,
        filler.depth + filler.rows[row + DEPTH],
        filler.moves[move + TARGET],
    )
    _spell(filler, row, node & FORM_BITS, at, end)
    append_bytes(filler.speller.text, filler.labels, filler.moves[move + OTHER], filler.moves[move + OTHER_END])


@seldom
def _unusual_chain(filler: Filler, node: int, at: int, end: int) -> int:
    """Return a node's first move, before the first row or in a subtree that is being spelled."""
    row, form = node & PATH_BITS, node & FORM_BITS
    path, move = filler.paths[row // ROW], filler.own_chains[row + form]
    if filler.mode == SEEKING:
        filler.mode = FILLING if filler.moves[move + ACT] == START_ROW else SEEKING
        return move if filler.mode == FILLING or filler.moves[move + ACT] == COUNT_DOCUMENT else 0
    is_text = CONTENT <= form <= SPACE
    level = filler.depth + filler.rows[row + DEPTH] + is_text - filler.top
    if level <= 0:
        end_spelling(filler)
        return move
    close_to(filler.speller, level, filler.is_xml != 0)
    _spell(filler, row, form, at, end)
    return filler.chains[max(path, ~path) + WORDS] if is_text else 0  # for the strings of mixed content above


@seldom
def _read_moment(text: Array, act: int, at: int) -> int:
    return days_at(text, at) if act == DATE else microseconds_at(text, at)


@inline
def _read(filler: Filler, act: int, at: int, end: int) -> int:
    text = filler.text
    if act == INTEGER:
        return integer_at(text, at, end)
    if act == FLOAT:
        return bits_of_float(float_at(text, at, end, filler.digits))
    return int(text[at] == ord("t") or text[at] == ord("1")) if act == TRUTH else _read_moment(text, act, at)


@seldom
def _make_rare_move(filler: Filler, move: int, slot: int, index: int, at: int, end: int) -> None:
    moves, columns = filler.moves, filler.columns
    act, column = moves[move + ACT], moves[move + TARGET]
    if act == LABEL:
        enter_text(
            columns, column, slot, filler.labels, moves[move + OTHER], moves[move + OTHER_END] - moves[move + OTHER]
        )
    elif act == OWN_NAME:
        row, rows = filler.nodes[index] & PATH_BITS, filler.rows
        enter_text(columns, column, slot, filler.names, rows[row + NAME], rows[row + NAME_END] - rows[row + NAME])
    elif act == COUNT_DOCUMENT:
        filler.documents += 1
    elif act == DOCUMENT:
        enter(columns, column, slot, filler.documents - 1)
    elif act == PLACE:
        enter(columns, column, slot, filler.first_place + filler.places[index])
    else:
        enter(columns, column, slot, columns.table[column + TEXT_SIZE])
        _begin_spelling(filler, move, filler.nodes[index], at, end)


@inline
def _make_move(filler: Filler, move: int, index: int, at: int, length: int) -> None:
    text, moves, levels, columns = filler.text, filler.moves, filler.levels, filler.columns
    act, column, level = moves[move + ACT], moves[move + TARGET], moves[move + LEVEL]
    slot = levels[level] + moves[move + STEP] - 1
    levels[level] = slot + 1
    if act == STRING:
        enter_text(columns, column, slot, text, at, length - 1)
    elif act <= TIME:
        if length > 1:
            enter(columns, column, slot, _read(filler, act, at, at + length - 1))
    elif act <= LIST:
        enter(columns, column, slot, levels[moves[move + OTHER]])
    elif act == GATHER:
        size = columns.table[column + SIZE]
        if not size or slot_of(columns, column, size - 1) < slot:
            enter(columns, column, slot, levels[moves[move + OTHER]])
    elif act == NEW_TEXT:
        enter(columns, column, slot, columns.table[column + TEXT_SIZE])
    elif act == MORE_TEXT:
        extend(columns, column, text, at, length - 1)
    elif act > START_ROW:
        _make_rare_move(filler, move, slot, index, at, at + length - 1)


@seldom
def _make_moves(filler: Filler, move: int, index: int, at: int, length: int) -> None:
    while move:
        _make_move(filler, move, index, at, length)
        move = filler.moves[move + NEXT]


def fill(filler: Filler) -> int:
    """Go on through the page. Return 1 at the start of a row that is one too many."""
    nodes, moves = filler.nodes, filler.moves
    index, at = filler.index, filler.at
    while index < len(nodes):
        node = nodes[index]
        length, following = length_at(nodes, index)
        if filler.mode == FILLING:
            move = filler.own_chains[node & (PATH_BITS | FORM_BITS)]
        else:
            move = _unusual_chain(filler, node, at, at + length - 1)
        if move:
            if moves[move + ACT] == START_ROW and filler.levels[ROWS] >= filler.most_rows:
                filler.index, filler.at = index, at
                return 1
            _make_move(filler, move, index, at, length)
            if moves[move + NEXT]:
                _make_moves(filler, moves[move + NEXT], index, at, length)
        index, at = following, at + length
    return 0


KERNELS = Together(fill, end_spelling, spread)
