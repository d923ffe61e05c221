"""NEXUS gives the names that DendroPy gives."""

import gzip
from dataclasses import replace

import dendropy
import pytest
from support import every_cut, prepared, reduce_cut, run_cut

import bsp
from bsp.formats.newick.nexus import Nexus
from bsp.trees.jobs import HomJob
from homs import Homomorphism

pytestmark = [pytest.mark.more, pytest.mark.kernels]

TWO_TABLES = """#NEXUS
begin trees; Translate 1 Homo_sapiens, [a, b;] 2 'it''s, (a)', '3' é,;
  tree one = [&R] ((1:1,2:1)1:1,3:2,4);
end;
begin trees; translate 1 Pan; tree two = (1,2); end;
begin trees; tree three = ('1',2); end;"""
NAMES = ["Homo_sapiens", "it's, (a)", "1", "é", "4", "", "Pan", "2", "", "1", "2", ""]

names = Homomorphism(
    label=lambda node: [node.name],
    leaf=lambda a: a,
    node=lambda a, below: below + a,
    merge=lambda x, y: x + y,
    unit=[],
    exact=True,
)


def test_each_block_has_its_own_table(write, windows):
    path = write("a.trees", TWO_TABLES)
    for cuts in every_cut(path):
        assert reduce_cut(names, path, cuts, "simplified") == NAMES, cuts
    assert bsp.reduce(names, [write("a.nex.gz", gzip.compress(TWO_TABLES.encode()))] * 2) == NAMES * 2


def test_real_files_have_translated_tips_and_need_no_second_fold(corpus):
    for path in (corpus / "nexus").iterdir():
        trees = dendropy.TreeList.get(path=str(path), schema="nexus", preserve_underscores=True)
        table = bsp.per_node("depth", path, nodes="leaves", chunks=7)
        assert table["name"].to_pylist() == [tip.taxon.label for tree in trees for tip in tree.leaf_node_iter()]
        size = path.stat().st_size
        assert run_cut(HomJob(names), path, range(size // 7, size * 6 // 7, size // 7), "simplified").refolds == []


def test_long_names_and_a_large_block_before_the_trees(write):
    matrix = "begin data; matrix " + "taxon ACGT[;]\n" * 100_000 + "a" * 300_000 + "; end;"
    trees = f"begin trees; translate 1 {'n' * 500};" + "tree t = (1,1);" * 20_000
    table = bsp.per_node("depth", write("a.nex", f"#NEXUS {matrix} {trees}"), nodes="leaves", chunks=3)
    assert table["name"].to_pylist() == ["n" * 500] * 40_000


def test_a_table_without_its_commas_is_refused(write):
    with pytest.raises(bsp.InputError, match="a key and one name in TRANSLATE, found '1 a 2 b'"):
        bsp.per_node("depth", write("a.nex", "#NEXUS begin trees; translate 1 a 2 b; tree t = (1,2);"))


TAXA = "begin taxa; dimensions ntax=3; taxlabels vole 'tree shrew' mole; end;"
OTHER_TAXA = "begin taxa; title 'Two more'; taxlabels cat dog; end;"
FIRST = "begin trees; tree s=(x,y); end;"
tips = replace(names, node=lambda a, below: below)


def at_every_cut(hom, path):
    """Return the answer and the warnings, which must not vary. Each chunk is read as if on a rank of its own."""
    reduction, found = prepared(HomJob(hom, checks_laws=False), path)(None), set()

    def afresh(opened):
        return Nexus(opened, reduction.wants)

    reduction.format_of = afresh
    for cuts in every_cut(path):
        reduction.warnings = set()
        outcome = run_cut(lambda _: reduction, path, cuts, "simplified")
        found.add((tuple(outcome.answer), tuple(warning.removeprefix(f"{path}: ") for warning in outcome.warnings)))
    [(answer, warnings)] = found
    return list(answer), "\n".join(warnings)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("begin trees; translate a Homo, B Pan, é Mus; tree t=(A,b,É); end;", ""),
        (TAXA + "begin trees; tree t=('2',1,MOLE,4)3; end; begin trees; tree u=(3,01); end;", ""),
        (TAXA + "begin trees; translate 1 mole; tree t=(1,2); end;", ""),
        ("begin taxa; dimensions ntax=2; taxlabels 2 1; end; begin trees; tree t=(1,2); end;", ""),
        (FIRST + "begin notes; text taxon=1 text='small; (see Smith)' a=('b;(','c;('); end;" + FIRST, ""),
        ("begin trees; tree t=(End,b)End; tree u=(a,b) 'End'; tree v=(a,b)Bend; tree w=(a,b) End:1; end;", ""),
        ("begin trees; translate a x, A y; tree t=(a,b); end;", "TRANSLATE repeats the key 'A'"),
        (FIRST + "begin trees; translate 1 p, 1 q; tree t=(1,b); end;", "TRANSLATE repeats the key '1'"),
        ("begin trees; tree t=(a,[,b); end; tree u=(c,d); begin trees; tree v=(e,]f); end;", ""),
    ],
)
def test_names_equal_dendropys_at_every_cut(write, text, warning):
    path = write("a.nex", f"#NEXUS\n{text}\n")
    trees = dendropy.TreeList.get(path=str(path), schema="nexus")
    found, warnings = at_every_cut(tips, path)
    assert found == [tip.taxon.label for tree in trees for tip in tree.leaf_node_iter()]
    assert warnings.partition(";")[0] == warning


NUMBERED = "begin trees; {} tree t=(2,1); end;".format


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        (TAXA + NUMBERED("") + OTHER_TAXA + NUMBERED(""), "tree shrew,vole,dog,cat", ""),
        (OTHER_TAXA + TAXA + NUMBERED("") + NUMBERED("link taxa='two more';"), "tree shrew,vole,dog,cat", ""),
        (FIRST + OTHER_TAXA + NUMBERED("") * 2, "x,y,dog,cat,2,1", "cannot tell which TAXA"),
        (OTHER_TAXA + NUMBERED("link taxa = lost;"), "2,1", "cannot tell which TAXA"),
        ("begin taxa; taxlabels a A; end; begin trees; tree*'t=('=(A,a);", "A,a", ""),
    ],
)
def test_each_block_finds_its_taxa(write, text, expected, warning):
    found, warnings = at_every_cut(tips, write("a.nex", f"#NEXUS {text}"))
    assert (",".join(found), warnings[:22]) == (expected, warning)
    packed = write("a.nex.gz", gzip.compress(f"#NEXUS {text}".encode()))
    assert run_cut(HomJob(tips), packed, (), "simplified").answer == found


@pytest.mark.parametrize("ending", ["\nEnd;\n", " ENDBLOCK ;", "root end;", "end; [a] begin trees; tree u=(c,d);"])
def test_the_end_of_a_block_is_not_the_name_of_a_root(write, windows, ending):
    path = write("a.nex", text := f"#NEXUS begin trees; tree t=(a,b){ending}")
    job = prepared(HomJob("size"), path)
    for cuts in every_cut(path):
        with pytest.raises(bsp.InputError, match="the ';' that ends a tree is missing before") as raised:
            run_cut(job, path, cuts)
        assert raised.value.offset == text.lower().index("end")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("^begin trees\ntree t [&lnP=1] = [&R] (1,2);\ntree u = (1,2,3); end;", "runs into a tree"),
        ("begin trees; ^translate 1 a, 2 b\ntree t = (1,2); tree u = (1,2,3); end;", "runs into a tree"),
        ("begin trees; tree s=(a); ^title x\ntree t = (1,2);", "runs into a tree"),
        (FIRST + "^tree u=('c;(',d);" + FIRST, "outside every block"),
        ("^tree u=(c,d);" + FIRST, "outside every block"),
        ("begin trees; ^translate\xa0 1\xa0 a; tree t=(1,2); end;", "no-break space"),
        ("begin trees; tree s=(a); ^\xa0 tree t=(1,2); end;", "no-break space"),
    ],
)
def test_no_tree_or_name_is_skipped(write, text, cause):
    """The error is at the caret."""
    path = write("a.nex", "#NEXUS " + text.replace("^", ""))
    for cuts in every_cut(path):
        with pytest.raises(bsp.InputError, match=cause) as raised:
            run_cut(HomJob("size"), path, cuts)
        assert raised.value.offset == len("#NEXUS ") + text.index("^")


def test_a_no_break_space_may_only_be_within_a_name(write):
    text = "#NEXUS begin trees; translate 1{} Homo\xa0sapiens; tree t=(1,b); end;".format
    assert bsp.reduce(tips, write("a.nex", text(""))) == ["Homo\xa0sapiens", "b"]
    with pytest.raises(bsp.InputError, match="no-break space"):
        bsp.reduce(tips, write("b.nex", text("\xa0")))


def test_other_commands_may_look_like_trees(write):
    text = (
        "#NEXUS begin paup; constraints c = (a,b); end; begin trees; title 'x=(y)'; link taxa = t; tree t = (a,b);end;"
    )
    assert bsp.reduce("size", write("a.nex", text)) == 3
