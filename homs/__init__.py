"""What to compute: tree homomorphisms, with no MPI and no input files."""

from homs.algebra import Context, Homomorphism
from homs.paths import height, max_path
from homs.totals import leaves, size, total

__all__ = ["Context", "Homomorphism", "height", "leaves", "max_path", "size", "total"]
