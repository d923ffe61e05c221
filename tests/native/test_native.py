"""The primitives, the linker and the finding of kernels, which rest on what numba does not promise."""

import functools
import gc
import importlib
import math
import os
import pkgutil
import random
import struct
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from support import python

import bsp
import homs
from bsp.native import cache, elf, levels, linker, shipped
from bsp.native import primitives as p
from bsp.native.fingerprint import Reach
from bsp.native.structs import Bytes, Floats, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.text.name_table import index_names

pytestmark = pytest.mark.kernels
WORD = (1 << 64) - 1
EDGES = [0, 1, -1, 2**63 - 1, -(2**63), 2**32, 0x0123456789ABCDEF, -0x0123456789ABCDEF]
FEW, MOST = b'"\\<abc\x00\xff', p.all_but(b" \n\x80")
in_few, in_most = p.byte_class(FEW), p.byte_class(MOST, 64)


class Inner(Struct):
    total: float


class Bench(Struct):
    data: Bytes
    other: Bytes
    small: Int32s
    out: Ints
    rows: Floats
    inner: Inner
    python: int
    calls: int


def bits(bench: Bench, a: int, b: int) -> int:
    out = bench.out
    out[0], out[1], out[2] = p.trailing_zeros(a), p.leading_zeros(a), p.count_ones(a)
    out[3], out[4], out[5] = p.shift_right(a, b & 63), p.multiply_high(a, b), p.bits_of_float(p.float_from_bits(a))
    return a


def vectors(bench: Bench, at: int) -> int:
    out, data = bench.out, bench.data
    out[0], out[1] = p.matches(data, at, 255), p.differences(data, at, bench.other, 1)
    out[2], out[3], out[4] = in_few(data, at), in_most(data, at), p.word_at(data, at)
    p.copy32(bench.other, 40, data, at)
    return len(data)


def numbers(bench: Bench) -> int:
    like = (0.0, (0.0, 0.0))
    p.store(bench.rows, 1, p.conform((bench.small[0], (True, p.strtod(bench.data))), like))
    value = p.load(bench.rows, 1, like)
    bench.inner.total = value[0] + value[1][1]
    return p.is_huge(value)


def calling(bench: Bench, divisor: int) -> int:
    bench.calls += 1
    p.call_python(bench.python)
    bench.calls += 1
    if divisor < 0:
        raise ValueError("below zero")
    return bench.calls // divisor


def allocating(bench: Bench, end: int) -> int:
    text = p.make_string(bench.data, 0, end, 0)
    if len(text) > 3:
        raise KeyError(text)
    return ord(text[len(text) - 1]) + 1_000_000 * len(text)


PLAIN = bits, vectors, numbers, calling


def new_bench(**fields):
    return Bench(out=np.zeros(8, np.int64), rows=np.zeros(6), inner=Inner(), **fields)


def unsigned(bench, count):
    return [number & WORD for number in bench.out[:count].tolist()]


def mask(flags):
    return sum(bool(flag) << lane for lane, flag in enumerate(flags))


@functools.cache
def object_code(*functions):
    return cache._find(lambda compiler: compiler.object_code(functions), functions)[0]


@pytest.fixture(scope="module", params=["as we link", "by LLVM"])
def linked(request):
    code = object_code(*PLAIN)
    by_llvm = request.param == "by LLVM"
    kernels = map(linker._callable, linker._place_with_llvm(code)) if by_llvm else linker.link(code)
    return dict(zip(PLAIN, kernels, strict=True))


def test_bit_arithmetic(linked):
    bench = new_bench()
    for a in EDGES:
        for b in EDGES:
            assert linked[bits](bench, a, b) == a
            x = a & WORD
            zeros = [(x & -x).bit_length() - 1 if x else 64, 64 - x.bit_length()]
            assert unsigned(bench, 6) == [*zeros, x.bit_count(), x >> (b & 63), x * (b & WORD) >> 64, x]


def test_vectors_at_every_alignment(linked):
    source = random.Random(1)
    data, other = (np.array(source.choices(FEW + b" \n\x7f\x80`d", k=200), np.uint8) for _ in range(2))
    bench = new_bench(data=data, other=other)
    for at in range(130):
        assert linked[vectors](bench, at) == 200
        block = data[at : at + 64].tobytes()
        assert unsigned(bench, 5) == [
            mask(byte == 255 for byte in block[:32]),
            mask(data[at : at + 32] != other[1:33]),
            mask(byte in FEW for byte in block[:32]),
            mask(byte in MOST for byte in block),
            struct.unpack_from("<Q", block)[0],
        ]
        assert other[40:72].tobytes() == block[:32]


@pytest.mark.parametrize("text", ["0.1", "-9007199254740991", "-9007199254740992", "1e308", "1e999", "4.9e-324"])
def test_numbers_and_rows(linked, text):
    bench = new_bench(data=np.frombuffer(text.encode() + b"\0", np.uint8), small=np.array([-7], np.int32))
    assert linked[numbers](bench) == (2**53 <= abs(float(text)) < math.inf)
    assert (bench.rows.tolist(), bench.inner.total) == ([0, 0, 0, -7, 1, float(text)], float(text) - 7)


def test_calls_and_exceptions_cross_both_ways(linked):
    bench, seen = new_bench(), []
    bench.python = bench.callback(lambda bench: seen.append(bench.calls))
    assert (linked[calling](bench, 1), seen) == (2, [1])
    with pytest.raises(ZeroDivisionError):
        linked[calling](bench, 0)
    with pytest.raises(ValueError, match="below zero"):
        linked[calling](bench, -1)
    bench.python, bench.calls = bench.callback(lambda _: {}["absent"]), 0
    with pytest.raises(KeyError, match="absent"):
        linked[calling](bench, 1)
    assert bench.calls == 1


def test_a_struct_points_at_an_arrays_own_memory():
    whole = np.arange(12, dtype=np.uint8)
    for array in (whole, whole[5:], whole[:0], whole.reshape(3, 4)[1:], np.frombuffer(b"fixed", np.uint8)):
        assert Bench(data=array)._ints[:2] == [array.ctypes.data, array.size]
    for wrong in (whole[::2], whole.view(np.int32), whole[0]):
        with pytest.raises(TypeError, match="contiguous uint8"):
            Bench(data=wrong)


def test_a_kernel_may_use_numbas_runtime():
    assert object_code(allocating).needs_numba and not object_code(*PLAIN).needs_numba
    bench = new_bench(data=np.frombuffer("aé木🌲".encode(), np.uint8))
    assert [cache.kernel(allocating)(bench, end) for end in (1, 3, 6)] == [1_000_097, 2_000_233, 3_026_408]
    with pytest.raises(KeyError, match="aé木🌲"):
        cache.kernel(allocating)(bench, 10)


@pytest.mark.skipif((sys.platform, os.uname().machine) != ("linux", "x86_64"), reason="LLVM links elsewhere")
def test_only_what_is_self_contained_is_placed_without_llvm():
    code = object_code(*PLAIN)
    assert len(elf.place(code.code, code.entries)) == len(PLAIN)
    assert elf.place(code.code.replace(b"strtod", b"absent"), code.entries) is None
    assert elf.place(b"\xcf\xfa\xed\xfe" + code.code[4:], code.entries) is None
    script = "import bsp, sys; from bsp.native.cache import kernel; from bsp.text.name_table import index_names as f\n"
    cache.kernel(index_names)
    assert python("-c", script + "kernel(f); print({'llvmlite', 'numba'} & sys.modules.keys())").stdout == "set()\n"


def test_a_level_needs_every_one_of_its_features():
    v4, v3, generic = levels.X86_LEVELS
    everything = set(v4.features.split(","))
    assert levels.best_level(everything, levels.X86_LEVELS) == v4
    assert {"+pclmul", "+ssse3", "+avx2"} < set(v3.features.split(",")) and "+avx512bw" in everything
    for feature in everything:
        expected = generic if feature in v3.features.split(",") else v3
        assert levels.best_level(everything - {feature}, levels.X86_LEVELS) == expected


def test_llvm_agrees_about_this_processor():
    theirs = set(llvm.get_host_cpu_features().flatten().split(","))
    assert levels.best_level(levels.host_features()) == levels.best_level(theirs)


@pytest.mark.parametrize("level", levels.LEVELS, ids=lambda level: level.name)
def test_a_level_by_name_has_its_features_spelled_out(monkeypatch, level):
    monkeypatch.setenv("NUMBA_CPU_NAME", level.name)
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    monkeypatch.setattr(linker, "level", levels.level.__wrapped__)
    assert linker.processor()[1:] == level


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Ship one kernel, and refuse to fetch any other."""
    code = object_code(*PLAIN)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    monkeypatch.setattr(shipped, "BUILT", tmp_path)
    monkeypatch.setattr(cache, "_loaded", {})
    monkeypatch.setattr(cache, "_toolchain", lambda: sys.exit("not shipped"))
    (tmp_path / levels.level().name).mkdir()
    cache.write(path := shipped.path_for(PLAIN), code)
    return path


def test_a_shipped_kernel_needs_no_toolchain(wheel):
    assert cache.load(None, *PLAIN)[0][0](new_bench(), 5, 0) == 5


@pytest.mark.parametrize("change", ["damage", "edit", "bounds", "features"])
def test_a_shipped_kernel_is_passed_over(wheel, monkeypatch, change):
    if change == "damage":
        wheel.write_bytes(wheel.read_bytes()[:-1])
    elif change == "edit":
        monkeypatch.setattr(shipped, "_sources", lambda: b"other")
    elif change == "bounds":
        monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    else:
        monkeypatch.setattr(shipped, "level", lambda: levels.level()._replace(features="-avx2"))
    with pytest.raises(SystemExit, match="not shipped"):
        cache.load(None, *PLAIN)


@pytest.mark.parametrize("other", [each for each in levels.X86_LEVELS if each != levels.level()], ids=lambda x: x.name)
def test_a_host_never_loads_what_was_shipped_for_another_level(wheel, monkeypatch, other):
    monkeypatch.setattr(shipped, "level", lambda: other)
    with pytest.raises(SystemExit, match="not shipped"):
        cache.load(None, *PLAIN)


def test_an_edit_to_any_source_renames_what_is_shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "ROOT", tmp_path)
    digests = {shipped._sources.__wrapped__()}
    for name, text in [("bsp/deep/a.py", "1"), ("bsp/deep/a.py", "2"), ("homs/b.py", "2")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        digests.add(shipped._sources.__wrapped__())
    assert len(digests) == 4


def test_only_our_own_functions_go_by_name():
    def named(function):
        return shipped.file_name([function])

    def like_ours(code):
        return type(bits)(code, index_names.__globals__)

    code = index_names.__code__
    assert named(like_ours(code)) == named(like_ours(code.replace(co_consts=(*code.co_consts, "another patch"))))
    impostors = [functools.wraps(homs.size.leaf)(function) for function in (lambda a: 2, lambda a: 3)]
    assert len({*map(named, impostors), named(homs.size.leaf), named(homs.size.node)}) == 4


def test_a_function_is_compiled_again_when_what_it_reaches_has_changed(monkeypatch):
    scope = {"__name__": "bsp.invented", "K": 1}
    exec("def inner(): return K\ndef outer(a: int) -> int: return a + inner()", scope)
    monkeypatch.setattr(cache, "_folder", lambda: None)
    for scope["K"] in (1, 2):
        [outer], _ = cache.load(lambda compiler: compiler.object_code([scope["outer"]]), scope["outer"])
        assert outer(10) == 10 + scope["K"]


def test_values_that_are_equal_may_differ_in_their_fingerprints():
    values = [1, 1.0, True, "1", b"1", (1,), [1], (1.0,), ((1,),), (1, None), np.int64(1), 0.0, -0.0, ("simple", (1,))]
    assert len({Reach(value).fingerprint for value in values}) == len(values)


@pytest.mark.parametrize("is_shown", [True, False])
def test_compiling_is_noted_once(tmp_path, monkeypatch, capsys, is_shown):
    monkeypatch.setenv("HILLFOLD_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_with_numba", lambda _: linker.ObjectCode(b"code", ["entry"], [], True, None))
    for expected in (f"{cache.NOTE}\n" * is_shown, ""):
        with cache.noting(is_shown):
            cache._fetch("one", None), cache._fetch("other", None)
        assert capsys.readouterr().err == expected


def test_each_of_our_kernels_can_be_cached():
    modules = [importlib.import_module(each.name) for each in pkgutil.walk_packages(bsp.__path__, "bsp.")]
    groups = [each for each in gc.get_objects() if type(each) is Together]
    assert len(modules) > len(groups) > 10
    assert [group._functions for group in groups if Reach(*group._functions).fingerprint is None] == []
