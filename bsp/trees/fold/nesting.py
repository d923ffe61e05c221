"""List a block's closes, each with its open and its place in the tree.

Whether the next event opens or closes is a coin toss that no processor predicts. This pass does
not branch on it, and lets a fold loop over the closes alone.
"""

import numpy as np

from bsp.formats.events import CLOSE, OPEN, Events
from bsp.native.cache import kernel
from bsp.native.structs import Bytes, Int32s, Struct

# A step is an event's index above these flags: the index of the node's label, if it is in this block.
HAS_SIBLINGS, HAS_CHILDREN, OPENED_EARLIER, UNMATCHED = 1, 2, 4, 8
FLAG_BITS = 4


class Nesting(Struct):
    """The outline of a hill. Levels below `floor` are its closes, and levels above are its opens."""

    counts: Bytes  # for each level, whether its forest has a tree
    floor: int
    level: int
    steps: Int32s  # one for each node that closes in the block
    closes: int
    opened: Int32s  # a step for each open that the block leaves unmatched, from index 1
    opens: int

    @classmethod
    def flat(cls) -> "Nesting":
        return cls(counts=np.zeros(1, np.uint8), steps=np.empty(0, np.int32), opened=np.empty(0, np.int32))

    def read(self, events: Events) -> "Nesting":
        self.reserve("counts", self.level + 1, events.count)
        self.reserve("steps", 0, len(events.kind))
        self.reserve("opened", 0, len(events.kind))
        kernel(list_closes)(events, self)
        return self


def list_closes(events: Events, nesting: Nesting) -> int:
    counts, steps, opened, at_close = nesting.counts, nesting.steps, nesting.opened, events.labels_at_close
    floor, level, top, closes = nesting.floor, nesting.level, 0, 0
    after_tree = counts[level]
    for index in range(events.count):
        kind = events.kind[index]
        opened[top + 1] = index << FLAG_BITS | after_tree
        top += kind != CLOSE
        step = opened[top] & HAS_SIBLINGS | index << FLAG_BITS if at_close else opened[top]
        steps[closes] = step | (after_tree & (kind == CLOSE)) * HAS_CHILDREN
        children, after_tree = after_tree, int(kind != OPEN)
        closes += after_tree
        top -= after_tree
        if top < 0:
            top = 0
            if level == floor:
                steps[closes - 1] = index << FLAG_BITS | UNMATCHED
                counts[floor], after_tree = children, 0
                level = floor = floor + 1
            else:
                level -= 1
                steps[closes - 1] = index << FLAG_BITS | OPENED_EARLIER | children * HAS_CHILDREN | counts[level]
    for height in range(top):
        counts[level + height] = opened[height + 1] & HAS_SIBLINGS
    counts[level + top] = after_tree
    nesting.floor, nesting.level, nesting.closes, nesting.opens = floor, level + top, closes, top
    return 0
