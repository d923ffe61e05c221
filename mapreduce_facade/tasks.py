"""One round's map and reduce tasks, as every engine runs them."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from mapreduce_facade.workdir import Workdir

Items = list[tuple[Any, Any]]


def _stable_hash(key: Any) -> int:
    """Like `hash`, but the same in every process. Keys of other types all hash alike, which is safe."""
    if isinstance(key, str):
        return zlib.crc32(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, bytes):
        return zlib.crc32(key)
    if isinstance(key, tuple):
        return hash(tuple(map(_stable_hash, key)))
    if isinstance(key, frozenset):
        return sum(map(_stable_hash, key))
    return hash(key) if isinstance(key, Number | np.bool_) and key == key else 0


def default_partition(key: Any, partitions: int) -> int:
    return _stable_hash(key) % partitions


@dataclass(frozen=True, eq=False)
class Resident:
    """Data that is read once and stays with the workers. Whoever lacks a split's data reads it again."""

    number: int
    read: Callable[[Any], Any]
    splits: Sequence[Any]
    holders: Sequence[int]


def grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


class Phases(NamedTuple):
    """The names under which a report counts each part of a round."""

    map: str = "map"
    shuffle: str = "shuffle"
    reduce: str = "reduce"
    collect: str = "collect"


@dataclass(frozen=True, kw_only=True)
class Round:
    map: Callable[[Any], Iterable[tuple[Any, Any]]]
    reduce: Callable[[Any, list[Any]], Any]
    partitions: int
    combine: Callable[[Any, list[Any]], Any] | None = None
    partition: Callable[[Any, int], int] = default_partition
    phases: Phases = field(default_factory=Phases)
    workdir: Workdir = field(default_factory=Workdir)

    def map_task(self, task: tuple[int, int], data: Callable[[], Any]) -> dict[int, Items]:
        """Return one split's pairs, by partition."""

        def compute() -> dict[int, Items]:
            pairs = self.map(data())
            if combine := self.combine:
                pairs = ((key, combine(key, values)) for key, values in grouped(pairs).items())
            partition, count = self.partition, self.partitions
            return dict(grouped((partition(pair[0], count) % count, pair) for pair in pairs))

        return self.workdir.remember(f"map-{task[1]}", compute)

    def reduce_task(self, partition: int | str, buckets: Iterable[tuple[tuple[int, int], Items]]) -> Items:
        """Reduce one partition, or a part of it. Each key's values come in the order of their splits, on any engine."""

        def compute() -> Items:
            groups = grouped(pair for _, pairs in sorted(buckets, key=lambda bucket: bucket[0]) for pair in pairs)
            results = ((key, self.reduce(key, values)) for key, values in groups.items())
            return [result for result in results if result[1] is not None]

        return self.workdir.remember(f"reduce-{partition}", compute)
