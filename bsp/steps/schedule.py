"""What follows from the shapes: the mating pairs, the algorithm, and who gets each pair."""

from collections.abc import Sequence
from typing import NamedTuple

from bsp.formats.registry import format_class
from bsp.inputs.chunks import Chunk
from bsp.inputs.repairs import Repairs
from bsp.steps.hill import Shape
from bsp.steps.mating import Pair, mating_pairs
from bsp.steps.reduction import Reduction

ALGORITHMS = ("hybrid", "mating", "simplified")
#: Below this many spanning nodes, the root climbs them in less time than a superstep takes.
WORTH_MATING = 1 << 18
NO_CONTEXTS = "this job has no contexts, so it runs by the simplified algorithm, not by mating"


def _choose(asked: str, pairs: Sequence[Pair], workers: int, cost: int) -> tuple[str, str]:
    """Return the algorithm to run, and why."""
    spanning = sum(pair.length for pair in pairs)
    if asked != "hybrid":
        return asked, "it was asked for"
    if workers == 1:
        return "simplified", "there is no other rank to share the pairs with"
    if workers < cost:
        return "simplified", f"this job's contexts are so large that mating pays from {cost:,} ranks"
    if spanning < WORTH_MATING:
        return "simplified", f"{spanning:,} nodes span a cut, and mating pays from {WORTH_MATING:,}"
    return "mating", f"{spanning:,} nodes span a cut, too many to leave to the root"


class Schedule(NamedTuple):
    shapes: list[Shape]  # up to the first fault
    pairs: list[Pair]
    algorithm: str
    reason: str

    @classmethod
    def of(cls, shapes: list[Shape], asked: str, reduction: Reduction, workers: int) -> "Schedule":
        reduction.warnings.update(*(shape.warnings for shape in shapes))
        reduction.warnings.update(Repairs.joined(shape.repairs for shape in shapes).warnings())
        attribute = reduction.wants.value_attribute
        if attribute and not any(shape.has_value for shape in shapes):
            reduction.warnings.add(f"--value found no node with the attribute {attribute!r}")
        pairs = mating_pairs(shapes)
        if not reduction.has_contexts:
            if asked == "mating":
                reduction.warnings.add(NO_CONTEXTS)
            return cls(shapes, pairs, "simplified", "the job has no contexts")
        if any(shape.needs_root for shape in shapes):
            return cls(shapes, pairs, "simplified", "only the root can tell whether some faulty text is read")
        return cls(shapes, pairs, *_choose(asked, pairs, workers, reduction.context_cost))

    @property
    def composes(self) -> bool:
        """After a fault the pairs still meet, but only to find an earlier mismatch."""
        return self.algorithm == "mating" and self.shapes[-1].fault is None

    def owners(self, chunks: Sequence[Chunk], holders: Sequence[int]) -> list[int]:
        """Return who gets each pair. Under mating the half with the labels is the heavier, and stays put."""
        if self.algorithm == "simplified":
            return [0] * len(self.pairs)
        at_close = {name: format_class(name).labels_at_close for name in {chunk.source.format for chunk in chunks}}
        return [
            holders[pair.closer if at_close[chunks[pair.closer].source.format] else pair.opener] for pair in self.pairs
        ]
