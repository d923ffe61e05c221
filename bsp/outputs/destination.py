"""Where rows go, and in what form."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from typing import Any, BinaryIO

from bsp.base.files import is_special, standard_output, whole_file, writing
from bsp.base.packing import packing, split_extension
from bsp.base.spool import Spool
from bsp.errors import UsageError
from bsp.outputs.joining import Framing, Part, Spread, here, join
from bsp.outputs.writer import NO_ROWS, TableWriter, Tally, TextWriter, Types, Writer, schema_of

TABLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
TABLES |= {".arrow": "arrow", ".feather": "arrow"}
ALL_NULL = (
    "the column {!r} is null in every row. If it is a path, check its spelling, its namespace, and that it starts "
    "from the selected node; if it is a number, check that its values are numbers"
)
GUARDED = (
    "a spreadsheet would run {:,} of the fields as formulas, so they now start with an apostrophe; "
    "--verbatim leaves them as they are"
)


class RowCount(int):
    """The answer of a job whose rows have been written."""

    by_table: dict[str, int] | None = None
    by_file: dict[str, int] | None = None


@dataclass(frozen=True)
class Destination:
    """A file, or standard output if there is no path, or with no path and the kind "arrow" a table in memory."""

    path: str | None = None
    kind: str = ""  # csv, tsv, jsonl, parquet or arrow; lines, for one column with no quoting; tree; or none, to count
    guards_formulas: bool = True
    may_be_null: tuple[str, ...] = ()  # columns that nobody asked for, so that it is no surprise if they are empty
    limit: int | None = None
    is_stream: bool = False  # whether the Arrow table is read while the run goes on
    sql: str | None = None  # whose result goes there in place of the rows, which wait for it as Parquet

    def __post_init__(self) -> None:
        if self.limit is not None and (not isinstance(self.limit, Integral) or self.limit < 0):
            raise UsageError(f"the limit must be an integer, 0 or more, not {self.limit!r}")
        if self.sql is not None:
            from bsp.outputs.sql import check_sql

            check_sql(self.sql)

    @classmethod
    def of(cls, path: Any, guards_formulas: bool = True) -> "Destination":
        if not isinstance(path, str | bytes | os.PathLike | None):
            raise UsageError(f"an output must be the path of a file, not {path!r}")
        path = path and os.fsdecode(path)
        return cls(path, TABLES.get(os.path.splitext(split_extension(path or "")[0])[1].lower(), ""), guards_formulas)

    @property
    def is_table(self) -> bool:
        return bool(self.kind)

    @property
    def is_text(self) -> bool:
        return self.kind not in ("parquet", "arrow") and not self.sql

    @property
    def flows(self) -> bool:
        """Whether rows can leave before the run ends."""
        return not self.sql and (self.is_stream or (self.path is None and self.kind not in ("arrow", "none")))

    @property
    def needs_rows(self) -> str:
        """Name what was asked for that one value cannot give."""
        wishes = {
            "an output file": self.path,
            "a stream": self.is_stream,
            "a limit": self.limit is not None,
            "SQL": self.sql,
        }
        return next((wish for wish, is_asked in wishes.items() if is_asked), "")

    def of_table(self, name: str) -> "Destination":
        return self if self.sql or not self.path else replace(self, path=self.path.replace("{}", name))

    def for_table(self) -> "Destination":
        if self.path and not self.kind and not is_special(self.path):
            raise UsageError(f"cannot tell what to write to {self.path}: use .csv, .tsv, .jsonl, .parquet or .arrow")
        return replace(self, kind=self.kind or "csv")

    def for_nodes(self) -> "Destination":
        return replace(self, may_be_null=("parent", "name"))

    def _writer(self, types: Types, file: BinaryIO) -> Writer:
        if not self.is_text:
            return TableWriter(types, file, "sql" if self.sql else self.kind)
        return Writer(types) if self.kind == "none" else TextWriter(types, file, self.kind, self.guards_formulas)

    @contextlib.contextmanager
    def part_writer(self, path: str, types: Types) -> Iterator[Writer]:
        with (
            writing(self.path or os.path.dirname(path)),
            open(path, "wb") as file,
            packing(file, None if self.sql else self.path) as packed,
            self._writer(types, packed) as writer,
        ):
            yield writer

    def write_part(self, folder: str, types: Types, batches: Iterable[Sequence[Any]]) -> Part:
        with self.part_writer(path := Spool.new(folder).path("part"), types) as writer:
            for columns in batches:
                writer.write(columns)
        return self.part(path, writer)

    def part(self, path: str, writer: Writer) -> Part:
        """Describe one whose writer has closed."""
        return Part(path, writer.tally, self._framing(writer.types).body_of(path))

    def _framing(self, types: Types) -> Framing:
        if self.is_text:
            return Framing()
        if self.sql or self.kind == "parquet":
            from bsp.outputs.parquet_footer import ParquetFraming

            return ParquetFraming()
        from bsp.outputs.arrow_footer import ArrowFraming

        return ArrowFraming(schema_of(types))

    def limited(self, batches: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        left = self.limit
        for columns in batches if left != 0 else ():
            yield [column[:left] for column in columns]
            if left is not None and (left := left - len(columns[0])) <= 0:
                return

    def warnings_about(self, types: Types, tally: Tally) -> Iterator[str]:
        for name in types.keys() - self.may_be_null if tally.rows and self.limit is None else ():
            if tally.nulls[name] == tally.rows:
                yield ALL_NULL.format(name)
        if tally.guarded:
            yield GUARDED.format(tally.guarded)

    def _header(self, types: Types) -> tuple[bytes, Tally]:
        with packing(header := io.BytesIO(), self.path) as packed:
            writer = TextWriter(types, packed, self.kind, self.guards_formulas)
            writer.write_header()
            packed.write(b"")  # an archive of nothing still has one stream
        return header.getvalue(), writer.tally

    @contextlib.contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with (
            writing(self.path or "standard output"),
            whole_file(self.path, is_output=True) if self.path else standard_output() as output,
        ):
            yield output

    def join(self, types: Types, parts: Sequence[Part], warnings: set[str], spread: Spread = here) -> Any:
        """Put the parts together. Return the table, or the number of rows written."""
        tally = tally_of(parts)
        if self.kind == "arrow" and not self.path:
            import pyarrow as pa

            warnings.update(self.warnings_about(types, tally))
            return pa.Table.from_batches(_arrow_batches(parts), schema_of(types))
        framing = self._framing(types)
        if self.is_text:
            parts = [part for part in parts if part.tally.rows]
            if self.kind in ("csv", "tsv") or not parts:
                framing.head, header = self._header(types)
                tally = tally.plus(header)
        with self.opened() as output:
            if (
                self.kind == "arrow" and len(parts) == 1
            ):  # SQL's result may have dictionaries, which need their own blocks
                _rewrite_arrow(parts, types, output)
            else:
                join(framing, parts, output, self.path if self.path and not is_special(self.path) else None, spread)
        warnings.update(self.warnings_about(types, tally))
        return RowCount(tally.rows)


def tally_of(parts: Sequence[Part]) -> Tally:
    return reduce(Tally.plus, (part.tally for part in parts), NO_ROWS)


def _arrow_batches(parts: Sequence[Part]) -> Iterator[Any]:
    import pyarrow as pa

    for part in parts:
        with pa.OSFile(part.path) as file:
            yield from pa.ipc.open_stream(file)


def _rewrite_arrow(parts: Sequence[Part], types: Types, output: BinaryIO) -> None:
    import pyarrow.ipc

    with pyarrow.ipc.new_file(output, schema_of(types)) as writer:
        for batch in _arrow_batches(parts):
            writer.write_batch(batch)
