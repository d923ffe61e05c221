"""Each kind of job prints and writes the same, however it is started."""

import shutil

import pyarrow.dataset
import pytest
from support import ROOT, python

pytestmark = pytest.mark.more

COMMANDS = """
monday.jsonl --save-schema schema.json --output monday.parquet
tuesday.jsonl --use-schema schema.json --rest extra --exclude paid --to jsonl
tuesday.jsonl --use-schema schema.json --output misfit.parquet
monday.jsonl --all-columns --output days/ --partition-by tag
monday.jsonl --all-columns --output days/ --partition-by tag --append
monday.jsonl --all-columns --output days/
monday.jsonl --flatten --output flat/
monday.jsonl --flatten --output flat/ --append
monday.jsonl --flatten --sql 'select count(*) from rows'
monday.jsonl --all-columns --where '@.id > 1' --type paid=double --to json
monday.jsonl --all-columns --limit 1
monday.jsonl --schema --save-schema listed.json
orders.xml --all-columns --output 'orders_{}.csv'
books.xml --xpath //book --all-columns --save-schema books.json
books.xml --xpath //book --all-columns --use-schema books.json --output books/
books.xml --xpath //book --column title --save-schema titles.json
books.xml --xpath //nothing
books.xml --xpath '//book[1]' --prune
books.xml --table a=//book --table b=//title --output 'books_{}.jsonl'
taxa.csv --let 'all=up_sum(reads)' --let 'share=down_min(all)' --where 'all > 4'
taxa.csv --drop 'up_sum(reads) < 10' --annotate reads
taxa.csv --hom size,height
apes.nwk --let 'own=round(down_sum(value / leaves), 2)' --output nodes/
apes.nwk --data names.csv --let 'name=common or name' --output renamed.nex
apes.nwk --data apes.csv --color diet --output apes.svg
apes.nwk --tips tips.txt --prune --ladderize
apes.nwk --tips tips.txt --clade
apes.nwk --samples samples.csv --hom pd
apes.nwk --pairs pairs.csv
supports.nwk --collapse 'support < 70'
posterior.trees --burnin 0.4 --per-node tree --let clade=clade_id --let 'first=up_min(name)'
"""
FAILING = 2
SCRIPT = """
import importlib, shlex, sys
from bsp.cli import command
module = importlib.import_module(sys.argv[1])
for line in sys.argv[2].strip().splitlines():
    status = command.status_of(module.PARSER, module.work, [*shlex.split(line), "--quiet", *sys.argv[3:]])
    if command.is_first_launched():
        print("status", int(status > 0), "of", line, flush=True)
"""


def content(path):
    if path.suffix == ".parquet" or path.is_dir():
        inner = [each for each in path.iterdir() if each.is_dir() and "=" not in each.name] if path.is_dir() else []
        if inner:
            return {each.name: content(each) for each in inner}
        return sorted(map(repr, pyarrow.dataset.dataset(path, partitioning="hive").to_table().to_pylist()))
    return path.read_bytes()


def outcome(folder, module, *flags, ranks=None):
    shutil.copytree(ROOT / "docs/examples", folder, dirs_exist_ok=True)
    done = python("-c", SCRIPT, module, COMMANDS, *flags, ranks=ranks, cwd=folder, timeout=900)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    return done.stdout.splitlines(), errors, {path.name: content(path) for path in folder.iterdir()}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    printed, errors, _ = found = outcome(tmp_path_factory.mktemp("alone"), "bsp.run", "--workers", 1)
    assert sum(line.startswith("status 0") for line in printed) == COMMANDS.count("\n") - 1 - FAILING, errors
    return found


@pytest.mark.parametrize(
    ("words", "ranks"),
    [
        ("bsp.run", 3),
        ("mapreduce_facade.run --workers 2 --algorithm simplified", None),
        ("mapreduce_facade.run --algorithm mating", 2),
    ],
)
def test_every_kind_of_job(alone, tmp_path, words, ranks):
    assert outcome(tmp_path, *words.split(), "--chunks", 5, ranks=ranks) == alone
