"""`--prune`: the ranks find the selected nodes, and the root then copies them, or all but the records that fail."""

from functools import partial
from typing import Any

import numpy as np

from bsp.base.packing import packing
from bsp.errors import UsageError
from bsp.outputs.destination import RowCount
from bsp.queries.plan import QueryPlan
from bsp.queries.pruned import KERNELS, pruned
from bsp.queries.question import Question
from bsp.steps.job import Course


def _write(question: Question, inputs: Any, warnings: set[str]) -> RowCount | str:
    destination, count, marked = question.destination.of_table(question.name), 0, []
    KERNELS[inputs[0][0].format].load()
    for source, (passed, *records) in inputs:
        kept = passed[: None if destination.limit is None else destination.limit - count]
        omits = question.keeps_rest and (len(kept) > 0 or question.expression != "/*")  # XML cannot lose its every root
        marked.append((source, np.setdiff1d(records[0], kept, assume_unique=True) if omits else kept, omits))
        count += len(kept)
    pieces = (piece for source, places, omits in marked for piece in pruned(source, places, warnings, omits))
    if destination.kind == "arrow":  # a caller with no output gets the text
        return b"".join(map(bytes, pieces)).decode()
    with destination.opened() as output, packing(output, destination.path) as packed:
        for piece in pieces:
            packed.write(piece)
    return destination.count(count)


def prune(plan: QueryPlan, course: Course) -> RowCount | str:
    sources, destination, format = course.sources, plan.question.destination, course.sources[0].format
    if pipe := next((source for source in sources if not source.is_rereadable), None):
        raise UsageError(f"pruning reads its input twice, and {pipe.path} is a pipe; save it to a file")
    if format == "xml" and len(sources) > 1:
        raise UsageError("a pruned XML document has one root, so it takes one input")
    if destination.is_written and destination.kind not in ("", "jsonl" * (format == "json")):
        raise UsageError(
            f"pruning writes {format.upper()}, so it cannot write {destination.kind} to {destination.shown}"
        )
    inputs = course.run(plan.reading("locate the selected nodes", plan.locating))
    return course.run_alone("copy what is kept, on the first rank", partial(_write, plan.question, inputs))
