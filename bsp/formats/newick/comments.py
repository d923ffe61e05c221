"""What a node's text holds besides its label and the digits of its length."""

from bsp.formats.events import Events
from bsp.formats.newick.annotations import skip_comment
from bsp.formats.newick.labels import COMMENT_START
from bsp.formats.newick.nodes import COLON
from bsp.native.structs import Bytes, Floats, Ints, Struct
from bsp.text.numbers import read_number


class Marks(Struct):
    indices: Ints  # of some events
    has_length: Bytes
    supports: Floats  # RAxML's `[98]`, or NaN; if it is not empty
    digits: Bytes


def read_marks(events: Events, marks: Marks) -> int:
    data, has_supports = events.window, len(marks.supports) > 0
    for row in range(len(marks.indices)):
        index = marks.indices[row]
        marks.has_length[row], colons = events.value[index] != 0, 0
        at = events.end[index] if marks.has_length[row] and not has_supports else events.name_end[index]
        while at < events.end[index]:
            if data[at] == COMMENT_START:
                begin, at = at + 1, skip_comment(data, at)
                if has_supports:
                    end, number = read_number(data, begin, 1, marks.digits)
                    marks.supports[row] = number if begin < end == at - 1 else marks.supports[row]
                continue
            colons += data[at] == COLON
            marks.has_length[row] |= colons == 1 and data[at] > 32 and data[at] != COLON
            at += 1
    return 0
