"""A guess may hold only so many unmatched nodes, unless the tree is shown to be deep."""

import pytest
from support import run_cut

from bsp.formats import reader
from bsp.inputs.chunks import Chunk
from bsp.steps import hill
from bsp.trees.jobs import HomJob

CUTS = range(10_000, 200_000, 10_000)


@pytest.fixture
def held(monkeypatch):
    """Lower the limits, and list how many nodes each hill holds."""
    monkeypatch.setattr(Chunk.__new__, "__defaults__", (100, *Chunk.__new__.__defaults__[1:]))
    monkeypatch.setattr(reader, "BLOCK", 2048)
    monkeypatch.setattr(reader, "LOOKAHEAD", 256)
    sizes, fold = [], hill._fold

    def noting(*arguments):
        built = fold(*arguments)
        sizes.append(built.shape.opens + built.shape.closes)
        return built

    monkeypatch.setattr(hill, "_fold", noting)
    return sizes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", "<r><a><![CDATA[" + "<br>" * 50_000 + "]]></a></r>"),
        ("a.xml", "<r><a/><!--" + "<br>" * 50_000 + "--></r>"),
        ("a.json", '["' + "[" * 200_000 + '"]'),
        ("a.nwk", "(a[" + "(" * 200_000 + "]);"),
    ],
    ids=["CDATA", "comment", "string", "Newick"],
)
def test_hidden_nodes_are_not_kept(write, held, name, text):
    assert run_cut(HomJob("size"), write(name, text), CUTS).answer == 2
    assert max(held) <= 100


@pytest.mark.parametrize(("lead", "rounds"), [(0, 0), (5000, 1)])
def test_a_deep_tree_is_still_folded_side_by_side(write, held, lead, rounds):
    path = write("a.xml", "<r>" + "<b/>" * lead + "<a>" * 30_000 + "</a>" * 30_000 + "</r>")
    outcome = run_cut(HomJob("height"), path, CUTS)
    assert (outcome.answer, len(outcome.refolds)) == (30_001, rounds)
