"""What a job's `label` functions read, and what they make of the start of its input."""

import contextlib
import dis
from collections.abc import Callable, Generator, Sequence
from itertools import islice, pairwise
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from bsp.errors import FAILURES, InputError
from bsp.formats.events import CLOSE, OPEN, Wants
from bsp.formats.reader import Boundary, Reader
from bsp.formats.registry import format_class
from bsp.inputs.sources import Source, open_source
from bsp.native.fingerprint import Reach
from bsp.trees.fold.node import MEMBERS, InterpretedNode, may_read
from bsp.trees.fold.supply import Extras, Supply

# How much of the input is sampled: inputs, and of each its bytes, blocks and nodes; then distinct labels.
SOURCES, BYTES, BLOCKS, NODES, LABELS = 3, 1 << 16, 8, 500, 32


class _Calls(Reach):
    """Also lists the methods that are called on variables, which leaves out `np.number` and `row.number`."""

    def __init__(self, *roots: Any) -> None:
        self.methods: set[str] = set()
        self.members: set[str] = set()  # and whatever else is read of them
        super().__init__(*roots)

    def _visit(self, value: Any) -> None:
        for owner, step in pairwise(dis.get_instructions(value)) if isinstance(value, CodeType) else ():
            is_method = step.opname == "LOAD_METHOD" or (step.opname == "LOAD_ATTR" and "NULL|self" in step.argrepr)
            if (is_method or step.opname == "LOAD_ATTR") and (
                "LOAD_FAST" in owner.opname or owner.opname == "LOAD_DEREF"
            ):
                (self.methods if is_method else self.members).add(step.argval)
        if callable(value) and not isinstance(value, type | FunctionType):  # a bound method, or an object
            super()._visit(value.__func__ if isinstance(value, MethodType) else type(value).__call__)
        super()._visit(value)


def attribute_readers(label: Callable[..., Any]) -> set[str]:
    """Name the ways in which a label, or anything that it calls, reads attributes."""
    return {f"node.{name}" for name in _Calls(label).methods & {"attribute", "number"}}


def reads_marks(label: Callable[..., Any]) -> bool:
    return "marked" in _Calls(label).members


def _first_nodes(source: Source, wants: Wants, extras: Extras) -> Generator[InterpretedNode, None, None]:
    """Each node is good until the next is taken."""
    with contextlib.suppress(InputError), open_source(source._replace(threads=1)) as opened:  # the run reports it
        format = format_class(source.format)(opened, wants)
        reader = Reader(opened, format, Boundary(format.body, format.first_state), format.body + BYTES, 0)
        supply = Supply(reader, Extras(extras.data, extras.tips), ["attribute"], wants.value_attribute)
        cursor, unlabelled = supply.cursor, OPEN if format.labels_at_close else CLOSE
        for events in islice(reader.blocks(), BLOCKS):
            supply.prepare(events)
            for index in np.flatnonzero(events.kind[: events.count] != unlabelled).tolist():
                yield InterpretedNode(cursor, events, index)


def first_labels(
    label: Callable[..., Any], sources: Sequence[Source], value_attribute: str | None, extras: Extras
) -> list[tuple[Any, str]]:
    """Return some distinct labels, each with its node in Newick. A pipe is left alone, since it is read only once."""
    values, found = may_read(label), dict[str, tuple[Any, str]]()
    if not values and not Reach(label).names & MEMBERS.keys():
        return []
    wants = Wants(values=values, value_attribute=value_attribute if values else None, names=True)
    for source in [source for source in sources if source.is_rereadable][:SOURCES]:
        limit = len(found) + LABELS
        with contextlib.closing(_first_nodes(source, wants, extras)) as nodes:
            for node in islice(nodes, NODES):
                with contextlib.suppress(*FAILURES):
                    a = label(node)
                    found.setdefault(repr(a), (a, f"{node.name}:{node.value}" if values else node.name))
                if len(found) == limit:
                    break
    return list(found.values())
