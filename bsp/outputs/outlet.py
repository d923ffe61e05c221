"""Where rows leave in order while the run goes on. Only the root has one in use."""

import io
import os
from collections.abc import Sequence
from typing import Any

from bsp.base.files import copy_range, standard_output, writing
from bsp.outputs.destination import Destination, RowCount
from bsp.outputs.joining import Part
from bsp.outputs.writer import NO_ROWS, Tally, Types, Writer

HELD_BYTES = 1 << 24


class Outlet:
    """It outlives a pass whose guess proved wrong, and skips as many of the next one's rows as it has had."""

    def __init__(self) -> None:
        self._writer: Writer | None = None
        self._poured, self._to_skip = NO_ROWS, 0

    @property
    def tally(self) -> Tally:
        return self._poured.plus(self._writer.tally if self._writer else NO_ROWS)

    def open(self, destination: Destination, types: Types) -> None:
        self._destination, self._to_skip = destination, self.tally.rows
        self._writer = self._writer or self._new_writer(types)

    def _new_writer(self, types: Types) -> Writer:
        raise NotImplementedError

    def _copy(self, path: str) -> None:
        raise NotImplementedError

    def advance(self, share: float) -> None:
        """Hear that more input was read, as a share of what a small input holds."""

    def write(self, columns: Sequence[Any]) -> None:
        assert self._writer
        skipped = min(self._to_skip, len(columns[0]))
        self._to_skip -= skipped
        if skipped < len(columns[0]):
            self._writer.write([column[skipped:] for column in columns] if skipped else columns)

    def pour(self, part: Part) -> None:
        self._copy(part.path)
        self._poured = self._poured.plus(part.tally)
        os.unlink(part.path)

    def close(self, warnings: set[str]) -> RowCount:
        assert self._writer
        warnings.update(self._destination.warnings_about(self._writer.types, self.tally))
        return RowCount(self.tally.rows)


class _HeldOutput(io.RawIOBase):
    def __init__(self) -> None:
        self._held: bytearray | None = bytearray()

    def write(self, data: Any) -> int:
        if self._held is None:
            with writing("standard output"), standard_output() as output:
                return output.write(data)
        self._held += data
        if len(self._held) > HELD_BYTES:
            self.release()
        return len(data)

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            self.write(held)


class StandardOutlet(Outlet):
    """Rows wait until the input proves large, so that a small one with a fault prints none."""

    def __init__(self) -> None:
        super().__init__()
        self._output: Any = _HeldOutput()
        self._read = 0.0

    def _new_writer(self, types: Types) -> Writer:
        self._text = self._destination.file.text_writer(types, self._output)
        self._text.write_header()
        return self._text

    def _copy(self, path: str) -> None:
        if size := os.path.getsize(path):
            self._text.separate()
            copy_range(path, 0, size, self._output)

    def advance(self, share: float) -> None:
        self._read += share
        if self._read > 1 and self.tally.rows:
            self._output.release()

    def close(self, warnings: set[str]) -> RowCount:
        self._text.write_footer()
        self._output.release()
        return super().close(warnings)
