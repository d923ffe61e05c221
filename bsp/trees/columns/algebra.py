"""A homomorphism or a `Downward`, made ready to run over the parts of a forest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.errors import UsageError
from bsp.formats.events import Events
from bsp.native.primitives import given
from bsp.native.structs import Array
from bsp.trees.columns import kernels
from bsp.trees.columns.kernels import Labelling, Sweep
from bsp.trees.fold.compile import (
    Built,
    as_floats,
    climbing_kernels,
    compiled_by,
    example_of_label,
    functions_of,
    without_shape,
)
from bsp.trees.fold.folding import Climbing
from bsp.trees.fold.given import CONTEXT, LABEL, READ, SHOWN, UNIT, map_parts
from bsp.trees.fold.kernels import Functions
from bsp.trees.fold.labels import attribute_readers
from bsp.trees.fold.node import may_read
from bsp.trees.fold.unkeyed import interpreted_node_class, names_read
from homs import Downward, Homomorphism
from homs.algebra import itself
from homs.check.samples import Sampler

if TYPE_CHECKING:
    from bsp.native.compiling.compiler import Compiler


class Manner(NamedTuple):
    finish: Any
    read: tuple[Any, ...]  # an example of each column that the label takes after its node
    reads_input: bool  # whether the label must run while the input is scanned
    has_siblings: bool


def _build(compiler: "Compiler | None", functions: Functions, manner: Manner) -> Built:
    label, finish, is_up = functions.label, manner.finish, functions.leaf is not None
    node_at: Any = interpreted_node_class() if manner.reads_input else kernels.interpreted_node
    a_label, members, read = None, set[str](), as_floats(manner.read) if compiler else None
    if compiler and manner.reads_input:
        a_label, node_at, members = example_of_label(compiler, label)
    elif compiler:
        node_at = kernels.named_node if "name" in names_read(label) else kernels.row_node
    if manner.reads_input:
        made = [kernels.event_labeller(label, node_at, a_label)]
    else:
        label = kernels.of_row(label, node_at, read, bool(manner.read))
        a_label = compiler and compiler.zero_result(label, Labelling, int)
        made = [kernels.row_labeller(label, a_label)]
    examples = {LABEL: a_label} | ({READ: read} if manner.read else {})
    if is_up:
        functions = functions._replace(unit=as_floats(functions.unit)) if compiler else functions
        made += [kernels.rising_kernel(functions, a_label), *climbing_kernels(compiler, functions, examples, True)]
        made += [kernels.sibling_kernel(functions)] * manner.has_siblings
    else:
        made.append(kernels.descending_kernel(functions.merge, a_label))
    slot = UNIT if is_up else LABEL
    a_value = examples[SHOWN] = examples[slot]
    if finish:
        examples[SHOWN] = compiler and compiler.zero_result(lambda: finish(given(a_value, slot)))
        made.append(kernels.showing_kernel(finish, a_value, slot, examples[SHOWN]))
    return Built(made, examples, members)


def with_examples(definition: Any, examples: Sequence[Any]) -> Any:
    """Return a definition whose label takes a node alone, so that its laws can be tried."""
    label = definition.label
    return replace(definition, label=lambda node: label(node, *examples)) if examples else definition


class Algebra(Climbing):
    """`read` has an example of each column that its label takes after the node."""

    def __init__(
        self, definition: Homomorphism | Downward, read: Sequence[Any], has_siblings: bool, warnings: set[str]
    ) -> None:
        self.definition, self._read, self.warnings, label = definition, tuple(read), warnings, definition.label
        if read and (readers := attribute_readers(label)):
            raise UsageError(f"a label that takes columns cannot call {min(readers)}; make the attribute a parameter")
        # Exact arithmetic reads a long integer's digits again.
        members = "attribute", "number", "state", *["value"] * definition.exact
        self.reads_input = not read and may_read(label, members)
        self.is_up = isinstance(definition, Homomorphism)
        manner = Manner(definition.finish, map_parts(without_shape, self._read), self.reads_input, has_siblings)
        makers = {UNIT: lambda: self._up.unit, LABEL: lambda: self._a_label, READ: lambda: self._read}
        makers |= {SHOWN: lambda: self.example, CONTEXT: self._a_context}
        functions = functions_of(definition)._replace(shortcuts=None)
        self.take(compiled_by(_build, functions, manner, makers, definition.exact))
        self.width = self.compiled.value_width if self.is_up else self.compiled.label_width
        self.has_contexts = self.is_up and self._up.context is not None

    @property
    def _up(self) -> Any:
        return self.definition

    @cached_property
    def _a_label(self) -> Any:
        return Sampler(with_examples(self.definition, self._read), Random(0), ()).any_label()

    def _a_context(self) -> Any:
        return self._up.context.lift(self._a_label, self._up.unit, self._up.unit)

    @cached_property
    def example(self) -> Any:
        """A value as a later label would get it."""
        return (self.definition.finish or itself)(self._up.leaf(self._a_label) if self.is_up else self._a_label)

    @property
    def is_compiled(self) -> bool:
        return self.compiled.dtype is not object

    def values_of(self, shown: Array) -> list[Any]:
        """Return rows as Python's values."""
        return [self.compiled.value_of(row, self.example) for row in shown]

    def _labelled(self, step: Callable[..., int], rows: Labelling, *more: Any) -> Array:
        rows.labels = (labels := self.rows(rows.count, self.compiled.label_width)).ravel()
        self.run(step, rows, *more)
        return labels

    def labels_of_events(self, cursor: Any, events: Events, indices: Array) -> Array:
        rows = Labelling(count=len(indices), cursor=cursor, indices=indices)
        return self._labelled(self.compiled.kernels.label_events, rows, events)

    def labels_of_rows(self, rows: Labelling) -> Array:
        return self._labelled(self.compiled.kernels.label_rows, rows)

    def descend(self, parents: Array, values: Array) -> Array:
        """Turn labels into values, in place. Only the rows that have a place in `parents` change."""
        sweep = Sweep(count=len(parents), parents=parents.astype(np.int32, copy=False), values=values.ravel())
        self.run(self.compiled.kernels.descend, sweep)
        return values

    def shown(self, values: Array) -> Array:
        if not self.definition.finish:
            return values
        shown = self.rows(len(values), self.compiled.shown_width)
        self.run(self.compiled.kernels.show_all, Sweep(count=len(values), values=values.ravel(), results=shown.ravel()))
        return shown
