"""Where rows go, and in what form."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

from bsp.base.files import copy_range, is_special, whole_file, writing
from bsp.base.packing import packing, split_extension
from bsp.base.spool import Spool
from bsp.errors import UsageError

GROUP_BYTES = 1 << 24
TABLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
#: Arrow's name for each column's type. A "json" column holds JSON text, which JSON Lines takes as it is.
Types = Mapping[str, str]
ALL_NULL = (
    "the column {!r} is null in every row. If it is a path, check its spelling, its namespace, and that it starts "
    "from the selected node; if it is a number, check that its values are numbers"
)


class Part(NamedTuple):
    path: str
    rows: int
    guarded: int
    nulls: Counter[str]  # by column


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
    may_be_null: tuple[str, ...] = ()  # columns that nobody asked for, so that it is no surprise if they are empty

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

    def for_table(self) -> "Destination":
        if self.path and not self.kind and not is_special(self.path):
            raise UsageError(f"cannot tell what to write to {self.path}: use .csv, .tsv, .jsonl or .parquet")
        return replace(self, kind=self.kind or "csv")

    def for_nodes(self) -> "Destination":
        return replace(self, may_be_null=("parent", "name"))

    def for_query(self, columns: Any) -> "Destination":
        return self if columns else replace(self, may_be_null=("value",))

    def _nulls(self, types: Types, group: Any) -> dict[str, int]:
        nulls = {name: column.null_count for name, column in zip(types, group.columns, strict=True)}
        for name in (name for name, kind in types.items() if kind == "json" and self.kind == "jsonl"):
            from bsp.rows import text

            nulls[name] += text.count_json_nulls(group[name])  # which other destinations get as nulls already
        return nulls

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

    def write_part(self, folder: str, types: Types, batches: Iterable[Sequence[Any]]) -> Part:
        path, rows, guarded = Spool.new(folder).path("part"), 0, 0
        nulls = Counter[str]()
        with writing(self.path or folder), contextlib.ExitStack() as stack:
            file = stack.enter_context(packing(stack.enter_context(open(path, "wb")), self.path))
            table = self.kind in ("arrow", "parquet") and stack.enter_context(self._table_writer(file, types))
            for group in _groups(batches, _schema(types)):
                rows += len(group)
                nulls.update(self._nulls(types, group))
                if table:
                    table.write_table(group)
                for batch in () if table or self.kind == "none" else group.to_batches():
                    lines, count = self._spell(types, batch.columns)
                    guarded += count
                    file.write(lines)
        return Part(path, rows, guarded, nulls)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with (
            writing(self.path or "standard output"),
            whole_file(self.path, is_output=True) if self.path else open(1, "wb", closefd=False) as file,
        ):
            yield file

    def join(self, types: Types, parts: Sequence[Part], warnings: set[str]) -> Any:
        """Put the parts together. Return the table, or the number of rows written."""
        import pyarrow as pa

        rows = sum(part.rows for part in parts)
        for name in types.keys() - self.may_be_null if rows else ():
            if all(part.nulls[name] == part.rows for part in parts):
                warnings.add(ALL_NULL.format(name))
        if self.kind == "arrow":
            with contextlib.ExitStack() as stack:
                return pa.concat_tables(
                    pa.ipc.open_stream(stack.enter_context(pa.OSFile(part.path))).read_all() for part in parts
                )
        guarded = sum(part.guarded for part in parts)
        with self._opened() as output:
            if self.kind == "parquet":
                from bsp.rows import parquet_footer

                parquet_footer.join([part.path for part in parts], output)
            else:
                header = memoryview(b"")
                if self.kind in ("csv", "tsv"):
                    from bsp.rows.arrays import from_strings

                    header, count = self._spell(types, [from_strings([name]) for name in types])
                    guarded += count
                if header or not rows:  # an archive of nothing still has one stream
                    with packing(output, self.path) as packed:
                        packed.write(header)
                for part in (part for part in parts if part.rows):
                    copy_range(part.path, 0, os.path.getsize(part.path), output)
        if guarded:
            warnings.add(
                f"a spreadsheet would run {guarded:,} of the fields as formulas, so they now start with an apostrophe; "
                "--verbatim leaves them as they are"
            )
        return RowCount(rows)
