"""What to compute: tree homomorphisms, with no MPI and no input files."""

from homs.algebra import Context, Downward, Homomorphism, Node
from homs.check import LawError, check
from homs.paths import depth, height, max_path, root_distance
from homs.product import combine
from homs.programmes import diameter, dominating_set, independent_set, max_subtree, vertex_cover
from homs.semiring import MAX_PLUS, MIN_PLUS, SUM_PRODUCT, programme
from homs.totals import leaves, sackin, size, total

__all__ = [
    "MAX_PLUS",
    "MIN_PLUS",
    "SUM_PRODUCT",
    "Context",
    "Downward",
    "Homomorphism",
    "LawError",
    "Node",
    "check",
    "combine",
    "depth",
    "diameter",
    "dominating_set",
    "height",
    "independent_set",
    "leaves",
    "max_path",
    "max_subtree",
    "programme",
    "root_distance",
    "sackin",
    "size",
    "total",
    "vertex_cover",
]
