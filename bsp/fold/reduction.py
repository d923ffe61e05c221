"""Run a homomorphism as a reduction."""

from typing import Any

import numpy as np

from bsp.errors import FAILURES, in_user_code
from bsp.fold.compile import compiled_for
from bsp.fold.downward import Downs
from bsp.fold.kernels import Chain, Operands, Record, Stack
from bsp.fold.nesting import Nesting, list_closes
from bsp.fold.node import Cursor, may_read_value
from bsp.formats.events import Events, Wants
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.linker import Kernel
from bsp.native.structs import Array, Struct, trimmed
from bsp.steps.reduction import Folded, Forest, Reduction, Slope
from homs import Homomorphism

INEXACT = "a value reached 2**53, past which float64 skips whole numbers; for exact integers set exact=True"


class GrowingHill:
    def __init__(self, fold: "Fold", reader: Reader) -> None:
        self._fold, self._reader, self.nesting = fold, reader, Nesting.flat()
        self.stack = Stack(forests=np.empty(fold.compiled.value_width, fold.empty.dtype), labels=fold.empty.ravel())
        self.stack.cursor, self.stack.record = Cursor(reader), Record()

    def add(self, events: Events) -> None:
        stack, compiled = self.stack, self._fold.compiled
        stack.reserve("forests", (stack.row + 1) * compiled.value_width, (events.count + 2) * compiled.value_width)
        stack.reserve("labels", stack.labelled * compiled.label_width, events.count * compiled.label_width)
        if compiled.reads_names:
            self._reader.spell_names()
        self._fold.run(compiled.kernels.fold, stack, events, self.nesting.read(events))

    def finished(self) -> Folded:
        stack, compiled, floor = self.stack, self._fold.compiled, self.nesting.floor
        counts, at_close = trimmed(self.nesting.counts, self.nesting.level + 1), self._reader.format.labels_at_close
        forests = trimmed(stack.forests, (stack.row + 1) * compiled.value_width).reshape(-1, compiled.value_width)[1:]
        labels = trimmed(stack.labels, stack.labelled * compiled.label_width).reshape(
            stack.labelled, compiled.label_width
        )
        middle = np.count_nonzero(counts[:floor])
        above = middle + int(counts[floor])
        closes = Slope(counts[:floor], forests[:middle], labels if at_close else None)
        return Folded(
            closes, forests[middle:above], Slope(counts[floor + 1 :], forests[above:], None if at_close else labels)
        )


class Fold(Reduction):
    def __init__(self, hom: Homomorphism, value_attribute: str | None = None, downs: Downs | None = None) -> None:
        super().__init__()
        self.hom, self.compiled = hom, compiled_for(hom, downs)
        kernel(list_closes)
        values = may_read_value(hom.label)
        self.wants = Wants(
            values=values,
            value_attribute=value_attribute if values else None,
            names=self.compiled.reads_names or bool(downs) or self.compiled.dtype is object,
        )
        self.identity, self.has_contexts = (hom, self.wants), hom.context is not None
        self.empty = self._rows(0, self.compiled.value_width)
        # Made once, since the root uses them for every pair.
        self._operands, self._chain = Operands(), Chain(record=Record())
        if self.compiled.why_interpreted:
            why = self.compiled.why_interpreted
            self.warnings.add(f"the homomorphism runs interpreted, and slowly, since numba cannot compile it: {why}")

    def _rows(self, count: int, width: int) -> Array:
        return np.empty((count, width), self.compiled.dtype)

    def run(self, step: Kernel, *arguments: Struct) -> None:
        try:
            if step(*arguments):
                self.warnings.add(INEXACT)
        except FAILURES as error:
            raise in_user_code(error) from error

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        hill = GrowingHill(self, reader)
        for events in reader.blocks():
            hill.add(events)
        return hill.finished()

    def along(self, step: Kernel, opens: Slope, closes: Slope, inner: Array, record: Record | None = None) -> Array:
        """Run a kernel along a chain, from its inner value if there is one."""
        labels, chain = closes.labels if opens.labels is None else opens.labels, self._chain
        assert labels is not None
        result = inner.copy() if len(inner) else self._rows(1, inner.shape[1])
        chain.labels, chain.labels_at_close, chain.has_inner = labels.ravel(), opens.labels is None, len(inner)
        chain.before_counts, chain.before, chain.before_rows = opens.counts, opens.forests.ravel(), len(opens.forests)
        chain.after_counts, chain.after, chain.result = closes.counts, closes.forests.ravel(), result.ravel()
        if record:
            chain.record = record
        self.run(step, chain)
        return result

    def _binary(self, step: Kernel, left: Array, right: Array) -> Forest:
        operands, result = self._operands, np.empty_like(right)
        operands.left, operands.right, operands.result = left.ravel(), right.ravel(), result.ravel()
        self.run(step, operands)
        return result

    def merge(self, left: Forest, right: Forest) -> Forest:
        return self._binary(self.compiled.kernels.merge_forests, left, right)

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        return self.along(self.compiled.kernels.climb, opens, closes, inner)

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self.along(
            self.compiled.kernels.compose_chain, opens, closes, self._rows(0, self.compiled.context_width)
        )

    def apply(self, context: Array, tree: Forest) -> Forest:
        return self._binary(self.compiled.kernels.apply_context, context, tree)

    def answer(self, forest: Forest) -> Any:
        value = self.compiled.value_of(forest[0], self.hom.unit) if len(forest) else self.hom.unit
        try:
            return self.hom.finish(value) if self.hom.finish else value
        except FAILURES as error:
            raise in_user_code(error) from error
