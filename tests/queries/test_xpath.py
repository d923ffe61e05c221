"""XPath equals lxml, wherever the cuts fall."""

import math
import random
import re
from dataclasses import replace

import pytest
from documents import NAMESPACES, AllOfXPath, Queries, document, lxml_column
from hypothesis import settings
from lxml import etree
from support import CASES, every_cut, in_process, plan_with, prepared, reduce_cut, run_cut, the_error

import bsp
import homs
from bsp.outputs.destination import Destination
from bsp.queries.engine import walk
from bsp.queries.job import QueryJob

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.filterwarnings("ignore:the answer is NaN", "ignore:this job has no contexts"),
    pytest.mark.filterwarnings("ignore:the comparison", "ignore:the column"),
]
CASES_EACH = 5 * settings().max_examples


def ask(expression, path, cuts=(), columns=None, **options):
    job = QueryJob("xpath", expression, columns or {}, destination=Destination(kind="arrow"), **options)
    return run_cut(job, path, cuts).answer


def parsed(path):
    """Drop the DTD once it is applied, or libxml2 counts its entities in the document's string."""
    tree = etree.parse(path, etree.XMLParser(attribute_defaults=True, resolve_entities="internal"))
    return etree.fromstring(etree.tostring(tree, doctype="")).getroottree()


@pytest.fixture
def cramped(monkeypatch):
    """Hand on and condense the tables all the time."""
    monkeypatch.setattr(walk, "CROWDED", 1)
    monkeypatch.setattr(walk, "MOST_FULL", 40)


@pytest.fixture(params=["by records", "on a spine", "all of XPath", "above a floor", "in two passes"])
def cases(request, write, monkeypatch):
    """Each way of running gets the queries that it is for. A floor is a guess, so any must give the same answer."""
    seed = random.Random(request.node.name)
    is_large = request.param in ("on a spine", "in two passes")
    learned = plan_with(monkeypatch, has_large_record=is_large)

    def each():
        for _ in range(CASES_EACH // (1 + ("windows" in request.fixturenames))):
            learned.update({"floor": seed.randint(1, 3)} if request.param == "above a floor" else {})
            path = write("a.xml", document(seed, seed.randint(2, 30)))
            cuts = seed.choices(range(path.stat().st_size), k=seed.choice([0, 1, 3, 12]))
            queries = Queries if request.param in ("by records", "on a spine") else AllOfXPath
            yield queries(seed), path, parsed(path), cuts

    return each()


def test_values(windows, cramped, cases):
    telling = 0
    for queries, path, tree, cuts in cases:
        [expected] = lxml_column(tree, "/", expression := queries.value(), keeps_nan=True)
        found = ask(expression, path, cuts, namespaces=NAMESPACES)
        assert found == pytest.approx(expected, nan_ok=True), (expression, path.read_text(), cuts)
        telling += bool(expected) and expected == expected
    assert telling > CASES_EACH / 10


@pytest.mark.more
def test_rows(cramped, cases):
    cells = 0
    for queries, path, tree, cuts in cases:
        expression, columns = queries.absolute(1), {name: queries.column() for name in "uvw"}
        found = ask(f"{expression} | /none", path, cuts, columns, namespaces=NAMESPACES).to_pydict()
        for name, column in columns.items():
            cells += len(found[name])
            expected = lxml_column(tree, expression, column)
            assert found[name] == pytest.approx(expected), (expression, column, path.read_text(), cuts)
    assert cells > 2 * CASES_EACH


def test_selected_nodes(windows, cases):
    def canonical(node):
        return etree.tostring(etree.fromstring(etree.tostring(node, with_tail=False)), method="c14n")

    compared = 0
    for queries, path, tree, cuts in cases:
        expression = f"{queries.absolute(0)} | /none"
        found = ask(expression, path, cuts, namespaces=NAMESPACES)["value"].to_pylist()
        nodes = tree.xpath(expression, namespaces=NAMESPACES)
        nodes[:0] = [tree.getroot()] * (int(tree.xpath(f"count({expression})", namespaces=NAMESPACES)) - len(nodes))
        assert len(found) == len(nodes), expression  # lxml leaves out the document, which we write as its root
        compared += len(nodes)
        for text, node in zip(found, nodes, strict=True):
            node = node if isinstance(node, str) or isinstance(node.tag, str) else node.text or ""
            is_same = text == node if isinstance(node, str) else canonical(etree.fromstring(text)) == canonical(node)
            assert is_same, (expression, text, path.read_text(), cuts)
    assert compared > CASES_EACH / 3


@pytest.mark.parametrize(
    ("expression", "column", "expected"),
    [
        ("//k/../..", "name()", ["", "r"]),
        ("//k/../..", ".", ["xy", "xy"]),
        ("/r/..", "string-length() = 2", [True]),
        ("//k", "../..", ["xy", "xy"]),
        ("//k", "../../..", [None, "xy"]),
    ],
)
def test_the_document_is_a_node(write, direction, expression, column, expected):
    path = write("a.xml", "<r><k/>x<i>y<k/></i></r>\n<!--z-->")
    for cuts in every_cut(path):
        assert ask(expression, path, cuts, {"v": column})["v"].to_pylist() == expected


@pytest.mark.parametrize("expression", ["count(//a//b)", "sum(//a[b and not(@j)]//@i[.>0])", "count(//*[.//b/a]/a/b)"])
def test_contexts_on_deep_trees(write, direction, expression):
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


def test_the_overlapping_strings_of_nested_nodes(write):
    rng = random.Random(23)

    def element(depth):
        parts = [
            element(depth - 1) if depth and rng.random() < 0.5 else rng.choice(["x", "y", "é", "xy", "𝄞", ""])
            for _ in range(rng.randrange(2, 6))
        ]
        return f"<a>{''.join(parts)}</a>"

    text = f"<r>{''.join(element(5) for _ in range(20))}</r>"
    path, tree = write("nested.xml", text), etree.fromstring(text)
    tests = ["string-length() mod 3 = 1", "contains(., 'xyé')", "contains(., a[2])", "contains(., '')"]
    tests += [f"string-length(substring-{side}(., 'éx')) mod 2 = 1" for side in ("before", "after")]
    for query in (f"count(//a[{test}])" for test in tests):
        assert [bsp.xpath(query, path, chunks=chunks) for chunks in (1, 7)] == [tree.xpath(query)] * 2 != [0, 0]


def test_namespaces(write):
    path = write(
        "a.xml",
        '<r xmlns="urn:m" xmlns:x="urn:m" xmlns:y="urn:y"><p x:i="1" i="2"/><x:p/><y:p/><q xmlns:z="z"><p/></q></r>',
    )
    bound = {"m": "urn:m", "y": "urn:other"}
    counts = {"//p": 2, "//x:p": 1, "//m:p": 3, "//m:*": 5, "//@m:i": 1, "//y:p": 0, "//@*": 2}
    assert {query: bsp.xpath(query, path, aggregate="count", namespaces=bound, chunks=7) for query in counts} == counts
    path = write(
        "b.xml", '<r xmlns="urn:m"><p/><d xmlns="urn:h" xmlns:z="a&amp;b"><p/><e xmlns=""><p/></e></d></r><p/>'
    )
    for cuts in every_cut(path):
        assert ask("count(//m:p)", path, cuts, namespaces=bound) == 1
        assert ask("//p", path, cuts)["value"].to_pylist() == [
            '<p xmlns="urn:m"/>',
            '<p xmlns="urn:h" xmlns:z="a&#38;b"/>',
            '<p xmlns:z="a&#38;b"/>',
            "<p/>",
        ]


def test_wrong_namespaces_are_repaired_side_by_side(write):
    path = write("a.xml", '<r><list xmlns="urn:p">' + "<a/>" * 1000 + "</list></r>")
    outcome = run_cut(QueryJob("xpath", "count(//p:a)", namespaces=NAMESPACES), path, range(100, 4000, 100))
    assert (outcome.answer, outcome.refolds) == (1000, [39])


def test_a_dtds_rules_reach_folds(write):
    path = write("a.xml", '<!DOCTYPE r [<!ATTLIST a v NMTOKEN "4" w NMTOKEN "x">]><r><a/><a v=" 1 " w=" y "/><b/></r>')
    for exact in (False, True):
        label = replace(homs.total, label=lambda node: node.number("v") + 10 * len(node.attribute("w")), exact=exact)
        assert bsp.reduce(label, path, chunks=5) == 25
    assert bsp.reduce("sum", path, value="@v", chunks=5) == 5
    with pytest.raises(bsp.InputError, match=r"byte 58 .*the default"):
        bsp.reduce("sum", path, value="@w")


@pytest.mark.more
@pytest.mark.parametrize("declaration", ['x SYSTEM "x.xml"', 'x "<b/>"', 'y "&#60;b/>"><!ENTITY x "a&y;"'])
def test_an_entity_that_would_change_the_tree_is_refused_where_it_is_used(write, windows, declaration):
    head = f"<!DOCTYPE r [<!ENTITY {declaration}>]><r><!--&x;--><![CDATA[&x;]]>"
    assert bsp.reduce("size", write("a.xml", f"{head}</r>")) == 1
    path = write("a.xml", f"{head}<a>some text &x;</a></r>")
    for cuts in every_cut(path):
        with pytest.raises(bsp.InputError, match=f"byte {len(head) + 13} .*would change the tree"):
            reduce_cut("size", path, cuts)


@pytest.mark.parametrize("test", ["@day >= '2015-02-01'", "'x' < day", "count(a) = 'many'"])
def test_a_comparison_that_cannot_hold_says_so(write, test):
    with pytest.warns(UserWarning, match="can never hold"):
        assert bsp.xpath(f"count(/r[{test}])", write("a.xml", '<r day="2016-01-01"/>')) == 0


def test_rounded_integers_bring_a_warning(write):
    path = write("a.xml", f"<r><v>{2**53 + 1}</v><v>0.5</v></r>")
    for options in [{"aggregate": "sum"}, {"aggregate": "max"}, {"columns": {"v": "number()"}}]:
        with pytest.warns(UserWarning, match="was rounded"):
            bsp.xpath("//v", path, **options)
    assert bsp.xpath("//v", path, aggregate="min") == 0.5


def test_entities_from_a_dtd_beside_the_document(write):
    path = write(
        "a.xml",
        '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r SYSTEM "r.dtd"><r>&ue;é</r>'.encode("latin-1"),
    )
    with pytest.raises(bsp.InputError, match="'&ue;' is not defined"):
        bsp.xpath("string(/r)", path)
    write("r.dtd", '<!ENTITY ue "&#252;">')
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
        ("//a/following::b", "the following axis"),
        ("//a[preceding::b]", "the preceding axis"),
        ("//a/namespace::*", "the namespace axis"),
        ("//a[$v]", "a variable"),
        ("id('x')", "id()"),
        ("//a[/r/b]", "an absolute path"),
        ("count('a')", "a string stands where nodes are needed"),
        ("//a[substring(.)]", "cannot take 1 argument"),
        ("//a[replace(., 'x*', '')]", "matches the empty string"),
        ("//a[replace(., 'x', '$')]", "write a group as $1"),
        ("//a[matches(., '(')]", "RE2 cannot read"),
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


def test_rows_that_share_a_parent_each_see_all_its_children(write):
    path = write("a.xml", "<d>" + "<r><a/><a/><b>1</b><b>2</b></r>" * 3 + "</d>")
    columns = {"n": "count(ancestor::r/b)", "all": "string-join(ancestor::r/b, '')"}
    assert ask("//a", path, columns=columns).to_pylist() == [{"n": 2, "all": "12"}] * 6


FEED = (
    '<feed xmlns:a="urn:one" xmlns:b="urn:two"><a:item a:id="1">p</a:item><b:item b:id="2" aid="3">q<item id="4">r'
    '</item></b:item><item xmlns="urn:one" xml:id="x5">s</item><a:items>t</a:items>'
    '<item:a xmlns:item="urn:3">u</item:a></feed>'
)


@pytest.mark.parametrize("namespaces", [{}, {"n": "urn:one"}], ids=["as written", "by URI"])
@pytest.mark.parametrize(
    "expression", ["//*:item", "/*:feed/*:item[2]", "//@*:id", "//*:item[@*:id > 1]", "//*:a", "//*:item/*:item/@*:id"]
)
def test_a_name_with_any_prefix(write, direction, expression, namespaces):
    path = write("a.xml", FEED)
    expression += " | //n:items" * bool(namespaces)
    nodes = parsed(path).xpath(re.sub(r"\*:(\w+)", r"*[local-name() = '\1']", expression), namespaces=namespaces)
    expected = [node if isinstance(node, str) else node.xpath("string()") for node in nodes]
    assert expected
    for cuts in ((), range(1, len(FEED), 7)):
        assert ask(expression, path, cuts, {"v": "."}, namespaces=namespaces)["v"].to_pylist() == expected
        assert ask(f"count({expression})", path, cuts, namespaces=namespaces) == len(expected)
