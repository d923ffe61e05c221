"""The classic jobs. Each file has `add_arguments(parser)`, and `compute(arguments, run)`, where `run` runs a `Job`."""

from collections.abc import Callable
from typing import Any

from mapreduce_facade.job import Job

Run = Callable[[Job], Any]
NAMES = ("word-count", "inverted-index", "intersect", "histogram", "matmul", "kmeans", "pagerank", "bfs")


def add_up(key: Any, values: list[Any]) -> Any:
    return sum(values[1:], values[0])
