"""phyloXML and Auspice's JSON as tables of nodes, against Biopython and a plain recursion."""

import gzip
import io
import json
import os
import random
import threading
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

import bsp
from bsp.errors import InputError
from bsp.formats.registry import with_format
from bsp.inputs.sources import HEAD, examine, head_of
from bsp.shred import tape
from bsp.trees.markup import format_of, table_of

NAMES = ["a", "Homo sapiens", "é & <ü>", 'q"\\', "007", "x,y"]


def read(path):
    source = with_format(examine(str(path)), None, None)
    with head_of(source) as opened:
        head = opened.prefix(HEAD)
    return format_of(source, head), source


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "tree").write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        return read(path)

    return save


def rows_of(source):
    return [{key: value for key, value in row.items() if value is not None} for row in table_of(source).to_pylist()]


def phyloxml(clades):
    return f"<phyloxml><phylogeny>{clades}</phylogeny></phyloxml>"


def random_clade(rng, depth):
    length = rng.choice(["", repr(rng.random()), "1e-3", " 2 "])
    is_attribute = length and rng.random() < 0.5
    parts = [f"<~name>\n {escape(rng.choice(NAMES))}  <![CDATA[z]]></~name>"] * rng.randrange(2)
    parts += [f"<~branch_length>{length}</~branch_length>"] * bool(length and not is_attribute)
    for kind in rng.sample(["bootstrap", "probability"], rng.randrange(3)):
        parts.append(f'<~confidence type="{kind}">{rng.randrange(100)}</~confidence>')
    parts += [f"<~taxonomy><~code>AB{rng.randrange(10)}</~code></~taxonomy>"] * rng.randrange(2)
    mass = f'<~property unit="m:g" ref="x:mass" datatype="xsd:integer" applies_to="clade">{depth}</~property>'
    parts += [mass] * rng.randrange(2)
    for _ in range(rng.randrange(4) if depth else 0):
        parts.insert(rng.randint(0, len(parts)), random_clade(rng, depth - 1))
    return "<~clade" + f' branch_length="{length}"' * bool(is_attribute) + ">" + "\n".join(parts) + "</~clade>"


def by_biopython(file):
    from Bio import Phylo

    rows = []

    def visit(clade, parent):
        row = {"node": len(rows), "parent": parent, "name": clade.name, "value": clade.branch_length}
        row["support"] = clade.confidences[0].value if clade.confidences else None
        row["taxonomy_code"] = clade.taxonomies[0].code if clade.taxonomies else None
        if not (clade.name or clade.clades) and clade.taxonomies:
            row["name"] = clade.taxonomies[0].scientific_name or clade.taxonomies[0].code
        row |= {f"confidence_{each.type}": each.value for each in clade.confidences}
        for each in clade.properties:
            row |= {each.ref: int(each.value), f"{each.ref}_unit": each.unit}
        rows.append({key: value for key, value in row.items() if value is not None})
        for below in clade.clades:
            visit(below, row["node"])

    for tree in Phylo.parse(file, "phyloxml"):
        visit(tree.root, None)
    return rows


@pytest.fixture(params=[tape.MOST_ROWS, 16])
def rolls(request, monkeypatch):
    """A tape with few paths starts anew all the time."""
    monkeypatch.setattr(tape, "MOST_ROWS", request.param)


def test_phyloxml_agrees_with_biopython(saved, rolls):
    compared = 0
    for seed in range(15):
        rng, prefix = random.Random(seed), ["", "phy"][seed % 2]
        trees = "".join(f"<~phylogeny>{random_clade(rng, 4)}</~phylogeny>" for _ in range(rng.randint(1, 3)))
        text = f'<!-- <a> --><~phyloxml xmlns{prefix and ":"}{prefix}="http://www.phyloxml.org">{trees}</~phyloxml>'
        format, source = saved(text := text.replace("~", prefix and f"{prefix}:"))
        rows = by_biopython(io.StringIO(text))
        assert (format, rows_of(source)) == ("phyloxml", rows)
        compared += len(rows)
    assert compared > 200


@pytest.mark.more
@pytest.mark.skipif("HILLFOLD_CORPUS" not in os.environ, reason="needs the corpus")
def test_a_real_phyloxml_file():
    path = Path(os.environ["HILLFOLD_CORPUS"], "xml/phyloxml_bcl_2.xml")
    expected = by_biopython(path)
    keys = set().union(*expected)
    assert [{key: row[key] for key in keys & row.keys()} for row in rows_of(read(path)[1])] == expected


def random_node(rng, depth, clock):
    attributes = {"num_date": {"value": 2000 + rng.random(), "confidence": [1999.5, 2001]}}
    if clock == "div":
        attributes["div"] = rng.choice([0, 0.0, rng.random()])
    if rng.random() < 0.5:
        attributes["host"] = {"value": rng.choice(NAMES), "confidence": {"a": 0.75, "b": 0.25}, "entropy": rng.random()}
    members = [("name", rng.choice(NAMES)), ("node_attrs", attributes)]
    if rng.random() < 0.5:
        members.append(
            ("branch_attrs", {"labels": {"clade": "20"}, "mutations": {"nuc": ["A1T", "C2G"], "S": ["N5Y"]}})
        )
    if depth:
        members.append(("children", [random_node(rng, depth - 1, clock) for _ in range(rng.randrange(4))]))
    return dict(rng.sample(members, len(members)))


def by_recursion(node, parent, rows):
    attributes = node["node_attrs"]
    row = {"node": len(rows), "name": node["name"], "num_date": attributes["num_date"]["value"]}
    row["num_date_confidence"] = "1999.5,2001"
    if "div" in attributes:
        row["div"] = attributes["div"]
    if parent:
        clock = "div" if "div" in row else "num_date"
        row |= {"parent": parent["node"], "value": row[clock] - parent[clock]}
    if host := attributes.get("host"):
        row |= {"host": host["value"], "host_confidence": "a:0.75,b:0.25", "host_entropy": host["entropy"]}
    if "branch_attrs" in node:
        row |= {"labels_clade": "20", "mutations": "nuc:A1T,nuc:C2G,S:N5Y"}
    rows.append(row)
    for below in node.get("children", ()):
        by_recursion(below, row, rows)


def test_auspice_agrees_with_a_recursion(saved, rolls):
    compared = 0
    for seed in range(15):
        rng, expected = random.Random(seed), []
        trees = [random_node(rng, 4, rng.choice(["div", "num_date"])) for _ in range(rng.randint(1, 3))]
        members = [("version", "v2"), ("meta", {"tree": {"name": "no"}}), ("tree", trees if trees[1:] else trees[0])]
        format, source = saved(json.dumps(dict(rng.sample(members, 3)), indent=rng.choice([None, 1])))
        for tree in trees:
            by_recursion(tree, None, expected)
        assert (format, rows_of(source)) == ("auspice", expected)
        compared += len(expected)
    assert compared > 200


def test_the_first_version_of_auspice(saved):
    tip = {"strain": "a", "attr": {"div": 3, "host_confidence": {"x": 1}}, "muts": ["A1T"], "aa_muts": {"S": ["N5Y"]}}
    format, source = saved({"attr": {"div": 1}, "children": [tip], "strain": "r"})
    attributes = {"div": 3, "host_confidence": "x:1", "muts": "A1T", "aa_muts": "S:N5Y"}
    assert format == "auspice"
    assert rows_of(source)[1] == {"node": 1, "parent": 0, "name": "a", "value": 2, **attributes}


def test_a_length_spans_the_nodes_that_have_no_div(saved):
    divs, tree = [1, None, None, None, 4, None, 9], None
    for div in reversed(divs):
        tree = {"node_attrs": {"div": div}, "children": tree}
    assert table_of(saved({"tree": tree})[1])["value"].to_pylist() == [None, None, None, None, 3, None, 5]


def test_no_attribute_is_lost(saved):
    attributes = {key: {"value": key} for key in ("node", "parent", "name", "value")}
    attributes |= {"big": 2**70, "flag": True, "words": ["a,b", 'c"'], "null": None, "": 1}
    assert rows_of(saved({"tree": {"name": "1", "node_attrs": attributes}})[1]) == [
        {"node": 0, "name": "1", "big": str(2**70), "flag": True, "words": '"a,b","c"""', "_": 1}
        | {f"{key}_": key for key in ("node", "parent", "name", "value")}
    ]
    text = """<phyloxml xmlns:o="other"><phylogeny><name>empty</name></phylogeny><phylogeny rooted="true">
        <clade><property ref="name">p</property><o:name>o</o:name><o:clade>c</o:clade><width>1.1</width>
        <clade><width>1.10</width></clade></clade><name>t</name></phylogeny></phyloxml>"""
    root = {"phylogeny_name": "t", "phylogeny_rooted": "true", "name_": "p", "o:name": "o", "o:clade": "c"}
    rows = [{"node": 0, "width": "1.1", **root}, {"node": 1, "parent": 0, "width": "1.10"}]
    assert rows_of(saved(text)[1]) == [row | {"tree-name": "t"} for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "<a><phyloxml/></a>",
        "<!-- <phyloxml> --><phyloxmls/>",
        '{"version": "v2", "meta": {}, "tree": {"name": "a", "children": [{"name": "b"}]}}',
        '{"sha": "1", "tree": [{"path": "node_attrs"}]}',
        '{"meta": {"tree": {"node_attrs": {}}}, "data": []}',
        '{"attr": {"div": 1}, "children": []}',
        '[{"tree": 1}]',
        '{"meta": [1, 2',
        pytest.param('{"meta": ' + "[" * 100_000, id="deep"),
    ],
)
def test_other_markup_is_no_phylogeny(saved, text):
    assert saved(text)[0] is None


def test_a_long_meta_through_a_compressed_pipe(tmp_path):
    document = {"_": 1, "meta": {"description": "x" * 3_000_000}, "tree": {"name": "a", "node_attrs": {"div": 0}}}
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(json.dumps(document).encode())], daemon=True).start()
    format, source = read(pipe)
    assert (format, rows_of(source)) == ("auspice", [{"node": 0, "name": "a", "div": 0}])


def test_depth_does_not_matter(saved):
    count = 100_000
    chain = '{"children":[' * count + "".join(f'],"node_attrs":{{"div":{-level}}}}}' for level in range(count))
    for text in (
        f'{{"tree":{chain}}}',
        phyloxml("<clade>" * count + "<branch_length>1</branch_length></clade>" * count),
    ):
        format, source = saved(text)
        table = table_of(source)
        assert format
        assert table["parent"].to_pylist() == [None, *range(count - 1)]
        assert table["value"].to_pylist()[1:] == [1] * (count - 1)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        (phyloxml('<clade><clade branch_length="0,5"/></clade>'), "<clade b", "'0,5', is not a number; write"),
        (phyloxml('<clade branch_length="1"><branch_length>2</branch_length></clade>'), "<clade", "second length"),
        (phyloxml("<clade><name>a</clade>"), "</clade", "does not match"),
        (phyloxml("<clade><name>a&b</name></clade>"), "&", "expected a reference"),
        (phyloxml(""), "<", "found no <clade>"),
        (phyloxml("<clade>" + "<a>" * 64 + "<b/>" + "</a>" * 64 + "</clade>"), "<b", "64 levels"),
        ('{"tree": {"children": [{}, 7]}}', "7", "expected a node"),
        ('{"tree": {"node_attrs": {"div": "far"}}}', '{"node', "div, 'far', is not a number"),
        ('{"tree": {"name": "a"]}', "]", "expected"),
        ('{"meta": {}}', "{", 'found no "tree"'),
    ],
)
def test_bad_input_has_a_place(saved, text, place, cause):
    with pytest.raises(InputError, match=cause) as caught:
        table_of(saved(text)[1])
    assert caught.value.offset == text.index(place)


@pytest.mark.parametrize("options", [{}, {"annotate": "support"}, {"ladderize": True, "chunks": 3}])
def test_a_written_tree_keeps_its_supports(write, options):
    tips = "<clade><name>a</name></clade><clade><name>b</name></clade>"
    inner = f'<clade><confidence type="bootstrap">89</confidence>{tips}</clade>'
    path = write("a.xml", phyloxml(f"<clade><clade><name>c</name></clade>{inner}</clade>"))
    assert bsp.rewrite(path, **options) == "(c,(a,b)[&support=89]);\n"


def test_phyloxml_keeps_its_names_when_written(write):
    tips = "<taxonomy><code>PANPA</code><scientific_name>Pan paniscus</scientific_name></taxonomy>"
    tips = (
        f"<clade>{tips}</clade><clade><name>a</name>{tips}</clade><clade><sequence><name>p53</name></sequence></clade>"
    )
    inner = "<taxonomy><code>HOMIN</code></taxonomy><confidence>9</confidence>"
    trees = f"<name>my\n apes</name><clade>{inner}{tips}</clade></phylogeny><phylogeny><clade><name>b</name></clade>"
    paths = [write("a.xml", phyloxml(trees)), write("b.nwk", "(c,d);")]
    expected = ["'my apes' = ('Pan paniscus',a,p53)[&support=9];", "tree_2 = b;", "tree_3 = (c,d);"]
    for count in (1, 2):
        lines = bsp.rewrite(paths[:count], to="nexus", chunks=3).splitlines()
        assert lines[2:-1] == [f"\tTREE {each}" for each in expected[: count + 1]]
