"""A picture equals one drawn by a plain recursion, at any cuts."""

import base64
import gzip
import io
import random
import re
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support import run_cut

from bsp.errors import UsageError
from bsp.outputs.destination import Destination
from bsp.trees import pictures
from bsp.trees.columns.job import ForestJob
from bsp.trees.pictures import colors, drawing, painters, pixels
from bsp.trees.pictures.scene import MARGIN, Scene

SVG = "{http://www.w3.org/2000/svg}"


@dataclass(frozen=True, kw_only=True)
class PictureJob(ForestJob):
    color: str | None = None

    def needed(self, scope, named):
        return pictures.needed(scope, self.color)

    def give(self, reading, forest, scope, named):
        return pictures.draw(forest, scope, self.color, self.destination)


@pytest.fixture
def drawn(tmp_path):
    def draw(text, color=None, cuts=(), name="tree.svg"):
        (path := tmp_path / "tree.nwk").write_text(text, encoding="utf-8")
        run_cut(PictureJob(color=color, destination=Destination(str(tmp_path / name))), path, cuts)
        return (tmp_path / name).read_bytes()

    return draw


def texts_of(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def elbows_of(svg):
    paths = "".join(each.get("d") for each in ElementTree.fromstring(svg).iter(f"{SVG}path"))
    return np.array(re.findall(r"M(\S+) (\S+)V(\S+)H([\d.]+)", paths), float)[:, [0, 1, 3, 2]] - MARGIN


def random_forest(source):
    """Return its text, and each node's elbow in lengths and rows."""
    elbows, row = [], 0

    def grow(x, depth):
        nonlocal row
        length, first = source.choice([None, -0.3, 0.1, 0.7, 2.9] if depth else [None, 0.4]), row
        elbows.append(elbow := [x, None, x + (length or 0), None])
        count = source.choice([0, 1, 2, 3] if depth else [2, 3]) * (depth < 4)
        children = [grow(elbow[2], depth + 1) for _ in range(count)]
        row += not children
        for each in (elbow, *(child for _, child in children)):
            each[1] = elbow[3] = (first + row) / 2
        label = f"({','.join(text for text, _ in children)})" if children else f"t{row}"
        label += f"[&s={source.choice('abcdefghijklmn')},n={source.random()}]" * (source.random() < 0.8)
        return label + f":{length}" * (length is not None), elbow

    trees = []
    for _ in range(source.randint(1, 3)):
        trees.append(grow(0, 0)[0] + ";")
        row += 1
    return "\n".join(trees), np.array(elbows), row - 1


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(3))
def test_branches_lie_where_a_recursion_puts_them(drawn, seed):
    text, expected, rows = random_forest(random.Random(seed))
    found = elbows_of(svg := drawn(text, cuts=range(7, len(text), len(text) // 5)))
    low, high = min(0, expected[:, 2].min()), expected[:, 2].max()
    scale = (drawing.NAMED_WIDTH - 1) / (high - low)
    assert found[:, ::2] == pytest.approx((expected[:, ::2] - low) * scale + 0.5, abs=0.011)
    assert found[:, 1::2] == pytest.approx(expected[:, 1::2] * found[:, 3].max() / (rows - 0.5), abs=0.02)
    *names, length = texts_of(svg)
    assert names == re.findall(r"t\d+", text)
    bar = list(ElementTree.fromstring(svg).iter(f"{SVG}rect"))[-1]
    assert float(bar.get("width")) == pytest.approx(float(length) * scale, abs=0.01)


@pytest.mark.parametrize(("color", "most_lines"), [("s", 0), ("n", 0), ("s", 1000)])
@pytest.mark.more
def test_cuts_change_no_byte(drawn, monkeypatch, color, most_lines):
    monkeypatch.setattr(drawing, "MOST_LINES", most_lines)
    monkeypatch.setattr(colors, "RARE", 16)
    text = random_forest(source := random.Random(5))[0]
    assert drawn(text, color) == drawn(text, color, sorted(source.sample(range(1, len(text)), 9)))


def test_pixels_are_those_of_painting_each_branch():
    source, expected = np.random.default_rng(0), np.zeros((37, 70), np.uint8)
    elbows, shades = source.random((90, 4)) * [70, 37, 70, 37], source.integers(1, 5, 90, np.uint8)
    for (x0, y0, x1, y1), shade in sorted(zip(elbows.astype(int), shades, strict=True), key=lambda each: each[1] > 1):
        expected[min(y0, y1) : max(y0, y1) + 1, x0] = expected[y1, min(x0, x1) : max(x0, x1) + 1] = shade
    layers = [pixels.painted(elbows[part], shades[part], 70, 37) for part in np.split(np.arange(90), [1, 40])]
    assert (pixels.joined(layers, 70, 37) == expected).all()


@pytest.mark.more
def test_a_large_tree_has_the_same_pixels_in_both_formats(drawn):
    text = f"({','.join(f't{tip}[&n={tip}]:{tip % 97}' for tip in range(drawing.MOST_LINES))});"
    svg, png = drawn(text, "n"), Image.open(io.BytesIO(drawn(text, "n", name="tree.png"))).convert("RGB")
    inner = Image.open(io.BytesIO(base64.b64decode(re.search(b'base64,([^"]*)', svg)[1]))).convert("RGB")
    assert (np.array(png)[MARGIN:, MARGIN:][: drawing.HEIGHT, : drawing.WIDTH] == np.array(inner)).all()
    assert len(inner.getcolors()) == colors.LEVELS + 1  # and the paper
    assert texts_of(svg) == ["20", "n", "19999", "9999.5", "0", "no value"]


def test_names_stay_text(drawn):
    svg = drawn("('<script>a</script>','&amp;]]>','a\x01\uffffb',é木,'$x^$');", "name if depth < 9 else '<'")
    assert texts_of(svg)[:5] == ["<script>a</script>", "&amp;]]>", "a\ufffd\ufffdb", "é木", "$x^$"]
    assert texts_of(svg)[5] == "name if depth < 9 else '<'"
    assert b"<script" not in svg
    assert Image.open(io.BytesIO(drawn("('$x^$',b);", name="tree.png"))).format == "PNG"


def test_the_legend_has_the_commonest_categories(drawn):
    states = [*"abcdefghijkl", *"cdefghijkl"]
    svg = drawn(f"({','.join(f'[&s={state}]' for state in states)});", "s", [30, 90])
    assert texts_of(svg) == ["s", *"cdefghijkl", "other", "no value"]


@pytest.mark.parametrize(
    ("text", "ends", "scale"),
    [
        ("a;", [0], []),
        ("((a,b),c):5;", [0, 0.5, 1, 1, 0.5], []),
        ("(a:0,b:0);", [0, 1, 1], []),
        ("(a:1e999,b:4);", [0, 0, 1], ["1"]),
        ("((a:1e308):1e308);", [0, 0.5, 1], ["5e+307"]),
        ("(a:-1e-300,b:1e-300);", [0.5, 0, 1], ["5e-301"]),
    ],
)
@pytest.mark.more
def test_odd_lengths(drawn, text, ends, scale):
    svg = drawn(text)
    assert (elbows_of(svg)[:, 2] - 0.5) / (drawing.NAMED_WIDTH - 1) == pytest.approx(ends)
    assert [each for each in texts_of(svg) if not each.isalpha()] == scale


@pytest.mark.more
def test_a_compressed_picture(drawn):
    assert gzip.decompress(drawn("(a,b);", name="tree.svg.gz")) == drawn("(a,b);")


def test_a_png_names_its_extra(drawn, monkeypatch, tmp_path):
    monkeypatch.setattr(drawing, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match=r"hillfold\[plot\]"):
        drawn("(a,b);", name="tree.png")
    assert not (tmp_path / "tree.png").exists()


@pytest.mark.more
def test_no_tree_needs_three_megabytes():
    """Noise is the worst that its pixels can be."""
    palette = colors.Key(bounds=(0, 1)).palette
    noise = np.random.default_rng(0).integers(len(palette), size=(drawing.HEIGHT, drawing.WIDTH), dtype=np.uint8)
    scene = Scene(drawing.WIDTH + 2 * MARGIN, drawing.HEIGHT + 2 * MARGIN, palette, pixels=noise)
    sizes = len(painters.as_svg(scene)), len(painters.as_png(scene, set()))
    assert max(sizes) < 2_900_000
