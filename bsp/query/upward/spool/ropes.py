"""Ropes: strings in the spool, joined without copying."""

from bsp.query.upward.spool.pages import SMALL_SPACE, Pages, allocate, put

LEFT, RIGHT = 0, 1  # of an inner node. A leaf has no LEFT
LEAF_PLACE, LEAF_ADDRESS, LEAF_LENGTH = 1, 2, 3


def rope_leaf(pages: Pages, place: int, address: int, length: int) -> int:
    leaf = allocate(pages, SMALL_SPACE, 4)
    put(pages, leaf, LEAF_PLACE, place)
    put(pages, leaf, LEAF_ADDRESS, address)
    put(pages, leaf, LEAF_LENGTH, length)
    return leaf


def rope_of(pages: Pages, left: int, right: int) -> int:
    rope = allocate(pages, SMALL_SPACE, 2)
    put(pages, rope, LEFT, left)
    put(pages, rope, RIGHT, right)
    return rope
