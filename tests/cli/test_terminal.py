"""What someone at a terminal sees."""

import json
import os
import pty
import re
import subprocess
import sys
import termios

import pytest
from rich.cells import cell_len
from support import ROOT, in_process

from bsp.cli import launch, preview

BOOKS, APES = ROOT / "docs/examples/books.xml", ROOT / "docs/examples/apes.nwk"
EVIL = "\x1b]0;title\x07\x9b2J\u202e\r"
OBEYED = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def words(text):
    return [line.split() for line in text.splitlines() if "──" not in line]


@pytest.fixture
def watch(capfd, monkeypatch):
    """Run in this process, as if on a terminal of 60 columns with no styles."""
    monkeypatch.setattr(os, "isatty", lambda descriptor: descriptor == 1)
    monkeypatch.setenv("COLUMNS", "60")

    def run(*arguments):
        done = in_process(capfd, *arguments, module=launch)
        assert not OBEYED.search(done.stdout + done.stderr)
        return done

    return run


def test_a_real_terminal(write):
    path = write("a.jsonl", as_lines({"n": n, EVIL: f"[bold]:smile:{EVIL}" + "日本" * 500} for n in range(3)))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 70))
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"} | {"TERM": "xterm"}
    command = [sys.executable, "-m", "hillfold", path, "--limit", "2"]
    subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment, check=True, timeout=200)
    os.write(terminal, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    text = re.sub(r"\x1b\[[0-9;]*m", "", shown.decode()).replace("\r\n", "\n")
    *_, names, types, _, first, second, summary, _ = text.splitlines()
    assert not OBEYED.search(text)
    assert (names.split()[0], types.split(), summary[:12]) == ("n", ["int64", "string"], "2 rows; read")
    assert first.split()[1].startswith("[bold]:smile:\\u001b]0;") and second.endswith("…") and cell_len(second) == 70


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([BOOKS, "--column", "@id", "--column", "y=number(year)", "--limit", 1], "@id y|string float64|b1 1859"),
        ([BOOKS, "--xpath", "//book[1]/author", "--all-columns"], "#text|string|Darwin"),
        (
            [APES, "--per-node", "size", "--nodes", "roots"],
            "node parent name size|int64 int64 string int64|0 null null 7",
        ),
        (
            [BOOKS, "--sql", "select min(year) y, date '2020-01-02' d, [1.5] l from rows"],
            "y d l|int64 date list<decimal128(2, 1)>|1859 2020-01-02 [1.5]",
        ),
        (
            [BOOKS, "--table", "t=//book", "--sql", "select 'x'::enum('x') e, 'inf'::double i from t limit 1"],
            "e i|string float64|x inf",
        ),
        ([BOOKS, "--schema", "--sql", "select path from rows limit 1"], "path|string|/books"),
        ([BOOKS, "--column", "title", "--where", "year > 3000"], "title|string"),
        ([BOOKS, "--xpath", "//book[1]/year"], "<year>1859</year>"),
        ([BOOKS, "--aggregate", "count"], "3"),
        ([BOOKS, "--column", "@id", "--column", "year", "--limit", 1, "--to", "csv"], "'@id,year|b1,1859"),
    ],
)
def test_every_job(watch, arguments, expected):
    assert words(watch(*arguments).stdout) == [line.split() for line in expected.split("|")]


@pytest.mark.parametrize("job", [["--all-columns"], ["--column", "n"], ["--sql", "from rows"]])
def test_many_rows_are_counted_and_not_kept(watch, write, job):
    path = write("a.jsonl", as_lines({"n": n} for n in range(5000)))
    lines = words(watch(path, *job, "--chunks", 9, "--workers", 2).stdout)
    assert lines[2:42] == [[str(n)] for n in range(preview.USUAL_ROWS)]
    assert " ".join(lines[42]).startswith("4,960 more rows not shown; --output")


def test_wide_records(watch, write):
    path = write("a.jsonl", as_lines({f"field{i}": 10**17 + n for i in range(30)} for n in range(20)))
    grid = watch(path, "--limit", 20).stdout
    assert words(grid)[21] == [str(10**17 + 19)] * 3 and "27 more columns not shown" in grid
    assert max(map(cell_len, grid.splitlines())) <= 60
    first, second = ([[f"field{i}", "int64", str(10**17 + n)] for i in range(30)] for n in range(2))
    assert words(watch(path, "--limit", 2).stdout) == [*first, [], *second]


def test_control_characters_elsewhere(watch, write):
    path = write("a.jsonl", as_lines([{EVIL: EVIL}]))
    assert "\\u202e" in watch(path).stdout
    assert "\\u202e" in watch(path, "--jsonpath", "$.x").stderr
    assert "\\u001b" in watch(path, "--sql", "select error(columns(*)) from rows").stderr
    assert watch(write("a.xml", "<a>\x9b\u202e</a>"), "--xpath", "string(/a)").stdout == "\\u009b\\u202e\n"
    odd = write("b.xml", "<r><a\u202e>\u202e</a\u202e><a\u202e/></r>")
    assert "\\u202e" in watch(odd, "--limit", 2).stderr  # in a note
    for job in ["--xpath", "/r/*"], ["--xpath", "/r/*", "--prune"], ["--all-columns", "--to", "csv"]:
        assert "\\u202e" in watch(odd, *job).stdout
    assert "\\u001b" in watch(write("a.nwk", "(a[&\x1bc=1],b);")).stdout


def test_a_launcher_hides_where_the_output_goes(watch, monkeypatch):
    monkeypatch.setattr("bsp.team.team.asks_for_ranks", lambda: True)
    assert watch(BOOKS, "--column", "@id", "--column", "year", "--limit", 1).stdout.endswith("year\nb1,1859\n")


def test_the_closing_summary(capfd, tmp_path):
    def closing(*arguments, **options):
        return in_process(capfd, BOOKS, *arguments, **options).stderr.splitlines()[-1]

    read, output = r"read 377 B in [\d.]+ s, [\d.]+ .?B/s", tmp_path / "a.csv"
    assert re.fullmatch(f"3 rows to {re.escape(str(output))}; {read}", closing("--output", output, module=launch))
    assert re.fullmatch(f"3 rows to standard output; {read}", closing("--all-columns", module=launch))
    assert re.fullmatch(read, closing("--hom", "size", module=launch))
    assert closing("--explain", module=launch).startswith("seconds: ") and closing().startswith("seconds: ")
