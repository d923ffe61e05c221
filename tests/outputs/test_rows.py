"""Rows in each output format, on each engine, and what happens when writing fails."""

import csv
import io
import json
import os
import resource
import subprocess
import sys
from xml.sax.saxutils import escape

import duckdb
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from lxml import etree
from support import in_process, python, the_error

import bsp
import mapreduce_facade as mr

TEXTS = ["plain", 'a "quote", a\ttab', "two\nlines\r", "back\\slash 木", "=1+1", "-5", "@you", ""]
COLUMNS = {
    "t": "t",
    "n": "number(@n)",
    "all": "string-join(t | @n, '|')",
    "top": "../@id",
    "count": "count(t)",
    "has": "boolean(t)",
}
ROWS = [
    {"t": text, "n": 1e15 * n + 0.5 * (n == 0), "top": "T", "count": 1, "has": True} for n, text in enumerate(TEXTS)
]
ROWS = [{**row, "all": f"{row['n']}|{row['t']}"} for row in ROWS] + [
    {"t": None, "n": None, "all": "", "top": "T", "count": 0, "has": False}
]
FLAGS = [word for name, expression in COLUMNS.items() for word in ("--column", f"{name}={expression}")]


@pytest.fixture
def records(write):
    body = "".join(f'<r n="{row["n"]}"><t>{escape(row["t"], {chr(13): "&#13;"})}</t></r>' for row in ROWS[:-1])
    return write("records.xml", f'<all id="T">{body}<r/></all>')


@pytest.mark.parametrize("chunks", [1, 7, 60])
def test_parquet_and_json_lines_are_verbatim(records, tmp_path, chunks):
    for name in ("a.parquet", "a.JSONL"):
        assert bsp.xpath("/all/r", records, columns=COLUMNS, output=tmp_path / name, chunks=chunks) == len(ROWS)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == ROWS
    assert list(map(json.loads, (tmp_path / "a.JSONL").read_text().splitlines())) == ROWS
    assert sorted(os.listdir(tmp_path)) == ["a.JSONL", "a.parquet", "records.xml"]


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_delimited_text_guards_formulas(records, tmp_path, capfd, name, delimiter):
    def written(*flags):
        done = in_process(
            capfd, records, "--xpath", "/all/r", *FLAGS, "--output", tmp_path / name, "--chunks", 5, *flags
        )
        assert done.stdout == ""
        return list(
            csv.DictReader(io.StringIO((tmp_path / name).read_bytes().decode(), newline=""), delimiter=delimiter)
        ), done.stderr

    rows, notices = written()
    assert [row["t"] for row in rows] == [*TEXTS[:4], "'=1+1", "-5", "'@you", "", ""]
    assert [row["n"] for row in (rows[0], rows[1], rows[-1])] == ["0.5", "1000000000000000", ""]
    assert "2 of the fields as formulas" in notices
    rows, notices = written("--verbatim")
    assert ([row["t"] for row in rows[:-1]], "formulas" in notices) == (TEXTS, False)


def test_standard_output(records, capfd):
    assert (
        in_process(capfd, records, "--xpath", "//r[1] | //r[5]/t/text()").stdout
        == '<r n="0.5"><t>plain</t></r>\n=1+1\n'
    )
    assert in_process(capfd, records, "--xpath", "//r[not(t)]", "--column", "a=t").stdout == "a\n\n"
    assert in_process(capfd, records, "--xpath", "//none", "--column", "a=t").stdout == "a\n"


@pytest.mark.parametrize("algorithm", ["hybrid", "simplified"])
def test_each_engine_and_its_workdir(engine, records, tmp_path, algorithm):
    def extract():
        return mr.xpath(
            "/all/r", records, columns=COLUMNS, chunks=3, engine=engine, algorithm=algorithm, workdir=tmp_path / "work"
        )

    assert extract().to_pylist() == extract().to_pylist() == ROWS
    for spool in (tmp_path / "work").glob("*/*.0"):
        spool.write_bytes(spool.read_bytes().upper())
    assert extract().to_pylist() == ROWS


def test_several_ranks(records, tmp_path):
    done = python("-m", "bsp.run", records, "--xpath", "/all/r", *FLAGS, "--output", tmp_path / "a.parquet", ranks=3)
    assert (done.returncode, done.stdout, "9 rows" in done.stderr) == (0, "", True)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == ROWS


def test_a_table_wider_than_one_word_of_steps(write):
    body = "".join(
        "<r><g>" + "".join(f"<c{n}>{row}.{n}{'0' * n}</c{n}>" for n in range(70)) + "</g></r>" for row in range(5)
    )
    columns = {f"c{n}": f"g/c{n}" for n in range(70)}
    table = bsp.xpath("/all/r[position() > 1]", write("a.xml", f"<all>{body}</all>"), columns=columns, chunks=9)
    assert table.to_pylist() == [{f"c{n}": f"{row}.{n}{'0' * n}" for n in range(70)} for row in range(1, 5)]


@pytest.mark.parametrize(
    ("name", "records", "columns"),
    [
        ("pubmed4.xml", "//Author", ["../../../PMID", "LastName", "../../ArticleTitle", "count(.//Affiliation)"]),
        ("dblp-sample.xml", "/dblp/*", ["@key", "title", "year", "count(author)"]),
        ("uniprot_multi_ex.xml", "/u:uniprot/u:entry/u:dbReference", ["../u:accession", "@id", "u:property[1]/@value"]),
    ],
)
def test_real_tables_equal_lxmls(corpus, name, records, columns):
    def cell(node, column):
        return (
            node.xpath(column if "count" in column else f"string({column})", namespaces=bound)
            if node.xpath(f"string({column}) or boolean({column})", namespaces=bound)
            else None
        )

    tree = etree.parse(
        corpus / "xml" / name, etree.XMLParser(load_dtd=name.startswith("dblp"), resolve_entities=True, no_network=True)
    )
    bound = {"u": tree.getroot().nsmap[None]} if "u:" in records else {}
    expected = [{column: cell(node, column) for column in columns} for node in tree.xpath(records, namespaces=bound)]
    table = bsp.xpath(
        records, corpus / "xml" / name, columns={column: column for column in columns}, namespaces=bound, chunks=7
    )
    assert table.to_pylist() == expected != []


def test_a_failure_keeps_the_earlier_file_and_leaves_nothing(write, tmp_path, capfd):
    path, earlier = write("a.xml", "<all>" + "<r>some text</r>" * 20_000 + "</all>"), write("out.csv", "earlier")
    words = ["--xpath", "//r", "--column", "t=.", "--output", earlier]
    assert "still open" in the_error(in_process(capfd, write("b.xml", path.read_bytes()[:-6]), *words))
    full_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
    assert "cannot write" in the_error(python("-m", "bsp.run", path, *words, preexec_fn=full_disk))
    assert "No space left" in the_error(in_process(capfd, path, *words[:-1], "/dev/full"))
    assert "is an input" in the_error(in_process(capfd, path, "--xpath", "//r", "--output", path), 2)
    assert (earlier.read_text(), sorted(os.listdir(tmp_path))) == ("earlier", ["a.xml", "b.xml", "out.csv"])


def test_piping_into_head_ends_quietly(write):
    path = write("a.xml", "<all>" + "<r>some text</r>" * 100_000 + "</all>")
    script = 'set -o pipefail; "$0" -m bsp.run "$1" --xpath //r | head -1'
    done = subprocess.run(["bash", "-c", script, sys.executable, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "<r>some text</r>\n", "")


@pytest.mark.parametrize(("extension", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_a_lone_column_tells_null_from_the_empty_string(write, tmp_path, extension, delimiter):
    texts, numbers = [None, "x", "", None, "y", None], [None, 1, None, 2, 3, None]
    lines = "".join(json.dumps({"t": text, "n": n}) + "\n" for text, n in zip(texts, numbers, strict=True))
    path, output = write("a.jsonl", lines), str(tmp_path / f"a.{extension}")
    bsp.jsonpath("$", path, columns=["t"], output=output)
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False)
    assert pyarrow.csv.read_csv(output, parse_options=parsing, convert_options=nulls)["t"].to_pylist() == texts
    assert [t for (t,) in duckdb.read_csv(output, header=True, allow_quoted_nulls=False).fetchall()] == texts
    bsp.jsonpath("$", path, columns=["n"], output=output)
    assert pyarrow.csv.read_csv(output, parse_options=parsing)["n"].to_pylist() == numbers
    assert [n for (n,) in duckdb.read_csv(output).fetchall()] == numbers


def test_a_bare_column_is_named_by_its_text(write, capfd):
    path = write("a.xml", "<r><e id='7'><title>T</title><tag k='a' v='1'/><tag k='b' v='2'/></e></r>")
    columns = "title", "@id", "tag[@k='b']/@v", "@id>=7", "n (all)=count(tag)", "is=@id=7"
    done = in_process(
        capfd, path, "--verbatim", "--xpath", "//e", *(word for column in columns for word in ("--column", column))
    )
    assert done.stdout == "title,@id,tag[@k='b']/@v,@id>=7,n (all),is\nT,7,2,true,2,true\n"
    done = in_process(capfd, path, "--xpath", "//e", "--column", "title", "--column", "title=@id")
    assert "repeats a name" in the_error(done, 2)
