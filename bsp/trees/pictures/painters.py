"""A scene as SVG, which needs no library, or as PNG."""

import base64
import html
import io
import struct
import warnings
import zlib

import numpy as np

from bsp.native.structs import Array
from bsp.trees.pictures.colors import INK, PAPER
from bsp.trees.pictures.scene import FONT, MARGIN, Scene

POINTS = 72  # to an inch. At so many dots, a point is a pixel
SHARP = 2_000_000  # pixels. A smaller PNG of lines has twice the resolution
GREYS = ["#" + f"{level:02x}" * 3 for level in range(0x22, 0x100, 4)]  # for the edges of letters
NO_GLYPHS = "the font of a PNG lacks some letters of these names; an SVG keeps them all"


def _channels(palette: list[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(palette).replace("#", "")), np.uint8).reshape(-1, 3)


def _indexed_png(pixels: Array, palette: list[str]) -> bytes:
    """It has at most a byte for a pixel, which bounds the size of a picture."""
    header = struct.pack(">IIBBBBB", *pixels.shape[::-1], 8, 3, 0, 0, 0)
    rows = zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes())
    chunks = b"IHDR" + header, b"PLTE" + _channels(palette).tobytes(), b"IDAT" + rows, b"IEND"
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _nearest(rgba: Array, palette: list[str]) -> Array:
    """Return each pixel's place in the palette."""
    words = rgba.view(np.uint32)[..., 0]
    found = np.unique(words)
    gaps = found.view(np.uint8).reshape(-1, 1, 4)[..., :3].astype(int) - _channels(palette)
    return np.abs(gaps).sum(2).argmin(1).astype(np.uint8)[np.searchsorted(found, words)]


def as_svg(scene: Scene) -> bytes:
    size = f'width="{scene.width}" height="{scene.height}"'
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'{size} viewBox="0 0 {scene.width} {scene.height}">',
        f'<rect {size} fill="{PAPER}"/>',
    ]
    if scene.pixels is not None:
        (height, width), data = scene.pixels.shape, base64.b64encode(_indexed_png(scene.pixels, scene.palette))
        place = f'x="{MARGIN}" y="{MARGIN}" width="{width}" height="{height}"'
        lines.append(f'<image {place} xlink:href="data:image/png;base64,{data.decode()}"/>')
    for color, elbows in scene.lines:
        path = "\n".join("M{0:g} {1:g}V{3:g}H{2:g}".format(*each) for each in elbows.round(2).tolist())
        style = f'fill="none" stroke="{color}" stroke-width="{scene.stroke}" stroke-linecap="square"'
        lines.append(f'<path {style} d="{path}"/>')
    box = '<rect x="{:g}" y="{:g}" width="{:g}" height="{:g}" fill="{}" shape-rendering="crispEdges"/>'
    lines += [box.format(*each) for each in scene.boxes]
    lines.append(f'<g font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="{FONT}" fill="{INK}">')
    lines += [f'<text x="{x:.1f}" y="{y:.1f}">{html.escape(text)}</text>' for x, y, text in scene.texts]
    return "\n".join([*lines, "</g>", "</svg>", ""]).encode()


def as_png(scene: Scene, notes: set[str]) -> bytes:
    from matplotlib import style
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.image import imsave
    from matplotlib.patches import Rectangle

    zoom = 2 if scene.pixels is None and scene.width * scene.height < SHARP else 1
    with style.context("default"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((scene.width / POINTS, scene.height / POINTS), POINTS * zoom)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, scene.width), ylim=(scene.height, 0))
        axes.set_axis_off()
        if scene.pixels is not None:
            colors = _channels(scene.palette)[scene.pixels]
            figure.figimage(colors, MARGIN, scene.height - MARGIN - len(colors), zorder=-1)
        for color, elbows in scene.lines:
            corners = elbows[:, [0, 1, 0, 3, 2, 3]].reshape(-1, 3, 2)
            ends = {"capstyle": "projecting", "joinstyle": "miter"}
            axes.add_collection(LineCollection(corners, colors=color, linewidths=scene.stroke, **ends), autolim=False)
        for x, y, width, height, color in scene.boxes:
            axes.add_artist(Rectangle((x, y), width, height, facecolor=color, linewidth=0))
        for x, y, text in scene.texts:
            axes.text(x, y, text, fontsize=FONT, color=INK, parse_math=False)
        (canvas := FigureCanvasAgg(figure)).draw()
    if any("missing from" in str(each.message) for each in caught):
        notes.add(NO_GLYPHS)
    rgba, palette = np.asarray(canvas.buffer_rgba()), [*scene.palette, *GREYS]
    if scene.pixels is not None:
        return _indexed_png(_nearest(rgba, palette), palette)
    imsave(file := io.BytesIO(), rgba, format="png", metadata={"Software": None})
    return file.getvalue()
