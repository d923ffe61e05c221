"""Small phylogenies that are easy to misread, at any cuts."""

import math
import random
import warnings
from itertools import product

import pyarrow as pa
import pytest
from support import CASES, every_cut, in_process, prepared, run_cut, the_error

import bsp
import mapreduce_facade
from bsp.outputs.destination import Destination
from bsp.trees.extras import extras_of
from bsp.trees.jobs import HomJob
from bsp.trees.rewriting.job import RewriteJob
from bsp.trees.rows import PerNodeJob

pytestmark = pytest.mark.kernels
FAULTS, TABLE = CASES / "faults", Destination(kind="arrow")
LEAVES = "--nodes leaves --per-node"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("numeric_tips.nwk --data numeric_tips.csv --value @reads --hom sum", "13"),
        ("nan_path.nwk --hom max-path", "NaN"),
        ("nan_diameter.nwk --hom diameter --algorithm mating", "NaN"),
        ("rooted.nwk --tips rooted.txt --prune", (FAULTS / "rooted.nwk").read_text().strip()),
        ("gaps.nwk --data gaps.csv --hom parsimony(@s,dna)", "0"),
        ("gaps.nwk --data gaps.csv --hom parsimony(@s)", "3"),
        ("r_table.nwk --data r_table.tsv --hom count-by(@diet)", "fish\t3\nseed\t2"),
    ],
)
def test_answers(capfd, monkeypatch, words, expected):
    monkeypatch.chdir(FAULTS)
    for chunks in (1, 2, 5, 30):
        assert in_process(capfd, *words.split(), "--chunks", chunks).stdout == expected + "\n"


def column(path, name, cuts=(), data=None):
    job = PerNodeJob(values={name: name}, nodes="leaves", destination=TABLE, extras=extras_of(data, None, 0))
    return run_cut(job, path, cuts).answer[name].to_pylist()


@pytest.mark.parametrize(
    ("tree", "data", "name", "expected"),
    [
        ("tsv_open_quote.nwk", "tsv_open_quote.tsv", "@host", ["bat", "bat", "pig", "pig", "pig"]),
        ("annotation_list.nex", None, "@mutation", ["m1", '"m2","m3"', None]),
        ("annotation_list.nex", None, "@host", [None, "bat", None]),
        ("trailing_zero_trait.nwk", "trailing_zero_trait.csv", "@clade", ["1.1", "1.10", "2", "2", "2"]),
    ],
)
def test_columns(tree, data, name, expected):
    for cuts in [*every_cut(FAULTS / tree)][::-9]:
        assert column(FAULTS / tree, name, cuts, data and FAULTS / data) == expected


def test_a_list_of_numbers_in_an_annotation(write):
    assert column(write("a.nwk", "(a[&x=1,2,-3,y=4],b[&x=1,flag],c[&x=1,95%=2]);"), "@x") == ["1,2,-3", "1", "1"]


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        ("12.50 3.00 12.50", [12.5, 3, 12.5]),
        ("48.1 48.125 7", [48.1, 48.125, 7]),
        ("1.0E-5 0.12345678901234567 +2", [1e-5, 0.12345678901234567, 2]),
        *((texts, None) for texts in ("1.10 2 1.100", "1 2 +1", "0 1 -0", "10 2 1e1", "1 1e999", "1 1e-999")),
        ("1 0.123456789012345678", None),
    ],
)
def test_text_is_a_number_only_if_nothing_is_lost(write, texts, numbers):
    path = write("a.nwk", "(" + ",".join(f"n[&x={text}]" for text in texts.split()) + ");")
    for cuts in ((), range(1, path.stat().st_size, 5)):
        assert column(path, "@x", cuts) == (numbers or texts.split())


def test_two_spellings_at_inner_nodes(write, engine):
    path = write("a.nwk", "((a[&x=2],b)[&x=1.10],c)[&x=1.1];")
    rows = mapreduce_facade.per_node("@x", path, chunks=9, engine=engine)
    assert rows["@x"].to_pylist() == ["1.1", "1.10", "2", None, None]


def test_a_row_for_a_leaf_goes_to_no_inner_node(write, engine):
    path, data = write("a.nwk", "((a,b)100,(c,d)7,(100,e)100);"), write("a.csv", "n,x\n100,1\n7,10\n")
    with pytest.warns(UserWarning, match="have no row"):
        assert mapreduce_facade.reduce("sum", path, data=data, value="@x", chunks=4, engine=engine) == 11


@pytest.mark.parametrize(
    "name", ["max-path", "diameter", "independent-set", "vertex-cover", "dominating-set", "max-subtree", "sum"]
)
def test_lengths_that_are_not_finite(write, name):
    source, form = random.Random(1), "(((a:{},b:{}):{},f:{}):{},(c:{},d:{}):{},e:{});"
    job = prepared(HomJob(name), write("a.nwk", "a;"))
    for odd in [["nan"], ["-NaN"], ["inf"], ["-Infinity"], ["+Inf", "-inf"]] * 3:
        lengths = source.sample([*odd, *range(1, 10 - len(odd))], 9)
        path = write("a.nwk", form.format(*lengths))
        runs = product([*every_cut(path)][::-6], ("mating", "simplified"))
        [answer] = {str(run_cut(job, path, cuts, algorithm).answer) for cuts, algorithm in [((), "mating"), *runs]}
        if math.isnan(float(odd[0])):
            assert answer == "nan"
        elif odd == ["inf"] and name not in ("vertex-cover", "dominating-set"):
            assert answer == "inf"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("pd_no_lengths.nwk --tips pd_no_lengths.txt --hom pd", "no branch lengths"),
        ("pd_no_lengths.nwk --hom diameter --chunks 4", "no branch lengths"),
        ("pd_no_lengths.nwk --per-node diameter", "no branch lengths"),
        ("rooted.nwk --tips rooted.txt --hom pd --chunks 3", "--per-node pd --nodes roots"),
        ("rooted.nwk --data gaps.csv --hom parsimony(@s)", "--per-node 'parsimony(@s)' --nodes roots"),
        ("r_table.nwk --data r_table.tsv --hom parsimony(@diet,dna)", "'seed' of @diet is not a base"),
    ],
)
def test_errors(capfd, monkeypatch, words, cause):
    monkeypatch.chdir(FAULTS)
    assert cause in the_error(in_process(capfd, *words.split()))


def test_trees_and_missing_lengths_are_counted(write, windows, capfd):
    path = write("a.nwk", "(x,y);\n((a:1,b):2,c:,d:1{3}):4; [note] e; ;(f,g:nan);\n")
    job = HomJob("sum", extras=extras_of(None, None, 1))
    for cuts in every_cut(path):
        outcome = run_cut(job, path, cuts)
        assert outcome.warnings == ["3 of the 7 branches have no length, and count as 0"], cuts
        assert outcome.schedule.shapes.tally().trees == 3
    assert in_process(capfd, path, "--hom", "size").stderr.count("size: 4 trees of ") == 1
    with pytest.warns(UserWarning, match="no branch lengths"):
        assert bsp.reduce("sum", write("b.nwk", "(a,b):0;")) == 0


@pytest.mark.parametrize(("text", "count"), [("(a,b);(a,(c,b));a;", 0), ("(a,c);(a_1,(c,b),'a 1');", 1)])
def test_a_tip_that_names_several_leaves_of_one_tree(write, text, count):
    path, job = write("a.nwk", text), HomJob("marked", extras=extras_of(None, ["a", "b", "a_1"], 0))
    for cuts in every_cut(path):
        warnings = [each for each in run_cut(job, path, cuts).warnings if "several leaves" in each]
        assert len(warnings) == count and all(each.endswith("such as 'a_1'") for each in warnings), cuts


@pytest.mark.parametrize("is_nexus", [False, True])
@pytest.mark.parametrize("is_clade", [False, True])
def test_each_tree_keeps_its_rooting(write, windows, is_nexus, is_clade):
    trees = ["[&R] ((a,b),c);", "[&U](x,y);", "(a,b);", "[&u] [&W 1] (a,b);", "[&R] a;", "[&U] (x,y);"]
    text = "#NEXUS begin trees;" + "".join(f"tree t={tree}" for tree in trees) + "end;" if is_nexus else "".join(trees)
    path, extras = write("a.tre", text), extras_of(None, ["a", "b"], 0)
    job = RewriteJob(prune=not is_clade, clade=is_clade, extras=extras, destination=TABLE)
    for cuts in [*every_cut(path)][:: -1 - 2 * is_nexus]:
        assert run_cut(job, path, cuts).answer == "[&R] (a,b);\n(a,b);\n[&u] (a,b);\n[&R] a;\n", cuts


def test_underscores_in_nexus(write):
    assert bsp.per_node("value", FAULTS / "underscores.nex", nodes="leaves")["name"].to_pylist() == ["X", "y_z"]
    assert bsp.reduce(None, FAULTS / "underscores.nex", tips=["X", "y_z"], prune=True) == "(X:1,'y_z':2);\n"
    path = write("a.nex", "#NEXUS begin trees; translate a_b P, 'a_b' Q, 'c_d' R_r; tree t=('a b','a_b',A_b,c_d); end;")
    assert bsp.per_node("depth", path, nodes="leaves")["name"].to_pylist() == ["P", "Q", "P", "R_r"]


def test_missing_and_ambiguous_states(write):
    path = write("a.nwk", "((a,b),(c,d),e);")

    def changes(states, form):
        return bsp.reduce(form, path, data=pa.table({"n": list("abcde"), "s": list(states)}), chunks=3)

    assert [changes(states, "parsimony(@s, dna)") for states in ("aRYu?", "AG-NA", "RYSWN")] == [1, 1, 2]
    assert changes("A?A?C", "parsimony(@s),parsimony(@s, dna)") == {"parsimony(@s)": 1, "parsimony(@s, dna)": 1}


@pytest.mark.parametrize(
    "saved",
    [
        '"","x","k"\n"a",1.5,"NA"\n"b",NA,"p"\n',
        '"";"x";"k"\n"a";1,5;"NA"\n"b";NA;"p"\n',
        '"x" "k"\n"a" 1.5 "NA"\n"b" NA "p"\n',
        "x\tk\na\t1.5\tNA\nb\tNA\tp\n",
        "n\tx\tk\na\t1.5\tNA\t\nb\t#N/A\tp\t\n",
        "sep=|\nn|x|k\na|1.5|NA\nb||p\n",
    ],
)
def test_a_table_from_r_or_excel(write, saved):
    path, data = write("a.nwk", "(a,b);"), write("a.txt", saved)
    assert (column(path, "@x", data=data), column(path, "@k", data=data)) == ([1.5, None], ["NA", "p"])


def test_a_point_beside_decimal_commas(write):
    def total(rows):
        return bsp.reduce("sum", write("a.nwk", "(a,b);"), data=write("a.csv", f"n;x;y\n{rows}"), value="@x")

    assert [total(rows) for rows in ("a;1.500;1\nb;2;2", "a;1.500;0,5\nb;2.5;2")] == [3.5, 4]
    with pytest.raises(bsp.InputError, match=r"'1\.500', in the column 'x', may mark thousands"):
        total("a;2;0,5\nb;1.500;2")


@pytest.mark.parametrize("job", [bsp, mapreduce_facade])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nwk", "(a[&v=10],b[&v=10.0],c[&v=2])[&v=9.5];"),
        ("a.csv", "id,parent,v\n1,,9.5\n2,1,10\n3,1,10.0\n4,1,2\n"),
        ("a.csv", "id,parent,v\n1,,9.5\n2,1,10\n3,1,10\n4,1,2.00000000000000000001\n"),
    ],
)
def test_numbers_that_are_kept_as_text_are_ordered_and_added_as_numbers(write, job, name, text):
    let = {"most": "up_max(v)", "least": "min(v, parent(v))", "twice": "v + v", "grew": "v > parent(v)"}
    let |= {"text": "v + 'x'"}
    for chunks in (1, 5):
        table = job.per_node(None, write(name, text), let=let, chunks=chunks, workers=1)
        assert table.select(list(let)[:4]).to_pydict() == {
            "most": [10, 10, 10, 2],
            "least": [9.5, 9.5, 9.5, 2],
            "twice": [19, 20, 20, 4],
            "grew": [None, True, True, False],
        }
        assert table["text"][:2].to_pylist() == ["9.5x", "10x"]


@pytest.mark.parametrize(
    ("cells", "most"), [(("9", "10000000000000001"), 10**16 + 1), (("2020", "2019-05"), "2020"), (("09", "010"), 10)]
)
def test_long_integers_stay_exact_and_dates_stay_text(write, cells, most):
    path = write("a.csv", "id,parent,v\n1,,{}\n2,1,{}\n".format(*cells))
    assert bsp.per_node(None, path, let={"most": "up_max(v)"})["most"][0].as_py() == most


def test_one_of_several_supports_must_be_chosen(write):
    path = write("a.nwk", "((A/1:1,B:2)95.2/100:1,(1/2:1,D:1)80/55:2,E:4);")
    with pytest.raises(bsp.Error, match=r"'95\.2/100' holds several supports") as refusal:
        bsp.rewrite(path, collapse="support < 70")
    let = {"support": str(refusal.value).split("support=")[1].rstrip('"')}
    assert bsp.rewrite(path, let=let, collapse="support < 70") == "((A/1:1,B:2)95.2/100:1,1/2:3,D:3,E:4);\n"


def test_collapsing_by_what_no_node_has_is_warned_of(write):
    path = write("a.nwk", text := "((a:1,b:2)[&posterior=0.5]:1,c:4);\n")
    with pytest.warns(UserWarning, match="its condition is null at every node"):
        assert bsp.rewrite(path, collapse="support < 0.7", chunks=3, workers=1) == text
    with warnings.catch_warnings(action="error"):
        assert bsp.rewrite(path, collapse="posterior < 0.2", chunks=3, workers=1) == text


@pytest.mark.parametrize("name", ["tree.pdf", "tree.XML", "tree.json"])
def test_newick_is_not_written_under_the_name_of_another_format(write, tmp_path, name):
    with pytest.raises(bsp.Error, match="a tree cannot be written as"):
        bsp.rewrite(write("a.nwk", "(a,b);"), output=tmp_path / name, ladderize=True)
    assert not (tmp_path / name).exists()


def test_a_column_that_a_name_hides_is_warned_of(write):
    path = write("a.csv", "id,parent,depth\n1,,7\n2,1,8\n")
    with pytest.warns(UserWarning, match=r"write attribute\('depth'\)"):
        assert bsp.per_node(None, path, let={"x": "up_sum(depth)"})["x"].to_pylist() == [1, 1]
    with warnings.catch_warnings(action="error"):
        assert bsp.per_node(None, path, let={"x": "up_sum(attribute('depth')) + depth"})["x"].to_pylist() == [15, 9]
    with pytest.warns(UserWarning, match=r"write attribute\('value'\)"):
        bsp.per_node(None, write("a.nwk", "(a:1);"), data=write("d.csv", "tip,value\na,5\n"), let={"x": "value"})
