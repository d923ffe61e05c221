"""The answer does not depend on the cuts, the format or the algorithm."""

import random

import pytest
from forests import WRITERS, one_in_each_format, random_tree, reference, spelling, spelling_hash
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, FIGURE_1, every_cut, prepared, reduce_cut, run_cut

import bsp
from bsp.steps.pairs import mating_pairs
from bsp.steps.shapes import Shape, Shapes
from bsp.trees.jobs import HomJob
from homs import Homomorphism

pytestmark = pytest.mark.kernels


def value_for(extension):
    return "@v" if extension == "xml" else None


@pytest.mark.parametrize("extension", WRITERS)
def test_every_cut(write, windows, extension, request):
    source = random.Random(request.node.name)  # other forests for each format and window
    for _ in range(settings().max_examples // 5):
        forest = [random_tree(source, source.randint(1, 4)) for _ in range(source.choice([1, 1, 2]))]
        path = write(f"tree.{extension}", WRITERS[extension](forest, source.choice))
        job, expected = prepared(HomJob(spelling_hash, value_for(extension)), path), reference(spelling_hash, forest)
        for cuts in every_cut(path):
            assert run_cut(job, path, cuts).answer == expected, cuts


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("algorithm", ["mating", "simplified"])
@given(random=st.randoms(use_true_random=True))
def test_random_cuts_of_deep_trees(write, extension, algorithm, random):
    forest = [random_tree(random, random.randint(1, 60), random.randint(1, 4)) for _ in range(random.randint(1, 2))]
    path = write(f"tree.{extension}", WRITERS[extension](forest, random.choice))
    for hom in (spelling_hash, spelling):
        cuts = random.choices(range(path.stat().st_size), k=random.randint(1, 9))
        assert reduce_cut(hom, path, cuts, algorithm, value_for(extension)) == reference(hom, forest)


@pytest.mark.parametrize("extension", ["tokens", "nwk"])
def test_long_and_short_pairs_in_one_finish(write, monkeypatch, extension):
    monkeypatch.setattr("bsp.trees.fold.finish.SHORT_PAIR", 2)
    source, lengths = random.Random(3), set()
    for _ in range(10):
        forest = [random_tree(source, 80, 2) for _ in range(2)]
        path = write(f"a.{extension}", WRITERS[extension](forest))
        for hom in (spelling_hash, spelling):
            outcome = run_cut(HomJob(hom), path, source.choices(range(path.stat().st_size), k=9), "simplified")
            assert outcome.answer == reference(hom, forest)
        lengths |= {pair.length for pair in outcome.schedule.pairs}
    assert lengths > {1, 2, 3}


def test_figure_1_of_the_paper():
    starts = [offset for offset, byte in enumerate(b" " + FIGURE_1.read_bytes()) if byte == ord(" ")]
    outcome = run_cut(HomJob("max-path"), FIGURE_1, starts[8::8])
    assert outcome.answer == 17
    assert [shape[:2] for shape in outcome.schedule.shapes] == [(0, 4), (0, 0), (2, 2), (4, 0)]
    pairs = [(pair.opener + 1, pair.closer + 1, pair.first_open, pair.length) for pair in outcome.schedule.pairs]
    assert pairs == [(1, 3, 2, 2), (3, 4, 0, 2), (1, 4, 0, 2)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=30))
def test_the_schedule_pairs_each_open_with_its_close(steps):
    shapes, stack, expected = [], [], set()
    for chunk, (closes, opens) in enumerate([*steps, (1000, 0)]):
        shapes.append(Shape(min(closes, len(stack)), opens))
        expected |= {(*stack.pop(), chunk, close) for close in range(shapes[-1].closes)}
        stack += [(chunk, index) for index in range(opens)]
    pairs = mating_pairs(Shapes.of(shapes))
    assert len(pairs) <= 2 * len(shapes) - 3
    assert expected == {
        (pair.opener, pair.first_open + pair.length - 1 - i, pair.closer, pair.first_close + i)
        for pair in pairs
        for i in range(pair.length)
    }


@pytest.mark.parametrize("chunks", [1, 2, 5, 1000])
def test_several_files_are_a_forest_in_order(write, chunks):
    source = random.Random(chunks)
    forest = [random_tree(source, 9) for _ in WRITERS]
    paths = one_in_each_format(write, forest)
    with pytest.warns(UserWarning, match="--value is ignored there"):
        assert bsp.reduce(spelling, paths * 2, chunks=chunks, value="@v") == reference(spelling, forest * 2)


def test_the_value_is_the_same_attribute_in_xml_and_newick(write):
    xml, newick = write("a.xml", '<a v="100"/>'), write("a.nwk", "(a[&v=10]:1,b:2);")
    assert bsp.reduce("sum", [xml, newick], value="@v") == 110


def test_a_wrong_guess_is_repaired_and_counted(write):
    path = write("hidden.xml", "<r><!--" + "<a></b>" * 60_000 + "--><a/></r>")
    outcome = run_cut(HomJob("size"), path, [1000, 200_000, 420_000])
    assert outcome.answer == 2
    path = write("hidden.xml", "<r><!--" + "<a></b>" * 60_000 + "-->" + "<a/>" * 9 + "</r>")
    outcome = run_cut(HomJob("size"), path, [1000])
    assert (outcome.answer, outcome.refolds) == (10, [1])


def test_a_misread_label_cannot_raise(write):
    inverse = Homomorphism(leaf=lambda a: 1 / a, node=lambda a, x: x, merge=lambda x, y: x + y, unit=0, exact=True)
    path = write("hidden.xml", "<r><!--" + '<a v="0"/>' * 20_000 + '--><a v="4"/></r>')
    assert reduce_cut(inverse, path, [100], "simplified", "@v") == 0.25


@pytest.mark.parametrize(("name", "size"), [("markup_in_cdata.xml", 7), ("quoted_labels.nwk", 7), ("bare.nwk", 6)])
def test_awkward_cases_at_every_cut(name, size):
    job = prepared(HomJob("size"), CASES / name)
    assert {run_cut(job, CASES / name, cuts).answer for cuts in every_cut(CASES / name)} == {size}
