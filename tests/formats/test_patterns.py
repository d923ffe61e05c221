import re

from support import ROOT

BRACKETS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\n])*\]|\(\?:|\(|\)(?:[*+?]\+)?")


def possessive_groups(source):
    """Yield the opening of each group that is repeated possessively."""
    opened = []
    for bracket in BRACKETS.finditer(source):
        if bracket[0].startswith("("):
            opened.append(source[bracket.start() : bracket.start() + 3])
        elif bracket[0].startswith(")") and opened:
            opening = opened.pop()
            if bracket[0] != ")":
                yield opening


def test_possessive_groups_are_atomic():
    """Before Python 3.11.5, as in Debian 12, a failed turn of `(?:...)*+` keeps what it consumed."""
    assert list(possessive_groups(r"(?:a[(]\)|(b))*+(?>c)++")) == ["(?:", "(?>"]
    found = {path: set(possessive_groups(path.read_text())) for path in (ROOT / "bsp").rglob("*.py")}
    assert {path: openings for path, openings in found.items() if openings - {"(?>"}} == {}
    assert sum(map(bool, found.values())) >= 5
