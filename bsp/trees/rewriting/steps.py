"""A step makes a new forest of an old one, and takes along the facts that will still be read."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from bsp.trees.columns.column import Column, Fact, all_within
from bsp.trees.columns.forest import Forest, Saved, View
from bsp.trees.columns.reading import expanded
from bsp.trees.columns.scope import Scope

#: By the name of a fact in the new forest, its column in the old.
Facts = Mapping[str, Column]
LENGTH = Fact("value", pa.float64())


class Step(NamedTuple):
    reads: Sequence[Column]
    take: Callable[[Forest, Facts], Forest]


class Carried(Column):
    """A column of the input, which a later forest has as a fact."""

    def __init__(self, source: Column) -> None:
        super().__init__(source.type, settings=source.key)
        self.choices, self.name = (source,), source.key

    def of(self, view: View) -> Any:
        return _stored(view, self.name, self.type)


def _stored(view: View, name: str, type: Any) -> Any:
    return expanded(view.stored.facts[name], type)


def forest_after(forest: Forest, saved: Iterable[Saved]) -> Forest:
    return Forest(forest.host, forest.visit, saved, _stored)


def after_a_step(scope: Scope) -> Scope:
    later = copy.copy(scope)
    later.own = {name: Carried(column) for name, column in scope.own.items() if name != LENGTH.name}
    return later


def facts_within(columns: Iterable[Column]) -> dict[str, Column]:
    return {each.name: each for each in all_within([LENGTH, *columns]) if isinstance(each, Fact | Carried)}


def on_input(facts: Facts, scope: Scope) -> dict[str, Column]:
    sources = {name: each.choices[0] if isinstance(each, Carried) else each for name, each in facts.items()}
    return sources | {LENGTH.name: scope.fact(LENGTH.name)}
