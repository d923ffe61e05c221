"""Compute over one huge tree in three BSP supersteps."""

from typing import TYPE_CHECKING, Any

from bsp.errors import Error, InputError, UsageError

if TYPE_CHECKING:
    from bsp.api import generate_tree, jsonpath, per_node, reduce, schema, tables, xpath

__all__ = [
    "Error",
    "InputError",
    "UsageError",
    "generate_tree",
    "jsonpath",
    "per_node",
    "reduce",
    "schema",
    "tables",
    "xpath",
]


def __getattr__(name: str) -> Any:
    # Imported late, so that a command can configure NumPy before it loads.
    if name in __all__:
        from bsp import api

        return getattr(api, name)
    raise AttributeError(f"module 'bsp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
