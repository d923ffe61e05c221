"""Samples and pairs equal a plain recursion, and scikit-bio, at any cuts."""

import math
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import settings
from support import in_process, run_cut, the_error
from test_columns import ARROW, cases

import bsp
import mapreduce_facade
from bsp.cli import launch
from bsp.trees.between.jobs import PairsJob, SamplesJob
from bsp.trees.between.tables import pairs_of, samples_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(null in every row|no length|no branch|match no|holds no name)")
APES = "(((Homo:6.5,Pan:6.5):2,Gorilla_g:8.5):8,Pongo:16.5):1;"


@pytest.mark.kernels
def test_against_a_recursion(write, windows):
    source, pairs_compared, samples_compared = random.Random(4), 0, 0
    for nodes, path, cuts, algorithm in cases(write, 5, settings().max_examples):
        pairs = [(source.choice(nodes), source.choice(nodes)) for _ in range(20)]
        job = PairsJob(pairs=pairs_of([(a.name, b.name) for a, b in pairs]), destination=ARROW)
        for row, (a, b) in zip(run_cut(job, path, cuts, algorithm).answer.to_pylist(), pairs, strict=True):
            shared = [node for node in a.path() if node in b.path()]
            distance = sum(node.value or 0 for node in {*a.path()} ^ {*b.path()})
            assert list(row.values()) == [
                a.name,
                b.name,
                *((nodes.index(shared[-1]), distance) if shared else (None, None)),
            ]
            pairs_compared += 1
        if len(nodes[0].below()) == len(nodes) and any(node.value is not None for node in nodes[1:]):
            samples = {f"s{n}": source.choices(nodes[0].leaves(), k=n) for n in range(8)}
            named = samples_of({name: [tip.name for tip in tips] for name, tips in samples.items()})
            table = run_cut(SamplesJob(samples=named, destination=ARROW), path, cuts, algorithm).answer
            spans = ({node for tip in tips for node in tip.path()} for tips in samples.values())
            assert table.to_pydict() == {
                "sample": list(samples),
                "pd": [sum(x.value or 0 for x in each) for each in spans],
            }
            samples_compared += len(samples)
    assert pairs_compared >= 400
    assert samples_compared >= 24


@pytest.mark.more
def test_against_scikit_bio(write):
    import skbio
    from skbio.diversity import alpha_diversity

    path = write("a.nwk", "")
    source, nodes = np.random.default_rng(1), [f"t{n}:{n % 7 / 4}" for n in range(300)]
    while len(nodes) > 1:
        at = source.integers(len(nodes) - 1)
        nodes[at : at + 2] = [f"({nodes[at]},{nodes[at + 1]}):{source.random()}"]
    path.write_text(nodes[0] + ";")
    tree, tips, counts = skbio.TreeNode.read(str(path)), [f"t{n}" for n in range(300)], source.poisson(0.05, (6, 300))
    table = pa.table({"tip": tips, **{f"s{n}": row for n, row in enumerate(counts)}})
    ours = mapreduce_facade.reduce("pd", path, samples=table, chunks=7, workers=2)
    assert ours["pd"].to_pylist() == pytest.approx(list(alpha_diversity("faith_pd", counts, taxa=tips, tree=tree)))
    pairs = source.choice(tips, (50, 2)).tolist()
    distances = bsp.reduce(None, path, pairs=pairs, chunks=7, workers=2)["distance"].to_pylist()
    assert distances == pytest.approx([tree.find(a).distance(tree.find(b)) for a, b in pairs])


@pytest.mark.parametrize(
    "text",
    [
        "sample,tip\nx,Homo\ny,Pongo\nx,Gorilla g\nx,Homo\n",
        "Tip;Sample;Count\r\nHomo;x;2\r\nPongo;y;0,5\r\nGorilla_g;x;1\r\nPan;x;0\r\n;;\r\n",
        "#OTU ID\tx\ty\nHomo\t3\t0\nPan\t0.0\t\nGorilla_g\t1\tNA\nPongo\t0\t2\n",
        "# Constructed from biom file\n#OTU ID\tx\ty\nHomo\t3.0\t0.0\nGorilla_g\t1.0\t0.0\nPongo\t0.0\t2.0",
        '"x" "y"\n"Homo" TRUE FALSE\n"Gorilla_g" TRUE FALSE\n"Pongo" FALSE TRUE\n',
        "plot,Homo,Pan,Gorilla g,Pongo\nx,3,0,1,n/a\n,,,,\ny,0,0,0,2\n",
        "x,y,Tip\n1,0,Homo\n0,0,Absent\n1,0,Gorilla_g\n0,1,Pongo\n",
        ",,x,y\n,Homo,1,0\n,Gorilla_g,1,0\n,Pongo,0,1\n",
        '"","sample","tip"\n"1","x","Homo"\n"2","x","Gorilla_g"\n"3","y","Pongo"\n',
    ],
)
def test_tables_of_samples(capfd, write, text):
    words = write("a.nwk", APES), "--samples", write("s.csv", text), "--hom", "pd", "--quiet"
    done = in_process(capfd, *words, module=launch)
    assert (done.stdout, done.stderr) == ("sample,pd\nx,26\ny,17.5\n", "")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nHomo,Pan\nPongo,Pan\n",
        "from\tto\nHomo\tPan\n\nPongo\tPan\n",
        "Homo,Pan\nPongo,Pan",
        '"","V1","V2"\n"1","Homo","Pan"\n"2","Pongo","Pan"\n',
        "A,B\nHomo,Pan\nPongo,Pan\n",
        "why,B,A\nx,Pan,Homo\ny,Pan,Pongo\n",
    ],
)
def test_tables_of_pairs(capfd, write, text):
    done = in_process(capfd, write("a.nwk", APES), "--pairs", write("p.csv", text), "--quiet", module=launch)
    assert (done.stdout, done.stderr) == ("a,b,ancestor,distance\nHomo,Pan,2,13\nPongo,Pan,0,33\n", "")


def test_names_that_match_nothing_or_too_much(capfd, write):
    path = write("a.nwk", "((100:1,b:2)100:4,(c:1,c:2):1);")
    with pytest.warns(UserWarning, match="1 of the 3 names in the pairs match no node, such as 'z'"):
        table = bsp.reduce(None, path, pairs=[(100, "b"), ("b", "z")])
    assert table.select(["ancestor", "distance"]).to_pydict() == {"ancestor": [1, None], "distance": [3, None]}
    with pytest.raises(bsp.Error, match="2 nodes are called 'c'"):
        bsp.reduce(None, path, pairs=[("b", "c")])
    with pytest.warns(UserWarning, match="match several leaves"):
        assert bsp.reduce("pd", path, samples={"x": ["c"]})["pd"].to_pylist() == [4]
    with pytest.raises(bsp.Error, match="pd describes one tree"):
        bsp.reduce("pd", write("b.nwk", APES * 2), samples={"x": ["Pan"]})
    done = in_process(capfd, path, "--samples", write("s.csv", "tip,x\nb,many\n"), "--hom", "pd", module=launch)
    assert "row 1 below the header has 'many' in the column 'x'" in the_error(done)
    assert len(bsp.reduce(None, path, pairs=[])) == len(bsp.reduce("pd", path, samples={})) == 0


def test_lengths_that_are_not_finite_stay_on_their_paths(write):
    path = write("a.nwk", "((a:1,b:2):inf,(c:nan,d:1):1);")
    table = bsp.reduce(None, path, pairs=[("a", "b"), ("a", "d"), ("c", "d")])
    assert table["distance"].to_pylist() == [3, math.inf, None]
    assert bsp.reduce("pd", path, samples={"x": "a", "y": ["d"]})["pd"].to_pylist() == [math.inf, 2]


def test_a_table_is_asked_by_name_or_id():
    table = pa.table({"id": [1, 9606, 9598], "parent": [1, 1, 1], "name": ["root", "Homo", "Pan"], "length": [0, 1, 2]})
    assert bsp.reduce(None, table, pairs=[(9606, "Pan")]).to_pylist() == [
        {"a": "9606", "b": "Pan", "ancestor": 1, "distance": 3}
    ]


@pytest.mark.parametrize(
    ("text", "rows"),
    [("A,B\nC,A\n", "A,B,1,3\nC,A,0,13\n"), ("B,A\nC,A\n", "B,A,1,3\nC,A,0,13\n"), ("a,b\nC,A\n", "C,A,0,13\n")],
)
def test_a_first_pair_of_the_tips_a_and_b_is_no_header(capfd, write, text, rows):
    words = write("a.nwk", "((A:1,B:2):4,C:8);"), "--pairs", write("p.csv", text), "--quiet"
    assert in_process(capfd, *words, module=launch).stdout == "a,b,ancestor,distance\n" + rows


@pytest.mark.parametrize(
    ("flag", "text", "cause"),
    [
        ("--samples", "otu,x\nMus,1\n", "none of its names, down its first column or across its header, is a leaf's"),
        ("--samples", "sample,tip\nHomo,x\n", "none of its names is a leaf's; the first is 'x'"),
        ("--samples", "tip,x\n", "the table has no rows"),
        ("--samples", "Counts,,\n,,\ntip,x,y\nHomo,1,0\n", "'Counts', names no second column; if it is a title"),
        ("--pairs", "Pairs,\na,b\nHomo,Pan\n", "if it is a title"),
        ("--data", "Masses\n\nname,x\nHomo,1\n", "has 2 cells, but the first line, 'Masses', has 1; if it is a title"),
        ("--data", "name,x\nHomo,1\nPan\n", "the row 'Pan' has 1 cell, but the first line, 'name,x', has 2"),
    ],
)
def test_a_table_that_cannot_be_meant(capfd, write, flag, text, cause):
    assert cause in the_error(in_process(capfd, write("a.nwk", APES), flag, write("t.csv", text), module=launch))


def test_ids_do_not_match_where_they_could_be_taken_for_names(write):
    table = pa.table({"id": [0, 1, 2], "parent": [0, 0, 0], "name": [None, "2", "7"], "length": [0, 10, 20]})
    assert bsp.reduce("pd", table, samples={"x": ["2"], "y": ["1"]})["pd"].to_pylist() == [10, 0]
    assert bsp.reduce("pd", table, tips=["2", "1"]) == 10
    clades = "".join(f'<clade branch_length="{n}"><name>{n}</name></clade>' for n in (70, 80))
    path = write("a.xml", f"<phyloxml><phylogeny><clade>{clades}</clade></phylogeny></phyloxml>")
    assert bsp.reduce("pd", path, samples={"x": ["70", "2"]})["pd"].to_pylist() == [70]


@pytest.mark.parametrize("chunks", [1, 7])
def test_tips_and_data_match_the_ids_of_a_table(chunks):
    ids, names = ["r", "a b", 'q"[', "é"], ["root", None, "Pan", "Mus"]
    table = pa.table({"id": ids, "parent": ["r"] * 4, "name": names, "length": [0, 1, 2, 4]})
    assert bsp.reduce("pd", table, tips=["a_b", "Mus"], chunks=chunks) == 5
    assert bsp.reduce("pd", table, tips=['q"[', "é"], chunks=chunks) == 6
    data = pa.table({"who": ["r", "a b", "Pan", "é"], "mass": [1, 2, 3, 4]})
    assert bsp.per_node("@mass", table, data=data, chunks=chunks)["@mass"].to_pylist() == [1, 2, 3, 4]


def test_tips_in_quotes(write):
    assert bsp.reduce("pd", write("a.nwk", APES), tips=write("t.txt", '"Homo"\r\n"Gorilla g"\r\n')) == 26
