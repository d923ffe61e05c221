"""What to compute: tree homomorphisms, with no MPI and no input files."""

from typing import TYPE_CHECKING, Any

from homs.algebra import Context, Downward, Homomorphism, Node
from homs.check import LawError, check
from homs.paths import depth, height, max_path, root_distance
from homs.product import combine
from homs.semiring import LOG_SUM, MAX_PLUS, MIN_PLUS, SUM_PRODUCT, Semiring, programme
from homs.tips import marked, pd
from homs.totals import leaves, sackin, size, total

if TYPE_CHECKING:
    from homs.programmes import diameter, dominating_set, independent_set, max_subtree, vertex_cover

__all__ = [
    "LOG_SUM",
    "MAX_PLUS",
    "MIN_PLUS",
    "SUM_PRODUCT",
    "Context",
    "Downward",
    "Homomorphism",
    "LawError",
    "Node",
    "Semiring",
    "check",
    "combine",
    "depth",
    "diameter",
    "dominating_set",
    "height",
    "independent_set",
    "leaves",
    "marked",
    "max_path",
    "max_subtree",
    "pd",
    "programme",
    "root_distance",
    "sackin",
    "size",
    "total",
    "vertex_cover",
]


def __getattr__(name: str) -> Any:
    # Imported late, since the programmes write their code as they load, and a query needs none.
    if name in __all__:
        from homs import programmes

        return getattr(programmes, name)
    raise AttributeError(f"module 'homs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
