"""Columns of text within kernels, and the kernel that joins a node's label, comments and length."""

from typing import Any

import numpy as np
import pyarrow as pa

from bsp.formats.newick.nodes import COLON
from bsp.native.cache import kernel
from bsp.native.primitives import LANES, inline
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.outputs.arrays import from_numbers, from_strings
from bsp.outputs.casts import as_mask
from bsp.text.lists import ByteList, append, append_bytes, make_room
from bsp.trees.columns.column import floats_of

# A decimal of 15 digits or fewer is the shortest spelling of its float. Most lengths are such, and need no search.
PLACES, UNIT, LEAST, MOST = 9, 10**9, 1e-5, 1e6
NO_LENGTH, LONG = -2, -1
ZERO, POINT = b"0."


def buffers_of(texts: Any) -> tuple[Array, Array]:
    """Return their bounds, and their bytes with room to read a vector past the end."""
    _, bounds, text = texts.buffers()
    own = np.frombuffer(bounds, np.int64)[texts.offset :][: len(texts) + 1]
    return own - own[0], np.append(np.frombuffer(text or b"", np.uint8)[own[0] : own[-1]], np.zeros(LANES, np.uint8))


class Texts(Struct):
    bounds: Ints  # or empty, if all are
    text: Bytes


def as_texts(strings: Any) -> Texts:
    if strings.null_count == len(strings):
        return Texts(bounds=np.empty(0, np.int64), text=np.empty(0, np.uint8))
    bounds, text = buffers_of(strings)
    return Texts(bounds=bounds, text=text)


@inline
def put_text(output: ByteList, texts: Texts, row: int) -> None:
    if len(texts.bounds):
        append_bytes(output, texts.text, texts.bounds[row], texts.bounds[row + 1])


class Nodes(Struct):
    labels: Texts
    early: Texts  # comments
    late: Texts
    units: Ints  # of each length, or NO_LENGTH or LONG
    long: Texts
    output: ByteList
    bounds: Ints


@inline
def _put_digits(text: Array, end: int, number: int, count: int) -> None:
    for at in range(end - 1, end - 1 - count, -1):
        text[at], number = ZERO + number % 10, number // 10


@inline
def _put_decimal(output: ByteList, units: int) -> None:
    make_room(output, 2 * PLACES)
    text, whole, digits, power = output.items, units // UNIT, 1, 10
    while whole >= power:
        digits, power = digits + 1, power * 10
    point = output.size + digits
    text[point], end = POINT, point + 1 + PLACES
    _put_digits(text, point, whole, digits)
    _put_digits(text, end, units % UNIT, PLACES)
    while text[end - 1] == ZERO:
        end -= 1
    output.size = end - (end - 1 == point)


def join_nodes(nodes: Nodes) -> int:
    output, long = nodes.output, 0
    for row in range(len(nodes.units)):
        put_text(output, nodes.labels, row)
        put_text(output, nodes.early, row)
        if nodes.units[row] != NO_LENGTH:
            append(output, COLON)
        if nodes.units[row] == LONG:
            put_text(output, nodes.long, long)
            long += 1
        elif nodes.units[row] != NO_LENGTH:
            _put_decimal(output, nodes.units[row])
        put_text(output, nodes.late, row)
        nodes.bounds[row + 1] = output.size
    return 0


def joined_nodes(labels: Any, early: Any, lengths: Any, late: Any) -> Any:
    numbers = floats_of(lengths)
    rounded = np.rint(np.fmin(np.fmax(numbers, LEAST), MOST) * UNIT)
    units = np.where(rounded / UNIT == numbers, rounded.astype(np.int64), LONG)
    units[as_mask(lengths.is_null())] = NO_LENGTH
    long = lengths.filter(from_numbers(units == LONG)).cast(pa.large_string())
    texts = {"labels": labels, "early": early, "late": late, "long": long}
    nodes = Nodes(units=units, output=ByteList(), **{name: as_texts(each) for name, each in texts.items()})
    nodes.bounds = np.zeros(len(units) + 1, np.int64)
    kernel(join_nodes)(nodes)
    return from_strings(nodes.bounds, nodes.output.items[: nodes.output.size])
