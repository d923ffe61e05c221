"""JSON gives what the standard library and another JSONPath library give."""

import json
import random
import re
from collections import Counter

import jsonpath_rfc9535
import pyarrow.parquet as pq
import pytest
from forests import reference, spelling_hash
from hypothesis import given, settings
from hypothesis import strategies as st
from json_documents import as_json, as_tree, in_document_order, lines_to, random_column, random_query, random_value
from support import CASES, every_cut, in_process, prepared, reduce_cut, run_cut, the_error

import bsp
import mapreduce_facade
from bsp.formats import reader
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.trees.jobs import HomJob

pytestmark = pytest.mark.kernels


def selected(query, path, cuts=(), algorithm="hybrid"):
    output = path.with_name("selected.jsonl")
    run_cut(QueryJob("jsonpath", query, destination=Destination.of(output)), path, cuts, algorithm)
    return [json.loads(line) for line in output.read_bytes().split(b"\n")[:-1]]


def same(one, other):
    """Tell true from 1."""
    return json.dumps(one) == json.dumps(other)


@settings(max_examples=settings().max_examples // 2)
@given(random=st.randoms(use_true_random=True))
def test_every_cut(write, windows, random):
    values = [random_value(random, 6, numbers=range(-9, 9)) for _ in range(random.randint(1, 2))]
    path = write("a.json", as_json(values, random))
    job = prepared(HomJob(spelling_hash), path)
    expected = reference(spelling_hash, list(map(as_tree, values)))
    for cuts in every_cut(path):
        assert run_cut(job, path, cuts).answer == expected, cuts


@pytest.mark.filterwarnings("ignore:.*can never hold")
@given(random=st.randoms(use_true_random=True))
def test_random_queries(write, windows, direction, random):
    values = [random_value(random, 40) for _ in range(random.randint(1, 3))]
    path = write("a.jsonl", as_json(values, random))
    for _ in range(4):
        query, cuts = random_query(random), random.choices(range(path.stat().st_size), k=random.randint(0, 6))
        expected = [node for value in values for node in in_document_order(jsonpath_rfc9535.find(query, value), value)]
        count = run_cut(QueryJob("jsonpath", query, aggregate="count"), path, cuts, "hybrid").answer
        assert count == len(expected), query
        assert run_cut(QueryJob("jsonpath", query, aggregate="count"), path, cuts).answer == count, query
        assert same(selected(query, path, cuts), expected), query


@pytest.mark.filterwarnings("ignore:.*can never hold", "ignore:the column")
def test_random_columns(write, direction):
    source, cells = random.Random(5), 0
    for _ in range(4 * settings().max_examples):
        values = [random_value(source, 30, [0, 1, -3, 1.5]) for _ in range(source.randint(1, 3))]
        path, query = write("a.jsonl", as_json(values, source)), random_query(source)
        columns, output = {name: random_column(source) for name in "uvw"}, path.with_name("rows.jsonl")
        job = QueryJob(
            "jsonpath", query, {name: text for name, (text, _) in columns.items()}, destination=Destination.of(output)
        )
        run_cut(job, path, source.choices(range(path.stat().st_size), k=source.randint(0, 6)), "hybrid")
        lines = [line for value in values for line in lines_to(jsonpath_rfc9535.find(query, value), value)]
        expected = [{name: cell(line) for name, (_, cell) in columns.items()} for line in lines]
        assert list(map(json.loads, output.read_bytes().splitlines())) == expected, (job, path.read_text())
        cells += 3 * len(lines)
    assert cells > 10 * settings().max_examples


@given(st.lists(st.integers(-(2**100), 2**100) | st.integers(2**53 - 2, 2**53 + 2), min_size=1), st.integers(1, 9))
def test_totals_of_integers_are_exact(write, numbers, chunks):
    path = write("a.json", json.dumps([*numbers, -numbers[0]]))
    for total in (sum, min, max):
        assert bsp.jsonpath("$[*]", path, aggregate=total.__name__, chunks=chunks) == total([*numbers, -numbers[0]])


def test_columns_of_totals_are_exact(write, direction, capfd):
    path = write("a.jsonl", f"[{2**53}, 1]\n[2]\n")
    assert bsp.jsonpath("$", path, columns={"s": "sum(*)"})["s"].to_pylist() == [2**53 + 1, 2]
    path = write("a.jsonl", f"[{2**70}, 1]\n[0.5]\n")
    assert in_process(capfd, path, "--jsonpath", "$", "--column", "s=sum(*)").stdout == f"s\n{2**70 + 1}\n0.5\n"
    for numbers in ([2**53 + 1, 0.5], [10**40 + 1, -(10**40)]):
        with pytest.warns(UserWarning, match="was rounded"):
            bsp.jsonpath("$[*]", write("a.json", json.dumps(numbers)), aggregate="sum")


def test_half_a_surrogate_pair_is_replaced(write):
    path = write("a.json", '{"k\\udc00": "\\ud83c \\ud83c\\udf41", "b": "x"}')
    with pytest.warns(UserWarning, match="U\\+FFFD"):
        table = bsp.jsonpath("$.*", path, columns={"key": "name(@)", "text": "@"}, chunks=3)
    assert table.to_pydict() == {"key": ["k\ufffd", "b"], "text": ["\ufffd 🍁", "x"]}
    with pytest.warns(UserWarning, match="U\\+FFFD"):
        assert bsp.per_node("size", path)["name"].to_pylist() == [None, "k\ufffd", "b"]


def test_awkward_strings_at_every_cut(write):
    path = write("a.json", (CASES / "awkward_strings.json").read_bytes())
    for cuts in every_cut(path):
        assert selected("$", path, cuts) == [json.loads(path.read_bytes())]


def test_real_files_need_no_second_fold(corpus):
    for path in (corpus / "json").iterdir():
        cuts = random.Random(1).sample(range(path.stat().st_size), 100)
        assert run_cut(HomJob("size"), path, cuts).refolds == [], path


@pytest.mark.more
@pytest.mark.parametrize("filler", ["x", "\\\\", '\\"', "é€", "\\ud83d\\ude00a", "[1,{"])
def test_a_long_string_is_read_in_pieces(write, direction, filler):
    text = f'[1, {{"a": "{filler * (3_000_000 // len(filler))}", "b": 2}}, "z"]'
    path, value = write("a.json", text), json.loads(text)
    for cuts in [(), (3, 5, 1_500_000)]:
        assert reduce_cut("size", path, cuts) == 6
        assert selected("$[?@.a > '!' && @.a != 'z']", path, cuts) == [value[1]]
    assert bsp.jsonpath("$[1].a", path)["value"].to_pylist() == [value[1]["a"]]


def test_a_key_in_an_array_is_refused_wherever_a_window_ends(write, windows):
    for gap in range(20):
        path = write("a.json", '{"b":[null,' + " " * gap + '"k":1}}')
        with pytest.raises(bsp.InputError, match=f"byte {11 + gap} .*an array is open here"):
            reduce_cut("size", path, [6])


def test_a_long_key_is_refused(write):
    with pytest.raises(bsp.InputError, match="key is longer than the limit"):
        bsp.reduce("size", write("a.json", '{"' + "k" * 2**21 + '": 1}'))


def test_a_deep_value_is_shared_out(write):
    path = write("a.json", '{"a":[' * 100_000 + "7" + "]}" * 100_000)
    outcome = run_cut(HomJob("height,sum"), path, range(1, 800_000, 100_000))
    assert (outcome.answer, outcome.refolds) == ({"height": 200_001, "sum": 7}, [])
    assert bsp.jsonpath("$..a[?@ == 7]", path, aggregate="sum", chunks=8, algorithm="mating") == 7


def test_large_integers_compare_exactly(write):
    ids = [2**63 - 2, 2**63 - 1, 2**63, -(2**60), -(2**60) - 1, 10**18 - 1, 10**18]
    path = write("a.json", json.dumps(ids))
    for one in ids:
        assert selected(f"$[?@ == {one}]", path) == [one]
        assert selected(f"$[?@ < {one}]", path) == [other for other in ids if other < one]


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        ('"a\\n\\u00e9" null ""', "large_string", ["a\né", None, ""]),
        ("true null false", "bool", [True, None, False]),
        ("9223372036854775807 -9223372036854775808 0", "int64", [2**63 - 1, -(2**63), 0]),
        ("1 0.1 2.2250738585072011e-308", "double", [1, 0.1, 2.225073858507201e-308]),
        ("null null", "large_string", [None, None]),
        ('[1,{"a":2}] null', "large_string", ['[1,{"a":2}]', None]),
    ],
)
def test_types_carry_into_tables(write, direction, cells, type, values):
    table = bsp.jsonpath("$[*]", write("a.json", f"[{cells.replace(' ', ',')}]"), chunks=4)
    assert (str(table["value"].type), table["value"].to_pylist()) == (type, values)


@pytest.mark.parametrize("cells", ['1 "1" true', "9223372036854775808", "9007199254740993 0.5", "1e999"])
def test_a_column_that_fits_no_type_keeps_its_text(write, tmp_path, cells):
    with pytest.warns(UserWarning, match="JSON text"):
        bsp.jsonpath("$", write("a.jsonl", cells.replace(" ", "\n")), output=tmp_path / "a.parquet", chunks=3)
    assert pq.read_table(tmp_path / "a.parquet")["value"].to_pylist() == cells.split()


SHOP = """{"shop": "=x", "items": {
  "p": {"id": 12345678901234567890, "tags": ["a\\"", 2, null], "price": {"net": 1.50}},
  "q": {"id": null, "tags": [], "price": {"net": 2}}}}"""
COLUMNS = {
    "key": "name(@)",
    "id": "@.id",
    "net": "price.net",
    "tag": "$.tags[0]",
    "tags": "string-join(@.tags[*], ';')",
    "count": "count(@.tags[*])",
    "dear": "@.price.net > 1.5",
    "shop": "@^^.shop",
    "above": "@^^^",
}


def test_columns(write, tmp_path, capfd, engine):
    path, words = write("a.json", SHOP), [word for item in COLUMNS.items() for word in ("--column", "=".join(item))]
    assert in_process(capfd, path, "--jsonpath", "$.items.*", *words, "--chunks", 9).stdout.splitlines() == [
        ",".join(COLUMNS),
        'p,12345678901234567890,1.50,"a""","a"";2;null",3,false,\'=x,',
        'q,,2,,"",0,true,\'=x,',
    ]
    with pytest.warns(UserWarning, match="'above' is null"):
        output = tmp_path / "a.jsonl"
        mapreduce_facade.jsonpath("$.items.*", path, columns=COLUMNS, output=output, chunks=3, engine=engine)
    rows = [list(json.loads(line).values()) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert same(
        rows,
        [
            ["p", 12345678901234567890, 1.5, 'a"', 'a";2;null', 3, False, "=x", None],
            ["q", None, 2, None, "", 0, True, "=x", None],
        ],
    )
    table = mapreduce_facade.jsonpath("$.items.*", path, columns={"net": "@.price.net"}, chunks=3, engine=engine)
    assert table.to_pydict() == {"net": [1.5, 2.0]}


def test_a_sum_over_what_is_no_number_says_so(write):
    path = write("a.json", '[1, "2", 3]')
    with pytest.warns(UserWarning, match="not a number"):
        assert str(bsp.jsonpath("$[*]", path, aggregate="sum")) == "nan"
    assert bsp.jsonpath("$[?@ >= 0]", path, aggregate="sum") == 4


def test_rows_for_each_node(write):
    table = bsp.per_node("sum", write("a.json", '{"\\u00e9\\"": [1, 2], "": 4, "\'a\'": "5"}'), chunks=5)
    assert table.select(["name", "sum"]).to_pydict() == {
        "name": [None, 'é"', None, None, "", "'a'"],
        "sum": [7, 3, 1, 2, 4, 0],
    }


@pytest.mark.more
@pytest.mark.parametrize(("bad", "cause"), [(b"\xff", "not valid UTF-8"), (b"\\x", "escapes"), (b"\\u12", "escapes")])
def test_bad_text_counts_only_where_it_is_read(write, direction, bad, cause):
    path = write("a.json", b'{"a": [{"k": "x"}], "b": [{"k": "' + bad + b'"}]}')
    for cuts in every_cut(path):
        assert selected("$.a[?@.k == 'x']", path, cuts) == [{"k": "x"}]
        for query in ("$.b", "$.b[?@.k == 'x'].c"):
            with pytest.raises(bsp.InputError, match=f"byte 33.*{cause}"):
                selected(query, path, cuts)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("$[?size(@) > 1]", "the function size()"),
        ("$[?length(@)]", "compare it with something"),
        ("$[?@.* == 1]", "use value()"),
        ("a.b", "starts with '$'"),
        ("$.a[", "ends too soon"),
    ],
)
def test_what_is_refused_is_named_before_the_input_is_read(capfd, query, cause):
    assert cause in the_error(in_process(capfd, "missing.json", "--jsonpath", query), 2)


ITEMS = QueryJob("jsonpath", "$[*][*]", aggregate="count")


def count_items(text):
    """Count `$[*][*]` in each value of a text. An object becomes a list, since a mutant may repeat a key."""
    decoder, count = json.JSONDecoder(object_pairs_hook=lambda pairs: [value for _, value in pairs]), 0
    text = re.sub(r'(?s)"(?:[^"\\]|\\.)*"', '""', text)  # a string is checked only where it is read
    while text := text.lstrip("\ufeff \t\r\n"):
        value, end = decoder.raw_decode(text)
        count += sum(len(item) for item in value if isinstance(item, list)) if isinstance(value, list) else 0
        text = text[end:]
    return count


@pytest.mark.more
def test_gaps_find_what_the_token_scanner_finds(write, monkeypatch):
    """A query follows gaps once a file is past a few tokens, and `size` never does."""
    source, outcomes = random.Random(6), Counter()
    splices = [bytes([byte]) for byte in b'{}[]",:\\ \n\t\0-+.0e1tx'] + [b"", b"null", b"00", b'"":', b"\\\\"]

    def attempt(job):
        try:
            return run_cut(job, path, cuts).answer
        except bsp.InputError as error:
            return str(error)

    for _ in range(15 * settings().max_examples):
        values = [[random_value(source, 12) for _ in range(source.randint(1, 9))] for _ in range(source.randint(4, 9))]
        data = bytearray(as_json(values if source.random() < 0.5 else [values], source))
        at = source.randrange(len(data))
        data[at : at + source.randint(0, 1)] = source.choice(splices)
        path, cuts = write("a.json", data), source.choices(range(len(data)), k=source.choice([0, 0, 2]))
        monkeypatch.setattr(reader, "BLOCK", source.choice([700, 1 << 19]))
        size, count = attempt(HomJob("size")), attempt(ITEMS)
        outcomes[type(size)] += 1
        assert count == (size if isinstance(size, str) else count_items(data.decode(errors="replace"))), data
    assert min(outcomes[str], outcomes[int]) > 2 * settings().max_examples
