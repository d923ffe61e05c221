"""Trees that are changed and written, beside plain recursion, DendroPy and Biopython."""

import gzip
import io
import itertools
import random
from dataclasses import replace

import dendropy
import pyarrow as pa
import pytest
from Bio import Phylo
from phylogenies import Clade, as_newick, pruned, random_tree
from support import every_cut, in_process, run_cut, the_error

import bsp
import mapreduce_facade
from bsp.outputs.destination import Destination
from bsp.trees.rewriting.job import RewriteJob

pytestmark = pytest.mark.kernels
ODD_NAMES = ["a b", "a_b", "it's", "x(1):2;", "[&c=1]", "é", "a-b/c", '"q"', "end", "=", "tab\there"]


def rewritten(path, cuts=(), **steps):
    return run_cut(RewriteJob(destination=Destination(kind="arrow"), **steps), path, cuts).answer


def forests(write, count, least=1):
    source = random.Random(2)
    while count:
        numbers = iter(range(10**6))
        trees = [random_tree(source, source.randint(1, 30), numbers) for _ in range(source.randint(1, 3))]
        if min(len(tree.leaves) for tree in trees) >= least:
            path, count = write("a.nwk", "".join(as_newick(tree, source) + ";\n" for tree in trees)), count - 1
            yield trees, path, source.choices(range(path.stat().st_size), k=source.choice([0, 1, 3, 12]))


def by_dendropy(text, schema="newick"):
    def clade_of(node):
        rate = node.annotations.get_value("rate")
        return Clade(node.label or "", node.edge.length, {"rate": rate}, list(map(clade_of, node.child_nodes())))

    trees = dendropy.TreeList.get(data=text, schema=schema, preserve_underscores=True, suppress_leaf_node_taxa=True)
    for tree in trees:  # DendroPy gives the annotations of a lone leaf to its tree
        tree.seed_node.annotations.update(tree.annotations)
    return [clade_of(tree.seed_node) for tree in trees]


def plain(tree):
    return tree.name, tree.length, tree.notes.get("rate"), list(map(plain, tree.children))


def doubled(tree):
    return replace(tree, length=2 * tree.length, children=list(map(doubled, tree.children)))


def dropped(tree):
    def survivors(node):
        if node.length > 17:
            return set()
        return set().union(*map(survivors, node.children)) if node.children else {node.name}

    return pruned(tree, survivors(tree))


def collapsed(tree):
    children = []
    for child in tree.children:
        if child.children and (child.length < 8 or len(child.leaves) == 3):
            children += [replace(each, length=each.length + child.length) for each in collapsed(child).children]
        else:
            children.append(collapsed(child))
    return replace(tree, children=children)


def ladderized(tree):
    return replace(tree, children=sorted(map(ladderized, tree.children), key=lambda child: len(child.leaves)))


STEPS = {"drop": ("value > 17", dropped), "collapse": ("value < 8 or leaves == 3", collapsed)}
STEPS["ladderize"] = True, ladderized


@pytest.mark.more
@pytest.mark.parametrize("asked", [each for count in range(4) for each in itertools.combinations(STEPS, count)])
def test_steps_agree_with_recursion(write, windows, asked):
    nodes, steps = 0, {name: STEPS[name][0] for name in asked}
    for number, (trees, path, cuts) in enumerate(forests(write, 24)):
        expected, to = list(map(doubled, trees)), ("newick", "nexus")[number % 2]
        for name in asked:
            expected = list(filter(None, map(STEPS[name][1], expected)))
        if expected:
            text = rewritten(path, cuts, let={"value": "2 * value"}, to=to, **steps)
            assert list(map(plain, by_dendropy(text, to))) == list(map(plain, expected)), (path.read_text(), cuts)
            nodes += sum(len(list(tree)) for tree in expected)
    assert nodes > 100


def distances(tree, depth=0):
    """Return each leaf's depth, and the distance between each two."""
    depths, between = {} if tree.children else {tree.name: depth}, {}
    for child in tree.children:
        own, within = distances(child, depth + child.length)
        between |= within | {frozenset((a, b)): own[a] + depths[b] - 2 * depth for a in own for b in depths}
        depths |= own
    return depths, between


def names_below(tree):
    return frozenset(leaf.name for leaf in tree.leaves)


def supported_splits(tree):
    inner = (node for node in tree if node.children and node is not tree)
    return {(frozenset([names_below(node), names_below(tree) - names_below(node)]), node.name) for node in inner}


@pytest.mark.more
def test_the_midpoint(write, windows):
    pairs = 0
    for trees, path, cuts in forests(write, 30, least=3):
        for old, new in zip(trees, by_dendropy(rewritten(path, cuts, reroot="midpoint")), strict=True):
            between = distances(old)[1]
            assert distances(new)[1] == between
            heights = [child.length + max(distances(child)[0].values()) for child in new.children]
            assert heights == [max(between.values()) / 2] * 2
            pairs += len(between)
    assert pairs > 1000


@pytest.mark.more
def test_supports_stay_with_their_splits(write, windows):
    source, splits = random.Random(3), 0
    for _ in range(60):
        tree = random_tree(source, source.randint(8, 30))
        tree, numbers = pruned(tree, names_below(tree)), {}
        for node in (node for node in tree if node.children and node is not tree):
            split = frozenset([names_below(node), names_below(tree) - names_below(node)])
            node.name = str(numbers.setdefault(split, len(numbers)))
        if len(tree.leaves) < 4:
            continue
        tree.name, tips = "", names_below(source.choice(list(tree)[1:]))
        tips = source.choice([tips, names_below(tree) - tips])
        path = write("a.nwk", as_newick(tree, source) + ";")
        [new] = by_dendropy(rewritten(path, source.choices(range(path.stat().st_size), k=3), reroot=sorted(tips)))
        assert tips in map(names_below, new.children) and new.children[0].length == new.children[1].length
        assert distances(new)[1] == distances(tree)[1]
        old, now = ({each for each in supported_splits(one) if min(map(len, each[0])) > 1} for one in (tree, new))
        assert old == now, path.read_text()
        splits += len(old)
    assert splits > 100


@pytest.mark.parametrize(
    ("text", "steps", "expected"),
    [
        ("[&U]((a:1,b)x[c]:2[d],'e':nan); ;[&R]f;", {}, "[&U] ((a:1,b)x[c]:2[d],'e':nan);\n[&R] f;"),
        ("((a,b:0)50,(c,d)99:1);", {"collapse": "support < 70"}, "(a,b:0,(c,d)99:1);"),
        ("((a,b):0,c);", {"collapse": "True"}, "(a:0,b:0,c);"),
        ("((a,b),(c,d));", {"drop": "name in ('a', 'b', 'c')"}, "d;"),
        ("(a,b);", {"let": {"name": "None"}, "drop": "node == 1"}, "'';"),
        ("(a_1,b_2);", {"let": {"name": "'c_3' if node == 2 else name"}}, "(a_1,'c_3');"),
        (
            "((a,b),c);",
            {"let": {"before": "leaves"}, "drop": "name == 'a'", "annotate": "before,leaves"},
            "(b[&before=1,leaves=1],c[&before=1,leaves=1])[&before=3,leaves=2];",
        ),
        (
            '(a[&k=1,j=2],b[&j={1,2}, k = "x,y"],c:1[&&NHX:k=3],d[k=4][&k=5][&k=6],e[&B k 7],f[&&NHX:k=8:kk=9]);',
            {"let": {"k": "0 if is_leaf else None"}, "annotate": "k"},
            "(a[&k=0,j=2],b[&k=0,j={1,2}],c[&k=0]:1,d[&k=0][k=4],e[&k=0],f[&k=0][&&NHX:kk=9]);",
        ),
        ("[&U](((a:2,b:1):1[70],c:1):1[80],d:1,e:1);", {"reroot": "a"}, None),
        ("((a:1,b:1):1,c:3);", {"reroot": "b,a"}, "((a:1,b:1):2,c:2);"),
        ("(((a,b)x,c)y,d_e,f)z;", {"reroot": ["a"]}, "(a,(b,(c,(d_e,f)z)y)x);"),
        ("((a,b),'c d',e);f;", {"reroot": "c_d"}, "('c d',((a,b),e));\nf;"),
    ],
)
def test_small_cases_at_every_cut(write, text, steps, expected):
    path, expected = write("a.nwk", text), expected or "[&R] (a:1,(b:1,(c:1,(d:1,e:1):1[80]):1[70]):1);"
    for cuts in [*every_cut(path)][:: -len(text) // 3]:
        assert rewritten(path, cuts, **steps) == expected + "\n", cuts


@pytest.mark.parametrize("to", ["newick", "nexus"])
@pytest.mark.parametrize("names", [ODD_NAMES, ["3", "1", "x", "2"]])
def test_names_and_annotations_read_back(write, to, names):
    notes = ["x y", "a,b=c", "{1,2}", "it's", *["z"] * len(names)][: len(names)]
    table = pa.table({"id": ["top", *names], "parent": [None, *["top"] * len(names)], "note": [None, *notes]})
    text = bsp.rewrite(table, let={"name": "node"}, annotate="note", to=to)
    back = bsp.per_node("@note", write("a.tre", text), nodes="leaves")
    assert (back["name"].to_pylist(), back["@note"].to_pylist()) == (names, notes)
    if "a b" in names:  # which DendroPy takes for one taxon
        assert [leaf.name for leaf in by_dendropy(text, to)[0].leaves] == names
    else:
        assert [leaf.taxon.label for leaf in dendropy.Tree.get(data=text, schema=to).leaf_node_iter()] == names


def test_lengths_are_spelled_in_full_and_no_longer(write):
    source = random.Random(5)
    lengths = [round(source.random() * 10 ** source.randint(-7, 8), source.randint(0, 12)) for _ in range(3000)]
    lengths += [0.0, 1e-5, 1e6, 10.0, 100.5, -2.5, 0.1 + 0.2, 1e300, float("inf")]
    text = bsp.rewrite(write("a.nwk", f"({','.join(f':{each!r}' for each in lengths)});"))
    assert text[2:-3].split(",:") == pa.array(lengths).cast(pa.string()).to_pylist()


def test_nexus_keeps_names_and_rootings(write, windows):
    trees = "tree burnt=[&R](1,2); tree 'my one' [&lnP=-1] = [&u] (1:1,(2:2,c:3):4); tree two = [&R] (2,1);"
    paths = [write("a.nex", f"#NEXUS begin trees; translate 1 a, 2 b; {trees} end;"), write("b.nwk", "a;(a,b);")]
    for chunks in (1, 2, 7, 40):
        text = bsp.rewrite(paths, to="nexus", burnin=1, ladderize=True, chunks=chunks)
        assert text == (
            "#NEXUS\nBEGIN TREES;\n\tTREE 'my one' = [&U] (a:1,(b:2,c:3):4);\n\tTREE two = [&R] (b,a);\n"
            "\tTREE tree_3 = (a,b);\nEND;\n"
        )
    theirs = dendropy.TreeList.get(data=text, schema="nexus")
    assert [(tree.label, tree.is_rooted) for tree in theirs] == [("my one", False), ("two", True), ("tree 3", None)]
    read = [(tree.rooted, tree.total_branch_length()) for tree in Phylo.parse(io.StringIO(text), "nexus")]
    assert read == [(False, 10), (True, 0), (False, 0)]


@pytest.mark.parametrize(
    ("name", "text", "words", "expected"),
    [
        ("a.xml", '<r><a n="1"/><b><c n="2"/></b></r>', "--value @n --to newick", "(a:1,(c:2)b)r;"),
        ("a.csv", "id,parent,name,length,k\n2,1,a_b,1.5,x\n1,,r,,y\n3,1,c,2,z\n", "--drop k=='z'", "'a_b':1.5;"),
        ("a.csv", "id,parent,name,k\n2,1,a,x\n1,,r,y\n3,1,c,z\n", "--tips tips --clade --annotate k", "a[&k=x];"),
        ("a.tokens", "1 2 / 3 / /", "--ladderize", "(:2,:3):1;"),
    ],
)
def test_other_inputs(write, capfd, monkeypatch, tmp_path, name, text, words, expected):
    monkeypatch.chdir(write("tips", "a\n").parent)
    assert in_process(capfd, write(name, text), *words.split()).stdout == expected + "\n"


@pytest.mark.more
def test_rounds_and_workers_write_the_same_file(write, tmp_path, engine):
    source = random.Random(4)
    path = write("a.nwk", as_newick(random_tree(source, 300), source) + ";")
    steps = {"drop": "value > 9.5", "collapse": "value < 2", "reroot": "midpoint", "ladderize": True, "annotate": "s"}
    assert mapreduce_facade.rewrite(path, output=tmp_path / "a.nex.gz", chunks=9, engine=engine, **steps) == 1
    assert bsp.rewrite(path, output=tmp_path / "b.nex", chunks=5, workers=2, **steps) == 1
    text = bsp.rewrite(path, to="nexus", **steps)
    assert gzip.decompress((tmp_path / "a.nex.gz").read_bytes()).decode() == (tmp_path / "b.nex").read_text() == text
    assert len(by_dendropy(text, "nexus")[0].leaves) > 20


@pytest.mark.more
def test_a_deep_tree_is_turned_round(write):
    count = 300_000
    path = write("a.nwk", "(" * count + "a:2" + ",b:1):1" * count + ";")
    expected = "(a:1," + "(b:1," * (count - 1) + "b:2" + "):1" * (count - 1) + ");\n"
    assert bsp.rewrite(path, reroot="a", ladderize=True, chunks=7) == expected


def test_a_picture_shows_the_changed_tree(write, tmp_path):
    path = write("a.nwk", "((apple:1,birch:1):1,cedar:2);")
    assert bsp.rewrite(path, output=tmp_path / "a.svg", let={"x": "leaves"}, drop="name == 'birch'", color="x") == 1
    text = (tmp_path / "a.svg").read_text()
    assert [name in text for name in ("apple", "birch", "cedar")] == [True, False, True]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--drop is_leaf", 1, "removes every leaf"),
        ("--drop dept>1", 2, "did you mean depth?"),
        ("--ladderize --annotate rate", 2, "unknown name 'rate'"),
        ("--reroot midpoint", 1, "no midpoint"),
        ("--reroot a,z", 1, "no leaf is called 'z'"),
        ("--reroot a,c", 1, "no edge has those tips on one side"),
        ("--reroot a,,c", 2, "one name or more"),
        ("--color depth", 2, "is for a picture"),
        ("--ladderize --to csv", 2, "written as Newick"),
        ("--where depth>1", 2, "does not go with writing a tree"),
    ],
)
def test_refusals(write, capfd, tmp_path, words, status, cause):
    path = write("a.nwk", "((a,b),(c,d));")
    assert cause in the_error(in_process(capfd, path, *words.split(), "--output", tmp_path / "b.nwk"), status)
    assert not (tmp_path / "b.nwk").exists()
