"""`--prune` with no query keeps the whole document, less the records that fail."""

import json
from itertools import product

import pytest
from lxml import etree
from support import CASES, in_process

import bsp
import mapreduce_facade
from bsp.cli import launch

pytestmark = pytest.mark.kernels

PATTERNS = list(product((0, 1), repeat=3))
TEXT = 'é, "x": [\\ ' * 9


def test_geojson_stays_geojson(capfd):
    words = CASES / "faults/features.geojson", "--where", "@.properties.n < 2", "--prune"
    first = {"type": "Feature", "properties": {"n": 1}}
    done = in_process(capfd, *words, module=launch)
    assert json.loads(done.stdout) == {"type": "FeatureCollection", "features": [first]}


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {"indent": 2}, {"separators": (" , ", " : ")}])
def test_any_json_records_may_fail(write, windows, layout):
    def document(items):
        return {"head": {"a": [1, 2], "b": {}}, "data": {"none": [], "items": items, "n": 3}, "tail": "a,b"}

    for pattern in PATTERNS:
        items = [{"keep": keep, "text": TEXT, "more": [{}, [n]]} for n, keep in enumerate(pattern)]
        path = write("a.json", json.dumps(document(items), **layout))
        pruned = bsp.jsonpath(None, path, where="@.keep == 1", prune=True, chunks=3)
        assert json.loads(pruned) == document([item for item in items if item["keep"]])


def test_scalars_and_the_members_of_a_map(write, windows):
    path = write("a.json", json.dumps({"v": 1, "words": ["a" + TEXT, "b" + TEXT, "a" + TEXT, 7]}))
    assert json.loads(bsp.jsonpath(None, path, where="@ > 'b'", prune=True)) == {"v": 1, "words": ["b" + TEXT]}
    members = {f"k{n}": {"n": n, "t": TEXT} for n in range(300)}
    path = write("b.json", json.dumps({"by": members, "v": 1}))
    pruned = bsp.jsonpath(None, path, where="@.n == 7 || @.n == 9", prune=True)
    assert json.loads(pruned) == {"by": {"k7": members["k7"], "k9": members["k9"]}, "v": 1}


def test_several_json_inputs_and_a_limit(write, tmp_path):
    pages = [{"page": page, "items": [{"n": n, "text": TEXT} for n in range(6)]} for page in range(2)]
    paths = [write(f"{n}.json", json.dumps(page, indent=1)) for n, page in enumerate(pages)]
    output = tmp_path / "pruned"
    assert mapreduce_facade.jsonpath(None, paths, where="@.n > 3", prune=True, limit=3, output=output) == 3
    first, end = json.JSONDecoder().raw_decode(text := output.read_text())
    assert first == {"page": 0, "items": pages[0]["items"][4:]}
    assert json.loads(text[end:]) == {"page": 1, "items": pages[1]["items"][4:5]}


def test_any_xml_records_may_fail(write, windows):
    def document(records):
        return (
            '<?xml version="1.0" encoding="ISO-8859-1"?><?style é?><!DOCTYPE r [<!ENTITY e "é">'
            '<!ATTLIST head v CDATA "2">]><r xmlns:p="urn:u"><head>&e;<![CDATA[<x>]]></head><!-- <é> -->'
            f"<all p:n='3'>{''.join(records)}</all>text<tail/></r><!--end-->"
        ).encode("latin-1")

    def canonical(data):
        parser = etree.XMLParser(attribute_defaults=True, resolve_entities=True)
        return etree.tostring(etree.fromstring(data, parser).getroottree(), method="c14n")

    for pattern in PATTERNS:
        records = [f'<x keep="{keep}"><!--{n}--><p:t>{TEXT}&amp;</p:t><x/></x>' for n, keep in enumerate(pattern)]
        pruned = bsp.xpath(None, write("a.xml", document(records)), where="@keep = 1", prune=True, chunks=3)
        kept = [record for record, keep in zip(records, pattern, strict=True) if keep]
        assert canonical(pruned.encode()) == canonical(document(kept))


def test_a_record_takes_its_line_with_it(write):
    lines = ["<r>", "  <n>2</n>", *(f'  <x id="{n}">some words</x>' for n in range(3)), "</r>", ""]
    path = write("a.xml", "\n".join(lines))
    assert bsp.xpath(None, path, prune=True).split("\n")[1:] == lines
    assert bsp.xpath(None, path, where="@id != 1", prune=True).split("\n")[1:] == lines[:3] + lines[4:]


def test_joined_documents_lose_their_prologs():
    with pytest.warns(UserWarning, match="several roots"):
        pruned = bsp.xpath(None, CASES / "faults/joined_documents.xml", where="@no != 2", prune=True)
    roots = etree.fromstring(f"<all>{pruned.partition('?>')[2]}</all>")
    assert [(root.get("no"), len(root)) for root in roots] == [("1", 1), ("4", 4)]


def test_the_only_root_stays_though_it_fails(write):
    pruned = bsp.xpath(None, write("a.xml", '<r no="1"><a>x</a><b>y</b></r>'), where="@no = 2", prune=True)
    assert pruned.partition("?>")[2].strip() == '<r no="1"></r>'
