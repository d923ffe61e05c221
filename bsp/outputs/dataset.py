"""A folder of Parquet files. The workers write them in a hidden place, and the root then moves them in."""

import contextlib
import io
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from bsp.base import urls
from bsp.base.files import hold_back
from bsp.errors import Error, UsageError
from bsp.outputs.joining import Part, Spread, here, join
from bsp.outputs.parquet_footer import MAGIC, ParquetFraming
from bsp.outputs.pieces import NULL, PARTITION_TYPES, PieceWriter, check_count, type_name
from bsp.outputs.stores import Disk, store_of
from bsp.outputs.writer import Tally, Types

PINNING = "to give every load the same schema, write the first with --save-schema and the others with --use-schema"
EMPTY_VALUE = "the partition {} is for an empty string, and Spark refuses a dataset that has one"
RESPELLED = "the partition {} is for text, which most readers would take for {}; give them the column's type"
MERGED = (
    "most readers would take the partitions {} and {} for one, since they guess a type from the names; "
    "partition by a column that starts with a letter, as from --sql \"SELECT *, 'v' || {} AS part FROM rows\""
)


def _as_guessed(text: str) -> Any:
    """Return what DuckDB, Polars or pyarrow may make of the value in a folder's name."""
    if re.fullmatch(r"-?[0-9]+|0[xX][0-9a-fA-F]+", text):
        return int(text, 16 if "x" in text.lower() else 10)
    if re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]+)?", text):
        return float(text)
    if date := re.fullmatch(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})", text):
        return f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}"
    return text.lower() if text.lower() in ("true", "false") else None


def _check_texts(column: str, texts: Iterable[str]) -> Iterator[str]:
    """Refuse the values of one level's folders if a reader would merge two, and warn if it would change one."""
    guessed = {text: _as_guessed(text) for text in sorted(texts) if text not in ("", NULL)}
    if None in guessed.values():  # then all are read as text
        return
    seen: dict[Any, str] = {}
    for text, value in guessed.items():
        if (other := seen.setdefault(value, text)) != text:
            raise Error(MERGED.format(f"{column}={other}", f"{column}={text}", column))
    changed = (RESPELLED.format(f"{column}={text}", value) for text, value in guessed.items() if str(value) != text)
    yield from islice(changed, 1)


def _assemble(task: tuple[str, str, Sequence[Part]]) -> None:
    dataset, path, parts = task
    store = store_of(dataset)
    if urls.is_url(path) or os.path.isdir(os.path.dirname(path)):  # a host may share the scratch folder alone
        with store.writing(), store.open(path, "wb") as file:
            join(ParquetFraming(), parts, file, None, here)


def _columns_of(file: Any) -> tuple[dict[str, str], dict[str, str]]:
    """Return the types of a Parquet file's columns, and of those that we have put in its folders' names."""
    metadata = pyarrow.parquet.read_metadata(file)
    stored = {field.name: type_name(field.type) for field in metadata.schema.to_arrow_schema()}
    # A map's type names its column, and a list's its items, as the writer pleased.
    stored = {name: re.sub(r" \('.*?'\)|(?<=list<)\w+: ", "", type) for name, type in stored.items()}
    return stored, json.loads((metadata.metadata or {}).get(PARTITION_TYPES.encode(), "{}"))


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in {**old, **new}:
        if name not in old or name not in new:
            yield f"the column {name!r} is {'new' if name in new else 'missing'}"
        elif old[name] != new[name]:
            yield f"the column {name!r} is {new[name][:200]} here and {old[name][:200]} there"


class Dataset(NamedTuple):
    path: str  # with a slash at its end
    partition_by: Sequence[str]
    part_size: int
    codec: str
    appends: bool

    def writer(self, types: Types, file: BinaryIO) -> PieceWriter:
        return PieceWriter(types, file, self.partition_by, self.part_size, self.codec)

    def part(self, path: str, writer: Any) -> Part:
        return Part(path, writer.tally, (0, 0), pieces=writer.pieces)

    def check_room(self, rest_folder: str | None = None) -> list[str]:
        """Return the parts that are there, if new ones may go beside them."""
        store, shown = store_of(self.path), urls.shown(self.path)
        if os.path.isfile(self.path.rstrip("/")):
            raise UsageError(f"cannot write the dataset {shown}: it is a file")
        names = store.files(self.path)
        if self.appends:
            names = [name for name in names if not re.search(r"(^|/)[_.][^/=]*(/|$)", name)]  # as readers do
        else:
            names = [name for name in names if not name.startswith(".hillfold-")]
            if names or (rest_folder and store.files(rest_folder)):
                full = shown if names else f"{urls.shown(rest_folder or '')}/, for its other tables,"
                raise UsageError(f"the folder {full} is not empty; add --append, remove it, or choose another")
        for name in names:
            keys = [unquote(folder.partition("=")[0]) for folder in name.split("/")[:-1]]
            if keys != list(self.partition_by):
                advice = f"give --partition-by {','.join(keys)}" if keys else "leave out --partition-by"
                raise UsageError(f"cannot append to {shown}, which has {name}; if it is a dataset, {advice}")
        return names

    def _check_fit(self, store: Disk, model: PieceWriter, adds_parts: bool) -> list[str]:
        """Return the old parts. The oldest and the newest stand for all."""
        names, shown = sorted(self.check_room(), key=os.path.basename), urls.shown(self.path)
        stored, in_folders = _columns_of(pa.BufferReader(model.encoded()))
        for name in dict.fromkeys(names[:1] + names[-1:]) if adds_parts else ():
            with store.open(self.path + name, "rb") as file:
                try:
                    old, old_in_folders = _columns_of(file)
                except pa.ArrowInvalid:
                    raise UsageError(f"cannot append to {shown}: {name} is not Parquet") from None
            if found := list(_differences(in_folders | old_in_folders | old, in_folders | stored)):
                listed = "; ".join(found[:5]) + f"; and {len(found) - 5:,} more" * (len(found) > 5)
                raise Error(f"the rows do not fit the dataset {shown}: {listed}. {PINNING.capitalize()}")
        return names

    def _files(self, parts: Sequence[Part]) -> list[tuple[str, list[Part]]]:
        """Deal each partition's pieces, in order, into files of about the size. Return each with its folder."""
        files, sizes = defaultdict[str, list[list[Part]]](lambda: [[]]), Counter[str]()
        for part in parts:
            for folder, rows, begin, footer, end in part.pieces:
                if sizes[folder] and sizes[folder] + (end - begin) / 2 > self.part_size:
                    files[folder].append([])
                    sizes[folder] = 0
                files[folder][-1].append(Part(part.path, Tally(rows, 0, Counter()), (begin + len(MAGIC), footer), end))
                sizes[folder] += end - begin
        check_count(len(files), self.partition_by)
        return [(folder, pieces) for folder in sorted(files) for pieces in files[folder]]

    def _check_partitions(self, model: PieceWriter, paths: Sequence[str]) -> Iterator[str]:
        """Yield warnings."""
        for level, (column, type) in enumerate(model.partition_types.items()):
            texts = {path.split("/")[level].partition("=")[2] for path in paths}
            yield from [EMPTY_VALUE.format(f"{column}=")] * ("" in texts)
            yield from _check_texts(column, texts) if type == "string" else ()

    def write(self, types: Types, parts: Sequence[Part], warnings: set[str], spread: Spread) -> None:
        store, model, files = store_of(self.path), self.writer(types, io.BytesIO()), self._files(parts)
        with store.writing():
            old, staging = self._check_fit(store, model, bool(files)), store.staging_name(self.path)
        warnings.update(self._check_partitions(model, [*old, *(folder for folder, _ in files)]))
        # Names sort by run, and then by row. Those that wait do not end in .parquet, so no glob finds them.
        run, digits = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{os.urandom(4).hex()}", max(len(str(len(files))), 5)
        keeps_schema = not (files or old or self.partition_by)
        folders = [""] if keeps_schema else [folder for folder, _ in files]
        names = [f"{folder}part-{run}-{number:0{digits}}.parquet" for number, folder in enumerate(folders)]
        tasks = [(self.path, f"{staging}/{number}", pieces) for number, (_, pieces) in enumerate(files)]
        with hold_back(partial(self._move_in, store, model, staging, names), partial(store.remove_staging, staging)):
            with store.writing():
                store.make_folder(staging)
                if keeps_schema:
                    with store.open(f"{staging}/0", "wb") as file:
                        file.write(model.encoded().to_pybytes())
            spread(_assemble, tasks)
            with store.writing():
                written = set(store.files(staging))
            here(_assemble, [task for number, task in enumerate(tasks) if str(number) not in written])

    def _move_in(
        self, store: Disk, model: PieceWriter, staging: str, names: Sequence[str], undo: contextlib.ExitStack
    ) -> None:
        folders = sorted({"", *(name[: slash.end()] for name in names for slash in re.finditer("/", name))})

        def move(root: str, sources: Sequence[str]) -> list[str]:
            for folder in folders:
                if folder or not os.path.isdir(root):
                    undo.callback(store.remove_if_empty, root + folder)
                store.make_folder(root + folder)
            for path in (paths := [root + name for name in names]):
                undo.callback(store.remove, path)
            store.move(list(zip(sources, paths, strict=True)))
            return paths

        with store.writing():
            sources, path = [f"{staging}/{number}" for number in range(len(names))], self.path.rstrip("/")
            if not urls.is_url(path) and not os.path.lexists(path):  # a new folder on disk appears in one step
                sources = move(whole := f"{staging}/whole/", sources)
                for parent in (each for each in reversed(Path(path).parents) if not each.exists()):
                    undo.callback(store.remove_if_empty, str(parent))
                    store.make_folder(str(parent))
                with contextlib.suppress(OSError):  # another run may have come first
                    os.rename(whole, path)
                    undo.callback(os.rename, path, whole)
                    return
            self._check_fit(store, model, bool(names))
            move(self.path, sources)


def greatest_in(path: str, column: str) -> int | None:
    """Return the greatest value of a column of integers in the parts that we have written to a dataset."""
    found = []
    with (store := store_of(path)).writing():
        for name in (name for name in store.files(path) if re.search(r"(^|/)part-[^/]*\.parquet$", name)):
            with store.open(path + name, "rb") as file:
                metadata = pyarrow.parquet.read_metadata(file)
            places = [at for at in range(metadata.num_columns) if metadata.schema.column(at).path == column]
            chunks = (metadata.row_group(group).column(at) for at in places for group in range(metadata.num_row_groups))
            found += [chunk.statistics.max for chunk in chunks if chunk.num_values]
    return max(found, default=None)
