"""Queries whose siblings, ancestors or positions reach across all the records."""

import json

import pytest
from lxml import etree
from support import every_cut, in_process, run_cut
from test_xpath import ask

import bsp
from bsp.queries.engine import expressions, head, walk
from bsp.queries.job import QueryJob

pytestmark = [pytest.mark.more, pytest.mark.kernels]
RECORDS = 200_000


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    path = tmp_path_factory.mktemp("dump") / "a.xml"
    path.write_text(
        "<d>" + "".join(f'<r n="{n}"><k>a</k><v>{n % 7}</v><k>b</k><v>1</v></r>' for n in range(RECORDS)) + "</d>"
    )
    return path


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(head, "HEAD", 1 << 20)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("count(//r[following-sibling::r/v = 6])", RECORDS - 4),
        ("count(/d/r[v[1] > preceding-sibling::r[1]/v[1]])", RECORDS - 1 - (RECORDS - 1) // 7),
        ("count(//r/following-sibling::r)", RECORDS - 1),
        ("count(//r[count(preceding-sibling::r) = @n])", RECORDS),
        ("count(/d/r[@n > sum(../r/@n) div count(../r)])", RECORDS // 2),
        ("number(/d/r[last()-1]/@n) + (//r)[3]/@n", RECORDS),
        ("count(//v/ancestor::*)", RECORDS + 1),
    ],
)
def test_records_as_siblings(dump, small_limits, expression, expected):
    assert bsp.xpath(expression, dump, chunks=5, workers=1) == expected


def test_siblings_within_records_are_read_side_by_side(dump, small_limits, monkeypatch):
    monkeypatch.setattr(walk, "LARGEST_TABLE", 100 * RECORDS)  # under half of what the whole file would take
    assert bsp.xpath("sum(//k[.='b']/following-sibling::*[1])", dump, chunks=5) == RECORDS


def test_only_the_selected_records_are_held(dump, small_limits, monkeypatch, write):
    monkeypatch.setattr(walk, "LARGEST_TABLE", 60 * RECORDS)
    [row] = bsp.xpath("(//r)[last()-1]", dump, chunks=3)["value"].to_pylist()
    assert row.startswith(f'<r n="{RECORDS - 2}">')
    path = write("a.json", json.dumps([{"n": n, "text": "x" * 80} for n in range(RECORDS)]))
    assert bsp.jsonpath("$[-3:-1]", path, columns=["n", "text"], chunks=3)["n"].to_pylist() == [
        RECORDS - 3,
        RECORDS - 2,
    ]


def test_a_late_sibling_adds_an_early_row(write, small_limits, capfd):
    path = write("a.xml", "<d><b>first</b>" + f"<r><b>{'x' * 200}</b><a/></r>" * 100_000 + "<a/></d>")
    for options in ((), ("--limit", 2)):
        lines = in_process(capfd, path, "--xpath", "//a/preceding-sibling::b/text()", *options).stdout.split()
        assert (lines[0], len(lines)) == ("first", 2 if options else 100_001)


def test_a_join_has_a_limit(dump, write, monkeypatch):
    query = "count(//r[v = preceding-sibling::r/@n])"
    with pytest.raises(bsp.Error, match="limit of 500,000,000 pairs"):
        bsp.xpath(query, dump)
    monkeypatch.setattr(expressions, "MOST_PAIRS", 50)
    path = write("a.xml", "<d>" + "".join(f'<r n="{n}"><v>{n * n % 97}</v></r>' for n in range(90)) + "</d>")
    for each in (query, "count(//r/following-sibling::r[position() mod 40 = 0])", "count(/d[r/v = r/@n])"):
        assert bsp.xpath(each, path) == etree.parse(path).xpath(each)
    monkeypatch.setattr(expressions, "JOIN_LIMIT", 1000)
    with pytest.raises(bsp.Error, match="pairs"):
        bsp.xpath("//r", path, columns=["sum(preceding-sibling::r/v)"])


def test_ancestors_on_a_deep_chain(write):
    path = write("a.xml", "<a>" * RECORDS + "</a>" * RECORDS)
    queries = "count(//a/ancestor::a)", "count(//a[count(ancestor::a) > 9])", "count(//a/ancestor::*[last()])"
    assert [bsp.xpath(query, path, chunks=3) for query in queries] == [RECORDS - 1, RECORDS - 10, 1]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("upper-case(.)", ["STRASSE 12", "ΟΔΟΣ", ""]),
        ("lower-case(.)", ["straße 12", "οδος", ""]),
        ("ends-with(., '12')", [True, False, False]),
        ("replace(., '([a-z])([a-z])', '$2\\$$1')", ["Sr$taße 12", "ΟΔΟΣ", ""]),
        ("replace(., 's', '-', 'i')", ["-traße 12", "ΟΔΟΣ", ""]),
        ("compare(@day, '2015-02-01') >= 0", [False, True, True]),
        (
            "concat(1 div 3, ' ', 1000000 * 1000000 * 1000000 * 1000, ' ', -0, ' ', 1 div -0)",
            ["0.3333333333333333 1000000000000000000000 0 -Infinity"] * 3,
        ),
        ("round(0.49999999999999994)", [0] * 3),
    ],
)
def test_functions_that_lxml_lacks_or_spells_otherwise(write, column, expected):
    path = write(
        "a.xml", '<d><r day="2015-01-31">Straße 12</r><r day="2015-02-01">ΟΔΟΣ</r><r day="2016-01-01T10:00"/></d>'
    )
    assert ask("//r", path, [30], {"v": column})["v"].to_pylist() == expected


def test_comments_in_every_prolog(write):
    one = '<?xml version="1.0"?><!--a--><!DOCTYPE r [<!--no-->]><?p b?><r><!--c--></r><!--d-->'
    path = write("a.xml", one + one)
    job = QueryJob("xpath", "string-join(//comment() | //processing-instruction(), '')")
    assert {run_cut(job, path, cuts).answer for cuts in every_cut(path)} == {"abcd" * 2}
