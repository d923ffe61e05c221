"""A pass that gives no rows, but lists the places of the selected nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bsp.inputs.sources import Source
from bsp.native.structs import Array
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.chunks import Gathering
from bsp.steps.reduction import Forest


class Locating(Gathering):
    """Its answer has each input, and for each query the offsets of its selected nodes."""

    lists_places = True

    def gather(self, batch: Batch) -> list[Array]:
        return [batch.places_of(batch.selected(query)) for query in self.plan.queries.values()]

    def merged(self, parts: Sequence[Any]) -> list[Array]:
        return [
            np.concatenate([self.empty, *(part[index] for part in parts)]) for index in range(len(self.plan.queries))
        ]

    def answer(self, forest: Forest) -> list[tuple[Source, list[Array]]]:
        return self.inputs
