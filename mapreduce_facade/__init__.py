"""The steps of `bsp` as map/reduce rounds, and a small MapReduce for other jobs."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mapreduce_facade.api import (
        compare_models,
        jsonpath,
        per_node,
        reduce,
        rewrite,
        run_app,
        run_job,
        schema,
        tables,
        xpath,
    )
    from mapreduce_facade.frames import dataframe
    from mapreduce_facade.job import Iteration, Job
    from mapreduce_facade.spark_source import SparkSource as SparkSource
    from mapreduce_facade.text import TextSplit, text_splits

__all__ = [
    "Iteration",
    "Job",
    "TextSplit",
    "compare_models",
    "dataframe",
    "jsonpath",
    "per_node",
    "reduce",
    "rewrite",
    "run_app",
    "run_job",
    "schema",
    "tables",
    "text_splits",
    "xpath",
]
_HOMES = {"dataframe": "frames", "Iteration": "job", "Job": "job", "TextSplit": "text", "text_splits": "text"}
_HOMES["SparkSource"] = "spark_source"  # not in __all__, or `import *` would need PySpark


def __getattr__(name: str) -> Any:
    # Imported late, so that a command can configure NumPy before it loads.
    if name in __all__ or name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'mapreduce_facade' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *["SparkSource"] * bool(importlib.util.find_spec("pyspark"))})
