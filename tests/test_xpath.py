"""XPath equals lxml, wherever the cuts fall."""

import math
import random
import re

import pytest
from documents import Queries, document
from hypothesis import settings
from lxml import etree
from support import CASES, every_cut, in_process, prepared, run_cut, the_error

import bsp
from bsp.query import pages, strings, values
from bsp.query.job import QueryJob
from bsp.rows.output import Destination

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:the answer is NaN", "ignore:this job has no contexts"),
]
NAMESPACES = {"p": "urn:p"}
CASES_EACH = 5 * settings().max_examples


def ask(expression, path, cuts=(), columns=None, **options):
    job = QueryJob("xpath", expression, columns or {}, destination=Destination(kind="arrow"), **options)
    return run_cut(job, path, cuts).answer


def string_of(node):
    return node if isinstance(node, str) else node.xpath("string()")


def lxml_cell(tree, node, expression):
    """lxml cannot start from an attribute or a text node, so reach it by its number."""
    joined = re.fullmatch(r"string-join\((.*), '(.*)'\)", expression)
    value = node.xpath(joined[1] if joined else expression, namespaces=NAMESPACES)
    if joined:
        return joined[2].join(map(string_of, value))
    if isinstance(value, list):
        return string_of(value[0]) if value else None
    return None if isinstance(value, float) and math.isnan(value) else value


@pytest.fixture
def cramped(monkeypatch):
    """Slide the text window, evict pages and end batches all the time."""
    monkeypatch.setattr(strings, "KEEP", 16)
    monkeypatch.setattr(values, "BATCH_BYTES", 8)
    monkeypatch.setattr(pages, "SLOTS", 2)


def cases(write, seed):
    source = random.Random(seed)
    for _ in range(CASES_EACH):
        path = write("a.xml", document(source, source.randint(2, 30)))
        cuts = source.choices(range(path.stat().st_size), k=source.choice([0, 1, 3, 12]))
        yield Queries(source), path, etree.parse(path), cuts


def is_refusal(error):
    return "is not supported" in str(error) or "the document node" in str(error)


def test_values(write, windows, cramped):
    answered = 0
    for queries, path, tree, cuts in cases(write, 1):
        expression = queries.value()
        try:
            found = ask(expression, path, cuts)
        except bsp.Error as error:
            assert is_refusal(error), expression
            continue
        answered += 1
        assert found == pytest.approx(tree.xpath(expression, namespaces=NAMESPACES), nan_ok=True), (
            expression,
            path.read_text(),
            cuts,
        )
    assert answered > 0.75 * CASES_EACH


def test_rows(write, cramped):
    answered = 0
    for queries, path, tree, cuts in cases(write, 2):
        expression, columns = f"({queries.absolute(1)})[self::*]", {name: queries.column() for name in "uvw"}
        try:
            found = ask(expression, path, cuts, columns).to_pylist()
        except bsp.Error as error:
            assert is_refusal(error), (expression, columns)
            continue
        answered += 1
        nodes = tree.xpath(expression, namespaces=NAMESPACES)
        expected = [{name: lxml_cell(tree, node, column) for name, column in columns.items()} for node in nodes]
        assert found == [pytest.approx(row) for row in expected], (expression, columns, path.read_text(), cuts)
    assert answered > 0.6 * CASES_EACH


def test_selected_nodes(write, windows):
    def canonical(node):
        return etree.tostring(etree.fromstring(etree.tostring(node, with_tail=False)), method="c14n")

    for queries, path, tree, cuts in cases(write, 3):
        expression = f"{queries.absolute(0)} | /none"
        try:
            found = ask(expression, path, cuts)["value"].to_pylist()
        except bsp.Error as error:
            assert is_refusal(error), expression
            continue
        nodes = tree.xpath(expression, namespaces=NAMESPACES)
        assert len(found) == len(nodes), expression
        for text, node in zip(found, nodes, strict=True):
            assert text == node if isinstance(node, str) else canonical(etree.fromstring(text)) == canonical(node), (
                expression
            )


@pytest.mark.parametrize("expression", ["count(//a//b)", "sum(//a[b and not(@j)]//@i[.>0])", "count(//*[.//b/a]/a/b)"])
def test_contexts_on_deep_trees(write, expression):
    source = random.Random(4)
    for _ in range(20):
        names = source.choices("ab", k=40)
        opens = "".join(
            f'<{name} {source.choice("ij")}="1">' + source.choice(["", "", "<a/>", "<b/>"]) for name in names
        )
        path = write(
            "a.xml", opens + "".join(source.choice(["", "", "<b><a/></b>"]) + f"</{name}>" for name in reversed(names))
        )
        outcome = run_cut(QueryJob("xpath", expression), path, source.choices(range(path.stat().st_size), k=4))
        assert (outcome.schedule.algorithm, outcome.answer) == ("mating", etree.parse(path).xpath(expression))


@pytest.mark.parametrize(
    ("name", "expression", "expected"),
    [
        ("mixed_content.xml", "string(/r/t[1])", "H2O & CO2"),
        ("markup_in_cdata.xml", "sum(//row/@id)", 15),
        ("row_in_row.xml", "count(//row[row])", 2),
        ("internal_entities.xml", "count(//n[.='Müller'])", 2),
    ],
)
def test_awkward_cases_at_every_cut(name, expression, expected):
    job = prepared(QueryJob("xpath", expression), CASES / name)
    assert {run_cut(job, CASES / name, cuts).answer for cuts in every_cut(CASES / name)} == {expected}


def test_aggregates_and_several_files(write):
    paths = [write("a.xml", "<r><v>3</v><v>-1e1</v></r>"), write("b.xml", "<r><v>7.5</v></r>")]
    assert [bsp.xpath("//v", paths, aggregate=kind) for kind in ("count", "sum", "min", "max")] == [3, 0.5, -10, 7.5]
    assert [bsp.xpath(query, paths[::-1]) for query in ("sum(/r[1]/v[1])", "string(//v)", "count(/r/..)")] == [
        10.5,
        "7.5",
        2,
    ]
    assert math.isnan(bsp.xpath("//w", paths, aggregate="max"))


def test_a_million_levels(write):
    path = write("deep.xml", "<a>x" * 1_000_000 + "y" + "</a>" * 1_000_000)
    assert bsp.xpath("count(//a//a[a])", path, chunks=6, algorithm="mating") == 999_998
    assert bsp.xpath("count(//a[contains(.,'xxy')][string-length() < 10])", path, chunks=3) == 7


def test_namespaces(write):
    path = write(
        "a.xml",
        '<r xmlns="urn:m" xmlns:x="urn:m" xmlns:y="urn:y"><p x:i="1" i="2"/><x:p/><y:p/><q xmlns:z="z"><p/></q></r>',
    )
    bound = {"m": "urn:m", "y": "urn:other"}
    counts = {"//p": 2, "//x:p": 1, "//m:p": 3, "//m:*": 5, "//@m:i": 1, "//y:p": 0, "//@*": 2}
    assert {query: bsp.xpath(query, path, aggregate="count", namespaces=bound, chunks=7) for query in counts} == counts
    with pytest.raises(bsp.InputError, match="would lack 'xmlns:z"):
        bsp.xpath("//q/p", path)
    path = write("b.xml", '<r xmlns="urn:m"><p/><div xmlns="urn:html"><b/></div></r>')
    assert bsp.xpath("count(//m:p)", path, namespaces=bound, chunks=5) == 1
    with pytest.raises(bsp.InputError, match=r"byte 21 .*binds a namespace anew"):
        bsp.xpath("count(//m:b)", path, namespaces=bound, chunks=5)


def test_entities_from_a_dtd_beside_the_document(write):
    path = write(
        "a.xml",
        '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r SYSTEM "r.dtd"><r>&uuml;é</r>'.encode("latin-1"),
    )
    with pytest.raises(bsp.InputError, match="'&uuml;' is not defined"):
        bsp.xpath("string(/r)", path)
    write("r.dtd", '<!ENTITY uuml "&#252;">')
    assert bsp.xpath("string(/r)", path) == "üé"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"&nope;", "'&nope;' is not defined"),
        (b"a & b", "write '&' as"),
        (b"&#0;", "not a character"),
        (b"\xe9t\xe9", "not valid UTF-8"),
    ],
)
def test_bad_text_counts_only_where_the_query_reads_it(write, text, cause):
    path = write("a.xml", b"<r><book><t>" + text + b"</t></book><article><t>x</t></article></r>")
    messages = set()
    for cuts in [(), [4], [10], range(1, 40, 3)]:
        assert ask("count(/r/article[t='x'])", path, cuts) == 1
        with pytest.raises(bsp.InputError, match=cause) as raised:
            ask("count(/r/*[t='x'])", path, cuts)
        messages.add(str(raised.value))
    assert len(messages) == 1


def test_expansion_is_limited(write):
    entities = (
        '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12)) + '<!ENTITY s "&s;">'
    )
    for body, cause in [
        ("&e12;", "expands past the limit"),
        ("&e5;" * 10_000, "100 times its size"),
        ("&s;", "refers to itself"),
    ]:
        with pytest.raises(bsp.InputError, match=cause):
            bsp.xpath("count(/r[.='x'])", write("a.xml", f"<!DOCTYPE r [{entities}]><r>{body}</r>"))
    assert (
        bsp.xpath("string-length(/r)", write("a.xml", f"<!DOCTYPE r [{entities}]><r>{'&e0;' * 300_000}</r>")) == 600_000
    )


@pytest.mark.parametrize(
    ("expression", "construct"),
    [
        ("//a/following-sibling::b", "the following-sibling axis"),
        ("//a[b=c]", "a join"),
        ("//a[@x+1=2]", "arithmetic"),
        ("//a[$v]", "a variable"),
        ("//a[substring(.,1)='x']", "substring()"),
        ("//comment()", "comment()"),
        ("(//a)[1]", "a position after parentheses"),
        ("//a[/r/b]", "an absolute path"),
        ("descendant::a[2]", "a position on the descendant axis"),
        ("//a[2000000]", "above 1,000,000"),
        ("/a" * 70, "more than 62 steps"),
        ("//a[b", "character 6: it ends too soon"),
        ("//a]", "character 4: unexpected ']'"),
    ],
)
def test_refusals_come_before_the_input_is_read(capfd, expression, construct):
    assert construct in the_error(in_process(capfd, "missing.xml", "--xpath", expression), 2)


def test_names_that_are_operators(write):
    assert (
        bsp.xpath("count(/div/or[and and (mod or order)])", write("a.xml", "<div><or><and/><order/></or></div>")) == 1
    )
