"""Bad input gives one message, the same wherever the cuts fall."""

import numpy as np
import pytest
from forests import as_npy
from support import every_cut, in_process, run_cut, the_error

import bsp
from bsp.formats import reader
from bsp.trees.jobs import HomJob

pytestmark = pytest.mark.kernels

NPY = as_npy([(1, [(2, [])])])

BAD = [
    ("a.tokens", "1 2 / ", 6, "1 of its nodes still open"),
    ("a.tokens", "1 2 / / / 3 /", 8, "closes no node"),
    ("a.tokens", "1 2x / /", 2, "found '2x'"),
    ("a.tokens", " \n", 2, "no tree"),
    ("a.npy", NPY[:-3], len(NPY) - 3, "truncated"),
    ("a.npy", NPY + b"x", len(NPY), "padded"),
    ("a.npy", NPY + bytes(12), len(NPY), "padded"),
    ("a.json", '[{"a": [1], }]', 12, "trailing comma"),
    ("a.json", '{"a": {"b": 1}, x}', 16, "an object is open"),
    ("a.npy", NPY[:-4] + NPY[-12:-8], len(NPY), "2 of its nodes still open"),
    ("a.npy", NPY[:-12] + NPY[-4:] * 3, len(NPY) - 8, "no node to close"),
    ("a.npy", "Not found", 0, "expected a NumPy array"),
    ("a.xml", "<a><b></b>", 10, "still open"),
    ("a.xml", "<a><b></b></a", 13, "ends inside a tag"),
    ("a.xml", "<a></a></a>", 7, "</a> closes no element"),
    ("a.xml", "<a><b><c/><c/></d></a>", 14, "</d> does not match the start tag <b> at byte 3"),
    ("a.xml", "<a><b></a></b><", 6, "</a> does not match the start tag <b>"),
    ("a.xml", "<a><!-- <b/> </a>", 3, "comment is never closed"),
    ("a.xml", "<a><![CDATA[ </a>", 3, "CDATA section is never closed"),
    ("a.xml", "<a><b/>1 < 2</a>", 10, "write '<' as &lt;"),
    ("a.xml", '<a><b c="d></b></a>', 11, "is a quote missing?"),
    ("a.xml", "<a><b c=d/></a>", 8, "a quoted value"),
    ("a.xml", "<a/>\nrest<a/>", 5, "outside the root"),
    ("a.xml", '<a><b v="1.2.3"/></a>', 9, "'1.2.3' is not a number"),
    ("a.xml", '<!DOCTYPE a [<!ENTITY e "<b/>">]><a>&e;</a>', 36, "holds markup"),
    ("a.xml", '<!DOCTYPE a [<!ENTITY e "&#60;b/>">]><a>&e;</a>', 40, "holds markup"),
    ("a.nwk", "(a:1,b:1.2.3);", 7, "'1.2.3' is not a number"),
    ("a.nwk", "(a,(b,c)", 8, "truncated"),
    ("a.nwk", "(a,(b,c);", 8, "1 '(' still open"),
    ("a.nwk", "(a,b));", 5, "closes no '('"),
    ("a.nwk", "(a,b),c;", 5, "outside every parenthesis"),
    ("a.nwk", "(a,b[c,d);", 4, "comment is never closed"),
    ("a.nwk", "(a,'b,c);", 3, "label is never closed"),
    ("a.nwk", "(a,b)(c,d);", 5, "expected ','"),
    ("a.nwk", "[only a comment]", 16, "no tree"),
    ("a.nex", "(a,b);", 0, "found Newick"),
    ("a.nex", "#NEXUS begin data; end;", 23, "no TREES block"),
    ("a.nex", "#NEXUS begin trees; tree a (b,c);", 27, "expected the '='"),
    ("a.nex", "#NEXUS begin trees; tree a=(b,c); tree b = ", 43, "truncated"),
    ("a.nex", "#NEXUS begin trees; tree a=(b,c); tre", 34, "truncated"),
    ("a.nex", "#NEXUS begin trees; tree a=(b,c); (d,e);", 34, "expected a command"),
    ("a.nex", "#NEXUS begin trees; tree a=(b,c); tree=(d,e);", 34, "a tree's name"),
    ("a.nex", "#NEXUS begin trees; tree a=(b,c); end; [", 39, "comment is never closed"),
    ("a.nex", "#NEXUS begin taxa; taxlabels 'a; end;", 29, "quoted word is never closed"),
    ("a.nwk", "#NEXUS begin trees; tree a=(b,c);", 0, "found NEXUS"),
    ("a.json", "<!DOCTYPE html><html>404</html>", 0, "expected json, found an HTML page"),
    ("a.json", " \n", 2, "no tree"),
    ("a.json", '[1,[2],"a":3,4]', 7, "an array is open here"),
    ("a.json", '[1,2,"a":3,"b":4]', 5, "an array is open here"),
    ("a.json", '{"a":[1,2],3,"b":4}', 11, "an object is open here"),
    ("a.json", '{"a":[[1],2]]', 12, "an object is open here"),
    ("a.json", '[{"a":1},[2]}', 12, "an array is open here"),
    ("a.json", '{"a":1,}', 7, "trailing comma"),
    ("a.json", "[1,]", 3, "trailing comma"),
    ("a.json", "[1,nan]", 3, "found 'nan]'"),
    ("a.json", "[[1]\n[2]]", 5, "expected ','"),
    ("a.json", "[1]true", 3, "nothing to part them"),
    ("a.json", "[1],\n[2]", 3, "outside every array"),
    ("a.json", '[1]\n"a":2', 4, "outside every object"),
    ("a.json", "[[1]]]", 5, "closes nothing"),
    ("a.json", "[[1],[2]", 8, "1 of its nodes still open"),
    ("a.json", '[1,{"a":', 8, "truncated"),
    ("a.json", '[1,"a,[2]]', 3, "never closed"),
    ("a.json", '[1,"a\n",2]', 5, "a string cannot hold"),
    ("a.json", "[1,01]", 3, "'01' is not a JSON number"),
]


def outcomes_at_every_cut(path):
    reduction = HomJob("sum", "@v")([])
    for cuts in every_cut(path):
        try:
            yield run_cut(lambda _: reduction, path, cuts).answer
        except bsp.InputError as error:
            yield str(error)


@pytest.mark.parametrize(("name", "content", "offset", "cause"), BAD, ids=[f"{bad[0]} {bad[3]}" for bad in BAD])
def test_the_error_is_the_same_at_every_cut(write, windows, name, content, offset, cause):
    path = write(name, content)
    [message] = set(outcomes_at_every_cut(path))
    assert message.startswith(f"{path}: byte {offset}")
    assert cause in message


def test_the_message_has_the_line(write, capfd):
    path = write("a.xml", "<a>\n<b>\n</c>\n</a>")
    message = the_error(in_process(capfd, path))
    assert message == f"{path}: byte 8 (line 3): the end tag </c> does not match the start tag <b> at byte 4"


def test_files_that_cannot_be_read(write, tmp_path, capfd):
    assert "No such file" in the_error(in_process(capfd, tmp_path / "missing.xml"))
    assert "folder" in the_error(in_process(capfd, tmp_path))
    assert "empty" in the_error(in_process(capfd, write("empty.nwk", "")))
    assert "--format" in the_error(in_process(capfd, write("notes.txt", "Dear reader")))
    np.save(tmp_path / "wide.npy", np.array([1, -(2**31)]))
    assert "int32" in the_error(in_process(capfd, tmp_path / "wide.npy"))


def test_a_tree_does_not_continue_in_the_next_file(write):
    with pytest.raises(bsp.InputError, match=r"one\.tokens.*still open"):
        bsp.reduce("size", [write("one.tokens", "1 2 /"), write("two.tokens", "/")])


def test_a_token_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(reader, "TOKEN_LIMIT", 1 << 20)
    with pytest.raises(bsp.InputError, match="longer than the limit of 1 MiB"):
        bsp.reduce("size", write("a.nwk", "(a,'" + "b" * (5 << 20) + "');"))
