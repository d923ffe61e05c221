"""The functions that scripts and notebooks call."""

import os
import warnings
from contextlib import closing
from typing import Any

from bsp import supersteps
from bsp.jobs import HomJob
from bsp.plan import Inputs, Outcome, Request, paths_of
from bsp.team import join_team
from homs import Homomorphism


def deliver(outcome: Outcome) -> Any:
    """Return the answer, after warning the caller of the public function. Only the root has warnings."""
    for message in outcome.warnings:
        warnings.warn(message, stacklevel=4)
    return outcome.answer


def _run(request: Request, comm: Any) -> Any:
    with closing(join_team(comm)) as team:
        return deliver(supersteps.run(request, team))


def reduce(
    hom: Homomorphism | str,
    inputs: Inputs,
    *,
    value: str | None = None,
    format: str | None = None,
    algorithm: str = "hybrid",
    chunks: int | None = None,
    comm: Any = None,
) -> Any:
    """Compute a homomorphism over the trees in one file or several.

    Collective over `comm`, or over all launched ranks: each gets the answer, or the same `Error`.
    The other options are those of `python -m bsp.run`.
    """
    return _run(Request(HomJob(hom, value), paths_of(inputs), format, algorithm, chunks), comm)


def write_tree(
    shape: str,
    nodes: int,
    output: str | os.PathLike[str],
    *,
    seed: int = 0,
    format: str | None = None,
    comm: Any = None,
) -> int:
    """Write a random `shallow`, `deep` or `monadic` tree, and return its height. Collective; the root writes."""
    from bsp import trees

    with closing(join_team(comm)) as team:
        return team.on_root(lambda: trees.write_tree(shape, nodes, output, seed=seed, format=format))
