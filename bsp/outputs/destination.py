"""Where rows go, and in what form."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from bsp.base import files, urls
from bsp.base.files import is_special, writing
from bsp.base.packing import packing, split_extension
from bsp.base.sizes import size_of
from bsp.base.spool import Spool
from bsp.errors import UsageError
from bsp.outputs.file import File, arrow_batches
from bsp.outputs.joining import Part, Spread, here
from bsp.outputs.stores import store_of
from bsp.outputs.writer import NO_ROWS, Tally, Types, Writer, schema_of

if TYPE_CHECKING:  # it needs pyarrow
    from bsp.outputs.dataset import Dataset

FORMATS = ("csv", "tsv", "jsonl", "json", "arrow", "parquet")
TREE_FORMATS, PICTURES = ("newick", "nexus"), ("svg", "png")
CODECS = ("snappy", "zstd", "gzip", "brotli", "lz4", "none")
PART_SIZE = 256_000_000
STANDARD_OUTPUT = "/dev/stdout"
ONLY_TABLE = "rows"  # the name of a table that was given none
TABLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
TABLES |= {".arrow": "arrow", ".feather": "arrow"}
TREES = dict.fromkeys((".nwk", ".newick", ".nh", ".nhx", ".tre", ".tree", ".treefile"), "newick")
TREES |= dict.fromkeys((".nex", ".nexus", ".nxs", ".trees"), "nexus") | {".svg": "svg", ".png": "png"}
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
    """A file or a dataset. With no path it is standard output, or with the kind "arrow" a table in memory."""

    path: str | None = None
    kind: str = ""  # csv, tsv, jsonl, parquet or arrow; lines, for one column with no quoting; tree; or none, to count
    guards_formulas: bool = True
    may_be_null: tuple[str, ...] = ()  # columns that nobody asked for, so that it is no surprise if they are empty
    limit: int | None = None
    is_stream: bool = False  # whether the Arrow table is read while the run goes on
    sql: str | None = None  # whose result goes there in place of the rows, which wait for it as Parquet
    is_array: bool = False  # whether JSON's lines are the items of one array
    codec: str = CODECS[0]
    makes_folder: bool = False  # as a name with {} does
    # For a dataset, whose path ends with a slash:
    part_size: int = PART_SIZE
    partition_by: tuple[str, ...] = ()
    appends: bool = False

    def __post_init__(self) -> None:
        if self.limit is not None and (not isinstance(self.limit, Integral) or self.limit < 0):
            raise UsageError(f"the limit must be an integer, 0 or more, not {self.limit!r}")
        if self.sql is not None:
            from bsp.outputs.sql import check_sql

            check_sql(self.sql)

    @classmethod
    def of(
        cls,
        path: Any,
        guards_formulas: bool = True,
        *,
        to: str | None = None,
        compression: str | None = None,
        part_size: int | str | None = None,
        partition_by: str | Sequence[str] | None = None,
        append: bool | None = False,
    ) -> "Destination":
        """Check the options, and settle what they leave open."""
        wants_dataset = bool(append) or part_size is not None or partition_by is not None
        path = _path_of(path, wants_dataset)
        if to not in (None, *FORMATS):
            raise UsageError(f"unknown format {to!r} for the output; choose from {', '.join(FORMATS)}")
        if compression not in (None, *CODECS):
            raise UsageError(f"unknown compression {compression!r}; choose from {', '.join(CODECS)}")
        is_dataset = (path or "").endswith("/")
        kind = "jsonl" if to == "json" else to or ("parquet" if is_dataset else _kind_of(path or ""))
        if wants_dataset and not is_dataset:
            raise UsageError("--partition-by, --append and --part-size are for a dataset; give --output FOLDER/")
        if is_dataset and kind != "parquet":
            raise UsageError(f"a dataset is Parquet; for {to} name a file, such as 'FOLDER/{{}}.{to}'")
        if compression and kind != "parquet":
            raise UsageError("--compression is Parquet's codec; to compress text, end its name in .gz or .zst")
        if to in ("parquet", "arrow") and path is None:
            if files.is_watched():
                raise UsageError(f"{to} is not for a terminal; give --output, or redirect standard output")
            path = STANDARD_OUTPUT
        if to in ("parquet", "arrow") and split_extension(path or "")[1]:
            raise UsageError(f"only text is compressed by its name, so {to} cannot go to {urls.shown(path or '')}")
        return cls(
            path,
            kind,
            guards_formulas,
            is_array=to == "json",
            codec=compression or CODECS[0],
            makes_folder="{}" in (path or ""),
            part_size=size_of(part_size, "a part's size") or PART_SIZE,
            partition_by=_names_of(partition_by),
            appends=bool(append),
        )

    @property
    def shown(self) -> str:
        """Its name in messages, without a URL's secrets."""
        return "standard output" if self.path in (None, STANDARD_OUTPUT) else urls.shown(str(self.path))

    @property
    def is_written(self) -> bool:
        """Whether it goes to an output or to standard output, and not to the caller."""
        return bool(self.path) or self.kind not in ("arrow", "none")

    @property
    def is_dataset(self) -> bool:
        return (self.path or "").endswith("/")

    @property
    def local_path(self) -> str | None:
        """The path, if it is that of a plain file or a folder on disk."""
        is_local = self.path and not urls.is_url(self.path) and (self.is_dataset or not is_special(self.path))
        return self.path if is_local else None

    @property
    def _is_stored(self) -> bool:
        return bool(self.local_path) or urls.is_url(self.path or "")

    @property
    def is_table(self) -> bool:
        return bool(self.kind)

    @property
    def tree_form(self) -> str:
        """How its name says that a tree is to be written or drawn, if it does."""
        return _kind_of(self.path or "", TREES)

    @property
    def is_text(self) -> bool:
        return self.kind not in ("parquet", "arrow") and not self.sql

    @property
    def flows(self) -> bool:
        """Whether rows can leave before the run ends."""
        return not self.sql and (self.is_stream or (self.path is None and self.is_written))

    @property
    def needs_rows(self) -> str:
        """Name what was asked for that one value cannot give."""
        wishes = {
            "an output file": self.path,
            "--to": self.kind and self.is_written,
            "a stream": self.is_stream,
            "a limit": self.limit is not None,
            "SQL": self.sql,
        }
        return next((wish for wish, is_asked in wishes.items() if is_asked), "")

    def of_table(self, name: str) -> "Destination":
        """Put the name of a run's main table, or of its only one, in place of `{}`."""
        name = ONLY_TABLE if self.sql or not name else name
        return replace(self, path=self.path and self.path.replace("{}", name))

    @property
    def rest_folder(self) -> str | None:
        """Where further tables go, unless there is `{}` for them or no room. Readers of datasets pass over its name."""
        if not self.path or "{}" in self.path or not self._is_stored:
            return None
        folder, slash, name = self.path.rstrip("/").rpartition("/")
        if self.local_path and name in (".", ".."):
            folder, slash, name = os.path.abspath(self.path).rpartition("/")
        return None if urls.is_url(self.path) and folder.endswith(":/") else f"{folder}{slash}_{name}.rest"

    @property
    def extension(self) -> str:
        """What the name of a file in the rest folder has after its table's, and before any compression's."""
        return os.path.splitext(split_extension(self.path or "")[0])[1] or f".{'json' if self.is_array else self.kind}"

    @property
    def has_room(self) -> bool:
        """Whether further tables can go `beside` the main one."""
        return bool(self.sql or self.kind == "none" or "{}" in (self.path or "") or self._is_stored)

    def beside(self, name: str) -> "Destination":
        """Return the destination of a further table of the same run."""
        if self.sql:
            return self
        if "{}" in (self.path or "") or not self._is_stored:
            return replace(self.of_table(name), partition_by=())
        if not self.rest_folder:
            raise UsageError(f"the table {name!r} has no room beside {self.shown}; give --output '{self.shown}{{}}/'")
        ending = "/" if self.is_dataset else self.extension + split_extension(self.path or "")[1]
        return replace(self, path=f"{self.rest_folder}/{name}{ending}", partition_by=())

    @property
    def _missing_folders(self) -> list[str]:
        """Those that are to be made for a file, from the innermost."""
        folders = Path(self.local_path).parents if self.makes_folder and self.local_path else ()
        return [str(folder) for folder in folders if not os.path.exists(folder)]

    def check(self, others: Sequence[str]) -> None:
        """Refuse, before any work is done, an output that cannot or must not be written."""
        assert self.path is not None
        store = store_of(self.path)
        with store.writing():
            if not self.is_dataset and store.is_folder(self.path):
                raise UsageError(f"cannot write {self.shown}: it is a folder; for a dataset, end its name with /")
        if not (self.is_dataset or urls.is_url(self.path) or self._missing_folders):
            return files.check_destination(self.path, others)
        files.check_compression(self.shown)
        with store.writing():
            if self.is_dataset and "{}" not in self.path:
                self._dataset.check_room(self.rest_folder)
            trial = store.staging_name(re.sub(r"{}.*", ONLY_TABLE, self.path))
            try:
                store.make_folder(trial)
                store.open(f"{trial}/trial", "wb").close()
            finally:
                store.remove_staging(trial)

    @property
    def _dataset(self) -> "Dataset":
        from bsp.outputs.dataset import Dataset

        return Dataset(self.path or "", self.partition_by, self.part_size, self.codec, self.appends)

    @property
    def file(self) -> File:
        if self.sql:
            return File(None, "sql", False, False, CODECS[0])
        return File(self.path, self.kind, self.guards_formulas, self.is_array, self.codec)

    @property
    def _form(self) -> "File | Dataset":
        return self._dataset if self.is_dataset and not self.sql else self.file

    def next_key(self, column: str, first: int) -> int:
        """The keys of appended rows go on from those that are there, so that a join never mixes two loads."""
        if not self.appends or self.sql:
            return first
        from bsp.outputs.dataset import greatest_in

        greatest = greatest_in(str(self.path), column)
        return first if greatest is None else greatest + 1

    def for_table(self) -> "Destination":
        if self.path and not self.kind and not is_special(self.path):
            advice = "use .csv, .tsv, .jsonl, .parquet or .arrow, end a folder with /, or add --to"
            raise UsageError(f"cannot tell what to write to {self.shown}: {advice}")
        return replace(self, kind=self.kind or "csv")

    def for_nodes(self) -> "Destination":
        return replace(self, may_be_null=("parent", "name"))

    @contextlib.contextmanager
    def part_writer(self, path: str, types: Types) -> Iterator[Writer]:
        with (
            writing(self.local_path or os.path.dirname(path)),
            open(path, "wb") as file,
            packing(file, None if self.sql else self.path) as packed,
            self._form.writer(types, packed) as writer,
        ):
            yield writer

    def write_part(self, folder: str, types: Types, batches: Iterable[Sequence[Any]]) -> Part:
        with self.part_writer(path := Spool.new(folder).path("part"), types) as writer:
            for columns in batches:
                writer.write(columns)
        return self.part(path, writer)

    def part(self, path: str, writer: Writer) -> Part:
        """Describe one whose writer has closed."""
        return self._form.part(path, writer)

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

    @contextlib.contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        store = store_of(self.path or "")
        with writing(self.shown), files.outputs_together() as publish:
            for folder in reversed(self._missing_folders):
                with files.hold_back(lambda _: None, partial(store.remove_if_empty, folder)):
                    store.make_folder(folder)
            with store.whole_file(self.path) if self.path else files.standard_output() as output:
                yield output
            publish()

    def join(self, types: Types, parts: Sequence[Part], warnings: set[str], spread: Spread = here) -> Any:
        """Put the parts together. Return the table, or the number of rows written."""
        tally = tally_of(parts)
        if self.kind == "arrow" and not self.path:
            import pyarrow as pa

            warnings.update(self.warnings_about(types, tally))
            return pa.Table.from_batches(arrow_batches(parts), schema_of(types))
        if self.is_dataset:
            self._dataset.write(types, parts, warnings, spread)
        else:
            with self.opened() as output:
                tally = tally.plus(self.file.write(types, parts, output, self.local_path, spread))
        warnings.update(self.warnings_about(types, tally))
        return self.count(tally.rows)

    def count(self, rows: int) -> RowCount:
        count = RowCount(rows)
        count.by_file = {self.shown: rows} if self.path else None
        return count


def _kind_of(path: str, kinds: dict[str, str] = TABLES) -> str:
    return kinds.get(os.path.splitext(split_extension(path)[0])[1].lower(), "")


def _path_of(given: Any, wants_dataset: bool) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str | bytes | os.PathLike):
        raise UsageError(f"an output must be a path or a URL, not {given!r}")
    path = urls.path_of(os.fsdecode(given)) or os.fsdecode(given)
    if urls.is_http(path) or (urls.is_url(path) and re.search(r"\?[^/@]*=", path)):
        raise UsageError(f"cannot write {urls.shown(path)}: an output's URL is not HTTP, and has no query")
    if path and not _kind_of(path) and (wants_dataset or re.fullmatch(r"[\w+.-]+://[^/]*", path)):
        return path.removesuffix("/") + "/"  # a `Path` cannot keep its slash, and a bucket needs none
    return path


def _names_of(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    are_names = isinstance(names, Sequence) and all(name and isinstance(name, str) for name in names)
    if not are_names or len(set(names)) < len(names):
        raise UsageError(f"--partition-by takes the names of different columns, not {given!r}")
    return tuple(names)


def tally_of(parts: Sequence[Part]) -> Tally:
    return reduce(Tally.plus, (part.tally for part in parts), NO_ROWS)
