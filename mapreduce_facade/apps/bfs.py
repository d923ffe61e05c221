"""Find each reachable node's distance from a source, along directed edges."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.native.structs import Array
from mapreduce_facade.apps import Run
from mapreduce_facade.apps.graphs import Graph, read_edges
from mapreduce_facade.job import Iteration, Job
from mapreduce_facade.text import text_splits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs=1, metavar="FILE", help="one `source target` edge a line")
    parser.add_argument("--source", required=True, metavar="NODE")


def compute(arguments: Namespace, run: Run) -> Any:
    """Only the frontier is sent each round. The distances stay with the driver."""
    [path] = arguments.files
    graph = Graph.survey(path, run)
    if arguments.source not in graph.numbers:
        raise InputError(path, f"no edge names the source node {arguments.source!r}")
    start, distances = np.array([graph.numbers[arguments.source]]), np.full(len(graph.numbers), -1)
    distances[start] = 0

    def advance(frontier: Array, results: list[tuple[int, Array]]) -> Array:
        [(_, reached)] = results
        new = reached[distances[reached] < 0]
        distances[new] = distances[frontier[0]] + 1
        return new

    return run(
        Job(
            split=partial(text_splits, path),
            read=partial(read_edges, graph),
            map=lambda edges, frontier: [(0, np.unique(edges[1][np.isin(edges[0], frontier)]))],
            reduce=lambda _, parts: np.unique(np.concatenate(parts)),
            iteration=Iteration(start=start, advance=advance, until=lambda _, frontier: len(frontier) == 0),
            write=lambda _: [
                (name, steps) for name, steps in zip(graph.numbers, distances.tolist(), strict=True) if steps >= 0
            ],
            inputs=[path],
        )
    )
