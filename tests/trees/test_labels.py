"""What we spell reads back the same."""

import random

import pyarrow as pa
import pytest

import bsp
from bsp.errors import Error
from bsp.trees.labels import spelled_annotations, spelled_nodes


def texts(*items):
    return pa.array(items, pa.large_string())


def test_random_names_and_annotations_read_back(tmp_path):
    source, written = random.Random(1), []
    while len(written) < 400:
        name, value = ("".join(source.choices("ab1 ,;:()[]{}='\"&_é\t-", k=source.randint(1, 5))) for _ in "nv")
        try:
            columns = {"k": texts(value), "n": pa.array([len(written)])}
            written.append((name, value, spelled_nodes(texts(name), pa.array([0.1]), columns)[0].as_py()))
        except Error:
            assert set(value) & set("[]") or set("'\"") <= set(value)
    (path := tmp_path / "a.nwk").write_text(f"({','.join(node for *_, node in written)});")
    rows = bsp.per_node("@k,@n,value", path, nodes="leaves").to_pylist()
    assert [(row["name"], row["@k"], row["@n"], row["value"]) for row in rows] == [
        (name, value, number, 0.1) for number, (name, value, _) in enumerate(written)
    ]


def test_nulls_are_left_out_and_lists_are_in_braces():
    columns = {"a": pa.array([1, None, None]), "b": pa.array([[1.5, 2], [], None])}
    assert spelled_annotations(columns).to_pylist() == ["[&a=1,b={1.5,2}]", "[&b={}]", ""]


@pytest.mark.parametrize("key", ["a=b", "a]", "", "&a", "E coli", "a "])
def test_a_key_that_would_not_read_back_is_refused(key):
    with pytest.raises(bsp.UsageError, match="plainer name"):
        spelled_annotations({key: texts("x")})
