"""Values that real trees can produce."""

import contextlib
import copy
import heapq
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from random import Random
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from homs.algebra import Downward, Homomorphism

NUMBERS = (0, 1, 2, 3, -1, -4, 7, 0.5, -2.25)
#: Cases take these in turn. A wrong unit often shows only when all the values have one sign.
PALETTES = ((1, 2, 3), (-1, -2, -3), NUMBERS, NUMBERS, NUMBERS)
TRIES = 20  # to find a node that `label` accepts
KEYS = 32  # that are taken from one collection


class SampleNode(NamedTuple):
    value: Any
    name: str
    text: str

    def attribute(self, name: str) -> str:
        return self.text

    def number(self, name: str) -> Any:
        return self.value

    @property
    def marked(self) -> bool:
        return self.value % 2 == 1

    def state(self, slot: int) -> int:
        return int(self.value) % 4 - 1


def _strings_in(value: Any, depth: int = 6) -> Iterator[str]:
    """A label's own string constants are the names that make it do something."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, FunctionType) and depth:
        reached = [value.__globals__.get(name) for name in value.__code__.co_names]
        yield from _strings_in(
            (value.__code__, *(cell.cell_contents for cell in value.__closure__ or ()), *reached), depth - 1
        )
    elif isinstance(value, tuple | frozenset | CodeType):
        for part in value.co_consts if isinstance(value, CodeType) else value:
            yield from _strings_in(part, depth)
    elif isinstance(value, dict | list | set):
        names = (part for part in value if isinstance(part, str))
        yield from heapq.nsmallest(KEYS, names) if isinstance(value, set) else islice(names, KEYS)


class Sampler:
    def __init__(self, subject: Homomorphism | Downward, random: Random, labels: Sequence[tuple[Any, str]]) -> None:
        """Given labels, each with its spelling, use those and make none up."""
        self._subject, self._random, self._labels = subject, random, labels
        self._names = sorted(set(_strings_in(subject.label)) | {""})
        self._numbers: list[Any] = []
        self._has_numerals = False  # whether attributes hold numbers, or names

    def _label(self) -> tuple[Any, str]:
        if self._labels:
            return copy.deepcopy(self._random.choice(self._labels))
        for _ in range(TRIES - 1):
            with contextlib.suppress(Exception):
                return self._invented_label()
        return self._invented_label()

    def any_label(self) -> Any:
        self._numbers = list(PALETTES[0])
        return self._label()[0]

    def _invented_label(self) -> tuple[Any, str]:
        value, name = self._random.choice(self._numbers), self._random.choice(self._names)
        node = SampleNode(value, name, str(value) if self._has_numerals else self._random.choice(self._names))
        return self._subject.label(node), f"{node.name}:{node.value}"

    def _tree(self, hom: Homomorphism, size: int) -> tuple[Any, str]:
        a, spelled = self._label()
        if size == 1:
            return hom.leaf(a), spelled
        below, children = self._forest(hom, size - 1)
        return hom.node(a, below), f"({children}){spelled}"

    def _forest(self, hom: Homomorphism, size: int) -> tuple[Any, str]:
        trees = []
        while size:
            share = self._random.randint(1, size)
            trees.append(self._tree(hom, share))
            size -= share
        return reduce(hom.merge, (value for value, _ in trees)), ",".join(spelled for _, spelled in trees)

    def case(self, size: int, turn: int) -> tuple[dict[str, Any], dict[str, str]]:
        """Return values by the names that the laws use, and for each its trees in Newick."""
        palette, self._has_numerals = PALETTES[turn % len(PALETTES)], turn % 3 == 2
        self._numbers = [number for number in palette if isinstance(number, int) or not self._subject.exact]
        drawn, hom = {name: self._label() for name in "abc"}, self._subject
        origins = {name: f", the label of {spelled}" for name, (_, spelled) in drawn.items()}
        if isinstance(hom, Homomorphism):
            made = {name: self._forest(hom, self._random.randint(1, size)) for name in "xyz"} | {
                "t": self._tree(hom, size)
            }
            origins |= {name: f", the value of {spelled}" for name, (_, spelled) in made.items()}
            drawn |= made | {"unit": (copy.deepcopy(hom.unit), "")}
        return {name: value for name, (value, _) in drawn.items()}, origins
