"""Check each chunk's guessed start against its predecessor's end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bsp.formats.reader import Boundary
from bsp.inputs.chunks import Chunk
from bsp.steps.hill import Shape, Start
from bsp.steps.reduction import Reduction


class Verdict(NamedTuple):
    refolds: dict[int, Start]  # chunks to fold again; if there are none, the rest holds
    shapes: list[Shape]  # up to the first fault, and blank where a hill is to be ignored
    onward: Start | None  # where the next wave starts


def review(
    reduction: Reduction, chunks: Sequence[Chunk], shapes: Sequence[Shape], first: Start | None = None
) -> Verdict:
    """Follow the boundaries in file order. Every call with refolds confirms at least one more chunk.

    If the chunks are a later wave, `first` is where the one before it stopped.
    """
    refolds: dict[int, Start] = {}
    accepted: list[Shape] = []
    expected: Boundary | None = None
    depth: int | None = None  # known only while every chunk so far is confirmed
    is_deep = False  # whether a confirmed chunk has shown that steep hills are real
    above: Any = None
    if first:
        expected, depth, is_deep, above = first
    starts: list[Start | None] = []
    for chunk, shape in zip(chunks, shapes, strict=True):
        is_deep |= shape.is_steep and depth is not None and shape.start == expected and not chunk.is_first
        starts.append(Start(expected, depth) if expected and not chunk.is_first else None)
        if chunk.is_first:
            expected, depth = shape.start, 0
        elif expected is None:
            # The predecessor is in doubt, so its end says nothing against our guess.
            expected = shape.stop
            if shape.is_steep and shape.start and is_deep:
                refolds[chunk.number] = Start(shape.start, None, may_be_steep=True)
            continue
        elif expected.offset >= chunk.end:
            accepted.append(Shape())  # one earlier token covers it, whatever it seemed to hold
            continue
        least, most = shape.depths
        # A fault is found again from the true depth, so that it reads as it would without cuts.
        is_sound = depth is None or shape.is_certain or (shape.stop is not None and least <= depth <= most)
        is_sound &= not (shape.is_steep and is_deep)
        if expected is not None and not (shape.start == expected and is_sound) and not shape.is_certain:
            refolds[chunk.number] = Start(expected, depth, is_deep)
            expected = depth = None
            continue
        accepted.append(shape)
        if shape.fault and depth is not None:
            break
        expected = shape.stop
        depth = None if depth is None else depth - shape.closes + shape.opens
    if not refolds:
        # Ancestors do not change a shape, so these folds can all be done side by side.
        wrong, above = reduction.check_ancestors(accepted, above)
        for index, ancestors in wrong.items():
            if start := starts[index]:
                refolds[chunks[index].number] = start._replace(ancestors=ancestors)
    return Verdict(refolds, accepted, expected and Start(expected, depth, is_deep, above))
