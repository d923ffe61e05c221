"""The functions that scripts and notebooks call."""

import contextlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from bsp import supersteps
from bsp.driver.report import Outcome
from bsp.driver.request import Inputs, Request, paths_of
from bsp.driver.scratch import removed_on_abort
from bsp.jobs.homomorphisms import HomJob, PerNodeJob, by_short_name
from bsp.jobs.queries import QueryJob
from bsp.rows.destination import Destination, RowCount
from bsp.team.team import Team, joined
from homs import Downward, Homomorphism


class Driver(NamedTuple):
    """Passed as `comm`, this has a request run by something other than the supersteps."""

    run: Callable[[Request, Team], Outcome]
    comm: Any


def _run(request: Request, comm: Any) -> Any:
    driver = comm if isinstance(comm, Driver) else Driver(supersteps.run, comm)
    # One rank alone is never killed by another, and its other threads may have runs of their own.
    with (
        joined(driver.comm) as team,
        removed_on_abort(team, [request.output]) if team.size > 1 else contextlib.nullcontext(),
    ):
        outcome = driver.run(request, team)
    for message in outcome.warnings if team.rank == 0 else ():
        warnings.warn(message, stacklevel=3 + isinstance(comm, Driver))
    return int(outcome.answer) if isinstance(outcome.answer, RowCount) else outcome.answer


def _destination(output: Any, verbatim: bool) -> Destination:
    return Destination.of(output, not verbatim) if output is not None else Destination(kind="arrow")


def reduce(
    hom: Homomorphism | str,
    inputs: Inputs,
    *,
    value: str | None = None,
    check: bool = True,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    comm: Any = None,
) -> Any:
    """Compute a homomorphism over the trees in one file or several.

    Collective over `comm`, or over all launched ranks: each gets the answer, or the same `Error`.
    The other options are those of `python -m bsp.run`.
    """
    return _run(Request(HomJob(hom, value, check), paths_of(inputs), format, algorithm, chunks), comm)


def per_node(
    columns: str | Sequence[str] | Mapping[str, Homomorphism | Downward | str],
    inputs: Inputs,
    *,
    nodes: str = "all",
    value: str | None = None,
    check: bool = True,
    output: str | os.PathLike[str] | None = None,
    verbatim: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    comm: Any = None,
) -> Any:
    """Return a `pyarrow.Table` with a row for each node, in preorder. Collective, as `reduce` is.

    With `output`, write the rows there and return how many there are.
    """
    names = columns.split(",") if isinstance(columns, str) else columns
    named = dict(names) if isinstance(names, Mapping) else by_short_name(names)
    destination = _destination(output, verbatim).for_nodes()
    job = PerNodeJob(named, nodes, value, check, destination)
    return _run(Request(job, paths_of(inputs), format, algorithm, chunks, output=destination.path), comm)


def xpath(
    expression: str,
    inputs: Inputs,
    *,
    columns: Mapping[str, str] | None = None,
    aggregate: str | None = None,
    namespaces: Mapping[str, str] | None = None,
    output: str | os.PathLike[str] | None = None,
    verbatim: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    comm: Any = None,
) -> Any:
    """Answer an XPath query. Collective, as `reduce` is.

    Return a number, a string or a boolean; or, for selected nodes, a `pyarrow.Table` of the columns,
    or of one column `value`. With `output`, write the rows there and return how many there are.
    """
    destination = _destination(output, verbatim).for_query(columns)
    job = QueryJob("xpath", expression, dict(columns or {}), aggregate, dict(namespaces or {}), destination)
    return _run(Request(job, paths_of(inputs), format, algorithm, chunks, output=destination.path), comm)


def jsonpath(
    expression: str,
    inputs: Inputs,
    *,
    columns: Mapping[str, str] | None = None,
    aggregate: str | None = None,
    output: str | os.PathLike[str] | None = None,
    verbatim: bool = False,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    comm: Any = None,
) -> Any:
    """Answer a JSONPath query, as `xpath` does an XPath query."""
    destination = _destination(output, verbatim).for_query(columns)
    job = QueryJob("jsonpath", expression, dict(columns or {}), aggregate, {}, destination)
    return _run(Request(job, paths_of(inputs), format, algorithm, chunks, output=destination.path), comm)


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
    from bsp.writers import random_trees as trees

    with joined(comm) as team:
        return team.on_root(lambda: trees.write_tree(shape, nodes, output, seed=seed, format=format))
