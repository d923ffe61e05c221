"""Each built-in equals brute force, and the law check catches what it should."""

import gzip
import math
import os
import random
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import dendropy
import networkx as nx
import numpy as np
import pytest
from forests import as_tokens, random_tree
from support import FIGURE_1, every_cut, in_process, python, run_cut, the_error

import bsp
import homs
import mapreduce_facade as mr
from bsp.trees.jobs import HomJob
from homs import Context, Downward, Homomorphism, LawError
from homs.catalog import BUILT_INS
from homs.check import Trial

pytestmark = pytest.mark.more

UPWARD = ",".join(
    name
    for name, each in BUILT_INS.items()
    if isinstance(each.definition, Homomorphism) and name not in ("marked", "pd")
)


def brute_force(forest):
    graph, paths = nx.Graph(), []

    def add(tree, above):
        graph.add_node(node := len(graph), value=tree[0])
        graph.add_edges_from([(above[-1], node, {"length": tree[0]})] if above else [])
        paths.extend([] if tree[1] else [[*above, node]])
        for child in tree[1]:
            add(child, [*above, node])

    def weight(nodes):
        return sum(graph.nodes[node]["value"] for node in nodes)

    for tree in forest:
        add(tree, [])
    sets = [{node for node in graph if chosen[node]} for chosen in product((0, 1), repeat=len(graph))]
    routes = [route for _, routes in nx.all_pairs_shortest_path(graph) for route in routes.values()]
    return {
        "size": len(graph),
        "leaves": len(paths),
        "height": max(map(len, paths)),
        "sum": weight(graph),
        "max-path": max(map(weight, paths)),
        "diameter": max(nx.path_weight(graph, route, "length") for route in routes),
        "sackin": sum(len(path) - 1 for path in paths),
        "independent-set": max(weight(s) for s in sets if not any({*edge} <= s for edge in graph.edges)),
        "vertex-cover": min(weight(s) for s in sets if all({*edge} & s for edge in graph.edges)),
        "dominating-set": min(weight(s) for s in sets if nx.is_dominating_set(graph, s)),
        "max-subtree": max(weight(s) for s in sets if s and nx.is_connected(graph.subgraph(s))),
    }


def small_forests(count):
    source = random.Random(5)
    for _ in range(count):
        yield [random_tree(source, source.randint(1, 6)) for _ in range(source.choice([1, 1, 2]))][:2]


@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
def test_every_built_in_at_every_cut(write, algorithm):
    reduction = HomJob(UPWARD)([])
    for forest in small_forests(14):
        path, expected = write("a.tokens", as_tokens(forest)), brute_force(forest)
        for cuts in every_cut(path):
            assert run_cut(lambda _: reduction, path, cuts, algorithm).answer == expected


def test_every_built_in_on_each_engine(write, engine):
    for forest, algorithm in zip(small_forests(3), ("mating", "simplified", "hybrid"), strict=True):
        path = write("a.tokens", as_tokens(forest))
        assert mr.reduce(UPWARD, path, chunks=4, algorithm=algorithm, engine=engine) == brute_force(forest)


def test_a_chain_of_ten_million(tmp_path):
    bsp.generate_tree("monadic", 10**7, path := tmp_path / "chain.npy")
    assert bsp.reduce(UPWARD, path, chunks=8, algorithm="mating") == bsp.reduce(UPWARD, path)


def test_diameter_and_sackin_of_a_real_tree(corpus):
    tree = dendropy.Tree.get(path=(path := corpus / "newick/GEBA.tree.newick"), schema="newick")
    graph = nx.Graph((node, node.parent_node, {"weight": node.edge_length}) for node in tree if node.parent_node)
    distances = nx.shortest_path_length(graph, tree.seed_node, weight="weight")
    diameter = max(nx.shortest_path_length(graph, max(distances, key=distances.get), weight="weight").values())
    found = bsp.reduce(UPWARD, path, chunks=5, algorithm="mating")
    assert (found["diameter"], found["sackin"]) == (
        pytest.approx(diameter),
        sum(leaf.level() for leaf in tree.leaf_nodes()),
    )


def test_several_at_once(capfd):
    assert in_process(capfd, FIGURE_1, "--hom", UPWARD).stdout.startswith("size\t16\nleaves\t9\nheight\t6\n")
    exact_size = replace(homs.size, exact=True)
    assert bsp.reduce(homs.combine(exact_size, homs.sackin), FIGURE_1) == (16, 30)
    assert bsp.reduce(homs.combine(n=exact_size), FIGURE_1) == {"n": 16}
    assert [line.split()[0] for line in python("-m", "bsp.run", "--list", ranks=2).stdout.splitlines()] == [
        *BUILT_INS,
        "count-by(@NAME)",
        "parsimony(@NAME)",
        "parsimony(@NAME,",
    ]


def test_counting_with_sum_product(write):
    moves = [(False, True), (False, False), (True, False)]
    sets = homs.programme(homs.SUM_PRODUCT, states=[False, True], siblings=max, moves=moves, exact=True)
    fibonacci = [1, 2]
    while len(fibonacci) <= 200:
        fibonacci.append(fibonacci[-1] + fibonacci[-2])
    assert bsp.reduce(sets, write("a.tokens", "1 " * 200 + "/ " * 200), chunks=5, algorithm="mating") == fibonacci[200]


@pytest.mark.parametrize(
    ("siblings", "cause"),
    [(lambda x, y: (x - y) % 3, "not associative"), (lambda x, y: x, "no unit"), (lambda x, y: x + y, "not a state")],
)
def test_the_builder_checks_its_table(siblings, cause):
    with pytest.raises(ValueError, match=cause):
        homs.programme(homs.MAX_PLUS, states=[0, 1, 2], siblings=siblings, moves=[])


@pytest.mark.parametrize("name", BUILT_INS)
def test_every_built_in_passes_the_check(name):
    assert homs.check(BUILT_INS[name].definition) >= 600


def grow(x, y):
    x += y
    return x


LAWLESS = [
    (
        replace(homs.total, merge=lambda x, y: y if x == 0 else x if y == 0 else (x + y) / 2, context=None),
        "merge is not associative",
    ),
    (replace(homs.max_path, unit=0), "unit is not a unit"),
    (
        replace(
            homs.max_path, context=replace(homs.max_path.context, compose=lambda f, g: (f[0] + g[0], max(f[1], g[1])))
        ),
        "compose does not",
    ),
    (
        replace(
            homs.total, context=Context(lambda a, before, after: a + before, lambda f, g: f + g, lambda f, x: f + x)
        ),
        "lift and apply",
    ),
    (
        Homomorphism(leaf=lambda a: [a], node=lambda a, x: x, merge=grow, unit=[], exact=True),
        "unit is not|changes its arguments",
    ),
]


@pytest.mark.parametrize(("hom", "failure"), LAWLESS)
def test_the_check_catches_it_before_the_run(hom, failure):
    with pytest.raises(LawError, match=failure):
        homs.check(hom)
    with pytest.raises(bsp.Error, match=failure):
        bsp.reduce(hom, FIGURE_1)


def test_the_check_allows_for_rounding_and_partial_functions():
    assert homs.check(replace(homs.total, label=lambda node: math.log(node.value) / 3))
    with pytest.raises(LawError, match="step is not associative"):
        homs.check(Downward(step=lambda above, a: above / 2 + a))


def mean_of_two(x, y):
    return y if x == 0 else x if y == 0 else (x + y) / 2


MASSES = {"vole": 1.0, "shrew": 2.0, "mole": 7.0}
plain_sum = replace(homs.total, context=None)


def by_table(node):
    """No sample can guess these names."""
    return MASSES.get(node.name[::-1], 0)


@pytest.mark.parametrize("label", [lambda node: MASSES.get(node.name, 0), lambda node: MASSES[node.name]])
def test_the_check_tries_the_keys_of_a_dictionary(label):
    with pytest.raises(LawError, match="merge is not associative"):
        homs.check(replace(plain_sum, label=label, merge=mean_of_two))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.nwk", "(" + "x," * 200 + "elov,werhs,elom);"),
        ("a.nex", "#NEXUS begin trees; translate 1 elov, 2 elom; tree t=(1,2);"),
        ("a.xml.gz", gzip.compress(b"<r><elov/><elom/></r>")),
        ("a.json", '{"elov": 1, "elom": 2}'),
    ],
    ids=["newick", "nexus", "xml", "json"],
)
def test_the_check_draws_labels_from_the_input(write, name, content):
    hom = replace(plain_sum, label=by_table, merge=mean_of_two)
    assert homs.check(hom)
    with pytest.raises(bsp.Error, match=r"(?s)merge is not associative.*elo[vm]"):
        bsp.reduce(hom, write(name, content))
    with pytest.raises(bsp.Error, match="step is not associative"):
        bsp.per_node({"mean": Downward(label=by_table, step=mean_of_two)}, write(name, content))


def test_the_check_leaves_a_pipe_to_the_run():
    reading, writing = os.pipe()
    with open(writing, "w") as file:
        file.write("(elov,werhs,elom);")
    with open(reading):
        assert bsp.reduce(replace(plain_sum, label=by_table, exact=True), f"/dev/fd/{reading}") == 10


@pytest.mark.parametrize("scale", [1e-12, 1e-30, 1e12])
def test_the_tolerance_is_relative_in_each_part(scale):
    scaled = replace(plain_sum, label=lambda node: node.value * scale)
    counted = Homomorphism(
        label=scaled.label,
        leaf=lambda a: (1.0, a),
        node=lambda a, x: x,
        merge=lambda x, y: (x[0] + y[0], x[1] - y[1] if x[0] else y[1]),
        unit=(0.0, 0.0),
    )
    for hom in (replace(scaled, merge=lambda x, y: x - y), replace(scaled, merge=mean_of_two), counted):
        with pytest.raises(LawError, match="merge"):
            homs.check(hom)


def pooled(x, y):
    count, step = x[0] + y[0], y[1] - x[1]
    return (count, x[1] + step * y[0] / count, x[2] + y[2] + step * step * x[0] * y[0] / count) if count else x


@pytest.mark.parametrize(
    "hom",
    [
        homs.total,
        homs.diameter,
        replace(plain_sum, merge=lambda x, y: math.fsum([x, y])),
        replace(plain_sum, leaf=lambda a: np.array([a, 1.0]), node=lambda a, x: x, unit=np.zeros(2)),
        replace(plain_sum, leaf=lambda a: (1, a, 0), node=lambda a, x: x, merge=pooled, unit=(0, 0, 0)),
        replace(plain_sum, leaf=lambda a: 1e-13, node=lambda a, x: x, merge=lambda x, y: 1 - (1 - x) * (1 - y)),
        replace(plain_sum, merge=np.logaddexp, unit=-math.inf),
    ],
    ids=["sum", "diameter", "fsum", "array", "variance", "any of", "log sum"],
)
def test_cancellation_is_no_false_alarm(hom):
    for numbers in [(0.1, 0.2, -0.3), (1e16, -1e16, 0.7), (10**9, -(10**9), 1e-3), np.log([0.1, 0.2, 0.7]).tolist()]:
        for scale in (1, 1e-12):
            trial = Trial(hom)
            trial.run(60, [(number * scale, "") for number in numbers])
            assert trial.held >= 180


def test_a_law_that_no_sample_reaches_fails_the_check():
    never = replace(plain_sum, leaf=lambda a: {}["absent"])
    with pytest.raises(LawError, match=r"nothing was tested.*KeyError"):
        homs.check(never)
    with pytest.raises(bsp.Error, match=r"(?s)nothing was tested.*--no-check"):
        bsp.reduce(never, FIGURE_1)
    with pytest.raises(LawError, match=r"compose.* was not tested.*ZeroDivisionError"):
        homs.check(replace(homs.total, context=replace(homs.total.context, compose=lambda f, g: 1 / 0)))


@pytest.mark.parametrize("merge", [max, min])
def test_the_quick_check_sees_a_unit_that_suits_one_sign(merge):
    with pytest.raises(bsp.Error, match="unit is not a unit"):
        bsp.reduce(replace(homs.max_path, merge=merge, unit=0, context=None), FIGURE_1)


def test_the_check_command(write, capfd):
    name = f"{write('mine.py', 'import homs, dataclasses as d; h = d.replace(homs.max_path, unit=0, exact=True)')}:h"
    assert "unit is not a unit" in the_error(python("-m", "homs.check", name))
    assert "--no-check" in in_process(capfd, FIGURE_1, "--hom", name).stderr
    assert in_process(capfd, FIGURE_1, "--hom", name, "--no-check").returncode == 0
    assert "not a proof" in python("-m", "homs.check", "sackin").stdout


def weigh(node):
    is_wanted = node.name in ("größe", "it's") or node.name.startswith("木")
    return (
        is_wanted + 10 * (node.attribute("k") == "a&b é") + 100 * (node.attribute("é") == "ü") + 1000 * node.number("n")
    )


@pytest.mark.parametrize("exact", [False, True])
def test_a_label_reads_names_and_attributes(write, exact):
    hom = replace(homs.total, label=weigh, exact=exact)
    text = """<r n="2"><größe kk="1" k='a&amp;b\né' é="ü"/><x n=" &#51; " k="no"></x></r>"""
    latin = f'<?xml version="1.0" encoding="latin-1"?>{text}'.encode("latin-1")
    assert [bsp.reduce(hom, write("a.xml", content), chunks=5) for content in (text, latin)] == [5111, 5111]
    mixed = [write("a.nwk", "('it''s',木木,b)größe;"), FIGURE_1, write("c.xml", '<r n="2"/>')]
    with pytest.warns(UserWarning, match=r"tokens input has no attributes, so node\.\w+ gives") as told:
        assert bsp.reduce(hom, mixed, chunks=9) == 2003
    assert len(told) == 2
    for attribute, cause in [('n="x"', "'x' is not a number"), ('k="&no;"', "'&no;' is not defined")]:
        with pytest.raises(bsp.InputError, match=f"byte 9 .*{cause}"):
            bsp.reduce(hom, write("b.xml", f"<r><a {attribute}/></r>"))


class Weigher:
    def __call__(self, node):
        return node.number("n")


@pytest.mark.parametrize("name", ["a.tokens", "a.json"])
def test_reading_attributes_where_there_are_none_is_refused_before_the_input_is_read(write, name):
    path = write(name, "not even well formed")
    with pytest.raises(bsp.UsageError, match=r"--value reads an attribute, but \w+ input has no attributes"):
        bsp.reduce("sum", path, value="@n")
    for label, reader in [
        (lambda node: weigh(node), "attribute"),
        (lambda n: n.number("n"), "number"),
        (Weigher(), "number"),
    ]:
        with pytest.raises(bsp.UsageError, match=f"node.{reader} reads an attribute"):
            bsp.reduce(homs.combine(homs.size, replace(homs.total, label=label)), path, check=False)
        with pytest.raises(bsp.UsageError, match=f"node.{reader} reads an attribute"):
            bsp.per_node({"x": Downward(label=label, step=max)}, path)


def test_other_things_may_be_called_number():
    row = SimpleNamespace(number=2)
    hom = replace(homs.total, label=lambda node: row.number * np.issubdtype(float, np.number), exact=True)
    assert bsp.reduce(hom, FIGURE_1) == 32
