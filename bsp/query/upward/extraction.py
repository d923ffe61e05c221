"""Run a query that gives rows.

A wide table has several lanes: queries that select the same nodes, and run abreast over the same events.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bsp.formats.events import Wants
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel, kernels
from bsp.query.column_types import ColumnTypes, Kinds, as_gathered, joined_kinds, load_kernels
from bsp.query.upward.evaluation import QueryReduction
from bsp.query.upward.spool import accepted as cells
from bsp.query.upward.spool import values
from bsp.query.upward.stacks import climb
from bsp.query.upward.stacks.state import ENTRY, LABEL
from bsp.rows.destination import Destination
from bsp.steps.reduction import Folded, Forest, Reduction, Slope, Visit
from homs.query.upward.tables import Tables


def _marked(forests: Sequence[Forest]) -> Forest:
    """Put the lanes' entries together, each followed by the number of its lane."""
    return np.concatenate(
        [np.column_stack([forest, np.full(len(forest), lane)]) for lane, forest in enumerate(forests)]
    )


def _in_lane(forest: Forest, lane: int) -> Forest:
    return np.ascontiguousarray(forest[forest[:, ENTRY] == lane, :ENTRY])


def _levels(slope: Slope) -> Any:
    return np.repeat(np.arange(len(slope.counts)), slope.counts)


def _woven(slopes: Sequence[Slope]) -> Slope:
    by_level = np.argsort(np.concatenate(list(map(_levels, slopes))), kind="stable")
    labels = [slope.labels for slope in slopes if slope.labels is not None]
    counts = np.sum([slope.counts for slope in slopes], 0)
    return Slope(counts, _marked([slope.forests for slope in slopes])[by_level], np.hstack(labels) if labels else None)


def _strand(slope: Slope, lane: int) -> Slope:
    counts = np.bincount(_levels(slope)[slope.forests[:, ENTRY] == lane], minlength=len(slope.counts))
    labels = None if slope.labels is None else slope.labels[:, lane * LABEL :][:, :LABEL]
    return Slope(counts, _in_lane(slope.forests, lane), labels)


def _zipped(lanes: Sequence[Iterator[list[Any]]]) -> Iterator[list[Any]]:
    """Join batches side by side, though the lanes end theirs at different rows."""
    held = [next(lane, []) for lane in lanes]
    while all(held):
        count = min(len(arrays[0]) for arrays in held)
        yield [array[:count] for arrays in held for array in arrays]
        rests = ([array[count:] for array in arrays] for arrays in held)
        held = [rest if len(rest[0]) else next(lane, []) for rest, lane in zip(rests, lanes, strict=True)]


class Extraction(Reduction):
    needs_scratch = goes_down = True
    has_contexts = False

    def __init__(self, lanes: Sequence[Tables], destination: Destination) -> None:
        super().__init__()
        self.lanes, self.destination = [QueryReduction(tables) for tables in lanes], destination
        self.wants = Wants(text=any(lane.wants.text for lane in self.lanes))
        self.warnings |= lanes[0].query.warnings
        columns = {name: column for tables in lanes for name, column in tables.query.columns.items()}
        self._query = replace(lanes[0].query, columns=columns)
        load_kernels(self._query.format)
        self.empty = np.empty((0, ENTRY + 1), np.int64)
        kernels(cells.select, cells.spell), kernel(climb.accept), kernel(climb.follow_leaders)

    def use_scratch(self, folder: str) -> None:
        super().use_scratch(folder)
        for lane in self.lanes:
            lane.use_scratch(folder)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        walks = [lane.start(reader, chunk) for lane in self.lanes]
        for events in reader.blocks():
            for walk in walks:
                walk.feed(events)
        closes, middles, opens, notes, _ = zip(*(walk.finish() for walk in walks), strict=True)
        return Folded(_woven(closes), _marked(middles), _woven(opens), notes)

    def files_of(self, note: Any) -> list[str]:
        return [name for lane, spool in zip(self.lanes, note, strict=True) for name in lane.files_of(spool)]

    def check_ancestors(self, shapes: Sequence[Any], above: Any) -> tuple[dict[int, Any], Any]:
        return self.lanes[0].check_ancestors(
            [shape._replace(note=shape.note and shape.note[0]) for shape in shapes], above
        )

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        for index, lane in enumerate(self.lanes):
            lane.begin_finish(chunks, pairs, [note and note[index] for note in notes])

    def merge(self, left: Forest, right: Forest) -> Forest:
        return _marked([lane.merge(_in_lane(left, i), _in_lane(right, i)) for i, lane in enumerate(self.lanes)])

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        return _marked(
            [lane.climb(_strand(opens, i), _strand(closes, i), _in_lane(inner, i)) for i, lane in enumerate(self.lanes)]
        )

    def close_input(self, forest: Forest) -> Forest:
        return _marked([lane.close_input(_in_lane(forest, i)) for i, lane in enumerate(self.lanes)])

    def answer(self, forest: Forest) -> Any:
        names, notes = zip(*(lane.answer(_in_lane(forest, i)) for i, lane in enumerate(self.lanes)), strict=True)
        by_chunk = enumerate(zip(*notes, strict=True))
        return [(chunk, list(zip(names, own, strict=True))) for chunk, own in by_chunk if own[0]]

    def _spooled(self, chunk: int, spools: Any) -> Iterator[list[Any]]:
        lanes = []
        for lane, (names, note) in zip(self.lanes, spools, strict=True):
            lane.open_spools(names)
            columns = [as_gathered(column, self._query.format) for column in lane.tables.gathered.values()]
            lanes.append(values.batches(lane.kernels.pages, columns, chunk, note.rows_end))
        return _zipped(lanes)

    def _finished(self, typing: ColumnTypes, batches: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
        for batch in batches:
            named = zip(self._query.columns.items(), batch, strict=True)
            yield [typing.finished(name, column, cells) for (name, column), cells in named]

    def _all_spooled(self, tasks: Sequence[tuple[int, Any]]) -> Iterator[Sequence[Any]]:
        return self.destination.limited(batch for task in tasks for batch in self._spooled(*task))

    def survey(self, tasks: Sequence[tuple[int, Any]]) -> Kinds:
        typing = ColumnTypes(self._query, self.destination, {}, set())
        for _ in self._finished(typing, self._all_spooled(tasks)):
            pass
        return typing.kinds

    def deliver(self, answer: Any, visit: Visit) -> Any:
        """For a typed table of JSON, one more visit first finds what each column holds."""
        tasks, kinds = [answer] if self.destination.limit is not None else [[task] for task in answer], {}
        if ColumnTypes(self._query, self.destination, {}, set()).inferred:
            kinds = dict(joined_kinds(*visit(Extraction.survey, tasks)))
        typing = ColumnTypes(self._query, self.destination, kinds, self.warnings)
        typing.warn_of_json_text(kinds)
        return self.deliver_rows(typing.types, [(task, kinds) for task in tasks], visit)

    def rows(self, task: tuple[Sequence[tuple[int, Any]], Kinds]) -> Iterator[list[Any]]:
        spools, kinds = task
        return self._finished(
            ColumnTypes(self._query, self.destination, kinds, self.warnings), self._all_spooled(spools)
        )
