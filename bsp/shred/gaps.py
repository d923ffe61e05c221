"""The markup between one value and the next, remembered so that one comparison can check it again.

Only the scanner judges markup. Once it has passed a gap in some state, the same bytes in that state are as sound,
and hold the same nodes. A state is a path, with a phase in its low bits. The table is bounded, since keys that are
data make gaps without end.
"""

import numpy as np

from bsp.native.primitives import LANES, inline
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.text.vectors import copy_bytes, same_bytes

MOST_GAPS, MOST_RIVALS, LONGEST_GAP = 1 << 14, 24, 1 << 10
PHASE_SHIFT = 2
# RIVAL is the next gap of the same state, FOLLOWER the one that last came after it, and STATE the one that it leads to.
# The other words are for each format to name.
SPELLING, LENGTH, RIVAL, FOLLOWER, STATE, OWN = range(6)
GAP = 16


class Gaps(Struct):
    words: Ints
    size: int
    text: Bytes
    text_size: int
    firsts: Int32s  # by state

    def __init__(self, states: int) -> None:
        super().__init__(words=np.empty(GAP * MOST_GAPS, np.int64), text=np.empty(64 * MOST_GAPS + LANES, np.uint8))
        self.firsts, self.size = np.zeros(states >> PHASE_SHIFT, np.int32), GAP
        self.words[:GAP] = 0


def forget(gaps: Gaps, states: int) -> None:
    for index in range(states >> PHASE_SHIFT):
        gaps.firsts[index] = 0
    gaps.size, gaps.text_size, gaps.words[FOLLOWER] = GAP, 0, 0


@inline
def fits(gaps: Gaps, gap: int, data: Array, at: int) -> bool:
    return same_bytes(data, at, gaps.text, gaps.words[gap + SPELLING], gaps.words[gap + LENGTH])


def keep_text(gaps: Gaps, data: Array, begin: int, end: int) -> int:
    copy_bytes(gaps.text, gaps.text_size, data, begin, end - begin)
    gaps.text_size += end - begin
    return gaps.text_size - (end - begin)


def learn(gaps: Gaps, state: int, data: Array, begin: int, end: int, next_state: int) -> int:
    """Return a new gap, which has room to keep as much text again; or 0 if it is known, or is not to be."""
    words, length = gaps.words, end - begin
    is_full = gaps.size == len(words) or gaps.text_size + 2 * LONGEST_GAP + LANES > len(gaps.text)
    if is_full or not state or not 0 < length <= LONGEST_GAP:
        return 0
    last, rivals = 0, 0
    gap = gaps.firsts[state >> PHASE_SHIFT]
    while gap:
        rivals += 1
        if rivals == MOST_RIVALS or (words[gap + LENGTH] == length and fits(gaps, gap, data, begin)):
            return 0
        last, gap = gap, words[gap + RIVAL]
    gap, gaps.size = gaps.size, gaps.size + GAP
    for word in range(GAP):
        words[gap + word] = 0
    words[gap + SPELLING], words[gap + LENGTH], words[gap + STATE] = (
        keep_text(gaps, data, begin, end),
        length,
        next_state,
    )
    if last:
        words[last + RIVAL] = gap
    else:
        gaps.firsts[state >> PHASE_SHIFT] = gap
    return gap
