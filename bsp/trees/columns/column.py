"""A column has a value for each node. It is only a description, until a part of the forest is asked for it."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, numbers_of
from bsp.outputs.casts import as_mask

if TYPE_CHECKING:
    from bsp.trees.columns.forest import Forest, View


class Column:
    """It travels to the ranks by pickle. Its values are an Arrow array of its `type`; or, with none, NumPy's rows."""

    key: str  # equal columns are computed once
    choices: tuple["Column", ...] = ()  # if each of its values is one of theirs

    def __init__(self, type: Any, inputs: Iterable["Column"] = (), settings: object = None) -> None:
        self.type, self.inputs = type, tuple(inputs)
        description = self.__class__.__name__, str(type), settings, [each.key for each in self.inputs]
        self.key = blake2b(repr(description).encode(), digest_size=12).hexdigest()

    @property
    def origins(self) -> list["Column"]:
        """Where its values were first read or computed."""
        return [each for each in all_within([self], attrgetter("choices")) if not each.choices]

    def of(self, view: "View") -> Any:
        raise NotImplementedError


class Accumulated(Column):
    """A column whose values depend on other parts. Each part begins it alone, and the root then settles it."""

    def begin(self, view: "View") -> tuple[Any, Any]:
        """Return what to keep on disk, and the little that the root needs."""
        raise NotImplementedError

    def settle(self, forest: "Forest", results: list[Any]) -> Any:
        """Return what the parts need to finish. Called on the root."""


class Fact(Column):
    """What was read from the input, or saved with a forest."""

    def __init__(self, name: str, type: Any) -> None:
        super().__init__(type, settings=name)
        self.name = name

    def of(self, view: "View") -> Any:
        return view.plan.facts(view, self.name, self.type)


class Computed(Column):
    """A function of other columns of the same node, and then of some settings."""

    def __init__(self, function: Callable[..., Any], *inputs: Column, settings: tuple[Any, ...] = (), type: Any = ...):
        if type is ...:
            type = function(*(pa.nulls(1, each.type) for each in inputs), *settings).type
        super().__init__(type, inputs, (function.__module__, function.__name__, settings))
        self._function, self._settings = function, settings

    def choosing(self, first: int = 0) -> Column:
        """Note that each value is that of an input, from the `first` on."""
        self.choices = self.inputs[first:]
        return self

    def of(self, view: "View") -> Any:
        return self._function(*(view[each] for each in self.inputs), *self._settings)


class OfShape(Column):
    """A function of the part itself."""

    def __init__(self, function: Callable[..., Any], type: Any, *settings: Any) -> None:
        super().__init__(type, settings=(function.__name__, settings))
        self._function, self._settings = function, settings

    def of(self, view: "View") -> Any:
        return self._function(view, *self._settings)


def _numbers(view: "View") -> Any:
    return from_numbers(np.arange(view.first, view.first + view.count))


def _parent_numbers(view: "View") -> Any:
    return from_numbers(numbers := view.families[view.parents], numbers < 0)


def _depths(view: "View") -> Any:
    return from_numbers(view.depths)


def _are_leaves(view: "View") -> Any:
    levels, is_leaf = view.stored.levels, np.empty(view.count, bool)
    is_leaf[:-1], is_leaf[-1] = levels[1:] <= levels[:-1], view.next_depth <= view.base + int(levels[-1])
    return from_numbers(is_leaf)


def _are_roots(view: "View") -> Any:
    return from_numbers(view.stored.levels == -view.base)


def _repeated(view: "View", value: Any) -> Any:
    is_number = value.is_valid and value.type in (pa.int64(), pa.float64(), pa.bool_())
    return from_numbers(np.full(view.count, value.as_py())) if is_number else pa.repeat(value, view.count)


NUMBER, PARENT_NUMBER = OfShape(_numbers, pa.int64()), OfShape(_parent_numbers, pa.int64())  # in preorder, from 0
DEPTH, IS_LEAF, IS_ROOT = (
    OfShape(_depths, pa.int64()),
    OfShape(_are_leaves, pa.bool_()),
    OfShape(_are_roots, pa.bool_()),
)


def constant(scalar: Any) -> Column:
    return OfShape(_repeated, scalar.type, scalar)


def floats_of(values: Any, missing: float = np.nan) -> Array:
    """Return numbers or booleans as floats, with something in place of null."""
    numbers = numbers_of(values.cast(pa.float64(), safe=False), np.float64)
    return np.where(as_mask(values.is_null()), missing, numbers) if values.null_count else numbers


def all_within(columns: Iterable[Column], inputs: Callable[[Column], Any] = attrgetter("inputs")) -> Iterator[Column]:
    """Yield some columns and those that they need, each once and after its inputs."""
    seen, stack = set[str](), [(column, False) for column in columns]
    while stack:
        column, is_ready = stack.pop()
        if is_ready:
            yield column
        elif column.key not in seen:
            seen.add(column.key)
            stack += [(column, True), *((each, False) for each in inputs(column))]
