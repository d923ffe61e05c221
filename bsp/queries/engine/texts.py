"""Test, convert and copy the strings of many nodes at once."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bsp.formats.json.escapes import QUOTE, unescape
from bsp.formats.json.scalars import find_string_end, skip_digits
from bsp.native.primitives import LANES, inline, matches, seldom, trailing_zeros
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.native.together import Together
from bsp.queries.engine.table import BUFFER_SHIFT, NO_NODE
from bsp.queries.json.types import Spans
from bsp.shred.values import SAFE_DIGITS, float_at, integer_at, non_digits
from bsp.text.integers import FRACTIONAL, add, extreme, remainder_of
from bsp.text.numbers import LOWER_E, MINUS, PLUS, POINT, SCRATCH, read_non_finite, read_number_before
from bsp.text.vectors import copy_bytes, is_white, same_bytes

SUM, LEAST, GREATEST = range(3)
# What `transform` does to each string.
COLLAPSE, LOCAL_NAME, UNQUOTE = range(3)
# What `measure` finds for each.
LENGTH, MEMBERS, SKIP = range(3)
# What `compare` finds for each pair. An order is -1, 0 or 1, and a string that is not found is at -1.
ORDER, ORDER_OF_INTEGERS, FIND, STARTS, ENDS = range(5)
SPACE, COLON, COMMA = b" :,"
WHITE = list(b" \t\r\n")


class Texts(Struct):
    """String i is `data[begins[i]:ends[i]]`. The other fields serve one operation each."""

    data: Bytes
    begins: Ints
    ends: Ints
    words: Ints
    nodes: Ints
    bases: Ints
    literal: Bytes
    results: Ints
    floats: Floats
    digits: Bytes
    target: Bytes
    length: int  # of all the strings
    is_json: int  # where Infinity is a number

    @classmethod
    def of_nodes(cls, data: Array, bases: Array, words: Array, nodes: Array, word: int) -> "Texts":
        """`bases` says where in the data each of the table's buffers lies."""
        texts = cls(data=data, bases=bases, words=words, nodes=nodes)
        texts.begins, texts.ends = np.empty((2, len(nodes)), np.int64)
        KERNELS[find_spans](texts, word)
        return texts

    @classmethod
    def repeating(cls, text: str, count: int) -> "Texts":
        spelled = text.encode(errors="surrogatepass")
        return cls.at(
            np.frombuffer(spelled + bytes(LANES), np.uint8), np.zeros(count, np.int64), np.full(count, len(spelled))
        )

    @classmethod
    def at(cls, data: Array, begins: Array, ends: Array) -> "Texts":
        return cls(data=data, begins=begins, ends=ends, length=int(ends.sum() - begins.sum()))

    @classmethod
    def parted(cls, text: str, separator: str = "\0") -> "Texts":
        """Return the strings that each end in a separator of one byte."""
        data = np.frombuffer(text.encode(errors="surrogateescape") + bytes(LANES), np.uint8)
        ends = np.flatnonzero(data[:-LANES] == ord(separator) & 0xFF)
        return cls.at(data, np.append(0, ends + 1)[:-1], ends)

    @classmethod
    def chained(cls, parts: Sequence["Texts"]) -> "Texts":
        """Return the strings of all the parts, in order."""
        laid = [part.joined() for part in parts]
        sizes = np.concatenate([[0], *(np.diff(bounds) for bounds, _ in laid)]).astype(np.int64)
        data = np.concatenate([*(text[: bounds[-1]] for bounds, text in laid), np.zeros(LANES, np.uint8)])
        return cls.of_bounds(np.cumsum(sizes), data)

    @classmethod
    def of_bounds(cls, bounds: Array, data: Array) -> "Texts":
        return cls.at(data, bounds[:-1], bounds[1:])

    def __len__(self) -> int:
        return len(self.begins)

    def __getitem__(self, rows: Array) -> "Texts":
        return Texts.at(self.data, self.begins[rows], self.ends[rows])

    def __reduce__(self) -> tuple[Callable[..., "Texts"], tuple[Array, Array]]:
        return Texts.of_bounds, self.joined()

    def string(self, row: int) -> str:
        return self.data[self.begins[row] : self.ends[row]].tobytes().decode(errors="replace")

    def mapped(self, function: Callable[[str], str]) -> "Texts":
        """Apply a function of characters to all the strings in one call."""
        bounds, text = self.joined()
        separator = b"\0" if text[: bounds[-1]].all() else b"\xff"
        whole = np.insert(text[: bounds[-1]], bounds[1:], separator[0]).tobytes().decode(errors="surrogateescape")
        return Texts.parted(function(whole), separator.decode(errors="surrogateescape"))

    @property
    def spans(self) -> Spans:
        return Spans(self.data, self.begins, self.ends)

    def _with_results(self) -> Array:
        self.results = np.empty(len(self.begins), np.int64)
        return self.results

    def numbers(self) -> tuple[Array, Array]:
        """Return floats, NaN for what is no number, and what each lacks of an integer."""
        self.floats, self.digits, remainders = (
            np.empty(len(self.begins)),
            np.empty(SCRATCH, np.uint8),
            self._with_results(),
        )
        KERNELS[read_numbers](self)
        return self.floats, remainders

    def _overlapping(self) -> tuple[int, Array] | None:
        """The strings of nested nodes overlap. Then return where they start and their bytes, to be read once."""
        first, last = int(self.begins.min(initial=len(self.data))), int(self.ends.max(initial=0))
        return (first, self.data[first:last]) if self.length > max(last - first, 0) else None

    def _bounds_without(self, first: int, is_dropped: Array) -> tuple[Array, Array]:
        """Return the strings' bounds among the bytes from `first` on that are not dropped."""
        dropped, begins, ends = np.flatnonzero(is_dropped), self.begins - first, self.ends - first
        return begins - np.searchsorted(dropped, begins), ends - np.searchsorted(dropped, ends)

    def lengths(self) -> Array:
        """Count characters."""
        if not (shared := self._overlapping()):
            return self.measured(LENGTH)
        begins, ends = self._bounds_without(shared[0], shared[1] >> 6 == 2)
        return ends - begins

    def collapsed(self) -> "Texts":
        """Trim white space, and make each run of it one space."""
        if not (shared := self._overlapping()):
            return self.transformed(COLLAPSE)
        is_space = np.isin(shared[1], WHITE)
        is_dropped = is_space & np.append(False, is_space[:-1])
        data = np.append(np.where(is_space, np.uint8(SPACE), shared[1])[~is_dropped], np.zeros(LANES, np.uint8))
        begins, ends = self._bounds_without(shared[0], is_dropped)
        begins += (begins < ends) & (data[begins] == SPACE)
        return Texts.at(data, begins, ends - ((begins < ends) & (data[ends - 1] == SPACE)))

    def member_counts(self) -> Array:
        """Count what lies directly in each of some JSON containers. Each skips those of the others within it."""
        begins, firsts, inverse = np.unique(self.begins, return_index=True, return_inverse=True)
        distinct = self[firsts]
        distinct.nodes = np.searchsorted(begins, distinct.ends)
        return distinct.measured(MEMBERS)[inverse]

    def measured(self, what: int, characters: Array | None = None) -> Array:
        """SKIP gives the place after so many characters."""
        self.results = np.empty(len(self), np.int64) if characters is None else characters.astype(np.int64)
        KERNELS[measure](self, what)
        return self.results

    def compared(self, what: int, others: "Texts") -> Array:
        results = self._with_results()
        KERNELS[compare](self, others, what)
        return results

    def transformed(self, how: int) -> "Texts":
        self.target, bounds = np.empty(self.length + LANES, np.uint8), self._with_results()
        KERNELS[transform](self, how)
        return Texts(data=self.target, begins=np.append(0, bounds)[:-1], ends=bounds, length=self.length)

    def joined(self, owners: Array | None = None, count: int = 0, separator: str = "") -> tuple[Array, Array]:
        """Lay the strings end to end, or join those of each of `count` owners. Return the bounds and the bytes."""
        spelled = separator.encode(errors="replace")
        self.nodes, count = (np.arange(len(self.begins)), len(self.begins)) if owners is None else (owners, count)
        self.literal, self.results = np.frombuffer(spelled + bytes(LANES), np.uint8), np.empty(count + 1, np.int64)
        self.target = np.empty(self.length + len(spelled) * len(self.nodes) + LANES, np.uint8)
        KERNELS[join_strings](self, len(spelled))
        return self.results, self.target


def find_spans(texts: Texts, word: int) -> int:
    for index in range(len(texts.nodes)):
        node, begin, length = texts.nodes[index], 0, 0
        if node != NO_NODE:
            begin, length = texts.words[node + word], texts.words[node + word + 1] - texts.words[node + word]
        begin = texts.bases[begin >> BUFFER_SHIFT] + (begin & (1 << BUFFER_SHIFT) - 1)
        texts.begins[index], texts.ends[index], texts.length = begin, begin + length, texts.length + length
    return 0


@seldom
def _any_number(texts: Texts, begin: int, last: int) -> tuple[float, int]:
    data = texts.data
    while begin < last and data[begin] <= SPACE and is_white(data[begin]):
        begin += 1
    while begin < last and data[last - 1] <= SPACE and is_white(data[last - 1]):
        last -= 1
    end, number = read_number_before(data, begin, last, texts.digits)
    if end == begin and texts.is_json:
        end, number = read_non_finite(data, begin)
    if begin < end == last and data[begin] != PLUS:
        return number, remainder_of(data, begin, end, number)
    return math.nan, FRACTIONAL


@inline
def _number(texts: Texts, data: Array, begin: int, end: int) -> tuple[float, int]:
    first = begin + (data[begin] == MINUS)
    others = non_digits(data, first)
    point = first + trailing_zeros(others)
    if 0 < point - first <= SAFE_DIGITS:
        if point == end:
            return float(integer_at(data, first, end)) * (1 - 2 * (first - begin)), 0
        is_decimal = data[point] == POINT and point + 1 < end == first + trailing_zeros(others & others - 1)
        if is_decimal and end - first < 32 and data[end] | 32 != LOWER_E:
            return float_at(data, begin, end, texts.digits), FRACTIONAL
    return _any_number(texts, begin, end)


def read_numbers(texts: Texts) -> int:
    data, begins, ends, floats, remainders = texts.data, texts.begins, texts.ends, texts.floats, texts.results
    for index in range(len(begins)):
        floats[index], remainders[index] = _number(texts, data, begins[index], ends[index])
    return 0


@inline
def _order(one: int, other: int) -> int:
    return (one > other) - (one < other)


@inline
def _order_of_text(data: Array, begin: int, length: int, other: Array, start: int, other_length: int) -> int:
    """Compare by bytes, which in UTF-8 is by code points."""
    for index in range(min(length, other_length)):
        if data[begin + index] != other[start + index]:
            return _order(data[begin + index], other[start + index])
    return _order(length, other_length)


@inline
def _find(data: Array, begin: int, end: int, other: Array, start: int, length: int) -> int:
    if not length:
        return begin
    for block in range(begin, end - length + 1, 32):
        hits = matches(data, block, other[start]) & matches(data, block + length - 1, other[start + length - 1])
        while hits:
            at = block + trailing_zeros(hits)
            if at + length <= end and same_bytes(data, at, other, start, length):
                return at
            hits &= hits - 1
    return -1


@inline
def _order_of_integers(data: Array, begin: int, end: int, other: Array, start: int, stop: int) -> int:
    """Break a tie of floats: integers past 2**53 may round to one and yet differ, as identifiers do."""
    if begin == end or skip_digits(data, begin + 1) < end or skip_digits(other, start + 1) < stop:
        return 0
    order = _order(end - begin, stop - start) or _order_of_text(data, begin, end - begin, other, start, stop - start)
    return -order if data[begin] == MINUS else order


def compare(texts: Texts, others: Texts, what: int) -> int:
    data, other = texts.data, others.data
    # The last search also answers for the strings that lie inside its own, as those of nested nodes do.
    searched_from = searched_to = sought = sought_length = found = -1
    for index in range(len(texts.begins)):
        begin, end, start = texts.begins[index], texts.ends[index], others.begins[index]
        length = others.ends[index] - start
        if what == ORDER:
            result = _order_of_text(data, begin, end - begin, other, start, length)
        elif what == FIND:
            is_inside = searched_from <= begin and end <= searched_to and start == sought and length == sought_length
            if not is_inside or 0 <= found < begin:
                searched_from, searched_to, sought, sought_length = begin, end, start, length
                found = _find(data, begin, end, other, start, length)
            result = found if found + length <= end else -1
        elif what == ORDER_OF_INTEGERS:
            result = _order_of_integers(data, begin, end, other, start, start + length)
        else:
            at = begin if what == STARTS else end - length
            result = int(length <= end - begin and same_bytes(data, at, other, start, length))
        texts.results[index] = result
    return 0


@inline
def _members(texts: Texts, index: int) -> int:
    """The values have no white space, and are in order. `nodes` has the first that starts after each."""
    data, end, inner = texts.data, texts.ends[index], index + 1
    count, depth, at = int(end - texts.begins[index] > 2), 0, texts.begins[index] + 1
    while at < end:
        if inner < len(texts.begins) and at == texts.begins[inner]:
            at, inner = texts.ends[inner], texts.nodes[inner]
            continue
        if data[at] == QUOTE:
            at = find_string_end(data, at + 1)
        depth += (data[at] | 32 == ord("{")) - (data[at] | 32 == ord("}"))
        count += data[at] == COMMA and depth == 0
        at += 1
    return count


def measure(texts: Texts, what: int) -> int:
    data = texts.data
    for index in range(len(texts.begins)):
        begin, end, result = texts.begins[index], texts.ends[index], 0
        if what == LENGTH:
            for at in range(begin, end):
                result += data[at] >> 6 != 2
        elif what == MEMBERS:
            result = _members(texts, index)
        else:
            result, left = begin, texts.results[index]
            while result < end and (left or data[result] >> 6 == 2):
                result, left = result + 1, left - (data[result] >> 6 != 2)
        texts.results[index] = result
    return 0


def transform(texts: Texts, how: int) -> int:
    data, target, size = texts.data, texts.target, 0
    for index in range(len(texts.begins)):
        begin, end, first = texts.begins[index], texts.ends[index], size
        if how == COLLAPSE:
            for at in range(begin, end):
                target[size] = SPACE if is_white(data[at]) else data[at]
                size += target[size] != SPACE or (size > first and target[size - 1] != SPACE)
            size -= size > first and target[size - 1] == SPACE
        elif how == LOCAL_NAME:
            for at in range(begin, end):
                if data[at] == COLON:
                    begin = at + 1
                    break
            copy_bytes(target, size, data, begin, end - begin)
            size += end - begin
        elif begin < end and data[begin] == QUOTE:
            size = unescape(data, begin + 1, end - 1, target, size)
        else:
            copy_bytes(target, size, data, begin, end - begin)
            size += end - begin
        texts.results[index] = size
    return 0


def join_strings(texts: Texts, separator: int) -> int:
    owners, bounds, size, index = texts.nodes, texts.results, 0, 0
    bounds[0] = 0
    for owner in range(len(bounds) - 1):
        while index < len(owners) and owners[index] == owner:
            if separator and index and owners[index - 1] == owner:
                copy_bytes(texts.target, size, texts.literal, 0, separator)
                size += separator
            copy_bytes(texts.target, size, texts.data, texts.begins[index], texts.ends[index] - texts.begins[index])
            size, index = size + texts.ends[index] - texts.begins[index], index + 1
        bounds[owner + 1] = size
    return 0


class Totals(Struct):
    owners: Ints
    numbers: Floats
    remainders: Ints
    totals: Floats
    total_remainders: Ints


def add_up(totals: Totals, how: int) -> int:
    total, lacks = 0.0, 0
    for index in range(len(totals.owners)):
        owner, number, remainder = totals.owners[index], totals.numbers[index], totals.remainders[index]
        if index == 0 or owner != totals.owners[index - 1]:
            total, lacks = number, remainder
        elif how == SUM:
            total, lacks = add(total, lacks, number, remainder)
        else:
            total, lacks = extreme(total, lacks, number, remainder, how == LEAST)
        totals.totals[owner], totals.total_remainders[owner] = total, lacks
    return 0


def totals_of(kind: str, owners: Array, count: int, numbers: Array, remainders: Array) -> tuple[Array, Array]:
    """Return each owner's `sum`, `min` or `max`, with its remainder."""
    totals = Totals(owners=owners, numbers=numbers, remainders=remainders)
    totals.totals, totals.total_remainders = np.full(count, 0.0 if kind == "sum" else np.nan), np.zeros(count, np.int64)
    KERNELS[add_up](totals, ("sum", "min", "max").index(kind))
    return totals.totals, totals.total_remainders


KERNELS = Together(find_spans, read_numbers, compare, measure, transform, join_strings, add_up)
