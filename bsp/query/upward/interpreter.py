"""A query's tables, joined to the kernels that interpret them."""

import pkgutil
from typing import Any

import numpy as np

from bsp.formats.format import Format
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel, kernels
from bsp.native.structs import Array
from bsp.query.upward.reading.walker import Walker
from bsp.query.upward.spool.pages import Pages
from bsp.query.upward.stacks import climb, conditions, entries
from bsp.query.upward.stacks.program import program_of
from bsp.query.upward.stacks.state import CHECKS, ENTRY, INHERITED, LABEL, STEPS, State
from bsp.text.name_table import index_names
from homs.query.form import Kind
from homs.query.upward.tables import Tables

FORMATS = {"xml": "bsp.query.upward.reading.xml_events", "json": "bsp.query.upward.reading.json_events"}
SPARE_ENTRIES = 1 << 12


class QueryKernels:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.program, self.pages = tables, program_of(tables), Pages()
        kernel(index_names)
        # Imported only when used, since every rank pays for imports.
        self._format: Any = pkgutil.resolve_name(FORMATS[tables.query.format])
        shared = climb.climb, entries.join, conditions.evaluate, climb.open_document, climb.close_document
        self.climb, self.join, self.evaluate, self._open_document, self.close_document, *own = kernels(
            *shared, *self._format.KERNELS
        )
        self.walk, *self.walk_endings = own
        self._setting: tuple[Format, Any] | None = None

    def room(self, nodes: int) -> int:
        """Return how many words of entries some nodes may add."""
        each = len(self.tables.paths) + len(self.tables.positions) + 2 + self.program.columns.most_climbs
        return ENTRY * (min(nodes, 1 << 22) * each + SPARE_ENTRIES)

    def new_state(self, *forests: Array, nodes: int = 0, more: int = 0) -> State:
        top = sum(forest.size for forest in forests)
        state = State(**self.program._asdict(), pages=self.pages, top=top, closed=np.empty(0, np.int64))
        state.entries, state.labels = np.empty(top + more + self.room(nodes), np.int64), np.zeros(2 * LABEL, np.int64)
        if forests:
            np.concatenate([forest.ravel() for forest in forests], out=state.entries[:top])
        return state

    def walker_for(self, state: State, reader: Reader, chunk: Chunk) -> Walker:
        if self._setting is None or self._setting[0] is not reader.format:
            self._setting = reader.format, self._format.SETTING(self.tables, reader.format)
        walker, tables = self._format.WALKER(state, chunk.number, chunk.is_first), self.tables
        self._setting[1].equip(walker, reader)
        if chunk.is_first:
            state.labels[STEPS] = tables.top
            self._open_document(walker, tables.steps_of(Kind.DOCUMENT))
            nameless = (check.subject != "text" and check.holds_when_empty for check in tables.checks)
            state.labels[CHECKS] = sum(holds << index for index, holds in enumerate(nameless))
        else:  # whatever encloses us may have taken any step
            state.labels[STEPS], state.labels[INHERITED] = -1, self.program.steps.below
        return walker
