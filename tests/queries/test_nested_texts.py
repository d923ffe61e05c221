"""The texts of nested nodes overlap, and functions read them once."""

import json
import random

import pytest
from lxml import etree

import bsp


def element(chance, depth):
    def text():
        return "".join(chance.choices([" ", "\n", "\t", "é", "x"], k=chance.randrange(4)))

    return f"<a>{text()}{''.join(element(chance, depth - 1) + text() for _ in range(chance.randint(0, depth)))}</a>"


def value(chance, depth):
    items = [value(chance, depth - 1) for _ in range(chance.randint(0, depth))]
    return chance.choice([items, items, {f"[{n},": item for n, item in enumerate(items)}, items or '{é",'])


def below(node):
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from [child, *below(child)]


@pytest.mark.parametrize("seed", range(3))
def test_against_lxml_and_json(write, seed):
    chance = random.Random(seed)
    text = f"<r>{''.join(element(chance, 4) for _ in range(9))}</r>"
    columns = {"own": "normalize-space()", "last": "normalize-space(a[last()])", "size": "string-length(a)"}
    wanted = [{name: node.xpath(each) for name, each in columns.items()} for node in etree.XML(text).iter("a")]
    assert bsp.xpath("//a", write("a.xml", text), columns=columns).to_pylist() == wanted
    path = write("a.json", json.dumps(document := [value(chance, 4) for _ in range(9)]))
    lengths = bsp.jsonpath("$..*", path, columns={"n": "length(@)"})["n"].to_pylist()
    assert lengths == list(map(len, below(document)))
    assert min(len(wanted), len(lengths)) > 20


@pytest.mark.more
def test_deep_chains(write):
    """These would take minutes, and gigabytes, if each level's text were read anew."""
    path = write("a.json", '{"t":"abc","a":' * 100_000 + "1" + "}" * 100_000)
    assert bsp.jsonpath("$..[?length(@) == 2]", path, aggregate="count") == 99_999
    path = write("a.xml", "<a>x  y " * 100_000 + "</a>" * 100_000)
    assert bsp.xpath("count(//a[normalize-space() = 'x y x y'])", path) == 1
