"""An installed wheel holds every built-in kernel. `check-wheel` runs this without numba, so that a compilation fails.

Whatever fails here for want of numba needs a job in `shipping/jobs.py`.
"""

import ast
import importlib
import importlib.util
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import FIGURE_1, ROOT, assert_answer, corpus_lines, in_process

import bsp
import hillfold
import homs
from bsp.cli import launch
from homs.catalog import BUILT_INS

PACKAGE = Path(bsp.__file__).parent
EXAMPLES = ROOT / "docs/examples"
WITH_TIPS = {"marked": 2, "pd": 25}


def test_this_is_an_install_that_cannot_compile():
    assert PACKAGE.is_relative_to(sys.prefix)
    assert importlib.util.find_spec("numba") is importlib.util.find_spec("lark") is None


def test_the_package_has_the_name_of_the_project():
    assert Path(hillfold.__file__).parent.parent == PACKAGE.parent
    assert hillfold.reduce(hillfold.max_path, FIGURE_1) == 17


def test_every_kernel_that_the_source_names():
    found = 0
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("kernel", "kernels"):
                scope = vars(importlib.import_module(name))
                # Those that a variable chooses are left to the jobs below.
                if all(part.id in scope for part in ast.walk(node) if isinstance(part, ast.Name)):
                    found += bool(eval(ast.unparse(node), scope))
    assert found > 10


@pytest.mark.parametrize("name", [name for name in BUILT_INS if name not in WITH_TIPS])
@pytest.mark.filterwarnings("ignore:every XML element")
def test_each_built_in(name, tmp_path):
    bsp.generate_tree("deep", 50, npy := tmp_path / "a.npy")
    (nexus := tmp_path / "a.nex").write_text("#NEXUS begin trees; translate 1 a; tree t=(1:1,b:2); end;")
    for path in (FIGURE_1, npy, nexus, *(EXAMPLES / name for name in ("apes.nwk", "books.xml", "shop.json"))):
        table = bsp.per_node(name, path, chunks=4)
        assert len(table) == bsp.reduce("size", path)
        if isinstance(BUILT_INS[name].definition, homs.Homomorphism):
            assert bsp.reduce(name, path, chunks=4, algorithm="mating") == pytest.approx(table[name][0].as_py())


def test_phylogenies():
    apes, tips, data = EXAMPLES / "apes.nwk", ["Homo", "Gorilla"], EXAMPLES / "apes.csv"
    for name, expected in WITH_TIPS.items():
        assert bsp.reduce(name, apes, tips=tips) == bsp.per_node(name, apes, tips=tips)[name][0].as_py() == expected
    assert bsp.reduce("parsimony(@diet)", apes, data=data, chunks=4) == 2
    assert bsp.reduce("count-by(@diet)", apes, data=data, chunks=4) == {"fruit": 2, "leaves": 1, "omnivore": 1}
    assert bsp.reduce(None, apes, tips=tips, prune=True, chunks=4) == "(Homo:8.5,Gorilla:8.5):8;\n"


@pytest.mark.parametrize("page", ["trees.md", "loads.md"])
def test_the_manual_needs_no_compiler(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(EXAMPLES, tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    examples = re.findall(r"(?m)^\$ hillfold (.*)\n((?:(?!\$ |`).*\n)*)", text)
    # DuckDB is an extra, and several built-ins in one fold are compiled together.
    examples = [each for each in examples if not re.search(r"--sql|--hom \S+,", each[0])]
    assert examples
    for words, expected in examples:
        done = in_process(capfd, *shlex.split(words), "--workers", 1, module=launch)
        assert done.stderr + done.stdout == expected


def test_every_accumulation_and_kind_of_tree(tmp_path):
    names = [f"{way}_{name}" for way in ("up", "down") for name in ("sum", "min", "max")]
    let = {f"{name}_{kind}": f"{name}({kind})" for name in names for kind in ("value", "depth", "is_leaf")}
    assert bsp.per_node(None, EXAMPLES / "apes.nwk", let=let, chunks=4)["up_sum_value"][0].as_py() == 48
    (path := tmp_path / "a.xml").write_text("<phyloxml><phylogeny><clade><clade/></clade></phylogeny></phyloxml>")
    assert bsp.reduce("size", path) == 2
    (path := tmp_path / "a.json").write_text('{"version": "v2", "meta": {}, "tree": {"name": "a", "node_attrs": {}}}')
    assert bsp.reduce("size", path) == 1


@pytest.mark.parametrize("output", ["a.csv", "a.jsonl", "a.parquet"])
def test_rows(output, tmp_path):
    books, shop, options = EXAMPLES / "books.xml", EXAMPLES / "shop.json", {"output": tmp_path / output, "chunks": 5}
    assert bsp.xpath("//book[last()]", books, **options) == 1
    assert bsp.xpath("/*/book", books, columns={"n": "count(*)", "all": "."}, **options) == 3
    assert bsp.jsonpath("$..price", shop, **options) == bsp.jsonpath("$..price", shop, aggregate="count") > 0
    assert bsp.jsonpath("$..[?@.price]", shop, columns={"price": "@.price", "all": "@"}, **options) > 0


@pytest.mark.parametrize("line", corpus_lines(), ids=lambda line: " ".join([line["file"], *line["arguments"]]))
def test_real_files(line, capfd):
    path = Path(os.environ["HILLFOLD_CORPUS"], line["file"])
    assert_answer(in_process(capfd, path, *line["arguments"], "--chunks", 3), line)
