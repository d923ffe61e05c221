"""What follows from the shapes: the algorithm, and who gets each mating pair."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bsp.formats.registry import format_class
from bsp.inputs.chunks import Chunk
from bsp.native.structs import Array
from bsp.steps.pairs import Pairs, mating_pairs
from bsp.steps.reduction import SHORT_PAIR, Reduction
from bsp.steps.shapes import HAS_FAULT, HAS_VALUE, NEEDS_ROOT, Shapes

ALGORITHMS = ("hybrid", "mating", "simplified")
#: Below this many spanning nodes, the root takes them in and climbs them within a millisecond.
WORTH_MATING = 1 << 14
NO_CONTEXTS = "this job has no contexts, so it runs by the simplified algorithm, not by mating"


def choose(asked: str, spanning: int, workers: int, cost: int) -> tuple[str, str]:
    """Return the algorithm to run, and why."""
    if asked != "hybrid":
        return asked, "it was asked for"
    if workers == 1:
        return "simplified", "there is no other rank to share the pairs with"
    if workers < cost:
        return "simplified", f"this job's contexts are so large that mating pays from {cost:,} ranks"
    if spanning < WORTH_MATING:
        return "simplified", f"{spanning:,} nodes span a cut, and mating pays from {WORTH_MATING:,}"
    return "mating", f"{spanning:,} nodes span a cut, too many to leave to the root"


def _without_values(chunks: Sequence[Chunk], shapes: Shapes, attribute: str) -> Iterator[str]:
    found = {chunks[index].source.format for index in np.flatnonzero(shapes.table[:, HAS_VALUE]).tolist()}
    formats = {chunk.source.format for chunk in chunks}
    for name in formats - found:
        if format_class(name).has_attributes or not found:
            nodes = "XML element" if name == "xml" else f"{name} node"
            yield f"--value found no {nodes} with the attribute {attribute!r}"


class Schedule(NamedTuple):
    shapes: Shapes  # up to the first fault
    pairs: Pairs
    algorithm: str
    reason: str

    @classmethod
    def of(cls, chunks: Sequence[Chunk], shapes: Shapes, asked: str, reduction: Reduction, workers: int) -> "Schedule":
        reduction.warnings.update(shapes.warnings())
        if attribute := reduction.wants.value_attribute:
            reduction.warnings.update(_without_values(chunks, shapes, attribute))
        pairs = mating_pairs(shapes)
        if not reduction.has_contexts:
            if asked == "mating":
                reduction.warnings.add(NO_CONTEXTS)
            return cls(shapes, pairs, "simplified", "the job has no contexts")
        if shapes.table[:, NEEDS_ROOT].any():
            return cls(shapes, pairs, "simplified", "only the root can tell whether some faulty text is read")
        return cls(shapes, pairs, *choose(asked, int(pairs.lengths.sum()), workers, reduction.context_cost))

    @property
    def composes(self) -> bool:
        """After a fault the pairs still meet, but only to find an earlier mismatch."""
        return self.algorithm == "mating" and not self.shapes.table[-1, HAS_FAULT]

    def owners(self, chunks: Sequence[Chunk], holders: Array) -> Array:
        """Return who gets each pair. The half with the labels is the heavier, and stays put.

        A long pair that will not be composed goes straight to the root.
        """
        firsts, pairs = [chunk for chunk in chunks if chunk.is_first], self.pairs
        inputs = np.searchsorted([chunk.number for chunk in firsts], pairs.closers, "right") - 1
        is_at_close = np.array([format_class(chunk.source.format).labels_at_close for chunk in firsts])[inputs]
        owners = holders[np.where(is_at_close, pairs.closers, pairs.openers)]
        return owners if self.algorithm == "mating" else np.where(pairs.lengths <= SHORT_PAIR, owners, 0)
