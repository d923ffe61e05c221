"""Our reading of lark's tables, beside lark's own."""

import random

import lark
import pytest

from bsp.queries.language import parsing
from bsp.queries.language.form import QueryError, syntax_error
from bsp.queries.language.jsonpath import grammar as jsonpath
from bsp.queries.language.xpath import grammar

XPATHS = [
    "count( //a [ b and not( @c = 'x' ) or position( ) <= last( ) - 1 ] / text() | / r / * [ 2 ] / .. )",
    '( child:: a | $v ) [ - 1.5 * 2 div b != . ] // p:q / or [ contains( . , "y" , 3 ) ]',
]
JSONPATHS = [
    "$ .a ..b .* [ 'x' , * , 1 , 1 : , : -2 : 3 , : : ] .. [ 0 ]",
    '$ [ ? ! @ .a && ( @ [ 0 ] >= 1e3 || ! ( ^ .b == null ) ) || match( @ , "y" ) ]',
]


def plain(tree):
    if hasattr(tree, "data"):
        return str(tree.data), list(map(plain, tree.children))
    return tree and (tree.type, str(tree))


@pytest.mark.parametrize(("text", "samples"), [(grammar.GRAMMAR, XPATHS), (jsonpath.GRAMMAR, JSONPATHS)], ids="xj")
def test_trees_and_errors_are_those_of_lark(text, samples):
    theirs, source, parsed = lark.Lark(text, start="any", parser="lalr"), random.Random(1), 0
    words = [*" ".join(samples).split(), "#", "é"]
    for _ in range(1500):
        parts = source.choice(samples).split()
        at = source.randrange(len(parts))
        parts[at : at + source.choice([0, 1, 1, 2, 99])] = source.choices(words, k=source.randrange(2))
        query = "".join(part + source.choice(["", " "]) for part in parts)
        try:
            expected = plain(theirs.parse(query))
        except lark.UnexpectedInput as error:
            is_at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
            with pytest.raises(QueryError) as ours:
                parsing.parse_with(text, "any", query)
            assert str(ours.value) == str(syntax_error(query, len(query) if is_at_end else error.pos_in_stream))
        else:
            assert plain(parsing.parse_with(text, "any", query)) == expected
            parsed += 1
    assert 150 < parsed < 1350


def test_tables_are_kept_if_they_can_be_and_made_again_if_torn(tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "_tables", parsing._tables.__wrapped__)

    def parse():
        return plain(parsing.parse_with('one: "if" WORD | WORD\nWORD: /[a-z]+/\n%ignore " "', "one", "if iffy"))

    for folder in (tmp_path / "absent" / "built", tmp_path):
        monkeypatch.setattr(parsing, "BUILT", folder)
        assert parse() == ("one", [("WORD", "iffy")])
    [path] = tmp_path.iterdir()
    path.write_text((whole := path.read_text())[:-9])
    assert (parse(), len(path.read_text()) > len(whole) - 9) == (("one", [("WORD", "iffy")]), True)
    monkeypatch.delattr("bsp.queries.language.lalr.tables_of")
    assert parse() == ("one", [("WORD", "iffy")])
