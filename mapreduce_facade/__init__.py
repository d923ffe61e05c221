"""The steps of `bsp` as map/reduce rounds, and a small MapReduce for other jobs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mapreduce_facade.api import (
        Iteration,
        Job,
        compare_models,
        jsonpath,
        per_node,
        reduce,
        run_job,
        text_splits,
        xpath,
    )

__all__ = ["Iteration", "Job", "compare_models", "jsonpath", "per_node", "reduce", "run_job", "text_splits", "xpath"]


def __getattr__(name: str) -> Any:
    # Imported late, so that a command can configure NumPy before it loads.
    if name in __all__:
        from mapreduce_facade import api

        return getattr(api, name)
    raise AttributeError(f"module 'mapreduce_facade' has no attribute {name!r}")
