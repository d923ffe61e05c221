"""Drop the closed nodes that no open one needs, and merge those that the query cannot tell apart.

A node is needed at a site if it has passed that site's tests, and a chain of needed nodes leads to it. Two siblings
that are needed at the same sites become one, and so in turn do their children.
"""

from bsp.native.primitives import inline, shift_right, trailing_zeros
from bsp.native.structs import Bytes, Int32s, Ints, Struct
from bsp.native.together import Together
from bsp.queries.engine.sites import Sites
from bsp.queries.engine.table import FIRST_BYTE_SHIFT, NO_NODE, OF_ATTRIBUTE, PARENT, STATE, Table
from bsp.queries.engine.tally import GHOST, JUDGED


class Merging(Struct):
    """Nodes are known here by their numbers, from 1. The number 0 stands for all that lies above the table."""

    table: Table
    sites: Sites
    first: int  # the first node to look at
    inherited: int  # the sites at which the unseen ancestors may need any descendant
    standings: Bytes
    needs: Ints  # at first, the sites whose tests each node has passed
    for_children: Ints  # the sites at which each node needs its children, and its descendants
    for_descendants: Ints
    groups: Int32s  # that each node is merged into, or 0
    homes: Int32s  # the group that each node's children go under
    buckets: Int32s
    # By group:
    leaders: Int32s
    parents: Int32s
    sizes: Int32s
    places: Int32s  # in preorder, from 1


@inline
def _find_needs(merging: Merging, node: int, parent: int) -> None:
    sites, standing = merging.sites, merging.standings[node]
    passed, inherited = merging.needs[node], merging.for_descendants[parent]
    pending = passed & (-1 if standing == GHOST else sites.roots | merging.for_children[parent] | inherited)
    needs = offers = 0
    while pending:
        site = trailing_zeros(pending)
        needs |= 1 << site
        offers |= sites.onward[site] & (~sites.tests if standing == JUDGED else -1)
        pending = (pending | offers & sites.selves & passed) & ~needs
    merging.needs[node], merging.for_children[node] = needs, offers & (sites.children | sites.descendants)
    merging.for_descendants[node] = inherited | offers & sites.descendants


@inline
def _is_attribute(table: Table, node: int) -> bool:
    return table.nodes.items[(node - 1) * table.width + STATE] >> FIRST_BYTE_SHIFT == OF_ATTRIBUTE


@inline
def _bucket_of(merging: Merging, node: int, home: int) -> int:
    """Return the bucket of the group that a node can join, or an empty one."""
    needs, buckets = merging.needs[node], merging.buckets
    bucket = shift_right((needs + (home << 20)) * -0x61C8864680B583EB, 32)
    while True:
        bucket &= len(buckets) - 1
        group = buckets[bucket]
        leader = merging.leaders[group]
        is_like = group != 0 and merging.parents[group] == home and merging.needs[leader] == needs
        if not group or (is_like and _is_attribute(merging.table, leader) == _is_attribute(merging.table, node)):
            return bucket
        bucket += 1


def _lay_out(merging: Merging, count: int) -> None:
    sizes, places, parents = merging.sizes, merging.places, merging.parents
    for group in range(count, 0, -1):
        sizes[parents[group]] += sizes[group]
    following = merging.homes  # which has served its purpose
    places[0], following[0] = 0, 1
    for group in range(1, count + 1):
        places[group] = following[parents[group]]
        following[parents[group]] += sizes[group]
        following[group] = places[group] + 1


def merge(merging: Merging) -> int:
    """Return how many groups there are."""
    table, count = merging.table, 0
    merging.for_children[0] = merging.homes[0] = merging.leaders[0] = merging.sizes[0] = 0
    merging.for_descendants[0] = merging.inherited
    for node in range(merging.first, len(merging.needs)):
        above = table.nodes.items[(node - 1) * table.width + PARENT]
        parent = 0 if above == NO_NODE else above // table.width + 1
        _find_needs(merging, node, parent)
        home = merging.homes[node] = merging.homes[parent]
        is_judged = merging.standings[node] == JUDGED
        if is_judged and not merging.needs[node]:
            continue
        may_merge = is_judged and merging.sites.merges != 0
        bucket = _bucket_of(merging, node, home) if may_merge else 0
        group = merging.buckets[bucket] if may_merge else 0
        if not group:
            group = count = count + 1
            merging.leaders[group], merging.parents[group], merging.sizes[group] = node, home, 1
            if may_merge:
                merging.buckets[bucket] = group
        merging.groups[node] = group
        if not may_merge or merging.for_children[node]:  # or else no path goes through it, and it need not nest
            merging.homes[node] = group
    _lay_out(merging, count)
    return count


def mark_open_nodes(merging: Merging) -> int:
    table = merging.table
    node = table.innermost
    while node != NO_NODE:
        merging.standings[node // table.width], node = 1, table.nodes.items[node + PARENT]
    return 0


KERNELS = Together(merge, mark_open_nodes)
