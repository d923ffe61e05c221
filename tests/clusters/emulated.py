"""Folds, queries and tables on aarch64, against the standard library. `check-arm` runs this under qemu-user."""

import json
import os
import random
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow.parquet as pq
import pytest
from support import FIGURE_1, python

import bsp
import homs

CUTS = [{"chunks": 1}, {"chunks": 7}]


@pytest.fixture(scope="module")
def records():
    """Strings are of every length around a vector's, and numbers of every size."""
    draw = random.Random(0)
    return [
        {
            "id": draw.randrange(-(2**63), 2**63) >> draw.randrange(64),
            "x": draw.uniform(-2, -1) * 10.0 ** draw.randrange(-3, 15),
            "far": draw.uniform(-1, 1) * 10.0 ** draw.randrange(-300, 300),
            "name": "n" + "".join(draw.choices('ab \\"<&{]é木🌲', k=index % 150)) + ".",
            "tag": draw.choices("pqr", k=draw.randrange(2, 5)),
        }
        for index in range(2000)
    ]


def as_xml(record):
    fields = [(name, record[name]) for name in ("id", "x", "far", "name")] + [("tag", tag) for tag in record["tag"]]
    return "<r>" + "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields) + "</r>"


@pytest.fixture(scope="module")
def folder(records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    (folder / "a.xml").write_text("<all>" + "\n".join(map(as_xml, records)) + "</all>", "utf-8")
    (folder / "a.json").write_text(json.dumps(records))
    (folder / "a.jsonl").write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records), "utf-8")
    return folder


def test_this_is_arm():
    assert os.uname().machine == "aarch64"


def test_the_command_on_two_workers(records, folder):
    assert python("-m", "bsp.run", FIGURE_1, "--chunks", 4, "--workers", 2).stdout == "17\n"
    done = python("-m", "bsp.run", folder / "a.xml", "--xpath", "count(//tag)", "--workers", 2)
    assert done.stdout == f"{sum(len(each['tag']) for each in records)}\n"


@pytest.mark.parametrize("cuts", CUTS)
def test_a_fold(records, folder, cuts):
    assert bsp.reduce("size", folder / "a.xml", **cuts) == 1 + sum(5 + len(each["tag"]) for each in records)
    assert bsp.reduce("leaves", folder / "a.json", **cuts) == sum(4 + len(each["tag"]) for each in records)


@pytest.mark.parametrize("cuts", CUTS)
def test_a_query(records, folder, cuts):
    expected = [each["name"] for each in records if each["id"] > 0 and each["tag"][1] == "q"]
    xml = bsp.xpath("//r[id > 0 and tag[2] = 'q']", folder / "a.xml", columns={"n": "name"}, **cuts)
    rows = bsp.jsonpath("$[?@.id > 0 && @.tag[1] == 'q']", folder / "a.json", columns={"n": "@.name"}, **cuts)
    assert xml["n"].to_pylist() == rows["n"].to_pylist() == expected != []
    assert bsp.jsonpath("$..far", folder / "a.json", aggregate="max", **cuts) == max(each["far"] for each in records)


@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize("name", ["a.xml", "a.json", "a.jsonl"])
def test_a_table(records, folder, tmp_path, name, cuts):
    function = bsp.xpath if name == "a.xml" else bsp.jsonpath
    function(None, folder / name, all_columns=True, output=tmp_path / "a.parquet", **cuts)
    far = str if name == "a.xml" else float  # in XML, a number with an exponent stays text
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == [each | {"far": far(each["far"])} for each in records]


def test_a_fold_that_compiles_here(tmp_path):
    """The flag for an underflow is another bit than on x86-64."""
    product = homs.Homomorphism(leaf=lambda a: a, node=lambda a, below: below, merge=lambda x, y: x * y, unit=1.0)
    (path := tmp_path / "a.nwk").write_text("((a:2,b:3):1,(c:0.5,d:7):1);")
    kept = set(Path(os.environ["HILLFOLD_CACHE"]).glob("*.kernel"))
    assert bsp.reduce(product, path, chunks=4) == 21
    (new,) = set(Path(os.environ["HILLFOLD_CACHE"]).glob("*.kernel")) - kept
    code = new.read_bytes().split(b"\n", 2)[2]
    assert (code[:4], code[18]) == (b"\x7fELF", 183)  # EM_AARCH64
    path.write_text("(a:1e-200,b:1e-200);")
    with pytest.warns(UserWarning, match="too small for float64"):
        assert bsp.reduce(product, path) == 0
