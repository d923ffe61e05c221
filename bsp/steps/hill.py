"""Fold one chunk into a hill."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import FAILURES, Error, InputError, as_error
from bsp.formats.format import Format
from bsp.formats.reader import BLOCK, FAR, LOOKAHEAD, Abandoned, Boundary, Reader, guess_start, starts_deep
from bsp.formats.tags import TagList
from bsp.inputs.chunks import Chunk
from bsp.inputs.parts import UNKNOWN_END, OpenedPart
from bsp.inputs.sources import Opened, open_source
from bsp.steps.reduction import Forest, Reduction, Slope
from bsp.steps.shapes import Fault, Shape, Shapes


class Start(NamedTuple):
    """Where to fold a chunk from. With a depth it is certain; without, it is a better guess."""

    boundary: Boundary
    depth: int | None
    may_be_steep: bool = False  # whether the input is known to be deep
    ancestors: Any = None  # for `Reader.ancestors`


class Hill(NamedTuple):
    shape: Shape
    closes: Slope
    middle: Forest
    opens: Slope


def _bare_slope(length: int, reduction: Reduction) -> Slope:
    return Slope(np.zeros(length, np.uint8), reduction.empty, None)


def flat_hill(reduction: Reduction, shape: Shape) -> Hill:
    """Return a hill that holds no values."""
    return Hill(shape, _bare_slope(shape.closes, reduction), reduction.empty, _bare_slope(shape.opens, reduction))


def accepted_hill(reduction: Reduction, hill: Hill, index: int, shapes: Shapes) -> Hill:
    """Return a hill, or a flat one if the review dropped it."""
    return hill if shapes.has_hill(index) else flat_hill(reduction, Shape())


def _fold(reduction: Reduction, chunk: Chunk, reader: Reader, shape: Shape) -> Hill:
    try:
        folded = reduction.fold(reader, chunk)
        hill = Hill(shape, *folded[:3])
        shape = shape._replace(stop=reader.boundary, note=folded.note, needs_root=folded.needs_root)
    except Error as error:
        own_offset = error.offset if isinstance(error, InputError) else None
        offset = reader.events.origin + reader.events.start if own_offset is None else own_offset
        hill, shape = None, shape._replace(fault=Fault(chunk.number, offset, error))
    scanner = reader.scanner
    shape = shape._replace(closes=scanner.closes, opens=scanner.opens, depths=(scanner.least, scanner.most))
    shape = shape._replace(
        has_value=bool(scanner.has_value), tally=reader.format.tally(scanner), repairs=reader.repairs or None
    )
    _, closes, middle, opens = hill or flat_hill(reduction, shape)
    if reader.format.has_tags:  # kept after a fault too, since a mismatch may come before it
        closes = closes._replace(tags=TagList.of(scanner.close_tags, shape.closes))
        opens = opens._replace(tags=TagList.of(scanner.open_tags, shape.opens))
    return Hill(shape, closes, middle, opens)


class TooSteep(Abandoned):
    """Text inside a comment or a string can look like any number of nodes that never close."""


def _check_growth(opened: Opened, format: Format, allowance: int, unmatched: int) -> None:
    if unmatched > allowance and not starts_deep(opened, format):
        raise TooSteep


def _opened(chunk: Chunk) -> AbstractContextManager[Opened]:
    if chunk.part:
        return closing(OpenedPart(chunk.source, chunk.part, chunk.end == UNKNOWN_END))
    return open_source(chunk.source)


def stream_head(reduction: Reduction, opened: Opened) -> bytes:
    """Return as much of a stream's start as any chunk looks at."""
    return opened.prefix(4 * reduction.format_of(opened).body + BLOCK + 2 * LOOKAHEAD + (1 << 16))


def build_hill(
    reduction: Reduction, chunk: Chunk, start: Start | None = None, progress: Callable[[int], None] | None = None
) -> Hill:
    """Fold a chunk from `start`, or else from a guess. An error is returned in the shape."""
    shape = Shape(start=start and start.boundary, is_certain=chunk.is_first or bool(start and start.depth is not None))
    try:
        with _opened(chunk) as opened:
            format = reduction.format_of(opened)
            # The first chunk takes the first token, however long the prolog before it.
            begin, end = (max(offset, format.body + 1) for offset in (chunk.begin, chunk.end))
            end = FAR if chunk.source.stream and not chunk.part else end
            end = end if reduction.sample is None else min(end, format.body + reduction.sample)
            if chunk.is_first:
                start = Start(Boundary(format.body, format.first_state), 0)
            elif start and start.boundary.offset >= end:  # an earlier token covers it
                return flat_hill(reduction, Shape())
            elif start is None:
                guess = guess_start(opened, format, begin, end)
                if guess is None:
                    return flat_hill(reduction, shape)
                start = Start(guess, None)
            shape = shape._replace(start=start.boundary)
            reader = Reader(opened, format, start.boundary, end, start.depth, progress, start.ancestors)
            if start.depth is None and format.has_text and not start.may_be_steep:
                reader.check_growth = partial(_check_growth, opened, format, chunk.allowance)
            hill = _fold(reduction, chunk, reader, shape)
            warnings = frozenset(opened.warnings | format.warnings)
            return hill._replace(shape=hill.shape._replace(warnings=warnings)) if warnings else hill
    except Abandoned as abandoned:
        return flat_hill(reduction, shape._replace(is_steep=isinstance(abandoned, TooSteep)))
    except FAILURES as error:  # whatever it is, the other ranks must hear of it
        return flat_hill(reduction, shape._replace(fault=Fault(chunk.number, chunk.begin, as_error(error))))
