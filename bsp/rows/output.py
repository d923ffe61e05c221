"""Where rows go, and in what form."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

from bsp.errors import UsageError
from bsp.files import copy_range, is_special, whole_file, writing

GROUP_BYTES = 1 << 24
TABLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
#: Arrow's name for each column's type. A "json" column holds JSON text, which JSON Lines takes as it is.
Types = Mapping[str, str]


class Part(NamedTuple):
    path: str
    rows: int
    guarded: int


class RowCount(int):
    """The answer of a job whose rows have been written."""


def _schema(types: Types) -> Any:
    import pyarrow as pa

    return pa.schema(
        [(name, pa.type_for_alias("large_string" if kind == "json" else kind)) for name, kind in types.items()]
    )


def _groups(batches: Iterable[Sequence[Any]], schema: Any) -> Iterator[Any]:
    """Gather batches into tables that make row groups of a useful size."""
    import pyarrow as pa

    held, size = [], 0
    for columns in batches:
        held.append(pa.RecordBatch.from_arrays(columns, schema=schema))
        size += held[-1].nbytes
        if size >= GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


@dataclass(frozen=True)
class Destination:
    """A file, or standard output if there is no path, or an Arrow table if the kind is "arrow"."""

    path: str | None = None
    kind: str = ""  # csv, tsv, jsonl, parquet or arrow; lines, for one column with no quoting; or none, to count
    guards_formulas: bool = True

    @classmethod
    def of(cls, path: Any, guards_formulas: bool = True) -> "Destination":
        path = path and os.fsdecode(path)
        return cls(path, TABLES.get(os.path.splitext(path or "")[1].lower(), ""), guards_formulas)

    @property
    def is_table(self) -> bool:
        return bool(self.kind)

    @property
    def is_text(self) -> bool:
        return self.kind not in ("parquet", "arrow")

    def for_table(self) -> "Destination":
        if self.path and not self.kind and not is_special(self.path):
            raise UsageError(f"cannot tell what to write to {self.path}: use .csv, .tsv, .jsonl or .parquet")
        return replace(self, kind=self.kind or "csv")

    def _spell(self, types: Types, columns: Sequence[Any]) -> tuple[memoryview, int]:
        from bsp.rows import text

        if self.kind == "jsonl":
            return text.json_rows(columns, list(types), [kind == "json" for kind in types.values()]), 0
        return (
            (text.lines(columns[0]), 0)
            if self.kind == "lines"
            else text.delimited_rows(columns, self.kind, self.guards_formulas)
        )

    def _table_writer(self, file: BinaryIO, types: Types) -> Any:
        if self.kind == "arrow":
            import pyarrow.ipc

            return pyarrow.ipc.new_stream(file, _schema(types))
        import pyarrow.parquet

        # Dictionaries for text alone: trying them on numbers costs more than it saves.
        strings = [name for name, kind in types.items() if kind in ("large_string", "json")]
        return pyarrow.parquet.ParquetWriter(file, _schema(types), store_schema=False, use_dictionary=strings)

    def write_part(self, stem: str, types: Types, batches: Iterable[Sequence[Any]]) -> Part:
        path, rows, guarded = f"{stem}-{os.urandom(6).hex()}", 0, 0  # a retry may run beside its first try
        with writing(self.path or os.path.dirname(stem)), open(path, "wb") as file, contextlib.ExitStack() as stack:
            table = self.kind in ("arrow", "parquet") and stack.enter_context(self._table_writer(file, types))
            for group in _groups(batches, _schema(types)):
                rows += len(group)
                if table:
                    table.write_table(group)
                for batch in () if table or self.kind == "none" else group.to_batches():
                    lines, count = self._spell(types, batch.columns)
                    guarded += count
                    file.write(lines)
        return Part(path, rows, guarded)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with (
            writing(self.path or "standard output"),
            whole_file(self.path) if self.path else open(1, "wb", closefd=False) as file,
        ):
            yield file

    def join(self, types: Types, parts: Sequence[Part], warnings: set[str]) -> Any:
        """Put the parts together. Return the table, or the number of rows written."""
        import pyarrow as pa

        if self.kind == "arrow":
            with contextlib.ExitStack() as stack:
                return pa.concat_tables(
                    pa.ipc.open_stream(stack.enter_context(pa.OSFile(part.path))).read_all() for part in parts
                )
        guarded = sum(part.guarded for part in parts)
        with self._opened() as output:
            if self.kind == "parquet":
                from bsp.rows import parquet

                parquet.join([part.path for part in parts], output)
            else:
                if self.kind in ("csv", "tsv"):
                    header, count = self._spell(types, [pa.array([name], pa.large_string()) for name in types])
                    guarded += count
                    output.write(header)
                for part in parts:
                    copy_range(part.path, 0, os.path.getsize(part.path), output)
        if guarded:
            warnings.add(
                f"a spreadsheet would run {guarded:,} of the fields as formulas, so they now start with an apostrophe; "
                "--verbatim leaves them as they are"
            )
        return RowCount(sum(part.rows for part in parts))
