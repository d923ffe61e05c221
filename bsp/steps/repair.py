"""Check each chunk's guessed start against its predecessor's end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bsp.formats.reader import Boundary
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.primitives import inline
from bsp.native.structs import Bytes, Ints, Struct
from bsp.steps.hill import Start
from bsp.steps.reduction import Reduction
from bsp.steps.shapes import (
    CLOSED,
    HAS_FAULT,
    IS_CERTAIN,
    IS_STEEP,
    LEAST,
    MOST,
    NONE,
    OPENED,
    START,
    START_STATE,
    STOP,
    STOP_STATE,
    WIDTH,
    Shapes,
)

SOUND, COVERED, AGAIN, AGAIN_AND_STEEP = range(4)


class Verdict(NamedTuple):
    refolds: dict[int, Start]  # chunks to fold again; if there are none, the rest holds
    shapes: Shapes  # up to the first fault, and blank where a hill is to be ignored
    onward: Start | None  # where the next wave starts


class Trail(Struct):
    """It is given each chunk's shape, end and `is_first`, and leaves a finding and a start for each."""

    shapes: Ints
    ends: Ints
    firsts: Bytes
    findings: Bytes
    starts: Ints  # an offset, a state and a depth
    offset: int  # with the state, where the next chunk should start
    state: int
    depth: int  # known only while every chunk so far is confirmed
    is_deep: int  # whether a confirmed chunk has shown that steep hills are real


@inline
def _note_start(trail: Trail, chunk: int, offset: int, state: int, depth: int) -> None:
    trail.starts[3 * chunk], trail.starts[3 * chunk + 1], trail.starts[3 * chunk + 2] = offset, state, depth


def follow(trail: Trail) -> int:
    """Return how many chunks count, which is all up to the first confirmed fault."""
    shapes = trail.shapes
    for chunk in range(len(trail.ends)):
        row = chunk * WIDTH
        start, state, is_steep = shapes[row + START], shapes[row + START_STATE], shapes[row + IS_STEEP] != 0
        if trail.firsts[chunk]:
            trail.offset, trail.state, trail.depth = start, state, 0
        meets, depth = start == trail.offset and state == trail.state, trail.depth
        if is_steep and meets and depth != NONE and not trail.firsts[chunk]:
            trail.is_deep = 1
        _note_start(trail, chunk, trail.offset, trail.state, depth)
        if not trail.firsts[chunk] and trail.offset == NONE:
            # The predecessor is in doubt, so its end says nothing against our guess.
            trail.offset, trail.state = shapes[row + STOP], shapes[row + STOP_STATE]
            if is_steep and start != NONE and trail.is_deep:
                _note_start(trail, chunk, start, state, NONE)
                trail.findings[chunk] = AGAIN_AND_STEEP
            continue
        if not trail.firsts[chunk] and trail.offset >= trail.ends[chunk]:
            trail.findings[chunk] = COVERED  # by one earlier token, whatever it seemed to hold
            continue
        # A fault is found again from the true depth, so that it reads as it would without cuts.
        fits = depth == NONE or (shapes[row + STOP] != NONE and shapes[row + LEAST] <= depth <= shapes[row + MOST])
        is_sound = meets and fits and not (is_steep and trail.is_deep != 0)
        if trail.offset != NONE and not is_sound and not shapes[row + IS_CERTAIN]:
            trail.findings[chunk] = AGAIN_AND_STEEP if trail.is_deep else AGAIN
            trail.offset = trail.state = trail.depth = NONE
            continue
        if shapes[row + HAS_FAULT] and depth != NONE:
            return chunk + 1
        trail.offset, trail.state = shapes[row + STOP], shapes[row + STOP_STATE]
        trail.depth = NONE if depth == NONE else depth - shapes[row + CLOSED] + shapes[row + OPENED]
    return len(trail.ends)


def _start(offset: int, state: int, depth: int, may_be_steep: bool = False) -> Start:
    return Start(Boundary(offset, state), None if depth == NONE else depth, may_be_steep)


def review(reduction: Reduction, chunks: Sequence[Chunk], shapes: Shapes, first: Start | None = None) -> Verdict:
    """Follow the boundaries in file order. Every call with refolds confirms at least one more chunk.

    If the chunks are a later wave, `first` is where the one before it stopped.
    """
    findings, starts = np.full(len(chunks), SOUND, np.uint8), np.empty((len(chunks), 3), np.int64)
    trail = Trail(shapes=shapes.table, findings=findings, starts=starts, offset=NONE, state=NONE, depth=NONE)
    trail.ends = np.array([chunk.end for chunk in chunks], np.int64)
    trail.firsts = np.array([chunk.is_first for chunk in chunks], np.uint8)
    if first:
        (trail.offset, trail.state), trail.is_deep = first.boundary, first.may_be_steep
        trail.depth = NONE if first.depth is None else first.depth
    accepted, above = shapes.head(kernel(follow)(trail), findings == COVERED), first and first.ancestors
    refolds = {
        chunks[index].number: _start(*starts[index].tolist())._replace(may_be_steep=bool(findings[index] > AGAIN))
        for index in np.flatnonzero(findings >= AGAIN).tolist()
    }
    if accepted.rest and not refolds:
        # Ancestors do not change a shape, so these folds can all be done side by side.
        wrong, above = reduction.check_ancestors(accepted.notes(), accepted.table[:, CLOSED].tolist(), above)
        for index, ancestors in wrong.items():
            if not chunks[index].is_first:
                refolds[chunks[index].number] = _start(*starts[index].tolist())._replace(ancestors=ancestors)
    onward = _start(trail.offset, trail.state, trail.depth, bool(trail.is_deep))._replace(ancestors=above)
    return Verdict(refolds, accepted, None if trail.offset == NONE else onward)
