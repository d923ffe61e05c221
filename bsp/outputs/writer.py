"""Write batches of rows to one open file."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple, TypeAlias

GROUP_BYTES, COLUMN_BYTES = 1 << 24, 1 << 18  # a wide group is up to 4 times as large, since each column has a cost
ARRAY_START, ARRAY_COMMA, ARRAY_END = b"[\n", b",\n", b"\n]\n"
#: Each column's Arrow type, or its alias. Text is spelled from the arrays alone, so it needs only the names.
Types: TypeAlias = Mapping[str, Any]


class Tally(NamedTuple):
    rows: int
    guarded: int  # fields that were kept from being formulas
    nulls: Counter[str]  # by column

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.rows + other.rows, self.guarded + other.guarded, self.nulls + other.nulls)

    @classmethod
    def of(cls, names: Types, columns: Sequence[Any], guarded: int = 0) -> "Tally":
        nulls = Counter({name: column.null_count for name, column in zip(names, columns, strict=True)})
        return cls(len(columns[0]), guarded, nulls)


NO_ROWS = Tally(0, 0, Counter())


def group_bytes(columns: int) -> int:
    return min(max(GROUP_BYTES, COLUMN_BYTES * columns), 4 * GROUP_BYTES)


def schema_of(types: Types) -> Any:
    import pyarrow as pa

    return pa.schema(
        [(name, pa.type_for_alias(type) if isinstance(type, str) else type) for name, type in types.items()]
    )


class Writer(contextlib.AbstractContextManager["Writer"]):
    """Only counts the rows."""

    def __init__(self, types: Types) -> None:
        self.types, self.tally = types, NO_ROWS

    def write(self, columns: Sequence[Any]) -> None:
        self.tally = self.tally.plus(Tally.of(self.types, columns, self._put(columns)))

    def _put(self, columns: Sequence[Any]) -> int:
        """Return how many fields were guarded."""
        return 0

    def __exit__(self, *failure: object) -> None:
        pass


class TextWriter(Writer):
    def __init__(self, types: Types, file: BinaryIO, kind: str, guards_formulas: bool, is_array: bool) -> None:
        super().__init__(types)
        self._is_array, self._has_items = is_array, False
        self._file, self._kind, self._guards_formulas = file, kind, guards_formulas

    def write_header(self) -> None:
        from bsp.outputs.arrays import from_texts

        if self._kind in ("csv", "tsv"):
            self.tally = self.tally._replace(guarded=self._put([from_texts([name]) for name in self.types]))
        elif self._is_array:
            self._file.write(ARRAY_START)

    def separate(self) -> None:
        """Make way for more rows."""
        if self._is_array and self._has_items:
            self._file.write(ARRAY_COMMA)
        self._has_items = True

    def write_footer(self) -> None:
        if self._is_array:
            self._file.write(ARRAY_END)

    def _put(self, columns: Sequence[Any]) -> int:
        from bsp.outputs import text

        guarded = 0
        if self._kind in text.DELIMITERS:
            lines, guarded = text.delimited_rows(columns, self._kind, self._guards_formulas)
        else:
            lines = text.json_rows(columns, list(self.types)) if self._kind == "jsonl" else text.lines(columns[0])
        if lines:
            self.separate()
        self._file.write(bytes(lines[:-1]).replace(b"\n", ARRAY_COMMA) if self._is_array else lines)
        return guarded


class TableWriter(Writer):
    """Gathers batches into row groups of a useful size. The kind is arrow, parquet, or sql for DuckDB's input."""

    def __init__(self, types: Types, file: BinaryIO, kind: str, codec: str = "snappy") -> None:
        super().__init__(types)
        self._schema, self._held, self._held_bytes = schema_of(types), list[Any](), 0
        if kind != "arrow":
            from bsp.outputs.parquet import parquet_writer

            # Statistics leave NaN out, and DuckDB would skip or pass whole groups on their word.
            self._writer: Any = parquet_writer(file, self._schema, codec, has_statistics=kind != "sql")
        else:
            import pyarrow.ipc

            self._writer = pyarrow.ipc.new_stream(file, self._schema)

    def _put(self, columns: Sequence[Any]) -> int:
        import pyarrow as pa

        self._held.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= group_bytes(len(columns)):
            self._write_group()
        return 0

    def _write_group(self) -> None:
        import pyarrow as pa

        held, self._held, self._held_bytes = self._held, [], 0
        self._writer.write_table(pa.Table.from_batches(held))

    def __exit__(self, *failure: object) -> None:
        with contextlib.closing(self._writer):
            if self._held and not failure[0]:
                self._write_group()
