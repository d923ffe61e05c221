"""How `replace` reads the groups in its replacement."""

import pytest

import bsp

TWELVE = "".join(f"({letter})" for letter in "abcdefghijkl")


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        (TWELVE, "$10", "-j-j"),
        (TWELVE, "$12$1$13$100$010", "-laa3j0j-laa3j0j"),
        (TWELVE, "$12$11$10$9$8$7$6$5$4$3$2$1.", "-lkjihgfedcba.-lkjihgfedcba."),
        ("(a)[a-l]+", "$10", "-a0-a0"),
        ("(a)[a-l]+", "<$2$25>", "-<5>-<5>"),
        ("(a)b[c-l]+", r"\\1\$1$0", r"-\1$1abcdefghijkl" * 2),
        (r"\(?[](]?[[:digit:](]?\Q(\E?(?:a)(?P<n>b)((c)d)\w+", "$3$2$1", "-ccdb-ccdb"),
    ],
)
def test_groups(write, pattern, replacement, expected):
    path = write("a.xml", "<r><a>-abcdefghijkl-abcdefghijkl</a><a>é</a><a/></r>")
    found = bsp.xpath("//a", path, columns={"v": f"replace(., '{pattern}', '{replacement}')"})
    assert found["v"].to_pylist() == [expected, "é", ""]
