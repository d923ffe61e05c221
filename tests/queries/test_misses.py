"""A query that matches nothing says which step failed, and never blames a path that exists."""

import random
import warnings

import pytest
from lxml import etree
from support import ROOT, in_process, piped

import bsp
from bsp.cli import launch
from bsp.queries import nothing

BOOKS, SHOP = ROOT / "docs/examples/books.xml", ROOT / "docs/examples/shop.json"
NEAREST = "; the nearest that exist: "


def warned(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return [str(each.message) for each in caught]


def asked(query, path=None, **options):
    function, usual = (bsp.jsonpath, SHOP) if query.startswith("$") else (bsp.xpath, BOOKS)
    return warned(function, query, path or usual, **options)


@pytest.mark.parametrize(
    ("query", "options", "cause", "nearest"),
    [
        ("//book/id", {}, "`id` matches nothing in /books/book", "/books/book/@id"),
        ("//book", {"where": "id = 'b1'"}, "`id` of a condition matches nothing in /books/book", "/books/book/@id"),
        ("count(//Book)", {}, "`Book` matches nothing anywhere", "/books/book"),
        ("/book", {"aggregate": "max"}, "`book` matches nothing at the top", "/books/book"),
        ("string(/books//@title)", {}, "`@title` matches nothing below /books", "/books/book/title"),
        ("//book[contains(titel, 'On')]", {}, "`titel` of a condition", "/books/book/title"),
        ("//book[count(autor) > 0 and year]", {"all_columns": True}, "`autor` of a condition", "/books/book/author"),
        ("/books/shelf", {"sql": "select * from rows"}, "`shelf` matches nothing in /books", "/books/book"),
        ("$.items.price", {"aggregate": "sum"}, "`price` matches nothing in $.items", "$.items[*].price"),
        ("$.Items[*]", {}, "`Items` matches nothing in $", "$.items"),
        ("$[0]", {}, "`[index]` matches nothing in $", "$.items"),
        ("$.items[*]", {"where": "@.prise < 20"}, "`prise` of a condition", "$.items[*].price"),
        ("$.items[?length(@.tag) > 1]", {}, "`tag` of a condition", "$.items[*].tags"),
    ],
)
def test_the_step_and_the_nearest_paths(query, options, cause, nearest):
    [warning] = asked(query, **options)
    assert warning.startswith(f"the step {cause}") and warning.endswith(NEAREST + nearest) and "head" not in warning


@pytest.mark.parametrize(
    "query",
    [
        "//book[year > 3000]",
        "//book[9]",
        "//book[not(isbn) and year > 3000]",
        "//book[count(isbn) = 0 and string(isbn) = '' and year > 3000]",
        "//book[isbn or year > 3000]",
        "//isbn | //book[year > 3000]",
        "//book/comment()",
        "count(//book) - 3",
        "$.items[?@.price > 1000]",
        "$.items[?@.colour != 'red' && @.colour == @.shade && @.id > 9]",
    ],
)
def test_a_false_condition_is_not_blamed_on_a_path(query):
    assert asked(query) == []


def test_prefixes(write):
    path = write("a.xml", '<r xmlns:d="u"><d:title>x</d:title></r>')
    assert asked("//title", path) == [f"the step `title` matches nothing anywhere{NEAREST}/r/d:title"]
    assert asked("//e:title[. = 'y']", path, namespaces={"e": "u"}) == asked("//d:*[. = 'y']", path) == []


def test_only_the_empty_table_is_named(tmp_path):
    for output in None, tmp_path / "{}.csv":
        [warning] = warned(bsp.tables, {"a": "//book", "b": "//autor"}, BOOKS, output=output)
        assert warning.startswith("in the table 'b', the step `autor`")


def test_the_command_with_no_query(capfd):
    done = in_process(capfd, BOOKS, "--where", "id = 'b1'", "--quiet", "--workers", 2, module=launch)
    assert (done.returncode, done.stderr.partition(NEAREST)[2]) == (0, "/books/book/@id\n")


def test_it_says_when_it_saw_only_the_head(write, monkeypatch):
    path = write("a.jsonl", '{"n": 1}\n' * 100_000 + '{"N": 2}\n')
    partial = [
        f"the step `N` of a condition matches nothing in $, as far as the head of the input shows{NEAREST}$.n",
    ]
    assert asked("$", path, where="@.N > 5") == []
    with piped(path) as pipe:
        assert asked("$", pipe, where="@.N > 5") == partial
    monkeypatch.setattr(nothing, "HEAD_BYTES", 1000)
    assert asked("$", path, where="@.N > 5") == partial


def test_a_short_pipe_is_seen_whole(write):
    with piped(write("a.xml", BOOKS.read_text())) as pipe:
        assert asked("//book/id", pipe) == asked("//book/id")


def test_nothing_is_read_again_after_a_match(monkeypatch):
    monkeypatch.delattr(nothing.Inquest, "_warn")
    assert asked("//book") == asked("count(//book)") == asked("//isbn", limit=0) == []


def test_downward_paths_are_blamed_just_when_lxml_finds_nothing(write):
    text = '<a n="1"><b><c n="2"/><a><b m="3"/></a></b><c><c>x</c></c></a>'
    path, tree, choose, blamed = write("a.xml", text), etree.fromstring(text), random.Random(1).choice, 0
    for _ in range(60):
        query = "".join(choose(["/", "//"]) + choose("abc*") for _ in range(choose([1, 2, 3])))
        query += choose(["", "/@n", "/@m", "[b]", "[@m]"])
        blamed += (is_blamed := bool(asked(f"count({query})", path)))
        assert is_blamed == (not tree.xpath(query)), query
    assert 10 < blamed < 50
