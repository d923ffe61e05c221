"""Annotations, tables, tips, posteriors and written trees, beside plain recursion and DendroPy."""

import gzip
import random
from collections import Counter

import dendropy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from phylogenies import STATES, as_newick, clade, is_marked, pruned, random_tree, sankoff
from scipy.cluster import hierarchy
from support import every_cut, in_process, run_cut, the_error

import bsp
import homs
import mapreduce_facade
from bsp.formats.newick import headings
from bsp.native import cache
from bsp.outputs.destination import Destination
from bsp.trees.extras import extras_of
from bsp.trees.fold import node_table
from bsp.trees.jobs import HomJob
from bsp.trees.rewriting.job import RewriteJob
from bsp.trees.rows import PerNodeJob
from homs.lookup import Finder

pytestmark = [
    pytest.mark.more,
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:.*(match no|have no row|no leaf has|found no node|is null)"),
]
TABLE = Destination(kind="arrow")


def forests(write, count, most=3):
    source = random.Random(1)
    for _ in range(count):
        numbers = iter(range(10**6))
        trees = [random_tree(source, source.randint(1, 25), numbers) for _ in range(source.randint(1, most))]
        path = write("a.nwk", "".join(as_newick(tree, source) + ";\n" for tree in trees))
        leaves = [leaf.name for tree in trees for leaf in tree.leaves]
        tips = {source.choice(leaves), *(name for name in leaves if source.random() < 0.25)}
        yield trees, path, tips, source.choices(range(path.stat().st_size), k=source.choice([0, 1, 3, 12]))


@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
def test_built_ins(write, windows, algorithm):
    changes = 0
    for trees, path, tips, cuts in forests(write, 40, most=1):
        job = HomJob("pd,marked,parsimony(@s),count-by(@s)", "@rate", extras=extras_of(None, tips, 0))
        nodes, leaves = [node for tree in trees for node in tree], [leaf for tree in trees for leaf in tree.leaves]
        expected = {
            "pd": sum(float(node.notes.get("rate", 0)) for node in nodes if is_marked(node, tips)),
            "marked": len(tips),
            "parsimony(@s)": sum(
                min(sankoff(tree, lambda leaf: leaf.notes.get("s"), STATES).values()) for tree in trees
            ),
            "count-by(@s)": Counter(leaf.notes["s"] for leaf in leaves if "s" in leaf.notes),
        }
        assert run_cut(job, path, cuts, algorithm).answer == expected, (path.read_text(), cuts)
        changes += expected["parsimony(@s)"]
    assert changes > 50


@pytest.mark.parametrize("name", ["pd", "marked", "count-by(@s)", "parsimony(@s)", "parsimony(@s, dna)"])
def test_laws(name):
    hom = Finder(homs.Homomorphism).find(name)
    assert hom.context and homs.check(hom, rounds=100) > 900


def test_rows(write, windows):
    names = ["@s", "count-by(@s)", "value", "@rate", "tree", "file-name"]
    for trees, path, _, cuts in forests(write, 25):
        job = PerNodeJob(
            values={name: name for name in names}, destination=TABLE, extras=extras_of(None, None, len(trees) // 2)
        )
        rows = run_cut(job, path, cuts).answer.to_pylist()
        nodes = [(number, node) for number, tree in enumerate(trees) for node in tree][-len(rows) :]
        assert nodes[0] == (len(trees) // 2, trees[len(trees) // 2])
        for row, (number, node) in zip(rows, nodes, strict=True):
            counts = {
                key.partition(").")[2]: count for key, count in row.items() if key.startswith("count-by") and count
            }
            assert counts == Counter(leaf.notes["s"] for leaf in node.leaves if "s" in leaf.notes)
            own = (
                node.name or None,
                node.notes.get("s"),
                node.length,
                ("rate" in node.notes and float(node.notes["rate"])) or None,
            )
            assert [row[name] for name in ("name", "@s", "value", "@rate", "tree", "file-name")] == [
                *own,
                number,
                str(path),
            ]


def as_read(node):
    notes = {
        key: f"{{{','.join(value)}}}" if isinstance(value, list) else value
        for key, value in node.annotations.values_as_dict().items()
    }
    return node.label or "", node.edge.length, notes.get("rate"), [as_read(child) for child in node.child_nodes()]


def as_written(tree):
    return tree.name, tree.length, tree.notes.get("rate"), list(map(as_written, tree.children))


@pytest.mark.parametrize("cut_down", [pruned, clade])
def test_written_trees(write, windows, cut_down):
    nodes = 0
    for trees, path, tips, cuts in forests(write, 50):
        job = RewriteJob(
            prune=cut_down is pruned, clade=cut_down is clade, extras=extras_of(None, tips, 0), destination=TABLE
        )
        text = run_cut(job, path, cuts).answer
        options = {"preserve_underscores": True, "suppress_leaf_node_taxa": True, "extract_comment_metadata": True}
        read = dendropy.TreeList.get(data=text, schema="newick", **options)
        for tree in read:  # DendroPy gives the annotations of a lone leaf to its tree
            tree.seed_node.annotations.update(tree.annotations)
        expected = [each for tree in trees if (each := cut_down(tree, tips))]
        assert [as_read(tree.seed_node) for tree in read] == list(map(as_written, expected)), (
            path.read_text(),
            tips,
            cuts,
        )
        nodes += sum(len(list(tree)) for tree in expected)
    assert nodes > 200


def test_pruning_agrees_with_dendropy(corpus, tmp_path, engine):
    path = corpus / "nexus" / "primates.beast.mcct.meanh.tre"
    theirs = dendropy.Tree.get(path=path, schema="nexus")
    tips = [taxon.label for taxon in theirs.taxon_namespace][::3]
    assert (
        mapreduce_facade.reduce(
            None, path, tips=tips, prune=True, output=tmp_path / "a.nwk.gz", chunks=9, engine=engine
        )
        == 1
    )
    text = gzip.decompress((tmp_path / "a.nwk.gz").read_bytes()).decode()
    ours = dendropy.Tree.get(data=text, schema="newick", taxon_namespace=theirs.taxon_namespace, rooting="force-rooted")
    theirs.retain_taxa_with_labels(tips)
    assert dendropy.calculate.treecompare.euclidean_distance(ours, theirs) < 1e-9
    assert all(node.annotations.get_value("height") for node in ours)


def test_a_long_chain(write):
    count = 300_000
    path = write("a.nwk", "(" * count + "(a:1,b:1)" + ",x:1):1" * count + ";")
    assert bsp.reduce(None, path, tips=["a", "b"], prune=True, chunks=7, workers=2) == f"(a:1,b:1):{count};\n"
    with pytest.warns(UserWarning, match="match several leaves"):
        assert bsp.reduce(None, path, tips=["a", "x"], clade=True, chunks=7) == path.read_text() + "\n"


POSTERIOR = """#NEXUS
begin trees; translate 1 Homo_sapiens, 2 'Pan t', 3 c;
tree STATE_0 [&lnP=-10.5,note="a tree"] = [&R] ((1[&B rate 2]:1,2:1):1,3:2);
[tree x = ] TREE * 'it''s' [&lnP=-9] = ((1:1,3:1):2,2:3)[&own=1];
end; begin trees;
tree last = [&lnP=-8] (a:1,b:1);
end;"""


@pytest.mark.parametrize("reaches", [headings.REACHES, (3,)])
def test_a_row_for_each_tree(write, monkeypatch, reaches):
    monkeypatch.setattr(headings, "REACHES", reaches)
    path, names = write("a.trees", POSTERIOR), ["tree", "tree-name", "@lnP", "sum"]
    for cuts in list(every_cut(path))[::-3]:
        job = PerNodeJob(
            values={name: name for name in names}, nodes="roots", destination=TABLE, extras=extras_of(None, None, 1)
        )
        rows = run_cut(job, path, cuts).answer.select(names).to_pydict()
        assert list(rows.values()) == [[1, 2], ["it's", "last"], [-9, -8], [7, 2]], cuts
        assert run_cut(HomJob("sum", "@lnP"), path, cuts).answer == -27.5
    assert bsp.reduce("sum", path, value="@rate") == 2
    assert (
        bsp.per_node("tree,tree-name", [path, path], nodes="leaves", burnin=2, chunks=9)["tree"].to_pylist() == [2] * 4
    )
    with pytest.warns(UserWarning, match="burn-in"):
        assert bsp.reduce("size", path, burnin=4, chunks=3) == 0


@pytest.mark.parametrize(
    "name", ["newick/mrbayes.nwk:length_mean", "newick/compra.nhx:B", "nexus/primates.beast.mcct.meanh.tre:rate"]
)
def test_real_annotations(corpus, name):
    path, key = name.split(":")
    trees = dendropy.TreeList.get(path=corpus / path, schema=path.partition("/")[0], suppress_leaf_node_taxa=True)
    values = [float(value) for tree in trees for node in tree if (value := node.annotations.get_value(key))]
    assert len(values) > 10 and bsp.reduce("sum", corpus / path, value=f"@{key}", chunks=11) == pytest.approx(
        sum(values)
    )


TREE = "((Homo_sapiens:1,'Pan t':2)apes:4,(c[&mass=8]:8,d:16):32);"
SHEET = "name,mass,diet\nHomo sapiens,1.5,all\nPan_t,2,fruit\napes,4,\nd,,fruit\nlost,9,é\n"


@pytest.mark.parametrize(
    "saved",
    [
        SHEET.encode(),
        ("\ufeff" + SHEET.replace(",", ";") + ";;\n;;\n").replace("\n", "\r\n").encode(),
        SHEET.replace(",", "\t").encode("utf-16"),
        SHEET.replace("\n", ",\n").replace("all", '" all"').rstrip().encode(),
        gzip.compress(SHEET.encode()),
        SHEET.replace("\n", "\n  \n").encode(),
    ],
)
def test_a_table_as_it_is_saved(write, capfd, saved):
    done = in_process(
        capfd, write("a.nwk", TREE), "--data", write("a.csv", saved), "--hom", "sum,count-by(@diet)", "--value", "@mass"
    )
    assert done.stdout == "sum\t15.5\ncount-by(@diet).all\t1\ncount-by(@diet).fruit\t2\n"
    assert "1 of the 5 names" in done.stderr and "'lost'" in done.stderr and "1 of the leaves" in done.stderr


def test_an_annotation_at_any_place_among_others(write):
    others = ["a=1", "rates=22", "set={1,rate=9}", 'q="x,rate=9"', "flag", " s = 3 ", "long=" + "7" * 40]
    source, leaves = random.Random(1), []
    for number in range(500):
        parts = [*source.choices(others, k=source.randrange(6)), f"rate={number}", *source.choices([*others, "rate=9"])]
        leaves.append(f"n[&{','.join(parts)}]:1")
    rows = bsp.per_node("@rate", write("a.nwk", f"({','.join(leaves)});"), nodes="leaves")
    assert rows["@rate"].to_pylist() == list(range(500))


def test_an_empty_file_of_tips_brings_a_warning(write):
    with pytest.warns(UserWarning, match="holds no name"):
        assert bsp.reduce("pd", write("a.nwk", TREE), tips=write("tips.txt", "\n")) == 0


def test_arrow_and_parquet_tables(write, tmp_path, engine):
    path, table = (
        write("a.nwk", "(1,2,(3,4));"),
        pa.table({"id": [1, 2, 3, 4], "x": [0.1, None, np.nan, 2.0], "k": list("abab")}),
    )
    pq.write_table(table, tmp_path / "a.parquet")
    for data in (table, tmp_path / "a.parquet"):
        answer = mapreduce_facade.reduce("sum,parsimony(@k)", path, data=data, value="@x", chunks=3, engine=engine)
        assert answer == {"sum": 2.1, "parsimony(@k)": 2}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"n,x\na,1\na,2\n", "'a' has more than one row"),
        (b"n,x,x\na,1,2\n", "two columns are called 'x'"),
        (b"n,x\na,1,2\n", "has 3 cells, but the first line"),
        (b"n,x\n,1\n", "row 1 below the header"),
        (b"a\nb\n", "one more column"),
        (b"n,x\n\xe9,1\n", "not valid UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"n\tx\na\t1,5\n", "decimal comma"),
        (b"n;x\na;1,500\n", "'1,500' of @x in"),
        (b'n,x\na,1\nb,"2\nc,"3\n', "(line 3): this quote opens a cell"),
        (b'"n"\t"x"\na\t"1\nb\t2"\n', "(line 2): this quote opens a cell"),
        (b"", "the table is empty"),
    ],
)
def test_a_bad_table(write, capfd, saved, cause):
    assert cause in the_error(
        in_process(capfd, write("a.nwk", "(a,b);"), "--data", write("a.csv", saved), "--value", "@x")
    )


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--hom pd", 2, "--tips"),
        ("--prune", 2, "--tips"),
        ("--clade --tips tips --output tips", 2, "would be overwritten"),
        ("--prune --tips tips --output a.csv", 2, "written as Newick"),
        ("--prune --tips tips --output b.nwk", 1, "no tree to write"),
        ("--burnin -1", 2, "0 or more"),
        ("--value @r", 1, "byte 6 (line 1): the value '{1,2}' of @r is not a number"),
    ],
)
def test_refusals(write, capfd, monkeypatch, tmp_path, words, status, cause):
    monkeypatch.chdir(tmp_path)
    path, _ = write("a.nwk", "(a[&r={1,2}],b);"), write("tips", "z\n")
    assert cause in the_error(in_process(capfd, path, *words.split()), status)
    assert not (tmp_path / "b.nwk").exists()


def test_one_format_without_the_value_brings_a_warning(write):
    nexus = write("a.nex", "#NEXUS begin trees; tree t = (a[&v=2],b); end;")
    with pytest.warns(UserWarning, match="no newick node with the attribute 'v'"):
        assert bsp.reduce("sum", [nexus, write("a.nwk", "(a:1,b:1);")], value="@v") == 2


def test_the_states_of_xml_elements(write):
    assert bsp.reduce("count-by(@k)", write("a.xml", '<r k="top"><a k="x"></a><a k="x"/><a k="y"/></r>'), chunks=4) == {
        "x": 2,
        "y": 1,
    }


def test_a_table_larger_than_the_cache(write):
    count = node_table.CACHED + 1
    data = pa.table({"name": [f"t {number}" for number in range(count)], "k": [number % 2 for number in range(count)]})
    path = write("a.nwk", "(" + ",".join(f"t_{number}" for number in range(0, count + 99, 3)) + ");")
    assert bsp.reduce("count-by(@k)", path, data=data) == Counter(str(number % 2) for number in range(0, count, 3))


def test_new_tips_and_tables_compile_nothing(write, monkeypatch):
    path = write("a.nwk", "(" + ",".join(f"t{number}:1" for number in range(30)) + ");")

    def answers(count, column):
        data = pa.table({"name": [f"t{number}" for number in range(count)], column: list(map(str, range(count)))})
        return list(bsp.reduce(f"pd,parsimony(@{column})", path, data=data, tips=data["name"]).values())

    assert answers(3, "a") == [3, 2]
    monkeypatch.setattr(cache, "_fetch", None)
    assert answers(30, "b") == [30, 29]


def test_a_tree_in_memory(engine):
    source = random.Random(2)
    order = source.sample(range(200), 200)
    parent = np.full(200, -1)
    for place, node in enumerate(order[2:], 2):
        parent[node] = order[source.randrange(max(place - 5, 0), place)]
    values, names = (
        np.array([source.random() for _ in order]),
        [source.choice([None, f"n'{node} ["]) for node in range(200)],
    )
    distances = {-1: 0}
    for node in order:
        distances[node] = distances[parent[node]] + values[node]
    tree = bsp.Tree(parent, values, names)
    rows = mapreduce_facade.per_node("root-distance,value", [tree, tree], chunks=7, engine=engine).to_pylist()
    assert sorted(row["node"] for row in rows) == sorted(2 * order)
    for node, above, name, distance, value in map(dict.values, rows):
        assert (-1 if above is None else above, name, value) == (parent[node], names[node], values[node])
        assert distance == pytest.approx(distances[node])
    assert bsp.reduce("size", bsp.Tree([-1, -1]), workers=2) == 2


def test_a_linkage():
    linkage = hierarchy.linkage(np.random.default_rng(1).random((40, 2)), "average")
    tree = bsp.Tree.from_linkage(linkage)
    assert bsp.reduce("diameter", tree, chunks=5) == pytest.approx(2 * hierarchy.cophenet(linkage).max())
    assert bsp.per_node("leaves", tree).sort_by("node")["leaves"].to_pylist()[40:] == linkage[:, 3].tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([[-1, 2, 1]], "node 1 form a cycle"),
        ([[0]], "cycle"),
        ([[-1, 2]], "node 1 is 2"),
        ([[-2]], "neither"),
        ([[-1.0]], "integers"),
        ([[]], "no nodes"),
        ([[-1], [1, 2]], "one for each node"),
    ],
)
def test_a_bad_tree(arguments, cause):
    with pytest.raises(bsp.InputError, match=cause):
        bsp.Tree(*arguments)
