"""The other side of each race, as `python -m benchmarks.peers NAME ...`. Each imports only what it needs."""

import os
import sys
import time
from pathlib import Path
from typing import Any


def pugixml_number(path: str, query: str) -> float:
    import pugixml.pugi as pugi

    document = pugi.XMLDocument()
    result = document.load_file(path)
    assert result, result.description()
    return float(pugi.XPathQuery(query).evaluate_number(document))


def _spark() -> Any:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1")
    return builder.config("spark.driver.memory", "4g").getOrCreate()


def spark_every_field(path: str, tag: str, output: str) -> str:
    _spark().read.xml(path, rowTag=tag).write.mode("overwrite").parquet(output)
    return ""


def spark_race(small: str, path: str, folder: str) -> str:
    """Time our DataFrame and Spark's own reader in one session: each reads a small file, and then the input twice.

    They alternate, since whichever is first pays for the compiling of the Parquet writer that both use.
    """
    os.environ["PYSPARK_PYTHON"] = sys.executable
    from mapreduce_facade import dataframe

    spark, columns, times = _spark(), {"_key": "@key", "journal": "journal", "year": "year"}, list[float]()
    readers = {
        "ours": lambda path: dataframe(spark, "/dblp/article", path, columns),
        "theirs": lambda path: spark.read.xml(
            path, rowTag="article", schema="_key string, journal string, year string"
        ),
    }
    for each in (small, path, path):
        for name, read in readers.items():
            start = time.perf_counter()
            read(each).write.mode("overwrite").parquet(f"{folder}/{name}")
            times.append(time.perf_counter() - start)
    sums = {spark.read.parquet(f"{folder}/{name}").selectExpr("count(*)", "sum(hash(*))").first() for name in readers}
    assert len(sums) == 1, sums
    return " ".join(map(str, times[2:]))


def simdjson_parse(path: str) -> str:
    import simdjson

    parser = simdjson.Parser()
    assert parser.load(path) is not None
    os._exit(0)  # without freeing the document


def _duckdb(query: str, *parameters: str, **settings: Any) -> Any:
    import duckdb

    connection = duckdb.connect(config={"threads": 2} | settings)
    connection.execute("SET enable_progress_bar = false")
    return connection.execute(query, parameters).fetchall()


def duckdb_lines_sum(path: str) -> float:
    [(total,)] = _duckdb("SELECT sum(price) FROM read_ndjson($1, columns = {price: 'DOUBLE'})", path)
    return float(total)


def duckdb_lines(path: str, output: str) -> str:
    table = "read_ndjson($1, columns = {id: 'BIGINT', name: 'VARCHAR', price: 'DOUBLE'})"
    _duckdb(f"COPY (FROM {table}) TO $2 (FORMAT parquet)", path, output)
    return ""


def write_parents(shape: str, nodes: str, path: str) -> str:
    """Each node's parent is any earlier one, or in a chain the one before it. Ids and rows are both shuffled."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    source, count = np.random.default_rng(1), int(nodes)
    ids, rows = source.permutation(count), source.permutation(count)
    above = rows - 1 if shape == "chain" else (source.random(count) * rows).astype(np.int64)
    parents, reads = pa.array(ids[above], mask=rows == 0), source.integers(0, 1000, count)
    pq.write_table(pa.table({"id": ids[rows], "parent": parents, "reads": reads}), f"{path}.partial")
    os.rename(f"{path}.partial", path)
    return ""


def duckdb_up_sum(path: str, output: str) -> str:
    """Adding up at each level is quicker than carrying every row to the root."""
    query = """
        WITH RECURSIVE nodes AS MATERIALIZED (FROM read_parquet($1)), up(id, total) AS (
            SELECT id, reads FROM nodes
            UNION ALL
            SELECT parent, sum(total)::BIGINT FROM up JOIN nodes USING (id) WHERE parent IS NOT NULL GROUP BY parent
        )
        SELECT id AS node, sum(total)::BIGINT AS total FROM up GROUP BY id
    """
    _duckdb(f"COPY ({query}) TO $2 (FORMAT parquet)", path, output)
    return ""


def check_totals(ours: str, theirs: str) -> str:
    both = "read_parquet($1) a FULL JOIN read_parquet($2) b USING (node)"
    [(wrong,)] = _duckdb(f"SELECT count(*) FROM {both} WHERE a.total IS DISTINCT FROM b.total", ours, theirs)
    assert not wrong, f"{wrong} totals differ"
    return ""


def duckdb_every_field(path: str, output: str, threads: str) -> str:
    """It may write the rows in any order, which we may not."""
    query = "COPY (FROM read_ndjson($1)) TO $2 (FORMAT parquet)"
    _duckdb(query, path, output, threads=int(threads), preserve_insertion_order=False)
    return ""


def parquet_count(path: str, what: str) -> int:
    import pyarrow.parquet as pq

    return int(getattr(pq.read_metadata(path), what))


def xml2arrow_records(path: str, output: str) -> str:
    """It has no wildcard, and does not join the text of mixed content, so it reads the articles' plain fields."""
    import json
    from tempfile import NamedTemporaryFile

    import pyarrow.parquet as pq
    from xml2arrow import XmlToArrowParser

    places = {"key": "@key", "journal": "journal", "year": "year"}
    fields = [
        {"name": name, "xml_path": f"/dblp/article/{place}", "data_type": "Utf8", "nullable": True}
        for name, place in places.items()
    ]
    with NamedTemporaryFile("w", suffix=".yaml") as configuration:
        json.dump({"tables": [{"name": "rows", "xml_path": "/dblp", "levels": [], "fields": fields}]}, configuration)
        configuration.flush()
        batches = XmlToArrowParser(configuration.name).parse_single_table(path)
    with pq.ParquetWriter(output, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return ""


def treeswift_prune(path: str, tips: str, output: str) -> str:
    import gc

    from treeswift import read_tree_newick

    gc.disable()  # the collector would more than double its time
    tree = read_tree_newick(path)
    tree.extract_tree_with(set(Path(tips).read_text().split())).write_tree_newick(output)
    os._exit(0)  # and so would freeing the tree


def skbio_diversity(path: str, samples: str, way: str) -> str:
    """Add up the samples' diversities, by climbing from each one's tips, or from arrays of 100 samples at a time."""
    import csv
    import gc
    from collections import defaultdict

    import numpy as np
    from skbio import TreeNode
    from skbio.diversity import alpha_diversity

    gc.disable()
    tree, tips, total = TreeNode.read(path, convert_underscores=False), defaultdict(list), 0.0
    for sample, tip in list(csv.reader(Path(samples).read_text().splitlines()))[1:]:
        tips[sample].append(tip)
    groups = list(tips.values())
    for first in range(0, len(groups), 100):
        if way == "climb":
            total += sum(tree.total_length(each, include_stem=True) for each in groups[first : first + 100])
            continue
        taxa = {tip: place for place, tip in enumerate({tip for each in groups[first : first + 100] for tip in each})}
        counts = np.zeros((len(groups[first : first + 100]), len(taxa)), np.int64)
        for row, each in zip(counts, groups[first:], strict=False):
            row[[taxa[tip] for tip in each]] = 1
        total += alpha_diversity("faith_pd", counts, taxa=list(taxa), tree=tree, validate=False).sum()
    print(total, flush=True)
    os._exit(0)


def treeswift_collapse(path: str, output: str) -> str:
    import gc

    from treeswift import read_tree_newick

    gc.disable()
    tree = read_tree_newick(path)
    tree.scale_edges(2)
    # `collapse_short_branches` would lose their lengths.
    for node in [node for node in tree.traverse_internal() if not node.is_root() and node.edge_length < 0.2]:
        node.contract()
    tree.write_tree_newick(output)
    os._exit(0)


def counter(path: str, output: str) -> str:
    from collections import Counter

    counts: Counter[str] = Counter()
    with open(path, encoding="utf-8") as file:
        while lines := file.readlines(1 << 20):
            counts.update("".join(lines).split())
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{word}\t{count}\n" for word, count in sorted(counts.items()))
    return ""


def bare_loop(path: str) -> str:
    """Time a stack loop for max-path alone, over an array that is already in memory."""
    import numba
    import numpy as np

    @numba.njit
    def max_path(tokens: Any, labels: Any, best: Any) -> float:
        depth = 0
        best[0] = -np.inf
        for token in tokens:
            if token != -(2**31):
                depth += 1
                labels[depth], best[depth] = token, -np.inf
            else:
                below = best[depth] if best[depth] > -np.inf else 0.0
                best[depth - 1] = max(best[depth - 1], labels[depth] + below)
                depth -= 1
        return float(best[0])

    tokens, stacks = np.load(path), np.zeros((2, 1 << 20))
    max_path(tokens[:0], *stacks)
    start = time.perf_counter()
    answer = max_path(tokens, *stacks)
    return f"{answer} {time.perf_counter() - start}"


def _read_memory(_: int) -> float:
    import numpy as np

    words, times = np.ones(1 << 27, np.int64), []
    for _ in range(20):
        start = time.perf_counter()
        words.sum()
        times.append(time.perf_counter() - start)
    return words.nbytes / float(np.median(times))


def memory_speed() -> float:
    from multiprocessing import Pool

    with Pool(2) as pool:
        return sum(pool.map(_read_memory, range(2)))


def check_tables(ours: str, theirs: str) -> str:
    """Compare the columns that the peer wrote. This runs apart, so that the harness stays small."""
    import numpy as np
    import pyarrow.parquet as pq

    expected, found = pq.read_table(theirs), pq.read_table(ours)
    for name in expected.column_names:
        if expected[name].type == "double":
            np.testing.assert_allclose(found[name], expected[name], 1e-9, 1e-9)
        else:
            assert found[name].equals(expected[name].cast(found[name].type)), f"the column {name} differs"
    return ""


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
