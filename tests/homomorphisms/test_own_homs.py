"""A user's homomorphism is plain Python, compiled when it can be and never stale."""

import math
import os
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from support import FIGURE_1, in_process, python, the_error

import bsp
import homs
from bsp.native.cache import NOTE
from bsp.native.fingerprint import Reach
from bsp.trees.fold.node import may_read
from homs import Homomorphism

pytestmark = pytest.mark.more


def test_cherries(write):
    cherries = Homomorphism(
        leaf=lambda a: (1, 1, 0),
        node=lambda a, x: (1, 0, x[2] + (x[0] == 2 and x[1] == 2)),
        merge=lambda x, y: (x[0] + y[0], x[1] + y[1], x[2] + y[2]),
        unit=(0, 0, 0),
        finish=lambda x: x[2],
    )
    path = write("tree.nwk", "((a,b),(c,(d,e)),(f,g,h));")
    assert [bsp.reduce(cherries, path, chunks=chunks) for chunks in (1, 4, 30)] == [2, 2, 2]
    with pytest.warns(UserWarning, match="no contexts"):
        assert bsp.reduce(cherries, path, algorithm="mating") == 2


class Spread(NamedTuple):
    low: float
    high: float


WEIGHTS = np.array([1.0, 10.0])


def widest(x, y):
    return Spread(min(x.low, y.low), max(x.high, y.high))


def test_named_tuples_arrays_and_libraries_compile():
    spread = Homomorphism(
        label=lambda node: (node.value, np.ones(2).sum() * WEIGHTS[int(node.value > 0)] * math.sqrt(4)),
        leaf=lambda a: Spread(a[0], a[0] * a[1]),
        node=lambda a, x: x,
        merge=widest,
        unit=Spread(math.inf, -math.inf),
    )
    assert bsp.reduce(spread, FIGURE_1, chunks=3) == Spread(low=-5, high=120)


def test_what_cannot_be_compiled_is_interpreted_with_the_reason():
    distinct = Homomorphism(leaf=lambda a: {a}, node=lambda a, x: x | {a}, merge=set.union, unit=set(), finish=len)
    with pytest.warns(UserWarning, match="interpreted.*or tuples of these, not set"):
        assert bsp.reduce(distinct, FIGURE_1, chunks=5) == 13
    assert bsp.reduce(replace(distinct, exact=True), FIGURE_1, chunks=5) == 13
    with pytest.warns(UserWarning, match="interpreted.*it cannot read eval"):
        assert bsp.reduce(replace(homs.size, leaf=lambda a: eval("1")), FIGURE_1) == 16


def test_large_integers_warn_or_are_exact(write):
    path = write("a.tokens", f"{2**53} 1 / /")
    with pytest.warns(UserWarning, match=r"2\*\*53"):
        bsp.reduce("sum", path)
    assert bsp.reduce(replace(homs.total, exact=True), path) == 2**53 + 1


HOM = """
from homs import Homomorphism
import helper
def weigh(a): return helper.scaled(a) + {shift}
mine = Homomorphism(leaf=weigh, node=lambda a, x: x, merge=lambda x, y: x + y, unit=0)
"""


def test_every_edit_changes_the_next_answer(write):
    tree = write("a.tokens", "0 2 / /")
    for shift, helper, expected in [
        (0, "K = 3\ndef scaled(a): return a * K", 6),
        (0, "K = 4\ndef scaled(a): return a * K", 8),
        (1, "K = 4\ndef scaled(a): return a - K", -1),
    ]:
        write("helper.py", helper)
        done = python("-m", "bsp.run", tree, "--quiet", "--hom", f"{write('mine.py', HOM.format(shift=shift))}:mine")
        assert (done.stdout, done.stderr) == (f"{expected}\n", "")


def test_the_fingerprint_covers_all_that_is_reached():
    def variants(k):
        table, scope = np.array(["1", str(k)]), {"K": k}
        exec("def inner(): return K\ndef outer(): return [inner() for _ in 'a']", scope)
        module = type(os)("settings")
        module.K = k
        return [lambda: k, lambda a=k: a, lambda *, a=k: a, lambda: table[1], scope["outer"], lambda: module.K]

    for one, again, other in zip(variants(1), variants(1), variants(2), strict=True):
        assert Reach(one).fingerprint == Reach(again).fingerprint != Reach(other).fingerprint
    opaque = object()
    assert Reach(lambda: opaque).fingerprint is None


def test_values_are_skipped_only_when_the_label_cannot_see_them():
    assert not any(map(may_read, [lambda node: 1, homs.size.label]))
    assert all(map(may_read, [lambda node: node.value, lambda node: node[0], lambda node: lambda: node, max]))


@pytest.mark.parametrize("exact", [False, True])
def test_an_exception_is_one_message(write, capfd, exact):
    source = "import homs\nmine = homs.Homomorphism(leaf=lambda a: 1 / a, node=max, merge=max, unit=-9, exact={})"
    done = in_process(capfd, FIGURE_1, "--chunks", 40, "--hom", f"{write('mine.py', source.format(exact))}:mine")
    assert the_error(done) == "the homomorphism raised ZeroDivisionError: division by zero"


def test_a_function_says_when_it_compiles(tmp_path, monkeypatch, capsys):
    bsp.reduce("sum", FIGURE_1), capsys.readouterr()
    monkeypatch.setenv("HILLFOLD_CACHE", str(tmp_path))
    for expected in (f"{NOTE}\n", ""):
        bsp.reduce(replace(homs.total, leaf=lambda a: a + 4321), FIGURE_1, check=False)
        assert capsys.readouterr().err == expected


def test_an_exception_keeps_the_values_that_it_was_raised_with():
    def leaf(a):
        if a < 0:
            raise ValueError("negative", a)
        return a

    with pytest.raises(bsp.Error, match=r"ValueError: \('negative', -\d"):
        bsp.reduce(replace(homs.total, leaf=leaf), FIGURE_1, check=False)


def test_names_that_lead_nowhere(write, capfd):
    assert "max-path" in the_error(in_process(capfd, FIGURE_1, "--hom", "sise"), 2)
    assert "defines no 'b'" in the_error(in_process(capfd, FIGURE_1, "--hom", f"{write('a.py', 'a = 1')}:b"), 2)
    assert "SyntaxError" in the_error(in_process(capfd, FIGURE_1, "--hom", f"{write('b.py', 'a = (')}:a"))
    assert in_process(capfd, FIGURE_1, "--hom", "homs:leaves").stdout == "9\n"


def test_a_label_that_takes_only_real_names_is_checked_on_them(write):
    picky = replace(homs.total, label=lambda node: {"seen nowhere".title(): 1}[node.name], exact=True)
    assert bsp.reduce(picky, write("a.nwk", "'Seen Nowhere';")) == 1
    with pytest.raises(bsp.Error, match="nothing was tested"):
        bsp.reduce(picky, write("b.nwk", "elsewhere;"))


def test_the_check_reaches_a_label_that_parses_an_attribute(write):
    mean = replace(homs.total, label=lambda node: float(node.attribute("v")), merge=lambda x, y: (x + y) / 2)
    with pytest.raises(bsp.Error, match="merge"):
        bsp.reduce(mean, write("a.xml", '<a v="1"/>'))


@pytest.mark.parametrize("ranks", [None, 2])
def test_an_exit_in_a_function_is_an_error(write, ranks):
    source = "import sys, dataclasses, homs\n"
    source += "h = dataclasses.replace(homs.total, leaf=lambda a: sys.exit(0) if a == 99 else a, exact=True)"
    words = write("a.tokens", "1 / 2 / 99 /"), "--hom", f"{write('leaves.py', source)}:h", "--chunks", 2
    assert "SystemExit" in the_error(python("-m", "bsp.run", *words, ranks=ranks))


def test_a_file_with_two_homomorphisms_runs_once(write, capfd):
    path = write("two.py", "import homs\nprint('loaded')\na, b = homs.size, homs.leaves")
    done = in_process(capfd, write("a.nwk", "(x,y);"), "--hom", f"{path}:a,{path}:b", "--quiet")
    assert (done.stdout, done.stderr) == ("a\t3\nb\t2\n", "loaded\n")


def test_a_fingerprint_covers_the_arguments_and_distrusts_the_environment(monkeypatch):
    prints = set()
    for word in "ab":
        monkeypatch.setattr(sys, "argv", [word])
        prints.add(Reach(lambda: sys.argv[0]).fingerprint)
    assert len(prints - {None}) == 2
    assert Reach(lambda: os.environ["A"]).fingerprint is Reach(lambda: os.getenv("A")).fingerprint is None


def test_a_constant_slice_has_a_fingerprint():
    functions = [lambda x: x[1:], lambda x: x[2:], lambda x: x[:1], lambda x: x[::1]]
    functions += [lambda x, part=part: x[part] for part in (slice(1, 2), slice(1, 3), slice(1, 3, 2))]
    assert len({Reach(function).fingerprint for function in functions} - {None}) == len(functions)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_annotation_may_name_what_was_never_imported():
    def leaf(a: Absent) -> Absent:  # noqa: F821
        return 2

    assert bsp.reduce(replace(homs.leaves, leaf=leaf), FIGURE_1) == 18


def test_a_named_tuple_has_a_fingerprint():
    assert Reach(widest).fingerprint is not None
