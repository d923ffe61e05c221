"""`hillfold` on some trees, with no job."""

import dendropy
import pytest
from support import ROOT, every_cut, in_process, piped, run_cut

import bsp
from bsp.cli import launch
from bsp.trees.summary import SummaryJob

APES, POSTERIOR = ROOT / "docs/examples/apes.nwk", ROOT / "docs/examples/posterior.trees"


@pytest.fixture
def summary(capfd):
    def run(*arguments):
        done = in_process(capfd, *arguments, "--quiet", module=launch)
        assert (done.returncode, done.stderr) == (0, "")
        return dict(line.split("\t") for line in done.stdout.splitlines())

    return run


@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
def test_it_agrees_with_dendropy_however_it_is_cut(algorithm):
    trees = dendropy.TreeList.get(path=POSTERIOR, schema="nexus")
    nodes = [node for tree in trees for node in tree]
    expected = {
        "trees": len(trees),
        "leaves": sum(node.is_leaf() for node in nodes),
        "nodes": len(nodes),
        "height": max(node.level() for node in nodes) + 1,
        "longest path": max(tree.max_distance_from_root() for tree in trees),
        "total length": sum(tree.length() for tree in trees),
        "missing lengths": "none",
        "attributes": "lnP, rate",
    }
    for cuts in list(every_cut(POSTERIOR))[::-19]:
        assert run_cut(SummaryJob(), POSTERIOR, cuts, algorithm).answer == expected, cuts


def test_missing_lengths(summary, write):
    bare = summary(write("a.nwk", "((a,b),c);"))
    assert (bare["missing lengths"], bare["nodes"], "total length" in bare) == ("all", "5", False)
    some = summary(write("b.nwk", "((a:1,b):2,c:0.5);"))
    assert (some["missing lengths"], some["total length"]) == ("1 of 4", "3.5")


def test_the_attributes_are_those_that_a_job_can_read(summary, write):
    text = "(a[&x=1, y = {1,2},flag,s=\"p,q=r\"]:[&z=2]1,'b[&no=1]'[&&NHX:S=h:B=9],c[not=1][&B rate 2])[&é=1];"
    names = summary(path := write("a.nwk", text))["attributes"].split(", ")
    assert names == ["x", "y", "s", "z", "S", "B", "rate", "é"]
    table = bsp.per_node([f"@{name}" for name in names], path)
    assert all(table[f"@{name}"].null_count == 3 for name in names)


def test_very_many_attributes(summary, write):
    path = write("a.nwk", f"({','.join(f'[&k{n}=1]' for n in range(300))});".replace("[", "a["))
    assert summary(path, "--chunks", 7)["attributes"].split(", ") == [*(f"k{n}" for n in range(100)), "and more"]


def test_a_pipe_and_a_burn_in(summary, write):
    with piped(write("a.trees", POSTERIOR.read_text())) as pipe:
        assert summary(pipe) == summary(POSTERIOR)
    last = summary(POSTERIOR, "--burnin", 2)
    assert (last["trees"], last["total length"], last["attributes"]) == ("1", "25", "lnP, rate")


def test_bsp_run_keeps_its_default(capfd):
    assert in_process(capfd, APES).stdout == "16.5\n"
