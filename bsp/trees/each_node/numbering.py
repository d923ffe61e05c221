"""Number a block's nodes in preorder."""

from bsp.formats.events import CLOSE, OPEN, Events
from bsp.native.structs import Ints, Struct


class Numbering(Struct):
    """Nodes count from the chunk's first, and levels from the chunk's start."""

    nodes: int
    level: int
    stack: Ints
    depth: int
    levels: Ints  # of each node that opens in the block
    open_events: Ints
    closed: Ints  # the node of each close, or -1 if it opened in an earlier chunk
    close_events: Ints


def number_nodes(events: Events, numbering: Numbering) -> int:
    nodes, level, depth, stack = numbering.nodes, numbering.level, numbering.depth, numbering.stack
    opens = closes = 0
    for index in range(events.count):
        is_open, is_close = int(events.kind[index] != CLOSE), int(events.kind[index] != OPEN)
        stack[depth + 1], numbering.levels[opens], numbering.open_events[opens] = nodes + opens, level, index
        depth, opens = depth + is_open, opens + is_open
        numbering.closed[closes], numbering.close_events[closes] = stack[depth], index
        depth, closes, level = max(depth - is_close, 0), closes + is_close, level + is_open - is_close
    numbering.nodes, numbering.level, numbering.depth = nodes + opens, level, depth
    return 0
