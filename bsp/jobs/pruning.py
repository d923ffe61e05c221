"""`--prune`: the ranks find the selected nodes, and the root then copies them."""

from collections.abc import Sequence

from bsp.base.packing import packing
from bsp.errors import UsageError
from bsp.inputs.sources import Source
from bsp.native.structs import Array
from bsp.query.records.passes import Locating
from bsp.query.records.reduction import Setting
from bsp.rows.destination import Destination, RowCount
from bsp.writers.pruning import KERNELS, pruned


def pruning(setting: Setting, sources: Sequence[Source], destination: Destination) -> Locating:
    format = sources[0].format
    if pipe := next((source for source in sources if not source.is_rereadable), None):
        raise UsageError(f"pruning reads its input twice, and {pipe.path} is a pipe; save it to a file")
    if format == "xml" and len(sources) > 1:
        raise UsageError("a pruned XML document has one root, so it takes one input")
    if destination.path and destination.kind not in ("", "jsonl" * (format == "json")):
        raise UsageError(f"pruning writes {format.upper()}, so it cannot write {destination.path}")
    KERNELS[format].load()

    def write(inputs: Sequence[tuple[Source, Array]], warnings: set[str]) -> RowCount | str:
        left, kept = destination.limit, []
        for source, places in inputs:
            kept.append((source, places[:left]))
            left = None if left is None else max(left - len(places), 0)
        pieces = (piece for each in kept for piece in pruned(*each, warnings))
        if destination.kind == "arrow":  # a caller with no output gets the text
            return b"".join(map(bytes, pieces)).decode()
        with destination.opened() as output, packing(output, destination.path) as packed:
            for piece in pieces:
                packed.write(piece)
        return RowCount(sum(len(places) for _, places in kept))

    return Locating(setting, write)
