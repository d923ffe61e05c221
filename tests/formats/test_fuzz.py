"""Mutate our own cases, and read each beside expat, `json` or DendroPy.

`HILLFOLD_MUTANTS=20000 make test-bounds ARGS=tests/formats/test_fuzz.py` runs for some minutes a scanner.
"""

import io
import json
import os
import random
import re
import warnings
from functools import partial
from xml.parsers import expat

import dendropy
import jsonpath_rfc9535
import numpy as np
import pytest
from documents import lxml_column
from forests import WRITERS, random_tree
from json_documents import as_json, children, lines_to, random_value
from lxml import etree
from support import CASES, run_cut

import bsp
from bsp.formats import reader
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.trees.jobs import HomJob
from homs import Homomorphism

pytestmark = [pytest.mark.more, pytest.mark.kernels]

MUTANTS = int(os.environ.get("HILLFOLD_MUTANTS", 120))
SPLICES = [*(bytes([byte]) for byte in b"<>/()[]{}'\",;:\0-\\ \n&=!?e.0\xff\xc3"), b"", b"\\u", b"]]>", b"tree ", b"&#"]

# The shape of the forest, and the sum of its values.
outline = Homomorphism(
    leaf=lambda a: ("()", a),
    node=lambda a, x: (f"({x[0]})", a + x[1]),
    merge=lambda x, y: (x[0] + y[0], x[1] + y[1]),
    unit=("", 0),
    exact=True,
)


def outline_of(nodes, children_of, value_of):
    parts = [outline_of(children_of(node), children_of, value_of) for node in nodes]
    return "".join(f"({part[0]})" for part in parts), sum(map(value_of, nodes)) + sum(part[1] for part in parts)


class NoOpinion(Exception):
    """The peer is known to misread this input."""


def by_expat(data):
    """Expat judges, without namespaces as we read, and lxml answers the query."""
    expat.ParserCreate().Parse(data, True)
    if re.search(rb"<[^>]*:|xmlns", data.replace(b"x:", b"x_")):
        raise NoOpinion
    tree = etree.ElementTree(etree.fromstring(data.replace(b"x:", b"x_")))
    shape = outline_of([tree.getroot()], lambda node: node.xpath("*"), lambda node: float(node.get("v", 0)))
    return shape, None if b"x:" in data else partial(lxml_column, tree)


def by_json(data):
    def distinct(pairs):
        if len(dict(pairs)) < len(pairs):
            raise NoOpinion
        return dict(pairs)

    def cells(selection, column):
        return [line[-len(column)] for line in lines_to(jsonpath_rfc9535.find(selection, value), value)]

    value = json.loads(data.decode("utf-8-sig"), object_pairs_hook=distinct)
    return outline_of([value], children, lambda node: node if type(node) in (int, float) else 0), cells


def by_dendropy(schema):
    def read(data):
        if re.search(rb"(?s),\s*(\[.*\]\s*)?\)|UTree", data):  # it drops a last child that has no label
            raise NoOpinion
        options = {"suppress_leaf_node_taxa": True, "extract_comment_metadata": False}
        roots = [
            tree.seed_node for tree in dendropy.TreeList.get(data=data.decode("utf-8-sig"), schema=schema, **options)
        ]
        if not roots:  # as after a block with no END
            raise NoOpinion
        return outline_of(roots, lambda node: node.child_nodes(), lambda node: node.edge_length or 0), None

    return read


def by_stack(tokens):
    stack = [(0, [])]
    for token in tokens:
        if token in (b"/", -(2**31)):
            stack[-2][1].append(stack.pop())
        else:
            stack.append((float(token), []))
    [(_, forest)] = stack
    return outline_of(forest, lambda node: node[1], lambda node: node[0]), None


PEERS = {
    "xml": by_expat,
    "json": by_json,
    "nwk": by_dendropy("newick"),
    "nex": by_dendropy("nexus"),
    "tokens": lambda data: by_stack(data.removeprefix(b"\xef\xbb\xbf").replace(b"/", b" / ").split()),
    "npy": lambda data: by_stack(np.load(io.BytesIO(data)).tolist()),
}


#: What we refuse, and a peer reads by ignoring part of the file.
_NEWICK = r"never closed|the branch length|expected ',', '\)' or ';'|ends without the ';'|holds no tree"
STRICTER = {
    "xml": "is not a number|the declaration names",
    "nwk": _NEWICK,
    "nex": f"{_NEWICK}|stray ';'|ends inside this command|no TREES block|expected the '='",
    "npy": "the header promises",
}
UNCHECKED_XML = (
    rb'(?s)<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<!DOCTYPE.*?]>(?=\s*<)|(<(?:"[^"<]*"|\'[^\'<]*\'|[^>])*>)|[^<]+'
)


def is_leniency(extension, data, error):
    """Tell whether a peer objects only to what docs/formats.md says that we leave unchecked, or allow."""
    if extension == "xml":
        tags = re.sub(rb"=\s*(\"[^\"]*\"|'[^']*')", b'=""', re.sub(UNCHECKED_XML, rb"\1", data))
        try:
            expat.ParserCreate().Parse(b"<r>" + re.sub(rb"[\x80-\xff]", b"x", tags) + b"</r>", True)
        except expat.ExpatError as remaining:
            return "duplicate attribute" in str(remaining)
        return True
    if extension == "json":
        rest = re.sub(r"\\[ -~\x7f-\xff]", "x", data.removeprefix(b"\xef\xbb\xbf").decode("latin-1"))
        while rest := rest.lstrip(" \t\r\n\x1e"):
            rest = rest[json.JSONDecoder().raw_decode(rest)[1] :]
        return True
    # DendroPy takes punctuation and spaces in a label for its end, and checks the blocks that we skip.
    bare = re.sub(rb"\[[^\[\]]*]", b"", data.rpartition(b"tree t =")[2])
    is_odd = re.search(rb"[{}=\\\"'\]]|[^\s(),;:]\s+[^\s(),;:]", bare) or isinstance(error, UnicodeDecodeError)
    is_odd = (
        is_odd or re.search(rb":\s*[,):;]|:[^(),;]*:|[^;\s]\s*$", bare) or re.search(rb"[^(),;:]\[.*]\s*[^(),;:]", data)
    )
    return extension in ("nwk", "nex") and (is_odd or "Newick" not in type(error).__qualname__)


def mutant(extension, source):
    cases = sorted(CASES.glob(f"*.{extension}"))
    if cases and source.random() < 0.3:
        data = source.choice(cases).read_bytes()
    elif extension == "json":
        data = as_json([random_value(source, 12)], source)
    else:
        plainness = source.random()  # DendroPy refuses much of what we spell
        data = WRITERS[extension](
            [random_tree(source, source.randint(1, 8))],
            lambda options: options[0] if source.random() < plainness else source.choice(options),
        )
    data = bytearray(data)
    for _ in range(source.randint(1, 2)):
        at, other = (source.randrange(128 * (extension == "npy"), len(data) + 1) for _ in range(2))
        data[at : at + source.randint(0, 3)] = source.choice([source.choice(SPLICES), data[other : other + 4]])
    return bytes(data)


QUERIES = {
    ".xml": [
        ("/*", "."),
        ("//*[@v > 0 or contains(., 'x')][1]", "normalize-space()"),
        ("//*[*][last()]/@*", "name(..)"),
        ("//*[not(text() = 'x')]/*[position() > 1]", "string-join(.//text() | @*, '')"),
    ],
    ".json": [("$", "@"), ("$..[?@ > 0 || @.a == 'x']", "@"), ("$..[1::2]", "@^"), ("$..*[?@[0]][0]", "@")],
}


def ours(path, cuts, query):
    """Return the outline and a query's cells, or the message in place of either."""

    def attempt(job):
        try:
            return run_cut(job, path, cuts, "hybrid").answer
        except bsp.InputError as error:
            return str(error)

    value, output = "@v" if path.suffix == ".xml" else None, path.with_name("text.jsonl")
    shape, cells = attempt(HomJob(outline, value, checks_laws=False)), None
    if query and not isinstance(shape, str):
        language = "xpath" if path.suffix == ".xml" else "jsonpath"
        cells = attempt(QueryJob(language, query[0], {"text": query[1]}, destination=Destination.of(output)))
        if not isinstance(cells, str):
            cells = [json.loads(row)["text"] for row in output.read_bytes().splitlines()]
    return shape, cells


def agree(one, other):
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return one[0] == other[0] and one[1] == pytest.approx(other[1], nan_ok=True, abs=1e-6)


@pytest.mark.parametrize("extension", PEERS)
def test_mutants(write, monkeypatch, extension):
    source, compared, refused = random.Random(MUTANTS), 0, 0
    for _ in range(MUTANTS):
        data, query = mutant(extension, source), source.choice(QUERIES.get(f".{extension}", [None]))
        path = write(f"mutant.{extension}", data)
        shape, cells = ours(path, (), query)
        with monkeypatch.context() as patch:
            patch.setattr(reader, "BLOCK", source.choice([8, 16, 1024]))
            cuts = source.choices(range(len(data) + 1), k=source.choice([1, 3, 12]))
            cut_shape, cut_cells = ours(path, cuts, query)
        assert agree(shape, cut_shape) and cells == cut_cells, (data, query, cuts)
        try:
            with warnings.catch_warnings(action="ignore"):
                their_shape, their_cells = PEERS[extension](data)
        except NoOpinion:
            continue
        except Exception as error:
            refused += isinstance(shape, str)
            assert isinstance(shape, str) or is_leniency(extension, data, error), (data, error)
            continue
        if isinstance(shape, str):
            assert re.search(STRICTER.get(extension, "$^"), shape), (data, shape)
            continue
        compared += 1
        assert agree(shape, their_shape), data
        assert their_cells is None or cells == their_cells(*query), (data, query)
    assert compared > MUTANTS // 50 and refused > MUTANTS // 10
