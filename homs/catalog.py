"""The built-ins, by the names that the command line uses."""

import re
from typing import NamedTuple

from homs import paths, programmes, tips, totals
from homs.algebra import Downward, Homomorphism


class BuiltIn(NamedTuple):
    definition: Homomorphism | Downward
    meaning: str
    counts: bool = False  # whether it gives whole numbers, and reads no values
    needs_lengths: bool = False  # whether it means nothing in a phylogeny without them


BUILT_INS = {
    "size": BuiltIn(totals.size, "how many nodes", True),
    "leaves": BuiltIn(totals.leaves, "how many nodes have no children", True),
    "height": BuiltIn(paths.height, "nodes on the longest path from a root to a leaf", True),
    "sum": BuiltIn(totals.total, "sum of all values"),
    "max-path": BuiltIn(paths.max_path, "greatest sum from a root to a leaf"),
    "diameter": BuiltIn(
        programmes.diameter,
        "greatest distance in one tree; a value is the length of the edge above",
        needs_lengths=True,
    ),
    "sackin": BuiltIn(totals.sackin, "sum over the leaves of the edges between leaf and root", True),
    "independent-set": BuiltIn(programmes.independent_set, "greatest value of a set with no parent and child"),
    "vertex-cover": BuiltIn(programmes.vertex_cover, "least value of a set that touches every edge"),
    "dominating-set": BuiltIn(programmes.dominating_set, "least value of a set that holds or neighbours every node"),
    "max-subtree": BuiltIn(programmes.max_subtree, "greatest value of a connected, non-empty set"),
    "marked": BuiltIn(tips.marked, "how many leaves --tips names", True),
    "pd": BuiltIn(
        tips.pd, "sum of the values of the nodes that have a marked leaf at or below them", needs_lengths=True
    ),
    "value": BuiltIn(paths.own, "for --per-node: the node's own value"),
    "depth": BuiltIn(paths.depth, "for --per-node: edges from the root", True),
    "root-distance": BuiltIn(paths.root_distance, "for --per-node: sum of the values from the root to the node"),
}
#: These are made for the states that a job finds.
BY_STATE = {
    "count-by(@NAME)": "how many leaves have each value of an attribute",
    "parsimony(@NAME)": "fewest changes along edges that explain the leaves' values of an attribute",
    "parsimony(@NAME, dna)": "the same for bases, where IUPAC's codes are sets and a gap is missing",
}
OF_ATTRIBUTE = re.compile(r"(count-by|parsimony)\(\s*@([^,]+?)\s*(?:,\s*(\w+)\s*)?\)")


def names_in(listed: str) -> list[str]:
    """Split a list of names at its commas, but for one within a built-in's parentheses."""
    return re.split(r",(?!\s*\w+\s*\))", listed)
