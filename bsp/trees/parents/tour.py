"""From ids to rows, and from each row's parent to the tour that opens and closes every node.

On shuffled rows all the time goes in cache misses, so no loop here waits for one load to learn the next one's address.
"""

import numpy as np

from bsp.native.primitives import inline, shift_right, wrapping_multiply
from bsp.native.structs import Array, Int32s, Ints, Struct
from bsp.native.together import Together

NONE = -1
MOST_ROWS = 1_000_000_000  # so that a step fits an int32
MIXER = -0x61C8864680B583EB
DENSE = 4  # ids that span at most so many times their number are their own slots
WALKERS = 32
STRETCH_BITS = 10  # the open and the close of every 512th row each begin a stretch of the tour


class Index(Struct):
    ids: Ints
    buckets: Int32s  # rows
    lowest: int
    shift: int  # of a hash, or 0 if the ids are dense


@inline
def _slot_of(index: Index, id: int) -> int:
    """Return the slot that has this id, or else a free one. The last is always free if the ids are dense."""
    last = len(index.buckets) - 1
    if not index.shift:
        return id - index.lowest if index.lowest <= id <= index.lowest + (last - 1) else last
    slot = shift_right(wrapping_multiply(id ^ shift_right(id, 32), MIXER), index.shift)
    while index.buckets[slot] != NONE and index.ids[index.buckets[slot]] != id:
        slot = slot + 1 & last
    return slot


def fill_index(index: Index) -> int:
    """Give each id its first row."""
    for row in range(len(index.ids) - 1, -1, -1):
        index.buckets[_slot_of(index, index.ids[row])] = row
    return 0


class Search(Struct):
    wanted: Ints
    rows: Int32s


def find_rows(index: Index, search: Search) -> int:
    for at in range(len(search.wanted)):
        search.rows[at] = index.buckets[_slot_of(index, search.wanted[at])]
    return 0


class Tour(Struct):
    """Step 2r opens row r, and step 2r + 1 closes it. The roots are the children of one more row, after the last."""

    parents: Int32s
    successors: Int32s  # of each step
    steps: Int32s  # in order
    starts: Ints  # of each stretch, among the steps
    ends: Ints
    following: Ints  # the stretch after each
    walked: Ints  # by each walker: its stretch, its next step, and where that goes
    next_steps: Ints
    places: Ints


def link_steps(tour: Tour) -> int:
    """Each row becomes its parent's first child, from the last row to the first."""
    successors, count = tour.successors, len(tour.parents)
    for row in range(count + 1):
        successors[2 * row] = 2 * row + 1
    successors[2 * count + 1] = 2 * count
    for row in range(count - 1, -1, -1):
        parent = count if tour.parents[row] == NONE else tour.parents[row]
        successors[2 * row + 1], successors[2 * parent] = successors[2 * parent], 2 * row
    return 0


@inline
def _begin(tour: Tour, walker: int, stretch: int) -> None:
    first = (stretch >> 1 << STRETCH_BITS) + (stretch & 1)
    tour.walked[walker], tour.places[walker] = stretch, tour.starts[stretch]
    tour.next_steps[walker] = first if stretch < len(tour.starts) - 1 else 2 * len(tour.parents)


def walk_stretches(tour: Tour) -> int:
    """Write each stretch from its start, several side by side. The last stretch begins the tour."""
    last, top = len(tour.starts) - 1, 2 * len(tour.parents)
    begun = busy = min(WALKERS, last + 1)
    for walker in range(busy):
        _begin(tour, walker, walker)
    while busy:
        for walker in range(busy - 1, -1, -1):
            step = tour.next_steps[walker]
            tour.steps[tour.places[walker]] = step
            tour.places[walker] += 1
            step = tour.next_steps[walker] = tour.successors[step]
            if step != top and (step & (1 << STRETCH_BITS) - 2 or step > top):
                continue
            stretch = tour.walked[walker]
            tour.ends[stretch] = tour.places[walker]
            tour.following[stretch] = last if step == top else 2 * (step >> STRETCH_BITS) + (step & 1)
            if begun <= last:
                _begin(tour, walker, begun)
                begun += 1
            else:
                busy -= 1
                tour.walked[walker], tour.places[walker] = tour.walked[busy], tour.places[busy]
                tour.next_steps[walker] = tour.next_steps[busy]
    return 0


def place_stretches(tour: Tour) -> int:
    """Lay them end to end, and return how many steps the roots lead to."""
    stretch, reached = len(tour.starts) - 1, 0
    while True:
        tour.starts[stretch] = reached
        reached, stretch = reached + tour.ends[stretch], tour.following[stretch]
        if stretch == len(tour.starts) - 1:
            return reached


def list_opens(tour: Tour) -> int:
    """Write the rows in preorder over `successors`, which has served."""
    count = 0
    for at in range(1, len(tour.steps) - 1):
        tour.successors[count] = tour.steps[at] >> 1
        count += 1 - (tour.steps[at] & 1)
    return 0


KERNELS = Together(fill_index, find_rows, link_steps, walk_stretches, place_stretches, list_opens)


class Rows:
    """The first row that has each id."""

    def __init__(self, ids: Array) -> None:
        lowest, bits = int(ids.min()), (2 * len(ids) - 1).bit_length()
        span = int(ids.max()) - lowest + 1
        size, shift = (span + 1, 0) if span <= DENSE * len(ids) else (1 << bits, 64 - bits)
        self._index = Index(ids=ids, buckets=np.full(size, NONE, np.int32), lowest=lowest, shift=shift)
        KERNELS[fill_index](self._index)
        self.has_repeats = np.count_nonzero(self._index.buckets != NONE) < len(ids)

    def of(self, ids: Array) -> Array:
        KERNELS[find_rows](self._index, search := Search(wanted=ids, rows=np.empty(len(ids), np.int32)))
        return search.rows


class Cycle(Exception):
    """Its argument is the first row that is its own ancestor."""


def _first_on_cycle(parents: Array) -> int:
    far = np.append(parents, np.int32(NONE))
    for _ in range(len(parents).bit_length()):
        far = far[far]
    return int(far[far != NONE].min())


def tour_of(parents: Array) -> tuple[Array, Array]:
    """Return the steps, and the rows in preorder. Siblings keep the order of their rows.

    This is Helman and JaJa's list ranking: the stretches are measured, placed, and then walked again.
    """
    count = len(parents)
    stretches = 2 * ((2 * count - 1 >> STRETCH_BITS) + 1) + 1
    tour = Tour(parents=parents, successors=np.empty(2 * count + 2, np.int32), steps=np.empty(2 * count + 2, np.int32))
    tour.starts, tour.ends, tour.following = np.zeros((3, stretches), np.int64)
    tour.walked, tour.next_steps, tour.places = np.zeros((3, WALKERS), np.int64)
    KERNELS[link_steps](tour)
    KERNELS[walk_stretches](tour)
    if KERNELS[place_stretches](tour) < len(tour.steps):
        raise Cycle(_first_on_cycle(parents))
    KERNELS[walk_stretches](tour)
    KERNELS[list_opens](tour)
    return tour.steps[1:-1], tour.successors[:count]
