"""Run a homomorphism as a reduction."""

from typing import Any

import numpy as np

from bsp.chunks import Chunk
from bsp.errors import in_user_code
from bsp.formats.events import Wants
from bsp.formats.nesting import Nesting, list_closes
from bsp.formats.reader import Reader
from bsp.kernels import Chain, Operands, Stack
from bsp.machine import machine_for
from bsp.native.cache import kernel
from bsp.native.memory import Array, Struct, trimmed
from bsp.nodes import may_read_value
from bsp.reduction import Folded, Forest, Reduction, Slope
from homs import Homomorphism

FOLD, JOIN, CLIMB, COLLAPSE, FILL = range(5)
INEXACT = "a value reached 2**53, past which float64 skips whole numbers; for exact integers set exact=True"


class Fold(Reduction):
    def __init__(self, hom: Homomorphism, value_attribute: str | None = None) -> None:
        super().__init__()
        self.hom, self.machine = hom, machine_for(hom)
        kernel(list_closes)
        reads_values = may_read_value(hom.label)
        self.wants = Wants(values=reads_values, value_attribute=value_attribute if reads_values else None)
        self.identity = hom, self.wants
        self.has_contexts = hom.context is not None
        self.empty = self._rows(0, self.machine.value_width)
        if self.machine.why_interpreted:
            why = self.machine.why_interpreted
            self.warnings.add(f"the homomorphism runs interpreted, and slowly, since numba cannot compile it: {why}")

    def _rows(self, count: int, width: int) -> Array:
        return np.empty((count, width), self.machine.dtype)

    def _run(self, which: int, *arguments: Struct) -> None:
        try:
            if self.machine.kernels[which](*arguments):
                self.warnings.add(INEXACT)
        except Exception as error:
            raise in_user_code(error) from error

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        label_width, width = self.machine.label_width, self.machine.value_width
        at_close = reader.format.labels_at_close
        stack, nesting = Stack(forests=self._rows(1, width).ravel(), labels=self.empty.ravel()), Nesting.flat()
        for events in reader.blocks():
            stack.reserve("forests", (stack.row + 1) * width, (events.count + 2) * width)
            stack.reserve("labels", stack.labelled * label_width, events.count * label_width)
            self._run(FOLD, stack, events, nesting.read(events))
        floor, counts = nesting.floor, trimmed(nesting.counts, nesting.level + 1)
        forests = trimmed(stack.forests, (stack.row + 1) * width).reshape(-1, width)[1:]
        labels = trimmed(stack.labels, stack.labelled * label_width).reshape(stack.labelled, label_width)
        middle = np.count_nonzero(counts[:floor])
        above = middle + int(counts[floor])
        closes = Slope(counts[:floor], forests[:middle], labels if at_close else None)
        return Folded(
            closes, forests[middle:above], Slope(counts[floor + 1 :], forests[above:], None if at_close else labels)
        )

    def _along(self, which: int, opens: Slope, closes: Slope, result: Array, has_inner: int = 0) -> Array:
        labels = closes.labels if opens.labels is None else opens.labels
        assert labels is not None
        chain = Chain(labels=labels.ravel(), labels_at_close=opens.labels is None, has_inner=has_inner)
        chain.before_counts, chain.before, chain.before_rows = opens.counts, opens.forests.ravel(), len(opens.forests)
        chain.after_counts, chain.after, chain.result = closes.counts, closes.forests.ravel(), result.ravel()
        self._run(which, chain)
        return result

    def _binary(self, which: int, left: Array, right: Array) -> Forest:
        result = np.empty_like(right)
        self._run(which, Operands(left=left.ravel(), right=right.ravel(), result=result.ravel()))
        return result

    def merge(self, left: Forest, right: Forest) -> Forest:
        return self._binary(JOIN, left, right)

    def climb(self, opens: Slope, closes: Slope, inner: Forest) -> Forest:
        result = inner.copy() if len(inner) else self._rows(1, self.machine.value_width)
        return self._along(CLIMB, opens, closes, result, len(inner))

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self._along(COLLAPSE, opens, closes, self._rows(1, self.machine.context_width))

    def apply(self, context: Array, tree: Forest) -> Forest:
        return self._binary(FILL, context, tree)

    def answer(self, forest: Forest) -> Any:
        value = self.machine.value_of(forest[0], self.hom.unit)
        try:
            return self.hom.finish(value) if self.hom.finish else value
        except Exception as error:
            raise in_user_code(error) from error
