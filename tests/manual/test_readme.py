"""The README's first screen, and what it promises without an example. test_docs.py runs its tour."""

import bz2
import gzip
import json
import re
import shlex
import sys

import pyarrow.parquet as pq
import pytest
from support import ROOT, in_process, python

import bsp
from bsp.cli import launch

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BOOKS = ROOT / "docs/examples/books.xml"
YEARS = [1859, 1917, 1973]


@pytest.mark.parametrize("suffix", ["bz2", "gz", "zst"])
def test_the_three_kinds_of_job(write, tmp_path, monkeypatch, capfd, suffix):
    monkeypatch.chdir(tmp_path)
    write(f"dump.xml.{suffix}", {"bz2": bz2, "gz": gzip, "zst": zstd}[suffix].compress(BOOKS.read_bytes()))
    write("birds.nwk", "(emu:3,kiwi:2):1;")
    lines = re.findall(r"(?m)^hillfold (.*)", (ROOT / "README.md").read_text().replace(".bz2", f".{suffix}"))
    table, query, tree = (
        in_process(capfd, *shlex.split(line, comments=True), "--workers", 2, module=launch) for line in lines
    )
    assert table.returncode == 0 and pq.read_table("dump.parquet")["year"].to_pylist() == YEARS
    assert query.stdout == "2\n"
    assert tree.stdout == "node,parent,name,clade_length\n0,,,6\n1,0,emu,3\n2,0,kiwi,2\n"


def test_the_same_command_under_mpirun(tmp_path):
    table, report = tmp_path / "dump.parquet", tmp_path / "report.json"
    done = python(
        "-c", "from bsp.cli.launch import main; main()", BOOKS, "--output", table, "--report", report, ranks=3
    )
    assert done.returncode == 0, done.stderr
    assert (pq.read_table(table)["year"].to_pylist(), json.loads(report.read_text())["ranks"]) == (YEARS, 3)


def test_a_pipe():
    assert python("-m", "bsp.run", "-", "--xpath", "count(//author)", input=BOOKS.read_text()).stdout == "4\n"


def test_a_tree_of_any_depth(write):
    path = write("deep.nwk", "(" * 100_000 + "a:1" + "):1" * 100_000 + ";")
    assert bsp.reduce("sum", path, workers=2, chunks=7) == 100_001
