"""The functions that scripts and notebooks call."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import Any, NamedTuple, ParamSpec, TypedDict, Unpack, cast, get_args

from bsp import supersteps
from bsp.base.sizes import size_of
from bsp.base.turns import running
from bsp.driver.report import Outcome
from bsp.driver.request import Inputs, Request, first_output, mode_of, paths_of
from bsp.driver.scratch import removed_on_abort
from bsp.errors import ReaderLeft, UsageError
from bsp.native.cache import noting
from bsp.outputs.destination import Destination, RowCount
from bsp.queries.job import QueryJob, simplest
from bsp.queries.selection import columns_of, mapping_of, selection_of, sets_of, text_of, texts_of, types_of
from bsp.shred.job import TablesJob
from bsp.shred.load import Load
from bsp.steps.job import Job
from bsp.team.launch import joined
from bsp.team.team import Team
from bsp.trees.extras import extras_of
from bsp.trees.jobs import HomJob, by_short_name
from homs import Downward, Homomorphism
from homs.catalog import names_in

P = ParamSpec("P")


class Call(NamedTuple):
    """What a function's arguments ask for. Another driver than the supersteps may run it."""

    request: Request
    comm: Any
    workers: int | None
    destination: Destination = Destination()

    def run(self, driver: Callable[[Request, Team], Outcome]) -> Any:
        # One rank alone is never killed by another, and its other threads may have runs of their own.
        with (
            running(),
            joined(self.comm, self.destination.is_stream) as team,
            removed_on_abort(team, [self.request.output]) if team.size > 1 else contextlib.nullcontext(),
            noting(team.rank == 0),
        ):
            outcome = driver(self.request, team)
        for message in outcome.warnings if team.rank == 0 else ():
            warnings.warn(message, stacklevel=3)
        answer = outcome.answer
        return answer.by_table or int(answer) if isinstance(answer, RowCount) else answer

    def stream(self, driver: Callable[[Request, Team], Outcome]) -> Any:
        """Return a reader of the rows on the root. Other ranks help to the end, and get None."""
        from bsp.outputs.stream import StreamOutlet

        with joined(self.comm) as team:
            is_root = team.rank == 0
        if is_root:
            outlet = StreamOutlet()
            return outlet.reader(partial(self._replace(request=replace(self.request, outlet=outlet)).run, driver))
        with contextlib.suppress(ReaderLeft):
            self.run(driver)
        return None


class RowOptions(TypedDict, total=False):
    """The keywords of every function that gives rows."""

    output: str | os.PathLike[str] | None
    to: str | None
    compression: str | None
    part_size: int | str | None
    partition_by: str | Sequence[str] | None
    append: bool
    verbatim: bool
    limit: int | None
    sql: str | None


class TableOptions(RowOptions, total=False):
    """Those of the functions that make tables of XML and JSON."""

    save_schema: str | os.PathLike[str] | None
    use_schema: str | os.PathLike[str] | None
    rest: str | None
    exclude: str | Sequence[str] | None
    flatten: bool


def _load(options: Any) -> Load:
    """Take its keywords out of a call's."""
    own = options.keys() - RowOptions.__annotations__.keys()
    load = Load.of(**{name: options.pop(name) for name in own})
    options["output"] = load.output_for(options.get("output"), options.get("to"))
    return load


def _destination(
    stream: bool = False, *, output: Any = None, verbatim: bool = False, limit: Any = None, sql: Any = None, **form: Any
) -> Destination:
    if stream and output is not None:
        raise UsageError("rows go to a stream or to an output, not to both")
    if output is None and (given := [name for name, value in form.items() if value not in (None, False)]):
        raise UsageError(f"`{given[0]}` needs an output")
    destination = Destination.of(output, not verbatim, **form) if output is not None else Destination(kind="arrow")
    return replace(destination, limit=limit, is_stream=bool(stream), sql=sql)


def _spelled_out(function: Callable[..., Any]) -> Signature:
    """Return a signature with the shared keywords by name, as `help` should show them."""
    own = signature(function)
    named = [each for each in own.parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=False if type is bool else None, annotation=type)
        for rest in own.parameters.values()
        if rest.kind == rest.VAR_KEYWORD
        for name, type in get_args(rest.annotation)[0].__annotations__.items()
    ]
    return own.replace(parameters=named + shared)


def _in_supersteps(describe: Callable[P, Any]) -> Callable[P, Any]:
    """Run the `Call` that a function describes."""

    @wraps(describe)
    def run(*arguments: P.args, **options: P.kwargs) -> Any:
        spelled_out.bind(*arguments, **options)
        with running():
            call = describe(*arguments, **options)
        workers = 1 if call.workers is None and call.comm is not None else call.workers
        driver = partial(supersteps.run, workers=workers)
        if not call.destination.is_stream:
            return call.run(driver)
        return call.stream(driver) if call.destination.flows else call.run(driver).to_reader()

    run.__signature__ = spelled_out = _spelled_out(describe)  # type: ignore[attr-defined]
    return run


def _query_job(language: str, expression: Any, given: Mapping[str, Any]) -> Job:
    """`given` has the caller's arguments, by name."""
    load = _load(given["rows"])
    job = QueryJob(
        language,
        text_of("a query", expression),
        columns_of(given["columns"]),
        given["aggregate"],
        texts_of("namespaces", given.get("namespaces")),
        _destination(given["stream"], **given["rows"]),
        bool(given["all_columns"] or (load and not given["columns"])),
        types_of(given["types"]),
        text_of("where", given["where"]),
        sets_of(given["sets"]),
        prunes=bool(given["prune"]),
        load=load,
    )
    return simplest(job)


def _values_of(columns: Any) -> dict[str, Any]:
    names = names_in(columns) if isinstance(columns, str) else () if columns is None else columns
    if not isinstance(names, Iterable):
        raise UsageError(f"columns must be names or a dictionary, not {columns!r}")
    return dict(names) if isinstance(names, Mapping) else by_short_name(list(names))


def _rows_call(job: Job, inputs: Inputs, comm: Any, workers: int | None, *options: Any) -> Call:
    request = replace(Request(job, paths_of(inputs), *options), output=first_output(job))
    request = replace(request, format_if_empty=getattr(job, "load", Load()).format)
    return Call(request, comm, workers, job.destination)


@_in_supersteps
def reduce(
    hom: Homomorphism | str | None,
    inputs: Inputs,
    *,
    value: str | None = None,
    data: Any = None,
    tips: Any = None,
    burnin: float = 0,
    edges: str | Sequence[str] | None = None,
    prune: bool = False,
    clade: bool = False,
    samples: Any = None,
    pairs: Any = None,
    check: bool = True,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[RowOptions],
) -> Any:
    """Compute a homomorphism over the trees in one file or several.

    Collective over `comm`, or over all launched ranks: each gets the answer, or the same `Error`.
    With neither it runs on `workers` processes: by default one for each core, unless the input is small.
    The other options are those of the `hillfold` command. With `samples` or `pairs` the answer is rows.
    With `prune` or `clade`, `hom` is None, and the answer is Newick; or, with an `output`, the number of trees there.
    """
    destination = _destination(**rows)
    extras = extras_of(data, tips, burnin, [destination.path])
    options = format, algorithm, chunks, mode_of(lenient, strict)
    if samples is not None or pairs is not None:
        from bsp.trees.between.jobs import between_job

        if prune or clade or tips is not None:
            raise UsageError("samples and pairs name their own tips, and give rows")
        job = between_job(hom, samples, pairs, destination=destination, extras=extras, value=value, edges=edges)
        return _rows_call(job, inputs, comm, workers, *options)
    if destination.sql or destination.limit is not None:
        raise UsageError("SQL and a limit are for rows, which only samples and pairs give here")
    if not (prune or clade or destination.path):
        return Call(
            Request(HomJob(hom, value, check, extras=extras, edges=edges), paths_of(inputs), *options), comm, workers
        )
    if bool(prune) == bool(clade) or any(each is not None for each in (hom, value, data)):
        raise UsageError("to write a tree give either prune or clade, with tips, and None for the homomorphism")
    from bsp.trees.rewriting.job import RewriteJob

    cut_down = RewriteJob(prune=bool(prune), clade=bool(clade), extras=extras, edges=edges, destination=destination)
    return _rows_call(cut_down, inputs, comm, workers, *options)


@_in_supersteps
def per_node(
    columns: str | Sequence[str] | Mapping[str, Homomorphism | Downward | str] | None,
    inputs: Inputs,
    *,
    let: Mapping[str, str] | None = None,
    where: str | None = None,
    nodes: str = "all",
    value: str | None = None,
    data: Any = None,
    tips: Any = None,
    burnin: float = 0,
    edges: str | Sequence[str] | None = None,
    check: bool = True,
    stream: bool = False,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[RowOptions],
) -> Any:
    """Return a `pyarrow.Table` with a row for each node, in preorder. Collective, as `reduce` is.

    With `output`, write the rows there and return how many there are.
    """
    from bsp.trees.rows import PerNodeJob

    destination = _destination(stream, **rows).for_nodes()
    job = PerNodeJob(
        values=_values_of(columns),
        let=texts_of("let", let),
        nodes=nodes,
        where=text_of("where", where),
        value=value,
        checks_laws=check,
        destination=destination,
        extras=extras_of(data, tips, burnin, [destination.path]),
        edges=edges,
    )
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


@_in_supersteps
def rewrite(
    inputs: Inputs,
    *,
    output: str | os.PathLike[str] | None = None,
    to: str | None = None,
    per_node: str | Sequence[str] | Mapping[str, Homomorphism | Downward | str] | None = None,
    let: Mapping[str, str] | None = None,
    prune: bool = False,
    clade: bool = False,
    drop: str | None = None,
    collapse: str | None = None,
    reroot: str | Sequence[str] | None = None,
    ladderize: bool = False,
    annotate: str | Sequence[str] | None = None,
    color: str | None = None,
    value: str | None = None,
    data: Any = None,
    tips: Any = None,
    burnin: float = 0,
    edges: str | Sequence[str] | None = None,
    check: bool = True,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
) -> Any:
    """Change the trees, in the order of these arguments, and return their text. Collective, as `reduce` is.

    With `output`, write or draw them there and return how many there are.
    """
    from bsp.trees.rewriting.job import RewriteJob

    destination = _destination(output=output)
    job = RewriteJob(
        values=_values_of(per_node),
        let=texts_of("let", let),
        prune=bool(prune),
        clade=bool(clade),
        drop=text_of("drop", drop),
        collapse=text_of("collapse", collapse),
        reroot=reroot,
        ladderize=bool(ladderize),
        annotate=annotate,
        color=text_of("color", color),
        to=to,
        value=value,
        checks_laws=check,
        destination=destination,
        extras=extras_of(data, tips, burnin, [destination.path]),
        edges=edges,
    )
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


@_in_supersteps
def xpath(
    expression: str | None,
    inputs: Inputs,
    *,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    all_columns: bool = False,
    types: Mapping[str, Any] | None = None,
    where: str | None = None,
    sets: Mapping[str, Any] | None = None,
    prune: bool = False,
    aggregate: str | None = None,
    namespaces: Mapping[str, str] | None = None,
    stream: bool = False,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[TableOptions],
) -> Any:
    """Answer an XPath query. Collective, as `reduce` is.

    Return a number, a string or a boolean; or, for selected nodes, a `pyarrow.Table` of the columns,
    or of one column `value`. With `output`, write the rows there and return how many there are.
    With no expression, `all_columns` selects the records.
    With `stream`, return a `pyarrow.RecordBatchReader`; closing it stops the run.
    """
    job = _query_job("xpath", expression, locals())
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


@_in_supersteps
def jsonpath(
    expression: str | None,
    inputs: Inputs,
    *,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    all_columns: bool = False,
    types: Mapping[str, Any] | None = None,
    where: str | None = None,
    sets: Mapping[str, Any] | None = None,
    prune: bool = False,
    aggregate: str | None = None,
    stream: bool = False,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[TableOptions],
) -> Any:
    """Answer a JSONPath query, as `xpath` does an XPath query."""
    job = _query_job("jsonpath", expression, locals())
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


@_in_supersteps
def tables(
    tables: Mapping[str, Any] | None,
    inputs: Inputs,
    *,
    types: Mapping[str, Mapping[str, Any]] | None = None,
    where: Mapping[str, str] | None = None,
    sets: Mapping[str, Any] | None = None,
    namespaces: Mapping[str, str] | None = None,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[TableOptions],
) -> Any:
    """Make several tables in one pass, and return them by name. Collective, as `reduce` is.

    Each is `(query, columns)`, or a query alone for all its columns. `types` and `where` are by table.
    With None, they are the tables that hold every value of the input, and the main one is first.
    With an `output` that holds `{}` for the name, write them and return how many rows each has.
    """
    given, types, where = mapping_of("tables", tables), mapping_of("types", types), texts_of("where", where)
    if not all(isinstance(each, Mapping | None) for each in types.values()):
        raise UsageError("here `types` are by table, as in {'records': {'zip': 'string'}}")
    load = _load(rows)
    destination = _destination(**cast(RowOptions, rows))
    if tables is None and load.schema and load.schema.has_queries:
        tables = given = {name: table.query for name, table in load.schema.tables.items()}
    if where.keys() - given.keys() or (tables is not None and (not given or types.keys() - given.keys())):
        raise UsageError("give one table or more, and `types` and `where` by the names of the tables")
    selections = {name: selection_of(name, each, types.get(name), where.get(name)) for name, each in given.items()}
    job = (
        TablesJob("", destination, {name: types_of(each) for name, each in types.items()}, True, load)
        if tables is None
        else simplest(
            QueryJob.of_tables(selections, texts_of("namespaces", namespaces), sets_of(sets), destination, load)
        )
    )
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


@_in_supersteps
def schema(
    inputs: Inputs,
    *,
    sample: int | str | None = None,
    save_schema: str | os.PathLike[str] | None = None,
    lenient: bool = False,
    strict: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    workers: int | None = None,
    comm: Any = None,
    **rows: Unpack[RowOptions],
) -> Any:
    """Return a `pyarrow.Table` with a row for each distinct path in XML or JSON. Collective, as `reduce` is.

    `sample` is how many bytes to read from the start, such as "50MB".
    """
    from bsp.shred.schema import SchemaJob

    job = SchemaJob(size_of(sample), _destination(**rows), Load.of(save_schema=save_schema))
    return _rows_call(job, inputs, comm, workers, format, algorithm, chunks, mode_of(lenient, strict))


def generate_tree(
    shape: str,
    nodes: int,
    output: str | os.PathLike[str],
    *,
    seed: int = 0,
    format: str | None = None,
    comm: Any = None,
) -> int:
    """Write a random `shallow`, `deep` or `monadic` tree, and return its height. Collective; the root writes."""
    from bsp.trees import random_trees

    with running(), joined(comm) as team, noting(team.rank == 0):
        return team.on_root(lambda: random_trees.write_tree(shape, nodes, output, seed=seed, format=format))
