"""Draw a forest of any size. The ranks reduce their parts to what fits the pixels, and the root joins and paints."""

from bsp.trees.pictures.drawing import check, draw, needed

__all__ = ["check", "draw", "needed"]
