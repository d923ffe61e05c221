"""Ways to ask for tables, and to read them back."""

import contextlib
import os
import threading

import pyarrow.parquet as pq
from support import in_process

import bsp
from bsp.cli import launch


def command(capfd, *words):
    return in_process(capfd, *words, module=launch)


def main_table(inputs, **options):
    return next(iter(bsp.tables(None, inputs, **options).values()))


def rest_of(output):
    return output.with_name(f"_{output.name}.rest")


def written(output):
    """Return the tables of `--output x.parquet`. The main one is called `rows`."""
    others = {path.stem: pq.read_table(path) for path in sorted(rest_of(output).glob("*"))}
    return {"rows": pq.read_table(output), **others}


def contents(tables, without=()):
    """Return what must not depend on how the tables were made: names, types, and values in their order."""
    found = {}
    for number, (name, table) in enumerate(tables.items()):
        table = table.drop_columns([column for column in without if column in table.column_names])
        found[name if number else "rows"] = table.schema.remove_metadata(), table.to_pylist()
    return found


@contextlib.contextmanager
def piped(path):
    """Yield a named pipe that gives the file's bytes once."""

    def feed():
        with contextlib.suppress(BrokenPipeError):
            pipe.write_bytes(path.read_bytes())

    os.mkfifo(pipe := path.with_name(f"pipe-{path.name}"))
    (feeder := threading.Thread(target=feed, daemon=True)).start()
    try:
        yield pipe
    finally:
        os.close(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))  # frees the feeder, if nobody came to read
        feeder.join(10)
        pipe.unlink()
