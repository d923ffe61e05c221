"""From an unknown dump to a table: the schema, every field, many columns, and sets."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs, real_inputs
from benchmarks.measure import DATA, Bench, Row, faster, hillfold, peer, run_once, within


def pubmed(bench: Bench) -> Iterator[Row]:
    path = real_inputs.pubmed(bench.size(5e8))
    with TemporaryDirectory(dir=DATA) as folder:
        [ours] = bench.race(hillfold(path, "--all-columns", "--output", Path(folder, "a.parquet"), "--workers", 2))
        theirs = run_once(peer("spark_every_field", path, "PubmedArticle", Path(folder, "spark")))
    yield faster("Every field of 500 MB of PubMed records", ours.seconds, theirs.seconds, 10, "Spark's XML reader")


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


MEASUREMENTS = [pubmed, schema, wide, sets]
