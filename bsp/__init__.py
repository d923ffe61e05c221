"""Compute over one huge tree in three BSP supersteps."""

from typing import TYPE_CHECKING, Any

from bsp.errors import Error, InputError, UsageError

if TYPE_CHECKING:
    from bsp.api import jsonpath, per_node, reduce, write_tree, xpath

__all__ = ["Error", "InputError", "UsageError", "jsonpath", "per_node", "reduce", "write_tree", "xpath"]


def __getattr__(name: str) -> Any:
    # Imported late, so that a command can configure NumPy before it loads.
    if name in __all__:
        from bsp import api

        return getattr(api, name)
    raise AttributeError(f"module 'bsp' has no attribute {name!r}")
