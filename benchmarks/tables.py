"""From an unknown dump to a table: the schema, every field, many columns, and sets."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import DATA, Bench, Peer, Row, against, at_most, faster, hillfold, peer, run_once, within


def every_field(bench: Bench) -> Iterator[Row]:
    path = inputs.orders(bench.size(1e9))
    with TemporaryDirectory(dir=DATA) as folder:
        words = path, "--all-columns", "--output", Path(folder, "ours.parquet")
        rival = Peer("DuckDB", peer("duckdb_every_field", path, Path(folder, "theirs.parquet")), 2)
        yield from against(bench, "Every field of 1 GB of JSON Lines to Parquet, no schema given", words, rival, 0.9)


def pubmed(bench: Bench) -> Iterator[Row]:
    if "HILLFOLD_CORPUS" not in os.environ:
        return
    text = Path(os.environ["HILLFOLD_CORPUS"], "xml/pubmed4.xml").read_bytes()
    body = text[text.index(b"<PubmedArticle>") : text.rindex(b"</PubmedArticleSet>")]
    path = inputs.repeated("articles-{}.xml", b"<PubmedArticleSet>", body, b"</PubmedArticleSet>", bench.size(1e9))
    with TemporaryDirectory(dir=DATA) as folder:
        [ours] = bench.race(hillfold(path, "--all-columns", "--output", Path(folder, "a.parquet"), "--workers", 2))
        theirs = run_once(peer("spark_every_field", path, "PubmedArticle", Path(folder, "spark")))
    yield faster("Every field of 1 GB of PubMed records", ours.seconds, theirs.seconds, 10, "Spark's XML reader")


def schema(bench: Bench) -> Iterator[Row]:
    for work, path in (("XML", inputs.dblp(bench.size(1e9))), ("JSON Lines", inputs.orders(bench.size(1e9)))):
        ours, size = bench.race(hillfold(path, "--schema"), hillfold(path, "--hom", "size"), agree=False)
        yield within(f"`--schema` of 1 GB of {work}", ours.seconds, size.seconds, 2, "`size`")


def wide(bench: Bench) -> Iterator[Row]:
    lines = {count: inputs.wide(count, bench.size(5e8)) for count in (320, 20)}
    with TemporaryDirectory(dir=DATA) as folder:
        many, few = bench.race(
            *(hillfold(path, "--all-columns", "--output", Path(folder, "a.parquet")) for path in lines.values())
        )
    yield within("320 columns of 500 MB to Parquet", many.seconds, few.seconds, 1.5, "20 with the same bytes")


def sets(bench: Bench) -> Iterator[Row]:
    query = inputs.orders(bench.size(1e9)), "--jsonpath", "$", "--where", "member(id, 's')", "--aggregate", "count"
    with TemporaryDirectory(dir=DATA) as folder:
        for count in (10**6, 10):
            Path(folder, str(count)).write_text("".join(f"{997 * number}\n" for number in range(count)))
        runs = bench.race(*(hillfold(*query, "--set", f"s={folder}/{count}") for count in (10**6, 10)), agree=False)
    yield within("A set of a million, on 1 GB", runs[0].seconds, runs[1].seconds, 1.5, "a set of ten")


def memory(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        words = inputs.dblp(bench.size(1e10)), "--all-columns", "--output", Path(folder, "a.parquet")
        run = run_once(hillfold(*words, "--workers", 2))
    yield at_most("Peak memory of a rank for every field of 10 GB", run.megabytes, 600, "MB")


MEASUREMENTS = [every_field, pubmed, schema, wide, sets, memory]
