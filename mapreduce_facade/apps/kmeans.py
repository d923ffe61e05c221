"""Cluster .npy points by Lloyd's iteration, until the centres stand still."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.errors import InputError, UsageError
from bsp.native.structs import Array
from mapreduce_facade.apps import Run, add_up
from mapreduce_facade.apps.arrays import open_array, row_ranges
from mapreduce_facade.job import Iteration, Job

SAMPLE = 10_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs=1, metavar="FILE", help="one point a row")
    parser.add_argument("-k", type=int, required=True, help="how many centres")
    parser.add_argument("--start", metavar="FILE", help="the first centres, as .npy (default: k-means++ on a sample)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def read_points(path: str, rows: Any) -> Array:
    points = np.array(open_array(path)[rows], float)
    if not np.isfinite(points).all():
        raise InputError(path, "a point has a coordinate that is NaN or infinite")
    return points


def first_centres(path: str, k: int, seed: int) -> Array:
    random, count = np.random.default_rng(abs(seed)), len(open_array(path))
    sample = read_points(path, np.sort(random.choice(count, min(count, SAMPLE + k), replace=False)))
    centres, distances = [random.choice(sample)], np.inf
    while len(centres) < k:
        distances = np.minimum(distances, ((sample - centres[-1]) ** 2).sum(1))
        centres.append(random.choice(sample, p=distances / np.sum(distances) if np.any(distances) else None))
    return np.array(centres)


def assign(points: Array, centres: Array) -> Iterator[tuple[int, Array]]:
    """Yield each cluster's sum of points, with their count at the end."""
    nearest, least = np.zeros(len(points), int), np.full(len(points), np.inf)
    for cluster, centre in enumerate(centres):
        distances = np.einsum("ij,ij->i", offsets := points - centre, offsets)
        nearest[distances < least], least = cluster, np.minimum(least, distances)
    for cluster in np.unique(nearest).tolist():
        members = points[nearest == cluster]
        yield cluster, np.append(members.sum(0), len(members))


def move(centres: Array, sums: list[tuple[int, Array]]) -> Array:
    moved = centres.copy()  # the centre of an empty cluster stays
    for cluster, total in sums:
        moved[cluster] = total[:-1] / total[-1]
    return moved


def compute(arguments: Namespace, run: Run) -> Any:
    [path], k = arguments.files, arguments.k
    count, dimensions = open_array(path).shape
    if not 1 <= k <= count:
        raise UsageError(f"-k must be from 1 to the number of points, {count}")
    start = read_points(arguments.start, ...) if arguments.start else first_centres(path, k, arguments.seed)
    if start.shape != (k, dimensions):
        raise InputError(arguments.start, f"expected centres of shape {(k, dimensions)}, found {start.shape}")
    return run(
        Job(
            split=lambda workers: row_ranges(open_array(path), workers),
            read=lambda rows: read_points(path, slice(*rows)),
            map=assign,
            reduce=add_up,
            iteration=Iteration(start=start, advance=move, until=np.array_equal, limit=10_000),
            inputs=[path],
        )
    )
