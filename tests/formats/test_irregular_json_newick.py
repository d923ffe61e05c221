"""What JSON and Newick are read as by default, with --lenient and with --strict."""

import gzip
import json
import math
import random
import re

import dendropy
import pyarrow.parquet as pq
import pytest
from json_documents import children, random_value
from support import CASES, every_cut, in_process, run_cut

import bsp
from bsp.formats.json import lines
from bsp.inputs.repairs import Repairs
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.trees.jobs import HomJob

pytestmark = [pytest.mark.more, pytest.mark.kernels]

FAULTS = CASES / "faults"
SIZE, SUM = HomJob("size", checks_laws=False), HomJob("sum", checks_laws=False)


def some_cuts(path, source):
    size = path.stat().st_size + 1
    return (), source.choices(range(size), k=2), source.choices(range(size), k=7)


def attempt(job, path, cuts, mode=""):
    """Return the answer and the repairs, or the message."""
    try:
        outcome = run_cut(job, path, cuts, "hybrid", mode=mode)
    except bsp.InputError as error:
        return str(error)
    return outcome.answer, Repairs.joined(shape.repairs for shape in outcome.schedule.shapes).report()


def selected(query, path, cuts=(), mode=""):
    output = path.with_name("selected.jsonl")
    result = attempt(QueryJob("jsonpath", query, destination=Destination.of(output)), path, cuts, mode)
    return result if isinstance(result, str) else (list(map(json.loads, output.read_bytes().splitlines())), result[1])


def size_of(value):
    return 1 + sum(map(size_of, children(value)))


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("nan_json.json --jsonpath $[*].n --aggregate sum", 7),
        ("joined_json.json --jsonpath $.g --aggregate sum", 12),
        ("record_separator.json --jsonpath $.h --aggregate sum", 8),
        ("bad_line.jsonl --jsonpath $.ms --aggregate sum --lenient", 14),
        ("empty_part.jsonl filter_lines.jsonl --jsonpath $ --aggregate count", 3),
        ("empty_part.jsonl --jsonpath $ --aggregate count", 0),
        ("empty_part.jsonl --hom size --strict", 0),
        ("no_semicolon.nwk --hom leaves", 3),
        ("count_header.trees --hom leaves", 4),
        ("nan_length.nwk --hom leaves", 4),
        ("edge_numbers.nwk --hom sum", 10),
        ("extra_colons.nwk --hom size", 8),
        ("double_quotes.nwk --hom leaves", 3),
        ("comment_in_label.nwk --hom sum", 7),
        ("empty_length.nwk --hom sum", 3),
    ],
)
def test_reported_troubles(capfd, monkeypatch, words, answer):
    monkeypatch.chdir(FAULTS)
    for chunks in (1, 3, 50):
        done = in_process(capfd, *words.split(), "--chunks", chunks)
        assert done.stdout == f"{answer}\n", done.stderr
        assert ("has no ';'" in done.stderr) == words.startswith("no_semicolon")


@pytest.mark.parametrize(
    ("name", "content", "mode", "offset", "cause"),
    [
        ("a.json", "// a\n[1]", "", 0, "a comment"),
        ("a.json", '{"a":[1], /*b*/"c":2}', "", 10, "a comment"),
        ("a.json", '[{"a" /*b*/:2}]', "", 6, "a comment"),
        ("a.json", "[[1] // a\n]", "", 5, "a comment"),
        ("a.json", "[[1],2, ]", "", 8, "trailing comma"),
        ("a.json", '{"a":[],\n}', "", 9, "trailing comma"),
        ("a.json", "```json\n[1]", "", 0, "Markdown fence"),
        ("a.json", "[1]\n```", "", 4, "Markdown fence"),
        ("a.json", "[1]\n12-34", "", 6, "nothing to part them"),
        ("a.json", "[1][2", "", 5, "truncated"),
        ("a.json", "\x1e[1]\n\x1e", "", 6, "truncated"),
        ("a.json", "\x1e[1\n\x1e[2]", "", 4, "expected ','"),
        ("a.json", "[-Infinit]", "", 1, "not a JSON number"),
        ("a.jsonl", "[1]\noops\n", "", 4, "--lenient skips the line"),
        ("a.json", '[[1],\n"a"\n,[2]', "lenient", 14, "truncated"),
        ("a.jsonl", "[\n1,\n2,\n3\n", "lenient", 10, "truncated"),
        ("a.json", "[1,-Infinity]", "strict", 3, "--strict"),
        ("a.json", "[1] [2]", "strict", 4, "its own line"),
        ("a.json", "\x1e[1]", "strict", 0, "record separator"),
        ("a.json", "[1,\n2]\n[3]", "strict", 7, "the only one"),
        ("a.json", "[1]\n[\n2]", "strict", 5, "ends inside a value"),
        ("a.jsonl", "[[1]\n,2]", "strict", 4, "ends inside a value"),
        ("a.json", '[1,{"\\x":[]},"\\y"]', "strict", 5, "escapes"),
        ("a.json", b'[1,"\xc3",}', "strict", 4, "not valid UTF-8"),
        ("a.nwk", "((a,b),c", "", 8, "truncated"),
        ("a.nwk", "((a,b)", "", 6, "truncated"),
        ("a.nwk", "(a,b);c", "", 7, "truncated"),
        ("a.nwk", "(a,b):", "", 6, "truncated"),
        ("a.nwk", "(a,b:nano);", "", 5, "not a number"),
        ("a.nwk", "(a,b:1{x});", "", 6, "expected ','"),
        ("a.nwk", "(a,b:1:2:3:4);", "", 10, "expected ','"),
        ("a.nex", "#NEXUS begin trees; tree t=(a,b)", "", 32, "truncated"),
    ],
)
def test_refusals(write, windows, name, content, mode, offset, cause):
    path = write(name, content)
    [message] = {attempt(SIZE, path, cuts, mode) for cuts in every_cut(path)}
    assert re.match(rf"{path}: byte {offset}\b", message) and cause in message


def test_strict_newick_has_no_dialects():
    names = "comment_in_label double_quotes edge_numbers empty_length extra_colons nan_length no_semicolon"
    for path in [*(FAULTS / f"{name}.nwk" for name in names.split()), FAULTS / "count_header.trees"]:
        assert re.search("--strict|without the ';'", attempt(SIZE, path, [9], "strict")), path


def test_numbers_that_are_not_finite(write, direction, tmp_path):
    path = write("a.jsonl", '{"x":1}\n{"x":Infinity}\n{"x":-Infinity}\n{"x":NaN,"y":"NaN"}\n')
    assert selected("$[?@ > 1e300]", path)[0] == [math.inf]
    assert selected("$[?@ <= 1]", path)[0] == [1, -math.inf]
    assert selected("$[?@ == null]", path)[0] == []
    assert bsp.jsonpath("$[?@ > 0]", path, aggregate="sum") == math.inf
    assert bsp.jsonpath("$[?@ < 2]", path, aggregate="min") == -math.inf
    for options in ({"columns": {"x": "@.x"}}, {"all_columns": True}):
        bsp.jsonpath("$", path, output=tmp_path / "a.parquet", **options)
        assert repr(pq.read_table(tmp_path / "a.parquet")["x"].to_pylist()) == "[1.0, inf, -inf, nan]"
    sums = [attempt(SUM, write("a.json", f"[1,{word}]"), [2])[0] for word in ("Infinity", "-Infinity", "NaN")]
    assert repr(sums) == "[inf, -inf, nan]"


def test_joined_values(write, windows, direction):
    source = random.Random(1)
    for _ in range(15):
        values = [[random_value(source, 20, [1, -2.5, math.nan, math.inf, -math.inf])] for _ in range(4)]
        path = write("a.json", "".join(source.choice(["", " ", "\x1e", "\n\x1e"]) + json.dumps(v) for v in values))
        for cuts in some_cuts(path, source):
            assert json.dumps(selected("$", path, cuts)[0]) == json.dumps(values)


def damaged_lines(source):
    for _ in range(source.randint(1, 8)):
        line = bytearray(json.dumps({"k": random_value(source, 8)}, ensure_ascii=False).encode())
        at = source.randrange(1, len(line))
        if (choice := source.random()) < 0.2:
            del line[at:]
        elif choice < 0.7:
            line[at : at + source.randint(0, 1)] = source.choice([*(bytes([b]) for b in b'\xff\xc3\x80",]\\\0'), b""])
        yield bytes(line)


def mended(line):
    return re.subn("[\udc80-\udcff]", "\ufffd", line.decode(errors="surrogateescape"))


def values_in(text):
    values, decoder = [], json.JSONDecoder()
    while text := text.lstrip(" "):
        value, end = decoder.raw_decode(text)
        values, text = [*values, value], text[end:]
    return values


def test_lenient_lines(write, windows, direction, monkeypatch):
    source = random.Random(2)
    for _ in range(25):
        monkeypatch.setattr(lines, "STEP", source.choice([3, 64, 4096]))
        written, values, counts = list(damaged_lines(source)), [], {"bad": 0, "invalid": 0}
        for text, replaced in map(mended, written):
            try:
                values += values_in(text)
                counts["invalid"] += replaced
            except ValueError:
                counts["bad"] += 1
        path = write("a.jsonl", data := source.choice([b"\n", b"\r\n", b"\n\n"]).join(written))
        _, repairs = whole = selected("$", write("a.jsonl.gz", gzip.compress(data)), (), "lenient")
        assert whole[0] == values, data
        assert {kind.split()[0]: each["count"] for kind, each in repairs.items()} == {
            kind: count for kind, count in counts.items() if count
        }
        repairs = json.loads(json.dumps(repairs).replace(".gz", ""))
        for cuts in some_cuts(path, source):
            assert selected("$", path, cuts, "lenient") == (values, repairs), (data, cuts)
        assert attempt(SIZE, path, cuts, "lenient") == (sum(map(size_of, values)), repairs)


def test_strict_lines(write, windows):
    source = random.Random(3)
    for _ in range(40):
        written = list(damaged_lines(source))[:2]
        path = write("a.jsonl", b"\n".join(written))
        try:
            values = [json.loads(line.decode()) for line in written]
        except ValueError:
            [message] = {attempt(SIZE, path, cuts, "strict") for cuts in some_cuts(path, source)}
            assert {selected("$..a", path, cuts, "strict") for cuts in some_cuts(path, source)} == {message}
        else:
            assert selected("$", path, some_cuts(path, source)[1], "strict")[0] == values


@pytest.mark.filterwarnings("ignore:invalid bytes")
def test_invalid_bytes_in_a_document(write, windows, direction, tmp_path):
    path = write("a.json", b'[\n{"k\xe2\x82": "a\xff\\n"},\n{"k\xe2\x82": "\xc3\xa9"}]')
    key, texts = "k\ufffd\ufffd", ["a\ufffd\n", "é"]
    assert "--lenient" in selected("$", path)
    for cuts in [(), [5], range(40)]:
        values, repairs = selected(f"$[*]['{key}']", path, cuts, "lenient")
        assert values == texts and [each["count"] for each in repairs.values()] == [5]
        assert selected("$[*][?@ == 'a\ufffd\\n']", path, cuts, "lenient")[0] == texts[:1]
    assert bsp.jsonpath("$[*]", path, all_columns=True, lenient=True).to_pydict() == {key: texts}
    assert key in bsp.per_node("size", path, lenient=True)["name"].to_pylist()
    bsp.jsonpath("$[0]", path, prune=True, lenient=True, output=tmp_path / "pruned.json")
    assert json.loads((tmp_path / "pruned.json").read_text()) == [{key: texts[0]}]


def test_a_schema_leaves_out_bad_lines(write, capfd):
    path = write("a.jsonl", '{"a":NaN}\n{"b":[1,\n{"a":2}\n{"c":')
    [(listing, warning)] = {
        (done.stdout, re.search("bad lines.*", done.stderr)[0])
        for done in (in_process(capfd, path, "--schema", "--lenient", "--chunks", chunks) for chunks in (1, 4, 30))
    }
    assert re.search(r"\.a,2,1,float", listing) and not re.search(r"\.[bc]\b", listing)
    assert warning.startswith("bad lines were skipped: 2,")


def dialect_tree(source, size):
    """Return a tree in plain Newick, and the same in dialects."""
    parts = [dialect_tree(source, size // 2) for _ in range(source.randint(2, 3) if size > 1 else 0)]
    plain, odd = (f"({','.join(side)})" for side in zip(*parts, strict=True)) if parts else ("", "")
    label = source.choice([("ab", "a[x,(]b"), ("'a,''b'", '"a,\'b"'), ("'\"('", '"""("'), ("abc", "a[1][[2]]b[3]c[4]")])
    length = source.choice([(":2", ":2{7}"), ("", ":"), (":1.5", ":1.5::0.4"), ("", "::3"), (":4", ":4[&a=1] {0}")])
    return plain + label[0] + length[0], odd + label[1] + length[1]


@pytest.mark.filterwarnings("ignore:.*has no ';'")
def test_newick_dialects(write, windows):
    source = random.Random(4)
    for _ in range(15):
        plain, odd = dialect_tree(source, 4)
        tree = dendropy.Tree.get(data=f"({plain});", schema="newick", suppress_leaf_node_taxa=True)
        path = write("a.nwk", f"{source.choice(['', ' 4 1' + chr(10)])}({odd}){source.choice(['', ';', '{9};'])}")
        names = bsp.per_node("size", path, chunks=source.randint(1, 9))["name"].to_pylist()
        assert sorted(name or "" for name in names) == sorted(node.label or "" for node in tree)
        assert {attempt(SUM, path, cuts)[0] for cuts in some_cuts(path, source)} == {tree.length()}
    assert math.isnan(attempt(SUM, FAULTS / "nan_length.nwk", [14])[0])
