"""The homomorphisms and `Downward`s that a job names, as algebras and then as columns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from bsp.errors import FAILURES, UsageError, in_user_code
from bsp.trees.columns.accumulations import Shown, Siblings, Up
from bsp.trees.columns.algebra import Algebra, with_examples
from bsp.trees.columns.column import Column
from bsp.trees.columns.scope import Scope
from homs.accumulations import ACCUMULATIONS
from homs.catalog import BUILT_INS

SIBLINGS = "_siblings"
TEXTS = ("name", "tree_name", "file_name")


def parameters_of(definition: Any) -> list[str]:
    """Return the names of the columns that a label takes after its node."""
    try:
        parameters = list(inspect.signature(definition.label).parameters.values())[1:]
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.default is each.empty and each.kind == each.POSITIONAL_OR_KEYWORD]


def _built_in_name(definition: Any) -> str | None:
    return next((name for name, each in BUILT_INS.items() if each.definition is definition), None)


class Definitions:
    """`check` tests the laws of one that the user wrote. `keys` has the states that a `count-by` counts."""

    def __init__(
        self,
        found: Mapping[str, Any],
        counting: Mapping[str, list[str] | None],
        check: Callable[[Any], None],
        warnings: set[str],
    ) -> None:
        self.found, self._counting, self._warnings, self._algebras = found, counting, warnings, dict[str, Algebra]()
        self._taken = {name: parameters_of(each) for name, each in found.items()}
        wanted = {parameter for each in self._taken.values() for parameter in each}
        examples: dict[str, Callable[[], Any]] = {}
        for name, definition in found.items():
            if later := next(
                (each for each in self._taken[name] if self._source_of(each) not in (None, *examples)), None
            ):
                raise UsageError(f"the label of {name!r} takes {later!r}, so that column must come before it")
            if _built_in_name(definition) and name + SIBLINGS not in wanted:
                examples[name] = lambda: 1.0
                continue
            read = [self._example(each, examples) for each in self._taken[name]]
            if not _built_in_name(definition) and name not in counting:
                check(with_examples(definition, read))
            algebra = self._algebras[f"own {name}"] = Algebra(definition, read, name + SIBLINGS in wanted, warnings)
            if name + SIBLINGS in wanted and not algebra.is_up:
                raise UsageError(f"{name!r} goes downward, so it has no merged value of siblings")
            examples[name] = lambda algebra=algebra: algebra.example  # type: ignore[misc]

    def _source_of(self, parameter: str) -> str | None:
        return next((each for each in (parameter, parameter.removesuffix(SIBLINGS)) if each in self.found), None)

    def _example(self, parameter: str, examples: Mapping[str, Callable[[], Any]]) -> Any:
        if (source := self._source_of(parameter)) is None:
            return "a" if parameter in TEXTS else 1.0
        try:
            return examples[source]()
        except FAILURES as error:
            raise in_user_code(error, f"on an invented node, {source!r}") from error

    def algebra(self, name: str) -> Algebra:
        if name not in self._algebras:
            definition, *read = ACCUMULATIONS.get(name) or [BUILT_INS[name].definition]
            self._algebras[name] = Algebra(definition, read, False, self._warnings)
        return self._algebras[name]

    def columns(self, scope: Scope) -> dict[str, dict[str, Column]]:
        """Return the columns of each, by their headers."""
        whole, columns = dict[str, Column](), dict[str, dict[str, Column]]()
        for name, definition in self.found.items():
            if (own := f"own {name}") not in self._algebras:
                whole[name] = scope.built_in(str(_built_in_name(definition)))
                columns[name] = {name: whole[name]}
                continue
            values = scope.accumulated(own, [whole.get(each) or scope.named(each) for each in self._taken[name]])
            whole[name] = shown = Shown(own, values)
            if isinstance(values, Up):
                whole.setdefault(name + SIBLINGS, Shown(own, Siblings(values)))
            built_in = BUILT_INS.get(_built_in_name(definition) or "")
            counts = name in self._counting or bool(built_in and built_in.counts)
            columns[name] = scope.cells(name, shown, counts, self._counting.get(name))
        return columns
