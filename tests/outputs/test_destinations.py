"""Any format under any name, and outputs at URLs."""

import gzip
import io
import json
import os

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, in_process, python, the_error

import bsp
import mapreduce_facade
from bsp import run
from bsp.cli import command
from bsp.outputs import stores

EXAMPLES = ROOT / "docs/examples"
ROWS = [{"n": n, "k": "ab"[n % 2], "s": f"x\n{n},"} for n in range(300)]
QUERY = "--jsonpath", "$.items[*]", "--column", "n", "--column", "k", "--column", "s"


@pytest.fixture
def document(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("in.json", json.dumps({"title": "t", "items": ROWS}))


@pytest.mark.parametrize(
    "job", [QUERY, pytest.param(("--all-columns",), marks=pytest.mark.more)], ids=["a query", "no query"]
)
@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "json", "arrow", "parquet"])
def test_to(document, tmp_path, capfdbinary, job, format):
    import pyarrow.csv

    def delimited(delimiter):
        options = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
        return lambda data: pyarrow.csv.read_csv(io.BytesIO(data), parse_options=options).to_pylist()

    read = {
        "csv": delimited(","),
        "tsv": delimited("\t"),
        "jsonl": lambda data: list(map(json.loads, data.splitlines())),
        "json": json.loads,
        "arrow": lambda data: pa.ipc.open_file(data).read_all().to_pylist(),
        "parquet": lambda data: pq.read_table(io.BytesIO(data)).to_pylist(),
    }[format]
    words = [str(document), *job, "--to", format, "--chunks", "5", "--workers", "2"]
    for output in ([], ["--output", "named.txt"]):
        assert command.status_of(run.PARSER, run.work, [*words, *output]) == 0
    assert read(capfdbinary.readouterr().out) == read((tmp_path / "named.txt").read_bytes()) == ROWS


@pytest.mark.parametrize("where", ["n < 0", "n == 150", "n < 3 || n > 290"])
def test_an_array_of_few_values(document, tmp_path, capfd, where):
    due = [row["s"] for row in ROWS if eval(where.replace("||", "or"), dict(row))]
    words = document, "--jsonpath", f"$.items[?{where.replace('n', '@.n')}].s", "--to", "json", "--chunks", 9
    assert json.loads(in_process(capfd, *words, "--workers", 2).stdout) == due
    in_process(capfd, *words, "--output", "a.json.gz")
    assert json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes())) == due


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "brotli", "lz4", "none"])
def test_compression(document, codec):
    bsp.tables(None, document, output="a.parquet", compression=codec, workers=2, chunks=3)
    assert pq.read_table("a.parquet").to_pylist() == ROWS
    for path in ("a.parquet", "_a.parquet.rest/envelope.parquet"):
        assert (
            pq.read_metadata(path).row_group(0).column(0).compression == codec.replace("none", "uncompressed").upper()
        )


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("shop.json --jsonpath $.items[*] --column id", "rows.csv"),
        ("shop.json --jsonpath $.items[*]", "rows.txt"),
        ("shop.json --jsonpath $.items[0] --prune", "rows.json"),
        ("shop.json --all-columns --sql FROM(rows)", "rows.csv"),
        ("shop.json --column id", "items.csv"),
        ("shop.json --schema", "rows.csv"),
        ("apes.nwk --per-node leaves", "rows.csv"),
        ("apes.nwk --prune --tips tips.txt", "tree.nwk"),
    ],
)
def test_braces_are_never_a_name(tmp_path, monkeypatch, capfd, words, name):
    monkeypatch.chdir(EXAMPLES)
    words = words.replace("FROM(rows)", 'FROM"rows"').split()
    done = in_process(capfd, *words, "--output", tmp_path / f"{{}}.{name.partition('.')[2]}")
    assert os.listdir(tmp_path) == [name], done


@pytest.mark.parametrize(
    "words",
    [
        "shop.json --jsonpath $.items[*].id --aggregate sum",
        "shop.json --jsonpath $.items[0] --prune",
        "apes.nwk --hom leaves",
        "apes.nwk --prune --tips tips.txt",
    ],
)
def test_what_is_no_table_has_no_such_format(monkeypatch, capfd, words):
    monkeypatch.chdir(EXAMPLES)
    the_error(in_process(capfd, *words.split(), "--to", "csv"), 2)


def test_keywords_that_python_refuses(document):
    with pytest.raises(bsp.UsageError, match="`to` needs an output"):
        bsp.schema(document, to="csv")
    for package in (bsp, mapreduce_facade):
        with pytest.raises(TypeError, match="outptu"):
            package.schema(document, outptu="a.csv")


def check_outputs_at(url, document, monkeypatch):
    files, top = fsspec.url_to_fs(url)

    def listed():
        files.invalidate_cache()
        return sorted(path.removeprefix(f"{top}/") for path in files.find(top))

    def rows(*names):
        return [row for name in names for row in pq.read_table(io.BytesIO(files.cat(f"{top}/{name}"))).to_pylist()]

    bsp.tables(None, document, output=f"{url}/a.parquet", workers=2)
    assert listed() == ["_a.parquet.rest/envelope.parquet", "a.parquet"]
    assert rows("a.parquet") == ROWS
    bsp.jsonpath("$.items[0]", document, all_columns=True, output=f"{url}/a.parquet")
    assert (listed(), rows("a.parquet")) == (["a.parquet"], ROWS[:1])
    bsp.jsonpath("$.title", document, prune=True, output=f"{url}/a.json.gz")
    assert json.loads(gzip.decompress(files.cat(f"{top}/a.json.gz"))) == {"title": "t"}

    options = {"output": f"{url}/lake/d/", "partition_by": "k", "workers": 2, "chunks": 4}
    bsp.tables(None, document, **options)
    mapreduce_facade.tables(None, document, append=True, **options)
    before = listed()
    assert [os.path.dirname(name) for name in before[2::2]] == ["lake/_d.rest/envelope", "lake/d/k=a", "lake/d/k=b"]
    assert [row["n"] for row in rows(*before[-2:])] == list(range(1, 300, 2)) * 2

    with pytest.raises(bsp.UsageError, match="it is a folder"):
        bsp.tables(None, document, output=f"{url}/lake", to="csv")
    with pytest.raises(bsp.UsageError, match="is an input"):
        bsp.jsonpath("$.title", f"{url}/*.gz", output=f"{url}/a.json.gz")

    def move_one(store, moves):
        move(store, moves[:1])
        if len(moves) > 1:
            raise ConnectionError(url)

    with pytest.raises(bsp.UsageError, match="not empty"):
        bsp.tables(None, document, **options)
    with pytest.raises(bsp.Error, match="'n' is string here"):
        bsp.tables(None, document, append=True, types={"items": {"n": "string"}}, **options)
    move = stores.Server.move
    monkeypatch.setattr(stores.Server, "move", move_one)
    with pytest.raises(bsp.Error, match=r"d/: ConnectionError$"):
        bsp.tables(None, document, append=True, **options)
    assert listed() == before


def test_in_memory_which_workers_do_not_share(document, monkeypatch):
    check_outputs_at("memory://outputs", document, monkeypatch)


@pytest.mark.more
def test_on_ftp(ftp, document, monkeypatch):
    (ftp[0] / "out").mkdir()
    check_outputs_at(f"ftp://ann:hunter2@{ftp[1]}/out", document, monkeypatch)
    assert not list(ftp[0].rglob(".hillfold*"))


@pytest.mark.more
@pytest.mark.parametrize("name", ["b.csv", "b/", "b.txt", "b.parquet.gz"])
@pytest.mark.parametrize("password", ["hunter2", "hunter3"])
def test_no_password_is_shown(ftp, document, tmp_path, capfd, name, password):
    url = f"ftp://ann:{password}@{ftp[1]}/{name}"
    done = in_process(capfd, document, "--all-columns", "--output", url, "--explain", "--report", "r.json")
    assert (done.returncode == 0) == (password == "hunter2" and name in ("b.csv", "b/")), done
    assert f"ftp://{ftp[1]}/{name}" in done.stderr
    assert "hunter" not in done.stderr + "".join(path.read_text() for path in tmp_path.glob("r.json"))


def test_a_file_url(document, tmp_path):
    bsp.tables(None, document, output=(tmp_path / "a b.parquet").as_uri())
    assert pq.read_table("a b.parquet").to_pylist() == ROWS


@pytest.mark.s3
def test_on_s3(s3, document, monkeypatch):
    check_outputs_at("s3://dumps/out", document, monkeypatch)


@pytest.mark.s3
def test_ranks_write_a_bucket(s3, document):
    s3.mkdir("whole")
    words = "-m", "bsp.run", document, *QUERY, "--partition-by", "s", "--limit", 20, "--output"
    done = python(*words, "s3://whole", ranks=3)
    assert done.returncode == 0, done.stderr
    s3.invalidate_cache()
    assert sorted(pq.read_table("whole", filesystem=s3).to_pylist(), key=lambda row: row["n"]) == ROWS[:20]
    assert len(s3.find("whole")) == 20
    s3.mkdir("top")
    with pytest.raises(bsp.UsageError, match=r"'envelope' has no room beside s3://top/; give --output 's3://top/{}/'"):
        bsp.tables(None, document, output="s3://top/")
    assert bsp.tables(None, document, output="s3://top/{}/") == {"items": 300, "envelope": 1}
    assert "no such bucket" in the_error(python(*words, "s3://missing/d/"))
    assert not s3.exists("missing")
    refused = python(*words, "s3://dumps/d/", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "hunter3"})
    assert the_error(refused) == "cannot write s3://dumps/d/: the server refuses access"
