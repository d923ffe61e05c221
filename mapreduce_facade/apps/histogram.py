"""Count the levels of images' channels, or the numbers of .npy arrays in bins."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.base.answers import spell
from bsp.errors import Error, InputError, UsageError
from bsp.native.structs import Array
from mapreduce_facade.apps import Run, add_up
from mapreduce_facade.apps.arrays import open_array, row_ranges
from mapreduce_facade.job import Job


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="images, or .npy arrays")
    parser.add_argument("--bins", type=int, metavar="N", help="for arrays (default: 10)")
    parser.add_argument("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: least to greatest")


def count_levels(path: str) -> Iterator[tuple[tuple[str, int], int]]:
    try:
        from PIL import Image, ImageSequence
    except ImportError:
        raise Error("reading images needs Pillow: run `pip install 'hillfold[images]'`") from None
    try:
        with Image.open(path) as image:
            for frame in ImageSequence.Iterator(image):
                if frame.mode in ("P", "PA", "1"):  # a palette's indices are not levels
                    frame = frame.convert(
                        "L" if frame.mode == "1" else "RGBA" if frame.has_transparency_data else "RGB"
                    )
                for channel, levels in zip(frame.getbands(), np.atleast_3d(np.asarray(frame)).T, strict=True):
                    found, counts = np.unique(levels, return_counts=True)
                    yield from (((channel, level), 0) for level in range(256) if levels.dtype == np.uint8)
                    yield from zip(((channel, level) for level in found.tolist()), counts.tolist(), strict=True)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(path, f"cannot read this image: {error}") from None


def count_in_bins(files: list[str], bins: int, limits: Any, run: Run) -> Any:
    def flat(path: str) -> Array:
        return open_array(path, is_matrix=False).ravel("K")

    def finite_numbers(split: tuple[str, int, int]) -> Array:
        numbers = flat(split[0])[split[1] : split[2]].astype(float)
        return numbers[np.isfinite(numbers)]

    def over_numbers(map: Any, reduce: Any) -> Any:
        def split(workers: int) -> list[tuple[str, int, int]]:
            return [(path, *rows) for path in files for rows in row_ranges(flat(path), workers)]

        return dict(run(Job(split=split, read=finite_numbers, map=map, reduce=reduce, inputs=files))).get(0)

    if limits is None:
        limits = over_numbers(
            lambda numbers: [(0, numbers.min()), (0, numbers.max())] if len(numbers) else [],
            lambda _, extremes: (min(extremes), max(extremes)),
        )
    edges = np.histogram_bin_edges([], bins, limits)
    counts = over_numbers(lambda numbers: [(0, np.histogram(numbers, edges)[0])], add_up)
    return list(zip(map(spell, edges.tolist()), [0] * bins if counts is None else counts.tolist(), strict=False))


def compute(arguments: Namespace, run: Run) -> Any:
    files, bins, limits = arguments.files, arguments.bins, arguments.range
    if all(path.lower().endswith(".npy") for path in files):
        if (bins is not None and bins < 1) or (limits and not -np.inf < limits[0] < limits[1] < np.inf):
            raise UsageError("--bins must be 1 or more, and --range must run from low to high")
        return count_in_bins(files, bins or 10, limits, run)
    if bins or limits or any(path.lower().endswith(".npy") for path in files):
        raise UsageError("give either images, or .npy arrays with --bins and --range")
    counts = run(Job(split=lambda workers: files, map=count_levels, combine=add_up, reduce=add_up, inputs=files))
    return [(f"{channel} {spell(level)}", count) for (channel, level), count in counts]
