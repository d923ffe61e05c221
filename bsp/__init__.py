"""Compute over one huge tree in three BSP supersteps."""

import importlib
from typing import TYPE_CHECKING, Any

from bsp.errors import Error, InputError, UsageError

if TYPE_CHECKING:
    from bsp.api import generate_tree, jsonpath, per_node, reduce, rewrite, schema, tables, xpath
    from bsp.trees.held_trees import Tree

__all__ = [
    "Error",
    "InputError",
    "Tree",
    "UsageError",
    "generate_tree",
    "jsonpath",
    "per_node",
    "reduce",
    "rewrite",
    "schema",
    "tables",
    "xpath",
]


def __getattr__(name: str) -> Any:
    # Imported late, so that a command can configure NumPy before it loads.
    if name in __all__:
        return getattr(importlib.import_module("bsp.trees.held_trees" if name == "Tree" else "bsp.api"), name)
    raise AttributeError(f"module 'bsp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
