"""What a picture shows, in pixels from its top left corner."""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from bsp.native.structs import Array
from bsp.trees.pictures.colors import FIRST, GREY, INK, LEVELS, Key
from bsp.trees.pictures.layout import Frame

FONT, LINE, MARGIN, SWATCH, BAR = 12, 18, 20, 12, 192  # pixels
LONGEST = 100  # characters of a name
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _width(letter: str) -> float:
    """A generous guess, since an SVG's viewer chooses the font."""
    is_wide = letter in "MWmw@%…" or unicodedata.east_asian_width(letter) in "WF"
    return FONT * (1 if is_wide else 0.64 if letter.islower() or letter.isdigit() else 0.8)


@dataclass
class Scene:
    """The branches are `lines` or `pixels`. It grows to hold what is added."""

    width: int
    height: int
    palette: list[str]
    stroke: float = 1
    lines: list[tuple[str, Array]] = field(default_factory=list)  # a colour, and its elbows
    pixels: Array | None = None  # shades, which start at the margins
    boxes: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    texts: list[tuple[float, float, str]] = field(default_factory=list)  # at the start of the baseline

    def write(self, x: float, middle: float, text: str) -> None:
        text = UNPRINTABLE.sub("\ufffd", re.sub("[\t\r\n]", " ", text))
        text = text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"
        self.texts.append((x, middle + FONT / 3, text))
        self.width = max(self.width, int(x + sum(map(_width, text))) + MARGIN)
        self.height = max(self.height, int(middle) + MARGIN)

    def add_lines(self, elbows: Array, shades: Array) -> None:
        for shade in np.unique(shades):
            self.lines.append((self.palette[shade], elbows[shades == shade] + MARGIN))

    def add_scale(self, frame: Frame) -> None:
        """Its length is 1, 2 or 5 times a power of ten. A float may not hold the whole tree's."""
        if frame.axis.shift is None:
            return
        whole = frame.span * Decimal(2) ** -frame.axis.shift
        most = Decimal(f"{whole / 4:.6e}")
        length = max(each for digit in (1, 2, 5) if (each := Decimal(digit).scaleb(most.adjusted())) <= most)
        size, y = float(length / whole) * (frame.width - 1), frame.height + 2 * MARGIN
        self.boxes.append((MARGIN, y - 1, size, 2, INK))
        self.write(MARGIN + size + FONT / 2, y, f"{length:f}" if abs(length.adjusted()) < 7 else f"{length:e}")

    def add_legend(self, title: str, key: Key) -> None:
        x, y = self.width, MARGIN + LINE
        self.write(x, MARGIN + SWATCH / 3, title)
        entries = list(zip(key.categories, self.palette[FIRST:], strict=False))
        if key.bounds and key.bounds[0] == key.bounds[1]:
            entries.append((f"{key.bounds[0]:g}", self.palette[FIRST]))
        elif key.bounds:
            for level, color in enumerate(reversed(self.palette[FIRST:])):
                self.boxes.append((x, y + level * BAR / LEVELS, SWATCH, BAR / LEVELS, color))
            ticks = [key.bounds[1], key.bounds[0] / 2 + key.bounds[1] / 2, key.bounds[0]]
            digits = next((count for count in range(6, 17) if len({f"{each:.{count}g}" for each in ticks}) == 3), 17)
            for place, tick in enumerate(ticks):
                self.write(x + LINE, y + place * BAR / 2, f"{tick:.{digits}g}")
            y += BAR + LINE
        for name, color in entries + [("other", INK)] * key.has_others + [("no value", GREY)] * key.has_nulls:
            self.boxes.append((x, y, SWATCH, SWATCH, color))
            self.write(x + LINE, y + SWATCH / 2, name)
            y += LINE
