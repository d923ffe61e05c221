"""Read a list of edges, and number its nodes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bsp.native.structs import Array
from mapreduce_facade.apps import Run
from mapreduce_facade.job import Job
from mapreduce_facade.text import TextSplit, text_splits


def edges_in(split: TextSplit) -> Iterator[tuple[str, str]]:
    for offset, line in split.lines():
        words = line.split()
        if words[0].startswith("#"):
            continue
        if len(words) < 2 or words[1].startswith("#") or (len(words) > 2 and not words[2].startswith("#")):
            raise split.error(f"expected `source target`, found {line[:60]!r}", offset)
        yield words[0], words[1]


def _links(split: TextSplit) -> Iterator[tuple[str, str | None]]:
    for source, target in edges_in(split):
        yield from ((source, target), (target, None))


def _degree_and_repeats(source: str, targets: list[str | None]) -> tuple[int, dict[str, int]]:
    counts = Counter(filter(None, targets))
    return len(counts), {target: count for target, count in counts.items() if count > 1}


class Graph(NamedTuple):
    numbers: dict[str, int]  # in the order of the names
    degrees: Array
    repeats: dict[tuple[str, str], int]

    @classmethod
    def survey(cls, path: str, run: Run) -> "Graph":
        nodes = run(Job(split=partial(text_splits, path), map=_links, reduce=_degree_and_repeats, inputs=[path]))
        repeats = {(name, target): count for name, (_, repeated) in nodes for target, count in repeated.items()}
        numbers = {name: number for number, (name, _) in enumerate(nodes)}
        return cls(numbers, np.array([degree for _, (degree, _) in nodes], int), repeats)


def read_edges(graph: Graph, split: TextSplit) -> tuple[Array, Array, Array]:
    """Return sources, targets, and each line's share of its source's links. A repeated edge counts once."""
    edges = list(edges_in(split))
    sources, targets = (np.array([graph.numbers[edge[end]] for edge in edges], int) for end in (0, 1))
    return sources, targets, 1 / (graph.degrees[sources] * [graph.repeats.get(edge, 1) for edge in edges])
