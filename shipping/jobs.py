"""Small jobs that between them load every built-in kernel. A wheel holds whatever they load."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np

import bsp
import homs
from bsp import supersteps
from bsp.driver.request import Request
from bsp.shred.graft import Graft
from bsp.team.team import Team
from bsp.trees.summary import SummaryJob
from homs.catalog import BUILT_INS

SAMPLES = {
    "a.tokens": "1 2 / 3 / /",
    "a.nwk": "(a[&n=1]:1,b:2)90;",
    "a.nex": "#NEXUS begin trees; translate 1 a, 2 b; tree t [&n=1]=(1:1,2:2); end;",
    "a.xml": '<r><a n="1">x</a><a n="2"><b/></a></r>',
    "a.json": '{"r": [{"n": 1, "s": "x"}, {"n": 2.5}]}',
    "a.jsonl": '{"n": 1}\n{"n": 2}\n',
}
MARKED_UP = {
    "tree.xml": "<phyloxml><phylogeny><clade/></phylogeny></phyloxml>",
    "tree.json": '{"version": "v2", "meta": {}, "tree": {"name": "a", "node_attrs": {"div": 0}}}',
}


def run_all(folder: Path) -> None:
    for name, text in SAMPLES.items():
        (folder / name).write_text(text)
    xml, json = folder / "a.xml", folder / "a.json"

    bsp.xpath("count(//a[b])", xml, chunks=3)
    bsp.xpath("count(//a[b])", xml, strict=True)
    for mode in ("strict", "lenient"):
        bsp.jsonpath("$..n", folder / "a.jsonl", aggregate="sum", **{mode: True})  # type: ignore[arg-type]
    bsp.xpath("//a", xml, columns={"n": "@n"}, chunks=3)
    bsp.xpath("//a[member(., 's')]", xml, sets={"s": ["x"]}, all_columns=True)
    bsp.xpath("//a", xml, columns={"n": "@n"}, chunks=3, output=folder / "a.parquet")
    bsp.jsonpath("$..n", json, aggregate="sum", chunks=3)
    bsp.jsonpath("$.r[*]", json, columns={"n": "@.n", "s": "@.s"}, chunks=3)

    for function, path in ((bsp.xpath, xml), (bsp.jsonpath, json)):
        function(None, path, all_columns=True)
        function(None, path, prune=True)
        bsp.schema(path)
    pickle.loads(pickle.dumps(Graft("xml")))  # as the tasks of a DataFrame get it

    newick, traits = folder / "a.nwk", folder / "a.csv"
    traits.write_text("name,state\na,x\nb,y\n")
    for name in (*BUILT_INS, "count-by(@state)", "parsimony(@state)"):
        if name not in BUILT_INS or isinstance(BUILT_INS[name].definition, homs.Homomorphism):
            bsp.reduce(name, newick, tips=["a"], data=traits, chunks=3)
        bsp.per_node(name, newick, tips=["a"], data=traits, chunks=3)
    bsp.per_node("@n,tree,tree-name", [folder / "a.nex", newick], value="@n", chunks=3)
    rewrite_trees(newick)
    compute_columns(newick)
    supersteps.run(Request(SummaryJob(), (str(newick), str(folder / "a.nex")), chunks=3), Team())
    bsp.per_node("size", bsp.Tree([-1, 0], [1, 2], ["a", "b"]))
    bsp.reduce("sum", bsp.Tree([-1, 0], [1, 2]))

    np.save(folder / "a.npy", np.array([1, -(2**31)], np.int32))
    for name in (*SAMPLES, "a.npy"):
        bsp.per_node("size", folder / name, chunks=3)
    bsp.reduce(replace(homs.total, label=lambda node: node.number("n"), exact=True), xml)
    bsp.generate_tree("deep", 5, folder / "generated.xml")


def rewrite_trees(newick: Path) -> None:
    bsp.rewrite(newick, tips=["a", "b"], clade=True, chunks=3)
    bsp.rewrite(newick, drop="value > 9", collapse="support < 1", reroot="a", ladderize=True, annotate="n", chunks=3)


def compute_columns(newick: Path) -> None:
    terms = (f"{way}_{each}" for way in ("up", "down") for each in ("sum(value)", "sum(depth)", "max(value)"))
    bsp.per_node(None, newick, let={"x": " + ".join(terms), "id": "clade_id", "s": "support"}, chunks=3)
    bsp.reduce(None, newick, pairs=[("a", "b")])
    for name, text in MARKED_UP.items():
        (path := newick.with_name(name)).write_text(text)
        bsp.reduce("size", path)
