"""`--prune`: the ranks find the selected nodes, and the root then copies them, or all but the records that fail."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bsp.base.packing import packing
from bsp.errors import UsageError
from bsp.inputs.sources import Source
from bsp.jobs.selection import Selection, language_of
from bsp.query.records.locating import Locating
from bsp.query.records.reduction import Setting
from bsp.rows.destination import Destination, RowCount
from bsp.writers.pruning import KERNELS, pruned


def pruning(
    setting: Setting, sources: Sequence[Source], destination: Destination, selection: Selection, keeps_rest: bool
) -> Locating:
    format = sources[0].format
    if pipe := next((source for source in sources if not source.is_rereadable), None):
        raise UsageError(f"pruning reads its input twice, and {pipe.path} is a pipe; save it to a file")
    if format == "xml" and len(sources) > 1:
        raise UsageError("a pruned XML document has one root, so it takes one input")
    if destination.path and destination.kind not in ("", "jsonl" * (format == "json")):
        raise UsageError(f"pruning writes {format.upper()}, so it cannot write {destination.path}")
    KERNELS[format].load()
    queries, keeps_rest = {"": setting.queries[""]}, keeps_rest and selection.expression != "$"  # which has no rest
    if keeps_rest:
        queries["records"] = replace(selection, where=None).query(language_of(str(selection.expression)))

    def write(inputs: Sequence[Any], warnings: set[str]) -> RowCount | str:
        count, marked = 0, []
        for source, passed, *records in inputs:
            kept = passed[: None if destination.limit is None else destination.limit - count]
            omits = keeps_rest and (len(kept) > 0 or selection.expression != "/*")  # XML cannot lose its every root
            marked.append((source, np.setdiff1d(records[0], kept, assume_unique=True) if omits else kept, omits))
            count += len(kept)
        pieces = (piece for source, places, omits in marked for piece in pruned(source, places, warnings, omits))
        if destination.kind == "arrow":  # a caller with no output gets the text
            return b"".join(map(bytes, pieces)).decode()
        with destination.opened() as output, packing(output, destination.path) as packed:
            for piece in pieces:
                packed.write(piece)
        return RowCount(count)

    return Locating(
        setting._replace(queries={name: replace(each, columns={}) for name, each in queries.items()}), write
    )
