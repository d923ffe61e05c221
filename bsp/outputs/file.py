"""One file of rows: how its parts are written, and what goes around them."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from bsp.base.packing import packing
from bsp.outputs.joining import Framing, Part, Spread, join
from bsp.outputs.writer import (
    ARRAY_COMMA,
    ARRAY_END,
    ARRAY_START,
    NO_ROWS,
    TableWriter,
    Tally,
    TextWriter,
    Types,
    Writer,
    schema_of,
)


def arrow_batches(parts: Sequence[Part]) -> Iterator[Any]:
    import pyarrow as pa

    for part in parts:
        with pa.OSFile(part.path) as file:
            yield from pa.ipc.open_stream(file)


class File(NamedTuple):
    path: str | None  # whose ending may ask for compression
    kind: str  # a destination's, or sql for the Parquet that DuckDB reads
    guards_formulas: bool
    is_array: bool
    codec: str

    @property
    def _is_text(self) -> bool:
        return self.kind not in ("parquet", "arrow", "sql")

    def text_writer(self, types: Types, file: BinaryIO) -> TextWriter:
        return TextWriter(types, file, self.kind, self.guards_formulas, self.is_array)

    def writer(self, types: Types, file: BinaryIO) -> Writer:
        if not self._is_text:
            return TableWriter(types, file, self.kind, self.codec)
        return Writer(types) if self.kind == "none" else self.text_writer(types, file)

    def part(self, path: str, writer: Writer) -> Part:
        return Part(path, writer.tally, self._framing(writer.types).body_of(path))

    def _framing(self, types: Types) -> Framing:
        if self._is_text:
            return Framing()
        if self.kind != "arrow":
            from bsp.outputs.parquet_footer import ParquetFraming

            return ParquetFraming()
        from bsp.outputs.arrow_footer import ArrowFraming

        return ArrowFraming(schema_of(types))

    def _packed(self, text: bytes) -> bytes:
        with packing(file := io.BytesIO(), self.path) as packed:
            packed.write(text)
        return file.getvalue()

    def write(self, types: Types, parts: Sequence[Part], file: BinaryIO, shared: str | None, spread: Spread) -> Tally:
        """Return the header's tally. `shared` is the output's path, if the workers can write there too."""
        if self.kind == "arrow" and len(parts) == 1:  # SQL's result may have dictionaries, which need their own blocks
            import pyarrow.ipc

            with pyarrow.ipc.new_file(file, schema_of(types)) as writer:
                for batch in arrow_batches(parts):
                    writer.write_batch(batch)
            return NO_ROWS
        framing, tally = self._framing(types), NO_ROWS
        if self._is_text:
            parts = [part for part in parts if part.tally.rows]
            if self.is_array:
                framing = Framing(*map(self._packed, (ARRAY_START, ARRAY_COMMA, ARRAY_END)))
            elif self.kind in ("csv", "tsv") or not parts:  # an archive of nothing still has one stream
                (header := self.text_writer(types, text := io.BytesIO())).write_header()
                framing, tally = Framing(self._packed(text.getvalue())), header.tally
        join(framing, parts, file, shared, spread)
        return tally
