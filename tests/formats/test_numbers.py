"""Numbers are rounded as Python rounds them."""

import random
import struct
from fractions import Fraction

import pytest

import bsp
from homs import Homomorphism

pytestmark = pytest.mark.kernels

every_value = Homomorphism(leaf=lambda a: [a], node=lambda a, x: x, merge=lambda x, y: x + y, unit=[], exact=True)


def spellings(source):
    number = struct.unpack("d", struct.pack("Q", source.randrange(0x7FE << 52)))[0]
    yield repr(number)
    yield f"{number:.25e}"
    yield f"{source.random() * 10 ** source.randint(-9, 9):.{source.randint(1, 20)}f}"
    yield f"-{source.randrange(10 ** source.randint(1, 19))}e{source.randint(-30, 30)}"
    # Exactly between two doubles, and just beside that.
    tie = Fraction(2 * source.randrange(2**52, 2**53) + 1, 2 ** (places := source.randint(1, 60)))
    yield from (f"{int(tie * 10**places) + step}e-{places}" for step in (-1, 0, 1))


def test_correct_rounding(write):
    source = random.Random(3)
    texts = [text for _ in range(1500) for text in spellings(source)]
    texts += ["1e400", "1e-400", "4.9e-324", "0e999999999999999999999", ".5", "5.", "0." + "0" * 900 + "1e901"]
    found = bsp.reduce(every_value, write("a.tokens", "".join(f"{text} /" for text in texts)))
    assert [(text, got) for text, got in zip(texts, found, strict=True) if got != float(text)] == []


def test_exact_runs_keep_every_digit(write):
    big = 123456789012345678901234567891
    assert bsp.reduce(every_value, write("a.tokens", f"{big} / -{big} /")) == [big, -big]
    assert bsp.reduce(every_value, write("a.nwk", f"(a:{big});")) == [big]
    assert bsp.reduce(every_value, write("a.xml", f'<a v="{2**53 + 1}"/>'), value="@v") == [2**53 + 1]
