"""The README's first screen, and what it promises without an example. test_docs.py runs its tour."""

import bz2
import gzip
import json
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
def test_the_first_three_commands(write, tmp_path, capfd, suffix):
    compress = {"bz2": bz2, "gz": gzip, "zst": zstd}[suffix].compress
    dump, table = write(f"dump.xml.{suffix}", compress(BOOKS.read_bytes())), tmp_path / "dump.parquet"
    assert "/books/book/author,4,2,string,Darwin" in in_process(capfd, dump, module=launch).stdout
    assert "b3,Numerical Taxonomy" in in_process(capfd, dump, "--limit", 5, module=launch).stdout
    assert in_process(capfd, dump, "--output", table, "--workers", 2, module=launch).returncode == 0
    assert pq.read_table(table)["year"].to_pylist() == YEARS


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
