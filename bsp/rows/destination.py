"""Where rows go, and in what form."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from typing import Any, BinaryIO, NamedTuple

from bsp.base.files import copy_range, is_special, whole_file, writing
from bsp.base.packing import packing, split_extension
from bsp.base.spool import Spool
from bsp.errors import UsageError
from bsp.rows.writer import NO_ROWS, TableWriter, Tally, TextWriter, Types, Writer

TABLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
ALL_NULL = (
    "the column {!r} is null in every row. If it is a path, check its spelling, its namespace, and that it starts "
    "from the selected node; if it is a number, check that its values are numbers"
)
GUARDED = (
    "a spreadsheet would run {:,} of the fields as formulas, so they now start with an apostrophe; "
    "--verbatim leaves them as they are"
)


class Part(NamedTuple):
    path: str
    tally: Tally

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def within(self, folder: str) -> "Part":
        """A resumed job has its parts in a new scratch folder."""
        return self._replace(path=os.path.join(folder, self.name))


class RowCount(int):
    """The answer of a job whose rows have been written."""


@dataclass(frozen=True)
class Destination:
    """A file, or standard output if there is no path, or an Arrow table if the kind is "arrow"."""

    path: str | None = None
    kind: str = ""  # csv, tsv, jsonl, parquet or arrow; lines, for one column with no quoting; or none, to count
    guards_formulas: bool = True
    may_be_null: tuple[str, ...] = ()  # columns that nobody asked for, so that it is no surprise if they are empty
    limit: int | None = None
    is_stream: bool = False  # whether the Arrow table is read while the run goes on

    def __post_init__(self) -> None:
        if self.limit is not None and (not isinstance(self.limit, Integral) or self.limit < 0):
            raise UsageError(f"the limit must be an integer, 0 or more, not {self.limit!r}")

    @classmethod
    def of(cls, path: Any, guards_formulas: bool = True) -> "Destination":
        path = path and os.fsdecode(path)
        return cls(path, TABLES.get(os.path.splitext(split_extension(path or "")[0])[1].lower(), ""), guards_formulas)

    @property
    def is_table(self) -> bool:
        return bool(self.kind)

    @property
    def is_text(self) -> bool:
        return self.kind not in ("parquet", "arrow")

    @property
    def flows(self) -> bool:
        """Whether rows can leave before the run ends."""
        return self.is_stream or (self.path is None and self.kind not in ("arrow", "none"))

    @property
    def needs_rows(self) -> str:
        """Name what was asked for that one value cannot give."""
        return "an output file" if self.path else "a stream" if self.is_stream else "a limit" * (self.limit is not None)

    def for_table(self) -> "Destination":
        if self.path and not self.kind and not is_special(self.path):
            raise UsageError(f"cannot tell what to write to {self.path}: use .csv, .tsv, .jsonl or .parquet")
        return replace(self, kind=self.kind or "csv")

    def for_nodes(self) -> "Destination":
        return replace(self, may_be_null=("parent", "name"))

    def for_query(self, columns: Any) -> "Destination":
        return self if columns else replace(self, may_be_null=("value",))

    def _writer(self, types: Types, file: BinaryIO) -> Writer:
        if not self.is_text:
            return TableWriter(types, file, self.kind)
        return Writer(types) if self.kind == "none" else TextWriter(types, file, self.kind, self.guards_formulas)

    @contextlib.contextmanager
    def part_writer(self, path: str, types: Types) -> Iterator[Writer]:
        with (
            writing(self.path or os.path.dirname(path)),
            open(path, "wb") as file,
            packing(file, self.path) as packed,
            self._writer(types, packed) as writer,
        ):
            yield writer

    def write_part(self, folder: str, types: Types, batches: Iterable[Sequence[Any]]) -> Part:
        with self.part_writer(path := Spool.new(folder).path("part"), types) as writer:
            for columns in batches:
                writer.write(columns)
        return Part(path, writer.tally)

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

    def _join_text(self, types: Types, parts: Sequence[Part], output: BinaryIO) -> Tally:
        parts, header = [part for part in parts if part.tally.rows], NO_ROWS
        if self.kind in ("csv", "tsv") or not parts:  # an archive of nothing still has one stream
            with packing(output, self.path) as packed:
                writer = TextWriter(types, packed, self.kind, self.guards_formulas)
                writer.write_header()
                header = writer.tally
        for part in parts:
            copy_range(part.path, 0, os.path.getsize(part.path), output)
        return header

    def join(self, types: Types, parts: Sequence[Part], warnings: set[str]) -> Any:
        """Put the parts together. Return the table, or the number of rows written."""
        tally = reduce(Tally.plus, (part.tally for part in parts), NO_ROWS)
        if self.kind == "arrow":
            import pyarrow as pa

            warnings.update(self.warnings_about(types, tally))
            with contextlib.ExitStack() as stack:
                return pa.concat_tables(
                    pa.ipc.open_stream(stack.enter_context(pa.OSFile(part.path))).read_all() for part in parts
                )
        with (
            writing(self.path or "standard output"),
            whole_file(self.path, is_output=True) if self.path else open(1, "wb", closefd=False) as output,
        ):
            if self.kind == "parquet":
                from bsp.rows import parquet_footer

                parquet_footer.join([part.path for part in parts], output)
            else:
                tally = tally.plus(self._join_text(types, parts, output))
        warnings.update(self.warnings_about(types, tally))
        return RowCount(tally.rows)
