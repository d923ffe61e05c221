"""XML as it is published: what is read by default, under `--lenient`, and under `--strict`."""

import gzip
import os
import random
from xml.parsers import expat

import pytest
from lxml import etree
from support import CASES, in_process, run_cut, the_error

import bsp
import homs
from bsp.formats import reader
from bsp.inputs.repairs import Repairs
from bsp.outputs.destination import Destination
from bsp.queries.job import QueryJob
from bsp.trees.jobs import HomJob

pytestmark = pytest.mark.more

MUTANTS = int(os.environ.get("HILLFOLD_MUTANTS", "400"))
SIZE = HomJob(homs.size, None, checks_laws=False)


def query(expression):
    return QueryJob("xpath", expression, destination=Destination(kind="arrow"))


def result_of(job, path, cuts, mode):
    try:
        outcome = run_cut(job, path, cuts, "hybrid", mode=mode)
    except bsp.InputError as error:
        return str(error), None, None
    repairs = Repairs.joined(shape.repairs for shape in outcome.schedule.shapes).report()
    answer = outcome.answer.column(0).to_pylist() if hasattr(outcome.answer, "column") else outcome.answer
    return answer, repairs, outcome.warnings


def at_any_cuts(job, path, mode=""):
    """Return the one answer or error, the repairs and the warnings."""
    size = path.stat().st_size
    whole = result_of(job, path, (), mode)
    for cuts, block in [([size // 2], 8), (range(3, size, 1 + size // 12), 1024), ((), 11)]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reader, "BLOCK", block)
            assert result_of(job, path, cuts, mode) == whole
    return whole


@pytest.mark.parametrize(
    ("name", "expression", "mode", "answer", "warning"),
    [
        ("joined_documents", "count(/permit/term)", "", 7, ""),
        ("broken_dtd", "sum(//Walk/@km)", "", 11, "DTD is ill-formed"),
        ("control_reference", 'count(//row[starts-with(@body,"tea")])', "", 2, "control character"),
        ("surrogate_references", 'count(//t[@body="leaf 🍁"])', "", 1, "surrogate pair"),
        ("invalid_utf8", 'count(//d[contains(.,"sweet")])', "lenient", 2, "invalid bytes became U+FFFD: 1,"),
        ("html_entities", "string(//b)", "", "Café days", "as HTML defines"),
        ("blank_before_declaration", "count(//item)", "", 2, ""),
    ],
)
def test_reported_files(direction, name, expression, mode, answer, warning):
    path = CASES / "faults" / f"{name}.xml"
    found, _, warnings = at_any_cuts(query(expression), path, mode)
    assert (found, [warning in each for each in warnings]) == (answer, [True] * bool(warning))
    assert at_any_cuts(SIZE, path, "strict")[1] is None


@pytest.mark.parametrize("mode", ["", "lenient"])
def test_joined_documents(write, direction, mode):
    subset = '<!DOCTYPE a [<!ENTITY e "v"><!-- <b> & --><!ATTLIST a k CDATA "1">]>'
    prologs = [f'<?xml version="1.0"?>\n{subset}'] * 2 + [subset, f"\ufeff<?xml version='1.0'?><?p?>{subset}\n"]
    text = "\n".join(f"{prolog}<a>&e;{number}</a>" for number, prolog in enumerate(prologs))
    for path in (write("a.xml", text), write("a.xml.gz", gzip.compress(text.encode()))):
        found = at_any_cuts(query("//text()"), path, mode)
        assert found == (["v0", "v1", "v2", "v3"], {}, [])
        assert at_any_cuts(SIZE, path, mode)[0] == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<a/><?xml version="1.0" encoding="latin1"?><a/>', "another encoding"),
        ('<!DOCTYPE a [<!ENTITY e "1">]><a/><!DOCTYPE a [<!ENTITY e "2">]><a>&e;</a>', "other entities"),
        ('<!DOCTYPE a [<!ATTLIST a k CDATA "1">]><a/><?xml version="1.0"?><a/>', "other rules for attributes"),
        ('<?xml version="1.0"?><a><b/><?xml version="1.0"?><a/></a>', "truncated"),
        ('<?xml version="1.0"?><a/><?xml version="1.0"?>', "found the end"),
        ("<a/>\uff21<a/>", "outside the root"),
        ('<!DOCTYPE a [<!ATTLIST a k "1">]><a/>', "expected XML"),
        ("<!DOCTYPE a [<!ELEMENT a <a/>", "expected XML"),
    ],
)
def test_what_has_no_plain_meaning_is_refused(write, text, cause):
    assert cause in at_any_cuts(SIZE, write("a.xml", text))[0]


def test_white_space_does_not_hide_an_encoding(write):
    path = write("a.xml", b'\n<?xml version="1.0" encoding="ISO-8859-1"?><a>\xc3\xa9</a>')
    found = at_any_cuts(query("string(/a)"), path)[0]
    assert found == "Ã©" or "must come first" in found


def test_a_long_mended_subset_keeps_its_defaults(write):
    subset = '<!ATTLIST a k CDATA "7"\n' + "<!ELEMENT b EMPTY>> x CDATA #IMPLIED\n" * 300 + '<!ENTITY e "]>">'
    assert at_any_cuts(query('count(/a[@k=7][.="]>"])'), write("a.xml", f"<!DOCTYPE a [{subset}]><a>&e;</a>"))[0] == 1


def test_entity_files_are_read_only_beside_the_document(write, tmp_path, capfd):
    (tmp_path / "in").mkdir()
    write("out.ent", '<!ENTITY far "x">')
    write("in/a.dtd", '<!ENTITY % near SYSTEM "near.ent">%near;<!ENTITY % out SYSTEM "../out.ent">%out;')
    near = write("in/near.ent", '<?xml encoding="ISO-8859-1"?><!ENTITY eacute "ours">')
    path = write("in/a.xml", '<!DOCTYPE a SYSTEM "a.dtd"><a><b>&eacute;</b><c>&far;</c></a>')
    assert at_any_cuts(query("string(//b)"), path) == ("ours", {}, [])
    assert "not defined" in at_any_cuts(query("string(//c)"), path)[0]
    assert "is the DTD" in the_error(in_process(capfd, path, "--xpath", "//b", "--output", near), 2)


@pytest.mark.parametrize(
    ("written", "read", "kind"),
    [
        (b"\xe2\x82", "\ufffd\ufffd", "invalid bytes"),
        (b"&nope;", "&nope;", "undefined entities"),
        (b"R&D &#", "R&D &#", "stray ampersands"),
        (b"&#55356;&#0;", "\ufffd\ufffd", "references to no character"),
    ],
)
def test_lenient_repairs_are_counted(write, direction, written, read, kind):
    text, value = written + b"&#55356;&#57153;&eacute;", f"{read}🍁é"
    path = write("a.xml", b'<r k="%b">' % text + b"<a>%b</a><![CDATA[&]]>" % text * 5 + b"</r>")
    assert "--lenient" in at_any_cuts(query("//a/text()"), path)[0]
    rows, repairs, _ = at_any_cuts(query("//a/text()"), path, "lenient")
    [(name, repair)] = repairs.items()
    assert (rows, repair["count"]) == ([value] * 5, 6 if written == b"&nope;" else 12)
    assert name.startswith(kind)
    with pytest.warns(UserWarning, match="."):
        root = etree.fromstring(bsp.xpath("//a", path, prune=True, lenient=True).encode())
    assert (root.get("k"), root[0].text) == (value, value)


def test_invalid_bytes_in_the_prolog_and_in_names(write):
    path = write("a.xml", b'<!-- \xa9 --><!DOCTYPE a [<!ENTITY e "\xe9">]><a><b\xff>&e;</b\xff></a>')
    assert "--lenient" in at_any_cuts(SIZE, path)[0]
    rows, repairs, _ = at_any_cuts(query("/a/*"), path, "lenient")
    assert (len(rows), repairs["invalid bytes became U+FFFD"]["count"]) == (1, 4)
    assert at_any_cuts(query("string(/a)"), path, "lenient")[0] == "\ufffd"


SEEDS = [
    '<?xml version="1.0"?>\n<!--c--><r><a b="1" c=\'&lt;]]>\'>x&#233;é</a><é·/><![CDATA[<&]]]><?p q?><!-- - --></r>\n',
    '<!DOCTYPE r [<!ENTITY e "v&#38;#65;]]"><!ATTLIST a k ID #IMPLIED>]><r><a k=" 1" kk="&e;">]]&e;</a>🍁</r><?z?>',
    '<?xml version="1.0" encoding="US-ASCII"?><r><a x="" y=""/><a><b/>&#x41;</a ></r>',
    '<?xml version="1.0" encoding="ISO-8859-1"?><r><a x="" y=""/><?xmm?><b>text</b></r><!---->',
]
PIECES = [
    *(bytes([byte]) for byte in b"<>&;#'\"=/!?-] \0\1\x7f\x80\xb7\xe9\xffxl1:"),
    *"é · \u00d7 \ufffe \u0300 🍁 ]]> -- <a/> </r><r> &#1; &#xD800; &eacute; &e;".encode().split(b" "),
    *b"<?xml?> <?XmL?> <!DOCTYPE\tr>".split(b" "),
    b' x=""',
]


def mutant(source):
    data = bytearray(source.choice(SEEDS).encode())
    for _ in range(source.choice([1, 1, 1, 2])):
        at = source.randrange(len(data) + 1)
        data[at : at + source.choice([0, 0, 1, 2])] = source.choice([b"", *PIECES])
    return bytes(data)


def expat_reads(data):
    try:
        expat.ParserCreate().Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError):
        return False
    return True


def test_strict_agrees_with_expat(write, monkeypatch):
    source, verdicts = random.Random(1), []
    for _ in range(MUTANTS):
        path = write("a.xml", data := mutant(source))
        monkeypatch.setattr(reader, "BLOCK", 1024)
        whole = result_of(SIZE, path, (), "strict")
        monkeypatch.setattr(reader, "BLOCK", source.choice([8, 13, 1024]))
        assert result_of(SIZE, path, source.sample(range(1, len(data)), 3), "strict") == whole, data
        verdicts.append(whole[1] is not None)
        assert verdicts[-1] == expat_reads(data) or "change the tree" in str(whole[0]), (data, whole)
    assert min(verdicts.count(True), verdicts.count(False)) > MUTANTS // 20
