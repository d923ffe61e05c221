"""The built-in homomorphisms, by the names that the command line uses."""

from homs import paths, totals
from homs.algebra import Homomorphism

BUILT_INS: dict[str, tuple[Homomorphism, str]] = {
    "size": (totals.size, "how many nodes"),
    "leaves": (totals.leaves, "how many nodes have no children"),
    "height": (paths.height, "nodes on the longest path from a root to a leaf"),
    "sum": (totals.total, "sum of all values"),
    "max-path": (paths.max_path, "greatest sum from a root to a leaf"),
}
