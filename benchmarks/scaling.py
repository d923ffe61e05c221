"""Ten times the size, hostile shapes, the smallest files, and real ones."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.files import compact_tree
from benchmarks.measure import DATA, Bench, Command, Peer, Row, against, hillfold, peer
from benchmarks.queries import AUTHORS, RECORDS

PRICES = ("--jsonpath", "$.items[*].price", "--aggregate", "sum")
SIZE = ("--hom", "size")
NEXUS_TREE = b"tree t = [&R] ((1:0.1,2[&rate=1]:0.25):0.5,3:0.75);\n"


def _tenfold(bench: Bench, work: str, make: Callable[[int], Path], size: float, job: Sequence[str]) -> Row:
    commands = (hillfold(make(bench.size(each)), *job, ranks=2) for each in (size, 10 * size))
    small, large = bench.race(*commands, by_total=True, agree=False)
    growth = large.total / small.total
    result = f"{small.total:.2f} s to {large.total:.2f} s; {small.megabytes:.0f} MB to {large.megabytes:.0f} MB a rank"
    return Row(work, result, "linear", growth < 12)


def formats(bench: Bench) -> Iterator[Row]:
    nexus = partial(inputs.repeated, "trees-{}.nex", b"#NEXUS\nbegin trees;\n", NEXUS_TREE, b"end;\n")
    yield _tenfold(bench, "XML, 0.1 to 1 GB, the authors query", inputs.dblp, 1e8, ("--xpath", AUTHORS))
    yield _tenfold(bench, "JSON, 0.2 to 2 GB, the sum", inputs.catalogue, 2e8, PRICES)
    yield _tenfold(bench, "Newick, 1e6 to 1e7 leaves", inputs.phylogeny, 1e6, ())
    yield _tenfold(bench, "NEXUS, 0.1 to 1 GB", nexus, 1e8, ())
    yield _tenfold(bench, "Tokens, 1e7 to 1e8 nodes", lambda nodes: inputs.tree("deep", nodes, "tokens"), 1e7, ())
    yield _tenfold(bench, "npy, 3e7 to 3e8 nodes", lambda nodes: inputs.tree("deep", nodes), 3e7, ())


def hostile(bench: Bench) -> Iterator[Row]:
    attributes = b"".join(b' a%d="1"' % number for number in range(1000))
    for work, name, parts, size, job in [
        ("Markup in one comment, 0.1 to 1 GB", "comment-{}.xml", (b"<r><!--", b"<a><b/></a>", b"--></r>"), 1e8, SIZE),
        ("One string of backslashes, 0.1 to 1 GB", "backslashes-{}.json", (b'["', b"\\\\", b'"]'), 1e8, SIZE),
        (
            "1e6 to 1e7 attributes in one tag",
            "attributes-{}.xml",
            (b"<r><e", attributes, b"/></r>"),
            1e3 * len(attributes),
            ("--xpath", "sum(//@*)"),
        ),
        ("1e6 to 1e7 tiny Newick trees", "tiny-{}.nwk", (b"", b"(a,b);\n", b""), 7e6, SIZE),
        ("1e6 to 1e7 tiny JSON lines", "tiny-{}.jsonl", (b"", b'{"a":1}\n', b""), 8e6, SIZE),
    ]:
        yield _tenfold(bench, work, partial(inputs.repeated, name, *parts), size, job)


def tiny_files(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        xml, json = inputs.dblp(10_000), inputs.catalogue(10_000)
        for work, words in {
            "`max-path` over Newick": (inputs.phylogeny(100),),
            "An XPath count": (xml, "--xpath", AUTHORS),
            "XML to Parquet": (xml, *RECORDS, "--output", Path(folder, "a.parquet")),
            "A JSONPath sum": (json, *PRICES),
        }.items():
            [run] = bench.race(hillfold(*words), repeats=5)
            yield Row(f"{work}, on a tiny file", f"{run.seconds:.2f} s")


def _break_even(
    bench: Bench, rival: str, make: Callable[[int], Path], size: int, job: Sequence[str], theirs: Callable[..., Command]
) -> Row:
    """Double the size until one rank wins."""
    while True:
        ours, other = bench.race(hillfold(path := make(size), *job), theirs(path))
        megabytes, has_won = path.stat().st_size / 1e6, ours.seconds < other.seconds
        if has_won or megabytes > 2000 * bench.scale:
            verdict = f"It wins at {megabytes / 2:.0f} MB, and loses at" if has_won else "It still wins at"
            return Row(f"One rank beside {rival}", f"{verdict} {megabytes:.0f} MB")
        size *= 2


def small_files(bench: Bench) -> Iterator[Row]:
    query = "--xpath", AUTHORS
    yield _break_even(bench, "pugixml", inputs.dblp, 10**7, query, lambda path: peer("pugixml_number", path, AUTHORS))
    yield _break_even(bench, "pysimdjson", inputs.catalogue, 10**7, PRICES, lambda path: peer("simdjson_parse", path))
    yield _break_even(bench, "CompactTree", inputs.phylogeny, 50_000, ("--hom", "sum"), compact_tree)


def real_files(bench: Bench) -> Iterator[Row]:
    """These need the tests' folder of real files."""
    if not (corpus := os.environ.get("HILLFOLD_CORPUS")):
        return
    size, bench = bench.size(1e9), bench._replace(repeats=1)
    for name, root, query in [
        ("dblp-sample.xml", b"dblp", "count(/dblp/article[year>2005]/author)"),
        ("pubmed4.xml", b"PubmedArticleSet", "count(//Article[contains(ArticleTitle,'cancer')]//Author)"),
        ("xmark_auction.xml", b"site", "count(/site/people/person[profile/gender and profile/age]/name)"),
    ]:
        prolog, start, rest = Path(corpus, "xml", name).read_bytes().partition(b"<%s>" % root)
        body, end, _ = rest.rpartition(b"</%s>" % root)
        path = inputs.repeated("{}-" + name, prolog + start, body, end, size)
        rival = peer("pugixml_number", path, query)
        yield from against(bench, f"`{query}`, {name}", (path, "--xpath", query), Peer("pugixml", rival))
    for name, query in [
        ("citm_catalog.json", "$[*].performances[*].prices[*].amount"),
        ("canada.json", "$[*].features[*].geometry.coordinates[*][*][0]"),
        ("wikidata_15.json", "$[*][*].claims.P31[*].mainsnak.datavalue.value['numeric-id']"),
    ]:
        path = inputs.repeated("{}-" + name, b"[", Path(corpus, "json", name).read_bytes() + b",", b"0]", size)
        words = path, "--jsonpath", query, "--aggregate", "sum"
        yield from against(
            bench, f"The sum of `{query}`, {name}", words, Peer("pysimdjson", peer("simdjson_parse", path))
        )
    tree = Path(corpus, "newick", "gtdb_ar53_r207.tree").read_bytes().strip().removesuffix(b";")
    path = inputs.repeated("{}-gtdb.nwk", b"(", tree + b",", b"last);", size // 4)
    yield from against(
        bench, "Total length, GTDB's archaea", (path, "--hom", "sum"), Peer("CompactTree", compact_tree(path))
    )


MEASUREMENTS = [formats, hostile, tiny_files, small_files, real_files]
