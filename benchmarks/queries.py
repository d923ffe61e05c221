"""XPath and extraction, beside their peers."""

import os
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
    faster,
    hillfold,
    peer,
    python,
    run_once,
    within,
)

AUTHORS = "count(/dblp/article[year>2015]/author)"
TITLES = "count(/mediawiki/page[ns=0]/title)"
RECORDS = ("--xpath", "/dblp/*", "--column", "key=@key", "--column", "title=title", "--column", "year=year")


def _race(bench: Bench, query: str, path: Path, note: str, on_two: float, each_core: float = 0) -> Iterator[Row]:
    rival = Peer("pugixml", peer("pugixml_number", path, query))
    return against(bench, f"`{query}`, {note}", (path, "--xpath", query), rival, on_two, each_core)


def authors(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e9))
    return _race(bench, AUTHORS, path, "1 GB", 5, each_core=2.5)


def titles(bench: Bench) -> Iterator[Row]:
    return _race(bench, TITLES, inputs.wiki(bench.size(4e9)), "4 GB of mostly text", 2)


def memory(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e10))
    yield at_most(
        "Peak memory of a rank for a number, 10 GB",
        run_once(hillfold(path, "--xpath", AUTHORS, ranks=2)).megabytes,
        400,
        "MB",
    )
    with TemporaryDirectory(dir=DATA) as folder:
        run = run_once(hillfold(path, *RECORDS, "--output", Path(folder, "a.parquet"), ranks=2))
    yield at_most("The same for rows", run.megabytes, 600, "MB")
    run = run_once(
        hillfold(inputs.long_text(bench.size(5e8)), "--xpath", "count(//t[contains(., 'needle!')])", ranks=2)
    )
    assert run.answer == "1"
    yield at_most("The same for a search of one 500 MB text node", run.megabytes, 400, "MB")


def spine(bench: Bench) -> Iterator[Row]:
    path, query = inputs.dblp(bench.size(1e9)), "count(/dblp[count(article) > 1]/article/year)"
    one, two = bench.race(*(hillfold(path, "--xpath", query, "--workers", workers) for workers in (1, 2)))
    yield faster(f"`{query}` on 1 GB, two workers", two.seconds, one.seconds, 1.3, "one")
    yield at_most("Peak memory of a rank for that", two.megabytes, 400, "MB")


def chain(bench: Bench) -> Iterator[Row]:
    query = "count(//a[@i + 1 = 2]/b)"
    short, long = bench.race(
        *(hillfold(inputs.chain(bench.size(n)), "--xpath", query) for n in (1e5, 1e6)), agree=False
    )
    yield within(f"`{query}` on a chain of a million levels", long.total, short.total, 12, "the time on a tenth")


def new_query(bench: Bench) -> Iterator[Row]:
    path, fresh = inputs.dblp(10_000), f"count(//*[@key != '{os.urandom(4).hex()}'][not(volume)]/author[2])"
    run_once(hillfold(path, "--xpath", AUTHORS))
    script = "import sys, bsp; bsp.xpath(*sys.argv[1:]); print('numba' in sys.modules)"
    run = run_once(python("-c", script, fresh, path))
    result = f"{run.seconds:.2f} s on a tiny file; numba {'was' if run.answer == 'True' else 'was not'} imported"
    yield Row("A query never seen before", result, "no compilation", run.answer == "False")


MEASUREMENTS = [authors, titles, memory, spine, chain, new_query]
