"""From a parsed command line to the job that it asks for."""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

from bsp.base.files import is_watched
from bsp.base.sizes import size_of
from bsp.driver.request import Request, first_output, mode_of
from bsp.errors import UsageError
from bsp.outputs.destination import TREE_FORMATS, Destination
from bsp.queries.job import QueryJob, simplest
from bsp.queries.selection import Selection, sets_of
from bsp.shred.load import Load
from bsp.steps.job import Job

JOBS = "hom xpath jsonpath schema table per_node samples pairs"
FOR_LOADS = "use_schema save_schema rest exclude flatten"
FOR_QUERIES = f"column all_columns type where set aggregate ns prune {FOR_LOADS}"
FOR_TREES = "value data tips burnin clade let edges samples pairs"
FOR_REWRITING = "drop collapse reroot ladderize annotate color"
OF_OUTPUT = "to compression part_size partition_by append"
FOR_ROWS = "output to limit sql"


def _assignments(words: list[str] | None, flag: str) -> dict[str, str]:
    assigned: dict[str, str] = {}
    for word in words or ():
        name, _, value = (part.strip() for part in word.partition("="))
        if not name or not value or name in assigned:
            raise UsageError(f"{flag} {word!r} " + ("repeats a name" if name in assigned else "must be NAME=VALUE"))
        assigned[name] = value
    return assigned


def _columns(words: list[str] | None) -> dict[str, str]:
    """A column with no name is named by its text. An `=` within brackets, or in `<=`, `!=` or `==`, names nothing."""
    columns: dict[str, str] = {}
    for word in words or ():
        name, sign, rest = word.partition("=")
        is_enclosed = name.count("[") > name.count("]") or name.count("(") > name.count(")")
        is_bare = not sign or is_enclosed or name.endswith(("<", ">", "!")) or rest.startswith("=")
        name, path = (word.strip(), word.strip()) if is_bare else (name.strip(), rest.strip())
        if not name or not path or name in columns:
            fault = "repeats a name" if name in columns else "must be EXPR or NAME=EXPR"
            raise UsageError(f"--column {word!r} {fault}")
        columns[name] = path
    return columns


def given_among(arguments: argparse.Namespace, names: str) -> list[str]:
    return [name for name in names.split() if getattr(arguments, name) is not None]


def _refuse(arguments: argparse.Namespace, names: str, job: str) -> None:
    for name in given_among(arguments, names):
        raise UsageError(f"--{name.replace('_', '-')} does not go with {job}")


def _selection(expression: str | None, flags: argparse.Namespace, all_columns: bool) -> Selection:
    columns, types = _columns(flags.column), _assignments(flags.type, "--type")
    return Selection(expression, columns, all_columns, types, flags.where)


def _query_job(arguments: argparse.Namespace, destination: Destination, load: Load) -> Job:
    namespaces, sets = _assignments(arguments.ns, "--ns"), sets_of(_assignments(arguments.set, "--set"))
    if arguments.table:
        _refuse(arguments, f"{FOR_TREES} nodes sample aggregate prune", "--table")
        for name in given_among(arguments, "column type where"):
            raise UsageError(f"put --{name} after the --table that it is for")
        queries = _assignments([flags.table for flags in arguments.table], "--table").items()
        tables = {
            name: _selection(query, flags, bool(arguments.all_columns) or not flags.column)
            for (name, query), flags in zip(queries, arguments.table, strict=True)
        }
        return simplest(QueryJob.of_tables(tables, namespaces, sets, destination, load))
    [language] = given_among(arguments, "xpath jsonpath") or [""]
    _refuse(arguments, f"{FOR_TREES} nodes sample" + " ns" * (language == "jsonpath"), f"--{language or 'all-columns'}")
    one = _selection(
        getattr(arguments, language, None), arguments, bool(arguments.all_columns or (load and not arguments.column))
    )
    options = one.all_columns, one.types, one.where, sets
    job = language, one.expression, one.columns, arguments.aggregate, namespaces, destination
    return simplest(QueryJob(*job, *options, prunes=bool(arguments.prune), load=load))


def writes_tree(arguments: argparse.Namespace) -> bool:
    """An output's name decides only if no flag does, since a document that a query prunes may be an SVG."""
    is_pruned = arguments.prune and arguments.tips is not None
    if is_pruned or arguments.to in TREE_FORMATS or given_among(arguments, f"clade {FOR_REWRITING}"):
        return True
    others = f"{JOBS.replace('per_node', '')} {FOR_QUERIES.replace('where', '')} to"
    return bool(Destination(arguments.output).tree_form) and not given_among(arguments, others)


def recipe_of(arguments: argparse.Namespace, destination: Destination, load: Load) -> Job:
    if writes_tree(arguments):
        return _tree_job(arguments, destination)
    job = given_among(arguments, JOBS)
    if job == ["schema"]:
        from bsp.shred.schema import SchemaJob

        _refuse(arguments, f"{FOR_QUERIES.replace('save_schema', '')} {FOR_TREES} nodes", "--schema")
        is_drawn = destination.flows and not destination.kind and is_watched()
        destination = replace(destination, kind="tree") if is_drawn else destination
        return SchemaJob(size_of(arguments.sample), destination, load)
    if given_among(arguments, "xpath jsonpath table") or (
        not (job or arguments.let) and given_among(arguments, f"all_columns column prune aggregate {FOR_LOADS}")
    ):
        return _query_job(arguments, destination, load)
    return _tree_job(arguments, destination)


def _tree_job(arguments: argparse.Namespace, destination: Destination) -> Job:
    from bsp.trees.extras import extras_of  # which a query need not wait for
    from bsp.trees.jobs import HomJob, by_short_name
    from homs.catalog import names_in

    extras = partial(extras_of, arguments.data, arguments.tips, arguments.burnin, [arguments.output, arguments.report])
    common = {"value": arguments.value, "checks_laws": not arguments.no_check, "edges": arguments.edges}
    values = by_short_name(names_in(arguments.per_node)) if arguments.per_node else {}
    columns: dict[str, Any] = {"values": values, "let": _assignments(arguments.let, "--let")}
    if writes_tree(arguments):
        from bsp.trees.rewriting.job import RewriteJob

        others = f"{JOBS.replace('per_node', '')} {FOR_QUERIES.replace('prune', '')} limit sql nodes sample"
        _refuse(arguments, f"{others} samples pairs", "writing a tree")
        steps = {name: getattr(arguments, name) for name in given_among(arguments, f"prune clade {FOR_REWRITING}")}
        to = arguments.to if arguments.to in TREE_FORMATS else None
        return RewriteJob(destination=destination, to=to, extras=extras(), **steps, **columns, **common)
    if given_among(arguments, "samples pairs"):
        from bsp.trees.between.jobs import between_job

        _refuse(arguments, f"per_node tips {FOR_QUERIES} nodes sample", "--samples or --pairs")
        options = {"destination": destination, "extras": extras(), "let": columns["let"], **common}
        return between_job(arguments.hom, arguments.samples, arguments.pairs, [arguments.report], **options)
    if arguments.per_node is not None or arguments.let:
        from bsp.trees.rows import PerNodeJob

        _refuse(arguments, f"hom {FOR_QUERIES.replace('where', '')} sample", "a row for each node")
        return PerNodeJob(
            nodes="all" if arguments.nodes is None else arguments.nodes,
            where=arguments.where,
            destination=destination.for_nodes(),
            extras=extras(),
            **columns,
            **common,
        )
    _refuse(arguments, f"{FOR_QUERIES} {FOR_ROWS} nodes sample", "a homomorphism, which gives one value")
    return HomJob(arguments.hom, extras=extras(), **common)


def request_of(arguments: argparse.Namespace, paths: list[str], algorithm: str, keeps_rows: bool = True) -> Request:
    form = {name: getattr(arguments, name) for name in given_among(arguments, OF_OUTPUT)}
    form |= {"to": None} if arguments.to in TREE_FORMATS else {}
    load = Load.of(**{name: getattr(arguments, name) for name in FOR_LOADS.split()})
    load.check_spared(arguments.report)
    destination = Destination.of(load.output_for(arguments.output, arguments.to), not arguments.verbatim, **form)
    destination = destination if keeps_rows else Destination(kind="none")
    recipe = recipe_of(arguments, replace(destination, limit=arguments.limit, sql=arguments.sql), load)
    return Request(
        recipe,
        tuple(paths),
        arguments.format,
        algorithm,
        arguments.chunks,
        mode_of(arguments.lenient, arguments.strict),
        shows_progress=not arguments.quiet,
        output=arguments.output and first_output(recipe),
        report=arguments.report,
        format_if_empty=load.format,
    )
