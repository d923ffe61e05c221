"""The classic jobs. Each file has `add_arguments(parser)`, and `compute(arguments, run)`, where `run` runs a `Job`."""

import importlib
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from bsp.errors import UsageError

if TYPE_CHECKING:  # the command configures NumPy after this file has run
    from mapreduce_facade.engines import Engine
    from mapreduce_facade.job import Job

Run = Callable[["Job"], Any]
NAMES = ("word-count", "inverted-index", "intersect", "histogram", "matmul", "kmeans", "pagerank", "bfs")


def add_up(key: Any, values: list[Any]) -> Any:
    return sum(values[1:], values[0])


def app_named(name: str) -> ModuleType:
    if name not in NAMES:
        raise UsageError(f"unknown job {name!r}; choose from {', '.join(NAMES)}")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def parse(name: str, paths: Sequence[str], options: Mapping[str, Any]) -> Namespace:
    """Check a Python caller's options, and fill in the defaults, as the command would."""
    from bsp.cli.arguments import Parser

    parser, words = Parser(f"python -m {__name__} {name}"), []
    app_named(name).add_arguments(parser)
    for option, value in options.items():
        flag = f"-{option}" if len(option) == 1 else f"--{option}"
        if isinstance(value, tuple | list):
            words += [flag, *(f" {part}" for part in value)]  # the space keeps -1e9 from looking like a flag
        elif value is not None:
            words.append(f"{flag}={value}")
    return parser.parse_args([*words, "--", *paths], Namespace(app=name))


def compute(arguments: Namespace, engine: "Engine") -> Any:
    from mapreduce_facade.job import drive

    return app_named(arguments.app).compute(arguments, lambda job: drive(job, engine))
