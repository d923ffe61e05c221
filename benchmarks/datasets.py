"""A large load into a partitioned dataset."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import DATA, Bench, Row, hillfold, run_once

PARTITIONS, MOST_MEGABYTES = 100, 800


def _event(writer: inputs.Writer) -> str:
    """The partitions come in no order, so that all are open at once."""
    user = {"id": writer.randrange(10**9), "name": writer.words(2, 2)}
    event = {"shop": writer.randrange(PARTITIONS), "user": user, "price": writer.randrange(10**5) / 100}
    return json.dumps(event | {"tags": writer.words(0, 4).split(), "text": writer.words(5, 60)}) + "\n"


def partitions(bench: Bench) -> Iterator[Row]:
    import pyarrow.parquet

    path = inputs.records("events-{}.jsonl", bench.size(1e10), "", _event, "")
    with path.open("rb") as file:
        lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))
    with TemporaryDirectory(dir=DATA) as folder:
        output = "--output", f"{folder}/events/", "--partition-by", "shop"
        run = run_once(hillfold(path, "--all-columns", *output, "--workers", 2))
        parts = list(Path(folder).glob("events/*/*.parquet"))
        rows, folders = sum(pyarrow.parquet.read_metadata(part).num_rows for part in parts), {p.parent for p in parts}
    if (rows, len(folders)) != (lines, PARTITIONS):
        raise SystemExit(f"{lines} lines became {rows} rows in {len(folders)} partitions")
    result = f"{run.megabytes:.0f} MB a rank; {run.seconds:.0f} s on two workers, {len(parts)} files"
    work = f"{path.stat().st_size / 1e9:.3g} GB of JSON Lines into {PARTITIONS} partitions"
    yield Row(work, result, f"{MOST_MEGABYTES} MB", run.megabytes <= MOST_MEGABYTES)


MEASUREMENTS = [partitions]
