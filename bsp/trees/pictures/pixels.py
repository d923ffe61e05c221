"""Paint branches as pixels: in preorder, but those with no colour first. The cost does not follow their lengths."""

import zlib
from collections.abc import Iterable

import numpy as np

from bsp.native.structs import Array
from bsp.trees.pictures.colors import BLANK, NULL


def _latest(shape: tuple[int, int], lines: Array, starts: Array, ends: Array) -> Array:
    """Return for each pixel the last of some runs that covers it, counting from 1.

    A run is two blocks whose length is a power of two. Blocks are halved until they are pixels.
    """
    firsts, lengths = lines * shape[1] + np.minimum(starts, ends), np.abs(ends - starts) + 1
    latest, powers = np.zeros(shape[0] * shape[1], np.int32), np.frexp(lengths)[1] - 1
    for power in range(powers.max(), -1, -1):
        size, runs = 1 << power, np.flatnonzero(powers == power).astype(np.int32)
        latest[size:] = np.maximum(latest[size:], latest[:-size])
        for places in (firsts[runs], firsts[runs] + lengths[runs] - size):
            np.maximum.at(latest, places, runs + 1)
    return latest.reshape(shape)


def painted(elbows: Array, shades: Array, width: int, height: int) -> bytes:
    """Return the shade of each pixel, compressed, since most of a part's are blank."""
    order = np.argsort(shades != NULL, kind="stable")
    x0, y0, x1, y1 = elbows.astype(np.int32)[order].T
    latest = np.maximum(_latest((height, width), y1, x0, x1), _latest((width, height), x0, y0, y1).T)
    return zlib.compress(np.insert(shades[order], 0, BLANK)[latest].tobytes(), 1)


def joined(layers: Iterable[bytes], width: int, height: int) -> Array:
    canvas = np.full(width * height, BLANK, np.uint8)
    for layer in layers:
        shades = np.frombuffer(zlib.decompress(layer), np.uint8)
        np.copyto(canvas, shades, where=(shades > NULL) | (canvas == BLANK))
    return canvas.reshape(height, width)
