"""Walk a block of JSON events. A value's text is kept as JSON, without white space."""

import math

import numpy as np

from bsp.formats.events import CLOSE, LEAF, OPEN, SECTION_END, TEXT_SECTION, Events
from bsp.formats.json.escapes import GROWTH, QUOTE, append_mended, decode, find_escape, first_fault, flaw_at
from bsp.formats.json.scalars import skip_digits
from bsp.native.primitives import LANES, bits_of_float, inline, trailing_zeros
from bsp.native.structs import Array, Bytes, Struct
from bsp.query.upward.reading.text_tests import Strings, begin_string, end_string, feed, order_of
from bsp.query.upward.reading.walker import (
    Walker,
    close_innermost,
    feed_character,
    note_fault,
    place_of,
    skip_node,
    steps_below,
)
from bsp.query.upward.stacks.conditions import outcome
from bsp.query.upward.stacks.nodes import open_node, possible_steps
from bsp.query.upward.stacks.program import IS_JSON, Checks
from bsp.query.upward.stacks.state import CHECKS, ELEMENT, ITEM, NAME, NEEDS, NUMBER, REMAINDER, STRING, State
from bsp.text.integers import EXACT_LIMIT, FRACTIONAL, remainder_of
from bsp.text.kinds import FRACTION, kind_by_start
from bsp.text.lists import ByteList
from bsp.text.name_table import Names, look_up
from bsp.text.numbers import MINUS, SCRATCH, read_json_number
from homs.query.form import Kind
from homs.query.upward.tables import (
    EQUAL,
    GREATER,
    LESS,
    NEEDS_MARKUP,
    NEEDS_NAME,
    NEEDS_NUMBER,
    NEEDS_ROW,
    NEEDS_STRING,
    Tables,
)

COMMA, COLON = b",:"


class JsonSetting(Struct):
    keys: Names  # each to the steps that name it
    any_member: int
    any_item: int
    string_checks: int

    def __init__(self, tables: Tables, format: object) -> None:
        keys = {test.name for tests in tables.tests for test in tests if test.name is not None}
        super().__init__(any_member=tables.steps_of(Kind.ELEMENT), any_item=tables.steps_of(Kind.ITEM))
        self.keys = Names({key.encode(): tables.steps_of(Kind.ELEMENT, key) for key in keys})
        self.string_checks = sum((check.operation == "compare") << index for index, check in enumerate(tables.checks))

    def equip(self, walker: "JsonWalker", reader: object) -> None:
        walker.setting = self


class JsonWalker(Walker):
    setting: JsonSetting
    unescaped: Bytes
    mended: ByteList
    digits: Bytes
    needs_comma: int
    comparing: int  # the checks of the current string

    def __init__(self, state: State, chunk: int, is_first: bool) -> None:
        super().__init__(state, chunk, is_first)
        self.unescaped, self.digits = np.empty((2, SCRATCH), np.uint8)
        self.mended = ByteList()

    def receive(self, events: Events) -> None:
        super().receive(events)
        self.reserve("unescaped", 0, GROWTH * len(events.window) + LANES)


@inline
def _steps_named(walker: JsonWalker, name: int, name_end: int) -> int:
    setting, data = walker.setting, walker.events.window
    if name == name_end:
        return setting.any_item
    if find_escape(data, name, name_end) < name_end or walker.events.mends_bytes:
        size = decode(walker.events, name + 1, name_end - 1, walker.unescaped, 0)
        return setting.any_member | look_up(setting.keys, walker.unescaped, 0, size)
    return setting.any_member | look_up(setting.keys, data, name + 1, name_end - 1)


def _check_text(walker: JsonWalker, strings: Strings, begin: int, end: int) -> None:
    flaw = first_fault(walker.events, begin, end)
    if flaw < end:
        note_fault(walker, strings, flaw_at(walker.events.window, flaw), flaw)


def _copy_mended(walker: JsonWalker, strings: Strings, begin: int, end: int) -> None:
    walker.mended.size = 0
    append_mended(walker.mended, walker.events.window, begin, end)
    feed(walker.state, strings, walker.mended.items, 0, walker.mended.size)


@inline
def _copy(walker: JsonWalker, strings: Strings, begin: int, end: int) -> None:
    _check_text(walker, strings, begin, end)
    if walker.events.mends_bytes:
        _copy_mended(walker, strings, begin, end)
    else:
        feed(walker.state, strings, walker.events.window, begin, end)


def _copy_key(walker: JsonWalker, name: int, name_end: int) -> None:
    if walker.needs_comma:
        feed_character(walker, walker.markup, COMMA)
    if name < name_end:
        _copy(walker, walker.markup, name, name_end)
        feed_character(walker, walker.markup, COLON)


def _compare_text(walker: JsonWalker, begin: int, end: int) -> None:
    _check_text(walker, walker.leaves, begin, end)
    size = decode(walker.events, begin, end, walker.unescaped, 0)
    feed(walker.state, walker.leaves, walker.unescaped, 0, size)


def _break_tie(checks: Checks, check: int, data: Array, begin: int, end: int) -> int:
    """Integers past 2**53 may round to one float64 and yet differ, as identifiers do."""
    literal, literal_end = checks.literal_bounds[check], checks.literal_bounds[check + 1]
    if skip_digits(data, begin + 1) < end or skip_digits(checks.literals, literal + 1) < literal_end:
        return EQUAL
    order = outcome(end - begin, literal_end - literal)
    if order == EQUAL:
        order = order_of(checks, check, data, begin, end - begin)
    return order if data[begin] != MINUS or order == EQUAL else order ^ (LESS | GREATER)


@inline
def _read_scalar(walker: JsonWalker, wanted: int, begin: int, end: int) -> None:
    """Read a number, `true`, `false` or `null`."""
    state, data = walker.state, walker.events.window
    checks, is_number = state.checks, kind_by_start(data[begin]) == FRACTION
    number = read_json_number(data, begin, walker.digits) if is_number else math.nan
    state.labels[state.label + NUMBER] = bits_of_float(number)
    state.labels[state.label + REMAINDER] = remainder_of(data, begin, end, number)
    while wanted:
        check = trailing_zeros(wanted)
        wanted &= wanted - 1
        if checks.operation[check] == IS_JSON:
            order = outcome(number, checks.number[check])
            if not is_number:
                order = order_of(checks, check, data, begin, end - begin) & EQUAL
            elif order == EQUAL and abs(number) >= EXACT_LIMIT:
                order = _break_tie(checks, check, data, begin, end)
            state.labels[state.label + CHECKS] |= (checks.outcomes[check] & order != 0) << check


@inline
def _keep_key(walker: JsonWalker, name: int, name_end: int) -> None:
    state = walker.state
    begin_string(state, walker.leaves, state.label, NEEDS_STRING, NAME)
    _copy(walker, walker.leaves, name, name_end)
    end_string(state, walker.leaves, state.label, NEEDS_STRING, NAME)


def _begin_reading(walker: JsonWalker, index: int, needs: int) -> None:
    state, events, label = walker.state, walker.events, walker.state.label
    begin, is_kept = events.begin[index], needs & (NEEDS_STRING | NEEDS_MARKUP) != 0
    state.labels[label + NEEDS] = needs & NEEDS_ROW | NEEDS_MARKUP * is_kept
    state.labels[label + NUMBER] = bits_of_float(math.nan)
    state.labels[label + REMAINDER] = FRACTIONAL
    if needs & NEEDS_NAME:
        _keep_key(walker, events.name_begin[index], events.name_end[index])
    if is_kept:
        begin_string(state, walker.markup, label, NEEDS_STRING, STRING)
    if events.window[begin] == QUOTE:
        walker.comparing = needs & walker.setting.string_checks
        if walker.comparing:
            begin_string(state, walker.leaves, label, walker.comparing, STRING)
    elif events.kind[index] == LEAF and needs & (state.checks.of_text | NEEDS_NUMBER):
        _read_scalar(walker, needs & state.checks.of_text, begin, events.end[index])


@inline
def _open_value(walker: JsonWalker, index: int, named: int) -> None:
    state, name = walker.state, walker.events.name_begin[index]
    kind = ELEMENT if name < walker.events.name_end[index] else ITEM
    needs = open_node(state, possible_steps(state), named, kind, place_of(walker, name))
    if needs & ~NEEDS_ROW:
        _begin_reading(walker, index, needs)


def _read_text(walker: JsonWalker, kind: int, begin: int, end: int) -> None:
    if walker.markup.readers:
        _copy(walker, walker.markup, begin, end)
        walker.needs_comma = kind != OPEN
    if walker.comparing:
        is_first, is_last = kind == LEAF or kind == TEXT_SECTION, kind == LEAF or kind == SECTION_END
        _compare_text(walker, begin + is_first, end - is_last)
        if is_last:
            end_string(walker.state, walker.leaves, walker.state.label, walker.comparing, STRING)
            walker.comparing = 0


def walk_json(walker: JsonWalker) -> int:
    """Return 1 when, past the chunk's end, there is nothing left to read."""
    state, events = walker.state, walker.events
    index = -1
    while index + 1 < events.count:
        index += 1
        kind = events.kind[index]
        if kind == LEAF or kind == OPEN or kind == TEXT_SECTION:
            if walker.markup.readers:
                _copy_key(walker, events.name_begin[index], events.name_end[index])
            if walker.is_past_end:
                walker.skipped += 1
            else:
                possible = possible_steps(state)
                named = _steps_named(walker, events.name_begin[index], events.name_end[index]) if possible else 0
                if not (possible & named or walker.markup.readers) and (kind == LEAF or not steps_below(state)):
                    index = skip_node(walker, index, 1 << OPEN | 1 << TEXT_SECTION, 1 << CLOSE | 1 << SECTION_END)
                    continue
                _open_value(walker, index, named)
        if walker.markup.readers | walker.comparing:
            _read_text(walker, kind, events.begin[index], events.end[index])
        if (kind == LEAF or kind == CLOSE or kind == SECTION_END) and close_innermost(walker):
            return 1
    return 0


WALKER, SETTING, KERNELS = JsonWalker, JsonSetting, (walk_json,)
