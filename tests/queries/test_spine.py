"""A record that fills the input is condensed, by one chunk or by many, and the answer stays that of lxml or json."""

import json
import random

import jsonpath_rfc9535
import pytest
from hypothesis import settings
from lxml import etree
from support import plan_with, run_cut

import bsp
from bsp.formats import reader
from bsp.outputs.destination import Destination
from bsp.queries.engine import head, walk
from bsp.queries.job import QueryJob

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore:the answer is NaN", "ignore:the column")]
COUNT = 4 * settings().max_examples
POSITIONS = "1", "2", "last()", "last() - 1", "position() > 2", "position() < last()", "position() mod 3 = 0"
SELECTORS = "*", "*", "0", "1", "-1", "1:", ":2", "-2:", "::2", "'a'", "'b'"


@pytest.fixture(params=[False, True], ids=["as it grows", "shared"])
def condensing(request, monkeypatch):
    monkeypatch.setattr(walk, "CROWDED", 1)
    monkeypatch.setattr(walk, "MOST_FULL", 400)
    plan_with(monkeypatch, has_large_record=request.param)


def element(source, room, depth=0):
    """Some are wide, so that siblings lie far from both ends, and some are deep."""
    name, count = source.choice("ab"), source.choice([0, 1, 1, 2, 14]) if depth else 14
    shares = [source.random() ** 3 for _ in range(min(count, room))]
    children = (element(source, int(room * share / sum(shares)), depth + 1) for share in shares)
    return f'<{name} n="{source.randint(0, 9)}">{"".join(children) or source.randint(0, 9)}</{name}>'


def xpath(source, depth=0):
    def test():
        inner = "." + xpath(source, depth + 1) if depth < 2 else "b"
        totals = f"count({inner}) > {source.randint(0, 6)}", f"sum({inner}/@n) > {source.randint(0, 30)}"
        return source.choice([inner, f"not({inner})", *totals, f"number({inner}/@n) > 4", "@n > 3", *POSITIONS])

    def step():
        tests = "".join(f"[{test()}]" for _ in range(source.choice([0, 0, 1, 1, 2] if depth < 2 else [0])))
        return source.choice(["/", "/", "//"]) + source.choice("ab**") + tests

    return "".join(step() for _ in range(source.randint(1, 3 - bool(depth))))


def cuts_in(path, source):
    return source.choices(range(path.stat().st_size), k=source.choice([0, 1, 4, 20]))


def ask(language, expression, path, cuts, columns=None, limit=None, aggregate=None):
    job = QueryJob(language, expression, columns or {}, aggregate, destination=Destination(kind="arrow", limit=limit))
    return run_cut(job, path, cuts).answer


def test_xpath(write, condensing):
    source, telling = random.Random(1), 0
    for _ in range(COUNT):
        path, selection = write("a.xml", element(source, 150)), xpath(source)
        tree, cuts = etree.parse(path), cuts_in(path, source)
        value = source.choice(["count({})", "sum({}/@n)", "string({}/@n)", "name({})", "{}/@n = 7"]).format(selection)
        assert ask("xpath", value, path, cuts) == tree.xpath(value), (value, path.read_text(), cuts)
        expected, limit = tree.xpath(selection + "/@n"), source.choice([None, None, 1, 5])
        rows = (selection, {"n": "@n"}) if source.random() < 0.5 else (selection + "/@n", {"n": "."})
        found = ask("xpath", rows[0], path, cuts, rows[1], limit)["n"].to_pylist()
        assert found == expected[:limit], (rows, limit, path.read_text(), cuts)
        telling += bool(expected)
    assert telling > COUNT / 3


def value(source, room):
    if room < 2:
        return source.randint(0, 9)
    shares = [source.random() ** 2 for _ in range(min(source.choice([1, 2, 2, 14]), room))]
    items = [value(source, int((room - 1) * share / sum(shares))) for share in shares]
    return dict(zip(source.sample("ab", 2), items, strict=False)) if len(items) <= 2 else items


def jsonpath(source):
    def segment():
        tests = "?@.a", "?!@[0]", "?count(@.*) > 2", "?count(@..b) > 1", "?@.a > 3", "?length(@) == 2"
        return source.choice(["", "", ".."]) + f"[{source.choice(SELECTORS + tests)}]"

    return "$" + "".join(segment() for _ in range(source.randint(1, 3)))


def test_jsonpath(write, condensing):
    source, telling = random.Random(2), 0
    for _ in range(COUNT):
        document, query = [value(source, 20) for _ in range(source.choice([2, 14]))], jsonpath(source)
        path = write("a.json", json.dumps(document))
        cuts, nodes = (
            cuts_in(path, source),
            {node.path(): node.value for node in jsonpath_rfc9535.find(query, document)},
        )
        assert ask("jsonpath", query, path, cuts, aggregate="count") == len(nodes), (query, document, cuts)
        found = ask("jsonpath", query, path, cuts, {"v": "count(@.*)"})["v"].to_pylist()
        expected = [0 if isinstance(each, int) else len(each) for each in nodes.values()]
        assert sorted(found) == sorted(expected), (query, document, cuts)
        if nodes and all(isinstance(each, int) for each in nodes.values()):
            for kind, total in (("sum", sum), ("min", min), ("max", max)):
                assert ask("jsonpath", query, path, cuts, aggregate=kind) == total(nodes.values()), (query, document)
        telling += bool(nodes)
    assert telling > COUNT / 3


@pytest.mark.parametrize("chunks", [1, 7])
def test_a_record_far_larger_than_a_table_may_be(write, monkeypatch, chunks):
    monkeypatch.setattr(reader, "BLOCK", 1 << 12)
    monkeypatch.setattr(head, "HEAD", 1 << 13)
    monkeypatch.setattr(walk, "MOST_FULL", 1 << 12)
    monkeypatch.setattr(walk, "LARGEST_TABLE", 1 << 17)
    path = write("a.xml", "<d>" + "".join(f'<r k="{n}"><y>{n % 7}</y></r>' for n in range(15_000)) + "</d>")
    for query in ("count(/d[count(r) > 1]/r/y)", "sum(/d[r/y = 6]/r[y > 2]/@k)", "string(/d/r[last() - 2]/@k)"):
        assert bsp.xpath(query, path, chunks=chunks, workers=1) == etree.parse(path).xpath(query)
    rows = bsp.xpath("/d[count(r) > 1]/r[y = 3]", path, columns=["@k"], chunks=chunks, workers=1)
    assert rows["@k"].to_pylist() == [str(n) for n in range(3, 15_000, 7)]
    with pytest.raises(bsp.Error, match="must hold more of one record"):
        bsp.xpath("count(/d/r[preceding-sibling::r])", path, chunks=chunks, workers=1)


@pytest.mark.parametrize("chunks", [1, 5])
def test_a_deep_chain(write, monkeypatch, chunks):
    monkeypatch.setattr(head, "HEAD", 1 << 19)
    levels = 100_000
    path = write("a.xml", '<a i="1"><b/>' * levels + "</a>" * levels)
    answers = {"count(//a[@i + 1 = 2]/b)": levels, "count(//a[count(.//b) > 3])": levels - 3, "count(//b)": levels}
    assert {query: bsp.xpath(query, path, chunks=chunks, workers=1) for query in answers} == answers


def test_a_long_text_is_compared_without_being_held(write, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 64)
    monkeypatch.setattr(walk, "MOST_FULL", 16)
    monkeypatch.setattr(walk, "LARGEST_TABLE", 4000)
    source, answers = random.Random(3), set()
    for _ in range(COUNT):
        texts = ["".join(source.choices("abé", k=5000)) for _ in range(2)]
        path = write("a.xml", f"<d><t>{texts[0]}<i/>{texts[1]}</t><t>ab</t></d>")
        start, literal = source.choice([0, 4995, source.randrange(9990)]), source.choice(["", "a"])
        literal = "".join(texts)[start : start + 10] + literal
        for test in (f"contains(., '{literal}')", f"starts-with(., '{literal}')", ". = 'ab'"):
            answers.add(found := bsp.xpath(f"count(//t[{test}])", path, workers=1))
            assert found == etree.parse(path).xpath(f"count(//t[{test}])"), test
    assert answers == {0, 1}
