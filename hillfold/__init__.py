"""Exact parallel computation over one huge tree: the public names of `bsp` and `homs`."""

from typing import TYPE_CHECKING, Any

import bsp
import homs

if TYPE_CHECKING:
    from bsp import *  # noqa: F403
    from homs import *  # noqa: F403
else:
    __all__ = [*bsp.__all__, *homs.__all__]

    def __getattr__(name: str) -> Any:
        # Looked up late, as they are there.
        if name in __all__:
            return getattr(bsp if name in bsp.__all__ else homs, name)
        raise AttributeError(f"module 'hillfold' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
