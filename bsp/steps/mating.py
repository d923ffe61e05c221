"""A hill to the halves of its pairs, a pair to a piece, and the pieces to the answer."""

from collections.abc import Iterator, Sequence
from typing import Any

from bsp.errors import FAILURES, InputError, as_error
from bsp.formats.registry import format_class
from bsp.formats.tags import first_mismatch
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.steps.hill import Hill
from bsp.steps.pairs import Pair, itinerary
from bsp.steps.reduction import Piece, Reduction, Share, Slope
from bsp.steps.schedule import Schedule
from bsp.steps.shapes import Fault

OPENS, CLOSES = range(2)


def halves(hill: Hill, chunk: int, pairs: Sequence[Pair]) -> Iterator[tuple[tuple[int, int], Slope]]:
    """Split a hill's slopes among its pairs. Yield `((pair number, side), half)`."""
    opening = [pair for pair in reversed(pairs) if pair.opener == chunk]
    closing = [pair for pair in pairs if pair.closer == chunk]
    opens = hill.opens.parts((pair.first_open, pair.first_open + pair.length) for pair in opening)
    closes = hill.closes.parts((pair.first_close, pair.first_close + pair.length) for pair in closing)
    yield from zip(((pair.number, OPENS) for pair in opening), opens, strict=True)
    yield from zip(((pair.number, CLOSES) for pair in closing), closes, strict=True)


def _check_tags(closer: Chunk, opens: Slope, closes: Slope) -> Fault | None:
    if opens.tags is None or closes.tags is None:
        return None
    close = kernel(first_mismatch)(opens.tags.as_struct(), closes.tags.as_struct())
    if close < 0:
        return None
    opened, offset = len(opens.counts) - 1 - close, int(closes.tags.offsets[close])
    tags = opens.tags.tag(opened), closes.tags.tag(close)
    cause = format_class(closer.source.format).mismatch(*tags, int(opens.tags.offsets[opened]))
    return Fault(closer.number, offset, InputError(closer.source.path, cause, offset))


def _detached(slope: Slope) -> Slope:
    """Copy a slope, so that it does not keep a large buffer alive."""
    return Slope(slope.counts.copy(), slope.forests.copy(), None if slope.labels is None else slope.labels.copy())


def composed(algebra: Any, opens: Slope, closes: Slope, composes: bool) -> Piece:
    """If asked, compose all a pair's nodes but the innermost into a context."""
    length = len(opens.counts)
    if not composes or length == 1:
        return Piece(opens._replace(tags=None), closes._replace(tags=None))
    outer_opens, inner_open = opens.parts([(0, length - 1), (length - 1, length)])
    inner_close, outer_closes = closes.parts([(0, 1), (1, length)])
    return Piece(_detached(inner_open), _detached(inner_close), algebra.compose(outer_opens, outer_closes))


def collapse(reduction: Reduction, closer: Chunk, opens: Slope, closes: Slope, composes: bool) -> Piece | Fault:
    try:
        return _check_tags(closer, opens, closes) or composed(reduction, opens, closes, composes)
    except FAILURES as error:
        return Fault(closer.number, closer.begin, as_error(error))


def _raise_first(chunks: Sequence[Chunk], outcomes: Sequence[Any]) -> None:
    """Raise the first fault in file order, if any of the outcomes is one."""
    if faults := [outcome for outcome in outcomes if isinstance(outcome, Fault)]:
        chunk, _, error = min(faults, key=lambda fault: fault[:2])
        source = chunks[chunk].source
        if isinstance(error, InputError) and error.offset is not None and error.path == source.path:
            if source.table:  # the place is in a file of our own
                raise InputError(error.path, error.cause)
            raise InputError(error.path, error.cause, error.offset, source.line_at(error.offset))
        raise error


def conclude(reduction: Reduction, chunks: Sequence[Chunk], schedule: Schedule, share: Share) -> Any:
    """Return the answer, or raise the first fault among the shapes and the pieces."""
    # At one offset, a scan without cuts would meet the mismatch first.
    _raise_first(chunks, [*share.pieces.values(), schedule.shapes[-1].fault])
    reduction.check_tally(schedule.shapes.tally())
    reduction.begin_finish(chunks, schedule.pairs, schedule.shapes.notes())
    return reduction.answer(reduction.finish(itinerary([chunk.is_first for chunk in chunks], schedule.pairs), share))
