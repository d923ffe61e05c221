"""`--samples` and `--pairs` as jobs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from bsp.errors import Error, InputError, UsageError
from bsp.inputs.sources import Source
from bsp.native.structs import Array
from bsp.outputs.arrays import from_strings
from bsp.steps.giving import give_rows
from bsp.trees.between.meetings import NOWHERE, Heights, Meetings, values_at
from bsp.trees.between.tables import Pairs, Samples, pairs_of, samples_of
from bsp.trees.columns import functions
from bsp.trees.columns.column import Column, Computed, floats_of
from bsp.trees.columns.forest import Forest
from bsp.trees.columns.job import ForestJob, Reading
from bsp.trees.columns.scope import Scope
from bsp.trees.extras import check_not_given
from bsp.trees.fold import row_uses
from bsp.trees.fold.node_table import NodeTable
from bsp.trees.staged import Staged
from homs import pd, root_distance

BATCH_ROWS = 1 << 17


def _batch(_: Any, columns: Sequence[Any]) -> Iterator[Sequence[Any]]:
    yield columns


def _claims(names: NodeTable, meetings: Meetings) -> tuple[Array, Array]:
    """Return the rows and the nodes of the best claims to each name."""
    found, best = meetings.found, np.full(len(names.begins), np.iinfo(np.int64).max)
    np.minimum.at(best, found.rows, found.ranks)
    is_best = found.ranks == best[found.rows]
    return found.rows[is_best], found.numbers[is_best]


@dataclass(frozen=True, kw_only=True)
class BetweenJob(ForestJob):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.destination.for_table()

    @property
    def names(self) -> NodeTable:
        raise NotImplementedError

    @property
    def matches_names(self) -> bool:
        return True

    def __call__(self, sources: Sequence[Source]) -> Reading:
        reading = super().__call__(sources)
        reading.destination, _ = self.destination.for_table(), self.names.index  # which forked workers then share
        return reading

    def _labels(self, scope: Scope, has_ids: bool) -> list[Column]:
        """A table's nodes are known by their ids too."""
        return [scope.fact("name"), *[Computed(functions.text, scope.own["node"])] * has_ids]

    def needed(self, scope: Scope, named: Mapping[str, Column]) -> Iterable[Column]:
        scope.used["pd"] = root_distance if isinstance(self, PairsJob) else pd  # for what they need of the lengths
        return [*self._labels(scope, True), Heights(scope.fact("value")).column]

    def _meetings(self, reading: Reading, forest: Forest, scope: Scope, listed: str = "names") -> Meetings:
        has_ids = all(source.table and Staged(source.table).has_naming_ids for source in reading.sources)
        return Meetings(forest, attrgetter(listed), self._labels(scope, has_ids), isinstance(self, PairsJob))

    def _rows(self, reading: Reading, columns: Mapping[str, Any]) -> Any:
        starts = range(0, len(next(iter(columns.values()))), BATCH_ROWS)
        tasks = [[each[first : first + BATCH_ROWS] for each in columns.values()] for first in starts]
        types = {name: each.type for name, each in columns.items()}
        return give_rows(reading, _batch, types, tasks, lambda step, tasks: [step(reading, task) for task in tasks])


@dataclass(frozen=True, kw_only=True)
class SamplesJob(BetweenJob):
    """A sample's diversity is the sum of its tips' heights, less those at which neighbours among them meet."""

    samples: Samples = field(repr=False)

    @property
    def names(self) -> NodeTable:
        return self.samples.tips

    def _matched(self, reading: Reading, forest: Forest, scope: Scope) -> tuple[Samples, Meetings]:
        """A wide table has its tips across the top, if none of those down its side is a leaf."""
        for listed, samples in (("samples.tips", self.samples), ("samples.turned.tips", self.samples.turned)):
            meetings = samples and self._meetings(reading, forest, scope, listed)
            if samples and meetings and (len(meetings.found.rows) or not len(samples.tips.begins)):
                return samples, meetings
        where = ", down its first column or across its header," * bool(self.samples.turned)
        raise InputError(
            self.names.origin, f"none of its names{where} is a leaf's; the first is {self.names.name(0)!r}"
        )

    def _tips(self, reading: Reading, samples: Samples, meetings: Meetings, size: int) -> tuple[Array, Array]:
        """Return the samples and their tips, each once and in order."""
        (rows, numbers), wanted = _claims(samples.tips, meetings), samples.tips.index.firsts[samples.rows]
        counts = np.bincount(rows, minlength=len(samples.tips.begins))
        is_idle = np.bincount(wanted, minlength=len(counts)) == 0
        reading.warnings.update(row_uses.unmatched(samples.tips, counts + is_idle, "leaf"))
        reading.warnings.update(row_uses.ambiguous(samples.tips, ((counts > 1) & ~is_idle) * row_uses.TWICE_IN_A_TREE))
        starts, each = (counts.cumsum() - counts)[wanted], counts[wanted]
        places = np.repeat(starts - (each.cumsum() - each), each) + np.arange(each.sum())
        keys = np.repeat(samples.owners.astype(np.int64), each) * size + numbers[rows.argsort(kind="stable")][places]
        keys.sort()
        return np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)

    def give(self, reading: Reading, forest: Forest, scope: Scope, named: Mapping[str, Column]) -> Any:
        (samples, meetings), heights = self._matched(reading, forest, scope), Heights(scope.fact("value"))
        if meetings.found.roots > 1:
            raise Error(f"pd describes one tree, and the input has {meetings.found.roots:,}")
        owners, tips = self._tips(reading, samples, meetings, max(forest.count, 1))
        later = np.flatnonzero(owners[1:] == owners[:-1]) + 1
        meets = np.full(len(tips), NOWHERE)
        meets[later] = meetings.ancestors(tips[later - 1], tips[later])
        found = values_at(forest, [heights.column, *heights.counts(forest)], np.append(tips, meets))
        added = (np.subtract(*floats_of(each, 0).reshape(2, -1)) for each in found)
        totals = (np.bincount(owners, each, len(samples.names)).astype(float) for each in added)
        return self._rows(reading, {"sample": samples.names, "pd": heights.joined(*totals)})


@dataclass(frozen=True, kw_only=True)
class PairsJob(BetweenJob):
    pairs: Pairs = field(repr=False)

    @property
    def names(self) -> NodeTable:
        return self.pairs.names

    def _nodes(self, reading: Reading, meetings: Meetings) -> tuple[Array, int]:
        """Return the two nodes of each pair, and how many pairs at the start are only a header."""
        (rows, numbers), names = _claims(self.names, meetings), self.names
        counts, nodes = np.bincount(rows, minlength=len(names.begins)), np.full(len(names.begins), NOWHERE)
        if (counts > 1).any():
            row = int(counts.argmax())
            raise Error(f"{counts[row]:,} nodes are called {names.name(row)!r}, so a pair with that name is ambiguous")
        nodes[rows] = numbers
        ends = nodes[names.index.firsts].reshape(2, -1)
        skipped = int(self.pairs.has_header and (ends[:, 0] == NOWHERE).all())
        counts[:: ends.shape[1] or 1] += skipped
        reading.warnings.update(row_uses.unmatched(names, counts, "node"))
        return ends[:, skipped:], skipped

    def give(self, reading: Reading, forest: Forest, scope: Scope, named: Mapping[str, Column]) -> Any:
        meetings, heights = self._meetings(reading, forest, scope), Heights(scope.fact("value"))
        (one, other), skipped = self._nodes(reading, meetings)
        known, ancestors = np.flatnonzero((one != NOWHERE) & (other != NOWHERE)), np.full(len(one), NOWHERE)
        ancestors[known] = meetings.ancestors(one[known], other[known])
        columns = [scope.own["node"], heights.column, *heights.counts(forest)]
        ids, *found = values_at(forest, columns, np.concatenate([one, other, ancestors]))
        distances = ((a - top) + (b - top) for a, b, top in (floats_of(each).reshape(3, -1) for each in found))
        bounds = np.append(self.names.begins, self.names.ends[-1:] if len(self.names.ends) else 0)
        names, count = from_strings(bounds, self.names.text, np.diff(bounds) > 0), len(one) + skipped
        sides = {"a": names[skipped:count], "b": names[count + skipped :]}
        return self._rows(reading, sides | {"ancestor": ids[2 * len(one) :], "distance": heights.joined(*distances)})


def between_job(hom: Any, samples: Any, pairs: Any, outputs: Iterable[Any] = (), **options: Any) -> BetweenJob:
    if pairs is not None and (samples is not None or hom is not None):
        raise UsageError("--pairs is a job of its own, so it takes no --hom and no --samples")
    if hom is not pd and hom not in ("pd", None):
        raise UsageError("--samples gives each sample's diversity, so --hom can only be pd")
    check_not_given([options["destination"].path, *outputs], [samples, pairs])
    if pairs is None:
        return SamplesJob(samples=samples_of(samples), **options)
    return PairsJob(pairs=pairs_of(pairs), **options)
