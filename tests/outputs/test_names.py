"""An output's name, once a table's is put in it, replaces nothing that is read and clashes with no other."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, in_process, the_error

import bsp
from bsp.cli import launch

EXAMPLES = ROOT / "docs/examples"
AS_JSON = "--output", "{}.json", "--to", "json"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "shop.json", "items.json")
    return lambda *words: in_process(capfd, *words, "--quiet", module=launch)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "words",
    [
        ("items.json", *AS_JSON),
        ("items.json", "--where", "@.id > 1", *AS_JSON),
        ("items.json", "--column", "id", *AS_JSON),
        ("items.json", "--where", "@.id > 1", "--prune", "--output", "{}.json"),
        ("items.json", "--use-schema", "s", *AS_JSON),
        ("items_tags.json", "--flatten", *AS_JSON),
        ("items.json", "--set", "s=ids.csv", "--where", "member(@.id, 's')", "--output", "ids.csv"),
    ],
)
def test_what_is_read_is_never_replaced(run, words):
    shutil.copy("items.json", "items_tags.json"), Path("ids.csv").write_text("1\n")
    bsp.tables({"items": "$.items[*]"}, "items.json", save_schema="s")
    before = everything()
    assert "is an input, and would be overwritten" in the_error(run(*words), 2)
    assert everything() == before


@pytest.mark.parametrize(
    ("words", "cause"), [(("--report", "items.csv"), "another output"), (("--save-schema", "s.gz"), "not compressed")]
)
def test_a_file_beside_the_tables_is_what_its_name_says(run, words, cause):
    before = everything()
    assert cause in the_error(run("items.json", "--all-columns", "--output", "{}.csv", *words), 2)
    assert everything() == before


def test_a_name_with_braces_gets_its_folder_only_if_all_goes_well(run):
    before, words = everything(), ("items.json", "--flatten", "--to", "jsonl", "--output", "new/flat/")
    assert "/dev/full" in the_error(run(*words, "--report", "/dev/full"))
    assert everything() == before
    assert run(*words).returncode == 0
    tags = [json.loads(line)["value"] for line in Path("new/flat/items_tags.jsonl").read_text().splitlines()]
    assert tags == ["glass", "250 ml", "glass"]
    assert bsp.jsonpath(None, "items.json", where="@.id > 2", prune=True, output="{}/part.json") == 1
    assert [item["id"] for item in json.loads(Path("items/part.json").read_text())["items"]] == [3]


def test_names_that_differ_only_in_case_are_refused_where_they_would_be_one(run):
    tables = "--table", "a=$.items[*]", "--table", "A=$"
    assert "'a' and 'A'" in the_error(run("items.json", *tables, "--output", "{}.csv"), 2)
    assert list(bsp.tables({"a": "$.items[*]", "A": "$"}, "items.json")) == ["a", "A"]
    columns = "--column", "e=id", "--column", "E=name"
    assert "'E' and 'e'" in the_error(run("items.json", *columns, "--sql", "SELECT E FROM rows"), 2)
    assert run("items.json", *columns, "--limit", 1).stdout == "e,E\n1,flask\n"


def test_with_no_rows_an_append_adds_nothing_and_sql_says_why_it_has_no_columns(run):
    assert run("items.json", "--output", "all/").returncode == 0
    before, none = everything(), ("items.json", "--where", "@.id > 9")
    assert run(*none, "--output", "all/", "--append").returncode == 0
    assert everything() == before
    assert "No row was selected" in run(*none, "--sql", "SELECT id FROM rows").stderr
    assert "No row was selected" in run(*none, "--output", "new/", "--partition-by", "id").stderr
