"""Users' arrays and collections compile, and what does not says where."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest

import bsp
import homs
from bsp.native import cache
from bsp.native.fingerprint import Reach

pytestmark = [pytest.mark.more, pytest.mark.kernels, pytest.mark.filterwarnings("error")]
TREE = "((a:1,é:2)x:4,(c:8,(d:16,e:32):64):128);"

# Swapping and reversing hand back views of the very rows that the results replace.
TURNING = homs.Homomorphism(
    label=lambda node: np.array([node.value, 1]),
    leaf=lambda a: (a, np.outer(a, a), 1),
    node=lambda a, x: (x[0][::-1], x[1].T + a, x[2]),
    merge=lambda x, y: (x[0] + y[0], np.maximum(x[1], y[1]), x[2] + y[2]),
    unit=(np.zeros(2), np.full((2, 2), -np.inf), 0),
)


def test_arrays_as_values(write):
    path = write("a.nwk", TREE)
    expected = bsp.reduce(replace(TURNING, exact=True), path)
    for chunks in (1, 4, 30):
        np.testing.assert_equal(bsp.reduce(TURNING, path, chunks=chunks), expected)
    root = bsp.per_node({"v": TURNING}, path, nodes="roots", chunks=4).to_pylist()[0]
    assert [root["v.0.1"], root["v.1.1.0"], root["v.2"]] == [expected[0][1], expected[1][1, 0], 5]


def test_an_array_must_keep_its_shape(write):
    growing = homs.Homomorphism(leaf=lambda a: np.ones(int(a)), node=lambda a, x: x, merge=np.add, unit=np.zeros(1))
    with pytest.raises(bsp.Error, match="keep its shape"):
        bsp.reduce(growing, write("a.nwk", TREE), check=False)


def reading(tips, weights, letters, pairs):
    def label(node):
        if node.name not in tips:
            return 1000 * (node.name in {"x", "y"})
        return weights.get(node.name, 0.5) + 10 * (letters[node.name] == "木") + pairs.get(node.name, (0.0, 0.0))[1]

    return replace(homs.total, label=label)


def test_collections_are_data(write, monkeypatch):
    path = write("a.nwk", TREE)
    assert bsp.reduce(reading({"a", "é"}, {"a": 2.0}, {"a": "", "é": "木"}, {"a": (1, 100)}), path, chunks=4) == 1112.5
    with pytest.raises(bsp.Error, match="KeyError: 'c'"):
        bsp.reduce(reading({"c"}, {"a": 2.0}, {"a": ""}, {"a": (1, 2)}), path, check=False)
    monkeypatch.setattr(cache, "_fetch", None)
    many = {f"t{number}" for number in range(10_000)} | {"d"}
    assert bsp.reduce(reading(many, dict.fromkeys(many, 3.0), dict.fromkeys(many, "z"), {"e": (1, 2)}), path) == 1003


class Model(NamedTuple):
    rates: np.ndarray
    shift: float


WEIGHTS = np.ones(3)
settings = ModuleType("settings")


def weighing(matrix, mask, pair, model, default, flag, tips):
    def helper(scale=default):
        return scale.sum() + WEIGHTS[-1] + settings.offsets[0]

    def label(node, also=matrix):
        total = helper() + also[0, -1] + matrix.shape[1] + mask.sum() + pair[0][1] + pair[1][0][0] + model.rates[0]
        if flag:
            total += 1000
        if flag == 1:
            total += 2000
        if tips:
            total += 4000
        return total * node.value

    return replace(homs.total, label=label)


def test_arrays_are_data(write, monkeypatch):
    path, random = write("a.nwk", TREE), np.random.default_rng(0)
    layouts = [np.array, np.asfortranarray, lambda a: a[::-1, ::2], lambda a: a.astype(">f8")]
    for turn, layout in enumerate([*layouts, lambda a: np.broadcast_to(a[0], a.shape)]):
        matrix, size = layout(random.random((2 + turn, 3 + turn))), 2 + turn
        whole = random.integers(99, size=(4, size))
        pair, model = (whole[0].astype(np.int16), (whole[1].astype(np.float32),)), Model(random.random(size), 1.0)
        monkeypatch.setattr(settings, "offsets", whole[2].astype(np.uint8), raising=False)
        hom = weighing(matrix, whole[3] > 50, pair, model, whole[:, 0], np.array(turn % 3), set("a"[: turn % 2]))
        for workers in (1, 2):
            WEIGHTS[:], model.rates[0] = random.random(3), random.random()
            expected = bsp.reduce(replace(hom, exact=True), path, workers=1)
            assert bsp.reduce(hom, path, chunks=4, workers=workers) == pytest.approx(expected)
        monkeypatch.setattr(cache, "_fetch", None)


def test_one_array_may_become_two():
    def scaled(first, second):
        return Reach(lambda: first[0] + second[0])

    one, other = np.ones(1), np.ones(1)
    assert [len(scaled(one, each).collections) for each in (one, other)] == [1, 2]
    assert scaled(one, one).fingerprint == scaled(other, other).fingerprint != scaled(one, other).fingerprint


def test_the_numbers_count_in_an_answer_and_in_our_own_tables():
    def prints(module, **options):
        functions = (eval("lambda: TABLE[0]", {"__name__": module, "TABLE": np.full(1, k)}) for k in (1, 2))
        return {Reach(function, **options).fingerprint for function in functions}

    assert [len(prints("mine")), len(prints("mine", of_answer=True)), len(prints("bsp.tables"))] == [1, 2, 2]


def test_threads_keep_their_own_arrays(write):
    def total(factor):
        scale = np.array([factor])
        hom = replace(homs.total, label=lambda node: node.value * scale[0])
        return bsp.reduce(hom, path, chunks=30, workers=1, check=False)

    path, interval = write("a.nwk", TREE), sys.getswitchinterval()
    assert total(1) == 255
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(total, range(100))) == [255 * factor for factor in range(100)]
    finally:
        sys.setswitchinterval(interval)


class Table:
    weight = 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"label": lambda node: Table().weight}, "it cannot read Table"),
        ({"leaf": lambda a: a + len(f"{a:.1f}") * 0}, ""),
        ({"node": lambda a, x: (a, x)[0] + x if a >= 0 else "never"}, ""),
    ],
)
def test_a_fallback_points_at_the_users_line(write, change, reason):
    with pytest.warns(UserWarning, match="runs interpreted") as told:
        bsp.reduce(replace(homs.total, **change), write("a.nwk", TREE), check=False)
    [function], message = change.values(), str(told[0].message)
    assert f"test_own_data.py:{function.__code__.co_firstlineno}: {reason}" in message and "\n" not in message


def test_underflow_names_the_cure(write):
    def product(semiring, weight):
        return homs.programme(semiring, states=["any"], siblings=lambda x, y: x, moves=[("any", "any", weight)])

    path = write("a.nwk", "(" * 2000 + "a" + ")" * 2000 + ";")
    with pytest.warns(UserWarning, match="LOG_SUM"):
        assert bsp.reduce(product(homs.SUM_PRODUCT, 0.5), path, chunks=4, workers=2) == 0
    assert bsp.reduce(product(homs.LOG_SUM, math.log(0.5)), path, chunks=4) == pytest.approx(2001 * math.log(0.5))
