"""Each node's row equals a plain recursion, and DendroPy."""

import random
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import dendropy
import numpy as np
import pyarrow.parquet as pq
import pytest
from forests import WRITERS, concatenate, letter, random_tree, spelling, spelling_hash, subtree_value
from hypothesis import settings
from support import FIGURE_1, every_cut, in_process, prepared, python, run_cut, the_error

import bsp
import homs
import mapreduce_facade as mr
from bsp.outputs.destination import Destination
from bsp.trees.rows import PerNodeJob

pytestmark = pytest.mark.more

route = homs.Downward(label=lambda node: letter(node.value), step=concatenate, finish=lambda x: x[0])
VALUES = {"route": route, "hash": spelling_hash, "depth": "depth"}
USUAL = "size,root-distance,depth"
ARROW = Destination(kind="arrow")


def rows_of(forest):
    rows = []

    def add(tree, parent, above, depth):
        own = route.label(SimpleNamespace(value=tree[0]))
        own, hashed, number = concatenate(above, own) if above else own, subtree_value(spelling_hash, tree), len(rows)
        rows.append(
            {
                "node": number,
                "parent": parent,
                "route": own[0],
                "hash.0": hashed[0],
                "hash.1": hashed[1],
                "depth": depth,
            }
        )
        for child in tree[1]:
            add(child, number, own, depth + 1)

    for tree in forest:
        add(tree, None, None, 0)
    return rows


@pytest.mark.kernels
@pytest.mark.parametrize("extension", WRITERS)
def test_random_trees_at_random_cuts(write, windows, extension):
    source = random.Random(6)
    for _ in range(settings().max_examples // 2):
        forest = [random_tree(source, source.randint(1, 30), source.randint(1, 4)) for _ in range(source.randint(1, 2))]
        path, nodes = (
            write(f"a.{extension}", WRITERS[extension](forest, source.choice)),
            source.choice(["all", "all", "leaves", "roots"]),
        )
        job = PerNodeJob(
            values=VALUES, nodes=nodes, value="@v" if extension == "xml" else None, checks_laws=False, destination=ARROW
        )
        cuts, algorithm = (
            source.choices(range(path.stat().st_size), k=source.randint(0, 12)),
            source.choice(["mating", "simplified"]),
        )
        table, whole = (run_cut(job, path, each, algorithm).answer for each in (cuts, ()))
        rows = rows_of(forest)
        parents = {row["parent"] for row in rows}
        kept = [
            row
            for row in rows
            if {"all": True, "leaves": row["node"] not in parents, "roots": row["parent"] is None}[nodes]
        ]
        assert table.drop_columns("name").to_pylist() == kept
        assert table["name"].to_pylist() == whole["name"].to_pylist()


def test_the_command(write, capfd):
    path = write("a.nwk", "((a_b:1,'it''s, =':2)95:0.5,=c:3);\nlone;")
    done = in_process(capfd, path, "--per-node", USUAL, "--chunks", 9)
    assert done.stdout.splitlines() == [
        "node,parent,name,size,root-distance,depth",
        "0,,,5,0,0",
        "1,0,95,3,0.5,1",
        "2,1,a_b,1,1.5,2",
        '3,1,"it\'s, =",1,2.5,2',
        "4,0,'=c,1,3,1",
        "5,,lone,1,0,0",
    ]
    assert "where a Homomorphism is needed" in the_error(in_process(capfd, path, "--hom", "depth"), 2)
    assert "must all differ" in the_error(in_process(capfd, path, "--per-node", "size,size"), 2)


def test_exact_values_are_text(write):
    path = write("a.xml", '<a v="1"><b v="2"/><c v="3"/></a>')
    huge = replace(homs.root_distance, label=lambda node: 10**30 + node.value, exact=True)
    table = bsp.per_node({"s": spelling, "h": huge, "n": "size"}, path, value="@v", nodes="leaves", chunks=4)
    assert table.to_pylist()[1] == {"node": 2, "parent": 0, "name": "c", "s": "<3>", "h": str(2 * 10**30 + 4), "n": 1}


class Ends(NamedTuple):
    own: float
    rest: tuple


@pytest.mark.filterwarnings("ignore:the homomorphism runs interpreted")
@pytest.mark.parametrize("exact", [False, True])
def test_an_interpreted_column_leaves_the_others_as_they_are(write, exact):
    path = write("a.nwk", "((a:1,b:2.5):3,c:4):5;")
    ends = homs.Downward(step=max, finish=lambda x: Ends(x, (x > 4, -x)))
    others = {"sum": "sum", "ends": ends, "depth": "depth"}
    compiled = bsp.per_node(others, path)
    assert compiled.column_names[3:] == ["sum", "ends.own", "ends.rest.0", "ends.rest.1", "depth"]
    job = prepared(PerNodeJob(values={"s": replace(spelling, exact=exact)} | others, destination=ARROW), path)
    for cuts in every_cut(path):
        table = run_cut(job, path, cuts).answer
        assert table.drop_columns("s") == compiled
        assert table["s"].to_pylist()[1:3] == ["(3 <1><2.5>)", "<1>"]


def test_a_number_beside_an_exact_column_is_not_rounded_silently(write):
    with pytest.warns(UserWarning, match=r"2\*\*53"):
        table = bsp.per_node({"s": spelling, "sum": "sum"}, write("a.nwk", f"(a:{2**53}):1;"))
    assert table["sum"].to_pylist() == [2.0**53] * 2


@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
def test_each_engine(engine, algorithm, tmp_path):
    for _ in range(2):
        table = mr.per_node(USUAL, [FIGURE_1] * 2, chunks=5, algorithm=algorithm, engine=engine, workdir=tmp_path)
        assert table == bsp.per_node(USUAL, [FIGURE_1] * 2)
    assert (len(table), max(table["root-distance"].to_pylist())) == (32, 17)


def test_a_chain_of_ten_million_on_two_ranks(tmp_path):
    bsp.generate_tree("monadic", nodes := 10**7, path := tmp_path / "chain.npy")
    words = ["--per-node", USUAL, "--algorithm", "mating", "--chunks", 16, "--output", tmp_path / "a.parquet"]
    assert python("-m", "bsp.run", path, *words, ranks=2).returncode == 0
    table = pq.read_table(tmp_path / "a.parquet")
    np.testing.assert_array_equal(table["root-distance"], np.cumsum(np.load(path)[:nodes]))
    np.testing.assert_array_equal(table["size"], np.arange(nodes, 0, -1))
    np.testing.assert_array_equal(table["parent"][1:], np.arange(nodes - 1))


@pytest.mark.parametrize(
    "name",
    [
        "GEBA.tree.newick",
        "gtdb_ar53_r207.tree",
        "compra.nhx",
        "mrbayes.nwk",
        "RAxML_bipartitions.H3",
        "Bininda-emonds_2007_mammals.newick",
    ],
)
def test_real_trees_equal_dendropys(corpus, name):
    options = {"preserve_underscores": True, "suppress_leaf_node_taxa": True, "suppress_internal_node_taxa": True}
    nodes = [
        node
        for tree in dendropy.TreeList.get(path=corpus / "newick" / name, schema="newick", **options)
        for node in tree
    ]
    numbers, distances, sizes = {node: number for number, node in enumerate(nodes)}, {None: 0}, {}
    for node in nodes:
        distances[node] = distances[node.parent_node] + (node.edge_length or 0)
    for node in reversed(nodes):
        sizes[node] = 1 + sum(map(sizes.get, node.child_nodes()))
    table = bsp.per_node(USUAL, corpus / "newick" / name, chunks=11).to_pydict()
    assert table["name"] == [node.label for node in nodes]
    assert table["parent"] == [numbers.get(node.parent_node) for node in nodes]
    assert table["size"] == list(map(sizes.get, nodes))
    assert table["root-distance"] == pytest.approx(list(map(distances.get, nodes)))
