"""Run a homomorphism as a reduction."""

import ctypes
import os
import sys
from functools import cache
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from bsp.errors import FAILURES, in_user_code
from bsp.formats.events import CLOSE, OPEN, Events, Wants
from bsp.formats.format import Tally
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.linker import Kernel
from bsp.native.structs import Array, Struct, trimmed
from bsp.steps.reduction import CLOSE_PAIR, MOVE_BITS, Folded, Forest, Share, Slope
from bsp.trees.fold.compile import Compiled, compiled_for
from bsp.trees.fold.finish import labels_of, packed, unpacked
from bsp.trees.fold.kernels import Chain, Record, Stack
from bsp.trees.fold.needs import Needs
from bsp.trees.fold.nesting import Nesting, list_closes
from bsp.trees.fold.node import may_read
from bsp.trees.fold.supply import Extras, Supplied, Supply
from homs import Homomorphism
from homs.agreement import paired

INEXACT = "a value reached 2**53, past which float64 skips whole numbers; for exact integers set exact=True"
UNDERFLOW = "a product was too small for float64, and fell to zero or near it; work in logarithms, with homs.LOG_SUM"
UNDERFLOW_FLAG = {"x86_64": 0x10, "aarch64": 0x08}.get(os.uname().machine, 0)  # FE_UNDERFLOW
NO_EXTRAS = Extras()


@cache
def _maths() -> Any:
    return ctypes.PyDLL(None)  # the interpreter is linked with libm


def _as_rows(flat: Array, count: int, width: int) -> Array:
    return trimmed(flat, count * width).reshape(count, width)


def all_finite(events: Events) -> int:
    kinds, values, unlabelled, others = events.kind, events.value, OPEN if events.labels_at_close else CLOSE, 0
    for index in range(events.count):
        others += (kinds[index] != unlabelled) & (values[index] - values[index] != 0)
    return others == 0


class GrowingHill:
    def __init__(self, fold: "Fold", reader: Reader) -> None:
        self.supply = Supply(reader, fold.extras, fold.compiled.members, fold.wants.value_attribute)
        self._fold, self._reader, self.nesting = fold, reader, Nesting.flat()
        self.stack = Stack(forests=np.empty(fold.compiled.value_width, fold.empty.dtype), labels=fold.empty.ravel())
        self.stack.cursor = self.supply.cursor
        self._step = fold.compiled.kernels.fold_finite or fold.compiled.kernels.fold

    def add(self, events: Events) -> None:
        stack, compiled = self.stack, self._fold.compiled
        stack.reserve("forests", (stack.row + 1) * compiled.value_width, (events.count + 2) * compiled.value_width)
        stack.reserve("labels", stack.labelled * compiled.label_width, events.count * compiled.label_width)
        self.supply.prepare(events)
        if self._step is compiled.kernels.fold_finite and self._fold.wants.values and not kernel(all_finite)(events):
            self._step = compiled.kernels.fold
        self._fold.run(self._step, stack, events, self.nesting.read(events))

    def finished(self) -> Folded:
        stack, compiled, floor = self.stack, self._fold.compiled, self.nesting.floor
        counts, at_close = trimmed(self.nesting.counts, self.nesting.level + 1), self._reader.format.labels_at_close
        forests = _as_rows(stack.forests, stack.row + 1, compiled.value_width)[1:]
        labels = _as_rows(stack.labels, stack.labelled, compiled.label_width)
        middle = np.count_nonzero(counts[:floor])
        above = middle + int(counts[floor])
        closes = Slope(counts[:floor], forests[:middle], labels if at_close else None)
        opens = Slope(counts[floor + 1 :], forests[above:], None if at_close else labels)
        return Folded(closes, forests[middle:above], opens, self.supply.seen())


class Climbing:
    """What a homomorphism does with the nodes that span a cut."""

    warnings: set[str]

    def take(self, compiled: Compiled) -> None:
        self.compiled, self.context_cost = compiled, compiled.context_width // 16 if compiled.slots else 1
        self.empty = self.rows(0, compiled.value_width)
        self._no_record = Record(trees=self.empty.ravel())
        if why := compiled.why_interpreted:
            self.warnings.add(f"the homomorphism runs interpreted, and slowly, since numba cannot compile it: {why}")

    def rows(self, count: int, width: int) -> Array:
        return np.empty((count, width), self.compiled.dtype)

    def run(self, step: Kernel, *arguments: Struct) -> None:
        if self.compiled.slots:
            self.compiled.kernels.bind(self.compiled.slots.address)
        _maths().feclearexcept(UNDERFLOW_FLAG)
        try:
            if step(*arguments):
                self.warnings.add(INEXACT)
        except FAILURES as error:
            raise in_user_code(error) from error
        if _maths().fetestexcept(UNDERFLOW_FLAG):
            self.warnings.add(UNDERFLOW)

    def along(self, step: Kernel, opens: Slope, closes: Slope, inner: Array, record: Record | None = None) -> Array:
        """Run a kernel along a chain, from its inner value if there is one."""
        result = inner.copy() if len(inner) else self.rows(1, inner.shape[1])
        chain = Chain(
            labels=labels_of(opens, closes).ravel(), labels_at_close=opens.labels is None, result=result.ravel()
        )
        chain.before_counts, chain.before, chain.before_end = opens.counts, opens.forests.ravel(), len(opens.forests)
        chain.after_counts, chain.after, chain.length = closes.counts, closes.forests.ravel(), len(closes.counts)
        chain.has_inner, chain.record = len(inner), record or self._no_record
        self.run(step, chain)
        return result

    def compose(self, opens: Slope, closes: Slope) -> Array:
        return self.along(self.compiled.kernels.compose_chain, opens, closes, self.rows(0, self.compiled.context_width))

    def finished(self, moves: Array, share: Share, keeps_inners: bool) -> tuple[Forest, Array, Array]:
        """Return the forest and, if asked, what lay within each pair and whether anything did.

        The kernel pauses at each long piece, which is climbed where it lies.
        """
        kernels, width = self.compiled.kernels, self.compiled.value_width
        walk, count = unpacked(moves, share, self.compiled.dtype, width), len(moves) // 2 if keeps_inners else 0
        inners, has_inners = self.rows(count, width), np.zeros(count, np.uint8)
        walk.inners, walk.has_inners, walk.chain.record = inners.ravel(), has_inners, self._no_record
        stack = walk.chain.result.reshape(len(walk.is_filled), width)
        closings = np.flatnonzero(moves & (1 << MOVE_BITS) - 1 == CLOSE_PAIR)
        for number, (opens, closes, _) in sorted(share.pieces.items()):
            walk.stop = closings[number]
            self.run(kernels.finish, walk)
            level = walk.chain.result_row
            inner = stack[level : level + int(walk.is_filled[level])]
            if count and len(inner):
                inners[number], has_inners[number] = inner[0], 1
            stack[level] = self.along(kernels.climb, opens, closes, inner)[0]
        walk.stop = len(moves)
        self.run(kernels.finish, walk)
        return stack[: walk.is_filled[0]], inners, has_inners


class Fold(Climbing, Supplied):
    needs = Needs()

    def __init__(self, hom: Homomorphism, value_attribute: str | None = None, extras: Extras = NO_EXTRAS) -> None:
        super().__init__(extras)
        self.take(compiled_for(hom))
        kernel(list_closes), kernel(all_finite)
        values = may_read(hom.label)
        self.wants = Wants(
            values=values,
            value_attribute=value_attribute if values else None,
            names="name" in self.compiled.members or self.compiled.dtype is object or bool(extras.data or extras.tips),
        )
        self.hom, self.identity, self.has_contexts = hom, (hom, self.wants, extras), hom.context is not None
        self._may_be_zero = True

    def check_tally(self, tally: Tally) -> None:
        self.warnings |= self.needs.check(tally)

    def telling(self, warnings: set[str]) -> set[str]:
        return warnings if self._may_be_zero else warnings - {UNDERFLOW}

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        hill = GrowingHill(self, reader)
        for events in reader.blocks():
            hill.add(events)
        return hill.finished()

    def pack(self, share: Share) -> Share:
        return packed(share)

    def finish(self, moves: Array, share: Share) -> Forest:
        return self.finished(moves, share, keeps_inners=False)[0]

    def answer(self, forest: Forest) -> Any:
        value = self.compiled.value_of(forest[0], self.hom.unit) if len(forest) else self.hom.unit
        try:
            answer = self.hom.finish(value) if self.hom.finish else value
        except FAILURES as error:
            raise in_user_code(error) from error
        sizes: Any = (abs(part) for part, _ in paired(answer, answer) if isinstance(part, Real))
        self._may_be_zero = any(not sys.float_info.min <= size < inf for size in sizes)
        return answer
