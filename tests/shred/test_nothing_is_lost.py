"""The tables hold what lxml and json read, however the input arrives and whoever makes them."""

import os
import random
import shutil

import pytest
from support import CASES, CutRequest, piped, python
from table_cases import case
from table_oracle import check_tables
from table_runs import contents, main_table, written

import bsp
import mapreduce_facade
from bsp.driver.request import Request

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of odd names and several roots

COUNT = 4 * int(os.environ.get("HILLFOLD_EXAMPLES", 20))
FEW = 12  # for the ways that start processes
UNDER_MPI = """
import sys, warnings, bsp
warnings.simplefilter("ignore")
for line in open(sys.argv[1]):
    output, *paths = line.split()
    run = bsp.xpath if paths[0].endswith(".xml") else bsp.jsonpath
    run(None, paths, all_columns=True, output=output, chunks=7)
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each case's one file, its split files, and the tables of those."""
    folder, made = tmp_path_factory.mktemp("cases"), []
    for each in map(case, range(COUNT)):
        [whole], parts = each.write(folder), each.write(folder, is_split=True)
        made.append((whole, parts, bsp.tables(None, parts, workers=1)))
    return made


def compare(cases, run, count, without=()):
    """Check that `run` gives the tables of the split files, for the first `count` cases."""
    compared = 0
    for whole, parts, tables in cases[:count]:
        assert contents(run(whole, parts), without) == contents(tables, without), whole
        compared += 1
    assert compared == count


def test_split_files(cases):
    rows = 0
    for whole, parts, tables in cases:
        try:
            check_tables(tables, parts)
        except AssertionError as error:
            raise AssertionError(f"{whole}: {error}") from None
        rows += sum(table.num_rows for table in tables.values())
    assert len(cases) == COUNT
    assert rows > 10 * COUNT


def test_the_cases_are_irregular(cases):
    """A property over tame inputs would prove little."""
    schemas = [" ".join(str(table.schema.types) for table in tables.values()) for _, _, tables in cases]
    for word in ("struct", "list", "json", "double", "int64", "bool", "date32", "#text"):
        assert sum(word in schema for schema in schemas) >= 3, word
    assert sum("envelope" in tables for _, _, tables in cases) >= COUNT // 8
    assert sum(len(tables.keys() - {"envelope"}) > 1 for _, _, tables in cases) >= COUNT // 16
    assert sum(len(parts) > 1 for _, parts, _ in cases) >= COUNT // 4


def test_one_file(cases):
    compare(cases, lambda whole, _: bsp.tables(None, whole), COUNT, ["#file"])


def test_a_pipe(cases):
    def run(whole, _):
        with piped(whole) as pipe:
            return bsp.tables(None, pipe)

    compare(cases, run, COUNT, ["#file"])


def test_a_limit_that_is_not_reached(cases):
    """With a limit, the other tables are not wanted."""
    mains = [(whole, parts, {"rows": next(iter(tables.values()))}) for whole, parts, tables in cases]
    compare(mains, lambda _, parts: {"rows": main_table(parts, limit=10**6)}, COUNT, ["#document"])


@pytest.mark.kernels
def test_any_cuts(cases, monkeypatch, windows):
    source = random.Random(1)
    monkeypatch.setattr(Request, "cut", CutRequest.cut)

    def run(whole, _):
        offsets = range(1, whole.stat().st_size)
        cuts = source.sample(offsets, min(source.choice([1, 3, 25]), len(offsets)))
        monkeypatch.setattr(Request, "cuts", tuple(cuts), raising=False)
        return bsp.tables(None, whole, algorithm=source.choice(["mating", "simplified"]), workers=1)

    compare(cases, run, COUNT, ["#file"])


def test_workers(cases):
    compare(cases, lambda _, parts: bsp.tables(None, parts, workers=3, chunks=8), FEW)


def test_the_rounds(cases, engine):
    compare(cases, lambda _, parts: mapreduce_facade.tables(None, parts, engine=engine, chunks=5), FEW)


@pytest.mark.parametrize("ranks", [None, 3], ids=["alone", "three ranks"])
def test_parquet(cases, tmp_path, ranks):
    """Parts that were written before a late change must be mended."""
    chosen = {tmp_path / f"{number}.parquet": each for number, each in enumerate(cases[: 2 * FEW if ranks else COUNT])}
    lines = (" ".join(map(str, [output, *parts])) for output, (_, parts, _) in chosen.items())
    (tmp_path / "runs").write_text("\n".join(lines))
    done = python("-c", UNDER_MPI, tmp_path / "runs", ranks=ranks)
    assert done.returncode == 0, done.stderr
    for output, (whole, parts, tables) in chosen.items():
        check_tables(found := written(output), parts)
        rows, expected = ({name: rows for name, (_, rows) in contents(each).items()} for each in (found, tables))
        assert rows == expected, whole
    assert len(chosen) >= 2 * FEW


def test_standard_input(cases, tmp_path):
    for number, (whole, parts, _) in enumerate(cases[:4]):
        output, format = tmp_path / f"{number}.parquet", "xml" if whole.suffix == ".xml" else "json"
        words = "-", "--format", format, "--all-columns", "--output", output
        done = python("-m", "bsp.run", *words, input=whole.read_bytes(), text=False)
        assert done.returncode == 0, done.stderr
        check_tables(written(output), parts, knows_files=False)


def test_small_awkward_files():
    paths = [*CASES.glob("*.xml"), *CASES.glob("*.json")]
    for path in paths:
        check_tables(bsp.tables(None, path, chunks=3), [path])
    assert len(paths) >= 7


@pytest.mark.more
@pytest.mark.parametrize(
    ("pattern", "least"),
    [("xml/*", 13), ("json/*", 3), ("jsonpath-cts/*.json", 1), ("jsontestsuite/y_*", 95)],
)
def test_real_files(corpus, tmp_path, pattern, least):
    paths = [path for path in sorted(corpus.glob(pattern)) if path.suffix != ".dtd"]
    for path in paths:
        try:
            check_tables(tables := bsp.tables(None, path), [path])
        except AssertionError as error:
            raise AssertionError(f"{path}: {error}") from None
        assert contents(bsp.tables(None, path, chunks=11)) == contents(tables), path
        limited = {"rows": main_table(path, limit=10**6)}
        assert contents(limited)["rows"] == contents(tables)["rows"], path
        if b"dblp.dtd" not in path.read_bytes()[:200]:  # a pipe has no folder in which to find it
            with piped(shutil.copy(path, tmp_path / path.name)) as pipe:
                assert contents(bsp.tables(None, pipe), ["#file"]) == contents(tables, ["#file"]), path
    assert len(paths) >= least
