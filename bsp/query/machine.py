"""A query's tables, joined to the kernels that interpret them."""

import importlib
from typing import Any

import numpy as np

from bsp.chunks import Chunk
from bsp.formats.lookup import index_names
from bsp.formats.scanner import Format
from bsp.native.cache import kernel, kernels
from bsp.native.memory import Array
from bsp.query import chains, closing, entries
from bsp.query.pages import Pages
from bsp.query.state import CHECKS, ENTRY, LABEL, NEEDS, STEPS, Program, State
from bsp.query.walker import Walker
from homs.query.form import Kind
from homs.query.tables import Tables

SPARE_ENTRIES = 1 << 12


class Machine:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.program, self.pages = tables, Program(tables), Pages()
        kernel(index_names)
        # Imported only when used, since every rank pays for imports.
        self._walks: Any = importlib.import_module(f"bsp.query.{tables.query.format}_walk")
        self.climb, self.join, self.evaluate, open_document, self.walk, *self.walk_endings = kernels(
            chains.climb, entries.join, closing.evaluate, chains.open_document, *self._walks.KERNELS
        )
        self._setting: tuple[Format, Any] | None = None
        state = self.new_state()
        state.labels[STEPS] = tables.top
        open_document(state, tables.steps_of(Kind.DOCUMENT))
        self.document: Array = state.labels[LABEL:].copy()
        self.document[NEEDS] = 0  # it has no text, and no row
        self.document[CHECKS] = sum(check.holds_when_empty << index for index, check in enumerate(tables.checks))

    def room(self, nodes: int) -> int:
        """Return how many words of entries some nodes may add."""
        each = len(self.tables.paths) + len(self.tables.positions) + 2 + self.program.climbs
        return ENTRY * (min(nodes, 1 << 22) * each + SPARE_ENTRIES)

    def new_state(self, *forests: Array, nodes: int = 0, more: int = 0) -> State:
        top = sum(forest.size for forest in forests)
        state = State(program=self.program, pages=self.pages, top=top, closed=np.empty(0, np.int64))
        state.entries, state.labels = np.empty(top + more + self.room(nodes), np.int64), np.zeros(2 * LABEL, np.int64)
        if forests:
            np.concatenate([forest.ravel() for forest in forests], out=state.entries[:top])
        return state

    def walker_for(self, state: State, format: Format, chunk: Chunk) -> tuple[Walker, dict[str, str]]:
        """Return a walker, and the namespaces that the root declares."""
        if self._setting is None or self._setting[0] is not format:
            self._setting = format, self._walks.setting_for(self.tables, format)
        walker = self._walks.WALKER(state, chunk.number, chunk.is_first)
        walker.setting, declarations = self._setting[1]
        return walker, declarations
