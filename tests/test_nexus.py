"""NEXUS gives the names that DendroPy gives."""

import gzip

import dendropy
import pytest
from support import every_cut, reduce_cut, run_cut

import bsp
from bsp.jobs import HomJob
from homs import Homomorphism

pytestmark = pytest.mark.kernels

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
