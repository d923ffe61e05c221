"""Run a query as a reduction."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from bsp.base.spool import Spool
from bsp.errors import UsageError
from bsp.formats.events import Wants
from bsp.formats.reader import Reader, error_in_text
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.query.upward.growing_hill import GrowingHill, Note
from bsp.query.upward.interpreter import QueryKernels
from bsp.query.upward.reading.walker import OFFSET_MASK
from bsp.query.upward.spool.pages import CHUNK_LIMIT, chunk_at
from bsp.query.upward.spool.values import single_value
from bsp.query.upward.stacks import climb
from bsp.query.upward.stacks.state import (
    CELL,
    CELL_START,
    ENTRY,
    FAULTY,
    LABEL,
    MASK,
    NEEDS,
    ORDER,
    PROBE,
    ROW,
    SMALL_NUMBER,
    START,
    TAG,
    VALUE,
)
from bsp.steps.reduction import Folded, Forest, Reduction, Slope
from homs.query.upward.tables import NEEDS_MARKUP, NEEDS_NAME, NEEDS_ROW, NEEDS_STRING, Tables, bits_of


class QueryReduction(Reduction):
    """A forest's value is a few entries, and a context is what the chain does to each kind of entry."""

    def __init__(self, tables: Tables) -> None:
        super().__init__()
        self.tables, self.kernels = tables, QueryKernels(tables)
        self.wants, self.empty = Wants(text=tables.reads_text), np.empty((0, ENTRY), np.int64)
        kept = NEEDS_STRING | NEEDS_NAME | NEEDS_MARKUP | NEEDS_ROW
        self.needs_scratch = any(needs & kept for needs in tables.needs)
        self.has_contexts = tables.hole_steps is not None and not self.needs_scratch
        self.warnings |= tables.query.warnings
        self._chunks: Sequence[Chunk] = ()
        self._undecided: list[Array] = []  # the rows that the root must give a verdict
        self._notes: list[Note | None] = []

    def start(self, reader: Reader, chunk: Chunk) -> GrowingHill:
        if chunk.number >= CHUNK_LIMIT - 1:
            raise UsageError(f"a query can have at most {CHUNK_LIMIT - 1:,} chunks")
        return GrowingHill(self.kernels, self.scratch, reader, chunk)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        hill = self.start(reader, chunk)
        for events in reader.blocks():
            hill.feed(events)
        return hill.finish()

    def files_of(self, note: Note) -> list[str]:
        return [Spool(self.scratch, note.name).file_name(space) for space in range(3)]

    def open_spools(self, names: Mapping[int, str], chunk: int = -1) -> None:
        self.kernels.pages.open({number: Spool(self.scratch, name) for number, name in names.items()}, chunk)

    def check_ancestors(self, shapes: Sequence[Any], above: Any) -> tuple[dict[int, Any], Any]:
        wrong, bindings = dict[int, Any](), ()
        for number, shape in enumerate(shapes):
            if lineage := shape.note and shape.note.lineage:
                if not lineage.is_right(bindings):
                    wrong[number] = bindings
                bindings = lineage.after(bindings, shape.closes, shape.opens)
        return wrong, bindings

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        self._chunks, self._notes, self._undecided = chunks, list(notes), []
        self._documents = (note.document for note in notes if note and note.document is not None)
        self._names = {number: note.name for number, note in enumerate(notes) if note}
        self._names[len(chunks)] = Spool.new(self.scratch).name  # the root's own
        self.open_spools(self._names, len(chunks))

    def _rows_in(self, forest: Forest) -> Forest:
        is_row = forest[:, MASK] & self.tables.paths[self.tables.rows_path].steps != 0
        return forest[is_row & (forest[:, TAG] & FAULTY == 0)]

    def _note_rows(self, *forests: Forest) -> None:
        if self.tables.rows_path >= 0:
            self._undecided += [self._rows_in(forest)[:, VALUE] for forest in forests]

    def merge(self, left: Forest, right: Forest) -> Forest:
        self._note_rows(left, right)
        state = self.kernels.new_state(left, right)
        self.kernels.join(state, 0, left.size)
        return state.entries[: state.top].reshape(-1, ENTRY).copy()

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        assert opens.labels is not None
        self._note_rows(opens.forests, closes.forests, inner)
        self._undecided.append(opens.labels[opens.labels[:, NEEDS] & NEEDS_ROW != 0, ROW])
        state = self.kernels.new_state(opens.forests, inner, nodes=len(opens.counts), more=closes.forests.size)
        labels = np.concatenate([np.zeros((1, LABEL), np.int64), opens.labels])
        labels[1:, START] = ENTRY * (np.cumsum(opens.counts) - opens.counts)
        state.labels, state.label = labels.ravel(), labels.size - LABEL
        self.kernels.join(state, int(labels[-1, START]), opens.forests.size)
        self.kernels.climb(state, climb.Closes(counts=closes.counts, entries=closes.forests.ravel()))
        return state.entries[: state.top].reshape(-1, ENTRY).copy()

    def _entries(self, keys: Sequence[tuple[int, int]]) -> Forest:
        one = int(np.float64(1).view(np.int64))
        return np.array([(mask, tag, 0, one, 0) for mask, tag in keys], np.int64).reshape(-1, ENTRY)

    def compose(self, opens: Slope, closes: Slope) -> Any:
        """Send a probe for each step through the chain, once for each way that the hole can sway its conditions."""
        free = ~self.tables.predicated & (1 << len(self.tables.tests)) - 1
        probes = [(1 << step, PROBE | step) for step in bits_of(free)]
        holes = product(*((0, 1 << step) for step in self.tables.hole_steps or ()))
        return {
            sum(hole): self.climb(opens, closes, self._entries(probes + [(bit, 0) for bit in hole if bit]))
            for hole in holes
        }

    def apply(self, context: Any, tree: Forest) -> Forest:
        outcome = context[int(np.bitwise_or.reduce(tree[:, MASK])) & self.tables.predicated]
        is_probe = outcome[:, TAG] & PROBE != 0
        moves = np.zeros(64, np.int64)
        moves[outcome[is_probe, TAG] & SMALL_NUMBER] = outcome[is_probe, MASK]
        moved = tree.copy()
        moved[:, MASK] = [np.bitwise_or.reduce(moves[list(bits_of(mask))]) for mask in tree[:, MASK].tolist()]
        return self.merge(outcome[~is_probe], moved[moved[:, MASK] != 0])

    def close_input(self, forest: Forest) -> Forest:
        bare = Slope(np.zeros(1, np.int64), self.empty, None)
        return self.climb(bare._replace(labels=next(self._documents)[None]), bare, forest)

    def _check(self, forest: Forest) -> None:
        """Raise what could only be judged from the top."""
        faults = forest[(forest[:, MASK] & self.tables.top != 0) & (forest[:, TAG] & FAULTY != 0)].tolist()
        if faults:
            first = min(faults, key=lambda entry: entry[ORDER])
            raise error_in_text(self._chunks[chunk_at(first[ORDER])].source, first[ORDER] & OFFSET_MASK, first[VALUE])

    def answer(self, forest: Forest) -> Any:
        """Return the one value, or settle the undecided rows and return the spools' names and the notes."""
        self._check(forest)
        kernels = self.kernels
        if self.tables.rows_path < 0:
            state, is_json = kernels.new_state(forest), self.tables.query.format == "json"
            cell = state.entries[kernels.evaluate(state, 0, 0, 0) + CELL_START :][:CELL]
            return single_value(self.tables.gathered["value"], cell, kernels.pages, self.warnings, is_json)
        for row in self._rows_in(forest[forest[:, MASK] & self.tables.top != 0])[:, VALUE].tolist():
            kernel(climb.accept)(kernels.pages, row)
        kernel(climb.follow_leaders)(kernels.pages, climb.Undecided(rows=np.unique(np.concatenate(self._undecided))))
        kernels.pages.flush()
        return self._names, self._notes
