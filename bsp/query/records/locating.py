"""A pass that gives no rows, but lists the places of the selected nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.structs import Array
from bsp.query.records.batch import Batch
from bsp.query.records.reduction import RecordReduction, Setting
from bsp.query.records.table import PLACE
from bsp.steps.reduction import Folded, Forest, Visit


class Locating(RecordReduction):
    """`use` gets a tuple for each input: the input, and then for each query the offsets of its selected nodes."""

    goes_down = True

    def __init__(self, setting: Setting, use: Callable[[Sequence[Any], set[str]], Any]) -> None:
        super().__init__(setting)
        self._use = use

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        places = [[self.empty] for _ in self.plan.queries]

        def take(batch: Batch) -> None:
            for found, query in zip(places, self.plan.queries.values(), strict=True):
                found.append(batch.word(batch.selected(query), PLACE))

        note = self.note_of(self.walk(reader, chunk.is_first, take), reader, chunk)
        result = chunk.source, chunk.is_first, [np.concatenate(found) for found in places]
        return self.folded(reader, note._replace(result=result))

    def answer(self, forest: Forest) -> Any:
        inputs: list[tuple[Source, list[list[Array]]]] = []
        for source, is_first, places in self.results:
            inputs += [(source, [])] * is_first
            inputs[-1][1].append(places)
        return [(source, *map(np.concatenate, zip(*places, strict=True))) for source, places in inputs]

    def deliver(self, answer: Any, visit: Visit) -> Any:
        return self._use(answer, self.warnings)
