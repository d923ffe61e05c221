"""From a forest to a picture, in a few visits to its parts."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow.compute as pc

from bsp.base.packing import packing, split_extension
from bsp.errors import UsageError
from bsp.outputs.casts import as_mask
from bsp.outputs.destination import Destination, RowCount
from bsp.trees.columns.column import IS_LEAF, Column
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.scope import Scope
from bsp.trees.pictures import pixels
from bsp.trees.pictures.colors import Key, colored_by, key_of
from bsp.trees.pictures.layout import PARENT_ROW, Axis, Frame, survey
from bsp.trees.pictures.painters import as_png, as_svg
from bsp.trees.pictures.scene import FONT, LONGEST, MARGIN, Scene

MOST_NAMES, MOST_LINES = 1000, 20_000  # rows that have room for names; and nodes that are drawn as lines, not pixels
NAMED_WIDTH, ROW_HEIGHT, LEAST_HEIGHT = 640, 14, 160
WIDTH, HEIGHT = 1000, 1400  # with no names
NO_PNG = "a PNG needs matplotlib: run `pip install 'hillfold[plot]'`, or draw an .svg, which needs nothing"
INFINITE = "{:,} of the lengths are infinite, and are drawn as 0"


def _is_png(destination: Destination) -> bool:
    return split_extension(destination.path or "")[0].lower().endswith(".png")


def check(destination: Destination) -> None:
    """Refuse, before any work, a picture that cannot be painted."""
    if _is_png(destination) and not find_spec("matplotlib"):
        raise UsageError(NO_PNG)


def _colors(scope: Scope, color: str) -> Column:
    return colored_by(scope.own.get(color) or scope.column(color))


def needed(scope: Scope, color: str | None) -> list[Column]:
    """Return the columns that `draw` may read, but for their scale."""
    columns = [scope.fact("name"), Axis(scope.fact("value"), 0).distance, PARENT_ROW]
    return columns if color is None else [*columns, _colors(scope, color)]


def _extent(axis: Axis, view: View) -> tuple[int, int]:
    ends = axis.branches(view)[1]
    return int(ends.min(initial=0)), int(ends.max(initial=0))


def _frame(forest: Forest, lengths: Column) -> Frame:
    surveys = forest.each(partial(survey, lengths), [lengths])
    if infinite := sum(each.infinite for each in surveys):
        forest.host.warnings.add(INFINITE.format(infinite))
    axis, rows = Axis.fitting(lengths, surveys), sum(each.rows for each in surveys) - 1
    extents = forest.each(partial(_extent, axis), [axis.distance, PARENT_ROW])
    least, most = min(map(min, extents)), max(map(max, extents))
    height = max(rows * ROW_HEIGHT, min(2 * rows * ROW_HEIGHT, LEAST_HEIGHT))
    size = (NAMED_WIDTH, height) if rows <= MOST_NAMES else (WIDTH, HEIGHT)
    return Frame(axis, least, most - least or 1, rows, *size)


def _marks(frame: Frame, key: Key, names: Column | None, as_lines: bool, view: View) -> tuple[Any, list[Any]]:
    """Return a part's branches, and the places and names of its tips."""
    elbows, shades, tips = frame.elbows(view), key.shades(view), []
    if names:
        texts = pc.utf8_slice_codeunits(view[names].filter(view[IS_LEAF]), 0, LONGEST + 1).to_pylist()
        ends = elbows[as_mask(view[IS_LEAF])].tolist()
        tips = [(max(x0, x1), y1, text) for (x0, _, x1, y1), text in zip(ends, texts, strict=True) if text]
    return (elbows, shades) if as_lines else pixels.painted(elbows, shades, frame.width, frame.height), tips


def _scene(forest: Forest, scope: Scope, color: str | None) -> Scene:
    frame = _frame(forest, scope.fact("value"))
    key = Key() if color is None else key_of(forest, _colors(scope, color))
    names, as_lines = scope.fact("name") if frame.rows <= MOST_NAMES else None, forest.count <= MOST_LINES
    marks = forest.each(partial(_marks, frame, key, names, as_lines), [names] if names else [])
    scene = Scene(frame.width + 2 * MARGIN, frame.height + 2 * MARGIN, key.palette, stroke=1.5 if names else 0.8)
    layers, tips = zip(*marks, strict=True)
    if as_lines:
        scene.add_lines(*map(np.concatenate, zip(*layers, strict=True)))
    else:
        scene.pixels = pixels.joined(layers, frame.width, frame.height)
    for x, y, name in (tip for each in tips for tip in each):
        scene.write(MARGIN + x + FONT / 2, MARGIN + y, name)
    scene.add_scale(frame)
    if color is not None:
        scene.add_legend(color, key)
    return scene


def draw(forest: Forest, scope: Scope, color: str | None, destination: Destination) -> RowCount:
    """Return the number of nodes. Called on the root."""
    check(destination)
    scene = _scene(forest, scope, color) if forest.count else Scene(2 * MARGIN, 2 * MARGIN, [])
    picture = as_png(scene, forest.host.warnings) if _is_png(destination) else as_svg(scene)
    with destination.opened() as file, packing(file, destination.path) as packed:
        packed.write(picture)
    return RowCount(forest.count)
