"""The command line that `hillfold`, `bsp.run` and the MapReduce commands share."""

import argparse
from collections import Counter
from typing import Any, NoReturn

from bsp.base.files import print_whole
from bsp.errors import UsageError
from bsp.formats.registry import INPUT_FORMATS
from bsp.outputs.destination import CODECS, FORMATS, TREE_FORMATS
from bsp.queries.question import AGGREGATES
from bsp.steps.schedule import ALGORITHMS

VERBATIM = "put no apostrophe before CSV and TSV text that looks like a formula"
EXAMPLES = (
    "dump.xml.bz2 --schema",
    "dump.xml.bz2 --all-columns --output dump.parquet",
    "dump.xml --xpath //page --column title=title --where 'ns = 0' --limit 5",
    "shop.json --jsonpath '$.items[*].price' --aggregate sum",
    "tree.nwk --hom leaves,height,diameter",
    "taxa.parquet --let 'clade_reads=up_sum(reads)' --output report.parquet",
)


class StoreLast(argparse.Action):
    """Keeps a flag's last value, as argparse does, and notes each use of the flag."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, values)
        if flag:
            vars(namespace).setdefault("flags_given", []).append(self.option_strings[-1])


class StartTable(argparse.Action):
    """Each table has a namespace of its own, for the flags that follow it."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        namespace.table = [
            *(namespace.table or ()),
            argparse.Namespace(table=values, column=None, type=None, where=None),
        ]


class OfTable(argparse.Action):
    """Gives a value to the latest table, if there is one."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        owner = namespace.table[-1] if namespace.table else namespace
        earlier = getattr(owner, self.dest)
        setattr(owner, self.dest, values if self.dest == "where" else [*(earlier or ()), values])
        if self.dest == "where" and earlier is not None:
            vars(namespace).setdefault("flags_given", []).extend([flag] * 2)


def repeated_flags(arguments: argparse.Namespace) -> list[str]:
    """Take the notes out of the arguments, and return the flags that lost a value."""
    return [flag for flag, count in Counter(vars(arguments).pop("flags_given", ())).items() if count > 1]


class Parser(argparse.ArgumentParser):
    """Raises its errors, so that one rank reports them. Flags are never abbreviated, so new ones break nobody."""

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, **options)
        self.register("action", None, StoreLast)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


class ListBuiltIns(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from homs.catalog import BUILT_INS, BY_STATE

        meanings = {name: built_in.meaning for name, built_in in BUILT_INS.items()} | BY_STATE
        print_whole("\n".join(f"{name:16} {meaning}" for name, meaning in meanings.items()))
        parser.exit()


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # slow, so argparse's own action would cost every run

        print_whole(f"hillfold {version('hillfold')}")
        parser.exit()


def number(text: str) -> int | float:
    return int(text) if text.strip().lstrip("+-").isdigit() else float(text)


def examples(command: str) -> str:
    return "\n  ".join(["examples:", *(f"{command} {words}" for words in EXAMPLES)])


def _group(parser: Parser, title: str) -> Any:
    """Return the help's group of that title, which may be new."""
    return next((group for group in parser._action_groups if group.title == title), None) or parser.add_argument_group(
        title
    )


def job_parser(command: str, description: str, has_sample: bool = True) -> Parser:
    """Return a parser for the inputs and the job."""
    usage = f"%(prog)s {'[INPUT ...]' if has_sample else 'INPUT ...'} [job] [options]"
    parser = Parser(command, description, usage=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    add = _group(parser, "input").add_argument
    inputs = (
        "files, globs, folders, zip or tar archives, URLs, or - for standard input"
        + "; with none, a generated tree" * has_sample
    )
    add("inputs", nargs="*", metavar="INPUT", help=inputs)
    add("--format", choices=INPUT_FORMATS, help="default: by extension, else by the first bytes")
    add("--edges", metavar="ID,PARENT", help="the columns of a table of parents (default: node or id, and parent)")
    add("--lenient", action="store_true", help="read on past bad bytes, entities, lines and files, and count them")
    add("--strict", action="store_true", help="accept only well-formed XML or JSON, checked in every byte")
    group = parser.add_argument_group("job")
    job, detail = group.add_mutually_exclusive_group().add_argument, group.add_argument
    job(
        "--hom",
        metavar="NAME",
        help="built-ins, file.py:name or module:name, with commas between (default: max-path, or size for XML)",
    )
    job("--xpath", metavar="EXPR", help="print a value, or write the selected nodes")
    job("--jsonpath", metavar="EXPR", help="write the selected values as JSON Lines")
    job(
        "--schema", action="store_true", default=None, help="list the paths in XML or JSON, with their counts and types"
    )
    job(
        "--table",
        action=StartTable,
        metavar="NAME=QUERY",
        help="one of several tables, made in one pass; the --column, --type and --where after it are its own",
    )
    job(
        "--per-node",
        metavar="A,B,...",
        help="give a row for each node, with these values, or @ATTR, tree, tree-name or file-name",
    )
    detail(
        "--let",
        action="append",
        metavar="NAME=EXPR",
        help="give each node a column, such as 'total=up_sum(reads)'; repeatable",
    )
    detail("--nodes", metavar="{all,leaves,roots}", help="which nodes get a row (default: all)")
    detail("--column", action=OfTable, metavar="[NAME=]EXPR", help="give a row for each selected node; repeatable")
    detail(
        "--all-columns",
        action="store_true",
        default=None,
        help="a column for each field; with no query, of the records",
    )
    detail(
        "--type",
        action=OfTable,
        metavar="NAME=TYPE",
        help="string, int64, decimal(18,2), timestamp(FORMAT), json, list<T>, ...; *=string infers nothing; repeatable",
    )
    detail("--exclude", action="append", metavar="NAME", help="leave out a column or a struct's field; repeatable")
    detail("--use-schema", metavar="FILE", help="give exactly the tables, columns and types that were saved")
    detail("--rest", metavar="NAME", help="with --use-schema, keep what does not fit in a JSON column")
    detail("--flatten", action="store_true", default=None, help="make structs into columns, and lists into tables")
    detail(
        "--where", action=OfTable, metavar="CONDITION", help="keep the rows or the selected nodes for which it holds"
    )
    detail(
        "--set",
        action="append",
        metavar="NAME=FILE",
        help="values, one to a line, for member(path, 'NAME'); repeatable",
    )
    detail("--sample", metavar="SIZE", help="make the schema from the start of the input alone, such as 50MB")
    detail("--aggregate", choices=AGGREGATES, help="give one number over the selected nodes")
    detail("--ns", action="append", metavar="PREFIX=URI", help="match a prefix by its namespace; repeatable")
    detail("--value", metavar="@ATTR", help="the attribute or the annotation that holds a node's number")
    detail("--data", metavar="FILE", help="a CSV, TSV or Parquet table: nodes' names, and then attributes for them")
    detail("--tips", metavar="FILE", help="mark the leaves that it names, one to a line")
    detail("--burnin", type=number, metavar="N", help="leave out the first N trees of each file, or a fraction of them")
    detail("--samples", metavar="FILE", help="with --hom pd, give the diversity of each sample of tips in a table")
    detail("--pairs", metavar="FILE", help="give the common ancestor and the distance of each two names in a table")
    detail("--no-check", action="store_true", help="skip the quick test of your own homomorphism's laws")
    detail("--list", action=ListBuiltIns, nargs=0, help="show the built-ins and exit")
    parser.set_defaults(output=None, report=None, limit=None, sql=None, prune=None, clade=None, verbatim=False)
    parser.set_defaults(to=None, compression=None, part_size=None, partition_by=None, append=None, save_schema=None)
    parser.set_defaults(drop=None, collapse=None, reroot=None, ladderize=None, annotate=None, color=None)
    _group(parser, "output").add_argument(
        "--quiet", action="store_true", help="print only the answer, warnings and errors"
    )
    _group(parser, "running").add_argument(
        "--chunks", type=int, metavar="N", help="cut the input into N equal byte ranges"
    )
    return parser


def run_parser(command: str, description: str, has_sample: bool = True) -> Parser:
    parser = job_parser(command, description, has_sample)
    parser.epilog = examples(command)
    add = _group(parser, "output").add_argument
    add(
        "--output",
        metavar="PATH",
        help="a .csv, .tsv, .jsonl, .parquet or .arrow file, or FOLDER/ for a Parquet dataset, on disk or at a URL; "
        "a tree goes to .nwk or .nex, and its picture to .svg or .png; "
        "{} stands for a table's name; add .gz, .bz2, .xz or .zst to compress text (default: standard output)",
    )
    add("--to", choices=FORMATS + TREE_FORMATS, help="the format, for standard output or any name")
    add("--compression", choices=CODECS, help=f"Parquet's codec (default: {CODECS[0]})")
    add("--part-size", metavar="SIZE", help="of each file of a dataset (default: 256MB)")
    add("--partition-by", metavar="A,B", help="put a dataset's rows in folders by these columns, as Hive does")
    add("--append", action="store_true", default=None, help="add parts to a dataset, whose schema they must fit")
    add("--save-schema", metavar="FILE", help="write the tables, columns and types as JSON, for --use-schema")
    add("--limit", type=int, metavar="N", help="give the first N rows; a query stops reading once they are known")
    add("--sql", metavar="QUERY", help="run DuckDB over the table `rows`, or the named tables, and give its result")
    add(
        "--prune",
        action="store_true",
        default=None,
        help="write a document of the selected nodes, inside their ancestors; or the tree that --tips spans",
    )
    add("--clade", action="store_true", default=None, help="write the smallest whole subtree that holds --tips")
    add("--verbatim", action="store_true", help=VERBATIM)
    add("--report", metavar="FILE", help="write the answer, counts and times as JSON")
    add = _group(parser, "writing a tree, in this order").add_argument
    add("--drop", metavar="CONDITION", help="remove these nodes with all below them, and tidy as --prune does")
    add("--collapse", metavar="CONDITION", help="remove these inner nodes, and add their lengths to their children's")
    add("--reroot", metavar="midpoint|A,B", help="at the midpoint, or halfway along the edge above these tips' clade")
    add("--ladderize", action="store_true", default=None, help="put smaller clades first")
    add("--annotate", metavar="A,B", help="write these columns as [&A=...]")
    add("--color", metavar="NAME", help="color a picture by this column")
    add = _group(parser, "running").add_argument
    add("--algorithm", choices=ALGORITHMS, default="hybrid", help="default: hybrid, which chooses from the shapes")
    add("--explain", action="store_true", help="show the plan, its passes, each chunk's shape and the mating pairs")
    return parser


def add_workers(parser: Parser, default: int | None) -> None:
    meaning = f"run N ranks on this host (default: {default or 'one for each core, unless the input is small'})"
    _group(parser, "running").add_argument("--workers", type=int, default=default, metavar="N", help=meaning)
