"""The summary as a reduction. A forest is a list of chunks' tries, which the root grafts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsp.errors import Again, InputError
from bsp.formats.events import Wants
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk, Pace
from bsp.native.structs import Array
from bsp.steps.reduction import Folded, Forest, Reduction, Slope
from bsp.summary import census
from bsp.summary.paths import Graft
from bsp.summary.tally import Counted, Tally

MOST_CLOSES = 1 << 12  # each starts a trie, so a deeper tree is better read in turn


class Summary(Reduction):
    """`use` makes the answer from the graft, and from whether the whole input was read."""

    name = "schema"
    has_contexts = True

    def __init__(self, format: str, pace: Pace, use: Callable[[Graft, bool], Any]) -> None:
        super().__init__()
        self.format, self.pace, self._use = format, pace, use
        self.wants, self.empty = Wants(text=format == "xml"), np.empty(0, object)
        census.KERNELS[format].load()

    def _listed(self, item: Counted | None) -> Forest:
        forest = np.empty(1, object)
        forest[0] = item
        return forest

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        tally = Tally(self.format)
        tally.follow(reader)
        try:
            for _ in reader.blocks():
                if reader.scanner.closes > MOST_CLOSES:
                    raise Again({"reads_in_turn": True})
                tally.count(reader)
        except InputError:
            if not self.is_peek:
                raise
            self.sample = 0  # the rows may end before the fault, and will report it if they do not
        closes, opens = (np.zeros(count, np.uint8) for count in (reader.scanner.closes, reader.scanner.opens))
        return Folded(Slope(closes, self.empty, None), self._listed(tally.counted()), Slope(opens, self.empty, None))

    def merge(self, left: Forest, right: Forest) -> Forest:
        return np.concatenate([left, right])

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        return inner

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self.empty

    def apply(self, context: Array, tree: Forest) -> Forest:
        return tree

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        self._is_cut = not all(chunk.is_first for chunk in chunks)

    def close_input(self, forest: Forest) -> Forest:
        return self.merge(forest, self._listed(None))

    def answer(self, forest: Forest) -> Any:
        graft = Graft(self.format)
        for counted in forest:
            graft.add(counted) if counted else graft.end_input()
        if graft.lost and self._is_cut:  # which paths found room would depend on the cuts
            raise Again({"reads_in_turn": True})
        return self._use(graft, self.has_read_all)
