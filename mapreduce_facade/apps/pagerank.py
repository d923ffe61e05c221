"""Rank the nodes of a directed graph."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import numpy as np

from bsp.errors import UsageError
from bsp.native.structs import Array
from mapreduce_facade.apps import Run, add_up
from mapreduce_facade.apps.graphs import Graph, read_edges
from mapreduce_facade.job import Iteration, Job
from mapreduce_facade.text import text_splits

BAND = 1 << 16  # nodes for each key


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs=1, metavar="FILE", help="one `source target` edge a line")
    parser.add_argument("--damping", type=float, default=0.85, help="default: 0.85")
    parser.add_argument("--tolerance", type=float, default=1e-10, help="on the sum of all changes (default: 1e-10)")


def spread(edges: tuple[Array, Array, Array], ranks: Array) -> list[tuple[int, Array]]:
    sources, targets, shares = edges
    received = np.bincount(targets, ranks[sources] * shares, len(ranks))
    return [(first, received[first : first + BAND]) for first in range(0, len(ranks), BAND)]


def compute(arguments: Namespace, run: Run) -> Any:
    [path], damping, tolerance = arguments.files, arguments.damping, arguments.tolerance
    if not (0 <= damping < 1 and tolerance > 0):
        raise UsageError("--damping must be at least 0 and below 1, and --tolerance above 0")
    graph = Graph.survey(path, run)
    if not graph.numbers:
        return []

    def advance(ranks: Array, bands: list[tuple[int, Array]]) -> Array:
        dangling = ranks[graph.degrees == 0].sum()  # a page without links shares its rank with all
        return damping * np.concatenate([band for _, band in bands]) + (1 - damping + damping * dangling) / len(ranks)

    start = np.full(len(graph.numbers), 1 / len(graph.numbers))
    return run(
        Job(
            split=partial(text_splits, path),
            read=partial(read_edges, graph),
            map=spread,
            reduce=add_up,
            iteration=Iteration(
                start=start, advance=advance, until=lambda old, new: abs(new - old).sum() < tolerance, limit=10_000
            ),
            write=lambda ranks: list(zip(graph.numbers, ranks.tolist(), strict=True)),
            inputs=[path],
        )
    )
