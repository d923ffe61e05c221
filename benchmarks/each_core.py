"""Queries beside the fastest peer for each, and the cases that are hardest for our way of reading."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import (
    DATA,
    Bench,
    Peer,
    Row,
    against,
    at_most,
    check_tables,
    hillfold,
    peer,
    python,
    run_once,
    within,
)
from benchmarks.queries import RECORDS

PRICES = ("--jsonpath", "$.in_network[*].rates[*].prices[*].price", "--aggregate", "sum")
FIELDS = ("--jsonpath", "$", "--column", "id=id", "--column", "name=name", "--column", "price=price")
ARTICLES = ("--xpath", "/dblp/article", "--column", "key=@key", "--column", "journal=journal", "--column", "year=year")
READ_STREAM = """
import sys, bsp, duckdb
rows = bsp.xpath('/dblp/*', sys.argv[1], columns={'key': '@key', 'title': 'title', 'year': 'year'}, stream=True)
print(duckdb.sql('SELECT sum(length(title)) FROM rows').fetchall()[0][0])
"""


def _simdjson(path: Path) -> list[object]:
    """Return the command that runs simdjson, having built it for this processor."""
    program, prefix, source = DATA / "simdjson_sum", DATA / "simdjson", Path(__file__).with_name("simdjson_sum.cpp")
    if not program.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "simdjson"], check=True)
        library = [f"-I{prefix}/include", f"{prefix}/lib/libsimdjson.so", f"-Wl,-rpath,{prefix.resolve()}/lib"]
        subprocess.run(["c++", "-O3", "-march=native", "-std=c++20", source, *library, "-o", program], check=True)
    return [program, path]


def prices(bench: Bench) -> Iterator[Row]:
    path = inputs.prices(bench.size(2e9))
    rival = Peer("simdjson On-Demand", _simdjson(path))
    return against(bench, "A sum three levels of arrays down, 2 GB", (path, *PRICES), rival, 1.3, each_core=0.8)


def lines_sum(bench: Bench) -> Iterator[Row]:
    path = inputs.orders(bench.size(1e9))
    words, rival = (
        (path, "--jsonpath", "$.price", "--aggregate", "sum"),
        Peer("DuckDB", peer("duckdb_lines_sum", path), 2),
    )
    return against(bench, "The sum of one field, 1 GB of JSON Lines", words, rival, 1.5)


def lines_rows(bench: Bench) -> Iterator[Row]:
    path = inputs.orders(bench.size(1e9))
    with TemporaryDirectory(dir=DATA) as folder:
        ours, theirs = Path(folder, "ours.parquet"), Path(folder, "theirs.parquet")
        words, rival = (path, *FIELDS, "--output", ours), Peer("DuckDB", peer("duckdb_lines", path, theirs), 2)
        yield from against(bench, "Three of its six fields to Parquet", words, rival, 1.2)
        check_tables(ours, theirs)


def articles(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e9))
    with TemporaryDirectory(dir=DATA) as folder:
        ours, theirs = Path(folder, "ours.parquet"), Path(folder, "theirs.parquet")
        words, rival = (path, *ARTICLES, "--output", ours), Peer("xml2arrow", peer("xml2arrow_records", path, theirs))
        yield from against(bench, "Three columns of 1 GB of XML to Parquet", words, rival, each_core=2.2)
        check_tables(ours, theirs)


def backslashes(bench: Bench) -> Iterator[Row]:
    paths = [
        inputs.repeated(name, b'["', filler, b'"]', bench.size(1e9))
        for name, filler in (("backslashes-{}.json", b"\\\\"), ("letters-{}.json", b"ab"))
    ]
    for workers in (1, 2):  # the second must look for a token in its chunks
        hard, plain = bench.race(*(hillfold(path, "--hom", "size", "--workers", workers) for path in paths))
        work = f"One string of backslashes, 1 GB, `--workers {workers}`"
        yield within(work, hard.seconds, plain.seconds, 3, "one of letters")


def wrong_guesses(bench: Bench) -> Iterator[Row]:
    """The head shows the same records under another key, so every chunk but the first guesses wrongly."""
    record = json.dumps({"id": 123456, "name": "an ordinary name", "price": 12.5}).encode() + b","
    paths = (
        inputs.repeated(name, b'{"%s":[%s0],"b":[' % (key, record * 10_000), record, b"0]}", bench.size(1e9))
        for name, key in (("misleading-{}.json", b"a"), ("honest-{}.json", b"b"))
    )
    query = "--jsonpath", "$.b[*].price", "--aggregate", "sum", "--workers", 2
    hard, plain = bench.race(*(hillfold(path, *query) for path in paths), agree=False)
    assert hard.report["refolded_chunks"] == hard.report["chunks"] - 1
    yield within("A file that defeats every guess, user time", hard.user, plain.user, 2.5, "an honest one")


def first_rows(bench: Bench) -> Iterator[Row]:
    paths = inputs.dblp(10_000), inputs.dblp(bench.size(1e10)), inputs.gzipped(inputs.dblp(bench.size(1e9)))
    small, *large = bench.race(*(hillfold(path, *RECORDS, "--limit", 10) for path in paths), agree=False)
    for work, run in zip(("10 GB", "an `.xml.gz` that holds 1 GB"), large, strict=True):
        yield within(f"`--limit 10` on {work}", run.seconds, small.seconds, 1.5, "on 10 kB")


def stream(bench: Bench) -> Iterator[Row]:
    run = run_once(python("-c", READ_STREAM, inputs.dblp(bench.size(1e10))))
    yield at_most("Peak memory while DuckDB reads a stream of 10 GB", run.megabytes, 400, "MB")


MEASUREMENTS = [prices, lines_sum, lines_rows, articles, backslashes, wrong_guesses, first_rows, stream]
