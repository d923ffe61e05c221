"""The names, arguments and flags that the manual shows. Programs may rely on these, and on no others."""

import dataclasses
import inspect
import re

import pytest
from support import ROOT, python

import bsp
import hillfold
import homs
import mapreduce_facade
from bsp import generate, run
from bsp.cli import launch
from mapreduce_facade import compare
from mapreduce_facade import run as rounds
from mapreduce_facade.apps import __main__ as apps

INPUT = "lenient strict format algorithm chunks workers comm"
ROWS = f"output to compression part_size partition_by append verbatim limit sql {INPUT}"
TABLES = f"types where sets save_schema use_schema rest exclude flatten {ROWS}"
QUERY = f"columns all_columns prune aggregate stream {TABLES}"
ENGINE = "engine workers master workdir"
#: Before the star come the arguments that may go by position, in order.
TREE_FUNCTIONS = {
    "reduce": f"hom inputs * value data tips burnin edges prune clade samples pairs check {ROWS}",
    "per_node": f"columns inputs * let where nodes value data tips burnin edges check stream {ROWS}",
    "rewrite": "inputs * output to per_node let prune clade drop collapse reroot ladderize annotate color "
    f"value data tips burnin edges check {INPUT}",
    "xpath": f"expression inputs * namespaces {QUERY}",
    "jsonpath": f"expression inputs * {QUERY}",
    "tables": f"tables inputs * namespaces {TABLES}",
    "schema": f"inputs * sample save_schema {ROWS}",
}
CALLABLES = {
    bsp: TREE_FUNCTIONS | {"generate_tree": "shape nodes output * seed format comm", "Tree": "parent values names *"},
    mapreduce_facade: {name: f"{arguments} {ENGINE}" for name, arguments in TREE_FUNCTIONS.items()}
    | {
        "compare_models": "hom inputs * value data tips burnin edges check format chunks repeats from_disk "
        "engine workers master comm",
        "dataframe": "spark query inputs columns * all_columns types where sets namespaces use_schema "
        "format lenient strict chunks",
        "run_job": f"description * comm {ENGINE}",
        "run_app": f"name inputs * comm options {ENGINE}",
        "text_splits": "inputs workers *",
        "Job": "* split map reduce read combine partition sort_key write iteration inputs",
        "Iteration": "* start advance until limit",
    },
    homs: {
        "Homomorphism": "* leaf node merge unit label finish context exact",
        "Downward": "* step label finish exact",
        "Context": "lift compose apply *",
        "Semiring": "plus times zero one *",
        "check": "subject * rounds",
        "combine": "* homs named",
        "programme": "semiring * states siblings moves accept label exact",
    },
}
OTHER_NAMES = {
    bsp: "Error InputError UsageError",
    mapreduce_facade: "TextSplit",
    homs: "LawError Node MAX_PLUS MIN_PLUS SUM_PRODUCT LOG_SUM size leaves height total max_path diameter sackin "
    "marked pd independent_set vertex_cover dominating_set max_subtree depth root_distance",
}

JOB_FLAGS = (
    "--hom --xpath --jsonpath --per-node --nodes --column --aggregate --ns --value --no-check --list "
    "--schema --sample --all-columns --type --where --set --table --use-schema --rest --exclude --flatten "
    "--data --tips --burnin --edges --let --samples --pairs "
    "--lenient --strict --format --chunks --quiet --report --version"
)
RUN_FLAGS = f"{JOB_FLAGS} --algorithm --limit --sql --prune --clade --output --verbatim --explain"
RUN_FLAGS += " --to --compression --part-size --partition-by --append --save-schema"
RUN_FLAGS += " --drop --collapse --reroot --ladderize --annotate --color"
ENGINE_FLAGS = "--engine --workers --master"
FLAGS = {
    run: f"{RUN_FLAGS} --workers",
    launch: f"{RUN_FLAGS} --workers",
    rounds: f"{RUN_FLAGS} {ENGINE_FLAGS} --workdir",
    compare: f"{JOB_FLAGS} {ENGINE_FLAGS} --plot --repeats --from-disk",
    generate: "--seed --format --quiet",
}
APP_FLAGS = {
    "word-count": "",
    "inverted-index": "--words",
    "intersect": "",
    "histogram": "--bins --range",
    "matmul": "",
    "kmeans": "-k --start --seed",
    "pagerank": "--damping --tolerance",
    "bfs": "--source",
}


def flags_of(parser):
    return parser._option_string_actions.keys() - {"-h", "--help"}


@pytest.mark.parametrize("package", CALLABLES, ids=lambda package: package.__name__)
def test_names_and_arguments(package):
    assert set(package.__all__) == {*CALLABLES[package], *OTHER_NAMES[package].split()} <= set(dir(package))
    assert all(getattr(package, name) is not None for name in package.__all__)
    for name, expected in CALLABLES[package].items():
        parameters = inspect.signature(getattr(package, name)).parameters.values()
        positional = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
        by_position, by_name = map(str.split, expected.split("*"))
        assert (positional, {each.name for each in parameters}) == (by_position, {*by_position, *by_name}), name
    assert dataclasses.is_dataclass(homs.Homomorphism)  # the docs use `replace`


def test_the_manual_shows_them_all():
    manual = " ".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    signatures = [f"{name} {arguments}" for each in CALLABLES.values() for name, arguments in each.items()]
    names = " ".join([*signatures, *OTHER_NAMES.values(), *FLAGS.values(), *APP_FLAGS, *APP_FLAGS.values()]).split()
    unnamed = {"*", "description", "subject"}  # the manual passes these two by position
    assert set(names) - {*unnamed, *re.findall(r"[\w-]+", manual)} == set()


def test_flags():
    assert {command: flags_of(command.PARSER) for command in FLAGS} == {
        command: set(flags.split()) for command, flags in FLAGS.items()
    }
    assert {name: flags_of(parser) for name, parser in apps._jobs.choices.items()} == {
        name: set(f"{own} --output --verbatim --quiet --workdir {ENGINE_FLAGS}".split())
        for name, own in APP_FLAGS.items()
    }


def test_hillfold_has_the_names_of_both():
    both = {name: getattr(package, name) for package in (bsp, homs) for name in package.__all__}
    assert {name: getattr(hillfold, name) for name in hillfold.__all__} == both
    assert len(both) == len(hillfold.__all__) and set(both) <= set(dir(hillfold))
    assert python("-c", "import sys, hillfold; print('numpy' in sys.modules)").stdout == "False\n"
