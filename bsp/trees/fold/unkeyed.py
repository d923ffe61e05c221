"""Classes that the builders of kernels use, and that no kernel depends on.

A builder is part of its kernels' key, and a class among its globals would leave them with none, to be compiled in
every run. An import within a function is not followed.
"""

from collections.abc import Callable
from typing import Any


def names_read(label: Callable[..., Any]) -> set[str]:
    from bsp.native.fingerprint import Reach

    return Reach(label).names


def interpreted_node_class() -> Any:
    from bsp.trees.fold.node import InterpretedNode

    return InterpretedNode
